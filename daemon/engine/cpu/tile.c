#include "daemon/engine/cpu/tile.h"

#include "daemon/engine/cpu/flagged.h"
#include "daemon/engine/cpu/sink.h"
#include "daemon/engine/cpu/source.h"

/* ---- Positions ---- */

/* Makes positions count from their segment's start. There is one for each element, or else for each end. */
static void rebase(const struct pipeline *pipeline, const struct tile *tile, const struct prefix *before,
                   struct results *results, bool are_totals)
{
    sink_lower(pipeline, tile->scratch, results);
    i64 *positions = results->data;
    for (size_t i = 0, j = 0; i < results->count; j++) {
        uint64_t base =
            source_index(pipeline->step, j ? tile->first + tile->ends[j - 1] : before->segment_first);
        size_t end = are_totals ? j + 1 : j < tile->end_count ? tile->ends[j] : tile->count;
        for (; i < end; i++)
            positions[i] = sink_rebase(positions[i], base);
    }
}

/* ---- Before the prefix is known ---- */

static bool goes_by_dot(const struct pipeline *pipeline, const struct tile *tile)
{
    return pipeline->dot && tile->end_count == 0 && tile->count > 0;
}

static void fold_products(const struct pipeline *pipeline, const struct tile *tile, scand_carry *total)
{
    struct user_inputs in;
    source_read_inputs(pipeline, tile->scratch, range_of(tile->first, tile->count), &in);
    if (in.records)
        pipeline->dot(in.records, in.records, tile->count, total);
    else
        pipeline->dot(in.leaves[pipeline->factors[0]], in.leaves[pipeline->factors[1]], tile->count, total);
}

void tile_load(const struct pipeline *pipeline, struct tile *tile)
{
    tile->values = tile->count && !goes_by_dot(pipeline, tile)
                       ? source_read(pipeline, tile->scratch, range_of(tile->first, tile->count))
                       : tile->scratch->gathered;
}

void tile_fold_tail(const struct pipeline *pipeline, const struct tile *tile, scand_carry *total)
{
    size_t start = tail_start(tile);
    const struct loops *loops = pipeline->loops;
    if (goes_by_dot(pipeline, tile))
        fold_products(pipeline, tile, total);
    else if (start < tile->count)
        (pipeline->is_nested ? loops->fold_nested : loops->fold)(context_of(pipeline, tile->scratch),
                                                                 value_at(pipeline, tile->values, start),
                                                                 tile->count - start, total);
}

void tile_advance(const struct pipeline *pipeline, const struct tile *tile, const scand_carry *tail,
                  struct prefix *prefix)
{
    if (tile->end_count > 0) {
        prefix->segment += tile->end_count;
        prefix->segment_first = tile->first + tail_start(tile);
        prefix->running = pipeline_start_of(pipeline, tile->scratch, prefix->segment);
    }
    pipeline_append(pipeline, tile->scratch, &prefix->running, tail);
}

/* ---- The loops ---- */

/* Where the loops put a tile's results: in the client's array if they can, or else in scratch. */
struct target {
    void *results; /* NULL if none are wanted */
    bool is_direct;
};

struct tile_pass {
    const struct pipeline *pipeline;
    const struct tile *tile;
    const scand_carry *start;
    struct target out, totals;
    const void *upcoming;
    bool bypasses_cache;
};

static bool has_short_segments(const struct tile *tile)
{
    return tile->end_count > 1 && tile->count / tile->end_count < LONG_SEGMENT;
}

static struct target target_for(const struct pipeline *pipeline, const struct sequence *array, uint64_t first,
                                size_t count, void *buffer)
{
    void *place = sink_direct(pipeline, array, first, count);
    return (struct target){place ? place : buffer, place != NULL};
}

/* Where to fetch a range as long as this one that lies `lead` lengths on, if its elements are packed,
 * forwards or backwards, and of that size; or else `fallback`. */
static const void *upcoming(const struct sequence *array, uint64_t limit, size_t size, uint64_t first,
                            size_t count, uint64_t lead, const void *fallback)
{
    first += lead * count;
    if (count == 0 || first >= limit || limit - first < count ||
        layout_straight(&array->layout, first) < count)
        return fallback;
    if (array->layout.stride == (int64_t)size)
        return sequence_at(array, first);
    return array->layout.stride == -(int64_t)size ? sequence_at(array, first + count - 1) : fallback;
}

static const void *upcoming_values(const struct pipeline *pipeline, const struct tile *tile)
{
    return upcoming(&pipeline->in, pipeline->step->count, pipeline->value_size, tile->first, tile->count,
                    tile->lead, tile->values);
}

static const void *upcoming_marks(const struct pipeline *pipeline, const struct tile *tile)
{
    const struct step *step = pipeline->step;
    const struct sequence *marks = &pipeline->marks;
    if (step->segments.cut == CUT_BY_OFFSETS)
        return upcoming(marks, step->segments.count, marks->size, tile->segment, tile->end_count, tile->lead,
                        NULL);
    return tile->marks ? upcoming(marks, step->count, marks->size, tile->first, tile->count, tile->lead, NULL)
                       : NULL;
}

