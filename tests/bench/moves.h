/* The G and H rows' work: selects, repeats, groups, and folds of several arrays, all called moves here. Like
 * a task, a move has one region of inputs and one of outputs, and its inputs are a hash of their position. */
#ifndef SCAND_BENCH_MOVES_H
#define SCAND_BENCH_MOVES_H

#include "tests/bench/bench.h"

enum { DEVICE_MOVE_SIZE = 1 << 28 };
enum { MOVE_MAX_INPUTS = 4, ZERO_TO_TWO = -1, STENCIL = -2 };

enum key_law { UNIFORM, ZIPF, ALL_IN_ONE };

struct move {
    const struct move_kind *kind;
    int32_t detail; /* the percentage kept; or each segment's length, POWER_LAW, ZERO_TO_TWO or STENCIL; or
                       how many groups; or an axis */
    uint32_t words; /* of 32 bits, in an element of a select or a repeat, or in a group's key and value */
    enum key_law law;

    /* Set by the kind's lay_out. Sizes and places are bytes. */
    uint64_t count;               /* of input elements; of a matrix, its rows */
    uint64_t total;               /* elements kept or repeated, or a matrix's entries; otherwise 0 */
    uint64_t starts[MAX_THREADS]; /* how much of the total comes before each part of `count` */
    uint64_t input_count, input_at[MOVE_MAX_INPUTS], in_size, out_size;
    uint64_t moved; /* all that must be read and written */
    const int64_t *power_law_offsets;
    uint32_t grid_side;

    double *wanted; /* sums that filling works out on its way; freed by move_destroy */
};

/* How a rival's results may differ from ours. */
enum latitude {
    NO_LATITUDE,
    SUMMED_IN_F32,
    AS_CUB_DOES, /* a partition's others are reversed, counts are u32, a sort has no offsets, and sums are in
                    f32 */
};

/* The context of a kind's fill and check. */
struct move_pass {
    const struct move *move;
    uint8_t *region;
    enum latitude latitude;
    _Atomic uint64_t mistakes;
};

struct move_kind {
    const char *name;   /* as rival.py knows it */
    const char *source; /* of its operator, or NULL */

    /* For about `size` elements of 4 bytes. */
    void (*lay_out)(struct move *move, uint64_t size);

    /* For some of the move's `count`. */
    void (*fill)(const struct part *part), (*check)(const struct part *part);

    /* The job but for its source's operator, and where its outputs lie. It is good until the next call. */
    scand_job (*job)(const struct move *move, const scand_array inputs[]);
};

/* selects.c. The inputs are the elements, then a mask of u8 or offsets of i32. A partition writes the kept
 * elements and then the others. */
extern const struct move_kind select_by_test, select_by_mask, partition_by_mask, repeat_by_offsets;

/* fields.c */
extern const struct move_kind dot_product, recurrence, sparse_product;

enum { RECURRENCE_STEPS = 4096, RECURRENCE_WIDTH = 1024 };
enum { CSR_VALUES, CSR_COLUMNS, CSR_OFFSETS, CSR_VECTOR };

/* groups.c. The inputs are floats, or for a group job the numbers that CUB sorts, and then the keys. A count
 * has only those. A group job writes its order and then its offsets. */
extern const struct move_kind group_count, group_sort, group_sum, group_scan;

static inline uint64_t group_keys_at(const struct move *move)
{
    return move->input_at[move->input_count - 1];
}

/* cut_lines.c: a square of f32 */
extern const struct move_kind columns_by_heads, lines_by_offsets;

/* In (0, 1]. Their sums are exact in f64. */
static inline double fraction_at(uint64_t i)
{
    return (double)((random_at(i) >> 40) + 1) * 0x1p-24;
}

static inline bool is_near(double found, double exact, double tolerance)
{
    return found >= exact * (1 - tolerance) && found <= exact * (1 + tolerance);
}

/* ---- moves.c ---- */

void move_add_input(struct move *move, uint64_t size);
void move_add_output(struct move *move, uint64_t size);

/* Sets `starts` and `total`. count_part stores what its part adds in starts[part->number]. */
void move_count_up(struct move *move, void (*count_part)(const struct part *));

void move_destroy(struct move *move);
void move_fill(const struct move *move, void *in);
void move_check(const struct move *move, const void *out, const char *who, enum latitude latitude);

/* Checks how many elements a select said that it kept. Any other move passes. */
void move_check_kept(const struct move *move, uint64_t kept, const char *who);

/* Times the job for regions that start at `in` and `out`. */
struct timing move_measure(const struct move *move, scand_client *client, uint32_t engine, scand_array in,
                           scand_array out);

/* The job for such regions, but for its operator if that has a source. */
scand_job move_job(const struct move *move, scand_array in, scand_array out);

/* Each fills, times and checks, and gives the row our figures. The first takes one thread. */
void move_measure_on_cpu(const struct move *move, struct row *row);
void move_measure_on_device(const struct move *move, struct row *row); /* device_moves.c */

/* After that, gives the row the time of the move's rival, if it has one. */
void move_measure_device_rival(const struct move *move, struct row *row);

/* ---- python.c ---- */

/* Gives the row the time of the library's best way, if it is there. */
void measure_library_move(enum library library, const struct move *move, struct row *row);

/* ---- rows.c ---- */

struct move_spec {
    const char *name, *job;
    const struct move_kind *kind;
    int32_t detail;
    uint32_t words;
    struct target target;
};

/* Up to one without a name. */
extern const struct move_spec move_specs[];

static inline struct move move_create(const struct move_spec *spec, uint64_t size)
{
    struct move move = {spec->kind, spec->detail, .words = spec->words};
    spec->kind->lay_out(&move, size);
    return move;
}

#endif
