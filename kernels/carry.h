/* Carries: how a fold goes on from one job to the next. */
#ifndef SCAND_KERNELS_CARRY_H
#define SCAND_KERNELS_CARRY_H

#include "part.h"

INLINE maybe carries_fold(maybe start, u64 address, u32 count)
{
    const struct carry *carries = (const struct carry *)simt_global(address);
    UNROLL_BY(1)
    for (u32 i = 0; i < count; i++) {
        part_t value;
        memcpy(&value, carries[i].words, sizeof value);
        if (carries[i].has_value)
            start = just(extend(start, value));
    }
    return start;
}

INLINE void carry_write(u64 address, maybe value)
{
    struct carry carry = {value.has_value, {0}};
    if (value.has_value)
        memcpy(carry.words, &value.value, sizeof value.value);
    *(struct carry *)simt_global(address) = carry;
}

#endif
