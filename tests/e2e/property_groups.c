/* Random jobs by groups against the reference. Each test's mixes take few kernels, and the simulator draws no
 * others. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/util.h"
#include "tests/e2e/operators.h"
#include "tests/e2e/property.h"

/* One of each way to the result: a tally, elements that are sorted, positions that are, and no elements. */
static const struct mix each_way[] = {
    {BY_GROUPS, .job = {REF_SUM, .in = SCAND_I64}, .mark_size = 4},
    {BY_GROUPS, .job = {REF_SUM, .in = SCAND_F32}, .mark_size = 4},
    {BY_GROUPS, .job = {REF_ARGMAX, .in = SCAND_F32}, .mark_size = 4},
    {GROUP_SIZES | GROUP_JOB, .job = {REF_COUNT, .in = SCAND_U8}, .mark_size = 4},
};

static void run_with_drawn(const struct mix *mixes, size_t count, unsigned forms, size_t drawn, size_t trials)
{
    struct menu *menu = menu_of(mixes, count);
    while (drawn-- > 0 && menu->count < MAX_MIXES)
        menu->mixes[menu->count++] = mix_draw(forms);
    menu_run(menu, daemon_shared(), trials);
}

TEST(random_groups_are_sorted_and_counted_as_the_reference_does)
{
    static const struct mix mixes[] = {
        {GROUP_SIZES | GROUP_JOB, .job = {REF_COUNT, .in = SCAND_U8}, .mark_size = 4},
        {GROUP_JOB, .job = {REF_COUNT, .in = SCAND_U8}, .mark_size = 8},
        {GROUP_SIZES, .job = {REF_COUNT, .in = SCAND_U8, .out = SCAND_U32}, .mark_size = 1},
    };
    run_with_drawn(mixes, COUNT_OF(mixes), GROUP_SIZES | GROUP_JOB, by_engine(120, 0, 8),
                   by_engine(120, 60, 400));
}

TEST(random_groups_are_folded_as_the_reference_does)
{
    static const struct mix mixes[] = {
        {BY_GROUPS, .job = {REF_SUM, .in = SCAND_I64}, .mark_size = 4},
        {BY_GROUPS, .job = {REF_SUM, .in = SCAND_F32}, .mark_size = 4},
        {BY_GROUPS, .job = {REF_ARGMAX, .in = SCAND_F32}, .mark_size = 4},
        {BY_GROUPS, .job = {REF_MAX, .in = SCAND_I8}, .mark_size = 2},
    };
    run_with_drawn(mixes, COUNT_OF(mixes), BY_GROUPS, 0, by_engine(40, 80, 400));
}

TEST(random_groups_are_folded_in_any_types_by_any_operator)
{
    static const struct mix mixes[] = {
        {BY_GROUPS, .job = {REF_SUM, .in = SCAND_C128}, .mark_size = 8},
        {BY_GROUPS, .job = {REF_SUM, .in = SCAND_U8, .out = SCAND_I32}, .mark_size = 1},
        {BY_GROUPS, .job = {REF_MIN, .in = SCAND_F64, .out = SCAND_BF16, .skip_nan = true}, .mark_size = 4},
        {BY_GROUPS, .job = {REF_MEAN, .in = SCAND_I32}, .mark_size = 4},
        {BY_GROUPS, .job = {REF_AND, .in = SCAND_U16}, .mark_size = 4},
    };
    if (test_is_simulated())
        test_skip("its kernels take long to compile");
    run_with_drawn(mixes, COUNT_OF(mixes), BY_GROUPS, by_engine(350, 0, 12), by_engine(350, 0, 400));
}

/* ---- Made to order ---- */

static const struct mix *draw_way(void)
{
    return &each_way[test_random_below(COUNT_OF(each_way))];
}

/* Of several chunks, and ending at or beside the end of one, or anywhere. */
static uint64_t draw_long_length(uint64_t chunks)
{
    return (chunks + test_random_below(chunks)) * CHUNK_LENGTH -
           (one_in(2) ? test_random_below(CHUNK_LENGTH) : test_random_below(3)) + 1;
}

