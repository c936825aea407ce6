/* Finds the cheapest offer for each product, with an operator of our own over a struct of our own.
 *
 *     scanctl run -- ./cheapest examples/operators/least.c
 */
#include <scand.h>

#include <stdio.h>
#include <stdlib.h>

#include "operators/least.c" /* NOLINT(bugprone-suspicious-include): for `item` */

enum { PRODUCTS = 2, OFFERS = 4, MAX_SOURCE = 64 * 1024 };

struct market {
    item offers[OFFERS]; /* a seller's id, and a price */
    int32_t starts[PRODUCTS + 1];
    item best[PRODUCTS];
};

static int complain(const char *message)
{
    fprintf(stderr, "cheapest: %s\n", message);
    return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    static char source[MAX_SOURCE + 1];
    FILE *file = argc == 2 ? fopen(argv[1], "r") : NULL;
    if (!file)
        return complain("give the path of least.c");
    size_t size = fread(source, 1, sizeof source, file);
    fclose(file);

    scand_error err;
    scand_op *least;
    if (scand_op_create(NULL, argv[1], source, size, &least, &err) < 0)
        return complain(err.message);
    if (scand_op_layout(least, SCAND_OP_ACCUMULATOR)->size != sizeof(item))
        return complain("that file's type is not the one that this program was compiled with");

    struct market *market = scand_alloc(NULL, sizeof *market, &err);
    if (!market)
        return complain(err.message);
    *market = (struct market){.offers = {{0, 1}, {1, 2}, {2, 2}, {3, 2}}, .starts = {0, 2, 4}};

    /* The operator gives the job its types. Our own offer competes for every product. */
    scand_job job = {
        .kind = SCAND_REDUCE,
        .op = least,
        .in = scand_array_at(market->offers, 0),
        .extents = {OFFERS},
        .offsets = scand_array_at(market->starts, SCAND_I32),
        .segment_count = PRODUCTS,
        .init = &(item){.id = 42, .value = 42},
        .out = scand_array_at(market->best, 0),
    };
    if (scand_run(NULL, &job, NULL, &err) < 0)
        return complain(err.message);

    for (int product = 0; product < PRODUCTS; product++)
        printf("seller %d at %d\n", market->best[product].id, market->best[product].value);
    scand_free(market);
    scand_op_destroy(least);
    return EXIT_SUCCESS;
}
