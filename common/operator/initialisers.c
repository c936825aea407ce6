/* Initialisers. Since an object is a row of leaves, C's rules for designators and omitted braces come down to
 * one: an item without a designator is for the largest part that starts at the next leaf. */
#include "common/operator/parser.h"

/* The part that the next item is for: the one that it designates, or else the largest at `leaf`. */
static struct value parse_part(struct parser *p, const struct ctype *whole, uint32_t leaf)
{
    struct value part = {.type = whole};
    if (parse_selector(p, &part)) {
        while (parse_selector(p, &part))
            continue;
        parser_expect(p, "=");
        return part;
    }
    if (leaf == whole->leaf_count)
        REFUSE(p, p->token, "%.32s has no room for this value: remove it", whole->name);
    part.first_leaf = leaf;
    while (!part.type->scalar && (part.type == whole || leaf > 0))
        part.type = ctype_part(part.type, &leaf);
    return part;
}

/* A value without braces is for the first part of `type` that can take it. Returns how many leaves it set. */
static uint32_t parse_unbraced(struct parser *p, const struct ctype *type, node *leaves)
{
    struct value value = parse_assignment(p);
    for (uint32_t first = 0; !type->scalar && type != value.type;)
        type = ctype_part(type, &first);
    memcpy(leaves, value_cast(p, value, type).leaves, type->leaf_count * sizeof *leaves);
    return type->leaf_count;
}

/* After the opening brace. Leaves that it does not mention become 0; returns the end of those it does. */
static uint32_t parse_braced(struct parser *p, const struct ctype *type, node *leaves)
{
    parser_enter(p);
    source_spend(&p->source, type->leaf_count / 16);
    memset(leaves, 0, type->leaf_count * sizeof *leaves);
    uint32_t next = 0, end = 0;
    while (!token_is(p->token, "}")) {
        struct value part = parse_part(p, type, next);
        next = part.first_leaf;
        if (parser_accept(p, "{")) {
            parse_braced(p, part.type, leaves + next);
            next += part.type->leaf_count;
        } else {
            next += parse_unbraced(p, part.type, leaves + next);
        }
        end = (uint32_t)max_u64(end, next);
        if (!parser_accept(p, ","))
            break;
    }
    parser_expect(p, "}");
    parser_leave(p);
    return end;
}

struct value parse_initialiser(struct parser *p, const struct ctype *type)
{
    const struct token *start = p->token;
    if (!parser_accept(p, "{")) {
        if (type->kind == CTYPE_ARRAY)
            REFUSE(p, start, "an array is set from a list: write its elements in braces");
        ctype_require_complete(p, start, type);
        return value_cast(p, parse_assignment(p), type);
    }
    const struct ctype *element = type->kind == CTYPE_ARRAY && !type->length ? type->element : NULL;
    if (element)
        type = ctype_array(p, start, element, USER_OP_MAX_SIZE / element->size);
    ctype_require_complete(p, start, type);
    node *leaves = ALLOCATE(p, node, type->leaf_count);
    uint32_t end = parse_braced(p, type, leaves);
    if (element) {
        type = ctype_array(p, start, element, divide_up(end, element->leaf_count));
        ctype_require_complete(p, start, type);
    }
    for (uint32_t i = 0; i < type->leaf_count; i++)
        if (!leaves[i])
            leaves[i] = graph_zero(&p->graph, type->leaves[i].type);
    return (struct value){.at = start, .type = type, .leaves = leaves};
}
