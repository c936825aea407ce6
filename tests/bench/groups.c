/* Jobs by groups. As a part fills its elements, it adds them up by group in its own row of `wanted`. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tests/bench/moves.h"

/* By Zipf's law, the chance of group k falls as 1 / (k + 1). */
static inline uint32_t key_at(const struct move *move, float octaves, uint64_t i)
{
    uint32_t groups = (uint32_t)move->detail, bits = (uint32_t)random_at(i);
    if (move->law == ZIPF)
        return (uint32_t)min_u64((uint32_t)exp2f((float)bits * 0x1p-32F * octaves), groups) - 1;
    return move->law == UNIFORM ? (uint32_t)((uint64_t)bits * groups >> 32) : groups / 3;
}

static float count_octaves(const struct move *move)
{
    return log2f((float)move->detail + 1);
}

static bool has_values(const struct move *move)
{
    return move->kind == &group_sum || move->kind == &group_scan;
}

static void lay_out(struct move *move, uint64_t size)
{
    uint64_t groups = (uint64_t)move->detail, element_size = move->words * sizeof(uint32_t);
    move->count = size / move->words;
    if (move->kind != &group_count)
        move_add_input(move, move->count * element_size);
    if (move->kind == &group_sort)
        move->moved = 0; /* we need no such input */
    move_add_input(move, move->count * element_size);
    move_add_output(move, move->kind == &group_count  ? groups * sizeof(int64_t)
                          : move->kind == &group_sort ? (move->count + groups + 1) * sizeof(uint32_t)
                          : move->kind == &group_sum  ? groups * element_size
                                                      : move->count * element_size);
    if (!(move->wanted = calloc(core_count() * groups, sizeof *move->wanted)))
        die("out of memory");
}

static void fill(const struct part *part)
{
    const struct move_pass *pass = part->context;
    const struct move move = *pass->move; /* a copy, which the stores cannot change */
    const float octaves = count_octaves(&move);
    void *values = pass->region, *keys = pass->region + group_keys_at(&move);
    double *sums =
        memset(move.wanted + part->number * (uint64_t)move.detail, 0, (size_t)move.detail * sizeof *sums);
    for (uint64_t i = part->begin, end = part->end; i < end; i++) {
        uint32_t key = key_at(&move, octaves, i);
        double value = has_values(&move) ? fraction_at(i) : 1;
        sums[key] += value;
        if (move.words > 1) {
            ((double *)values)[i] = value;
            ((int64_t *)keys)[i] = key;
            continue;
        }
        if (has_values(&move))
            ((float *)values)[i] = (float)value;
        else if (move.kind == &group_sort)
            ((uint32_t *)values)[i] = (uint32_t)i;
        ((uint32_t *)keys)[i] = key;
    }
}

/* ---- Checks ---- */

/* Each group's sum over the first parts. The caller frees it. */
static double *add_up(const struct move *move, unsigned parts)
{
    uint64_t groups = (uint64_t)move->detail;
    double *sums = calloc(groups, sizeof *sums);
    if (!sums)
        die("out of memory");
    for (unsigned part = 0; part < parts; part++)
        for (uint64_t group = 0; group < groups; group++)
            sums[group] += move->wanted[part * groups + group];
    return sums;
}

static inline bool holds(const struct move_pass *pass, uint64_t i, double exact)
{
    bool is_cubs = pass->latitude == AS_CUB_DOES;
    const void *out = pass->region;
    if (pass->move->kind == &group_count)
        return (is_cubs ? ((const uint32_t *)out)[i] : ((const uint64_t *)out)[i]) == (uint64_t)exact;
    if (pass->move->words > 1)
        return ((const double *)out)[i] == exact;
    return is_near(((const float *)out)[i], exact, is_cubs ? 1e-3 : 0x1p-24);
}

static void check_totals(const struct part *part)
{
    struct move_pass *pass = part->context;
    if (part->number > 0)
        return;
    double *sums = add_up(pass->move, core_count());
    for (int32_t group = 0; group < pass->move->detail; group++)
        pass->mistakes += !holds(pass, (uint64_t)group, sums[group]);
    free(sums);
}

static void check_scan(const struct part *part)
{
    struct move_pass *pass = part->context;
    const float octaves = count_octaves(pass->move);
    double *sums = add_up(pass->move, part->number);
    uint64_t mistakes = 0;
    for (uint64_t i = part->begin; i < part->end; i++)
        mistakes += !holds(pass, i, sums[key_at(pass->move, octaves, i)] += fraction_at(i));
    pass->mistakes += mistakes;
    free(sums);
}

/* If each group's places hold its own elements in rising order, they hold them all. */
static void check_sort(const struct part *part)
{
    struct move_pass *pass = part->context;
    const struct move *move = pass->move;
    const float octaves = count_octaves(move);
    const uint32_t *order = (const uint32_t *)pass->region, *offsets = order + move->count;
    bool checks_offsets = part->number == 0 && pass->latitude != AS_CUB_DOES;
    double *sizes = add_up(move, core_count());
    uint64_t start = 0, mistakes = checks_offsets && offsets[0] != 0;
    for (uint32_t group = 0; group < (uint32_t)move->detail; group++) {
        uint64_t end = start + (uint64_t)sizes[group];
        for (uint64_t k = max_u64(start, part->begin); k < min_u64(end, part->end); k++)
            mistakes += order[k] >= move->count || key_at(move, octaves, order[k]) != group ||
                        (k > start && order[k] <= order[k - 1]);
        mistakes += checks_offsets && offsets[group + 1] != end;
        start = end;
    }
    pass->mistakes += mistakes;
    free(sizes);
}

/* ---- Jobs ---- */

static scand_job job_of(const struct move *move, const scand_array inputs[])
{
    scand_job job = {.kind = move->kind == &group_scan ? SCAND_SCAN : SCAND_REDUCE,
                     .groups = inputs[move->input_count - 1],
                     .segment_count = (uint64_t)move->detail,
                     .extents = {move->count}};
    job.groups.type = move->words > 1 ? SCAND_I64 : SCAND_U32;
    if (move->kind == &group_sort) {
        job.kind = SCAND_GROUP;
        job.order.type = SCAND_U32;
    } else if (move->kind == &group_count) {
        job.op = SCAND_COUNT;
    } else {
        job.in = inputs[0];
        job.in.type = move->words > 1 ? SCAND_F64 : SCAND_F32;
    }
    return job;
}

const struct move_kind group_count = {"group_count", NULL, lay_out, fill, check_totals, job_of};
const struct move_kind group_sort = {"group_sort", NULL, lay_out, fill, check_sort, job_of};
const struct move_kind group_sum = {"group_sum", NULL, lay_out, fill, check_totals, job_of};
const struct move_kind group_scan = {"group_scan", NULL, lay_out, fill, check_scan, job_of};
