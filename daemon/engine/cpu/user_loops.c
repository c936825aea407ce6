/* Row r holds element r of every lane. A lone line is gone over twice: once to fold each lane's run, and
 * then, when those totals have been scanned into prefixes, to write the results. */
#include "daemon/engine/cpu/user.h"

#include <string.h>

#include "common/util.h"

enum {
    SHORTEST_RUN = 32,  /* for which another block of lanes repays the longer scan of their totals */
    LONGEST_RUN = 129,  /* of a whole tile */
    WORKING_ROWS = 5,   /* the four of struct lanes, and the first of its inputs */
    MARGIN = LANES / 2, /* records before the lanes' totals, which are read and not used */
};

/* Where segments start. */
struct heads {
    int32_t flags[LONGEST_RUN][LANES]; /* set only in the rows that have any */
    bool row_has_any[LONGEST_RUN];
    int32_t last_rows[LANES]; /* of each lane's last one, or -1 */
};

enum { HEADS_ROOM = (sizeof(struct heads) / CACHE_LINE + 1) * CACHE_LINE };

struct lanes {
    struct context context;
    const struct evaluator *evaluator;
    size_t record_size, row_size;

    /* In the room. */
    void *running, *spare, *before, *start; /* rows; `start` is the init or the identity, in every lane */
    uint8_t *inputs;                        /* rows */
    uint8_t *totals;                        /* a record for each lane */
    struct heads *heads;
};

/* ---- Rows ---- */

size_t user_loops_room_size(const struct user_monoid *user)
{
    size_t rows = WORKING_ROWS + max_u64(2ULL * SHORTEST_RUN, user->tile_length / LANES) + 2;
    return evaluator_scratch_size(user->evaluator) + HEADS_ROOM + (MARGIN + LANES) * user->monoid.size +
           rows * evaluator_row_size(user->evaluator, USER_ACC);
}

static struct lanes lanes_in(struct context context)
{
    const struct evaluator *evaluator = context.user->evaluator;
    size_t size = context.user->monoid.size, row = evaluator_row_size(evaluator, USER_ACC);
    uint8_t *heads = (uint8_t *)context.room + evaluator_scratch_size(evaluator);
    uint8_t *totals = heads + HEADS_ROOM + MARGIN * size;
    uint8_t *rows = totals + LANES * size;
    return (struct lanes){.context = context,
                          .evaluator = evaluator,
                          .record_size = size,
                          .row_size = row,
                          .running = rows,
                          .spare = rows + row,
                          .before = rows + 2 * row,
                          .start = rows + 3 * row,
                          .inputs = rows + 4 * row,
                          .totals = totals,
                          .heads = (void *)heads};
}

static void gather(const struct lanes *lanes, void *row, const void *records, int64_t apart, uint32_t count)
{
    evaluator_gather(lanes->evaluator, USER_ACC, row, records, apart, count);
}

static void scatter(const struct lanes *lanes, const void *row, void *records, int64_t apart, uint32_t count)
{
    evaluator_scatter(lanes->evaluator, USER_ACC, row, records, apart, count);
}

static uint8_t *row_of(const struct records *records, size_t r)
{
    return records->data + (int64_t)r * records->stride;
}

static void put_row(const struct lanes *lanes, const void *row, const struct records *records, size_t r,
                    uint32_t count)
{
    if (records->data)
        scatter(lanes, row, row_of(records, r), records->apart, count);
}

static void start_from_identity(const struct lanes *lanes, uint32_t count)
{
    scand_carry identity;
    lanes->context.user->monoid.identity(lanes->context, identity.accumulator);
    gather(lanes, lanes->start, identity.accumulator, 0, count);
}

/* running = earlier ⊕ later; or just `later`, in the lanes where `afresh`, which may be NULL, is set. */
static void advance(struct lanes *lanes, const void *earlier, const void *later, const int32_t *afresh,
                    uint32_t count)
{
    void *combined = lanes->spare;
    evaluator_run(lanes->evaluator, USER_COMBINE, combined, earlier, later, count, lanes->context.room);
    if (afresh) {
        evaluator_select(lanes->evaluator, lanes->running, afresh, later, combined, count);
    } else {
        lanes->spare = lanes->running;
        lanes->running = combined;
    }
}

/* GCC drops the calls of a function that only prefetches. */
ALWAYS_INLINE void fetch(const uint8_t *bytes, size_t size)
{
    for (size_t at = 0; at < size; at += CACHE_LINE)
        __builtin_prefetch(bytes + at, 0, 2);
}

/* ---- A line for each lane ---- */

/* Pieces of rows are too short for the hardware prefetcher. */
ALWAYS_INLINE void fetch_ahead(const struct lanes *lanes, const struct records *records, size_t r,
                               uint32_t count)
{
    enum { ROWS_AHEAD = 4 };
    if (records->data && records->apart == (int64_t)lanes->record_size)
        fetch(row_of(records, r + ROWS_AHEAD), count * lanes->record_size);
}

