/* What happens to a job's elements, a cacheful at a time:
 *
 *     source   gathers elements, converts and lifts them, and skips NaNs, which gives values
 *     fold     the loops, from values to results
 *     sink     lowers results, converts and scatters them
 *
 * A stage that has nothing to do is left out, so a plain job's loops work straight on the client's arrays.
 * A step that folds nothing has the arrays and a tile's length, and no monoid but a user's. Any thread. */
#ifndef SCAND_CPU_PIPELINE_H
#define SCAND_CPU_PIPELINE_H

#include "common/copy.h"
#include "common/job/job.h"
#include "daemon/engine/cpu/convert.h"
#include "daemon/engine/cpu/copies.h"
#include "daemon/engine/cpu/sequence.h"
#include "daemon/engine/cpu/team.h"
#include "daemon/engine/cpu/user.h"

enum {
    TILE_BYTES = 128 << 10,                               /* in the widest of a job's types */
    TILES_PER_THREAD = JOB_BYTES_PER_THREAD / TILE_BYTES, /* a thread is woken only for this many */
    MOST_HEADS = TILE_BYTES / 4, /* a power of two, and twice what a tile that is cut has elements */
    SCRATCH_BYTES =
        TILE_BYTES * 5 / 4 + 1024, /* a patch has one more row, and a tile a few more marks or ends */
};

/* Where a tile waits between stages. Each thread keeps one from job to job, so it
 * still holds other jobs' bytes. */
struct scratch {
    uint8_t gathered[SCRATCH_BYTES]; /* elements on the way in, and then results on the way out */
    uint8_t buffers[2][SCRATCH_BYTES];
    uint8_t totals[SCRATCH_BYTES], marks[SCRATCH_BYTES], prefixes[SCRATCH_BYTES];
    uint64_t indexes[SCRATCH_BYTES / sizeof(uint64_t)];
    uint32_t ends[SCRATCH_BYTES / sizeof(uint64_t)];
    _Alignas(CACHE_LINE) uint8_t heads[MOST_HEADS];
    _Alignas(CACHE_LINE) uint8_t room[]; /* a context's, or a chunk's table */
};

struct flagged_choice {
    size_t mean_length;              /* it takes the tiles whose segments are shorter than this; perhaps 0 */
    const struct flagged_loop *loop; /* NULL if there is none */
    uint64_t flip;
    bool reduces_equal; /* it goes by loop->reduce, and needs no flags */
};

struct pipeline {
    const struct step *step;
    const struct monoid *monoid;
    struct user_monoid *user; /* NULL with a built-in operator */
    size_t tile_length;       /* in elements; from the types, the operator and the shape alone */
    struct sequence in, out, totals, marks, keys, starts;
    struct bad_index bad_index;

    const struct end_loops *end_loops;
    const struct loops *loops;
    struct flagged_choice flagged;
    dot_loop *dot;                /* NULL, or what loads and folds at once a tile in which no segment ends */
    uint32_t factors[2];          /* the leaves of the input that it multiplies */
    uint32_t loops_in, loops_out; /* the types converted to before lift and `loops`, and from after lower */
    uint32_t lowered;             /* the type of an accumulator after lower */
    size_t value_size, result_size;
    bool converts_elements, saturates, elements_are_values, results_are_outputs;
    bool loops_lift;    /* and lower, in the monoid's place */
    bool abridges_ends; /* it has no use for each one: to list them takes as long as to scan short segments */
    bool skips_nan, bypasses_cache, is_nested;
    scand_carry init; /* it may have no value */
    c128 one;         /* the elements of a fold without `in` */

    struct user_monoid own_user;
};

/* The second finishes what the first begins, with a scratch of the size that the first returns. */
size_t pipeline_init(struct pipeline *pipeline, const struct step *step, struct isa_loops isa);
void pipeline_read_init(struct pipeline *pipeline, struct scratch *scratch);

static inline struct context context_of(const struct pipeline *pipeline, struct scratch *scratch)
{
    return (struct context){pipeline->user, scratch->room};
}

static inline const void *value_at(const struct pipeline *pipeline, const void *values, size_t i)
{
    return (const uint8_t *)values + i * pipeline->value_size;
}

static inline void *result_at(const struct pipeline *pipeline, void *results, size_t i)
{
    return (uint8_t *)results + i * pipeline->result_size;
}

/* Whether the source, and the sink, have that stage. */
static inline bool lifts(const struct pipeline *pipeline)
{
    return pipeline->monoid->lift && !pipeline->loops_lift;
}

static inline bool lowers(const struct pipeline *pipeline)
{
    return pipeline->monoid->lower && !pipeline->loops_lift;
}

/* The type from which elements are converted to the accumulator's. */
static inline uint32_t element_type(const struct step *step)
{
    return step->op->rules & OP_OF_TRUTH ? SCAND_BOOL : step->types.in;
}

static inline bool step_folds(const struct step *step)
{
    return step->kind == STEP_FOLD || step->kind == STEP_TALLY;
}

/* Whether lines lie side by side, and are not all cut in the same rows. */
static inline bool columns_have_own_marks(const struct step *step)
{
    return step->width && step->segments.cut == CUT_BY_MARKS && step->marks.layout.stride != 0;
}

/* Our own bools are 0 or 1 already. */
static inline bool is_output_type(const struct step *step, uint32_t type)
{
    return type == step->types.out || convert_is_copy(type, step->types.out);
}

/* Writes what so many totals start from, from that one on, and returns whether there is anything. */
bool pipeline_read_starts(const struct pipeline *pipeline, struct scratch *scratch, uint64_t first,
                          size_t count, void *accumulators);

/* The same for one. Past the last, it has no value. */
scand_carry pipeline_start_of(const struct pipeline *pipeline, struct scratch *scratch, uint64_t segment);

/* Folds `later`, if it has a value, into `running`. */
void pipeline_append(const struct pipeline *pipeline, struct scratch *scratch, scand_carry *running,
                     const scand_carry *later);

/* Writes a fold, or the identity if it has no value, as the loops write a result. */
void pipeline_put_result(const struct pipeline *pipeline, struct scratch *scratch, const scand_carry *carry,
                         void *result);

/* The buffer that `values` are not in. */
static inline void *other_buffer(struct scratch *scratch, const void *values)
{
    return scratch->buffers[values == scratch->buffers[0]];
}

#endif
