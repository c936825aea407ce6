/* Moves elements between shared and global memory, however they are aligned, forwards or backwards. Narrow
 * ones go in vectors, each of which is aligned where it is written and cut out of two where it is read, so
 * only the ends of rows go one by one. Sizes are constants once these are inlined. */
#ifndef SCAND_KERNELS_REGION_H
#define SCAND_KERNELS_REGION_H

#include "warp.h"

/* Counts in turns of `length`, from `phase` on. The count times the length stays under 2^32. */
struct wheel {
    u32 length, phase, reciprocal;
};

/* For counts below `limit`, a turn that is longer might as well be that long. */
INLINE struct wheel wheel_of(u64 length, u64 phase, u32 limit)
{
    u32 turn = (u32)LEAST(length, (u64)limit);
    struct wheel wheel = {turn, turn - (u32)LEAST(length - phase, (u64)limit), ~0U / turn};
    return wheel;
}

INLINE u32 wheel_turns(struct wheel wheel, u32 count)
{
    return (u32)((u64)(count + wheel.phase + 1) * wheel.reciprocal >> 32);
}

/* Places 0 to count - 1, of which there is at least one. They make rows, and rows make planes. A jump or a
 * gap is what an address gains, beyond its stride or step, where one of those begins. */
struct region {
    u32 count;
    struct wheel row, plane;
    u64 address;
    i64 stride, row_jump, plane_jump;
    u32 at; /* bytes into some shared memory that begins with a vector */
    i32 step, row_gap, plane_gap;
};

struct spot {
    u64 address;
    u32 at;
};

INLINE struct spot region_spot_in(const struct region *region, u32 row, u32 place)
{
    u32 plane = wheel_turns(region->plane, row);
    struct spot spot = {region->address + place * (u64)region->stride + row * (u64)region->row_jump +
                            plane * (u64)region->plane_jump,
                        region->at + place * (u32)region->step + row * (u32)region->row_gap +
                            plane * (u32)region->plane_gap};
    return spot;
}

INLINE struct spot region_spot(const struct region *region, u32 place)
{
    return region_spot_in(region, wheel_turns(region->row, place), place);
}

INLINE u32 region_rows(const struct region *region)
{
    return wheel_turns(region->row, region->count - 1) + 1;
}

/* The threads that share a move. Their number is a power of two. */
struct team {
    u32 member, size;
};

/* ---- Vectors ---- */

/* The vector that begins so many bytes into `low`, modulo its size, and goes on in `high`. */
INLINE vector_word vector_cut(const vector_word *low, const vector_word *high, u32 bytes)
{
    typedef struct SIMT_ALIGNED(8) {
        u32 parts[2];
    } pair;
    const pair *lows = (const pair *)low, *highs = (const pair *)high;
    pair a = lows[bytes / 8 % 2], b = *(bytes & 8 ? highs : lows + 1), c = highs[bytes / 8 % 2];
    u32 words[6] = {a.parts[0], a.parts[1], b.parts[0], b.parts[1], c.parts[0], c.parts[1]};
    UNROLL
    for (u32 i = 0; i < 5; i++)
        words[i] = bytes & 4 ? words[i + 1] : words[i];
    vector_word vector;
    UNROLL
    for (u32 i = 0; i < 4; i++)
        vector.parts[i] = simt_funnel(words[i], words[i + 1], bytes * 8);
    return vector;
}

INLINE vector_word vector_at(const u8 *shared, u32 at)
{
    const vector_word *vectors = (const vector_word *)shared;
    return vector_cut(vectors + at / VECTOR_BYTES, vectors + (at + VECTOR_BYTES - 1) / VECTOR_BYTES, at);
}

INLINE vector_word vector_reverse(vector_word vector, u32 size)
{
    vector_word reversed;
    UNROLL
    for (u32 i = 0; i < 4; i++) {
        u32 word = vector.parts[3 - i];
        reversed.parts[i] = size == 2 ? simt_funnel(word, word, 16) : simt_swap_bytes(word);
    }
    return reversed;
}

