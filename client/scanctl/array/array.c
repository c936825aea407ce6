#include "client/scanctl/array/array.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "client/scanctl/array/number.h"
#include "common/error.h"

const struct element *element_of_type(uint32_t type)
{
    static struct element elements[TYPE_LIMIT];
    static struct element_field fields[TYPE_LIMIT];
    if (!type)
        return NULL;
    fields[type].type = type;
    elements[type] = (struct element){type, type_info(type)->size, 1, .fields = &fields[type]};
    return &elements[type];
}

struct element *element_create(uint32_t capacity, const char *descr)
{
    size_t descr_size = descr ? strlen(descr) + 1 : 0;
    struct element *element = calloc(1, sizeof *element + capacity * sizeof *element->fields + descr_size);
    if (!element)
        return NULL;
    element->fields = (struct element_field *)(element + 1);
    element->descr = descr ? memcpy(element->fields + capacity, descr, descr_size) : NULL;
    return element;
}

int element_parse_field(const struct element *element, const struct element_field *field, const char *text,
                        const char *end, void *value, scand_error *err)
{
    const int64_t extreme = element->infinity > 0 ? INT64_MAX : INT64_MIN;
    double real;
    if (element->infinity && number_parse(text, end, SCAND_F64, &real, NULL) == 0 && isinf(real) &&
        (real > 0) == (element->infinity > 0))
        return memcpy(value, &extreme, sizeof extreme), 0;
    if (number_parse(text, end, field->type, value, err) < 0)
        return SCAND_ERR_INVALID;
    return element->infinity && memcmp(value, &extreme, sizeof extreme) == 0
               ? fail(err, SCAND_ERR_INVALID, "'%.*s' cannot be told from an infinity", (int)(end - text),
                      text)
               : 0;
}

const char *element_text(const struct element *element, char text[ELEMENT_TEXT_MAX])
{
    if (element->type) {
        snprintf(text, ELEMENT_TEXT_MAX, "%s", scand_type_name(element->type));
        return text;
    }
    char *end = stpcpy(text, "{");
    for (uint32_t i = 0; i < element->field_count; i++) {
        const char *path = element->fields[i].path;
        bool fits = (size_t)(end - text) + strlen(path) + sizeof ", , ...}" <= ELEMENT_TEXT_MAX;
        end = stpcpy(stpcpy(end, i ? ", " : ""), fits ? path : "...");
        if (!fits)
            break;
    }
    stpcpy(end, "}");
    return text;
}

struct layout layout_squeezed(const struct layout *layout)
{
    struct layout squeezed = {.element = layout->element, .column_major = layout->column_major};
    for (uint32_t i = 0; i < layout->rank; i++)
        if (layout->extents[i] != 1)
            squeezed.extents[squeezed.rank++] = layout->extents[i];
    return squeezed;
}

struct layout layout_without_axis(const struct layout *layout, uint32_t axis)
{
    struct layout rest = {.element = layout->element, .column_major = layout->column_major};
    for (uint32_t i = 0; i < layout->rank; i++)
        if (i != axis)
            rest.extents[rest.rank++] = layout->extents[i];
    return rest;
}

struct layout layout_with_axis_first(const struct layout *layout, uint32_t axis)
{
    struct layout moved = *layout;
    memcpy(moved.extents + 1, layout->extents, axis * sizeof *moved.extents);
    moved.extents[0] = layout->extents[axis];
    return moved;
}

bool layout_is_row_major(const struct layout *layout)
{
    return !layout->column_major || layout_squeezed(layout).rank < 2 || layout_count(layout) == 0;
}

bool layout_same_shape(const struct layout *a, const struct layout *b)
{
    return a->rank == b->rank && memcmp(a->extents, b->extents, a->rank * sizeof *a->extents) == 0;
}

void layout_strides(const struct layout *layout, int64_t strides[SCAND_MAX_RANK])
{
    uint64_t stride = layout->element->size;
    for (uint32_t i = 0; i < layout->rank; i++) {
        uint32_t axis = layout->column_major ? i : layout->rank - 1 - i;
        strides[axis] = (int64_t)stride;
        stride *= layout->extents[axis];
    }
}

const char *layout_shape_text(const struct layout *layout, char text[SHAPE_TEXT_MAX])
{
    char *end = stpcpy(text, "(");
    for (uint32_t i = 0; i < layout->rank; i++)
        end += sprintf(end, "%s%" PRIu64, i ? ", " : "", layout->extents[i]);
    stpcpy(end, layout->rank == 1 ? ",)" : ")");
    return text;
}

/* A box of elements, and the bytes between them in each of the two orders. */
struct strided_box {
    uint32_t rank;
    size_t element_size;
    uint64_t extents[SCAND_MAX_RANK];
    int64_t from_strides[SCAND_MAX_RANK], to_strides[SCAND_MAX_RANK];
};

static void copy_elements(const struct strided_box *box, uint32_t axis, const char *from, char *to)
{
    for (uint64_t i = 0; i < box->extents[axis]; i++) {
        if (axis + 1 < box->rank)
            copy_elements(box, axis + 1, from, to);
        else
            memcpy(to, from, box->element_size);
        from += box->from_strides[axis];
        to += box->to_strides[axis];
    }
}

/* Halves the box until a piece fits in the cache in both orders. */
static void copy_box(struct strided_box box, const char *from, char *to)
{
    uint64_t count = 1;
    uint32_t longest = 0;
    for (uint32_t i = 0; i < box.rank; i++) {
        count *= box.extents[i];
        if (box.extents[i] > box.extents[longest])
            longest = i;
    }
    if (count <= 1024) {
        copy_elements(&box, 0, from, to);
        return;
    }
    uint64_t whole = box.extents[longest], half = whole / 2;
    box.extents[longest] = half;
    copy_box(box, from, to);
    box.extents[longest] = whole - half;
    copy_box(box, from + (int64_t)half * box.from_strides[longest],
             to + (int64_t)half * box.to_strides[longest]);
}

void array_copy_row_major(const struct ndarray *array, void *to)
{
    struct layout layout = array->layout;
    struct strided_box box = {.rank = layout.rank, .element_size = layout.element->size};
    memcpy(box.extents, layout.extents, sizeof box.extents);
    layout_strides(&layout, box.from_strides);
    layout.column_major = false;
    layout_strides(&layout, box.to_strides);
    copy_box(box, array->data, to);
}
