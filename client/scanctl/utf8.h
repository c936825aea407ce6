/* Characters, where bytes will not do. The program itself stays in the C locale; on a system without
 * C.UTF-8, only ASCII is known. */
#ifndef SCANCTL_UTF8_H
#define SCANCTL_UTF8_H

#include <stdbool.h>

bool utf8_is_valid(const char *text);

/* Spells what is not printable as \xNN. `out` has room for four bytes for each of the text's, and a 0. */
void utf8_make_printable(const char *text, char *out);

/* Letter case, the length of runs of white space, and white space at the end aside. */
bool utf8_is_same_name(const char *a, const char *b);

#endif
