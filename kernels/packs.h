/* A tile's packs as an operator loads them, and their partial folds. */
#ifndef SCAND_KERNELS_PACKS_H
#define SCAND_KERNELS_PACKS_H

#include "tile.h"

struct elements {
    element_t elements[PACK_ITEMS];
};

/* The compiler would read narrow elements one by one, or take several instructions to cut each out. */
INLINE struct elements elements_at(const u8 *pack)
{
    struct elements unpacked;
    vector_word vector = {{0}};
    if (IN_SIZE > sizeof(u16) || (int)IN_BYTES > VECTOR_BYTES) {
        in_pack in = *(const in_pack *)pack;
        memcpy(&unpacked, &in, LEAST(sizeof unpacked, sizeof in));
        return unpacked;
    }
    simt_copy_word(&vector, pack, WIDEST_ACCESS(IN_BYTES));
    UNROLL
    for (u32 i = 0; i < PACK_ITEMS; i++) {
        u32 word = vector.parts[i * IN_SIZE / 4 % 4], byte = i * IN_SIZE % 4;
#if WORD_INPUT
        unpacked.elements[i] = simt_extend(word, byte, IN_SIZE, (in_t)-1 < 0);
#else
        word >>= 8 * byte;
        memcpy(&unpacked.elements[i], &word, LEAST(sizeof(element_t), sizeof word));
#endif
    }
    return unpacked;
}

INLINE struct elements thread_elements(struct tile_memory *memory, u32 pack)
{
#if HAS_PLANES
    in_pack in = thread_input(memory, pack);
    return elements_at((const u8 *)&in);
#else
    return elements_at(thread_slot(memory, pack));
#endif
}

/* Of the pack that begins at that place. */
INLINE partial_t pack_partial(struct elements in, u32 place, struct numbering numbering)
{
    numbering = numbering_from(numbering, place);
    partial_t fold = partial_of(in.elements[0], 0, numbering);
    UNROLL
    for (u32 i = 1; i < PACK_ITEMS; i++)
        fold = partial_combine(fold, partial_of(in.elements[i], i, numbering));
    return partial_move(fold, place);
}

#if ADDS_EXPONENTIALS
/* Of this thread's items. With the greatest found first, no term waits for another, or must be scaled again.
 */
INLINE partial_t thread_partial(struct tile_memory *memory, u32 first, struct numbering numbering)
{
    (void)first, (void)numbering;
    in_t greatest = thread_elements(memory, 0).elements[0];
    UNROLL
    for (u32 pack = 0; pack < PACKS; pack++) {
        struct elements in = thread_elements(memory, pack);
        UNROLL
        for (u32 i = 0; i < PACK_ITEMS; i++)
            greatest = JOIN(JOIN(max_, IN), _combine)(greatest, in.elements[i]); /* a NaN stays */
    }
    f64 rest = 0;
    i32 ties = -1;
    UNROLL_BY(2)
    for (u32 pack = 0; pack < PACKS; pack++) {
        struct elements in = thread_elements(memory, pack);
        UNROLL
        for (u32 i = 0; i < PACK_ITEMS; i++) {
            bool is_tie = WIDEN(IN, in.elements[i]) == WIDEN(IN, greatest);
            struct factors term = factors_of_decay((f64)WIDEN(IN, greatest) - (f64)WIDEN(IN, in.elements[i]));
            rest = fma(term.series, is_tie ? 0 : term.power, rest);
            ties += is_tie;
        }
    }
    return exponentials_make(WIDEN(IN, greatest), rest + (f64)ties);
}
#else
#if HAS_MANTISSA
/* Returns false if the product of this thread's items needed scaling on the way. To see to that at each would
 * take a branch, which the next multiplication must wait for. */
INLINE bool multiply_unscaled(struct tile_memory *memory, acc_t *product)
{
    bool is_near_one = true;
    *product = load(thread_elements(memory, 0).elements[0], 0);
    UNROLL_BY(PACK_ITEMS > 4 ? 1 : 4)
    for (u32 pack = 0; pack < PACKS; pack++) {
        struct elements in = thread_elements(memory, pack);
        UNROLL
        for (u32 i = 0; i < PACK_ITEMS; i++) {
            if (pack + i > 0)
                product->mantissa = mantissa_times(product->mantissa, load(in.elements[i], 0).mantissa);
            is_near_one &= mantissa_is_near_one(product->mantissa);
        }
    }
    return is_near_one;
}
#endif

/* Of this thread's items, whose places count from `first`. */
INLINE partial_t thread_partial(struct tile_memory *memory, u32 first, struct numbering numbering)
{
    partial_t fold;
#if HAS_MANTISSA
    if (multiply_unscaled(memory, &fold))
        return fold;
#endif
    fold = pack_partial(thread_elements(memory, 0), first, numbering);
    UNROLL_BY(IS_COSTLY ? 1 : PACK_ITEMS > 4 ? 2 : 4)
    for (u32 pack = 1; pack < PACKS; pack++)
        fold = partial_combine(
            fold, pack_partial(thread_elements(memory, pack), first + pack * PACK_ITEMS, numbering));
    return fold;
}
#endif

#endif
