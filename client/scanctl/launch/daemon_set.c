#include "client/scanctl/launch/daemon_set.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/util.h"
#include "proto/client/local_rank.h"

/* Gives each daemon its GPU, and returns how many there are. It asks scand, since only that loads CUDA. If
 * that fails there are none, and the daemon will say why. */
static unsigned assign_gpus(struct daemon_set *set, const char *const *options)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return 0;
    pid_t pid = fork();
    if (pid == 0) {
        if (dup2(ends[1], STDOUT_FILENO) >= 0 && freopen("/dev/null", "w", stderr))
            exec_scand((const char *[]){"--list-gpus", NULL}, options);
        _exit(EXIT_FAILURE);
    }
    close(ends[1]);
    FILE *list = fdopen(ends[0], "r");
    char line[512];
    unsigned count = 0;
    while (list && fgets(line, sizeof line, list) && count < MAX_DAEMONS)
        count += sscanf(line, "%11[0-9]", set->daemons[count].gpu) == 1;
    if (list)
        fclose(list);
    else
        close(ends[0]);
    if (pid > 0)
        waitpid(pid, NULL, 0);
    return count;
}

static int launch_all(struct daemon_set *set, const char *socket_path, const char *const *options)
{
    *set = (struct daemon_set){0};
    uint64_t count = max_u64(assign_gpus(set, options), 1);
    uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    int status = 0;
    for (; status == 0 && set->count < count; set->count++) {
        struct private_daemon *daemon = &set->daemons[set->count];
        /* Together they pin no more than one would by default. */
        snprintf(daemon->pin_limit, sizeof daemon->pin_limit, "%" PRIu64, memory / 2 / count);
        char path[PATH_MAX];
        if (set->count > 0)
            nth_socket(set->daemons[0].address.sun_path, set->count, path);
        status = private_daemon_launch(daemon, set->count > 0 ? path : socket_path, options);
    }
    return status;
}

int daemon_set_start(struct daemon_set *set, const char *socket_path, const char *const *options)
{
    int status = launch_all(set, socket_path, options); /* all start CUDA in parallel */
    for (unsigned i = 0; status == 0 && i < set->count; i++) {
        scand_client *client = NULL;
        status = private_daemon_await(&set->daemons[i], &client);
        scand_disconnect(client);
    }
    return status;
}

uint64_t daemon_set_supervise(struct daemon_set *set)
{
    uint64_t next = NO_DEADLINE;
    for (unsigned i = 0; i < set->count; i++)
        next = min_u64(next, private_daemon_supervise(&set->daemons[i]));
    return next;
}

/* Stops them last to first: each cleaner inherits the pipes of the earlier ones, and the first removes the
 * folder. */
void daemon_set_stop(struct daemon_set *set)
{
    for (unsigned i = 0; i < set->count; i++)
        private_daemon_signal(&set->daemons[i]);
    while (set->count > 0)
        private_daemon_stop(&set->daemons[--set->count]);
}
