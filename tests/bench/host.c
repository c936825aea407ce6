/* Rows on host memory: the CPU engine beside memcpy, the one-line call beside a plain loop, and the engines
 * beside each other. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/bench/bench.h"

enum { COUNT = 1 << 26, SIZE = 4 * COUNT };

struct arrays {
    uint32_t *in, *out; /* COUNT elements each */
    unsigned threads;
};

static struct arrays arrays_of(const struct fixture *fixture)
{
    return (struct arrays){.in = (uint32_t *)fixture->memory, .out = (uint32_t *)(fixture->memory + SIZE)};
}

static uint64_t run_memcpy(void *argument)
{
    const struct arrays *arrays = argument;
    return copy_on_threads(arrays->threads, arrays->out, arrays->in, SIZE);
}

static void bench_cores_row(const char *name, unsigned threads, uint32_t type, double target)
{
    struct fixture *fixture = fixture_with_threads(threads);
    struct row row = {name, .rival = "memcpy", .target.share = target};
    snprintf(row.job, sizeof row.job, "cpu scan 2^26 %s, %u thread%s", scand_type_name(type), threads,
             threads == 1 ? "" : "s");
    row.ours_ns = measure_host_task(fixture, &(struct task){SCAND_SCAN, SUM, type, type, .count = COUNT},
                                    SCAND_ENGINE_CPU)
                      .ns;

    struct arrays arrays = arrays_of(fixture);
    arrays.threads = threads;
    poison(arrays.out, SIZE);
    row.copy_ns = row.rival_ns = measure(run_memcpy, &arrays).ns;
    check_copy(arrays.out, arrays.in, SIZE, "memcpy");
    print_row(&row);
}

void bench_cores(const char *name)
{
    bench_cores_row(name, 1, SCAND_I32, 0.80);
    bench_cores_row(name, 1, SCAND_F32, 0.65);
    bench_cores_row(name, core_count(), SCAND_I32, 0.80);
    bench_cores_row(name, core_count(), SCAND_F32, 0.65);
}

/* NumPy adds in f32, so much longer lines would be too far out for the check of its results. */
void bench_cpu_exact(const char *name)
{
    const struct task task = {SCAND_SCAN,          SUM,       SCAND_F32, SCAND_F32,
                              .count = COUNT,      .rank = 2, .axis = 1, .extents = {COUNT >> 16, 1 << 16},
                              .flags = SCAND_EXACT};
    struct row row = {name, "cpu exact scan 2^10x2^16 f32", .target.speed_up = 0.5};
    row.ours_ns = measure_host_task(fixture_with_threads(1), &task, SCAND_ENGINE_CPU).ns;
    measure_library(NUMPY, &task, &row);
    print_row(&row);
}

/* ---- The one-line call ---- */

static uint64_t run_one_line(void *argument)
{
    const struct arrays *arrays = argument;
    scand_error err;
    if (scand_cumsum((int32_t *)arrays->in, (int32_t *)arrays->out, COUNT, &err) < 0)
        fault("scand_cumsum: %s", err.message);
    return 0;
}

static uint64_t run_plain_loop(void *argument)
{
    const struct arrays *arrays = argument;
    const uint32_t *in = arrays->in;
    uint32_t *out = arrays->out, sum = 0;
    for (size_t i = 0; i < COUNT; i++)
        out[i] = sum += in[i];
    return 0;
}

static double wall_time(uint64_t (*run)(void *), struct arrays *arrays, const char *who)
{
    static const struct task task = {SCAND_SCAN, SUM, SCAND_I32, SCAND_I32, .count = COUNT};
    task_fill_values(&task, arrays->in);
    poison(arrays->out, SIZE);
    double ns = measure(run, arrays).wall_ns;
    task_check(&task, arrays->out, who, TO_AN_ULP);
    return ns;
}

static void bench_one_line_row(const char *name, const char *memory, struct arrays arrays, double target)
{
    struct row row = {name, .rival = "plain loop"};
    snprintf(row.job, sizeof row.job, "cumsum 2^26 i32, %s", memory);
    row.target.speed_up = target;
    row.ours_ns = wall_time(run_one_line, &arrays, "scand_cumsum");
    row.rival_ns = wall_time(run_plain_loop, &arrays, "the plain loop");
    print_row(&row);
}

void bench_one_line(const char *name)
{
    bench_one_line_row(name, "scand_alloc", arrays_of(fixture_default()), core_count() >= 16 ? 4 : 1);
    struct arrays own = {.in = malloc(SIZE), .out = malloc(SIZE)};
    if (!own.in || !own.out)
        die("out of memory");
    bench_one_line_row(name, "malloc", own, 1);
    free(own.in);
    free(own.out);
}

/* ---- The figures behind auto's rule ---- */

static void bench_auto_row(const char *job, enum operation operation, uint32_t type, uint64_t size)
{
    struct task task = {SCAND_SCAN, operation, type, type, .count = size / scand_type_size(type)};
    const unsigned threads[] = {1, 4, core_count()};
    printf("     %-14s %6" PRIu64 " %s", job, size / (size < MIB ? KIB : MIB), size < MIB ? "KiB" : "MiB");
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        printf(" %10.1f",
               measure_host_task(fixture_with_threads(threads[i]), &task, SCAND_ENGINE_CPU).wall_ns / 1e3);
    if (gpu_name)
        printf(" %10.1f\n", measure_host_task(fixture_default(), &task, SCAND_ENGINE_GPU).wall_ns / 1e3);
    else
        printf(" %10s\n", "skipped");
}

void bench_auto(const char *name)
{
    printf("\n%-4s %-25s %10s %10s %6s%4u %10s\n", name, "host scan, round trip, us", "cpu, 1", "cpu, 4",
           "cpu,", core_count(), "gpu");
    for (uint64_t size = 16 * KIB; size <= 256 * MIB; size *= 4)
        bench_auto_row("i32 sum", SUM, SCAND_I32, size);
    bench_auto_row("f32 max", MAX, SCAND_F32, MIB);
    bench_auto_row("f32 max", MAX, SCAND_F32, 16 * MIB);
    bench_auto_row("f32 logsumexp", LOGSUMEXP, SCAND_F32, 16 * KIB);
    bench_auto_row("f32 logsumexp", LOGSUMEXP, SCAND_F32, 4 * MIB);
}
