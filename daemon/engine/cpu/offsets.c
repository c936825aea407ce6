/* Elements and the ends of segments are merged into one sequence, in which the end of segment j has
 * the place offset[j + 1] + j. A tile is tile_length places, so a million empty segments are shared out
 * just as a million elements are. An end that would be a tile's first place goes to the tile before, which
 * has the segment's last element. */
#include "daemon/engine/cpu/tile.h"

#include "common/error.h"

/* As the client wrote it, widened with its sign. */
static uint64_t offset_at(const struct pipeline *pipeline, uint64_t j)
{
    const volatile void *offset = sequence_at(&pipeline->marks, j);
    switch (pipeline->step->segments.mark_type) {
    case SCAND_I32:
        return (uint64_t)(*(const volatile i32 *)offset);
    case SCAND_U32:
        return *(const volatile u32 *)offset;
    default:
        return *(const volatile u64 *)offset;
    }
}

/* The element at which segment j starts, if the offsets are sound. */
static uint64_t start_of(const struct pipeline *pipeline, uint64_t j)
{
    const struct step *step = pipeline->step;
    return step->segments.is_mirrored ? step->count - offset_at(pipeline, j) : offset_at(pipeline, j);
}

/* Offsets are widened a few at a time, so that they stay in the nearest cache. */
enum { FEW = 1024 };

static const u64 *read_few(const struct pipeline *pipeline, struct scratch *scratch, uint64_t first,
                           size_t count)
{
    const void *offsets = sequence_read(&pipeline->marks, range_of(first, count), scratch->marks);
    if (pipeline->marks.size == sizeof(u64))
        return offsets;
    u64 *wide = (u64 *)scratch->prefixes;
    pipeline->end_loops->widen_offsets(offsets, pipeline->step->segments.mark_type == SCAND_I32, wide, count);
    return wide;
}

/* ---- Checking ---- */

bool offsets_span_the_input(const struct pipeline *pipeline)
{
    const struct step *step = pipeline->step;
    return start_of(pipeline, 0) == 0 && start_of(pipeline, step->segments.count) == step->count;
}

enum { CHECKED_TOGETHER = 64 * FEW };

/* As end_loops.compare_gaps, for the lengths of `count` segments. */
static u64 compare_lengths(const struct pipeline *pipeline, struct scratch *scratch, uint64_t first,
                           size_t count, uint64_t length)
{
    bool is_mirrored = pipeline->step->segments.is_mirrored;
    u64 bits = 0;
    for (size_t done = 0; done < count; done += FEW) {
        size_t few = min_u64(FEW, count - done);
        const u64 *offsets = read_few(pipeline, scratch, first + done, few + 1);
        bits |= pipeline->end_loops->compare_gaps(offsets + is_mirrored, offsets + !is_mirrored, length, few);
    }
    return bits;
}

static void check_some(void *argument, void *scratch, uint64_t first, size_t count)
{
    struct offset_search *search = argument;
    if (compare_lengths(search->pipeline, scratch, first, count, 0) >> 63)
        search->has_fallen = true;
}

int offsets_check(struct offset_search *search, struct team *team)
{
    uint64_t count = search->pipeline->step->segments.count;
    return team_for(team, count / CHECKED_TOGETHER, count, CHECKED_TOGETHER, check_some, search);
}

static void diagnose_some(void *argument, void *scratch, uint64_t first, size_t count)
{
    (void)scratch;
    struct offset_search *search = argument;
    const struct step *step = search->pipeline->step;
    uint64_t last = step->segments.count;
    for (uint64_t position = first; position < first + count && !search->is_found; position++) {
        uint64_t least = position == last ? step->count : search->value;
        uint64_t most = position == 0 ? 0 : step->count;
        search->position = position;
        search->value = offset_at(search->pipeline, step->segments.is_mirrored ? last - position : position);
        search->is_found = search->value < least || search->value > most;
    }
}

int offsets_diagnose(struct offset_search *search, struct team *team, scand_error *err)
{
    const struct step *step = search->pipeline->step;
    if (team_for(team, 1, step->segments.count + 1, CHECKED_TOGETHER, diagnose_some, search) == RUN_PAUSED)
        return RUN_PAUSED;
    return search->is_found ? fail_at_offset(step, search->position, search->value, err)
                            : fail(err, SCAND_ERR_INVALID, "offsets: they were changed while the job ran");
}

/* ---- Even spacing ---- */

void offsets_guess_spacing(struct offset_spacing *spacing, const struct pipeline *pipeline)
{
    enum { WORTH_A_PASS = 64 }; /* segments */
    const struct step *step = pipeline->step;
    uint64_t count = step->segments.count;
    *spacing = (struct offset_spacing){.pipeline = pipeline};
    if (step->segments.cut != CUT_BY_OFFSETS || count < WORTH_A_PASS || !offsets_span_the_input(pipeline))
        return;
    uint64_t first = start_of(pipeline, 1), period = start_of(pipeline, 2) - first;
    if (first == 0 || first > period || period > step->count)
        return;
    spacing->period = period;
    spacing->phase = period - first;
    spacing->is_plausible = divide_up(step->count + spacing->phase, period) == count &&
                            start_of(pipeline, count - 1) + spacing->phase == (count - 1) * period;
    spacing->is_even = spacing->is_plausible;
}

static void check_some_spacing(void *argument, void *scratch, uint64_t first, size_t count)
{
    struct offset_spacing *spacing = argument;
    if (spacing->is_even && compare_lengths(spacing->pipeline, scratch, first + 1, count, spacing->period))
        spacing->is_even = false;
}

