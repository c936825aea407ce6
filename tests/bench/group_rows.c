/* The H rows that compare a job by groups with itself: on skewed keys, rerun, and grown. And those on the
 * CPU. */
#include <stdio.h>
#include <string.h>

#include "tests/bench/device.h"
#include "tests/bench/moves.h"

enum { CPU_SIZE = 1 << 25, CPU_GROUPS = 1000, RERUNS = 100, RIVAL_RERUNS = 4, GROWTH_LIMIT = 11 };

typedef void measure_ours(const struct move *move, struct row *row);

static double measure_time(measure_ours *measure_it, const struct move_spec *spec, uint64_t size)
{
    struct move move = move_create(spec, size);
    struct row row = {0};
    measure_it(&move, &row);
    move_destroy(&move);
    return row.ours_ns;
}

/* ---- Skewed keys ---- */

static void bench_skewed_row(const char *name, const struct move_spec *spec)
{
    double uniform_ns = measure_time(move_measure_on_device, spec, DEVICE_MOVE_SIZE);
    struct move move = move_create(spec, DEVICE_MOVE_SIZE);
    for (move.law = ZIPF; move.law <= ALL_IN_ONE; move.law++) {
        struct row row = {name, .rival = "ours, uniform", .rival_ns = uniform_ns, .target.speed_up = 0.5};
        snprintf(row.job, sizeof row.job, "%s, %s", spec->job, move.law == ZIPF ? "Zipf" : "all in one");
        move_measure_on_device(&move, &row);
        print_row(&row);
    }
    move_destroy(&move);
}

/* The name begins with that of the rows with uniform keys. */
void bench_skewed_groups(const char *name)
{
    if (device_is_skipped(name))
        return;
    for (const struct move_spec *spec = move_specs; spec->name; spec++)
        if (strncmp(spec->name, name, strlen(spec->name)) == 0)
            bench_skewed_row(name, spec);
}

/* ---- The same bits on every run. Our totals are taken as f64, so that no rounding hides a difference. ----
 */

struct rerun {
    struct device_memory memory;
    struct move move;
};

static void copy(const struct rerun *rerun, scand_array to, scand_array from, uint64_t size)
{
    request_run(&(struct request){rerun->memory.client,
                                  .job = {.kind = SCAND_COPY, .in = from, .out = to, .extents = {size}}});
}

static void sum_by_scand(const struct rerun *rerun, uint8_t *totals, uint64_t size)
{
    const struct device_memory *memory = &rerun->memory;
    struct request request = {memory->client, .job = move_job(&rerun->move, memory->our_in, memory->our_out)};
    request.job.out.type = SCAND_F64;
    copy(rerun, memory->our_out, scand_array_at(totals, 0), size);
    request_run(&request);
    copy(rerun, scand_array_at(totals, 0), memory->our_out, size);
}

static void sum_by_atomics(const struct rerun *rerun, uint8_t *totals, uint64_t size)
{
    const struct move *move = &rerun->move;
    uint8_t *in = rerun->memory.rival_in;
    rivals[0]->group(&(struct rival_groups){ATOMIC_SUMS, in + group_keys_at(move), in,
                                            rerun->memory.rival_out, move->count, (uint32_t)move->detail});
    rivals[0]->copy(totals, rerun->memory.rival_out, size);
}

/* Each run has a poison of its own, so one that writes nothing differs. */
static unsigned count_same(const struct rerun *rerun, void (*sum)(const struct rerun *, uint8_t *, uint64_t),
                           uint64_t size, int reruns)
{
    uint8_t *first = rerun->memory.host, *again = first + size;
    unsigned same = 0;
    sum(rerun, memset(first, 0, size), size);
    for (int i = 1; i <= reruns; i++) {
        sum(rerun, memset(again, i, size), size);
        same += memcmp(first, again, size) == 0;
    }
    return same;
}

