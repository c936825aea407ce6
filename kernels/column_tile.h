/* A tile of the columns kernel, and how it comes in and goes out. */
#ifndef SCAND_KERNELS_COLUMN_TILE_H
#define SCAND_KERNELS_COLUMN_TILE_H

#include "fields.h"
#include "part.h"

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
    /* With the two parts that each thread has, four blocks to a multiprocessor of sm_90. */
    THREAD_BUDGET = 54 * 1024 / THREADS - 2 * sizeof(part_t),
    MAX_CUT_ROWS = 63, /* one word has a bit for each row of a run, and for the one after */
    THREAD_ITEMS = IS_CUT ? LEAST(THREAD_BUDGET / ITEM_BYTES, MAX_CUT_ROWS) : THREAD_BUDGET / ITEM_BYTES,
    TILE_ITEMS = THREADS * ((THREAD_ITEMS - 1) | 1),
};

struct SIMT_ALIGNED(128) columns_shared {
    u8 bytes[TILE_ITEMS * ITEM_BYTES]; /* row after row, of tile_lines elements each */
    part_t folds[THREADS];             /* for each run: of it and those above it in the tile */
    part_t held[THREADS];              /* a state for each thread */
    /* For each line: twice the distance to a state that is no total, plus 1 for a prefix. */
    u32 nearest[THREADS];
    u32 tile;
};

struct column_tile {
    u32 number, level;
    u64 first_line, first_row;
    u32 lines, rows;
};

INLINE struct column_tile tile_numbered(const struct columns_job *job, u32 number)
{
    u32 level = number / job->strips, height = job->runs * job->run_rows;
    u64 first_line = job->first_line + (u64)(number % job->strips) * job->tile_lines;
    u64 first_row = job->first_row + (u64)level * height;
    struct column_tile tile = {number,
                               level,
                               first_line,
                               first_row,
                               (u32)LEAST(job->end_line - first_line, (u64)job->tile_lines),
                               (u32)LEAST(job->end_row - first_row, (u64)height)};
    return tile;
}

INLINE u8 *outputs_of(struct columns_shared *shared)
{
    return shared->bytes + TILE_ITEMS * OUT_AT;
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

/* ---- The source and the sink. A thread keeps to one piece of the row, a vector or an element, and walks
 * down. ---- */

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

INLINE u64 row_address(const struct rows *rows, u64 line, u64 row)
{
    return array_address(&rows->lines, line) + row * (u64)rows->pitch;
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

/* Every thread calls these two, and may then read any element. */
INLINE void source_start(const struct columns_job *job, struct columns_shared *shared,
                         struct column_tile tile)
{
    if (IN_FIELDS)
        gather_fields(job, shared, tile);
    else if (job->in.moves_vectors)
        move_tile(job, tile, &job->in, shared->bytes, FETCH_VECTORS, IN_SIZE);
    else
        move_tile(job, tile, &job->in, shared->bytes, FETCH_ELEMENTS, IN_SIZE);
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
    if (OUT_FIELDS)
        scatter_fields(job, shared, tile);
    else if (job->out.moves_vectors)
        move_tile(job, tile, &job->out, outputs_of(shared), DELIVER_VECTORS, OUT_SIZE);
    else
        move_tile(job, tile, &job->out, outputs_of(shared), DELIVER_ELEMENTS, OUT_SIZE);
}

#endif
