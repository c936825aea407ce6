/* The type of an array's elements: a list of numbers, each at its offset. A record's numbers have names; a
 * plain type has one number, with no name. */
#ifndef SCANCTL_ELEMENT_H
#define SCANCTL_ELEMENT_H

#include "common/fold/types.h"

struct element_field {
    uint32_t type; /* 0: a field of a file that is not a supported number */
    uint32_t offset;
    bool big_endian; /* only in a file */
    char path[119];  /* such as "pos.x" or "m[1][0]"; any that an operator can have is whole */
};

struct element {
    uint32_t type; /* 0 for a record */
    uint32_t size;
    uint32_t field_count;
    struct element_field *fields; /* by offset */
    const char *texts;            /* if not NULL, a value is a key's text, by its u64 offset in this */
    bool is_verbatim;             /* such a text is written as it is, even if a spreadsheet would run it */
    int infinity;                 /* if 1 or -1, the largest or the least i64 is written as that infinity */
};

/* NULL for type 0. It lives as long as the process. One thread only. */
const struct element *element_of_type(uint32_t type);

/* An empty one with room for `capacity` fields, for the caller to fill and free. NULL if out of memory. */
struct element *element_create(uint32_t capacity);

enum { ELEMENT_TEXT_MAX = 64 };

/* Returns `text`, holding a name for messages: i32, or {id, value}, cut short if it is long. */
const char *element_text(const struct element *element, char text[ELEMENT_TEXT_MAX]);

#endif