/* Larger elements move well enough one by one. */
INLINE bool region_has_vectors(const struct region *region, u32 size, u32 alignment)
{
    return size <= 2 && size == alignment && region->step == (i32)size &&
           (region->stride == size || region->stride == -(i64)size) &&
           region->row.length * size >= 2 * VECTOR_BYTES;
}

/* ---- Rows. Each goes to a part of the team. ---- */

enum { LEAST_ROW_TEAM = 4, LEAST_WALKED_ROW = 16 };

/* It gives each member about so many elements, unless it would then have fewer than `least`. */
INLINE struct team row_team(const struct region *region, struct team team, u32 elements, u32 least)
{
    u32 wanted = GREATEST(region->row.length / elements, least);
    u32 members = LEAST(2U << simt_highest_bit(wanted - 1), team.size);
    struct team part = {team.member & (members - 1), members};
    return part;
}

/* What the region has of a row. */
struct region_row {
    struct spot first;
    u32 count;
};

INLINE struct region_row region_row_at(const struct region *region, u32 row)
{
    u32 start = row * region->row.length, begin = GREATEST(start, region->row.phase) - region->row.phase;
    struct region_row elements = {region_spot_in(region, row, begin),
                                  LEAST(start + region->row.length - region->row.phase, region->count) -
                                      begin};
    return elements;
}

/* So many bytes before its first vector, and those after its last, move as elements. */
struct vector_row {
    struct spot first;
    u32 bytes, head, vectors;
    u64 vector_address; /* of the first's lowest byte */
    i32 direction;
};

INLINE struct vector_row vector_row(const struct region *region, struct region_row elements, u32 size,
                                    bool is_written)
{
    struct vector_row row;
    row.first = elements.first;
    row.bytes = elements.count * size;
    row.direction = (i32)region->stride < 0 ? -1 : 1;
    u64 edge = row.first.address + (row.direction < 0 ? size : 0);
    row.head =
        LEAST((is_written ? (u32)edge * (u32)-row.direction : 0 - row.first.at) % VECTOR_BYTES, row.bytes);
    row.vectors = (row.bytes - row.head) / VECTOR_BYTES;
    row.vector_address = row.direction < 0 ? edge - row.head - VECTOR_BYTES : edge + row.head;
    return row;
}

/* How many bytes into the row lies the element that far into its head, or else its tail; past its end if
 * there is none. */
INLINE u32 row_end_byte(const struct vector_row *row, u32 byte, bool is_tail)
{
    return is_tail ? row->head + row->vectors * VECTOR_BYTES + byte : byte < row->head ? byte : row->bytes;
}

INLINE void *row_element(const struct vector_row *row, u32 byte)
{
    return simt_global(row->first.address + (u64)(i64)((i32)byte * row->direction));
}

/* ---- Into shared memory ---- */

/* Each of the row's vectors first gets the aligned one that has its first element. */
INLINE void row_fetch_start(const struct vector_row *row, u8 *shared, struct team team)
{
    u64 first = row->vector_address + (row->direction < 0 ? VECTOR_BYTES - 1 : 0);
    UNROLL_BY(4)
    for (u32 number = team.member; number < row->vectors; number += team.size)
        simt_copy_around(shared + row->first.at + row->head + number * VECTOR_BYTES,
                         first + (u64)((i64)(i32)number * (row->direction * VECTOR_BYTES)));
}

/* Once those are there, each is cut out of its own and the next. So the last joins the tail. The whole warp
 * must call it. */
