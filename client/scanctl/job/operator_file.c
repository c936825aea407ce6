#include "client/scanctl/job/operator_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/scanctl/support/report.h"
#include "client/scanctl/text/encoding.h"
#include "common/error.h"

_Static_assert((int)USER_OP_MAX_SIZE <= (int)ELEMENT_MAX_SIZE, "an operator's types are elements");

/* Enough for the parser to see that a file is too long, even in UTF-16. */
enum { READ_MAX = 2 * USER_OP_MAX_SOURCE + 8 };

static int read_source(struct operator_file *file, FILE *stream, scand_error *err)
{
    file->source = calloc(READ_MAX + 1, 1);
    if (!file->source)
        return fail(err, SCAND_ERR_NO_MEMORY, "out of memory");
    file->size = fread(file->source, 1, READ_MAX, stream);
    if (ferror(stream))
        return cannot_read(err);
    const char *encoding = encoding_declared(file->source);
    return encoding ? encoding_to_utf8(encoding, &file->source, &file->size, err) : 0;
}

static struct element *element_of(const struct user_type *type)
{
    struct element *element = element_create(type->leaf_count, NULL);
    if (!element)
        return NULL;
    element->type = *type->leaves->path ? 0 : type->leaves->type;
    element->size = type->size;
    element->field_count = type->leaf_count;
    for (uint32_t i = 0; i < type->leaf_count; i++) {
        const struct user_leaf *leaf = &type->leaves[i];
        element->fields[i] = (struct element_field){.type = leaf->type, .offset = leaf->offset};
        memcpy(element->fields[i].path, leaf->path, sizeof leaf->path);
    }
    return element;
}

int operator_file_open(struct operator_file *file, const char *path)
{
    bool is_standard = strcmp(path, "-") == 0;
    *file = (struct operator_file){.name = is_standard ? "standard input" : path};
    FILE *stream = is_standard ? stdin : fopen(path, "re");
    if (!stream)
        return complain(EXIT_FAILED, "%s: cannot open: %m", path);
    scand_error err;
    int status = read_source(file, stream, &err);
    if (!is_standard)
        fclose(stream);
    if (status < 0)
        return complain(EXIT_FAILED, "%s: %s", file->name, err.message);
    if (user_op_create(file->name, file->source, file->size, &file->op, &err) < 0)
        return complain(EXIT_FAILED, "%s", err.message);
    for (enum user_role role = 0; role < USER_ROLES; role++) {
        file->elements[role] = element_of(user_op_type(file->op, role));
        if (!file->elements[role])
            return complain(EXIT_FAILED, "%s: out of memory", file->name);
    }
    return 0;
}

void operator_file_close(struct operator_file *file)
{
    for (enum user_role role = 0; role < USER_ROLES; role++)
        free(file->elements[role]);
    user_op_destroy(file->op);
    free(file->source);
}
