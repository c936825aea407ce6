/* What the parts of the parser share. There is no syntax tree: a function's body is read once, and checked
 * and turned into a graph as it is read. A variable is the nodes that its leaves hold at that point, both
 * arms of a branch are run and then merged, and a call copies the routine that the callee became.
 *
 * Every cycle of calls among these functions passes through parser_enter, which bounds the stack. */
#ifndef SCAND_OPERATOR_PARSER_H
#define SCAND_OPERATOR_PARSER_H

#include "common/operator/graph.h"
#include "common/operator/lexer.h"
#include "common/util.h"

enum { MAX_PARAMETERS = 127, MAX_CELLS = 16384 };

enum ctype_kind { CTYPE_VOID, CTYPE_SCALAR, CTYPE_STRUCT, CTYPE_ARRAY };

struct leaf {
    uint8_t type, offset;
};

/* Scalars and structs are equal if their addresses are. */
struct ctype {
    enum ctype_kind kind;
    uint32_t scalar;          /* its SCAND_ type, or 0 */
    uint32_t size, alignment; /* the size is 0 until the type is complete */
    uint32_t leaf_count, depth;
    const struct leaf *leaves;
    const char *name;
    struct member *members;
    const struct ctype *element;
    uint32_t length;
    bool has_const_member;
};

struct member {
    struct member *next;
    const struct word *name;
    const struct ctype *type;
    uint32_t first_leaf;
    bool is_const;
};

/* What one declarator declares. */
struct declared {
    const struct token *name; /* NULL if it has none */
    const struct ctype *type;
    bool is_const, is_static, is_typedef;
};

struct function {
    struct function *next;
    const struct token *name, *body, *body_end; /* the braces; NULL while there is only a prototype */
    const struct ctype *result;
    const struct declared *parameters;
    uint32_t parameter_count;
    enum { FUNCTION_WAITING, FUNCTION_STARTED, FUNCTION_COMPILED } state;
    struct routine routine;
    uint32_t written, call_depth;
};

enum symbol_kind { SYMBOL_TYPE, SYMBOL_VARIABLE, SYMBOL_ENUMERATOR, SYMBOL_FUNCTION, SYMBOL_BUILTIN };

struct symbol {
    struct symbol **binding, *shadowed, *previous;
    const struct token *declared_at; /* NULL for the library's */
    uint32_t scope;
    enum symbol_kind kind;
    const struct ctype *type;
    bool is_const;
    uint32_t first_cell;           /* of a local variable */
    const union scalar *constants; /* the leaves of any other, and of an enumerator */
    struct function *function;
    const struct builtin *builtin;
    struct ctype *structure; /* of a struct's tag, to be completed */
};

/* An expression's result: either its leaves, or a part of a variable that has not been read yet. */
struct value {
    const struct token *at;
    const struct ctype *type;
    const node *leaves;
    const struct symbol *variable;
    uint32_t first_leaf;
    bool is_const;
};

enum { SCOPE_LIBRARY, SCOPE_FILE };

/* The first cells hold whether the function has returned, and what. Its variables follow. */
enum { CELL_RETURNED, CELL_RESULT };

struct parser {
    struct source source;
    struct lexer lexer;
    struct graph graph;
    const struct token *token; /* the next */
    uint32_t nesting, scope;
    struct symbol *newest_symbol;
    struct function *functions, **functions_end, *function;
    uint32_t unevaluated;    /* how many sizeofs we are inside */
    uint32_t variable_reads; /* so far; an integer constant expression makes none */
    uint32_t cell_count, first_variable_cell;
    node cells[MAX_CELLS];
};

#define REFUSE(p, token, ...) source_fail(&(p)->source, SCAND_ERR_INVALID, (token)->at, __VA_ARGS__)
#define REFUSE_LIMIT(p, token, ...) source_fail(&(p)->source, SCAND_ERR_LIMIT, (token)->at, __VA_ARGS__)
#define ALLOCATE(p, Type, count) ((Type *)source_allocate(&(p)->source, count, sizeof(Type)))

/* ---- parser.c: tokens, nesting and scopes ---- */

static inline bool token_is(const struct token *token, const char *text)
{
    return token->word->text[0] == text[0] && strcmp(token->word->text, text) == 0;
}

const struct token *parser_take(struct parser *p);
bool parser_accept(struct parser *p, const char *text);
void parser_expect(struct parser *p, const char *text);
const struct token *parser_expect_name(struct parser *p);
_Noreturn void parser_refuse_token(struct parser *p, const char *expected);
_Noreturn void parser_refuse_pointer(struct parser *p, const struct token *at);
void parser_enter(struct parser *p);
void parser_leave(struct parser *p);

