/* A struct lane_loops, written for the compiler to vectorise. A file defines TARGET, the attribute of their
 * instruction set, and LOOPS, the name of their table, and then includes this one. */
#include "daemon/engine/evaluator/evaluator_parts.h"

/* A block's length is a constant, so that the compiler leaves no scalar remainder. */
#define FOR_EACH_LANE(lane, blocks)                                          \
    for (size_t first = 0; first < (blocks)*LANE_BLOCK; first += LANE_BLOCK) \
    _Pragma("GCC unroll 4") for (size_t offset = 0, lane = first; offset < LANE_BLOCK; offset++, lane++)

/* ---- Operations ---- */

#define DEFINE_LOOP(name, T, Result, First, expression)                                                 \
    static TARGET void name##_##T##_loop(void *restrict result, const void *restrict x,                 \
                                         const void *restrict y, const void *restrict z, size_t blocks) \
    {                                                                                                   \
        FOR_EACH_LANE(lane, blocks)                                                                     \
        {                                                                                               \
            First a = ((const First *)x)[lane];                                                         \
            __attribute__((unused)) T b = ((const T *)y)[lane], c = ((const T *)z)[lane];               \
            ((Result *)result)[lane] = (expression);                                                    \
        }                                                                                               \
    }
DEFINITIONS(DEFINE_LOOP)

#define DEFINE_FILL(T)                                                                            \
    static TARGET void fill_##T(void *result, const void *constant, const void *y, const void *z, \
                                size_t blocks)                                                    \
    {                                                                                             \
        (void)y, (void)z;                                                                         \
        T value = ((const union scalar *)constant)->T;                                            \
        FOR_EACH_LANE(lane, blocks)                                                               \
        {                                                                                         \
            ((T *)result)[lane] = value;                                                          \
        }                                                                                         \
    }
DEFINE_FILL(u32)
DEFINE_FILL(u64)

/* ---- Moves ---- */

#define DEFINE_MOVES(T, Held, held)                                                                       \
    static TARGET void gather_##T(void *restrict column, const char *restrict records, ptrdiff_t stride,  \
                                  size_t count)                                                           \
    {                                                                                                     \
        _Pragma("GCC unroll 4") for (size_t lane = 0; lane < count; lane++)                               \
        {                                                                                                 \
            T x;                                                                                          \
            memcpy(&x, records + (ptrdiff_t)lane * stride, sizeof x);                                     \
            ((Held *)column)[lane] = (held);                                                              \
        }                                                                                                 \
    }                                                                                                     \
    static TARGET void scatter_##T(const void *restrict column, char *restrict records, ptrdiff_t stride, \
                                   size_t count)                                                          \
    {                                                                                                     \
        _Pragma("GCC unroll 4") for (size_t lane = 0; lane < count; lane++)                               \
        {                                                                                                 \
            T x = (T)((const Held *)column)[lane];                                                        \
            memcpy(records + (ptrdiff_t)lane * stride, &x, sizeof x);                                     \
        }                                                                                                 \
    }
DEFINE_MOVES(b8, i32, x != 0)
DEFINE_MOVES(i8, i32, x)
DEFINE_MOVES(u8, i32, x)
DEFINE_MOVES(i16, i32, x)
DEFINE_MOVES(u16, i32, x)
DEFINE_MOVES(u32, u32, x)
DEFINE_MOVES(u64, u64, x)

/* A pair crosses the stride as one word, and vectors do the rest. */
static TARGET void gather_pair(void *columns, const char *records, ptrdiff_t stride, size_t count)
{
    _Alignas(ROW_ALIGNMENT) u32 pairs[LANES][2];
    size_t blocks = (count + LANE_BLOCK - 1) / LANE_BLOCK;
    gather_u64(pairs, records, stride, count);
    if (count % LANE_BLOCK)
        memset(pairs + count, 0, (blocks * LANE_BLOCK - count) * sizeof *pairs);
    FOR_EACH_LANE(lane, blocks)
    {
        ((u32 *)columns)[lane] = pairs[lane][0];
        ((u32 *)columns)[LANES + lane] = pairs[lane][1];
    }
}

static TARGET void scatter_pair(const void *columns, char *records, ptrdiff_t stride, size_t count)
{
    _Alignas(ROW_ALIGNMENT) u32 pairs[LANES][2];
    FOR_EACH_LANE(lane, (count + LANE_BLOCK - 1) / LANE_BLOCK)
    {
        pairs[lane][0] = ((const u32 *)columns)[lane];
        pairs[lane][1] = ((const u32 *)columns)[LANES + lane];
    }
    scatter_u64(pairs, records, stride, count);
}

/* clang-format off */
#define LOOP_ENTRY(name, T, ...) [DO_##name][TYPE_OF_##T] = name##_##T##_loop,
#define WIDE_ENTRIES(verb)                                                          \
    [SCAND_I32] = verb##_u32, [SCAND_U32] = verb##_u32, [SCAND_F32] = verb##_u32,   \
    [SCAND_I64] = verb##_u64, [SCAND_U64] = verb##_u64, [SCAND_F64] = verb##_u64
#define MOVE_ENTRIES(verb)                                                          \
    [SCAND_BOOL] = verb##_b8, [SCAND_I8] = verb##_i8,   [SCAND_U8] = verb##_u8,     \
    [SCAND_I16] = verb##_i16, [SCAND_U16] = verb##_u16, [MOVE_PAIR] = verb##_pair, WIDE_ENTRIES(verb)

const struct lane_loops LOOPS = {
    .operations = {[DO_constant] = {WIDE_ENTRIES(fill)}, DEFINITIONS(LOOP_ENTRY)},
    .gathers = {MOVE_ENTRIES(gather)},
    .scatters = {MOVE_ENTRIES(scatter)},
};
/* clang-format on */
