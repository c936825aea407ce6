/* Random jobs against the reference. $SCAND_TEST_SEED draws others. */
#include "tests/e2e/property.h"

#include "common/util.h"

/* The simulator takes a second to compile a kernel, so it draws from these alone. A form costs from one
 * kernel to three, and ALONG_AXIS two beside those of BY_LENGTH. Between them they have every operator and
 * every ratio of sizes. The first few serve for the long and the bounced trials too. */
static const struct mix chosen_mixes[] = {
    {EVERY_FORM, .job = {.op = REF_SUM, .in = SCAND_I64}, .mark_size = 8},
    {EVERY_FORM, .job = {.op = REF_ARGMAX, .in = SCAND_F32}, .mark_size = 1},
    {EVERY_FORM, .job = {.op = REF_SUM, .in = SCAND_F32}, .mark_size = 4},
    {LINE_SCAN | BY_MARKS, .job = {.op = REF_SUM, .in = SCAND_U8, .out = SCAND_I32}, .mark_size = 2},
    {LINE_SCAN | BY_LENGTH, .job = {.op = REF_SUM, .in = SCAND_C128}},

    {BY_OFFSETS, .job = {.op = REF_MAX, .in = SCAND_I8}},
    {BY_MARKS, .job = {.op = REF_ARGMIN, .in = SCAND_F16, .out = SCAND_I16, .skip_nan = true},
     .mark_size = 16},
    {BY_LENGTH, .job = {.op = REF_XOR, .in = SCAND_I64, .out = SCAND_U8}},
    {ALONG_AXIS, .job = {.op = REF_SUM, .in = SCAND_I8}},
    {LINE_SCAN, .job = {.op = REF_SUM, .in = SCAND_I32}},
    {LINE_SCAN, .job = {.op = REF_SUM, .in = SCAND_F64}},
    {LINE_SCAN, .job = {.op = REF_SUM, .in = SCAND_U64, .acc = SCAND_F32, .out = SCAND_U16}},
    {LINE_SCAN, .job = {.op = REF_PROD, .in = SCAND_C64}},
    {LINE_SCAN | BY_LENGTH, .job = {.op = REF_PROD, .in = SCAND_F64}},
    {LINE_SCAN, .job = {.op = REF_MIN, .in = SCAND_F64, .out = SCAND_BF16, .skip_nan = true}},
    {LINE_SCAN, .job = {.op = REF_MIN, .in = SCAND_I32, .out = SCAND_U16}},
    {BY_LENGTH, .job = {.op = REF_MEAN, .in = SCAND_U16, .out = SCAND_F16}},
    {LINE_SCAN, .job = {.op = REF_OR, .in = SCAND_I16}},
    {LINE_SCAN, .job = {.op = REF_ANY, .in = SCAND_C128}},
    {LINE_SCAN, .job = {.op = REF_COUNT, .in = SCAND_BOOL}},
    {LINE_SCAN, .job = {.op = REF_MEAN, .in = SCAND_F32, .skip_nan = true}},
    {LINE_REDUCE | BY_OFFSETS, .job = {.op = REF_ARGMAX, .in = SCAND_I8}},
    {LINE_REDUCE, .job = {.op = REF_AND, .in = SCAND_U32}},
    {LINE_REDUCE, .job = {.op = REF_ALL, .in = SCAND_U16}},
    {LINE_REDUCE, .job = {.op = REF_LOGSUMEXP, .in = SCAND_BF16}},
};

enum { FEW_MIXES = 5 };

/* The first `chosen` mixes, and `drawn` more. */
static struct menu *menu_draw(size_t chosen, size_t drawn)
{
    struct menu *menu = menu_of(chosen_mixes, chosen);
    while (drawn-- > 0 && menu->count < MAX_MIXES)
        menu->mixes[menu->count++] = mix_draw(EVERY_FORM);
    return menu;
}

