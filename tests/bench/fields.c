/* Folds whose input is an array for each field: a dot product, a recurrence, and a sparse matrix times a
 * vector. */
#include <math.h>
#include <stdlib.h>

#include "tests/bench/moves.h"

/* Two floats in [-1, 1), from the two halves of the same random bits. */
static inline float first_at(uint64_t i)
{
    return (float)((int32_t)(random_at(i) >> 32) >> 8) * 0x1p-23F;
}

static inline float second_at(uint64_t i)
{
    return (float)((int32_t)random_at(i) >> 8) * 0x1p-23F;
}

static bool is_within(double result, double wanted, double tolerance)
{
    return fabs(result - wanted) <= tolerance;
}

static void want_sums(struct move *move, uint64_t count)
{
    if (!(move->wanted = calloc(count, sizeof *move->wanted)))
        die("out of memory");
}

static scand_job job_on_two(uint32_t kind, scand_field_array first, scand_field_array second)
{
    static scand_field_array fields[2];
    fields[0] = first;
    fields[1] = second;
    return (scand_job){.kind = kind, .in_fields = fields, .in_field_count = 2};
}

static scand_field_array whole(scand_array array)
{
    return (scand_field_array){.array = array};
}

/* ---- The dot product. Like our sums of f32, it accumulates in f64. ---- */

static const char dot_source[] = "typedef struct { float a, b; } pair;\n"
                                 "double load(pair x) { return x.a * x.b; }\n"
                                 "double combine(double a, double b) { return a + b; }\n"
                                 "double identity(void) { return 0; }\n"
                                 "float store(double sum) { return (float)sum; }\n";

static void lay_out_dot(struct move *move, uint64_t size)
{
    move->count = size;
    move_add_input(move, size * sizeof(float));
    move_add_input(move, size * sizeof(float));
    move_add_output(move, sizeof(float));
    want_sums(move, MAX_THREADS);
}

static void fill_dot(const struct part *part)
{
    const struct move_pass *pass = part->context;
    float *a = (float *)pass->region, *b = (float *)(pass->region + pass->move->input_at[1]);
    double sum = 0;
    for (uint64_t i = part->begin; i < part->end; i++) {
        a[i] = first_at(i);
        b[i] = second_at(i);
        sum += (double)a[i] * b[i];
    }
    pass->move->wanted[part->number] = sum;
}

/* The terms have either sign, so the sum grows as the root of their number. */
static void check_dot(const struct part *part)
{
    struct move_pass *pass = part->context;
    double sum = 0, tolerance = pass->latitude == SUMMED_IN_F32 ? 1e-3 : 2e-7;
    for (unsigned i = 0; i < MAX_THREADS; i++)
        sum += pass->move->wanted[i];
    if (part->begin == 0)
        pass->mistakes +=
            !is_within(*(float *)pass->region, sum, tolerance * sqrt((double)pass->move->count));
}

static scand_job dot_job(const struct move *move, const scand_array inputs[])
{
    scand_job job = job_on_two(SCAND_REDUCE, whole(inputs[0]), whole(inputs[1]));
    job.extents[0] = move->count;
    return job;
}

const struct move_kind dot_product = {"dot", dot_source, lay_out_dot, fill_dot, check_dot, dot_job};

/* ---- h = a * h + b, from h = 0, along the middle one of three axes ---- */

static const char recurrence_source[] =
    "typedef struct { float a, b; } step;\n"
    "step combine(step first, step then) { return (step){then.a * first.a, then.a * first.b + then.b}; }\n"
    "step identity(void) { return (step){1, 0}; }\n"
    "float store(step all) { return all.b; }\n";

/* It is near 1, so that a result depends on hundreds of steps. */
static inline float decay_at(uint64_t i)
{
    return 0.995F + 0.005F * first_at(i);
}

static void lay_out_recurrence(struct move *move, uint64_t size)
{
    move->count = size;
    move_add_input(move, size * sizeof(float));
    move_add_input(move, size * sizeof(float));
    move_add_output(move, size * sizeof(float));
}

static void fill_recurrence(const struct part *part)
{
    const struct move_pass *pass = part->context;
    float *a = (float *)pass->region, *b = (float *)(pass->region + pass->move->input_at[1]);
    for (uint64_t i = part->begin; i < part->end; i++) {
        a[i] = decay_at(i);
        b[i] = second_at(i);
    }
}

/* Each result must be one step on from the one before. They reach about 40. */
static void check_recurrence(const struct part *part)
{
    struct move_pass *pass = part->context;
    const float *h = (const float *)pass->region;
    uint64_t mistakes = 0;
    for (uint64_t i = part->begin; i < part->end; i++) {
        double before = i / RECURRENCE_WIDTH % RECURRENCE_STEPS ? h[i - RECURRENCE_WIDTH] : 0;
        mistakes += !is_within(h[i], decay_at(i) * before + second_at(i), 5e-4);
    }
    pass->mistakes += mistakes;
}

static scand_job recurrence_job(const struct move *move, const scand_array inputs[])
{
    scand_job job = job_on_two(SCAND_SCAN, whole(inputs[0]), whole(inputs[1]));
    job.rank = 3;
    job.axis = 1;
    job.extents[0] = move->count / RECURRENCE_STEPS / RECURRENCE_WIDTH;
    job.extents[1] = RECURRENCE_STEPS;
    job.extents[2] = RECURRENCE_WIDTH;
    return job;
}

