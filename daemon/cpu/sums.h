/* Vector sums, written once for every width. The file that includes this defines, for its instruction set:
 *
 *     VECTOR_BYTES, TARGET    the width, and the attribute that allows the instructions
 *     LOOPS                   the name of the table to make
 *     widen_FROM_TO(in)       loads as many elements as fill a vector once they are converted
 *     store_f64_f32(out, v)   rounds a vector and stores it
 *     stream, stream_f64_f32  aligned stores that bypass the cache, and stream_end, which orders them
 *
 * These loops use what is true of sums alone: they commute, and adding 0, or -0.0, changes nothing. Vectors
 * of floats count from the first element, wherever it lies, so alignment cannot change how a sum is grouped.
 */
#include <string.h>

#include "common/util.h"
#include "daemon/cpu/crew.h"
#include "daemon/cpu/loops.h"

#define VECTOR_OF(T) T __attribute__((vector_size(VECTOR_BYTES)))
typedef VECTOR_OF(u32) u32_vector;
typedef VECTOR_OF(u64) u64_vector;
typedef VECTOR_OF(f64) f64_vector;

#define ROUNDS(T) _Generic((T)0, f64 : true, default : false)
#define LANES(T) (VECTOR_BYTES / sizeof(T))

/* ---- Shuffles. Lane i of the result is lane source(i, lanes, n) of `a` followed by `b`. ---- */

#define FOUR(f, i, ...) f(i, __VA_ARGS__), f(i + 1, __VA_ARGS__), f(i + 2, __VA_ARGS__), f(i + 3, __VA_ARGS__)
#define EIGHT(f, i, ...) FOUR(f, i, __VA_ARGS__), FOUR(f, i + 4, __VA_ARGS__)
#if VECTOR_BYTES == 32
#define SOURCES_u32(source, n) EIGHT(source, 0, 8, n)
#define SOURCES_u64(source, n) FOUR(source, 0, 4, n)
#else
#define SOURCES_u32(source, n) EIGHT(source, 0, 16, n), EIGHT(source, 8, 16, n)
#define SOURCES_u64(source, n) EIGHT(source, 0, 8, n)
#endif

/* `Bits` is the unsigned type that is as wide as a lane. */
#ifdef __clang__
#define SHUFFLE(Bits, a, b, source, n) __builtin_shufflevector(a, b, SOURCES_##Bits(source, n))
#else
#define SHUFFLE(Bits, a, b, source, n) __builtin_shuffle(a, b, (Bits##_vector){SOURCES_##Bits(source, n)})
#endif

#define LAST(i, lanes, unused) ((lanes)-1)
#define ONE_BEFORE(i, lanes, unused) ((lanes)-1 + (i))
/* In each group of 2n lanes, the upper half gets the last of the lower half, and the lower half gets `b`. */
#define END_OF_LOWER_HALF(i, lanes, n) ((i) & (n) ? ((i) | ((n)-1)) - (n) : (lanes) + (i))

