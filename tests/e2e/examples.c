/* The programs in examples/, on the engine under test. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/command.h"
#include "tests/support/daemon.h"
#include "tests/support/random_operator.h"
#include "tests/support/test.h"

/* Scripts then say $EXAMPLE for that program, on the shared daemon. */
static void use_example(const char *path)
{
    char line[1024];
    const char *socket = daemon_shared()->socket;
    snprintf(line, sizeof line, "env SCAND_SOCKET=%s %s", socket, test_build_path(path));
    setenv("EXAMPLE", line, 1);
}

TEST(the_csr_example_sums_each_row_and_the_empty_one)
{
    use_example("examples/csr_row_sums");
    CHECK_PRINTS("$EXAMPLE", "row 0: 4.5 row 1: 0 row 2: -0.75 row 3: 6 row 4: -1");
}

TEST(the_cheapest_example_reduces_records_by_offsets)
{
    use_example("examples/cheapest");
    char *source = read_source_file("examples/operators/least.c");
    command_write_file("least.c", source, strlen(source));
    free(source);
    CHECK_PRINTS("$EXAMPLE least.c", "seller 0 at 1 seller 2 at 2");
    CHECK_REFUSES("echo 'int *p;' >bad.c && $EXAMPLE bad.c", 1, "bad.c:1:5: ");
}

TEST(the_zero_copy_example_gathers_with_its_own_kernels)
{
    if (test_engine() != SCAND_ENGINE_GPU || test_is_simulated())
        test_skip("it needs a real GPU");
    if (access(test_build_path("examples/zero_copy"), X_OK) < 0)
        test_skip("it was not built, for lack of nvcc");
    use_example("examples/zero_copy");
    CHECK_PRINTS("$EXAMPLE", "gathered 4666667 of 10000000 numbers");
}

TEST(the_summed_area_example_sums_every_rectangle_from_the_corner)
{
    enum { WIDTH = 131, HEIGHT = 77 };
    static uint8_t image[HEIGHT][WIDTH];
    static uint32_t sums[HEIGHT + 1][WIDTH + 1];
    static char want[HEIGHT * WIDTH * 11];
    use_example("examples/summed_area");
    test_random_bytes(image, sizeof image);
    char *end = want;
    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 0; x < WIDTH; x++) {
            sums[y + 1][x + 1] = image[y][x] + sums[y][x + 1] + sums[y + 1][x] - sums[y][x];
            end += sprintf(end, "%u%c", sums[y + 1][x + 1], x + 1 < WIDTH ? ',' : '\n');
        }
    }
    command_write_file("image", image, sizeof image);
    command_write_file("want", want, (size_t)(end - want));
    CHECK_PRINTS("$EXAMPLE 131 77 <image >got && cmp got want", "");
    CHECK_PRINTS("printf '\\1\\2\\3\\4\\5\\6' | $EXAMPLE 3 2", "1,3,6 5,12,21");
    CHECK_REFUSES("$EXAMPLE 131 76 <image", 1, "one byte for each pixel");
    CHECK_REFUSES("$EXAMPLE 4097 1 <image", 1, "from 1 to 4096");
}
