/* Reads a table as scanctl would, and writes it out again cleanly. */
#ifndef SCAND_TEST_TABLE_RIG_H
#define SCAND_TEST_TABLE_RIG_H

#include <stddef.h>

#include "common/util.h"
#include "tests/support/test.h"

/* `options` are scanctl's, with spaces between them; in them _ stands for a space. Returns the type's name,
 * a colon, and each row after a space, with its key if it has one, and then gap@INDEX for each gap among
 * integers; or else "refused: " and why. The caller frees it. */
char *table_read_back(const char *bytes, size_t size, const char *options);

/* `want` is all that table_read_back gives; or after a !, some words of a refusal; or after a ~, words that a
 * refusal does not have. */
struct table_case {
    const char *text, *options, *want;
};

void table_check_cases(const struct table_case *cases, size_t count);

#define CHECK_CASES(...) \
    table_check_cases((struct table_case[]){__VA_ARGS__}, COUNT_OF(((struct table_case[]){__VA_ARGS__})))

#endif
