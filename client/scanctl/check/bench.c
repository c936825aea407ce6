/* scanctl bench: this machine's figures, through the daemon, as a table or as JSON. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "client/scanctl/array/number.h"
#include "client/scanctl/check/workload.h"
#include "client/scanctl/launch/launch.h"
#include "client/scanctl/status/status.h"
#include "client/scanctl/support/memory.h"
#include "client/scanctl/support/report.h"
#include "client/scanctl/support/subcommand.h"
#include "common/util.h"

enum { DEFAULT_MIB = 256, MOST_MIB = 1 << 20 };

enum { ENGINE, SIZE, JSON, SOCKET, OPTION_LIMIT };

static const struct option_spec bench_option_specs[OPTION_LIMIT + 1] = {
    [ENGINE] = {"--engine", "ENGINE", "measure only this engine (default: auto, for all that there are)",
                .choices = &engine_choices},
    [SIZE] = {"--size", "MIB", "of the large jobs' input (default: 256, or less if memory is short)"},
    [JSON] = {"--json", .help = "print one JSON object"},
    [SOCKET] = {"--socket", "PATH", .help = SOCKET_OR_PRIVATE_HELP},
};

/* The copy comes first, since the other rates are shown as fractions of its rate. */
static const struct bench_row {
    const char *name, *label;
    struct workload workload;
} rows[] = {
    {"copy", "copy", {SCAND_COPY, .shape = WORKLOAD_WHOLE}},
    {"scan", "scan", {SCAND_SCAN, .shape = WORKLOAD_WHOLE}},
    {"reduce", "reduce", {SCAND_REDUCE, .shape = WORKLOAD_WHOLE}},
    {"segmented_scan", "scan, segments of 1000", {SCAND_SCAN, .shape = WORKLOAD_SEGMENTS}},
    {"segmented_reduce", "reduce, the same", {SCAND_REDUCE, .shape = WORKLOAD_SEGMENTS}},
    {"axis_scan", "scan down 1024 columns", {SCAND_SCAN, .shape = WORKLOAD_AXIS}},
    {"round_trip", "16 KiB scan, round trip", {SCAND_SCAN, WORKLOAD_SMALL, 1}},
    {"small_jobs", "the same, 64 at a time", {SCAND_SCAN, WORKLOAD_SMALL, WORKLOAD_BATCH}},
};

static const struct bench_column {
    uint32_t engine;
    bool on_device;
} columns[] = {{SCAND_ENGINE_CPU, false}, {SCAND_ENGINE_GPU, false}, {SCAND_ENGINE_GPU, true}};

struct bench {
    scand_client *client;
    const char *gpu; /* NULL if the daemon has none, or it is not wanted */
    uint64_t mib;
    size_t first, end; /* of the columns */
    struct workload_result results[COUNT_OF(columns)][COUNT_OF(rows)];
};

static const char *engine_of(size_t column)
{
    return engine_choices.name_of(columns[column].engine);
}

static const char *memory_of(size_t column)
{
    return columns[column].on_device ? "device" : "host";
}

/* ---- Measuring ---- */

/* The default size is halved until it fits the machine's memory and the daemon's limits. */
static int create_buffers(struct bench *bench, bool may_shrink, struct bench_buffers *buffers)
{
    for (;; bench->mib /= 2) {
        scand_error err = {SCAND_ERR_NO_MEMORY, "this machine has too little memory free"};
        if (bench->mib * MIB <= memory_available() / 3 &&
            bench_buffers_create(buffers, bench->client, bench->mib * MIB / sizeof(uint32_t), bench->gpu,
                                 &err) == 0)
            return 0;
        bench_buffers_destroy(buffers);
        if (!may_shrink || bench->mib == 1 ||
            (err.code != SCAND_ERR_NO_MEMORY && err.code != SCAND_ERR_LIMIT))
            return complain(EXIT_FAILED, "cannot measure with --size %" PRIu64 ": %s", bench->mib,
                            err.message);
    }
}

static int measure_column(struct bench *bench, const struct bench_buffers *buffers, size_t column)
{
    bool on_device = columns[column].on_device;
    for (size_t row = 0; row < COUNT_OF(rows); row++) {
        const struct workload *workload = &rows[row].workload;
        uint32_t engine =
            workload->kind == SCAND_COPY && !on_device ? SCAND_ENGINE_CPU : columns[column].engine;
        scand_error err;
        if (workload_run(workload, buffers, engine, on_device, &bench->results[column][row], &err) < 0)
            return complain(EXIT_FAILED, "%s on the %s engine, in %s memory: %s", rows[row].name,
                            engine_of(column), memory_of(column), err.message);
    }
    return 0;
}

