/* scanctl run: a private daemon for as long as a command runs. The command stays in our process group, so
 * the terminal and the shell treat it as if we were not there. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/scanctl/commands.h"
#include "client/scanctl/private_daemon.h"
#include "client/scanctl/report.h"
#include "common/util.h"

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127, EXIT_SIGNALLED = 128 };

/* Leaves only scand's options in `arguments`. We listen for it, so --socket is ours. */
static int split_arguments(char **arguments, const char **socket_path, char ***command)
{
    char **kept = arguments, **at = arguments;
    for (; *at && strcmp(*at, "--") != 0; at++) {
        if (strncmp(*at, "--socket=", strlen("--socket=")) == 0)
            *socket_path = strchr(*at, '=') + 1;
        else if (strcmp(*at, "--socket") == 0)
            *socket_path = at[1] && strcmp(at[1], "--") != 0 ? *++at : "";
        else
            *kept++ = *at;
    }
    if (!at[0] || !at[1])
        return complain(EXIT_USAGE, "run needs a command after --, as in: scanctl run -- ./program");
    if (*socket_path && !**socket_path)
        return complain(EXIT_USAGE, "--socket needs a value");
    *command = at + 1;
    *kept = NULL;
    return 0;
}

static _Noreturn void become_command(char **command, const char *socket_path, const sigset_t *mask)
{
    sigprocmask(SIG_SETMASK, mask, NULL);
    if (setenv("SCAND_SOCKET", socket_path, 1) == 0)
        execvp(command[0], command);
    int status = errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    _exit(complain(status, "cannot run %s: %m", command[0]));
}

/* A key pressed at the terminal signals the whole group, and the command should not hear it twice. */
static bool came_from_keyboard(const siginfo_t *info)
{
    return info->si_code == SI_KERNEL && (info->si_signo == SIGINT || info->si_signo == SIGQUIT);
}

static int supervise(char **command, struct private_daemon *daemon)
{
    static const int signals[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};
    sigset_t awaited, before;
    sigemptyset(&awaited);
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        sigaddset(&awaited, signals[i]);
    sigprocmask(SIG_BLOCK, &awaited, &before);

    pid_t pid = fork();
    if (pid < 0)
        return complain(EXIT_CANNOT_RUN, "cannot run %s: %m", command[0]);
    if (pid == 0)
        become_command(command, daemon->address.sun_path, &before);

    int status = 0;
    while (waitpid(pid, &status, WNOHANG) == 0) {
        private_daemon_check(daemon);
        siginfo_t info;
        if (sigwaitinfo(&awaited, &info) > 0 && info.si_signo != SIGCHLD && !came_from_keyboard(&info))
            kill(pid, info.si_signo);
    }
    return WIFSIGNALED(status) ? EXIT_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
}

int scanctl_run(char **arguments)
{
    const char *socket_path = NULL;
    char **command;
    int status = split_arguments(arguments, &socket_path, &command);
    if (status != 0)
        return status;

    struct private_daemon daemon;
    scand_client *client = NULL;
    status = private_daemon_start(&daemon, socket_path, (const char *const *)arguments, &client);
    scand_disconnect(client);
    if (status == 0)
        status = supervise(command, &daemon);
    private_daemon_stop(&daemon);
    return status;
}
