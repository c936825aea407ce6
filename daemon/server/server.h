/* The server: takes connections, and serves them until it is told to stop. It never blocks on a client's
 * behalf. Nothing in the daemon outside this folder knows of sockets or protobuf. */
#ifndef SCAND_SERVER_H
#define SCAND_SERVER_H

#include "daemon/sched/scheduler.h"
#include "proto/socket.h"

/* Takes descriptor 3 if $LISTEN_PID is this process. Otherwise listens at `path`, making its folder. */
int listener_open(const char *path, struct listener *listener, scand_error *err);

/* Holds SIGTERM and SIGINT back for server_run. Call it before any thread is started. */
void server_block_signals(void);

/* How to start a GPU engine that may never be needed. Whoever made this destroys the engine. */
struct gpu_starter {
    int (*start)(struct gpu_starter *starter, struct engine **out, scand_error *err);
};

/* Returns 0 after a signal, once the jobs it had accepted have ended, and fails if an engine breaks.
 * It closes the listener as soon as it stops accepting. It settles the limits. `lazy` may be NULL. */
int server_run(struct listener *listener, struct engines engines, const struct plan_settings *settings,
               const struct limits *limits, struct gpu_starter *lazy, scand_error *err);

#endif
