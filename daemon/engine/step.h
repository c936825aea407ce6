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
#include "common/job/roles.h"
#include "common/operator/operator.h"
#include "daemon/engine/buffer.h"

/* Elements in the order they are scanned, so a reverse job's strides are negated. */
struct operand {
    struct buffer *buffer; /* NULL: the job has no such array */
    uint64_t offset;       /* bytes to the first element scanned */
    struct layout layout;

    /* If there are any, these say where the elements are, and `buffer` only that there is such an array. The
     * input has them, and one of `out` and `totals`. */
    uint32_t field_count;
    struct field *fields;
};

/* `size` bytes of each element, from byte `at` on, that lie in an array of their own: one of an operator's
 * fields, or the whole of an element that has an index. Element i's are where `array` puts them, plus
 * `index_stride` times element i of `index`, which must first be found to be below `length`. */
struct field {
    struct operand array,
        index; /* the second is optional. Both have the layout of the sequence, and no fields */
    uint32_t at, size, index_type;
    uint64_t length;
    int64_t index_stride;
    const char *index_name; /* for messages, as are the next two */
    uint64_t index_offset;  /* of the client's first entry, in its buffer */
    int64_t index_pitch;    /* from one of those to the next */
};

/* Where an element lies in the buffer, in bytes. */
static inline uint64_t operand_offset(const struct operand *operand, uint64_t element)
{
    return operand->offset + layout_offset(&operand->layout, element);
}

enum cut { CUT_NONE, CUT_BY_PERIOD, CUT_BY_OFFSETS, CUT_BY_MARKS, CUT_BY_GROUPS };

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
     * marks[j] to marks[j + 1]; if `is_mirrored`, from n - marks[j] to n - marks[j + 1], for n elements. If
     * it `repeats`, which only the GPU's may, they are instead the daemon's own `per_line` + 1 for one line,
     * at most 2^31 and packed, and cut every line. */
    uint32_t mark_type;
    uint64_t earlier_mask[2], later_mask[2];
    bool is_mirrored, repeats;

    /* How many segments there are. BY_MARKS: how many `totals` and `run_keys` have room for; those past it
     * are counted and not written. */
    uint64_t count;
    bool counts_runs; /* BY_MARKS: whether anyone wants their number. Without it there are no totals */

    /* Side by side and BY_MARKS: the marks are unsigned keys that a step of the daemon's own has made, and
     * each is its segment's number, below `per_line`, for all lines. Only then can such lines have totals or
     * starts. */
    bool are_numbered;
    uint64_t per_line; /* segments; BY_GROUPS, groups */

    /* BY_GROUPS: `marks` has an integer key for each element, which must first be found to be below
     * `per_line`. Its digit is key >> digit_shift & digit_mask, which is then below `digit_count`. The
     * sequence is cut into chunks of `period` elements, of which there is at least one. A table has `count`
     * entries: for each digit, one for each chunk. */
    uint32_t digit_shift, digit_mask, digit_count;

    /* Whether OP_POSITIONS results that are not negative have the index of their segment's first element
     * taken off, before they are converted to the output's type. Only with an index_step of 1. */
    bool rebases_positions;
};

/* What a job mostly waits for. They differ a hundredfold in speed, so each has its own queue. The last is the
 * GPU's arithmetic, for an operator so costly that even the shortest slice is long. */
enum resource { RESOURCE_CORES, RESOURCE_BUS, RESOURCE_DEVICE, RESOURCE_ARITHMETIC, RESOURCE_LIMIT };

/* Those that a step only reads come first. */
enum operand_number {
    OPERAND_IN,
    OPERAND_MARKS,
    OPERAND_CARRIES,
    OPERAND_STARTS,
    OPERAND_OUT,
    OPERAND_TOTALS,
    OPERAND_RUN_KEYS,
    OPERAND_OTHERS,
    OPERAND_POSITIONS,
    OPERAND_KEPT_COUNT,
    OPERAND_CARRY_OUT,
    OPERAND_LIMIT,
};

