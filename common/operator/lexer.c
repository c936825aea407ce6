/* The text that the lexer reads ends in a zero byte, which it may look at but never passes. */
#include "common/operator/lexer.h"

#include <string.h>

#include "common/util.h"

#define REFUSE(at, ...) source_fail(source, SCAND_ERR_INVALID, at, __VA_ARGS__)

static const char specifiers[] =
    "_Bool char const double enum float inline int long short signed static struct typedef unsigned void";

static const struct {
    const char *words, *refusal;
} refused_words[] = {
    {"for while do break continue",
     "an operator has no loops: write each step out, or call a helper for each"},
    {"goto", "an operator has no jumps: use if, else and return"},
    {"switch case default", "an operator has no switch: use if and else"},
    {"union", "an operator has no unions: use a struct"},
    {"extern", "an operator is one file: define the name here, without extern"},
    {"_Complex _Imaginary", "an operator has no complex types: use a struct of two numbers"},
    {"_Generic", "an operator has no generic selection: write a helper for each type"},
    {"auto register volatile restrict _Alignas _Atomic _Noreturn _Static_assert _Thread_local _Pragma asm "
     "__asm__ __attribute__ __device__ __host__",
     "it is not part of an operator's language: remove it"},
};

struct word *lexer_word(struct lexer *lexer, const char *text, size_t length)
{
    uint64_t hash = lexer->source->hash_seed;
    for (size_t i = 0; i < length; i++)
        hash = hash_mix(hash, (unsigned char)text[i]);
    struct word **link = &lexer->buckets[hash % WORD_BUCKETS];
    for (; *link; link = &(*link)->next)
        if (strncmp((*link)->text, text, length) == 0 && (*link)->text[length] == 0)
            return *link;
    *link = source_allocate(lexer->source, 1, sizeof **link + length + 1);
    (*link)->kind = is_word_character(*text) ? TOKEN_NAME : TOKEN_SYNTAX;
    memcpy((*link)->text, text, length);
    return *link;
}

static void reserve_words(struct lexer *lexer, const char *words, enum token_kind kind, const char *refusal)
{
    while (*words) {
        size_t length = strcspn(words, " ");
        struct word *word = lexer_word(lexer, words, length);
        word->kind = kind;
        word->refusal = refusal;
        words += length + (words[length] == ' ');
    }
}

