/* The columns kernel: scans or reduces lines that lie side by side, moving whole rows of them at a time.
 *
 * A tile is some rows of some lines. Each line is cut into strands, and a thread scans one strand. Where
 * lines are longer than a tile, the tiles of a strip stand level below level, and each line has a look-back
 * of its own, ordered as lookback.h's is. The host chooses the tile's proportions from the job's shape alone.
 */
#include "array.h"
#include "chain.h"

enum {
    THREADS = 256,
    TILE_BUDGET = 43 * 1024, /* with the states held, four blocks to a multiprocessor of sm_90 */
    IN_SIZE = sizeof(in_t),
    OUT_SIZE = sizeof(out_t),
    IS_IN_PLACE = !WRITES_SCAN || IN_SIZE == OUT_SIZE,
    ITEM_BYTES = IS_IN_PLACE ? IN_SIZE : IN_SIZE + OUT_SIZE,
    TILE_ITEMS = THREADS * ((TILE_BUDGET / THREADS / ITEM_BYTES - 1) | 1),
    MAX_WINDOWS = sizeof(part_t) <= 8 ? 4 : 2,
};

struct SIMT_ALIGNED(128) columns_shared {
    u8 bytes[TILE_ITEMS * ITEM_BYTES]; /* row after row, of tile_lines elements each */
    part_t folds[THREADS];             /* for each strand: of it and those above it in the tile */
    part_t held[MAX_WINDOWS * THREADS];
    u32 nearest[THREADS]; /* for each line: twice the distance to a state that is no total, plus 1 for a
                             prefix */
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

/* ---- Moving. A thread keeps to one piece of the row, be that a vector or an element, and walks down. ----
 */

typedef struct SIMT_ALIGNED(VECTOR_BYTES) {
    u32 words[VECTOR_BYTES / 4];
} vector;

enum move { FETCH_VECTORS, FETCH_ELEMENTS, DELIVER_VECTORS, DELIVER_ELEMENTS };

INLINE void move_piece(enum move move, u8 *shared, u64 address)
{
    if (move == FETCH_VECTORS)
        simt_copy_start(shared, simt_global(address), VECTOR_BYTES);
    else if (move == FETCH_ELEMENTS)
        element_fetch(shared, address, IN_SIZE, __alignof__(in_t));
    else if (move == DELIVER_VECTORS)
        *(vector *)simt_global(address) = *(const vector *)shared;
    else
        *(out_t *)simt_global(address) = *(const out_t *)shared;
}

INLINE void move_tile(const struct columns_job *job, struct tile tile, const struct rows *rows, u8 *shared,
                      enum move move)
{
    u32 size = move <= FETCH_ELEMENTS ? IN_SIZE : OUT_SIZE;
    u32 piece_lines = move == FETCH_VECTORS || move == DELIVER_VECTORS ? VECTOR_BYTES / size : 1;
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

/* Goes on from `start` over a strand that is not empty, and returns where that ends. Rows are read a batch
 * ahead, since the compiler cannot know that writing one spares the next. */
INLINE part_t strand_scan(const struct columns_job *job, struct columns_shared *shared, struct tile tile,
                          struct strand strand, maybe start, bool writes)
{
    enum { BATCH = 6 };
    out_t *outputs = (out_t *)outputs_of(shared) + strand.line;
    u32 row = strand.first_row, step = job->tile_lines;
    part_t running = extend(start, strand_item(job, shared, tile, strand.line, row));
    simt_keep_order();
    if (writes)
        outputs[row * step] = store(job->exclusive ? start.value : running);

