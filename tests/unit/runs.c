#include "client/scanctl/array/runs.h"

#include <stdlib.h>

#include "tests/support/test.h"

static uint64_t plain_first_return(const char *keys, uint64_t count, size_t size)
{
    for (uint64_t i = 1; i < count; i++)
        for (uint64_t j = 0; j < i && memcmp(keys + i * size, keys + (i - 1) * size, size) != 0; j++)
            if (memcmp(keys + i * size, keys + j * size, size) == 0)
                return i;
    return 0;
}

TEST(the_first_key_that_returns_is_found_in_every_type)
{
    for (int round = 0; round < 3000; round++) {
        const struct element *element = element_of_type(1 + test_random_below(TYPE_LIMIT - 1));
        char keys[40 * TYPE_MAX_SIZE];
        uint64_t count = test_random_below(40), odd_one = test_random_below(80);
        int64_t key = 50, step = round % 2 ? 1 : -1;
        for (uint64_t i = 0; i < count; i++) {
            key += i == odd_one ? (int64_t)test_random_below(40) - 20 : test_random_below(2) ? step : 0;
            type_convert(SCAND_I64, &key, element->type, keys + i * element->size);
        }
        uint64_t got = runs_first_repeat(&(struct ndarray){layout_vector(element, count), keys});
        CHECK(got == plain_first_return(keys, count, element->size), "round %d gave %d", round, (int)got);
    }
}

TEST(a_late_return_among_many_keys_is_found)
{
    enum { COUNT = 100000 };
    static uint64_t keys[COUNT];
    const struct ndarray array = {layout_vector(element_of_type(SCAND_U64), COUNT), keys};
    for (uint64_t i = 0; i < COUNT; i++)
        keys[i] = i * 0x9e3779b97f4a7c15;
    REQUIRE(runs_first_repeat(&array) == 0);
    keys[COUNT - 1] = keys[COUNT - 3];
    REQUIRE(runs_first_repeat(&array) == COUNT - 1);
}
