/* A square of f32 whose lines are cut: each column by heads of its own, or all lines by the same offsets. */
#include <math.h>
#include <stdlib.h>

#include "tests/bench/moves.h"

enum { USUAL_LENGTH = 32 };

static inline bool is_head(uint64_t i)
{
    return random_at(i) % USUAL_LENGTH == 0;
}

static inline uint32_t segment_count(const struct move *move)
{
    return move->grid_side / USUAL_LENGTH;
}

static inline uint32_t offset_at(const struct move *move, uint32_t j)
{
    return j * USUAL_LENGTH + (j % segment_count(move) ? (uint32_t)(random_at(j) % USUAL_LENGTH) : 0);
}

static void lay_out(struct move *move, uint64_t size)
{
    bool has_heads = move->kind == &columns_by_heads;
    move->grid_side = (uint32_t)sqrt((double)size) / USUAL_LENGTH * USUAL_LENGTH;
    move->count = (uint64_t)move->grid_side * move->grid_side;
    move_add_input(move, move->count * sizeof(float));
    move_add_input(move, has_heads ? move->count : (segment_count(move) + 1) * sizeof(uint32_t));
    move_add_output(move, move->count / (has_heads ? 1 : USUAL_LENGTH) * sizeof(float));
}

static void fill(const struct part *part)
{
    const struct move_pass *pass = part->context;
    const struct move *move = pass->move;
    uint8_t *marks = pass->region + move->input_at[1];
    for (uint64_t i = part->begin, end = part->end; i < end; i++)
        ((float *)pass->region)[i] = (float)fraction_at(i);
    if (move->kind == &columns_by_heads)
        for (uint64_t i = part->begin, end = part->end; i < end; i++)
            marks[i] = is_head(i);
    else if (part->number == 0)
        for (uint32_t j = 0; j <= segment_count(move); j++)
            ((uint32_t *)marks)[j] = offset_at(move, j);
}

/* A part has a band of the columns. */
static void check_scan(const struct part *part)
{
    struct move_pass *pass = part->context;
    const uint64_t side = pass->move->grid_side, first = part->begin / side, end = part->end / side;
    double *sums = calloc(side, sizeof *sums);
    uint64_t mistakes = 0;
    if (!sums)
        die("out of memory");
    for (uint64_t row = 0; row < side; row++) {
        for (uint64_t column = first, i = row * side + first; column < end; column++, i++) {
            sums[column] = (is_head(i) ? 0 : sums[column]) + fraction_at(i);
            mistakes += !is_near(((const float *)pass->region)[i], sums[column], 0x1p-24);
        }
    }
    pass->mistakes += mistakes;
    free(sums);
}

static void check_totals(const struct part *part)
{
    struct move_pass *pass = part->context;
    const struct move *move = pass->move;
    const uint64_t side = move->grid_side, segments = segment_count(move);
    const bool is_down = move->detail == 0;
    uint64_t mistakes = 0;
    for (uint64_t total = part->begin / USUAL_LENGTH; total < part->end / USUAL_LENGTH; total++) {
        uint64_t line = is_down ? total % side : total / segments;
        uint32_t j = (uint32_t)(is_down ? total / side : total % segments);
        double sum = 0;
        for (uint64_t at = offset_at(move, j), end = offset_at(move, j + 1); at < end; at++)
            sum += fraction_at(is_down ? at * side + line : line * side + at);
        mistakes += !is_near(((const float *)pass->region)[total], sum, 0x1p-24);
    }
    pass->mistakes += mistakes;
}

static scand_job job_of(const struct move *move, const scand_array inputs[])
{
    scand_job job = {.in = inputs[0],
                     .extents = {move->grid_side, move->grid_side},
                     .rank = 2,
                     .axis = (uint32_t)move->detail};
    job.in.type = SCAND_F32;
    if (move->kind == &columns_by_heads) {
        job.heads = inputs[1];
        job.heads.type = SCAND_U8;
    } else {
        job.kind = SCAND_REDUCE;
        job.offsets = inputs[1];
        job.offsets.type = SCAND_U32;
        job.segment_count = segment_count(move);
    }
    return job;
}

const struct move_kind columns_by_heads = {"scan by heads", NULL, lay_out, fill, check_scan, job_of};
const struct move_kind lines_by_offsets = {"reduce by offsets", NULL, lay_out, fill, check_totals, job_of};