static bool starts_with(const char *text, const char *prefix)
{
    return *text == *prefix && strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_line_end(char c)
{
    return c == '\n' || c == '\r';
}

static const char *skip_blanks(const char *at)
{
    return at + strspn(at, " \t\f\v");
}

/* C joins a line that ends in a backslash to the next, which moves the end of a comment. */
static const char *skip_splices(const char *at)
{
    while (*at == '\\' && is_line_end(*skip_blanks(at + 1))) {
        at = skip_blanks(at + 1);
        at += starts_with(at, "\r\n") ? 2 : 1;
    }
    return at;
}

static const char *skip_comment(struct source *source, const char *start)
{
    bool is_block = start[1] == '*';
    for (const char *at = start + 2; (at = skip_splices(at)) < source->end; at++) {
        if (!is_block && is_line_end(*at))
            return at;
        if (is_block && *at == '*' && *skip_splices(at + 1) == '/')
            return skip_splices(at + 1) + 1;
    }
    if (is_block)
        REFUSE(start, "this comment never ends: close it with */");
    return source->end;
}

/* Skips blanks and comments, up to the end of the line. */
static const char *skip_space(struct source *source, const char *at)
{
    while (at = skip_blanks(at), starts_with(at, "/*") || starts_with(at, "//"))
        at = skip_comment(source, at);
    return at;
}

static const char *skip_header_name(struct source *source, const char *at)
{
    static const char *const headers[] = {"<stdint.h>", "<stdbool.h>", "<math.h>", "<float.h>", "<limits.h>"};
    for (size_t i = 0; i < COUNT_OF(headers); i++)
        if (starts_with(at, headers[i]))
            return at + strlen(headers[i]);
    REFUSE(at, "this file cannot be included: use only <stdint.h>, <stdbool.h>, <math.h>, <float.h> and "
               "<limits.h>, and paste in what else you need");
}

static const char *skip_directive(struct source *source, const char *hash)
{
    const char *at = skip_space(source, hash + 1);
    if (starts_with(at, "include"))
        at = skip_header_name(source, skip_space(source, at + strlen("include")));
    else if (starts_with(at, "pragma once"))
        at += strlen("pragma once");
    else if (starts_with(at, "define"))
        REFUSE(hash, "an operator has no macros: write a static const, an enum or a helper function");
    else
        REFUSE(hash, "an operator has no macros or conditional text: use only #include and #pragma once");
    at = skip_space(source, at);
    if (at < source->end && !is_line_end(*at))
        REFUSE(at, "a directive takes a whole line: move this to the next");
    return at;
}

static uint32_t punctuator_length(struct source *source, const char *at)
{
    static const char *const long_ones[] = {
        "<<=", ">>=", "...", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||",
        "++",  "--",  "+=",  "-=", "*=", "/=", "%=", "&=", "|=", "^=", "->"};
    for (size_t i = 0; i < COUNT_OF(long_ones); i++)
        if (starts_with(at, long_ones[i]))
            return (uint32_t)strlen(long_ones[i]);
    if (*at && strchr("(){}[];,.?:=<>+-*/%&|^~!", *at))
        return 1;
    if (*at == '"')
        REFUSE(at, "an operator has no strings: use numbers");
    if (*at > ' ' && *at < 0x7f)
        REFUSE(at, "'%c' has no meaning here: remove it", *at);
    REFUSE(at, "the byte 0x%02x has no meaning here: outside comments, write plain ASCII",
           (unsigned char)*at);
}

static void read_word(struct lexer *lexer, struct token *token)
{
    struct source *source = lexer->source;
    while (is_word_character(token->at[token->length]))
        token->length++;
    if (token->length == 0)
        token->length = punctuator_length(source, token->at);
    token->word = lexer_word(lexer, token->at, token->length);
    token->kind = (uint8_t)token->word->kind;
    if (token->kind == TOKEN_REFUSED)
        REFUSE(token->at, "'%s' is refused, as %s", token->word->text, token->word->refusal);
}

const struct token *lexer_run(struct lexer *lexer, struct source *source)
{
    lexer->source = source;
    reserve_words(lexer, specifiers, TOKEN_SPECIFIER, NULL);
    reserve_words(lexer, "_Alignof else if return sizeof", TOKEN_SYNTAX, NULL);
    for (size_t i = 0; i < COUNT_OF(refused_words); i++)
        reserve_words(lexer, refused_words[i].words, TOKEN_REFUSED, refused_words[i].refusal);

    struct word *no_word = lexer_word(lexer, "", 0);
    struct token *tokens = source_allocate(source, (size_t)(source->end - source->text) + 1, sizeof *tokens);
    struct token *token = tokens;
    bool starts_line = true;
    for (const char *at = source->text; (at = skip_space(source, at)) < source->end;) {
        if (is_line_end(*at)) {
            starts_line = true;
            at++;
        } else if (*at == '#' && starts_line) {
            at = skip_directive(source, at);
        } else {
            *token = (struct token){.at = at, .word = no_word, .kind = TOKEN_NUMBER};
            if (is_decimal_digit(at[*at == '.']))
                lexer_read_number(source, token);
            else if (*at == '\'')
                lexer_read_character(source, token);
            else
                read_word(lexer, token);
            at += token++->length;
            starts_line = false;
        }
    }
    *token = (struct token){.at = source->end, .word = no_word, .kind = TOKEN_END};
    return tokens;
}
