/* What happens to one tile, a run of elements that fits in a core's cache:
 *
 *     gather, convert, lift, skip NaNs  ->  fold or scan  ->  lower, convert, scatter
 *
 * A step that has nothing to do is left out, so a plain job's loops work straight on the client's arrays.
 * Layout chooses only whether to gather and scatter, so it cannot change a result. Any thread. */
#ifndef SCAND_CPU_TILE_H
#define SCAND_CPU_TILE_H

#include "daemon/cpu/loops.h"
#include "daemon/engine.h"

enum {
    TILE_BYTES = 128 << 10,                 /* in the widest of a job's types */
    LEAST_BYTES_TO_BYPASS_CACHE = 16 << 20, /* a smaller output may still be there when the client reads it */
};

/* Where a tile waits between steps. Each thread has its own. */
struct scratch {
    uint8_t gathered[TILE_BYTES];
    uint8_t stages[2][TILE_BYTES];
};

/* The steps that a job's tiles go through. */
struct pipeline {
    const struct plan *plan;
    const struct monoid *monoid;
    size_t tile_length; /* in elements; from the types and the operator alone */

    const struct loops *loops;
    uint32_t loops_in, loops_out; /* the types converted to before `loops` and lift, and from after lower */
    bool skips_nan, bypasses_cache;
    scand_carry identity;
};

struct tile {
    uint64_t first;    /* counted in the order of the scan */
    size_t count;      /* from 1 to tile_length */
    uint64_t upcoming; /* `first` of the tile that this thread takes next, for the scan to fetch meanwhile */
    const void *values;
    struct scratch *scratch;
};

/* `vectors` may be NULL. */
void pipeline_init(struct pipeline *pipeline, const struct plan *plan, const struct vector_loops *vectors);

/* Folds `later`, if it has a value, into `running`. */
void pipeline_append(const struct pipeline *pipeline, scand_carry *running, const scand_carry *later);

/* Writes an accumulator as one element of the output's type. */
void pipeline_store(const struct pipeline *pipeline, const scand_carry *carry, void *out);

/* Sets tile->values, which are good until the tile is scanned or its scratch is used for another. */
void tile_load(const struct pipeline *pipeline, struct tile *tile);

/* Continues `total` over a loaded tile. */
void tile_fold(const struct pipeline *pipeline, const struct tile *tile, scand_carry *total);

/* Continues `running` over a loaded tile, and writes the results. Unless `total` is NULL it does the work of
 * tile_fold as well, which may then be free. */
void tile_scan(const struct pipeline *pipeline, const struct tile *tile, scand_carry *running,
               scand_carry *total);

static inline void *operand_at(const struct operand *operand, uint64_t element)
{
    return operand->buffer->data + operand_offset(operand, element);
}

#endif
