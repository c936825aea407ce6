/* One daemon under the supervisor, which does for it what systemd would: it holds the socket, so that
 * connections wait while the daemon is down, hears of its readiness, and is its watchdog. */
#ifndef SCANCTL_DAEMON_H
#define SCANCTL_DAEMON_H

#include "proto/client/launch.h"

#define SECOND UINT64_C(1000000000)

struct daemon {
    char gpu[12], pin_limit[24]; /* defaults for those options, unless the first is empty */
    const char *const *options;
    uint64_t watchdog_ns;

    char socket_path[SOCKET_PATH_MAX], notify_path[SOCKET_PATH_MAX];
    int listener, notifications;
    pid_t pid; /* 0 when it is not running */
    bool is_ready;
    uint64_t started_ns, heard_ns, backoff_ns, restart_ns;
};

/* Executes the scand beside this program, or else the one on PATH. Returns only on failure. */
void daemon_exec(const struct daemon *daemon, const char *last_option);

/* Listens at its two paths. If the first is taken, it is made empty. */
int daemon_listen(struct daemon *daemon, scand_error *err);

/* Starts it if it is due, and kills it if it hangs. Never blocks. If it has ended, that is in `end`, and
 * this returns its status as waitpid gives it; otherwise -1. */
int daemon_tend(struct daemon *daemon, uint64_t now, scand_error *end);

#endif
