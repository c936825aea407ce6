/* Cuts a source into tokens. Comments and includes end here, and so do the words of C that no operator may
 * use. Nothing depends on the locale. */
#ifndef SCAND_OPERATOR_LEXER_H
#define SCAND_OPERATOR_LEXER_H

#include "common/operator/operations.h"
#include "common/operator/source.h"

/* A specifier is a keyword that can begin a type. The other keywords, and punctuators, are syntax. */
enum token_kind { TOKEN_END, TOKEN_NAME, TOKEN_SPECIFIER, TOKEN_SYNTAX, TOKEN_NUMBER, TOKEN_REFUSED };
enum name_space { SPACE_ORDINARY, SPACE_TAGS, NAME_SPACES };

/* There is one for each spelling, so they compare by address. */
struct word {
    struct word *next;
    enum token_kind kind;
    const char *refusal;                 /* of a TOKEN_REFUSED */
    struct symbol *symbols[NAME_SPACES]; /* what the parser has declared it to be, innermost first */
    char text[];
};

struct token {
    const char *at;
    struct word *word; /* empty for a number and for the end */
    union scalar number;
    uint32_t length;
    uint8_t kind, number_type;
};

enum { WORD_BUCKETS = 4096 };

struct lexer {
    struct source *source;
    struct word *buckets[WORD_BUCKETS];
};

/* All the tokens, and then a TOKEN_END. */
const struct token *lexer_run(struct lexer *lexer, struct source *source);

struct word *lexer_word(struct lexer *lexer, const char *text, size_t length);

/* Reads the number or character constant at token->at, which literals.c knows the forms of. */
void lexer_read_number(struct source *source, struct token *token);
void lexer_read_character(struct source *source, struct token *token);

static inline bool is_decimal_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool is_word_character(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || is_decimal_digit(c);
}

/* For the "%.*s" that quotes a token in a message. */
#define SHOWN(token) (int)((token)->length < 32 ? (token)->length : 32), (token)->at

#endif
