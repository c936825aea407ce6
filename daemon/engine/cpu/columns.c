/* The loops go along rows, with an accumulator for each column. A slab is cut into strips of columns, and a
 * strip into patches of rows that fit the cache; small slabs go several to a patch.
 *
 * Where there are strips enough, a thread takes a whole one from top to bottom, so each column is folded in
 * order however wide the strips are. Otherwise the axis is split: threads take single patches, and trade a
 * row of totals for a row of prefixes. The shape alone decides which, so threads cannot change the bits. */
#include "daemon/engine/cpu/columns.h"

#include <string.h>

#include "daemon/engine/cpu/source.h"

enum {
    ENOUGH_STRIPS = 16,
    WHOLE_VECTORS = 64, /* in columns; a strip that starts at a multiple leaves vectors where they were */
};

_Static_assert(SHORT_TILE >= NARROWEST_STRIP * BLOCK_ROW_GROUP, "a patch must fit in a tile");

/* ---- Shapes ---- */

/* Of at most `widest` columns, and as even as can be. */
static void choose_strips(struct columns *columns, size_t widest)
{
    const struct step *step = columns->pipeline->step;
    size_t tile_length = columns->pipeline->tile_length;
    bool is_short = tile_length < SHORT_TILE; /* so it is a user's, whose loops ask for no multiples */
    size_t vector = is_short ? 1 : WHOLE_VECTORS, group = is_short ? 1 : BLOCK_ROW_GROUP;
    uint64_t even = divide_up(step->width, divide_up(step->width, min_u64(widest, tile_length)));
    columns->strip_width = min_u64(step->width, divide_up(even, vector) * vector);
    columns->strips_per_slab = divide_up(step->width, columns->strip_width);
    columns->patch_rows = tile_length / columns->strip_width / group * group;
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
        .is_split = columns->is_split,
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

static struct patch load_patch(const struct columns *columns, uint64_t strip, uint64_t number, void *scratch)
{
    const struct pipeline *pipeline = columns->pipeline;
    struct patch patch = patch_at(columns, strip, number, scratch);
    struct range range = patch_range(pipeline->step, &patch);
    struct block *block = &patch.block;
    block->in =
        columns->passes->reaches_rows ? source_direct(pipeline, range.first, patch_reach(&patch)) : NULL;
    block->in_pitch = block->in ? pipeline->step->in.layout.wraps[0].stride
                                : (int64_t)(block->width * pipeline->value_size);
    if (!block->in)
        block->in = source_read(pipeline, scratch, range);
    columns->passes->cut(pipeline, &patch);
    return patch;
}

/* ---- Whole strips ---- */

/* Returns false if it has parked the rest. */
static bool run_strip(const struct columns *columns, struct place place, struct scratch *scratch)
{
    for (;;) {
        struct patch patch = load_patch(columns, place.ticket, place.position, scratch);
        columns->passes->run(columns->pipeline, &patch);
        if (++place.position == columns->patches_per_strip)
            return true;
        if (team_parks(columns->team, place, scratch->prefixes,
                       patch_prefixes_size(columns->pipeline, &patch)))
            return false;
    }
}

static void run_strips(void *argument, void *own)
{
    const struct columns *columns = argument;
    struct scratch *scratch = own;
    for (struct place place; team_take_place(columns->team, &place, scratch->prefixes);)
        if (!run_strip(columns, place, scratch))
            return;
}

/* ---- A split axis ---- */

static void trade_totals_for_prefixes(void *job, void *argument)
{
    struct columns *columns = job;
    const struct patch *patch = argument;
    if (patch->row > 0)
        memcpy(patch->scratch->prefixes, columns->prefixes, patch_prefixes_size(columns->pipeline, patch));
    columns->passes->advance(columns->pipeline, patch, columns->prefixes);
}

static void run_patches(void *argument, void *scratch)
{
    struct columns *columns = argument;
    uint64_t per_strip = columns->patches_per_strip;
    for (uint64_t number; (number = team_take_ticket(columns->team)) < columns->strip_count * per_strip;) {
        struct patch patch = load_patch(columns, number / per_strip, number % per_strip, scratch);
        columns->passes->fold(columns->pipeline, &patch);
        handoff_pass(&columns->handoff, number, &patch);
        columns->passes->run(columns->pipeline, &patch);
    }
}

/* ---- A job ---- */

/* Fields are set one by one, since clearing the prefixes would slow a small job. */
void columns_init(struct columns *columns, const struct pipeline *pipeline, struct team *team)
{
    const struct step *step = pipeline->step;
    unsigned threads = team->run->slots;
    bool has_own_marks = columns_have_own_marks(step);
    columns->pipeline = pipeline;
    columns->team = team;
    columns->slab_count = step->count / step->width / step->line_length;
    columns->passes = has_own_marks ? &own_marks_passes : &whole_rows_passes;
    handoff_init(&columns->handoff, trade_totals_for_prefixes, columns);

    choose_strips(columns, NARROWEST_STRIP);
    columns->is_split = columns->strip_count < ENOUGH_STRIPS && columns->patches_per_strip > 1 &&
                        !(threads == 1 && pipeline->monoid->is_exact) &&
                        !(has_own_marks && step->segments.rebases_positions);
    if (!columns->is_split && pipeline->tile_length >= SHORT_TILE) {
        /* Segments start in any row, so where a patch ends could change a NaN's bits: see BLOCK_ROW_GROUP. */
        unsigned takers =
            step->segments.cut == CUT_NONE || pipeline->monoid->is_exact ? threads : ENOUGH_STRIPS;
        uint64_t share = step->width / divide_up(takers, columns->slab_count);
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
