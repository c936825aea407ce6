/* Text is UTF-8 within scanctl. A file is UTF-16 if it starts with that byte-order mark, and otherwise
 * Windows-1252 if it is not UTF-8. */
#ifndef SCANCTL_ENCODING_H
#define SCANCTL_ENCODING_H

#include <stdbool.h>

#include "client/scand.h"

/* `text` ends with a NUL. */
bool encoding_is_utf16(const char *text);

/* May replace *text, which is from malloc, and its size. A NUL follows both the old one and the new. */
int encoding_to_utf8(char **text, size_t *size, scand_error *err);

#endif
