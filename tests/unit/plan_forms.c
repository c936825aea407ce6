/* Common shapes get the forms that the engines are fast on. That any plan is right is plan_property.c's. */
#include "tests/unit/plan_rig.h"

static struct step plan_of(const struct request *request)
{
    return plan_with(&without_gpu, request)->whole;
}

static bool is_flat(const struct operand *operand, int64_t stride)
{
    return operand->layout.wrap_count == 0 && operand->layout.stride == stride;
}

static bool has_period(const struct step *step, uint64_t period, uint64_t segments)
{
    return step->width == 0 && step->segments.cut == CUT_BY_PERIOD && step->segments.period == period &&
           step->segments.count == segments;
}

TEST(packed_rows_are_flat_in_either_direction)
{
    struct request request = SCAN_OF(SCAND_I32, 3, 2, 1, 3, 5, 1);
    request.totals = host_array(2, 0);
    struct step step = plan_of(&request);
    REQUIRE(has_period(&step, 5, 6) && is_flat(&step.in, 4) && is_flat(&step.out, 4) &&
            is_flat(&step.totals, 4));

    request.flags = SCAND_REVERSE;
    step = plan_of(&request);
    REQUIRE(has_period(&step, 5, 6) && step.segments.phase == 0);
    REQUIRE(is_flat(&step.in, -4) && is_flat(&step.out, -4) && is_flat(&step.totals, -4));
}

TEST(column_major_and_flipped_arrays_are_flat_too)
{
    struct request request = SCAN_OF(SCAND_I32, 0, 5, 3, 2);
    SET_STRIDES(request.in, 4, 20, -60);
    SET_STRIDES(request.out, -4, -20, 60);
    struct step step = plan_of(&request);
    REQUIRE(has_period(&step, 5, 6) && is_flat(&step.in, 4) && is_flat(&step.out, -4));

    SET_STRIDES(request.in, -4, 20, 60);
    step = plan_of(&request);
    REQUIRE(is_flat(&step.in, -4));
}

TEST(one_array_wraps_without_making_the_others)
{
    struct request request = SCAN_OF(SCAND_I32, 2, 2, 3, 5);
    SET_STRIDES(request.in, 96, 32, 4);
    struct step step = plan_of(&request);
    REQUIRE(has_period(&step, 5, 6) && is_flat(&step.out, 4));
    REQUIRE(step.in.layout.wrap_count == 1 && step.in.layout.wraps[0].after == 5);
}

TEST(columns_go_side_by_side_as_wide_as_they_merge)
{
    struct request request = SCAN_OF(SCAND_I32, 1, 2, 7, 3, 5);
    struct step step = plan_of(&request);
    REQUIRE(step.width == 15 && step.line_length == 7 && step.segments.count == 30 &&
            step.in.layout.stride == 4);

    request.kind = SCAND_REDUCE;
    REQUIRE(plan_of(&request).width == 15);

    request = SCAN_OF(SCAND_I32, 1, 3, 5);
    SET_STRIDES(request.out, 4, 12);
    REQUIRE(plan_of(&request).width == 3);
}

TEST(marks_go_side_by_side_but_a_broadcast_does_not)
{
    struct request request = SCAN_OF(SCAND_I32, 2, 2, 3, 5);
    SET_STRIDES(request.in, 0, 0, 4);
    struct step step = plan_of(&request);
    REQUIRE(has_period(&step, 5, 6) && is_flat(&step.out, 4));

    request = SCAN_OF(SCAND_I32, 0, 7, 3);
    request.heads = host_array(2, SCAND_BOOL);
    step = plan_of(&request);
    REQUIRE(step.width == 3 && step.segments.cut == CUT_BY_MARKS && step.segments.count == 3);
}

TEST(very_many_short_lines_go_side_by_side_on_the_gpu_unless_they_round)
{
    static struct buffer in = {.size = GIB}, out = {.size = GIB};
    const struct plan_settings with_gpu = {.cpu_threads = 1};
    struct request request = SCAN_OF(SCAND_I16, 1, 100000, 3);
    request.kind = SCAND_REDUCE;
    REQUIRE(plan_with(&with_gpu, &request)->whole.width == 0);

    request.in = (struct request_array){&in, GIB, .type = SCAND_I16};
    request.out = (struct request_array){&out, GIB, .type = 0};
    REQUIRE(plan_with(&with_gpu, &request)->whole.width == 100000);

    request.in.type = SCAND_F32;
    REQUIRE(plan_with(&with_gpu, &request)->whole.width == 0);

    request.segment_length = 1;
    request.in.type = SCAND_I16;
    REQUIRE(plan_with(&with_gpu, &request)->whole.width == 100000);
    request.in.type = SCAND_I32;
    REQUIRE(plan_with(&with_gpu, &request)->whole.width == 0);
}

TEST(empty_totals_are_written_in_the_order_of_memory)
{
    struct request request = SCAN_OF(SCAND_I32, 0, 9, 5);
    request.kind = SCAND_REDUCE;
    request.offsets = host_array(2, SCAND_I64);
    request.segment_count = 3;
    SET_STRIDES(request.out, 8, 24);
    const struct step *fill = &plan_with(&without_gpu, &request)->steps[1];
    REQUIRE(fill->count == 0 && fill->segments.count == 15 && is_flat(&fill->totals, 8));
}

