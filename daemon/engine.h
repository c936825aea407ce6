/* What an engine is given, and what it must do.
 *
 * A plan has been checked: its types go together, its arrays are aligned, lie inside their buffers and do not
 * overlap, unless the output is exactly the input. An engine trusts that and knows nothing of clients. It
 * does not trust the bytes in a buffer, which the client can rewrite at any moment. */
#ifndef SCAND_ENGINE_H
#define SCAND_ENGINE_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "client/scand.h"
#include "common/types.h"

struct buffer {
    uint64_t size;
    uint8_t *data; /* the daemon's mapping, aligned to a page, even for size 0; NULL for GPU memory */

    /* The GPU engine's; both start as zero. */
    _Atomic uint64_t gpu_address; /* of GPU memory, or of host memory once it is pinned */
    _Atomic int pin_state;
};

/* Elements in the order they are scanned, so a reverse job's strides are negated. */
struct operand {
    struct buffer *buffer; /* NULL: the job has no such array */
    uint64_t offset;       /* bytes to the first element scanned */
    int64_t stride;        /* bytes to the next */
};

/* What a job mostly waits for. The three differ a hundredfold in speed, so each has its own queue. */
enum resource { RESOURCE_CORES, RESOURCE_BUS, RESOURCE_DEVICE, RESOURCE_LIMIT };

/* One thread folds a job's carries, while the others wait. */
enum { PLAN_MAX_CARRIES = 1 << 16 };

/* Element i of `in` becomes lift(x converted to types.acc, first_index + i * index_step): see
 * kernels/operators.h. The fold starts from init and then each carry that has a value, or from nothing. */
struct plan {
    enum resource resource; /* RESOURCE_CORES is the CPU engine; the others are the GPU engine */
    bool is_copy;           /* `count` bytes from `in` to `out`; no other field counts */

    const scand_op *op;
    struct job_types types;
    bool exclusive, skip_nan;

    uint64_t count;
    struct operand in;
    struct operand out;    /* a scan's results; a reduce has none */
    struct operand totals; /* a reduce's result, or a scan's total: the same bits as its last inclusive one */
    uint64_t first_index;
    int64_t index_step; /* 1, or -1 in reverse */

    bool has_init;
    uint64_t init[TYPE_MAX_SIZE / sizeof(uint64_t)]; /* an accumulator */
    uint32_t carry_count;
    struct operand carries;   /* scand_carry, packed */
    struct operand carry_out; /* written whole, and only once `carries` has been read */
};

struct outcome {
    uint64_t engine_ns;
    uint64_t segments;
};

/* Any thread may call these, and all but is_ready may block. */
struct engine {
    const char *description; /* "NVIDIA H100 80GB HBM3", "16 threads, AVX-512" */

    /* Whether run can start at once. If not, prepare must succeed first: it compiles and pins. */
    bool (*is_ready)(struct engine *engine, const struct plan *plan);
    int (*prepare)(struct engine *engine, const struct plan *plan, scand_error *err);

    /* Does the whole job. One call at a time for each resource. However it ends, the job's bytes are no
     * longer being touched when it returns. */
    int (*run)(struct engine *engine, const struct plan *plan, struct outcome *outcome, scand_error *err);

    /* Fills in a device buffer of `size` zeros, and frees one. */
    int (*allocate)(struct engine *engine, uint64_t size, struct buffer *buffer, scand_error *err);
    void (*free)(struct engine *engine, struct buffer *buffer);

    /* Lets go of a host buffer that is about to be unmapped. */
    void (*forget)(struct engine *engine, struct buffer *buffer);

    /* Whether the engine has failed in a way that only a new process mends. */
    bool (*is_broken)(struct engine *engine);

    void (*destroy)(struct engine *engine);
};

#endif
