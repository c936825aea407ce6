/* The daemons that scanctl starts. Each function returns 0, or an exit status once it has said why. */
#ifndef SCANCTL_PRIVATE_DAEMON_H
#define SCANCTL_PRIVATE_DAEMON_H

#include "proto/client/launch.h"

/* As membership_begin. */
int private_daemon_start(struct membership *daemon, const struct launch *launch);

/* Connects as scand_connect does, but the daemon that it may start is private, and has that --engine. */
int connect_or_start_daemon(struct membership *daemon, const char *socket_path, const char *engine,
                            scand_client **client);

/* Is the supervisor, given the words after `scanctl supervise`. */
int supervise(char **words);

#endif
