/* Text is taken byte for byte, as awk takes it, unless a byte-order mark or --encoding asks for
 * conversion. */
#ifndef SCANCTL_ENCODING_H
#define SCANCTL_ENCODING_H

#include <stdbool.h>

#include "scand.h"

/* "UTF-16" if the text, which ends with a NUL, starts with that byte-order mark. Otherwise NULL. */
const char *encoding_declared(const char *text);

/* Whether this system can convert it. */
bool encoding_is_known(const char *encoding);

/* Replaces *text, which is from malloc, and its size, unless it fails. A NUL follows the new one. */
int encoding_to_utf8(const char *encoding, char **text, size_t *size, scand_error *err);

#endif
