/* The bytes that an array covers: whether they lie in its buffer, and whether another array shares any. */
#ifndef SCAND_VIEW_H
#define SCAND_VIEW_H

#include <stdbool.h>

#include "scand.h"

struct shape {
    uint32_t rank;
    uint64_t extents[SCAND_MAX_RANK];
};

struct view {
    const char *name; /* the field of scand_job, for messages */
    void *buffer;     /* what `offset` counts from. Here it is only compared */
    uint64_t offset;
    struct shape shape;
    int64_t strides[SCAND_MAX_RANK]; /* 0 where none is ever taken: in an extent of 1, or an empty view */
    uint32_t element_size;
    uint64_t begin, end; /* the first byte covered, and the one after the last; equal if there is none */
};

static inline uint64_t magnitude(int64_t x)
{
    return x < 0 ? 0 - (uint64_t)x : (uint64_t)x;
}

static inline bool view_has_bytes(const struct view *view)
{
    return view->begin != view->end;
}

/* Multiplies the extents. False if that overflows. */
bool shape_count(const struct shape *shape, uint64_t *count);

/* Completes a view that has its offset, shape and element size. `strides` is NULL if it is packed. */
int view_lay_out(struct view *view, const int64_t *strides, scand_error *err);

int view_check_inside(const struct view *view, uint64_t size, scand_error *err);
int view_check_aligned(const struct view *view, uint32_t alignment, scand_error *err);

/* Whether it is in row-major order, without gaps. */
bool view_is_packed(const struct view *view);

/* Whether element i of one is element i of the other, for every i. */
bool view_is_same(const struct view *a, const struct view *b);

/* Both are cautious: they fail unless no byte can be shared. */
int view_check_apart(const struct view *a, const struct view *b, scand_error *err);
int view_check_apart_from_itself(const struct view *view, scand_error *err);

#endif
