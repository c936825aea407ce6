/* What stands for an operator in a step that only moves elements. The host defines the types IN and OUT, or
 * else a RECORD_SIZE; such records move in words of the type WORD. */
#ifndef SCAND_KERNELS_PLAIN_H
#define SCAND_KERNELS_PLAIN_H

#include "array.h"

#if RECORD_SIZE
typedef struct {
    WORD words[RECORD_SIZE / sizeof(WORD)];
} in_t, out_t;
#define store(x) (x)
#else
typedef IN in_t;
typedef OUT out_t;
#define store(x) CONVERT(IN, OUT, x)
#endif

typedef in_t acc_t;
#define load(x, index) (x)
#define combine(earlier, later) (earlier)

INLINE acc_t identity(void)
{
    acc_t zeros;
    memset(&zeros, 0, sizeof zeros);
    return zeros;
}

#endif
