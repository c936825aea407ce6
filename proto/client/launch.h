/* Daemons that run for as long as somebody needs them. A supervisor, `scanctl supervise`, starts them and
 * replaces them. Whoever needs them is a member while it is connected to the supervisor, which sends it one
 * reply. When the last member hangs up, the supervisor stops the daemons, removes its files and exits.
 * Any thread; blocks. */
#ifndef SCAND_LAUNCH_H
#define SCAND_LAUNCH_H

#include <stdbool.h>

#include "proto/socket.h"

enum launch_kind {
    LAUNCH_ONCE = 'o',      /* one daemon, for one command of scanctl's; it is not replaced */
    LAUNCH_RUN = 'r',       /* one for each GPU */
    LAUNCH_SHARED = 's',    /* likewise, for all the ranks of a job on this node */
    LAUNCH_AUTOSTART = 'a', /* one for those of a job's processes that use the same GPU; it logs to a file */
};

/* A new supervisor's standard input is its first member, which sends this. The options are its arguments. */
struct launch {
    enum launch_kind kind;
    const char *const *options; /* scand's, up to a NULL */
    bool has_mps;
    bool only_joins;            /* fail rather than start a supervisor */
    char socket_path[PATH_MAX]; /* empty: in the supervisor's folder */
    char name[48];              /* where members meet, if they share; membership_begin sets it */
};

struct launch_reply {
    scand_error failure;
    int logged_status; /* the exit status of a daemon that has said why it failed, or 0 */
    char folder[SOCKET_PATH_MAX], socket_path[PATH_MAX];
};

/* Start from zeros. It ends at the latest with this process. */
struct membership {
    bool is_held, is_first;
    int fd;
    pid_t child; /* the supervisor, unless it is shared */
    struct launch_reply reply;
};

/* Joins the supervisor, or starts one, and waits until its daemons serve. */
int membership_begin(struct membership *membership, struct launch *launch, scand_error *err);

/* With `waits`, the last member returns only once the daemons have ended and the files are gone. */
void membership_end(struct membership *membership, bool waits);

/* Where a supervisor makes its folder: $TMPDIR, if that will do. */
const char *launch_parent_folder(void);

/* Members meet at an abstract address, which the kernel frees with the supervisor. It has no permissions, so
 * both ends check the other's user. Returns a socket, or -1. */
int launch_meet(const char *name, bool listens);

/* The same number in the processes of one job that see the same GPUs and ask `program` for the same. */
uint64_t job_key(const struct launch *launch, const char *program);

/* The nearest bin/scanctl above the file that holds this code, or else a name to look for on PATH. */
void find_scanctl(char path[PATH_MAX]);

/* Starts one in a new session, with every signal blocked, and returns the first member's socket. If `child`
 * is NULL it is no child of this process, which gets no SIGCHLD. */
int spawn_supervisor(const struct launch *launch, const char *program, pid_t *child, scand_error *err);

#endif
