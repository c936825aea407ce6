/* The columns kernel: scans or reduces lines that lie side by side, moving whole rows of them at a time.
 *
 * A tile is some rows of some lines. Each line is cut into strands, and a thread scans one strand. Where
 * lines are longer than a tile, the tiles of a strip stand level below level, and each line has a look-back
 * of its own, like lookback.h's: here a convoy has as many tiles as a line has strands in one. The host
 * chooses the tile's proportions from the job's shape alone. */
#include "array.h"
#include "chain.h"
#include "prefix.h"

enum {
    IN_SIZE = sizeof(in_t),
    OUT_SIZE = sizeof(out_t),
    IS_IN_PLACE = !WRITES_SCAN || IN_SIZE == OUT_SIZE,
    ITEM_BYTES = IS_IN_PLACE ? IN_SIZE : IN_SIZE + OUT_SIZE,
    THREADS = ITEM_BYTES <= 64 && sizeof(part_t) <= 32 ? 256 : 64,
    /* With the two parts that each thread has, four blocks to a multiprocessor of sm_90. */
    THREAD_BUDGET = 54 * 1024 / THREADS - 2 * sizeof(part_t),
    TILE_ITEMS = THREADS * ((THREAD_BUDGET / ITEM_BYTES - 1) | 1),
};

struct SIMT_ALIGNED(128) columns_shared {
    u8 bytes[TILE_ITEMS * ITEM_BYTES]; /* row after row, of tile_lines elements each */
    part_t folds[THREADS];             /* for each strand: of it and those above it in the tile */
    part_t held[THREADS];              /* a state for each thread */
    /* For each line: twice the distance to a state that is no total, plus 1 for a prefix. */
    u32 nearest[THREADS];
    u32 tile;
};

struct tile {
    u32 number, level;
    u64 first_line, first_row;
    u32 lines, rows;
};

INLINE struct tile tile_numbered(const struct columns_job *job, u32 number)
{
    u32 level = number / job->strips, height = job->strands * job->strand_rows;
    u64 first_line = job->first_line + (u64)(number % job->strips) * job->tile_lines;
    u64 first_row = job->first_row + (u64)level * height;
    struct tile tile = {number,
                        level,
                        first_line,
                        first_row,
                        (u32)LEAST(job->end_line - first_line, (u64)job->tile_lines),
                        (u32)LEAST(job->end_row - first_row, (u64)height)};
    return tile;
}

INLINE u8 *outputs_of(struct columns_shared *shared)
{
    return shared->bytes + (IS_IN_PLACE ? 0 : TILE_ITEMS * IN_SIZE);
}

/* ---- Moving. A thread keeps to one piece of the row, a vector or an element, and walks down. ---- */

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

INLINE void move_tile(const struct columns_job *job, struct tile tile, const struct rows *rows, u8 *shared,
                      enum move move)
{
    u32 size = move <= FETCH_ELEMENTS ? IN_SIZE : OUT_SIZE;
    u32 piece_lines = move == FETCH_VECTORS || move == DELIVER_VECTORS ? GREATEST(VECTOR_BYTES / size, 1) : 1;
    u32 pieces = tile.lines / piece_lines, rows_at_once = GREATEST(THREADS / pieces, 1);
    for (u32 walker = simt_thread(); walker < pieces * rows_at_once; walker += THREADS) {
        u32 line = walker % pieces * piece_lines, row = walker / pieces;
        u64 top = array_address(&rows->lines, tile.first_line + line) + tile.first_row * (u64)rows->pitch;
        UNROLL_BY(4)
        for (; row < tile.rows; row += rows_at_once)
            move_piece(move, shared + (row * job->tile_lines + line) * size, top + row * (u64)rows->pitch);
    }
}

/* ---- One strand ---- */

struct strand {
    u32 line, number; /* within the tile, and within that line */
    u32 first_row, end_row;
};

INLINE struct strand strand_of(const struct columns_job *job, struct tile tile, u32 line, u32 number)
{
    u32 first_row = number * job->strand_rows;
    u32 end_row = line < tile.lines ? LEAST(first_row + job->strand_rows, tile.rows) : 0;
    struct strand strand = {line, number, first_row, end_row};
    return strand;
}

