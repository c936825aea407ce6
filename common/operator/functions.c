/* Functions and calls. A file is read in two passes: first its declarations, skipping the bodies, and then
 * each body, after those of the functions that it calls. */
#include "common/operator/parser.h"

/* ---- Declarations ---- */

static void parse_parameters(struct parser *p, struct function *function)
{
    struct declared parameters[MAX_PARAMETERS];
    uint32_t count = 0;
    parser_expect(p, "(");
    if (token_is(p->token, "void") && token_is(p->token + 1, ")"))
        parser_take(p);
    for (bool more = !token_is(p->token, ")"); more; more = parser_accept(p, ",")) {
        const struct token *start = p->token;
        if (count == MAX_PARAMETERS)
            REFUSE_LIMIT(p, start, "more than %d parameters: gather them in structs", MAX_PARAMETERS);
        struct declared parameter = parse_declarator(p, parse_specifiers(p), false);
        if (parameter.is_static || parameter.is_typedef)
            REFUSE(p, start, "a parameter cannot be static or a typedef: remove that word");
        if (parameter.type->kind == CTYPE_ARRAY)
            REFUSE(p, start, "an array parameter is a pointer, and an operator has none: put it in a struct");
        ctype_require_complete(p, start, parameter.type);
        parameters[count++] = parameter;
    }
    parser_expect(p, ")");
    function->parameters = source_copy(&p->source, parameters, count, sizeof *parameters);
    function->parameter_count = count;
}

static void skip_body(struct parser *p, struct function *function)
{
    function->body = parser_take(p);
    for (uint32_t depth = 1; depth > 0;) {
        const struct token *token = function->body_end = parser_take(p);
        if (token->kind == TOKEN_END)
            REFUSE(p, function->body, "the body of '%.*s' never ends: write the '}' that is missing",
                   SHOWN(function->name));
        depth = depth + token_is(token, "{") - token_is(token, "}");
    }
}

static bool have_same_type(const struct function *a, const struct function *b)
{
    if (a->result != b->result || a->parameter_count != b->parameter_count)
        return false;
    for (uint32_t i = 0; i < a->parameter_count; i++)
        if (a->parameters[i].type != b->parameters[i].type)
            return false;
    return true;
}

static void declare_function(struct parser *p, struct function *function)
{
    const struct token *name = function->name;
    const struct symbol *symbol = scope_find(name, SPACE_ORDINARY);
    struct function *old = symbol ? symbol->function : NULL;
    if (!old) {
        scope_declare(p, name, SPACE_ORDINARY, SYMBOL_FUNCTION)->function = function;
        *p->functions_end = function;
        p->functions_end = &function->next;
    } else if (old->body && function->body) {
        REFUSE(p, name, "'%.*s' is defined already: choose another name", SHOWN(name));
    } else if (!have_same_type(old, function)) {
        REFUSE(p, name, "'%.*s' was declared above with other types: make the two agree", SHOWN(name));
    } else if (function->body) {
        function->next = old->next;
        *old = *function;
    }
}

/* A prototype or a definition, from its opening parenthesis. */
void parse_function(struct parser *p, struct declared declared)
{
    const struct token *name = declared.name;
    if (declared.is_typedef)
        parser_refuse_pointer(p, name);
    if (p->scope != SCOPE_FILE)
        REFUSE(p, name, "a function cannot be declared inside another: move '%.*s' above it", SHOWN(name));
    if (declared.type->kind == CTYPE_VOID || declared.type->kind == CTYPE_ARRAY)
        REFUSE(p, name, "'%.*s' can do nothing but return a value: have it return a number or a struct",
               SHOWN(name));
    ctype_require_complete(p, name, declared.type);

    struct function *function = ALLOCATE(p, struct function, 1);
    *function = (struct function){.name = name, .result = declared.type};
    parse_parameters(p, function);
    if (token_is(p->token, "{"))
        skip_body(p, function);
    declare_function(p, function);
}

/* ---- Calls ---- */

/* Each argument is read before the next is evaluated. */
static const struct value *parse_arguments(struct parser *p, const struct token *name, uint32_t wanted)
{
    if (!parser_accept(p, "("))
        REFUSE(p, name,
               "a function used as a value is a pointer, and an operator has none: call it, as in %.*s(...)",
               SHOWN(name));
    parser_enter(p);
    struct value *arguments = ALLOCATE(p, struct value, wanted);
    uint32_t count = 0;
    for (bool more = !token_is(p->token, ")"); more; more = parser_accept(p, ","), count++) {
        struct value argument = variable_read(p, parse_assignment(p));
        if (count < wanted)
            arguments[count] = argument;
    }
    parser_expect(p, ")");
    parser_leave(p);
    if (count != wanted)
        REFUSE(p, name, "'%.*s' has the wrong number of arguments: give it %u, not %u", SHOWN(name), wanted,
               count);
    return arguments;
}

