/* The monoid of every built-in fold on every type: portable_loops.h, and what a fold does in its own way. */
#include "daemon/engine/cpu/portable_loops.h"

/* A monoid that runs on the loops of `m`, with any other fields. */
#define DEFINE_MONOID(name, m, fold, ...)                                  \
    static const struct monoid name##_monoid = {                           \
        .size = sizeof(m##_acc),                                           \
        .identity = m##_put_identity,                                      \
        .loops = {fold, m##_scan, m##_segments, m##_columns, NULL, false}, \
        .combine_rows = m##_combine_rows,                                  \
        .tally = m##_tally,                                                \
        __VA_ARGS__};

/* ---- Integers: exact, and the compiler vectorises their folds ---- */

#define DEFINE_EXACT(T, NAME, f)                    \
    DEFINE_SERIAL_LOOPS(f##_##T, f##_##T##_combine) \
    DEFINE_MONOID(f##_##T, f##_##T, f##_##T##_fold, .is_exact = true)

INTEGER_TYPES(DEFINE_EXACT, sum)
INTEGER_TYPES(DEFINE_EXACT, prod)
INTEGER_TYPES(DEFINE_EXACT, min)
INTEGER_TYPES(DEFINE_EXACT, max)
INTEGER_TYPES(DEFINE_EXACT, bit_and)
INTEGER_TYPES(DEFINE_EXACT, bit_or)
INTEGER_TYPES(DEFINE_EXACT, bit_xor)
POSITION_TYPES(DEFINE_EXACT, latest)

/* ---- Folds that round. Each step waits for the last, so four quarters are folded side by side. ---- */

#define DEFINE_QUARTERED_FOLD(m)                                                            \
    static void m##_fold_quarters(struct context context, const void *values, size_t count, \
                                  scand_carry *running)                                     \
    {                                                                                       \
        const m##_acc *in = values;                                                         \
        size_t quarter = count / 4;                                                         \
        if (quarter > 0) {                                                                  \
            m##_acc a = in[0], b = in[quarter], c = in[2 * quarter], d = in[3 * quarter];   \
            for (size_t i = 1; i < quarter; i++) {                                          \
                a = m##_combine(a, in[i]);                                                  \
                b = m##_combine(b, in[quarter + i]);                                        \
                c = m##_combine(c, in[2 * quarter + i]);                                    \
                d = m##_combine(d, in[3 * quarter + i]);                                    \
            }                                                                               \
            m##_fold(context, (m##_acc[]){a, b, c, d}, 4, running);                         \
        }                                                                                   \
        if (count % 4 > 0)                                                                  \
            m##_fold(context, in + 4 * quarter, count % 4, running);                        \
    }

#define DEFINE_NESTED_LOOPS(m, T)                                                                         \
    static T m##_kept(const scand_carry *running)                                                         \
    {                                                                                                     \
        return running->has_value ? CARRIED(m) : m##_neutral();                                           \
    }                                                                                                     \
    static void m##_keep(scand_carry *running, T sum)                                                     \
    {                                                                                                     \
        CARRIED(m) = sum;                                                                                 \
        running->has_value = 1;                                                                           \
    }                                                                                                     \
    static void m##_fold_nested(struct context context, const void *in, size_t count, scand_carry *total) \
    {                                                                                                     \
        m##_fold(context, in, count, total);                                                              \
        m##_keep(total, T##_settle(m##_kept(total)));                                                     \
    }                                                                                                     \
    static void m##_scan_nested(NO_CONTEXT, const struct stretch *span, scand_carry *running)             \
    {                                                                                                     \
        const T *in = span->in, start = m##_kept(span->start), earlier = m##_kept(running);               \
        T *out = span->out, own = m##_neutral(), result = m##_combine(start, earlier);                    \
        bool exclusive = span->exclusive;                                                                 \
        for (size_t i = 0, count = span->count; i < count; i++) {                                         \
            T before = result;                                                                            \
            own = m##_combine(own, in[i]);                                                                \
            result = m##_combine(start, m##_combine(earlier, own));                                       \
            out[i] = exclusive ? before : result;                                                         \
        }                                                                                                 \
        m##_keep(running, result);                                                                        \
        if (span->total)                                                                                  \
            m##_keep(span->total, T##_settle(own));                                                       \
    }                                                                                                     \
    static void m##_columns_nested(struct context context, const struct block *block)                     \
    {                                                                                                     \
        const struct block b = *block;                                                                    \
        T *running = b.running, *own = b.own;                                                             \
        if (!own)                                                                                         \
            m##_columns(context, block);                                                                  \
        for (int64_t r = 0, rows = own ? (int64_t)b.rows : 0; r < rows; r++) {                            \
            const T *in = (const void *)((const char *)b.in + r * b.in_pitch);                            \
            T *out = (void *)((char *)b.out + r * b.out_pitch);                                           \
            for (size_t i = 0; i < b.width; i++) {                                                        \
                T before = r > 0 ? own[i] : m##_neutral();                                                \
                own[i] = m##_combine(before, in[i]);                                                      \
                T result = m##_combine(running[i], own[i]);                                               \
                out[i] = b.exclusive ? m##_combine(running[i], before) : result;                          \
                running[i] = r + 1 < rows ? running[i] : result;                                          \
            }                                                                                             \
        }                                                                                                 \
    }

/* Sums commute, so theirs keeps one for each place in four short vectors, which the compiler then uses. */
#define DEFINE_PLACED_FOLD(m)                                                                            \
    static void m##_fold_places(struct context context, const void *values, size_t count,                \
                                scand_carry *running)                                                    \
    {                                                                                                    \
        enum { WIDTH = 16 / sizeof(m##_acc), PLACES = 4 * WIDTH };                                       \
        const m##_acc *in = values, *end = in + (count - count % PLACES);                                \
        if (in < end) {                                                                                  \
            m##_acc places[PLACES];                                                                      \
            memcpy(places, in, sizeof places);                                                           \
            while ((in += PLACES) < end)                                                                 \
                for (size_t k = 0; k < WIDTH; k++) {                                                     \
                    places[k] = m##_combine(places[k], in[k]);                                           \
                    places[k + WIDTH] = m##_combine(places[k + WIDTH], in[k + WIDTH]);                   \
                    places[k + 2UL * WIDTH] = m##_combine(places[k + 2UL * WIDTH], in[k + 2UL * WIDTH]); \
                    places[k + 3UL * WIDTH] = m##_combine(places[k + 3UL * WIDTH], in[k + 3UL * WIDTH]); \
                }                                                                                        \
            m##_fold(context, places, PLACES, running);                                                  \
        }                                                                                                \
        if (count % PLACES > 0)                                                                          \
            m##_fold(context, end, count % PLACES, running);                                             \
    }

#define DEFINE_FLOAT_SUM(T, NAME, unused)                                                                  \
    DEFINE_ALL_BUT_SCAN(sum_##T, sum_##T##_combine)                                                        \
    DEFINE_PLACED_FOLD(sum_##T)                                                                            \
    DEFINE_NESTED_LOOPS(sum_##T, T)                                                                        \
    static const struct monoid sum_##T##_monoid = {.size = sizeof(T),                                      \
                                                   .identity = sum_##T##_put_identity,                     \
                                                   .loops = {sum_##T##_fold_places, sum_##T##_scan_nested, \
                                                             sum_##T##_segments, sum_##T##_columns_nested, \
                                                             sum_##T##_fold_nested, true},                 \
                                                   .combine_rows = sum_##T##_combine_rows,                 \
                                                   .tally = sum_##T##_tally};

FLOAT_TYPES(DEFINE_FLOAT_SUM, )
COMPLEX_TYPES(DEFINE_FLOAT_SUM, )

/* Once lifted, each of these is one fold on all real types, and one on both complex ones. */
#define DEFINE_SHARED_LOOPS(m) DEFINE_SERIAL_LOOPS(m, m##_combine) DEFINE_QUARTERED_FOLD(m)
DEFINE_SHARED_LOOPS(prod_f64)
DEFINE_SHARED_LOOPS(prod_c128)
DEFINE_SHARED_LOOPS(mean_f64)
DEFINE_SHARED_LOOPS(mean_c128)
DEFINE_SHARED_LOOPS(logsumexp_f64)

#define DEFINE_LIFTED(own, T, m, ...)                                                \
    static void own##_lift_all(NO_CONTEXT, const void *in, void *out, size_t count,  \
                               const struct indexes *indexes)                        \
    {                                                                                \
        (void)indexes;                                                               \
        for (size_t i = 0; i < count; i++)                                           \
            ((m##_acc *)out)[i] = own##_lift(((const T *)in)[i], 0);                 \
    }                                                                                \
    static void own##_lower_all(NO_CONTEXT, const void *in, void *out, size_t count) \
    {                                                                                \
        for (size_t i = 0; i < count; i++)                                           \
            ((T *)out)[i] = own##_lower(((const m##_acc *)in)[i]);                   \
    }                                                                                \
    DEFINE_MONOID(own, m, __VA_ARGS__, .lift = own##_lift_all, .lower = own##_lower_all)
#define DEFINE_PRODUCT_AND_MEAN(T, NAME, M)                        \
    DEFINE_LIFTED(prod_##T, T, prod_##M, prod_##M##_fold_quarters) \
    DEFINE_LIFTED(mean_##T, T, mean_##M, mean_##M##_fold_quarters)

FLOAT_TYPES(DEFINE_PRODUCT_AND_MEAN, f64)
COMPLEX_TYPES(DEFINE_PRODUCT_AND_MEAN, c128)

#define DEFINE_LOGSUMEXP_MONOID(T, NAME, unused) \
    DEFINE_LIFTED(logsumexp_##T, T, logsumexp_f64, logsumexp_f64_fold_quarters)
FLOAT_TYPES(DEFINE_LOGSUMEXP_MONOID, )

/* ---- Exact sums and means. How they round at the end is nothing to their loops. ---- */

#define DEFINE_EXACT_MONOIDS(T, NAME, f)                                 \
    DEFINE_SERIAL_LOOPS(f##_##T, f##_##T##_combine)                      \
    DEFINE_LIFTED(f##_##T, T, f##_##T, f##_##T##_fold, .is_exact = true) \
    DEFINE_LIFTED(f##_odd_##T, T, f##_##T, f##_##T##_fold, .is_exact = true)

WIDEST_TYPES(DEFINE_EXACT_MONOIDS, exact_sum)
WIDEST_TYPES(DEFINE_EXACT_MONOIDS, exact_mean)
_Static_assert(sizeof(exact_mean_c128_acc) <= sizeof(scand_carry){0}.accumulator, "the widest fits a carry");

/* ---- Folds that choose. The leader seldom changes, so a branch that is easy to predict settles most steps,
 * and leaves ties and NaNs to combine. ---- */

#define DEFINE_STEP(m, still_leads)                                      \
    static inline m##_acc m##_step(m##_acc a, m##_acc b)                 \
    {                                                                    \
        return __builtin_expect(still_leads, 1) ? a : m##_combine(a, b); \
    }
#define DEFINE_EXTREME(f, T, beats)                     \
    DEFINE_STEP(f##_##T, WIDEN(T, a) beats WIDEN(T, b)) \
    DEFINE_SERIAL_LOOPS(f##_##T, f##_##T##_step)        \
    DEFINE_MONOID(f##_##T, f##_##T, f##_##T##_fold, .is_exact = true)
#define DEFINE_EXTREMES(T, NAME, unused) DEFINE_EXTREME(min, T, <) DEFINE_EXTREME(max, T, >)

FLOAT_TYPES(DEFINE_EXTREMES, )

/* Once lifted, argmin and argmax are one fold on every type, so all share the loops of one of them. */
DEFINE_STEP(argmin_u64, a.rank < b.rank)
DEFINE_SERIAL_LOOPS(argmin_u64, argmin_u64_step)

static void lower_positions(NO_CONTEXT, const void *in, void *out, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ((i64 *)out)[i] = argmin_u64_lower(((const ranked *)in)[i]);
}

#define DEFINE_POSITIONS(T, NAME, f)                                                                  \
    static void f##_##T##_lift_all(NO_CONTEXT, const void *in, void *out, size_t count,               \
                                   const struct indexes *indexes)                                     \
    {                                                                                                 \
        const uint64_t *each = indexes->each;                                                         \
        uint64_t index = indexes->first, step = (uint64_t)indexes->step;                              \
        if (each)                                                                                     \
            for (size_t i = 0; i < count; i++)                                                        \
                ((ranked *)out)[i] = f##_##T##_lift(((const T *)in)[i], each[i]);                     \
        else                                                                                          \
            for (size_t i = 0; i < count; i++, index += step)                                         \
                ((ranked *)out)[i] = f##_##T##_lift(((const T *)in)[i], index);                       \
    }                                                                                                 \
    DEFINE_MONOID(f##_##T, argmin_u64, argmin_u64_fold, .is_exact = true, .lift = f##_##T##_lift_all, \
                  .lower = lower_positions)

REAL_TYPES(DEFINE_POSITIONS, argmin)
REAL_TYPES(DEFINE_POSITIONS, argmax)

/* ---- All of them. A fold that is added to FOLDS and not above fails to compile here. ---- */

#define MONOID(T, NAME, f) [SCAND_##NAME] = &f##_##T##_monoid,
#define MONOIDS(f, TYPES) [FOLD_##f] = {TYPES(MONOID, f)},
static const struct monoid *const monoids[FOLD_LIMIT][TYPE_LIMIT] = {FOLDS(MONOIDS)};

const struct monoid *monoid_of(enum fold fold, uint32_t type)
{
    return monoids[fold][type];
}