/* The laws and the ways take turns, and start anywhere. */
static void run_each_count(const uint64_t *counts, size_t count, size_t rounds, uint64_t chunks,
                           const struct daemon *daemon)
{
    const struct menu *menu = menu_of(each_way, COUNT_OF(each_way));
    struct rig rig = rig_create(daemon, 128 * MIB);
    menu_compile(menu, daemon);
    uint64_t way = test_random_below(menu->count), law = test_random_below(KEY_LAW_LIMIT);
    for (size_t i = 0; i < count * rounds; i++) {
        struct trial trial = trial_draw(&menu->mixes[(way + i) % menu->count], draw_long_length(chunks));
        trial_regroup(&trial, counts[i / rounds],
                      (enum key_law)((law + i + i / menu->count) % KEY_LAW_LIMIT));
        trial_run(&trial, &rig);
    }
}

TEST(random_groups_are_right_over_several_chunks_where_a_digit_ends)
{
    static const uint64_t counts[] = {1, 256, 257, 2048, 2049, 65536, 65537};
    run_each_count(counts, COUNT_OF(counts), by_engine(3, 2, 25), by_engine(3, 2, 6), daemon_shared());
}

TEST(random_groups_may_be_millions)
{
    const uint64_t counts[] = {(1 << 20) + 1 + test_random_below(by_engine(1 << 10, 1 << 10, 3 << 20))};
    run_each_count(counts, 1, by_engine(2, 1, 10), 2, daemon_shared());
}

TEST(random_groups_are_right_in_long_lines)
{
    if (test_is_simulated())
        test_skip("it needs a GPU");
    static const uint64_t counts[] = {200, 70000};
    run_each_count(counts, COUNT_OF(counts), by_engine(1, 0, 5), by_engine(30, 0, 150), daemon_shared());
}

TEST(random_groups_are_right_when_nothing_may_be_pinned)
{
    if (test_engine() == SCAND_ENGINE_CPU)
        test_skip("only the GPU engine pins");
    menu_run(menu_of(each_way, COUNT_OF(each_way)), daemon_start("--pin-limit", "0", NULL),
             by_engine(0, 25, 200));
}

/* ---- Bad keys ---- */

/* Spoils a few, and returns the position of the first. */
static uint64_t spoil_keys(const struct trial *trial, const struct rig *rig)
{
    struct line line = trial_line(trial, MARKS, 0);
    uint64_t first = trial->segments && line.stride ? UINT64_MAX : 0, key;
    do {
        uint64_t position =
            one_in(3) ? (trial->length - 1) * test_random_below(2) : test_random_below(trial->length);
        REQUIRE(trial_draw_bad_key(trial, &key));
        memcpy(rig->image + line_at(line, position), &key, trial->views[MARKS].size);
        first = min_u64(first, position);
    } while (one_in(2));
    return first;
}

static void check_bad_key(struct trial *trial, const struct rig *rig)
{
    trial_set_up(trial, rig);
    uint64_t position = spoil_keys(trial, rig);
    struct value key =
        value_read(rig->image + line_at(trial_line(trial, MARKS, 0), position), trial->views[MARKS].type);
    char words[160];
    snprintf(words, sizeof words, "groups[%" PRIu64 "] is %s,", position, value_text(key).text);

    trial_run_refused(trial, rig, words);
    trial_check_other_bytes(trial, rig);
}

TEST(random_groups_with_a_bad_key_name_the_first_and_write_nothing)
{
    struct rig rig = rig_create(daemon_shared(), 32 * MIB);
    for (uint64_t left = by_engine(80, 30, 200), key; left > 0;) {
        struct mix mix = test_engine() == SCAND_ENGINE_CPU ? mix_draw(WITH_GROUPS) : *draw_way();
        if (mix.forms == GROUP_JOB || (mix.forms & GROUP_JOB && !test_is_simulated()))
            mix.mark_size = 1U << test_random_below(4);
        struct trial trial = trial_draw(&mix, one_in(4) ? draw_long_length(2) : draw_scale(3000));
        if (one_in(10))
            trial_regroup(&trial, 0, KEYS_ALL_IN_ONE);
        if (!trial_draw_bad_key(&trial, &key))
            continue;
        check_bad_key(&trial, &rig);
        left--;
    }
}

