/* Vector sums, written once for every width. The file that includes this defines, for its instruction set:
 *
 *     VECTOR_BYTES, TARGET    the width, and the attribute that allows the instructions
 *     LOOPS, DOT_LOOPS        the names of the tables to make
 *     widen_FROM_TO(in)       loads as many elements as fill a vector once they are converted
 *     widen_products(a, b)    the same for the products, in f32, of two arrays
 *     store_f64_f32(out, v)   rounds a vector and stores it
 *     stream, stream_f64_f32  aligned stores that bypass the cache, and stream_end, which orders them
 *
 * These loops use what is true of sums alone: they commute, and adding 0, or -0.0, changes nothing. Vectors
 * of floats count from the first element, wherever it lies, so alignment cannot change a sum's grouping. */
#include <string.h>

#include "common/copy.h"
#include "common/util.h"
#include "daemon/engine/cpu/lanes.h"
#include "daemon/engine/cpu/sum_columns.h"
#include "daemon/engine/cpu/sum_segments.h"

/* ---- The loops, from In through T to Out ---- */

/* A step is several vectors, to spread the cost of its branches and to write whole cache lines at once. */
enum { STEP = 4 };
#define EACH_VECTOR(k) _Pragma("GCC unroll 4") for (size_t k = 0; k < STEP; k++)

/* A fold keeps a sum for each place in a step, and ends by adding up those and the elements after them. One
 * of floats is too slow to keep memory busy without prefetching. */
/* clang-format off */
#define DEFINE_FOLD_LOOP(In, T)                                                                      \
    TARGET static void fold_##In##_##T(NO_CONTEXT, const void *values, size_t count,                 \
                                       scand_carry *total)                                           \
    {                                                                                                \
        const In *in = values;                                                                       \
        size_t end = count - count % (STEP * LANES(T));                                              \
        T##_vector places[STEP];                                                                     \
        EACH_VECTOR(k) places[k] = T##_everywhere(T##_zero);                                         \
        for (size_t i = 0; i < end; i += STEP * LANES(T)) {                                          \
            if (ROUNDS(T))                                                                           \
                __builtin_prefetch((const char *)(in + i) + FETCHED_AHEAD, 0, 2);                    \
            EACH_VECTOR(k) places[k] += LOAD(In, T, in + i + k * LANES(T));                          \
        }                                                                                            \
        T sum = T##_sums((places[0] + places[1]) + (places[2] + places[3]))[LANES(T) - 1];           \
        for (size_t i = end; i < count; i++)                                                         \
            sum += CONVERT(In, T, in[i]);                                                            \
        T##_keep(total, T##_kept(total) + T##_settle(sum));                                          \
    }

/* A scan adds up the totals of its vectors from left to right, and T_totals groups each as T_sums does. */
#define DEFINE_NESTED_FOLD(In, T)                                                                    \
    TARGET static void fold_nested_##In##_##T(NO_CONTEXT, const void *values, size_t count,          \
                                              scand_carry *total)                                    \
    {                                                                                                \
        const In *in = values;                                                                       \
        size_t i = 0, end = count - count % (STEP * LANES(T));                                       \
        T sum = T##_zero;                                                                            \
        for (; i + LANES(T) * LANES(T) <= end; i += LANES(T) * LANES(T)) {                           \
            T##_vector vectors[LANES(T)];                                                            \
            UNROLL                                                                                   \
            for (size_t k = 0; k < LANES(T); k++) {                                                  \
                if (k * LANES(T) * sizeof(In) % CACHE_LINE == 0)                                     \
                    __builtin_prefetch((const char *)(in + i + k * LANES(T)) + FETCHED_AHEAD, 0, 2); \
                vectors[k] = LOAD(In, T, in + i + k * LANES(T));                                     \
            }                                                                                        \
            T##_vector totals = T##_totals(vectors);                                                 \
            UNROLL                                                                                   \
            for (size_t k = 0; k < LANES(T); k++)                                                    \
                sum += totals[k];                                                                    \
        }                                                                                            \
        for (; i < end; i += LANES(T))                                                               \
            sum += T##_sums(LOAD(In, T, in + i))[LANES(T) - 1];                                      \
        for (; i < count; i++)                                                                       \
            sum += CONVERT(In, T, in[i]);                                                            \
        T##_keep(total, T##_settle(sum));                                                            \
    }

/* A cursor is a scan under way. Integers add everything to `own`. `latest` is the last result as it was stored,
 * down to a NaN's payload. */
