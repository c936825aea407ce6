/* Each round draws a few jobs on one input, submits them at once, and checks each against a plain loop. */
#include "tests/soak/client.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/util.h"
#include "tests/support/test.h"

enum { MAX_JOBS = 6, MAX_LENGTH_BITS = 19, PATIENCE_MS = 60 * 1000 };
enum route { ON_HOST, BY_DEVICE, CANCELLED, ROUTES };
enum fold { SUM, MAX, LAST_ODD, FOLDS };

static const char last_odd_source[] = "#include <stdint.h>\n"
                                      "uint32_t combine(uint32_t a, uint32_t b) { return b & 1 ? b : a; }\n"
                                      "uint32_t identity(void) { return 0; }";

static scand_client *client;
static const scand_op *ops[FOLDS];
static scand_error err;

struct trial {
    enum route route;
    enum fold fold;
    scand_job job;
    uint32_t *y;
    int result_count;
};

void client_fail(const char *what)
{
    fprintf(stderr, "client %d: %s%s%s\n", getpid(), what, err.code ? ": " : "", err.message);
    _exit(1);
}

scand_client *client_connect(const char *socket)
{
    scand_client *connected;
    require(scand_connect(socket, &connected, &err) == 0, "no connection");
    return connected;
}

uint32_t below(uint32_t limit)
{
    return (uint32_t)random() % limit;
}

/* Short and long alike. */
static uint32_t draw_length(void)
{
    return (uint32_t)max_u64(1, below(1U << MAX_LENGTH_BITS) >> below(MAX_LENGTH_BITS));
}

static uint32_t combine(enum fold fold, uint32_t a, uint32_t b)
{
    if (fold == LAST_ODD)
        return b & 1 ? b : a;
    return fold == SUM ? a + b : (uint32_t)max_u64(a, b);
}

static bool is_right(enum fold fold, const scand_job *job, const uint32_t *x, const uint32_t *y)
{
    uint64_t count = job->extents[0], length = job->segment_length ? job->segment_length : count;
    uint32_t total = 0;
    for (uint64_t i = 0; i < count; i++) {
        uint32_t before = i % length ? total : 0;
        total = combine(fold, before, x[i]);
        if (job->kind == SCAND_SCAN && y[i] != (job->flags & SCAND_EXCLUSIVE ? before : total))
            return false;
        if (job->kind == SCAND_REDUCE && ((i + 1) % length == 0 || i + 1 == count) && y[i / length] != total)
            return false;
    }
    return true;
}

/* Even numbers are 0, so that 0 is an identity of every fold. */
static uint32_t *draw_input(uint32_t count)
{
    uint32_t *x = scand_alloc(client, count * sizeof *x, &err), value = (uint32_t)random();
    require(x, "no input");
    for (uint32_t i = 0; i < count; i++) {
        value = value * 1664525 + 1013904223;
        x[i] = value >> 31 ? value >> 4 | 1 : 0;
    }
    return x;
}

static struct trial draw_trial(uint64_t tag, const uint32_t *x, uint32_t count)
{
    struct trial trial = {.route = below(ROUTES), .fold = below(FOLDS)};
    trial.y = scand_alloc(client, count * sizeof *x, &err);
    require(trial.y, "no output");
    memset(trial.y, 0xa5, count * sizeof *x);
    bool is_reduce = below(3) == 0;
    trial.job = (scand_job){.tag = tag,
                            .op = ops[trial.fold],
                            .kind = is_reduce ? SCAND_REDUCE : SCAND_SCAN,
                            .flags = !is_reduce && below(2) ? SCAND_EXCLUSIVE : 0,
                            .segment_length = below(2) ? 1 + below(count) : 0,
                            .in = scand_array_at(x, SCAND_U32),
                            .out = scand_array_at(trial.y, SCAND_U32),
                            .extents = {count},
                            .engine = test_engine()};
    return trial;
}

/* The buffer is destroyed while its jobs are in flight. */
static int submit_by_device(const scand_job *job)
{
    scand_array device = {.type = SCAND_U32};
    uint64_t count = job->extents[0], length = job->segment_length ? job->segment_length : count;
    require(scand_buffer_create(client, SCAND_DEVICE, 2 * count * sizeof(uint32_t), &device.buffer, &err) ==
                0,
            "no device buffer");
    scand_job copy = {.tag = job->tag, .kind = SCAND_COPY, .extents = {count}}, jobs[] = {copy, *job, copy};
    jobs[0].in = job->in;
    jobs[0].out = jobs[1].in = device;
    device.offset = count * sizeof(uint32_t);
    jobs[1].out = jobs[2].in = device;
    jobs[2].out = job->out;
    jobs[2].extents[0] = job->kind == SCAND_REDUCE ? divide_up(count, length) : count;
    require(scand_submit(client, jobs, 3, &err) == 3, "jobs were not taken");
    scand_buffer_destroy(device.buffer);
    return 3;
}

static void start(struct trial *trial)
{
    if (trial->route == BY_DEVICE) {
        trial->result_count = submit_by_device(&trial->job);
        return;
    }
    trial->result_count = scand_submit(client, &trial->job, 1, &err);
    require(trial->result_count == 1, "a job was not taken");
    if (trial->route == CANCELLED)
        scand_cancel(client, trial->job.tag, &err);
}

/* Returns whether there was an output to check. */
static bool finish(const struct trial *trial, const uint32_t *x)
{
    for (int i = 0; i < trial->result_count; i++) {
        scand_result result;
        require(scand_reap(client, &result, 1, PATIENCE_MS, &err) == 1, "a result was lost");
        require(result.tag == trial->job.tag, "a result came out of turn");
        if (trial->route == CANCELLED && result.error.code == SCAND_ERR_CANCELLED)
            return false;
        require(result.error.code == 0, result.error.message);
    }
    require(is_right(trial->fold, &trial->job, x, trial->y), "a wrong result");
    return true;
}

static void run_on_own_memory(const uint32_t *x, uint32_t count)
{
    enum fold fold = below(FOLDS);
    uint32_t *y = calloc(count, sizeof *y);
    require(y && scand_scan_array(client, ops[fold], x, SCAND_U32, y, 0, count, &err) == 0,
            "a one-line call");
    require(is_right(fold, &(scand_job){.extents = {count}}, x, y), "a wrong result of a one-line call");
    free(y);
}

static uint64_t run_round(void)
{
    struct trial trials[MAX_JOBS];
    uint32_t count = draw_length(), job_count = 1 + below(MAX_JOBS);
    uint32_t *x = draw_input(count);
    for (uint32_t i = 0; i < job_count; i++)
        trials[i] = draw_trial(i + 1, x, count);
    for (uint32_t i = 0; i < job_count; i++)
        start(&trials[i]);
    run_on_own_memory(x, count);
    other_kind_run(client, x, count);
    uint64_t checked_count = 2;
    for (uint32_t i = 0; i < job_count; i++) {
        checked_count += finish(&trials[i], x);
        scand_free(trials[i].y);
    }
    scand_free(x);
    return checked_count;
}

void client_run(const char *socket, struct board *board, unsigned seed)
{
    scand_op *last_odd;
    srandom(seed);
    client = client_connect(socket);
    require(
        scand_op_create(client, "last_odd.c", last_odd_source, strlen(last_odd_source), &last_odd, &err) == 0,
        "no operator");
    ops[SUM] = SCAND_SUM;
    ops[MAX] = SCAND_MAX;
    ops[LAST_ODD] = last_odd;
    while (!board->must_stop)
        board->checked_count += run_round();
    scand_disconnect(client);
    _exit(0);
}
