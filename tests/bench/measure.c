/* The one way that everything is timed. */
#include <stdlib.h>

#include "tests/bench/bench.h"

enum {
    WARM_UP_RUNS = 2,
    WARM_UP_NS = 15000000,
    MIN_RUNS = 7,
    MAX_RUNS = 501,
    ENOUGH_NS = 40000000,
    BRIEF_NS = 150000000,
    FEW_RUNS = 3,
};

#define FEW_RUNS_NS UINT64_C(4000000000)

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

double measure_few(uint64_t (*run)(void *), void *context)
{
    unsigned faults = fault_count;
    double times[FEW_RUNS];
    size_t runs = 0;
    for (uint64_t start = now_ns(); runs < FEW_RUNS && now_ns() - start < FEW_RUNS_NS;) {
        times[runs++] = (double)run(context);
        if (fault_count != faults)
            return 0;
    }
    return median(times, runs);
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

struct timing measure_host_task(struct fixture *fixture, const struct task *task, uint32_t engine)
{
    struct places places = task_places(task);
    uint8_t *in = fixture->memory, *out = in + places.in_size;
    struct request request = {
        fixture->client, .job = task_job(task, scand_array_at(in, SCAND_U8), scand_array_at(out, SCAND_U8))};
    request.job.engine = engine;

    task_fill_values(task, in);
    task_fill_marks(task, in);
    poison(out, places.out_size);
    struct timing timing = measure(request_run, &request);
    if (timing.wall_ns != 0)
        task_check(task, out, "scand", TO_AN_ULP);
    return timing;
}
