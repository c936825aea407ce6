/* A tile of the columns kernel, and how it comes in and goes out. */
#ifndef SCAND_KERNELS_COLUMN_TILE_H
#define SCAND_KERNELS_COLUMN_TILE_H

#include "fields.h"
#include "part.h"
#include "region.h"
#include "tile_states.h"

/* Other reduces take one pass over a run, and need no word of its heads. */
#if WRITES_SCAN || IS_EXACT
#define SCANS_RUNS 1
#else
#define SCANS_RUNS 0
#endif

enum {
    IN_SIZE = sizeof(in_t),
    OUT_SIZE = sizeof(out_t),
    IS_IN_PLACE = !WRITES_SCAN || IN_SIZE == OUT_SIZE,
    OUT_AT = HAS_PLANES    ? RESULT_PLANE
             : IS_IN_PLACE ? 0
                           : IN_SIZE,
    ITEM_BYTES = OUT_AT == IN_SIZE ? IN_SIZE + OUT_SIZE : IN_SIZE,
    THREADS = ITEM_BYTES <= 64 && sizeof(part_t) <= 32 ? 256
              : IS_EXACT && sizeof(acc_t) <= 64        ? 128
                                                       : 64,
    HELD_STATES = STATES_PER_THREAD(IN_SIZE, STATE_CELLS),
    /* With the parts that each thread has, four blocks to a multiprocessor of sm_90. */
    THREAD_BUDGET = 54 * 1024 / THREADS - (1 + HELD_STATES) * sizeof(part_t),
    MAX_CUT_ROWS = 63, /* one word has a bit for each row of a run, and for the one after */
    ROWS_THAT_FIT =
        IS_CUT && !SCANS_RUNS ? THREAD_BUDGET * 16 / (ITEM_BYTES * 16 + 1) : THREAD_BUDGET / ITEM_BYTES,
    THREAD_ITEMS = IS_CUT && SCANS_RUNS ? LEAST(ROWS_THAT_FIT, MAX_CUT_ROWS) : ROWS_THAT_FIT,
    TILE_ITEMS = THREADS * ((THREAD_ITEMS - 1) | 1),
    PLACES = TILE_ITEMS + (!HAS_PLANES && VECTOR_BYTES % IN_SIZE == 0 ? TILE_SLACK_BYTES / IN_SIZE : 0),
};

struct SIMT_ALIGNED(128) columns_shared {
    u8 bytes[PLACES * ITEM_BYTES + VECTOR_BYTES];
    part_t folds[THREADS];              /* for each run: of it and those above it in the tile */
    part_t held[HELD_STATES * THREADS]; /* other tiles' states */
    union {
        /* For each line: twice the distance to a state that is no total, plus 1 for a prefix. */
        u32 nearest[THREADS];
        /* Before that, where all lines have the same marks: a bit for each row, and slack. */
        u32 heads[IS_CUT ? TILE_ITEMS / 2 / 32 + 4 : 1];
    };
    u32 tile;
};

struct column_tile {
    u32 number, level;
    u64 first_line, first_row;
    u32 lines, rows;
    struct wheel slab; /* of lines */
    u32 origin;        /* the place of its first line's first row */
};

INLINE u64 row_address(const struct rows *rows, u64 line, u64 row)
{
    return array_address(&rows->lines, line) + row * (u64)rows->pitch;
}

INLINE u32 tile_slabs(struct column_tile tile)
{
    return wheel_turns(tile.slab, tile.lines);
}

/* How many places lie before the first of so many. */
INLINE u32 places_below(i32 step, u32 count)
{
    return step < 0 ? (count - 1) * (u32)-step : 0;
}

INLINE struct column_tile tile_numbered(const struct columns_job *job, u32 number)
{
    u32 level = number / job->strips, strip = number % job->strips, height = job->runs * job->run_rows;
    u64 span = GREATEST(job->width, (u64)job->tile_lines),
        into = (u64)(strip % job->slab_strips) * job->tile_lines;
    u64 first_line = job->first_line + strip / job->slab_strips * span + into;
    u64 first_row = job->first_row + (u64)level * height;
    u32 lines = (u32)LEAST(LEAST(job->end_line - first_line, span - into), (u64)job->tile_lines);
    struct column_tile tile = {number,
                               level,
                               first_line,
                               first_row,
                               lines,
                               (u32)LEAST(job->end_row - first_row, (u64)height),
                               wheel_of(job->width, 0, lines),
                               0};
    const struct tile_layout *layout = &job->layout;
    if (layout->mirrors_input) {
        u32 below = places_below(layout->line_step, tile.slab.length) +
                    places_below(layout->row_step, tile.rows) +
                    places_below(layout->slab_step, tile_slabs(tile));
        u32 first = (u32)row_address(&job->in, first_line, first_row);
        tile.origin = below + (first - below * IN_SIZE) % VECTOR_BYTES / IN_SIZE;
    }
    return tile;
}

