/* A user's operator: a small C file (docs/operators.md), checked and reduced to straight-line code.
 * It never changes once made, so any number of threads may read it. evaluator.h runs it on the CPU. */
#ifndef SCAND_OPERATOR_H
#define SCAND_OPERATOR_H

#include <stdbool.h>

#include "scand.h"

enum {
    USER_OP_MAX_SOURCE = 64 * 1024, /* bytes */
    USER_OP_MAX_NESTING = 64,
    USER_OP_MAX_OPERATIONS = 10000,
    USER_OP_MAX_SIZE = 128, /* of a type, in bytes; so also the most leaves that one has */
    USER_OP_MAX_PATH = 63,
};

/* One scalar of a type. */
struct user_leaf {
    uint32_t type; /* SCAND_BOOL, an integer, SCAND_F32 or SCAND_F64 */
    uint32_t offset;
    char path[USER_OP_MAX_PATH + 1]; /* such as "pos.x" or "m[1]"; empty if the type is no struct */
};

struct user_type {
    uint32_t size, alignment;
    uint32_t leaf_count;
    struct user_leaf *leaves; /* by offset */
};

enum user_role { USER_IN, USER_ACC, USER_OUT, USER_ROLES };
enum user_function { USER_COMBINE, USER_IDENTITY, USER_LOAD, USER_STORE, USER_KEEP, USER_FUNCTIONS };

/* A function with its calls inlined and its branches made into selections; see operations.h. */
struct routine {
    uint32_t length, result_count;
    struct instruction *instructions;
    uint32_t *results; /* for each leaf of the result, the instruction that gives it */
    uint32_t cost;     /* of all the instructions, an addition being 1 and a function such as exp 100 */
};

struct user_op {
    struct user_type in, acc, out;
    bool has_combine, has_identity, has_keep, load_takes_index;

    /* Where the file defines none, combine gives its first argument, identity zeros and keep false, and load
     * and store copy. In an operator that computes with floats, store also makes every NaN the same one. */
    struct routine routines[USER_FUNCTIONS];

    /* The operator as C11 and CUDA C at once, to stand in place of kernels/builtin.h. It holds nothing of the
     * client's wording, so it is also the canonical form: files that differ only in names, comments, spacing,
     * dead code or their division into helpers have the same text, and can share kernels. It defines keep
     * only if the file does. */
    char *text;
};

/* Takes any `size` bytes, and returns within 100 ms, having used under 256 KiB of stack. A refusal is
 * SCAND_ERR_INVALID or SCAND_ERR_LIMIT, and reads "file_name:line:column: what is wrong: what to write". */
int user_op_create(const char *file_name, const char *source, size_t size, struct user_op **out,
                   scand_error *err);

/* The bytes of memory that it takes. */
size_t user_op_footprint(const struct user_op *op);

/* NULL is ignored. */
void user_op_destroy(struct user_op *op);

static inline const struct user_type *user_op_type(const struct user_op *op, enum user_role role)
{
    return role == USER_IN ? &op->in : role == USER_ACC ? &op->acc : &op->out;
}

static inline enum user_role user_parameter_role(enum user_function function)
{
    return function == USER_LOAD || function == USER_KEEP ? USER_IN : USER_ACC;
}

#endif
