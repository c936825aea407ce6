/* Where a tile's segments begin and end. The ways of cutting differ in nothing else. Each defines:
 *
 *     struct cuts_memory    in shared memory
 *     cuts_open             once for a block, by one thread
 *     cuts_start            by every thread, before the barrier that hands out a tile; thread 0 knows which
 *     cuts_heads            by every thread, after it: the mask of the thread's items that start a segment
 *     cuts_note             by every thread, with the fold of the threads before it
 *     cuts_end_count        how many ends to ask for, given the tile's fold
 *     cuts_end              the end of that number, given the tile's prefix; a barrier after cuts_note */
#ifndef SCAND_KERNELS_CUTS_H
#define SCAND_KERNELS_CUTS_H

#include "items.h"

struct end {
    bool exists;
    u32 place; /* of the segment's last element */
    u64 segment;
};

#if BY_MARKS
#include "cut_by_marks.h"
#elif BY_OFFSETS
#include "cut_by_offsets.h"
#else
#include "cut_by_period.h"
#endif

#endif
