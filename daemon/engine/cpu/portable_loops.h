/* The loops that any built-in fold has, in plain C, for loops.c to define on each type. They keep operands in
 * order, and never fold in an identity. */
#include <string.h>

#include "daemon/engine/cpu/copies.h"
#include "daemon/engine/cpu/loops.h"

#define CARRIED(m) (((struct m##_carried *)running->accumulator)->value)

/* `m` names a monoid, as in sum_f32, and `step(a, b)` is its combine. */
#define DEFINE_SEGMENTS_LOOP(m, step)                                              \
    static void m##_segments(NO_CONTEXT, const struct segment_list *list)          \
    {                                                                              \
        const scand_carry *running = list->init;                                   \
        const m##_acc *in = list->in, *starts = list->starts,                      \
                      init = running->has_value ? CARRIED(m) : m##_identity();     \
        m##_acc *out = list->out, *totals = list->totals;                          \
        const uint32_t *bounds = list->bounds;                                     \
        bool has_init = running->has_value || starts, exclusive = list->exclusive; \
        for (size_t j = 0, count = list->count, i = bounds[0]; j < count; j++) {   \
            size_t end = bounds[j + 1];                                            \
            m##_acc acc = starts ? starts[j] : init;                               \
            if (!has_init && i < end) {                                            \
                acc = in[i];                                                       \
                if (out)                                                           \
                    out[i] = exclusive ? init : acc;                               \
                i++;                                                               \
            }                                                                      \
            for (; i < end; i++) {                                                 \
                m##_acc before = acc;                                              \
                acc = step(acc, in[i]);                                            \
                if (out)                                                           \
                    out[i] = exclusive ? before : acc;                             \
            }                                                                      \
            if (totals)                                                            \
                totals[j] = acc;                                                   \
        }                                                                          \
    }

/* Columns have nothing to do with each other, even in place. */
#ifdef __clang__
#define INDEPENDENT
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

/* A reduce sends its rows of results to the accumulators, where they are going anyway. */
#define DEFINE_COLUMNS_LOOP(m)                                                                      \
    static void m##_columns(NO_CONTEXT, const struct block *block)                                  \
    {                                                                                               \
        struct block b = *block;                                                                    \
        bool exclusive = b.exclusive && b.out;                                                      \
        m##_acc *running = b.running;                                                               \
        for (int64_t slab = 0, row = 0; slab < (int64_t)b.slabs; slab++, running += b.width)        \
            for (size_t r = 0; r < b.rows; r++, row++) {                                            \
                const m##_acc *in = (const void *)((const char *)b.in + row * b.in_pitch);          \
                m##_acc *out = b.out ? (void *)((char *)b.out + row * b.out_pitch) : running;       \
                if (r == 0 && !b.has_value) {                                                       \
                    m##_acc identity = m##_identity();                                              \
                    start_row(running, in, out, exclusive ? &identity : NULL, sizeof *in, b.width); \
                    continue;                                                                       \
                }                                                                                   \
                INDEPENDENT for (size_t i = 0; i < b.width; i++)                                    \
                {                                                                                   \
                    m##_acc before = running[i], after = m##_combine(before, in[i]);                \
                    running[i] = after;                                                             \
                    out[i] = exclusive ? before : after;                                            \
                }                                                                                   \
            }                                                                                       \
    }

