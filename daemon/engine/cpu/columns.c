/* The loops go along rows, with an accumulator for each column. A slab is cut into strips of columns, and a
 * strip into patches of rows that fit the cache; small slabs go several to a patch.
 *
 * Where there are strips enough, a thread takes a whole one from top to bottom, so each column is folded in
 * order however wide the strips are. Otherwise the axis is split: threads take single patches, and trade a
 * row of totals for a row of prefixes. The shape alone decides which, so threads cannot change the bits. */
#include "daemon/engine/cpu/columns.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/engine/cpu/sink.h"
#include "daemon/engine/cpu/source.h"

enum {
    ENOUGH_STRIPS = 16,
    WHOLE_VECTORS = 64, /* in columns; a strip that starts at a multiple leaves vectors where they were */
};

_Static_assert(SHORTEST_TILE >= NARROWEST_STRIP * BLOCK_ROW_GROUP, "a patch must fit in a tile");

struct patch {
    struct scratch *scratch;
    uint64_t slab, row, column; /* where it starts */
    struct block block;
};

/* ---- Shapes ---- */

/* Of at most `widest` columns, and as even as can be. */
static void choose_strips(struct columns *columns, size_t widest)
{
    const struct step *step = columns->pipeline->step;
    size_t tile_length = columns->pipeline->tile_length;
    uint64_t even = divide_up(step->width, divide_up(step->width, widest));
    columns->strip_width = min_u64(step->width, divide_up(even, WHOLE_VECTORS) * WHOLE_VECTORS);
    columns->strips_per_slab = divide_up(step->width, columns->strip_width);
    columns->patch_rows = tile_length / columns->strip_width / BLOCK_ROW_GROUP * BLOCK_ROW_GROUP;
    columns->patches_per_strip = divide_up(step->line_length, columns->patch_rows);
    columns->patch_slabs =
        columns->strips_per_slab > 1 ? 1 : max_u64(1, columns->patch_rows / step->line_length);
    columns->strip_count = divide_up(columns->slab_count, columns->patch_slabs) * columns->strips_per_slab;
}

static struct patch patch_at(const struct columns *columns, uint64_t strip, uint64_t number, void *scratch)
{
    const struct step *step = columns->pipeline->step;
    struct patch patch = {
        .scratch = scratch,
        .slab = strip / columns->strips_per_slab * columns->patch_slabs,
        .row = number * columns->patch_rows,
        .column = strip % columns->strips_per_slab * columns->strip_width,
    };
    patch.block = (struct block){
        .slabs = min_u64(columns->patch_slabs, columns->slab_count - patch.slab),
        .rows = min_u64(columns->patch_rows, step->line_length - patch.row),
        .width = min_u64(columns->strip_width, step->width - patch.column),
        .exclusive = step->exclusive,
        .is_strip = step->width > NARROWEST_STRIP,
    };
    return patch;
}

static struct range range_of_patch(const struct step *step, const struct patch *patch)
{
    const struct block *block = &patch->block;
    size_t count = block->slabs * block->rows * block->width;
    return (struct range){(patch->slab * step->line_length + patch->row) * step->width + patch->column, count,
                          block->width == step->width ? count : block->width, step->width};
}

/* How many elements must be packed for the loops to reach a patch as it lies. They step from row to row. */
static size_t reach_of(const struct patch *patch)
{
    return patch->block.slabs > 1 ? patch->block.slabs * patch->block.rows * patch->block.width
                                  : patch->block.width;
}

/* ---- One patch ---- */

static void list_indexes(const struct step *step, const struct patch *patch, uint64_t *indexes)
{
    for (size_t slab = 0; slab < patch->block.slabs; slab++)
        for (uint64_t row = patch->row; row < patch->row + patch->block.rows; row++)
            for (size_t i = 0; i < patch->block.width; i++)
                *indexes++ = step->first_index + row * (uint64_t)step->index_step;
}

