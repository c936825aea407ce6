/* The daemons that do our side of the work. One that ends, as it does after a fault on the GPU, is replaced,
 * so that the later rows still run. */
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/bench/bench.h"

struct own_daemon daemon_start(const char *engine, unsigned threads, const char *cache)
{
    char folder[] = "/tmp/scand-bench-XXXXXX", socket[64], count[16];
    if (!mkdtemp(folder))
        die("cannot make %s: %m", folder);
    snprintf(socket, sizeof socket, "%s/socket", folder);
    snprintf(count, sizeof count, "%u", threads);
    const char *program = beside_us("../bin/scand");

    pid_t pid = vfork(); /* NOLINT: fork would have to copy the tables of gigabytes of pinned pages */
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL); /* NOLINT */
        execl(program, program, "--socket", socket, "--engine", engine, "--threads", count, "--log-level",
              "error", cache ? "--cache-dir" : NULL, cache, NULL);
        _exit(127);
    }
    scand_client *client;
    while (scand_connect(socket, &client, NULL) < 0) {
        if (pid < 0 || waitpid(pid, NULL, WNOHANG) != 0)
            die("%s did not start", program);
        usleep(2000);
    }
    unlink(socket);
    rmdir(folder);
    return (struct own_daemon){pid, client};
}

void daemon_stop(struct own_daemon *daemon)
{
    scand_disconnect(daemon->client);
    kill(daemon->pid, SIGTERM);
    waitpid(daemon->pid, NULL, 0);
}

static bool answers(scand_client *client)
{
    void *probe = scand_alloc(client, 1, NULL);
    bool answered = probe != NULL;
    scand_free(probe);
    return answered;
}

/* An old connection stays open: the rival may have pinned its memory. */
static struct fixture *made_ready(struct fixture *fixture, const char *engine, unsigned threads,
                                  uint64_t size)
{
    if (fixture->memory && !answers(fixture->client)) {
        printf("     the daemon has ended; starting another\n");
        *fixture = (struct fixture){.client = daemon_start(engine, threads, NULL).client};
    }
    scand_error err;
    if (!fixture->memory && !(fixture->memory = scand_alloc(fixture->client, size, &err)))
        die("%s", err.message);
    return fixture;
}

struct fixture *fixture_default(void)
{
    static struct fixture fixture;
    return made_ready(&fixture, "auto", core_count(), gpu_name ? GPU_FIXTURE_BYTES : HOST_BYTES);
}

struct fixture *fixture_with_threads(unsigned threads)
{
    static struct fixture fixtures[CPU_SETSIZE + 1];
    struct fixture *fixture = &fixtures[threads];
    if (!fixture->client)
        fixture->client = daemon_start("cpu", threads, NULL).client;
    return made_ready(fixture, "cpu", threads, HOST_BYTES);
}
