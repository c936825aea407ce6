/* Patches of lines that are all cut in the same rows. To the loops, a segment's piece of a patch is a slab,
 * so they run as fast as on lines that are not cut. Pieces that end here are folded in the scratch's totals,
 * a row each, and one that goes on below in its prefixes. One base serves all columns. */
#include <string.h>

#include "daemon/engine/cpu/patch.h"
#include "daemon/engine/cpu/sink.h"

/* ---- Pieces ---- */

static size_t top_of(const struct patch *patch, size_t piece)
{
    return !patch->ends ? piece * patch->block.rows : piece ? patch->ends[piece - 1] : 0;
}

static size_t height_of(const struct patch *patch, size_t piece)
{
    return top_of(patch, piece + 1) - top_of(patch, piece);
}

static bool is_continued(const struct patch *patch, size_t piece)
{
    return piece == 0 && patch->continues;
}

/* The marks of the first column, with those of the rows above and below where the line has them. */
static const uint8_t *read_marks(const struct pipeline *pipeline, const struct patch *patch, size_t above,
                                 size_t count)
{
    const struct step *step = pipeline->step;
    struct operand column = step->marks;
    struct layout *layout = &column.layout;
    layout->stride = layout->wraps[0].stride;
    memmove(layout->wraps, layout->wraps + 1, --layout->wrap_count * sizeof *layout->wraps);
    struct sequence marks;
    sequence_init(&marks, &column, pipeline->marks.size, NULL);
    return sequence_read(&marks, range_of(patch_top(step, patch) - above, count), patch->scratch->marks);
}

static bool ends_after(const struct pipeline *pipeline, const uint8_t *mark)
{
    u8 flag;
    pipeline->end_loops->flag_marks(&pipeline->step->segments, mark, pipeline->marks.size, 1, 1, &flag);
    return flag;
}

/* Only the daemon's own marks can close a piece: a client could rewrite its own so that the next patch goes
 * on. */
static void find_pieces(const struct pipeline *pipeline, struct patch *patch)
{
    const struct step *step = pipeline->step;
    patch->piece_count = patch->block.slabs;
    patch->continues = patch->row > 0;
    patch->is_open = patch->row + patch->block.rows < step->line_length;
    if (step->segments.cut == CUT_NONE)
        return;
    size_t height = patch_height(patch), size = pipeline->marks.size, above = patch->continues;
    const uint8_t *marks = read_marks(pipeline, patch, above, above + height + patch->is_open) + above * size;
    uint32_t *ends = patch->scratch->ends;
    size_t count = pipeline->end_loops->list_marks(&step->segments, marks, size, height - 1,
                                                   step->line_length - patch->row, ends);
    ends[count] = (uint32_t)height;
    patch->piece_count = count + 1;
    patch->ends = ends;
    patch->marks = marks;
    patch->continues = patch->continues && !ends_after(pipeline, marks - size);
    patch->is_open =
        patch->is_open && !(step->segments.are_numbered && ends_after(pipeline, marks + (height - 1) * size));
}

/* Which row of the totals and the starts is a piece's. */
static uint64_t number_of(const struct pipeline *pipeline, const struct patch *patch, size_t piece)
{
    if (!patch->ends)
        return patch->slab + piece;
    size_t top = top_of(patch, piece);
    uint64_t slab = patch->slab + (patch->block.slabs > 1 ? top / patch->block.rows : 0), number;
    if (pipeline->marks.size == sizeof(u32))
        number = ((const u32 *)patch->marks)[top];
    else
        type_convert(pipeline->step->segments.mark_type,
                     (const u8 *)patch->marks + top * pipeline->marks.size, SCAND_U64, &number);
    return slab * pipeline->step->segments.per_line + number;
}

/* The rows of totals, as one range, of as many pieces from `first` up to `end` as have no empty segment
 * between. */
static struct range range_of_totals(const struct pipeline *pipeline, const struct patch *patch, size_t first,
                                    size_t end)
{
    uint64_t number = number_of(pipeline, patch, first);
    size_t count = patch->ends ? 1 : end - first;
    while (first + count < end && number_of(pipeline, patch, first + count) == number + count)
        count++;
    return patch_rows(pipeline->step, patch, number, count);
}

/* ---- Folding ---- */

/* Readies a row of accumulators for each of these pieces, and returns whether they have values. */
static bool start_pieces(const struct pipeline *pipeline, const struct patch *patch, size_t first, size_t end,
                         uint8_t *accumulators)
{
    if (!pipeline->starts.data)
        return pipeline_read_starts(pipeline, patch->scratch, 0, (end - first) * patch->block.width,
                                    accumulators);
    for (size_t piece = first; piece < end; piece++, accumulators += patch_row_size(pipeline, patch))
        pipeline_read_starts(pipeline, patch->scratch,
                             range_of_totals(pipeline, patch, piece, piece + 1).first, patch->block.width,
                             accumulators);
    return true;
}

/* Folds these pieces of `whole`, the patch's block, each in its row of `running`. Those of one height go
 * together. */
