/* No fixed tolerance tells rounding from a fault, since cancellation can make an error of any relative size.
 * So when the two sides differ, both are computed again and again with every rounding disturbed. If they move
 * by about as much as they differ, rounding is the cause. Exact arithmetic is never disturbed. */
#include "client/scanctl/check/laws.h"

#include <float.h>

#include "client/scanctl/array/number.h"
#include "common/util.h"

enum {
    MAX_ROUNDS = 1000, /* for each style; fewer for a long operator */
    MIN_ROUNDS = 40,
    STEPS_PER_STYLE = 400000,
    JITTERED_RUNS = 256,
    MARGIN = 16,
};

static void fold_stretches(struct trace *trace, struct law_trial *trial)
{
    struct traced_record index = {0}, loaded;
    for (uint32_t s = 0, at = 0; s < trial->stretch_count; s++) {
        struct traced_record *stretch = &trial->stretches[s];
        for (uint32_t i = 0; i < trial->lengths[s]; i++, at++) {
            index.leaves->scalar.i64 = trial->first_index + at;
            trace_run(trace, USER_LOAD, i ? &loaded : stretch, &trial->inputs[at], &index);
            if (i)
                trace_run(trace, USER_COMBINE, stretch, stretch, &loaded);
        }
    }
}

static void compute_sides(struct trace *trace, enum law law, struct law_trial *trial)
{
    const struct traced_record *a = &trial->stretches[0], *b = a + 1, *c = a + 2;
    struct traced_record *left = &trial->sides[0], *right = &trial->sides[1];
    fold_stretches(trace, trial);
    if (law == LAW_ASSOCIATIVE) {
        trace_run(trace, USER_COMBINE, left, a, b);
        trace_run(trace, USER_COMBINE, left, left, c);
        trace_run(trace, USER_COMBINE, right, b, c);
        trace_run(trace, USER_COMBINE, right, a, right);
        return;
    }
    trace_run(trace, USER_IDENTITY, left, a, a);
    trace_run(trace, USER_COMBINE, left, law == LAW_LEFT_IDENTITY ? left : a,
              law == LAW_LEFT_IDENTITY ? a : left);
    *right = *a;
}

/* ---- Why two sides differ ---- */

enum comparison { EQUAL, ROUNDED, OVERFLOWED, BROKEN };

static long double leaf_value(const struct trace *trace, const struct traced_record *record, uint32_t leaf)
{
    return number_value(promoted_type(trace->op->acc.leaves[leaf].type), &record->leaves[leaf].scalar);
}

/* Infinite if only one is a number. */
static long double distance(long double a, long double b)
{
    return a == b || (isnan(a) && isnan(b)) ? 0 : isnan(a - b) ? INFINITY : fabsl(a - b);
}

/* A few ulps, for the rounding of the operator's constants, which jitter does not show. */
static long double last_bits(uint32_t type, long double x)
{
    long double epsilon = type == SCAND_F32 ? FLT_EPSILON : type == SCAND_F64 ? DBL_EPSILON : 0;
    return isfinite(x) ? 4 * epsilon * fabsl(x) : 0;
}

/* Clears each difference that the leaf's movement in `again` is large enough to explain. Returns whether any
 * is left. */
static bool clear_explained(const struct trace *trace, const struct law_trial *trial,
                            const struct law_trial *again, long double *differences)
{
    bool any_left = false;
    for (uint32_t leaf = 0; leaf < trace->op->acc.leaf_count; leaf++) {
        for (int side = 0; side < 2 && differences[leaf] > 0; side++) {
            long double x = leaf_value(trace, &trial->sides[side], leaf);
            long double moved = distance(x, leaf_value(trace, &again->sides[side], leaf));
            if (differences[leaf] <= MARGIN * moved + last_bits(trace->op->acc.leaves[leaf].type, x))
                differences[leaf] = 0;
        }
        any_left |= differences[leaf] > 0;
    }
    return any_left;
}

