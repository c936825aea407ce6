/* Heads and keys, of the type MARK. */
#ifndef SCAND_KERNELS_MARKS_H
#define SCAND_KERNELS_MARKS_H

typedef MARK mark_t;

/* Whether a segment ends between the two: see struct segments of daemon/engine/step.h. */
INLINE bool are_parted(const u64 *earlier_mask, const u64 *later_mask, mark_t earlier, mark_t later)
{
    enum { WORDS = (sizeof(mark_t) + 3) / 4 };
    u32 a[WORDS] = {0}, b[WORDS] = {0}, differences = 0;
    memcpy(a, &earlier, sizeof earlier);
    memcpy(b, &later, sizeof later);
    UNROLL
    for (u32 i = 0; i < WORDS; i++)
        differences |= (a[i] & (u32)(earlier_mask[i / 2] >> i % 2 * 32)) ^
                       (b[i] & (u32)(later_mask[i / 2] >> i % 2 * 32));
    return differences != 0;
}

#endif
