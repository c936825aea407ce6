/* Inputs are a hash of their position, so a check needs no copy of them, and all cores can share it. */
#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <string.h>

#include "tests/bench/bench.h"

enum { MAX_THREADS = 256, FRACTION_BITS = 24 };

/* ---- Threads ---- */

struct part {
    void (*work)(const struct part *part);
    void *context;
    unsigned number;
    uint64_t begin, end;

    pthread_t thread;
    pthread_barrier_t *start;
    uint64_t started_ns, ended_ns;
};

static void *run_part(void *argument)
{
    struct part *part = argument;
    pthread_barrier_wait(part->start);
    part->started_ns = now_ns();
    part->work(part);
    part->ended_ns = now_ns();
    return NULL;
}

/* Shares [0, count) among threads. Returns the time from the first one's start to the last one's end. */
static uint64_t in_parts(unsigned threads, uint64_t count, void (*work)(const struct part *), void *context)
{
    struct part parts[MAX_THREADS];
    pthread_barrier_t start;
    threads = (unsigned)min_u64(min_u64(threads, MAX_THREADS), count / 65536 + 1);
    pthread_barrier_init(&start, NULL, threads);
    for (unsigned i = 0; i < threads; i++) {
        parts[i] =
            (struct part){work, context, i, count * i / threads, count * (i + 1) / threads, .start = &start};
        if (pthread_create(&parts[i].thread, NULL, run_part, &parts[i]) != 0)
            die("cannot start a thread");
    }
    uint64_t first = UINT64_MAX, last = 0;
    for (unsigned i = 0; i < threads; i++) {
        pthread_join(parts[i].thread, NULL);
        first = min_u64(first, parts[i].started_ns);
        last = max_u64(last, parts[i].ended_ns);
    }
    pthread_barrier_destroy(&start);
    return last - first;
}

/* ---- Bytes ---- */

struct pair {
    uint8_t *to;
    const uint8_t *from;
    const char *who;
};

static void poison_part(const struct part *part)
{
    memset((uint8_t *)part->context + part->begin, POISON, part->end - part->begin);
}

void poison(void *bytes, uint64_t size)
{
    in_parts(core_count(), size, poison_part, bytes);
}

static void copy_part(const struct part *part)
{
    const struct pair *pair = part->context;
    memcpy(pair->to + part->begin, pair->from + part->begin, part->end - part->begin);
}

uint64_t copy_on_threads(unsigned threads, void *to, const void *from, uint64_t size)
{
    return in_parts(threads, size, copy_part, &(struct pair){to, from, NULL});
}

static void compare_part(const struct part *part)
{
    const struct pair *pair = part->context;
    if (memcmp(pair->to + part->begin, pair->from + part->begin, part->end - part->begin) != 0)
        die("%s is wrong between bytes %" PRIu64 " and %" PRIu64, pair->who, part->begin, part->end);
}

void check_copy(const void *copy, const void *original, uint64_t size, const char *who)
{
    in_parts(core_count(), size, compare_part, &(struct pair){(uint8_t *)copy, original, who});
}

/* ---- Tasks ---- */

static const char *const operation_names[] = {"sum", "max", "logsumexp"};

uint64_t task_in_size(const struct task *task)
{
    return task->count * scand_type_size(task->in_type);
}

uint64_t task_out_size(const struct task *task)
{
    return (task->kind == SCAND_REDUCE ? 1 : task->count) * scand_type_size(task->out_type);
}

scand_job task_job(const struct task *task)
{
    return (scand_job){.kind = task->kind,
                       .op = scand_op_named(operation_names[task->operation]),
                       .in.type = task->in_type,
                       .out.type = task->out_type,
                       .extents = {task->count}};
}

/* Element i as an integer: for floats, in units of the last fraction bit. */
static inline uint64_t input_at(uint32_t type, uint64_t i)
{
    uint64_t x = (i + 1) * 0x9e3779b97f4a7c15;
    x = (x ^ x >> 32) * 0xbf58476d1ce4e5b9;
    x ^= x >> 29;
    if (type == SCAND_F32 || type == SCAND_F64)
        return (x >> (64 - FRACTION_BITS)) + 1;
    return type == SCAND_U8 ? x >> 56 : x;
}

