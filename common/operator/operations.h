/* The scalar operations that an operator is reduced to. Each is defined once, as a C expression: the emitter
 * prints it, and the evaluator and the folder of constants compile it. None is undefined for any operand.
 *
 * A value has one of C's six promoted types. Narrower integers are held in an i32, and a truth is 0 or 1. */
#ifndef SCAND_OPERATOR_OPERATIONS_H
#define SCAND_OPERATOR_OPERATIONS_H

#include "common/fold/types.h"

/* Engines may round the APPROXIMATE operations differently, so those are never folded. */
enum { COST_CHEAP = 1, COST_SLOW = 12, COST_LOOPING = 99, COST_APPROXIMATE = 100 };

/* clang-format off */

/* Functions that the C library and CUDA both have, as X(name, operands, cost, the caller's arguments). */
#define LIBRARY_FUNCTIONS(X, ...)                                                                            \
    X(fabs, 1, CHEAP, __VA_ARGS__)         X(copysign, 2, CHEAP, __VA_ARGS__)                                \
    X(floor, 1, CHEAP, __VA_ARGS__)        X(ceil, 1, CHEAP, __VA_ARGS__)                                    \
    X(trunc, 1, CHEAP, __VA_ARGS__)        X(round, 1, CHEAP, __VA_ARGS__)                                   \
    X(rint, 1, CHEAP, __VA_ARGS__)         X(fdim, 2, CHEAP, __VA_ARGS__)                                    \
    X(fma, 3, CHEAP, __VA_ARGS__)          X(sqrt, 1, SLOW, __VA_ARGS__)                                     \
    X(fmod, 2, LOOPING, __VA_ARGS__)       X(remainder, 2, LOOPING, __VA_ARGS__)                             \
    X(exp, 1, APPROXIMATE, __VA_ARGS__)    X(exp2, 1, APPROXIMATE, __VA_ARGS__)                              \
    X(expm1, 1, APPROXIMATE, __VA_ARGS__)  X(log, 1, APPROXIMATE, __VA_ARGS__)                               \
    X(log2, 1, APPROXIMATE, __VA_ARGS__)   X(log10, 1, APPROXIMATE, __VA_ARGS__)                             \
    X(log1p, 1, APPROXIMATE, __VA_ARGS__)  X(pow, 2, APPROXIMATE, __VA_ARGS__)                               \
    X(cbrt, 1, APPROXIMATE, __VA_ARGS__)   X(hypot, 2, APPROXIMATE, __VA_ARGS__)                             \
    X(sin, 1, APPROXIMATE, __VA_ARGS__)    X(cos, 1, APPROXIMATE, __VA_ARGS__)                               \
    X(tan, 1, APPROXIMATE, __VA_ARGS__)    X(asin, 1, APPROXIMATE, __VA_ARGS__)                              \
    X(acos, 1, APPROXIMATE, __VA_ARGS__)   X(atan, 1, APPROXIMATE, __VA_ARGS__)                              \
    X(atan2, 2, APPROXIMATE, __VA_ARGS__)  X(sinh, 1, APPROXIMATE, __VA_ARGS__)                              \
    X(cosh, 1, APPROXIMATE, __VA_ARGS__)   X(tanh, 1, APPROXIMATE, __VA_ARGS__)                              \
    X(asinh, 1, APPROXIMATE, __VA_ARGS__)  X(acosh, 1, APPROXIMATE, __VA_ARGS__)                             \
    X(atanh, 1, APPROXIMATE, __VA_ARGS__)  X(erf, 1, APPROXIMATE, __VA_ARGS__)                               \
    X(erfc, 1, APPROXIMATE, __VA_ARGS__)   X(tgamma, 1, APPROXIMATE, __VA_ARGS__)

