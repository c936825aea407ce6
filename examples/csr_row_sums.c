/* Sums the rows of a sparse matrix. In CSR form the rows lie one after another in an array of values, and an
 * array of offsets says where each starts: that is a reduce by offsets, and one job does it for all the rows.
 *
 *     scanctl run -- ./csr_row_sums
 */
#include <scand.h>

#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 5, NONZEROS = 8 };

struct matrix {
    double values[NONZEROS];
    int32_t columns[NONZEROS];
    int32_t row_starts[ROWS + 1]; /* the last is the number of values */
};

/*  3   .   1.5  .
 *  .   .   .    .
 *  2  -7   4    0.25
 *  .   6   .    .
 *  .   .   .   -1     */
static const struct matrix example = {
    .values = {3, 1.5, 2, -7, 4, 0.25, 6, -1},
    .columns = {0, 2, 0, 1, 2, 3, 1, 3},
    .row_starts = {0, 2, 2, 6, 7, 8},
};

static int complain(const scand_error *err)
{
    fprintf(stderr, "csr_row_sums: %s\n", err->message);
    return EXIT_FAILURE;
}

int main(void)
{
    /* A job's arrays lie in memory that is shared with the daemon. One allocation may hold several. */
    scand_error err;
    struct {
        struct matrix matrix;
        double sums[ROWS];
    } *shared = scand_alloc(NULL, sizeof *shared, &err);
    if (!shared)
        return complain(&err);
    shared->matrix = example;

    /* Sum is the default operator, so an empty row gives 0. With .op = SCAND_MAX it would give -inf. */
    scand_job job = {
        .kind = SCAND_REDUCE,
        .in = scand_array_at(shared->matrix.values, SCAND_F64),
        .extents = {NONZEROS},
        .offsets = scand_array_at(shared->matrix.row_starts, SCAND_I32),
        .segment_count = ROWS,
        .out = scand_array_at(shared->sums, SCAND_F64),
    };
    if (scand_run(NULL, &job, NULL, &err) < 0)
        return complain(&err);

    for (int row = 0; row < ROWS; row++)
        printf("row %d: %g\n", row, shared->sums[row]);
    scand_free(shared);
    return EXIT_SUCCESS;
}
