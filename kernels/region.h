/* A region: rows of elements that move between shared and global memory, however they are aligned, forwards
 * or backwards. They go in vectors, each of which is aligned where it is written and cut out of its
 * neighbours where it is read, so only the ends of rows go one by one. region_fetch.h and region_deliver.h
 * have the two ways. */
#ifndef SCAND_KERNELS_REGION_H
#define SCAND_KERNELS_REGION_H

#include "vectors.h"
#include "warp.h"
#include "wheel.h"

/* Places 0 to count - 1, of which there is at least one. They make rows, and rows make planes. A jump or a
 * gap is what an address gains, beyond its stride or step, where one of those begins. */
struct region {
    u32 count, rows;
    struct wheel row, plane;
    u64 address;
    i64 stride, row_jump, plane_jump;
    u32 at; /* bytes into some shared memory that begins with a vector */
    i32 step, row_gap, plane_gap;
    /* Whether a neighbour delivers the part of a sector that each row begins with, or ends with. */
    bool skips_head, skips_tail;
};

/* How a row runs through global memory. The last is forwards, from a step that is not the size. */
enum course { FORWARDS, BACKWARDS, SPREAD };

/* What is moved. All are constants once these functions are inlined. */
struct cargo {
    u32 size, alignment;
    bool is_delivered;
    enum course course;
};

/* The threads that share a move. Their number is a power of two. */
struct team {
    u32 member, size;
};

struct spot {
    u64 address;
    u32 at;
};

/* ---- Elements ---- */

INLINE void element_move(struct cargo cargo, u8 *shared, struct spot spot)
{
    UNROLL
    for (u32 byte = 0; byte < cargo.size; byte += cargo.alignment) {
        if (cargo.is_delivered)
            simt_store(spot.address + byte, shared + spot.at + byte, cargo.alignment);
        else
            simt_copy_start(shared + spot.at + byte, simt_global(spot.address + byte), cargo.alignment);
    }
}

INLINE void move_elements(const struct region *region, struct cargo cargo, u8 *shared, struct team team)
{
    UNROLL_BY(2)
    for (u32 place = team.member; place < region->count; place += team.size) {
        u32 row = wheel_turns(region->row, place), plane = wheel_turns(region->plane, row);
        struct spot spot = {region->address + place * (u64)region->stride + row * (u64)region->row_jump +
                                plane * (u64)region->plane_jump,
                            region->at + place * (u32)region->step + row * (u32)region->row_gap +
                                plane * (u32)region->plane_gap};
        element_move(cargo, shared, spot);
    }
}

/* ---- Rows, in bytes ---- */

/* The region has bytes `low` to `high` - 1 of it. Byte `aligned` begins a sector where it is delivered, or a
 * vector where it is fetched to. */
struct region_row {
    struct spot origin;
    i32 low, high, aligned;
    u32 spread; /* bytes of shared memory for each */
};

INLINE struct region_row row_numbered(const struct region *region, struct cargo cargo, u32 number)
{
    u32 bytes = region->row.length * cargo.size, before = region->row.phase * cargo.size,
        plane = wheel_turns(region->plane, number);
    u64 sign = cargo.course == BACKWARDS ? ~0ULL : 1;
    struct region_row row;
    row.spread = cargo.course == SPREAD ? (u32)region->step / cargo.size : 1;
    row.origin.address = region->address - before * sign + number * ((u64)region->row_jump + bytes * sign) +
                         plane * (u64)region->plane_jump;
    row.origin.at = region->at - before * row.spread + number * ((u32)region->row_gap + bytes * row.spread) +
                    plane * (u32)region->plane_gap;
    row.low = number ? 0 : (i32)before;
    row.high = (i32)LEAST(before + region->count * cargo.size - number * bytes, bytes);
    u32 edge = cargo.course == BACKWARDS ? (u32)row.origin.address + cargo.size : 0 - (u32)row.origin.address;
    row.aligned = (i32)(cargo.is_delivered ? edge % SECTOR_BYTES : (0 - row.origin.at) % VECTOR_BYTES);
    return row;
}

/* Where so many bytes lie, from that one on. */
INLINE struct spot row_spot(struct region_row row, struct cargo cargo, i32 byte, u32 count)
{
    i32 offset = cargo.course == BACKWARDS ? (i32)(cargo.size - count) - byte : byte;
    struct spot spot = {row.origin.address + (u64)(i64)offset, row.origin.at + (u32)byte * row.spread};
    return spot;
}

/* The bits in which the addresses of some row's two ends are not 0. */
INLINE u32 region_misalignment(const struct region *region, struct cargo cargo)
{
    return ((u32)region->address + (cargo.course == BACKWARDS) * cargo.size) | (u32)region->row_jump |
           (u32)region->plane_jump | (region->row.length | region->row.phase | region->count) * cargo.size;
}

/* Whether its rows run that way, and are worth taking one at a time. */
INLINE bool has_rows(const struct region *region, struct cargo cargo)
{
    /* A vector that is turned round or put together must be whole elements. */
    bool keeps_whole =
        VECTOR_BYTES % cargo.size == 0 &&
        (cargo.size == cargo.alignment || region_misalignment(region, cargo) % cargo.size == 0);
    return region->row.length * cargo.size >= SECTOR_BYTES && (cargo.course == FORWARDS || keeps_whole) &&
           region->stride == (cargo.course == BACKWARDS ? -(i64)cargo.size : cargo.size) &&
           (cargo.course == SPREAD || region->step == (i32)cargo.size);
}

/* The region's first byte of the row that is so aligned. */
INLINE i32 first_aligned(struct region_row row, i32 grain)
{
    return row.low + ((row.aligned - row.low) & (grain - 1));
}

/* What no vector has moved. A few members share both ends of a row, to repay finding it. */
INLINE void move_ends(const struct region *region, struct cargo cargo, u8 *shared, struct team team)
{
    struct cargo word = cargo;
    word.size = cargo.course == FORWARDS ? cargo.alignment : cargo.size;
    u32 words = GREATEST(VECTOR_BYTES / word.size, 1), members = LEAST(words, 4);
    UNROLL_BY(1)
    for (u32 turn = team.member; turn < region->rows * members; turn += team.size) {
        struct region_row row = row_numbered(region, cargo, turn / members);
        i32 head = region->skips_head ? 0 : (row.aligned - row.low) & (VECTOR_BYTES - 1),
            tail = region->skips_tail ? 0 : (row.high - row.aligned) & (VECTOR_BYTES - 1);
        UNROLL
        for (u32 i = 0; i < words; i += members) {
            i32 from_end = (i32)((turn % members + i) * word.size);
            if (from_end < LEAST(head, row.high - row.low))
                element_move(word, shared, row_spot(row, cargo, row.low + from_end, word.size));
            if (from_end < LEAST(tail, row.high - row.low))
                element_move(word, shared,
                             row_spot(row, cargo, row.high - (i32)word.size - from_end, word.size));
        }
    }
}

/* ---- A team splits into crews, which take a row each. ---- */

struct crew {
    u32 member, size, number, count;
};

/* The largest of at most so many members. */
INLINE struct crew crew_within(u32 most, struct team team)
{
    u32 bits = LEAST(simt_highest_bit(most), simt_lowest_bit(team.size));
    struct crew crew = {team.member & ((1U << bits) - 1), 1U << bits, team.member >> bits, team.size >> bits};
    return crew;
}

/* For rows that move in so many pieces. A member has a few of each, to repay finding it. */
INLINE struct crew crew_of(u32 pieces, struct team team)
{
    return crew_within(GREATEST(pieces / 4, LEAST(pieces, 8)) | 1, team);
}

#endif
