/* A thread takes a chunk, and keeps a table with an entry for each digit in its scratch's room: a tally's
 * accumulators, or else the next free places. A tally of many digits works in the step's own table instead.
 * It goes through the chunk in batches that stay in the nearest cache.
 *
 * The client may be rewriting its keys, so a digit is always clamped to the table, and a place checked
 * against the array. A sort of such keys is wrong, and stays inside its arrays. */
#include "daemon/engine/cpu/groups.h"

#include <string.h>

#include "daemon/engine/cpu/source.h"

enum { BATCH = 1024, BATCHES_PER_HALT = 16, TOGETHER = CACHE_LINE / sizeof(u64) /* keys to a prefetch */ };

struct batch {
    struct scratch *scratch;
    uint64_t chunk, first;
    size_t count;
    const void *keys; /* packed */
    uint32_t key_type;
    const u32 *digits;
    bool has_bad_key;
};

/* Keys of under 32 bits are widened. */
static struct batch read_batch(const struct pipeline *pipeline, struct scratch *scratch, uint64_t chunk,
                               uint64_t first, size_t count)
{
    const struct segments *segments = &pipeline->step->segments;
    struct batch batch = {scratch,
                          chunk,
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

/* The bytes from a chunk's entry for one digit to that for the next, in a table of all the chunks. */
static int64_t digit_stride(const struct pipeline *pipeline, const struct sequence *table)
{
    return (int64_t)layout_offset(&table->layout, step_chunk_count(pipeline->step));
}

/* Where the elements of a later batch lie, to be fetched meanwhile. A hint may lie past the array's end. */
static const uint8_t *upcoming(const struct sequence *array, const struct batch *batch)
{
    return array->data + (int64_t)(batch->first + 2UL * BATCH) * array->layout.stride;
}

/* ---- Tallies ---- */

static bool has_private_table(const struct pipeline *pipeline)
{
    return pipeline->step->segments.digit_count <= 1 << CPU_DIGIT_BITS;
}

/* Every sort begins with such counts. */
static bool only_counts(const struct pipeline *pipeline)
{
    const struct step *step = pipeline->step;
    return !step->in.buffer && step->op->fold == FOLD_sum && convert_is_copy(step->types.acc, SCAND_U64) &&
           has_private_table(pipeline);
}

static uint8_t *tally_table(const struct pipeline *pipeline, struct scratch *scratch, uint64_t chunk)
{
    return has_private_table(pipeline) ? scratch->room : sequence_at(&pipeline->totals, chunk);
}

static void clear_entries(const struct pipeline *pipeline, struct scratch *scratch, uint64_t chunk,
                          uint64_t first, size_t count)
{
    scand_carry identity;
    size_t size = pipeline->monoid->size;
    uint8_t *entries = tally_table(pipeline, scratch, chunk) + first * size;
    pipeline->monoid->identity(context_of(pipeline, scratch), identity.accumulator);
    copy_strided(identity.accumulator, 0, entries, (int64_t)size, size, count);
    if (only_counts(pipeline))
        memset(entries + pipeline->step->segments.digit_count * size, 0, count * size);
}

/* The winner of a vote of three, and the first of a few other samples that differs from it. */
static void guess_popular(const struct batch *batch, u32 popular[2])
{
    const u32 *digits = batch->digits;
    popular[0] = popular[1] = digits[0] == digits[batch->count - 1] ? digits[0] : digits[batch->count / 2];
    for (size_t i = 0; i < min_u64(batch->count, 8) && popular[1] == popular[0]; i++)
        popular[1] = digits[i];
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

/* The odd elements go to a second table, so that a popular digit waits for half as many stores. */
static void count_digits(const struct pipeline *pipeline, const struct batch *batch)
{
    u64 *counts = (u64 *)(void *)batch->scratch->room,
        *odd_counts = counts + pipeline->step->segments.digit_count;
    const uint8_t *keys = upcoming(&pipeline->marks, batch);
    const u32 *digits = batch->digits;
    size_t i = 0, count = batch->count;
    for (size_t key_size = pipeline->marks.size; i + TOGETHER <= count; i += TOGETHER) {
        __builtin_prefetch(keys + i * key_size, 0, 2);
#pragma GCC unroll 8
        for (size_t k = 0; k < TOGETHER; k++)
            (k % 2 ? odd_counts : counts)[digits[i + k]]++;
    }
    for (; i < count; i++)
        counts[digits[i]]++;
}

static void tally_batch(struct groups *groups, const struct batch *batch)
{
    const struct pipeline *pipeline = groups->pipeline;
    if (batch->has_bad_key)
        note_bad_key(groups, batch);
    if (only_counts(pipeline)) {
        count_digits(pipeline, batch);
        return;
    }
    struct tally tally = {source_read(pipeline, batch->scratch, range_of(batch->first, batch->count)),
                          batch->digits,
                          batch->count,
                          tally_table(pipeline, batch->scratch, batch->chunk),
                          .upcoming = {upcoming(&pipeline->marks, batch), upcoming(&pipeline->in, batch)},
                          .upcoming_sizes = {pipeline->marks.size, (size_t)pipeline->in.layout.stride}};
    guess_popular(batch, tally.popular);
    pipeline->monoid->tally(&tally);
}

static void end_tally(const struct pipeline *pipeline, struct scratch *scratch, uint64_t chunk)
{
    size_t size = pipeline->monoid->size, digits = pipeline->step->segments.digit_count;
    u64 *counts = (u64 *)(void *)scratch->room;
    for (size_t digit = 0, end = only_counts(pipeline) ? digits : 0; digit < end; digit++)
        counts[digit] += counts[digits + digit];
    if (has_private_table(pipeline))
        copy_strided(scratch->room, (int64_t)size, sequence_at(&pipeline->totals, chunk),
                     digit_stride(pipeline, &pipeline->totals), size, digits);
}

/* ---- Splits and merges ---- */

static void read_entries(const struct pipeline *pipeline, struct scratch *scratch, uint64_t chunk,
                         uint64_t first, size_t count)
{
    int64_t stride = digit_stride(pipeline, &pipeline->starts);
    copy_strided((const uint8_t *)sequence_at(&pipeline->starts, chunk) + (int64_t)first * stride, stride,
                 scratch->room + first * sizeof(u64), sizeof(u64), sizeof(u64), count);
}

/* A batch's records, on their way to or from their places among the sorted ones. */
struct journey {
    uint8_t *records, *sorted;
    int64_t stride, sorted_stride;
    const u32 *keys; /* NULL, unless they go too */
    u32 *sorted_keys;
};

/* There are too many streams for the hardware prefetcher, so each place asks for its digit's next cache line.
 */
ALWAYS_INLINE void travel(const struct pipeline *pipeline, const struct batch *batch, struct journey j,
                          bool is_back, size_t size)
{
    uint64_t *next = (uint64_t *)(void *)batch->scratch->room, limit = pipeline->step->count;
    const uint8_t *upcoming_keys = upcoming(&pipeline->marks, batch);
    const u32 *digits = batch->digits;
    size_t key_size = pipeline->marks.size, count = batch->count;
    for (size_t first = 0; first < count; first += TOGETHER) {
        __builtin_prefetch(upcoming_keys + first * key_size, 0, 2);
        for (size_t at = 0; at < TOGETHER * size; at += CACHE_LINE)
            __builtin_prefetch(j.records + BATCH * j.stride + at, 0, 2);
#pragma GCC unroll 8
        for (size_t k = 0; k < TOGETHER; k++, j.records += j.stride) {
            uint64_t place = first + k < count ? next[digits[first + k]]++ : limit;
            if (place >= limit)
                continue;
            uint8_t *sorted = j.sorted + (int64_t)place * j.sorted_stride;
            __builtin_prefetch(sorted + CACHE_LINE, 0, 2);
            memcpy(is_back ? j.records : sorted, is_back ? sorted : j.records, size);
            if (j.keys) {
                __builtin_prefetch(j.sorted_keys + place + CACHE_LINE / sizeof(u32), 0, 2);
                j.sorted_keys[place] = j.keys[first + k];
            }
        }
    }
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
    convert(batch->key_type, batch->keys, SCAND_U32, batch->scratch->buffers[0], batch->count);
    return batch->scratch->buffers[0];
}

static void split_batch(struct groups *groups, const struct batch *batch)
{
    const struct pipeline *pipeline = groups->pipeline;
    const struct sequence *in = &pipeline->in, *out = pipeline->out.data ? &pipeline->out : &pipeline->keys;
    struct journey journey = {
        .sorted = out->data, .stride = (int64_t)out->size, .sorted_stride = out->layout.stride};
    if (out == &pipeline->keys) {
        journey.records = (uint8_t *)narrow_keys(batch);
    } else {
        journey.records =
            in->data ? sequence_at(in, batch->first) : (uint8_t *)list_numbers(batch, out->size);
        journey.stride = in->data ? in->layout.stride : journey.stride;
        journey.keys = pipeline->keys.data ? narrow_keys(batch) : NULL;
        journey.sorted_keys = (u32 *)(void *)pipeline->keys.data;
    }
    WITH_SIZE(out->size, travel, pipeline, batch, journey, false);
}

static void merge_batch(struct groups *groups, const struct batch *batch)
{
    const struct pipeline *pipeline = groups->pipeline;
    const struct sequence *in = &pipeline->in, *out = &pipeline->out;
    struct journey journey = {sequence_at(out, batch->first), in->data, out->layout.stride,
                              .sorted_stride = in->layout.stride};
    WITH_SIZE(out->size, travel, pipeline, batch, journey, true);
}

/* ---- Chunks ---- */

static const struct {
    void (*begin)(const struct pipeline *pipeline, struct scratch *scratch, uint64_t chunk, uint64_t first,
                  size_t count);
    void (*run)(struct groups *groups, const struct batch *batch);
    void (*end)(const struct pipeline *pipeline, struct scratch *scratch, uint64_t chunk);
} chunk_passes[] = {
    [STEP_TALLY] = {clear_entries, tally_batch, end_tally},
    [STEP_SPLIT] = {read_entries, split_batch, NULL},
    [STEP_MERGE] = {read_entries, merge_batch, NULL},
};

size_t groups_room_size(const struct pipeline *pipeline)
{
    size_t size = pipeline->step->kind == STEP_TALLY
                      ? pipeline->monoid->size * (only_counts(pipeline) ? 2 : 1)
                      : sizeof(u64);
    return has_private_table(pipeline)
               ? divide_up(pipeline->step->segments.digit_count * size, CACHE_LINE) * CACHE_LINE
               : 0;
}

/* Its positions are its table's entries, and then its elements. Returns false if it has parked the rest. */
static bool run_chunk(struct groups *groups, struct place place, struct scratch *scratch)
{
    const struct pipeline *pipeline = groups->pipeline;
    const struct step *step = pipeline->step;
    uint64_t entries = step->segments.digit_count, first = place.ticket * step->segments.period,
             end = entries + min_u64(step->segments.period, step->count - first);
    for (size_t done = 1, count; place.position < end; done++, place.position += count) {
        if (done % BATCHES_PER_HALT == 0 &&
            team_parks(groups->team, place, scratch->room, groups_room_size(pipeline)))
            return false;
        count = min_u64(BATCH, (place.position < entries ? entries : end) - place.position);
        if (place.position < entries) {
            chunk_passes[step->kind].begin(pipeline, scratch, place.ticket, place.position, count);
        } else {
            struct batch batch =
                read_batch(pipeline, scratch, place.ticket, first + place.position - entries, count);
            chunk_passes[step->kind].run(groups, &batch);
        }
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
        return bounds_advance(groups->pipeline, groups->team);
    int state = team_run(groups->team, ALL_THREADS, step_chunk_count(step), run_chunks, groups);
    return state == RUN_DONE && groups->bad_element < step->count
               ? fail_at_key(step, groups->bad_element, groups->bad_key, err)
               : state;
}
