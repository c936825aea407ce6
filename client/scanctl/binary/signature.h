/* Recognizes, by their magic numbers, formats that scanctl cannot read but is often given. */
#ifndef SCANCTL_SIGNATURE_H
#define SCANCTL_SIGNATURE_H

#include <stddef.h>

/* What a file that starts so is, and what to do with it; NULL if it is none of them. Six bytes suffice. */
const char *signature_explain(const void *first, size_t size);

/* The same for text formats, such as JSON, that could be misread as a table. */
const char *signature_explain_text(const char *text);

#endif