static struct records from_line(struct records records, size_t line)
{
    if (records.data)
        records.data += (int64_t)line * records.apart;
    return records;
}

void user_loop_across(struct context context, const struct user_lines *scan, size_t lines,
                      struct records running, bool has_value)
{
    struct lanes lanes = lanes_in(context);
    if (!has_value && scan->exclusive.data)
        start_from_identity(&lanes, (uint32_t)min_u64(LANES, lines));
    for (size_t first = 0; first < lines; first += LANES) {
        uint32_t count = (uint32_t)min_u64(LANES, lines - first);
        struct records in = from_line(scan->in, first), inclusive = from_line(scan->inclusive, first),
                       exclusive = from_line(scan->exclusive, first), kept = from_line(running, first);
        if (has_value)
            gather(&lanes, lanes.running, kept.data, kept.apart, count);
        for (size_t r = 0; r < scan->length; r++) {
            bool is_top = r == 0 && !has_value;
            fetch_ahead(&lanes, &in, r, count);
            fetch_ahead(&lanes, exclusive.data ? &exclusive : &inclusive, r, count);
            gather(&lanes, is_top ? lanes.running : lanes.inputs, row_of(&in, r), in.apart, count);
            put_row(&lanes, is_top ? lanes.start : lanes.running, &exclusive, r, count);
            if (!is_top)
                advance(&lanes, lanes.running, lanes.inputs, NULL, count);
            put_row(&lanes, lanes.running, &inclusive, r, count);
        }
        put_row(&lanes, lanes.running, &kept, 0, count);
    }
}

void user_combine_rows(struct context context, const struct row_pairs *pairs)
{
    struct lanes lanes = lanes_in(context);
    int64_t size = (int64_t)lanes.record_size;
    _Alignas(ROW_ALIGNMENT) int32_t afresh[LANES] = {0};
    for (size_t first = 0; first < pairs->width; first += LANES) {
        uint32_t count = (uint32_t)min_u64(LANES, pairs->width - first);
        void *earlier = pairs->scans ? lanes.running : lanes.before;
        gather(&lanes, earlier, (const uint8_t *)pairs->earlier + first * lanes.record_size, size, count);
        for (size_t at = first; at < pairs->rows * pairs->width; at += pairs->width) {
            for (uint32_t lane = 0; lane < count; lane++)
                afresh[lane] = pairs->afresh[at + lane];
            gather(&lanes, lanes.inputs, (const uint8_t *)pairs->later + at * lanes.record_size, size, count);
            advance(&lanes, earlier, lanes.inputs, afresh, count);
            scatter(&lanes, lanes.running, (uint8_t *)pairs->out + at * lanes.record_size, size, count);
        }
    }
}

/* ---- A run for each lane ---- */

struct runs {
    size_t length;
    size_t last_length; /* the last lane's may be less */
    uint32_t count;
};

/* Runs are of odd length, so that the lanes do not map to the same few cache sets. */
static struct runs runs_of(size_t elements, size_t tile_length)
{
    size_t blocks = min_u64(LANES / LANE_BLOCK, max_u64(1, elements / LANE_BLOCK / SHORTEST_RUN));
    size_t lanes = min_u64(blocks * LANE_BLOCK, divide_up(tile_length, SHORTEST_RUN));
    size_t length = divide_up(elements, lanes) | 1, count = divide_up(elements, length);
    return (struct runs){length, elements - (count - 1) * length, (uint32_t)count};
}

static uint32_t lanes_of_row(struct runs runs, size_t r)
{
    return runs.count - (r >= runs.last_length);
}

static struct records in_runs(struct records records, struct runs runs)
{
    records.apart = records.stride * (int64_t)runs.length;
    return records;
}

static void mark_heads(struct heads *heads, struct runs runs, const struct lone_line *line, size_t elements)
{
    static const uint32_t whole[] = {0};
    const uint32_t *bounds = line->bounds ? line->bounds : whole;
    size_t count = line->bounds ? line->segment_count : 1;
    uint64_t reciprocal = (1ULL << 32) / runs.length + 1; /* exact within a tile */
    memset(heads->row_has_any, false, runs.length);
    memset(heads->last_rows, -1, runs.count * sizeof *heads->last_rows);
    for (size_t j = 0, at; j < count && (at = bounds[j] - bounds[0]) < elements; j++) {
        size_t lane = at * reciprocal >> 32, r = at - lane * runs.length;
        if (!heads->row_has_any[r])
            memset(heads->flags[r], 0, sizeof heads->flags[r]);
        heads->row_has_any[r] = true;
        heads->flags[r][lane] = 1;
        heads->last_rows[lane] = (int32_t)r;
    }
}

static const int32_t *heads_of_row(const struct lanes *lanes, size_t r)
{
    return lanes->heads->row_has_any[r] ? lanes->heads->flags[r] : NULL;
}

/* The hardware prefetcher cannot follow so many strides, so each row fetches its share of a packed line. */
ALWAYS_INLINE void fetch_share(const struct lanes *lanes, struct runs runs, const uint8_t *line, size_t r)
{
    size_t share = runs.count * lanes->record_size;
    if (line)
        fetch(line + r * share, share);
}

