/* A thread takes a chunk, and keeps a table with an entry for each digit in its scratch's room: a tally's
 * accumulators, or else the next free places. It goes through the chunk in batches that stay in the nearest
 * cache.
 *
 * The client may be rewriting its keys, so a digit is always clamped to the table, and a place checked
 * against the array. A sort of such keys is wrong, and stays inside its arrays. */
#include "daemon/engine/cpu/groups.h"

#include <string.h>

#include "daemon/engine/cpu/source.h"

enum { BATCH = 1024, BATCHES_PER_HALT = 16 };

struct batch {
    struct scratch *scratch;
    uint64_t first;
    size_t count;
    const void *keys; /* packed */
    uint32_t key_type;
    const u32 *digits;
    bool has_bad_key;
};

/* Keys of under 32 bits are widened. */
static struct batch read_batch(const struct pipeline *pipeline, struct scratch *scratch, uint64_t first,
                               size_t count)
{
    const struct segments *segments = &pipeline->step->segments;
    struct batch batch = {scratch,
                          first,
                          count,
                          sequence_read(&pipeline->marks, range_of(first, count), scratch->marks),
                          segments->mark_type,
                          .digits = scratch->ends};
    if (pipeline->marks.size < sizeof(i32)) {
        convert(batch.key_type, batch.keys, SCAND_I32, scratch->totals, count);
        batch.keys = scratch->totals;
        batch.key_type = SCAND_I32;
    }
    batch.has_bad_key = !pipeline->end_loops->list_digits(
        segments, batch.keys, scand_type_size(batch.key_type), count, scratch->ends);
    return batch;
}

/* A chunk's entry for digit 0, in a table of all the chunks, and the bytes to that for the next digit. */
static void *entries_of(const struct pipeline *pipeline, const struct sequence *table, uint64_t chunk,
                        int64_t *stride)
{
    *stride = table->layout.stride * (int64_t)step_chunk_count(pipeline->step);
    return sequence_at(table, chunk);
}

/* ---- Tallies ---- */

/* An odd number of cache lines, so that a digit's copies do not look alike to the processor. */
static size_t copy_size(const struct pipeline *pipeline)
{
    return (divide_up(pipeline->step->segments.digit_count * pipeline->monoid->size, CACHE_LINE) | 1) *
           CACHE_LINE;
}

/* Taking turns changes the order, which shows only in which NaN a min or a max keeps. */
static size_t count_copies(const struct pipeline *pipeline)
{
    enum { SMALL_TABLE = 16 << 10 };
    const struct step *step = pipeline->step;
    if (pipeline->monoid->is_exact && type_info(step->types.acc)->class >= TYPE_FLOAT)
        return 1;
    return copy_size(pipeline) <= SMALL_TABLE ? TALLY_COPIES : TALLY_COPIES / 2;
}

static void begin_tally(const struct pipeline *pipeline, struct scratch *scratch, uint64_t chunk)
{
    (void)chunk;
    scand_carry identity;
    size_t size = pipeline->monoid->size;
    pipeline->monoid->identity(context_of(pipeline, scratch), identity.accumulator);
    copy_strided(identity.accumulator, 0, scratch->room, (int64_t)size, size,
                 groups_room_size(pipeline) / size);
}

static void note_bad_key(struct groups *groups, const struct batch *batch)
{
    uint64_t key = 0, limit = groups->pipeline->step->segments.per_line;
    size_t i = 0, size = scand_type_size(batch->key_type);
    for (; i < batch->count; i++) {
        type_convert(batch->key_type, (const uint8_t *)batch->keys + i * size, SCAND_U64, &key);
        if (key >= limit)
            break;
    }
    pthread_mutex_lock(&groups->lock);
    if (i < batch->count && batch->first + i < groups->bad_element) {
        groups->bad_element = batch->first + i;
        groups->bad_key = key;
    }
    pthread_mutex_unlock(&groups->lock);
}

static void tally_batch(struct groups *groups, const struct batch *batch)
{
    const struct pipeline *pipeline = groups->pipeline;
    if (batch->has_bad_key)
        note_bad_key(groups, batch);
    struct tally tally = {source_read(pipeline, batch->scratch, range_of(batch->first, batch->count)),
                          batch->digits, .count = batch->count};
    for (size_t k = 0, last = count_copies(pipeline) - 1, size = copy_size(pipeline); k < TALLY_COPIES; k++)
        tally.tables[k] = batch->scratch->room + (k & last) * size;
    pipeline->monoid->tally(&tally);
}

