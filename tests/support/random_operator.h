/* Random operator files, and the C compiler's opinion of them.
 *
 * A random combine does not associate. To try one on an engine, reduce segments of two elements: each gives
 * store(combine(load(x[0], 0), load(x[1], 1))). */
#ifndef SCAND_TEST_RANDOM_OPERATOR_H
#define SCAND_TEST_RANDOM_OPERATOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A file drawn with test_random; free it. It does nothing that C leaves undefined but overflow, and calls
 * only math functions that are exact. Its types are in_t, acc_t and out_t; identity, load and store may be
 * missing. */
char *random_operator(void);

/* A value of a SCAND_ type, often one at an edge. A bool is 0 or 1, and a NaN is quiet. */
void random_scalar(uint32_t type, void *value);

/* Whether two values of that type have the same bits, or are both NaN. */
bool scalars_agree(uint32_t type, const void *a, const void *b);

/* Records may have any alignment. load's `second` points to the index. */
typedef void compiled_function(void *result, const void *first, const void *second);

/* Where the file has none, identity gives zeros, and load and store copy. */
struct compiled_operator {
    compiled_function *combine, *identity, *load, *store;
    size_t sizes[3], alignments[3]; /* of in_t, acc_t and out_t */
};

/* Compiles files at one go with `gcc -fwrapv -ffp-contract=off`, or with other `flags` if not NULL, and
 * returns an array that lasts until the process ends. Each file names its types as above, and begins its
 * other global names with "do_". It may include the kernels' "common/fold/elements.h". */
const struct compiled_operator *compile_operators(char *const *files, size_t count, const char *flags);

/* A file of the repository, such as "examples/operators/least.c", with a zero after it; free it. */
char *read_source_file(const char *name);

#endif
