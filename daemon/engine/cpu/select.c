/* A select, in one pass over memory. A thread flags a tile's elements, packs those that are kept and the
 * others in its scratch, trades their number for that of all kept before, and writes them out.
 *
 * That is safe in place: a tile writes nothing past its own end, and only after the hand-off, by which time
 * it and all earlier tiles have been read. */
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

/* Lists the flagged elements in the scratch's ends, and returns how many there are. */
static size_t pack(const struct pipeline *pipeline, struct scratch *scratch, u8 *flags, size_t count,
                   const void *elements, void *packed)
{
    size_t flagged = pipeline->end_loops->list_flags(flags, count, scratch->ends);
    if (packed)
        copy_lasts(elements, scratch->ends, packed, pipeline->in.size, flagged);
    return flagged;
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

static void write_what_fits(const struct pipeline *pipeline, const struct sequence *array, uint64_t room,
                            uint64_t first, size_t count, const void *elements)
{
    if (array->data && first < room && count > 0)
        sink_copy(pipeline, array, first, min_u64(count, room - first), elements);
}

static void select_tile(void *argument, void *own, uint64_t first, size_t count)
{
    struct move *move = argument;
    struct scratch *scratch = own;
    const struct pipeline *pipeline = move->pipeline;
    struct range range = range_of(first, count);
    const void *elements = pipeline->in.data ? sequence_read(&pipeline->in, range, scratch->gathered) : NULL;
    u8 *flags = scratch->totals, *kept = scratch->buffers[0], *others = scratch->buffers[1];
    flag(pipeline, scratch, range, elements, flags);
    if (move->others.data) {
        invert(flags, count);
        pack(pipeline, scratch, flags, count, elements, others);
        invert(flags, count);
    }
    struct choice choice = {
        .kept = pack(pipeline, scratch, flags, count, elements, pipeline->out.data ? kept : NULL)};
    handoff_pass(&move->handoff, first / pipeline->tile_length, &choice);

    uint64_t room = pipeline->step->segments.count, before = choice.kept_before;
    write_what_fits(pipeline, &pipeline->out, room, before, choice.kept, kept);
    write_what_fits(pipeline, &move->others, pipeline->step->others_room, first - before, count - choice.kept,
                    others);
    if (move->positions.data)
        write_what_fits(pipeline, &move->positions, room, before, choice.kept,
                        list_positions(move, scratch, first, choice.kept));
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
