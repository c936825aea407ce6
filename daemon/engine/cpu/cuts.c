/* Finds where a tile lies, and where segments end in it. */
#include "daemon/engine/cpu/tile.h"

/* The first end that the period puts in a tile, or past it. */
static uint64_t first_periodic_end(const struct segments *segments, const struct tile *tile)
{
    return segments->period - (tile->first + segments->phase) % segments->period;
}

static size_t list_periodic_ends(const struct segments *segments, const struct tile *tile, uint32_t *ends)
{
    uint64_t first = first_periodic_end(segments, tile);
    size_t count = first > tile->count ? 0 : (tile->count - first) / segments->period + 1;
    uint32_t end = (uint32_t)first, period = (uint32_t)segments->period;
    for (size_t j = 0; j < count; j++, end += period)
        ends[j] = end;
    return count;
}

/* Whether a tile's last element ends a segment depends on the next tile's first mark. */
static size_t list_marked_ends(const struct pipeline *pipeline, struct tile *tile, bool is_last)
{
    const struct segments *segments = &pipeline->step->segments;
    size_t pairs = tile->count - is_last;
    tile->marks = sequence_read(&pipeline->marks, range_of(tile->first, pairs + 1), tile->scratch->marks);
    return pipeline->end_loops->list_marks(segments, tile->marks, pipeline->marks.size, pairs,
                                           first_periodic_end(segments, tile), tile->scratch->ends);
}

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
    uint32_t *ends = tile->scratch->ends;
    uint64_t first = number * pipeline->tile_length;
    size_t count = min_u64(pipeline->tile_length, step->count - first);
    *tile = (struct tile){tile->scratch, number, first, count, .ends = ends};
    if (segments->cut == CUT_NONE)
        return;

    bool is_last = first + count == step->count;
    size_t listed = segments->cut == CUT_BY_MARKS ? list_marked_ends(pipeline, tile, is_last)
                                                  : list_periodic_ends(segments, tile, ends);
    if (is_last && (listed == 0 || ends[listed - 1] < count))
        ends[listed++] = (uint32_t)count;
    tile->end_count = listed;
}