/* Every operation, in the same form. */
#define OPERATIONS(X)                                                                                        \
    X(copy, 1, CHEAP, )   X(select, 3, CHEAP, ) X(neg, 1, CHEAP, )    X(add, 2, CHEAP, )                     \
    X(sub, 2, CHEAP, )    X(mul, 2, CHEAP, )    X(div, 2, SLOW, )     X(rem, 2, SLOW, )                      \
    X(and, 2, CHEAP, )    X(or, 2, CHEAP, )     X(xor, 2, CHEAP, )    X(shl, 2, CHEAP, )                     \
    X(shr, 2, CHEAP, )    X(eq, 2, CHEAP, )     X(ne, 2, CHEAP, )     X(lt, 2, CHEAP, )                      \
    X(le, 2, CHEAP, )     X(to_i8, 1, CHEAP, )  X(to_i16, 1, CHEAP, ) X(to_i32, 1, CHEAP, )                  \
    X(to_i64, 1, CHEAP, ) X(to_u8, 1, CHEAP, )  X(to_u16, 1, CHEAP, ) X(to_u32, 1, CHEAP, )                  \
    X(to_u64, 1, CHEAP, ) X(to_f32, 1, CHEAP, ) X(to_f64, 1, CHEAP, ) X(fmin, 2, CHEAP, )                    \
    X(fmax, 2, CHEAP, )   X(ldexp, 2, SLOW, )   LIBRARY_FUNCTIONS(X, )

/* What each means for each type T, as X(name, T, the result's type, a's type, expression of a, b and c). */
#define DEFINITIONS(X)                                                                                       \
    SIGNED_DEFINITIONS(X, i32, u32, 31) UNSIGNED_DEFINITIONS(X, u32, 31) FLOAT_DEFINITIONS(X, f32, f)        \
    SIGNED_DEFINITIONS(X, i64, u64, 63) UNSIGNED_DEFINITIONS(X, u64, 63) FLOAT_DEFINITIONS(X, f64, )

#define COMMON_DEFINITIONS(X, T)                                                                             \
    X(copy, T, T, T, a)                                                                                      \
    X(select, T, T, i32, a ? b : c)                                                                          \
    X(eq, T, i32, T, a == b)                                                                                 \
    X(ne, T, i32, T, a != b)                                                                                 \
    X(lt, T, i32, T, a < b)                                                                                  \
    X(le, T, i32, T, a <= b)                                                                                 \
    X(to_f32, T, f32, T, (f32)a)                                                                             \
    X(to_f64, T, f64, T, (f64)a)

#define TO_INTEGERS(X, T, HOW)                                                                               \
    HOW(X, T, i8, i32) HOW(X, T, i16, i32) HOW(X, T, i32, i32) HOW(X, T, i64, i64)                           \
    HOW(X, T, u8, i32) HOW(X, T, u16, i32) HOW(X, T, u32, u32) HOW(X, T, u64, u64)
#define WRAPPING(X, T, To, Result) X(to_##To, T, Result, T, (To)a)
#define SATURATING(X, T, To, Result) X(to_##To, T, Result, T, To##_from_##T(a))

#define INTEGER_DEFINITIONS(X, T, Unsigned, top_bit)                                                         \
    COMMON_DEFINITIONS(X, T)                                                                                 \
    TO_INTEGERS(X, T, WRAPPING)                                                                              \
    X(neg, T, T, T, (T)(0 - (Unsigned)a))                                                                    \
    X(add, T, T, T, (T)((Unsigned)a + (Unsigned)b))                                                          \
    X(sub, T, T, T, (T)((Unsigned)a - (Unsigned)b))                                                          \
    X(mul, T, T, T, (T)((Unsigned)a * (Unsigned)b))                                                          \
    X(and, T, T, T, a & b)                                                                                   \
    X(or, T, T, T, a | b)                                                                                    \
    X(xor, T, T, T, a ^ b)                                                                                   \
    X(shl, T, T, T, (T)((Unsigned)a << (b & top_bit)))                                                       \
    X(shr, T, T, T, a >> (b & top_bit))

#define SIGNED_DEFINITIONS(X, T, Unsigned, top_bit)                                                          \
    INTEGER_DEFINITIONS(X, T, Unsigned, top_bit)                                                             \
    X(div, T, T, T, b == 0 ? 0 : b == -1 ? (T)(0 - (Unsigned)a) : a / b)                                     \
    X(rem, T, T, T, b == 0 || b == -1 ? 0 : a % b)