int offsets_check_spacing(struct offset_spacing *spacing, struct team *team)
{
    if (!spacing->is_plausible)
        return RUN_DONE;
    uint64_t inner = spacing->pipeline->step->segments.count - 2;
    return team_for(team, inner / CHECKED_TOGETHER, inner, CHECKED_TOGETHER, check_some_spacing, spacing);
}

/* ---- Tiles ---- */

/* How many segments end by `merged`, given that it is from `low` to `high`. The search goes by sixteenths, as
 * those loads do not wait for each other. */
static uint64_t segments_by(const struct pipeline *pipeline, uint64_t merged, uint64_t low, uint64_t high)
{
    uint64_t stride = 1;
    while (stride < (high - low) / 16)
        stride *= 16;
    for (; stride > 0; stride /= 16)
        while (high - low >= stride && start_of(pipeline, low + stride) + low + stride - 1 <= merged)
            low += stride;
    return low;
}

/* How many elements come before `merged`, given how many segments end by it. */
static uint64_t elements_by(const struct pipeline *pipeline, uint64_t merged, uint64_t segments)
{
    uint64_t elements = max_u64(merged - min_u64(merged, segments), start_of(pipeline, segments));
    return min_u64(elements, pipeline->step->count);
}

/* An end is (offset ^ flip) + bias, since to mirror is to take from the count, and -x is ~x + 1. */
static u64 flip_of(const struct pipeline *pipeline)
{
    return pipeline->step->segments.is_mirrored ? ~0ULL : 0;
}

static u64 bias_of(const struct pipeline *pipeline, const struct tile *tile)
{
    return (flip_of(pipeline) & (pipeline->step->count + 1)) - tile->first;
}

/* Returns whether they fit in the tile and never fall. */
static bool list_ends(const struct pipeline *pipeline, const struct tile *tile, u32 *ends)
{
    u64 flip = flip_of(pipeline), bias = bias_of(pipeline, tile);
    u32 last = 0;
    for (size_t done = 0; done < tile->end_count; done += FEW) {
        size_t count = min_u64(FEW, tile->end_count - done);
        const u64 *offsets = read_few(pipeline, tile->scratch, tile->segment + 1 + done, count);
        if (!pipeline->end_loops->list_offsets(offsets, flip, bias, ends + done, count) || ends[done] < last)
            return false;
        last = ends[done + count - 1];
    }
    return last <= tile->count;
}

/* The same for the first and the last alone. */
static bool list_outer_ends(const struct pipeline *pipeline, const struct tile *tile, u32 *ends)
{
    uint64_t first = start_of(pipeline, tile->segment + 1) - tile->first,
             last = start_of(pipeline, tile->segment + tile->end_count) - tile->first;
    ends[0] = (u32)first;
    ends[tile->end_count - 1] = (u32)last;
    return first <= last && last <= tile->count;
}

void offsets_find(const struct pipeline *pipeline, uint64_t number, struct tile *tile)
{
    uint64_t length = pipeline->tile_length, merged = number * length, all = pipeline->step->segments.count;
    uint64_t segment = tile->segment + tile->end_count, first = tile->first + tile->count;
    bool follows = tile->ends ? tile->number + 1 == number : number == 0;
    if (!follows) {
        segment = segments_by(pipeline, merged, segment, all);
        first = elements_by(pipeline, merged, segment);
    }
    uint64_t next = segments_by(pipeline, merged + length, segment, min_u64(all, segment + length + 1));
    uint64_t end = elements_by(pipeline, merged + length, next);

    *tile = (struct tile){.scratch = tile->scratch,
                          .number = number,
                          .first = first,
                          .count = end - first,
                          .ends = tile->scratch->ends,
                          .end_count = next - segment,
                          .segment = segment};
    tile->is_abridged = pipeline->abridges_ends && goes_by_flags(pipeline, tile);
    tile->is_spoiled =
        end < first || end - first > length ||
        !(tile->is_abridged ? list_outer_ends : list_ends)(pipeline, tile, tile->scratch->ends);
    if (tile->is_spoiled)
        tile->count = tile->end_count = 0;
}

/* An offset that has changed since it was checked flags the wrong element, but none outside the array. */
void offsets_flag_heads(const struct pipeline *pipeline, const struct tile *tile, const u8 *upcoming)
{
    enum { TOGETHER = CACHE_LINE / sizeof(u64) };
    u64 flip = flip_of(pipeline), bias = bias_of(pipeline, tile);
    u8 *heads = tile->scratch->heads;
    size_t size = upcoming ? pipeline->marks.size : 0;
    upcoming = upcoming ? upcoming : heads;
    for (size_t done = 0; done < tile->end_count; done += FEW) {
        size_t j = 0, count = min_u64(FEW, tile->end_count - done);
        const u64 *offsets = read_few(pipeline, tile->scratch, tile->segment + 1 + done, count);
        for (; j + TOGETHER <= count; j += TOGETHER) {
            __builtin_prefetch(upcoming + (done + j) * size, 0, 2);
#pragma GCC unroll 8
            for (size_t k = 0; k < TOGETHER; k++)
                heads[((offsets[j + k] ^ flip) + bias) % MOST_HEADS] = 1;
        }
        for (; j < count; j++)
            heads[((offsets[j] ^ flip) + bias) % MOST_HEADS] = 1;
    }
}
