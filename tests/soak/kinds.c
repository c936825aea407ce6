/* The kinds of job beyond a plain scan or reduce, each checked against a plain loop. */
#include <stdlib.h>
#include <string.h>

#include "tests/soak/client.h"
#include "tests/support/test.h"

/* Each array has room for one more than `count`. */
struct arrays {
    uint32_t count;
    const uint32_t *x;
    uint32_t *marks, *y, *wanted;
};

static scand_array array_of(const uint32_t *numbers)
{
    return scand_array_at(numbers, SCAND_U32);
}

static scand_job draw_select(const struct arrays *a)
{
    for (uint32_t i = 0, kept = 0, rarity = 1 + below(20); i < a->count; i++)
        if ((a->marks[i] = below(rarity) == 0))
            a->wanted[kept++] = a->x[i];
    return (scand_job){.kind = SCAND_SELECT, .mask = array_of(a->marks), .room = a->count};
}

static scand_job draw_repeat(const struct arrays *a)
{
    uint32_t segments = 0;
    a->marks[0] = 0;
    for (uint32_t at = 0, longest = 2 + below(40); at < a->count; a->marks[++segments] = at)
        for (uint32_t n = segments + 1 < a->count ? below(longest) : a->count; n > 0 && at < a->count; n--)
            a->wanted[at++] = a->x[segments];
    return (scand_job){.kind = SCAND_REPEAT, .offsets = array_of(a->marks), .segment_count = segments};
}

static scand_job draw_gathered_scan(const struct arrays *a)
{
    for (uint32_t i = 0, sum = 0; i < a->count; i++)
        a->wanted[i] = sum += a->x[a->marks[i] = below(a->count)];
    return (scand_job){.in_index = array_of(a->marks), .in_length = a->count};
}

static scand_job draw_scatter(const struct arrays *a)
{
    for (uint32_t i = 0, shift = below(a->count); i < a->count; i++)
        a->wanted[a->marks[i] = a->count - 1 - (i + shift) % a->count] = a->x[i];
    return (scand_job){.kind = SCAND_COPY, .out_index = array_of(a->marks), .out_length = a->count};
}

static scand_job draw_fold_by_groups(const struct arrays *a)
{
    uint32_t groups = 1 + (below(a->count) >> below(16)), *sums = calloc(groups, sizeof *sums);
    bool is_reduce = below(2);
    require(sums, "no memory");
    for (uint32_t i = 0; i < a->count; i++) {
        sums[a->marks[i] = below(groups)] += a->x[i];
        if (!is_reduce)
            a->wanted[i] = sums[a->marks[i]];
    }
    if (is_reduce)
        memcpy(a->wanted, sums, groups * sizeof *sums);
    free(sums);
    return (scand_job){
        .kind = is_reduce ? SCAND_REDUCE : SCAND_SCAN, .groups = array_of(a->marks), .segment_count = groups};
}

static scand_job draw_grouping(const struct arrays *a)
{
    uint32_t groups = 1 + below(8);
    for (uint32_t i = 0; i < a->count; i++)
        a->marks[i] = below(groups);
    for (uint32_t group = 0, at = 0; group < groups; group++)
        for (uint32_t i = 0; i < a->count; i++)
            if (a->marks[i] == group)
                a->wanted[at++] = i;
    return (scand_job){
        .kind = SCAND_GROUP, .groups = array_of(a->marks), .segment_count = groups, .order = array_of(a->y)};
}

/* Each column is cut alike, and each segment has an init. */
static scand_job draw_cut_columns(const struct arrays *a)
{
    uint32_t width = 1 + below(a->count < 300 ? a->count : 300), rows = a->count / width,
             period = 1 + below(rows);
    for (uint32_t i = 0; i < rows * width; i++) {
        uint32_t row = i / width, *init = &a->marks[row / period * width + i % width];
        a->wanted[i] = a->x[i] + (row % period ? a->wanted[i - width] : (*init = below(1000)));
    }
    return (scand_job){
        .rank = 2, .extents = {rows, width}, .segment_length = period, .inits = array_of(a->marks)};
}

/* The floats are whole numbers, so a sum in integers is exact too. */
static scand_job draw_exact_sum(const struct arrays *a)
{
    int64_t sum = 0;
    for (uint32_t i = 0; i < a->count; i++) {
        float value = (float)(((int64_t)(a->x[i] & 0xffffff) - 0x400000) * (1 << below(20)));
        memcpy(&a->marks[i], &value, sizeof value);
        memcpy(&a->wanted[i], &(float){(float)(sum += (int64_t)value)}, sizeof value);
    }
    return (scand_job){.flags = SCAND_EXACT, .in = scand_array_at(a->marks, SCAND_F32)};
}

void other_kind_run(scand_client *client, const uint32_t *x, uint32_t count)
{
    static const struct {
        const char *failure;
        scand_job (*draw)(const struct arrays *a);
    } kinds[] = {{"a wrong select", draw_select},
                 {"a wrong repeat", draw_repeat},
                 {"a wrong scan through an index", draw_gathered_scan},
                 {"a wrong scatter", draw_scatter},
                 {"a wrong fold by groups", draw_fold_by_groups},
                 {"a wrong order of groups", draw_grouping},
                 {"a wrong scan of cut columns", draw_cut_columns},
                 {"a wrong exact sum", draw_exact_sum}};
    size_t length = count + 1, bytes = 3 * length * sizeof *x, kind = below(sizeof kinds / sizeof *kinds);
    bool is_staged = below(2);
    scand_error err = {.message = "no memory"};
    uint32_t *memory = is_staged ? malloc(bytes) : scand_alloc(client, bytes, &err);
    require(memory, err.message);
    memset(memory, 0xa5, bytes);

    struct arrays arrays = {count, x, memory, memory + length, memory + 2 * length};
    scand_job job = kinds[kind].draw(&arrays);
    job.extents[0] = job.rank ? job.extents[0] : count;
    job.engine = test_engine();
    if (job.kind != SCAND_GROUP) {
        job.in = job.in.type ? job.in : array_of(x);
        job.out = scand_array_at(arrays.y, job.in.type);
    }
    require(scand_run(client, &job, NULL, &err) == 0, err.message);
    require(memcmp(arrays.y, arrays.wanted, length * sizeof *x) == 0, kinds[kind].failure);
    (is_staged ? free : scand_free)(memory);
}