static void fold_pieces(const struct pipeline *pipeline, const struct patch *patch, const struct block *whole,
                        size_t first, size_t end, uint8_t *running)
{
    struct block block = *whole;
    if (is_continued(patch, first)) {
        block.has_value = true;
        block.own = patch->is_split && pipeline->is_nested && block.out ? patch->scratch->indexes : NULL;
    } else {
        block.has_value = start_pieces(pipeline, patch, first, end, running);
    }
    for (size_t piece = first; piece < end; piece += block.slabs) {
        int64_t top = (int64_t)top_of(patch, piece);
        block.rows = height_of(patch, piece);
        block.slabs = patch->ends ? 1 : end - piece;
        while (piece + block.slabs < end && height_of(patch, piece + block.slabs) == block.rows)
            block.slabs++;
        block.in = (const uint8_t *)whole->in + top * block.in_pitch;
        block.out = whole->out ? (uint8_t *)whole->out + top * block.out_pitch : NULL;
        block.running = running + (piece - first) * patch_row_size(pipeline, patch);
        pipeline->loops->columns(context_of(pipeline, patch->scratch), &block);
    }
}

/* ---- Positions ---- */

static uint64_t base_of(const struct pipeline *pipeline, const struct patch *patch, size_t piece)
{
    if (is_continued(patch, piece))
        return *patch_bases(pipeline, patch, patch->scratch->prefixes);
    return pipeline->step->first_index + patch->row + top_of(patch, piece) % patch->block.rows;
}

/* The results are those of pieces from `first` on: all their rows, or else one each. */
static void rebase(const struct pipeline *pipeline, const struct patch *patch, size_t first,
                   struct results *results, bool are_totals)
{
    sink_lower(pipeline, patch->scratch, results);
    i64 *positions = results->data;
    for (size_t i = 0, piece = first; i < results->count; piece++) {
        uint64_t base = base_of(pipeline, patch, piece);
        for (size_t end = i + (are_totals ? 1 : height_of(patch, piece)) * patch->block.width; i < end; i++)
            positions[i] = sink_rebase(positions[i], base);
    }
}

static void keep_last_base(const struct pipeline *pipeline, const struct patch *patch, void *prefixes)
{
    if (pipeline->step->segments.rebases_positions)
        *patch_bases(pipeline, patch, prefixes) = base_of(pipeline, patch, patch->piece_count - 1);
}

/* ---- The passes ---- */

/* If the last piece begins here, its total is the next prefix. Otherwise that is the prefix and its own fold.
 */
static void fold_last_piece(const struct pipeline *pipeline, const struct patch *patch)
{
    struct block block = patch->block;
    block.running = patch->scratch->totals;
    size_t last = patch->piece_count - 1;
    if (patch->is_open && is_continued(patch, last))
        pipeline->loops->columns(context_of(pipeline, patch->scratch), &block);
    else if (patch->is_open)
        fold_pieces(pipeline, patch, &block, last, last + 1, block.running);
}

static void advance(const struct pipeline *pipeline, const struct patch *patch, void *prefixes)
{
    if (!patch->is_open)
        return;
    struct block total = {.in = patch->scratch->totals,
                          .slabs = 1,
                          .rows = 1,
                          .width = patch->block.width,
                          .running = prefixes,
                          .has_value = is_continued(patch, patch->piece_count - 1)};
    pipeline->monoid->loops.columns(context_of(pipeline, patch->scratch), &total);
    keep_last_base(pipeline, patch, prefixes);
}

static void write_totals(const struct pipeline *pipeline, const struct patch *patch, size_t end)
{
    struct scratch *scratch = patch->scratch;
    for (size_t piece = 0; piece < end;) {
        struct range range = range_of_totals(pipeline, patch, piece, end);
        struct results results = {scratch->totals + piece * patch_row_size(pipeline, patch),
                                  scratch->gathered, range.count, pipeline->lowered, false};
        if (pipeline->step->segments.rebases_positions)
            rebase(pipeline, patch, piece, &results, true);
        sink_write(pipeline, scratch, results, &pipeline->totals, range);
        piece += range.count / patch->block.width;
    }
}

static void run_pieces(const struct pipeline *pipeline, const struct patch *patch, const struct block *block)
{
    struct scratch *scratch = patch->scratch;
    size_t closed = patch->piece_count - patch->is_open, row_size = patch_row_size(pipeline, patch);
    size_t continued = closed > 0 && patch->continues;
    if (continued)
        fold_pieces(pipeline, patch, block, 0, 1, memcpy(scratch->totals, scratch->prefixes, row_size));
    if (continued < closed)
        fold_pieces(pipeline, patch, block, continued, closed, scratch->totals + continued * row_size);
    if (patch->is_open && (block->out || !patch->is_split))
        fold_pieces(pipeline, patch, block, closed, closed + 1, scratch->prefixes);
}

static void run(const struct pipeline *pipeline, const struct patch *patch)
{
    struct range range = patch_range(pipeline->step, patch);
    struct block block = patch->block;
    block.out =
        pipeline->out.data ? sink_direct(pipeline, &pipeline->out, range.first, patch_reach(patch)) : NULL;
    block.out_pitch = pipeline->step->out.layout.wraps[0].stride;
    bool needs_sink = pipeline->out.data && !block.out;
    if (needs_sink) {
        block.out = other_buffer(patch->scratch, block.in);
        block.out_pitch = (int64_t)(block.width * pipeline->result_size);
    }
    run_pieces(pipeline, patch, &block);

    struct results results = {block.out, patch->scratch->gathered, range.count, pipeline->loops_out, false};
    if (needs_sink && pipeline->step->segments.rebases_positions)
        rebase(pipeline, patch, 0, &results, false);
    if (needs_sink)
        sink_write(pipeline, patch->scratch, results, &pipeline->out, range);
    if (pipeline->totals.data)
        write_totals(pipeline, patch, patch->piece_count - patch->is_open);
    keep_last_base(pipeline, patch, patch->scratch->prefixes);
}

const struct patch_passes whole_rows_passes = {true, find_pieces, fold_last_piece, advance, run};
