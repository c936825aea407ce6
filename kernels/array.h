/* Finding an array's elements in global memory. */
#ifndef SCAND_KERNELS_ARRAY_H
#define SCAND_KERNELS_ARRAY_H

#include "launch.h"

#define LEAST(a, b) ((a) < (b) ? (a) : (b))
#define GREATEST(a, b) ((a) > (b) ? (a) : (b))

typedef struct SIMT_ALIGNED(VECTOR_BYTES) {
    u32 parts[VECTOR_BYTES / sizeof(u32)];
} vector_word;

/* Out of line: it divides, and most arrays do without it. */
OUT_OF_LINE u64 wrapped_offset(const struct layout *layout, u64 element)
{
    return layout_offset(layout, element);
}

INLINE u64 array_address(const struct array *array, u64 element)
{
    const struct layout *layout = &array->layout;
    return array->address +
           (layout->wrap_count ? wrapped_offset(layout, element) : element * (u64)layout->stride);
}

INLINE void *array_element(const struct array *array, u64 element)
{
    return simt_global(array_address(array, element));
}

INLINE void *vector_element(struct vector vector, u64 element)
{
    return simt_global(vector.address + element * (u64)vector.stride);
}

/* For a value that is read before a barrier, and written after it over what others read. The compiler of CUDA
 * 13.0 may otherwise read it again, after the barrier. */
INLINE void hold_in_registers(void *value, u32 size)
{
    UNROLL
    for (u32 byte = 0; byte < size; byte += sizeof(u32)) {
        u32 word = 0, bytes = LEAST(size - byte, (u32)sizeof word);
        memcpy(&word, (u8 *)value + byte, bytes);
        word = simt_afresh(word);
        memcpy((u8 *)value + byte, &word, bytes);
    }
}

/* The widest access, up to a vector, that so many bytes are a multiple of. */
#define WIDEST_ACCESS(bytes) LEAST((bytes) & -(bytes), VECTOR_BYTES)

#endif
