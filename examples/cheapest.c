/* Finds the cheapest offer for each product, with an operator of our own over a struct of our own.
 *
 *     ./cheapest examples/operators/least.c
 */
#include <scand.h>

#include <stdio.h>
#include <stdlib.h>

#include "operators/least.c" /* NOLINT(bugprone-suspicious-include): for `item` */

enum { PRODUCTS = 2, OFFERS = 4 };

static int complain(const char *message)
{
    fprintf(stderr, "cheapest: %s\n", message);
    return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        return complain("give the path of least.c");
    scand_error err;
    scand_op *least;
    if (scand_op_load(NULL, argv[1], &least, &err) < 0)
        return complain(err.message);
    if (scand_op_layout(least, SCAND_OP_ACCUMULATOR)->size != sizeof(item))
        return complain("that file's type is not the one that this program was compiled with");

    item offers[OFFERS] = {{0, 1}, {1, 2}, {2, 2}, {3, 2}}; /* a seller's id, and a price */
    int starts[PRODUCTS + 1] = {0, 2, 4};
    item best[PRODUCTS] = {{0}};

    /* The operator gives the job its types. Our own offer competes for every product. */
    scand_job job = {
        .kind = SCAND_REDUCE,
        .op = least,
        .in = scand_array_at(offers, 0),
        .extents = {OFFERS},
        .offsets = scand_array_of(starts),
        .segment_count = PRODUCTS,
        .init = &(item){.id = 42, .value = 42},
        .out = scand_array_at(best, 0),
    };
    if (scand_run(NULL, &job, NULL, &err) < 0)
        return complain(err.message);

    for (int product = 0; product < PRODUCTS; product++)
        printf("seller %d at %d\n", best[product].id, best[product].value);
    scand_op_destroy(least);
    return EXIT_SUCCESS;
}
