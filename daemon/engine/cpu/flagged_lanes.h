/* Vector scans of segments whose heads are flagged, written once for every width. No branch depends on where
 * a segment ends. Besides what sums.h asks for, the file that includes this defines:
 *
 *     FLAGGED_LOOPS                  the name of the table to make
 *     chosen_T(bits, at, a, b)       lane i of `a` if bit at + i of `bits` is set, and otherwise of `b`
 *     greater_T(a, b)                of each two unsigned lanes
 *     picked_T(a, b, sources)        lane i is lane sources[i] of `a` followed by `b`
 *     any_set(v)                     whether it has a bit that is
 *     store_u32_u8, store_u32_u16    cut a vector's lanes short, and store them */
#include "common/copy.h"
#include "common/util.h"
#include "daemon/engine/cpu/lanes.h"

/* ---- Heads. They become bits, and are worked on for many words of them at once. ---- */

enum { WORD_BITS = 32, JOINED_WORDS = 128 };

/* Which lanes take in an earlier value at each stage of a scan. */
struct joins {
    u32 previous[JOINED_WORDS];  /* those without a head */
    u32 halves[4][JOINED_WORDS]; /* at each level of T_sums' network */
    u32 carried[JOINED_WORDS];   /* those with no head up to them in their vector */
    u32 whole[JOINED_WORDS];     /* all of each vector that has none */

    /* Very short segments may have no use for the later stages. */
    unsigned levels;
    bool carries, has_whole;
};

/* Each bit, and the n - 1 above it. */
#define SPREAD(bits, n) (((bits) << (n)) - (bits))

TARGET static void find_joins(const u8 *heads, size_t count, unsigned lanes, struct joins *joins)
{
    static const u32 upper_halves[] = {0xaaaaaaaa, 0xcccccccc, 0xf0f0f0f0, 0xff00ff00};
    const __m256i *flags = (const void *)heads;
    size_t words = min_u64(count / WORD_BITS, JOINED_WORDS);
    u32 vector_starts = UINT32_MAX / SPREAD(1U, lanes);
    store_u32_u32(joins->previous + (words - 1) / LANES(u32) * LANES(u32), (u32_vector){0});
#pragma GCC unroll 4
    for (size_t i = 0; i < words; i++)
        joins->previous[i] = ~(u32)_mm256_movemask_epi8(_mm256_slli_epi64(_mm256_loadu_si256(flags + i), 7));
    u32_vector any = {0}, any_carried = {0};
    for (size_t i = 0; i < words; i += LANES(u32)) {
        u32_vector open = widen_u32_u32(joins->previous + i);
        any |= open;
        UNROLL
        for (unsigned level = 0; level < COUNT_OF(upper_halves); level++) {
            u32 n = 1U << level, upper = upper_halves[level], ends_of_lower = upper >> 1 & ~upper;
            store_u32_u32(joins->halves[level] + i, open & upper);
            if (n < lanes)
                open &= SPREAD((open & ends_of_lower) << 1, n) | ~upper;
        }
        any_carried |= open;
        store_u32_u32(joins->carried + i, open);
        store_u32_u32(joins->whole + i, SPREAD(open >> (lanes - 1) & vector_starts, lanes));
    }
    joins->carries = any_set(any & vector_starts);
    joins->has_whole = any_set(any_carried >> (lanes - 1) & vector_starts);
    for (joins->levels = 0; 1U << joins->levels < lanes; joins->levels++)
        if (!any_set(any & UINT32_MAX / SPREAD(1U, 1U << joins->levels)))
            break;
}

/* ---- Operators. Each may first map its values, one to one, and then map its results back. ---- */

#define ADD(T, a, b) ((a) + (b))
#define MULTIPLY(T, a, b) ((a) * (b))
#define OR(T, a, b) ((a) | (b))
#define XOR(T, a, b) ((a) ^ (b))
#define GREATER(T, a, b) ((T##_vector)greater_##T(a, b))

