/* Running scanctl from inside somebody else's program, which must not notice. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/error.h"
#include "proto/client/launch.h"

/* Unlike dladdr's answer, this is absolute, and is there in a static program too. */
static void find_own_file(char path[PATH_MAX])
{
    FILE *maps = fopen("/proc/self/maps", "re");
    for (char line[PATH_MAX], *rest; maps && !*path && fgets(line, sizeof line, maps);)
        if (strtoul(line, &rest, 16) <= (size_t)find_own_file &&
            (size_t)find_own_file < strtoul(rest + 1, &rest, 16))
            sscanf(rest, "%*[^/]%4095[^\n]", path);
    if (maps)
        fclose(maps);
}

/* A wheel's library is in lib/python3.N/site-packages/scand. Anybody could make a bin in /tmp. */
void find_scanctl(char path[PATH_MAX])
{
    enum { MAX_LEVELS = 5 };
    char folder[PATH_MAX] = "", *slash;
    find_own_file(folder);
    for (int level = 0; level < MAX_LEVELS && (slash = strrchr(folder, '/')); level++) {
        *slash = 0;
        struct stat file;
        if (stat(folder, &file) < 0 || file.st_mode & S_ISVTX)
            break;
        if (snprintf(path, PATH_MAX, "%s/bin/scanctl", folder) < PATH_MAX && access(path, X_OK) == 0)
            return;
    }
    snprintf(path, PATH_MAX, "scanctl");
}

struct spawn {
    const char *program, **arguments;
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    pid_t *pid;
    int error;
};

static int run(void *argument)
{
    struct spawn *spawn = argument;
    spawn->error = posix_spawnp(spawn->pid, spawn->program, &spawn->files, &spawn->attributes,
                                (char **)spawn->arguments, environ);
    return 0;
}

/* glibc's other name for clone, which ThreadSanitizer does not mistake for a fork. */
extern __typeof__(clone) __clone; /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* A go-between starts it, and exits. That copies no page tables and runs no fork handlers, and since it has
 * no exit signal, the program's own wait does not see it either. */
static void run_detached(struct spawn *spawn)
{
    _Alignas(16) char stack[16384];
    pid_t pid = __clone(run, stack + sizeof stack, CLONE_VM | CLONE_VFORK, spawn);
    if (pid < 0)
        spawn->error = errno;
    else
        waitpid(pid, NULL, (int)__WCLONE);
}

static void run_in_session(struct spawn *spawn, int input, bool shares_stderr)
{
    sigset_t all, before;
    sigfillset(&all);
    posix_spawnattr_init(&spawn->attributes);
    posix_spawnattr_setflags(&spawn->attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF);
    posix_spawnattr_setsigdefault(&spawn->attributes, &all);
    posix_spawn_file_actions_init(&spawn->files);
    spawn->error = posix_spawn_file_actions_adddup2(&spawn->files, input, STDIN_FILENO);
    for (int fd = STDOUT_FILENO; !spawn->error && fd <= (shares_stderr ? STDOUT_FILENO : STDERR_FILENO); fd++)
        spawn->error = posix_spawn_file_actions_addopen(&spawn->files, fd, "/dev/null", O_WRONLY, 0);

    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (!spawn->error && spawn->pid)
        run(spawn);
    else if (!spawn->error)
        run_detached(spawn);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    posix_spawn_file_actions_destroy(&spawn->files);
    posix_spawnattr_destroy(&spawn->attributes);
}

int spawn_supervisor(const struct launch *launch, const char *program, pid_t *child, scand_error *err)
{
    size_t count = 0;
    while (launch->options[count])
        count++;
    const char *arguments[2 + count + 1];
    arguments[0] = "scanctl", arguments[1] = "supervise";
    memcpy(arguments + 2, launch->options, (count + 1) * sizeof *arguments);

    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail(err, SCAND_ERR_SYSTEM, "cannot make a socket: %m");
    send(ends[0], launch, sizeof *launch, MSG_NOSIGNAL);
    struct spawn spawn = {program, arguments, .pid = child};
    run_in_session(&spawn, ends[1], launch->kind != LAUNCH_AUTOSTART);
    close(ends[1]);
    if (!spawn.error)
        return ends[0];
    close(ends[0]);
    return fail(err, SCAND_ERR_NO_DAEMON, "cannot run %s: %s%s", program, strerror(spawn.error),
                spawn.error == ENOENT ? "; it belongs in the bin folder beside libscand's, or on PATH" : "");
}
