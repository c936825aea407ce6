/* Sums the rows of a sparse matrix. In CSR form the rows lie one after another in an array of values, and an
 * array of offsets says where each starts: that is a reduce by offsets, and one job does it for all the rows.
 *
 *     ./csr_row_sums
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
static const struct matrix matrix = {
    .values = {3, 1.5, 2, -7, 4, 0.25, 6, -1},
    .columns = {0, 2, 0, 1, 2, 3, 1, 3},
    .row_starts = {0, 2, 2, 6, 7, 8},
};

int main(void)
{
    /* Arrays this small may lie anywhere. Take large ones from scand_alloc, and they are not copied. */
    double sums[ROWS] = {0};

    /* Sum is the default operator, so an empty row gives 0. With .op = SCAND_MAX it would give -inf. */
    scand_job job = {
        .kind = SCAND_REDUCE,
        .in = scand_array_of(matrix.values),
        .extents = {NONZEROS},
        .offsets = scand_array_of(matrix.row_starts),
        .segment_count = ROWS,
        .out = scand_array_of(sums),
    };
    scand_error err;
    if (scand_run(NULL, &job, NULL, &err) < 0) {
        fprintf(stderr, "csr_row_sums: %s\n", err.message);
        return EXIT_FAILURE;
    }

    for (int row = 0; row < ROWS; row++)
        printf("row %d: %g\n", row, sums[row]);
    return EXIT_SUCCESS;
}
