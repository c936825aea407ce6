/* The arrays that scanctl reads and writes, and the formats of their files. */
#ifndef SCANCTL_ARRAY_H
#define SCANCTL_ARRAY_H

#include <stdbool.h>
#include <string.h>
#include <strings.h>

#include "client/scanctl/array/element.h"

/* The type, shape and order of a dense array. Whoever makes one checks that its size fits in 63 bits. */
struct layout {
    const struct element *element;
    uint32_t rank; /* 0: one element */
    uint64_t extents[SCAND_MAX_RANK];
    bool column_major;
};

struct ndarray {
    struct layout layout;
    void *data;
};

static inline struct layout layout_vector(const struct element *element, uint64_t count)
{
    return (struct layout){.element = element, .rank = 1, .extents = {count}};
}

static inline uint64_t layout_count(const struct layout *layout)
{
    uint64_t count = 1;
    for (uint32_t i = 0; i < layout->rank; i++)
        count *= layout->extents[i];
    return count;
}

static inline uint64_t layout_size(const struct layout *layout)
{
    return layout_count(layout) * layout->element->size;
}

/* Without its extents of 1. */
struct layout layout_squeezed(const struct layout *layout);

struct layout layout_without_axis(const struct layout *layout, uint32_t axis);

/* Also true if both orders give the same bytes, as for a vector. */
bool layout_is_row_major(const struct layout *layout);

bool layout_same_shape(const struct layout *a, const struct layout *b);

/* In bytes. */
void layout_strides(const struct layout *layout, int64_t strides[SCAND_MAX_RANK]);

enum { SHAPE_TEXT_MAX = SCAND_MAX_RANK * sizeof "18446744073709551615, " };

/* Returns `text`, holding the shape as Python writes it: (), (3,) or (2, 3). */
const char *layout_shape_text(const struct layout *layout, char text[SHAPE_TEXT_MAX]);

/* Copies the elements of an array of rank 1 or more, in row-major order. */
void array_copy_row_major(const struct ndarray *array, void *to);

enum file_format { FORMAT_BY_NAME, FORMAT_TEXT, FORMAT_NPY, FORMAT_RAW };

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "little-endian files are copied as they are");

/* The format that was asked for, or else that of the path's extension. */
static inline enum file_format format_chosen(enum file_format asked, const char *path)
{
    if (asked != FORMAT_BY_NAME)
        return asked;
    const char *extension = strrchr(path, '.');
    if (!extension)
        return FORMAT_TEXT;
    if (strcasecmp(extension, ".npy") == 0)
        return FORMAT_NPY;
    return strcasecmp(extension, ".bin") == 0 || strcasecmp(extension, ".raw") == 0 ? FORMAT_RAW
                                                                                    : FORMAT_TEXT;
}

#endif
