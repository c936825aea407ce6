#include "common/operator/parser.h"

/* ---- Tokens ---- */

const struct token *parser_take(struct parser *p)
{
    const struct token *token = p->token;
    p->source.reached = token->at;
    p->token += token->kind != TOKEN_END;
    return token;
}

bool parser_accept(struct parser *p, const char *text)
{
    if (!token_is(p->token, text))
        return false;
    parser_take(p);
    return true;
}

void parser_refuse_token(struct parser *p, const char *expected)
{
    if (p->token->kind == TOKEN_END)
        REFUSE(p, p->token, "the file ends too soon: write %s here", expected);
    REFUSE(p, p->token, "'%.*s' does not belong here: write %s", SHOWN(p->token), expected);
}

void parser_refuse_pointer(struct parser *p, const struct token *at)
{
    REFUSE(p, at, "an operator has no pointers: pass and return values, and reach members with '.'");
}

/* What is missing belongs right after the last token, which may be lines before the next. */
void parser_expect(struct parser *p, const char *text)
{
    if (parser_accept(p, text))
        return;
    const struct token *last = p->token - 1;
    source_fail(&p->source, SCAND_ERR_INVALID, last->at + last->length,
                "something is missing after '%.*s': write '%s'", SHOWN(last), text);
}

const struct token *parser_expect_name(struct parser *p)
{
    if (p->token->kind != TOKEN_NAME)
        parser_refuse_token(p, "a name");
    return parser_take(p);
}

/* ---- Nesting ---- */

void parser_enter(struct parser *p)
{
    if (++p->nesting > USER_OP_MAX_NESTING)
        source_fail(&p->source, SCAND_ERR_LIMIT, p->source.reached,
                    "more than %d levels of nesting: move the inner part into a variable or a helper",
                    USER_OP_MAX_NESTING);
}

void parser_leave(struct parser *p)
{
    p->nesting--;
}

/* ---- Scopes ---- */

void scope_open(struct parser *p)
{
    p->scope++;
}

void scope_close(struct parser *p)
{
    struct symbol *symbol = p->newest_symbol;
    for (; symbol->scope == p->scope; symbol = symbol->previous) {
        *symbol->binding = symbol->shadowed;
        if (symbol->first_cell)
            p->cell_count = symbol->first_cell;
    }
    p->newest_symbol = symbol;
    p->scope--;
}

struct symbol *scope_bind(struct parser *p, struct word *word, enum name_space space, enum symbol_kind kind)
{
    struct symbol *symbol = ALLOCATE(p, struct symbol, 1);
    *symbol = (struct symbol){.binding = &word->symbols[space],
                              .shadowed = word->symbols[space],
                              .previous = p->newest_symbol,
                              .scope = p->scope,
                              .kind = kind};
    return p->newest_symbol = word->symbols[space] = symbol;
}

struct symbol *scope_declare(struct parser *p, const struct token *name, enum name_space space,
                             enum symbol_kind kind)
{
    const struct symbol *old = name->word->symbols[space];
    if (old && old->scope == p->scope)
        REFUSE(p, name, "'%.*s' is declared already: choose another name", SHOWN(name));
    struct symbol *symbol = scope_bind(p, name->word, space, kind);
    symbol->declared_at = name;
    return symbol;
}

/* Bodies are read after all of the file's declarations, but see only those above them. */
struct symbol *scope_find(const struct token *name, enum name_space space)
{
    struct symbol *symbol = name->word->symbols[space];
    while (symbol && symbol->declared_at && symbol->declared_at > name)
        symbol = symbol->shadowed;
    return symbol;
}

void symbol_make_constant(struct symbol *symbol, const struct ctype *type, const union scalar *leaves)
{
    symbol->type = type;
    symbol->is_const = true;
    symbol->constants = leaves;
}