/* Continues `running` over elements that are all in one segment. `total` is as in struct stretch. */
static void run_stretch(const struct tile_pass *pass, size_t start, size_t end, scand_carry *running,
                        scand_carry *total)
{
    const struct pipeline *pipeline = pass->pipeline;
    const struct loops *loops = pipeline->loops;
    struct context context = context_of(pipeline, pass->tile->scratch);
    const void *values = value_at(pipeline, pass->tile->values, start);
    if (start == end)
        return;
    if (!pass->out.results) {
        loops->fold(context, values, end - start, running);
        return;
    }
    struct stretch span = {
        .in = values,
        .out = result_at(pipeline, pass->out.results, start),
        .count = end - start,
        .exclusive = pipeline->step->exclusive,
        .total = total,
        .start = pass->start,
        .bypasses_cache = pass->bypasses_cache && end - start >= LONG_SEGMENT,
        .upcoming = value_at(pipeline, pass->upcoming, start),
    };
    bool starts_with_identity = span.exclusive && !running->has_value && !span.start->has_value;
    if (total && !loops->scan_folds_too)
        loops->fold(context, values, span.count, total);
    loops->scan(context, &span, running);
    if (starts_with_identity)
        pipeline_put_result(pipeline, pass->tile->scratch, &(scand_carry){0}, span.out);
}

/* All but the tail. */
static void run_to_last_end(const struct tile_pass *pass, uint64_t segment, scand_carry *running)
{
    const struct pipeline *pipeline = pass->pipeline;
    const struct tile *tile = pass->tile;
    void *totals = pass->totals.results;
    bool takes_starts = !pipeline->user && pipeline->loops == &pipeline->monoid->loops;
    bool has_room = segment + tile->end_count <= pipeline->step->segments.count; /* offsets may be changing */
    size_t singly = has_short_segments(tile) && (!pipeline->starts.data || (takes_starts && has_room))
                        ? 1
                        : tile->end_count;
    for (size_t j = 0; j < singly; j++) {
        run_stretch(pass, j ? tile->ends[j - 1] : 0, tile->ends[j], running, NULL);
        if (totals)
            pipeline_put_result(pipeline, tile->scratch, running, result_at(pipeline, totals, j));
        *running = pipeline_start_of(pipeline, tile->scratch, segment + j + 1);
    }
    if (singly < tile->end_count) {
        struct segment_list list = {
            .in = tile->values,
            .out = pass->out.results,
            .totals = totals ? result_at(pipeline, totals, 1) : NULL,
            .bounds = tile->ends,
            .count = tile->end_count - 1,
            .init = &pipeline->init,
            .exclusive = pipeline->step->exclusive,
            .bypasses_cache = pass->bypasses_cache,
            .upcoming = pass->upcoming,
            .upcoming_marks = upcoming_marks(pipeline, tile),
        };
        if (pipeline->starts.data) {
            pipeline_read_starts(pipeline, tile->scratch, segment + 1, list.count, tile->scratch->prefixes);
            list.starts = tile->scratch->prefixes;
            *running = pipeline_start_of(pipeline, tile->scratch, segment + tile->end_count);
        }
        if (goes_by_flags(pipeline, tile))
            flagged_run(pipeline, tile, &list);
        else
            pipeline->loops->segments(context_of(pipeline, tile->scratch), &list);
    }
}

/* ---- Writing ---- */

static void drain(const struct tile_pass *pass, const struct prefix *before, size_t count, bool are_totals)
{
    const struct pipeline *pipeline = pass->pipeline;
    const struct tile *tile = pass->tile;
    const struct target *target = are_totals ? &pass->totals : &pass->out;
    if (!target->results || target->is_direct)
        return;
    struct results results = {target->results, tile->scratch->gathered, count, pipeline->loops_out, false};
    if (pipeline->step->segments.rebases_positions)
        rebase(pipeline, tile, before, &results, are_totals);
    sink_write(pipeline, tile->scratch, results, are_totals ? &pipeline->totals : &pipeline->out,
               range_of(are_totals ? before->segment : tile->first, count));
}

static void write_keys(const struct pipeline *pipeline, const struct tile *tile, uint64_t first, size_t count)
{
    void *place = sequence_packed(&pipeline->keys, first, count), *buffer = tile->scratch->gathered;
    copy_lasts(tile->marks, tile->ends, place ? place : buffer, pipeline->keys.size, count);
    if (!place)
        sequence_write(&pipeline->keys, range_of(first, count), buffer);
}

void tile_run(const struct pipeline *pipeline, const struct tile *tile, const struct prefix *before,
              scand_carry *running, scand_carry *tail)
{
    if (!pipeline->out.data && tail)
        tile_fold_tail(pipeline, tile, tail);
    if (!pipeline->out.data && tile->end_count == 0)
        return;
    struct scratch *scratch = tile->scratch;
    uint64_t room = pipeline->step->segments.count;
    size_t fitting = before->segment < room ? min_u64(tile->end_count, room - before->segment) : 0;
    struct tile_pass pass = {pipeline, tile, before->start, .upcoming = upcoming_values(pipeline, tile)};

    if (pipeline->out.data && tile->count > 0) {
        struct target buffered = {other_buffer(scratch, tile->values), false};
        pass.out = target_for(pipeline, &pipeline->out, tile->first, tile->count, buffered.results);
        if (pass.out.results == tile->values && has_short_segments(tile) && !goes_by_flags(pipeline, tile))
            pass.out = buffered;
        /* In place, the output is in the cache already. */
        pass.bypasses_cache =
            pipeline->bypasses_cache && pass.out.is_direct && pipeline->out.data != pipeline->in.data;
    }
    if (pipeline->totals.data && fitting == tile->end_count && fitting > 0)
        pass.totals = target_for(pipeline, &pipeline->totals, before->segment, fitting, scratch->totals);
    else if (pipeline->totals.data && fitting > 0)
        pass.totals.results = scratch->totals;

    *running = before->running;
    if (pass.out.results || pass.totals.results)
        run_to_last_end(&pass, before->segment, running);
    if (pass.out.results)
        run_stretch(&pass, tail_start(tile), tile->count, running, tail);

    drain(&pass, before, tile->count, false);
    drain(&pass, before, fitting, true);
    if (pipeline->keys.data && fitting > 0)
        write_keys(pipeline, tile, before->segment, fitting);
}
