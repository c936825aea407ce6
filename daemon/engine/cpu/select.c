/* A select, in one pass over memory. A thread flags a tile's elements, lists those that are kept, trades
 * their number for that of all kept before, and copies them out.
 *
 * That is safe in place: a tile writes nothing past its own end, and only after the hand-off, by which time
 * it and all earlier tiles have copies of their elements. */
#include <string.h>

#include "daemon/engine/cpu/move.h"
#include "daemon/engine/cpu/sink.h"

struct choice {
    size_t kept;
    uint64_t kept_before;
};

static void trade_count_for_prefix(void *job, void *tile)
{
    struct move *move = job;
    struct choice *choice = tile;
    choice->kept_before = move->kept;
    move->kept += choice->kept;
}

/* The mask is read here alone, so the client cannot make two lists of a tile disagree. */
static void flag(const struct pipeline *pipeline, struct scratch *scratch, struct range range,
                 const void *elements, u8 *flags)
{
    if (pipeline->marks.data)
        pipeline->end_loops->flag_mask(pipeline->step->segments.later_mask,
                                       sequence_read(&pipeline->marks, range, scratch->marks),
                                       pipeline->marks.size, range.count, flags);
    else
        user_keep(context_of(pipeline, scratch), elements, flags, range.count);
}

static const void *read_elements(const struct pipeline *pipeline, struct scratch *scratch, struct range range)
{
    if (!pipeline->in.data)
        return NULL;
    const void *elements = sequence_read(&pipeline->in, range, scratch->gathered);
    bool may_be_overwritten =
        elements != scratch->gathered && (pipeline->out.fields || pipeline->out.data == pipeline->in.data);
    return may_be_overwritten ? memcpy(scratch->gathered, elements, range.count * pipeline->in.size)
                              : elements;
}

static void invert(u8 *flags, size_t count)
{
    for (size_t i = 0; i < count; i++)
        flags[i] ^= 1;
}

static const void *list_positions(const struct move *move, struct scratch *scratch, uint64_t first,
                                  size_t count)
{
    uint64_t base = move->pipeline->step->first_index + first - 1;
    if (move->positions.size == sizeof(u32)) {
        for (size_t i = 0; i < count; i++)
            scratch->ends[i] += (u32)base;
        return scratch->ends;
    }
    for (size_t i = 0; i < count; i++)
        scratch->indexes[i] = base + scratch->ends[i];
    return scratch->indexes;
}

static size_t count_fitting(const struct sequence *array, uint64_t room, uint64_t first, size_t count)
{
    return array->data && first < room ? min_u64(count, room - first) : 0;
}

/* Writes the first `count` of the elements that the scratch's ends list. */
static void write_listed(const struct sequence *array, struct scratch *scratch, const void *elements,
                         uint64_t first, size_t count)
{
    if (count == 0)
        return;
    void *place = sequence_packed(array, first, count);
    copy_lasts(elements, scratch->ends, place ? place : scratch->buffers[0], array->size, count);
    if (!place)
        sequence_write(array, range_of(first, count), scratch->buffers[0]);
}

static void select_tile(void *argument, void *own, uint64_t first, size_t count)
{
    struct move *move = argument;
    struct scratch *scratch = own;
    const struct pipeline *pipeline = move->pipeline;
    const void *elements = read_elements(pipeline, scratch, range_of(first, count));
    u8 *flags = scratch->totals;
    flag(pipeline, scratch, range_of(first, count), elements, flags);
    struct choice choice = {.kept = pipeline->end_loops->list_flags(flags, count, scratch->ends)};
    handoff_pass(&move->handoff, first / pipeline->tile_length, &choice);

    uint64_t room = pipeline->step->segments.count, before = choice.kept_before;
    write_listed(&pipeline->out, scratch, elements, before,
                 count_fitting(&pipeline->out, room, before, choice.kept));
    size_t positions = count_fitting(&move->positions, room, before, choice.kept);
    if (positions > 0)
        sink_copy(pipeline, &move->positions, before, positions,
                  list_positions(move, scratch, first, positions));
    size_t others =
        count_fitting(&move->others, pipeline->step->others_room, first - before, count - choice.kept);
    if (others > 0) {
        invert(flags, count);
        pipeline->end_loops->list_flags(flags, count, scratch->ends);
        write_listed(&move->others, scratch, elements, first - before, others);
    }
}

void select_init(struct move *move)
{
    const struct step *step = move->pipeline->step;
    sequence_init(&move->others, &step->others, step_out_size(step), NULL);
    sequence_init(&move->positions, &step->positions, step_element_size(step, OPERAND_POSITIONS), NULL);
    handoff_init(&move->handoff, trade_count_for_prefix, move);
}

int select_advance(struct move *move)
{
    const struct step *step = move->pipeline->step;
    int state =
        team_for(move->team, ALL_THREADS, step->count, move->pipeline->tile_length, select_tile, move);
    if (state == RUN_DONE && step->kept_count.buffer)
        type_convert(SCAND_U64, &move->kept, step->kept_count_type, operand_start(&step->kept_count));
    return state;
}
