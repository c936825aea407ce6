/* Interns strings, each as it was first spelt. Those that normalize alike are one; see utf8_normalize. */
#ifndef SCANCTL_DICTIONARY_H
#define SCANCTL_DICTIONARY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* All zeros is an empty one. */
struct dictionary {
    bool ignores_case; /* the caller's to set, while it is empty */

    char *texts; /* in order of arrival, each with its NUL; a text is known by its offset here */
    size_t size, room;
    uint64_t count;

    bool has_case_variants;
    uint64_t case_variants[2]; /* the first two texts that differ only in case */

    char *last;             /* the last text, normalized, until there is a table */
    unsigned broken_orders; /* see dictionary.c */

    uint64_t *slots; /* a hash table of offsets */
    unsigned slot_bits;
};

/* Sets *offset to that of the text, which is added if it is new. False if out of memory. */
bool dictionary_intern(struct dictionary *dictionary, const char *text, uint64_t *offset);

/* The offset of the text, or UINT64_MAX if it has none or memory is short. */
uint64_t dictionary_find(struct dictionary *dictionary, const char *text);

void dictionary_free(struct dictionary *dictionary);

#endif
