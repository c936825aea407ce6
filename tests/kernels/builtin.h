/* Takes the place of kernels/builtin.h in the kernel tests: whatever operator a job names, it gets
 * affine.h's. */
#include "common/fold/elements.h"

#include "affine.h"

#define IGNORES_INDEX 1
#undef ADDS_EXPONENTIALS
#undef PARTIAL_INTEGER
#undef PARTIAL_KEYS
#undef PARTIAL_MEAN
#undef PARTIAL_POSITION

typedef IN in_t, acc_t, out_t;

INLINE acc_t identity(void)
{
    acc_t value;
    memset(&value, AFFINE_IDENTITY_BYTE, sizeof value);
    return value;
}

/* x -> 1 * x + 0 */
INLINE acc_t neutral(void)
{
    acc_t value;
    memset(&value, 0, sizeof value);
    memset(&value, 1, 1);
    return value;
}

/* Every grouping gives the same, so this shows whether `end` is what the piece comes to. */
INLINE acc_t clamp_sum(acc_t sum, acc_t own, acc_t total, acc_t end)
{
    u64 bits[2] = {0, 0};
    memcpy(&bits[0], &own, sizeof own < 8 ? sizeof own : 8);
    memcpy(&bits[1], &total, sizeof own < 8 ? sizeof own : 8);
    return bits[0] == bits[1] ? end : sum;
}

INLINE acc_t load(in_t x, u64 index)
{
    (void)index;
    return x;
}

INLINE acc_t combine(acc_t earlier, acc_t later)
{
    acc_t result;
    affine_compose(&result, &earlier, &later, sizeof result);
    return result;
}

INLINE out_t store(acc_t acc)
{
    return acc;
}
