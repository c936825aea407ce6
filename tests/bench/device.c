/* Rows on the GPU: jobs in device memory beside CUB or PyTorch, and a host job beside the bus at its best.
 * The default fixture's buffer carries every input up and every output down. */
#include <stdio.h>
#include <string.h>

#include "tests/bench/device.h"

/* From so many elements on, what the client waits beyond the engine's time has a limit. */
enum { LARGE = 1 << 28 };

/* Each of GPU_FIXTURE_BYTES. */
static uint8_t *host;
static scand_buffer *our_in, *our_out;
static uint8_t *rival_in, *rival_out;

static scand_client *client;
static struct task loaded;       /* whose values both `our_in` and `rival_in` hold */
static double copy_bytes_per_ns; /* read plus written */

static uint64_t run_device_copy(void *unused)
{
    (void)unused;
    return rivals[0]->copy(rival_out, rival_in, GIB);
}

static void prepare_rival(void)
{
    rival_in = rivals[0]->allocate(GPU_FIXTURE_BYTES);
    rival_out = rivals[0]->allocate(GPU_FIXTURE_BYTES);

    task_fill_values(&(struct task){.in_type = SCAND_I64, .count = GIB / 8}, host);
    rivals[0]->copy(rival_in, host, GIB);
    rivals[0]->fill(rival_out, POISON, GIB);
    copy_bytes_per_ns = 2.0 * GIB / measure(run_device_copy, NULL).ns;
    rivals[0]->copy(host + GIB, rival_out, GIB);
    check_copy(host + GIB, host, GIB, "the GPU's copy");
    printf("     the GPU copies 1 GiB at %.0f GB/s, read plus written\n", copy_bytes_per_ns);
}

/* When scanctl run restarts its daemon, the host buffer lives on and device buffers do not. */
static bool has_device_buffers(void)
{
    scand_job job = {.kind = SCAND_COPY, .in.buffer = our_in, .out.buffer = our_out, .extents = {1}};
    return scand_run(client, &job, NULL, NULL) == 0;
}

/* Called before each row, since the one before may have cost us the daemon. */
static void prepare(void)
{
    const struct fixture *fixture = fixture_default();
    if (host == fixture->memory && has_device_buffers())
        return;
    if (host != fixture->memory)
        rivals[0]->pin(fixture->memory, GPU_FIXTURE_BYTES);
    client = fixture->client;
    host = fixture->memory;
    loaded = (struct task){0};

    scand_error err;
    if (scand_buffer_create(client, SCAND_DEVICE, GPU_FIXTURE_BYTES, &our_in, &err) < 0 ||
        scand_buffer_create(client, SCAND_DEVICE, GPU_FIXTURE_BYTES, &our_out, &err) < 0)
        die("%s", err.message);
    if (!rival_in)
        prepare_rival();
}

struct device_memory device_borrow(void)
{
    prepare();
    loaded = (struct task){0};
    return (struct device_memory){client,   host,      {.buffer = our_in}, {.buffer = our_out},
                                  rival_in, rival_out, copy_bytes_per_ns};
}

bool device_is_skipped(const char *name)
{
    if (gpu_name && rivals[0])
        return false;
    print_skipped(name, gpu_name ? "the rival is not built" : "there is no GPU");
    return true;
}

/* ---- Jobs in device memory ---- */

static scand_buffer *host_buffer(void)
{
    return scand_array_at(host, SCAND_U8).buffer;
}

/* The bytes keep their place. */
static void copy_range(scand_buffer *to, scand_buffer *from, uint64_t begin, uint64_t end)
{
    request_run(&(struct request){client, .job = {.kind = SCAND_COPY,
                                                  .in = {.buffer = from, .offset = begin},
                                                  .out = {.buffer = to, .offset = begin},
                                                  .extents = {end - begin}}});
}

/* Gives both sides the task's inputs, but for values that they hold already. */
static void load(const struct task *task)
{
    struct places places = task_places(task);
    bool has_values = task->in_type == loaded.in_type && task->count <= loaded.count;
    if (!has_values)
        task_fill_values(task, host);
    task_fill_marks(task, host);
    loaded = *task;

    uint64_t begin = has_values ? places.marks_at : 0;
    if (begin < places.in_size) {
        copy_range(our_in, host_buffer(), begin, places.in_size);
        rivals[0]->copy(rival_in + begin, host + begin, places.in_size - begin);
    }
}

static struct timing measure_ours(const struct task *task)
{
    uint64_t out_size = task_places(task).out_size;
    struct request request = {
        client, .job = task_job(task, (scand_array){.buffer = our_in}, (scand_array){.buffer = our_out})};
    request.job.engine = SCAND_ENGINE_GPU;

    poison(host, out_size);
    copy_range(our_out, host_buffer(), 0, out_size);
    struct timing timing = measure_briefly(request_run, &request);
    if (timing.wall_ns != 0) {
        copy_range(host_buffer(), our_out, 0, out_size);
        task_check(task, host, "scand", TO_AN_ULP);
        task_check_runs(task, request.segments, "scand");
    }
    return timing;
}

