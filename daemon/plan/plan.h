/* From what a client asked for to what an engine is given. Everything that the request alone decides is
 * checked here. Pure functions: no I/O, no state, and no look inside a buffer. */
#ifndef SCAND_PLAN_H
#define SCAND_PLAN_H

#include "daemon/engine/engine.h"

/* Of elements, lines or segments. Only a stride of 0 can get here, since no buffer is this large. */
#define PLAN_MAX_ELEMENTS ((uint64_t)1 << 40)

struct request_array {
    struct buffer *buffer; /* NULL: absent */
    uint64_t offset;
    uint32_t type;
    size_t stride_count; /* 0: packed */
    const int64_t *strides;
};

/* A scand_job with its buffers looked up, and nothing else checked. plan_make keeps no pointer into it. */
struct request {
    uint32_t kind, op, flags, acc_type, engine, axis;
    const scand_op *user_op; /* NULL: `op` is the number of a built-in one */
    size_t rank;
    const uint64_t *extents;
    struct request_array in, out, totals;

    bool has_init;
    const void *init;
    size_t init_size;
    uint32_t init_type;

    uint32_t carry_count;
    struct request_array carries, carry_out;
    uint64_t first_index;

    uint64_t segment_length, segment_count;
    struct request_array offsets, heads, keys, run_keys;
};

static inline const scand_op *request_op(const struct request *request)
{
    return request->user_op ? request->user_op : op_numbered(request->op);
}

/* The array that cuts the lines, which may be absent. */
static inline const struct request_array *request_marks(const struct request *request)
{
    return request->offsets.buffer ? &request->offsets
           : request->heads.buffer ? &request->heads
                                   : &request->keys;
}

static inline bool request_has_totals(const struct request *request)
{
    return request->kind == SCAND_REDUCE || request->totals.buffer;
}

static inline uint32_t request_copy_type(const struct request *request)
{
    return request->in.type ? request->in.type : SCAND_U8;
}

/* All that `auto` goes by, besides the request. */
struct plan_settings {
    const char *why_no_gpu; /* NULL when there is one */
    bool prefers_gpu;       /* the daemon was started with --engine gpu */
    unsigned cpu_threads;
};

/* Plans the whole job. An engine is given it by way of steps.h. */
int plan_make(const struct request *request, const struct plan_settings *settings, struct plan *plan,
              scand_error *err);

#endif
