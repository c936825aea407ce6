/* What the host and the kernels agree on. Addresses are the GPU's; 0 means that there is no such array. */
#ifndef SCAND_KERNELS_LAUNCH_H
#define SCAND_KERNELS_LAUNCH_H

#include "common/job/layout.h"

/* Each kernel exports one, so that its geometry is decided in its source alone. */
struct kernel_shape {
    u32 threads, shared_bytes, tile_items;
    u32 state_cells; /* for each state that a tile publishes */
};

enum {
    LAUNCH_MAX_TILES = 1 << 16, /* of the line kernel */
    GROUP_TILES = 32,           /* see lookback.h */
    LAUNCH_MAX_CELLS = 1 << 21,
    CELL_BYTES = 16,
    SCATTER_LOCKS = 1 << 19, /* a few for each thread that a GPU runs at once */
    ACC_MAX_WORDS = 16,
    VECTOR_BYTES = 16,
    SECTOR_BYTES = 32,
};

/* scand_carry, for code that cannot include scand.h. */
struct carry {
    u64 has_value;
    u64 words[ACC_MAX_WORDS];
};

/* How the blocks of one launch find their tiles and each other. A stream has its own. */
struct tile_states {
    u64 ticket; /* a u32, which each launch leaves at 0 */
    u64 cells;  /* LAUNCH_MAX_CELLS of them */
    u64 epoch;  /* this launch's number, from 1. It marks the cells, so they never need clearing */
    u32 tiles;  /* at least 1, even with no elements */
    u32 blocks; /* that take them; no more than there are tiles */
};

/* Elements keep the numbers that they have in the whole job, so only a slice's own need be there. */
struct array {
    u64 address; /* of element 0 */
    struct layout layout;
};

/* An array without wraps. */
struct vector {
    u64 address;
    i64 stride;
};

struct init {
    bool is_given;
    u64 words[ACC_MAX_WORDS];
    struct vector starts; /* in their place, if the kernel HAS_STARTS */
};

/* What only the data can tell the host. It is in the host's memory. */
struct device_status {
    u64 segments_ended; /* by the end of the slice; or the elements that a select has kept */
    bool has_bad_offset, has_bad_index, missed_identity;
    bool has_dense_tile; /* of segments, too many for their tile to check */
};

#define NO_BAD_OFFSET (~0ULL)
#define NO_BAD_INDEX (~0ULL)

/* struct segments of daemon/engine/step.h, for one slice. */
struct cuts {
    struct array marks;
    union {
        struct array keys;
        struct array
            positions; /* a select's. Each element that it keeps counts here as a segment that ends */
    };
    u64 period, phase;
    u64 earlier_mask[2], later_mask[2];
    u64 count, per_line;

    /* The slice may end segments `first` to `limit` - 1. */
    u64 first, limit;
    /* A u64 for each tile, and for the slice's end: twice the number of segments that have ended before it,
     * plus 1 if the next begins there. */
    u64 directory;
    u64 device_status;
    u64 bad_offset; /* a u64: the first, as the client counts them, or NO_BAD_OFFSET */

    u16 mean_length; /* of all the job's segments, or the most that this can hold */
    bool counts_runs, rebases_positions;
    bool has_wide_offsets, has_signed_offsets, is_mirrored, checks_by_tile;
};

/* One slice of a sequence, for line.cu and offsets.cu: elements `begin` to `end` - 1. It is whole tile
 * groups, unless a segment or the sequence begins or ends where it does. */
struct line_job {
    struct tile_states states;
    u64 begin, end;
    u64 origin;                /* the element at which its first tile group begins */
    u64 prefix_in, prefix_out; /* a part_t: what the slices before it came to, and that with this one */
    u64 count, line_length;
    u64 first_index;
    i64 index_step;
    u64 carries;
    union {
        u64 carry_out;
        u64 kept_count; /* a select's last slice has it */
    };
    union {
        u64 width;       /* a copy's */
        u64 others_room; /* a select's */
    };
    u32 carry_count;
    u32 tile_items;     /* the line kernel's, for offsets.cu */
    u32 prefetch_tiles; /* how far ahead; 0 for not at all */
    bool exclusive, has_wide_positions, has_wide_count;
    bool resumes, suspends; /* as in a step. That is also how a whole line's monotonic sum joins its slices */
    bool writes_host;       /* whether it may. Only a resident block is told */
    struct init init;
    struct array in, out;
    union {
        struct array totals;
        struct array others; /* a select's */
    };
    struct cuts cuts;
};

/* For batch.cu. */
struct batch_job {
    u64 table;        /* of struct line_job */
    u64 mailbox;      /* for one block, which is then resident. The table is the mailbox's job */
    u32 job_blocks;   /* launched for each, though its tiles may need fewer */
    u32 first_number; /* a resident block's jobs are numbered on from this */
};

/* A block that never ended would hang whatever waits for all kernels, as the driver may. */
enum { RESIDENT_IDLE_NS = 200 * 1000, RESIDENT_LIFE_NS = 25 * 1000 * 1000 };

/* A trip across the bus is much of a small job's time. So mail is one cache line, which says how the job
 * differs from the last, and has arrived once each of its changes has the job's number. */
