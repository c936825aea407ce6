/* Patches of lines that each have their own marks, and so are scans without totals. Every element gets a flag
 * that says whether it is a head, and each row of results is made from the one above. Where the axis is
 * split, a patch is scanned alone, and its prefixes are put before the results that have no head above them,
 * so a float sum is nested. */
#include <string.h>

#include "daemon/engine/cpu/patch.h"
#include "daemon/engine/cpu/sink.h"

/* ---- Where things lie in the scratch ---- */

static u8 *heads_of(const struct patch *patch)
{
    return (u8 *)patch->scratch->ends;
}

static u8 *other_flags_of(const struct patch *patch)
{
    return patch->scratch->totals;
}

/* Row 0 is for the prefixes, so the inclusive results are from row 1 on, and the exclusive ones from row 0.
 */
static uint8_t *results_row(const struct pipeline *pipeline, const struct patch *patch, size_t row)
{
    return (uint8_t *)other_buffer(patch->scratch, patch->block.in) + row * patch_row_size(pipeline, patch);
}

/* ---- Scanning ---- */

static void flag_heads(const struct pipeline *pipeline, struct patch *patch)
{
    const struct step *step = pipeline->step;
    size_t width = patch->block.width, above = patch->row > 0, rows = above + patch_height(patch);
    const void *marks =
        sequence_read(&pipeline->marks, patch_rows(step, patch, patch_top(step, patch) - above, rows),
                      patch->scratch->marks);
    pipeline->end_loops->flag_marks(&step->segments, marks, pipeline->marks.size, width, (rows - 1) * width,
                                    heads_of(patch) + (above ? 0 : width));
    for (size_t slab = 0; !above && slab < patch->block.slabs; slab++)
        memset(heads_of(patch) + slab * patch->block.rows * width, 1, width);
}

static void combine(const struct pipeline *pipeline, const struct patch *patch, struct row_pairs pairs)
{
    pairs.width = patch->block.width;
    pipeline->monoid->combine_rows(context_of(pipeline, patch->scratch), &pairs);
}

/* Returns the values, with the init put before each head. */
static const uint8_t *start_heads(const struct pipeline *pipeline, const struct patch *patch)
{
    uint8_t *init = results_row(pipeline, patch, 0), *started = results_row(pipeline, patch, 1);
    if (!pipeline_read_starts(pipeline, patch->scratch, 0, patch->block.width, init))
        return patch->block.in;
    const u8 *heads = heads_of(patch);
    u8 *restrict others = other_flags_of(patch);
    for (size_t i = 0, count = patch_height(patch) * patch->block.width; i < count; i++)
        others[i] = !heads[i];
    combine(pipeline, patch,
            (struct row_pairs){init, patch->block.in, started, others, .rows = patch_height(patch)});
    return started;
}

/* From the prefixes, or else as if the top row were all heads. */
static void scan(const struct pipeline *pipeline, const struct patch *patch, const void *prefixes)
{
    const uint8_t *values = start_heads(pipeline, patch);
    size_t width = patch->block.width, row_size = patch_row_size(pipeline, patch), top = prefixes ? 0 : 1;
    uint8_t *above = results_row(pipeline, patch, top);
    if (prefixes)
        memcpy(above, prefixes, row_size);
    else
        combine(
            pipeline, patch,
            (struct row_pairs){values, values, above, memset(other_flags_of(patch), 1, width), .rows = 1});
    combine(pipeline, patch,
            (struct row_pairs){above, values + top * row_size, above + row_size,
                               heads_of(patch) + top * width, .rows = patch_height(patch) - top,
                               .scans = true});
}

/* ---- A split axis. The other flags say which elements have a head at or above them. ---- */

static void scan_alone(const struct pipeline *pipeline, const struct patch *patch)
{
    scan(pipeline, patch, NULL);
    size_t width = patch->block.width;
    const u8 *heads = heads_of(patch);
    u8 *seen = memcpy(other_flags_of(patch), heads, width);
    for (size_t r = 1; r < patch->block.rows; r++, seen += width)
        for (size_t i = 0; i < width; i++)
            seen[width + i] = seen[i] | heads[r * width + i];
}

static void advance(const struct pipeline *pipeline, const struct patch *patch, void *prefixes)
{
    size_t rows = patch->block.rows;
    const void *last = results_row(pipeline, patch, rows);
    if (patch->row == 0)
        memcpy(prefixes, last, patch_row_size(pipeline, patch));
    else
        combine(pipeline, patch,
                (struct row_pairs){prefixes, last, prefixes,
                                   other_flags_of(patch) + (rows - 1) * patch->block.width, .rows = 1});
}

static void add_prefixes(const struct pipeline *pipeline, const struct patch *patch)
{
    size_t width = patch->block.width;
    const u8 *seen = other_flags_of(patch), *last_unseen = memrchr(seen, 0, patch->block.rows * width);
    size_t rows = last_unseen ? (size_t)(last_unseen - seen) / width + 1 : 0;
    void *prefixes =
        memcpy(results_row(pipeline, patch, 0), patch->scratch->prefixes, patch_row_size(pipeline, patch));
    void *results = results_row(pipeline, patch, 1);
    combine(pipeline, patch, (struct row_pairs){prefixes, results, results, seen, .rows = rows});
}

/* ---- Writing ---- */

/* An exclusive scan's result at each head. */
static void restart_heads(const struct pipeline *pipeline, const struct patch *patch, uint8_t *results,
                          size_t count)
{
    scand_carry start;
    pipeline_put_result(pipeline, patch->scratch, &pipeline->init, start.accumulator);
    fill_where_flagged(heads_of(patch), start.accumulator, results, pipeline->monoid->size, count);
}

static void rebase(const struct pipeline *pipeline, const struct patch *patch, struct results *results)
{
    sink_lower(pipeline, patch->scratch, results);
    uint64_t *bases = patch_bases(pipeline, patch, patch->scratch->prefixes);
    i64 *positions = results->data;
    const u8 *heads = heads_of(patch);
    for (size_t r = 0, width = patch->block.width; r < patch_height(patch);
         r++, positions += width, heads += width) {
        uint64_t index = pipeline->step->first_index + patch->row + r % patch->block.rows;
        for (size_t i = 0; i < width; i++) {
            bases[i] = heads[i] ? index : bases[i];
            positions[i] = sink_rebase(positions[i], bases[i]);
        }
    }
}

static void run(const struct pipeline *pipeline, const struct patch *patch)
{
    const struct step *step = pipeline->step;
    struct scratch *scratch = patch->scratch;
    if (!patch->is_split) {
        scan(pipeline, patch, patch->row > 0 ? scratch->prefixes : NULL);
        memcpy(scratch->prefixes, results_row(pipeline, patch, patch_height(patch)),
               patch_row_size(pipeline, patch));
    } else if (patch->row > 0) {
        add_prefixes(pipeline, patch);
    }
    struct range range = patch_range(step, patch);
    struct results results = {results_row(pipeline, patch, !step->exclusive), scratch->gathered, range.count,
                              pipeline->lowered, false};
    if (step->exclusive)
        restart_heads(pipeline, patch, results.data, results.count);
    if (step->segments.rebases_positions)
        rebase(pipeline, patch, &results);
    sink_write(pipeline, scratch, results, &pipeline->out, range);
}

const struct patch_passes own_marks_passes = {false, flag_heads, scan_alone, advance, run};
