/* The benchmark: scand, through a daemon, beside its rivals. Both sides are timed by `measure`, on the same
 * data, and their outputs are poisoned before and checked after. A failed job or a wrong result is a fault:
 * it spoils its row and the exit status, and the later rows still run. */
#ifndef SCAND_BENCH_H
#define SCAND_BENCH_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "common/util.h"
#include "scand.h"
#include "tests/bench/rival.h"

/* ---- main.c: the surroundings ---- */

_Noreturn void die(const char *format, ...) __attribute__((format(printf, 1, 2)));
void fault(const char *format, ...) __attribute__((format(printf, 1, 2)));
unsigned core_count(void);

/* The path of a file in this program's folder, good until the next call. */
const char *beside_us(const char *name);

#define WORKER_ARGUMENT "--worker"

extern bool skips_contexts; /* the rivals of E1, E3 and E4, which take seconds to start */
extern unsigned fault_count;
extern const char *gpu_name; /* NULL if there is none */

/* The builds of rival.cu that are there, up to a NULL. */
extern const struct rival *rivals[];

/* ---- fixture.c: daemons ---- */

struct own_daemon {
    pid_t pid;
    scand_client *client;
};

/* It ends when we do, if not before. With a NULL cache, it keeps kernels where it does by default. */
struct own_daemon daemon_start(const char *engine, unsigned threads, const char *cache);
void daemon_stop(struct own_daemon *daemon);

/* A connection and one host buffer of at least HOST_BYTES. If its daemon has ended, the next call that
 * returns the fixture starts another, and both fields change. */
struct fixture {
    scand_client *client;
    uint8_t *memory;
};

#define HOST_BYTES (768 * MIB)
#define GPU_FIXTURE_BYTES (2 * GIB)

/* The default connection. With a GPU, its buffer has GPU_FIXTURE_BYTES. */
struct fixture *fixture_default(void);

/* A daemon of our own, with the CPU engine on so many threads. */
struct fixture *fixture_with_threads(unsigned threads);

/* ---- threads.c: work on all cores ---- */

enum { MAX_THREADS = 256, POISON = 0xa5 };

struct part {
    void *context;
    unsigned number;
    uint64_t begin, end;
};

/* Shares [0, count) among threads. Returns the time from the first one's start to the last one's end. */
uint64_t in_parts(unsigned threads, uint64_t count, void (*work)(const struct part *), void *context);

void poison(void *bytes, uint64_t size);

/* Returns how long the copy took, not counting the start of its threads. */
uint64_t copy_on_threads(unsigned threads, void *to, const void *from, uint64_t size);
bool are_same(const void *a, const void *b, uint64_t size);
void check_copy(const void *copy, const void *original, uint64_t size, const char *who);

/* ---- task.c: what is computed, and where its arrays lie ---- */

enum operation { SUM, MAX, LOGSUMEXP };

/* Offsets are i64. Keys are i32: the numbers of the segments. */
enum cut { UNCUT, BY_OFFSETS, BY_KEYS };

enum { POWER_LAW = 0, TASK_MAX_RANK = 3 };

struct task {
    uint32_t kind;
    enum operation operation;
    uint32_t in_type, out_type;
    uint64_t count;

    enum cut cut;
    uint64_t length; /* of each segment but the last; or, by offsets, POWER_LAW */

    uint32_t rank, axis; /* rank 0 is one line of `count` */
    uint64_t extents[TASK_MAX_RANK];

    uint32_t flags; /* of our job; a rival's sum is never exact */
};

static inline bool task_reduces_by_key(const struct task *task)
{
    return task->kind == SCAND_REDUCE && task->cut == BY_KEYS;
}

/* A task's lines or segments. Each has `length` elements, `stride` apart, unless `offsets` is there. */
struct lines {
    uint64_t count, length, stride;
    const int64_t *offsets;
};

/* Good until the next call for a task of another count. */
struct lines task_lines(const struct task *task);
struct lines power_law_lines(uint64_t elements);

/* A task has one region of inputs and one of outputs. These are bytes. */
struct places {
    uint64_t marks_at, in_size;     /* the values, then offsets or keys */
    uint64_t run_keys_at, out_size; /* the results, then the keys that a reduce by key writes */
    uint64_t moved;                 /* all that must be read and written */
};

struct places task_places(const struct task *task);

/* The job for regions that start at `in` and `out`. */
scand_job task_job(const struct task *task, scand_array in, scand_array out);

const char *task_kind_name(const struct task *task);

/* Random bits, the same for each i every time. */
static inline uint64_t random_at(uint64_t i)
{
    uint64_t x = (i + 1) * 0x9e3779b97f4a7c15;
    x = (x ^ x >> 32) * 0xbf58476d1ce4e5b9;
    return x ^ x >> 29;
}

/* ---- data.c: inputs, and the right answers ---- */

/* Both take the region's start. Values depend on nothing but their type and position. Floats lie in (0, 1],
 * and their sums are exact in f64. */
void task_fill_values(const struct task *task, void *in);
void task_fill_marks(const struct task *task, void *in);

enum accuracy {
    TO_AN_ULP,
    ROUGHLY, /* f32 results need only be within 0.1%, as those accumulated in f32 are */
};

bool task_is_right(const struct task *task, const void *out, enum accuracy accuracy);
void task_check(const struct task *task, const void *out, const char *who, enum accuracy accuracy);

/* Checks the number of runs that a reduce by key reported. Any other task passes. */
void task_check_runs(const struct task *task, uint64_t runs, const char *who);

/* ---- records.c: users' operators ---- */

struct record {
    const char *file; /* in examples/operators */
    uint64_t size;
    void (*make)(uint64_t i, void *out);