/* Lengths beside one or two slices of the widest array. */
static void run_long_trials(const struct daemon *daemon, size_t trials)
{
    struct rig rig = rig_create(daemon, 12 * SLICE_BYTES);
    for (trials = thinned(trials); trials > 0; trials--) {
        const struct mix *mix = &chosen_mixes[test_random_below(FEW_MIXES)];
        uint64_t bytes = SLICE_BYTES * (1 + test_random_below(by_engine(1, 1, 2)));
        /* A slice is whole tiles, and a tile an odd number of 4 KiB. */
        uint64_t tile = 4 * KIB * (1 + 2 * test_random_below(7));
        uint64_t edge = (bytes / tile + test_random_below(3)) * tile / mix_widest(mix);
        struct trial trial = trial_draw(mix, edge + test_random_below(3) - 1);
        trial_run(&trial, &rig);
    }
}

TEST(random_jobs_match_the_reference)
{
    struct menu *menu = menu_draw(COUNT_OF(chosen_mixes), by_engine(MAX_MIXES, 0, 100));
    menu_run(menu, daemon_shared(), by_engine(4500, 800, 1500));
}

/* The CPU engine's tiles are the longer. */
static uint64_t draw_length_past_a_tile(const struct mix *mix)
{
    uint64_t tile = 128 * KIB / (mix->forms & (LINE_SCAN | LINE_REDUCE) ? mix_widest(mix) : sizeof(uint64_t));
    return tile + 1 + test_random_below(tile / 4);
}

/* Where each type costs a compile, one is drawn for each operator and form. */
TEST(every_operator_is_right_past_a_tile_with_every_cut_direction_and_default_type)
{
    if (test_is_simulated())
        test_skip("its kernels take long to compile");
    static struct menu menu;
    for (enum reference_op op = 0; op < REF_OP_LIMIT; op++) {
        for (unsigned form = 1; form < EVERY_FORM; form *= 2) {
            uint32_t first = (uint32_t)test_random_below(SCAND_C128), types = 0;
            for (uint32_t i = 0; i < SCAND_C128 && types < by_engine(SCAND_C128, 0, 1); i++) {
                struct mix mix = {form,
                                  {op, .in = SCAND_BOOL + (first + i) % SCAND_C128},
                                  .mark_size = 1U << test_random_below(5)};
                if (reference_resolve(&(struct reference_job){op, .in = mix.job.in}))
                    menu.mixes[menu.count++] = mix, types++;
            }
        }
    }
    menu_thin(&menu);
    menu_compile(&menu, daemon_shared());
    struct rig rig = rig_create(daemon_shared(), 32 * MIB);
    for (struct mix *mix = menu.mixes; mix < menu.mixes + menu.count; mix++) {
        for (mix->direction = FORWARDS; mix->direction <= BACKWARDS; mix->direction++) {
            struct trial trial = trial_draw(mix, draw_length_past_a_tile(mix));
            trial_run(&trial, &rig);
        }
    }
}

/* Long enough for every level of either engine's nesting: several threads, or more than a tile group. */
TEST(long_float_sums_never_move_against_their_input)
{
    test_skip_if_thinned();
    struct rig rig = rig_create(daemon_shared(), 96 * MIB);
    for (unsigned form = 1; form < EVERY_FORM; form *= 2) {
        struct mix mix = {form, {REF_SUM, .in = SCAND_F32}, .mark_size = 4};
        for (uint64_t left = form == LINE_REDUCE ? 0 : thinned(by_engine(3, 1, 6)); left > 0;) {
            mix.job.in = test_is_simulated() || one_in(2) ? SCAND_F32 : SCAND_F64;
            struct trial trial = trial_draw(&mix, (4 * MIB + test_random_below(MIB)) / mix_widest(&mix));
            if (trial.kind != SCAND_SCAN || trial.data != DATA_PLATEAUS)
                continue;
            trial_run(&trial, &rig);
            left--;
        }
    }
}

/* So that tiles have neighbours on every side, with which they may share sectors. */
TEST(arrays_that_are_both_wide_and_long_match_the_reference)
{
    const struct mix mixes[] = {{ALONG_AXIS, .job = {.op = REF_SUM, .in = SCAND_I8}},
                                {ALONG_AXIS, .job = {.op = REF_SUM, .in = SCAND_F32}},
                                {ALONG_AXIS, .job = {.op = REF_ARGMAX, .in = SCAND_F32}}};
    struct rig rig = rig_create(daemon_shared(), 64 * MIB);
    for (uint64_t left = thinned(by_engine(30, 30, 300)); left > 0;) {
        const struct mix *mix = &mixes[left % COUNT_OF(mixes)];
        struct trial trial = trial_draw(mix, (256 * KIB + test_random_below(512 * KIB)) / mix_widest(mix));
        if (trial.rank > 3 || trial.lines < 100 || trial.length < 100)
            continue;
        trial_run(&trial, &rig);
        left--;
    }
}

