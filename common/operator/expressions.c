/* Expressions. Operands are evaluated from left to right. */
#include <inttypes.h>

#include "common/operator/parser.h"

enum { PRECEDENCES = 10 };

static const struct binary_operator binary_operators[] = {
    {"+", "+=", 9, ARITHMETIC, DO_add},
    {"-", "-=", 9, ARITHMETIC, DO_sub},
    {"^", "^=", 4, BITWISE, DO_xor},
    {"==", NULL, 6, COMPARISON, DO_eq},
    {"!=", NULL, 6, COMPARISON, DO_ne},
    {"*", "*=", 10, ARITHMETIC, DO_mul},
    {"/", "/=", 10, ARITHMETIC, DO_div},
    {"%", "%=", 10, BITWISE, DO_rem},
    {"<<", "<<=", 8, SHIFT, DO_shl},
    {">>", ">>=", 8, SHIFT, DO_shr},
    {"<", NULL, 7, COMPARISON, DO_lt},
    {"<=", NULL, 7, COMPARISON, DO_le},
    {">", NULL, 7, REVERSED_COMPARISON, DO_lt},
    {">=", NULL, 7, REVERSED_COMPARISON, DO_le},
    {"&", "&=", 5, BITWISE, DO_and},
    {"|", "|=", 3, BITWISE, DO_or},
    {"&&", NULL, 2, LOGICAL, DO_and},
    {"||", NULL, 1, LOGICAL, DO_or},
};

/* Those that unary operators are made of. */
enum { PLUS, MINUS, XOR, EQUALS };

static const struct binary_operator *find_binary(const struct token *token, bool is_assigning)
{
    for (size_t i = 0; i < COUNT_OF(binary_operators); i++) {
        const char *text = is_assigning ? binary_operators[i].assigning_text : binary_operators[i].text;
        if (text && token_is(token, text))
            return &binary_operators[i];
    }
    return NULL;
}

static struct value parse_unary(struct parser *p);
static struct value parse_conditional(struct parser *p);

static struct value parse_nested(struct parser *p, struct value (*parse)(struct parser *))
{
    parser_enter(p);
    struct value value = parse(p);
    parser_leave(p);
    return value;
}

/* ---- Constants ---- */

/* An integer that is known without running the operator, perhaps from variables. */
static int64_t parse_known_integer(struct parser *p, const char *role)
{
    struct value value = variable_read(p, parse_nested(p, parse_conditional));
    if (!ctype_is_integer(value.type) || !graph_is_constant(&p->graph, value.leaves[0]))
        REFUSE(p, value.at,
               "%s must be an integer constant: write one, and choose among values with ?:", role);
    union scalar known = p->graph.nodes[value.leaves[0]].immediate;
    uint32_t type = promoted_type(value.type->scalar);
    return type == SCAND_I32   ? known.i32
           : type == SCAND_I64 ? known.i64
                               : (int64_t)min_u64(known.u64, INT64_MAX);
}

int64_t parse_integer_constant(struct parser *p, const char *role)
{
    const struct token *start = p->token;
    uint32_t reads = p->variable_reads;
    int64_t integer = parse_known_integer(p, role);
    if (p->variable_reads != reads)
        REFUSE(p, start, "%s cannot come from a variable, even a const one: write a number or use an enum",
               role);
    return integer;
}

/* After the opening bracket. */
static uint32_t parse_index(struct parser *p, const struct ctype *array)
{
    const struct token *start = p->token;
    if (array->kind != CTYPE_ARRAY)
        REFUSE(p, start - 1, "%.32s is not an array: remove the index", array->name);
    int64_t index = parse_known_integer(p, "an index");
    if (index < 0 || index >= array->length)
        REFUSE(p, start, "index %" PRId64 " is outside the array: write one from 0 to %u", index,
               array->length - 1);
    parser_expect(p, "]");
    return (uint32_t)index;
}

/* ---- Operands ---- */

static _Noreturn void refuse_unknown(struct parser *p, const struct token *name)
{
    static const char *const habits[][2] = {
        {"abs", "x < 0 ? -x : x, or fabs(x)"},
        {"labs", "x < 0 ? -x : x"},
        {"llabs", "x < 0 ? -x : x"},
        {"min", "a < b ? a : b, or fmin(a, b)"},
        {"max", "a > b ? a : b, or fmax(a, b)"},
    };
    if (!name->word->symbols[SPACE_ORDINARY])
        for (size_t i = 0; i < COUNT_OF(habits); i++)
            if (token_is(name, habits[i][0]) && token_is(name + 1, "("))
                REFUSE(p, name, "there is no function '%s': write %s", habits[i][0], habits[i][1]);
    REFUSE(p, name, "'%.*s' is not declared: check its spelling, or declare it above this line", SHOWN(name));
}

