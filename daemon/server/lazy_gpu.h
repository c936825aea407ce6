/* A GPU engine that starts when it is first needed. Until then a request is first planned as if there were a
 * GPU. One that would use it waits, with its connection's later ones, while a pool's thread starts CUDA or
 * finds that it cannot. So every job takes the engine that it would have taken all along. */
#ifndef SCAND_LAZY_GPU_H
#define SCAND_LAZY_GPU_H

#include "daemon/server/connection.h"

struct lazy_gpu {
    struct engine *(*start)(struct lazy_gpu *lazy, scand_error *why_none); /* is called once */
    struct engine *engine;
    scand_error why_none;

    pthread_mutex_t lock; /* held while it starts */
    atomic_bool is_settled;
};

/* As request_accept. A request that must wait is copied, and counts as a call of its connection, which is not
 * read until connection_resume. */
int lazy_gpu_accept(struct connection *connection, const Wire__Request *request, int *fd, scand_error *err);

#endif
