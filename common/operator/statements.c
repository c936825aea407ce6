/* Declarations and statements. */
#include "common/operator/parser.h"

/* ---- Declarations ---- */

static void declare_typedef(struct parser *p, const struct declared *declared)
{
    const struct symbol *old = scope_find(declared->name, SPACE_ORDINARY);
    if (old && old->kind == SYMBOL_TYPE && old->type == declared->type && old->is_const == declared->is_const)
        return;
    struct symbol *symbol = scope_declare(p, declared->name, SPACE_ORDINARY, SYMBOL_TYPE);
    symbol->type = declared->type;
    symbol->is_const = declared->is_const;
}

/* A global, or a static local. */
static void parse_constant(struct parser *p, const struct declared *declared)
{
    const struct token *name = declared->name;
    if (!declared->is_const)
        REFUSE(p, name,
               "'%.*s' is a mutable global, and an operator keeps no state: make it const, or a "
               "member of the accumulator",
               SHOWN(name));
    if (!parser_accept(p, "="))
        REFUSE(p, name, "the constant '%.*s' has no value: write '=' and one", SHOWN(name));
    struct value value = parse_initialiser(p, declared->type);
    union scalar *constants = ALLOCATE(p, union scalar, value.type->leaf_count);
    for (uint32_t i = 0; i < value.type->leaf_count; i++) {
        if (!graph_is_constant(&p->graph, value.leaves[i]))
            REFUSE(p, value.at,
                   "the value of '%.*s' is not a constant: write the number, or use a local variable",
                   SHOWN(name));
        constants[i] = p->graph.nodes[value.leaves[i]].immediate;
    }
    symbol_make_constant(scope_declare(p, name, SPACE_ORDINARY, SYMBOL_VARIABLE), value.type, constants);
}

static void parse_local(struct parser *p, struct declared declared)
{
    if (!parser_accept(p, "=")) {
        variable_declare(p, &declared);
    } else if (declared.type->size) { /* it is in scope, and unset, within its own initialiser */
        struct value variable = variable_declare(p, &declared);
        variable_initialise(p, variable, parse_initialiser(p, declared.type).leaves);
    } else {
        struct value value = parse_initialiser(p, declared.type);
        declared.type = value.type;
        variable_initialise(p, variable_declare(p, &declared), value.leaves);
    }
}

void parse_declaration(struct parser *p)
{
    struct declared specifiers = parse_specifiers(p);
    if (parser_accept(p, ";"))
        return;
    do {
        struct declared declared = parse_declarator(p, specifiers, true);
        if (token_is(p->token, "(")) {
            parse_function(p, declared);
            if (token_is(p->token - 1, "}"))
                return;
        } else if (declared.is_typedef) {
            declare_typedef(p, &declared);
        } else if (declared.is_static || p->scope == SCOPE_FILE) {
            parse_constant(p, &declared);
        } else {
            parse_local(p, declared);
        }
    } while (parser_accept(p, ","));
    parser_expect(p, ";");
}

/* ---- Statements ---- */

static void parse_statement(struct parser *p);

/* A block, or one statement: either is one level of nesting. */
static void parse_inner(struct parser *p)
{
    bool is_block = parser_accept(p, "{");
    parser_enter(p);
    scope_open(p);
    if (is_block)
        parse_statements(p);
    else
        parse_statement(p);
    scope_close(p);
    parser_leave(p);
}

static void parse_if(struct parser *p)
{
    parser_expect(p, "(");
    struct fork fork = path_fork(p, value_as(p, parse_expression(p), SCAND_BOOL));
    parser_expect(p, ")");
    parse_inner(p);
    path_otherwise(p, fork);
    if (parser_accept(p, "else"))
        parse_inner(p);
    path_join(p, fork);
}

static void parse_return(struct parser *p)
{
    path_return(p, value_cast(p, parse_expression(p), p->function->result));
    parser_expect(p, ";");
}

static void parse_statement(struct parser *p)
{
    const struct token *token = p->token;
    if (token_is(token, "{")) {
        parse_inner(p);
    } else if (parser_accept(p, "if")) {
        parse_if(p);
    } else if (parser_accept(p, "return")) {
        parse_return(p);
    } else if (starts_type(token)) {
        REFUSE(p, token, "a declaration cannot be the whole arm of an if: put braces around it");
    } else if (token->kind == TOKEN_NAME && token_is(token + 1, ":")) {
        REFUSE(p, token, "an operator has no labels: remove it");
    } else if (!parser_accept(p, ";")) {
        parse_expression(p);
        parser_expect(p, ";");
    }
}

static bool starts_with_unknown_type(const struct token *token)
{
    return token->kind == TOKEN_NAME && token[1].kind == TOKEN_NAME && !scope_find(token, SPACE_ORDINARY);
}

/* Up to and including the closing brace. */
void parse_statements(struct parser *p)
{
    while (!parser_accept(p, "}")) {
        if (starts_type(p->token) || starts_with_unknown_type(p->token))
            parse_declaration(p);
        else
            parse_statement(p);
    }
}
