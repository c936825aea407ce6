/* Real daemons for tests, on the engine under test. A failure to start or reach one ends the test. */
#ifndef SCAND_TEST_DAEMON_H
#define SCAND_TEST_DAEMON_H

#include <stdbool.h>
#include <sys/types.h>

#include "scand.h"

struct daemon {
    pid_t pid; /* 0 once it has ended */
    char folder[32], socket[64], log[64];
    int *early_status; /* while it starts, if it is allowed to fail */
};

/* The daemon that tests share, since starting one on a GPU takes seconds. */
struct daemon *daemon_shared(void);

/* A daemon for this test alone, with more command-line arguments, up to a NULL. It is stopped when the test
 * ends, and unless the test has already signalled it, must then exit with status 0. */
struct daemon *daemon_start(const char *argument, ...);

/* Sends the signal, waits for the daemon to end, and returns its status as waitpid gives it. */
int daemon_signal(struct daemon *daemon, int signal);

/* Starts a daemon that has ended again, on the same socket and without the extra arguments. */
void daemon_restart(struct daemon *daemon);

/* All that it has logged so far. Good until the next call. */
const char *daemon_log(const struct daemon *daemon);

/* A connection that is closed, with its buffers, when the test ends. */
scand_client *daemon_connect(const struct daemon *daemon);

/* Skips the test if the machine has a system daemon, which a program that names no socket would use. */
void daemon_require_no_system(void);

/* Like daemon_start, but given a `status`, the daemon may end instead of answering: its pid is then 0. */
struct daemon *daemon_try_start(const char *const *arguments, int *status);

/* Does now, to the last daemon started, what the test's end would. */
void daemon_stop_latest(void);

/* For the test runner. */
void daemon_end_test(void);
bool daemon_stop_shared(void);

#endif