#define INTO_PLAIN(T, v, flip) (v)
#define FROM_PLAIN INTO_PLAIN
#define INTO_FLIPPED(T, v, flip) ((v) ^ (T)(flip))
#define FROM_FLIPPED INTO_FLIPPED

/* A float's rank is 0 for -infinity, and rises with it. The NaNs come last. */
#define SIGN(T) ((T)1 << (8 * sizeof(T) - 1))
#define FRACTION(T) (((T)1 << (sizeof(T) == sizeof(f32) ? 23 : 52)) - 1)
#define SIGN_OR_ALL(T, v) (-((v) >> (8 * sizeof(T) - 1)) | SIGN(T))
#define INTO_RANKS(T, v, flip) (((v) ^ (T)(flip) ^ SIGN_OR_ALL(T, (v) ^ (T)(flip))) - FRACTION(T))
#define FROM_RANKS(T, v, flip) (((v) + FRACTION(T)) ^ (T)(flip) ^ SIGN_OR_ALL(T, ~((v) + FRACTION(T))))
#define NANS(T, ranks) ((T##_vector)((ranks) > (T) ~(2 * FRACTION(T))))
#define GREATER_OR_FIRST_NAN(T, a, b) GREATER(T, a, (b) & ~NANS(T, a))

/* ---- A step: the vectors v, which start `at` elements into a round of the loop. They take each stage
 * together, so that none waits for its own last result. ---- */

enum { ROUND = VECTOR_BYTES, MOST_VECTORS = VECTOR_BYTES / 8 }; /* AVX-512 has twice the registers too */
#define STEP_VECTORS(T) (ROUND / LANES(T) < MOST_VECTORS ? ROUND / LANES(T) : MOST_VECTORS)
#define EACH_IN_STEP(T, k) \
    UNROLL                 \
    for (size_t k = 0; k < STEP_VECTORS(T); k++)
#define WHERE(T, words, k, a, b) ((T##_vector)chosen_##T((words) + word, at + (k)*LANES(T), a, b))
#define END_OF_LOWER_HALF_OR_OWN(i, lanes, n) ((i) & (n) ? ((i) | ((n)-1)) - (n) : (i))

/* clang-format off */
#define JOIN_HALVES(T, Bits, OP, level)                                                                        \
    if (LANES(T) > 1 << (level) && joins.levels > (level))                                                     \
        EACH_IN_STEP(T, k) {                                                                                   \
            T##_vector lower = SHUFFLE(Bits, v[k], v[k], END_OF_LOWER_HALF_OR_OWN, (1 << (level)) % LANES(T)); \
            v[k] = WHERE(T, joins.halves[level], k, OP(T, lower, v[k]), v[k]);                                 \
        }

/* `before` has the last result so far in every lane, and is made so that it never waits for a shuffle. */
#define SCAN_STEP(T, Bits, OP)                                                                         \
    {                                                                                                  \
        if (g.has_init)                                                                                \
            EACH_IN_STEP(T, k) v[k] = WHERE(T, joins.previous, k, v[k], OP(T, empties, v[k]));         \
        JOIN_HALVES(T, Bits, OP, 0)                                                                    \
        JOIN_HALVES(T, Bits, OP, 1)                                                                    \
        JOIN_HALVES(T, Bits, OP, 2)                                                                    \
        JOIN_HALVES(T, Bits, OP, 3)                                                                    \
        if (joins.carries)                                                                             \
            EACH_IN_STEP(T, k) {                                                                       \
                T##_vector last = T##_last(v[k]);                                                      \
                v[k] = WHERE(T, joins.carried, k, OP(T, before, v[k]), v[k]);                          \
                before = joins.has_whole ? WHERE(T, joins.whole, k, OP(T, before, last), last) : last; \
            }                                                                                          \
        else                                                                                           \
            before = T##_last(v[STEP_VECTORS(T) - 1]);                                                 \
    }
#define SCAN_PLAIN SCAN_STEP
#define SCAN_FLIPPED SCAN_STEP
#define SCAN_RANKS(T, Bits, OP)                                     \
    {                                                               \
        T##_vector greatest = v[0];                                 \
        EACH_IN_STEP(T, k) greatest = GREATER(T, greatest, v[k]);   \
        if (any_set(NANS(T, greatest)))                             \
            SCAN_STEP(T, Bits, GREATER_OR_FIRST_NAN)                \
        else                                                        \
            SCAN_STEP(T, Bits, OP)                                  \
    }

