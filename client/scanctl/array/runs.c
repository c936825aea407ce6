#include "client/scanctl/array/runs.h"

#include <stdio.h>
#include <stdlib.h>

#include "client/scanctl/array/number.h"
#include "client/scanctl/support/memory.h"
#include "common/hash.h"
#include "common/util.h"

static const char *element_at(const struct ndarray *keys, uint64_t index)
{
    return (const char *)keys->data + index * keys->layout.element->size;
}

/* Where the run that starts at `index` ends. */
static uint64_t run_end(const struct ndarray *keys, uint64_t index)
{
    uint64_t count = layout_count(&keys->layout), size = keys->layout.element->size;
    const char *at = element_at(keys, index), *end = element_at(keys, count) - size;
    while (end - at >= 8 && memcmp(at, at + size, 8) == 0)
        at += 8;
    while (at < end && at[0] == at[size])
        at++;
    return (uint64_t)(at - (const char *)keys->data) / size + 1;
}

enum { RISE = 1, FALL = 2 };

/* Which of the two holds from each run to the next. Keys of text rise, being numbered as they appear. */
static unsigned order_of(const struct ndarray *keys, uint64_t *runs)
{
    uint32_t type = keys->layout.element->type;
    unsigned order = type_info(type)->class == TYPE_COMPLEX ? 0 : RISE | FALL;
    uint64_t count = layout_count(&keys->layout);
    *runs = 1;
    for (uint64_t i = run_end(keys, 0); i < count; i = run_end(keys, i), ++*runs) {
        if (!order)
            continue;
        long double from = number_value(type, element_at(keys, i - 1)),
                    to = number_value(type, element_at(keys, i));
        order &= (from < to ? RISE : 0U) | (to < from ? FALL : 0U);
    }
    return order;
}

bool runs_rise(const struct ndarray *keys)
{
    return layout_count(&keys->layout) < 2 || order_of(keys, &(uint64_t){0}) & RISE;
}

/* A hash set of the first keys of runs. A slot has an index plus one in its low bits, and part of the hash
 * above. */
struct key_set {
    uint64_t *slots, count;
};

enum { INDEX_BITS = 44, BATCH = 32 /* keys whose slots are prefetched together */ };

/* Its slots are NULL if out of memory. */
static struct key_set key_set_for(uint64_t keys)
{
    struct key_set set = {.count = keys + keys / 2 + 1};
    set.slots = calloc(set.count, sizeof *set.slots);
    prefer_huge_pages(set.slots, set.count * sizeof *set.slots);
    return set;
}

static uint64_t hash_of(const struct ndarray *keys, uint64_t index)
{
    uint64_t hash = hash_more(HASH_START, element_at(keys, index), keys->layout.element->size);
    return (hash ^ hash >> 32) * 0x9e3779b97f4a7c15;
}

static uint64_t *slot_of(const struct key_set *seen, uint64_t hash)
{
    return &seen->slots[(uint64_t)((unsigned __int128)hash * seen->count >> 64)];
}

/* Returns the index at which the set first met the key. */
static uint64_t insert(const struct key_set *seen, const struct ndarray *keys, uint64_t index, uint64_t hash)
{
    uint64_t *slot = slot_of(seen, hash), tag = hash << INDEX_BITS;
    for (; *slot; slot = slot + 1 == seen->slots + seen->count ? seen->slots : slot + 1) {
        if ((*slot ^ tag) >> INDEX_BITS)
            continue;
        if (memcmp(element_at(keys, (*slot ^ tag) - 1), element_at(keys, index),
                   keys->layout.element->size) == 0)
            return (*slot ^ tag) - 1;
    }
    *slot = tag | (index + 1);
    return index;
}

/* Searches the first `runs` runs. */
static uint64_t first_repeat_among(const struct ndarray *keys, uint64_t runs)
{
    const struct key_set seen = key_set_for(runs);
    uint64_t found = 0, indexes[BATCH], hashes[BATCH];
    for (uint64_t index = 0, size; seen.slots && !found && runs; runs -= size) {
        size = min_u64(runs, BATCH);
        for (uint64_t i = 0; i < size; i++, index = run_end(keys, index)) {
            indexes[i] = index, hashes[i] = hash_of(keys, index);
            __builtin_prefetch(slot_of(&seen, hashes[i]));
        }
        for (uint64_t i = 0; i < size && !found; i++)
            found = insert(&seen, keys, indexes[i], hashes[i]) == indexes[i] ? 0 : indexes[i];
    }
    free(seen.slots);
    return found;
}

uint64_t runs_first_repeat(const struct ndarray *keys)
{
    enum { EARLY_RUNS = 1 << 14 }; /* unsorted keys usually repeat early */
    uint64_t runs;
    if (layout_count(&keys->layout) < 3 || order_of(keys, &runs))
        return 0;
    uint64_t found = first_repeat_among(keys, min_u64(runs, EARLY_RUNS));
    return found || runs <= EARLY_RUNS ? found : first_repeat_among(keys, runs);
}

/* Keeps the set at most half full after one more batch. False if out of memory. */
static bool make_room(struct key_set *seen, const struct ndarray *keys, uint64_t members)
{
    if (2 * (members + BATCH) <= seen->count)
        return true;
    const struct key_set old = *seen;
    *seen = key_set_for(3 * (members + BATCH));
    for (uint64_t i = 0; seen->slots && i < old.count; i++) {
        const uint64_t index = (old.slots[i] & ((1ULL << INDEX_BITS) - 1)) - 1;
        if (old.slots[i])
            insert(seen, keys, index, hash_of(keys, index));
    }
    free(old.slots);
    return seen->slots;
}

bool runs_number_groups(const struct ndarray *keys, uint32_t *groups, uint64_t *count)
{
    const uint64_t length = layout_count(&keys->layout);
    struct key_set seen = {0};
    *count = 0;
    for (uint64_t start = 0, hashes[BATCH]; start < length; start += BATCH) {
        const uint64_t size = min_u64(length - start, BATCH);
        if (!make_room(&seen, keys, *count))
            return false;
        for (uint64_t i = 0; i < size; i++) {
            hashes[i] = hash_of(keys, start + i);
            __builtin_prefetch(slot_of(&seen, hashes[i]));
        }
        for (uint64_t i = 0; i < size; i++) {
            uint64_t first = insert(&seen, keys, start + i, hashes[i]);
            groups[start + i] = first == start + i ? (uint32_t)(*count)++ : groups[first];
        }
    }
    free(seen.slots);
    return true;
}

const char *runs_key_text(const struct ndarray *keys, uint64_t index, char text[KEY_TEXT_MAX])
{
    const struct element *element = keys->layout.element;
    const uint64_t *offsets = (const uint64_t *)keys->data + index * element->field_count;
    if (!element->fields->texts) {
        *number_format(element->type, element_at(keys, index), text) = 0;
        return text;
    }
    for (size_t i = 0, size = 0; i < element->field_count && size < KEY_TEXT_MAX; i++)
        size += (size_t)snprintf(text + size, KEY_TEXT_MAX - size, "%s%.60s", i ? "," : "",
                                 element->fields[i].texts + offsets[i]);
    return text;
}
