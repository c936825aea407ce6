/* Plans by groups: which steps they take, how their temporaries grow, and that those for up to 2^31 groups
 * are right. */
#include <stdlib.h>
#include <string.h>

#include "daemon/engine/cpu/cpu.h"
#include "tests/support/turns.h"
#include "tests/unit/plan_rig.h"

static const struct plan_settings with_gpu = {.prefers_gpu = true, .cpu_threads = 1};

static struct request by_groups(uint32_t kind, const uint64_t *count, uint64_t groups)
{
    struct request request = {.kind = kind,
                              .rank = 1,
                              .extents = count,
                              .groups = host_array(2, SCAND_U32),
                              .segment_count = groups};
    if (kind == SCAND_GROUP) {
        request.order = host_array(1, SCAND_U32);
    } else {
        request.in = host_array(0, SCAND_U32);
        request.out = host_array(1, 0);
    }
    return request;
}

static unsigned count_kind(const struct plan *plan, enum step_kind kind)
{
    unsigned count = 0;
    for (uint32_t i = 0; i < plan->step_count; i++)
        count += plan->steps[i].kind == kind;
    return count;
}

TEST(a_reduce_by_few_groups_sorts_nothing_unless_the_gpu_would_round_it_by_chance)
{
    struct request request = by_groups(SCAND_REDUCE, &(uint64_t){MIB}, 1000);
    REQUIRE(count_kind(plan_with(&without_gpu, &request), STEP_SPLIT) == 0);
    REQUIRE(count_kind(plan_with(&with_gpu, &request), STEP_SPLIT) == 0);
    request.in.type = SCAND_F32;
    REQUIRE(count_kind(plan_with(&without_gpu, &request), STEP_SPLIT) == 0);
    REQUIRE(count_kind(plan_with(&with_gpu, &request), STEP_SPLIT) > 0);
}

TEST(a_sort_takes_a_pass_for_each_digit_and_a_scan_comes_back_by_as_many)
{
    for (uint32_t bits = 1; bits <= 31; bits++) {
        struct request request = by_groups(SCAND_SCAN, &(uint64_t){MIB}, 1ULL << bits);
        for (int on_gpu = 0; on_gpu <= 1; on_gpu++) {
            const struct plan *plan = plan_with(on_gpu ? &with_gpu : &without_gpu, &request);
            uint64_t digits = divide_up(bits, on_gpu ? GPU_DIGIT_BITS : CPU_DIGIT_BITS);
            CHECK(count_kind(plan, STEP_SPLIT) == digits && count_kind(plan, STEP_MERGE) == digits, "%u bits",
                  bits);
        }
    }
}

TEST(temporaries_grow_no_faster_than_the_elements_and_the_groups)
{
    enum { PER_ELEMENT = 48, PER_GROUP = 4, FOR_A_TABLE = 512 * 1024 };
    static const uint32_t kinds[] = {SCAND_SCAN, SCAND_REDUCE, SCAND_GROUP};
    for (uint64_t count = 1; count <= 1000000000; count *= 10) {
        for (uint64_t groups = 1; groups <= 1000000000; groups *= 10) {
            for (size_t i = 0; i < 2 * COUNT_OF(kinds); i++) {
                struct request request = by_groups(kinds[i / 2], &count, groups);
                const struct plan *plan = plan_with(i % 2 ? &with_gpu : &without_gpu, &request);
                uint64_t size = plan->temporaries[0].size;
                CHECK(plan->temporary_count == 1 &&
                          size <= PER_ELEMENT * count + PER_GROUP * groups + FOR_A_TABLE,
                      "kind %u takes %ju bytes for %ju elements in %ju groups", request.kind, (uintmax_t)size,
                      (uintmax_t)count, (uintmax_t)groups);
            }
        }
    }
}

