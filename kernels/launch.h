/* What the host and the kernels agree on. Addresses are the GPU's, and 0 means that there is no such array.
 */
#ifndef SCAND_KERNELS_LAUNCH_H
#define SCAND_KERNELS_LAUNCH_H

#include "types.h"

/* Each kernel exports one, so that its geometry is decided in its source alone. */
struct kernel_shape {
    u32 threads, shared_bytes, tile_items;
};

enum {
    LAUNCH_MAX_TILES = 1 << 16,
    ACC_MAX_WORDS = 2,
    CELL_BYTES = 16, /* a tile's state takes one cell for each word of its accumulator */
};

/* scand_carry, for code that cannot include scand.h. */
struct carry {
    u64 has_value;
    u64 words[16];
};

/* How the blocks of one launch find their tiles and each other. A stream has its own. */
struct chain {
    u64 ticket; /* a u32, which each launch leaves at 0 */
    u64 cells;  /* for LAUNCH_MAX_TILES tiles */
    u64 epoch;  /* this launch's number, from 1. It marks the cells, so they never need clearing */
    u32 tiles;  /* at least 1, even with no elements. Blocks may be fewer */
};

struct strided {
    u64 address;
    i64 stride; /* bytes */
};

/* One slice of a job: whole tiles, unless it is the last. */
struct line_job {
    struct chain chain;
    struct strided in, out;
    u64 count;
    u64 first_index;
    i64 index_step;
    u64 total;
    u64 carries, carry_out;
    u32 carry_count;
    bool exclusive, has_init;
    u64 init[ACC_MAX_WORDS];
};

#endif
