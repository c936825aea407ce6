/* The one way that everything is timed, and the table of results. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/bench/bench.h"

enum {
    WARM_UP_RUNS = 2,
    WARM_UP_NS = 15000000,
    MIN_RUNS = 7,
    MAX_RUNS = 501,
    ENOUGH_NS = 40000000,
    WAIT_LIMIT_NS = 50000,
};

static int compare(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static double median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, compare);
    return values[count / 2];
}

struct timing measure(uint64_t (*run)(void *), void *context)
{
    run(context); /* may compile, pin or fault pages in */
    uint64_t start = now_ns();
    for (int i = 1; i < WARM_UP_RUNS || now_ns() - start < WARM_UP_NS; i++)
        run(context);

    double work[MAX_RUNS], wait[MAX_RUNS], wall[MAX_RUNS];
    size_t runs = 0;
    for (start = now_ns(); runs < MIN_RUNS || (runs < MAX_RUNS && now_ns() - start < ENOUGH_NS); runs++) {
        uint64_t before = now_ns();
        work[runs] = (double)run(context);
        wall[runs] = (double)(now_ns() - before);
        wait[runs] = wall[runs] - work[runs];
    }
    return (struct timing){median(work, runs), median(wait, runs), median(wall, runs)};
}

uint64_t request_run(void *argument)
{
    const struct request *request = argument;
    scand_result result;
    scand_error err;
    if (scand_run(request->client, &request->job, &result, &err) < 0)
        die("a job failed: %s", err.message);
    if (request->job.engine && result.engine != request->job.engine)
        die("a job for engine %u ran on engine %u", request->job.engine, result.engine);
    return result.engine_ns;
}

struct timing measure_host_task(struct station *station, const struct task *task, uint32_t engine)
{
    uint8_t *in = station->memory, *out = in + task_in_size(task);
    struct request request = {station->client, task_job(task)};
    request.job.in = scand_array_at(in, task->in_type);
    request.job.out = scand_array_at(out, task->out_type);
    request.job.engine = engine;

    task_fill(task, in);
    poison(out, task_out_size(task));
    struct timing timing = measure(request_run, &request);
    task_check(task, out, "scand", false);
    return timing;
}

void print_heading(void)
{
    printf("\n%-3s %-29s %9s %5s  %-15s %9s %5s %8s %7s  %s\n", "", "job", "ours, us", "share", "rival", "us",
           "share", "speed-up", "wait us", "target");
}

/* A column that is empty for 0. */
static void print_cell(int width, int decimals, double value)
{
    if (value != 0)
        printf(" %*.*f", width, decimals, value);
    else
        printf(" %*s", width, "");
}

void print_row(const struct row *row)
{
    double share = row->copy_ns / row->ours_ns, speed_up = row->rival_ns / row->ours_ns;
    printf("%-3s %-29s %9.1f", row->name, row->job, row->ours_ns / 1e3);
    print_cell(5, 3, share);
    printf("  %-15s %9.1f", row->rival, row->rival_ns / 1e3);
    print_cell(5, 3, row->copy_ns / row->rival_ns);
    print_cell(8, 3, speed_up);
    print_cell(7, 1, row->wait_ns / 1e3);

    bool met =
        (row->goal == GOAL_SHARE ? share : speed_up) >= row->target && (!row->must_lead || speed_up > 1);
    if (row->target == 0)
        printf("  none on this machine");
    else
        printf("  %s %.2f: %s", row->goal == GOAL_SHARE ? "share" : "speed-up", row->target,
               met ? "met" : "MISSED");
    if (row->wait_ns > WAIT_LIMIT_NS)
        printf("; wait %d us: MISSED", WAIT_LIMIT_NS / 1000);
    printf("\n");
}
