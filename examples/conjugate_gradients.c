/* Solves A x = 1 by conjugate gradients, where A is the 27-point Laplacian of a cube, in CSR form. The sparse
 * product, each dot product and each update is one job, whose operator has an array for each of its fields.
 * The arrays cross to the GPU once and the solution comes back once. Even the scalars stay there, so fifty
 * jobs are in flight before this program waits to see the residual.
 *
 *     ./conjugate_gradients [SIDE] [cpu]
 *
 * With "cpu" the same jobs run on the CPU engine, in host buffers.
 */
#include "harness.h"

enum { DEFAULT_SIDE = 80, MAX_SIDE = 400, ITERATIONS_PER_WAIT = 10, MAX_ITERATIONS = 10000 };

static const char dot_source[] = "typedef struct { double a, b; } pair;\n"
                                 "double load(pair p) { return p.a * p.b; }\n"
                                 "double combine(double a, double b) { return a + b; }\n"
                                 "double identity(void) { return 0; }\n";

/* These two leave an exact solution alone, where they would otherwise divide 0 by 0. */
static const char descend_source[] = "typedef struct { double x, r, p, q, rr, pq; } before;\n"
                                     "typedef struct { double x, r; } after;\n"
                                     "after load(before v)\n"
                                     "{\n"
                                     "    double alpha = v.pq > 0 ? v.rr / v.pq : 0;\n"
                                     "    return (after){v.x + alpha * v.p, v.r - alpha * v.q};\n"
                                     "}\n";

static const char turn_source[] =
    "typedef struct { double r, p, new_rr, rr; } before;\n"
    "double load(before v) { return v.r + (v.rr > 0 ? v.new_rr / v.rr : 0) * v.p; }\n";

struct solver {
    uint64_t rows, entries;
    scand_array values, columns, row_starts;
    scand_array x, r, p, q; /* the solution, its residual, the direction of search, and A p */
    scand_array rr, new_rr, pq;
    scand_op *dot, *descend, *turn;
};

/* ---- Jobs, which run as if in order ---- */

static void wait_for_jobs(void)
{
    scand_result result;
    int reaped;
    while ((reaped = scand_reap(NULL, &result, 1, -1, &err)) > 0)
        require(result.error.code == 0, result.error.message);
    require(reaped == 0, err.message);
}

static void submit(scand_job job)
{
    int taken;
    job.engine = engine;
    while ((taken = scand_submit(NULL, &job, 1, &err)) == 0)
        wait_for_jobs();
    require(taken == 1, err.message);
}

/* Waits for it too. One side may be any memory. */
static void copy(scand_array to, scand_array from, uint64_t count)
{
    scand_job job = {.kind = SCAND_COPY, .in = from, .out = to, .extents = {count}, .engine = engine};
    wait_for_jobs();
    require(scand_run(NULL, &job, NULL, &err) == 0, err.message);
}

static scand_field_array vector(scand_array array)
{
    return (scand_field_array){.array = array};
}

/* With a stride of 0, every element sees the same number. */
static scand_field_array scalar(scand_array array)
{
    static const int64_t stride = 0;
    array.strides = &stride;
    return vector(array);
}

/* ---- The method ---- */

static void dot(const struct solver *s, scand_array result, scand_array a, scand_array b)
{
    submit((scand_job){.kind = SCAND_REDUCE,
                       .op = s->dot,
                       .in_fields = (scand_field_array[]){vector(a), vector(b)},
                       .in_field_count = 2,
                       .extents = {s->rows},
                       .out = result});
}

/* q = A p: for each row, the dot product of its values and the elements of p that its columns name. */
static void multiply(const struct solver *s)
{
    scand_field_array fields[] = {vector(s->values), {s->p, .index = s->columns, .length = s->rows}};
    submit((scand_job){.kind = SCAND_REDUCE,
                       .op = s->dot,
                       .in_fields = fields,
                       .in_field_count = 2,
                       .extents = {s->entries},
                       .offsets = s->row_starts,
                       .segment_count = s->rows,
                       .out = s->q});
}

