/* A patch: rows of lines that lie side by side, as many as fit a core's cache. It is part of one slab, or
 * else several whole ones. Any thread.
 *
 * What it needs of the patches above are its prefixes, in the scratch: an accumulator for each column, and
 * then, if positions are rebased, the index at which each column's segment began. */
#ifndef SCAND_CPU_PATCH_H
#define SCAND_CPU_PATCH_H

#include "daemon/engine/cpu/pipeline.h"

struct patch {
    struct scratch *scratch;
    uint64_t slab, row, column; /* where it starts */
    struct block block;         /* its shape and its values */
    bool is_split;              /* whether it has its prefixes only after its own fold */

    /* Where whole rows are cut, the pieces of segments that it has. */
    size_t piece_count;
    const uint32_t *ends; /* in rows; NULL if the lines are not cut, and each slab is a piece */
    const void *marks;    /* one for each row */
    bool continues;       /* the first began in the patch above */
    bool is_open;         /* the last may go on in the patch below */
};

struct patch_passes {
    bool reaches_rows; /* whether values may lie at any pitch, or must be packed */
    void (*cut)(const struct pipeline *pipeline, struct patch *patch);

    /* Only where the axis is split. The first folds the patch alone; the second moves prefixes past it. */
    void (*fold)(const struct pipeline *pipeline, const struct patch *patch);
    void (*advance)(const struct pipeline *pipeline, const struct patch *patch, void *prefixes);

    /* Writes its outputs and totals. Unless the axis is split, it leaves the next patch's prefixes. */
    void (*run)(const struct pipeline *pipeline, const struct patch *patch);
};

/* For lines that are cut in the same rows, or not at all; and for lines that each have their own marks. */
extern const struct patch_passes whole_rows_passes, own_marks_passes;

/* So many of its rows, or of the rows of its totals, from the row of that number among all slabs. */
static inline struct range patch_rows(const struct step *step, const struct patch *patch, uint64_t first,
                                      size_t rows)
{
    size_t width = patch->block.width;
    return (struct range){first * step->width + patch->column, rows * width,
                          width == step->width ? rows * width : width, step->width};
}

static inline size_t patch_height(const struct patch *patch)
{
    return patch->block.slabs * patch->block.rows;
}

static inline uint64_t patch_top(const struct step *step, const struct patch *patch)
{
    return patch->slab * step->line_length + patch->row;
}

static inline struct range patch_range(const struct step *step, const struct patch *patch)
{
    return patch_rows(step, patch, patch_top(step, patch), patch_height(patch));
}

/* How many elements must be packed for the loops to reach it as it lies. They step from row to row. */
static inline size_t patch_reach(const struct patch *patch)
{
    return (patch->block.slabs > 1 ? patch_height(patch) : 1) * patch->block.width;
}

/* The bytes in a row of accumulators. */
static inline size_t patch_row_size(const struct pipeline *pipeline, const struct patch *patch)
{
    return patch->block.width * pipeline->monoid->size;
}

static inline size_t patch_prefixes_size(const struct pipeline *pipeline, const struct patch *patch)
{
    return patch_row_size(pipeline, patch) +
           (pipeline->step->segments.rebases_positions ? patch->block.width * sizeof(uint64_t) : 0);
}

static inline uint64_t *patch_bases(const struct pipeline *pipeline, const struct patch *patch,
                                    void *prefixes)
{
    return (uint64_t *)(void *)((uint8_t *)prefixes + patch_row_size(pipeline, patch));
}

#endif
