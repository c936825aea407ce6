/* C's conversions, promotions and arithmetic, as operations of the graph. */
#include "common/operator/parser.h"

struct value value_of_node(struct parser *p, const struct token *at, uint32_t type, node n)
{
    return (struct value){
        .at = at, .type = &ctype_scalars[type], .leaves = source_copy(&p->source, &n, 1, sizeof n)};
}

struct value value_of_constant(struct parser *p, const struct token *at, uint32_t type, union scalar constant)
{
    return value_of_node(p, at, type, graph_constant(&p->graph, type, constant));
}

struct value value_of_integer(struct parser *p, const struct token *at, int32_t integer)
{
    return value_of_constant(p, at, SCAND_I32, (union scalar){(u32)integer});
}

struct value value_number(struct parser *p, struct value value)
{
    value = variable_read(p, value);
    if (value.type->kind == CTYPE_STRUCT)
        REFUSE(p, value.at, "a number is needed here, not %.32s: use one of its members, such as '.%.32s'",
               value.type->name, value.type->members->name->text);
    if (!value.type->scalar)
        REFUSE(p, value.at, "a number is needed here, not void: remove the cast");
    return value;
}

node value_as(struct parser *p, struct value value, uint32_t type)
{
    static const enum operation conversions[TYPE_LIMIT] = {
        [SCAND_I8] = DO_to_i8,   [SCAND_I16] = DO_to_i16, [SCAND_I32] = DO_to_i32, [SCAND_I64] = DO_to_i64,
        [SCAND_U8] = DO_to_u8,   [SCAND_U16] = DO_to_u16, [SCAND_U32] = DO_to_u32, [SCAND_U64] = DO_to_u64,
        [SCAND_F32] = DO_to_f32, [SCAND_F64] = DO_to_f64,
    };
    value = value_number(p, value);
    uint32_t from = value.type->scalar;
    node n = value.leaves[0];
    if (type == from || type == promoted_type(from))
        return n;
    if (type == SCAND_BOOL)
        return graph_apply(&p->graph, DO_ne, n, graph_zero(&p->graph, from), 0);
    return graph_apply(&p->graph, conversions[type], n, 0, 0);
}

struct value value_cast(struct parser *p, struct value value, const struct ctype *type)
{
    if (type->scalar)
        return value_of_node(p, value.at, type->scalar, value_as(p, value, type->scalar));
    value = variable_read(p, value);
    if (value.type != type)
        REFUSE(p, value.at, "%.32s is needed here, not %.32s: make one, as in (%.32s){...}", type->name,
               value.type->name, type->name);
    return value;
}

/* The usual arithmetic conversions. */
static uint32_t common_type(struct value left, struct value right)
{
    static const uint32_t by_rank[] = {SCAND_F64, SCAND_F32, SCAND_U64, SCAND_I64, SCAND_U32};
    for (size_t i = 0; i < COUNT_OF(by_rank); i++)
        if (left.type->scalar == by_rank[i] || right.type->scalar == by_rank[i])
            return by_rank[i];
    return SCAND_I32;
}

struct value value_binary(struct parser *p, const struct token *at, const struct binary_operator *binary,
                          struct value left, struct value right)
{
    left = value_number(p, left);
    right = value_number(p, right);
    bool takes_integers = binary->class == BITWISE || binary->class == SHIFT;
    if (takes_integers && !(ctype_is_integer(left.type) && ctype_is_integer(right.type)))
        REFUSE(p, at, "'%.*s' takes integers: %s", SHOWN(at),
               binary->operation == DO_rem ? "call fmod, or cast the operands" : "cast the operand to one");

    uint32_t type = binary->class == SHIFT ? promoted_type(left.type->scalar) : common_type(left, right);
    node a = value_as(p, left, type), b = value_as(p, right, type);
    node result = binary->class == REVERSED_COMPARISON ? graph_apply(&p->graph, binary->operation, b, a, 0)
                                                       : graph_apply(&p->graph, binary->operation, a, b, 0);
    return value_of_node(p, left.at, p->graph.nodes[result].result_type, result);
}

/* Both arms have been read. */
struct value value_select(struct parser *p, node condition, struct value yes, struct value no)
{
    const struct ctype *type =
        yes.type->scalar && no.type->scalar ? &ctype_scalars[common_type(yes, no)] : yes.type;
    if (!(yes.type->scalar && no.type->scalar) && yes.type != no.type)
        REFUSE(p, no.at, "the arms of '?:' are %.32s and %.32s: give them one type", yes.type->name,
               no.type->name);
    yes = value_cast(p, yes, type);
    no = value_cast(p, no, type);
    node *leaves = ALLOCATE(p, node, type->leaf_count);
    for (uint32_t i = 0; i < type->leaf_count; i++)
        leaves[i] = graph_apply(&p->graph, DO_select, condition, yes.leaves[i], no.leaves[i]);
    return (struct value){.at = yes.at, .type = type, .leaves = leaves};
}