static bool rounding_explains(struct trace *trace, enum law law, const struct law_trial *trial,
                              long double *differences)
{
    struct law_trial again = *trial;
    bool any_left = true;
    trace->jitters = true;
    for (int run = 0; any_left && run < JITTERED_RUNS; run++) {
        compute_sides(trace, law, &again);
        any_left = clear_explained(trace, trial, &again, differences);
    }
    trace->jitters = false;
    return !any_left;
}

/* If small inputs overflow only once the identity is combined with them, as by a 0 / 0, the identity is at
 * fault. */
static bool overflow_explains(const struct trace *trace, enum law law, enum sample_style style,
                              const struct law_trial *trial)
{
    bool explains = law == LAW_ASSOCIATIVE || style > SAMPLES_SMALL;
    for (uint32_t leaf = 0; leaf < trace->op->acc.leaf_count; leaf++)
        explains |= trial->stretches[0].leaves[leaf].overflowed;
    return explains;
}

static enum comparison compare_sides(struct trace *trace, enum law law, enum sample_style style,
                                     const struct law_trial *trial)
{
    const struct traced_record *left = &trial->sides[0], *right = &trial->sides[1];
    long double differences[USER_OP_MAX_SIZE] = {0};
    bool differs = false, overflowed = false;
    for (uint32_t leaf = 0; leaf < trace->op->acc.leaf_count; leaf++) {
        differences[leaf] = distance(leaf_value(trace, left, leaf), leaf_value(trace, right, leaf));
        if (differences[leaf] > 0 && (left->leaves[leaf].overflowed || right->leaves[leaf].overflowed) &&
            overflow_explains(trace, law, style, trial))
            overflowed = true, differences[leaf] = 0;
        differs |= differences[leaf] > 0;
    }
    if (differs && !rounding_explains(trace, law, trial, differences))
        return BROKEN;
    return overflowed ? OVERFLOWED : differs ? ROUNDED : EQUAL;
}

/* ---- Trials ---- */

static void draw_trial(struct trace *trace, enum sample_style style, uint32_t longest,
                       struct law_trial *trial)
{
    uint32_t count = 0;
    for (uint32_t s = 0; s < trial->stretch_count; s++)
        count += trial->lengths[s] = 1 + (uint32_t)(trace_random(trace) % longest);
    uint64_t index_limit = style < SAMPLES_LARGE ? 3 : 1 << 20;
    trial->first_index = trace_random(trace) % 2 ? 0 : (int64_t)(trace_random(trace) % index_limit);
    samples_draw(trace, style, trial->inputs, count);
}

void laws_try(struct trace *trace, enum law law, struct law_result *result)
{
    const struct routine *routines = trace->op->routines;
    uint64_t steps = routines[USER_LOAD].length + routines[USER_COMBINE].length;
    uint64_t rounds = min_u64(MAX_ROUNDS, max_u64(MIN_ROUNDS, STEPS_PER_STYLE / steps));
    *result = (struct law_result){.trial.stretch_count = law == LAW_ASSOCIATIVE ? 3 : 1};
    /* Extreme values expose an identity that is not extreme enough. They are useless for associativity, since
     * rounding dominates their sums. */
    enum sample_style last = law == LAW_ASSOCIATIVE ? SAMPLES_LARGE : SAMPLES_EXTREME;
    for (enum sample_style style = 0; style <= last; style++) {
        /* Wrapping that spoils the results of small inputs is a fault. */
        trace->notes_wrapping = style >= SAMPLES_NAMED;
        for (uint64_t round = 0; round < rounds && !result->is_broken; round++) {
            draw_trial(trace, style, round < rounds / 2 ? 1 : STRETCH_MAX, &result->trial);
            compute_sides(trace, law, &result->trial);
            enum comparison comparison = compare_sides(trace, law, style, &result->trial);
            result->trials++;
            result->rounded += comparison == ROUNDED;
            result->overflowed += comparison == OVERFLOWED;
            result->is_broken = comparison == BROKEN;
        }
    }
}
