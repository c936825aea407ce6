/* The line kernel's sinks: how results get from a tile's slots to the output and the totals. */
#ifndef SCAND_KERNELS_SINK_H
#define SCAND_KERNELS_SINK_H

#include "region_deliver.h"
#include "tile.h"

/* Only the totals of several lines can have wraps. */
INLINE u64 segment_address(const struct array *array, u64 segment)
{
    return (BY_OFFSETS && !HAS_LINES) || BY_MARKS ? array->address + segment * (u64)array->layout.stride
                                                  : array_address(array, segment);
}

INLINE void sink_total(const struct line_job *job, const struct tile_memory *results, u64 segment, u32 place)
{
    total_store(OUTPUT_FIELDS(job), segment_address(&job->totals, segment), segment,
                tile_result(results, place));
}

/* That of a line that is not cut. */
INLINE void sink_line_total(const struct line_job *job, part_t total)
{
    if (job->totals.address)
        total_store(OUTPUT_FIELDS(job), job->totals.address, 0, part_store(total));
}

/* Moves a warp's results together, to the start of its slots. */
INLINE void close_up(u8 *slots)
{
    UNROLL_BY(1)
    for (u32 pack = lane_index(); pack < WARP_SIZE * PACKS; pack += WARP_SIZE) {
        out_pack out = *(const out_pack *)(slots + pack * SLOT_BYTES);
        hold_in_registers(&out, sizeof out);
        simt_sync_warp(ALL_LANES);
        ((out_pack *)slots)[pack] = out;
    }
    simt_sync_warp(ALL_LANES);
}

/* Every thread calls it, once it has written its slots. Each warp stores its own, and waits for no other.
 * These are plain stores: behind bulk ones, the look-backs of other blocks would have to queue. */
INLINE void sink_results(const struct line_job *job, struct tile_memory *memory, struct span tile)
{
    struct span span = warp_span(tile);
    simt_sync_warp(ALL_LANES);
    if (OUT_FIELDS) {
        struct fields_form form = OUTPUT_FORM(out_t);
        fields_move_span(form, OUTPUT_FIELDS(job), memory, span);
        return;
    }
    const struct array *out = &job->out;
    enum { PIECE = WIDEST_ACCESS(OUT_BYTES), PACK_PIECES = OUT_BYTES / PIECE };
    if (is_vectors(out, span, OUT_SIZE, PIECE)) {
        u64 base = straight_base(out, span);
        UNROLL_BY(13)
        for (u32 i = 0; i < PACKS * PACK_PIECES; i++) {
            u32 at = ((warp_index() * PACKS * PACK_PIECES + i) * WARP_SIZE + lane_index()) * PIECE;
            if (at - span.begin * OUT_SIZE < (span.end - span.begin) * OUT_SIZE)
                simt_copy_word(simt_global(base + at),
                               SLOTS(memory) + at + at / OUT_BYTES * (SLOT_BYTES - OUT_BYTES), PIECE);
        }
        return;
    }
    if (OUT_BYTES != SLOT_BYTES)
        close_up(SLOTS(memory) + warp_index() * WARP_SIZE * PACKS * SLOT_BYTES);
    UNROLL_BY(1)
    while (span.begin < span.end) {
        struct region region = span_region(out, span, OUT_SIZE);
        region.at += warp_index() * WARP_SIZE * PACKS * (SLOT_BYTES - OUT_BYTES);
        region_deliver(&region, SLOTS(memory), warp_team(), OUT_SIZE, __alignof__(out_t), BACKWARDS);
        span.begin += region.count;
    }
}

#endif
