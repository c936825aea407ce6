/* From what a client asked for to what an engine is given. Everything that the request alone decides is
 * checked here. Pure functions: no I/O, no state, and no look inside a buffer. */
#ifndef SCAND_PLAN_H
#define SCAND_PLAN_H

#include "daemon/engine/step.h"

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

/* Bytes of a buffer: the first, and the one after the last. */
struct byte_range {
    const struct buffer *buffer;
    uint64_t begin, end;
};

/* All that a job may touch: a range for each array that is not empty. Those that it only reads come first. */
struct footprint {
    uint32_t count, read_count;
    struct byte_range ranges[OPERAND_LIMIT];
};

/* A job as a list of steps, which one engine takes in order. It points into itself, so it cannot be moved. */
struct plan {
    struct footprint footprint;
    uint32_t step_count, temporary_count;
    struct step *steps;
    struct buffer *temporaries; /* each has its size; whoever runs the plan allocates it */
    struct step whole;          /* what the job asks for, and nearly always its only step */
};

/* If it succeeds, plan_destroy must follow. */
int plan_make(const struct request *request, const struct plan_settings *settings, struct plan *plan,
              scand_error *err);
void plan_destroy(struct plan *plan);

#endif
