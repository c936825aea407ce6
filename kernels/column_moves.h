/* The source and the sink of the columns kernel. */
#ifndef SCAND_KERNELS_COLUMN_MOVES_H
#define SCAND_KERNELS_COLUMN_MOVES_H

#include "column_tile.h"
#include "region_deliver.h"
#include "region_fetch.h"

INLINE struct team block_team(void)
{
    struct team team = {simt_thread(), THREADS};
    return team;
}

/* Threads share out a tile's lines, or vectors of them. Each keeps to one at a time, and walks down. */
struct walker {
    u32 number, line, row, step;
};

INLINE struct walker walker_numbered(u32 number, u32 lines)
{
    struct walker walker = {number, number % lines, number / lines, GREATEST(THREADS / lines, 1)};
    return walker;
}

#define FOR_EACH_WALKER(name, lines, rows)                                                                  \
    UNROLL_BY(1)                                                                                            \
    for (struct walker name = walker_numbered(simt_thread(), lines); (name).row < LEAST((name).step, rows); \
         (name) = walker_numbered((name).number + THREADS, lines))

/* For an array that is no region. */
INLINE void move_lines(const struct columns_job *job, const struct column_tile *tile, enum tile_side side,
                       struct cargo cargo, u8 *shared)
{
    u32 lines = tile->lines, rows = tile->extents[BY_ROW];
    u64 pitch = (u64)job->sides[side].pitch;
    FOR_EACH_WALKER(walker, lines, rows) {
        struct tile_line line = tile_line_numbered(tile, walker.line);
        struct spot top = {line_address(job, tile, &job->sides[side], tile->addresses[side], line) +
                               tile->first_row * pitch,
                           line_at(job, tile, side, line)};
        UNROLL_BY(2)
        for (u32 row = walker.row; row < rows; row += walker.step) {
            struct spot spot = {top.address + row * pitch, top.at + row * (u32)row_step(job, side)};
            element_move(cargo, shared, spot);
        }
    }
}

/* ---- Fields. Their tiles are packed, and their lines are neighbours in the job too. ---- */

INLINE u64 row_address(const struct rows *rows, u64 line, u64 row)
{
    return array_address(&rows->lines, line) + row * (u64)rows->pitch;
}

INLINE void fetch_whole_vectors(const struct columns_job *job, const struct column_tile *tile,
                                const struct rows *array, u8 *shared, u32 size)
{
    u32 vector_lines = GREATEST(VECTOR_BYTES / size, 1), vectors = tile->lines / vector_lines;
    u32 rows = tile->extents[BY_ROW];
    FOR_EACH_WALKER(walker, vectors, rows) {
        u32 line = walker.line * vector_lines;
        u64 top = row_address(array, line_numbered(job, tile, 0, line), tile->first_row);
        UNROLL_BY(4)
        for (u32 row = walker.row; row < rows; row += walker.step)
            simt_copy_start(shared + (row * job->tile_lines + line) * size,
                            simt_global(top + row * (u64)array->pitch), VECTOR_BYTES);
    }
}

/* The tile has that field's bytes at `shared`, and then every `size`. */
INLINE void move_field(const struct columns_job *job, const struct column_tile *tile, struct fields_form form,
                       const struct field_array *field, u8 *shared, u32 size)
{
    u32 lines = tile->lines, rows = tile->extents[BY_ROW];
    FOR_EACH_WALKER(walker, lines, rows) {
        u32 line = walker.line, row = walker.row;
        struct field_walk walk = {
            shared + (row * job->tile_lines + line) * size,
            walker.step * job->tile_lines * size,
            (rows - row + walker.step - 1) / walker.step,
            row_address(&field->array, line_numbered(job, tile, 0, line), tile->first_row + row),
            row_address(&field->index, 0, tile->first_row + row),
            field->array.pitch * walker.step,
            field->index.pitch * walker.step,
            tile->first_row + row,
            walker.step,
            0};
        field_move(form, field, &walk, THREAD_ITEMS);
    }
}

