/* Where an array's elements lie, as one sequence. Both engines use it, so it is C11 and CUDA C at once. */
#ifndef SCAND_LAYOUT_H
#define SCAND_LAYOUT_H

#include "common/fold/elements.h"

enum { LAYOUT_MAX_WRAPS = 7 };

/* An odometer. Elements are `stride` bytes apart, until wraps[0].after of them make a row. Rows are
 * wraps[0].stride apart, until wraps[1].after of them make a plane, and so on. The last step never wraps. */
struct layout {
    i64 stride;
    u32 wrap_count;
    struct wrap {
        u64 after; /* not 0 */
        i64 stride;
    } wraps[LAYOUT_MAX_WRAPS];
};

/* The bytes from element 0 to that one, modulo 2^64. */
INLINE u64 layout_offset(const struct layout *layout, u64 element)
{
    u64 offset = 0;
    i64 stride = layout->stride;
    NOT_UNROLLED
    for (u32 i = 0; i < layout->wrap_count; i++) {
        offset += element % layout->wraps[i].after * (u64)stride;
        element /= layout->wraps[i].after;
        stride = layout->wraps[i].stride;
    }
    return offset + element * (u64)stride;
}

/* How many elements, from that one on, are `stride` apart. Without wraps, more than any array has. */
INLINE u64 layout_straight(const struct layout *layout, u64 element)
{
    return layout->wrap_count ? layout->wraps[0].after - element % layout->wraps[0].after : ~0ULL;
}

#endif
