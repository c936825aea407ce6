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

#include "common/fold/types.h"
#include "common/job/layout.h"
#include "daemon/engine/evaluator/evaluator.h"
#include "daemon/limits.h"
#include "scand.h"

struct buffer {
    uint64_t size;
    uint8_t *data; /* the daemon's mapping, aligned to a page, even for size 0; NULL for GPU memory */

    bool is_mappable; /* a device buffer that the client may map; set before it is allocated */

    struct account *account; /* a host buffer's: who pays for mapping and pinning it; NULL is nobody */

    /* The GPU engine's; all start as zero. */
    _Atomic uint64_t gpu_address; /* of GPU memory, or of host memory once it is pinned */
    _Atomic int pin_state;
    uint64_t gpu_size, gpu_handle; /* of the allocation behind a device buffer */
};

/* What another process needs to map a buffer. */
struct buffer_export {
    int fd;
    uint64_t size; /* of the allocation, which may exceed the buffer's */
    uint8_t gpu_uuid[16];
};

/* Elements in the order they are scanned, so a reverse job's strides are negated. */
struct operand {
    struct buffer *buffer; /* NULL: the job has no such array */
    uint64_t offset;       /* bytes to the first element scanned */
    struct layout layout;
};

/* Where an element lies in the buffer, in bytes. */
static inline uint64_t operand_offset(const struct operand *operand, uint64_t element)
{
    return operand->offset + layout_offset(&operand->layout, element);
}

enum cut { CUT_NONE, CUT_BY_PERIOD, CUT_BY_OFFSETS, CUT_BY_MARKS };

/* Where the sequence of elements is cut into segments. All is counted in the order of the scan. */
struct segments {
    enum cut cut;

    /* BY_PERIOD and BY_MARKS: element i starts a segment if i is 0 or i + phase is a multiple of `period`.
     * That is how lines follow each other, and how a length cuts one. Neither exceeds the plan's count,
     * unless that is 0, and phase < period. */
    uint64_t period, phase;

    /* BY_MARKS: `marks` has an element for each of the input's, and element i starts a segment also if the
     * bits of marks[i - 1] & earlier_mask are not those of marks[i] & later_mask. Keys keep all the bits in
     * both masks. Heads keep none in one, and in the other all but a float's sign.
     *
     * BY_OFFSETS: `marks` is `count` + 1 integers, of which the plan has seen none. Segment j runs from
     * marks[j] to marks[j + 1]; if `is_mirrored`, from n - marks[j] to n - marks[j + 1], for n elements. */
    struct operand marks;
    uint32_t mark_type;
    uint64_t earlier_mask[2], later_mask[2];
    bool is_mirrored;

    /* How many segments there are. BY_MARKS: how many `totals` and `keys` have room for; those past it are
     * counted and not written. */
    uint64_t count;
    bool counts_runs;    /* BY_MARKS: whether anyone wants their number. Without it there are no totals */
    struct operand keys; /* optional, with counts_runs: receives the mark of each segment's last element */

    /* Whether OP_POSITIONS results that are not negative have the index of their segment's first element
     * taken off, before they are converted to the output's type. Only with an index_step of 1. */
    bool rebases_positions;
};

/* What a job mostly waits for. The three differ a hundredfold in speed, so each has its own queue. */
enum resource { RESOURCE_CORES, RESOURCE_BUS, RESOURCE_DEVICE, RESOURCE_LIMIT };

/* Bytes of a buffer: the first, and the one after the last. */
struct byte_range {
    const struct buffer *buffer;
    uint64_t begin, end;
};

/* All that a job may touch: a range for each array that is not empty. Those that it only reads come first. */
struct footprint {
    uint32_t count, read_count;
    struct byte_range ranges[7];
};

/* One thread folds a job's carries, while the others wait. */
enum { PLAN_MAX_CARRIES = 1 << 16 };

/* A job of any shape comes in one of two forms.
 *
 * One after another (width 0). All lines make one sequence, which `segments` cuts up. Element i is at
 * position i % line_length of its line. Total j is that of segment j.
 *
 * Side by side (width 2 or more). The sequence is slabs of line_length rows of `width` elements, and each
 * column of a slab is a line. Nothing is cut, there are no carries, and count is not 0. In `in` and `out`,
 * wraps[0].after is `width` and wraps[1].after is line_length, even where one stride would do; in `totals`,
 * which has a row for each slab, wraps[0].after is `width`. segments.count is the number of lines.
 *
 * The element at position p becomes lift(x converted to types.acc, first_index + p * index_step): see
 * common/fold/folds.h. A line or segment starts from init and then each carry that has a value, or from
 * nothing. The total of an empty one is init, or else the identity. */
struct plan {
    enum resource resource;     /* RESOURCE_CORES is the CPU engine; the others are the GPU engine */
    struct footprint footprint; /* for the scheduler */
    bool is_copy;               /* `count` bytes from `in` to `out`; no later field counts */

    const scand_op *op;
    struct job_types types; /* zeros with a user's operator, whose load, combine and store do it all */
    bool exclusive, skip_nan;

    uint64_t count;              /* of elements, in all lines */
    uint64_t line_length, width; /* line_length is 0 only if count is */
    struct segments segments;
    struct operand in;
    struct operand out;    /* a scan's results; a reduce has none */
    struct operand totals; /* a reduce's results, or a scan's: the same bits as each last inclusive one */
    uint64_t first_index;
    int64_t index_step; /* 1, or -1 in reverse */

    bool has_init;
    uint64_t init[USER_OP_MAX_SIZE / sizeof(uint64_t)]; /* an accumulator */
    uint32_t carry_count;                               /* only a single line that is not cut has carries */
    struct operand carries;                             /* scand_carry, packed */
    struct operand carry_out; /* written whole, and only once `carries` has been read */
    bool resumes, suspends;   /* see JOB_RESUMES */
};

