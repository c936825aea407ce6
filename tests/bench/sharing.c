/* Rows on sharing the daemon: how soon clients start, what small jobs cost, and how they fare beside large
 * ones. Without a GPU the same clients use the CPU engine and smaller jobs, and there are no targets. */
#include <stdio.h>
#include <string.h>

#include "tests/bench/workers.h"

static struct role client(uint32_t where, uint64_t size, unsigned depth)
{
    return (struct role){CLIENT, depth, .size = gpu_name ? size : min_u64(size, 256 * MIB), .where = where,
                         .engine = gpu_name ? SCAND_ENGINE_GPU : SCAND_ENGINE_CPU};
}

static const char *place_name(uint32_t where)
{
    return where == SCAND_HOST ? "host" : "device";
}

static const char *engine_name(uint32_t engine)
{
    return engine == SCAND_ENGINE_AUTO ? "auto" : engine == SCAND_ENGINE_GPU ? "gpu" : "cpu";
}

static double on_gpu(double target)
{
    return gpu_name ? target : 0;
}

/* Adds what processes with their own contexts reach: the member at `offset` of their figures. */
static void note_contexts(struct figure *figure, size_t offset, double scale)
{
    for (int under_mps = 0; under_mps <= 1; under_mps++) {
        const struct context_figures *theirs = context_figures(under_mps);
        char *end = strchr(figure->note, 0);
        end += sprintf(end, "%s%s: ", under_mps ? "; " : "", theirs->name);
        if (theirs->absence)
            sprintf(end, "%s", theirs->absence);
        else
            sprintf(end, "%.1f", *(const double *)((const char *)theirs + offset) / scale);
    }
}

#define NOTE_CONTEXTS(figure, member, scale) \
    note_contexts(figure, offsetof(struct context_figures, member), scale)

/* ---- Starting ---- */

enum { STARTS = 5 };

/* `bytes_each` becomes the most GPU memory that any start took, if that is more. */
static double time_to_start(uint32_t engine, double *bytes_each)
{
    struct role role = client(SCAND_HOST, SMALL_JOB, 1);
    role.engine = engine;
    double times[STARTS + 1] = {0}; /* the first may wait for the daemon's kernels */
    for (unsigned i = 0, faults = fault_count; i <= STARTS && fault_count == faults; i++) {
        struct worker_set set = {0};
        double bytes_before = gpu_bytes_used();
        workers_add(&set, MAX_WORKERS, role);
        times[i] = workers_open(&set);
        double each = (gpu_bytes_used() - bytes_before) / MAX_WORKERS;
        if (i > 0 && each > *bytes_each)
            *bytes_each = each;
        workers_end(&set);
    }
    return percentile(times + 1, STARTS, 50);
}

void bench_start(const char *name)
{
    struct figure memory = {name, "GPU memory for each of 16", "MiB", .may_be_zero = true, .at_most = 1};
    double bytes_each = 0;
    for (int round = 0; round < (gpu_name ? 2 : 1); round++) {
        uint32_t engine = round ? SCAND_ENGINE_GPU : SCAND_ENGINE_AUTO;
        struct figure start = {name, .unit = "ms", .at_most = on_gpu(10)};
        snprintf(start.job, sizeof start.job, "connect to result, last of 16, %s", engine_name(engine));
        start.value = time_to_start(engine, &bytes_each) / 1e6;
        NOTE_CONTEXTS(&start, start_ns, 1e6);
        print_figure(&start);
    }
    if (gpu_bytes_used() == 0)
        return;
    memory.value = bytes_each / MIB;
    NOTE_CONTEXTS(&memory, bytes_each, MIB);
    print_figure(&memory);
}

/* ---- Small jobs ---- */

static double round_trip_us(struct role role)
{
    struct worker_set set = {0};
    workers_add(&set, 1, role);
    workers_open(&set);
    if (role.engine == SCAND_ENGINE_GPU)
        workers_warm_up(&set, EVERYONE);
    workers_work(&set, EVERYONE, 200 * MILLISECOND);
    workers_end(&set);
    return set.workers[0].report.median_ns / 1e3;
}