struct attempt {
    const struct rival *rival;
    struct rival_sum sum;
};

static uint64_t run_attempt(void *argument)
{
    struct attempt *attempt = argument;
    return attempt->rival->sum(&attempt->sum);
}

const char *cub_label(const struct rival *rival)
{
    static char label[24];
    snprintf(label, sizeof label, "CUB %d.%d", rival->cub_version / 100000, rival->cub_version / 100 % 1000);
    return label;
}

static void measure_attempt(const struct rival *rival, bool wide_count, const struct task *task,
                            struct row *row)
{
    struct places places = task_places(task);
    struct attempt attempt = {
        rival, {task->kind, task->in_type, wide_count, rival_in, rival_out, .count = task->count}};
    if (task->cut == BY_OFFSETS) {
        attempt.sum.offsets = (int64_t *)(rival_in + places.marks_at);
        attempt.sum.segment_count = task_lines(task).count;
    } else if (task->cut == BY_KEYS) {
        attempt.sum.keys = (int32_t *)(rival_in + places.marks_at);
        attempt.sum.run_keys = (int32_t *)(rival_out + places.run_keys_at);
    }
    const char *label = cub_label(rival);

    rival->fill(rival_out, POISON, places.out_size);
    row_offer_rival(row, label, measure_briefly(run_attempt, &attempt).ns);
    rivals[0]->copy(host, rival_out, places.out_size);
    task_check(task, host, label, ROUGHLY);
    task_check_runs(task, attempt.sum.segment_count, label);
}

/* Keeps the best of every version and, where CUB takes a count of elements, either width of it. */
static void measure_cub(const struct task *task, struct row *row)
{
    snprintf(row->rival, sizeof row->rival, "needs CUB 3.3");
    for (const struct rival **rival = rivals; *rival; rival++) {
        if (task->cut != BY_OFFSETS)
            measure_attempt(*rival, false, task, row);
        if (task->cut != BY_OFFSETS || task->kind == SCAND_REDUCE || (*rival)->scans_by_offsets)
            measure_attempt(*rival, true, task, row);
    }
}

/* An H200 has faster memory behind the same cores: a share is harder, but we must lead. */
struct target device_target(struct target on_h100)
{
    if (on_h100.share != 0 && strstr(gpu_name, "H200"))
        return (struct target){.share = on_h100.share - 0.07, .speed_up = 1};
    return on_h100;
}

static struct row our_row(const struct row_spec *spec)
{
    const struct task *task = &spec->task;
    prepare();
    struct row row = {spec->name, .target = device_target(spec->target)};
    snprintf(row.job, sizeof row.job, "%s %s", task_kind_name(task), spec->job);
    row.copy_ns = (double)task_places(task).moved / copy_bytes_per_ns;

    load(task);
    struct timing ours = measure_ours(task);
    row.ours_ns = ours.ns;
    row.wait_ns = task->count >= LARGE ? ours.wait_ns : 0;
    return row;
}

static void bench_device_row(const struct row_spec *spec)
{
    struct row row = our_row(spec);
    if (spec->task.rank)
        measure_library(PYTORCH, &spec->task, &row);
    else
        measure_cub(&spec->task, &row);
    print_row(&row);
}

void bench_device(const char *name)
{
    if (device_is_skipped(name))
        return;
    for (const struct row_spec *spec = row_specs; spec->name; spec++)
        if (strcmp(spec->name, name) == 0)
            bench_device_row(spec);
}

/* Every row with segments or axes again, exactly. No rival does that. */
void bench_exact_shapes(const char *name)
{
    if (device_is_skipped(name))
        return;
    for (const struct row_spec *spec = row_specs; spec->name; spec++) {
        if (!spec->task.cut && !spec->task.rank)
            continue;
        struct row_spec exact = {name, spec->job, spec->task, {.share = 0.40}};
        exact.task.flags = SCAND_EXACT;
        struct row row = our_row(&exact);
        row.target.speed_up = 0;
        print_row(&row);
    }
}

/* ---- The same bits on every run ---- */

enum { RERUNS = 19 };

static void fill_part_unevenly(const struct part *part)
{
    for (uint64_t i = part->begin; i < part->end; i++) {
        uint64_t x = random_at(i);
        ((float *)part->context)[i] = (float)(int32_t)(x >> 32) * (float)(1U << x % 32);
    }
}

void fill_unevenly(void *floats, uint64_t count)
{
    in_parts(core_count(), count, fill_part_unevenly, floats);
}

static void scan_by_scand(uint8_t *result)
{
    request_run(&(struct request){client, .job = {.in = {our_in, .type = SCAND_F32},
                                                  .out = {.buffer = our_out},
                                                  .extents = {LARGE},
                                                  .engine = SCAND_ENGINE_GPU}});
    request_run(&(struct request){client, .job = {.kind = SCAND_COPY,
                                                  .in = {.buffer = our_out},
                                                  .out = scand_array_at(result, SCAND_U8),
                                                  .extents = {GIB}}});
}

static void scan_by_cub(uint8_t *result)
{
    rivals[0]->sum(&(struct rival_sum){SCAND_SCAN, SCAND_F32, false, rival_in, rival_out, .count = LARGE});
    rivals[0]->copy(result, rival_out, GIB);
}

