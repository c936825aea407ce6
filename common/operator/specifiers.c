/* How types are written: specifiers, the bodies of structs and enums, and declarators. */
#include "common/operator/parser.h"

/* ---- Structs and enums ---- */

static struct member *parse_members(struct parser *p)
{
    struct member *members = NULL;
    uint32_t count = 0;
    while (!parser_accept(p, "}")) {
        const struct token *start = p->token;
        struct declared specifiers = parse_specifiers(p);
        if (specifiers.is_static || specifiers.is_typedef)
            REFUSE(p, start, "a member cannot be static or a typedef: move this out of the struct");
        do {
            struct declared declared = parse_declarator(p, specifiers, true);
            if (token_is(p->token, ":"))
                REFUSE(p, p->token,
                       "an operator has no bit-fields: use a whole integer, with shifts and masks");
            ctype_require_complete(p, declared.name, declared.type);
            if (++count > USER_OP_MAX_SIZE)
                REFUSE_LIMIT(p, declared.name, "this struct has more than %d bytes: use fewer members",
                             USER_OP_MAX_SIZE);
            struct member **link = &members;
            for (; *link; link = &(*link)->next)
                if ((*link)->name == declared.name->word)
                    REFUSE(p, declared.name, "there is a member '%.*s' already: choose another name",
                           SHOWN(declared.name));
            *link = ALLOCATE(p, struct member, 1);
            **link = (struct member){
                .name = declared.name->word, .type = declared.type, .is_const = declared.is_const};
        } while (parser_accept(p, ","));
        parser_expect(p, ";");
    }
    return members;
}

static const struct token *parse_tag(struct parser *p)
{
    return token_is(p->token, "{") ? NULL : parser_expect_name(p);
}

static struct ctype *parse_struct(struct parser *p, const struct token *keyword)
{
    const struct token *tag = parse_tag(p);
    const struct symbol *known = tag ? scope_find(tag, SPACE_TAGS) : NULL;
    struct ctype *structure;
    if (known && (known->scope == p->scope || !token_is(p->token, "{"))) {
        structure = known->structure;
        if (!structure)
            REFUSE(p, tag, "'%.*s' is an enum: write enum, or choose another name", SHOWN(tag));
    } else {
        structure = ALLOCATE(p, struct ctype, 1);
        *structure = (struct ctype){.kind = CTYPE_STRUCT, .name = tag ? tag->word->text : "a struct"};
        if (tag)
            scope_declare(p, tag, SPACE_TAGS, SYMBOL_TYPE)->structure = structure;
    }
    if (parser_accept(p, "{")) {
        parser_enter(p);
        ctype_lay_out(p, keyword, structure, parse_members(p));
        parser_leave(p);
    }
    /* Messages call it by the name that is about to be declared, which is most often its typedef. */
    if (!tag && p->token->kind == TOKEN_NAME)
        structure->name = p->token->word->text;
    return structure;
}

/* Returns whether any is negative. */
static bool parse_enumerators(struct parser *p)
{
    bool has_negative = false;
    int64_t next = 0;
    do {
        const struct token *name = parser_expect_name(p);
        if (parser_accept(p, "="))
            next = parse_integer_constant(p, "an enumerator's value");
        if (next < INT32_MIN || next > INT32_MAX)
            REFUSE(p, name, "'%.*s' does not fit in an int: make it a static const", SHOWN(name));
        has_negative |= next < 0;
        struct symbol *symbol = scope_declare(p, name, SPACE_ORDINARY, SYMBOL_ENUMERATOR);
        union scalar value = {(u32)next++};
        symbol_make_constant(symbol, &ctype_scalars[SCAND_I32],
                             source_copy(&p->source, &value, 1, sizeof value));
    } while (parser_accept(p, ",") && !token_is(p->token, "}"));
    parser_expect(p, "}");
    return has_negative;
}

static const struct ctype *parse_enum(struct parser *p)
{
    const struct token *tag = parse_tag(p);
    if (tag && !token_is(p->token, "{")) {
        const struct symbol *known = scope_find(tag, SPACE_TAGS);
        if (!known || known->structure)
            REFUSE(p, tag, "there is no enum '%.*s': define it above this line", SHOWN(tag));
        return known->type;
    }
    parser_take(p);
    parser_enter(p);
    const struct ctype *type = &ctype_scalars[parse_enumerators(p) ? SCAND_I32 : SCAND_U32];
    parser_leave(p);
    if (tag)
        scope_declare(p, tag, SPACE_TAGS, SYMBOL_TYPE)->type = type;
    return type;
}

/* ---- Specifiers ---- */

enum { VOID, BOOL, FLOAT, DOUBLE, CHAR, SHORT, INT, LONG, SIGNED, UNSIGNED, BASIC_WORDS };

