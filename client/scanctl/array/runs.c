#include "client/scanctl/array/runs.h"

#include <stdlib.h>

#include "client/scanctl/array/number.h"
#include "client/scanctl/support/memory.h"
#include "client/scanctl/support/report.h"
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

/* Keys that only rise, or only fall, cannot repeat. Text keys rise, being numbered in order of appearance. */
static bool is_sorted(const struct ndarray *keys, uint64_t *runs)
{
    uint32_t type = keys->layout.element->type;
    bool rise = type_info(type)->class != TYPE_COMPLEX, fall = rise;
    uint64_t count = layout_count(&keys->layout);
    *runs = 1;
    for (uint64_t i = run_end(keys, 0); i < count; i = run_end(keys, i), ++*runs) {
        if (!rise && !fall)
            continue;
        long double from = number_value(type, element_at(keys, i - 1)),
                    to = number_value(type, element_at(keys, i));
        rise &= from<to, fall &= from> to;
    }
    return rise || fall;
}

/* A hash set of the first keys of runs. A slot has an index plus one in its low bits, and part of the hash
 * above. */
struct key_set {
    uint64_t *slots, count;
};

enum { INDEX_BITS = 44 };

static uint64_t hash_of(const struct ndarray *keys, uint64_t index)
{
    uint64_t hash = hash_more(HASH_START, element_at(keys, index), keys->layout.element->size);
    return (hash ^ hash >> 32) * 0x9e3779b97f4a7c15;
}

static uint64_t *slot_of(const struct key_set *seen, uint64_t hash)
{
    return &seen->slots[(uint64_t)((unsigned __int128)hash * seen->count >> 64)];
}

/* Returns false if the key was in the set already. */
static bool insert(const struct key_set *seen, const struct ndarray *keys, uint64_t index, uint64_t hash)
{
    uint64_t *slot = slot_of(seen, hash), tag = hash << INDEX_BITS;
    for (; *slot; slot = slot + 1 == seen->slots + seen->count ? seen->slots : slot + 1) {
        if ((*slot ^ tag) >> INDEX_BITS)
            continue;
        if (memcmp(element_at(keys, (*slot ^ tag) - 1), element_at(keys, index),
                   keys->layout.element->size) == 0)
            return false;
    }
    *slot = tag | (index + 1);
    return true;
}

/* Searches the first `runs` runs, in batches, so that their slots are prefetched together. */
static uint64_t first_repeat_among(const struct ndarray *keys, uint64_t runs)
{
    enum { BATCH = 32 };
    struct key_set seen = {.count = runs + runs / 2 + 1};
    seen.slots = calloc(seen.count, sizeof *seen.slots);
    prefer_huge_pages(seen.slots, seen.count * sizeof *seen.slots);
    uint64_t found = 0, indexes[BATCH], hashes[BATCH];
    for (uint64_t index = 0, size; seen.slots && !found && runs; runs -= size) {
        size = min_u64(runs, BATCH);
        for (uint64_t i = 0; i < size; i++, index = run_end(keys, index)) {
            indexes[i] = index, hashes[i] = hash_of(keys, index);
            __builtin_prefetch(slot_of(&seen, hashes[i]));
        }
        for (uint64_t i = 0; i < size && !found; i++)
            found = insert(&seen, keys, indexes[i], hashes[i]) ? 0 : indexes[i];
    }
    free(seen.slots);
    return found;
}

uint64_t runs_first_repeat(const struct ndarray *keys)
{
    enum { EARLY_RUNS = 1 << 14 }; /* unsorted keys usually repeat early */
    uint64_t runs;
    if (layout_count(&keys->layout) < 3 || is_sorted(keys, &runs))
        return 0;
    uint64_t found = first_repeat_among(keys, min_u64(runs, EARLY_RUNS));
    return found || runs <= EARLY_RUNS ? found : first_repeat_among(keys, runs);
}

void runs_note_repeat(const struct ndarray *keys, const char *name)
{
    const struct element *element = keys->layout.element;
    uint64_t index = runs_first_repeat(keys);
    if (!index)
        return;
    char number[NUMBER_TEXT_MAX + 1];
    *number_format(element->type, element_at(keys, index), number) = 0;
    report("note: in %s, the key '%.60s' comes back in a later run; runs are not groups, so sort by key "
           "first to have each key once",
           name, element->texts ? element->texts + ((const uint64_t *)keys->data)[index] : number);
}