#define UNSIGNED_DEFINITIONS(X, T, top_bit)                                                                  \
    INTEGER_DEFINITIONS(X, T, T, top_bit)                                                                    \
    X(div, T, T, T, b == 0 ? 0 : a / b)                                                                      \
    X(rem, T, T, T, b == 0 ? 0 : a % b)

/* C leaves open which zero fmin and fmax give, so we spell them out: -0 is the lesser. */
#define FLOAT_DEFINITIONS(X, T, suffix)                                                                      \
    COMMON_DEFINITIONS(X, T)                                                                                 \
    TO_INTEGERS(X, T, SATURATING)                                                                            \
    X(neg, T, T, T, -a)                                                                                      \
    X(add, T, T, T, a + b)                                                                                   \
    X(sub, T, T, T, a - b)                                                                                   \
    X(mul, T, T, T, a * b)                                                                                   \
    X(div, T, T, T, a / b)                                                                                   \
    X(fmin, T, T, T, a == b ? T##_from_bits(T##_to_bits(a) | T##_to_bits(b)) : a < b || b != b ? a : b)      \
    X(fmax, T, T, T, a == b ? T##_from_bits(T##_to_bits(a) & T##_to_bits(b)) : a > b || b != b ? a : b)      \
    X(ldexp, T, T, T, ldexp##suffix(a, i16_from_##T(b)))                                                     \
    LIBRARY_FUNCTIONS(LIBRARY_DEFINITION, X, T, suffix)
#define LIBRARY_DEFINITION(name, operands, cost, X, T, suffix) CALL_##operands(X, name, T, name##suffix)
#define CALL_1(X, name, T, function) X(name, T, T, T, function(a))
#define CALL_2(X, name, T, function) X(name, T, T, T, function(a, b))
#define CALL_3(X, name, T, function) X(name, T, T, T, function(a, b, c))

#define OPERATION_ENUMERATOR(name, ...) DO_##name,
enum operation { DO_constant, DO_input, OPERATIONS(OPERATION_ENUMERATOR) OPERATION_LIMIT };

enum {
    TYPE_OF_i32 = SCAND_I32, TYPE_OF_u32 = SCAND_U32, TYPE_OF_f32 = SCAND_F32,
    TYPE_OF_i64 = SCAND_I64, TYPE_OF_u64 = SCAND_U64, TYPE_OF_f64 = SCAND_F64,
};

/* clang-format on */

/* The bytes that a 32-bit value leaves over are zero. */
union scalar {
    u64 u64;
    i64 i64;
    f64 f64;
    u32 u32;
    i32 i32;
    f32 f32;
};

struct instruction {
    uint8_t operation;
    uint8_t type, result_type; /* SCAND_ types; the first is T */
    bool is_truth;             /* the result is known to be 0 or 1 */
    uint32_t operands[3];      /* earlier instructions; 0 past the last */
    union scalar immediate;    /* a constant, or an input's number among the leaves of all the parameters */
};

struct operation_info {
    const char *name;
    uint32_t operand_count, cost;
};

struct definition {
    union scalar (*apply)(union scalar a, union scalar b, union scalar c);
    const char *expression;
    uint8_t result_type, first_type;
};

extern const struct operation_info operation_infos[OPERATION_LIMIT];
extern const struct definition operation_definitions[OPERATION_LIMIT][TYPE_LIMIT];

/* The type in which a value of `type` is held. */
static inline uint32_t promoted_type(uint32_t type)
{
    return type_info(type)->size < 4 ? SCAND_I32 : type;
}

/* The widest integer that padding at `offset` can begin with. Padding ends on a boundary, so it fits. */
static inline uint32_t padding_type(uint32_t offset)
{
    return offset % 2 ? SCAND_U8 : offset % 4 ? SCAND_U16 : SCAND_U32;
}

#endif
