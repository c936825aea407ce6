#include "tests/support/daemon.h"

#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/util.h"
#include "tests/support/test.h"

static struct daemon shared, private[16];
static size_t private_count;
static scand_client *clients[256];
static size_t client_count;

static void wait_until_it_answers(struct daemon *daemon)
{
    scand_client *client;
    while (scand_connect(daemon->socket, &client, NULL) < 0) {
        if (waitpid(daemon->pid, daemon->early_status, WNOHANG) != 0) {
            daemon->pid = 0;
            if (daemon->early_status)
                return;
            test_failed(__FILE__, __LINE__, "the daemon did not start:\n%s", daemon_log(daemon));
            test_abandon();
        }
        usleep(2000);
    }
    scand_disconnect(client);
}

static void spawn(struct daemon *daemon, const char *const *more_arguments)
{
    const char *arguments[32] = {test_build_path("bin/scand"), "--socket", daemon->socket, "--engine",
                                 test_engine() == SCAND_ENGINE_GPU ? "gpu" : "cpu"};
    for (size_t i = 0; more_arguments[i]; i++)
        arguments[5 + i] = more_arguments[i];

    daemon->pid = fork();
    REQUIRE(daemon->pid >= 0);
    if (daemon->pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(open(daemon->log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600), STDERR_FILENO);
        execv(arguments[0], (char **)arguments);
        perror(arguments[0]);
        _exit(127);
    }
    wait_until_it_answers(daemon);
}

static void launch(struct daemon *daemon, const char *const *more_arguments)
{
    snprintf(daemon->folder, sizeof daemon->folder, "/tmp/scand-test-XXXXXX");
    REQUIRE(mkdtemp(daemon->folder));
    snprintf(daemon->socket, sizeof daemon->socket, "%s/socket", daemon->folder);
    snprintf(daemon->log, sizeof daemon->log, "%s/log", daemon->folder);
    spawn(daemon, more_arguments);
}

void daemon_restart(struct daemon *daemon)
{
    spawn(daemon, (const char *[]){NULL});
}

/* Whether it ended well. A sanitizer's report shows here, as a bad status and in the log. */
static bool stop(struct daemon *daemon)
{
    int status = daemon->pid ? daemon_signal(daemon, SIGTERM) : 0;
    if (status != 0)
        printf("the daemon ended with status %#x. Its log:\n%s", (unsigned)status, daemon_log(daemon));
    unlink(daemon->socket);
    unlink(daemon->log);
    rmdir(daemon->folder);
    return status == 0;
}

struct daemon *daemon_shared(void)
{
    if (!shared.pid)
        launch(&shared, (const char *[]){NULL});
    return &shared;
}

struct daemon *daemon_start(const char *argument, ...)
{
    const char *arguments[24] = {argument};
    va_list more;
    va_start(more, argument);
    for (size_t i = 0; arguments[i] && i + 2 < COUNT_OF(arguments); i++)
        arguments[i + 1] = va_arg(more, const char *);
    va_end(more);

    REQUIRE(private_count < COUNT_OF(private));
    struct daemon *daemon = &private[private_count++];
    launch(daemon, arguments);
    return daemon;
}

struct daemon *daemon_try_start(const char *const *arguments, int *status)
{
    REQUIRE(private_count < COUNT_OF(private));
    struct daemon *daemon = &private[private_count++];
    daemon->early_status = status;
    launch(daemon, arguments);
    daemon->early_status = NULL;
    return daemon;
}

void daemon_stop_latest(void)
{
    CHECK(stop(&private[--private_count]), "a daemon did not stop cleanly");
}

int daemon_signal(struct daemon *daemon, int signal)
{
    int status = -1;
    kill(daemon->pid, signal);
    waitpid(daemon->pid, &status, 0);
    daemon->pid = 0;
    return status;
}

const char *daemon_log(const struct daemon *daemon)
{
    static char text[1 << 18];
    FILE *file = fopen(daemon->log, "re");
    text[file ? fread(text, 1, sizeof text - 1, file) : 0] = 0;
    if (file)
        fclose(file);
    return text;
}

scand_client *daemon_connect(const struct daemon *daemon)
{
    scand_error err;
    REQUIRE(client_count < COUNT_OF(clients));
    REQUIRE_OK(scand_connect(daemon->socket, &clients[client_count], &err), err);
    return clients[client_count++];
}

void daemon_require_no_system(void)
{
    if (access("/run/scand/scand.sock", F_OK) == 0)
        test_skip("this machine has a system daemon, which the test would use");
}

void daemon_end_test(void)
{
    while (client_count > 0)
        scand_disconnect(clients[--client_count]);
    while (private_count > 0)
        daemon_stop_latest();

    /* A crash is blamed on the test that caused it, and the next test gets a new daemon. */
    siginfo_t ended = {0};
    if (shared.pid && waitid(P_PID, (id_t)shared.pid, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 &&
        ended.si_pid) {
        stop(&shared);
        test_failed(__FILE__, __LINE__, "the shared daemon died");
    }
}

bool daemon_stop_shared(void)
{
    return !shared.pid || stop(&shared);
}
