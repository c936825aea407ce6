/* Random requests, done twice: line by line from the request, and step by step from the plan, on a model of
 * an engine. The buffers must come out the same, between the elements too. */
#include <stdio.h>
#include <string.h>

#include "tests/unit/plan_model.h"
#include "tests/unit/plan_rig.h"

enum { WORDS = 2048, MAX_LENGTH = 12, TRIALS = 20000 };
enum role { IN, MARKS, OUT, TOTALS, RUN_KEYS, ROLE_LIMIT };
enum way { WHOLE_LINES, BY_LENGTH, BY_OFFSETS, BY_HEADS, BY_KEYS, WAY_LIMIT };

struct trial {
    struct request request;
    enum way way;
    uint64_t extents[SCAND_MAX_RANK], length;
    struct request_array arrays[ROLE_LIMIT]; /* a reduce's results are TOTALS */
    int64_t strides[ROLE_LIMIT][SCAND_MAX_RANK];
    struct buffer buffers[ROLE_LIMIT];
    int64_t words[ROLE_LIMIT][WORDS], expected[ROLE_LIMIT][WORDS];
};

/* ---- Drawing ---- */

static void draw_shape(struct trial *trial)
{
    bool is_line = trial->way == BY_LENGTH || trial->way == BY_OFFSETS || one_in(trial->way ? 2 : 8);
    size_t rank = trial->request.rank = is_line ? 1 : 2 + test_random_below(SCAND_MAX_RANK - 1);
    for (size_t d = 0; d < rank; d++)
        trial->extents[d] = one_in(50)  ? 0
                            : one_in(6) ? 1
                            : is_line   ? 2 + test_random_below(MAX_LENGTH - 1)
                            : rank > 4  ? 2
                                        : 2 + test_random_below(3);
    trial->request.extents = trial->extents;
    trial->request.axis = test_random_below(rank);
    trial->length = trial->extents[trial->request.axis];
}

/* Half are packed. The rest have their dimensions shuffled, and some flipped, padded or broadcast. */
static void draw_array(struct trial *trial, enum role role, uint64_t length)
{
    size_t rank = trial->request.rank, order[SCAND_MAX_RANK];
    bool is_packed = one_in(2);
    for (size_t i = 0; i < rank; i++) {
        size_t other = is_packed ? i : test_random_below(i + 1);
        order[i] = i;
        order[i] = order[other];
        order[other] = rank - 1 - i;
    }
    int64_t span = 1, first = 0;
    for (size_t i = 0, gaps = 0; i < rank; i++) {
        uint64_t extent = max_u64(order[i] == trial->request.axis ? length : trial->extents[order[i]], 1);
        int64_t stride = span + (!is_packed && one_in(4) && gaps++ < 2);
        span = stride * (int64_t)extent;
        if (!is_packed && one_in(3)) {
            first += span - stride;
            stride = -stride;
        }
        bool may_broadcast = !is_packed && (role == IN || (role == MARKS && trial->way != BY_OFFSETS));
        trial->strides[role][order[i]] = may_broadcast && one_in(8) ? 0 : stride * 8;
    }
    trial->buffers[role].size = (span + 2) * 8;
    trial->buffers[role].data = (uint8_t *)trial->words[role];
    REQUIRE(span + 2 <= WORDS);
    for (int64_t i = 0; i < span + 2; i++)
        trial->words[role][i] =
            role == MARKS ? one_in(3) : (int64_t)test_random_below(role == IN ? 50 : 1 << 30);
    trial->arrays[role] = (struct request_array){&trial->buffers[role],
                                                 trial->buffers[role].size,
                                                 (first + 1) * 8,
                                                 SCAND_I64,
                                                 .stride_count = is_packed ? 0 : rank,
                                                 .strides = trial->strides[role]};
}

/* An element in `words`, which is the trial's own or those expected. NULL if there is no such array. */
static int64_t *at(struct trial *trial, int64_t words[][WORDS], enum role role, uint64_t line,
                   uint64_t position)
{
    const struct request_array *array = &trial->arrays[role];
    if (!array->buffer)
        return NULL;
    uint64_t offset = array->offset + position * array->strides[trial->request.axis];
    for (size_t d = 0; d < trial->request.rank; d++)
        if (d != trial->request.axis) {
            offset += line % trial->extents[d] * array->strides[d];
            line /= trial->extents[d];
        }
    return &words[(struct buffer *)array->buffer - trial->buffers][offset / 8];
}

/* Returns how many totals each line gets, or has room for. */
static uint64_t draw_cut(struct trial *trial)
{
    struct request *request = &trial->request;
    if (trial->way == WHOLE_LINES)
        return 1;
    if (trial->way == BY_LENGTH) {
        request->segment_length = 1 + test_random_below(trial->length + 2);
        return divide_up(trial->length, request->segment_length);
    }
    uint64_t count = request->segment_count = test_random_below(MAX_LENGTH) + (trial->length > 0);
    draw_array(trial, MARKS, trial->way == BY_OFFSETS ? count + 1 : trial->length);
    *(trial->way == BY_OFFSETS ? &request->offsets
      : trial->way == BY_HEADS ? &request->heads
                               : &request->keys) = trial->arrays[MARKS];
    for (uint64_t j = 0, offset = 0; trial->way == BY_OFFSETS && j <= count; j++) {
        *at(trial, trial->words, MARKS, 0, j) = (int64_t)(j == count ? trial->length : offset);
        offset = min_u64(offset + test_random_below(4), trial->length);
    }
    return count;
}

