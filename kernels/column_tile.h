/* A tile of the columns kernel: which it is, and where its elements lie. */
#ifndef SCAND_KERNELS_COLUMN_TILE_H
#define SCAND_KERNELS_COLUMN_TILE_H

#include "fields.h"
#include "region.h"
#include "tile_states.h"

enum {
    IN_SIZE = sizeof(in_t),
    OUT_SIZE = sizeof(out_t),
    ITEM_BYTES = HAS_PLANES                           ? PLANES_SIZE
                 : WRITES_SCAN && IN_SIZE != OUT_SIZE ? IN_SIZE + OUT_SIZE
                                                      : IN_SIZE,
    THREADS = ITEM_BYTES <= 64 && sizeof(part_t) <= 32 ? 256
              : IS_EXACT && sizeof(acc_t) <= 64        ? 128
                                                       : 64,
    /* With what else each thread has, four blocks to a multiprocessor of sm_90. */
    THREAD_BUDGET = 55 * 1024 / THREADS - 2 * sizeof(part_t) - (1 + IS_CUT) * sizeof(u32),
    ITEMS_THAT_FIT = 8 * THREAD_BUDGET / (8 * ITEM_BYTES + IS_CUT),
    MAX_EXACT_CUT_ROWS = 63, /* one word has a bit for each row of a run, and for the one after */
    THREAD_ITEMS = IS_EXACT && IS_CUT ? LEAST(ITEMS_THAT_FIT, MAX_EXACT_CUT_ROWS) : ITEMS_THAT_FIT,
    TILE_ITEMS = THREADS * THREAD_ITEMS,
    HEAD_WORDS = IS_CUT ? THREAD_ITEMS / 32 + 1 : 0,
};

struct column_tile {
    u32 number, level;
    u64 first_slab, first_column, first_row;
    u32 extents[DIMENSIONS], lines;
    u32 reciprocal; /* of its width, as a wheel has it */
    u32 loads;      /* that are still to come. They are taken from the last to the first */
    u32 shift;      /* for its layouts' masks */
    bool is_full;   /* whether it is as large as the box's first */
    bool follows_strip, precedes_strip, is_lowest; /* in the box */
    u64 addresses[TILE_SIDES], marks, totals;      /* of its first line, at row 0 */
};

struct SIMT_ALIGNED(128) columns_shared {
    /* Elements from the start, and other tiles' states from the end. */
    u8 bytes[TILE_ITEMS * ITEM_BYTES + TILE_SLACK_BYTES + THREADS * sizeof(part_t)];
    part_t folds[THREADS]; /* for each run: of it and those above it in the tile */
    u32 nearest[THREADS];  /* for each line: twice the distance to a state that is no total, plus 1 for a
                              prefix */
    u32 heads[THREADS * HEAD_WORDS +
              2]; /* a bit for each row, if lines share their marks; else for each run's */
    struct column_tile tile;
    struct region regions[TILE_SIDES]; /* from the tile's first element, before any shift */
};

/* ---- Describing a tile. One thread does it, since for all to would cost as much as a reduce. ---- */

/* Among all the job's. */
INLINE u64 line_numbered(const struct columns_job *job, const struct column_tile *tile, u32 slab, u32 column)
{
    return (tile->first_slab + slab) * job->width + tile->first_column + column;
}

INLINE u64 tile_address(const struct columns_job *job, const struct column_tile *tile,
                        const struct rows *array)
{
    return array->lines.layout.wrap_count > 1
               ? array_address(&array->lines, line_numbered(job, tile, 0, 0))
               : array->lines.address + tile->first_slab * (u64)array->slab_pitch +
                     tile->first_column * (u64)array->lines.layout.stride;
}

/* Of the tile that begins so far into the box. */
INLINE void find_extents(const struct columns_job *job, u64 column, u64 row, u64 slab, u32 *extents)
{
    extents[BY_LINE] = (u32)LEAST(job->box_width - column, (u64)(job->strip_width + job->halo));
    extents[BY_ROW] = (u32)LEAST(job->end_row - job->first_row - row, (u64)(job->runs * job->run_rows));
    extents[BY_SLAB] = (u32)LEAST(job->box_slabs - slab, (u64)job->tile_slabs);
}

