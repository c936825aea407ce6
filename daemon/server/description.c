#include "daemon/server/description.h"

#include <stdlib.h>
#include <string.h>

struct description {
    Wire__Operator message; /* first, so that its address is the block's */
    Wire__Type types[USER_ROLES], *type_pointers[USER_ROLES];
    Wire__Field *field_pointers[USER_ROLES][USER_OP_MAX_SIZE];
    struct field {
        Wire__Field message;
        char path[USER_OP_MAX_PATH + 1];
    } fields[];
};

static Wire__Field *describe_leaf(const struct user_leaf *leaf, struct field *field)
{
    wire__field__init(&field->message);
    field->message.path = memcpy(field->path, leaf->path, sizeof field->path);
    field->message.type = leaf->type;
    field->message.offset = leaf->offset;
    return &field->message;
}

Wire__Operator *description_create(const struct user_op *op)
{
    size_t field_count = op->in.leaf_count + op->acc.leaf_count + op->out.leaf_count;
    struct description *description = malloc(sizeof *description + field_count * sizeof(struct field));
    if (!description)
        return NULL;
    wire__operator__init(&description->message);
    description->message.has_identity = op->has_identity;
    description->message.n_types = USER_ROLES;
    description->message.types = description->type_pointers;

    struct field *field = description->fields;
    for (enum user_role role = 0; role < USER_ROLES; role++) {
        const struct user_type *from = user_op_type(op, role);
        Wire__Type *type = description->type_pointers[role] = &description->types[role];
        wire__type__init(type);
        type->size = from->size;
        type->alignment = from->alignment;
        type->n_fields = from->leaf_count;
        type->fields = description->field_pointers[role];
        for (uint32_t i = 0; i < from->leaf_count; i++)
            type->fields[i] = describe_leaf(&from->leaves[i], field++);
    }
    return &description->message;
}