static struct value parse_name(struct parser *p)
{
    const struct token *name = parser_take(p);
    const struct symbol *symbol = scope_find(name, SPACE_ORDINARY);
    if (!symbol)
        refuse_unknown(p, name);
    if (symbol->kind == SYMBOL_FUNCTION || symbol->kind == SYMBOL_BUILTIN)
        return parse_call(p, name, symbol);
    if (token_is(p->token, "("))
        REFUSE(p, name, "'%.*s' is not a function: write an operator before the '('", SHOWN(name));
    return (struct value){.at = name, .type = symbol->type, .variable = symbol, .is_const = symbol->is_const};
}

static struct value parse_primary(struct parser *p)
{
    const struct token *token = p->token;
    if (token->kind == TOKEN_NAME && !starts_type(token))
        return parse_name(p);
    if (token->kind == TOKEN_NUMBER) {
        parser_take(p);
        return value_of_constant(p, token, token->number_type, token->number);
    }
    if (token_is(token, "{"))
        REFUSE(p, token, "braces alone make no value: write the type before them, as in (item){1, 2}");
    if (!parser_accept(p, "("))
        parser_refuse_token(p, "a value");
    struct value value = parse_nested(p, parse_expression);
    parser_expect(p, ")");
    return value;
}

bool parse_selector(struct parser *p, struct value *value)
{
    uint32_t first_leaf;
    if (parser_accept(p, ".")) {
        const struct member *member = ctype_member(p, value->type, parser_expect_name(p));
        value->type = member->type;
        value->is_const |= member->is_const;
        first_leaf = member->first_leaf;
    } else if (parser_accept(p, "[")) {
        uint32_t index = parse_index(p, value->type);
        value->type = value->type->element;
        first_leaf = index * value->type->leaf_count;
    } else {
        return false;
    }
    value->first_leaf += first_leaf;
    if (value->leaves)
        value->leaves += first_leaf;
    return true;
}

/* ++ and -- */
static struct value step(struct parser *p, const struct token *token, struct value target)
{
    const struct binary_operator *binary = &binary_operators[token_is(token, "++") ? PLUS : MINUS];
    return variable_assign(p, target, value_binary(p, token, binary, target, value_of_integer(p, token, 1)));
}

static struct value parse_postfixes(struct parser *p, struct value value)
{
    for (;;) {
        const struct token *token = p->token;
        if (parser_accept(p, "++") || parser_accept(p, "--")) {
            struct value before = variable_read(p, value);
            step(p, token, value);
            value = before;
        } else if (token_is(token, "->")) {
            parser_refuse_pointer(p, token);
        } else if (!parse_selector(p, &value)) {
            return value;
        }
    }
}

/* ---- Unary operators ---- */

static bool starts_cast(const struct token *token)
{
    return token_is(token, "(") && starts_type(token + 1);
}

static const struct ctype *parse_type_in_parentheses(struct parser *p)
{
    parser_expect(p, "(");
    const struct ctype *type = parse_type_name(p);
    parser_expect(p, ")");
    return type;
}

static struct value parse_compound_literal(struct parser *p, const struct token *at, const struct ctype *type)
{
    struct value value = parse_initialiser(p, type);
    value.at = at;
    return parse_postfixes(p, value);
}

static struct value parse_cast(struct parser *p)
{
    const struct token *at = p->token;
    const struct ctype *type = parse_type_in_parentheses(p);
    if (token_is(p->token, "{"))
        return parse_compound_literal(p, at, type);
    struct value operand = parse_nested(p, parse_unary);
    if (type->kind == CTYPE_VOID)
        return (struct value){.at = at, .type = type};
    if (!type->scalar)
        REFUSE(p, at, "nothing can be cast to %.32s: give its members in braces after the ')'", type->name);
    return value_cast(p, operand, type);
}

static struct value parse_sizeof(struct parser *p)
{
    const struct token *keyword = parser_take(p);
    struct fork fork = path_fork(p, value_of_integer(p, keyword, 0).leaves[0]);
    p->unevaluated++;
    const struct ctype *type;
    if (starts_cast(p->token)) {
        type = parse_type_in_parentheses(p);
        if (token_is(p->token, "{"))
            type = parse_compound_literal(p, keyword, type).type;
    } else {
        type = parse_nested(p, parse_unary).type;
    }
    p->unevaluated--;
    path_otherwise(p, fork);
    ctype_require_complete(p, keyword, type);
    union scalar bytes = {token_is(keyword, "sizeof") ? type->size : type->alignment};
    return value_of_constant(p, keyword, SCAND_U64, bytes);
}

