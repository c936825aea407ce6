/* The terms of an exact sum or mean that one thread has. Only their prefix and their total are wide integers.
 * They are added in doubles where their exponents show that this rounds nothing, and otherwise one by one, as
 * common/fold/exact.h does it. Both ways have the same bits, down to a carry's.
 *
 * Terms stay where a kernel keeps them, and are visited TERM_BATCH at a time. It defines that, and these:
 *
 *     terms_t
 *     terms_read       a batch's elements, given the number of its first
 *     terms_heads      a bit for each of them, from the lowest
 *     terms_segment    the number of a head's start
 *     terms_are_due    whether any of a batch's results is wanted
 *     terms_write      those results */
#ifndef SCAND_KERNELS_EXACT_TERMS_H
#define SCAND_KERNELS_EXACT_TERMS_H

#include "exact_bounds.h"

enum { TERMS_ARE_F32 = sizeof(WIDE(IN)) == 4 || (sizeof(WIDE(IN)) == 16 && sizeof(in_t) == 8) };

INLINE f64 component_of(ACC x, u32 component)
{
    return ((const f64 *)&x)[component];
}

/* ---- One term ---- */

struct term {
    f64 value; /* -0 for one that is left out */
    u32 size;  /* its exponent and what follows, from the top bit down; 0 only for a zero */
    bool counts;
};

INLINE u32 f64_size_bits(f64 x)
{
    return (u32)(f64_to_bits(x) >> 32) << 1 | ((u32)f64_to_bits(x) != 0);
}

INLINE struct term term_of(in_t element, u32 component, bool is_present)
{
    f64 value = component_of(CONVERT(IN, ACC, element), component);
    struct term term = {value, TERMS_ARE_F32 ? f32_to_bits((f32)value) << 1 : f64_size_bits(value), true},
                none = {-0.0, 0, false};
    return is_present && !(SKIP_NAN && IS_NAN(IN, element)) ? term : none;
}

INLINE struct estimate estimate_add(struct estimate estimate, in_t element)
{
    UNROLL
    for (u32 i = 0; i < COMPONENTS; i++)
        estimate.bounds[i] = bounds_add(estimate.bounds[i], term_of(element, i, true).value);
    if (COUNTS_TERMS)
        estimate.count += term_of(element, 0, true).counts;
    return estimate;
}

/* ---- How far apart they lie ---- */

struct sizes {
    u32 most, least; /* the second is less 1, so that a zero wraps and does not count */
};

INLINE struct sizes no_sizes(void)
{
    struct sizes none = {0, ~0U};
    return none;
}

INLINE void sizes_note(struct sizes *sizes, u32 size)
{
    sizes->most = GREATEST(sizes->most, size);
    sizes->least = LEAST(sizes->least, size - 1);
}

INLINE struct places places_of(struct sizes sizes, bool are_f32)
{
    struct places of_f32 = {sizes.most >> 24 == 0xff ? 1024 : (int)(sizes.most >> 24) - 127,
                            (int)(sizes.least >> 24) - 127 - 23},
                  of_f64 = {(int)(sizes.most >> 21) - 1023, (int)(sizes.least >> 21) - 1023 - 52};
    return are_f32 ? of_f32 : of_f64;
}

INLINE struct places places_join(struct places a, struct places b)
{
    struct places both = {GREATEST(a.top, b.top), LEAST(a.bottom, b.bottom)};
    return both;
}

INLINE bool are_moderate(struct places places)
{
    return places.top <= MOST_EXPONENT && places.bottom >= -MOST_EXPONENT;
}

/* How many places a sum of `count` terms, and of a start, may reach above the top. */
INLINE int carry_places(u32 count)
{
    return (int)simt_highest_bit(count | 1) + 1;
}

INLINE bool add_in_one_f64(struct places places, u32 count)
{
    return TERMS_ARE_F32 && places.top + carry_places(count) - places.bottom < 53;
}

/* Where the errors of the first are summed in a second. */
INLINE bool add_in_two_f64(struct places places, u32 count)
{
    return places.top + 2 * carry_places(count) - places.bottom < 2 * 53;
}

INLINE int bin_holding(int place)
{
    return (int)((u32)(place + BIN_BIAS) / BIN_BITS);
}

INLINE int lowest_place(int bin)
{
    return bin * BIN_BITS - BIN_BIAS;
}

INLINE bool bin_is_zero(const exact_f64 *sum, int k)
{
    return (sum->low[k] | sum->middle[k] | (u64)sum->high[k]) == 0;
}

/* Whether adding so many terms drops no bit of theirs or of the sum's. */
INLINE bool drops_nothing(const exact_f64 *sum, struct places places, u32 count)
{
    int base = GREATEST(bin_holding(places.top + carry_places(count)) - 2, (int)sum->base);
    bool is_whole = places.bottom >= lowest_place(base);
    UNROLL
    for (int k = 0; k < EXACT_BINS; k++)
        is_whole &= sum->base + k >= base || bin_is_zero(sum, k);
    return is_whole;
}

