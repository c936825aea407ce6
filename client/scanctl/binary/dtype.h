/* NumPy's description of an element, the descr of a .npy header: a code such as '<i4', or a list of members,
 * each (name, descr) or (name, descr, shape). Padding is a member with no name. */
#ifndef SCANCTL_DTYPE_H
#define SCANCTL_DTYPE_H

#include <stdio.h>

#include "client/scanctl/array/element.h"

/* Moves *at past it. The caller frees *out, which is set only on success. */
int dtype_parse(const char **at, struct element **out, scand_error *err);

/* NumPy has all our types but bf16. */
bool dtype_can_describe(const struct element *element);

/* A record must have C's layout. Its nested structs and arrays are recovered from the fields' paths. */
void dtype_write(FILE *file, const struct element *element);

#endif
