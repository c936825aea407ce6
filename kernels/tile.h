/* A tile: the elements that one block of the line kernel works on.
 *
 * Tiles wait in shared memory, not in registers, so that a multiprocessor has about 200 KiB in flight. A
 * pack is 16 bytes of the job's widest type (of a record, a few times that, or just one), and has one slot
 * for its input and then its output. Each thread owns an odd number of adjacent slots: its elements are in
 * order, and no two threads meet in a bank. The geometry follows from the types alone; an address decides
 * only how the tile is moved, so alignment cannot change a result's bits. */
#ifndef SCAND_KERNELS_TILE_H
#define SCAND_KERNELS_TILE_H

#include "array.h"

#if BY_MARKS
typedef MARK mark_t;
#define MARK_SIZE sizeof(mark_t)
#define CUT_BYTES (MARK_SIZE + sizeof(u16)) /* of struct cuts_memory, for each element */
#else
#define MARK_SIZE 0
#define CUT_BYTES 0
#endif

/* The widest access, up to a vector, that so many bytes are a multiple of. */
#define WIDEST_ACCESS(bytes) LEAST((bytes) & -(bytes), VECTOR_BYTES)

enum {
    THREADS = 256,
    TILE_BUDGET = 52 * 1024, /* four blocks to a multiprocessor of sm_90; one fits sm_75 */

    IN_SIZE = sizeof(in_t),
    OUT_SIZE = WRITES_SCAN ? sizeof(out_t) : sizeof(in_t),
    WIDEST = GREATEST(GREATEST(IN_SIZE, OUT_SIZE), MARK_SIZE),
    ITEMS_OF_WHOLE_VECTORS = VECTOR_BYTES / WIDEST_ACCESS(WIDEST),
    PACK_ITEMS = ITEMS_OF_WHOLE_VECTORS * WIDEST <= 4 * VECTOR_BYTES ? ITEMS_OF_WHOLE_VECTORS : 1,
    IN_BYTES = PACK_ITEMS * IN_SIZE,
    OUT_BYTES = PACK_ITEMS * OUT_SIZE,
    SLOT_ALIGNMENT = GREATEST(WIDEST_ACCESS(IN_BYTES), WIDEST_ACCESS(OUT_BYTES)),
    SLOT_BYTES = (GREATEST(IN_BYTES, OUT_BYTES) + SLOT_ALIGNMENT - 1) / SLOT_ALIGNMENT * SLOT_ALIGNMENT,

    PACKS_THAT_FIT = TILE_BUDGET / THREADS / (SLOT_BYTES + PACK_ITEMS * CUT_BYTES),
    MAX_CUT_ITEMS = 63, /* one word has a bit for each of a thread's items, and for the one after */
    PACKS = ((IS_CUT ? LEAST(PACKS_THAT_FIT, MAX_CUT_ITEMS / PACK_ITEMS) : PACKS_THAT_FIT) - 1) | 1,

    THREAD_ITEMS = PACKS * PACK_ITEMS,
    WARP_ITEMS = 32 * THREAD_ITEMS,
    TILE_ITEMS = THREADS * THREAD_ITEMS,
};

#include "fetch.h"

/* Aligned, so that each moves in as few instructions as can be. */
typedef struct SIMT_ALIGNED(WIDEST_ACCESS(IN_BYTES)) {
    in_t elements[PACK_ITEMS];
} in_pack;

typedef struct SIMT_ALIGNED(WIDEST_ACCESS((int)sizeof(out_t) * PACK_ITEMS)) {
    out_t elements[PACK_ITEMS];
} out_pack;

/* In shared memory. Outside a short tile's span lies garbage, perhaps another client's. It is scanned like
 * the rest, so it must come after every result, or before a head. */
struct SIMT_ALIGNED(128) tile_memory {
    u8 bytes[THREADS * PACKS * SLOT_BYTES];
    struct fetch fetch;
};

INLINE u32 places_before(u64 element, u64 first)
{
    return element > first ? (u32)LEAST(element - first, (u64)TILE_ITEMS) : 0;
}

/* A slice's tile of that number. It is empty past the last, or before the slice begins. */
INLINE struct span tile_span(const struct line_job *job, u32 tile)
{
    u64 first = job->origin + (u64)tile * TILE_ITEMS;
    struct span span = {first, BY_OFFSETS ? places_before(job->begin, first) : 0,
                        places_before(job->end, first)};
    return span;
}

INLINE u32 thread_place(void)
{
    return simt_thread() * THREAD_ITEMS;
}

/* The slot of this thread's pack of that number. */
INLINE u8 *thread_slot(struct tile_memory *memory, u32 pack)
{
    return memory->bytes + (simt_thread() * PACKS + pack) * SLOT_BYTES;
}

/* Any thread's. */
INLINE out_t tile_result(const struct tile_memory *memory, u32 place)
{
    u32 gap = SLOT_BYTES - OUT_BYTES;
    return *(const out_t *)(memory->bytes + place * OUT_SIZE + place / PACK_ITEMS * gap);
}

#endif