/* A slice of the GPU's may have more lines than it could leave prefixes for, if it has them whole. */
TEST(very_many_long_columns_match_the_reference)
{
    if (!test_has_real_gpu())
        test_skip("it needs a real GPU");
    struct rig rig = rig_create(daemon_shared(), 512 * MIB);
    for (int left = 4; left > 0; left--) {
        struct trial trial =
            trial_draw(&(struct mix){ALONG_AXIS, .job = {.op = REF_ARGMAX, .in = SCAND_F32}}, 1);
        trial_reshape(&trial, 2, 0,
                      (uint64_t[]){400 + test_random_below(50), 70000 + test_random_below(1000)});
        trial.is_plain = true;
        trial_put_in(&trial, DEVICE, DEVICE, DEVICE);
        trial_run(&trial, &rig);
    }
}

TEST(random_jobs_around_a_slice_match_the_reference)
{
    run_long_trials(daemon_shared(), by_engine(3, 2, 12));
}

TEST(random_jobs_match_the_reference_when_nothing_may_be_pinned)
{
    if (test_engine() == SCAND_ENGINE_CPU)
        test_skip("only the GPU engine pins");
    struct daemon *daemon = daemon_start("--pin-limit", "0", NULL);
    menu_run(menu_draw(FEW_MIXES, 0), daemon, by_engine(0, 300, 400));
    run_long_trials(daemon, by_engine(0, 2, 12));
}

TEST(random_jobs_with_arrays_in_ordinary_memory_match_the_reference)
{
    if (test_is_simulated())
        test_skip("its kernels take long to compile, and the copies are the library's work");
    static _Alignas(256) uint8_t ordinary[12 * SLICE_BYTES];
    struct rig rig = rig_create(daemon_shared(), sizeof ordinary);
    rig.ordinary = ordinary;
    for (size_t i = 0; i < 1500; i++) {
        const struct mix *mix = &chosen_mixes[test_random_below(FEW_MIXES)];
        uint64_t bytes = i % 100 ? length_draw(mix, 16 * KIB) : 2 * MIB + test_random_below(3 * MIB);
        struct trial trial = trial_draw(mix, bytes / mix_widest(mix));
        bool is_all = one_in(2);
        for (enum role role = 0; role < ROLE_LIMIT; role++)
            if (is_all || one_in(2))
                trial.views[role].place = ORDINARY;
        trial_run(&trial, &rig);
    }
}

TEST(a_mix_of_types_is_refused_just_when_the_reference_cannot_compute_it)
{
    if (test_engine() != SCAND_ENGINE_CPU)
        test_skip("the engine has no part in it");
    scand_client *client = daemon_connect(daemon_shared());
    char *memory = scand_alloc(client, 32, NULL);
    REQUIRE(memory);
    for (int i = 0; i < 4000; i++) {
        struct mix mix = {.job.op = (enum reference_op)test_random_below(REF_OP_LIMIT)};
        mix.job.in = SCAND_BOOL + (uint32_t)test_random_below(SCAND_C128);
        mix.job.acc = (uint32_t)(test_random_below(2) * test_random_below(SCAND_C128 + 1));
        mix.job.out = (uint32_t)test_random_below(SCAND_C128 + 1);
        scand_job job = mix_job(&mix);
        job.kind = SCAND_REDUCE;
        job.in = scand_array_at(memory, job.in.type);
        job.out = scand_array_at(memory + 16, job.out.type);
        scand_error err = {0};
        int status = scand_run(client, &job, NULL, &err);
        if (!CHECK(status == (reference_resolve(&mix.job) ? 0 : SCAND_ERR_INVALID),
                   "%s of %s in %s into %s: %d %s", reference_op_names[mix.job.op],
                   value_types[mix.job.in].name, value_types[mix.job.acc].name, value_types[mix.job.out].name,
                   status, err.message))
            return;
    }
}