/* ---- The loop, from In through lanes of T to Out ---- */

/* Narrow results are too few bytes to be worth streaming. */
#define stream_u32_u8 store_u32_u8
#define stream_u32_u16 store_u32_u16

#define DEFINE_FLAGGED_LOOP(In, IN, T, ACC, Out, OUT, Bits, fold, OP, MAP)                                \
    TARGET static void flagged_##fold##_##IN##_##ACC(struct flagged_groups *groups)                       \
    {                                                                                                     \
        const struct flagged_groups g = *groups;                                                          \
        const In *in = g.in, *upcoming = g.upcoming;                                                      \
        Out *out = g.out;                                                                                 \
        bool streams = g.bypasses_cache && (uintptr_t)out % (LANES(T) * sizeof(Out)) == 0;                \
        T##_vector empties = INTO_##MAP(T, (T##_vector)Bits##_everywhere((Bits)g.empty), g.flip);         \
        T##_vector before = (T##_vector)Bits##_everywhere((Bits)g.latest), v[STEP_VECTORS(T)];            \
        struct joins joins;                                                                               \
        for (size_t first = 0; first < g.count; first += ROUND) {                                         \
            size_t word = first / WORD_BITS % JOINED_WORDS;                                               \
            if (word == 0)                                                                                \
                find_joins(g.heads + first, g.count - first, LANES(T), &joins);                           \
            for (size_t byte = 0; byte < ROUND * g.mark_size; byte += CACHE_LINE)                         \
                __builtin_prefetch(g.upcoming_marks + first * g.mark_size + byte, 0, 2);                  \
            UNROLL                                                                                        \
            for (size_t at = 0; at < ROUND; at += STEP_VECTORS(T) * LANES(T)) {                           \
                size_t i = first + at;                                                                    \
                T##_vector earlier = before;                                                              \
                EACH_IN_STEP(T, k) {                                                                      \
                    if ((at + k * LANES(T)) * sizeof(In) % CACHE_LINE == 0)                               \
                        __builtin_prefetch(upcoming + i + k * LANES(T), 0, 2);                            \
                    v[k] = INTO_##MAP(T, LOAD(In, T, in + i + k * LANES(T)), g.flip);                     \
                }                                                                                         \
                SCAN_##MAP(T, Bits, OP)                                                                   \
                if (g.exclusive)                                                                          \
                    EACH_IN_STEP(T, k) {                                                                  \
                        T##_vector inclusive = v[k];                                                      \
                        v[k] = WHERE(T, joins.previous, k, T##_delayed(earlier, inclusive), empties);     \
                        earlier = inclusive;                                                              \
                    }                                                                                     \
                EACH_IN_STEP(T, k) v[k] = FROM_##MAP(T, v[k], g.flip);                                    \
                if (streams)                                                                              \
                    EACH_IN_STEP(T, k) stream_##T##_##Out(out + i + k * LANES(T), v[k]);                  \
                else                                                                                      \
                    EACH_IN_STEP(T, k) store_##T##_##Out(out + i + k * LANES(T), v[k]);                   \
            }                                                                                             \
        }                                                                                                 \
        if (streams)                                                                                      \
            stream_end();                                                                                 \
        groups->latest = ((Bits##_vector)before)[0];                                                      \
    }

/* ---- A reduce of equal segments needs no flags. Each of those that lie in the vectors `a` and `b` gets a
 * lane of `v`, to which its elements are brought in order. ---- */

#define FOLD_LANES(T, Bits, OP)                                        \
    {                                                                  \
        v = (T##_vector)picked_##Bits(a, b, firsts);                   \
        if (s.has_init)                                                \
            v = OP(T, inits, v);                                       \
        for (Bits k = 1; k < s.length; k++)                            \
            v = OP(T, v, (T##_vector)picked_##Bits(a, b, firsts + k)); \
    }
#define FOLD_PLAIN FOLD_LANES
#define FOLD_FLIPPED FOLD_LANES
#define FOLD_RANKS(T, Bits, OP)                   \
    if (any_set(NANS(T, GREATER(T, a, b))))       \
        FOLD_LANES(T, Bits, GREATER_OR_FIRST_NAN) \
    else                                          \
        FOLD_LANES(T, Bits, OP)

#define DEFINE_EQUAL_LOOP(In, IN, T, ACC, Out, OUT, Bits, fold, OP, MAP)                          \
    TARGET static void equal_##fold##_##IN##_##ACC(const struct equal_segments *segments)         \
    {                                                                                             \
        const struct equal_segments s = *segments;                                                \
        const In *in = s.in, *upcoming = s.upcoming;                                              \
        Out *totals = s.totals;                                                                   \
        size_t together = min_u64(LANES(T), 2 * LANES(T) / s.length);                             \
        T##_vector inits = INTO_##MAP(T, (T##_vector)Bits##_everywhere((Bits)s.init), s.flip), v; \
        Bits##_vector firsts = (Bits##_vector){SOURCES_##Bits(PARTNER, 0)} * (Bits)s.length;      \
        for (size_t j = 0, i = 0; j < s.count; j += together, i += together * s.length) {         \
            for (size_t k = 0; k < 2 * LANES(T); k += CACHE_LINE / sizeof(In))                    \
                __builtin_prefetch(upcoming + i + k, 0, 2);                                       \
            __builtin_prefetch((const u8 *)(totals + j) + FETCHED_AHEAD, 1);                      \
            T##_vector a = INTO_##MAP(T, LOAD(In, T, in + i), s.flip);                            \
            T##_vector b = INTO_##MAP(T, LOAD(In, T, in + i + LANES(T)), s.flip);                 \
            FOLD_##MAP(T, Bits, OP)                                                               \
            store_##T##_##Out(totals + j, FROM_##MAP(T, v, s.flip));                              \
        }                                                                                         \
    }

/* Lists like SUMS. */
#define NARROW(X, ...)                                \
    X(u8,  U8,  u32, U8,  u8,  U8,  u32, __VA_ARGS__) \
    X(u16, U16, u32, U16, u16, U16, u32, __VA_ARGS__)
#define INTEGERS(X, ...)                              \
    NARROW(X, __VA_ARGS__)                            \
    X(u32, U32, u32, U32, u32, U32, u32, __VA_ARGS__) \
    X(u64, U64, u64, U64, u64, U64, u64, __VA_ARGS__)
#define FLOATS_AS_BITS(X, ...)                        \
    X(u32, F32, u32, F32, u32, F32, u32, __VA_ARGS__) \
    X(u64, F64, u64, F64, u64, F64, u64, __VA_ARGS__)

#define FLAGGED(X)                                \
    SUMS          (X, sum,     ADD,      PLAIN)   \
    NARROW        (X, sum,     ADD,      PLAIN)   \
    INTEGERS      (X, max,     GREATER,  FLIPPED) \
    FLOATS_AS_BITS(X, max,     GREATER,  RANKS)   \
    INTEGERS      (X, bit_or,  OR,       FLIPPED) \
    INTEGERS      (X, bit_xor, XOR,      PLAIN)   \
    INTEGERS      (X, prod,    MULTIPLY, PLAIN)
/* clang-format on */

FLAGGED(DEFINE_FLAGGED_LOOP)
FLAGGED(DEFINE_EQUAL_LOOP)

#define FLAGGED_ROW(In, IN, T, ACC, Out, OUT, Bits, fold, ...) \
    {FOLD_##fold,                                              \
     {SCAND_##IN, SCAND_##ACC, SCAND_##OUT},                   \
     LANES(T),                                                 \
     flagged_##fold##_##IN##_##ACC,                            \
     equal_##fold##_##IN##_##ACC},
const struct flagged_loop FLAGGED_LOOPS[] = {FLAGGED(FLAGGED_ROW){0}};
