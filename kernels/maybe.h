/* An accumulator that may have nothing in it yet. Kernels never fold in an identity in place of nothing: an
 * operator need not have one, and 0 + -0 is not -0. */
#ifndef SCAND_KERNELS_MAYBE_H
#define SCAND_KERNELS_MAYBE_H

#include "types.h"

typedef struct {
    acc_t value; /* the identity, when there is none */
    bool has_value;
} maybe;

INLINE maybe nothing(void)
{
    maybe none = {identity(), false};
    return none;
}

INLINE maybe just(acc_t value)
{
    maybe some = {value, true};
    return some;
}

INLINE acc_t extend(maybe earlier, acc_t later)
{
    return earlier.has_value ? combine(earlier.value, later) : later;
}

INLINE maybe join(maybe earlier, maybe later)
{
    return later.has_value ? just(extend(earlier, later.value)) : earlier;
}

#endif