static void bench_round_trip_row(const char *name, uint32_t engine, double socket_us, double allowance)
{
    struct role role = client(SCAND_HOST, SMALL_JOB, 1);
    role.engine = engine;
    struct figure figure = {name, .unit = "us", round_trip_us(role), .at_most = allowance * socket_us};
    snprintf(figure.job, sizeof figure.job, "round trip, 16 KiB host, %s", engine_name(engine));
    snprintf(figure.note, sizeof figure.note, "a blocking socket: %.1f", socket_us);
    print_figure(&figure);
}

void bench_round_trip(const char *name)
{
    double socket_us = round_trip_us((struct role){ECHO, .depth = 1});
    bench_round_trip_row(name, SCAND_ENGINE_AUTO, socket_us, 1.5);
    if (gpu_name)
        bench_round_trip_row(name, SCAND_ENGINE_GPU, socket_us, 3);
}

/* The clients take the variants in turn, up to the role's. */
static struct figure rate_of_many(const char *name, struct role role, double target)
{
    struct figure figure = {name, .unit = "k/s", .at_least = on_gpu(target)};
    snprintf(figure.job, sizeof figure.job, "16 clients, 16 KiB %s, %u in flight", place_name(role.where),
             role.depth);
    struct worker_set set = {0};
    for (unsigned i = 0, variants = role.variant + 1; i < MAX_WORKERS; i++) {
        role.variant = i % variants;
        workers_add(&set, 1, role);
    }
    workers_open(&set);
    workers_warm_up(&set, EVERYONE);
    figure.value = workers_work(&set, EVERYONE, 500 * MILLISECOND) / 1e3;
    workers_end(&set);
    return figure;
}

void bench_many(const char *name)
{
    struct figure figure = rate_of_many(name, client(SCAND_DEVICE, SMALL_JOB, 1), 150);
    NOTE_CONTEXTS(&figure, rate, 1e3);
    print_figure(&figure);
}

void bench_many_deep(const char *name)
{
    struct figure figure = rate_of_many(name, client(SCAND_DEVICE, SMALL_JOB, DEEP), 1000);
    NOTE_CONTEXTS(&figure, deep_rate, 1e3);
    print_figure(&figure);
}

void bench_device_round_trip(const char *name)
{
    struct figure figure = {name, "round trip, 16 KiB device", "us",
                            round_trip_us(client(SCAND_DEVICE, SMALL_JOB, 1)), .at_most = on_gpu(10)};
    if (gpu_name && !skips_contexts && rival_context())
        snprintf(figure.note, sizeof figure.note, "a launch from its own context: %.1f",
                 round_trip_us((struct role){OWN_CONTEXT, .depth = 1}));
    print_figure(&figure);
}

void bench_many_beside_mps(const char *name)
{
    struct figure figure = rate_of_many(name, client(SCAND_DEVICE, SMALL_JOB, 1), 1400);
    NOTE_CONTEXTS(&figure, rate, 1e3);
    print_figure(&figure);
}

void bench_many_mixed(const char *name)
{
    struct role role = client(SCAND_DEVICE, SMALL_JOB, 1);
    role.variant = MIXED_VARIANTS - 1;
    struct figure figure = rate_of_many(name, role, 0);
    snprintf(figure.note, sizeof figure.note, "%d mixes of operator and type", MIXED_VARIANTS);
    print_figure(&figure);
}

void bench_small_host_jobs(const char *name)
{
    struct role role = client(SCAND_HOST, SMALL_JOB, 1);
    role.engine = SCAND_ENGINE_AUTO;
    print_figure(&(struct figure){name, "round trip, 16 KiB host, auto", "us", round_trip_us(role),
                                  .at_most = on_gpu(4)});
    struct figure rate = rate_of_many(name, role, 1500);
    print_figure(&rate);
}

