/* Types, laid out as on x86-64. Each knows its scalar leaves, so nothing here recurses. */
#include <stdio.h>

#include "common/operator/parser.h"

#define SCALAR(NAME, T)                                                \
    [SCAND_##NAME] = {.kind = CTYPE_SCALAR,                            \
                      .scalar = SCAND_##NAME,                          \
                      .size = sizeof(T),                               \
                      .alignment = sizeof(T),                          \
                      .leaf_count = 1,                                 \
                      .leaves = &(const struct leaf){SCAND_##NAME, 0}, \
                      .name = #T}

const struct ctype ctype_void = {.kind = CTYPE_VOID, .name = "void"};
const struct ctype ctype_scalars[TYPE_LIMIT] = {
    SCALAR(BOOL, bool),    SCALAR(I8, int8_t),  SCALAR(I16, int16_t),  SCALAR(I32, int32_t),
    SCALAR(I64, int64_t),  SCALAR(U8, uint8_t), SCALAR(U16, uint16_t), SCALAR(U32, uint32_t),
    SCALAR(U64, uint64_t), SCALAR(F32, float),  SCALAR(F64, double),
};

bool ctype_is_integer(const struct ctype *type)
{
    return type->scalar && type_info(type->scalar)->class != TYPE_FLOAT;
}

void ctype_require_complete(struct parser *p, const struct token *at, const struct ctype *type)
{
    if (type->kind == CTYPE_VOID)
        REFUSE(p, at, "there are no values of type void: write a number's type or a struct");
    if (type->kind == CTYPE_ARRAY && !type->size)
        REFUSE(p, at, "this array has no length: write one between the brackets");
    if (!type->size)
        REFUSE(p, at, "struct %.32s has no members yet: define it above this line", type->name);
}

/* Adds a member or an element to the end of `whole`. */
static void append_part(struct parser *p, const struct token *at, struct ctype *whole, struct leaf *leaves,
                        const struct ctype *part)
{
    uint32_t offset = (uint32_t)divide_up(whole->size, part->alignment) * part->alignment;
    if (offset + part->size > USER_OP_MAX_SIZE)
        REFUSE_LIMIT(p, at, "this type has more than %d bytes: use fewer or narrower members",
                     USER_OP_MAX_SIZE);
    if (part->depth == USER_OP_MAX_NESTING)
        REFUSE_LIMIT(p, at, "this type has more than %d levels of nesting: flatten it", USER_OP_MAX_NESTING);
    for (uint32_t i = 0; i < part->leaf_count; i++)
        leaves[whole->leaf_count++] =
            (struct leaf){part->leaves[i].type, (uint8_t)(offset + part->leaves[i].offset)};
    whole->size = offset + part->size;
    whole->alignment = (uint32_t)max_u64(whole->alignment, part->alignment);
    whole->depth = (uint32_t)max_u64(whole->depth, part->depth + 1);
    whole->has_const_member |= part->has_const_member;
}

const struct ctype *ctype_array(struct parser *p, const struct token *at, const struct ctype *element,
                                uint64_t length)
{
    ctype_require_complete(p, at, element);
    struct leaf leaves[USER_OP_MAX_SIZE];
    struct ctype *array = ALLOCATE(p, struct ctype, 1);
    *array = (struct ctype){.kind = CTYPE_ARRAY, .name = "an array", .element = element};
    for (; array->length < length; array->length++)
        append_part(p, at, array, leaves, element);
    source_spend(&p->source, array->length / 4);
    array->leaves = source_copy(&p->source, leaves, array->leaf_count, sizeof *leaves);
    return array;
}

void ctype_lay_out(struct parser *p, const struct token *at, struct ctype *structure, struct member *members)
{
    if (!members)
        REFUSE(p, at, "this struct is empty: give it a member");
    if (structure->members)
        REFUSE(p, at, "struct %.32s is defined already: choose another name", structure->name);
    struct leaf leaves[USER_OP_MAX_SIZE];
    for (struct member *member = members; member; member = member->next) {
        member->first_leaf = structure->leaf_count;
        structure->has_const_member |= member->is_const;
        append_part(p, at, structure, leaves, member->type);
    }
    structure->size = (uint32_t)divide_up(structure->size, structure->alignment) * structure->alignment;
    structure->members = members;
    structure->leaves = source_copy(&p->source, leaves, structure->leaf_count, sizeof *leaves);
}

const struct member *ctype_member(struct parser *p, const struct ctype *type, const struct token *name)
{
    if (!type->members)
        REFUSE(p, name, "%.32s has no members: remove '.%.*s'", type->name, SHOWN(name));
    for (const struct member *member = type->members; member; member = member->next)
        if (member->name == name->word)
            return member;
    REFUSE(p, name, "%.32s has no member '%.*s': write one that it has, such as '%.32s'", type->name,
           SHOWN(name), type->members->name->text);
}

static const struct member *member_holding(const struct ctype *structure, uint32_t leaf)
{
    const struct member *member = structure->members;
    while (member->next && member->next->first_leaf <= leaf)
        member = member->next;
    return member;
}

const struct ctype *ctype_part(const struct ctype *type, uint32_t *leaf)
{
    if (type->kind == CTYPE_ARRAY) {
        *leaf %= type->element->leaf_count;
        return type->element;
    }
    const struct member *member = member_holding(type, *leaf);
    *leaf -= member->first_leaf;
    return member->type;
}

bool ctype_path(const struct ctype *type, uint32_t leaf, char *path, size_t size)
{
    size_t used = 0;
    for (*path = 0; !type->scalar && used < size; type = ctype_part(type, &leaf)) {
        if (type->kind == CTYPE_ARRAY)
            used += (size_t)snprintf(path + used, size - used, "[%u]", leaf / type->element->leaf_count);
        else
            used += (size_t)snprintf(path + used, size - used, ".%s", member_holding(type, leaf)->name->text);
    }
    return used < size;
}
