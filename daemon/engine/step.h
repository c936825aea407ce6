/* A step: one pass of an engine over a job's arrays, from a source through a fold to its sinks.
 *
 * It has been checked: its types go together, its arrays are aligned, lie inside their buffers and do not
 * overlap, unless the output is exactly the input. An engine trusts that and knows nothing of clients. It
 * does not trust the bytes in a buffer, which the client can rewrite at any moment. */
#ifndef SCAND_ENGINE_STEP_H
#define SCAND_ENGINE_STEP_H

#include "common/fold/types.h"
#include "common/job/job.h"
#include "common/job/layout.h"
#include "common/operator/operator.h"
#include "daemon/engine/buffer.h"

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
     * That is how lines follow each other, and how a length cuts one. Neither exceeds the step's count,
     * unless that is 0, and phase < period. */
    uint64_t period, phase;

    /* BY_MARKS: `marks` has an element for each of the input's, and element i starts a segment also if the
     * bits of marks[i - 1] & earlier_mask are not those of marks[i] & later_mask. Keys keep all the bits in
     * both masks. Heads keep none in one, and in the other all but a float's sign.
     *
     * BY_OFFSETS: `marks` is `count` + 1 integers, of which the step has seen none. Segment j runs from
     * marks[j] to marks[j + 1]; if `is_mirrored`, from n - marks[j] to n - marks[j + 1], for n elements. */
    uint32_t mark_type;
    uint64_t earlier_mask[2], later_mask[2];
    bool is_mirrored;

    /* How many segments there are. BY_MARKS: how many `totals` and `run_keys` have room for; those past it
     * are counted and not written. */
    uint64_t count;
    bool counts_runs; /* BY_MARKS: whether anyone wants their number. Without it there are no totals */

    /* Whether OP_POSITIONS results that are not negative have the index of their segment's first element
     * taken off, before they are converted to the output's type. Only with an index_step of 1. */
    bool rebases_positions;
};

/* What a job mostly waits for. The three differ a hundredfold in speed, so each has its own queue. */
enum resource { RESOURCE_CORES, RESOURCE_BUS, RESOURCE_DEVICE, RESOURCE_LIMIT };

/* Those that a step only reads come first. */
enum operand_number {
    OPERAND_IN,
    OPERAND_MARKS,
    OPERAND_CARRIES,
    OPERAND_OUT,
    OPERAND_TOTALS,
    OPERAND_RUN_KEYS,
    OPERAND_CARRY_OUT,
    OPERAND_LIMIT,
};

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
struct step {
    enum resource resource; /* RESOURCE_CORES is the CPU engine; the others are the GPU engine */

    /* A table for what concerns them all, with names for the rest. */
    union {
        struct operand operands[OPERAND_LIMIT];
        struct {
            struct operand in;
            struct operand marks;   /* see struct segments */
            struct operand carries; /* scand_carry, packed. Only a single line that is not cut has any */
            struct operand out;     /* a scan's results; a reduce has none */
            struct operand totals;  /* a reduce's results, or a scan's: the bits of each last inclusive one */
            struct operand run_keys; /* optional, with counts_runs: the mark of each segment's last element */
            struct operand carry_out; /* written whole, and only once `carries` has been read */
        };
    };
    bool is_copy; /* `count` bytes from `in` to `out`; no other field counts */

    const scand_op *op;
    struct job_types types; /* zeros with a user's operator, whose load, combine and store do it all */
    bool exclusive, skip_nan;

    uint64_t count;              /* of elements, in all lines */
    uint64_t line_length, width; /* line_length is 0 only if count is */
    struct segments segments;
    uint64_t first_index;
    int64_t index_step; /* 1, or -1 in reverse */

    bool has_init;
    uint64_t init[USER_OP_MAX_SIZE / sizeof(uint64_t)]; /* an accumulator */
    uint32_t carry_count;
    bool resumes, suspends; /* see JOB_RESUMES */
};

/* Whether the job is a float sum whose results must never step against its input. Its start, from init and
 * carries, is added last, so that its total is the start + what it would come to alone. A reduce is grouped
 * in the same way if it has a carry to give, since other jobs will go on from that where the scan would end.
 */
static inline bool step_is_monotonic(const struct step *step)
{
    return !step->is_copy && op_sums_floats(step->op, step->types.acc) &&
           (step->out.buffer || step->carry_out.buffer || step->resumes);
}

/* The bytes in one element of an operand that the step has, and how many elements it has room for. */
uint32_t step_element_size(const struct step *step, enum operand_number number);
uint64_t step_element_count(const struct step *step, enum operand_number number);

static inline uint32_t step_in_size(const struct step *step)
{
    return step->op->user ? step->op->user->in.size : type_info(step->types.in)->size;
}

static inline uint32_t step_out_size(const struct step *step)
{
    return step->op->user ? step->op->user->out.size : type_info(step->types.out)->size;
}

struct outcome {
    uint64_t engine_ns;
    uint64_t segments; /* the step's segments.count; BY_MARKS, the number of runs, or 0 if not counted */

    /* For an operator that has no identity: whether a result needed one, and was given zeros' instead. That
     * can be the total of an empty segment, or a result that carries were to give a value and did not. A step
     * that is sure to need one has been refused. */
    bool missed_identity;
};

/* For an engine to report the first offset that is out of place: not 0 at the start, not n at the end,
 * outside those, or less than the one before. First, and `position`, are in the client's order, even if the
 * offsets are mirrored. `value` is widened with its sign. Returns the code. */
int fail_at_offset(const struct step *step, uint64_t position, uint64_t value, scand_error *err);

#endif
