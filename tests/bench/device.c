/* Rows on the GPU: jobs in device memory beside CUB, and a host job beside the bus at its best.
 * The default station's buffer carries every input up and every output down. */
#include <stdio.h>
#include <string.h>

#include "tests/bench/bench.h"

#define LARGE ((uint64_t)1 << 28)

static const struct device_row {
    const char *name, *job;
    struct task task;
    enum goal goal;
    double target;
} device_rows[] = {
    {"A1", "scan 2^28 i32", {SCAND_SCAN, SUM, SCAND_I32, SCAND_I32, LARGE}, GOAL_SHARE, 0.92},
    {"A1", "scan 2^28 f32", {SCAND_SCAN, SUM, SCAND_F32, SCAND_F32, LARGE}, GOAL_SHARE, 0.92},
    {"A2", "scan 2^28 i64", {SCAND_SCAN, SUM, SCAND_I64, SCAND_I64, LARGE}, GOAL_SHARE, 0.92},
    {"A2", "scan 2^28 f64", {SCAND_SCAN, SUM, SCAND_F64, SCAND_F64, LARGE}, GOAL_SHARE, 0.92},
    {"A3", "scan 2^28 u8 into i32", {SCAND_SCAN, SUM, SCAND_U8, SCAND_I32, LARGE}, GOAL_SHARE, 0.85},
    {"A4", "reduce 2^28 f32", {SCAND_REDUCE, SUM, SCAND_F32, SCAND_F32, LARGE}, GOAL_SPEED_UP, 0.98},
    {"A5", "scan 2^16 i32", {SCAND_SCAN, SUM, SCAND_I32, SCAND_I32, 1 << 16}, GOAL_SPEED_UP, 1},
    {"A5", "scan 2^20 i32", {SCAND_SCAN, SUM, SCAND_I32, SCAND_I32, 1 << 20}, GOAL_SPEED_UP, 1},
    {"A5", "scan 2^24 i32", {SCAND_SCAN, SUM, SCAND_I32, SCAND_I32, 1 << 24}, GOAL_SPEED_UP, 1},
};

/* Made once, each of GPU_STATION_BYTES. */
static uint8_t *host;
static scand_buffer *our_in, *our_out;
static void *rival_in, *rival_out;

static double copy_bytes_per_ns; /* read plus written */

static uint64_t run_device_copy(void *unused)
{
    (void)unused;
    return rivals[0]->copy(rival_out, rival_in, GIB);
}

static void measure_copy_rate(void)
{
    task_fill(&(struct task){.in_type = SCAND_I64, .count = GIB / 8}, host);
    rivals[0]->copy(rival_in, host, GIB);
    rivals[0]->fill(rival_out, POISON, GIB);
    copy_bytes_per_ns = 2.0 * GIB / measure(run_device_copy, NULL).ns;
    rivals[0]->copy(host + GIB, rival_out, GIB);
    check_copy(host + GIB, host, GIB, "the GPU's copy");
    printf("    the GPU copies 1 GiB at %.0f GB/s, read plus written\n", copy_bytes_per_ns);
}

static bool prepare(const char *name)
{
    if (!scand_gpu_name(NULL) || !rivals[0]) {
        printf("%-3s skipped: %s\n", name,
               scand_gpu_name(NULL) ? "the rival is not built" : "there is no GPU");
        return false;
    }
    if (host)
        return true;

    scand_error err;
    if (scand_buffer_create(NULL, SCAND_DEVICE, GPU_STATION_BYTES, &our_in, &err) < 0 ||
        scand_buffer_create(NULL, SCAND_DEVICE, GPU_STATION_BYTES, &our_out, &err) < 0)
        die("%s", err.message);
    host = station_default()->memory;
    rival_in = rivals[0]->allocate(GPU_STATION_BYTES);
    rival_out = rivals[0]->allocate(GPU_STATION_BYTES);
    rivals[0]->pin(host, GPU_STATION_BYTES);
    measure_copy_rate();
    return true;
}

static void copy_buffer(scand_buffer *to, scand_buffer *from, uint64_t size)
{
    request_run(&(struct request){
        .job = {.kind = SCAND_COPY, .in.buffer = from, .out.buffer = to, .extents = {size}}});
}

