/* The header of NumPy's .npy format; the elements follow it, packed. Its dtype is a code such as '<i4', or a
 * list of members, each (name, dtype) or (name, dtype, shape). Padding is a member with no name. */
#ifndef SCANCTL_NPY_H
#define SCANCTL_NPY_H

#include <stdio.h>

#include "client/scanctl/array/array.h"

#define NPY_MAGIC "\x93NUMPY"
enum { NPY_MAGIC_SIZE = sizeof NPY_MAGIC - 1 };

/* Reads from just after the magic up to the first element. The layout's element is *dtype, which starts as
 * NULL and which the caller frees, whether or not this succeeds. */
int npy_read_header(FILE *file, struct layout *layout, struct element **dtype, scand_error *err);

/* Writes from the magic up to the first element. Returns false, with errno set, on failure. */
bool npy_write_header(FILE *file, const struct layout *layout);

/* The code of each type, without its byte order; NULL if there is none. */
extern const char *const npy_type_codes[TYPE_LIMIT];

/* NumPy has all our types but bf16. */
bool dtype_can_describe(const struct element *element);

/* A record without a `descr` must have C's layout. Its nested structs and arrays are recovered from the
 * fields' paths. */
void dtype_write(FILE *file, const struct element *element);

#endif
