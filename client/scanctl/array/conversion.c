#include "client/scanctl/array/conversion.h"

#include <inttypes.h>

#include "client/scanctl/array/number.h"
#include "common/error.h"
#include "common/fold/types.h"

/* ---- Which number goes where ---- */

/* An exact match wins; otherwise a unique match in another letter case. */
static const struct element_field *find_field(const struct element *element, const char *path)
{
    const struct element_field *similar = NULL;
    uint32_t similar_count = 0;
    for (uint32_t i = 0; i < element->field_count; i++) {
        if (strcmp(element->fields[i].path, path) == 0)
            return &element->fields[i];
        if (strcasecmp(element->fields[i].path, path) == 0)
            similar = &element->fields[i], similar_count++;
    }
    return similar_count == 1 ? similar : NULL;
}

/* Whether `field` is in an array that `element` has too, at an index that it lacks. */
static bool is_past_an_array(const struct element *element, const struct element_field *field)
{
    const char *bracket = strrchr(field->path, ']');
    if (!bracket)
        return false;
    size_t name_length = strcspn(field->path, "[") + 1;
    bool has_array = false;
    for (uint32_t i = 0; i < element->field_count; i++) {
        const char *path = element->fields[i].path;
        if (strncasecmp(path, field->path, (size_t)(bracket - field->path) + 1) == 0)
            return false;
        has_array |= strncasecmp(path, field->path, name_length) == 0;
    }
    return has_array;
}

/* The file may have more fields, but not a longer array, since using only a part of one is surely a
 * mistake. */
static bool match_by_name(const struct element *from, const struct element *to,
                          const struct element_field **matches)
{
    for (uint32_t i = 0; i < to->field_count; i++) {
        matches[i] = find_field(from, to->fields[i].path);
        if (!matches[i] || find_field(to, matches[i]->path) != &to->fields[i])
            return false;
    }
    for (uint32_t i = 0; i < from->field_count; i++)
        if (is_past_an_array(to, &from->fields[i]))
            return false;
    return true;
}

/* A name that is in both records must have the same position in both. */
static bool match_by_position(const struct element *from, const struct element *to,
                              const struct element_field **matches)
{
    if (from->field_count != to->field_count)
        return false;
    for (uint32_t i = 0; i < to->field_count; i++) {
        const struct element_field *namesake = find_field(from, to->fields[i].path);
        matches[i] = &from->fields[i];
        if (namesake && namesake != matches[i])
            return false;
    }
    return true;
}

static bool is_real(uint32_t type)
{
    return type && type_info(type)->class != TYPE_COMPLEX;
}

static int plan_records(struct conversion *conversion, const struct element *from, scand_error *err)
{
    const struct element *to = conversion->to;
    const struct element_field *matches[ELEMENT_MAX_SIZE];
    char texts[2][ELEMENT_TEXT_MAX];
    if (!match_by_name(from, to, matches) && !match_by_position(from, to, matches))
        return fail(err, SCAND_ERR_INVALID, "it holds %s, and the operator takes %s; save %s",
                    element_text(from, texts[0]), element_text(to, texts[1]),
                    to->type ? "one field by itself"
                             : "fields of those names and shapes, or just as many in that order");
    for (uint32_t i = 0; i < to->field_count; i++) {
        if (!is_real(matches[i]->type))
            return fail(err, SCAND_ERR_INVALID, "its field '%s' is not a real number; save it as %s",
                        matches[i]->path, scand_type_name(to->fields[i].type));
        conversion->sources[i] =
            (struct field_source){matches[i]->type, matches[i]->offset, matches[i]->path};
    }
    conversion->from_size = from->size;
    return 0;
}

static int plan_table(struct conversion *conversion, struct layout *layout, scand_error *err)
{
    const struct element *from = layout->element, *to = conversion->to;
    char shape[SHAPE_TEXT_MAX], text[ELEMENT_TEXT_MAX];
    if (!is_real(from->type))
        return fail(err, SCAND_ERR_INVALID,
                    "it holds complex numbers, and the operator takes %s; save real ones",
                    element_text(to, text));
    layout_shape_text(layout, shape);
    uint64_t columns = 1;
    while (columns < to->field_count && layout->rank > 0) {
        columns *= layout->extents[--layout->rank];
        layout->column_major = false;
    }
    if (columns != to->field_count)
        return fail(err, SCAND_ERR_INVALID,
                    "its shape is %s, and the operator takes %s; save a structured array, or one whose last "
                    "axis is %u long",
                    shape, element_text(to, text), to->field_count);
    for (uint32_t i = 0; i < to->field_count; i++)
        conversion->sources[i] = (struct field_source){from->type, i * from->size, ""};
    conversion->from_size = to->field_count * from->size;
    return 0;
}

int conversion_plan(struct conversion *conversion, struct layout *layout, const struct element *to,
                    scand_error *err)
{
    conversion->to = to;
    int status = layout->element->type ? plan_table(conversion, layout, err)
                                       : plan_records(conversion, layout->element, err);
    layout->element = to;
    return status;
}

bool conversion_is_needed(const struct conversion *conversion)
{
    const struct element *to = conversion->to;
    if (!to)
        return false;
    for (uint32_t i = 0; i < to->field_count; i++)
        if (conversion->sources[i].type != to->fields[i].type ||
            conversion->sources[i].offset != to->fields[i].offset)
            return true;
    return conversion->from_size != to->size;
}

/* ---- Converting ---- */

static bool convert_number(uint32_t from, const void *number, uint32_t to, void *out, bool keeps_integers)
{
    if (from == to) {
        memcpy(out, number, type_info(to)->size);
        return true;
    }
    type_convert(from, number, to, out);
    long double before = number_value(from, number), after = number_value(to, out);
    const bool may_round = !keeps_integers || type_info(from)->class >= TYPE_FLOAT;
    return type_info(to)->class == TYPE_FLOAT && may_round ? isinf(before) || !isinf(after) : before == after;
}

static int does_not_fit(const struct field_source *source, const char *record, uint64_t index, uint32_t type,
                        scand_error *err)
{
    char text[NUMBER_TEXT_MAX + 1];
    *number_format(source->type, record + source->offset, text) = 0;
    return fail(err, SCAND_ERR_INVALID, "element %" PRIu64 "%s%s: %s does not fit the operator's %s", index,
                *source->name ? ", field " : "", source->name, text, scand_type_name(type));
}

int conversion_run(const struct conversion *conversion, const void *from, void *to, uint64_t first,
                   uint64_t count, scand_error *err)
{
    const struct element *element = conversion->to;
    for (uint64_t i = 0; i < count; i++) {
        const char *record = (const char *)from + i * conversion->from_size;
        char *out = memset((char *)to + i * element->size, 0, element->size);
        for (uint32_t k = 0; k < element->field_count; k++) {
            const struct field_source *source = &conversion->sources[k];
            const struct element_field *field = &element->fields[k];
            if (!convert_number(source->type, record + source->offset, field->type, out + field->offset,
                                conversion->keeps_integers))
                return does_not_fit(source, record, first + i, field->type, err);
        }
    }
    return 0;
}