/* That of its first row. */
INLINE u32 line_place(const struct columns_job *job, struct column_tile tile, u32 line)
{
    u32 slab = wheel_turns(tile.slab, line);
    return tile.origin + slab * (u32)job->layout.slab_step +
           (line - slab * tile.slab.length) * (u32)job->layout.line_step;
}

INLINE u8 *outputs_of(struct columns_shared *shared)
{
    return shared->bytes + PLACES * OUT_AT;
}

INLINE in_t input_at(const struct columns_shared *shared, u32 place)
{
#if HAS_PLANES
#define READ_PLANE(offset, T) element.at##offset = ((const T *)(shared->bytes + (offset)*TILE_ITEMS))[place];
    in_t element = {0};
    EACH_IN_FIELD(READ_PLANE)
    return element;
#else
    return ((const in_t *)shared->bytes)[place];
#endif
}

/* ---- An array's part of a tile, as a region ---- */

struct extent {
    u32 count;
    i64 stride;
    i32 step;
};

/* Turns it round if it runs down through shared memory. */
INLINE struct extent extent_of(struct region *region, u32 count, i64 stride, i32 step)
{
    struct extent extent = {count, step < 0 ? -stride : stride, step < 0 ? -step : step};
    if (step < 0) {
        region->address += (count - 1) * (u64)stride;
        region->at -= (count - 1) * (u32)extent.step;
    }
    return extent;
}

INLINE struct region tile_region(const struct columns_job *job, struct column_tile tile,
                                 const struct rows *rows, u32 size)
{
    const struct tile_layout *layout = &job->layout;
    struct region region;
    region.count = tile.lines * tile.rows;
    region.address = row_address(rows, tile.first_line, tile.first_row);
    region.at = tile.origin * size;
    struct extent across =
        extent_of(&region, tile.slab.length, rows->lines.layout.stride, layout->line_step * (i32)size);
    struct extent down = extent_of(&region, tile.rows, rows->pitch, layout->row_step * (i32)size);
    struct extent outer =
        extent_of(&region, tile_slabs(tile), rows->slab_pitch, layout->slab_step * (i32)size);
    struct extent inner = rows->is_transposed ? down : across, middle = rows->is_transposed ? across : down;
    UNROLL
    for (u32 merges = 0; merges < 2; merges++) {
        if (middle.stride != inner.count * inner.stride || middle.step != (i32)inner.count * inner.step)
            break;
        inner.count *= middle.count;
        middle = outer;
        outer.count = 1;
    }
    region.row = wheel_of(inner.count, 0, region.count);
    region.plane = wheel_of(middle.count, 0, region.count);
    region.stride = inner.stride;
    region.row_jump = middle.stride - inner.count * inner.stride;
    region.plane_jump = outer.stride - middle.count * middle.stride;
    region.step = inner.step;
    region.row_gap = middle.step - (i32)inner.count * inner.step;
    region.plane_gap = outer.step - (i32)middle.count * middle.step;
    return region;
}

/* For a layout that mirrors the input: copies every vector that a row touches, whole. */
INLINE void fetch_around(const struct region *region, u8 *shared)
{
    u32 bytes = region->row.length * IN_SIZE,
        vectors = (bytes + 2 * VECTOR_BYTES - 1 - IN_SIZE) / VECTOR_BYTES;
    u32 rows = region_rows(region), rows_at_once = GREATEST(THREADS / vectors, 1);
    u64 pitch = (u64)region->row_jump + bytes;
    u32 row_step = (u32)region->row_gap + bytes;
    if (rows == 1) {
        u32 end = (u32)region->address % VECTOR_BYTES + bytes;
        UNROLL_BY(4)
        for (u32 at = simt_thread() * VECTOR_BYTES; at < end; at += THREADS * VECTOR_BYTES)
            simt_copy_around(shared + region->at / VECTOR_BYTES * VECTOR_BYTES + at, region->address + at);
        return;
    }
    UNROLL_BY(1)
    for (u32 walker = simt_thread(); walker < vectors * rows_at_once; walker += THREADS) {
        /* Where a row has one vector fewer, its last is copied twice. */
        u32 row = walker / vectors, at = LEAST(walker % vectors * VECTOR_BYTES, bytes - 1);
        u64 address = region->address + at + row * pitch;
        at += region->at + row * row_step;
        if (rows <= region->plane.length) {
            UNROLL_BY(4)
            for (; row < rows;
                 row += rows_at_once, address += rows_at_once * pitch, at += rows_at_once * row_step)
                simt_copy_around(shared + at / VECTOR_BYTES * VECTOR_BYTES, address);
        }
        UNROLL_BY(1)
        for (; row < rows;
             row += rows_at_once, address += rows_at_once * pitch, at += rows_at_once * row_step) {
            u32 plane = wheel_turns(region->plane, row);
            simt_copy_around(shared + (at + plane * (u32)region->plane_gap) / VECTOR_BYTES * VECTOR_BYTES,
                             address + plane * (u64)region->plane_jump);
        }
    }
}

