/* The loops of two programs in examples/: in device memory, beside themselves on the CPU engine. */
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/bench/bench.h"

/* Each prints "COUNT things, whose ... is FIGURE", and then "... took SECONDS s". */
struct outcome {
    double count, figure, ns;
};

static struct outcome run_example(const char *program, const char *argument)
{
    char command[3 * PATH_MAX], text[256] = "";
    snprintf(command, sizeof command, "'%s/%s' %s", beside_us("../examples"), program, argument);
    FILE *output = popen(command, "re");
    if (!output)
        die("cannot run %s: %m", command);
    size_t size = fread(text, 1, sizeof text - 1, output);
    const char *figure = strstr(text, " is "), *time = strstr(text, " took ");
    if (pclose(output) != 0 || size == 0 || !figure || !time) {
        fault("this failed: %s", command);
        return (struct outcome){0};
    }
    return (struct outcome){strtod(text, NULL), strtod(figure + strlen(" is "), NULL),
                            strtod(time + strlen(" took "), NULL) * 1e9};
}

static void bench_example(const char *name, const char *program)
{
    struct outcome gpu = run_example(program, ""), cpu = run_example(program, "cpu");
    if (gpu.count != cpu.count || !(fabs(gpu.figure - cpu.figure) <= 1e-7 * cpu.figure))
        fault("%s gives %.0f and %.9g, but on the CPU %.0f and %.9g", program, gpu.count, gpu.figure,
              cpu.count, cpu.figure);
    struct row row = {name, .ours_ns = gpu.ns, .rival_ns = cpu.ns, .target.speed_up = 5};
    snprintf(row.job, sizeof row.job, "%s.c", program);
    snprintf(row.rival, sizeof row.rival, "cpu, %u threads", core_count());
    print_row(&row);
}

void bench_examples(const char *name)
{
    if (!gpu_name) {
        print_skipped(name, "there is no GPU");
        return;
    }
    bench_example(name, "particles");
    bench_example(name, "conjugate_gradients");
}