#define DEFINE_RUNNING_SUM(T)                                \
    struct T##_cursor { T start, earlier, own, latest; };    \
    static inline T T##_kept(const scand_carry *running)     \
    {                                                        \
        T sum = T##_zero;                                    \
        if (running->has_value)                              \
            memcpy(&sum, running->accumulator, sizeof sum);  \
        return sum;                                          \
    }                                                        \
    static inline void T##_keep(scand_carry *running, T sum) \
    {                                                        \
        running->has_value = 1;                              \
        memcpy(running->accumulator, &sum, sizeof sum);      \
    }
DEFINE_RUNNING_SUM(u32)
DEFINE_RUNNING_SUM(u64)
DEFINE_RUNNING_SUM(f64)

/* Scans whole steps. */
#define DEFINE_SCAN_STEPS(In, T, Out)                                                                    \
    TARGET static void scan_steps_##In##_##T(const struct stretch *span, size_t first, size_t end,          \
                                             struct T##_cursor *at)                                      \
    {                                                                                                    \
        const In *in = span->in, *upcoming = span->upcoming;                                             \
        Out *out = span->out;                                                                            \
        bool exclusive = span->exclusive, has_start = ROUNDS(T) && span->start->has_value;               \
        bool streams = span->bypasses_cache && (uintptr_t)(out + first) % (LANES(T) * sizeof(Out)) == 0; \
        T##_vector start = T##_everywhere(at->start), earlier = T##_everywhere(at->earlier);             \
        T##_vector own = T##_everywhere(at->own), latest = T##_everywhere(at->latest), results[STEP];    \
        for (size_t i = first; i < end; i += STEP * LANES(T)) {                                          \
            T##_vector previous = latest;                                                                \
            EACH_VECTOR(k) {                                                                             \
                if (k * LANES(T) * sizeof(In) % CACHE_LINE == 0)                                         \
                    __builtin_prefetch(upcoming + i + k * LANES(T), 0, 2);                               \
                T##_vector sums = T##_sums(LOAD(In, T, in + i + k * LANES(T)));                          \
                results[k] = ROUNDS(T) ? earlier + (own + sums) : own + sums;                            \
                own += T##_last(sums);                                                                   \
            }                                                                                            \
            if (has_start)                                                                               \
                EACH_VECTOR(k) results[k] = start + results[k];                                          \
            latest = results[STEP - 1];                                                                  \
            if (exclusive)                                                                               \
                EACH_VECTOR(k) {                                                                         \
                    T##_vector inclusive = results[k];                                                   \
                    results[k] = T##_delayed(previous, inclusive);                                       \
                    previous = inclusive;                                                                \
                }                                                                                        \
            if (streams)                                                                                 \
                EACH_VECTOR(k) stream_##T##_##Out(out + i + k * LANES(T), results[k]);                   \
            else                                                                                         \
                EACH_VECTOR(k) store_##T##_##Out(out + i + k * LANES(T), results[k]);                    \
        }                                                                                                \
        if (streams)                                                                                     \
            stream_end();                                                                                \
        at->own = own[0];                                                                                \
        at->latest = latest[LANES(T) - 1];                                                               \
    }

#define DEFINE_SCAN_SINGLY(In, T, Out)                                                     \
    static void scan_singly_##In##_##T(const struct stretch *span, size_t first, size_t end,  \
                                       struct T##_cursor *at)                              \
    {                                                                                      \
        T own = at->own, latest = at->latest;                                              \
        for (size_t i = first; i < end; i++) {                                             \
            T previous = latest;                                                           \
            own = sum_##T##_combine(own, CONVERT(In, T, ((const In *)span->in)[i]));       \
            latest = ROUNDS(T) ? at->start + (at->earlier + own) : own;                    \
            ((Out *)span->out)[i] = CONVERT(T, Out, span->exclusive ? previous : latest);  \
        }                                                                                  \
        at->own = own;                                                                     \
        at->latest = latest;                                                               \
    }

