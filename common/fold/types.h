/* What the host knows of element types and built-in operators: names, sizes, and which go together. */
#ifndef SCAND_TYPES_H
#define SCAND_TYPES_H

#include "common/fold/folds.h"
#include "scand.h"

enum { TYPE_LIMIT = SCAND_C128 + 1, TYPE_MAX_SIZE = 16, ELEMENT_MAX_SIZE = 128 /* a record's */ };

enum type_class { TYPE_UNSIGNED, TYPE_SIGNED, TYPE_FLOAT, TYPE_COMPLEX }; /* bool is unsigned */

struct type_info {
    const char *name;  /* as users write it */
    const char *token; /* as common/fold/elements.h does */
    uint32_t size, alignment;
    enum type_class class;
};

extern const struct type_info type_table[TYPE_LIMIT];

/* NULL if there is no such type. */
static inline const struct type_info *type_info(uint32_t type)
{
    return type > 0 && type < TYPE_LIMIT ? &type_table[type] : NULL;
}

/* Whether a job may convert one to the other: a complex becomes only a complex or a bool. */
bool type_converts(uint32_t from, uint32_t to);

int type_check_converts(uint32_t from, uint32_t to, scand_error *err);

/* Converts one value, at any alignment. The pair must be one that type_converts allows. */
void type_convert(uint32_t from, const void *value, uint32_t to, void *out);

#define FOLD_ENUMERATOR(fold, types) FOLD_##fold,
enum fold { FOLDS(FOLD_ENUMERATOR) FOLD_LIMIT };
#undef FOLD_ENUMERATOR

struct scand_op {
    const char *name;
    uint32_t number; /* on the wire */
    enum fold fold;
    const char *fold_token; /* as common/fold/folds.h writes it */
    uint32_t default_out;   /* 0: the input's type */
    unsigned rules;         /* enum operator_rule */
    bool commutes;          /* so that a reduce gives the same in either direction */

    /* In the daemon, a user's operator has these and a name, and zeros for all else. Equal ones are one
     * object. */
    const struct user_op *user;
    const struct evaluator *evaluator;
    _Atomic uint64_t *kernel_bytes; /* where the GPU engine adds up its kernels; may be NULL */

    struct op_handle *handle; /* In the library, a user's operator has this, and zeros for all else. */
};

/* NULL past the last one. */
const scand_op *op_numbered(uint32_t number);

/* The daemon's own, with no number or name that a client could use: each position is its own result. */
extern const scand_op op_latest;

/* What scand_op_named gives for an unknown name. The library refuses it. */
extern const scand_op op_unknown;

/* Whether it is a sum that rounds. A user's operator never is, having no accumulator type. */
static inline bool op_sums_floats(const scand_op *op, uint32_t acc)
{
    return op->fold == FOLD_sum && acc >= SCAND_F16;
}

/* Whether a value of one type saturates on its way to the operator's accumulator, where it would wrap. */
static inline bool op_saturates(const scand_op *op, uint32_t from, uint32_t acc)
{
    return op->rules & OP_SATURATES && from != acc && from < SCAND_F16 && acc < SCAND_F16;
}

/* Makes the accumulator that holds one value, for a built-in operator without OP_NO_INIT. `out` has room
 * for any. The pair of types must be one that type_converts allows. */
void op_lift(const scand_op *op, uint32_t from, const void *value, uint32_t acc, void *out);

struct job_types {
    uint32_t in, acc, out;
};

/* Gives `acc` and `out` their defaults where they are 0, and refuses what the operator cannot compute. */
int job_types_resolve(const scand_op *op, struct job_types *types, scand_error *err);

/* The same for a job with SCAND_EXACT, which is refused if it would still round more than once. */
int job_types_resolve_exact(const scand_op *op, struct job_types *types, scand_error *err);

/* What computes such a job, once its types are resolved: `op` itself, if that does not round. */
const scand_op *op_exact(const scand_op *op, struct job_types types);

/* Checks a type that a job gives for an element of a user's operator, which has `size` bytes and is one
 * number of `sole_type`, or, if that is 0, several. */
int user_type_check(const char *field, uint32_t given, uint32_t sole_type, uint32_t size, scand_error *err);

#endif
