/* The total of a thread's exact terms. No bin may carry into another, so each term is cut where the bins are,
 * into limbs of half a bin, and those are summed in doubles. */
#ifndef SCAND_KERNELS_EXACT_FOLD_H
#define SCAND_KERNELS_EXACT_FOLD_H

#include "exact_terms.h"

enum {
    LIMBS = 4, /* of the upper two bins, from the top down */
    LIMB_BITS = BIN_BITS / 2,
    LIMBS_IN_F64 = 1 << (53 - LIMB_BITS), /* so many add without rounding */
};

/* In units of the top bin's. */
INLINE f64 limb_unit(int limb)
{
    return power_of_2((1 - limb) * LIMB_BITS);
}

/* `x` is in those units too, and has no bits outside the two bins. */
INLINE void limbs_add(f64 *limbs, f64 x)
{
    f64 rest = fabs(x), sign = f64_from_bits((f64_to_bits(x) & 1ULL << 63) | f64_to_bits(1));
    UNROLL
    for (int k = 0; k < LIMBS; k++) {
        f64 rounder = limb_unit(k) * 0x1p52;
        f64 limb = k < LIMBS - 1 ? simt_add_down(rest, rounder) - rounder : rest;
        limbs[k] = fma(limb, sign, limbs[k]);
        rest -= limb;
    }
}

INLINE void limbs_move(f64 *limbs, i64 *totals)
{
    UNROLL
    for (int k = 0; k < LIMBS; k++) {
        totals[k] += (i64)(limbs[k] * (1 / limb_unit(k)));
        limbs[k] = 0;
    }
}

/* One component of a stretch. */
struct limb_sum {
    bool is_found; /* unless its terms lie too far apart */
    u8 seen;
    int bin; /* the top one; 0 if all are zeros */
    i64 limbs[LIMBS];
};

INLINE struct limb_sum limb_sum_of(const terms_t *terms, struct stretch stretch, u32 component,
                                   struct survey survey)
{
    struct limb_sum sum = {true, SAW_NUMBER, 0, {0}};
    f64 plain_sum = bounds_sum(survey.bounds);
    if (survey.sizes.most == 0) {
        sum.seen = survey.count == 0 ? 0 : f64_to_bits(plain_sum) ? SAW_MINUS_ZERO : SAW_NUMBER;
        return sum;
    }
    struct places places = places_of(survey.sizes, TERMS_ARE_F32);
    int bin = sum.bin = bin_holding(places.top);
    sum.is_found = are_moderate(places) && places.bottom >= lowest_place(bin - 1);
    if (!sum.is_found)
        return sum;

    f64 limbs[LIMBS] = {0}, scale = power_of_2(-lowest_place(bin));
    if (add_in_one_f64(places, survey.count) && places.bottom >= lowest_place(bin) &&
        places.top + carry_places(survey.count) < lowest_place(bin + 1)) {
        limbs_add(limbs, plain_sum * scale);
    } else {
        UNROLL_BY(1)
        FOR_EACH_BATCH(at, stretch) {
            in_t elements[TERM_BATCH];
            terms_read(terms, at, elements);
            UNROLL
            for (u32 i = 0; i < TERM_BATCH; i++)
                limbs_add(limbs, term_of(elements[i], component, stretch_has(stretch, at + i)).value * scale);
            if ((at + TERM_BATCH) % LIMBS_IN_F64 == 0)
                limbs_move(limbs, sum.limbs);
        }
    }
    limbs_move(limbs, sum.limbs);
    return sum;
}

INLINE exact_f64 limb_sum_widen(struct limb_sum sum)
{
    exact_f64 wide = {{0}, {0}, {0}, (u8)(sum.bin ? sum.bin - 2 : 0), sum.seen};
    exact_put(&wide, 2, bin_add(bin_shifted(sum.limbs[0], LIMB_BITS), bin_of(sum.limbs[1])));
    exact_put(&wide, 1, bin_add(bin_shifted(sum.limbs[2], LIMB_BITS), bin_of(sum.limbs[3])));
    return wide;
}

INLINE acc_t stretch_fold_singly(const terms_t *terms, struct stretch stretch)
{
    acc_t acc = identity();
    UNROLL_BY(1)
    FOR_EACH_BATCH(at, stretch) {
        in_t elements[TERM_BATCH];
        terms_read(terms, at, elements);
        UNROLL_BY(1)
        for (u32 i = 0; i < TERM_BATCH; i++) {
            in_t element = batch_shift(elements);
            if (stretch_has(stretch, at + i))
                acc = combine(acc, load(element, 0));
        }
    }
    return acc;
}

INLINE acc_t stretch_fold(const terms_t *terms, struct stretch stretch)
{
    acc_t acc;
    UNROLL
    for (u32 i = 0; i < COMPONENTS; i++) {
        struct survey survey = survey_of(terms, stretch, i);
        struct limb_sum sum = limb_sum_of(terms, stretch, i, survey);
        if (!sum.is_found)
            return stretch_fold_singly(terms, stretch);
        COMPONENT_SUM(acc, i) = limb_sum_widen(sum);
#if IS_MEAN
        acc.count = survey.count;
#endif
    }
    return acc;
}

/* The fold of the first `count` terms, or of those from the last of the `heads` on. */
INLINE part_t terms_fold(const terms_t *terms, const struct init *init, u32 count, u64 heads)
{
    u32 head = heads ? simt_highest_bit(heads) : 0;
    struct stretch stretch = {head, GREATEST(head, count)};
    acc_t acc = stretch_fold(terms, stretch);
    if (HAS_INIT && heads)
        acc = combine(init_value(init, terms_segment(terms, head)), acc);
    part_t part = part_of(acc);
#if IS_CUT
    part.has_head = heads != 0;
#endif
    return part;
}

#endif
