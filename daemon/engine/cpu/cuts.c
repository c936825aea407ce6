/* Finds where a tile lies, and where segments end in it. */
#include "daemon/engine/cpu/tile.h"

#include <string.h>

/* The first end that the period puts in a tile, or past it. */
static uint64_t first_periodic_end(const struct segments *segments, const struct tile *tile)
{
    return segments->period - (tile->first + segments->phase) % segments->period;
}

static size_t count_periodic_ends(const struct segments *segments, const struct tile *tile)
{
    uint64_t first = first_periodic_end(segments, tile);
    return first > tile->count ? 0 : (tile->count - first) / segments->period + 1;
}

/* ---- As a list. A tile's marks are followed by the next one's first, unless it is the last. ---- */

static size_t list_periodic_ends(const struct segments *segments, const struct tile *tile, uint32_t *ends)
{
    size_t count = count_periodic_ends(segments, tile);
    uint32_t end = (uint32_t)first_periodic_end(segments, tile), period = (uint32_t)segments->period;
    for (size_t j = 0; j < count; j++, end += period)
        ends[j] = end;
    return count;
}

static size_t list_ends(const struct pipeline *pipeline, const struct tile *tile, bool is_last)
{
    const struct segments *segments = &pipeline->step->segments;
    uint32_t *ends = tile->scratch->ends;
    size_t listed = tile->marks ? pipeline->end_loops->list_marks(segments, tile->marks, pipeline->marks.size,
                                                                  tile->count - is_last,
                                                                  first_periodic_end(segments, tile), ends)
                                : list_periodic_ends(segments, tile, ends);
    if (is_last && (listed == 0 || ends[listed - 1] < tile->count))
        ends[listed++] = (uint32_t)tile->count;
    return listed;
}

/* ---- As flags ---- */

/* Repeats the first `length` bytes. */
static void repeat_pattern(u8 *bytes, size_t length, size_t size)
{
    for (; length < size; length *= 2)
        memcpy(bytes + length, bytes, min_u64(length, size - length));
}

/* Flags the heads of all elements but the first, and of the one after the last. */
static void flag_heads(const struct pipeline *pipeline, const struct tile *tile, bool is_last)
{
    const struct segments *segments = &pipeline->step->segments;
    u8 *heads = tile->scratch->heads;
    size_t length = tile->marks ? tile->count : min_u64(segments->period, tile->count);
    if (tile->marks)
        pipeline->end_loops->flag_marks(segments, tile->marks, pipeline->marks.size, 1, length - is_last,
                                        heads + 1);
    else
        memset(heads + 1, 0, length);
    for (uint64_t end = first_periodic_end(segments, tile); end <= length; end += segments->period)
        heads[end] = 1;
    repeat_pattern(heads + 1, length, tile->count);
    if (is_last)
        heads[tile->count] = 1;
}

/* A byte's sum of them cannot overflow, so the compiler adds whole vectors. */
static size_t count_flags(const u8 *flags, size_t count)
{
    enum { TOGETHER = 240 };
    size_t sum = 0;
    for (size_t first = 0; first < count; first += TOGETHER) {
        u8 some = 0;
        for (size_t i = first, end = min_u64(first + TOGETHER, count); i < end; i++)
            some += flags[i];
        sum += some;
    }
    return sum;
}

static void abridge_ends(const struct pipeline *pipeline, struct tile *tile, bool is_last)
{
    u8 *heads = tile->scratch->heads;
    uint32_t *ends = tile->scratch->ends;
    flag_heads(pipeline, tile, is_last);
    tile->end_count = tile->marks || is_last ? count_flags(heads + 1, tile->count)
                                             : count_periodic_ends(&pipeline->step->segments, tile);
    tile->is_abridged = goes_by_flags(pipeline, tile);
    if (tile->is_abridged) {
        ends[0] = (uint32_t)((u8 *)memchr(heads + 1, 1, tile->count) - heads);
        ends[tile->end_count - 1] = (uint32_t)((u8 *)memrchr(heads + 1, 1, tile->count) - heads);
    } else {
        pipeline->end_loops->list_flags(heads + 1, tile->count, ends);
    }
}

/* ---- Tiles ---- */

uint64_t cuts_count_tiles(const struct pipeline *pipeline)
{
    const struct step *step = pipeline->step;
    uint64_t ends = step->segments.cut == CUT_BY_OFFSETS ? step->segments.count : 0;
    return divide_up(step->count + ends, pipeline->tile_length);
}

void cuts_find(const struct pipeline *pipeline, uint64_t number, struct tile *tile)
{
    const struct step *step = pipeline->step;
    const struct segments *segments = &step->segments;
    if (segments->cut == CUT_BY_OFFSETS) {
        offsets_find(pipeline, number, tile);
        return;
    }
    /* The last tile is a guess at this one. Either way gives the same results. */
    bool may_abridge = pipeline->abridges_ends && goes_by_flags(pipeline, tile);
    uint64_t first = number * pipeline->tile_length;
    size_t count = min_u64(pipeline->tile_length, step->count - first);
    *tile = (struct tile){tile->scratch, number, first, count, .ends = tile->scratch->ends};
    if (segments->cut == CUT_NONE)
        return;

    bool is_last = first + count == step->count;
    if (segments->cut == CUT_BY_MARKS)
        tile->marks =
            sequence_read(&pipeline->marks, range_of(first, count + !is_last), tile->scratch->marks);
    else
        tile->segment = (first + segments->phase) / segments->period;
    if (may_abridge)
        abridge_ends(pipeline, tile, is_last);
    else
        tile->end_count = list_ends(pipeline, tile, is_last);
}