static void load_patch(const struct pipeline *pipeline, struct patch *patch)
{
    const struct step *step = pipeline->step;
    struct scratch *scratch = patch->scratch;
    struct block *block = &patch->block;
    struct range range = range_of_patch(step, patch);
    block->in = source_direct(pipeline, range.first, reach_of(patch));
    block->in_pitch = step->in.layout.wraps[0].stride;
    if (block->in)
        return;
    if (pipeline->monoid->lift)
        list_indexes(step, patch, scratch->indexes);
    block->in = source_read(pipeline, scratch, range, &(struct indexes){.each = scratch->indexes});
    block->in_pitch = (int64_t)(block->width * pipeline->value_size);
}

/* Continues the block's accumulators over a loaded patch, and writes a scan's output. */
static void run_patch(const struct pipeline *pipeline, const struct patch *patch)
{
    struct range range = range_of_patch(pipeline->step, patch);
    struct block block = patch->block;
    block.out =
        pipeline->out.data ? sink_direct(pipeline, &pipeline->out, range.first, reach_of(patch)) : NULL;
    block.out_pitch = pipeline->step->out.layout.wraps[0].stride;
    bool needs_sink = pipeline->out.data && !block.out;
    if (needs_sink) {
        block.out = other_buffer(patch->scratch, block.in);
        block.out_pitch = (int64_t)(block.width * pipeline->result_size);
    }
    pipeline->loops->columns(context_of(pipeline, patch->scratch), &block);
    struct results results = {block.out, patch->scratch->gathered, range.count, pipeline->loops_out, false};
    if (needs_sink)
        sink_write(pipeline, patch->scratch, results, &pipeline->out, range);
}

/* Readies `count` accumulators for the top of their columns, and returns whether they have values. */
static bool start_columns(const struct pipeline *pipeline, void *accumulators, size_t count)
{
    size_t size = pipeline->monoid->size;
    if (pipeline->init.has_value)
        copy_strided(pipeline->init.accumulator, 0, accumulators, (int64_t)size, size, count);
    return pipeline->init.has_value;
}

static void write_totals(const struct pipeline *pipeline, const struct patch *patch)
{
    const struct block *block = &patch->block;
    struct results results = {block->running, patch->scratch->gathered, block->slabs * block->width,
                              pipeline->lowered, false};
    if (pipeline->totals.data && patch->row + block->rows == pipeline->step->line_length)
        sink_write(pipeline, patch->scratch, results, &pipeline->totals,
                   range_of(patch->slab * pipeline->step->width + patch->column, results.count));
}

/* ---- Whole strips ---- */

/* A strip can be far longer than a turn, so a thread that must halt leaves it for any other to go on with. */
struct parked {
    struct parked *next;
    uint64_t strip, number; /* of its next patch */
    size_t size;
    uint8_t accumulators[];
};

/* Returns false if memory is short, and the thread then keeps the strip. */
static bool park(struct columns *columns, uint64_t strip, uint64_t number, const struct block *block)
{
    size_t size = block->slabs * block->width * columns->pipeline->monoid->size;
    struct parked *parked = malloc(sizeof *parked + size);
    if (!parked)
        return false;
    pthread_mutex_lock(&columns->parking);
    *parked = (struct parked){columns->parked, strip, number, size};
    memcpy(parked->accumulators, block->running, size);
    columns->parked = parked;
    pthread_mutex_unlock(&columns->parking);
    return true;
}

static struct parked *unpark(struct columns *columns)
{
    pthread_mutex_lock(&columns->parking);
    struct parked *parked = columns->parked;
    if (parked)
        columns->parked = parked->next;
    pthread_mutex_unlock(&columns->parking);
    return parked;
}

/* From patch `number` on. Returns false if it has parked the rest. */
static bool run_strip(struct columns *columns, uint64_t strip, uint64_t number, struct scratch *scratch)
{
    const struct pipeline *pipeline = columns->pipeline;
    for (;;) {
        struct patch patch = patch_at(columns, strip, number, scratch);
        struct block *block = &patch.block;
        block->running = scratch->totals;
        block->has_value = number > 0 || start_columns(pipeline, block->running, block->slabs * block->width);
        load_patch(pipeline, &patch);
        run_patch(pipeline, &patch);
        write_totals(pipeline, &patch);
        if (++number == columns->patches_per_strip)
            return true;
        if (team_halts(columns->team) && park(columns, strip, number, block))
            return false;
    }
}

