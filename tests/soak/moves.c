/* Selects, repeats, gathers, scatters and jobs by groups, each checked against a plain loop. */
#include <stdlib.h>
#include <string.h>

#include "tests/soak/client.h"
#include "tests/support/test.h"

/* Each array has room for one more than `count`. */
struct move {
    uint32_t count;
    const uint32_t *x;
    uint32_t *marks, *y, *wanted;
};

static scand_array array_of(const uint32_t *numbers)
{
    return scand_array_at(numbers, SCAND_U32);
}

static scand_job draw_select(const struct move *m)
{
    for (uint32_t i = 0, kept = 0, rarity = 1 + below(20); i < m->count; i++)
        if ((m->marks[i] = below(rarity) == 0))
            m->wanted[kept++] = m->x[i];
    return (scand_job){.kind = SCAND_SELECT, .mask = array_of(m->marks), .room = m->count};
}

static scand_job draw_repeat(const struct move *m)
{
    uint32_t segments = 0;
    m->marks[0] = 0;
    for (uint32_t at = 0, longest = 2 + below(40); at < m->count; m->marks[++segments] = at)
        for (uint32_t n = segments + 1 < m->count ? below(longest) : m->count; n > 0 && at < m->count; n--)
            m->wanted[at++] = m->x[segments];
    return (scand_job){.kind = SCAND_REPEAT, .offsets = array_of(m->marks), .segment_count = segments};
}

static scand_job draw_gathered_scan(const struct move *m)
{
    for (uint32_t i = 0, sum = 0; i < m->count; i++)
        m->wanted[i] = sum += m->x[m->marks[i] = below(m->count)];
    return (scand_job){.in_index = array_of(m->marks), .in_length = m->count};
}

static scand_job draw_scatter(const struct move *m)
{
    for (uint32_t i = 0, shift = below(m->count); i < m->count; i++)
        m->wanted[m->marks[i] = m->count - 1 - (i + shift) % m->count] = m->x[i];
    return (scand_job){.kind = SCAND_COPY, .out_index = array_of(m->marks), .out_length = m->count};
}

static scand_job draw_fold_by_groups(const struct move *m)
{
    uint32_t groups = 1 + (below(m->count) >> below(16)), *sums = calloc(groups, sizeof *sums);
    bool is_reduce = below(2);
    require(sums, "no memory");
    for (uint32_t i = 0; i < m->count; i++) {
        sums[m->marks[i] = below(groups)] += m->x[i];
        if (!is_reduce)
            m->wanted[i] = sums[m->marks[i]];
    }
    if (is_reduce)
        memcpy(m->wanted, sums, groups * sizeof *sums);
    free(sums);
    return (scand_job){
        .kind = is_reduce ? SCAND_REDUCE : SCAND_SCAN, .groups = array_of(m->marks), .segment_count = groups};
}

static scand_job draw_grouping(const struct move *m)
{
    uint32_t groups = 1 + below(8);
    for (uint32_t i = 0; i < m->count; i++)
        m->marks[i] = below(groups);
    for (uint32_t group = 0, at = 0; group < groups; group++)
        for (uint32_t i = 0; i < m->count; i++)
            if (m->marks[i] == group)
                m->wanted[at++] = i;
    return (scand_job){
        .kind = SCAND_GROUP, .groups = array_of(m->marks), .segment_count = groups, .order = array_of(m->y)};
}

void move_run(scand_client *client, const uint32_t *x, uint32_t count)
{
    static const struct {
        const char *failure;
        scand_job (*draw)(const struct move *m);
    } kinds[] = {{"a wrong select", draw_select},
                 {"a wrong repeat", draw_repeat},
                 {"a wrong scan through an index", draw_gathered_scan},
                 {"a wrong scatter", draw_scatter},
                 {"a wrong fold by groups", draw_fold_by_groups},
                 {"a wrong order of groups", draw_grouping}};
    size_t length = count + 1, bytes = 3 * length * sizeof *x, kind = below(sizeof kinds / sizeof *kinds);
    bool is_staged = below(2);
    scand_error err = {.message = "no memory"};
    uint32_t *arrays = is_staged ? malloc(bytes) : scand_alloc(client, bytes, &err);
    require(arrays, err.message);
    memset(arrays, 0xa5, bytes);

    struct move move = {count, x, arrays, arrays + length, arrays + 2 * length};
    scand_job job = kinds[kind].draw(&move);
    job.extents[0] = count;
    job.engine = test_engine();
    if (job.kind != SCAND_GROUP) {
        job.in = array_of(x);
        job.out = array_of(move.y);
    }
    require(scand_run(client, &job, NULL, &err) == 0, err.message);
    require(memcmp(move.y, move.wanted, length * sizeof *x) == 0, kinds[kind].failure);
    (is_staged ? free : scand_free)(arrays);
}
