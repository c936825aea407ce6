/* The CPU engine on the device rows' shapes: segments beside a plain nested loop, and axes beside NumPy.
 * Each rival has one thread. We must be no slower on one, nor on all. */
#include <stdio.h>

#include "tests/bench/bench.h"

enum { COUNT = 1 << 26 };

struct segments {
    uint32_t kind;
    uint64_t count;
    const int64_t *offsets;
    const float *in;
    float *out;
};

#define DEFINE_LOOP(name, sum_type)                                           \
    static uint64_t name(void *argument)                                      \
    {                                                                         \
        const struct segments job = *(const struct segments *)argument;       \
        if (job.kind == SCAND_SCAN) {                                         \
            for (uint64_t j = 0; j < job.count; j++) {                        \
                sum_type sum = 0;                                             \
                for (int64_t i = job.offsets[j]; i < job.offsets[j + 1]; i++) \
                    job.out[i] = (float)(sum += job.in[i]);                   \
            }                                                                 \
        } else {                                                              \
            for (uint64_t j = 0; j < job.count; j++) {                        \
                sum_type sum = 0;                                             \
                for (int64_t i = job.offsets[j]; i < job.offsets[j + 1]; i++) \
                    sum += job.in[i];                                         \
                job.out[j] = (float)sum;                                      \
            }                                                                 \
        }                                                                     \
        return 0;                                                             \
    }

DEFINE_LOOP(run_f32_loop, float)
DEFINE_LOOP(run_f64_loop, double)

/* A sum in f32 may be the quicker, but it stalls at 2^24, so it competes only where it is about right. */
static void measure_loops(const struct task *task, struct row *row)
{
    struct places places = task_places(task);
    uint8_t *in = fixture_with_threads(1)->memory, *out = in + places.in_size;
    struct segments segments = {task->kind, task_lines(task).count, (int64_t *)(in + places.marks_at),
                                (float *)in, (float *)out};
    task_fill_values(task, in);
    task_fill_marks(task, in);

    poison(out, places.out_size);
    row_offer_rival(row, "loop in f64", measure_briefly(run_f64_loop, &segments).wall_ns);
    task_check(task, out, "the plain loop", TO_AN_ULP);

    poison(out, places.out_size);
    double ns = measure_briefly(run_f32_loop, &segments).wall_ns;
    if (task_is_right(task, out, ROUGHLY))
        row_offer_rival(row, "loop in f32", ns);
}

static void bench_shape(const char *name, const struct row_spec *spec)
{
    struct task task = spec->task;
    task.count = COUNT;
    struct row row = {name, .target.speed_up = 1};
    if (task.cut)
        measure_loops(&task, &row);
    else
        measure_library(NUMPY, &task, &row);

    const unsigned threads[] = {1, core_count()};
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        snprintf(row.job, sizeof row.job, "%s %s, %u thread%s", task_kind_name(&task), spec->job, threads[i],
                 threads[i] == 1 ? "" : "s");
        row.ours_ns = measure_host_task(fixture_with_threads(threads[i]), &task, SCAND_ENGINE_CPU).ns;
        print_row(&row);
    }
}

void bench_cpu_segments(const char *name)
{
    for (const struct row_spec *spec = row_specs; spec->name; spec++)
        if (spec->task.cut == BY_OFFSETS)
            bench_shape(name, spec);
}

void bench_cpu_axes(const char *name)
{
    for (const struct row_spec *spec = row_specs; spec->name; spec++)
        if (spec->task.rank)
            bench_shape(name, spec);
}