/* Steps of the four kinds after the first fold nothing. Their elements go through `op`'s load and store if it
 * is a user's, unless they are selected; or else are converted between `types`, unless there is a
 * record_size. */
enum step_kind {
    STEP_FOLD,  /* without `in`, which takes a built-in operator and no width, each element is 1 */
    STEP_BYTES, /* `count` bytes from `in` to `out`; no other field counts */

    /* One sequence, whatever its `width`. Element i is at position i / max(width, 1) % line_length. */
    STEP_COPY,

    /* It has `marks` as a mask, of whose bits those in later_mask count, or else the operator's keep; and
     * `in` only if it needs it. Those of its outputs that it has are written as far as they have room:
     * segments.count for `out` and `positions`. `out` may be exactly `in`. It is not cut. */
    STEP_SELECT,

    /* A copy that is cut by offsets, whose `in` has an element for each segment. Without `in`, that element
     * is the segment's number, as an i64. */
    STEP_REPEAT,

    /* The rest make up a counting sort. They are cut BY_GROUPS and have no width. Their arrays have no wraps
     * and no fields, and on the GPU lie in its memory. The client may rewrite the keys between any two of
     * them. */

    /* `totals` is a table of accumulators: the fold of each chunk's elements that have each digit, in an
     * order that they alone decide, or the identity. The operator is built in, and its accumulator is a
     * number. `in` is as in a fold. It fails at the lowest key that is out of range. On the CPU the table may
     * have a wrap, so that each chunk's entries are packed, and with more digits than a split can have they
     * must be. */
    STEP_TALLY,

    /* Moves each element to the next free place for its digit and chunk, the first of which is in the table
     * `starts`: a u64, or on the GPU perhaps a u32. The records of `in` go to `out`, or without `in` the
     * elements' numbers do, and the keys to `run_keys` as u32. Either output is packed, or absent; but on the
     * GPU, records of 4 bytes may each follow their key. It may also have `totals` in place of `run_keys`, of
     * the starts' type: it raises the one after each key's to the place after that key's last element. */
    STEP_SPLIT,

    STEP_MERGE,  /* undoes that: each element of `out` comes from its place in `in` */
    STEP_BOUNDS, /* the CPU's: total j, of record_size bytes, is how many of the sorted u32 keys are below j
                  */
    STEP_GROUP, /* a whole group job, which no engine is given: `positions` is its order, `totals` its offsets
                 */
};

enum {
    CHUNK_GRAIN = 1 << 11, /* a chunk is a multiple of so many elements */
    MAX_SPLIT_SIZE = 16,   /* of a record that is split or merged */
    GPU_DIGIT_BITS = 8,    /* the most in a split or a merge */
    CPU_DIGIT_BITS = 11,
};

/* A job of any shape comes in one of two forms.
 *
 * One after another (width 0). All lines make one sequence, which `segments` cuts up. Element i is at
 * position i % line_length of its line. Total j is that of segment j.
 *
 * Side by side (width 2 or more). The sequence is slabs of line_length rows of `width` elements, and each
 * column of a slab is a line. There are no carries, count is not 0, and lines are cut BY_MARKS or not at all.
 * In `in`, `out` and `marks`, wraps[0].after is `width` and wraps[1].after is line_length, even where one
 * stride would do. In `totals`, wraps[0].after is `width`: it has a row for each slab, or for each segment of
 * each slab, and an empty segment's is left alone. segments.count is the number of lines.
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
            /* In place of init, one for each total: a packed temporary of types.acc, yet to be lifted, or of
             * a user's accumulators. One after another, such a step is cut BY_PERIOD or BY_OFFSETS. */
            struct operand starts;
            struct operand out;    /* a scan's results; a reduce has none */
            struct operand totals; /* a reduce's results, or a scan's: the bits of each last inclusive one */
            struct operand run_keys; /* optional, with counts_runs: the mark of each segment's last element */
            struct operand others, positions, kept_count; /* a select's */
            struct operand carry_out; /* written whole, and only once `carries` has been read */
        };
    };
    enum step_kind kind;

    const scand_op *op;     /* a built-in one is to be ignored, unless the step folds */
    struct job_types types; /* zeros with a user's operator, whose load, combine and store do it all */
    bool exclusive, skip_nan;
    uint32_t record_size, record_alignment; /* of elements that move as they are. `types` are then zeros */
    uint32_t position_type, kept_count_type, start_type;
    uint64_t others_room;

    uint64_t count;              /* of elements, in all lines */
    uint64_t line_length, width; /* line_length is 0 only if count is */
    struct segments segments;
    uint64_t first_index;
    int64_t index_step;     /* 1, or -1 in reverse */
    bool index_is_position; /* an element is lifted with its value of in.fields[0].index, in place of all that
                             */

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
    return step->kind == STEP_FOLD && op_sums_floats(step->op, step->types.acc) &&
           (step->out.buffer || step->carry_out.buffer || step->resumes);
}

