/* The results of a thread's exact terms. Their running sum is kept exactly, in one double or two, and their
 * prefix between two bounds. A result is worked out from both, rounding each step down and then up. If the
 * two come to the same, so does the true one, which lies between them. Only the others are computed in full.
 *
 * Small parts are subtracted, not added, so that one of +0 leaves a sum of -0 as it is. */
#ifndef SCAND_KERNELS_EXACT_SCAN_H
#define SCAND_KERNELS_EXACT_SCAN_H

#include "exact_terms.h"

/* Returns a + b as rounded, and by how much that is too large. */
INLINE f64 two_sum(f64 a, f64 b, f64 *excess)
{
    f64 sum = a + b, b_as_added = sum - a;
    *excess = ((sum - b_as_added) - a) + (b_as_added - b);
    return sum;
}

INLINE f64 divide_down(f64 x, f64 count)
{
    return -simt_divide_up(-x, count);
}

/* ---- The prefix ---- */

/* A number from leading + low to leading + high. Where results round again, `leading` is left at -0. */
struct bounds {
    f64 leading, low, high;
};

INLINE struct bounds bounds_of_nothing(void)
{
    struct bounds none = {-0.0, -0.0, -0.0};
    return none;
}

INLINE bool bin_is_zero(const exact_f64 *sum, int k)
{
    return (sum->low[k] | sum->middle[k] | (u64)sum->high[k]) == 0;
}

/* Whether adding terms, whose sums stay within these places, drops no bit of theirs or of the sum's. */
INLINE bool drops_nothing(const exact_f64 *sum, struct places places)
{
    int base = GREATEST(bin_holding(places.top) - 2, (int)sum->base);
    bool is_whole = places.bottom >= lowest_place(base);
    UNROLL
    for (int k = 0; k < EXACT_BINS; k++)
        is_whole &= sum->base + k >= base || bin_is_zero(sum, k);
    return is_whole;
}

/* Returns false if the sum is too large or too small to have any. */
INLINE bool find_bounds(const exact_f64 *sum, struct bounds *bounds)
{
    if (sum->seen & SAW_NAN) {
        bounds->low = bounds->high = exact_quotient(sum, 1, false);
        return true;
    }
    exact_digits digits = exact_leading(sum);
    f64 leading = sum->seen == SAW_NUMBER ? 0.0 : -0.0, low = -0.0, high = -0.0;
    if (digits.first) {
        if (digits.exponent > MOST_EXPONENT || digits.exponent < -MOST_EXPONENT)
            return false;
        f64 scale = digits.is_negative ? -power_of_2(digits.exponent) : power_of_2(digits.exponent);
        i64 next = (i64)((digits.first & 0x7ff) << 42 | digits.second >> 22),
            has_more = digits.second << 42 != 0;
        leading = (f64)(i64)(digits.first >> 11) * 0x1p-52 * scale;
        low = (f64)(next + (digits.is_negative ? has_more : 0)) * 0x1p-105 * scale;
        high = (f64)(next + (digits.is_negative ? 0 : has_more)) * 0x1p-105 * scale;
    }
    bounds->leading = ROUNDS_AGAIN ? -0.0 : leading;
    bounds->low = ROUNDS_AGAIN ? simt_add_down(leading, low) : low;
    bounds->high = ROUNDS_AGAIN ? simt_add_up(leading, high) : high;
    return true;
}

/* ---- One result ---- */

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
    TERM_COUNT(acc) += subtotal.count;
#endif
    return store(acc);
}

/* Of one component of a result. The second has the right sign if they are zeros. */
struct bracket {
    f64 one, other;
};

/* The true result lies between the two. */
INLINE struct bracket bracket_to_round(struct bounds prefix, f64 sum, f64 excess, f64 count, bool has_excess)
{
    f64 low = simt_add_down(prefix.low, sum), high = simt_add_up(prefix.high, sum);
    if (has_excess) {
        low = simt_add_down(low, -excess);
        high = simt_add_up(high, -excess);
    }
    struct bracket bracket = {IS_MEAN ? divide_down(low, count) : low,
                              IS_MEAN ? simt_divide_up(high, count) : high};
    return bracket;
}

/* They are the nearest f64 to two numbers that it lies between. */
INLINE struct bracket bracket_rounded(struct bounds prefix, f64 sum, f64 excess, f64 count)
{
    f64 more, leading = two_sum(prefix.leading, sum, &more);
    f64 least = simt_add_down(simt_add_down(excess, more), -prefix.high);
    f64 most = simt_add_up(simt_add_up(excess, more), -prefix.low);
    if (IS_MEAN) {
        f64 quotient = leading / count, over = fma(quotient, count, -leading);
        least = divide_down(simt_add_down(least, over), count);
        most = simt_divide_up(simt_add_up(most, over), count);
        leading = quotient;
    }
    struct bracket bracket = {leading - least, leading - most};
    return bracket;
}

INLINE bool are_identical(out_t a, out_t b)
{
    u64 bits[2] = {0, 0};
    memcpy(&bits[0], &a, LEAST(sizeof a, sizeof(u64)));
    memcpy(&bits[1], &b, LEAST(sizeof b, sizeof(u64)));
    return bits[0] == bits[1];
}

struct prefix {
    acc_t acc;
    struct bounds bounds[COMPONENTS];
    f64 count; /* a mean's; for a sum, whether it has any terms */
};

