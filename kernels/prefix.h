/* A thread's prefix: the fold of all that comes before its items.
 *
 * Most folds simply go on from it. But a float sum that did would not end at the next thread's prefix, which
 * was rounded in another order, and so could step against its input there. One that IS_NESTED therefore keeps
 * a term for each level, and computes every result as
 *
 *     start + (convoys + (tiles + (warps + (threads + its own items))))
 *
 * where each term is the left-to-right sum of the totals before it on its level. The last result of any piece
 * is then, bit for bit, what the next one starts from, and since rounding keeps order, the scan is monotonic.
 */
#ifndef SCAND_KERNELS_PREFIX_H
#define SCAND_KERNELS_PREFIX_H

#include "part.h"

enum level { LEVEL_THREADS, LEVEL_WARPS, LEVEL_TILES, LEVEL_CONVOYS, LEVEL_START, LEVELS };

typedef struct {
    maybe fold;
#if IS_NESTED
    acc_t terms[LEVELS];
#endif
} prefix_t;

INLINE prefix_t prefix_none(void)
{
    prefix_t prefix;
    prefix.fold = nothing();
#if IS_NESTED
    UNROLL
    for (u32 level = 0; level < LEVELS; level++)
        prefix.terms[level] = neutral();
#endif
    return prefix;
}

/* Puts a level before a prefix. Levels come in the order of their numbers. */
INLINE prefix_t prefix_after(enum level level, maybe earlier, prefix_t prefix)
{
#if IS_NESTED
    if (earlier.has_value && !part_has_head(prefix.fold.value))
        prefix.terms[level] = part_acc(earlier.value);
#else
    (void)level;
#endif
    prefix.fold = join(earlier, prefix.fold);
    return prefix;
}

/* What the thread's running fold starts as. */
INLINE maybe running_start(const prefix_t *prefix)
{
    return IS_NESTED ? nothing() : prefix->fold;
}

/* The result at the item where the running fold has this value. */
INLINE part_t running_result(const prefix_t *prefix, part_t running)
{
#if IS_NESTED
    acc_t sum = part_acc(running);
    UNROLL
    for (u32 level = 0; level < (IS_CUT ? LEVEL_START : LEVELS); level++)
        sum = combine(prefix->terms[level], sum);
    part_acc(running) = part_has_head(running) ? part_acc(running) : sum;
#else
    (void)prefix;
#endif
    return running;
}

#endif