/* Rows of narrow elements that are not whole vectors: first those that they have, and then their ends. */
INLINE void deliver_rows(const struct region *region, const u8 *shared)
{
    enum { END_LANES = VECTOR_BYTES / LEAST(OUT_SIZE, 2) };
    u32 bytes = region->row.length * OUT_SIZE, vectors = bytes / VECTOR_BYTES, rows = region_rows(region);
    u32 row_step = (u32)region->row_gap + bytes, rows_at_once = THREADS / vectors;
    u64 pitch = (u64)region->row_jump + bytes;
    u32 row = simt_thread() / vectors, byte = simt_thread() % vectors * VECTOR_BYTES;
    u64 address = region->address + row * pitch;
    u32 at = region->at + row * row_step;
    UNROLL_BY(2)
    for (row = row < rows_at_once ? row : rows; row < rows;
         row += rows_at_once, address += rows_at_once * pitch, at += rows_at_once * row_step) {
        u32 into = byte + (0 - (u32)address) % VECTOR_BYTES;
        if (into + VECTOR_BYTES > bytes)
            continue;
        vector_word vector = vector_at(shared, at + into);
        simt_store_vector(address + into, vector.parts);
    }
    row = simt_thread() / END_LANES, byte = simt_thread() % END_LANES * OUT_SIZE;
    address = region->address + row * pitch;
    at = region->at + row * row_step;
    UNROLL_BY(2)
    for (; row < rows; row += THREADS / END_LANES, address += THREADS / END_LANES * pitch,
                       at += THREADS / END_LANES * row_step) {
        u32 last = bytes - OUT_SIZE - byte;
        if (byte < (0 - (u32)address) % VECTOR_BYTES)
            simt_copy_word(simt_global(address + byte), shared + at + byte, LEAST(OUT_SIZE, 2));
        if (byte < ((u32)address + bytes) % VECTOR_BYTES)
            simt_copy_word(simt_global(address + last), shared + at + last, LEAST(OUT_SIZE, 2));
    }
}

INLINE void deliver_region(const struct region *region, const u8 *shared)
{
    struct team block = {simt_thread(), THREADS};
    bool has_short_rows =
        region->row.length * OUT_SIZE <= THREADS * 2 && region_rows(region) <= region->plane.length;
    if (region_has_vectors(region, OUT_SIZE, __alignof__(out_t)) && region->stride > 0 && has_short_rows)
        deliver_rows(region, shared);
    else
        region_deliver(region, shared, block, OUT_SIZE, __alignof__(out_t));
}

/* ---- Packed tiles. A thread keeps to one piece of the row, a vector or an element, and walks down. ---- */

enum move { FETCH_VECTORS, FETCH_ELEMENTS, DELIVER_VECTORS, DELIVER_ELEMENTS };

INLINE void move_piece(enum move move, u8 *shared, u64 address)
{
    if (move == FETCH_VECTORS)
        simt_copy_start(shared, simt_global(address), VECTOR_BYTES);
    else if (move == FETCH_ELEMENTS)
        element_fetch(shared, address, IN_SIZE, __alignof__(in_t));
    else if (move == DELIVER_VECTORS)
        simt_copy_word(simt_global(address), shared, VECTOR_BYTES);
    else
        *(out_t *)simt_global(address) = *(const out_t *)shared;
}

