/* Sorted texts are all new, so the hash table is built only once one is out of order. It uses linear probing.
 * A slot has an offset plus one in its low bits, and part of the hash above. */
#include "client/scanctl/text/dictionary.h"

#include <stdlib.h>
#include <string.h>

#include "client/scanctl/support/memory.h"
#include "client/scanctl/support/utf8.h"
#include "common/hash.h"
#include "common/util.h"

enum { OFFSET_BITS = 44, LEAST_SLOT_BITS = 8 };

/* The hash ignores case until two texts are found that differ only in that. Afterwards it does not, since a
 * word's many spellings would make a long chain. */
static bool hash_of(const struct dictionary *dictionary, const char *text, uint64_t *hash)
{
    char *normal = utf8_normalize(text, !dictionary->has_case_variants);
    if (!normal)
        return false;
    *hash = hash_more(HASH_START, normal, strlen(normal));
    *hash = (*hash ^ *hash >> 32) * 0x9e3779b97f4a7c15;
    free(normal);
    return true;
}

static bool look_the_same(const char *a, const char *b, bool folds_case)
{
    if (strcmp(a, b) == 0)
        return true;
    char *normal[] = {utf8_normalize(a, folds_case), utf8_normalize(b, folds_case)};
    bool is_same = normal[0] && normal[1] && strcmp(normal[0], normal[1]) == 0;
    free(normal[0]);
    free(normal[1]);
    return is_same;
}

static uint64_t offset_in(uint64_t slot)
{
    return (slot & ((1ULL << OFFSET_BITS) - 1)) - 1;
}

/* The slot of the first text that looks like this one, or else the empty slot where it belongs. */
static uint64_t *find(const struct dictionary *dictionary, const char *text, uint64_t hash, bool folds_case)
{
    const uint64_t mask = (1ULL << dictionary->slot_bits) - 1;
    for (uint64_t i = hash >> (64 - dictionary->slot_bits);; i = (i + 1) & mask) {
        uint64_t *slot = &dictionary->slots[i];
        if (!*slot || (!((*slot ^ hash << OFFSET_BITS) >> OFFSET_BITS) &&
                       look_the_same(dictionary->texts + offset_in(*slot), text, folds_case)))
            return slot;
    }
}

static void fill(uint64_t *slot, uint64_t hash, uint64_t offset)
{
    *slot = hash << OFFSET_BITS | (offset + 1);
}

static bool rehash(struct dictionary *dictionary, unsigned slot_bits)
{
    free(dictionary->slots);
    dictionary->slot_bits = slot_bits;
    if (!(dictionary->slots = calloc(1ULL << slot_bits, sizeof *dictionary->slots)))
        return false;
    prefer_huge_pages(dictionary->slots, sizeof *dictionary->slots << slot_bits);
    for (uint64_t offset = 0, hash; offset < dictionary->size;) {
        const char *text = dictionary->texts + offset;
        if (!hash_of(dictionary, text, &hash))
            return false;
        fill(find(dictionary, text, hash, dictionary->ignores_case), hash, offset);
        offset += strlen(text) + 1;
    }
    return true;
}

static bool append(struct dictionary *dictionary, const char *text, uint64_t *offset)
{
    size_t size = strlen(text) + 1;
    if (dictionary->room - dictionary->size < size) {
        size_t room = max_u64(2 * dictionary->room, dictionary->size + size);
        char *texts = realloc(dictionary->texts, room);
        if (!texts)
            return false;
        dictionary->texts = texts, dictionary->room = room;
    }
    *offset = dictionary->size;
    memcpy(dictionary->texts + *offset, text, size);
    dictionary->size += size, dictionary->count++;
    return true;
}

/* Whether the text follows all before it, as `sort -f` or as `sort -n` has them. */
static bool keeps_order(struct dictionary *dictionary, const char *text)
{
    enum { BY_LETTERS = 1, BY_LENGTH = 2 };
    char *last = dictionary->last, *next = dictionary->last = utf8_normalize(text, true);
    if (last && next) {
        size_t sizes[] = {strlen(last), strlen(next)};
        bool rises = strcmp(last, next) < 0;
        dictionary->broken_orders |= (rises ? 0U : BY_LETTERS) |
                                     ((sizes[0] == sizes[1] ? rises : sizes[0] < sizes[1]) ? 0U : BY_LENGTH);
    }
    free(last);
    return next && dictionary->broken_orders != (BY_LETTERS | BY_LENGTH);
}

/* Keeps the table at most half full. */
static bool make_room(struct dictionary *dictionary)
{
    unsigned bits = dictionary->slots ? dictionary->slot_bits : LEAST_SLOT_BITS;
    while (2 * dictionary->count >= 1ULL << bits)
        bits += 2;
    return (dictionary->slots && bits == dictionary->slot_bits) || rehash(dictionary, bits);
}

bool dictionary_intern(struct dictionary *dictionary, const char *text, uint64_t *offset)
{
    uint64_t hash;
    if (!dictionary->slots && keeps_order(dictionary, text))
        return append(dictionary, text, offset);
    if (!make_room(dictionary) || !hash_of(dictionary, text, &hash))
        return false;
    uint64_t *slot = find(dictionary, text, hash, dictionary->ignores_case);
    if (*slot)
        return *offset = offset_in(*slot), true;
    uint64_t variant = dictionary->has_case_variants ? 0 : *find(dictionary, text, hash, true);
    if (!append(dictionary, text, offset))
        return false;
    fill(slot, hash, *offset);
    if (!variant)
        return true;
    dictionary->has_case_variants = true;
    dictionary->case_variants[0] = offset_in(variant), dictionary->case_variants[1] = *offset;
    return rehash(dictionary, dictionary->slot_bits);
}

uint64_t dictionary_find(struct dictionary *dictionary, const char *text)
{
    uint64_t hash;
    if (!make_room(dictionary) || !hash_of(dictionary, text, &hash))
        return UINT64_MAX;
    return offset_in(*find(dictionary, text, hash, dictionary->ignores_case));
}

void dictionary_free(struct dictionary *dictionary)
{
    free(dictionary->texts);
    free(dictionary->last);
    free(dictionary->slots);
    *dictionary = (struct dictionary){0};
}