INLINE bool is_empty(struct strand strand)
{
    return strand.first_row >= strand.end_row;
}

INLINE part_t strand_item(const struct columns_job *job, const struct columns_shared *shared,
                          struct tile tile, u32 line, u32 row)
{
    return load(((const in_t *)shared->bytes)[row * job->tile_lines + line],
                job->first_index + (tile.first_row + row) * (u64)job->index_step);
}

INLINE void strand_write(const struct columns_job *job, struct columns_shared *shared, u32 line, u32 row,
                         part_t value)
{
    simt_keep_order(); /* this may overwrite input of another type, which compilers assume cannot happen */
    ((out_t *)outputs_of(shared))[row * job->tile_lines + line] = store(value);
}

enum { BATCH = sizeof(part_t) <= 16 ? 6 : 1 };

/* A strand's scan, as far as it has come. */
struct cursor {
    prefix_t prefix;
    part_t running, result;
};

/* Goes on over up to a batch of rows. All are read first, since the compiler cannot know that writing one
 * spares the next. */
INLINE void rows_scan(const struct columns_job *job, struct columns_shared *shared, struct tile tile,
                      u32 line, u32 first_row, u32 count, struct cursor *cursor, bool writes)
{
    part_t items[BATCH];
    UNROLL
    for (u32 i = 0; i < count; i++)
        items[i] = strand_item(job, shared, tile, line, first_row + i);
    UNROLL
    for (u32 i = 0; i < count; i++) {
        part_t before = cursor->result;
        cursor->running = combine(cursor->running, items[i]);
        cursor->result = running_result(&cursor->prefix, cursor->running);
        if (writes)
            strand_write(job, shared, line, first_row + i, job->exclusive ? before : cursor->result);
    }
}

/* Scans a strand that is not empty, and returns its last result. */
INLINE part_t strand_scan(const struct columns_job *job, struct columns_shared *shared, struct tile tile,
                          struct strand strand, prefix_t prefix, bool writes)
{
    u32 row = strand.first_row;
    part_t first = extend(running_start(&prefix), strand_item(job, shared, tile, strand.line, row));
    struct cursor cursor = {prefix, first, running_result(&prefix, first)};
    if (writes)
        strand_write(job, shared, strand.line, row, job->exclusive ? prefix.fold.value : cursor.result);
    UNROLL_BY(1)
    for (row++; row + BATCH <= strand.end_row; row += BATCH)
        rows_scan(job, shared, tile, strand.line, row, BATCH, &cursor, writes);
    UNROLL_BY(1)
    for (; row < strand.end_row; row++)
        rows_scan(job, shared, tile, strand.line, row, 1, &cursor, writes);
    return cursor.result;
}

/* The thread that owns a line's last element writes the total, and so gives it that element's bits. */
INLINE void strand_finish(const struct columns_job *job, struct columns_shared *shared, struct tile tile,
                          struct strand strand, prefix_t prefix)
{
    bool ends_line = tile.first_row + strand.end_row == job->line_length;
    if (is_empty(strand) || !(WRITES_SCAN || ends_line))
        return;
    part_t total = strand_scan(job, shared, tile, strand, prefix, WRITES_SCAN);
    if (ends_line && job->totals.address)
        *(out_t *)array_element(&job->totals, tile.first_line + strand.line) = store(total);
}

/* ---- Linking strands. There is a thread for each, and every thread must make these calls. ---- */

/* Leaves in shared->folds the scan of each line's strands. */
INLINE void fold_strands(const struct columns_job *job, struct columns_shared *shared, struct tile tile,
                         struct strand strand)
{
    part_t fold =
        is_empty(strand) ? identity() : strand_scan(job, shared, tile, strand, prefix_none(), false);
    shared->folds[simt_thread()] = fold;
    simt_sync_block();
#if IS_NESTED /* from left to right: see prefix.h */
    fold = shared->folds[strand.line];
    UNROLL_BY(4)
    for (u32 number = 1; number <= strand.number; number++)
        fold = combine(fold, shared->folds[number * job->tile_lines + strand.line]);
    simt_sync_block();
    shared->folds[simt_thread()] = fold;
    simt_sync_block();
#else
    for (u32 distance = 1; distance < job->strands; distance *= 2) {
        if (strand.number >= distance)
            fold = combine(shared->folds[simt_thread() - distance * job->tile_lines], fold);
        simt_sync_block();
        shared->folds[simt_thread()] = fold;
        simt_sync_block();
    }
#endif
}