/* Returns false if the result is in doubt. A NaN, which only the prefix can bring, leaves none. */
INLINE bool find_result(const struct prefix *prefix, struct subtotal subtotal, bool in_one_f64, out_t *result)
{
    f64 count = (subtotal.is_detached ? 0 : prefix->count) + subtotal.count;
    ACC one, other;
    bool is_certain = true;
    UNROLL
    for (u32 i = 0; i < COMPONENTS; i++) {
        struct bounds bounds = subtotal.is_detached ? bounds_of_nothing() : prefix->bounds[i];
        struct bracket bracket =
            ROUNDS_AGAIN ? bracket_to_round(bounds, subtotal.sum[i], subtotal.excess[i], count, !in_one_f64)
                         : bracket_rounded(bounds, subtotal.sum[i], subtotal.excess[i], count);
        is_certain &= !(ROUNDS_AGAIN ? bracket.one < bracket.other : bracket.one > bracket.other);
        ((f64 *)&one)[i] = bracket.one;
        ((f64 *)&other)[i] = bracket.other;
    }
    out_t converted = CONVERT(ACC, OUT, other);
    is_certain |= ROUNDS_AGAIN && are_identical(CONVERT(ACC, OUT, one), converted);
    *result = JOIN(OUT, _settle)(converted);
    return is_certain && (!SKIP_NAN || count > 0);
}

/* ---- All of them ---- */

/* What each segment starts from, if the kernel HAS_INIT. `init` is that of all, unless it HAS_STARTS. */
INLINE ACC start_of(const terms_t *terms, const struct init *given, ACC init, u32 head)
{
    return HAS_STARTS ? *(const ACC *)vector_element(given->starts, terms_segment(terms, head)) : init;
}

INLINE struct subtotal subtotal_at_head(const terms_t *terms, const struct init *given, ACC init, u32 head)
{
    struct subtotal subtotal = subtotal_of_nothing(true);
    if (HAS_INIT) {
        ACC start = start_of(terms, given, init, head);
        memcpy(subtotal.sum, &start, sizeof start);
        subtotal.count = COUNTS_TERMS;
    }
    return subtotal;
}

INLINE void scan_by_brackets(terms_t *terms, const struct init *given, ACC init, u32 count,
                             const struct prefix *prefix, bool in_one_f64)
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
                running = subtotal_at_head(terms, given, init, at + i);
            subtotal_add(&running, elements[i], in_one_f64);
            subtotals[i] = running;
        }
        if (!terms_are_due(terms, at))
            continue;

        out_t results[TERM_BATCH];
        bool are_certain = true;
        UNROLL
        for (u32 i = 0; i < TERM_BATCH; i++)
            are_certain &= find_result(prefix, subtotals[i], in_one_f64, &results[i]);
        if (!are_certain) {
            UNROLL
            for (u32 i = 0; i < TERM_BATCH; i++)
                results[i] = result_in_full(prefix->acc, subtotals[i]);
        }
        terms_write(terms, at, results);
    }
}

INLINE void scan_singly(terms_t *terms, const struct init *given, u32 count, acc_t acc)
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
                acc = HAS_INIT ? init_value(given, terms_segment(terms, at + i)) : identity();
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

/* Those of one component of the terms, and of their segments' starts. */
INLINE struct places places_with_starts(const terms_t *terms, const struct init *given, ACC init, u32 count,
                                        u64 heads, u32 component)
{
    struct stretch all = {0, count};
    struct places places = places_of(survey_of(terms, all, component).sizes, TERMS_ARE_F32);
    if (HAS_INIT && heads) {
        struct sizes sizes = no_sizes();
        for (; heads; heads = HAS_STARTS ? heads ^ 1ULL << simt_highest_bit(heads) : 0)
            sizes_note(&sizes, f64_size_bits(component_of(
                                   start_of(terms, given, init, simt_highest_bit(heads)), component)));
        struct places starts = places_of(sizes, false);
        places.top = GREATEST(places.top, starts.top);
        places.bottom = LEAST(places.bottom, starts.bottom);
    }
    return places;
}

/* Writes the inclusive results of the first `count` terms, and garbage in the rest of their last batch. */
INLINE void terms_scan(terms_t *terms, const struct init *given, u32 count, u64 heads, maybe before)
{
    bool has_prefix = before.has_value && !(heads & 1), has_brackets = true, in_one_f64 = ROUNDS_AGAIN;
    struct prefix prefix;
    prefix.acc = has_prefix ? part_acc(before.value) : identity();
#if IS_MEAN
    prefix.count = (f64)TERM_COUNT(prefix.acc);
    has_brackets = TERM_COUNT(prefix.acc) >> 52 == 0;
#else
    prefix.count = COMPONENT_SUM(prefix.acc, 0).seen != 0;
#endif
    ACC init = HAS_INIT && !HAS_STARTS && heads ? OF_FOLD(lower)(init_value(given, 0)) : CONVERT(u8, ACC, 0);
    UNROLL
    for (u32 i = 0; i < COMPONENTS; i++) {
        struct places places = places_with_starts(terms, given, init, count, heads, i);
        has_brackets &= are_moderate(places) && add_in_two_f64(places, count);
        in_one_f64 &= add_in_one_f64(places, count);
        places.top += carry_places(count);
        prefix.bounds[i] = bounds_of_nothing();
        if (has_prefix)
            has_brackets = has_brackets && drops_nothing(&COMPONENT_SUM(prefix.acc, i), places) &&
                           find_bounds(&COMPONENT_SUM(prefix.acc, i), &prefix.bounds[i]);
    }
    if (!has_brackets)
        scan_singly(terms, given, count, prefix.acc);
    else if (in_one_f64)
        scan_by_brackets(terms, given, init, count, &prefix, true);
    else
        scan_by_brackets(terms, given, init, count, &prefix, false);
}

#endif
