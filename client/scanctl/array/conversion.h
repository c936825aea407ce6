/* Converts a binary file's elements to those that a job takes: which number goes to which field, and whether
 * it fits. As in text, a float is rounded and an integer must be exact. */
#ifndef SCANCTL_CONVERSION_H
#define SCANCTL_CONVERSION_H

#include "client/scanctl/array/array.h"

struct conversion {
    bool keeps_integers;      /* one that a float would round is an error */
    const struct element *to; /* NULL: there is none */
    uint32_t from_size;       /* the bytes that make one of `to` */
    struct field_source {
        uint32_t type, offset;
        const char *name;        /* in the file, or "" */
    } sources[ELEMENT_MAX_SIZE]; /* of each field */
};

/* Makes `layout` an array of `to`. The fields of a record are found by name, or else by position. In a plain
 * array the last axes become the fields, so it must be put in row-major order before it is converted. */
int conversion_plan(struct conversion *conversion, struct layout *layout, const struct element *to,
                    scand_error *err);

/* False if the bytes are right as they are. */
bool conversion_is_needed(const struct conversion *conversion);

/* `first` is the place of these elements in their file, for messages. */
int conversion_run(const struct conversion *conversion, const void *from, void *to, uint64_t first,
                   uint64_t count, scand_error *err);

#endif
