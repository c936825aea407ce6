/* A struct end_loops, in plain C for the compiler to vectorise. A file defines TARGET, the attribute of their
 * instruction set, and END_LOOPS, the name of their table, and then includes this one. */
#include <pthread.h>
#include <string.h>

#include "common/copy.h"
#include "common/util.h"
#include "daemon/engine/cpu/loops.h"

/* ---- Marks. A flag is a byte: 1 if a segment ends after that element, or else 0. ---- */

struct masks {
    u64 earlier[2], later[2];
};

static inline struct masks masks_of(const struct segments *segments)
{
    return (struct masks){{segments->earlier_mask[0], segments->earlier_mask[1]},
                          {segments->later_mask[0], segments->later_mask[1]}};
}

#define DEFINE_FLAGGING(T)                                                                              \
    typedef T unaligned_##T __attribute__((aligned(1), may_alias));                                     \
    ALWAYS_INLINE void flag_##T(const struct masks *masks, const void *first, size_t distance,          \
                                u8 *restrict flags, size_t count)                                       \
    {                                                                                                   \
        const unaligned_##T *marks = first;                                                             \
        for (size_t i = 0; i < count; i++)                                                              \
            flags[i] = (marks[i] & (T)masks->earlier[0]) != (marks[i + distance] & (T)masks->later[0]); \
    }
DEFINE_FLAGGING(u8)
DEFINE_FLAGGING(u16)
DEFINE_FLAGGING(u32)
DEFINE_FLAGGING(u64)

ALWAYS_INLINE void flag_pairs(const struct masks *masks, const unaligned_u64 *marks, size_t distance,
                              u8 *restrict flags, size_t count)
{
    for (size_t i = 0; i < count; i++, marks += 2)
        flags[i] = (marks[0] & masks->earlier[0]) != (marks[2 * distance] & masks->later[0]) ||
                   (marks[1] & masks->earlier[1]) != (marks[2 * distance + 1] & masks->later[1]);
}

ALWAYS_INLINE void flag_changes(const struct masks *masks, const void *marks, size_t size, size_t distance,
                                u8 *flags, size_t count)
{
    if (size == sizeof(u8))
        flag_u8(masks, marks, distance, flags, count);
    else if (size == sizeof(u16))
        flag_u16(masks, marks, distance, flags, count);
    else if (size == sizeof(u32))
        flag_u32(masks, marks, distance, flags, count);
    else if (size == sizeof(u64))
        flag_u64(masks, marks, distance, flags, count);
    else
        flag_pairs(masks, marks, distance, flags, count);
}

TARGET static void flag_marks(const struct segments *segments, const void *marks, size_t size,
                              size_t distance, size_t count, u8 *restrict flags)
{
    const struct masks masks = masks_of(segments);
    flag_changes(&masks, marks, size, distance, flags, count);
}

/* Flags are listed eight at a time, from a table, so that there is no branch to mispredict. */
enum { GROUP = 8, GROUPS_TOGETHER = 8, STRETCH = GROUP * GROUPS_TOGETHER };
#define EACH_GROUP(k) _Pragma("GCC unroll 8") for (size_t k = 0; k < GROUPS_TOGETHER; k++)
static _Alignas(32) u32 group_ends[1 << GROUP][GROUP];
static size_t group_counts[1 << GROUP];

/* One bit from each of eight flags, in whichever order the machine's bytes give. */
static inline size_t group_number(const u8 *flags)
{
    return *(const unaligned_u64 *)flags * 0x0102040810204080 >> 56;
}

static pthread_once_t tabulated = PTHREAD_ONCE_INIT;

static void tabulate_groups(void)
{
    for (unsigned bits = 0; bits < 1 << GROUP; bits++) {
        u8 flags[GROUP];
        for (unsigned i = 0; i < GROUP; i++)
            flags[i] = bits >> i & 1;
        size_t number = group_number(flags);
        for (unsigned i = 0; i < GROUP; i++)
            if (flags[i])
                group_ends[number][group_counts[number]++] = i + 1;
    }
}

typedef u32 group_of_ends __attribute__((vector_size(GROUP * sizeof(u32)), aligned(sizeof(u32)), may_alias));

/* Returns the end of the list. */
ALWAYS_INLINE u32 *list_stretch(const u8 *flags, u32 first, u32 *ends)
{
    u64 any = 0;
    EACH_GROUP(k) any |= *(const unaligned_u64 *)(flags + k * GROUP);
    if (!any)
        return ends;
    group_of_ends firsts = (group_of_ends){0} + first;
    EACH_GROUP(k)
    {
        size_t number = group_number(flags + k * GROUP);
        *(group_of_ends *)ends = firsts + *(const group_of_ends *)group_ends[number];
        ends += group_counts[number];
        firsts += (u32)GROUP;
    }
    return ends;
}

/* A stretch at a time, so that memory stays busy while the flags are listed. */
TARGET static size_t list_marks(const struct segments *segments, const void *first_mark, size_t size,
                                size_t count, uint64_t periodic, u32 *ends)
{
    pthread_once(&tabulated, tabulate_groups);
    const struct masks masks = masks_of(segments);
    const u8 *marks = first_mark;
    u32 *next = ends;
    for (size_t first = 0; first < count; first += STRETCH, marks += STRETCH * size) {
        _Alignas(CACHE_LINE) u8 flags[STRETCH];
        for (size_t i = 0; i < STRETCH * size; i += CACHE_LINE)
            __builtin_prefetch(marks + FETCHED_AHEAD / 2 + i, 0, 2);
        if (count - first >= STRETCH)
            flag_changes(&masks, marks, size, 1, flags, STRETCH);
        else
            flag_changes(&masks, marks, size, 1, memset(flags, 0, STRETCH), count - first);
        for (; periodic <= min_u64(first + STRETCH, count); periodic += segments->period)
            flags[periodic - first - 1] = 1;
        next = list_stretch(flags, (u32)first, next);
    }
    return (size_t)(next - ends);
}