/* The input is in `host`, which is overwritten. */
static struct timing measure_ours(const struct task *task)
{
    scand_buffer *host_buffer = scand_array_at(host, SCAND_U8).buffer;
    struct request request = {NULL, task_job(task)};
    request.job.in.buffer = our_in;
    request.job.out.buffer = our_out;
    request.job.engine = SCAND_ENGINE_GPU;

    copy_buffer(our_in, host_buffer, task_in_size(task));
    poison(host, task_out_size(task));
    copy_buffer(our_out, host_buffer, task_out_size(task));
    struct timing timing = measure(request_run, &request);
    copy_buffer(host_buffer, our_out, task_out_size(task));
    task_check(task, host, "scand", false);
    return timing;
}

struct attempt {
    const struct rival *rival;
    struct rival_sum sum;
};

static uint64_t run_attempt(void *argument)
{
    const struct attempt *attempt = argument;
    return attempt->rival->sum(&attempt->sum);
}

/* Keeps the best of every version and either width of count. The input is in `rival_in`. */
static void measure_cub(const struct task *task, struct row *row)
{
    for (const struct rival **rival = rivals; *rival; rival++) {
        for (int wide = 0; wide <= 1; wide++) {
            struct attempt attempt = {*rival,
                                      {task->kind, task->in_type, wide, rival_in, rival_out, task->count}};
            (*rival)->fill(rival_out, POISON, task_out_size(task));
            double ns = measure(run_attempt, &attempt).ns;
            rivals[0]->copy(host, rival_out, task_out_size(task));
            task_check(task, host, "CUB", true);
            if (row->rival_ns == 0 || ns < row->rival_ns) {
                int version = (*rival)->cub_version;
                snprintf(row->rival, sizeof row->rival, "CUB %d.%d", version / 100000, version / 100 % 1000);
                row->rival_ns = ns;
            }
        }
    }
}

static void bench_device_row(const struct device_row *spec)
{
    const struct task *task = &spec->task;
    struct row row = {spec->name, .goal = spec->goal, .target = spec->target};
    snprintf(row.job, sizeof row.job, "%s", spec->job);
    row.copy_ns = (double)(task_in_size(task) + task_out_size(task)) / copy_bytes_per_ns;
    /* The targets are an H100's. An H200 has faster memory behind the same cores. */
    if (spec->goal == GOAL_SHARE && strstr(scand_gpu_name(NULL), "H200")) {
        row.target -= 0.07;
        row.must_lead = true;
    }

    task_fill(task, host);
    rivals[0]->copy(rival_in, host, task_in_size(task));
    struct timing ours = measure_ours(task);
    row.ours_ns = ours.ns;
    row.wait_ns = task->count == LARGE ? ours.wait_ns : 0;
    measure_cub(task, &row);
    print_row(&row);
}

void bench_device(const char *name)
{
    if (!prepare(name))
        return;
    for (size_t i = 0; i < COUNT_OF(device_rows); i++)
        if (strcmp(device_rows[i].name, name) == 0)
            bench_device_row(&device_rows[i]);
}

static uint64_t run_trip(void *trip)
{
    return rivals[0]->trip(trip);
}

void bench_bus(const char *name)
{
    static const char *const ways[BUS_WAY_LIMIT] = {"two copies", "chunks", "small kernel", "large kernel"};
    if (!prepare(name))
        return;
    struct row row = {name, "scan 1 GiB i32, host buffer", .goal = GOAL_SPEED_UP, .target = 0.9};
    struct task task = {SCAND_SCAN, SUM, SCAND_I32, SCAND_I32, GIB / 4};
    row.ours_ns = measure_host_task(station_default(), &task, SCAND_ENGINE_GPU).ns;

    printf("    GB/s each way: ours %.1f", GIB / row.ours_ns);
    for (enum bus_way way = 0; way < BUS_WAY_LIMIT; way++) {
        rivals[0]->fill(rival_in, POISON, GIB);
        rivals[0]->fill(rival_out, POISON, GIB);
        poison(host + GIB, GIB);
        double ns =
            measure(run_trip, &(struct rival_trip){way, host, host + GIB, {rival_in, rival_out}, GIB}).ns;
        check_copy(host + GIB, host, GIB, ways[way]);
        printf(", %s %.1f", ways[way], GIB / ns);
        if (row.rival_ns == 0 || ns < row.rival_ns) {
            snprintf(row.rival, sizeof row.rival, "%s", ways[way]);
            row.rival_ns = ns;
        }
    }
    printf("\n");
    print_row(&row);
}
