/* The users' operators that any connection has, with one object for equal ones, so that they share kernels.
 * It keeps no client's names. Any thread, but not an I/O thread: these calls may block. */
#ifndef SCAND_CATALOG_H
#define SCAND_CATALOG_H

#include <pthread.h>

#include "daemon/sched/scheduler.h"

struct catalog {
    struct engines engines;
    pthread_mutex_t lock;
    void *tree; /* tsearch's; empty once every reference is released */
};

/* Gives the caller a reference to the operator that equals `user`. Takes `user`, whatever happens. */
int catalog_acquire(struct catalog *catalog, struct user_op *user, const scand_op **out, scand_error *err);

/* No job may be using the caller's reference. The last one has the engines forget the operator. */
void catalog_release(struct catalog *catalog, const scand_op *op);

#endif
