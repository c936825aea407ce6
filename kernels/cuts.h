/* Where a tile's segments begin and end. The ways of cutting differ in nothing else. Each defines, in the
 * order that they are called, with a block barrier at each gap:
 *
 *     cuts_open        once for a block, by one thread
 *     cuts_start       by every thread; only thread 0 knows the tile yet
 *
 *     cuts_heads       by every thread: the mask of its items that start a segment. A kernel that KEEPS_HEADS
 *                      leaves them in the bits at cuts_kept instead
 *
 *     cuts_ends        given the tile's fold: how many ends there are to ask for, and the first one's
 *                      segment, to which the ends in the tile's prefix have yet to be added
 *     cuts_note        by every thread, with the fold of the threads before it
 *
 *     cuts_totals      by every thread: copies the results at the ends to the totals
 *
 * They share a struct cuts_memory. */
#ifndef SCAND_KERNELS_CUTS_H
#define SCAND_KERNELS_CUTS_H

#include "items.h"
#include "sink.h"

struct ends {
    u64 first_segment;
    u32 count;
};

#if BY_MARKS
#include "cut_by_marks.h"
#elif BY_OFFSETS
#include "cut_by_offsets.h"
#else
#include "cut_by_period.h"
#endif

#endif
