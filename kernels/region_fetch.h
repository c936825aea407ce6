/* Brings a region into shared memory. */
#ifndef SCAND_KERNELS_REGION_FETCH_H
#define SCAND_KERNELS_REGION_FETCH_H

#include "region.h"

INLINE void fetch_vectors(const struct region *region, struct cargo cargo, u8 *shared, struct team team)
{
    enum { FLIGHT = 4 };
    struct crew crew = crew_of(region->row.length * cargo.size / VECTOR_BYTES, team);
    i32 step = (i32)crew.size * VECTOR_BYTES;
    UNROLL_BY(1)
    for (u32 number = crew.number; number < region->rows; number += crew.count) {
        struct region_row row = row_numbered(region, cargo, number);
        i32 byte = first_aligned(row, VECTOR_BYTES) + (i32)crew.member * VECTOR_BYTES,
            last = row.high - VECTOR_BYTES;
        UNROLL_BY(1)
        for (; byte <= last; byte += FLIGHT * step) {
            struct uncut_vector uncut[FLIGHT];
            UNROLL
            for (i32 i = 0; i < FLIGHT; i++)
                uncut[i] =
                    vector_load(row_spot(row, cargo, LEAST(byte + i * step, last), VECTOR_BYTES).address);
            struct spot spot = row_spot(row, cargo, byte, VECTOR_BYTES);
            UNROLL
            for (i32 i = 0; i < FLIGHT; i++) {
                vector_word vector = vector_cut(uncut[i], (u32)spot.address, cargo.alignment);
                if (byte + i * step <= last)
                    *(vector_word *)(shared + spot.at + i * step) =
                        cargo.course == BACKWARDS ? vector_reverse(vector, cargo.size) : vector;
            }
        }
    }
    move_ends(region, cargo, shared, team);
}

/* Larger elements come well enough one by one, and hold no registers on the way. */
INLINE void fetch_singly(const struct region *region, struct cargo cargo, u8 *shared, struct team team)
{
    enum { FLIGHT = 4 };
    struct crew crew = crew_of(region->row.length / 2, team);
    i32 step = (i32)(crew.size * cargo.size);
    UNROLL_BY(1)
    for (u32 number = crew.number; number < region->rows; number += crew.count) {
        struct region_row row = row_numbered(region, cargo, number);
        UNROLL_BY(1)
        for (i32 byte = row.low + (i32)(crew.member * cargo.size); byte < row.high; byte += FLIGHT * step) {
            UNROLL
            for (i32 i = 0; i < FLIGHT; i++) /* past the row's end, its last again */
                element_move(
                    cargo, shared,
                    row_spot(row, cargo, LEAST(byte + i * step, row.high - (i32)cargo.size), cargo.size));
        }
    }
}

/* simt_copies_wait and a barrier must follow. */
INLINE void region_fetch(const struct region *region, u8 *shared, struct team team, u32 size, u32 alignment)
{
    struct cargo forwards = {size, alignment, false, FORWARDS},
                 backwards = {size, alignment, false, BACKWARDS};
    bool is_narrow = alignment < sizeof(u32);
    if (is_narrow && has_rows(region, forwards))
        fetch_vectors(region, forwards, shared, team);
    else if (is_narrow && has_rows(region, backwards))
        fetch_vectors(region, backwards, shared, team);
    else if (has_rows(region, forwards) && region->row.length >= WARP_SIZE)
        fetch_singly(region, forwards, shared, team);
    else
        move_elements(region, forwards, shared, team);
}

/* ---- Whole rows that lie as far into a vector in shared memory as in global, with room around them ---- */

INLINE void vector_fetch(u8 *shared, struct spot any_byte)
{
    simt_copy_around(shared + any_byte.at / VECTOR_BYTES * VECTOR_BYTES, any_byte.address);
}

/* Starts to copy every vector that a row touches. Long rows are the crews'. In short ones a member keeps to
 * one vector and walks down, so that those of a sector are asked for together. Where a row has one fewer, its
 * last is copied twice. */
INLINE void fetch_around(const struct region *region, struct cargo cargo, u8 *shared, struct team team)
{
    u32 bytes = region->row.length * cargo.size, rows = region->rows;
    u32 slack = region_misalignment(region, cargo) % VECTOR_BYTES ? VECTOR_BYTES - cargo.size : 0;
    u32 vectors = (bytes + slack - 1) / VECTOR_BYTES + 1;
    u64 pitch = (u64)region->row_jump + bytes;
    u32 row_step = (u32)region->row_gap + bytes;
    if (vectors > team.size / 4) {
        struct crew crew = crew_of(vectors, team);
        UNROLL_BY(1)
        for (u32 row = crew.number; row < rows; row += crew.count) {
            struct spot spot = row_numbered(region, cargo, row).origin;
            u32 end = spot.at % VECTOR_BYTES + bytes;
            UNROLL_BY(1)
            for (u32 byte = crew.member * VECTOR_BYTES; byte < end; byte += crew.size * VECTOR_BYTES)
                simt_copy_around(shared + spot.at / VECTOR_BYTES * VECTOR_BYTES + byte, spot.address + byte);
        }
        return;
    }
    u32 down = team.size / vectors, row = team.member / vectors,
        byte = LEAST(team.member % vectors * VECTOR_BYTES, bytes - 1);
    struct spot spot = {region->address + byte + row * pitch, region->at + byte + row * row_step};
    row = row < down ? row : rows;
    if (region->plane.length == rows) {
        UNROLL_BY(2)
        for (; row < rows; row += down, spot.address += down * pitch, spot.at += down * row_step)
            vector_fetch(shared, spot);
    }
    UNROLL_BY(1)
    for (; row < rows; row += down, spot.address += down * pitch, spot.at += down * row_step) {
        u32 plane = wheel_turns(region->plane, row);
        struct spot in_plane = {spot.address + plane * (u64)region->plane_jump,
                                spot.at + plane * (u32)region->plane_gap};
        vector_fetch(shared, in_plane);
    }
}

#endif
