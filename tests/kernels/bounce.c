/* Where a bounce buffer puts arrays. It needs no driver. */
#include "daemon/engine/gpu/bounce.h"

#include "tests/support/test.h"

TEST(a_bounced_array_is_never_at_the_address_that_means_none)
{
    enum { BEGIN = 512, COUNT = 8 };
    uint64_t home[BEGIN + COUNT], room[128];
    test_random_bytes(home, sizeof home);
    struct buffer buffer = {.size = sizeof home, .data = (uint8_t *)home};
    struct bounce bounce = {BOUNCE_BY_CPU, (uint8_t *)room, .gpu_address = BEGIN * sizeof *home};
    struct window window = {.operand = {.buffer = &buffer, .layout.stride = sizeof *home},
                            .element_size = sizeof *home,
                            .begin = BEGIN,
                            .end = BEGIN + COUNT};

    uint64_t origin = bounce_input(&bounce, window).lines.address;
    REQUIRE(bounce_transfer(&bounce, TO_BOUNCE, NULL, NULL) == 0);
    uint64_t at = origin + BEGIN * sizeof *home - bounce.gpu_address;
    REQUIRE(origin != 0 && at + COUNT * sizeof *home <= bounce.used && bounce.used <= sizeof room);
    REQUIRE(memcmp(bounce.data + at, home + BEGIN, COUNT * sizeof *home) == 0);
}
