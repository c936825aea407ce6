/* A struct lane_loops, written for the compiler to vectorise. A file defines TARGET, the attribute of their
 * instruction set, and LOOPS, the name of their table, and then includes this one. */
#include "daemon/engine/evaluator/evaluator_parts.h"

/* A block's length is a constant, so that the compiler leaves no scalar remainder. */
#define FOR_EACH_LANE(lane, count)                               \
    for (size_t first = 0; first < (count); first += LANE_BLOCK) \
    _Pragma("GCC unroll 4") for (size_t offset = 0, lane = first; offset < LANE_BLOCK; offset++, lane++)

/* ---- Operations ---- */

#define COST_ENTRY(name, operands, cost, ...) COST_OF_##name = COST_##cost,
enum { OPERATIONS(COST_ENTRY) };

#define DO_LANE(T, Result, First, expression)                                         \
    {                                                                                 \
        First a = ((const First *)x)[lane];                                           \
        __attribute__((unused)) T b = ((const T *)y)[lane], c = ((const T *)z)[lane]; \
        ((Result *)result)[lane] = (expression);                                      \
    }

/* Calls of the C library come one at a time, so none is made for a lane past the count. */
#define DEFINE_LOOP(name, T, Result, First, expression)                                                \
    static TARGET void name##_##T##_loop(void *restrict result, const void *restrict x,                \
                                         const void *restrict y, const void *restrict z, size_t count) \
    {                                                                                                  \
        if ((int)COST_OF_##name >= COST_LOOPING)                                                       \
            for (size_t lane = 0; lane < count; lane++)                                                \
                DO_LANE(T, Result, First, expression)                                                  \
        else                                                                                           \
            FOR_EACH_LANE(lane, count) DO_LANE(T, Result, First, expression)                           \
    }
DEFINITIONS(DEFINE_LOOP)

#define DEFINE_FILL(T)                                                                            \
    static TARGET void fill_##T(void *result, const void *constant, const void *y, const void *z, \
                                size_t count)                                                     \
    {                                                                                             \
        (void)y, (void)z;                                                                         \
        T value = ((const union scalar *)constant)->T;                                            \
        FOR_EACH_LANE(lane, count)                                                                \
        {                                                                                         \
            ((T *)result)[lane] = value;                                                          \
        }                                                                                         \
    }
DEFINE_FILL(u32)
DEFINE_FILL(u64)

/* ---- Moves ---- */

/* With a constant stride, packed records move as vectors. */
#define FOR_EACH_RECORD(T, statement)                                                      \
    if (stride == sizeof(T))                                                               \
        for (size_t lane = 0; lane < count; lane++) {                                      \
            unaligned_##T *record = (unaligned_##T *)records + lane;                       \
            statement;                                                                     \
        }                                                                                  \
    else                                                                                   \
        _Pragma("GCC unroll 4") for (size_t lane = 0; lane < count; lane++)                \
        {                                                                                  \
            unaligned_##T *record = (unaligned_##T *)(records + (ptrdiff_t)lane * stride); \
            statement;                                                                     \
        }

#define DEFINE_MOVES(T, Held, held)                                                                       \
    typedef T unaligned_##T __attribute__((aligned(1)));                                                  \
    static TARGET void gather_##T(void *restrict column, const char *restrict records, ptrdiff_t stride,  \
                                  size_t count)                                                           \
    {                                                                                                     \
        FOR_EACH_RECORD(T, ((Held *)column)[lane] = (held))                                               \
    }                                                                                                     \
    static TARGET void scatter_##T(const void *restrict column, char *restrict records, ptrdiff_t stride, \
                                   size_t count)                                                          \
    {                                                                                                     \
        FOR_EACH_RECORD(T, *record = (T)((const Held *)column)[lane])                                     \
    }
