/* The arrays that scanctl reads and writes, and the formats of their files. */
#ifndef SCANCTL_ARRAY_H
#define SCANCTL_ARRAY_H

#include <stdbool.h>
#include <string.h>
#include <strings.h>

#include "common/fold/types.h"

struct element_field {
    uint32_t type; /* 0: a field of a file that is not a supported number */
    uint32_t offset;
    bool big_endian;   /* only in a file */
    char path[119];    /* such as "pos.x" or "m[1][0]"; any that an operator can have is whole */
    const char *texts; /* if not NULL, a value is a key's or a cell's text, by its u64 offset in this */
};

/* The type of an array's elements: a list of numbers, each at its offset. A record's numbers have names; a
 * plain type has one number, with no name. */
struct element {
    uint32_t type; /* 0 for a record */
    uint32_t size;
    uint32_t field_count;
    struct element_field *fields; /* by offset */
    const char *lead;             /* if not NULL, what to write before the first cell: the # of a header */
    char separator;               /* to write between cells of text */
    bool is_verbatim;             /* a text is written as it is, even if a spreadsheet would run it */
    int infinity;                 /* if 1 or -1, the largest or the least i64 is that infinity in text */
    char *descr; /* of a record from a .npy file: its dtype, with the numbers little-endian */
};

/* Marks the offset of a text that is written without more quotes or an apostrophe. */
#define TEXT_AS_IS (UINT64_C(1) << 63)

/* NULL for type 0. It lives as long as the process. One thread only. */
const struct element *element_of_type(uint32_t type);

/* An empty one with room for `capacity` fields and a copy of `descr`, which may be NULL, for the caller to
 * fill and free. NULL if out of memory. */
struct element *element_create(uint32_t capacity, const char *descr);

/* As number_parse, for one of its fields. It also takes the element's `infinity`, and so refuses the integer
 * that stands for that. */
int element_parse_field(const struct element *element, const struct element_field *field, const char *text,
                        const char *end, void *value, scand_error *err);

enum { ELEMENT_TEXT_MAX = 64 };

/* Returns `text`, holding a name for messages: i32, or {id, value}, cut short if it is long. */
const char *element_text(const struct element *element, char text[ELEMENT_TEXT_MAX]);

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

/* The same extents, with that axis moved to the front. */
struct layout layout_with_axis_first(const struct layout *layout, uint32_t axis);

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
