/* Where each group starts among keys that are sorted. */
#include <string.h>

#include "daemon/engine/cpu/groups.h"

static u32 key_at(const struct sequence *keys, uint64_t i)
{
    return *(const u32 *)(const void *)(keys->data + (int64_t)i * keys->layout.stride);
}

/* How many keys are below `group`, given that it is from `low` to `high`. */
static uint64_t search(const struct sequence *keys, uint64_t group, uint64_t low, uint64_t high)
{
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (key_at(keys, middle) < group)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Each key leaves its end as the next group's bound, and empty groups take the bound before theirs. */
static void list_bounds(const struct sequence *keys, uint64_t first, size_t count, uint64_t low,
                        uint64_t high, uint64_t *bounds)
{
    memset(bounds, 0, count * sizeof *bounds);
    for (uint64_t i = low; i < high; i++)
        bounds[min_u64(key_at(keys, i) + 1ULL - first, count)] = i + 1;
    for (size_t j = 0; j < count; j++)
        low = bounds[j] = max_u64(low, bounds[j]);
}

static void find_bounds(void *argument, void *own, uint64_t first, size_t count)
{
    enum { KEYS_WORTH_A_SEARCH = 64 };
    const struct pipeline *pipeline = argument;
    struct scratch *scratch = own;
    const struct sequence *keys = &pipeline->marks;
    uint64_t *bounds = scratch->indexes, low = search(keys, first, 0, pipeline->step->count),
             high = search(keys, first + count - 1, low, pipeline->step->count);
    if (high - low < KEYS_WORTH_A_SEARCH * count)
        list_bounds(keys, first, count, low, high, bounds);
    else
        for (size_t j = 0; j < count; j++)
            low = bounds[j] = search(keys, first + j, low, high);
    convert(SCAND_U64, bounds, pipeline->totals.size == sizeof(u32) ? SCAND_U32 : SCAND_U64, scratch->totals,
            count);
    sequence_write(&pipeline->totals, range_of(first, count), scratch->totals);
}

int bounds_advance(const struct pipeline *pipeline, struct team *team)
{
    enum { TOGETHER = 1024 }; /* groups */
    return team_for(team, ALL_THREADS, pipeline->step->segments.count, TOGETHER, find_bounds,
                    (void *)pipeline);
}