DEFINE_MOVES(b8, i32, *record != 0)
DEFINE_MOVES(i8, i32, *record)
DEFINE_MOVES(u8, i32, *record)
DEFINE_MOVES(i16, i32, *record)
DEFINE_MOVES(u16, i32, *record)
DEFINE_MOVES(u32, u32, *record)
DEFINE_MOVES(u64, u64, *record)

/* A pair crosses the stride as one piece, unless it is packed already, and vectors do the rest. */
#define DEFINE_PAIR_MOVES(T)                                                                    \
    static TARGET void gather_##T##_pair(void *restrict columns, const char *restrict records,  \
                                         ptrdiff_t stride, size_t count)                        \
    {                                                                                           \
        _Alignas(ROW_ALIGNMENT) T spare[LANES][2];                                              \
        const unaligned_##T *pairs = (const unaligned_##T *)records;                            \
        size_t blocks = (count + LANE_BLOCK - 1) / LANE_BLOCK;                                  \
        if (stride != sizeof *spare || count % LANE_BLOCK) {                                    \
            _Pragma("GCC unroll 4") for (size_t lane = 0; lane < count; lane++)                 \
                memcpy(spare[lane], records + (ptrdiff_t)lane * stride, sizeof *spare);         \
            if (count % LANE_BLOCK)                                                             \
                memset(spare + count, 0, (blocks * LANE_BLOCK - count) * sizeof *spare);        \
            pairs = (T *)spare;                                                                 \
        }                                                                                       \
        FOR_EACH_LANE(lane, count)                                                              \
        {                                                                                       \
            ((T *)columns)[lane] = pairs[2 * lane];                                             \
            ((T *)columns)[LANES + lane] = pairs[2 * lane + 1];                                 \
        }                                                                                       \
    }                                                                                           \
    static TARGET void scatter_##T##_pair(const void *restrict columns, char *restrict records, \
                                          ptrdiff_t stride, size_t count)                       \
    {                                                                                           \
        _Alignas(ROW_ALIGNMENT) T spare[LANES][2];                                              \
        bool is_packed = stride == sizeof *spare && count % LANE_BLOCK == 0;                    \
        unaligned_##T *pairs = is_packed ? (unaligned_##T *)records : (T *)spare;               \
        FOR_EACH_LANE(lane, count)                                                              \
        {                                                                                       \
            pairs[2 * lane] = ((const T *)columns)[lane];                                       \
            pairs[2 * lane + 1] = ((const T *)columns)[LANES + lane];                           \
        }                                                                                       \
        _Pragma("GCC unroll 4") for (size_t lane = is_packed ? count : 0; lane < count; lane++) \
            memcpy(records + (ptrdiff_t)lane * stride, spare[lane], sizeof *spare);             \
    }
DEFINE_PAIR_MOVES(u32)
DEFINE_PAIR_MOVES(u64)

/* clang-format off */
#define LOOP_ENTRY(name, T, ...) [DO_##name][TYPE_OF_##T] = name##_##T##_loop,
#define WIDE_ENTRIES(verb)                                                          \
    [SCAND_I32] = verb##_u32, [SCAND_U32] = verb##_u32, [SCAND_F32] = verb##_u32,   \
    [SCAND_I64] = verb##_u64, [SCAND_U64] = verb##_u64, [SCAND_F64] = verb##_u64
#define MOVE_ENTRIES(verb)                                                          \
    [SCAND_BOOL] = verb##_b8, [SCAND_I8] = verb##_i8,   [SCAND_U8] = verb##_u8,     \
    [SCAND_I16] = verb##_i16, [SCAND_U16] = verb##_u16, WIDE_ENTRIES(verb),           \
    [MOVE_PAIR] = verb##_u32_pair, [MOVE_WIDE_PAIR] = verb##_u64_pair

const struct lane_loops LOOPS = {
    .operations = {[DO_constant] = {WIDE_ENTRIES(fill)}, DEFINITIONS(LOOP_ENTRY)},
    .gathers = {MOVE_ENTRIES(gather)},
    .scatters = {MOVE_ENTRIES(scatter)},
};
/* clang-format on */