/* ---- A select's mask ---- */

#define FLAG_EACH(T)                   \
    for (size_t i = 0; i < count; i++) \
    flags[i] = (((const unaligned_##T *)marks)[i] & (T)low) != 0

TARGET static void flag_mask(const uint64_t bits[2], const void *marks, size_t size, size_t count,
                             u8 *restrict flags)
{
    const unaligned_u64 *pairs = marks;
    u64 low = bits[0], high = bits[1];
    if (size == sizeof(u8))
        FLAG_EACH(u8);
    else if (size == sizeof(u16))
        FLAG_EACH(u16);
    else if (size == sizeof(u32))
        FLAG_EACH(u32);
    else if (size == sizeof(u64))
        FLAG_EACH(u64);
    else
        for (size_t i = 0; i < count; i++)
            flags[i] = ((pairs[2 * i] & low) | (pairs[2 * i + 1] & high)) != 0;
}

TARGET static size_t list_flags(u8 *flags, size_t count, u32 *ends)
{
    pthread_once(&tabulated, tabulate_groups);
    memset(flags + count, 0, STRETCH);
    u32 *next = ends;
    for (size_t first = 0; first < count; first += STRETCH)
        next = list_stretch(flags + first, (u32)first, next);
    return (size_t)(next - ends);
}

/* ---- Offsets. Sign bits stand in for comparisons. ---- */

TARGET static void widen_offsets(const u32 *offsets, bool are_signed, u64 *restrict wide, size_t count)
{
    enum { TOGETHER = CACHE_LINE / sizeof(u32) };
    u64 kept = are_signed ? UINT64_MAX : UINT32_MAX;
    size_t j = 0;
    for (; j + TOGETHER <= count; j += TOGETHER) {
        __builtin_prefetch((const u8 *)(offsets + j) + FETCHED_AHEAD, 0, 2);
        for (size_t k = 0; k < TOGETHER; k++)
            wide[j + k] = (u64)(i32)offsets[j + k] & kept;
    }
    for (; j < count; j++)
        wide[j] = (u64)(i32)offsets[j] & kept;
}

TARGET static bool list_offsets(const u64 *offsets, u64 flip, u64 bias, u32 *restrict ends, size_t count)
{
    u64 bits = 0;
    u32 signs = 0;
    for (size_t j = 0; j < count; j++) {
        u64 end = (offsets[j] ^ flip) + bias;
        bits |= end;
        ends[j] = (u32)end;
    }
    /* The compiler may have read an offset twice, so this trusts only the ends. */
    for (size_t j = 1; j < count; j++)
        signs |= ends[j] | (ends[j] - ends[j - 1]);
    return (bits | signs | ends[0]) >> 31 == 0;
}

static inline u64 compare_gap(u64 lower, u64 upper, u64 gap)
{
    return (upper & 1ULL << 63) | (upper - lower - gap);
}

TARGET static u64 compare_gaps(const u64 *lower, const u64 *upper, u64 gap, size_t count)
{
    enum { TOGETHER = 32 };
    u64 bits[TOGETHER] = {0}, any = 0;
    size_t j = 0;
    for (; j + TOGETHER <= count; j += TOGETHER) {
        for (size_t k = 0; k < TOGETHER; k += CACHE_LINE / sizeof(u64))
            __builtin_prefetch((const u8 *)(upper + j + k) + FETCHED_AHEAD, 0, 2);
        for (size_t k = 0; k < TOGETHER; k++)
            bits[k] |= compare_gap(lower[j + k], upper[j + k], gap);
    }
    for (; j < count; j++)
        any |= compare_gap(lower[j], upper[j], gap);
    for (size_t k = 0; k < TOGETHER; k++)
        any |= bits[k];
    return any;
}

/* ---- Keys. There are at most 2^31 groups, so a negative key is too large. ---- */

#define LIST_EACH_DIGIT(T)                               \
    for (size_t i = 0; i < count; i++) {                 \
        u64 key = ((const T *)keys)[i];                  \
        u32 low = (u32)key, digit = low >> shift & mask; \
        upper_bits |= (u32)(key >> 32);                  \
        largest = low > largest ? low : largest;         \
        digits[i] = digit < last ? digit : last;         \
    }

TARGET static bool list_digits(const struct segments *segments, const void *keys, size_t size, size_t count,
                               u32 *restrict digits)
{
    u32 shift = segments->digit_shift, mask = segments->digit_mask, last = segments->digit_count - 1;
    u32 largest = 0, upper_bits = 0;
    if (size == sizeof(u32))
        LIST_EACH_DIGIT(u32)
    else
        LIST_EACH_DIGIT(u64)
    return !upper_bits && largest < segments->per_line;
}

const struct end_loops END_LOOPS = {list_marks,    flag_marks,   flag_mask,    list_flags,
                                    widen_offsets, list_offsets, compare_gaps, list_digits};
