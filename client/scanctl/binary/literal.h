/* The tokens of the Python literals in a .npy header. Each take function skips white space, and then moves
 * past what it looks for, if that is there. */
#ifndef SCANCTL_LITERAL_H
#define SCANCTL_LITERAL_H

#include <stdbool.h>

#include "scand.h"

bool literal_take(const char **at, const char *token);

/* Escapes are left as they are written, and a string that is too long is cut short. */
bool literal_take_string(const char **at, char *string, size_t size);

/* A tuple of up to SCAND_MAX_RANK extents. One that is too large becomes UINT64_MAX. */
int literal_parse_shape(const char **at, uint32_t *rank, uint64_t *extents, scand_error *err);

/* Reports that the header makes no sense from `at` on, and returns the code. */
int literal_damaged(const char *at, scand_error *err);

#endif
