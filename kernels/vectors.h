/* Vectors that are not aligned, or run backwards. Sizes and alignments are constants once these are inlined.
 */
#ifndef SCAND_KERNELS_VECTORS_H
#define SCAND_KERNELS_VECTORS_H

#include "array.h"

/* The aligned words that hold one. */
struct uncut_vector {
    u64 words[3];
};

/* The one that begins so many bytes, modulo 8, into them. */
INLINE vector_word vector_cut(struct uncut_vector uncut, u32 bytes, u32 alignment)
{
    u32 parts[6];
    memcpy(parts, uncut.words, sizeof parts);
    bytes &= 0 - alignment;
    UNROLL
    for (u32 i = 0; i < 5; i++)
        parts[i] = bytes & 4 ? parts[i + 1] : parts[i];
    vector_word vector;
    UNROLL
    for (u32 i = 0; i < 4; i++)
        vector.parts[i] = alignment < 4 ? simt_funnel(parts[i], parts[i + 1], bytes * 8) : parts[i];
    return vector;
}

/* It touches no word that has none of the vector's bytes. */
INLINE struct uncut_vector vector_load(u64 address)
{
    struct uncut_vector uncut;
    UNROLL
    for (u32 i = 0; i < 3; i++)
        uncut.words[i] = simt_load_around(address + LEAST(8 * i, VECTOR_BYTES - 1));
    return uncut;
}

/* In shared memory, which has a word to spare after it. */
INLINE vector_word vector_at(const u8 *shared, u32 at, u32 alignment)
{
    struct uncut_vector uncut;
    UNROLL
    for (u32 i = 0; i < 3; i++)
        simt_copy_word(&uncut.words[i], shared + at / 8 * 8 + 8 * i, 8);
    return vector_cut(uncut, at, alignment);
}

/* From elements of that size, which lie so many times their size apart. */
INLINE vector_word vector_gather(const u8 *first, u32 spread, u32 size)
{
    vector_word vector = {{0}};
    UNROLL
    for (u32 byte = 0; byte + size <= VECTOR_BYTES; byte += size)
        simt_copy_word((u8 *)&vector + byte, first + byte * spread, WIDEST_ACCESS(size));
    return vector;
}

/* Of elements of that size. */
INLINE vector_word vector_reverse(vector_word vector, u32 size)
{
    vector_word reversed;
    UNROLL
    for (u32 i = 0; i < 4; i++) {
        u32 word = vector.parts[i ^ (VECTOR_BYTES - GREATEST(size, 4)) / 4 % 4];
        reversed.parts[i] = size == 1   ? simt_swap_bytes(word)
                            : size == 2 ? simt_funnel(word, word, 16)
                                        : word;
    }
    return reversed;
}

/* Has the L2 cache fetch the whole vectors there. */
INLINE void prefetch_between(u64 low, u64 high)
{
    u64 begin = (low + VECTOR_BYTES - 1) / VECTOR_BYTES * VECTOR_BYTES,
        end = high / VECTOR_BYTES * VECTOR_BYTES;
    if (SIMT_HAS_BULK_COPY && begin < end)
        simt_bulk_prefetch(simt_global(begin), (u32)(end - begin));
}

#endif