static int measure(struct bench *bench, uint32_t engine, bool may_shrink)
{
    bench->gpu = engine == SCAND_ENGINE_CPU ? NULL : scand_gpu_name(bench->client);
    if (engine == SCAND_ENGINE_GPU && !bench->gpu)
        return complain(EXIT_FAILED, "the daemon has no GPU; scanctl doctor says why");
    bench->first = engine == SCAND_ENGINE_GPU;
    bench->end = bench->gpu ? COUNT_OF(columns) : 1;

    struct bench_buffers buffers = {0};
    int status = create_buffers(bench, may_shrink, &buffers);
    for (size_t column = bench->first; status == 0 && column < bench->end; column++)
        status = measure_column(bench, &buffers, column);
    bench_buffers_destroy(&buffers);
    return status;
}

/* ---- Printing ---- */

static double gb_per_s(struct workload_result result)
{
    return (double)result.bytes / result.ns;
}

static double share_of_copy(const struct bench *bench, size_t column, size_t row)
{
    return gb_per_s(bench->results[column][row]) / gb_per_s(bench->results[column][0]);
}

static void print_cell(const struct bench *bench, size_t column, size_t row)
{
    struct workload_result result = bench->results[column][row];
    if (rows[row].workload.shape != WORKLOAD_SMALL)
        printf("%8.1f GB/s %4.2f", gb_per_s(result), share_of_copy(bench, column, row));
    else if (rows[row].workload.in_flight == 1)
        printf("%8.1f us%*s", result.ns / 1e3, column + 1 < bench->end ? 7 : 0, "");
    else
        printf("%8.0f jobs/s%*s", 1e9 / result.ns, column + 1 < bench->end ? 3 : 0, "");
}

static void print_table(const struct bench *bench)
{
    if (bench->gpu) {
        printf("GPU: ");
        print_text(bench->gpu);
        printf("\n");
    }
    printf("Sums of %" PRIu64 " MiB of i32, timed by the client. Every result was right.\n"
           "GB/s counts bytes read and written. Beside it is the share of a copy's.\n\n%-24s",
           bench->mib, "engine, memory");
    for (size_t column = bench->first; column < bench->end; column++) {
        char title[32];
        snprintf(title, sizeof title, "%s, %s", engine_of(column), memory_of(column));
        printf("%18s", title);
    }
    for (size_t row = 0; row < COUNT_OF(rows); row++) {
        printf("\n%-24s", rows[row].label);
        for (size_t column = bench->first; column < bench->end; column++)
            print_cell(bench, column, row);
    }
    printf("\n");
}

static void print_json(const struct bench *bench)
{
    printf("{\n  \"gpu\": ");
    if (bench->gpu)
        print_quoted(bench->gpu);
    else
        printf("null");
    printf(",\n  \"size_mib\": %" PRIu64 ",\n  \"results\": [", bench->mib);
    const char *separator = "";
    for (size_t column = bench->first; column < bench->end; column++) {
        for (size_t row = 0; row < COUNT_OF(rows); row++, separator = ",") {
            struct workload_result result = bench->results[column][row];
            printf("%s\n    {\"job\": \"%s\", \"engine\": \"%s\", \"memory\": \"%s\", \"ns\": %.0f, "
                   "\"bytes\": %" PRIu64 "}",
                   separator, rows[row].name, engine_of(column), memory_of(column), result.ns, result.bytes);
        }
    }
    printf("\n  ]\n}\n");
}

static int scanctl_bench(struct arguments *arguments)
{
    const char *const *given = arguments->given;
    uint32_t engine = SCAND_ENGINE_AUTO;
    if (!subcommand_parse(arguments) || !subcommand_choose(arguments, ENGINE, &engine))
        return EXIT_USAGE;
    struct bench bench = {.mib = DEFAULT_MIB};
    const char *size = given[SIZE];
    if (size && (number_parse(size, strchr(size, 0), SCAND_U64, &bench.mib, NULL) != 0 || bench.mib < 1 ||
                 bench.mib > MOST_MIB))
        return complain(EXIT_USAGE, "--size cannot be '%s'; give a whole number of MiB, from 1 to %d", size,
                        MOST_MIB);

    struct membership daemon = {0};
    int status =
        connect_or_start_daemon(&daemon, given[SOCKET], engine_choices.name_of(engine), &bench.client);
    if (status == 0)
        status = measure(&bench, engine, !size);
    if (status == 0)
        (given[JSON] ? print_json : print_table)(&bench);
    scand_disconnect(bench.client);
    membership_end(&daemon, true);
    return status != 0 ? status : flush_output();
}

const struct subcommand bench_command = {
    .name = "bench",
    .run = scanctl_bench,
    .options = bench_option_specs,
    .usage = "[OPTION]...",
    .summary = "how fast this machine scans, through the daemon",
    .about =
        "Times scans and reductions on each engine, in host and in device memory, and checks their results. "
        "It takes some seconds. If no daemon answers it starts a private one, with the GPU if there is "
        "one.\n",
    .examples = "scanctl bench\n"
                "scanctl bench --engine cpu --size 4 --json\n"};