/* Integers may start their vectors where the output is aligned. */
#define DEFINE_SCAN_LOOP(In, T, Out)                                                         \
    static void scan_##In##_##T(NO_CONTEXT, const struct stretch *span, scand_carry *running)   \
    {                                                                                        \
        size_t unaligned = ROUNDS(T) ? 0 : -(uintptr_t)span->out % CACHE_LINE / sizeof(Out); \
        size_t first = min_u64(unaligned, span->count);                                      \
        size_t end = span->count - (span->count - first) % (STEP * LANES(T));                \
        T start = T##_kept(span->start), earlier = T##_kept(running);                        \
        struct T##_cursor at = {start, earlier, ROUNDS(T) ? T##_zero : earlier, start + earlier}; \
        scan_singly_##In##_##T(span, 0, first, &at);                                         \
        scan_steps_##In##_##T(span, first, end, &at);                                        \
        scan_singly_##In##_##T(span, end, span->count, &at);                                 \
        T##_keep(running, at.latest);                                                        \
        if (ROUNDS(T) && span->total)                                                        \
            T##_keep(span->total, T##_settle(at.own));                                       \
    }
/* clang-format on */

#define DEFINE_SUM(In, IN, T, ACC, Out, OUT, ...) \
    DEFINE_FOLD_LOOP(In, T)                       \
    DEFINE_NESTED_FOLD(In, T)                     \
    DEFINE_SCAN_STEPS(In, T, Out)                 \
    DEFINE_SCAN_SINGLY(In, T, Out)                \
    DEFINE_SCAN_LOOP(In, T, Out)                  \
    DEFINE_SEGMENTS_SINGLY(In, T, Out)            \
    DEFINE_FOLD_SEGMENTS(In, T, Out)              \
    DEFINE_SCAN_SEGMENTS(In, T, Out)              \
    DEFINE_SEGMENTS_LOOP(In, T)                   \
    DEFINE_ADD_ROWS(In, T, Out)                   \
    DEFINE_COLUMNS_LOOP(In, T)
SUMS(DEFINE_SUM, )

#define SUM_ROW(In, IN, T, ACC, Out, OUT, ...)                                   \
    {FOLD_sum,                                                                   \
     {SCAND_##IN, SCAND_##ACC, SCAND_##OUT},                                     \
     {fold_##In##_##T, scan_##In##_##T, segments_##In##_##T, columns_##In##_##T, \
      ROUNDS(T) ? fold_nested_##In##_##T : NULL, ROUNDS(T)}},
const struct vector_loops LOOPS[] = {SUMS(SUM_ROW, ){0}};

/* ---- Dot products ---- */

#define PRODUCTS_f32_f32(a, b) widen_products(a, b)
#define PRODUCTS_f32_f64(a, b) (LOAD(f32, f64, a) * LOAD(f32, f64, b))
#define PRODUCTS_f64_f64(a, b) (LOAD(f64, f64, a) * LOAD(f64, f64, b))

/* clang-format off */
#define DEFINE_DOT_LOOP(In, Product)                                                             \
    TARGET static void dot_##In##_##Product(const void *first, const void *second, size_t count, \
                                            scand_carry *total)                                  \
    {                                                                                            \
        const In *a = first, *b = second;                                                        \
        size_t end = count - count % (STEP * LANES(f64));                                        \
        f64_vector places[STEP];                                                                 \
        EACH_VECTOR(k) places[k] = f64_everywhere(f64_zero);                                     \
        for (size_t i = 0; i < end; i += STEP * LANES(f64))                                      \
            EACH_VECTOR(k) {                                                                     \
                size_t at = i + k * LANES(f64);                                                  \
                if (k * LANES(f64) * sizeof(In) % CACHE_LINE == 0) {                             \
                    __builtin_prefetch((const char *)(a + at) + FETCHED_AHEAD / 2);            \
                    __builtin_prefetch((const char *)(b + at) + FETCHED_AHEAD / 2);            \
                }                                                                                \
                places[k] += PRODUCTS_##In##_##Product(a + at, b + at);                          \
            }                                                                                    \
        f64 sum = f64_sums((places[0] + places[1]) + (places[2] + places[3]))[LANES(f64) - 1];   \
        for (size_t i = end; i < count; i++)                                                     \
            sum += (Product)a[i] * (Product)b[i];                                                \
        f64_keep(total, f64_kept(total) + f64_settle(sum));                                      \
    }
/* clang-format on */

DEFINE_DOT_LOOP(f32, f32)
DEFINE_DOT_LOOP(f32, f64)
DEFINE_DOT_LOOP(f64, f64)

dot_loop *const DOT_LOOPS[] = {
    [DOT_F32_IN_F32] = dot_f32_f32, [DOT_F32_IN_F64] = dot_f32_f64, [DOT_F64_IN_F64] = dot_f64_f64};
