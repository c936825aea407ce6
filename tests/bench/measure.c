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
    BRIEF_NS = 150000000,
    WAIT_LIMIT_NS = 50000,
};

static int compare(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

double percentile(double *values, size_t count, unsigned percent)
{
    qsort(values, count, sizeof *values, compare);
    return values[divide_up(count * percent, 100) - 1];
}

static double median(double *values, size_t count)
{
    return percentile(values, count, 50);
}

/* Work that takes `patience_ns` warms up just once, and the runs that count stop after so long. */
static struct timing measure_within(uint64_t patience_ns, uint64_t (*run)(void *), void *context)
{
    unsigned faults = fault_count;
    bool is_slow = run(context) >= patience_ns; /* may compile, pin or fault pages in */
    uint64_t start = now_ns();
    for (int runs = 1;
         !is_slow && fault_count == faults && (runs < WARM_UP_RUNS || now_ns() - start < WARM_UP_NS); runs++)
        run(context);

    double work[MAX_RUNS], wait[MAX_RUNS], wall[MAX_RUNS];
    start = now_ns();
    for (size_t runs = 0; fault_count == faults;) {
        uint64_t spent = now_ns() - start;
        if (runs == MAX_RUNS || (runs > 0 && spent >= (runs < MIN_RUNS ? patience_ns : ENOUGH_NS)))
            return (struct timing){median(work, runs), median(wait, runs), median(wall, runs)};
        uint64_t before = now_ns();
        work[runs] = (double)run(context);
        wall[runs] = (double)(now_ns() - before);
        wait[runs] = wall[runs] - work[runs];
        runs++;
    }
    return (struct timing){0};
}

struct timing measure(uint64_t (*run)(void *), void *context)
{
    return measure_within(UINT64_MAX, run, context);
}

struct timing measure_briefly(uint64_t (*run)(void *), void *context)
{
    return measure_within(BRIEF_NS, run, context);
}

uint64_t request_run(void *argument)
{
    struct request *request = argument;
    scand_result result = {0};
    scand_error err;
    if (scand_run(request->client, &request->job, &result, &err) < 0)
        fault("a job failed: %s", err.message);
    else if (request->job.engine && result.engine != request->job.engine)
        fault("a job for engine %u ran on engine %u", request->job.engine, result.engine);
    request->segments = result.segments;
    return result.engine_ns;
}

struct timing measure_host_task(struct station *station, const struct task *task, uint32_t engine)
{
    struct places places = task_places(task);
    uint8_t *in = station->memory, *out = in + places.in_size;
    struct request request = {
        station->client, .job = task_job(task, scand_array_at(in, SCAND_U8), scand_array_at(out, SCAND_U8))};
    request.job.engine = engine;

    task_fill_values(task, in);
    task_fill_marks(task, in);
    poison(out, places.out_size);
    struct timing timing = measure(request_run, &request);
    if (timing.wall_ns != 0)
        task_check(task, out, "scand", TO_AN_ULP);
    return timing;
}

/* ---- The table ---- */

void row_offer_rival(struct row *row, const char *rival, double ns)
{
    if (row->rival_ns == 0 || ns < row->rival_ns) {
        snprintf(row->rival, sizeof row->rival, "%s", rival);
        row->rival_ns = ns;
    }
}

void print_heading(void)
{
    printf("\n%-4s %-40s %9s %5s  %-15s %9s %5s %8s %7s  %s\n", "", "job", "ours, us", "share", "rival", "us",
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

static bool has_new_faults(void)
{
    static unsigned faults_shown;
    bool has = fault_count != faults_shown;
    faults_shown = fault_count;
    return has;
}

static void print_verdict(const char *what, double figure, double target)
{
    if (target != 0)
        printf("  %s %.2f: %s", what, target,
               figure == 0        ? "not measured"
               : figure >= target ? "met"
                                  : "MISSED");
}

void print_row(const struct row *row)
{
    double share = ratio(row->copy_ns, row->ours_ns), speed_up = ratio(row->rival_ns, row->ours_ns);
    printf("%-4s %-40s", row->name, row->job);
    print_cell(9, 1, row->ours_ns / 1e3);
    print_cell(5, 3, share);
    printf("  %-15s", row->rival);
    print_cell(9, 1, row->rival_ns / 1e3);
    print_cell(5, 3, ratio(row->copy_ns, row->rival_ns));
    print_cell(8, 3, speed_up);
    print_cell(7, 1, row->wait_ns / 1e3);

    if (has_new_faults()) {
        printf("  FAILED");
    } else if (row->target.share == 0 && row->target.speed_up == 0) {
        printf("  none on this machine");
    } else {
        print_verdict("share", share, row->target.share);
        print_verdict("speed-up", speed_up, row->target.speed_up);
    }
    if (row->wait_ns > WAIT_LIMIT_NS)
        printf("  wait %d us: MISSED", WAIT_LIMIT_NS / 1000);
    printf("\n");
}

void print_figure(const struct figure *figure)
{
    printf("%-4s %-40s %9.1f %-5s  %-51s", figure->name, figure->job, figure->value, figure->unit,
           figure->note);
    if (has_new_faults() || (figure->value == 0 && !figure->may_be_zero))
        printf("  FAILED\n");
    else if (figure->at_least != 0)
        printf("  at least %.1f: %s\n", figure->at_least,
               figure->value >= figure->at_least ? "met" : "MISSED");
    else if (figure->at_most != 0)
        printf("  at most %.1f: %s\n", figure->at_most, figure->value <= figure->at_most ? "met" : "MISSED");
    else
        printf("  none\n");
}