/* T_sums gives each lane the sum up to it, by Sklansky's network, in which adding 0 never changes a sum. */
#define DEFINE_LANE_SUMS(T, Bits, zero)                                           \
    static const T T##_zero = zero;                                               \
    TARGET static inline T##_vector T##_everywhere(T x)                           \
    {                                                                             \
        return x - (T##_vector){0};                                               \
    }                                                                             \
    TARGET static inline T##_vector T##_sums(T##_vector v)                        \
    {                                                                             \
        T##_vector zeros = T##_everywhere(zero);                                  \
        v += SHUFFLE(Bits, v, zeros, END_OF_LOWER_HALF, 1);                       \
        v += SHUFFLE(Bits, v, zeros, END_OF_LOWER_HALF, 2);                       \
        if (LANES(T) > 4)                                                         \
            v += SHUFFLE(Bits, v, zeros, END_OF_LOWER_HALF, 4);                   \
        if (LANES(T) > 8)                                                         \
            v += SHUFFLE(Bits, v, zeros, END_OF_LOWER_HALF, 8);                   \
        return v;                                                                 \
    }                                                                             \
    TARGET static inline T##_vector T##_last(T##_vector v)                        \
    {                                                                             \
        return SHUFFLE(Bits, v, v, LAST, );                                       \
    }                                                                             \
    TARGET static inline T##_vector T##_delayed(T##_vector earlier, T##_vector v) \
    {                                                                             \
        return SHUFFLE(Bits, earlier, v, ONE_BEFORE, );                           \
    }
DEFINE_LANE_SUMS(u32, u32, 0)
DEFINE_LANE_SUMS(u64, u64, 0)
DEFINE_LANE_SUMS(f64, u64, -0.0)

#define FROM_EITHER(i, lanes, n) ((i) & (n) ? (lanes) + (i) : (i))
#define PARTNER(i, lanes, n) ((i) ^ (n))

/* Halves the number of vectors. Lanes n apart are added: a's where that bit of the lane is 0, and b's where
 * it is 1. */
#define ADD_PARTNERS(T, Bits, vectors, n)                                                                    \
    _Pragma("GCC unroll 8") for (size_t k = 0; 2 * (k + 1) * (n) <= LANES(T); k++)                           \
    {                                                                                                        \
        T##_vector a = vectors[2 * k], b = vectors[2 * k + 1], others = SHUFFLE(Bits, b, a, FROM_EITHER, n); \
        vectors[k] =                                                                                         \
            SHUFFLE(Bits, a, b, FROM_EITHER, n) + SHUFFLE(Bits, others, others, PARTNER, (n) % LANES(T));    \
    }

/* T_padded turns the lanes that are not kept into zeros. Lane k of T_totals is the sum of vectors[k]. */
#define DEFINE_LANE_TOTALS(T, Bits)                                                               \
    TARGET static inline T##_vector T##_first_lanes(size_t n)                                     \
    {                                                                                             \
        return (T##_vector)((Bits##_vector){SOURCES_##Bits(PARTNER, 0)} < (Bits)n);               \
    }                                                                                             \
    TARGET static inline T##_vector T##_padding(T##_vector kept)                                  \
    {                                                                                             \
        return (T##_vector)(~(Bits##_vector)kept & (Bits##_vector)T##_everywhere(T##_zero));      \
    }                                                                                             \
    TARGET static inline T##_vector T##_padded(T##_vector v, T##_vector kept, T##_vector padding) \
    {                                                                                             \
        Bits##_vector bits = (Bits##_vector)v & (Bits##_vector)kept;                              \
        return (T##_vector)(ROUNDS(T) ? bits | (Bits##_vector)padding : bits);                    \
    }                                                                                             \
    TARGET ALWAYS_INLINE T##_vector T##_totals(T##_vector vectors[LANES(T)])                      \
    {                                                                                             \
        ADD_PARTNERS(T, Bits, vectors, 1)                                                         \
        ADD_PARTNERS(T, Bits, vectors, 2)                                                         \
        ADD_PARTNERS(T, Bits, vectors, 4)                                                         \
        ADD_PARTNERS(T, Bits, vectors, 8)                                                         \
        return vectors[0];                                                                        \
    }
DEFINE_LANE_TOTALS(u32, u32)
DEFINE_LANE_TOTALS(u64, u64)
DEFINE_LANE_TOTALS(f64, u64)

/* ---- Loads and stores ---- */

#define DEFINE_PLAIN_ACCESS(T)                                       \
    TARGET static inline T##_vector widen_##T##_##T(const T *in)     \
    {                                                                \
        T##_vector v;                                                \
        memcpy(&v, in, sizeof v);                                    \
        return v;                                                    \
    }                                                                \
    TARGET static inline void store_##T##_##T(T *out, T##_vector v)  \
    {                                                                \
        memcpy(out, &v, sizeof v);                                   \
    }                                                                \
    TARGET static inline void stream_##T##_##T(T *out, T##_vector v) \
    {                                                                \
        stream(out, v);                                              \
    }
DEFINE_PLAIN_ACCESS(u32)
DEFINE_PLAIN_ACCESS(u64)
DEFINE_PLAIN_ACCESS(f64)

#define widen_b8_u32(in) (-((u32_vector)widen_u8_u32(in) != 0))
#define widen_b8_u64(in) (-((u64_vector)widen_u8_u64(in) != 0))

/* ---- The loops, from In through T to Out ---- */

#define LOAD(In, T, in) ((T##_vector)widen_##In##_##T(in))

/* A step is several vectors, to spread the cost of its branches and to write whole cache lines at once. */
enum { STEP = 4 };
#define EACH_VECTOR(k) _Pragma("GCC unroll 4") for (size_t k = 0; k < STEP; k++)

/* A fold keeps a sum for each place in a step, and ends by adding up those and the elements after them. Two
 * loops make such sums, and the compiler may have them keep different NaNs, so a total's NaN is always the
 * same one. */
/* clang-format off */
#define DEFINE_FOLD_LOOP(In, T)                                                                  \
    TARGET static inline void end_fold_##In##_##T(const T##_vector places[STEP], const In *rest, \
                                                  size_t count, scand_carry *total)              \
    {                                                                                            \
        T sum = T##_sums((places[0] + places[1]) + (places[2] + places[3]))[LANES(T) - 1];       \
        for (size_t i = 0; i < count; i++)                                                       \
            sum += CONVERT(In, T, rest[i]);                                                      \
        T##_keep(total, T##_kept(total) + (IS_NAN(T, sum) ? T##_from_f32(NAN) : sum));           \
    }                                                                                            \
    TARGET static void fold_##In##_##T(const void *values, size_t count, scand_carry *total)     \
    {                                                                                            \
        const In *in = values;                                                                   \
        size_t end = count - count % (STEP * LANES(T));                                          \
        T##_vector places[STEP];                                                                 \
        EACH_VECTOR(k) places[k] = T##_everywhere(T##_zero);                                     \
        for (size_t i = 0; i < end; i += STEP * LANES(T))                                        \
            EACH_VECTOR(k) places[k] += LOAD(In, T, in + i + k * LANES(T));                      \
        end_fold_##In##_##T(places, in + end, count - end, total);                               \
    }

/* Scans whole steps, and returns the sum. `before` and the last lane of `latest` are one number: the first is
 * ready sooner, and the second is what was stored, down to a NaN's payload. */
#define DEFINE_SCAN_STEPS(In, T, Out)                                                                    \
    TARGET static T scan_steps_##In##_##T(const struct span *span, size_t first, size_t end, T sum)      \
    {                                                                                                    \
        const In *in = span->in, *upcoming = span->upcoming;                                             \
        Out *out = span->out;                                                                            \
        bool exclusive = span->exclusive;                                                                \
        bool streams = span->bypasses_cache && (uintptr_t)(out + first) % (LANES(T) * sizeof(Out)) == 0; \
        T##_vector before = T##_everywhere(sum), latest = before, results[STEP], places[STEP];           \
        EACH_VECTOR(k) places[k] = T##_everywhere(T##_zero);                                             \
        for (size_t i = first; i < end; i += STEP * LANES(T)) {                                          \
            T##_vector earlier = latest;                                                                 \
            EACH_VECTOR(k) {                                                                             \
                if (k * LANES(T) * sizeof(In) % CACHE_LINE == 0)                                         \
                    __builtin_prefetch(upcoming + i + k * LANES(T), 0, 2);                               \
                T##_vector values = LOAD(In, T, in + i + k * LANES(T)), sums = T##_sums(values);         \
                places[k] += values;                                                                     \
                results[k] = latest = before + sums;                                                     \
                before += T##_last(sums);                                                                \
            }                                                                                            \
            if (exclusive)                                                                               \
                EACH_VECTOR(k) {                                                                         \
                    T##_vector inclusive = results[k];                                                   \
                    results[k] = T##_delayed(earlier, inclusive);                                        \
                    earlier = inclusive;                                                                 \
                }                                                                                        \
            if (streams)                                                                                 \
                EACH_VECTOR(k) stream_##T##_##Out(out + i + k * LANES(T), results[k]);                   \
            else                                                                                         \
                EACH_VECTOR(k) store_##T##_##Out(out + i + k * LANES(T), results[k]);                    \
        }                                                                                                \
        if (streams)                                                                                     \
            stream_end();                                                                                \
        if (ROUNDS(T) && span->total)                                                                    \
            end_fold_##In##_##T(places, in + end, span->count - end, span->total);                       \
        return latest[LANES(T) - 1];                                                                     \
    }

#define DEFINE_SCAN_SINGLY(In, T, Out)                                                        \
    static T scan_singly_##In##_##T(const struct span *span, size_t first, size_t end, T sum) \
    {                                                                                         \
        for (size_t i = first; i < end; i++) {                                                \
            T earlier = sum;                                                                  \
            sum = sum_##T##_combine(sum, CONVERT(In, T, ((const In *)span->in)[i]));          \
            ((Out *)span->out)[i] = CONVERT(T, Out, span->exclusive ? earlier : sum);         \
        }                                                                                     \
        return sum;                                                                           \
    }

/* Integers may start their vectors where the output is aligned. */
#define DEFINE_SCAN_LOOP(In, T, Out)                                                         \
    static void scan_##In##_##T(const struct span *span, scand_carry *running)               \
    {                                                                                        \
        size_t unaligned = ROUNDS(T) ? 0 : -(uintptr_t)span->out % CACHE_LINE / sizeof(Out); \
        size_t first = min_u64(unaligned, span->count);                                      \
        size_t end = span->count - (span->count - first) % (STEP * LANES(T));                \
        T sum = scan_singly_##In##_##T(span, 0, first, T##_kept(running));                   \
        sum = scan_steps_##In##_##T(span, first, end, sum);                                  \
        T##_keep(running, scan_singly_##In##_##T(span, end, span->count, sum));              \
    }

/* Segments too near the end for a vector to reach past them, from number `j` on. */
#define DEFINE_SEGMENTS_SINGLY(In, T, Out) \
    static void segments_singly_##In##_##T(const struct segment_list *list, size_t j, T start, T empty) \
    { \
        for (; j < list->count; j++) { \
            T sum = start, latest = empty; \
            for (size_t i = list->bounds[j]; i < list->bounds[j + 1]; i++) { \
                sum = sum_##T##_combine(sum, CONVERT(In, T, ((const In *)list->in)[i])); \
                if (list->out) \
                    ((Out *)list->out)[i] = CONVERT(T, Out, list->exclusive ? latest : sum); \
                latest = sum; \
            } \
            if (list->totals) \
                ((Out *)list->totals)[j] = CONVERT(T, Out, latest); \
        } \
    }

/* Each segment starts a vector of its own, so a short one takes no branch that depends on its length. The lanes
 * are then added up for a vector's worth of segments at once. Returns how many it did. */
#define DEFINE_FOLD_SEGMENTS(In, T, Out) \
    TARGET static size_t fold_segments_##In##_##T(const struct segment_list *list, size_t count, T start) \
    { \
        const In *in = list->in, *upcoming = list->upcoming; \
        const uint32_t *bounds = list->bounds; \
        Out *totals = list->totals; \
        T##_vector kept[LANES(T) + 1], padding[LANES(T) + 1], zeros = T##_everywhere(T##_zero); \
        for (size_t n = 0; n <= LANES(T); n++) { \
            kept[n] = T##_first_lanes(n); \
            /* With no init, an empty segment's total is the identity, which is not -0.0. */ \
            padding[n] = n > 0 || list->init->has_value ? T##_padding(kept[n]) : (T##_vector){0}; \
        } \
        count -= count % LANES(T); \
        for (size_t j = 0, i = bounds[0]; j < count; j += LANES(T)) { \
            T##_vector sums[LANES(T)]; \
            __builtin_prefetch(list->upcoming_offsets + j, 0, 2);\
            __builtin_prefetch(upcoming + i, 0, 2); \
            __builtin_prefetch(upcoming + i + CACHE_LINE / sizeof(In), 0, 2); \
            _Pragma("GCC unroll 8") for (size_t k = 0; k < LANES(T); k++) { \
                size_t end = bounds[j + k + 1]; \
                if (__builtin_expect(end - i <= LANES(T), 1)) { \
                    sums[k] = T##_padded(LOAD(In, T, in + i), kept[end - i], padding[end - i]); \
                } else { \
                    T##_vector sum = zeros; \
                    for (; end - i > LANES(T); i += LANES(T)) { \
                        __builtin_prefetch(upcoming + i, 0, 2); \
                        sum += LOAD(In, T, in + i); \
                    } \
                    sums[k] = sum + T##_padded(LOAD(In, T, in + i), kept[end - i], padding[end - i]); \
                } \
                i = end; \
            } \
            store_##T##_##Out(totals + j, start + T##_totals(sums)); \
        } \
        return count; \
    }

/* Here too each segment starts a vector. What that writes past the end, the segments after it overwrite. */
#define DEFINE_SCAN_SEGMENTS(In, T, Out) \
    TARGET ALWAYS_INLINE void scan_each_##In##_##T(const struct segment_list *list, size_t count, T start, T empty, \
                                                   bool exclusive, Out *totals) \
    { \
        const In *in = list->in, *upcoming = list->upcoming; \
        const uint32_t *ends = list->bounds + 1; \
        const uint64_t *upcoming_offsets = list->upcoming_offsets;\
        Out *out = list->out; \
        T##_vector starts = T##_everywhere(start), empties = T##_everywhere(empty); \
        for (size_t j = 0, i = list->bounds[0]; j < count; j++) { \
            size_t end = ends[j]; \
            __builtin_prefetch(upcoming_offsets + j, 0, 2); \
            if (i == end && !totals) \
                continue;\
            T##_vector sums = T##_sums(LOAD(In, T, in + i)), before = starts, latest = starts + sums; \
            __builtin_prefetch(upcoming + i, 0, 2); \
            store_##T##_##Out(out + i, exclusive ? T##_delayed(empties, latest) : latest); \
            while (__builtin_expect(end - i > LANES(T), 0)) { \
                T##_vector earlier = latest; \
                i += LANES(T); \
                before += T##_last(sums); \
                sums = T##_sums(LOAD(In, T, in + i)); \
                latest = before + sums; \
                __builtin_prefetch(upcoming + i, 0, 2); \
                store_##T##_##Out(out + i, exclusive ? T##_delayed(earlier, latest) : latest); \
            } \
            if (totals) { \
                T so_far[LANES(T) + 1]; \
                so_far[0] = empty; \
                store_##T##_##T(so_far + 1, latest); \
                totals[j] = CONVERT(T, Out, so_far[end - i]); \
            } \
            i = end; \
        } \
    } \
    TARGET static void scan_segments_##In##_##T(const struct segment_list *list, size_t count, T start, T empty) \
    { \
        if (list->exclusive || list->totals) \
            scan_each_##In##_##T(list, count, start, empty, list->exclusive, list->totals); \
        else \
            scan_each_##In##_##T(list, count, start, empty, false, NULL); \
    }

#define DEFINE_SEGMENTS_LOOP(In, T) \
    static void segments_##In##_##T(const struct segment_list *list) \
    { \
        T start = T##_kept(list->init), empty = list->init->has_value ? start : 0; \
        size_t done = segments_with_room(list, LANES(T)); \
        if (list->out) \
            scan_segments_##In##_##T(list, done, start, empty); \
        else \
            done = fold_segments_##In##_##T(list, done, start); \
        segments_singly_##In##_##T(list, done, start, empty); \
    }

/* How many segments are followed by that many elements or more. */
static size_t segments_with_room(const struct segment_list *list, size_t room)
{
    size_t low = 0, high = list->count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (list->bounds[middle + 1] + room <= list->bounds[list->count])
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

#define ROW(Type, rows, pitch, r) ((Type *)((char *)(rows) + (int64_t)(r) * (pitch)))

/* A few rows at a time, so that the accumulators are seldom loaded and stored. */
#define DEFINE_ADD_ROWS(In, T, Out) \
    TARGET ALWAYS_INLINE void add_rows_##In##_##T( \
        const struct block *b, size_t first, size_t rows, T *running, bool is_top, bool scans) \
    { \
        const In *in = ROW(In, b->in, b->in_pitch, first); \
        Out *out = scans ? ROW(Out, b->out, b->out_pitch, first) : NULL; \
        size_t i = 0; \
        for (; i + LANES(T) <= b->width; i += LANES(T)) { \
            T##_vector sum = is_top ? T##_everywhere(T##_zero) : widen_##T##_##T(running + i); \
            T##_vector earlier = is_top ? (T##_vector){0} : sum; \
            _Pragma("GCC unroll 4") for (size_t r = 0; r < rows; r++, earlier = sum) { \
                sum += LOAD(In, T, ROW(In, in, b->in_pitch, r) + i); \
                if (scans) \
                    store_##T##_##Out(ROW(Out, out, b->out_pitch, r) + i, b->exclusive ? earlier : sum); \
            } \
            store_##T##_##T(running + i, sum); \
        } \
        for (; i < b->width; i++) { \
            T sum = is_top ? T##_zero : running[i], earlier = is_top ? 0 : sum; \
            for (size_t r = 0; r < rows; r++, earlier = sum) { \
                sum = sum_##T##_combine(sum, CONVERT(In, T, ROW(In, in, b->in_pitch, r)[i])); \
                if (scans) \
                    ROW(Out, out, b->out_pitch, r)[i] = CONVERT(T, Out, b->exclusive ? earlier : sum); \
            } \
            running[i] = sum; \
        } \
    }

#define DEFINE_COLUMNS_LOOP(In, T) \
    TARGET static void columns_##In##_##T(const struct block *block) \
    { \
        const struct block b = *block; \
        for (size_t slab = 0; slab < b.slabs; slab++) \
            for (size_t r = 0; r < b.rows; r += BLOCK_ROW_GROUP) { \
                T *running = (T *)b.running + slab * b.width; \
                size_t first = slab * b.rows + r, rows = min_u64(BLOCK_ROW_GROUP, b.rows - r); \
                bool is_top = r == 0 && !b.has_value; \
                if (is_top || rows < BLOCK_ROW_GROUP) \
                    add_rows_##In##_##T(&b, first, rows, running, is_top, b.out); \
                else if (b.out) \
                    add_rows_##In##_##T(&b, first, BLOCK_ROW_GROUP, running, false, true); \
                else \
                    add_rows_##In##_##T(&b, first, BLOCK_ROW_GROUP, running, false, false); \
            } \
    }

#define DEFINE_RUNNING_SUM(T)                                \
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

#define SUMS(X)                      \
    X(b8,  BOOL, u32, U32, u32, U32) \
    X(u8,  U8,   u32, U32, u32, U32) \
    X(u32, U32,  u32, U32, u32, U32) \
    X(b8,  BOOL, u64, U64, u64, U64) \
    X(u8,  U8,   u64, U64, u64, U64) \
    X(i32, I32,  u64, U64, u64, U64) \
    X(u64, U64,  u64, U64, u64, U64) \
    X(f32, F32,  f64, F64, f32, F32) \
    X(f64, F64,  f64, F64, f64, F64)
/* clang-format on */

#define DEFINE_SUM(In, IN, T, ACC, Out, OUT) \
    DEFINE_FOLD_LOOP(In, T)                  \
    DEFINE_SCAN_STEPS(In, T, Out)            \
    DEFINE_SCAN_SINGLY(In, T, Out)           \
    DEFINE_SCAN_LOOP(In, T, Out)             \
    DEFINE_SEGMENTS_SINGLY(In, T, Out)       \
    DEFINE_FOLD_SEGMENTS(In, T, Out)         \
    DEFINE_SCAN_SEGMENTS(In, T, Out)         \
    DEFINE_SEGMENTS_LOOP(In, T)              \
    DEFINE_ADD_ROWS(In, T, Out)              \
    DEFINE_COLUMNS_LOOP(In, T)
SUMS(DEFINE_SUM)

#define SUM_ROW(In, IN, T, ACC, Out, OUT)    \
    {FOLD_sum,                               \
     {SCAND_##IN, SCAND_##ACC, SCAND_##OUT}, \
     {fold_##In##_##T, scan_##In##_##T, segments_##In##_##T, columns_##In##_##T, ROUNDS(T)}},
const struct vector_loops LOOPS[] = {SUMS(SUM_ROW){0}};
