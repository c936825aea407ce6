/* A thread's items in the line kernel, as exact_terms.h wants them. */
#ifndef SCAND_KERNELS_EXACT_ITEMS_H
#define SCAND_KERNELS_EXACT_ITEMS_H

#include "items.h"

typedef items_t terms_t;
enum { TERM_BATCH = PACK_ITEMS };

INLINE u64 items_heads(items_t items)
{
    return IS_CUT ? heads_of(items) : 0;
}

INLINE void terms_read(const items_t *items, u32 first, in_t *elements)
{
    in_pack in = thread_input(items->memory, first / PACK_ITEMS);
    UNROLL
    for (u32 i = 0; i < PACK_ITEMS; i++)
        elements[i] = in.elements[i];
}

INLINE u32 terms_heads(const items_t *items, u32 first)
{
    return IS_CUT ? (u32)(items_heads(*items) >> first) : 0;
}

INLINE u64 terms_segment(const items_t *items, u32 head)
{
    return item_segment(*items, head);
}

/* The sequence's last element ends a segment, whether or not a head follows it. */
INLINE bool terms_are_due(const items_t *items, u32 first)
{
    return !IS_CUT || items->job->out.address || terms_heads(items, first) >> 1 & ((1U << PACK_ITEMS) - 1) ||
           items->first + first + PACK_ITEMS >= items->job->count;
}

INLINE void terms_write(items_t *items, u32 first, const out_t *results)
{
    out_pack out;
    UNROLL
    for (u32 i = 0; i < PACK_ITEMS; i++)
        out.elements[i] = results[i];
    simt_keep_order(); /* as in items_write */
    *(out_pack *)thread_slot(items->memory, first / PACK_ITEMS) = out;
}

#include "exact_fold.h"
#include "exact_scan.h"

/* The garbage after them would only slow the thread down. */
INLINE u32 items_within(struct span span)
{
    return LEAST(span.end - LEAST(span.end, thread_place()), (u32)THREAD_ITEMS);
}

#endif
