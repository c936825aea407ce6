/* Commands as someone would type them, timed whole. They run in a scratch folder, and find no daemon but the
 * system's. */
#include <ftw.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/bench/bench.h"

static char folder[2 * PATH_MAX];

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

void remove_folder(const char *path)
{
    nftw(path, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

/* By default it is in the build, where gigabytes left by an interrupted run do not stay for good. */
const char *scratch_path(const char *name)
{
    static char path[sizeof folder + NAME_MAX];
    if (!*folder) {
        const char *parent = getenv("TMPDIR");
        snprintf(folder, sizeof folder, "%s/bench-XXXXXX",
                 parent && *parent == '/' ? parent : beside_us("."));
        if (!mkdtemp(folder))
            die("cannot make %s: %m", folder);
    }
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return path;
}

void scratch_remove(void)
{
    remove_folder(folder);
    *folder = 0;
}

static bool succeeds(const char *command)
{
    static const char prelude[] =
        "cd \"$1\" && unset SCAND_SOCKET && export XDG_RUNTIME_DIR=\"$1\" PATH=\"$2:$PATH\" && eval \"$3\"";
    const char *scratch = scratch_path("."); /* before beside_us, which it may call */
    const char *arguments[] = {"sh", "-c", prelude, "sh", scratch, beside_us("../bin"), command, NULL};
    pid_t pid;
    int status;
    return posix_spawn(&pid, "/bin/sh", NULL, NULL, (char **)arguments, environ) == 0 &&
           waitpid(pid, &status, 0) == pid && status == 0;
}

bool shell_finds(const char *program)
{
    char command[64];
    snprintf(command, sizeof command, "command -v %s >/dev/null", program);
    return succeeds(command);
}

uint64_t shell_time(const char *command)
{
    uint64_t start = now_ns();
    if (!succeeds(command))
        fault("this failed: %s", command);
    return now_ns() - start;
}