static unsigned count_same_reruns(void (*scan)(uint8_t *result))
{
    unsigned same = 0;
    scan(host);
    for (int i = 0; i < RERUNS; i++) {
        poison(host + GIB, GIB);
        scan(host + GIB);
        same += are_same(host + GIB, host, GIB);
    }
    return same;
}

void bench_device_and_bits(const char *name)
{
    bench_device(name);
    if (!gpu_name || !rivals[0])
        return;
    prepare();
    loaded = (struct task){0};
    fill_unevenly(host, LARGE);
    copy_range(our_in, host_buffer(), 0, GIB);
    rivals[0]->copy(rival_in, host, GIB);
    struct figure figure = {name,
                            "same bits, 19 reruns of 2^28 f32",
                            "runs",
                            count_same_reruns(scan_by_scand),
                            .may_be_zero = true,
                            .at_least = RERUNS};
    snprintf(figure.note, sizeof figure.note, "%s: %u", cub_label(rivals[0]), count_same_reruns(scan_by_cub));
    print_figure(&figure);
}

/* ---- Users' operators, on as many records as the buffers hold ---- */

static uint64_t run_least(void *argument)
{
    struct attempt *attempt = argument;
    return attempt->rival->least(&attempt->sum);
}

static void measure_cub_least(uint64_t count, struct row *row)
{
    for (const struct rival **rival = rivals; *rival; rival++) {
        for (int is_wide = 0; is_wide <= 1; is_wide++) {
            struct attempt attempt = {*rival, {.wide_count = is_wide, rival_in, rival_out, count}};
            (*rival)->fill(rival_out, POISON, GPU_FIXTURE_BYTES);
            row_offer_rival(row, cub_label(*rival), measure_briefly(run_least, &attempt).ns);
            rivals[0]->copy(host, rival_out, GPU_FIXTURE_BYTES);
            record_check(&least_items, host, count, cub_label(*rival));
        }
    }
}

static void bench_operator_row(const char *name, const struct record *record, double share)
{
    const uint64_t size = GPU_FIXTURE_BYTES, count = size / record->size;
    prepare();
    struct row row = {name, .copy_ns = 2 * (double)size / copy_bytes_per_ns,
                      .target = device_target((struct target){.share = share})};
    snprintf(row.job, sizeof row.job, "scan 2^%d %s", __builtin_ctzll(count), record->file);
    loaded = (struct task){0};
    record_fill(record, host, count);
    copy_range(our_in, host_buffer(), 0, size);
    rivals[0]->copy(rival_in, host, size);
    poison(host, size);
    copy_range(our_out, host_buffer(), 0, size);

    scand_op *op = record_operator(record, client);
    struct request request = {client, .job = {.op = op,
                                              .in.buffer = our_in,
                                              .out.buffer = our_out,
                                              .extents = {count},
                                              .engine = SCAND_ENGINE_GPU}};
    struct timing ours = measure_briefly(request_run, &request);
    scand_op_destroy(op);
    row.ours_ns = ours.ns;
    row.wait_ns = ours.wait_ns;
    if (ours.wall_ns != 0) {
        copy_range(host_buffer(), our_out, 0, size);
        record_check(record, host, count, "scand");
    }
    if (record == &least_items)
        measure_cub_least(count, &row);
    else
        row.target.speed_up = 0;
    print_row(&row);
}

void bench_gpu_operators(const char *name)
{
    if (device_is_skipped(name))
        return;
    bench_operator_row(name, &least_items, 0.90);
    bench_operator_row(name, &matrices, 0.80);
}

/* ---- The bus ---- */

static uint64_t run_trip(void *trip)
{
    return rivals[0]->trip(trip);
}

void bench_bus(const char *name)
{
    static const char *const ways[BUS_WAY_LIMIT] = {"two copies", "chunks", "small kernel", "large kernel"};
    if (device_is_skipped(name))
        return;
    prepare();
    loaded = (struct task){0}; /* the trips go through `rival_in` */
    struct row row = {name, "scan 1 GiB i32, host buffer", .target.speed_up = 0.9};
    struct task task = {SCAND_SCAN, SUM, SCAND_I32, SCAND_I32, .count = GIB / 4};
    row.ours_ns = measure_host_task(fixture_default(), &task, SCAND_ENGINE_GPU).ns;

    printf("     GB/s each way: ours %.1f", GIB / row.ours_ns);
    for (enum bus_way way = 0; way < BUS_WAY_LIMIT; way++) {
        rivals[0]->fill(rival_in, POISON, GIB);
        rivals[0]->fill(rival_out, POISON, GIB);
        poison(host + GIB, GIB);
        double ns =
            measure(run_trip, &(struct rival_trip){way, host, host + GIB, {rival_in, rival_out}, GIB}).ns;
        check_copy(host + GIB, host, GIB, ways[way]);
        printf(", %s %.1f", ways[way], GIB / ns);
        row_offer_rival(&row, ways[way], ns);
    }
    printf("\n");
    print_row(&row);
}