static void draw(struct trial *trial)
{
    struct request *request = &trial->request;
    bool is_scan = !one_in(3);
    *request =
        (struct request){.kind = is_scan ? SCAND_SCAN : SCAND_REDUCE,
                         .op = op_number(one_in(2) ? "sum" : "argmin"),
                         .flags = one_in(2) * SCAND_REVERSE | (is_scan && one_in(2)) * SCAND_EXCLUSIVE};
    memset(trial->arrays, 0, sizeof trial->arrays);
    trial->way = one_in(3) ? WHOLE_LINES : test_random_below(WAY_LIMIT);
    do
        draw_shape(trial);
    while (!is_scan && trial->way >= BY_HEADS && request->rank > 1);

    uint64_t totals = draw_cut(trial);
    bool is_in_place = is_scan && one_in(4);
    if (is_scan)
        draw_array(trial, OUT, trial->length);
    if (is_in_place)
        trial->arrays[IN] = trial->arrays[OUT];
    else
        draw_array(trial, IN, trial->length);
    if (!is_scan || (one_in(2) && (trial->way < BY_HEADS || request->rank == 1)))
        draw_array(trial, TOTALS, totals);
    if (trial->way == BY_KEYS && trial->arrays[TOTALS].buffer && one_in(2))
        draw_array(trial, RUN_KEYS, totals);

    request->in = trial->arrays[IN];
    request->out = trial->arrays[OUT];
    *(is_scan ? &request->totals : &request->out) = trial->arrays[TOTALS];
    request->run_keys = trial->arrays[RUN_KEYS];
}

/* ---- From the request ---- */

/* Finds the segments of one line, and returns how many there are. */
static uint64_t find_bounds(struct trial *trial, uint64_t line, uint64_t *bounds)
{
    uint64_t count = 0;
    if (trial->way == WHOLE_LINES)
        bounds[count++] = 0;
    for (; trial->way == BY_OFFSETS && count < trial->request.segment_count; count++)
        bounds[count] = *at(trial, trial->expected, MARKS, 0, count);
    for (uint64_t i = 0; i < trial->length; i++) {
        const int64_t *mark = trial->way >= BY_HEADS ? at(trial, trial->expected, MARKS, line, i) : NULL;
        if ((trial->way == BY_LENGTH && i % trial->request.segment_length == 0) ||
            (trial->way == BY_HEADS && (i == 0 || *mark)) ||
            (trial->way == BY_KEYS && (i == 0 || *mark != *at(trial, trial->expected, MARKS, line, i - 1))))
            bounds[count++] = i;
    }
    bounds[count] = trial->length;
    return count;
}

static void expect_segment(struct trial *trial, uint64_t line, uint64_t j, uint64_t begin, uint64_t end)
{
    const scand_op *op = op_numbered(trial->request.op);
    struct model_fold fold = {0};
    for (uint64_t k = 0; k < end - begin; k++) {
        uint64_t i = trial->request.flags & SCAND_REVERSE ? end - 1 - k : begin + k;
        model_append(op, &fold, *at(trial, trial->expected, IN, line, i), (int64_t)(i - begin),
                     trial->request.flags & SCAND_EXCLUSIVE, at(trial, trial->expected, OUT, line, i));
    }
    if (!trial->arrays[TOTALS].buffer || (trial->way >= BY_HEADS && j >= trial->request.segment_count))
        return;
    *at(trial, trial->expected, TOTALS, line, j) = model_result(op, &fold);
    if (trial->arrays[RUN_KEYS].buffer)
        *at(trial, trial->expected, RUN_KEYS, line, j) = *at(trial, trial->expected, MARKS, line, begin);
}

/* Returns the number of segments that the job must report. */
static uint64_t expect(struct trial *trial)
{
    for (enum role role = 0; role < ROLE_LIMIT; role++)
        memcpy(trial->expected[role], trial->words[role], trial->buffers[role].size);
    uint64_t lines = 1, segments = 0;
    for (size_t d = 0; d < trial->request.rank; d++)
        lines *= d == trial->request.axis ? 1 : trial->extents[d];
    for (uint64_t line = 0; line < lines; line++) {
        uint64_t bounds[MAX_LENGTH + 2], count = find_bounds(trial, line, bounds);
        for (uint64_t j = 0; j < count; j++)
            expect_segment(trial, line, j, bounds[j], bounds[j + 1]);
        segments += count;
    }
    return trial->way >= BY_HEADS && !trial->arrays[TOTALS].buffer ? 0 : segments;
}

/* ---- From the plan ---- */

static bool agrees(struct trial *trial)
{
    uint64_t segments = expect(trial);
    struct plan *plan = plan_with(&without_gpu, &trial->request);
    struct progress progress = {0};
    scand_error err = {0};
    while (!err.code && progress.steps_done < plan->step_count) {
        struct outcome outcome = model_run(&plan->steps[progress.steps_done]);
        steps_record(plan, &outcome, &progress, &err);
    }
    bool is_right = progress.outcome.segments == segments;
    if (trial->way >= BY_HEADS && segments > trial->request.segment_count) {
        char words[64];
        snprintf(words, sizeof words, "room for %d, but there are %d", (int)trial->request.segment_count,
                 (int)segments);
        return CHECK_ERROR(err, SCAND_ERR_INVALID, words) && is_right;
    }
    for (enum role role = 0; role < ROLE_LIMIT; role++)
        is_right &= memcmp(trial->expected[role], trial->words[role], trial->buffers[role].size) == 0;
    return is_right && !err.code;
}

TEST(the_steps_of_a_plan_do_just_what_the_request_says)
{
    static struct trial trial;
    for (int i = 0; i < TRIALS; i++) {
        draw(&trial);
        const struct request *request = &trial.request;
        if (!CHECK(agrees(&trial), "trial %d: kind %u, op %u, flags %#x, way %d, axis %u of %zu", i,
                   request->kind, request->op, request->flags, trial.way, request->axis, request->rank))
            break;
    }
}
