/* Draws a trial's groups, and sorts them for the judge. */
#include <stdlib.h>

#include "common/util.h"
#include "tests/e2e/property.h"

static uint32_t keys[MAX_GROUPED], order[MAX_GROUPED];
static uint64_t bounds[MAX_SEGMENTS + 1];

/* How many numbers from 0 up the keys' type holds. */
static uint64_t key_limit(const struct trial *trial)
{
    return (uint64_t)1 << min_u64((uint64_t)value_types[trial->views[MARKS].type].digits, 32);
}

uint64_t groups_draw(const struct trial *trial)
{
    /* Where an engine's digits end, and its tables. */
    static const uint64_t edges[] = {1, 256, 2048, 16384, 32768, 65536};
    uint64_t lines = trial_spanned_lines(trial),
             most = (edges[COUNT_OF(edges) - 1] + 1) / lines + trial->length;
    if (trial->length == 0 && one_in(2))
        return 0;
    uint64_t groups = one_in(3)   ? edges[test_random_below(COUNT_OF(edges))] + test_random_below(2)
                      : one_in(8) ? draw_scale(most)
                                  : draw_scale(2 * trial->length);
    return max_u64(min_u64(groups, most), 1);
}

static int compare_keys(const void *a, const void *b)
{
    uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;
    return (x > y) - (x < y);
}

static void draw_keys(uint64_t count, uint64_t limit, enum key_law law)
{
    /* These differ in one digit or in several, and include the ends. */
    uint64_t few[6] = {one_in(2) ? limit - 1 : test_random_below(limit), 0};
    for (size_t i = 2; i < COUNT_OF(few); i++)
        few[i] = (few[i - 2] ^ (uint64_t)1 << test_random_below(22)) % limit;
    for (uint64_t i = 0; i < count; i++)
        keys[i] = (uint32_t)(law == KEYS_ALL_IN_ONE ? few[0]
                             : law == KEYS_FEW      ? few[test_random_below(COUNT_OF(few))]
                             : law == KEYS_SKEWED   ? (draw_scale(limit) + few[0]) % limit
                                                    : test_random_below(limit));
    if (law == KEYS_SORTED)
        qsort(keys, count, sizeof *keys, compare_keys);
}

/* Each group is filled from its end, so that its bound comes to rest at its start. */
static void sort_keys(uint64_t count, uint64_t groups)
{
    for (uint64_t group = 0; group <= groups; group++)
        bounds[group] = 0;
    for (uint64_t i = 0; i < count; i++)
        bounds[keys[i]]++;
    for (uint64_t group = 1; group <= groups; group++)
        bounds[group] += bounds[group - 1];
    for (uint64_t i = count; i-- > 0;)
        order[--bounds[keys[i]]] = (uint32_t)i;
}

void trial_regroup(struct trial *trial, uint64_t groups, enum key_law law)
{
    REQUIRE(trial->length <= MAX_GROUPED && groups <= MAX_SEGMENTS);
    draw_keys(trial->length, max_u64(min_u64(groups, key_limit(trial)), 1), law);
    sort_keys(trial->length, groups);
    trial->keys = keys;
    trial->order = order;
    trial->bounds = bounds;
    trial->key_law = law;
    trial->views[MARKS].may_repeat = law == KEYS_ALL_IN_ONE;
    trial_recut(trial, groups);
}

bool trial_draw_bad_key(const struct trial *trial, uint64_t *key)
{
    const uint32_t type = trial->views[MARKS].type;
    const uint64_t groups = trial->segments, bits = 8 * (uint64_t)value_types[type].size;
    if (value_types[type].class == VALUE_UNSIGNED && groups >= key_limit(trial))
        return false;
    for (;;) {
        /* The third would be in range if it lost its upper bits. */
        const uint64_t values[] = {groups, UINT64_MAX, (uint64_t)1 << test_random_below(bits), test_random()};
        struct value value = value_of_bits(values[test_random_below(COUNT_OF(values))], type);
        *key = value_bits(value);
        if (value.re < 0 || value.re >= groups)
            return true;
    }
}
