/* One value of any element type, to and from decimal text. The program must stay in the C locale. */
#ifndef SCANCTL_NUMBER_H
#define SCANCTL_NUMBER_H

#include <stdbool.h>

#include "client/scand.h"

/* Stores the number spelt by [text, end). A float is rounded once; an integer must be exact, though it may be
 * written 2.0 or 1e3. What follows `end` must not continue the number: a separator or a NUL will do. */
int number_parse(const char *text, const char *end, uint32_t type, void *value, scand_error *err);

/* Whether [text, end) is only digits, after an optional sign. */
bool number_is_integer(const char *text, const char *end);

enum { NUMBER_TEXT_MAX = 64 };

/* Writes the fewest digits that number_parse reads back the same, with no NUL, and returns their end.
 * `text` has room for NUMBER_TEXT_MAX bytes. One thread only. */
char *number_format(uint32_t type, const void *value, char *text);

#endif