struct value parse_call(struct parser *p, const struct token *name, const struct symbol *callee)
{
    if (callee->builtin)
        return library_call(p, name, callee->builtin,
                            parse_arguments(p, name, library_parameter_count(callee->builtin)));

    const struct function *function = callee->function;
    const struct value *arguments = parse_arguments(p, name, function->parameter_count);
    if (!p->function)
        REFUSE(p, name, "'%.*s' cannot be called outside a function: write the number", SHOWN(name));
    uint32_t count = 0;
    for (uint32_t i = 0; i < function->parameter_count; i++)
        count += function->parameters[i].type->leaf_count;
    node *inputs = ALLOCATE(p, node, count), *results = ALLOCATE(p, node, function->result->leaf_count);
    count = 0;
    for (uint32_t i = 0; i < function->parameter_count; i++) {
        struct value argument = value_cast(p, arguments[i], function->parameters[i].type);
        memcpy(inputs + count, argument.leaves, argument.type->leaf_count * sizeof *inputs);
        count += argument.type->leaf_count;
    }
    p->source.reached = name->at;
    graph_call(&p->graph, &function->routine, function->written, inputs, results);
    return (struct value){.at = name, .type = function->result, .leaves = results};
}

/* ---- Bodies ---- */

static void declare_parameters(struct parser *p, const struct function *function)
{
    uint32_t inputs = 0;
    for (uint32_t i = 0; i < function->parameter_count; i++) {
        const struct declared *parameter = &function->parameters[i];
        if (!parameter->name)
            REFUSE(p, function->name, "parameter %u of '%.*s' has no name: give it one", i + 1,
                   SHOWN(function->name));
        node leaves[USER_OP_MAX_SIZE];
        for (uint32_t leaf = 0; leaf < parameter->type->leaf_count; leaf++)
            leaves[leaf] = graph_input(&p->graph, parameter->type->leaves[leaf].type, inputs++);
        variable_initialise(p, variable_declare(p, parameter), leaves);
    }
}

static void parse_body(struct parser *p, struct function *function)
{
    p->function = function;
    p->token = function->body;
    parser_take(p);
    variables_start(p, function->result->leaf_count);
    scope_open(p);
    declare_parameters(p, function);
    parse_statements(p);
    scope_close(p);
    if (!graph_is_integer(&p->graph, p->cells[CELL_RETURNED], 1))
        REFUSE(p, function->body_end, "a path through '%.*s' ends with no return: write one here",
               SHOWN(function->name));
    function->routine = graph_extract(&p->graph, &p->cells[CELL_RESULT], function->result->leaf_count);
    function->written = p->graph.written;
}

/* `callers` is how many functions are waiting for this one. */
static void compile(struct parser *p, struct function *function, uint32_t callers)
{
    function->state = FUNCTION_STARTED;
    for (const struct token *name = function->body; name < function->body_end; name++) {
        const struct symbol *symbol = token_is(name + 1, "(") ? scope_find(name, SPACE_ORDINARY) : NULL;
        struct function *callee = symbol ? symbol->function : NULL;
        if (!callee)
            continue;
        if (!callee->body)
            REFUSE(p, name, "'%.*s' is declared but never defined: write its body in this file", SHOWN(name));
        if (callee->state == FUNCTION_STARTED)
            REFUSE(p, name, "this call of '%.*s' is recursion, and an operator has none: write each step out",
                   SHOWN(name));
        if (callee->state == FUNCTION_WAITING && callers < USER_OP_MAX_NESTING)
            compile(p, callee, callers + 1);
        if (callers + callee->call_depth >= USER_OP_MAX_NESTING)
            REFUSE_LIMIT(p, name, "more than %d levels of nesting among calls: merge some of the helpers",
                         USER_OP_MAX_NESTING);
        function->call_depth = (uint32_t)max_u64(function->call_depth, callee->call_depth + 1);
    }
    parse_body(p, function);
    function->state = FUNCTION_COMPILED;
}

void parse_file(struct parser *p)
{
    p->token = lexer_run(&p->lexer, &p->source);
    p->functions_end = &p->functions;
    variables_start(p, 0);
    library_declare(p);
    scope_open(p);
    while (p->token->kind != TOKEN_END)
        if (!parser_accept(p, ";"))
            parse_declaration(p);
    for (struct function *function = p->functions; function; function = function->next)
        if (function->body && function->state == FUNCTION_WAITING)
            compile(p, function, 0);
}
