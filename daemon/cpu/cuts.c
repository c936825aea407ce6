#include "daemon/cpu/cuts.h"

#include <pthread.h>
#include <string.h>

#include "common/util.h"
#include "daemon/cpu/offsets.h"

/* ---- By period ---- */

/* The first end that the period puts in a tile, or past it. */
static uint64_t first_periodic_end(const struct segments *segments, const struct tile *tile)
{
    return segments->period - (tile->first + segments->phase) % segments->period;
}

static size_t list_periodic_ends(const struct segments *segments, const struct tile *tile, uint32_t *ends)
{
    uint64_t first = first_periodic_end(segments, tile);
    size_t count = first > tile->count ? 0 : (tile->count - first) / segments->period + 1;
    uint32_t end = (uint32_t)first, period = (uint32_t)segments->period;
    for (size_t j = 0; j < count; j++, end += period)
        ends[j] = end;
    return count;
}

/* ---- By marks. A flag is a byte, 1 if a segment ends after that element. ---- */

/* Narrowing first lets the compiler vectorise where there is no comparison of 64 bits. */
#define DEFINE_FLAGGING(T)                                                                                \
    typedef T unaligned_##T __attribute__((aligned(1), may_alias));                                       \
    static void flag_##T(const struct segments *segments, const unaligned_##T *marks, u8 *restrict flags, \
                         size_t count)                                                                    \
    {                                                                                                     \
        T earlier = (T)segments->earlier_mask[0], later = (T)segments->later_mask[0];                     \
        for (size_t i = 0; i < count; i++) {                                                              \
            T change = (marks[i] & earlier) ^ (marks[i + 1] & later);                                     \
            flags[i] = sizeof(T) < sizeof(u64) ? change != 0 : (u32)(change | (u64)change >> 32) != 0;    \
        }                                                                                                 \
    }
DEFINE_FLAGGING(u8)
DEFINE_FLAGGING(u16)
DEFINE_FLAGGING(u32)
DEFINE_FLAGGING(u64)

static void flag_pairs(const struct segments *segments, const unaligned_u64 *marks, u8 *restrict flags,
                       size_t count)
{
    const uint64_t *earlier = segments->earlier_mask, *later = segments->later_mask;
    for (size_t i = 0; i < count; i++, marks += 2)
        flags[i] = (marks[0] & earlier[0]) != (marks[2] & later[0]) ||
                   (marks[1] & earlier[1]) != (marks[3] & later[1]);
}

/* Reads count + 1 marks. */
static void flag_changes(const struct pipeline *pipeline, const void *marks, u8 *flags, size_t count)
{
    const struct segments *segments = &pipeline->plan->segments;
    switch (pipeline->marks.size) {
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
enum { GROUP = 8, GROUPS_SKIPPED_TOGETHER = 8, STRIDE = GROUP * GROUPS_SKIPPED_TOGETHER };
static uint32_t group_ends[1 << GROUP][GROUP];
static uint8_t group_counts[1 << GROUP];

/* One bit from each of eight flags, in whichever order the machine's bytes give. */
static size_t group_number(const u8 *flags)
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

/* Writes up to STRIDE past the flags, and GROUP past the ends. */
static size_t list_flags(u8 *flags, size_t count, uint32_t *restrict ends)
{
    static pthread_once_t tabulated = PTHREAD_ONCE_INIT;
    pthread_once(&tabulated, tabulate_groups);
    memset(flags + count, 0, STRIDE);
    size_t listed = 0;
    for (uint32_t first = 0; first < count; first += STRIDE) {
        u64 any = 0;
        for (size_t k = 0; k < GROUPS_SKIPPED_TOGETHER; k++)
            any |= ((const unaligned_u64 *)(flags + first))[k];
        for (uint32_t at = first; any && at < first + STRIDE; at += GROUP) {
            size_t number = group_number(flags + at);
            for (size_t k = 0; k < GROUP; k++)
                ends[listed + k] = at + group_ends[number][k];
            listed += group_counts[number];
        }
    }
    return listed;
}

static size_t list_marked_ends(const struct pipeline *pipeline, struct tile *tile, bool is_last)
{
    const struct segments *segments = &pipeline->plan->segments;
    struct scratch *scratch = tile->scratch;
    u8 *flags = scratch->gathered;
    size_t pairs = tile->count - is_last;
    tile->marks = array_read(&pipeline->marks, tile->first, pairs + 1, scratch->marks);
    flags[tile->count - 1] = 0;
    flag_changes(pipeline, tile->marks, flags, pairs);
    for (uint64_t end = first_periodic_end(segments, tile); end <= tile->count; end += segments->period)
        flags[end - 1] = 1;
    return list_flags(flags, tile->count, scratch->ends);
}

/* ---- Any way ---- */

uint64_t cuts_count_tiles(const struct pipeline *pipeline)
{
    const struct plan *plan = pipeline->plan;
    uint64_t ends = plan->segments.cut == CUT_BY_OFFSETS ? plan->segments.count : 0;
    return divide_up(plan->count + ends, pipeline->tile_length);
}

void cuts_find(const struct pipeline *pipeline, uint64_t number, struct tile *tile)
{
    const struct plan *plan = pipeline->plan;
    const struct segments *segments = &plan->segments;
    if (segments->cut == CUT_BY_OFFSETS) {
        offsets_find(pipeline, number, tile);
        return;
    }
    uint32_t *ends = tile->scratch->ends;
    uint64_t first = number * pipeline->tile_length;
    size_t count = min_u64(pipeline->tile_length, plan->count - first);
    *tile = (struct tile){tile->scratch, number, first, count, .ends = ends};
    if (segments->cut == CUT_NONE)
        return;

    bool is_last = first + count == plan->count;
    size_t listed = segments->cut == CUT_BY_MARKS ? list_marked_ends(pipeline, tile, is_last)
                                                  : list_periodic_ends(segments, tile, ends);
    if (is_last && (listed == 0 || ends[listed - 1] < count))
        ends[listed++] = (uint32_t)count;
    tile->end_count = listed;
}
