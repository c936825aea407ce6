#include "daemon/engine/cpu/copies.h"

#include <string.h>

#include "common/copy.h"
#include "common/util.h"
#include "daemon/engine/cpu/loops.h"

/* Steps are in elements. Where they are constants, the compiler can vectorise the loop. */
#define COPY_EACH(in_step, out_step)    \
    for (int64_t i = 0; i < count; i++) \
    out[i * (out_step)] = in[i * (in_step)]

#define DEFINE_COPY(T)                                                                                   \
    typedef T unaligned_##T __attribute__((aligned(1), may_alias));                                      \
    static void copy_##T(const unaligned_##T *restrict in, int64_t in_step, unaligned_##T *restrict out, \
                         int64_t out_step, int64_t count)                                                \
    {                                                                                                    \
        if (in_step == 1 && out_step == 1)                                                               \
            memcpy(out, in, (size_t)count * sizeof(T));                                                  \
        else if (in_step == -1 && out_step == 1)                                                         \
            COPY_EACH(-1, 1);                                                                            \
        else if (in_step == 1 && out_step == -1)                                                         \
            COPY_EACH(1, -1);                                                                            \
        else if (in_step == 0 && out_step == 1)                                                          \
            COPY_EACH(0, 1);                                                                             \
        else                                                                                             \
            COPY_EACH(in_step, out_step);                                                                \
    }
DEFINE_COPY(u8)
DEFINE_COPY(u16)
DEFINE_COPY(u32)
DEFINE_COPY(u64)

ALWAYS_INLINE void copy_each(const uint8_t *in, int64_t in_stride, uint8_t *out, int64_t out_stride,
                             int64_t count, size_t size)
{
    for (int64_t i = 0; i < count; i++)
        memcpy(out + i * out_stride, in + i * in_stride, size);
}

void copy_strided(const void *in, int64_t in_stride, void *out, int64_t out_stride, size_t size, size_t count)
{
    int64_t n = (int64_t)count, in_step = in_stride / (int64_t)size, out_step = out_stride / (int64_t)size;
    bool has_whole_steps = in_stride % (int64_t)size == 0 && out_stride % (int64_t)size == 0;
    switch (has_whole_steps ? size : 0) {
    case sizeof(u8):
        copy_u8(in, in_step, out, out_step, n);
        break;
    case sizeof(u16):
        copy_u16(in, in_step, out, out_step, n);
        break;
    case sizeof(u32):
        copy_u32(in, in_step, out, out_step, n);
        break;
    case sizeof(u64):
        copy_u64(in, in_step, out, out_step, n);
        break;
    default:
        WITH_SIZE(size, copy_each, in, in_stride, out, out_stride, n);
    }
}

ALWAYS_INLINE uint64_t read_once(const volatile void *entry, size_t size)
{
    return size == sizeof(u32) ? *(const volatile u32 *)entry : *(const volatile u64 *)entry;
}

ALWAYS_INLINE size_t look_up_each(struct lookup *lookup, uint8_t *theirs, int64_t their_stride, uint8_t *ours,
                                  int64_t our_stride, size_t count, bool gathers, size_t entry_size,
                                  size_t size)
{
    const struct lookup own = *lookup;
#pragma GCC unroll 4
    for (int64_t i = 0; i < (int64_t)count; i++) {
        uint64_t entry = read_once(own.entries + i * own.entry_stride, entry_size);
        if (entry >= own.limit) {
            lookup->refused = entry;
            return (size_t)i;
        }
        uint8_t *their = theirs + (i * their_stride + (int64_t)entry * own.stride),
                *our = ours + i * our_stride;
        memcpy(gathers ? our : their, gathers ? their : our, size);
    }
    return count;
}

/* The shorter the loop, the more of its cache misses overlap, so the usual gather has one without choices. */
ALWAYS_INLINE size_t look_up(struct lookup *lookup, uint8_t *theirs, int64_t their_stride, uint8_t *ours,
                             int64_t our_stride, size_t count, size_t size)
{
    if (!lookup->gathers || their_stride != 0 || our_stride != (int64_t)size)
        return look_up_each(lookup, theirs, their_stride, ours, our_stride, count, lookup->gathers,
                            lookup->entry_size, size);
    return lookup->entry_size == sizeof(u32)
               ? look_up_each(lookup, theirs, 0, ours, (int64_t)size, count, true, sizeof(u32), size)
               : look_up_each(lookup, theirs, 0, ours, (int64_t)size, count, true, sizeof(u64), size);
}

size_t copy_indexed(struct lookup *lookup, uint8_t *theirs, int64_t their_stride, uint8_t *ours,
                    int64_t our_stride, size_t size, size_t count)
{
    if (lookup->entry_stride != 0)
        return WITH_SIZE(size, look_up, lookup, theirs, their_stride, ours, our_stride, count);

    /* A whole row has one entry. */
    uint64_t entry = lookup->refused = read_once(lookup->entries, lookup->entry_size);
    if (entry >= lookup->limit)
        return 0;
    theirs += (int64_t)entry * lookup->stride;
    if (lookup->gathers)
        copy_strided(theirs, their_stride, ours, our_stride, size, count);
    else
        copy_strided(ours, our_stride, theirs, their_stride, size, count);
    return count;
}