static void end_tally(const struct pipeline *pipeline, struct scratch *scratch, uint64_t chunk)
{
    size_t size = pipeline->monoid->size, digits = pipeline->step->segments.digit_count;
    struct block others = {.in = scratch->room + copy_size(pipeline),
                           .in_pitch = (int64_t)copy_size(pipeline),
                           .slabs = 1,
                           .rows = count_copies(pipeline) - 1,
                           .width = digits,
                           .running = scratch->room,
                           .has_value = true};
    if (others.rows > 0)
        pipeline->monoid->loops.columns(context_of(pipeline, scratch), &others);
    int64_t stride;
    void *entries = entries_of(pipeline, &pipeline->totals, chunk, &stride);
    copy_strided(scratch->room, (int64_t)size, entries, stride, size, digits);
}

/* ---- Splits and merges ---- */

static void begin_places(const struct pipeline *pipeline, struct scratch *scratch, uint64_t chunk)
{
    int64_t stride;
    const void *entries = entries_of(pipeline, &pipeline->starts, chunk, &stride);
    copy_strided(entries, stride, scratch->room, sizeof(u64), sizeof(u64),
                 pipeline->step->segments.digit_count);
}

static void take_places(const struct batch *batch)
{
    uint64_t *restrict next = (uint64_t *)(void *)batch->scratch->room, *restrict places =
                                                                            batch->scratch->indexes;
    for (size_t i = 0, count = batch->count; i < count; i++)
        places[i] = next[batch->digits[i]]++;
}

/* Moves the batch's elements, which are `stride` apart, to or from their places in `sorted`. */
static void move_elements(const struct pipeline *pipeline, const struct batch *batch,
                          const struct sequence *sorted, const void *elements, int64_t stride)
{
    struct lookup lookup = {(const uint8_t *)batch->scratch->indexes,
                            sizeof(u64),
                            sorted->layout.stride,
                            sizeof(u64),
                            pipeline->step->count,
                            .gathers = pipeline->step->kind == STEP_MERGE};
    copy_indexed(&lookup, sorted->data, 0, (uint8_t *)elements, stride, sorted->size, batch->count);
}

static const void *list_numbers(const struct batch *batch, size_t size)
{
    void *numbers = batch->scratch->gathered;
    uint64_t first = batch->first;
    if (size == sizeof(u32))
        for (u32 i = 0, count = (u32)batch->count; i < count; i++)
            ((u32 *)numbers)[i] = (u32)first + i;
    else
        for (size_t i = 0, count = batch->count; i < count; i++)
            ((u64 *)numbers)[i] = first + i;
    return numbers;
}

static const void *narrow_keys(const struct batch *batch)
{
    if (scand_type_size(batch->key_type) == sizeof(u32))
        return batch->keys;
    convert(batch->key_type, batch->keys, SCAND_U32, batch->scratch->gathered, batch->count);
    return batch->scratch->gathered;
}

static void split_batch(struct groups *groups, const struct batch *batch)
{
    const struct pipeline *pipeline = groups->pipeline;
    const struct sequence *in = &pipeline->in, *out = &pipeline->out;
    take_places(batch);
    if (out->data && in->data)
        move_elements(pipeline, batch, out, sequence_at(in, batch->first), in->layout.stride);
    else if (out->data)
        move_elements(pipeline, batch, out, list_numbers(batch, out->size), (int64_t)out->size);
    if (pipeline->keys.data)
        move_elements(pipeline, batch, &pipeline->keys, narrow_keys(batch), sizeof(u32));
}

static void merge_batch(struct groups *groups, const struct batch *batch)
{
    const struct pipeline *pipeline = groups->pipeline;
    take_places(batch);
    move_elements(pipeline, batch, &pipeline->in, sequence_at(&pipeline->out, batch->first),
                  pipeline->out.layout.stride);
}

/* ---- Chunks ---- */

static const struct {
    void (*begin)(const struct pipeline *pipeline, struct scratch *scratch, uint64_t chunk);
    void (*run)(struct groups *groups, const struct batch *batch);
    void (*end)(const struct pipeline *pipeline, struct scratch *scratch, uint64_t chunk);
} chunk_passes[] = {
    [STEP_TALLY] = {begin_tally, tally_batch, end_tally},
    [STEP_SPLIT] = {begin_places, split_batch, NULL},
    [STEP_MERGE] = {begin_places, merge_batch, NULL},
};

