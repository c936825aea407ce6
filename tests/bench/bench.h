/* The benchmark: scand, through a daemon, beside its rivals. Both sides are timed by `measure`, on the same
 * data, and their outputs are poisoned before and checked after. A failure or a wrong result ends the run. */
#ifndef SCAND_BENCH_H
#define SCAND_BENCH_H

#include <stdbool.h>
#include <stdint.h>

#include "client/scand.h"
#include "common/util.h"
#include "tests/bench/rival.h"

/* ---- main.c: the surroundings ---- */

_Noreturn void die(const char *format, ...) __attribute__((format(printf, 1, 2)));
unsigned core_count(void);

/* A connection and one host buffer of at least HOST_BYTES. */
struct station {
    scand_client *client;
    uint8_t *memory;
};

#define HOST_BYTES (512 * MIB)
#define GPU_STATION_BYTES (2 * GIB)

/* The default connection. With a GPU, its buffer has GPU_STATION_BYTES. */
struct station *station_default(void);

/* A daemon of our own, with the CPU engine on so many threads. */
struct station *station_with_threads(unsigned threads);

/* The builds of rival.cu that are there, up to a NULL. */
extern const struct rival *rivals[];

/* ---- data.c: inputs, and the right answers ---- */

enum operation { SUM, MAX, LOGSUMEXP };

struct task {
    uint32_t kind;
    enum operation operation;
    uint32_t in_type, out_type;
    uint64_t count;
};

enum { POISON = 0xa5 };

uint64_t task_in_size(const struct task *task);
uint64_t task_out_size(const struct task *task);

/* The task as a job, without its arrays' places. */
scand_job task_job(const struct task *task);

/* The same random input every time. Floats lie in (0, 1], and their sums are exact in f64. */
void task_fill(const struct task *task, void *in);

/* With `rough`, f32 results need only be within 0.1%, as those accumulated in f32 are; otherwise 1 ulp. */
void task_check(const struct task *task, const void *out, const char *who, bool rough);

void poison(void *bytes, uint64_t size);

/* Returns how long the copy took, not counting the start of its threads. */
uint64_t copy_on_threads(unsigned threads, void *to, const void *from, uint64_t size);
void check_copy(const void *copy, const void *original, uint64_t size, const char *who);

/* ---- measure.c: timing, and the table ---- */

struct timing {
    double ns;      /* the work alone */
    double wait_ns; /* what its caller waited beyond that */
    double wall_ns;
};

/* Medians, after a warm-up, of runs of `run`, which returns how long its work took. */
struct timing measure(uint64_t (*run)(void *), void *context);

struct request {
    scand_client *client;
    scand_job job;
};

/* Runs a struct request and returns the engine's time. */
uint64_t request_run(void *request);

/* The task on host arrays in the station's buffer: input at its start, output right after. */
struct timing measure_host_task(struct station *station, const struct task *task, uint32_t engine);

enum goal {
    GOAL_SHARE,    /* of the copy rate */
    GOAL_SPEED_UP, /* over the rival */
};

struct row {
    const char *name;
    char job[40], rival[24];
    double ours_ns, rival_ns;
    double copy_ns; /* to move the same bytes at the copy rate; 0 if that means nothing here */
    double wait_ns; /* 0 if the row sets no limit on it */
    enum goal goal;
    double target; /* 0: none on this machine */
    bool must_lead;
};

void print_heading(void);
void print_row(const struct row *row);

/* ---- device.c and host.c: the rows ---- */

void bench_device(const char *name);
void bench_bus(const char *name);
void bench_cores(const char *name);
void bench_one_line(const char *name);
void bench_auto(const char *name);

#endif
