/* What the tests of users' operators share. */
#ifndef SCAND_TEST_OPERATOR_RIG_H
#define SCAND_TEST_OPERATOR_RIG_H

#include <stdlib.h>
#include <string.h>

#include "common/util.h"
#include "daemon/engine/evaluator/evaluator.h"
#include "tests/support/random_operator.h"
#include "tests/support/test.h"

/* Ends the test if the file is refused. */
struct user_op *rig_parse(const char *file);

/* One function on one value. */
void rig_run_one(const struct user_op *op, enum user_function function, void *result, const void *first,
                 const void *second);

/* Checks that for each file, its emitted text and the evaluator (on each instruction set, and on single
 * values) agree on random records with its reference, as gcc compiles that. Both follow the conventions of
 * compile_operators. The emitted text is compiled with `emitted_flags` too. */
void rig_compare(char *const *files, char *const *references, size_t count, const char *emitted_flags);

/* Appends to a string from malloc, which may be NULL at first. */
void rig_append(char **text, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
