/* A supervisor's private folder, for its sockets, its log and the pipes of MPS. */
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "client/scanctl/launch/launch.h"
#include "common/error.h"
#include "common/hash.h"

void last_log_path(char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s/scand-%u.log", launch_parent_folder(), geteuid());
}

static int remove_entry(const char *path, const struct stat *file, int type, struct FTW *place)
{
    (void)file, (void)type, (void)place;
    remove(path);
    return 0;
}

void folder_destroy(const char *folder)
{
    char log[PATH_MAX], last_log[PATH_MAX];
    snprintf(log, sizeof log, "%s/log", folder);
    last_log_path(last_log);
    struct stat file;
    if (lstat(log, &file) == 0 && file.st_size > 0)
        rename(log, last_log);
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

/* A folder in use is locked, unless it is only just made. */
static void sweep(const char *pattern)
{
    enum { OLD_SECONDS = 60 };
    glob_t found;
    if (glob(pattern, GLOB_NOSORT, NULL, &found) != 0)
        return;
    for (char **folder = found.gl_pathv; *folder; folder++) {
        int fd = open(*folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        struct stat file;
        if (fstat(fd, &file) == 0 && file.st_uid == geteuid() && file.st_mtime < time(NULL) - OLD_SECONDS &&
            flock(fd, LOCK_EX | LOCK_NB) == 0)
            folder_destroy(*folder);
        close(fd);
    }
    globfree(&found);
}

/* Other machines may share the parent folder, but not its locks, so the name says whose it is. */
int folder_create(char folder[SOCKET_PATH_MAX], bool has_log, scand_error *err)
{
    char host[HOST_NAME_MAX + 1] = "", pattern[PATH_MAX];
    gethostname(host, HOST_NAME_MAX);
    int length = snprintf(folder, SOCKET_PATH_MAX, "%s/scand-%08x-XXXXXX", launch_parent_folder(),
                          (unsigned)hash_more(HASH_START, host, strlen(host)));
    snprintf(pattern, sizeof pattern, "%.*s??????", length - 6, folder);
    sweep(pattern);
    if (!mkdtemp(folder)) {
        *folder = 0;
        return fail(err, SCAND_ERR_SYSTEM, "cannot make a folder in %s: %m", launch_parent_folder());
    }
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC); /* for as long as this process lives */
    flock(fd, LOCK_SH);
    if (has_log &&
        dup2(openat(fd, "log", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600), STDERR_FILENO) < 0)
        return fail(err, SCAND_ERR_SYSTEM, "cannot make a log in %s", folder);
    return 0;
}