/* ---- Small beside large ---- */

void bench_beside_large(const char *name)
{
    struct worker_set set = {0};
    workers_add(&set, 1, client(SCAND_HOST, 8 * GIB, 2));
    static const uint32_t places[] = {SCAND_HOST, SCAND_DEVICE};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        /* Without a pause, most jobs would fall in the small client's own turn and wait for nothing. */
        struct role small = client(places[i], SMALL_JOB, 1);
        small.pause_ns = MILLISECOND / 2;
        workers_add(&set, 1, small);
    }
    workers_open(&set);
    for (unsigned i = 1; i < set.count; i++) {
        const struct worker_process *large = &set.workers[0], *small = &set.workers[i];
        workers_work(&set, 1 | 1 << i, 800 * MILLISECOND);
        struct figure figure = {name, .unit = "us", small->report.worst_ns / 1e3, .at_most = on_gpu(2000)};
        snprintf(figure.job, sizeof figure.job, "99%% of 16 KiB %s, beside %.2g GiB",
                 place_name(small->role.where), (double)large->role.size / GIB);
        snprintf(figure.note, sizeof figure.note, "median %.1f; the large one scans %.1f GB/s",
                 small->report.median_ns / 1e3, large->report.rate * (double)large->role.size / 1e9);
        if (i + 1 == set.count)
            workers_end(&set);
        print_figure(&figure);
    }
}

/* ---- Fair shares ---- */

static void bench_fairness_in(const char *name, uint32_t where)
{
    /* A busy client always has jobs waiting. One that waits for each job is shown too, without a target. */
    enum { SMALL, LARGE, BLOCKING, OTHER_SMALL, OTHER_LARGE };
    const struct role small = client(where, MIB, MAX_DEPTH), large = client(where, 4 * GIB, 2);
    const struct role roles[] = {small, large, client(where, MIB, 1), small, large};
    const unsigned pairs[][2] = {
        {SMALL, OTHER_SMALL}, {LARGE, OTHER_LARGE}, {SMALL, LARGE}, {BLOCKING, LARGE}};

    struct worker_set set = {0};
    for (size_t i = 0; i < COUNT_OF(roles); i++)
        workers_add(&set, 1, roles[i]);
    workers_open(&set);
    double alone[COUNT_OF(roles)];
    for (unsigned i = SMALL; i <= BLOCKING; i++)
        alone[i] = workers_work(&set, 1 << i, 200 * MILLISECOND);
    alone[OTHER_SMALL] = alone[SMALL];
    alone[OTHER_LARGE] = alone[LARGE];

    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        unsigned a = pairs[i][0], b = pairs[i][1];
        workers_work(&set, 1 << a | 1 << b, 400 * MILLISECOND);
        double a_keeps = 100 * ratio(set.workers[a].report.rate, alone[a]);
        double b_keeps = 100 * ratio(set.workers[b].report.rate, alone[b]);
        struct figure figure = {name, .unit = "%", a_keeps < b_keeps ? a_keeps : b_keeps,
                                .at_least = a == BLOCKING ? 0 : on_gpu(40)};
        snprintf(figure.job, sizeof figure.job, "%s, %u x %u MiB against %u x %u MiB", place_name(where),
                 roles[a].depth, (unsigned)(roles[a].size / MIB), roles[b].depth,
                 (unsigned)(roles[b].size / MIB));
        snprintf(figure.note, sizeof figure.note, "they keep %.0f%% of %.1f/s and %.0f%% of %.1f/s", a_keeps,
                 alone[a], b_keeps, alone[b]);
        if (i + 1 == COUNT_OF(pairs))
            workers_end(&set);
        print_figure(&figure);
    }
}

void bench_fairness(const char *name)
{
    bench_fairness_in(name, SCAND_DEVICE);
    bench_fairness_in(name, SCAND_HOST);
}
