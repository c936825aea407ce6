/* How copies, selects, repeats and indexed arrays are planned. That their results are right is for
 * tests/e2e/property_moves.c. */
#include "tests/unit/plan_rig.h"

static const struct step *step_of(const struct request *request)
{
    return &plan_with(&without_gpu, request)->whole;
}

TEST(a_copy_is_one_of_bytes_just_if_it_is_packed_and_converts_nothing)
{
    struct request request = SCAN_OF(SCAND_F32, 0, 3, 5);
    request.kind = SCAND_COPY;
    REQUIRE(step_of(&request)->kind == STEP_BYTES && step_of(&request)->count == 60);
    SET_STRIDES(request.in, 4, 12);
    REQUIRE(step_of(&request)->kind == STEP_COPY && step_of(&request)->record_size == 4);
    SET_STRIDES(request.out, 4, 12);
    REQUIRE(step_of(&request)->kind == STEP_BYTES);
    request.out.type = SCAND_I32;
    REQUIRE(step_of(&request)->kind == STEP_COPY && step_of(&request)->record_size == 0);

    request.out = request.in;
    REQUIRE(step_of(&request)->count == 0 && plan_with(&without_gpu, &request)->footprint.count == 0);
}

TEST(records_move_in_the_widest_word_that_every_array_allows)
{
    struct request request = SCAN_OF(0, 0, 100);
    request.kind = SCAND_SELECT;
    request.mask = host_array(2, SCAND_BOOL);
    request.mask.offset += 1;
    request.others = host_array(3, 0);
    request.room = request.others_room = 100;
    request.record_size = 96;
    REQUIRE(step_of(&request)->record_alignment == 16);
    SET_STRIDES(request.in, -104);
    REQUIRE(step_of(&request)->record_alignment == 8);
    request.record_size = 12;
    REQUIRE(step_of(&request)->record_alignment == 4);
    request.others.offset += 2;
    REQUIRE(step_of(&request)->record_alignment == 2);
}

TEST(a_gather_claims_its_index_and_all_of_its_array)
{
    struct request request = SCAN_OF(SCAND_I16, 0, 10, 3);
    request.in_index = host_array(2, SCAND_U32);
    request.in_length = 1000;
    const struct footprint *footprint = &plan_with(&without_gpu, &request)->footprint;
    REQUIRE(footprint->count == 3 && footprint->read_count == 2);
    const uint64_t sizes[] = {6000, 40, 60};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        CHECK(footprint->ranges[i].begin == GIB && footprint->ranges[i].end == GIB + sizes[i], "range %zu",
              i);
}

TEST(a_bad_index_is_named_by_the_clients_position_in_whatever_order_it_is_met)
{
    struct request request = SCAN_OF(SCAND_I32, 1, 4, 10);
    request.flags = SCAND_REVERSE;
    request.out_index = host_array(2, SCAND_I32);
    request.out_length = 20;
    SET_STRIDES(request.out_index, -12);
    scand_error err;
    fail_at_index(step_of(&request)->out.fields, 32, (uint64_t)-5, &err);
    CHECK_ERROR(err, SCAND_ERR_INVALID, "out_index[7] is -5, but the array has 20 elements");
}

TEST(an_indexed_host_array_goes_to_the_gpu_only_by_choice_and_if_it_can_be_pinned)
{
    struct limits limits = limits_default();
    limits_settle(&limits, GIB);
    struct buffer host = {.size = 8 * GIB, .data = &(uint8_t){0}};
    struct request request = SCAN_OF(SCAND_F32, 0, MIB);
    request.op = op_number("logsumexp");
    request.in.buffer = &host;
    request.in_index = host_array(2, SCAND_I64);
    request.in_length = MIB;
    const struct plan_settings by_estimate = {.cpu_threads = 1},
                               prefers_gpu = {.prefers_gpu = true, .cpu_threads = 1};
    REQUIRE(plan_with(&by_estimate, &request)->whole.resource == RESOURCE_CORES);
    REQUIRE(plan_with(&prefers_gpu, &request)->whole.resource == RESOURCE_BUS);

    limits.most[QUOTA_PINNED][SCOPE_DAEMON] = 0;
    host.account = &(struct account){&limits, .scope = SCOPE_DAEMON};
    REQUIRE(plan_with(&prefers_gpu, &request)->whole.resource == RESOURCE_CORES);
    request.engine = SCAND_ENGINE_GPU;
    scand_error err;
    REQUIRE(plan_make(&request, &prefers_gpu, &(struct plan){0}, &err) < 0);
    CHECK_ERROR(err, SCAND_ERR_LIMIT, "--pin-limit");

    host.gpu_address = 4096; /* what is pinned already counts against the limit, and needs no more of it */
    REQUIRE(plan_with(&prefers_gpu, &request)->whole.resource == RESOURCE_BUS);
}
