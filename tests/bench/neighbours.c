/* Row I5: what eight clients that send small jobs without pause cost another. */
#include <stdio.h>
#include <string.h>

#include "tests/bench/workers.h"

enum { BUSY_CLIENTS = 8, BUFFER_BYTES = 64 << 20 };

static scand_buffer *create(uint32_t where, uint64_t size)
{
    scand_buffer *buffer;
    scand_error err;
    if (scand_buffer_create(NULL, where, size, &buffer, &err) < 0)
        die("%s", err.message);
    return buffer;
}

/* Of ones, in place, and checked. */
static uint64_t time_small_scan(scand_buffer *buffer, const scand_op *op)
{
    enum { COUNT = 4 };
    int32_t *x = scand_buffer_data(buffer);
    for (int i = 0; i < COUNT; i++)
        x[i] = 1;
    scand_array array = {buffer, .type = op ? 0 : SCAND_I32};
    uint64_t start = now_ns();
    request_run(&(struct request){
        .job = {.op = op, .in = array, .out = array, .extents = {COUNT}, .engine = SCAND_ENGINE_GPU}});
    uint64_t time = now_ns() - start;
    if (x[COUNT - 1] != COUNT)
        fault("a scan of ones is wrong");
    return time;
}

/* The constant keeps it out of the kernel cache. */
static uint64_t time_compile(void)
{
    char source[128];
    snprintf(source, sizeof source, "int combine(int a, int b) { return b == %d ? b : a + b; }",
             (int)(now_ns() % INT32_MAX) | 1 << 8);
    scand_buffer *buffer = create(SCAND_HOST, KIB);
    scand_op *op;
    scand_error err;
    if (scand_op_create(NULL, "new", source, strlen(source), &op, &err) < 0)
        die("%s", err.message);
    uint64_t time = time_small_scan(buffer, op);
    scand_op_destroy(op);
    scand_buffer_destroy(buffer);
    return time;
}

static uint64_t time_pin(void)
{
    scand_buffer *buffer = create(SCAND_HOST, BUFFER_BYTES);
    uint64_t time = time_small_scan(buffer, NULL);
    scand_buffer_destroy(buffer);
    return time;
}

/* A free has no answer, but the next buffer waits for it. */
static uint64_t time_free(void)
{
    scand_buffer *buffer = create(SCAND_DEVICE, BUFFER_BYTES);
    uint64_t start = now_ns();
    scand_buffer_destroy(buffer);
    buffer = create(SCAND_HOST, KIB);
    uint64_t time = now_ns() - start;
    scand_buffer_destroy(buffer);
    return time;
}

static const struct chore {
    const char *name;
    uint64_t (*time)(void);
    unsigned runs;
} chores[] = {{"a new operator's first result", time_compile, 1},
              {"pinning 64 MiB", time_pin, 5},
              {"freeing 64 MiB on the device", time_free, 15}};

static double median_ms(const struct chore *chore)
{
    double times[15];
    for (unsigned i = 0; i < chore->runs; i++)
        times[i] = (double)chore->time() / 1e6;
    return percentile(times, chore->runs, 50);
}

void bench_beside_small(const char *name)
{
    if (!gpu_name) {
        print_skipped(name, "there is no GPU");
        return;
    }
    enum { LARGE = 1 << BUSY_CLIENTS, SMALL = LARGE - 1 };
    struct role role = {CLIENT, 1, .size = SMALL_JOB, .where = SCAND_DEVICE, .engine = SCAND_ENGINE_GPU};
    struct worker_set set = {0};
    workers_add(&set, BUSY_CLIENTS, role);
    role.size = GIB;
    workers_add(&set, 1, role);
    workers_open(&set);
    workers_warm_up(&set, SMALL);

    double alone = workers_work(&set, LARGE, 200 * MILLISECOND);
    double small_rate = workers_work(&set, EVERYONE, 200 * MILLISECOND);
    struct figure large = {name, "1 GiB scan beside 8 small clients", "%",
                           100 * ratio(set.workers[BUSY_CLIENTS].report.rate, alone), .at_least = 85};
    snprintf(large.note, sizeof large.note, "of %.0f/s; they make %.0fk/s", alone, small_rate / 1e3);

    struct figure figures[COUNT_OF(chores)];
    for (size_t i = 0; i < COUNT_OF(chores); i++) {
        double usual = median_ms(&chores[i]);
        workers_load(&set, SMALL);
        figures[i] = (struct figure){name, .unit = "ms", median_ms(&chores[i]), .at_most = 2 * usual};
        workers_rest(&set, SMALL);
        snprintf(figures[i].job, sizeof figures[i].job, "%s, beside them", chores[i].name);
        snprintf(figures[i].note, sizeof figures[i].note, "alone: %.2f", usual);
    }
    workers_end(&set);
    print_figure(&large);
    for (size_t i = 0; i < COUNT_OF(chores); i++)
        print_figure(&figures[i]);
}
