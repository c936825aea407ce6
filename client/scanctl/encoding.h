/* Text is UTF-8 within scanctl. A file that starts with the byte-order mark of UTF-16 is turned into that. */
#ifndef SCANCTL_ENCODING_H
#define SCANCTL_ENCODING_H

#include <stdbool.h>

#include "client/scand.h"

/* `text` ends with a NUL. */
bool encoding_is_utf16(const char *text);

/* Replaces *text, which is from malloc, and its size. A NUL follows the new one. */
int encoding_from_utf16(char **text, size_t *size, scand_error *err);

#endif
