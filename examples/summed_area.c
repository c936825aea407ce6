/* Prints the summed-area table of an 8-bit image: each entry is the sum of the pixels at, above and left of
 * it, so that any rectangle's sum takes four look-ups. That is a scan along the rows and then one down the
 * columns. The image comes on standard input, a byte for each pixel, row by row.
 *
 *     printf '\1\2\3\4\5\6' | ./summed_area 3 2
 */
#include <scand.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_SIDE = 4096 }; /* so that the sum of a white image fits in 32 bits */

static int make_table(const uint8_t *image, uint32_t *table, size_t width, size_t height, scand_error *err)
{
    /* What the first job hands to the second stays on the GPU. Without one, this is plain memory. */
    scand_array row_sums = {.type = SCAND_U32};
    if (scand_buffer_create(NULL, SCAND_DEVICE, width * height * sizeof *table, &row_sums.buffer, err) < 0)
        return err->code;

    /* Sums are kept in the output's type, so bytes do not wrap at 255. */
    scand_job along_rows = {
        .in = scand_array_of(image),
        .out = row_sums,
        .rank = 2,
        .extents = {height, width},
        .axis = 1,
    };
    scand_job down_columns = {
        .in = row_sums,
        .out = scand_array_of(table),
        .rank = 2,
        .extents = {height, width},
        .axis = 0,
    };
    int status = scand_run(NULL, &along_rows, NULL, err);
    if (status == 0)
        status = scand_run(NULL, &down_columns, NULL, err);
    scand_buffer_destroy(row_sums.buffer);
    return status;
}

/* 0 if the text is not a side's length. */
static size_t side_from(const char *text)
{
    char *end;
    unsigned long side = strtoul(text, &end, 10);
    return *end || side > MAX_SIDE ? 0 : side;
}

static int complain(const char *message)
{
    fprintf(stderr, "summed_area: %s\n", message);
    return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    size_t width = argc == 3 ? side_from(argv[1]) : 0, height = argc == 3 ? side_from(argv[2]) : 0;
    size_t pixels = width * height;
    if (pixels == 0)
        return complain("give the image's width and height, each from 1 to 4096");

    scand_error err;
    uint8_t *image = scand_alloc(NULL, pixels, &err);
    uint32_t *table = image ? scand_alloc(NULL, pixels * sizeof *table, &err) : NULL;
    if (!table)
        return complain(err.message);
    if (fread(image, 1, pixels, stdin) != pixels || getchar() != EOF)
        return complain("standard input must have exactly one byte for each pixel");
    if (make_table(image, table, width, height, &err) < 0)
        return complain(err.message);

    for (size_t i = 0; i < pixels; i++)
        printf("%" PRIu32 "%c", table[i], (i + 1) % width ? ',' : '\n');
    scand_free(table);
    scand_free(image);
    return EXIT_SUCCESS;
}
