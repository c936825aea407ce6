/* A scand that lives no longer than this process, however that ends, and leaves no files.
 * Start it from the main thread. */
#ifndef SCANCTL_PRIVATE_DAEMON_H
#define SCANCTL_PRIVATE_DAEMON_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/un.h>

#include "scand.h"

struct private_daemon {
    char gpu[12], pin_limit[24]; /* the caller may set both, as defaults for those options */
    struct sockaddr_un address;
    pid_t pid; /* 0 when it is not running */
    bool is_signalled;

    /* For starting it again. */
    const char *const *options; /* NULL once it is no longer supervised */
    int listener;               /* open while there are options */
    uint64_t started_ns, backoff_ns, restart_ns;

    char folder[sizeof(struct sockaddr_un)]; /* empty if the caller named the socket */
    pid_t cleaner; /* removes the socket and the folder once `cleaner_pipe` closes */
    int cleaner_pipe;
};

/* Starts scand with these options, up to a NULL, and connects to it. `daemon` is all zeros. It listens in a
 * new temporary folder. Returns 0, or an exit status once the reason is on standard error. Call
 * private_daemon_stop either way. */
int private_daemon_start(struct private_daemon *daemon, const char *const *options, scand_client **client);

/* The two halves of private_daemon_start, for a supervised daemon. Its socket stays open, so that connections
 * wait while it is down. It listens at `socket_path`, unless that is NULL. The options must outlive it. */
int private_daemon_launch(struct private_daemon *daemon, const char *socket_path, const char *const *options);
int private_daemon_await(struct private_daemon *daemon, scand_client **client);

/* Connects as scand_connect does. If no socket was named and none answers, it starts `daemon`, which is all
 * zeros, with that --engine. Returns as private_daemon_start does. */
int connect_or_start_daemon(struct private_daemon *daemon, const char *socket_path, const char *engine,
                            scand_client **client);

/* Replaces a daemon that has ended by itself, after a pause, and says so on standard error. Never blocks.
 * Call it again on SIGCHLD, and at the time that it returns, which may be NO_DEADLINE. */
uint64_t private_daemon_supervise(struct private_daemon *daemon);

/* Tells the daemon to end, once. private_daemon_stop does so too, and waits. */
void private_daemon_signal(struct private_daemon *daemon);

/* A private_daemon of all zeros is ignored. */
void private_daemon_stop(struct private_daemon *daemon);

/* Executes the scand that lies beside this program, or else the one on PATH, with up to four words of our own
 * and then the user's, which override them. Returns only on failure. */
void exec_scand(const char *const *own, const char *const *options);

#endif
