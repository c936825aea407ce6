/* The daemons that scanctl starts, and their supervisor: see proto/client/launch.h. */
#ifndef SCANCTL_LAUNCH_H
#define SCANCTL_LAUNCH_H

#include <stdio.h>

#include "proto/client/launch.h"

/* As membership_begin and scand_connect, but they return 0, or an exit status once they have said why. The
 * daemon that the second may start is private, and has that --engine. */
int private_daemon_start(struct membership *daemon, struct launch *launch);
int connect_or_start_daemon(struct membership *daemon, const char *socket_path, const char *engine,
                            scand_client **client);

/* Is the supervisor, given the words after `scanctl supervise`. */
int supervise(char **options);

struct daemon {
    char gpu[12], pin_limit[24]; /* defaults for those options, unless the first is empty */
    const char *const *options;
    struct listener socket, notifications;
    pid_t pid; /* 0 when it is not running */
    bool is_ready;
    uint64_t watchdog_ns, started_ns, heard_ns, backoff_ns, restart_ns;
};

/* Executes the scand beside this program, or else the one on PATH. Returns only on failure. */
void daemon_exec(const struct daemon *daemon, const char *last_option);

/* Starts it if it is due, and kills it if it hangs. Never blocks. Returns -1 unless it has ended; then its
 * exit status, or 0 if it has none, and `end` says what happened. */
int daemon_tend(struct daemon *daemon, uint64_t now, scand_error *end);

/* Makes one, and removes those of supervisors that were killed. With `has_log`, standard error goes there. */
int folder_create(char folder[SOCKET_PATH_MAX], bool has_log, scand_error *err);
void folder_destroy(const char *folder);
void last_log_path(char path[PATH_MAX]); /* where that keeps a log that is not empty */

/* Starts MPS in `folder`, and joins it. It ends with pclose of `janitor`, or with this process. */
int mps_start(const char *folder, FILE **janitor, scand_error *err);
void mps_join(const char *folder); /* for the programs that this process starts from now on */

#endif
