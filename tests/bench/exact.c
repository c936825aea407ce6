/* Exact sums, whose speed depends on the data: ordinary numbers with every bit in use, and numbers that are
 * made to defeat the fast paths. Results are checked against common/fold/exact.h, an element at a time. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "common/fold/exact.h"
#include "tests/bench/device.h"
#include "tests/bench/workers.h"

enum data { NORMAL, UNIFORM, LOGNORMAL, FAR_APART, NEAR_TIES };
enum { GPU_COUNT = 1 << 28, CPU_COUNT = 1 << 22, SHARED_CPU_COUNT = 1 << 26 };

static const char *const data_names[] = {"normal", "uniform", "lognormal", "far apart", "near ties"};

static const struct exact_row {
    uint32_t kind, type;
    double share;
} exact_rows[] = {{SCAND_SCAN, SCAND_F32, 0.70},
                  {SCAND_SCAN, SCAND_F64, 0.70},
                  {SCAND_REDUCE, SCAND_F32, 0.88},
                  {SCAND_REDUCE, SCAND_F64, 0.88}};

struct trial {
    struct exact_row row;
    enum data data;
    uint64_t count;
    scand_client *client;
    uint32_t engine;
    void *host;
    scand_array in, out;

    exact_f64 totals[MAX_THREADS];
    _Atomic uint64_t mistakes;
};

/* ---- Data ---- */

static double uniform_at(uint64_t i)
{
    return (double)((random_at(i) >> 11) + 1) * 0x1p-53;
}

static double normal_at(uint64_t i)
{
    return sqrt(-2 * log(uniform_at(2 * i))) * cos(2 * M_PI * uniform_at(2 * i + 1));
}

/* Every sum is half way between two results, but for a bit that is far too low for two doubles to show. */
static double near_tie_at(uint64_t i, bool is_f32)
{
    const double first[] = {is_f32 ? 0x1p24 : 0x1p53, 1, 0x1p-120, 0};
    return i < COUNT_OF(first) ? first[i] : (i % 2 ? -2.0 : 2.0) * (double)(random_at(i / 2) % 1000);
}

static double value_at(const struct trial *trial, uint64_t i)
{
    bool is_f32 = trial->row.type == SCAND_F32;
    int exponent = is_f32 ? (int)(random_at(~i) % 240) - 140 : (int)(random_at(~i) % 400) + 600;
    double x = trial->data == NORMAL      ? normal_at(i)
               : trial->data == UNIFORM   ? uniform_at(i)
               : trial->data == LOGNORMAL ? exp(2 * normal_at(i))
               : trial->data == FAR_APART ? ldexp(uniform_at(i) - 0.5, exponent)
                                          : near_tie_at(i, is_f32);
    return is_f32 ? (float)x : x;
}

/* It notes the part's total too. */
static void fill_part(const struct part *part)
{
    struct trial *trial = part->context;
    exact_f64 sum = {0};
    for (uint64_t i = part->begin; i < part->end; i++) {
        double x = value_at(trial, i);
        sum = exact_f64_add(sum, exact_f64_of(x));
        if (trial->row.type == SCAND_F32)
            ((float *)trial->host)[i] = (float)x;
        else
            ((double *)trial->host)[i] = x;
    }
    trial->totals[part->number] = sum;
}

static bool is_result(const struct trial *trial, uint64_t i, const exact_f64 *sum)
{
    return trial->row.type == SCAND_F32 ? ((float *)trial->host)[i] == (float)exact_quotient(sum, 1, true)
                                        : ((double *)trial->host)[i] == exact_quotient(sum, 1, false);
}

static exact_f64 total_before(const struct trial *trial, unsigned part_number)
{
    exact_f64 sum = {0};
    for (unsigned i = 0; i < part_number; i++)
        sum = exact_f64_add(sum, trial->totals[i]);
    return sum;
}

static void check_part(const struct part *part)
{
    struct trial *trial = part->context;
    exact_f64 sum = total_before(trial, part->number);
    uint64_t mistakes = 0;
    for (uint64_t i = part->begin; i < part->end; i++) {
        sum = exact_f64_add(sum, exact_f64_of(value_at(trial, i)));
        mistakes += !is_result(trial, i, &sum);
    }
    trial->mistakes += mistakes;
}

/* ---- One job ---- */

static struct trial trial_on(uint32_t engine, struct exact_row row, enum data data, struct fixture *fixture,
                             uint64_t count)
{
    struct trial trial = {row, data, count, fixture->client, engine, .host = fixture->memory};
    if (engine == SCAND_ENGINE_GPU) {
        struct device_memory memory = device_borrow();
        trial.in = memory.our_in;
        trial.out = memory.our_out;
    } else {
        trial.in = scand_array_at(fixture->memory + HOST_BYTES / 3, 0);
        trial.out = scand_array_at(fixture->memory + HOST_BYTES / 3 * 2, 0);
    }
    return trial;
}

static uint64_t size_of(const struct trial *trial, bool is_output)
{
    return (is_output && trial->row.kind == SCAND_REDUCE ? 1 : trial->count) *
           scand_type_size(trial->row.type);
}

static void copy(const struct trial *trial, scand_array to, scand_array from, uint64_t size)
{
    request_run(&(struct request){trial->client,
                                  .job = {.kind = SCAND_COPY, .in = from, .out = to, .extents = {size}}});
}

static scand_job load(struct trial *trial)
{
    scand_array host = scand_array_at(trial->host, 0);
    in_parts(core_count(), trial->count, fill_part, trial);
    copy(trial, trial->in, host, size_of(trial, false));
    poison(trial->host, size_of(trial, true));
    copy(trial, trial->out, host, size_of(trial, true));
    scand_job job = {.kind = trial->row.kind,
                     .flags = SCAND_EXACT,
                     .in = trial->in,
                     .out = trial->out,
                     .extents = {trial->count},
                     .engine = trial->engine};
    job.in.type = trial->row.type;
    return job;
}