    /* Whether `result` is `before`, unless that is NULL, combined with input i. */
    bool (*follows)(const void *before, uint64_t i, const void *result);
};

extern const struct record least_items, matrices;

void record_fill(const struct record *record, void *in, uint64_t count);
void record_check(const struct record *record, const void *out, uint64_t count, const char *who);
scand_op *record_operator(const struct record *record, scand_client *client);

/* ---- measure.c: timing ---- */

/* Sorts the values. */
double percentile(double *values, size_t count, unsigned percent);

static inline double ratio(double a, double b)
{
    return b != 0 ? a / b : 0;
}

/* All zeros if a run met a fault. */
struct timing {
    double ns;      /* the work alone */
    double wait_ns; /* what its caller waited beyond that */
    double wall_ns;
};

/* Medians, after a warm-up, of runs of `run`, which returns how long its work took. */
struct timing measure(uint64_t (*run)(void *), void *context);

/* The same, with fewer runs if they are slow: in the end, one to warm up and one that counts. */
struct timing measure_briefly(uint64_t (*run)(void *), void *context);

/* For work that takes seconds: the median of a few runs, or of fewer if they are very slow. */
double measure_few(uint64_t (*run)(void *), void *context);

struct request {
    scand_client *client;
    scand_job job;
    uint64_t segments; /* in the last result */
};

/* Runs a struct request and returns the engine's time. */
uint64_t request_run(void *argument);

/* The task on host arrays in the fixture's buffer: inputs at its start, outputs right after. */
struct timing measure_host_task(struct fixture *fixture, const struct task *task, uint32_t engine);

/* ---- table.c: the results ---- */

/* Either is 0 where the row, or this machine, has none. */
struct target {
    double share;    /* of the copy rate */
    double speed_up; /* over the rival */
};

struct row {
    const char *name;
    char job[64], rival[24];
    double ours_ns, rival_ns; /* 0: no figure */
    double copy_ns;           /* to move the same bytes at the copy rate; 0 if that means nothing here */
    double wait_ns;           /* 0 if the row sets no limit on it */
    struct target target;
};

/* Makes this the row's rival, if it is the fastest so far, and returns whether it is. */
bool row_offer_rival(struct row *row, const char *rival, double ns);

void print_heading(void);

/* The row has failed if there has been a fault since the one before. */
void print_row(const struct row *row);

/* A row whose figure is not the time of a job beside a rival's. */
struct figure {
    const char *name;
    char job[64];
    const char *unit;
    double value;
    bool may_be_zero;         /* otherwise 0 is what an earlier fault left */
    double at_least, at_most; /* the target, if either is not 0 */
    char note[96];
};

void print_figure(const struct figure *figure);
void print_skipped(const char *name, const char *reason);
void print_summary(void);

/* ---- shell.c: whole commands, and their files ---- */

/* The path of a file in the scratch folder, which is made if need be. Good until the next call. */
const char *scratch_path(const char *name);
void scratch_remove(void);
void remove_folder(const char *path);

bool shell_finds(const char *program);

/* A command that fails is a fault. */
uint64_t shell_time(const char *command);

/* ---- python.c: PyTorch, NumPy and pandas ---- */

enum library { PYTORCH, NUMPY, PANDAS };

/* Importing takes seconds, which this lets pass while other rows run. */
void library_start(enum library library);

/* Names the library as the row's rival, or says there that it is missing. */
bool library_is_there(enum library library, struct row *row);

/* Gives the row the library's time for a sum of f32 along an axis, if it is there. */
void measure_library(enum library library, const struct task *task, struct row *row);

/* How long NumPy takes, once started, to turn the folder's in.npy into its running sums, out.npy. */
uint64_t numpy_cumsum_file(const char *folder);

/* For a shell: it runs a Python program on this build of scand. Good until the next call. */
const char *python_command(const char *program, const char *arguments);

/* ---- rows.c: the jobs on the device, and their targets ---- */

struct row_spec {
    const char *name, *job;
    struct task task;
    struct target target;
};

/* Up to one without a name. */
extern const struct row_spec row_specs[];

/* ---- Measuring the rows ---- */

void bench_device(const char *name);
void bench_device_and_bits(const char *name);
void bench_bus(const char *name);
void bench_cores(const char *name);
void bench_exact_data(const char *name);
void bench_exact_shapes(const char *name);
void bench_exact_defeated(const char *name);
void bench_cpu_exact(const char *name);
void bench_cpu_exact_defeated(const char *name);
void bench_one_line(const char *name);
void bench_auto(const char *name);
void bench_cpu_segments(const char *name);
void bench_short_segments(const char *name);
void bench_cpu_axes(const char *name);
void bench_gpu_operators(const char *name);
void bench_cpu_operator(const char *name);
void bench_new_operator(const char *name);
void bench_start(const char *name);
void bench_round_trip(const char *name);
void bench_many(const char *name);
void bench_many_deep(const char *name);
void bench_device_round_trip(const char *name);
void bench_many_beside_mps(const char *name);
void bench_many_mixed(const char *name);
void bench_beside_small(const char *name);
void bench_small_host_jobs(const char *name);
void bench_beside_large(const char *name);
void bench_fairness(const char *name);
void bench_npy(const char *name);
void bench_text(const char *name);
void bench_brief_command(const char *name);
void bench_growth(const char *name);
void bench_device_moves(const char *name);
void bench_cpu_moves(const char *name);
void bench_skewed_groups(const char *name);
void bench_group_bits(const char *name);
void bench_group_growth(const char *name);
void bench_cpu_groups(const char *name);
void bench_handover(const char *name);
void bench_tensor(const char *name);
void bench_python_calls(const char *name);
void bench_random_rows(const char *name);
void bench_examples(const char *name);

#endif