static void run_strips(void *argument, void *own)
{
    struct columns *columns = argument;
    struct scratch *scratch = own;
    bool goes_on = true;
    for (struct parked *parked; goes_on && (parked = unpark(columns)); free(parked)) {
        memcpy(scratch->totals, parked->accumulators, parked->size);
        goes_on = run_strip(columns, parked->strip, parked->number, scratch);
    }
    for (uint64_t strip; goes_on && (strip = team_take_ticket(columns->team)) < columns->strip_count;)
        goes_on = run_strip(columns, strip, 0, scratch);
}

/* ---- A split axis. A patch's totals wait in the scratch's marks, which columns leave unused. ---- */

static void trade_totals_for_prefixes(void *job, void *argument)
{
    struct columns *columns = job;
    const struct pipeline *pipeline = columns->pipeline;
    struct patch *patch = argument;
    struct block *block = &patch->block;
    size_t size = block->width * pipeline->monoid->size;

    block->has_value = patch->row > 0 || start_columns(pipeline, columns->prefixes, block->width);
    if (pipeline->out.data)
        memcpy(block->running, columns->prefixes, size);
    pipeline->monoid->loops.columns(context_of(pipeline, patch->scratch),
                                    &(struct block){.in = patch->scratch->marks,
                                                    .slabs = 1,
                                                    .rows = 1,
                                                    .width = block->width,
                                                    .running = columns->prefixes,
                                                    .has_value = block->has_value});
    if (!pipeline->out.data)
        memcpy(block->running, columns->prefixes, size);
}

static void run_patches(void *argument, void *scratch)
{
    struct columns *columns = argument;
    const struct pipeline *pipeline = columns->pipeline;
    uint64_t per_strip = columns->patches_per_strip;
    for (uint64_t number; (number = team_take_ticket(columns->team)) < columns->strip_count * per_strip;) {
        struct patch patch = patch_at(columns, number / per_strip, number % per_strip, scratch);
        load_patch(pipeline, &patch);
        patch.block.running = patch.scratch->marks;
        pipeline->loops->columns(context_of(pipeline, scratch), &patch.block);

        patch.block.running = patch.scratch->totals;
        handoff_pass(&columns->handoff, number, &patch);
        if (pipeline->is_nested && patch.block.has_value)
            patch.block.own = patch.scratch->marks;
        if (pipeline->out.data)
            run_patch(pipeline, &patch);
        write_totals(pipeline, &patch);
    }
}

/* ---- A job ---- */

/* Fields are set one by one, since clearing the prefixes would slow a small job. */
void columns_init(struct columns *columns, const struct pipeline *pipeline, struct team *team)
{
    const struct step *step = pipeline->step;
    unsigned threads = team->run->slots;
    columns->pipeline = pipeline;
    columns->team = team;
    columns->slab_count = step->count / step->width / step->line_length;
    columns->parking = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    columns->parked = NULL;
    handoff_init(&columns->handoff, trade_totals_for_prefixes, columns);

    choose_strips(columns, NARROWEST_STRIP);
    columns->is_split = columns->strip_count < ENOUGH_STRIPS && columns->patches_per_strip > 1 &&
                        !(threads == 1 && pipeline->monoid->is_exact);
    if (!columns->is_split) {
        uint64_t share = step->width / divide_up(threads, columns->slab_count);
        size_t widest = pipeline->tile_length / BLOCK_ROW_GROUP / WHOLE_VECTORS * WHOLE_VECTORS;
        choose_strips(columns, min_u64(widest, max_u64(share, NARROWEST_STRIP)));
    }
}

int columns_advance(struct columns *columns)
{
    uint64_t tickets = columns->strip_count * (columns->is_split ? columns->patches_per_strip : 1);
    return team_run(columns->team, ALL_THREADS, tickets, columns->is_split ? run_patches : run_strips,
                    columns);
}

void columns_discard(struct columns *columns)
{
    while (columns->parked)
        free(unpark(columns));
}