INLINE void row_fetch_finish(struct vector_row row, u8 *shared, struct team team, u32 size)
{
    enum { TOGETHER = 4 };
    u32 shift = (u32)row.vector_address % VECTOR_BYTES;
    row.vectors -= shift && row.vectors;
    vector_word *vectors = (vector_word *)shared + (row.first.at + row.head) / VECTOR_BYTES;
    u32 low = row.direction < 0 && shift, high = row.direction > 0 && shift;
    u32 count = shift || row.direction < 0 ? row.vectors : 0;
    UNROLL_BY(1)
    for (u32 first = team.member; simt_ballot(ALL_LANES, first < count); first += TOGETHER * team.size) {
        vector_word cut[TOGETHER] = {{{0}}};
        UNROLL
        for (u32 i = 0, number = first; i < TOGETHER; i++, number += team.size)
            if (number < count)
                cut[i] = vector_cut(vectors + number + low, vectors + number + high, shift);
        if (row.direction < 0) {
            UNROLL
            for (u32 i = 0; i < TOGETHER; i++)
                cut[i] = vector_reverse(cut[i], size);
        }
        simt_sync_warp(ALL_LANES);
        UNROLL
        for (u32 i = 0, number = first; i < TOGETHER; i++, number += team.size)
            if (number < count)
                vectors[number] = cut[i];
    }

    UNROLL_BY(1)
    for (u32 byte = team.member * size; byte < VECTOR_BYTES; byte += team.size * size) {
        u32 places[3] = {row_end_byte(&row, byte, false), row_end_byte(&row, byte, true),
                         row_end_byte(&row, byte + VECTOR_BYTES, true)},
            ends[3] = {0};
        UNROLL
        for (u32 i = 0; i < 3; i++)
            if (places[i] < row.bytes)
                ends[i] = size == 1 ? *(const u8 *)row_element(&row, places[i])
                                    : *(const u16 *)row_element(&row, places[i]);
        UNROLL
        for (u32 i = 0; i < 3; i++) {
            if (places[i] < row.bytes && size == 1)
                shared[row.first.at + places[i]] = (u8)ends[i];
            else if (places[i] < row.bytes)
                *(u16 *)(shared + row.first.at + places[i]) = (u16)ends[i];
        }
    }
}

INLINE void region_fetch_vectors(const struct region *region, u8 *shared, struct team warp, u32 size)
{
    struct team part = row_team(region, warp, 8 * VECTOR_BYTES / size, LEAST_ROW_TEAM);
    u32 shift = simt_lowest_bit(part.size), rows = region_rows(region);
    UNROLL_BY(1)
    for (u32 number = warp.member >> shift; number < rows; number += warp.size >> shift) {
        struct vector_row row = vector_row(region, region_row_at(region, number), size, false);
        row_fetch_start(&row, shared, part);
    }
    simt_copies_wait();
    simt_sync_warp(ALL_LANES);
    UNROLL_BY(1)
    for (u32 first = 0; first < rows; first += warp.size >> shift) {
        u32 number = first + (warp.member >> shift);
        struct region_row elements = region_row_at(region, LEAST(number, rows - 1));
        elements.count = number < rows ? elements.count : 0;
        row_fetch_finish(vector_row(region, elements, size, false), shared, part, size);
    }
}

/* A whole warp calls it. The step must be the size. simt_copies_wait and a warp barrier must follow. */
INLINE void region_fetch(const struct region *region, u8 *shared, struct team warp, u32 size, u32 alignment)
{
    if (region_has_vectors(region, size, alignment)) {
        region_fetch_vectors(region, shared, warp, size);
        return;
    }
    if (region->row.length < LEAST_WALKED_ROW) {
        UNROLL_BY(2)
        for (u32 place = warp.member; place < region->count; place += warp.size) {
            struct spot spot = region_spot(region, place);
            element_fetch(shared + spot.at, spot.address, size, alignment);
        }
        return;
    }
    struct team part = row_team(region, warp, 16, 16);
    u32 shift = simt_lowest_bit(part.size), rows = region_rows(region);
    UNROLL_BY(1)
    for (u32 number = warp.member >> shift; number < rows; number += warp.size >> shift) {
        struct region_row elements = region_row_at(region, number);
        UNROLL_BY(4)
        for (u32 i = part.member; i < elements.count; i += part.size)
            element_fetch(shared + elements.first.at + i * size,
                          elements.first.address + i * (u64)region->stride, size, alignment);
    }
}