INLINE u32 tile_slot(const struct columns_job *job, u32 tile, u32 line)
{
    return tile * job->tile_lines + line;
}

/* A convoy's last tile has no need to publish its own total, so its slot holds the convoy's states. */
INLINE u32 convoy_slot(const struct columns_job *job, struct tile tile, u32 convoy, u32 line)
{
    u32 level = (convoy + 1) * job->strands - 1;
    return tile_slot(job, tile.number - (tile.level - level) * job->strips, line);
}

INLINE bool is_leader(struct tile tile, struct strand strand)
{
    return strand.number == 0 && strand.line < tile.lines;
}

/* Gives each line's leader the fold of the tiles above this one in its convoy. */
INLINE maybe fold_of_convoy(const struct columns_job *job, struct columns_shared *shared, struct tile tile,
                            struct strand strand)
{
    u32 place = tile.level % job->strands;
    if (place == 0)
        return nothing();
    if (strand.line < tile.lines && strand.number < place) {
        u32 slot = tile_slot(job, tile.number - (place - strand.number) * job->strips, strand.line);
        shared->held[simt_thread()] = state_await(&job->chain, slot);
    }
    simt_sync_block();
    if (!is_leader(tile, strand))
        return nothing();
    part_t fold = shared->held[strand.line];
    UNROLL_BY(4)
    for (u32 i = 1; i < place; i++)
        fold = combine(fold, shared->held[i * job->tile_lines + strand.line]);
    return just(fold);
}

/* Gives each line's leader the fold of the convoys above this one, which is not convoy 0. */
INLINE part_t fold_of_convoys(const struct columns_job *job, struct columns_shared *shared, struct tile tile,
                              struct strand strand)
{
    enum { NONE_IN_REACH = 2 * THREADS };
    u32 convoy = tile.level / job->strands, nearest = NONE_IN_REACH;
    for (;;) {
        if (is_leader(tile, strand))
            shared->nearest[strand.line] = NONE_IN_REACH;
        if (!simt_sync_block_any(is_leader(tile, strand) && nearest % 2 == 0))
            break;
        if (strand.line < tile.lines && strand.number < LEAST(convoy, job->strands)) {
            struct sighting seen =
                state_sight(&job->chain, convoy_slot(job, tile, convoy - 1 - strand.number, strand.line));
            shared->held[simt_thread()] = seen.value;
            if (seen.state != STATE_TOTAL)
                simt_lower_shared(&shared->nearest[strand.line],
                                  2 * strand.number + (seen.state == STATE_PREFIX));
        }
        simt_sync_block();
        if (is_leader(tile, strand))
            nearest = shared->nearest[strand.line];
    }
    if (!is_leader(tile, strand))
        return identity();

    const part_t *held = shared->held + strand.line;
    part_t prefix = held[nearest / 2 * job->tile_lines];
    for (u32 distance = nearest / 2; distance > 0; distance--)
        prefix = combine(prefix, held[(distance - 1) * job->tile_lines]);
    return prefix;
}

/* Finds what each strand goes on from. Returns false if the tile has no results, and so no use for that. */
INLINE bool link_strands(const struct columns_job *job, struct columns_shared *shared, struct tile tile,
                         struct strand strand, prefix_t *prefix)
{
    fold_strands(job, shared, tile, strand);
    u32 slot = tile_slot(job, tile.number, strand.line);
    bool is_lowest = tile.first_row + tile.rows == job->end_row;
    bool has_results = WRITES_SCAN || (is_lowest && job->end_row == job->line_length);
    bool ends_convoy = (tile.level + 1) % job->strands == 0, in_first_convoy = tile.level < job->strands;
    bool publishes = is_leader(tile, strand) && !is_lowest;
    part_t total = shared->folds[(job->strands - 1) * job->tile_lines + strand.line];
    if (publishes && !ends_convoy)
        state_publish(&job->chain, slot, STATE_TOTAL, total);
    if (!has_results && !ends_convoy)
        return false;

