/* Users' operators from examples/operators: their inputs, the right answers, and their rows on the host. The
 * reference is the example's own file, compiled here. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/bench/bench.h"

#define combine least_combine
#define identity least_identity
#include "examples/operators/least.c" /* NOLINT(bugprone-suspicious-include) */
#undef combine
#undef identity
#include "examples/operators/matrix_product.c" /* NOLINT(bugprone-suspicious-include) */

/* Values drift downwards, so that the least keeps changing, and some are equal. */
static void make_item(uint64_t i, void *out)
{
    uint64_t x = random_at(i);
    *(item *)out = (item){.id = (int32_t)(x >> 32), .value = (int32_t)(x & 0xffff) - (int32_t)(i / 256)};
}

static bool item_follows(const void *before, uint64_t i, const void *result)
{
    item want;
    make_item(i, &want);
    if (before)
        want = least_combine(*(const item *)before, want);
    return memcmp(&want, result, sizeof want) == 0;
}

/* The symmetries of a square. They do not commute, and their products are exact however they are grouped. */
static void make_matrix(uint64_t i, void *out)
{
    uint64_t x = random_at(i);
    matrix *m = memset(out, 0, sizeof *m);
    m->m[0][x & 1] = x & 2 ? 1 : -1;
    m->m[1][~x & 1] = x & 4 ? 1 : -1;
}

static bool matrix_follows(const void *before, uint64_t i, const void *result)
{
    matrix want;
    make_matrix(i, &want);
    if (before)
        want = combine(*(const matrix *)before, want);
    for (int j = 0; j < 4; j++) /* not by their bits: the sign of a zero does depend on the grouping */
        if (((const matrix *)result)->m[j / 2][j % 2] != want.m[j / 2][j % 2])
            return false;
    return true;
}

const struct record least_items = {"least.c", sizeof(item), make_item, item_follows};
const struct record matrices = {"matrix_product.c", sizeof(matrix), make_matrix, matrix_follows};

/* ---- Arrays of records ---- */

struct records {
    const struct record *record;
    uint8_t *data;
    _Atomic uint64_t mistakes;
};

static void fill_part(const struct part *part)
{
    const struct records *array = part->context;
    for (uint64_t i = part->begin; i < part->end; i++)
        array->record->make(i, array->data + i * array->record->size);
}

void record_fill(const struct record *record, void *in, uint64_t count)
{
    in_parts(core_count(), count, fill_part, &(struct records){record, .data = in});
}

static void check_part(const struct part *part)
{
    struct records *array = part->context;
    uint64_t mistakes = 0, size = array->record->size;
    for (uint64_t i = part->begin; i < part->end; i++)
        mistakes +=
            !array->record->follows(i ? array->data + (i - 1) * size : NULL, i, array->data + i * size);
    array->mistakes += mistakes;
}

void record_check(const struct record *record, const void *out, uint64_t count, const char *who)
{
    struct records array = {record, .data = (uint8_t *)out};
    in_parts(core_count(), count, check_part, &array);
    if (array.mistakes)
        fault("%s is wrong in %" PRIu64 " places of a scan with %s", who, array.mistakes, record->file);
}

scand_op *record_operator(const struct record *record, scand_client *client)
{
    char path[64], source[4096];
    snprintf(path, sizeof path, "examples/operators/%s", record->file);
    FILE *file = fopen(path, "re");
    if (!file)
        die("cannot read %s: %m; run this from the repository's root", path);
    size_t size = fread(source, 1, sizeof source, file);
    fclose(file);
    scand_op *op;
    scand_error err;
    if (scand_op_create(client, path, source, size, &op, &err) < 0)
        die("%s", err.message);
    return op;
}

/* ---- Rows on host memory ---- */

struct host_scan {
    const struct record *record;
    uint64_t count;
    uint8_t *in, *out;
};

static struct host_scan host_scan_in(uint8_t *memory, const struct record *record, uint64_t count)
{
    struct host_scan scan = {record, count, memory, memory + count * record->size};
    record_fill(record, scan.in, count);
    poison(scan.out, count * record->size);
    return scan;
}

static struct request request_for(const struct host_scan *scan, scand_client *client, uint32_t engine)
{
    return (struct request){client, .job = {.op = record_operator(scan->record, client),
                                            .in = scand_array_at(scan->in, 0),
                                            .out = scand_array_at(scan->out, 0),
                                            .extents = {scan->count},
                                            .engine = engine}};
}

static uint64_t run_plain_loop(void *argument)
{
    const struct host_scan *scan = argument;
    const item *in = (const item *)scan->in;
    item *out = (item *)scan->out, least = least_identity();
    for (uint64_t i = 0, count = scan->count; i < count; i++)
        out[i] = least = least_combine(least, in[i]);
    return 0;
}

void bench_cpu_operator(const char *name)
{
    const struct fixture *fixture = fixture_with_threads(1);
    struct row row = {name, "cpu scan 2^24 least.c, 1 thread", "plain loop", .target.speed_up = 0.25};
    struct host_scan scan = host_scan_in(fixture->memory, &least_items, 1 << 24);
    struct request request = request_for(&scan, fixture->client, SCAND_ENGINE_CPU);
    row.ours_ns = measure(request_run, &request).ns;
    record_check(scan.record, scan.out, scan.count, "scand");
    scand_op_destroy((scand_op *)request.job.op);

    poison(scan.out, scan.count * scan.record->size);
    row.rival_ns = measure(run_plain_loop, &scan).wall_ns;
    record_check(scan.record, scan.out, scan.count, "the plain loop");
    print_row(&row);
}

/* From registering the operator to its first result, in a daemon that has settled after its start. */
static void bench_first_results(const char *name, const char *cache, const char *how, double limit_ms)
{
    struct own_daemon daemon = daemon_start("gpu", core_count(), cache);
    scand_error err;
    struct fixture fixture = {daemon.client, scand_alloc(daemon.client, MIB, &err)};
    if (!fixture.memory)
        die("%s", err.message);
    const uint32_t warmed_types[] = {SCAND_I32, SCAND_I64, SCAND_F32, SCAND_F64};
    for (size_t i = 0; i < COUNT_OF(warmed_types); i++)
        measure_host_task(&fixture,
                          &(struct task){SCAND_SCAN, SUM, warmed_types[i], warmed_types[i], .count = 16},
                          SCAND_ENGINE_GPU);

    const struct record *const records[] = {&least_items, &matrices};
    for (size_t i = 0; i < COUNT_OF(records); i++) {
        struct host_scan scan = host_scan_in(fixture.memory, records[i], 4096);
        uint64_t start = now_ns();
        struct request request = request_for(&scan, daemon.client, SCAND_ENGINE_GPU);
        request_run(&request);
        struct figure figure = {name, .unit = "ms", (double)(now_ns() - start) / 1e6, .at_most = limit_ms};
        record_check(scan.record, scan.out, scan.count, "scand");
        snprintf(figure.job, sizeof figure.job, "first result, %s, %s", scan.record->file, how);
        print_figure(&figure);
    }
    daemon_stop(&daemon);
}

void bench_new_operator(const char *name)
{
    if (!gpu_name) {
        print_skipped(name, "there is no GPU");
        return;
    }
    char cache[] = "/tmp/scand-bench-XXXXXX";
    if (!mkdtemp(cache))
        die("cannot make %s: %m", cache);
    bench_first_results(name, cache, "new", 2000);
    bench_first_results(name, cache, "cached", 50);
    remove_folder(cache);
}
