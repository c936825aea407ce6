/* What stdint.h, stdbool.h, limits.h, float.h and math.h declare on x86-64 Linux. The names lie in a scope
 * around the file's, so a file may use any of them for something of its own. */
#include <float.h>

#include "common/operator/parser.h"

/* clang-format off */
static const struct {
    const char *name;
    uint32_t type;
} types[] = {
#define SIZED(bits, fast)                                                             \
    {"int" #bits "_t", SCAND_I##bits},       {"uint" #bits "_t", SCAND_U##bits},       \
    {"int_least" #bits "_t", SCAND_I##bits}, {"uint_least" #bits "_t", SCAND_U##bits}, \
    {"int_fast" #bits "_t", SCAND_I##fast},  {"uint_fast" #bits "_t", SCAND_U##fast}
    SIZED(8, 8), SIZED(16, 64), SIZED(32, 64), SIZED(64, 64),
    {"intmax_t", SCAND_I64}, {"uintmax_t", SCAND_U64}, {"intptr_t", SCAND_I64}, {"uintptr_t", SCAND_U64},
    {"size_t", SCAND_U64},   {"bool", SCAND_BOOL},     {"float_t", SCAND_F32},  {"double_t", SCAND_F64},
};

static const struct {
    const char *name;
    uint32_t type;
    union scalar value;
} constants[] = {
#define CONSTANT(name, T, value) {name, TYPE_OF_##T, {.T = value}}
#define OURS(name, T) CONSTANT(#name, T, name)
#define LIMITS(signed_name, unsigned_name, bits, Signed, Unsigned) \
    CONSTANT(signed_name "_MIN", Signed, INT##bits##_MIN),         \
    CONSTANT(signed_name "_MAX", Signed, INT##bits##_MAX),         \
    CONSTANT(unsigned_name "_MAX", Unsigned, UINT##bits##_MAX)
#define LIMITS_8(name) LIMITS(name, "U" name, 8, i32, i32)
#define LIMITS_16(name) LIMITS(name, "U" name, 16, i32, i32)
#define LIMITS_32(name) LIMITS(name, "U" name, 32, i32, u32)
#define LIMITS_64(name) LIMITS(name, "U" name, 64, i64, u64)
#define FLOAT_LIMITS(F, T)                                                                         \
    OURS(F##_MIN, T), OURS(F##_MAX, T), OURS(F##_EPSILON, T), OURS(F##_TRUE_MIN, T),               \
    OURS(F##_MANT_DIG, i32), OURS(F##_DIG, i32), OURS(F##_MIN_EXP, i32), OURS(F##_MAX_EXP, i32),   \
    OURS(F##_MIN_10_EXP, i32), OURS(F##_MAX_10_EXP, i32)
    LIMITS_8("INT8"),   LIMITS_8("INT_LEAST8"),   LIMITS_8("INT_FAST8"),   LIMITS_8("CHAR"),
    LIMITS_16("INT16"), LIMITS_16("INT_LEAST16"), LIMITS_64("INT_FAST16"), LIMITS_16("SHRT"),
    LIMITS_32("INT32"), LIMITS_32("INT_LEAST32"), LIMITS_64("INT_FAST32"), LIMITS_32("INT"),
    LIMITS_64("INT64"), LIMITS_64("INT_LEAST64"), LIMITS_64("INT_FAST64"), LIMITS_64("LONG"),
    LIMITS_64("LLONG"), LIMITS_64("INTMAX"),      LIMITS_64("INTPTR"),
    CONSTANT("SCHAR_MIN", i32, INT8_MIN), CONSTANT("SCHAR_MAX", i32, INT8_MAX), CONSTANT("CHAR_BIT", i32, 8),
    CONSTANT("SIZE_MAX", u64, UINT64_MAX), OURS(true, i32), OURS(false, i32),
    FLOAT_LIMITS(FLT, f32), FLOAT_LIMITS(DBL, f64), OURS(FLT_RADIX, i32),
    OURS(INFINITY, f32), OURS(NAN, f32),    OURS(HUGE_VAL, f64), OURS(HUGE_VALF, f32),
    OURS(M_E, f64),      OURS(M_LOG2E, f64), OURS(M_LOG10E, f64), OURS(M_LN2, f64),  OURS(M_LN10, f64),
    OURS(M_PI, f64),     OURS(M_PI_2, f64),  OURS(M_PI_4, f64),   OURS(M_1_PI, f64), OURS(M_2_PI, f64),
    OURS(M_SQRT2, f64),  OURS(M_SQRT1_2, f64), OURS(M_2_SQRTPI, f64),
};

struct builtin {
    const char *name;
    enum { CALL, TEST_NAN, TEST_INF, TEST_FINITE, TEST_NORMAL, TEST_SIGN } form;
    enum operation operation;
    uint32_t parameter_type, result_type; /* of a CALL */
};

static const struct builtin builtins[] = {
#define BOTH(name, operation, single_result, double_result)  \
    {name "f", CALL, operation, SCAND_F32, single_result}, {name, CALL, operation, SCAND_F64, double_result},
#define MATH(name, ...) BOTH(#name, DO_##name, SCAND_F32, SCAND_F64)
#define ROUNDING(name, operation) BOTH(name, operation, SCAND_I64, SCAND_I64)
#define WIDENING(name, type) {name "_C", CALL, DO_copy, type, type},
    LIBRARY_FUNCTIONS(MATH, ) MATH(fmin, ) MATH(fmax, ) MATH(ldexp, )
    BOTH("nearbyint", DO_rint, SCAND_F32, SCAND_F64)
    ROUNDING("lrint", DO_rint) ROUNDING("llrint", DO_rint)
    ROUNDING("lround", DO_round) ROUNDING("llround", DO_round)
    WIDENING("INT8", SCAND_I32)  WIDENING("INT16", SCAND_I32)  WIDENING("INT32", SCAND_I32)
    WIDENING("UINT8", SCAND_I32) WIDENING("UINT16", SCAND_I32) WIDENING("UINT32", SCAND_U32)
    WIDENING("INT64", SCAND_I64) WIDENING("UINT64", SCAND_U64)
    {.name = "isnan", .form = TEST_NAN},       {.name = "isinf", .form = TEST_INF},
    {.name = "isfinite", .form = TEST_FINITE}, {.name = "isnormal", .form = TEST_NORMAL},
    {.name = "signbit", .form = TEST_SIGN},
};
/* clang-format on */

static struct symbol *predeclare(struct parser *p, const char *name, enum symbol_kind kind)
{
    return scope_bind(p, lexer_word(&p->lexer, name, strlen(name)), SPACE_ORDINARY, kind);
}

void library_declare(struct parser *p)
{
    for (size_t i = 0; i < COUNT_OF(types); i++)
        predeclare(p, types[i].name, SYMBOL_TYPE)->type = &ctype_scalars[types[i].type];
    for (size_t i = 0; i < COUNT_OF(builtins); i++)
        predeclare(p, builtins[i].name, SYMBOL_BUILTIN)->builtin = &builtins[i];
    for (size_t i = 0; i < COUNT_OF(constants); i++)
        symbol_make_constant(predeclare(p, constants[i].name, SYMBOL_ENUMERATOR),
                             &ctype_scalars[constants[i].type], &constants[i].value);
}

uint32_t library_parameter_count(const struct builtin *builtin)
{
    return builtin->form == CALL ? operation_infos[builtin->operation].operand_count : 1;
}

static node float_constant(struct graph *graph, uint32_t type, double value)
{
    node wide = graph_constant(graph, SCAND_F64, (union scalar){.f64 = value});
    return type == SCAND_F64 ? wide : graph_apply(graph, DO_to_f32, wide, 0, 0);
}

static node classify(struct graph *graph, const struct builtin *builtin, uint32_t type, node x)
{
    if (builtin->form == TEST_NAN)
        return graph_apply(graph, DO_ne, x, x, 0);
    if (builtin->form == TEST_SIGN) {
        node one = float_constant(graph, type, 1);
        return graph_apply(graph, DO_ne, graph_apply(graph, DO_copysign, one, x, 0), one, 0);
    }
    node size = graph_apply(graph, DO_fabs, x, 0, 0), infinity = float_constant(graph, type, INFINITY);
    node answer = graph_apply(graph, builtin->form == TEST_INF ? DO_eq : DO_lt, size, infinity, 0);
    if (builtin->form != TEST_NORMAL)
        return answer;
    node least = float_constant(graph, type, type == SCAND_F32 ? FLT_MIN : DBL_MIN);
    return graph_apply(graph, DO_and, answer, graph_apply(graph, DO_le, least, size, 0), 0);
}

struct value library_call(struct parser *p, const struct token *name, const struct builtin *builtin,
                          const struct value *arguments)
{
    if (builtin->form != CALL) {
        struct value x = value_number(p, arguments[0]);
        if (ctype_is_integer(x.type))
            REFUSE(p, x.at, "'%s' takes a float or a double: cast this to one", builtin->name);
        return value_of_node(p, name, SCAND_I32, classify(&p->graph, builtin, x.type->scalar, x.leaves[0]));
    }
    node operands[3] = {0};
    for (uint32_t i = 0; i < library_parameter_count(builtin); i++) {
        bool is_exponent = builtin->operation == DO_ldexp && i == 1; /* an int, carried as a float */
        struct value argument =
            is_exponent ? value_cast(p, arguments[i], &ctype_scalars[SCAND_I32]) : arguments[i];
        operands[i] = value_as(p, argument, builtin->parameter_type);
    }
    node result = builtin->operation == DO_copy
                      ? operands[0]
                      : graph_apply(&p->graph, builtin->operation, operands[0], operands[1], operands[2]);
    return value_cast(p, value_of_node(p, name, builtin->parameter_type, result),
                      &ctype_scalars[builtin->result_type]);
}
