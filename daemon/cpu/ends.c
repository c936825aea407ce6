/* Plain C that the compiler vectorises, once for each instruction set. */
#include "daemon/cpu/ends.h"

#include <pthread.h>
#include <string.h>

#include "daemon/cpu/loops.h"

/* ---- Marks ---- */

/* Narrowing first lets the compiler vectorise where there is no comparison of 64 bits. */
#define DEFINE_FLAGGING(T)                                                                             \
    typedef T unaligned_##T __attribute__((aligned(1), may_alias));                                    \
    ALWAYS_INLINE void flag_##T(const struct segments *segments, const unaligned_##T *marks,           \
                                u8 *restrict flags, size_t count)                                      \
    {                                                                                                  \
        T earlier = (T)segments->earlier_mask[0], later = (T)segments->later_mask[0];                  \
        for (size_t i = 0; i < count; i++) {                                                           \
            T change = (marks[i] & earlier) ^ (marks[i + 1] & later);                                  \
            flags[i] = sizeof(T) < sizeof(u64) ? change != 0 : (u32)(change | (u64)change >> 32) != 0; \
        }                                                                                              \
    }
DEFINE_FLAGGING(u8)
DEFINE_FLAGGING(u16)
DEFINE_FLAGGING(u32)
DEFINE_FLAGGING(u64)

ALWAYS_INLINE void flag_pairs(const struct segments *segments, const unaligned_u64 *marks, u8 *restrict flags,
                              size_t count)
{
    const uint64_t *earlier = segments->earlier_mask, *later = segments->later_mask;
    for (size_t i = 0; i < count; i++, marks += 2)
        flags[i] = (marks[0] & earlier[0]) != (marks[2] & later[0]) ||
                   (marks[1] & earlier[1]) != (marks[3] & later[1]);
}

ALWAYS_INLINE void flag_changes(const struct segments *segments, const void *marks, size_t size, u8 *flags,
                                size_t count)
{
    switch (size) {
    case sizeof(u8):
        flag_u8(segments, marks, flags, count);
        break;
    case sizeof(u16):
        flag_u16(segments, marks, flags, count);
        break;
    case sizeof(u32):
        flag_u32(segments, marks, flags, count);
        break;
    case sizeof(u64):
        flag_u64(segments, marks, flags, count);
        break;
    default:
        flag_pairs(segments, marks, flags, count);
    }
}

/* Flags are listed eight at a time, from a table, so that there is no branch to mispredict. */
enum { GROUP = 8, GROUPS_TOGETHER = ENDS_OVERRUN / GROUP };
#define EACH_GROUP(k) _Pragma("GCC unroll 8") for (u32 k = 0; k < GROUPS_TOGETHER; k++)
static _Alignas(32) u32 group_ends[1 << GROUP][GROUP];
static size_t group_counts[1 << GROUP];

/* One bit from each of eight flags, in whichever order the machine's bytes give. */
static inline size_t group_number(const u8 *flags)
{
    return *(const unaligned_u64 *)flags * 0x0102040810204080 >> 56;
}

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

ALWAYS_INLINE size_t list_flags(u8 *flags, size_t count, u32 *restrict ends)
{
    static pthread_once_t tabulated = PTHREAD_ONCE_INIT;
    pthread_once(&tabulated, tabulate_groups);
    memset(flags + count, 0, ENDS_OVERRUN);
    size_t listed = 0;
    for (u32 first = 0; first < count; first += ENDS_OVERRUN) {
        u64 any = 0;
        EACH_GROUP(k) any |= *(const unaligned_u64 *)(flags + first + (size_t)k * GROUP);
        if (!any)
            continue;
        EACH_GROUP(k)
        {
            size_t number = group_number(flags + first + (size_t)k * GROUP);
            for (size_t i = 0; i < GROUP; i++)
                ends[listed + i] = first + k * GROUP + group_ends[number][i];
            listed += group_counts[number];
        }
    }
    return listed;
}

/* ---- Offsets. Sign bits stand in for comparisons. ---- */

ALWAYS_INLINE bool list_offsets(const u64 *offsets, u64 flip, u64 bias, u32 *restrict ends, size_t count)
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

ALWAYS_INLINE bool any_falls(const u64 *lower, const u64 *upper, size_t count)
{
    u64 signs = 0;
    for (size_t j = 0; j < count; j++)
        signs |= upper[j] | (upper[j] - lower[j]);
    return signs >> 63;
}

/* ---- Each instruction set's ---- */

#define DEFINE_END_LOOPS(isa, TARGET)                                                                      \
    TARGET static void isa##_flag_changes(const struct segments *segments, const void *marks, size_t size, \
                                          u8 *flags, size_t count)                                         \
    {                                                                                                      \
        flag_changes(segments, marks, size, flags, count);                                                 \
    }                                                                                                      \
    TARGET static size_t isa##_list_flags(u8 *flags, size_t count, u32 *restrict ends)                     \
    {                                                                                                      \
        return list_flags(flags, count, ends);                                                             \
    }                                                                                                      \
    TARGET static bool isa##_list_offsets(const u64 *offsets, u64 flip, u64 bias, u32 *restrict ends,      \
                                          size_t count)                                                    \
    {                                                                                                      \
        return list_offsets(offsets, flip, bias, ends, count);                                             \
    }                                                                                                      \
    TARGET static bool isa##_any_falls(const u64 *lower, const u64 *upper, size_t count)                   \
    {                                                                                                      \
        return any_falls(lower, upper, count);                                                             \
    }                                                                                                      \
    const struct end_loops isa##_end_loops = {isa##_flag_changes, isa##_list_flags, isa##_list_offsets,    \
                                              isa##_any_falls};

DEFINE_END_LOOPS(portable, )
#ifdef __x86_64__
DEFINE_END_LOOPS(avx2, __attribute__((target("avx2"))))
#endif
