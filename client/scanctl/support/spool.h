/* An unlinked temporary file, for bytes that arrive in one order and are needed in another. */
#ifndef SCANCTL_SPOOL_H
#define SCANCTL_SPOOL_H

#include <stdio.h>

#include "scand.h"

/* `size` is what it will hold, or UINT64_MAX if nobody knows. A small one is in memory, and any other under
 * $TMPDIR. It goes when it is closed. */
int spool_open(uint64_t size, FILE **out, scand_error *err);

/* Describes errno as the failure of a spool, and returns the code. */
int spool_failed(scand_error *err);

#endif
