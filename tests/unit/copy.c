/* The copies of common/copy.h, at any size and alignment, beside memcpy. */
#include "common/copy.h"

#include "common/util.h"
#include "tests/support/test.h"

enum { LONGEST = 1000, PART = LONGEST + 2 * CACHE_LINE, ROUNDS = 5000 };

/* Each array lies in its own part of one memory, so that a stray write shows. */
static uint8_t memory[4 * PART], expected[sizeof memory];

static uint8_t *somewhere_in(size_t part)
{
    return memory + part * PART + test_random_below(CACHE_LINE);
}

static void expect(struct copy copy)
{
    memcpy(expected + (copy.out - memory), expected + (copy.in - memory), copy.size);
}

static void poison(void)
{
    test_random_bytes(memory, sizeof memory);
    memcpy(expected, memory, sizeof memory);
}

TEST(a_copy_past_the_cache_writes_its_bytes_and_no_others)
{
    for (int round = 0; round < ROUNDS; round++) {
        struct copy copy = {somewhere_in(0), somewhere_in(1), test_random_below(LONGEST)};
        poison();
        expect(copy);
        copy_past_cache(copy.in, copy.out, copy.size);
        REQUIRE(memcmp(memory, expected, sizeof memory) == 0);
    }
}

TEST(an_exchange_is_one_copy_and_then_the_other_even_in_the_same_place)
{
    for (int round = 0; round < ROUNDS; round++) {
        uint8_t *slot = somewhere_in(0);
        struct copy leaving = {slot, somewhere_in(1), test_random_below(LONGEST)};
        struct copy coming = {somewhere_in(2), somewhere_in(3), test_random_below(LONGEST)};
        if (round % 2) {
            coming.out = slot;
            coming.size = min_u64(coming.size, leaving.size);
        }
        poison();
        expect(leaving);
        expect(coming);
        copy_exchange(leaving, coming);
        REQUIRE(memcmp(memory, expected, sizeof memory) == 0);
    }
}