TEST(a_large_gpu_scan_measures_the_marks_that_its_lines_share)
{
    const struct plan_settings with_gpu = {.cpu_threads = 1};
    struct request request = SCAN_OF(SCAND_I16, 1, 1 << 17, 1 << 10);
    request.engine = SCAND_ENGINE_GPU;
    request.keys = host_array(2, SCAND_I32);
    REQUIRE(plan_with(&with_gpu, &request)->steps[0].count == 1 << 27);

    SET_STRIDES(request.keys, 0, 4);
    struct plan *plan = plan_with(&with_gpu, &request);
    REQUIRE(plan->steps[0].count == 1 << 10);
    struct progress progress = {0};
    REQUIRE(steps_record(plan, &(struct outcome){.segments = 7}, &progress, NULL) == 0);
    const struct segments *cut = &plan->steps[plan->step_count - 1].segments;
    REQUIRE(cut->cut == CUT_BY_OFFSETS && cut->per_line == 7 && progress.outcome.segments == 0);

    request.engine = SCAND_ENGINE_CPU;
    REQUIRE(plan_with(&with_gpu, &request)->steps[0].count == 1 << 27);
}

TEST(single_lines_and_single_elements_take_the_simplest_cut)
{
    struct request request = SCAN_OF(SCAND_I32, 1, 1, 9, 1);
    REQUIRE(plan_of(&request).segments.cut == CUT_NONE);

    request.axis = 0;
    struct step step = plan_of(&request);
    REQUIRE(has_period(&step, 1, 9) && is_flat(&step.in, 4));

    request = SCAN_OF(SCAND_I32, 0, 9);
    request.segment_length = UINT64_MAX;
    step = plan_of(&request);
    REQUIRE(step.segments.cut == CUT_NONE && step.segments.count == 1);
}

TEST(a_reverse_reduce_runs_forwards)
{
    struct request request = SCAN_OF(SCAND_F32, 0, 9);
    request.kind = SCAND_REDUCE;
    request.flags = SCAND_REVERSE;
    for (request.op = 0; op_numbered(request.op); request.op++) {
        request.in.type = request.op == op_number("logsumexp") ? SCAND_F32 : SCAND_I32;
        struct step step = plan_of(&request);
        CHECK(step.index_step == 1 && is_flat(&step.in, 4), "%s runs backwards", step.op->name);
    }
}

TEST(a_head_is_all_its_bits_but_a_floats_signs)
{
    const struct {
        uint32_t type;
        uint64_t mask[2];
    } cases[] = {
        {SCAND_BOOL, {0xff}},     {SCAND_I32, {0xffffffff}},         {SCAND_BF16, {0x7fff}},
        {SCAND_F64, {INT64_MAX}}, {SCAND_C64, {0x7fffffff7fffffff}}, {SCAND_C128, {INT64_MAX, INT64_MAX}}};
    struct request request = SCAN_OF(SCAND_I32, 0, 9);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        request.heads = host_array(2, cases[i].type);
        struct segments segments = plan_of(&request).segments;
        CHECK(segments.later_mask[0] == cases[i].mask[0] && segments.later_mask[1] == cases[i].mask[1] &&
                  !segments.earlier_mask[0] && !segments.earlier_mask[1],
              "heads of %s", scand_type_name(cases[i].type));
    }
}

/* Takes the job's steps, each of which lasts 10 ns and finds no runs. */
static unsigned count_steps(const struct request *request)
{
    struct plan *plan = plan_with(&without_gpu, request);
    struct progress progress = {0};
    bool is_whole = plan->steps == &plan->whole;
    while (progress.steps_done < plan->step_count)
        REQUIRE(steps_record(plan, &(struct outcome){.engine_ns = 10}, &progress, NULL) == 0);
    REQUIRE(progress.outcome.engine_ns == 10ULL * progress.steps_done);
    REQUIRE(is_whole == (progress.steps_done == 1));
    return progress.steps_done;
}

TEST(only_reverse_runs_and_reverse_positions_take_more_than_one_step)
{
    struct request request = SCAN_OF(SCAND_I32, 1, 3, 9);
    request.op = op_number("argmin");
    request.flags = SCAND_REVERSE;
    request.totals = host_array(2, 0);
    REQUIRE(count_steps(&request) == 1);

    request.rank = 1, request.axis = 0;
    request.keys = host_array(3, SCAND_U8);
    REQUIRE(count_steps(&request) == 3);
    request.op = op_number("min");
    REQUIRE(count_steps(&request) == 2);
    request.flags = 0;
    REQUIRE(count_steps(&request) == 1);

    request.flags = SCAND_REVERSE;
    request.totals = (struct request_array){0};
    REQUIRE(count_steps(&request) == 1);
    request.op = op_number("argmax");
    REQUIRE(count_steps(&request) == 2);
}
