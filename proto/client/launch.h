/* Daemons that run for as long as somebody needs them. A supervisor, `scanctl supervise`, starts them and
 * replaces them. Whoever needs them is a member while it is connected to the supervisor, which sends it one
 * reply. When the last member hangs up, the supervisor stops the daemons, removes its files and exits.
 * Any thread; blocks. */
#ifndef SCAND_LAUNCH_H
#define SCAND_LAUNCH_H

#include <limits.h>
#include <stdbool.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "scand.h"

enum launch_kind {
    LAUNCH_ONCE = 'o',      /* one daemon, for one command of scanctl's; it is not replaced */
    LAUNCH_RUN = 'r',       /* one for each GPU */
    LAUNCH_SHARED = 's',    /* likewise, for all the ranks of a job on this node */
    LAUNCH_AUTOSTART = 'a', /* one for those of a job's processes that use the same GPU; it logs to a file */
};

struct launch {
    enum launch_kind kind;
    const char *socket_path;    /* NULL: in the supervisor's folder */
    const char *const *options; /* scand's, up to a NULL */
    bool has_mps;
    bool only_joins; /* fail rather than start a supervisor */
};

/* The supervisor's arguments. Its standard input is the first member. */
enum { WORD_KIND, WORD_NAME, WORD_SOCKET, WORD_MPS, WORD_OPTIONS };

enum { SOCKET_PATH_MAX = sizeof((struct sockaddr_un){0}.sun_path), LAUNCH_RETRY = 1 };

struct launch_reply {
    scand_error failure; /* SCAND_ERR_INVALID for bad options; LAUNCH_RETRY if another has the address */
    bool is_logged;      /* the daemon has said why it failed */
    char folder[SOCKET_PATH_MAX], socket_path[SOCKET_PATH_MAX];
};

/* Start from zeros. It ends at the latest with this process. */
struct membership {
    bool is_held, is_first;
    int fd;
    pid_t child; /* the supervisor, unless it is shared */
    struct launch_reply reply;
};

/* Joins the supervisor, or starts one, and waits until its daemons serve. */
int membership_begin(struct membership *membership, const struct launch *launch, scand_error *err);

/* With `waits`, the last member returns only once the daemons have ended and the files are gone. */
void membership_end(struct membership *membership, bool waits);

/* Where a supervisor makes its folder: $TMPDIR, if that will do. */
const char *launch_parent_folder(void);

/* Members meet at an abstract address, which the kernel frees with the supervisor. Returns a socket, or -1.
 */
int launch_meet(const char *name, bool listens);

/* Both ends check its user, since an abstract address has no permissions. Without one, the pid is 0. */
struct ucred peer_of(int fd);

/* The same number in the processes of one job that see the same GPUs and ask `program` for the same. */
uint64_t job_key(const struct launch *launch, const char *program);

/* The nearest bin/scanctl above the file that holds this code, or else a name to look for on PATH. */
void find_scanctl(char path[PATH_MAX]);

/* Starts a program in a new session, with every signal blocked and `input` as its standard input. If `child`
 * is NULL it is no child of this process, which gets no SIGCHLD. Returns 0 or an errno. */
int spawn_session(const char *program, const char *const *arguments, int input, bool shares_stderr,
                  pid_t *child);

#endif