void scope_open(struct parser *p);
void scope_close(struct parser *p);
struct symbol *scope_bind(struct parser *p, struct word *word, enum name_space space, enum symbol_kind kind);
struct symbol *scope_declare(struct parser *p, const struct token *name, enum name_space space,
                             enum symbol_kind kind);
struct symbol *scope_find(const struct token *name, enum name_space space);
void symbol_make_constant(struct symbol *symbol, const struct ctype *type, const union scalar *leaves);

/* ---- ctypes.c: types and their layout ---- */

extern const struct ctype ctype_void, ctype_scalars[TYPE_LIMIT];

bool ctype_is_integer(const struct ctype *type);
void ctype_require_complete(struct parser *p, const struct token *at, const struct ctype *type);
/* With a length of 0 it is incomplete, and its initialiser decides. */
const struct ctype *ctype_array(struct parser *p, const struct token *at, const struct ctype *element,
                                uint64_t length);
void ctype_lay_out(struct parser *p, const struct token *at, struct ctype *structure, struct member *members);
const struct member *ctype_member(struct parser *p, const struct ctype *type, const struct token *name);
/* The member or element that holds `*leaf`, which becomes the leaf's number within that part. */
const struct ctype *ctype_part(const struct ctype *type, uint32_t *leaf);
/* Writes such as ".pos.x" or "[1]", and returns whether it fitted. */
bool ctype_path(const struct ctype *type, uint32_t leaf, char *path, size_t size);

/* ---- values.c: conversions and arithmetic ---- */

struct binary_operator {
    const char *text, *assigning_text;
    int precedence;
    enum { ARITHMETIC, BITWISE, SHIFT, COMPARISON, REVERSED_COMPARISON, LOGICAL } class;
    enum operation operation;
};

struct value value_of_node(struct parser *p, const struct token *at, uint32_t type, node n);
struct value value_of_constant(struct parser *p, const struct token *at, uint32_t type,
                               union scalar constant);
struct value value_of_integer(struct parser *p, const struct token *at, int32_t integer);
/* These read their operands, and refuse those of the wrong type. */
struct value value_number(struct parser *p, struct value value);
struct value value_cast(struct parser *p, struct value value, const struct ctype *type);
node value_as(struct parser *p, struct value value, uint32_t type);
struct value value_binary(struct parser *p, const struct token *at, const struct binary_operator *binary,
                          struct value left, struct value right);
struct value value_select(struct parser *p, node condition, struct value yes, struct value no);

/* ---- variables.c: what variables hold, along each path ---- */

struct fork {
    node condition;
    node *other_cells;
};

void variables_start(struct parser *p, uint32_t result_leaves);
struct value variable_declare(struct parser *p, const struct declared *declared);
struct value variable_read(struct parser *p, struct value value);
void variable_initialise(struct parser *p, struct value variable, const node *leaves);
struct value variable_assign(struct parser *p, struct value target, struct value value);
void path_return(struct parser *p, struct value result);
/* What is read between the first two happens if the condition is true, and between the last two if not. */
struct fork path_fork(struct parser *p, node condition);
void path_otherwise(struct parser *p, struct fork fork);
void path_join(struct parser *p, struct fork fork);

/* ---- The grammar ---- */

/* specifiers.c */
bool starts_type(const struct token *token);
struct declared parse_specifiers(struct parser *p);
struct declared parse_declarator(struct parser *p, struct declared specifiers, bool needs_name);
const struct ctype *parse_type_name(struct parser *p);

/* expressions.c */
struct value parse_expression(struct parser *p);
struct value parse_assignment(struct parser *p);
/* An integer constant expression, as C demands in a type. `role` is what it is for. It saturates. */
int64_t parse_integer_constant(struct parser *p, const char *role);
/* If a ".member" or an "[index]" comes next, narrows `value` to that part and returns true. */
bool parse_selector(struct parser *p, struct value *value);

/* initialisers.c */
struct value parse_initialiser(struct parser *p, const struct ctype *type);

/* statements.c */
void parse_declaration(struct parser *p);
void parse_statements(struct parser *p);

/* functions.c */
void parse_function(struct parser *p, struct declared declared);
struct value parse_call(struct parser *p, const struct token *name, const struct symbol *callee);
void parse_file(struct parser *p);

/* ---- library.c: what the standard headers declare ---- */

void library_declare(struct parser *p);
uint32_t library_parameter_count(const struct builtin *builtin);
struct value library_call(struct parser *p, const struct token *name, const struct builtin *builtin,
                          const struct value *arguments);

/* ---- emit.c: the text of struct user_op, from malloc; NULL if memory ran out ---- */

char *user_op_emit(const struct user_op *op);

#endif