INLINE void describe_tile(const struct columns_job *job, struct column_tile *tile, u32 number)
{
    tile->number = number;
    if (number >= job->states.tiles)
        return;
    u32 level = number / job->strips, strip = number % job->strips, height = job->runs * job->run_rows;
    u64 slab = (u64)(strip / job->slab_strips) * job->tile_slabs,
        column = (u64)(strip % job->slab_strips) * job->strip_width, row = (u64)level * job->loads * height,
        rows_left = job->end_row - job->first_row - row;
    tile->is_lowest = rows_left <= job->loads * height;
    tile->loads = !TAKES_LOADS ? 0 : tile->is_lowest ? ((u32)rows_left - 1) / height : job->loads - 1;
    row += tile->loads * height;

    u32 full[DIMENSIONS], *extents = tile->extents;
    find_extents(job, 0, 0, 0, full);
    find_extents(job, column, row, slab, extents);
    tile->lines = extents[BY_LINE] * extents[BY_SLAB];
    tile->is_full = tile->lines == full[BY_LINE] * full[BY_SLAB] && extents[BY_ROW] == full[BY_ROW];
    tile->reciprocal = ~0U / extents[BY_LINE];
    tile->follows_strip = column > 0;
    tile->precedes_strip = column + extents[BY_LINE] < job->box_width;
    tile->level = level;
    tile->first_slab = job->first_slab + slab;
    tile->first_column = job->first_column + column;
    tile->first_row = job->first_row + row;

    tile->addresses[TILE_IN] = tile_address(job, tile, &job->sides[TILE_IN]);
    tile->shift = (u32)(tile->addresses[TILE_IN] + tile->first_row * (u64)job->sides[TILE_IN].pitch) -
                  job->layouts[TILE_IN].origin;
    if (IS_CUT)
        tile->marks = tile_address(job, tile, &job->marks);
}

/* What its input's fetch need not wait for. */
INLINE void describe_outputs(const struct columns_job *job, struct column_tile *tile)
{
    if (WRITES_SCAN)
        tile->addresses[TILE_OUT] = tile_address(job, tile, &job->sides[TILE_OUT]);
    if (HAS_TOTALS)
        tile->totals = tile_address(job, tile, &job->totals);
}

INLINE u32 extent_count(struct extent extent, const u32 *extents)
{
    u32 count = 1;
    UNROLL
    for (u32 i = 0; i < DIMENSIONS; i++)
        count *= extent.dimensions >> i & 1 ? extents[i] : 1;
    return count;
}

INLINE struct region region_of(const struct columns_job *job, enum tile_side side, const u32 *extents)
{
    const struct tile_layout *layout = &job->layouts[side];
    const struct rows *array = &job->sides[side];
    i64 strides[DIMENSIONS] = {array->lines.layout.stride, array->pitch, array->slab_pitch};
    struct spot first = {0, layout->origin};
    UNROLL
    for (u32 i = 0; i < DIMENSIONS; i++) {
        u32 backwards = layout->steps[i] < 0 ? extents[i] - 1 : 0;
        first.address += backwards * (u64)strides[i];
        first.at += backwards * (u32)layout->steps[i];
    }
    struct extent inner = layout->extents[0], middle = layout->extents[1], outer = layout->extents[2];
    u32 length = extent_count(inner, extents), height = extent_count(middle, extents),
        rows = height * extent_count(outer, extents);
    struct region region = {length * rows,
                            rows,
                            {length, 0, side == TILE_OUT ? ~0U / length : 0},
                            {height, 0, rows > height ? ~0U / height : 0},
                            first.address,
                            inner.stride,
                            middle.stride - length * inner.stride,
                            outer.stride - height * middle.stride,
                            first.at,
                            inner.step,
                            middle.step - (i32)length * inner.step,
                            outer.step - (i32)height * middle.step,
                            false,
                            false};
    return region;
}

/* Every thread calls it, and a block barrier must follow. Two warps after the first see to a side each. */
INLINE void describe_regions(const struct columns_job *job, struct columns_shared *shared, const u32 *extents)
{
    if (simt_thread() == WARP_SIZE)
        shared->regions[TILE_IN] = region_of(job, TILE_IN, extents);
    if (WRITES_SCAN && simt_thread() == THREADS - WARP_SIZE)
        shared->regions[TILE_OUT] = region_of(job, TILE_OUT, extents);
}