/* ---- Out of it. The L2 cache reads a sector that is written in parts, so a team's turns begin with one.
 * ---- */

enum { SECTOR_BYTES = 32 };

INLINE void row_deliver(const struct vector_row *row, const u8 *shared, struct team team, u32 size)
{
    u32 at = row->first.at + row->head;
    u32 into = (u32)row->vector_address / VECTOR_BYTES % 2 ^ (row->direction < 0);
    UNROLL_BY(2)
    for (u32 turn = team.member; turn < row->vectors + into; turn += team.size) {
        u32 number = turn - into;
        if (turn < into)
            continue;
        vector_word vector = vector_at(shared + number * VECTOR_BYTES, at);
        vector = row->direction > 0 ? vector : vector_reverse(vector, size);
        simt_store_vector(row->vector_address + (u64)((i64)(i32)number * (row->direction * VECTOR_BYTES)),
                          vector.parts);
    }
    UNROLL_BY(1)
    for (u32 byte = team.member * size; byte < VECTOR_BYTES; byte += team.size * size) {
        UNROLL
        for (u32 is_tail = 0; is_tail < 2; is_tail++) {
            u32 end = row_end_byte(row, byte, is_tail);
            if (end < row->bytes)
                simt_copy_word(row_element(row, end), shared + row->first.at + end, size);
        }
    }
}

/* How many elements of its sector come before the one at that address, if they are packed. */
INLINE u32 into_sector(u64 address, i64 stride, u32 size)
{
    return SECTOR_BYTES % size ? 0 : (stride < 0 ? ~(u32)address : (u32)address) % SECTOR_BYTES / size;
}

INLINE void element_deliver(u64 address, const u8 *shared, u32 size, u32 alignment)
{
    UNROLL
    for (u32 at = 0; at < size; at += alignment)
        simt_copy_word(simt_global(address + at), shared + at, alignment);
}

/* Of which there is at least one. A member may have none in the first turn. */
INLINE void elements_deliver(const struct region *region, struct region_row elements, const u8 *shared,
                             struct team team, u32 size, u32 alignment)
{
    u32 first = (team.member - into_sector(elements.first.address, region->stride, size)) & (team.size - 1);
    u32 turn = first - (first > team.member ? team.size : 0);
    if (turn == first && first < elements.count)
        element_deliver(elements.first.address + turn * (u64)region->stride,
                        shared + (elements.first.at + turn * (u32)region->step), size, alignment);
    UNROLL_BY(4)
    for (turn += team.size; turn < elements.count; turn += team.size)
        element_deliver(elements.first.address + turn * (u64)region->stride,
                        shared + (elements.first.at + turn * (u32)region->step), size, alignment);
}

INLINE void region_deliver(const struct region *region, const u8 *shared, struct team team, u32 size,
                           u32 alignment)
{
    if (region->row.length < LEAST_WALKED_ROW) {
        UNROLL_BY(2)
        for (u32 place = team.member; place < region->count; place += team.size) {
            struct spot spot = region_spot(region, place);
            element_deliver(spot.address, shared + spot.at, size, alignment);
        }
        return;
    }
    bool has_vectors = region_has_vectors(region, size, alignment);
    struct team part = has_vectors ? row_team(region, team, 8 * VECTOR_BYTES / size, 2 * LEAST_ROW_TEAM)
                                   : row_team(region, team, 16, GREATEST(SECTOR_BYTES / size, 16));
    u32 shift = simt_lowest_bit(part.size), rows = region_rows(region);
    UNROLL_BY(1)
    for (u32 number = team.member >> shift; number < rows; number += team.size >> shift) {
        struct region_row elements = region_row_at(region, number);
        if (has_vectors) {
            struct vector_row row = vector_row(region, elements, size, true);
            row_deliver(&row, shared, part, size);
        } else {
            elements_deliver(region, elements, shared, part, size, alignment);
        }
    }
}

#endif