/* ---- Keys and operators that no mix has ---- */

TEST(any_true_bool_is_in_group_1)
{
    uint8_t keys[] = {0, 1, 2, 0, 255, 128};
    uint32_t order[COUNT_OF(keys)] = {9}, offsets[4] = {9};
    scand_job job = {.kind = SCAND_GROUP,
                     .engine = test_engine(),
                     .groups = scand_array_at(keys, SCAND_BOOL),
                     .segment_count = 3,
                     .order = scand_array_of(order),
                     .group_offsets = scand_array_of(offsets),
                     .extents = {COUNT_OF(keys)}};
    scand_error err;
    REQUIRE_OK(scand_run(daemon_connect(daemon_shared()), &job, NULL, &err), err);
    REQUIRE(memcmp(order, (uint32_t[]){0, 3, 1, 2, 4, 5}, sizeof order) == 0);
    REQUIRE(memcmp(offsets, (uint32_t[]){0, 2, 6, 6}, sizeof offsets) == 0);
}

TEST(without_an_identity_only_the_total_of_an_empty_group_fails)
{
    int32_t x[] = {1, 2, 3, 4, 5, 6}, keys[] = {1, 0, 1}, y[COUNT_OF(x)] = {0};
    scand_client *client = daemon_connect(daemon_shared());
    scand_job job = {.op = op_from(client, "int combine(int a, int b) { return a; }"),
                     .engine = test_engine(),
                     .in = scand_array_of(x),
                     .out = scand_array_of(y),
                     .groups = scand_array_of(keys)};
    scand_error err;
    for (uint64_t width = 1; width <= 2; width++) {
        job.rank = 2, job.extents[0] = 3, job.extents[1] = width;
        job.kind = SCAND_SCAN, job.segment_count = 3;
        REQUIRE_OK(scand_run(client, &job, NULL, &err), err);
        REQUIRE(y[0] == x[0] && y[width] == x[width] && y[3 * width - 1] == x[width - 1]);
        job.kind = SCAND_REDUCE;
        REQUIRE(scand_run(client, &job, NULL, &err) < 0);
        CHECK_ERROR(err, SCAND_ERR_INVALID, "needs an init or an identity");
        job.segment_count = 2;
        REQUIRE_OK(scand_run(client, &job, NULL, &err), err);
        REQUIRE(y[0] == x[width] && y[2 * width - 1] == x[width - 1]);
    }
}

/* Without offsets they cost no memory, and take the most passes that a sort has. */
TEST(keys_of_31_bits_are_put_in_order)
{
    enum { COUNT = 20000 };
    scand_client *client = daemon_connect(daemon_shared());
    static uint32_t keys[COUNT], order[COUNT];
    scand_error err;
    test_random_bytes(order, sizeof order);
    for (size_t i = 0; i < COUNT; i++) /* half differ from an earlier one in a bit at most */
        keys[i] = (i && one_in(2) ? keys[test_random_below(i)] ^ 1U << test_random_below(32)
                                  : (uint32_t)test_random()) &
                  INT32_MAX;
    scand_job job = {.kind = SCAND_GROUP,
                     .groups = scand_array_of(keys),
                     .segment_count = 1ULL << 31,
                     .order = scand_array_of(order),
                     .extents = {COUNT},
                     .engine = test_engine()};
    REQUIRE_OK(scand_run(client, &job, NULL, &err), err);
    for (size_t i = 0; i < COUNT; i++) {
        REQUIRE(order[i] < COUNT);
        REQUIRE(i == 0 || keys[order[i - 1]] < keys[order[i]] ||
                (keys[order[i - 1]] == keys[order[i]] && order[i - 1] < order[i]));
    }
}