#define DEFINE_ROW_PAIRS_LOOP(m)                                                         \
    static void m##_combine_rows(NO_CONTEXT, const struct row_pairs *pairs)              \
    {                                                                                    \
        const struct row_pairs p = *pairs;                                               \
        for (size_t first = 0; first < p.rows * p.width; first += p.width) {             \
            const m##_acc *earlier = (const m##_acc *)p.earlier + (p.scans ? first : 0); \
            INDEPENDENT for (size_t i = 0; i < p.width; i++)                             \
            {                                                                            \
                m##_acc later = ((const m##_acc *)p.later)[first + i],                   \
                        both = m##_combine(earlier[i], later);                           \
                ((m##_acc *)p.out)[first + i] = p.afresh[first + i] ? later : both;      \
            }                                                                            \
        }                                                                                \
    }

enum { SPARE_ENTRIES = 4 };

#define DEFINE_TALLY_LOOP(m, step)                                                            \
    static void m##_tally(const struct tally *tally)                                          \
    {                                                                                         \
        const struct tally t = *tally;                                                        \
        const m##_acc *in = t.in;                                                             \
        m##_acc *table = t.table, spares[2][SPARE_ENTRIES];                                   \
        for (size_t k = 0; k < SPARE_ENTRIES; k++)                                            \
            spares[0][k] = spares[1][k] = m##_identity();                                     \
        size_t i = 0;                                                                         \
        for (; i + SPARE_ENTRIES <= t.count; i += SPARE_ENTRIES) {                            \
            __builtin_prefetch(t.upcoming[0] + i * t.upcoming_sizes[0], 0, 2);                \
            __builtin_prefetch(t.upcoming[1] + i * t.upcoming_sizes[1], 0, 2);                \
            _Pragma("GCC unroll 4") for (size_t k = 0; k < SPARE_ENTRIES; k++)                \
            {                                                                                 \
                u32 digit = t.digits[i + k];                                                  \
                m##_acc *entry = choose(digit == t.popular[0], spares[0] + k, table + digit); \
                entry = choose(digit == t.popular[1], spares[1] + k, entry);                  \
                *entry = step(*entry, in[i + k]);                                             \
            }                                                                                 \
        }                                                                                     \
        for (; i < t.count; i++)                                                              \
            table[t.digits[i]] = step(table[t.digits[i]], in[i]);                             \
        for (size_t p = 0; p < 2; p++)                                                        \
            for (size_t k = 0; k < SPARE_ENTRIES; k++)                                        \
                table[t.popular[p]] = step(table[t.popular[p]], spares[p][k]);                \
    }

/* The top row, where there is no init. Its results are `filler`, or without one the row itself. */
OUT_OF_LINE void start_row(void *running, const void *in, void *out, const void *filler, size_t size,
                           size_t width)
{
    memcpy(running, in, width * size);
    if (filler)
        copy_strided(filler, 0, out, (int64_t)size, size, width);
    else if (out != running)
        memcpy(out, running, width * size);
}

#define DEFINE_ALL_BUT_SCAN(m, step)                                                         \
    static void m##_put_identity(NO_CONTEXT, void *accumulator)                              \
    {                                                                                        \
        m##_acc identity = m##_identity();                                                   \
        memcpy(accumulator, &identity, sizeof identity);                                     \
    }                                                                                        \
    struct __attribute__((may_alias)) m##_carried {                                          \
        m##_acc value;                                                                       \
    };                                                                                       \
    static void m##_fold(NO_CONTEXT, const void *values, size_t count, scand_carry *running) \
    {                                                                                        \
        const m##_acc *in = values;                                                          \
        m##_acc acc = running->has_value ? CARRIED(m) : in[0];                               \
        for (size_t i = !running->has_value; i < count; i++)                                 \
            acc = step(acc, in[i]);                                                          \
        CARRIED(m) = acc;                                                                    \
        running->has_value = 1;                                                              \
    }                                                                                        \
    DEFINE_SEGMENTS_LOOP(m, step)                                                            \
    DEFINE_COLUMNS_LOOP(m)                                                                   \
    DEFINE_ROW_PAIRS_LOOP(m)                                                                 \
    DEFINE_TALLY_LOOP(m, step)

#define DEFINE_SERIAL_LOOPS(m, step)                                                   \
    DEFINE_ALL_BUT_SCAN(m, step)                                                       \
    static void m##_scan(NO_CONTEXT, const struct stretch *span, scand_carry *running) \
    {                                                                                  \
        const m##_acc *in = span->in;                                                  \
        m##_acc *out = span->out, acc = running->has_value ? CARRIED(m) : in[0];       \
        size_t count = span->count;                                                    \
        bool exclusive = span->exclusive;                                              \
        if (!running->has_value)                                                       \
            out[0] = acc;                                                              \
        for (size_t i = !running->has_value; i < count; i++) {                         \
            m##_acc before = acc;                                                      \
            acc = step(acc, in[i]);                                                    \
            out[i] = exclusive ? before : acc;                                         \
        }                                                                              \
        CARRIED(m) = acc;                                                              \
        running->has_value = 1;                                                        \
    }
