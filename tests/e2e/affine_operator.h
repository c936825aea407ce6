/* Operator files that associate exactly and do not commute, on records of many sizes and alignments.
 *
 * An accumulator is a map h -> a * h + b over wrapping integers: its first field is `a`, and each of the
 * others a `b`. While every `a` is odd, no element is ever forgotten, so one out of place shows in all later
 * results. */
#ifndef SCAND_TEST_AFFINE_OPERATOR_H
#define SCAND_TEST_AFFINE_OPERATOR_H

#include "scand.h"

enum { AFFINE_RECORDS = 12 };

/* A file for compile_operators, whose accumulator is the record of that number; free it. Whether it has a
 * load, a store and an identity is drawn, and so are their types. */
char *affine_operator(unsigned record);

/* Makes random bytes into a record that keeps every `a` odd. Its padding stays as it was. */
void affine_mend(const scand_layout *layout, uint8_t *record);

#endif
