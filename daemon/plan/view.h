/* The bytes that an array covers: whether they lie in its buffer, and whether another array shares any. */
#ifndef SCAND_VIEW_H
#define SCAND_VIEW_H

#include "daemon/plan/plan.h"

struct view {
    const char *name;      /* the field of scand_job, for messages */
    struct buffer *buffer; /* NULL: the job has no such array */
    uint64_t offset, count;
    int64_t stride;
    uint32_t element_size;
    uint64_t begin, end; /* the first byte covered, and the one after the last; equal if there is none */
};

struct element {
    uint32_t size, alignment;
};

/* Checks that `count` elements at `array` are aligned and inside its buffer. An absent array passes. */
int view_make(const char *name, const struct request_array *array, uint64_t count, struct element element,
              struct view *view, scand_error *err);

/* Whether element i of one is element i of the other, for every i. */
bool view_is_same(const struct view *a, const struct view *b);

/* Cautious: false only when they surely share no byte. */
bool view_may_overlap(const struct view *a, const struct view *b);

bool view_overlaps_itself(const struct view *view);

#endif