    UNROLL_BY(1)
    for (row++; row < strand.end_row; row += BATCH) {
        part_t items[BATCH];
        UNROLL
        for (u32 i = 0; i < BATCH; i++)
            items[i] = strand_item(job, shared, tile, strand.line, LEAST(row + i, strand.end_row - 1));
        simt_keep_order(); /* an output may overwrite input of another type */
        UNROLL
        for (u32 i = 0; i < BATCH; i++) {
            if (row + i >= strand.end_row)
                break;
            part_t before = running;
            running = combine(running, items[i]);
            if (writes)
                outputs[(row + i) * step] = store(job->exclusive ? before : running);
        }
    }
    return running;
}

/* The thread that owns a line's last element writes the total, and so gives it that element's bits. */
INLINE void strand_finish(const struct columns_job *job, struct columns_shared *shared, struct tile tile,
                          struct strand strand, maybe start)
{
    bool ends_line = tile.first_row + strand.end_row == job->line_length;
    if (is_empty(strand) || !(WRITES_SCAN || ends_line))
        return;
    part_t total = strand_scan(job, shared, tile, strand, start, WRITES_SCAN);
    if (ends_line && job->totals.address)
        *(out_t *)array_element(&job->totals, tile.first_line + strand.line) = store(total);
}

/* ---- Linking strands. There is a thread for each, and every thread must make these calls. ---- */

/* Leaves in shared->folds the scan of each line's strands. */
INLINE void fold_strands(const struct columns_job *job, struct columns_shared *shared, struct tile tile,
                         struct strand strand)
{
    part_t fold = is_empty(strand) ? identity() : strand_scan(job, shared, tile, strand, nothing(), false);
    shared->folds[simt_thread()] = fold;
    simt_sync_block();
    for (u32 distance = 1; distance < job->strands; distance *= 2) {
        if (strand.number >= distance)
            fold = combine(shared->folds[simt_thread() - distance * job->tile_lines], fold);
        simt_sync_block();
        shared->folds[simt_thread()] = fold;
        simt_sync_block();
    }
}

INLINE u32 state_slot(const struct columns_job *job, u32 tile, u32 line)
{
    return tile * job->tile_lines + line;
}

/* A line's threads share the reading of its states, as far up as level 0. */
INLINE void hold_states(const struct columns_job *job, struct columns_shared *shared, struct tile tile,
                        struct strand strand)
{
    struct sighting seen[MAX_WINDOWS];
    UNROLL
    for (u32 window = 0; window < MAX_WINDOWS; window++) {
        u32 levels = LEAST(window * job->strands + strand.number + 1, tile.level);
        seen[window].state = STATE_TOTAL;
        if (window < job->windows)
            seen[window] =
                state_sight(&job->chain, state_slot(job, tile.number - levels * job->strips, strand.line));
    }
    u32 nearest = ~0U;
    UNROLL
    for (u32 window = 0; window < MAX_WINDOWS; window++) {
        u32 distance = window * job->strands + strand.number;
        if (window < job->windows)
            shared->held[distance * job->tile_lines + strand.line] = seen[window].value;
        if (seen[window].state != STATE_TOTAL)
            nearest = LEAST(nearest, 2 * distance + (seen[window].state == STATE_PREFIX));
    }
    simt_lower_shared(&shared->nearest[strand.line], nearest);
}

/* Gives each line's leader the fold of the tiles above this one. */
INLINE part_t look_up(const struct columns_job *job, struct columns_shared *shared, struct tile tile,
                      struct strand strand, bool is_leader)
{
    enum { NONE_IN_REACH = 4 * MAX_WINDOWS * THREADS };
    u32 nearest = NONE_IN_REACH;
    for (bool is_waiting = is_leader;; is_waiting = is_leader && nearest % 2 == 0) {
        if (is_leader)
            shared->nearest[strand.line] = NONE_IN_REACH;
        if (!simt_sync_block_any(is_waiting))
            break;
        if (strand.line < tile.lines && strand.number < job->strands)
            hold_states(job, shared, tile, strand);
        simt_sync_block();
        if (is_leader)
            nearest = shared->nearest[strand.line];
    }
    if (!is_leader)
        return identity();

    const part_t *held = shared->held + strand.line;
    part_t prefix = held[nearest / 2 * job->tile_lines];
    UNROLL_BY(4)
    for (u32 distance = nearest / 2; distance > 0; distance--)
        prefix = combine(prefix, held[(distance - 1) * job->tile_lines]);
    return prefix;
}

/* Finds what each strand goes on from. Returns false if the tile has no results, and so no use for that. */
INLINE bool link_strands(const struct columns_job *job, struct columns_shared *shared, struct tile tile,
                         struct strand strand, maybe *start)
{
    fold_strands(job, shared, tile, strand);
    bool is_leader = strand.number == 0 && strand.line < tile.lines;
    bool is_lowest = tile.first_row + tile.rows == job->end_row,
         ends_lines = is_lowest && job->end_row == job->line_length;
    part_t total = shared->folds[(job->strands - 1) * job->tile_lines + strand.line];
    part_t *relay = (part_t *)simt_global(job->relay) + (tile.first_line - job->first_line) + strand.line;
    u32 slot = state_slot(job, tile.number, strand.line);

    maybe prefix = start_from(&job->init);
    if (tile.level == 0 && job->first_row > 0 && is_leader)
        prefix = just(*relay);
    if (tile.level > 0) {
        if (is_leader && !is_lowest)
            state_publish(&job->chain, slot, STATE_TOTAL, total);
        /* A reduce looks up only often enough to keep a prefix in reach. */
        if (!WRITES_SCAN && !is_lowest && tile.level % job->strands)
            return false;
        prefix = just(look_up(job, shared, tile, strand, is_leader));
    }
    if (is_leader && !is_lowest)
        state_publish(&job->chain, slot, STATE_PREFIX, extend(prefix, total));
    if (is_leader && is_lowest && !ends_lines)
        *relay = extend(prefix, total);
    if (!WRITES_SCAN && !ends_lines)
        return false;

    /* Only leaders know the prefix, but all know whether there is one. */
    if (is_leader)
        shared->held[strand.line] = prefix.value;
    simt_sync_block();
    if (tile.first_row > 0)
        prefix = just(shared->held[strand.line]);
    *start = strand.number ? just(extend(prefix, shared->folds[simt_thread() - job->tile_lines])) : prefix;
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
    maybe start = start_from(&job->init);
    struct strand strand =
        strand_of(job, tile, simt_thread() % job->tile_lines, simt_thread() / job->tile_lines);
    if (is_linked && !link_strands(job, shared, tile, strand, &start))
        return;
    for (; strand.line < tile.lines; strand.line += THREADS)
        strand_finish(job, shared, tile, strand, start);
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
