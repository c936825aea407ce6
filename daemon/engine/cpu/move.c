/* A copy takes each tile from the source to the sink. A repeat is a copy whose tiles are those of its
 * offsets, and whose elements have first been written out over their segments. */
#include "daemon/engine/cpu/move.h"

#include "daemon/engine/cpu/sink.h"
#include "daemon/engine/cpu/source.h"

/* Takes elements through the operator or the conversion, by way of the second buffer, to the output. */
static void deliver(const struct pipeline *pipeline, struct scratch *scratch, const struct user_inputs *in,
                    uint64_t first, size_t count)
{
    const struct step *step = pipeline->step;
    const void *results = step->record_size ? in->records : scratch->buffers[1];
    if (pipeline->user) {
        struct indexes indexes = {0};
        if (pipeline->user->op->load_takes_index)
            indexes = source_indexes(step, scratch, range_of(first, count));
        user_load(context_of(pipeline, scratch), in, USER_OUT, scratch->buffers[1], count, &indexes);
    } else if (!step->record_size) {
        convert(step->types.in, in->records, step->types.out, scratch->buffers[1], count);
    }
    sink_copy(pipeline, &pipeline->out, first, count, results);
}

static void copy_tile(void *argument, void *scratch, uint64_t first, size_t count)
{
    const struct pipeline *pipeline = argument;
    struct user_inputs in;
    source_read_inputs(pipeline, scratch, range_of(first, count), &in);
    deliver(pipeline, scratch, &in, first, count);
}

/* ---- Repeats ---- */

static const void *read_repeated(const struct pipeline *pipeline, struct scratch *scratch, uint64_t first,
                                 size_t count)
{
    if (pipeline->in.data)
        return sequence_read(&pipeline->in, range_of(first, count), scratch->gathered);
    for (size_t j = 0; j < count; j++)
        scratch->indexes[j] = first + j;
    return scratch->indexes;
}

/* Returns false if the offsets have changed since they were checked. */
static bool repeat_tile(const struct pipeline *pipeline, const struct tile *tile)
{
    struct scratch *scratch = tile->scratch;
    size_t segments = tile->end_count;
    if (tail_start(tile) < tile->count)
        scratch->ends[segments++] = (uint32_t)tile->count;
    if (tile->is_spoiled || tile->segment + segments > pipeline->step->segments.count)
        return false;
    if (segments == 0)
        return true;
    const void *elements = read_repeated(pipeline, scratch, tile->segment, segments);
    if (tile->count == 0)
        return true;
    void *place =
        pipeline->step->record_size ? sequence_packed(&pipeline->out, tile->first, tile->count) : NULL;
    copy_repeating(elements, scratch->ends, place ? place : scratch->buffers[0], step_in_size(pipeline->step),
                   segments);
    if (!place)
        deliver(pipeline, scratch, &(struct user_inputs){.records = scratch->buffers[0]}, tile->first,
                tile->count);
    return true;
}

static void repeat_tiles(void *argument, void *scratch)
{
    struct move *move = argument;
    struct tile tile = {.scratch = scratch};
    for (uint64_t number; (number = team_take_ticket(move->team)) < move->team->ticket_count;) {
        cuts_find(move->pipeline, number, &tile);
        if (!repeat_tile(move->pipeline, &tile))
            move->search.has_fallen = true;
    }
}

/* As in a scan, nothing is written until all the offsets have been checked. */
static int advance_repeat(struct move *move, scand_error *err)
{
    struct offset_search *search = &move->search;
    if (!move->has_checked) {
        if (offsets_check(search, move->team) == RUN_PAUSED)
            return RUN_PAUSED;
        search->has_fallen |= !offsets_span_the_input(move->pipeline);
        move->has_checked = true;
        move->has_run = search->has_fallen;
    }
    if (!move->has_run &&
        team_run(move->team, ALL_THREADS, cuts_count_tiles(move->pipeline), repeat_tiles, move) == RUN_PAUSED)
        return RUN_PAUSED;
    move->has_run = true;
    return search->has_fallen ? offsets_diagnose(search, move->team, err) : RUN_DONE;
}

/* ---- Any of the three ---- */

void move_init(struct move *move, const struct pipeline *pipeline, struct team *team)
{
    *move = (struct move){.pipeline = pipeline, .team = team, .search.pipeline = pipeline};
    move->has_checked = pipeline->step->segments.cut != CUT_BY_OFFSETS;
    if (pipeline->step->kind == STEP_SELECT)
        select_init(move);
}

int move_advance(struct move *move, struct outcome *outcome, scand_error *err)
{
    const struct pipeline *pipeline = move->pipeline;
    const struct step *step = pipeline->step;
    int state = step->kind == STEP_SELECT   ? select_advance(move)
                : step->kind == STEP_REPEAT ? advance_repeat(move, err)
                                            : team_for(move->team, ALL_THREADS, step->count,
                                                       pipeline->tile_length, copy_tile, (void *)pipeline);
    outcome->segments = move->kept;
    return state;
}