static const char *const basic_words[BASIC_WORDS] = {"void",  "_Bool", "float", "double", "char",
                                                     "short", "int",   "long",  "signed", "unsigned"};

/* The type that `total` basic words spell, given how often each was written; NULL if none. */
static const struct ctype *basic_type(const unsigned *counts, unsigned total)
{
    static const uint32_t alone[] = {[BOOL] = SCAND_BOOL, [FLOAT] = SCAND_F32, [DOUBLE] = SCAND_F64};
    for (unsigned word = VOID; word <= DOUBLE; word++)
        if (counts[word])
            return total > 1 ? NULL : word == VOID ? &ctype_void : &ctype_scalars[alone[word]];
    if (counts[SIGNED] + counts[UNSIGNED] > 1 || counts[CHAR] + counts[INT] > 1 || counts[LONG] > 2 ||
        counts[CHAR] + counts[SHORT] + (counts[LONG] > 0) > 1)
        return NULL;
    static const uint32_t integers[][2] = {
        {SCAND_I8, SCAND_U8}, {SCAND_I16, SCAND_U16}, {SCAND_I32, SCAND_U32}, {SCAND_I64, SCAND_U64}};
    unsigned width = counts[CHAR] ? 0 : counts[SHORT] ? 1 : counts[LONG] ? 3 : 2;
    return &ctype_scalars[integers[width][counts[UNSIGNED]]];
}

static const struct symbol *find_typedef(const struct token *token)
{
    const struct symbol *symbol = scope_find(token, SPACE_ORDINARY);
    return symbol && symbol->kind == SYMBOL_TYPE ? symbol : NULL;
}

bool starts_type(const struct token *token)
{
    return token->kind == TOKEN_SPECIFIER || find_typedef(token);
}

struct declared parse_specifiers(struct parser *p)
{
    const struct token *start = p->token;
    struct declared declared = {0};
    unsigned counts[BASIC_WORDS] = {0}, basics = 0, others = 0;
    while (starts_type(p->token) && (p->token->kind == TOKEN_SPECIFIER || basics + others == 0)) {
        const struct token *token = parser_take(p);
        const struct symbol *named = find_typedef(token);
        for (unsigned word = 0; word < BASIC_WORDS; word++) {
            counts[word] += token_is(token, basic_words[word]);
            basics += token_is(token, basic_words[word]);
        }
        declared.is_const |= token_is(token, "const") || (named && named->is_const);
        declared.is_static |= token_is(token, "static");
        declared.is_typedef |= token_is(token, "typedef");
        if (named || token_is(token, "struct") || token_is(token, "enum")) {
            declared.type = named                     ? named->type
                            : token_is(token, "enum") ? parse_enum(p)
                                                      : parse_struct(p, token);
            others++;
        }
    }
    if (basics + others == 0 && p->token->kind == TOKEN_NAME)
        REFUSE(p, p->token, "'%.*s' is not a type: write one such as int32_t or double, or typedef it above",
               SHOWN(p->token));
    if (basics + others == 0)
        parser_refuse_token(p, "a type");
    if (counts[LONG] && counts[DOUBLE])
        REFUSE(p, start, "a GPU has no long double: write double");
    if (basics)
        declared.type = basic_type(counts, basics);
    if (!declared.type || others + (basics > 0) > 1)
        REFUSE(p, start, "these words name more than one type: keep one, or write the ';' that is missing");
    return declared;
}

/* ---- Declarators ---- */

static const struct ctype *parse_dimensions(struct parser *p, const struct ctype *element)
{
    const struct token *bracket = p->token;
    if (!parser_accept(p, "["))
        return element;
    int64_t length = 0;
    if (!token_is(p->token, "]") && (length = parse_integer_constant(p, "an array's length")) < 1)
        REFUSE(p, bracket + 1, "an array cannot be empty: write a length of 1 or more");
    parser_expect(p, "]");
    parser_enter(p);
    element = parse_dimensions(p, element);
    parser_leave(p);
    return ctype_array(p, bracket, element, (uint64_t)length);
}

struct declared parse_declarator(struct parser *p, struct declared specifiers, bool needs_name)
{
    if (token_is(p->token, "*") || token_is(p->token, "&") ||
        (token_is(p->token, "(") && token_is(p->token + 1, "*")))
        parser_refuse_pointer(p, p->token);
    if (needs_name || p->token->kind == TOKEN_NAME)
        specifiers.name = parser_expect_name(p);
    specifiers.type = parse_dimensions(p, specifiers.type);
    return specifiers;
}

const struct ctype *parse_type_name(struct parser *p)
{
    const struct token *start = p->token;
    struct declared declared = parse_declarator(p, parse_specifiers(p), false);
    if (declared.name || declared.is_static || declared.is_typedef)
        REFUSE(p, start, "nothing can be declared here: write only a type");
    return declared.type;
}
