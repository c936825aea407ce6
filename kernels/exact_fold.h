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

/* Adds one component of the stretch to the sum of nothing. Returns false if its terms lie too far apart. */
INLINE bool fold_by_limbs(const terms_t *terms, struct stretch stretch, u32 component, acc_t *acc)
{
    exact_f64 *sum = &COMPONENT_SUM(*acc, component);
    struct survey survey = survey_of(terms, stretch, component);
#if IS_MEAN
    TERM_COUNT(*acc) = survey.count;
#endif
    if (survey.sizes.most == 0) {
        sum->seen = survey.count == 0 ? 0 : f64_to_bits(survey.sum) ? SAW_MINUS_ZERO : SAW_NUMBER;
        return true;
    }
    struct places places = places_of(survey.sizes, TERMS_ARE_F32);
    int bin = bin_holding(places.top);
    if (!are_moderate(places) || places.bottom < lowest_place(bin - 1))
        return false;

    f64 limbs[LIMBS] = {0}, scale = power_of_2(-lowest_place(bin));
    i64 totals[LIMBS] = {0};
    if (add_in_one_f64(places, survey.count) && places.bottom >= lowest_place(bin) &&
        places.top + carry_places(survey.count) < lowest_place(bin + 1)) {
        limbs_add(limbs, survey.sum * scale);
    } else {
        UNROLL_BY(1)
        FOR_EACH_BATCH(at, stretch) {
            in_t elements[TERM_BATCH];
            terms_read(terms, at, elements);
            UNROLL
            for (u32 i = 0; i < TERM_BATCH; i++)
                limbs_add(limbs, term_of(elements[i], component, stretch_has(stretch, at + i)).value * scale);
            if ((at + TERM_BATCH) % LIMBS_IN_F64 == 0)
                limbs_move(limbs, totals);
        }
    }
    limbs_move(limbs, totals);
    exact_put(sum, 2, bin_add(bin_shifted(totals[0], LIMB_BITS), bin_of(totals[1])));
    exact_put(sum, 1, bin_add(bin_shifted(totals[2], LIMB_BITS), bin_of(totals[3])));
    sum->base = (u8)(bin - 2);
    sum->seen = SAW_NUMBER;
    return true;
}

INLINE acc_t fold_singly(const terms_t *terms, struct stretch stretch)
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

/* The fold of the first `count` terms, or of those from the last of the `heads` on. */
INLINE part_t terms_fold(const terms_t *terms, const struct init *init, u32 count, u64 heads)
{
    u32 head = heads ? simt_highest_bit(heads) : 0;
    struct stretch stretch = {head, GREATEST(head, count)};
    acc_t acc = identity();
    bool is_done = true;
    UNROLL
    for (u32 component = 0; component < COMPONENTS; component++)
        is_done = is_done && fold_by_limbs(terms, stretch, component, &acc);
    if (!is_done)
        acc = fold_singly(terms, stretch);
    if (HAS_INIT && heads)
        acc = combine(init_value(init, terms_segment(terms, head)), acc);
    part_t part = part_of(acc);
#if IS_CUT
    part.has_head = heads != 0;
#endif
    return part;
}

#endif