size_t groups_room_size(const struct pipeline *pipeline)
{
    const struct step *step = pipeline->step;
    return step->kind == STEP_TALLY
               ? count_copies(pipeline) * copy_size(pipeline)
               : divide_up(step->segments.digit_count * sizeof(u64), CACHE_LINE) * CACHE_LINE;
}

/* Returns false if it has parked the rest. */
static bool run_chunk(struct groups *groups, struct place place, struct scratch *scratch)
{
    const struct pipeline *pipeline = groups->pipeline;
    const struct step *step = pipeline->step;
    uint64_t first = place.ticket * step->segments.period,
             length = min_u64(step->segments.period, step->count - first);
    if (place.position == 0)
        chunk_passes[step->kind].begin(pipeline, scratch, place.ticket);
    for (size_t done = 0; place.position < length; done++, place.position += BATCH) {
        if (done >= BATCHES_PER_HALT && done % BATCHES_PER_HALT == 0 &&
            team_parks(groups->team, place, scratch->room, groups_room_size(pipeline)))
            return false;
        struct batch batch =
            read_batch(pipeline, scratch, first + place.position, min_u64(BATCH, length - place.position));
        chunk_passes[step->kind].run(groups, &batch);
    }
    if (chunk_passes[step->kind].end)
        chunk_passes[step->kind].end(pipeline, scratch, place.ticket);
    return true;
}

static void run_chunks(void *argument, void *own)
{
    struct groups *groups = argument;
    struct scratch *scratch = own;
    for (struct place place; team_take_place(groups->team, &place, scratch->room);)
        if (!run_chunk(groups, place, scratch))
            return;
}

/* ---- Bounds ---- */

static u32 key_at(const struct sequence *keys, uint64_t i)
{
    return *(const u32 *)(const void *)(keys->data + (int64_t)i * keys->layout.stride);
}

/* How many keys are below `group`, given that it is from `low` to `high`. */
static uint64_t search(const struct sequence *keys, uint64_t group, uint64_t low, uint64_t high)
{
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (key_at(keys, middle) < group)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Each key leaves its end as the next group's bound, and empty groups take the bound before theirs. */
static void list_bounds(const struct sequence *keys, uint64_t first, size_t count, uint64_t low,
                        uint64_t high, uint64_t *bounds)
{
    memset(bounds, 0, count * sizeof *bounds);
    for (uint64_t i = low; i < high; i++)
        bounds[min_u64(key_at(keys, i) + 1ULL - first, count)] = i + 1;
    for (size_t j = 0; j < count; j++)
        low = bounds[j] = max_u64(low, bounds[j]);
}

static void find_bounds(void *argument, void *own, uint64_t first, size_t count)
{
    enum { KEYS_WORTH_A_SEARCH = 64 };
    const struct pipeline *pipeline = argument;
    struct scratch *scratch = own;
    const struct sequence *keys = &pipeline->marks;
    uint64_t *bounds = scratch->indexes, low = search(keys, first, 0, pipeline->step->count),
             high = search(keys, first + count - 1, low, pipeline->step->count);
    if (high - low < KEYS_WORTH_A_SEARCH * count)
        list_bounds(keys, first, count, low, high, bounds);
    else
        for (size_t j = 0; j < count; j++)
            low = bounds[j] = search(keys, first + j, low, high);
    convert(SCAND_U64, bounds, pipeline->totals.size == sizeof(u32) ? SCAND_U32 : SCAND_U64, scratch->totals,
            count);
    sequence_write(&pipeline->totals, range_of(first, count), scratch->totals);
}

/* ---- Any of the four ---- */

void groups_init(struct groups *groups, const struct pipeline *pipeline, struct team *team)
{
    *groups =
        (struct groups){pipeline, team, PTHREAD_MUTEX_INITIALIZER, .bad_element = pipeline->step->count};
}

int groups_advance(struct groups *groups, scand_error *err)
{
    const struct step *step = groups->pipeline->step;
    if (step->kind == STEP_BOUNDS)
        return team_for(groups->team, ALL_THREADS, step->segments.count, BATCH, find_bounds,
                        (void *)groups->pipeline);
    int state = team_run(groups->team, ALL_THREADS, step_chunk_count(step), run_chunks, groups);
    return state == RUN_DONE && groups->bad_element < step->count
               ? fail_at_key(step, groups->bad_element, groups->bad_key, err)
               : state;
}
