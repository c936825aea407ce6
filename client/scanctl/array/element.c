#include "client/scanctl/array/element.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/fold/types.h"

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

struct element *element_create(uint32_t capacity)
{
    struct element *element = calloc(1, sizeof *element + capacity * sizeof *element->fields);
    if (element)
        element->fields = (struct element_field *)(element + 1);
    return element;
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
