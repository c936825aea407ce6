#include "common/fold/types.h"

#include <stdalign.h>

#include "common/error.h"
#include "common/util.h"

/* ---- Types ---- */

#define TYPE_ROW(T, NAME, class) \
    [SCAND_##NAME] = {SCAND_##NAME == SCAND_BOOL ? "bool" : #T, #T, sizeof(T), alignof(T), class},
/* clang-format off */
const struct type_info type_table[TYPE_LIMIT] = {
    UNSIGNED_TYPES(TYPE_ROW, TYPE_UNSIGNED)
    SIGNED_TYPES(TYPE_ROW, TYPE_SIGNED)
    FLOAT_TYPES(TYPE_ROW, TYPE_FLOAT)
    COMPLEX_TYPES(TYPE_ROW, TYPE_COMPLEX)
};
/* clang-format on */

size_t scand_type_size(uint32_t type)
{
    return type_info(type) ? type_table[type].size : 0;
}

const char *scand_type_name(uint32_t type)
{
    return type_info(type) ? type_table[type].name : NULL;
}

bool type_converts(uint32_t from, uint32_t to)
{
    return type_table[from].class != TYPE_COMPLEX || type_table[to].class == TYPE_COMPLEX || to == SCAND_BOOL;
}

#define STORE_CASE(T, NAME, Wide)                          \
    case SCAND_##NAME:                                     \
        memcpy(out, (T[]){T##_from_##Wide(x)}, sizeof(T)); \
        break;
#define DEFINE_STORE(Wide)                                   \
    static void store_##Wide(Wide x, uint32_t to, void *out) \
    {                                                        \
        switch (to) {                                        \
            ALL_TYPES(STORE_CASE, Wide)                      \
        }                                                    \
    }
DEFINE_STORE(i64)
DEFINE_STORE(u64)
DEFINE_STORE(f32)
DEFINE_STORE(f64)
DEFINE_STORE(c128)

#define LOAD_CASE(T, NAME, unused)                   \
    case SCAND_##NAME: {                             \
        T x;                                         \
        memcpy(&x, value, sizeof x);                 \
        JOIN(store_, WIDE(T))(WIDEN(T, x), to, out); \
        break;                                       \
    }

void type_convert(uint32_t from, const void *value, uint32_t to, void *out)
{
    switch (from) {
        ALL_TYPES(LOAD_CASE, )
    }
}

/* ---- Operators ---- */

#define OPERATOR_ROW(name, number, fold, default_out, rules) \
    [number] = {name, number, FOLD_##fold, #fold, default_out, rules, .commutes = true},
static const scand_op operator_table[] = {OPERATORS(OPERATOR_ROW)};

const scand_op op_latest = {"latest",  UINT32_MAX,   FOLD_latest,      "latest",
                            SCAND_I64, OP_POSITIONS, .commutes = false};

const scand_op op_unknown = {.number = UINT32_MAX};

#define TYPE_BIT(T, NAME, unused) | 1U << SCAND_##NAME
#define FOLD_ROW(fold, TYPES) [FOLD_##fold] = 0 TYPES(TYPE_BIT, ),
static const uint32_t accumulators_of_fold[] = {FOLDS(FOLD_ROW)};

const scand_op *op_numbered(uint32_t number)
{
    return number < COUNT_OF(operator_table) ? &operator_table[number] : NULL;
}

const scand_op *scand_op_named(const char *name)
{
    for (size_t i = 0; name && i < COUNT_OF(operator_table); i++)
        if (strcmp(operator_table[i].name, name) == 0)
            return &operator_table[i];
    return &op_unknown;
}

#define CLAMP_CASE(T, NAME, unused)                                                                \
    case SCAND_##NAME:                                                                             \
        memcpy(out, (T[]){is_signed ? T##_clamp_i64((i64)bits) : T##_clamp_u64(bits)}, sizeof(T)); \
        break;

static void saturate(uint32_t from, const void *value, uint32_t to, void *out)
{
    bool is_signed = type_table[from].class == TYPE_SIGNED;
    u64 bits = 0;
    type_convert(from, value, SCAND_U64, &bits);
    switch (to) {
        INTEGER_TYPES(CLAMP_CASE, )
    }
}

#define LIFT_CASE(T, NAME, f)                        \
    case SCAND_##NAME: {                             \
        T x;                                         \
        memcpy(&x, out, sizeof x);                   \
        f##_##T##_acc lifted = f##_##T##_lift(x, 0); \
        memcpy(out, &lifted, sizeof lifted);         \
        break;                                       \
    }

void op_lift(const scand_op *op, uint32_t from, const void *value, uint32_t acc, void *out)
{
    (op_saturates(op, from, acc) ? saturate : type_convert)(from, value, acc, out);
    switch (op->fold == FOLD_prod ? acc : 0) {
        INEXACT_TYPES(LIFT_CASE, prod)
    }
    switch (op->fold == FOLD_logsumexp ? acc : 0) {
        FLOAT_TYPES(LIFT_CASE, logsumexp)
    }
    switch (op->rules & OP_EXACT ? acc : 0) {
        WIDEST_TYPES(LIFT_CASE, exact_sum)
    }
}

/* ---- Which go together ---- */

static bool is_half(uint32_t type)
{
    return type == SCAND_F16 || type == SCAND_BF16;
}

static uint32_t default_out(const scand_op *op, uint32_t in)
{
    if (op->default_out)
        return op->default_out;
    return op->rules & OP_FLOAT_OUT && type_table[in].class < TYPE_FLOAT ? SCAND_F64 : in;
}

static uint32_t default_acc(const scand_op *op, uint32_t in, uint32_t out)
{
    if (op->rules & OP_POSITIONS)
        return in;
    if (op->rules & OP_OF_TRUTH && type_table[out].class >= TYPE_FLOAT) /* a narrow one would stop counting */
        return type_table[out].class == TYPE_COMPLEX ? SCAND_C128 : SCAND_F64;
    if (op->fold == FOLD_mean) /* whatever the output is */
        return type_table[in].class == TYPE_COMPLEX ? SCAND_C128 : SCAND_F64;
    if (!(op->rules & OP_WIDENS))
        return out;
    /* Floats that became integers one by one would each lose their fraction. */
    if (type_table[out].class < TYPE_FLOAT)
        return type_table[in].class == TYPE_FLOAT && out != SCAND_BOOL ? SCAND_F64 : out;
    if (type_table[out].class == TYPE_COMPLEX)
        return SCAND_C128;
    return is_half(in) && is_half(out) ? SCAND_F32 : SCAND_F64;
}

static int check_known(const char *field, uint32_t type, scand_error *err)
{
    return type < TYPE_LIMIT ? 0 : fail(err, SCAND_ERR_INVALID, "%s: there is no type %u", field, type);
}

int type_check_converts(uint32_t from, uint32_t to, scand_error *err)
{
    if (type_converts(from, to))
        return 0;
    return fail(err, SCAND_ERR_INVALID, "cannot convert %s to %s: a complex number is not a real one",
                type_table[from].name, type_table[to].name);
}

int job_types_resolve(const scand_op *op, struct job_types *types, scand_error *err)
{
    if (!types->in)
        return fail(err, SCAND_ERR_INVALID, "in.type is 0: the input's type has no default");
    if (check_known("in.type", types->in, err) < 0 || check_known("out.type", types->out, err) < 0 ||
        check_known("acc_type", types->acc, err) < 0)
        return SCAND_ERR_INVALID;

    if (!types->out)
        types->out = default_out(op, types->in);
    if (op->rules & OP_IN_BOOL)
        types->acc = SCAND_BOOL;
    else if (!types->acc)
        types->acc = default_acc(op, types->in, types->out);

    if (!(accumulators_of_fold[op->fold] >> types->acc & 1))
        return fail(err, SCAND_ERR_INVALID, "the operator %s is not defined on %s", op->name,
                    type_table[types->acc].name);
    if (type_check_converts(op->rules & OP_OF_TRUTH ? SCAND_BOOL : types->in, types->acc, err) < 0)
        return SCAND_ERR_INVALID;
    return type_check_converts(op->rules & OP_POSITIONS ? SCAND_I64 : types->acc, types->out, err);
}

/* ---- Exact jobs ---- */

static bool has_exact_form(const scand_op *op, uint32_t acc)
{
    return op->fold == FOLD_mean || (op_sums_floats(op, acc) && !(op->rules & OP_OF_TRUTH));
}

int job_types_resolve_exact(const scand_op *op, struct job_types *types, scand_error *err)
{
    uint32_t given = types->acc;
    if (job_types_resolve(op, types, err) < 0)
        return SCAND_ERR_INVALID;
    const struct type_info *acc = &type_table[types->acc];
    if (acc->class < TYPE_FLOAT || !(op->rules & (OP_WIDENS | OP_FLOAT_OUT | OP_OF_TRUTH)))
        return 0;
    if (op->fold != FOLD_sum && op->fold != FOLD_mean)
        return fail(err, SCAND_ERR_INVALID, "exact: %s rounds in %s, and only sum and mean can be exact",
                    op->name, acc->name);
    types->acc = acc->class == TYPE_COMPLEX ? SCAND_C128 : SCAND_F64;
    if (given && given != types->acc)
        return fail(err, SCAND_ERR_INVALID, "exact: an accumulator of %s would round; leave its type out",
                    acc->name);
    if (has_exact_form(op, types->acc) && (types->in == SCAND_I64 || types->in == SCAND_U64))
        return fail(err, SCAND_ERR_INVALID,
                    "exact: each %s would be rounded to f64 first; give floats, or narrower integers",
                    type_table[types->in].name);
    return 0;
}

#define EXACT_OP(name, fold, rules)                                                               \
    {                                                                                             \
        name, UINT32_MAX, FOLD_##fold, #fold, 0, OP_EXACT | OP_WIDENS | (rules), .commutes = true \
    }

const scand_op *op_exact(const scand_op *op, struct job_types types)
{
    static const scand_op exact[2][2] = {
        {EXACT_OP("exact sum", exact_sum, 0), EXACT_OP("exact sum", exact_sum_odd, 0)},
        {EXACT_OP("exact mean", exact_mean, OP_NO_INIT), EXACT_OP("exact mean", exact_mean_odd, OP_NO_INIT)}};
    bool rounds_again = is_half(types.out) || types.out == SCAND_F32 || types.out == SCAND_C64;
    return has_exact_form(op, types.acc) ? &exact[op->fold == FOLD_mean][rounds_again] : op;
}

int user_type_check(const char *field, uint32_t given, uint32_t sole_type, uint32_t size, scand_error *err)
{
    if (given == 0 || given == sole_type)
        return 0;
    if (check_known(field, given, err) < 0)
        return SCAND_ERR_INVALID;
    if (!type_info(sole_type))
        return fail(err, SCAND_ERR_INVALID, "%s is %s, but the operator's is a struct of %u bytes: give 0",
                    field, type_table[given].name, size);
    return fail(err, SCAND_ERR_INVALID,
                "%s is %s, but the operator's is %s: only its load and store can convert", field,
                type_table[given].name, type_table[sole_type].name);
}