    maybe in_convoy = fold_of_convoy(job, shared, tile, strand), earlier = start_from(&job->init);
    total = extend(in_convoy, total);
    if (publishes && ends_convoy && !in_first_convoy)
        state_publish(&job->chain, slot, STATE_TOTAL, total);
    u64 line_in_box = tile.first_line - job->first_line + strand.line;
    if (!in_first_convoy)
        earlier = just(fold_of_convoys(job, shared, tile, strand));
    else if (job->first_row > 0 && is_leader(tile, strand))
        earlier = just(((const part_t *)simt_global(job->relay_in))[line_in_box]);
    if (publishes && ends_convoy)
        state_publish(&job->chain, slot, STATE_PREFIX, extend(earlier, total));
    if (is_leader(tile, strand) && is_lowest && job->end_row < job->line_length)
        ((part_t *)simt_global(job->relay_out))[line_in_box] = extend(earlier, total);
    if (!has_results)
        return false;

    /* Only leaders know the two folds, but all know whether there are any. */
    part_t *held = shared->held + strand.line;
    if (is_leader(tile, strand)) {
        held[0] = in_convoy.value;
        held[job->tile_lines] = earlier.value;
    }
    simt_sync_block();
    maybe strands = strand.number ? just(shared->folds[simt_thread() - job->tile_lines]) : nothing();
    in_convoy = tile.level % job->strands ? just(held[0]) : nothing();
    if (job->first_row > 0 || !in_first_convoy)
        earlier = just(held[job->tile_lines]);
    *prefix = prefix_after(LEVEL_THREADS, strands, prefix_none());
    *prefix = prefix_after(LEVEL_CONVOYS, earlier, prefix_after(LEVEL_TILES, in_convoy, *prefix));
    return true;
}

/* ---- A tile ---- */

INLINE void run_tile(const struct columns_job *job, struct columns_shared *shared, struct tile tile)
{
    if (job->in.moves_vectors)
        move_tile(job, tile, &job->in, shared->bytes, FETCH_VECTORS);
    else
        move_tile(job, tile, &job->in, shared->bytes, FETCH_ELEMENTS);
    simt_copies_wait();
    simt_sync_block();

    /* Lines of one strand need no linking, and a thread may have several. */
    bool is_linked = job->strand_rows < job->line_length;
    prefix_t prefix = prefix_after(LEVEL_CONVOYS, start_from(&job->init), prefix_none());
    struct strand strand =
        strand_of(job, tile, simt_thread() % job->tile_lines, simt_thread() / job->tile_lines);
    if (is_linked && !link_strands(job, shared, tile, strand, &prefix))
        return;
    for (; strand.line < tile.lines; strand.line += THREADS)
        strand_finish(job, shared, tile, strand, prefix);
    if (!WRITES_SCAN)
        return;

    simt_sync_block();
    if (job->out.moves_vectors)
        move_tile(job, tile, &job->out, outputs_of(shared), DELIVER_VECTORS);
    else
        move_tile(job, tile, &job->out, outputs_of(shared), DELIVER_ELEMENTS);
}

INLINE void run_columns(const struct columns_job *job, struct columns_shared *shared)
{
    for (;;) {
        if (simt_thread() == 0)
            shared->tile = take_ticket(&job->chain);
        simt_sync_block();
        u32 number = shared->tile;
        if (number >= job->chain.tiles)
            return;
        run_tile(job, shared, tile_numbered(job, number));
        if (!blocks_repeat(&job->chain))
            return;
        simt_sync_block();
    }
}

SIMT_KERNEL(columns, run_columns, struct columns_job, struct columns_shared, THREADS, TILE_ITEMS, STATE_CELLS)