static void check(struct trial *trial)
{
    exact_f64 total = total_before(trial, core_count());
    copy(trial, scand_array_at(trial->host, 0), trial->out, size_of(trial, true));
    if (trial->row.kind == SCAND_SCAN)
        in_parts(core_count(), trial->count, check_part, trial);
    else
        trial->mistakes = !is_result(trial, 0, &total);
    if (trial->mistakes)
        fault("%" PRIu64 " exact sums of %s numbers are wrong", trial->mistakes, data_names[trial->data]);
}

static double time_of(struct trial trial)
{
    double ns = measure_briefly(request_run, &(struct request){trial.client, .job = load(&trial)}).ns;
    check(&trial);
    return ns;
}

/* ---- The rows ---- */

static const char *kind_name(struct exact_row row)
{
    return task_kind_name(&(struct task){.kind = row.kind});
}

void bench_exact_data(const char *name)
{
    if (device_is_skipped(name))
        return;
    for (size_t i = 0; i < COUNT_OF(exact_rows); i++) {
        for (enum data data = NORMAL; data <= LOGNORMAL; data++) {
            struct trial trial =
                trial_on(SCAND_ENGINE_GPU, exact_rows[i], data, fixture_default(), GPU_COUNT);
            struct row row = {name, .ours_ns = time_of(trial),
                              .copy_ns = (double)(size_of(&trial, false) + size_of(&trial, true)) /
                                         device_borrow().copy_bytes_per_ns,
                              .target = device_target((struct target){.share = trial.row.share})};
            row.target.speed_up = 0;
            snprintf(row.job, sizeof row.job, "%s exact, 2^28 %s %s", kind_name(trial.row), data_names[data],
                     scand_type_name(trial.row.type));
            print_row(&row);
        }
    }
}

static double time_on(uint32_t engine, struct exact_row row, enum data data)
{
    return time_of(engine == SCAND_ENGINE_GPU
                       ? trial_on(engine, row, data, fixture_default(), GPU_COUNT)
                       : trial_on(engine, row, data, fixture_with_threads(1), CPU_COUNT));
}

static const char *engine_name(uint32_t engine)
{
    return engine == SCAND_ENGINE_GPU ? "gpu" : "cpu";
}

static void bench_slowdown(const char *name, uint32_t engine, struct exact_row row)
{
    double usual = time_on(engine, row, UNIFORM), far_apart = ratio(time_on(engine, row, FAR_APART), usual);
    double near_ties = row.kind == SCAND_SCAN ? ratio(time_on(engine, row, NEAR_TIES), usual) : 0;
    struct figure figure = {name, .unit = "times", fmax(far_apart, near_ties), .at_most = 20};
    snprintf(figure.job, sizeof figure.job, "defeated %s %s of %s", engine_name(engine), kind_name(row),
             scand_type_name(row.type));
    snprintf(figure.note, sizeof figure.note, "as slow as uniform numbers, by ones %s",
             data_names[far_apart > near_ties ? FAR_APART : NEAR_TIES]);
    print_figure(&figure);
}

/* Another client's round trips, while such jobs keep the engine busy. On the CPU they are too long to be
 * brief. */
static void bench_beside_defeated(const char *name, uint32_t engine)
{
    enum { MOST_JOBS = 200 };
    const uint64_t duration_ns = 300 * MILLISECOND;
    bool is_gpu = engine == SCAND_ENGINE_GPU;
    struct trial trial =
        trial_on(engine, exact_rows[0], NEAR_TIES, fixture_default(), is_gpu ? GPU_COUNT : SHARED_CPU_COUNT);
    struct request large = {trial.client, .job = load(&trial)};
    request_run(&large);
    int jobs = (int)min_u64(2 + 2 * duration_ns / max_u64(request_run(&large), 1), MOST_JOBS);

    struct worker_set set = {0};
    workers_add(&set, 1,
                (struct role){CLIENT, 1, MILLISECOND / 2, is_gpu ? SMALL_JOB : 4 * SMALL_JOB,
                              is_gpu ? SCAND_DEVICE : SCAND_HOST, .engine = engine});
    workers_open(&set);
    scand_error err;
    for (int i = 0; i < jobs; i++)
        if (scand_submit(trial.client, &large.job, 1, &err) != 1)
            die("cannot submit a job: %s", err.message);
    workers_work(&set, EVERYONE, duration_ns);
    struct report small = set.workers[0].report;
    workers_end(&set);
    for (scand_result result; jobs > 0; jobs--)
        if (scand_reap(trial.client, &result, 1, -1, &err) != 1 || result.error.code)
            die("a job beside another client's failed");
    check(&trial);

    struct figure figure = {name, .unit = "us", small.worst_ns / 1e3, .at_most = gpu_name ? 2000 : 0};
    snprintf(figure.job, sizeof figure.job, "99%% of small %s jobs beside it", engine_name(engine));
    snprintf(figure.note, sizeof figure.note, "median %.1f", small.median_ns / 1e3);
    print_figure(&figure);
}

static void bench_defeated(const char *name, uint32_t engine)
{
    for (size_t i = 0; i < COUNT_OF(exact_rows); i++)
        bench_slowdown(name, engine, exact_rows[i]);
    bench_beside_defeated(name, engine);
}

void bench_exact_defeated(const char *name)
{
    if (!device_is_skipped(name))
        bench_defeated(name, SCAND_ENGINE_GPU);
}

void bench_cpu_exact_defeated(const char *name)
{
    bench_defeated(name, SCAND_ENGINE_CPU);
}