ALWAYS_INLINE void copy_each_last(const uint8_t *in, const uint32_t *ends, uint8_t *out, size_t count,
                                  size_t size)
{
    /* Among sparse elements, most of what was fetched ahead would be wasted. */
    bool is_dense = count > 0 && ends[count - 1] / 4 < count;
    size_t i = 0, together = divide_up(CACHE_LINE, size);
    for (; is_dense && count - i >= together; i += together) {
        __builtin_prefetch(in + (size_t)ends[i] * size + FETCHED_AHEAD, 0, 2);
        __builtin_prefetch(out + i * size + FETCHED_AHEAD, 1);
#pragma GCC unroll 8
        for (size_t k = i; k < i + together; k++)
            memcpy(out + k * size, in + (ends[k] - 1ULL) * size, size);
    }
#pragma GCC unroll 4
    for (; i < count; i++)
        memcpy(out + i * size, in + (ends[i] - 1ULL) * size, size);
}

void copy_lasts(const void *in, const uint32_t *ends, void *out, size_t size, size_t count)
{
    WITH_SIZE(size, copy_each_last, in, ends, out, count);
}

ALWAYS_INLINE void copy_each_total(const uint8_t *in, const uint32_t *bounds, const void *empty,
                                   uint8_t *restrict out, size_t count, size_t size)
{
#pragma GCC unroll 4
    for (size_t j = 0, first = bounds[0]; j < count; j++) {
        size_t end = bounds[j + 1];
        memcpy(out + j * size, choose(end > bounds[j], in + (ptrdiff_t)((end - first - 1) * size), empty),
               size);
    }
}

void copy_totals(const void *in, const uint32_t *bounds, const void *empty, void *out, size_t size,
                 size_t count)
{
    WITH_SIZE(size, copy_each_total, in, bounds, empty, out, count);
}

/* Every segment gets a first burst, which later ones overwrite, so short ones have no branch to mispredict.
 * Returns how many it has done, since it must stop short of the last end. */
#define DEFINE_BURSTS(T)                                                                                   \
    static size_t repeat_##T(const unaligned_##T *in, const uint32_t *ends, unaligned_##T *out,            \
                             size_t count)                                                                 \
    {                                                                                                      \
        typedef T half_burst __attribute__((vector_size(16), aligned(1), may_alias));                      \
        enum { BURST = 2 * sizeof(half_burst) / sizeof(T) };                                               \
        size_t j = 0;                                                                                      \
        for (size_t at = 0, last = ends[count - 1], end; (end = ends[j]) + BURST <= last; j++, at = end) { \
            half_burst copies = (half_burst){0} + in[j];                                                   \
            do {                                                                                           \
                __builtin_prefetch((char *)(out + at) + FETCHED_AHEAD, 1);                                 \
                ((half_burst *)(out + at))[0] = ((half_burst *)(out + at))[1] = copies;                    \
            } while ((at += BURST) < end);                                                                 \
        }                                                                                                  \
        return j;                                                                                          \
    }
DEFINE_BURSTS(u8)
DEFINE_BURSTS(u16)
DEFINE_BURSTS(u32)
DEFINE_BURSTS(u64)

ALWAYS_INLINE void repeat_each(const uint8_t *restrict in, const uint32_t *ends, uint8_t *restrict out,
                               size_t j, size_t count, size_t size)
{
    for (size_t at = j ? ends[j - 1] : 0; j < count; j++)
        for (size_t end = ends[j]; at < end; at++)
            memcpy(out + at * size, in + j * size, size);
}

void copy_repeating(const void *restrict in, const uint32_t *ends, void *restrict out, size_t size,
                    size_t count)
{
    size_t done = size == sizeof(u8)    ? repeat_u8(in, ends, out, count)
                  : size == sizeof(u16) ? repeat_u16(in, ends, out, count)
                  : size == sizeof(u32) ? repeat_u32(in, ends, out, count)
                  : size == sizeof(u64) ? repeat_u64(in, ends, out, count)
                                        : 0;
    WITH_SIZE(size, repeat_each, in, ends, out, done, count);
}

ALWAYS_INLINE void fill_each(const uint8_t *flags, const uint8_t *filler, uint8_t *out, size_t count,
                             size_t size)
{
    for (size_t i = 0; i < count; i++)
        if (flags[i])
            memcpy(out + i * size, filler, size);
}

void fill_where_flagged(const uint8_t *flags, const void *filler, void *out, size_t size, size_t count)
{
    WITH_SIZE(size, fill_each, flags, filler, out, count);
}

#define FILL_CASE(T, NAME, unused)                            \
    case SCAND_##NAME:                                        \
        for (size_t i = 0; i < count; i++)                    \
            if (IS_NAN(T, ((const T *)tested)[i]))            \
                memcpy((char *)out + i * size, filler, size); \
        break;

void fill_where_nan(uint32_t type, const void *tested, const void *filler, void *out, size_t size,
                    size_t count)
{
    switch (type) {
        FLOAT_TYPES(FILL_CASE, )
        COMPLEX_TYPES(FILL_CASE, )
    }
}
