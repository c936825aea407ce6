/* Holes in clients' memfds. Whoever first touches a hole pays for its page for as long as the client keeps
 * the file, and that must not be the daemon. No seal forbids punching one without forbidding a later daemon
 * to map the file too. Any thread. */
#ifndef SCAND_HOLES_H
#define SCAND_HOLES_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include "scand.h"

/* The daemon's mapping of a client's memfd. */
struct mapping {
    void *data;
    uint64_t size;
    atomic_bool *has_met_hole;
    LIST_ENTRY(mapping) link;
};

/* Whether the file has any in its first `size` bytes. May block. */
bool holes_find(int fd, uint64_t size);

/* Once, before the first watch. A sandbox may forbid userfaultfd, and then watching does nothing. */
int holes_start(scand_error *err);

/* A thread that touches a hole in a watched mapping goes on in zeros of the daemon's own, which replace the
 * whole mapping until it is unmapped. *has_met_hole is set before that. A system call that touches one fails.
 */
void holes_watch(struct mapping *mapping);
void holes_unwatch(struct mapping *mapping);

#endif