/* Returns false unless bounds will hold all the way from the prefix through so many terms. */
INLINE bool estimate_prefix(maybe prefix, struct places places, u32 count, struct estimate *estimate)
{
    acc_t acc = prefix.has_value ? part_acc(prefix.value) : identity();
    bool holds = are_moderate(places);
    *estimate = estimate_of_nothing();
#if IS_MEAN
    estimate->count = (f64)acc.count;
    holds &= acc.count >> 52 == 0;
#else
    estimate->count = COMPONENT_SUM(acc, 0).seen != 0;
#endif
    UNROLL
    for (u32 i = 0; i < COMPONENTS; i++)
        holds = holds && drops_nothing(&COMPONENT_SUM(acc, i), places, count) &&
                (!prefix.has_value || find_bounds(&COMPONENT_SUM(acc, i), &estimate->bounds[i]));
    return holds;
}

/* ---- A stretch of them ---- */

struct stretch {
    u32 first, end;
};

INLINE bool stretch_has(struct stretch stretch, u32 term)
{
    return term - stretch.first < stretch.end - stretch.first;
}

/* Takes the first of a batch, and moves the others up. An index that varies would put them in local memory.
 */
INLINE in_t batch_shift(in_t *elements)
{
    in_t first = elements[0];
    UNROLL
    for (u32 i = 0; i + 1 < TERM_BATCH; i++)
        elements[i] = elements[i + 1];
    return first;
}

#define FOR_EACH_BATCH(at, stretch) \
    for (u32 at = (stretch).first - (stretch).first % TERM_BATCH; at < (stretch).end; at += TERM_BATCH)

struct survey {
    struct sizes sizes;
    struct bounds bounds;
    u32 count;
};

INLINE struct survey survey_of_nothing(void)
{
    struct survey survey = {no_sizes(), bounds_of(-0.0), 0};
    return survey;
}

INLINE void survey_batch(struct survey *survey, const in_t *elements, u32 component, struct stretch stretch,
                         u32 at, bool is_whole)
{
    UNROLL
    for (u32 i = 0; i < TERM_BATCH; i++) {
        struct term term = term_of(elements[i], component, is_whole || stretch_has(stretch, at + i));
        sizes_note(&survey->sizes, term.size);
        survey->bounds = bounds_add(survey->bounds, term.value);
        survey->count += term.counts;
    }
}

/* The compiler drops what a caller has no use for. */
INLINE struct survey survey_of(const terms_t *terms, struct stretch stretch, u32 component)
{
    struct survey survey = survey_of_nothing();
    in_t elements[TERM_BATCH];
    u32 at = stretch.first - stretch.first % TERM_BATCH;
    if (at < stretch.first) {
        terms_read(terms, at, elements);
        survey_batch(&survey, elements, component, stretch, at, false);
        at += TERM_BATCH;
    }
    UNROLL_BY(4)
    for (; at + TERM_BATCH <= stretch.end; at += TERM_BATCH) {
        terms_read(terms, at, elements);
        survey_batch(&survey, elements, component, stretch, at, true);
    }
    if (at < stretch.end) {
        terms_read(terms, at, elements);
        survey_batch(&survey, elements, component, stretch, at, false);
    }
    if (!SKIP_NAN)
        survey.count = stretch.end - stretch.first;
    return survey;
}

/* ---- What segments start from, if the kernel HAS_INIT ---- */

struct starts {
    const struct init *init;
    ACC of_all; /* unless it HAS_STARTS */
};

INLINE struct starts starts_of(const struct init *init, u64 heads)
{
    struct starts starts = {init, CONVERT(u8, ACC, 0)};
    if (HAS_INIT && !HAS_STARTS && heads)
        starts.of_all = OF_FOLD(lower)(init_value(init, 0));
    return starts;
}

INLINE ACC start_of(const terms_t *terms, struct starts starts, u32 head)
{
    return HAS_STARTS ? *(const ACC *)vector_element(starts.init->starts, terms_segment(terms, head))
                      : starts.of_all;
}

INLINE struct estimate estimate_at_head(const terms_t *terms, struct starts starts, u32 head)
{
    struct estimate estimate = estimate_of_nothing();
    if (HAS_INIT) {
        ACC start = start_of(terms, starts, head);
        UNROLL
        for (u32 i = 0; i < COMPONENTS; i++)
            estimate.bounds[i] = bounds_of(component_of(start, i));
        estimate.count = 1;
    }
    return estimate;
}

/* Those of one component of a stretch, and of the starts at these heads. */
INLINE struct places places_with_starts(const terms_t *terms, struct starts starts, struct stretch stretch,
                                        u64 heads, u32 component)
{
    struct sizes sizes = no_sizes();
    for (; HAS_INIT && heads; heads = HAS_STARTS ? heads ^ 1ULL << simt_highest_bit(heads) : 0)
        sizes_note(&sizes,
                   f64_size_bits(component_of(start_of(terms, starts, simt_highest_bit(heads)), component)));
    return places_join(places_of(survey_of(terms, stretch, component).sizes, TERMS_ARE_F32),
                       places_of(sizes, false));
}

#endif