INLINE void gather_fields(const struct columns_job *job, struct columns_shared *shared)
{
    struct fields_form form = INPUT_FORM(GATHER);
    UNROLL_BY(1)
    for (const struct field_array *field = INPUT_FIELDS(job); field < INPUT_FIELDS(job) + IN_FIELDS;
         field++) {
        u8 *plane = shared->bytes + field->at * TILE_ITEMS;
        if (field->array.moves_vectors)
            fetch_whole_vectors(job, &shared->tile, &field->array, plane, field->size);
        else
            move_field(job, &shared->tile, form, field, plane, field->size);
    }
}

INLINE void scatter_fields(const struct columns_job *job, struct columns_shared *shared)
{
    struct fields_form form = OUTPUT_FORM(out_t);
    UNROLL_BY(1)
    for (const struct field_array *field = OUTPUT_FIELDS(job); field < OUTPUT_FIELDS(job) + OUT_FIELDS;
         field++)
        move_field(job, &shared->tile, form, field,
                   outputs_of(shared) + job->layouts[TILE_OUT].origin + field->at, OUT_SIZE);
}

/* ---- The source and the sink ---- */

/* One thread calls it. The tiles of a level share the rows of a later one as these lie in memory. Loads that
 * hit the L2 cache take about equally long, so no look-back waits for a straggler. */
INLINE void source_prefetch(const struct columns_job *job, const struct column_tile *tile)
{
    const struct rows *in = &job->sides[TILE_IN];
    u32 height = job->runs * job->run_rows, strip = tile->number % job->strips % job->slab_strips;
    u64 row = tile->first_row + (u64)job->prefetch_levels * height;
    if (row + height >= job->end_row)
        return;
    u64 bytes = height * (u64)(in->pitch < 0 ? -in->pitch : in->pitch), share = bytes / job->slab_strips;
    u64 lowest = tile->addresses[TILE_IN] - tile->first_column * IN_SIZE +
                 (row + (in->pitch < 0 ? height - 1 : 0)) * (u64)in->pitch;
    prefetch_between(lowest + strip * share, lowest + (strip + 1) * share);
}

/* Every thread calls these two, and may then read any element. */
INLINE void source_start(const struct columns_job *job, struct columns_shared *shared)
{
    struct cargo cargo = {IN_SIZE, __alignof__(in_t), false, FORWARDS};
    struct region region = tile_region(job, shared, TILE_IN);
    if (IN_FIELDS)
        gather_fields(job, shared);
    else if (OUT_FIELDS && job->sides[TILE_IN].moves_vectors)
        fetch_whole_vectors(job, &shared->tile, &job->sides[TILE_IN], shared->bytes, IN_SIZE);
    else if (job->layouts[TILE_IN].is_region)
        fetch_around(&region, cargo, shared->bytes, block_team());
    else
        move_lines(job, &shared->tile, TILE_IN, cargo, shared->bytes);
}

INLINE void source_finish(void)
{
    simt_copies_wait();
    simt_sync_block();
}

/* Every thread calls it, once it has written its results. */
INLINE void sink_results(const struct columns_job *job, struct columns_shared *shared)
{
    simt_sync_block();
    struct cargo cargo = {OUT_SIZE, __alignof__(out_t), true, FORWARDS};
    struct region region = tile_region(job, shared, TILE_OUT);
    if (OUT_FIELDS)
        scatter_fields(job, shared);
    else if (!job->layouts[TILE_OUT].is_region)
        move_lines(job, &shared->tile, TILE_OUT, cargo, outputs_of(shared));
    else
        region_deliver(&region, outputs_of(shared), block_team(), OUT_SIZE, __alignof__(out_t),
                       IN_SIZE == OUT_SIZE && OUT_SIZE >= LEAST_SPREAD_SIZE ? SPREAD : FORWARDS);
}

#endif