const struct move_kind recurrence = {"recurrence",    recurrence_source, lay_out_recurrence,
                                     fill_recurrence, check_recurrence,  recurrence_job};

/* ---- A square CSR matrix times a vector. Each row's columns ascend. ---- */

static const char sparse_source[] = "typedef struct { double entry, x; } pair;\n"
                                    "double load(pair p) { return p.entry * p.x; }\n"
                                    "double combine(double a, double b) { return a + b; }\n"
                                    "double identity(void) { return 0; }\n";

/* A grid point's neighbours, itself among them, fill a box. */
struct box {
    uint32_t begin[3], end[3];
};

static inline struct box box_around(uint32_t side, uint32_t point)
{
    struct box box;
    for (int d = 0; d < 3; d++, point /= side) {
        uint32_t at = point % side;
        box.begin[d] = at - (at > 0);
        box.end[d] = at + 1 + (at + 1 < side);
    }
    return box;
}

static uint64_t row_length(const struct move *move, uint64_t row)
{
    if (move->detail == POWER_LAW)
        return min_u64((uint64_t)(move->power_law_offsets[row + 1] - move->power_law_offsets[row]),
                       move->count);
    struct box box = box_around(move->grid_side, (uint32_t)row);
    return (uint64_t)(box.end[0] - box.begin[0]) * (box.end[1] - box.begin[1]) * (box.end[2] - box.begin[2]);
}

static void fill_stencil_columns(uint32_t side, uint32_t point, int32_t *columns)
{
    struct box box = box_around(side, point);
    for (uint32_t z = box.begin[2]; z < box.end[2]; z++)
        for (uint32_t y = box.begin[1]; y < box.end[1]; y++)
            for (uint32_t x = box.begin[0]; x < box.end[0]; x++)
                *columns++ = (int32_t)((z * side + y) * side + x);
}

/* One from each of `length` equal stretches of the row. */
static void fill_random_columns(uint64_t width, uint64_t length, uint64_t seed, int32_t *columns)
{
    uint64_t stretch = width / max_u64(length, 1);
    for (uint64_t k = 0; k < length; k++)
        columns[k] = (int32_t)(k * stretch + ((random_at(seed + k) & UINT32_MAX) * stretch >> 32));
}

static void count_entries(const struct part *part)
{
    struct move *move = part->context;
    uint64_t entries = 0;
    for (uint64_t row = part->begin; row < part->end; row++)
        entries += row_length(move, row);
    move->starts[part->number] = entries;
}

static void lay_out_sparse(struct move *move, uint64_t size)
{
    uint64_t entries = size / 2;
    if (move->detail == POWER_LAW) {
        struct lines lines = power_law_lines(entries);
        move->count = lines.count;
        move->power_law_offsets = lines.offsets;
    } else {
        move->grid_side = (uint32_t)cbrt((double)entries / 27);
        move->count = (uint64_t)move->grid_side * move->grid_side * move->grid_side;
    }
    move_count_up(move, count_entries);
    move_add_input(move, move->total * sizeof(double));
    move_add_input(move, move->total * sizeof(int32_t));
    move_add_input(move, (move->count + 1) * sizeof(int32_t));
    move_add_input(move, move->count * sizeof(double));
    move_add_output(move, move->count * sizeof(double));
    want_sums(move, move->count);
}

static void fill_sparse(const struct part *part)
{
    const struct move_pass *pass = part->context;
    const struct move *move = pass->move;
    double *values = (double *)(pass->region + move->input_at[CSR_VALUES]);
    int32_t *columns = (int32_t *)(pass->region + move->input_at[CSR_COLUMNS]);
    int32_t *offsets = (int32_t *)(pass->region + move->input_at[CSR_OFFSETS]);
    double *vector = (double *)(pass->region + move->input_at[CSR_VECTOR]);
    if (part->begin == 0)
        offsets[0] = 0;
    for (uint64_t row = part->begin, at = move->starts[part->number]; row < part->end; row++) {
        uint64_t length = row_length(move, row);
        if (move->detail == POWER_LAW)
            fill_random_columns(move->count, length, at, columns + at);
        else
            fill_stencil_columns(move->grid_side, (uint32_t)row, columns + at);
        double sum = 0;
        for (; length > 0; length--, at++) {
            values[at] = first_at(at);
            sum += values[at] * second_at((uint64_t)columns[at]);
        }
        move->wanted[row] = sum;
        offsets[row + 1] = (int32_t)at;
        vector[row] = second_at(row);
    }
}

static void check_sparse(const struct part *part)
{
    struct move_pass *pass = part->context;
    const struct move *move = pass->move;
    uint64_t mistakes = 0;
    for (uint64_t row = part->begin; row < part->end; row++)
        mistakes += !is_within(((const double *)pass->region)[row], move->wanted[row],
                               1e-13 * (double)row_length(move, row));
    pass->mistakes += mistakes;
}

static scand_job sparse_job(const struct move *move, const scand_array inputs[])
{
    scand_field_array gathered = {inputs[CSR_VECTOR], inputs[CSR_COLUMNS], move->count};
    gathered.index.type = SCAND_I32;
    scand_job job = job_on_two(SCAND_REDUCE, whole(inputs[CSR_VALUES]), gathered);
    job.extents[0] = move->total;
    job.offsets = inputs[CSR_OFFSETS];
    job.offsets.type = SCAND_I32;
    job.segment_count = move->count;
    return job;
}

const struct move_kind sparse_product = {"sparse product", sparse_source, lay_out_sparse,
                                         fill_sparse,      check_sparse,  sparse_job};
