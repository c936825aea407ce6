/* The operator of the kernel tests, on both sides: the composition of maps x -> scale * x + shift, where
 * scale and shift are the two halves of an element. It associates exactly and does not commute, so any
 * operands out of order show in the result, as long as every scale is odd. */
#ifndef SCAND_TEST_AFFINE_H
#define SCAND_TEST_AFFINE_H

INLINE void affine_compose(void *result, const void *first, const void *second, u32 size)
{
    u32 half = size / 2;
    u64 scale[2] = {0, 0}, shift[2] = {0, 0};
    memcpy(&scale[0], first, half);
    memcpy(&scale[1], second, half);
    memcpy(&shift[0], (const u8 *)first + half, half);
    memcpy(&shift[1], (const u8 *)second + half, half);
    u64 new_scale = scale[1] * scale[0], new_shift = scale[1] * shift[0] + shift[1];
    memcpy(result, &new_scale, half);
    memcpy((u8 *)result + half, &new_shift, half);
}

/* Not an identity at all: a kernel that folds it in where it should fold nothing is caught. */
enum { AFFINE_IDENTITY_BYTE = 0x35 };

#endif
