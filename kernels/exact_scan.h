/* The results of a thread's exact terms, given their wide prefix. Their running sum is kept exactly, in one
 * double or two. So a result that its bounds leave in doubt can be computed in full, and the thread goes on.
 */
#ifndef SCAND_KERNELS_EXACT_SCAN_H
#define SCAND_KERNELS_EXACT_SCAN_H

#include "exact_terms.h"

/* The terms so far in this segment, each component of which comes to exactly sum - excess. */
struct subtotal {
    f64 sum[COMPONENTS], excess[COMPONENTS];
    u32 count;       /* if it COUNTS_TERMS */
    u32 is_detached; /* from the prefix, by a head */
};

INLINE struct subtotal subtotal_of_nothing(bool is_detached)
{
    struct subtotal subtotal;
    UNROLL
    for (u32 component = 0; component < COMPONENTS; component++) {
        subtotal.sum[component] = -0.0;
        subtotal.excess[component] = 0.0;
    }
    subtotal.count = 0;
    subtotal.is_detached = is_detached;
    return subtotal;
}

INLINE void subtotal_add(struct subtotal *subtotal, in_t element, bool in_one_f64)
{
    UNROLL
    for (u32 component = 0; component < COMPONENTS; component++) {
        f64 excess;
        subtotal->sum[component] =
            two_sum(subtotal->sum[component], term_of(element, component, true).value, &excess);
        if (!in_one_f64)
            subtotal->excess[component] += excess;
    }
    subtotal->count += COUNTS_TERMS && term_of(element, 0, true).counts;
}

OUT_OF_LINE out_t result_in_full(acc_t prefix, struct subtotal subtotal)
{
    acc_t acc = subtotal.is_detached ? identity() : prefix;
    for (u32 component = 0; component < COMPONENTS && (!COUNTS_TERMS || subtotal.count); component++) {
        exact_f64 *sum = &COMPONENT_SUM(acc, component);
        *sum = exact_f64_add(*sum, exact_f64_of(subtotal.sum[component]));
        if (subtotal.excess[component] != 0)
            *sum = exact_f64_add(*sum, exact_f64_of(-subtotal.excess[component]));
    }
#if IS_MEAN
    acc.count += subtotal.count;
#endif
    return store(acc);
}

INLINE struct estimate subtotal_estimate(struct estimate prefix, struct subtotal subtotal, bool in_one_f64)
{
    struct estimate estimate = subtotal.is_detached ? estimate_of_nothing() : prefix;
    UNROLL
    for (u32 i = 0; i < COMPONENTS; i++) {
        estimate.bounds[i] = bounds_add(estimate.bounds[i], subtotal.sum[i]);
        if (!in_one_f64)
            estimate.bounds[i] = bounds_less(estimate.bounds[i], subtotal.excess[i]);
    }
    estimate.count += subtotal.count;
    return estimate;
}

INLINE struct subtotal subtotal_at_head(const terms_t *terms, struct starts starts, u32 head)
{
    struct subtotal subtotal = subtotal_of_nothing(true);
    if (HAS_INIT) {
        ACC start = start_of(terms, starts, head);
        memcpy(subtotal.sum, &start, sizeof start);
        subtotal.count = COUNTS_TERMS;
    }
    return subtotal;
}

INLINE void scan_by_subtotals(terms_t *terms, struct starts starts, u32 count, acc_t prefix,
                              struct estimate estimate, bool in_one_f64)
{
    struct subtotal running = subtotal_of_nothing(false);
    UNROLL_BY(1)
    for (u32 at = 0; at < count; at += TERM_BATCH) {
        in_t elements[TERM_BATCH];
        struct subtotal subtotals[TERM_BATCH];
        terms_read(terms, at, elements);
        u32 heads = terms_heads(terms, at);
        UNROLL
        for (u32 i = 0; i < TERM_BATCH; i++) {
            if (heads >> i & 1)
                running = subtotal_at_head(terms, starts, at + i);
            subtotal_add(&running, elements[i], in_one_f64);
            subtotals[i] = running;
        }
        if (!terms_are_due(terms, at))
            continue;

        out_t results[TERM_BATCH];
        bool are_certain = true;
        UNROLL
        for (u32 i = 0; i < TERM_BATCH; i++)
            are_certain &= find_result(subtotal_estimate(estimate, subtotals[i], in_one_f64), &results[i]);
        if (!are_certain) {
            UNROLL
            for (u32 i = 0; i < TERM_BATCH; i++)
                results[i] = result_in_full(prefix, subtotals[i]);
        }
        terms_write(terms, at, results);
    }
}

INLINE void scan_singly(terms_t *terms, const struct init *init, u32 count, acc_t acc)
{
    UNROLL_BY(1)
    for (u32 at = 0; at < count; at += TERM_BATCH) {
        in_t elements[TERM_BATCH];
        out_t results[TERM_BATCH];
        memset(results, 0, sizeof results);
        terms_read(terms, at, elements);
        bool are_due = terms_are_due(terms, at);
        UNROLL_BY(1)
        for (u32 i = 0; i < TERM_BATCH; i++) {
            if (terms_heads(terms, at) >> i & 1)
                acc = HAS_INIT ? init_value(init, terms_segment(terms, at + i)) : identity();
            acc = combine(acc, load(batch_shift(elements), 0));
            UNROLL
            for (u32 k = 0; k + 1 < TERM_BATCH; k++)
                results[k] = results[k + 1];
            if (are_due)
                results[TERM_BATCH - 1] = store(acc);
        }
        if (are_due)
            terms_write(terms, at, results);
    }
}

/* Writes the inclusive results of the first `count` terms, and garbage in the rest of their last batch. */
INLINE void terms_scan(terms_t *terms, const struct init *init, u32 count, u64 heads, maybe before)
{
    struct starts starts = starts_of(init, heads);
    struct stretch all = {0, count};
    struct places places = places_with_starts(terms, starts, all, heads, 0);
    if (COMPONENTS > 1)
        places = places_join(places, places_with_starts(terms, starts, all, heads, COMPONENTS - 1));
    if (heads & 1)
        before = nothing();
    acc_t prefix = part_acc(before.value);
    struct estimate estimate;
    if (!add_in_two_f64(places, count) || !estimate_prefix(before, places, count, &estimate))
        scan_singly(terms, init, count, prefix);
    else if (ROUNDS_AGAIN && add_in_one_f64(places, count))
        scan_by_subtotals(terms, starts, count, prefix, estimate, true);
    else
        scan_by_subtotals(terms, starts, count, prefix, estimate, false);
}

#endif
