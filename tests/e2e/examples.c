/* The programs in examples/, on the engine under test. */
#include <math.h>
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

/* ---- The two that keep their arrays on the device ---- */

/* Runs $EXAMPLE, which must print `count`, then a figure within `tolerance` of `want`, then its time. Returns
 * all that it printed. */
static const char *check_outcome(const char *arguments, size_t count, double want, double tolerance)
{
    char script[64];
    snprintf(script, sizeof script, "$EXAMPLE %s", arguments);
    const struct command *command = command_run(script);
    const char *figure = strstr(command->out, " is ");
    CHECK(command->status == 0 && strtoull(command->out, NULL, 10) == count && figure &&
              fabs(strtod(figure + 4, NULL) - want) <= tolerance * want && strstr(figure, " took "),
          "%s printed \"%s%s\", not %zu and %.9g", script, command->out, command->err, count, want);
    return command->out;
}

struct particle {
    float place[3], speed[3], mass;
    uint32_t dice;
};

/* One step, a particle at a time. Returns how many there are in `to`. */
static size_t step_particles(const struct particle *from, size_t count, struct particle *to)
{
    size_t made = 0;
    for (size_t i = 0; i < count; i++) {
        struct particle p = from[i];
        bool is_inside = true;
        uint64_t dice = (p.dice + i + 1) * 0x9e3779b97f4a7c15;
        p.dice = (uint32_t)(dice >> 32);
        for (int d = 0; d < 3; d++) {
            p.speed[d] = p.speed[d] / 2 + ((float)(dice >> (8 + 16 * d) & 0xffff) - 32767.5F) * 0x1p-20F;
            p.place[d] += p.speed[d];
            is_inside &= -1 < p.place[d] && p.place[d] < 1;
        }
        if (is_inside)
            to[made++] = p;
        if (is_inside && p.dice < 1U << 26)
            to[made++] = p;
    }
    return made;
}

TEST(the_particles_example_moves_drops_splits_and_bins_as_a_plain_loop_does)
{
    enum { COUNT = 3000, STEPS = 41 };
    static struct particle particles[2][3 * COUNT];
    size_t count = COUNT;
    for (size_t i = 0; i < COUNT; i++)
        particles[0][i] = (struct particle){
            {(float)(2 * i + 1) / COUNT - 1}, .mass = (float)(1 + i % 8) / 4, .dice = (uint32_t)i};
    for (int step = 0; step < STEPS; step++)
        count = step_particles(particles[step % 2], count, particles[1 - step % 2]);
    double inertia = 0, masses[8][8][8] = {0}, heaviest = 0;
    for (size_t i = 0; i < count; i++) {
        const float *place = particles[STEPS % 2][i].place;
        inertia += place[1] * place[1] + place[2] * place[2];
        double *cell = &masses[4 + (int)floorf(4 * place[0])][4 + (int)floorf(4 * place[1])]
                              [4 + (int)floorf(4 * place[2])];
        *cell += particles[STEPS % 2][i].mass;
        heaviest = fmax(heaviest, *cell);
    }
    char last_line[64];
    snprintf(last_line, sizeof last_line, "the heaviest of 512 cells weighs %.2f", heaviest);
    use_example("examples/particles");
    CHECK(strstr(check_outcome("3000", count, inertia, 1e-8), last_line), "wanted %s", last_line);
    CHECK(strstr(check_outcome("3000 cpu", count, inertia, 1e-8), last_line), "wanted %s", last_line);
    CHECK_REFUSES("$EXAMPLE 3k", 1, "give a count");
}

/* The sum of the solution, by Gauss-Seidel on a grid with a border of zeros. */
static double relax_cube(void)
{
    enum { SIDE = 9, SWEEPS = 400 };
    static double u[SIDE + 2][SIDE + 2][SIDE + 2];
    double total = 0;
    for (int i = 0; i < SWEEPS * SIDE * SIDE * SIDE; i++) {
        int x = i % SIDE, y = i / SIDE % SIDE, z = i / SIDE / SIDE % SIDE;
        double *centre = &u[z + 1][y + 1][x + 1], before = *centre, around = -before;
        for (int k = 0; k < 27; k++)
            around += u[z + k / 9][y + k / 3 % 3][x + k % 3];
        *centre = (1 + around) / 26;
        total += *centre - before;
    }
    return total;
}

TEST(the_conjugate_gradients_example_finds_what_relaxation_does)
{
    double sum = relax_cube();
    use_example("examples/conjugate_gradients");
    check_outcome("9", 729, sum, 1e-7);
    check_outcome("9 cpu", 729, sum, 1e-7);
    check_outcome("1 cpu", 1, 1.0 / 26, 1e-7);
    CHECK_REFUSES("$EXAMPLE 401", 1, "give a side");
}