/* Whether the job is a float sum whose results must never step against its input. Its start, from init and
 * carries, is added last, so that its total is the start + what it would come to alone. A reduce is grouped
 * in the same way if it has a carry to give, since other jobs will go on from that where the scan would end.
 */
static inline bool plan_is_monotonic(const struct plan *plan)
{
    return op_sums_floats(plan->op, plan->types.acc) &&
           (plan->out.buffer || plan->carry_out.buffer || plan->resumes);
}

/* Of one element, in bytes. */
static inline uint32_t plan_in_size(const struct plan *plan)
{
    return plan->op->user ? plan->op->user->in.size : type_info(plan->types.in)->size;
}

static inline uint32_t plan_out_size(const struct plan *plan)
{
    return plan->op->user ? plan->op->user->out.size : type_info(plan->types.out)->size;
}

/* To fill an array with. */
#define PLAN_OPERANDS(plan)                                                                      \
    &(plan)->in, &(plan)->out, &(plan)->totals, &(plan)->segments.marks, &(plan)->segments.keys, \
        &(plan)->carries, &(plan)->carry_out

struct outcome {
    uint64_t engine_ns;
    uint64_t segments; /* the plan's segments.count; BY_MARKS, the number of runs, or 0 if not counted */

    /* For an operator that has no identity: whether a result needed one, and was given zeros' instead. That
     * can be the total of an empty segment, or a result that carries were to give a value and did not. A plan
     * that is sure to need one has been refused. */
    bool missed_identity;
};

/* For an engine to report the first offset that is out of place: not 0 at the start, not n at the end,
 * outside those, or less than the one before. First, and `position`, are in the client's order, even if the
 * offsets are mirrored. `value` is widened with its sign. Returns the code. */
int fail_at_offset(const struct plan *plan, uint64_t position, uint64_t value, scand_error *err);

/* A running job's hold on its resource. An engine works in slices of about a millisecond. Between two, if the
 * turn is wanted, it finishes all that it has in flight and yields. */
struct turn {
    atomic_bool is_wanted; /* another job waits for the resource, or this one is cancelled */
    atomic_bool is_shared; /* others have used it lately. If not, longer slices may be worth their while */

    /* Returns when the turn comes round again. Meanwhile other threads may run other jobs on the resource.
     * After a failure, which is a cancellation, the resource is held again too, and the job must end with
     * that. */
    int (*yield)(struct turn *turn, scand_error *err);
};

enum { BATCH_MAX_JOBS = 1024 };

struct kernel_counts {
    uint64_t ready, building;     /* now */
    uint64_t compiled, from_disk; /* so far */
};

/* Any thread may call these, and all but those named is_, batch_key, count_kernels and due_ns may block. */
struct engine {
    const char *description; /* "NVIDIA H100 80GB HBM3", "16 threads, AVX-512" */
    enum evaluator_isa isa;  /* the CPU engine's: what to make users' evaluators with */
    uint64_t room;           /* the GPU engine's: the bytes that it can spare for device buffers */

    /* Whether run can start at once. If not, prepare must succeed first: it compiles and pins. */
    bool (*is_ready)(struct engine *engine, const struct plan *plan);
    int (*prepare)(struct engine *engine, const struct plan *plan, scand_error *err);

    /* Optional, for an engine that compiles: the part of prepare that does, and whether it has been done. */
    bool (*is_compiled)(struct engine *engine, const struct plan *plan);
    int (*compile)(struct engine *engine, const struct plan *plan, scand_error *err);

    /* Does the whole job. For each resource, one call at a time has the turn; with a NULL turn it never
     * yields. However it ends, the job's bytes are no longer being touched when it returns. */
    int (*run)(struct engine *engine, const struct plan *plan, struct turn *turn, struct outcome *outcome,
               scand_error *err);

    /* Small jobs that are ready, and have the same resource and the same key, can run as one, with the same
     * bits as apart. NULL is the key of a job that runs alone or is not ready, and an engine that gives no
     * other needs no run_batch. None of a batch may write what another touches. It does not yield; it
     * succeeds or fails as a whole; each job's time is its share. */
    const void *(*batch_key)(struct engine *engine, const struct plan *plan);
    int (*run_batch)(struct engine *engine, const struct plan *const *plans, size_t count,
                     struct outcome *outcomes, scand_error *err);

    /* Fills in a device buffer of `size` zeros, and frees one. */
    int (*allocate)(struct engine *engine, uint64_t size, struct buffer *buffer, scand_error *err);
    void (*free)(struct engine *engine, struct buffer *buffer);

    /* The GPU engine's alone. Opens a new descriptor of a mappable buffer, which the caller closes. */
    int (*export)(struct engine *engine, const struct buffer *buffer, struct buffer_export *out,
                  scand_error *err);

    /* The GPU engine's alone. */
    struct kernel_counts (*count_kernels)(struct engine *engine);

    /* The GPU engine's alone. By when the oldest call that is pinning, allocating or releasing memory should
     * have returned, by now_ns; NO_DEADLINE if there is none. */
    uint64_t (*due_ns)(struct engine *engine);

    /* Lets go of a host buffer that is about to be unmapped. */
    void (*forget)(struct engine *engine, struct buffer *buffer);

    /* Drops what it keeps for a user's operator, which no job has any more and which is about to be freed. */
    void (*forget_op)(struct engine *engine, const scand_op *op);

    /* Whether the engine has failed in a way that only a new process mends. */
    bool (*is_broken)(struct engine *engine);

    void (*destroy)(struct engine *engine);
};

#endif