INLINE void move_tile(const struct columns_job *job, struct column_tile tile, const struct rows *rows,
                      u8 *shared, enum move move, u32 size)
{
    u32 piece_lines = move == FETCH_VECTORS || move == DELIVER_VECTORS ? GREATEST(VECTOR_BYTES / size, 1) : 1;
    u32 pieces = tile.lines / piece_lines, rows_at_once = GREATEST(THREADS / pieces, 1);
    for (u32 walker = simt_thread(); walker < pieces * rows_at_once; walker += THREADS) {
        u32 line = walker % pieces * piece_lines, row = walker / pieces;
        u64 top = row_address(rows, tile.first_line + line, tile.first_row);
        UNROLL_BY(4)
        for (; row < tile.rows; row += rows_at_once)
            move_piece(move, shared + (row * job->tile_lines + line) * size, top + row * (u64)rows->pitch);
    }
}

/* The tile has that field's bytes at `shared`, and then every `size`. */
INLINE void move_field(const struct columns_job *job, struct column_tile tile, struct fields_form form,
                       const struct field_array *field, u8 *shared, u32 size)
{
    u32 rows_at_once = GREATEST(THREADS / tile.lines, 1);
    UNROLL_BY(1)
    for (u32 walker = simt_thread(); walker < tile.lines * LEAST(rows_at_once, tile.rows);
         walker += THREADS) {
        u32 line = walker % tile.lines, row = walker / tile.lines;
        struct field_walk walk = {shared + (row * job->tile_lines + line) * size,
                                  rows_at_once * job->tile_lines * size,
                                  (tile.rows - row + rows_at_once - 1) / rows_at_once,
                                  row_address(&field->array, tile.first_line + line, tile.first_row + row),
                                  row_address(&field->index, 0, tile.first_row + row),
                                  field->array.pitch * rows_at_once,
                                  field->index.pitch * rows_at_once,
                                  tile.first_row + row,
                                  rows_at_once,
                                  0};
        field_move(form, field, &walk, TILE_ITEMS / THREADS);
    }
}

INLINE void gather_fields(const struct columns_job *job, struct columns_shared *shared,
                          struct column_tile tile)
{
    struct fields_form form = INPUT_FORM(GATHER);
    UNROLL_BY(1)
    for (const struct field_array *field = INPUT_FIELDS(job); field < INPUT_FIELDS(job) + IN_FIELDS;
         field++) {
        u8 *plane = shared->bytes + field->at * TILE_ITEMS;
        if (field->array.moves_vectors)
            move_tile(job, tile, &field->array, plane, FETCH_VECTORS, field->size);
        else
            move_field(job, tile, form, field, plane, field->size);
    }
}

INLINE void scatter_fields(const struct columns_job *job, struct columns_shared *shared,
                           struct column_tile tile)
{
    struct fields_form form = OUTPUT_FORM(out_t);
    UNROLL_BY(1)
    for (const struct field_array *field = OUTPUT_FIELDS(job); field < OUTPUT_FIELDS(job) + OUT_FIELDS;
         field++)
        move_field(job, tile, form, field, outputs_of(shared) + field->at, OUT_SIZE);
}

/* ---- The source and the sink ---- */

/* Every thread calls these two, and may then read any element. */
INLINE void source_start(const struct columns_job *job, struct columns_shared *shared,
                         struct column_tile tile)
{
    if (IN_FIELDS) {
        gather_fields(job, shared, tile);
    } else if (job->in.moves_vectors) {
        move_tile(job, tile, &job->in, shared->bytes, FETCH_VECTORS, IN_SIZE);
    } else if (PLACES > TILE_ITEMS && job->layout.mirrors_input) {
        struct region region = tile_region(job, tile, &job->in, IN_SIZE);
        fetch_around(&region, shared->bytes);
    } else {
        move_tile(job, tile, &job->in, shared->bytes, FETCH_ELEMENTS, IN_SIZE);
    }
}

INLINE void source_finish(void)
{
    simt_copies_wait();
    simt_sync_block();
}

/* Every thread calls it, once it has written its results. */
INLINE void sink_results(const struct columns_job *job, struct columns_shared *shared,
                         struct column_tile tile)
{
    simt_sync_block();
    if (OUT_FIELDS) {
        scatter_fields(job, shared, tile);
    } else if (job->out.moves_vectors) {
        move_tile(job, tile, &job->out, outputs_of(shared), DELIVER_VECTORS, OUT_SIZE);
    } else if (job->out.is_region) {
        struct region region = tile_region(job, tile, &job->out, OUT_SIZE);
        deliver_region(&region, outputs_of(shared));
    } else {
        move_tile(job, tile, &job->out, outputs_of(shared), DELIVER_ELEMENTS, OUT_SIZE);
    }
}

#endif