static void bench_bits_row(const char *name, const struct move_spec *spec)
{
    struct rerun rerun = {device_borrow(), move_create(spec, DEVICE_MOVE_SIZE)};
    const struct device_memory *memory = &rerun.memory;
    uint64_t groups = (uint64_t)spec->detail;
    move_fill(&rerun.move, memory->host);
    fill_unevenly(memory->host, rerun.move.count);
    copy(&rerun, memory->our_in, scand_array_at(memory->host, 0), rerun.move.in_size);
    rivals[0]->copy(memory->rival_in, memory->host, rerun.move.in_size);

    struct figure figure = {name, .unit = "runs", .may_be_zero = true, .at_least = RERUNS};
    snprintf(figure.job, sizeof figure.job, "same bits, %s", spec->job);
    figure.value = count_same(&rerun, sum_by_scand, groups * sizeof(double), RERUNS);
    snprintf(figure.note, sizeof figure.note, "of %d; atomicAdd: %u of %d", RERUNS,
             count_same(&rerun, sum_by_atomics, groups * sizeof(float), RIVAL_RERUNS), RIVAL_RERUNS);
    print_figure(&figure);
    move_destroy(&rerun.move);
}

void bench_group_bits(const char *name)
{
    if (device_is_skipped(name))
        return;
    for (const struct move_spec *spec = move_specs; spec->name; spec++)
        if (spec->kind == &group_sum)
            bench_bits_row(name, spec);
}

/* ---- Growth ---- */

static void print_growth(const char *name, const char *job, const char *what, double from_ns, double to_ns)
{
    struct figure figure = {name, .unit = "times", .value = ratio(to_ns, from_ns), .at_most = GROWTH_LIMIT};
    snprintf(figure.job, sizeof figure.job, "%s, 10 times the %s", job, what);
    snprintf(figure.note, sizeof figure.note, "from %.0f to %.0f us", from_ns / 1e3, to_ns / 1e3);
    print_figure(&figure);
}

/* Both grow to the same job, of 2^16 groups or a few less. */
static void bench_growth_rows(const char *name, const char *job, const struct move_kind *kind,
                              measure_ours *measure_it, uint64_t size)
{
    enum { FEW_GROUPS = 6553 };
    const struct move_spec few = {.kind = kind, FEW_GROUPS, 1}, many = {.kind = kind, 10 * FEW_GROUPS, 1};
    double grown_ns = measure_time(measure_it, &many, size);
    print_growth(name, job, "elements", measure_time(measure_it, &many, size / 10), grown_ns);
    print_growth(name, job, "groups", measure_time(measure_it, &few, size), grown_ns);
}

void bench_group_growth(const char *name)
{
    if (!device_is_skipped(name)) {
        bench_growth_rows(name, "group job", &group_sort, move_measure_on_device, DEVICE_MOVE_SIZE);
        bench_growth_rows(name, "f32 sums", &group_sum, move_measure_on_device, DEVICE_MOVE_SIZE);
    }
    bench_growth_rows(name, "cpu group job", &group_sort, move_measure_on_cpu, CPU_SIZE);
    bench_growth_rows(name, "cpu f32 sums", &group_sum, move_measure_on_cpu, CPU_SIZE);
}

/* ---- On one thread of the CPU, in the types that the rivals work in: f64 by i64 keys ---- */

static void bench_cpu_row(const char *name, const char *job, const struct move_kind *kind,
                          enum library library)
{
    struct move move = move_create(&(struct move_spec){.kind = kind, CPU_GROUPS, 2}, CPU_SIZE);
    struct row row = {name, .target.speed_up = 1};
    snprintf(row.job, sizeof row.job, "cpu %s of 2^24 f64, %d groups", job, CPU_GROUPS);
    move_measure_on_cpu(&move, &row);
    measure_library_move(library, &move, &row);
    print_row(&row);
    move_destroy(&move);
}

void bench_cpu_groups(const char *name)
{
    bench_cpu_row(name, "sums", &group_sum, NUMPY);
    bench_cpu_row(name, "scan", &group_scan, PANDAS);
}
