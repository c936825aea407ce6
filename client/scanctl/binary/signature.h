/* Kinds of file that people take for ours, known by their first bytes. */
#ifndef SCANCTL_SIGNATURE_H
#define SCANCTL_SIGNATURE_H

#include <stddef.h>

/* What a file that starts so is, and what to do with it; NULL if it is none of them. Six bytes suffice. */
const char *signature_explain(const void *first, size_t size);

/* The same for text, some of whose cells would read as numbers. */
const char *signature_explain_text(const char *text);

#endif
