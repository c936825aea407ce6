/* Validating, escaping and normalizing UTF-8. */
#ifndef SCANCTL_UTF8_H
#define SCANCTL_UTF8_H

#include <stdbool.h>

bool utf8_is_valid(const char *text);
bool utf8_is_ascii(const char *text);

/* Spells what is not printable as \xNN. `out` has room for four bytes for each of the text's, and a 0. */
void utf8_make_printable(const char *text, char *out);

/* Returns one spelling for all the texts that look like this one: accents are composed, what is invisible is
 * dropped, ligatures, wide letters, spaces, dashes and apostrophes are the plain ones, and no space is at
 * either end. The caller frees it. NULL if out of memory. */
char *utf8_normalize(const char *text, bool folds_case);

/* Whether they look the same, letter case and the length of runs of white space aside. */
bool utf8_is_same_name(const char *a, const char *b);

#endif