struct change {
    u32 value;
    u16 place; /* of a u32 in the job, or EVERY_PLACE: read the whole job */
    u16 number;
};

enum { EVERY_PLACE = 0xffff, MAIL_CHANGES = 7, MUST_LEAVE = MAIL_CHANGES };

/* In the host's memory. What each side writes has cache lines of its own. */
struct __attribute__((aligned(128))) mailbox {
    u64 mail[16]; /* MAIL_CHANGES of struct change, and then whether the block MUST_LEAVE */

    u64 answered; /* the number of the last job that is done */
    u64 has_left;
    struct device_status device_status;

    struct line_job __attribute__((aligned(128))) job;
};

/* Lines that lie side by side. */
struct rows {
    struct array lines; /* at row 0 */
    i64 pitch;          /* bytes to the next row */
    i64 slab_pitch;     /* and to the next slab, within a tile */
    bool is_region;     /* whether those two and the lines' stride find all of a tile's elements */
    bool moves_vectors; /* whether each row of each tile is whole, aligned vectors */
};

/* struct field of daemon/engine/step.h, for one slice. A list of them follows the job in a kernel's argument:
 * those of the output or the totals, and then those of the input. Such an operand's own address only says
 * that the slice has it. */
struct field_array {
    struct rows array, index; /* the second is optional. Only lines that lie side by side use the pitch */
    u64 limit;                /* of an index's bits, which a negative one's are past */
    i64 index_stride;
    u64 bad_index; /* a u64: the lowest element, or row, that has one; or NO_BAD_INDEX */
    u64 device_status;
    u64 locks; /* SCATTER_LOCKS of u64, which each launch leaves at 0 */
    u32 at, size;
    bool has_wide_index;
};

enum dimension { BY_LINE, BY_ROW, BY_SLAB, DIMENSIONS };

/* One of a region's three. It is as long as some dimensions of a tile together, and runs up in shared memory.
 */
struct extent {
    i64 stride;
    i32 step;
    u32 dimensions; /* a bit for each */
};

/* Where a tile's input, or its output, lies in shared memory. All is in bytes, or for planes in places. */
struct tile_layout {
    u32 origin;
    u32 shift_mask; /* the bits in which a tile moves it up, to agree with its input's address */
    i32 steps[DIMENSIONS];
    bool is_region;                    /* whether it moves as one. An input then mirrors global memory */
    struct extent extents[DIMENSIONS]; /* from the one whose elements touch */
};

/* How many states a thread of the columns kernel can hold. All but the first lie in its tile. */
#define STATES_PER_THREAD(state_cells) ((state_cells) > 2 ? 1U : 4U / (state_cells))

enum {
    TILE_SLACK_BYTES = 4 * VECTOR_BYTES, /* beyond a tile's items */
    LEAST_SPREAD_SIZE = 4,               /* of results that are transposed as they leave the input's places */
};

enum tile_side { TILE_IN, TILE_OUT, TILE_SIDES };

/* One slice for columns.cu: a box of whole tile groups, unless it is at an edge. A tile, like a box, has some
 * rows of some columns of some slabs. Each of its lines is cut into `runs` runs of `run_rows` rows. */
struct columns_job {
    struct tile_states states;
    u64 first_slab, first_column, box_slabs, box_width, first_row, end_row;
    u64 line_length, width;

    u32 tile_width, tile_slabs, tile_lines;
    u32 runs, run_rows;
    u32 loads; /* a reduce's tile may be so many times as tall as shared memory can hold */
    u32 group_tiles;
    u32 held_tiles; /* whose states a line can hold at once: up to STATES_PER_THREAD for each run */
    /* Strips begin so many lines apart. Each also scans a halo of the next one's lines, so that the two can
     * part where a sector of the output ends. */
    u32 strip_width, halo;
    u32 strips, slab_strips; /* tiles across the box, and across a slab's part of it */
    struct tile_layout layouts[TILE_SIDES];
    u32 prefetch_levels; /* how far ahead; 0 for not at all */

    /* For each line, a part_t: of the rows above the box, and of those with its own. */
    u64 prefix_in, prefix_out;
    u64 first_index;
    i64 index_step;
    bool exclusive, rebases_positions, has_shared_marks;
    struct init init;
    struct rows sides[TILE_SIDES], marks;
    struct rows totals; /* with a row for each segment, unless they have fields */
    u64 per_line;
    u64 earlier_mask[2], later_mask[2];
};

/* One slice of a step of a counting sort, for tally.cu and split.cu. */
struct groups_job {
    struct vector keys, in, out, sorted_keys, ends;
    struct vector table; /* a tally's totals, or else the starts */
    u64 count, chunk_length, chunk_count;
    u64 first, limit; /* of the slice's chunks */
    u64 bad_key;      /* a u64: the lowest element that has one, or NO_BAD_INDEX */
    u64 device_status;
    u32 group_count, digit_shift, digit_mask, digit_count;
    u32 windows,
        copies; /* a tally's: how many blocks share a chunk's digits, and how many cells each digit has */
};

#endif