/* Of the segments of a step that is cut by a period or by offsets; otherwise 0. */
static inline uint64_t step_mean_length(const struct step *step)
{
    const struct segments *segments = &step->segments;
    bool is_known = segments->cut == CUT_BY_PERIOD || segments->cut == CUT_BY_OFFSETS;
    return is_known ? step->count / (segments->count ? segments->count : 1) : 0;
}

static inline uint64_t step_chunk_count(const struct step *step)
{
    return step->count ? (step->count - 1) / step->segments.period + 1 : 1;
}

/* The bytes in one element of an operand that the step has, and how many elements it has room for. */
uint32_t step_element_size(const struct step *step, enum operand_number number);
uint64_t step_element_count(const struct step *step, enum operand_number number);

/* One that a step touches: an operand without fields, a field, or a field's index. */
struct step_array {
    const struct operand *operand;
    enum operand_number number;
    uint32_t size; /* of an element */
    bool is_written, is_indexed;
};

/* Returns how many there are. */
size_t step_list_arrays(const struct step *step, struct step_array list[JOB_MAX_ARRAYS]);

static inline bool step_has_fields(const struct step *step)
{
    return step->in.fields || step->out.fields || step->totals.fields;
}

static inline uint32_t step_in_size(const struct step *step)
{
    return step->record_size ? step->record_size
           : step->op->user  ? step->op->user->in.size
                             : type_info(step->types.in)->size;
}

static inline uint32_t step_out_size(const struct step *step)
{
    return step->record_size ? step->record_size
           : step->op->user  ? step->op->user->out.size
                             : type_info(step->types.out)->size;
}

struct outcome {
    uint64_t engine_ns;
    uint64_t segments; /* the number of runs, if they are counted, or of the elements that a select kept */

    /* For an operator that has no identity: whether a result needed one, and was given zeros' instead. That
     * can be the total of an empty segment, or a result that carries were to give a value and did not. A step
     * that is sure to need one has been refused. */
    bool missed_identity;
};

/* For an engine to report the first offset that is out of place: not 0 at the start, not n at the end,
 * outside those, or less than the one before. First, and `position`, are in the client's order, even if the
 * offsets are mirrored. `value` is widened with its sign. Returns the code. */
int fail_at_offset(const struct step *step, uint64_t position, uint64_t value, scand_error *err);

/* For an engine to report that a field's index has `value`, widened with its sign, for that element of an
 * operand. The engine may stop there, and should name the lowest such element that it has met. Returns the
 * code. */
int fail_at_index(const struct field *field, uint64_t element, uint64_t value, scand_error *err);

/* The same for a tally's key. */
int fail_at_key(const struct step *step, uint64_t element, uint64_t value, scand_error *err);

/* For an indexed array that the GPU cannot reach. Returns the code. */
int fail_for_pinning(const struct buffer *buffer, scand_error *err);

#endif