static struct value apply_prefix(struct parser *p, const struct token *token, struct value operand)
{
    if (token_is(token, "++") || token_is(token, "--"))
        return step(p, token, operand);
    if (token_is(token, "!"))
        return value_binary(p, token, &binary_operators[EQUALS], operand, value_of_integer(p, token, 0));
    if (token_is(token, "~"))
        return value_binary(p, token, &binary_operators[XOR], operand, value_of_integer(p, token, -1));
    operand = value_number(p, operand);
    node n =
        token_is(token, "-") ? graph_apply(&p->graph, DO_neg, operand.leaves[0], 0, 0) : operand.leaves[0];
    return value_of_node(p, token, promoted_type(operand.type->scalar), n);
}

static struct value parse_unary(struct parser *p)
{
    static const char *const prefixes[] = {"-", "+", "!", "~", "++", "--"};
    const struct token *token = p->token;
    if (token_is(token, "*") || token_is(token, "&"))
        parser_refuse_pointer(p, token);
    if (token_is(token, "sizeof") || token_is(token, "_Alignof"))
        return parse_sizeof(p);
    if (starts_cast(token))
        return parse_cast(p);
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (parser_accept(p, prefixes[i]))
            return apply_prefix(p, token, parse_nested(p, parse_unary));
    return parse_postfixes(p, parse_primary(p));
}

/* ---- Binary operators and above ---- */

/* An operator whose right operand is being read. */
struct pending {
    const struct token *token;
    const struct binary_operator *binary;
    struct value left;
    struct fork fork; /* for && and ||, whose right operand's assignments may not happen */
};

static void begin_binary(struct parser *p, struct pending *pending, const struct binary_operator *binary,
                         struct value left)
{
    *pending = (struct pending){.token = parser_take(p), .binary = binary, .left = value_number(p, left)};
    if (binary->class != LOGICAL)
        return;
    pending->fork = path_fork(p, value_as(p, pending->left, SCAND_BOOL));
    if (binary->operation == DO_or)
        path_otherwise(p, pending->fork);
}

static struct value end_binary(struct parser *p, const struct pending *pending, struct value right)
{
    const struct binary_operator *binary = pending->binary;
    if (binary->class != LOGICAL)
        return value_binary(p, pending->token, binary, pending->left, right);
    node second = value_as(p, right, SCAND_BOOL);
    if (binary->operation == DO_and)
        path_otherwise(p, pending->fork);
    path_join(p, pending->fork);
    return value_of_node(p, pending->left.at, SCAND_I32,
                         graph_apply(&p->graph, binary->operation, pending->fork.condition, second, 0));
}

static struct value parse_binary(struct parser *p)
{
    struct pending stack[PRECEDENCES]; /* each binds more tightly than the one below it */
    for (size_t count = 0;; count++) {
        struct value operand = parse_unary(p);
        const struct binary_operator *next = find_binary(p->token, false);
        while (count > 0 && (!next || stack[count - 1].binary->precedence >= next->precedence))
            operand = end_binary(p, &stack[--count], operand);
        if (!next)
            return operand;
        begin_binary(p, &stack[count], next, operand);
    }
}

static struct value parse_conditional(struct parser *p)
{
    struct value condition = parse_binary(p);
    if (!parser_accept(p, "?"))
        return condition;
    struct fork fork = path_fork(p, value_as(p, condition, SCAND_BOOL));
    struct value yes = variable_read(p, parse_nested(p, parse_expression));
    parser_expect(p, ":");
    path_otherwise(p, fork);
    struct value no = variable_read(p, parse_nested(p, parse_conditional));
    path_join(p, fork);
    struct value chosen = value_select(p, fork.condition, yes, no);
    chosen.at = condition.at;
    return chosen;
}

struct value parse_assignment(struct parser *p)
{
    struct value target = parse_conditional(p);
    const struct binary_operator *binary = find_binary(p->token, true);
    if (!binary && !token_is(p->token, "="))
        return target;
    const struct token *token = parser_take(p);
    struct value left = binary ? value_number(p, target) : target; /* before the right side can change it */
    struct value value = parse_nested(p, parse_assignment);
    return variable_assign(p, target, binary ? value_binary(p, token, binary, left, value) : value);
}

struct value parse_expression(struct parser *p)
{
    struct value value = parse_assignment(p);
    while (parser_accept(p, ","))
        value = variable_read(p, parse_assignment(p));
    return value;
}