/* Every thread calls it. Most tiles are full, so the regions do not wait for the ticket. Returns false if
 * there is no tile left. */
INLINE bool take_tile(const struct columns_job *job, struct columns_shared *shared)
{
    u32 full[DIMENSIONS];
    bool are_independent = job->states.tiles == job->strips && !blocks_repeat(&job->states);
    if (simt_thread() == 0)
        describe_tile(job, &shared->tile, are_independent ? simt_block() : take_ticket(&job->states));
    find_extents(job, 0, 0, 0, full);
    describe_regions(job, shared, full);
    simt_sync_block();
    if (shared->tile.number >= job->states.tiles)
        return false;
    if (!shared->tile.is_full) {
        describe_regions(job, shared, shared->tile.extents);
        simt_sync_block();
    }
    return true;
}

/* Every thread calls it, to move a reduce's tile up by a load. */
INLINE void take_next_load(const struct columns_job *job, struct columns_shared *shared)
{
    struct column_tile *tile = &shared->tile;
    u32 height = job->runs * job->run_rows,
        extents[DIMENSIONS] = {tile->extents[BY_LINE], height, tile->extents[BY_SLAB]};
    bool was_short = tile->extents[BY_ROW] < height;
    simt_sync_block();
    if (was_short)
        describe_regions(job, shared, extents);
    if (simt_thread() == 0) {
        tile->loads--;
        tile->first_row -= height;
        tile->extents[BY_ROW] = height;
        tile->shift -= height * (u32)job->sides[TILE_IN].pitch;
    }
    simt_sync_block();
}

INLINE struct region tile_region(const struct columns_job *job, const struct columns_shared *shared,
                                 enum tile_side side)
{
    const struct column_tile *tile = &shared->tile;
    struct region region = shared->regions[side];
    region.row.phase = region.plane.phase = 0; /* for the compiler to know */
    region.address += tile->addresses[side] + tile->first_row * (u64)job->sides[side].pitch;
    region.at += tile->shift & job->layouts[side].shift_mask;
    region.skips_head = job->halo && tile->follows_strip;
    region.skips_tail = job->halo && tile->precedes_strip;
    return region;
}

/* ---- A line of a tile ---- */

struct tile_line {
    u32 slab, column;
};

INLINE struct tile_line tile_line_numbered(const struct column_tile *tile, u32 number)
{
    u32 slab = simt_high_product(number + 1, tile->reciprocal);
    struct tile_line line = {slab, number - slab * tile->extents[BY_LINE]};
    return line;
}

/* At row 0, where the tile's first line has that address. */
INLINE u64 line_address(const struct columns_job *job, const struct column_tile *tile,
                        const struct rows *array, u64 first, struct tile_line line)
{
    return array->is_region
               ? first + line.slab * (u64)array->slab_pitch + line.column * (u64)array->lines.layout.stride
               : array_address(&array->lines, line_numbered(job, tile, line.slab, line.column));
}

/* In shared memory, at the tile's first row. */
INLINE u32 line_at(const struct columns_job *job, const struct column_tile *tile, enum tile_side side,
                   struct tile_line line)
{
    const struct tile_layout *layout = &job->layouts[side];
    return layout->origin + (tile->shift & layout->shift_mask) + line.slab * (u32)layout->steps[BY_SLAB] +
           line.column * (u32)layout->steps[BY_LINE];
}

INLINE i32 row_step(const struct columns_job *job, enum tile_side side)
{
    return job->layouts[side].steps[BY_ROW];
}

/* With planes, `at` is as many bytes into the tile as the element's place. */
INLINE element_t input_at(const struct columns_shared *shared, const u8 *at)
{
#if HAS_PLANES
#define READ_PLANE(offset, T) \
    element.at##offset = ((const T *)(shared->bytes + (offset)*TILE_ITEMS))[at - shared->bytes];
    in_t element = {0};
    EACH_IN_FIELD(READ_PLANE)
    return element;
#else
    (void)shared;
    return *(const in_t *)at;
#endif
}

INLINE u8 *outputs_of(struct columns_shared *shared)
{
    return shared->bytes + RESULT_PLANE * TILE_ITEMS;
}

#endif