static inline double from_units(uint64_t units)
{
    return (double)(int64_t)units / (1 << FRACTION_BITS);
}

/* What a run of elements comes to. */
struct fold {
    uint64_t units; /* their sum or their greatest */
    double exponentials;
};

struct pass {
    struct task task;
    void *data;
    const char *who;
    double tolerance;
    struct fold totals[MAX_THREADS];
};

static void fill_part(const struct part *part)
{
    const struct pass *pass = part->context;
    uint32_t type = pass->task.in_type;
    for (uint64_t i = part->begin; i < part->end; i++) {
        uint64_t x = input_at(type, i);
        if (type == SCAND_U8)
            ((uint8_t *)pass->data)[i] = (uint8_t)x;
        else if (type == SCAND_I32)
            ((uint32_t *)pass->data)[i] = (uint32_t)x;
        else if (type == SCAND_I64)
            ((uint64_t *)pass->data)[i] = x;
        else if (type == SCAND_F32)
            ((float *)pass->data)[i] = (float)from_units(x);
        else
            ((double *)pass->data)[i] = from_units(x);
    }
}

void task_fill(const struct task *task, void *in)
{
    in_parts(core_count(), task->count, fill_part, &(struct pass){.task = *task, .data = in});
}

static inline struct fold fold_at(const struct task *task, uint64_t i)
{
    uint64_t units = input_at(task->in_type, i);
    return (struct fold){units, task->operation == LOGSUMEXP ? exp(from_units(units)) : 0};
}

static inline struct fold join(const struct task *task, struct fold a, struct fold b)
{
    return (struct fold){task->operation == MAX ? max_u64(a.units, b.units) : a.units + b.units,
                         a.exponentials + b.exponentials};
}

static inline bool is_right(const struct pass *pass, uint64_t i, struct fold fold)
{
    if (pass->task.out_type == SCAND_I32)
        return ((const uint32_t *)pass->data)[i] == (uint32_t)fold.units;
    if (pass->task.out_type == SCAND_I64)
        return ((const uint64_t *)pass->data)[i] == fold.units;
    double exact = pass->task.operation == LOGSUMEXP ? log(fold.exponentials) : from_units(fold.units);
    if (pass->task.out_type == SCAND_F64)
        return ((const double *)pass->data)[i] == exact;
    return fabs(((const float *)pass->data)[i] - exact) <= exact * pass->tolerance;
}

static void total_part(const struct part *part)
{
    struct pass *pass = part->context;
    struct fold fold = {0};
    for (uint64_t i = part->begin; i < part->end; i++)
        fold = join(&pass->task, fold, fold_at(&pass->task, i));
    pass->totals[part->number] = fold;
}

static struct fold total_before(const struct pass *pass, unsigned part_number)
{
    struct fold fold = {0};
    for (unsigned i = 0; i < part_number; i++)
        fold = join(&pass->task, fold, pass->totals[i]);
    return fold;
}

static void check_element(const struct pass *pass, uint64_t i, struct fold fold)
{
    const struct task *task = &pass->task;
    if (!is_right(pass, i, fold))
        die("%s is wrong at output %" PRIu64 " of the %s of %" PRIu64 " %s", pass->who, i,
            operation_names[task->operation], task->count, scand_type_name(task->in_type));
}

static void check_part(const struct part *part)
{
    const struct pass *pass = part->context;
    struct fold fold = total_before(pass, part->number);
    for (uint64_t i = part->begin; i < part->end; i++) {
        fold = join(&pass->task, fold, fold_at(&pass->task, i));
        check_element(pass, i, fold);
    }
}

void task_check(const struct task *task, const void *out, const char *who, bool rough)
{
    /* An ulp is never less than 2^-24 of the value, and half of one never more. */
    struct pass pass = {*task, (void *)out, who, .tolerance = rough ? 1e-3 : 0x1p-24};
    if (task->operation != SUM)
        pass.tolerance = task->operation == MAX ? 0 : 0x1p-23;
    in_parts(core_count(), task->count, total_part, &pass);
    if (task->kind == SCAND_REDUCE)
        check_element(&pass, 0, total_before(&pass, MAX_THREADS));
    else
        in_parts(core_count(), task->count, check_part, &pass);
}