static void iterate(struct solver *s)
{
    multiply(s);
    dot(s, s->pq, s->p, s->q);

    scand_field_array descent[] = {vector(s->x), vector(s->r),  vector(s->p),
                                   vector(s->q), scalar(s->rr), scalar(s->pq)};
    submit((scand_job){.kind = SCAND_COPY,
                       .op = s->descend,
                       .in_fields = descent,
                       .in_field_count = 6,
                       .extents = {s->rows},
                       .out_fields = descent, /* x and r, in place */
                       .out_field_count = 2});
    dot(s, s->new_rr, s->r, s->r);

    scand_field_array turn[] = {vector(s->r), vector(s->p), scalar(s->new_rr), scalar(s->rr)};
    submit((scand_job){.kind = SCAND_COPY,
                       .op = s->turn,
                       .in_fields = turn,
                       .in_field_count = 4,
                       .extents = {s->rows},
                       .out = s->p});
    scand_array spare = s->rr;
    s->rr = s->new_rr;
    s->new_rr = spare;
}

/* From x = 0 and r = p = 1, until the residual has shrunk 10^8 times. Returns the number of iterations. */
static int solve(struct solver *s)
{
    int iterations = 0;
    dot(s, s->rr, s->r, s->r);
    for (double rr = 1; !(rr < 1e-16 * (double)s->rows);) {
        require(iterations < MAX_ITERATIONS, "it does not converge");
        for (int i = 0; i < ITERATIONS_PER_WAIT; i++, iterations++)
            iterate(s);
        copy(scand_array_of(&rr), s->rr, 1);
    }
    return iterations;
}

/* ---- The problem ---- */

/* Frees the data. */
static scand_array upload(void *data, uint64_t count, uint32_t type)
{
    scand_array array = zeros(count * scand_type_size(type), type);
    copy(array, scand_array_at(data, type), count);
    free(data);
    return array;
}

/* A point's row has 26 for itself, and -1 for each of its neighbours. */
static void make_matrix(struct solver *s, int side)
{
    int32_t entries = 0, *row_starts = calloc(s->rows + 1, sizeof *row_starts);
    int32_t *columns = calloc(27 * s->rows, sizeof *columns);
    double *values = calloc(27 * s->rows, sizeof *values);
    require(row_starts && columns && values, "out of memory");
    for (int row = 0; row < side * side * side; row++) {
        for (int k = 0; k < 27; k++) {
            int x = row % side + k % 3 - 1, y = row / side % side + k / 3 % 3 - 1;
            int z = row / side / side + k / 9 - 1;
            if (x < 0 || y < 0 || z < 0 || x == side || y == side || z == side)
                continue;
            columns[entries] = (z * side + y) * side + x;
            values[entries++] = k == 13 ? 26 : -1;
        }
        row_starts[row + 1] = entries;
    }
    s->entries = (uint64_t)entries;
    s->values = upload(values, s->entries, SCAND_F64);
    s->columns = upload(columns, s->entries, SCAND_I32);
    s->row_starts = upload(row_starts, s->rows + 1, SCAND_I32);
}

static struct solver make_solver(int side)
{
    struct solver s = {.rows = (uint64_t)side * (uint64_t)(side * side),
                       .dot = compile("dot", dot_source),
                       .descend = compile("descend", descend_source),
                       .turn = compile("turn", turn_source)};
    make_matrix(&s, side);
    scand_array *vectors[] = {&s.x, &s.r, &s.p, &s.q}, *scalars[] = {&s.rr, &s.new_rr, &s.pq};
    for (int i = 0; i < 4; i++)
        *vectors[i] = zeros(s.rows * sizeof(double), SCAND_F64);
    for (int i = 0; i < 3; i++)
        *scalars[i] = zeros(sizeof(double), SCAND_F64);
    return s;
}

int main(int argc, char **argv)
{
    uint64_t side = parse_arguments(argc, argv, DEFAULT_SIDE, MAX_SIDE,
                                    "give a side from 1 to 400, \"cpu\", both or neither");
    struct solver s = make_solver((int)side);
    iterate(&s); /* on zeros it changes nothing, but the kernels are compiled before the clock starts */

    double *numbers = scand_alloc(NULL, s.rows * sizeof *numbers, &err), sum = 0;
    require(numbers, err.message);
    for (uint64_t i = 0; i < s.rows; i++)
        numbers[i] = 1;
    copy(s.r, scand_array_of(numbers), s.rows);
    copy(s.p, s.r, s.rows);

    double start = seconds();
    int iterations = solve(&s);
    double taken = seconds() - start;

    copy(scand_array_of(numbers), s.x, s.rows);
    for (uint64_t i = 0; i < s.rows; i++)
        sum += numbers[i];
    printf("%zu unknowns, whose sum is %.9g\n", (size_t)s.rows, sum);
    printf("%d iterations took %.6f s\n", iterations, taken);
    return EXIT_SUCCESS;
}