TEST(columns_stay_side_by_side_however_they_are_cut)
{
    for (int way = 0; way < 4; way++) {
        struct request request = SCAN_OF(SCAND_I32, 0, 100, 64);
        request.totals = host_array(3, 0);
        request.segment_length = way == 0 ? 7 : 0;
        request.segment_count = way == 0 ? 0 : 9;
        if (way > 0)
            *(way == 1   ? &request.offsets
              : way == 2 ? &request.groups
                         : &request.keys) = host_array(2, SCAND_I32);
        SET_STRIDES(request.keys, 4, 0);

        struct plan *plan = plan_with(&without_gpu, &request);
        for (struct progress progress = {0}; progress.steps_done < plan->step_count;)
            REQUIRE(steps_record(plan, &(struct outcome){.segments = 5}, &progress, NULL) == 0);
        const struct step *last = &plan->steps[plan->step_count - 1];
        CHECK(last->width == 64 && last->segments.are_numbered && last->in.buffer == request.in.buffer,
              "way %d", way);
    }
}

/* ---- Running them ---- */

enum { COUNT = 2 * CHUNK_GRAIN + 100, FEW_KEYS = 50 };

static struct arrays {
    uint32_t in[COUNT], keys[COUNT], out[COUNT];
} arrays;

static struct request_array array_at(const uint32_t *elements)
{
    static struct buffer buffer = {.data = (uint8_t *)&arrays, .size = sizeof arrays};
    return (struct request_array){&buffer, buffer.size, (uint64_t)((const uint8_t *)elements - buffer.data),
                                  .type = SCAND_U32};
}

static void run_plan(struct engine *cpu, struct plan *plan)
{
    scand_error err;
    REQUIRE_OK(cpu->allocate(cpu, plan->temporaries, &err), err);
    for (uint32_t i = 0; i < plan->step_count; i++)
        CHECK(run_whole(cpu, &plan->steps[i], NULL, &err) == 0, "step %u: %s", i, err.message);
    cpu->free(cpu, plan->temporaries);
}

static int compare_keys(const void *a, const void *b)
{
    uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;
    return (x > y) - (x < y);
}

/* Goes through the elements once for each of the keys that there are. */
static uint64_t count_mistakes(uint32_t kind, const uint32_t *sorted_keys)
{
    uint64_t mistakes = 0, place = 0;
    for (size_t k = 0; k < FEW_KEYS; k++) {
        for (uint32_t i = 0, sum = 0; i < COUNT && (k == 0 || sorted_keys[k] != sorted_keys[k - 1]); i++)
            if (arrays.keys[i] == sorted_keys[k])
                mistakes +=
                    kind == SCAND_GROUP ? arrays.out[place++] != i : arrays.out[i] != (sum += arrays.in[i]);
    }
    return mistakes;
}

static void check_plan(struct engine *cpu, uint32_t kind, uint64_t groups)
{
    uint32_t keys[FEW_KEYS] = {(uint32_t)groups - 1};
    for (size_t k = 1; k < FEW_KEYS; k++) /* neighbours differ in one digit */
        keys[k] = (uint32_t)((keys[k - 1] ^ 1U << test_random_below(31)) % groups);
    qsort(keys, FEW_KEYS, sizeof *keys, compare_keys);
    test_random_bytes(&arrays, sizeof arrays);
    for (size_t i = 0; i < COUNT; i++)
        arrays.keys[i] = keys[test_random_below(FEW_KEYS)];

    struct request request = by_groups(kind, &(uint64_t){COUNT}, groups);
    request.groups = array_at(arrays.keys);
    *(kind == SCAND_GROUP ? &request.order : &request.out) = array_at(arrays.out);
    if (kind == SCAND_SCAN)
        request.in = array_at(arrays.in);
    run_plan(cpu, plan_with(&without_gpu, &request));
    CHECK(count_mistakes(kind, keys) == 0, "kind %u is wrong with %ju groups", kind, (uintmax_t)groups);
}

TEST(a_sort_is_right_in_any_number_of_passes)
{
    struct engine *cpu;
    REQUIRE(cpu_engine_create(1, &cpu, NULL) == 0);
    for (unsigned bits = 0; bits <= 24; bits += 8) {
        check_plan(cpu, SCAND_GROUP, 1ULL << (bits + 7));
        check_plan(cpu, SCAND_SCAN, (1ULL << bits) + 1);
    }
    cpu->destroy(cpu);
}
