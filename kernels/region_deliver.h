/* Writes a region to global memory. */
#ifndef SCAND_KERNELS_REGION_DELIVER_H
#define SCAND_KERNELS_REGION_DELIVER_H

#include "region.h"

/* Vectors that one thread delivers, a step apart in shared memory and a pitch in global. */
struct vector_walk {
    struct spot first;
    u32 count, step;
    u64 pitch;
};

INLINE void deliver_walk(struct vector_walk walk, struct cargo cargo, const u8 *shared, u32 spread,
                         bool mirrors)
{
    const u8 *word = shared + (cargo.course == SPREAD ? walk.first.at : walk.first.at / 8 * 8);
    UNROLL_BY(1)
    for (; walk.count > 0; walk.count--, word += walk.step, walk.first.address += walk.pitch) {
        vector_word vector = cargo.course == SPREAD ? vector_gather(word, spread, cargo.size)
                             : mirrors              ? *(const vector_word *)word
                                                    : vector_at(word, walk.first.at % 8, cargo.alignment);
        if (cargo.course == BACKWARDS)
            vector = vector_reverse(vector, cargo.size);
        simt_store(walk.first.address, &vector, VECTOR_BYTES);
    }
}

/* The L2 cache reads a sector that is written in parts, which costs as much as writing six. So neighbouring
 * members take the two halves of one. They walk along the row, or else down from each of their vectors in it.
 */
INLINE void deliver_row(const struct region *region, struct cargo cargo, const u8 *shared, struct crew crew,
                        u32 number, bool walks_down)
{
    u32 differences = (region->at ^ (u32)region->address) | ((u32)region->row_gap ^ (u32)region->row_jump) |
                      ((u32)region->plane_gap ^ (u32)region->plane_jump);
    struct region_row row = row_numbered(region, cargo, number);
    if (region->skips_tail)
        row.high -= ((row.high - row.aligned - 1) & (SECTOR_BYTES - 1)) + 1;
    i32 first = first_aligned(row, SECTOR_BYTES), last = row.high - VECTOR_BYTES,
        step = (i32)crew.size * VECTOR_BYTES;
    struct vector_walk walk = {row_spot(row, cargo, first - VECTOR_BYTES, VECTOR_BYTES), 1,
                               (u32)step * row.spread, (u64)(i64)(cargo.course == BACKWARDS ? -step : step)};
    if (walks_down) {
        walk.count = ((region->rows - number - 1) >> simt_lowest_bit(crew.count)) + 1;
        walk.step = crew.count * ((u32)region->row_gap + region->row.length * (u32)region->step);
        walk.pitch = crew.count * ((u64)region->row_jump + region->row.length * (u64)region->stride);
    }
    if (!region->skips_head && crew.member == 0 && first - VECTOR_BYTES >= row.low && first <= row.high)
        deliver_walk(walk, cargo, shared, row.spread, false); /* the second half of the first sector */

    UNROLL_BY(1)
    for (i32 byte = first + (i32)crew.member * VECTOR_BYTES; byte <= last;
         byte = walks_down ? byte + step : row.high) {
        walk.first = row_spot(row, cargo, byte, VECTOR_BYTES);
        if (!walks_down)
            walk.count = ((u32)(last - byte) >> simt_lowest_bit((u32)step)) + 1;
        if (cargo.course == FORWARDS && differences % VECTOR_BYTES == 0)
            deliver_walk(walk, cargo, shared, row.spread, true);
        else
            deliver_walk(walk, cargo, shared, row.spread, false);
    }
}

/* The rows of a plane lie alike in their sectors every so often. Where they are short, a block has a multiple
 * of so many crews, and each works out only its first row. */
INLINE void deliver_vectors(const struct region *region, struct cargo cargo, u8 *shared, struct team team)
{
    u32 bytes = region->row.length * cargo.size, vectors = bytes / VECTOR_BYTES;
    u32 steps =
        ((u32)region->row_jump + bytes) | ((u32)region->row_gap + region->row.length * (u32)region->step);
    u32 largest = (team.size / SECTOR_BYTES) << simt_lowest_bit(steps | SECTOR_BYTES);
    bool walks_down =
        team.size > WARP_SIZE && vectors <= team.size / 4 && region->plane.length == region->rows;
    struct crew crew =
        walks_down ? crew_within(LEAST(2 * vectors - 1, largest), team) : crew_of(vectors, team);
    UNROLL_BY(1)
    for (u32 number = crew.number; number < region->rows; number += walks_down ? region->rows : crew.count)
        deliver_row(region, cargo, shared, crew, number, walks_down);
    if (region_misalignment(region, cargo) % VECTOR_BYTES && !(region->skips_head && region->skips_tail))
        move_ends(region, cargo, shared, team);
}

/* `other` is the course that it may take, if not forwards. */
INLINE void region_deliver(const struct region *region, u8 *shared, struct team team, u32 size, u32 alignment,
                           enum course other)
{
    struct cargo forwards = {size, alignment, true, FORWARDS}, otherwise = {size, alignment, true, other};
    if (has_rows(region, forwards))
        deliver_vectors(region, forwards, shared, team);
    else if (other != FORWARDS && has_rows(region, otherwise))
        deliver_vectors(region, otherwise, shared, team);
    else
        move_elements(region, forwards, shared, team);
}

#endif
