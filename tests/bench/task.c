/* A task's geometry: its lines, the places of its arrays, and the job that asks for it. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tests/bench/bench.h"

enum { ALIGNMENT = 4096 };

/* The chance that a length reaches x is x^-1.05: most are 1 or 2, and a few are in the millions. */
static uint64_t power_law_length(uint64_t segment)
{
    const uint64_t steps = 1000000000;
    double uniform = (double)(random_at(segment) % steps + 1) / (double)steps;
    return (uint64_t)pow(uniform, -1 / 1.05);
}

/* Drawing them is serial, so the last are kept. */
struct lines power_law_lines(uint64_t elements)
{
    static int64_t *offsets;
    static uint64_t count;
    if (!offsets || (uint64_t)offsets[count] != elements) {
        free(offsets);
        if (!(offsets = calloc(elements + 1, sizeof *offsets))) /* few of its pages are ever touched */
            die("out of memory");
        count = 0;
        for (uint64_t end = 0; end < elements;) {
            end = min_u64(end + power_law_length(count), elements);
            offsets[++count] = (int64_t)end;
        }
    }
    return (struct lines){.count = count, .stride = 1, .offsets = offsets};
}

struct lines task_lines(const struct task *task)
{
    if (task->cut && task->length == POWER_LAW)
        return power_law_lines(task->count);
    struct lines lines = {.length = task->count, .stride = 1};
    if (task->cut)
        lines.length = task->length;
    if (task->rank)
        lines.length = task->extents[task->axis];
    for (uint32_t i = task->axis + 1; i < task->rank; i++)
        lines.stride *= task->extents[i];
    lines.count = divide_up(task->count, lines.length);
    return lines;
}

static uint64_t aligned(uint64_t size)
{
    return divide_up(size, ALIGNMENT) * ALIGNMENT;
}

struct places task_places(const struct task *task)
{
    uint64_t lines = task_lines(task).count, marks = 0, run_keys = 0;
    uint64_t values = task->count * scand_type_size(task->in_type);
    uint64_t results = (task->kind == SCAND_REDUCE ? lines : task->count) * scand_type_size(task->out_type);
    if (task->cut == BY_OFFSETS)
        marks = (lines + 1) * sizeof(int64_t);
    if (task->cut == BY_KEYS)
        marks = task->count * sizeof(int32_t);
    if (task_reduces_by_key(task))
        run_keys = lines * sizeof(int32_t);
    return (struct places){
        .marks_at = aligned(values),
        .in_size = aligned(values) + aligned(marks),
        .run_keys_at = aligned(results),
        .out_size = aligned(results) + aligned(run_keys),
        .moved = values + marks + results + run_keys,
    };
}

static scand_array array_in(scand_array region, uint64_t at, uint32_t type)
{
    return (scand_array){.buffer = region.buffer, .offset = region.offset + at, .type = type};
}

scand_job task_job(const struct task *task, scand_array in, scand_array out)
{
    static const char *const operation_names[] = {"sum", "max", "logsumexp"};
    struct places places = task_places(task);
    scand_job job = {
        .kind = task->kind,
        .flags = task->flags,
        .op = scand_op_named(operation_names[task->operation]),
        .in = array_in(in, 0, task->in_type),
        .out = array_in(out, 0, task->out_type),
        .extents = {task->count},
        .rank = task->rank,
        .axis = task->axis,
    };
    memcpy(job.extents, task->extents, task->rank * sizeof *job.extents);
    if (task->cut == BY_OFFSETS)
        job.offsets = array_in(in, places.marks_at, SCAND_I64);
    if (task->cut == BY_KEYS)
        job.keys = array_in(in, places.marks_at, SCAND_I32);
    if (task_reduces_by_key(task))
        job.run_keys = array_in(out, places.run_keys_at, SCAND_I32);
    if (task->cut == BY_OFFSETS || task_reduces_by_key(task))
        job.segment_count = task_lines(task).count;
    return job;
}

const char *task_kind_name(const struct task *task)
{
    return task->kind == SCAND_REDUCE ? "reduce" : "scan";
}
