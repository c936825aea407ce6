/* Memory that jobs work on: a client's host or device buffer, or a job's temporary. */
#ifndef SCAND_ENGINE_BUFFER_H
#define SCAND_ENGINE_BUFFER_H

#include "daemon/limits.h"

struct buffer {
    uint64_t size;
    uint8_t *data; /* the daemon's mapping, aligned to a page, even for size 0; NULL for GPU memory */

    bool is_mappable; /* a device buffer that the client may map; set before it is allocated */
    bool is_lent;     /* a device buffer that is the client's own memory */

    struct account *account; /* who pays for it, and for pinning it; NULL is nobody */

    /* The GPU engine's; all start as zero. */
    _Atomic uint64_t gpu_address; /* of GPU memory, or of host memory once it is pinned */
    _Atomic int pin_state;
    uint64_t gpu_size, gpu_handle; /* of a device buffer's allocation; the first, of a host buffer's pieces */
};

/* What another process needs to map a buffer. */
struct buffer_export {
    int fd;
    uint64_t size; /* of the allocation, which may exceed the buffer's */
    uint8_t gpu_uuid[16];
};

/* What the daemon needs to map a client's allocation. */
struct buffer_loan {
    uint8_t ipc_handle[64], gpu_uuid[16];
};

struct engine;

/* Gives a buffer that has its size and account that many zeros of the engine's memory, charged as `quota`.
 * Both may block. */
int buffer_allocate(struct buffer *buffer, struct engine *engine, enum quota quota, scand_error *err);
void buffer_free(struct buffer *buffer, struct engine *engine, enum quota quota);

#endif