/* Gives each lane the total of its run, from its last head on. The rows are kept if there is an output. */
static void fold_runs(struct lanes *lanes, const struct user_lines *scan, struct runs runs,
                      const void *upcoming)
{
    const struct records *out = scan->exclusive.data ? &scan->exclusive : &scan->inclusive;
    struct records in = in_runs(scan->in, runs);
    size_t top = runs.length; /* no row above it matters to a total */
    for (uint32_t lane = 0; lane < runs.count; lane++)
        top = min_u64(top, lanes->heads->last_rows[lane] < 0 ? 0 : (size_t)lanes->heads->last_rows[lane]);

    for (size_t r = 0; r < runs.length; r++) {
        uint32_t count = lanes_of_row(runs, r);
        void *row = lanes->inputs + (out->data ? r * lanes->row_size : 0);
        fetch_share(lanes, runs, out->data ? out->data : upcoming, r);
        gather(lanes, row, row_of(&in, r), in.apart, count);
        if (r == top)
            memcpy(lanes->running, row, lanes->row_size);
        else if (r > top)
            advance(lanes, lanes->running, row, heads_of_row(lanes, r), count);
        if (r + 1 == runs.last_length || r + 1 == runs.length)
            scatter(lanes, lanes->running, lanes->totals, (int64_t)lanes->record_size, count);
    }
}

/* Extends each lane's total back to the head of its segment, by doubling. */
static void scan_totals(struct lanes *lanes, uint32_t count)
{
    int64_t size = (int64_t)lanes->record_size;
    int32_t reaches[LANES], farthest = 0, is_done[LANES] = {0};
    for (uint32_t lane = 0; lane < count; lane++) {
        reaches[lane] = lane == 0 || lanes->heads->last_rows[lane] >= 0 ? 0 : reaches[lane - 1] + 1;
        farthest = reaches[lane] > farthest ? reaches[lane] : farthest;
    }
    for (int32_t distance = 1; distance <= farthest; distance *= 2) {
        for (uint32_t lane = 0; lane < count; lane++)
            is_done[lane] = reaches[lane] < distance;
        gather(lanes, lanes->before, lanes->totals - distance * size, size, count);
        gather(lanes, lanes->start, lanes->totals, size, count);
        advance(lanes, lanes->before, lanes->start, is_done, count);
        scatter(lanes, lanes->running, lanes->totals, size, count);
    }
}

/* The first lane's prefix means nothing, as it starts with a head. */
static void take_prefixes(struct lanes *lanes, const struct user_lines *scan, const void *init,
                          uint32_t count)
{
    gather(lanes, lanes->running, lanes->totals - lanes->record_size, (int64_t)lanes->record_size, count);
    if (init) {
        gather(lanes, lanes->start, init, 0, count);
        advance(lanes, lanes->start, lanes->running, NULL, count);
    } else if (scan->exclusive.data) {
        start_from_identity(lanes, count);
    }
}

/* Leaves the line's last inclusive result as the last lane's total. */
static void scan_runs(struct lanes *lanes, const struct user_lines *scan, struct runs runs,
                      const struct lone_line *line)
{
    struct records inclusive = in_runs(scan->inclusive, runs), exclusive = in_runs(scan->exclusive, runs);
    for (size_t r = 0; r < runs.length; r++) {
        uint32_t count = lanes_of_row(runs, r);
        const int32_t *heads = heads_of_row(lanes, r);
        const void *before = lanes->running;
        fetch_share(lanes, runs, line->upcoming, r);
        if (heads && (line->init || exclusive.data)) {
            evaluator_select(lanes->evaluator, lanes->before, heads, lanes->start, lanes->running, count);
            before = lanes->before;
        }
        put_row(lanes, before, &exclusive, r, count);
        advance(lanes, before, lanes->inputs + r * lanes->row_size, line->init ? NULL : heads, count);
        put_row(lanes, lanes->running, &inclusive, r, count);
        if (r + 1 == runs.last_length)
            scatter(lanes, lanes->running, lanes->totals, (int64_t)lanes->record_size, count);
    }
}

void user_loop_along(struct context context, const struct user_lines *scan, const struct lone_line *line)
{
    struct lanes lanes = lanes_in(context);
    struct runs runs = runs_of(scan->length, context.user->tile_length);
    const uint8_t *last_total = lanes.totals + (runs.count - 1) * lanes.record_size;
    mark_heads(lanes.heads, runs, line, scan->length);
    fold_runs(&lanes, scan, runs, line->upcoming);
    scan_totals(&lanes, runs.count);
    if (line->total)
        memcpy(line->total, last_total, lanes.record_size);
    if (!scan->inclusive.data && !scan->exclusive.data)
        return;
    take_prefixes(&lanes, scan, line->init, runs.count);
    scan_runs(&lanes, scan, runs, line);
    if (line->last)
        memcpy(line->last, last_total, lanes.record_size);
}
