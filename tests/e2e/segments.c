/* Segments and columns that random trials seldom or never come to: trials made to order, and meddled with. */
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/util.h"
#include "tests/e2e/property.h"

/* An i64 sum: any element that is missed or taken twice shows. */
static struct trial sum_draw(unsigned form, uint64_t count)
{
    const struct mix mix = {form, {.op = REF_SUM, .in = SCAND_I64}, .mark_size = form & WITH_GROUPS ? 4 : 8};
    for (;;) {
        struct trial trial = trial_draw(&mix, count);
        trial.data = DATA_BITS;
        if (trial_has(&trial, TOTALS))
            return trial;
    }
}

static struct trial sum_draw_as(unsigned form, uint64_t count, uint32_t kind, bool is_reverse)
{
    for (;;) {
        struct trial trial = sum_draw(form, count);
        if (trial.kind == kind && !!(trial.flags & SCAND_REVERSE) == is_reverse)
            return trial;
    }
}

static const struct daemon *bouncing_daemon(void)
{
    if (test_engine() == SCAND_ENGINE_CPU)
        test_skip("only the GPU engine has bounce buffers");
    return daemon_start("--pin-limit", "0", NULL);
}

/* ---- Empty segments. There are more of their offsets than a bounce buffer holds. ---- */

static void cut_with_many_empties(struct trial *trial)
{
    enum { STEP = 100, EMPTY_AT = 10100 }; /* from either end, in the middle of a tile */
    uint64_t segments = 0;
    for (uint64_t bound = 0; bound < trial->length; bound += STEP)
        for (uint64_t times = bound == EMPTY_AT ? by_engine(2200000, 1100000, 3300000) : 1; times > 0;
             times--)
            trial->bounds[segments++] = bound;
    trial->bounds[segments] = trial->length;
    trial_recut(trial, segments);
}

static void check_many_empties(const struct daemon *daemon)
{
    static const struct {
        uint32_t kind;
        bool is_reverse;
        enum place data, offsets, totals;
    } cases[] = {
        {SCAND_REDUCE, false, DEVICE, HOST_A, HOST_B},
        {SCAND_SCAN, true, HOST_A, HOST_B, DEVICE},
        {SCAND_SCAN, false, HOST_A, DEVICE, HOST_B},
    };
    struct rig rig = rig_create(daemon, 64 * MIB);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct trial trial = sum_draw_as(BY_OFFSETS, 20011, cases[i].kind, cases[i].is_reverse);
        cut_with_many_empties(&trial);
        trial_put_in(&trial, cases[i].data, cases[i].offsets, cases[i].totals);
        trial_run(&trial, &rig);
    }
}

TEST(millions_of_empty_segments_may_lie_in_the_middle_of_a_tile)
{
    check_many_empties(daemon_shared());
}

TEST(millions_of_empty_segments_may_be_bounced)
{
    check_many_empties(bouncing_daemon());
}

/* ---- Slices ---- */

#define SLICE_LENGTH (SLICE_BYTES / sizeof(int64_t))

/* The first slice ends at one of the many bounds that lie just short of SLICE_LENGTH, the second has none but
 * those, and the third has only one. Between offsets, each of the many is an empty segment too. */
static void cut_around_slices(struct trial *trial)
{
    enum { TILES_ARE_MULTIPLES_OF = 256, LONGEST_TILE = 13312 };
    uint64_t ends[2 * LONGEST_TILE / TILES_ARE_MULTIPLES_OF + 2], count = 0;
    for (uint64_t end = SLICE_LENGTH - LONGEST_TILE; end < SLICE_LENGTH; end += TILES_ARE_MULTIPLES_OF)
        for (int times = trial->cut == CUT_OFFSETS ? 2 : 1; times > 0; times--)
            ends[count++] = end;
    ends[count++] = trial->length - 5;
    ends[count++] = trial->length;

    bool is_reverse = trial->flags & SCAND_REVERSE;
    trial->bounds[is_reverse ? count : 0] = is_reverse ? trial->length : 0;
    for (uint64_t i = 0; i < count; i++)
        trial->bounds[is_reverse ? count - 1 - i : i + 1] = is_reverse ? trial->length - ends[i] : ends[i];
    trial_recut(trial, count);
}

TEST(segments_and_runs_may_span_slices)
{
    struct rig rig = rig_create(bouncing_daemon(), 8 * SLICE_BYTES);
    for (uint64_t i = 0; i < by_engine(0, 3, 12); i++) {
        unsigned form = (unsigned[]){BY_OFFSETS, BY_MARKS, BY_LENGTH}[i % 3];
        struct trial trial =
            sum_draw_as(form, 2 * SLICE_LENGTH + 1001, i < 6 ? SCAND_SCAN : SCAND_REDUCE, i % 2);
        if (form == BY_LENGTH) {
            trial.segment_length = SLICE_LENGTH + 777;
            trial_recut(&trial, divide_up(trial.length, trial.segment_length));
        } else {
            cut_around_slices(&trial);
        }
        trial.is_plain = i < 3;
        trial_put_in(&trial, HOST_A, HOST_B, HOST_B);
        trial_run(&trial, &rig);
    }
}

TEST(columns_may_span_slices)
{
    /* Slabs, rows and columns. A slice ends inside a thin slab, a wide one, one of many, and a row. */
    static const uint64_t shapes[][3] = {
        {1, SLICE_LENGTH / 3 + 1001, 3}, {1, 300, 4099}, {37, 1001, 33}, {1, 2, SLICE_LENGTH + 1001}};
    struct rig rig = rig_create(bouncing_daemon(), 8 * SLICE_BYTES);
    for (uint64_t i = 0; i < by_engine(0, 1, 4) * COUNT_OF(shapes); i++) {
        uint64_t round = i / COUNT_OF(shapes);
        struct trial trial =
            sum_draw_as(ALONG_AXIS, 1, round < 2 ? SCAND_SCAN : SCAND_REDUCE, (i + round) % 2);
        trial_reshape(&trial, 3, 1, shapes[i % COUNT_OF(shapes)]);
        trial.is_plain = true;
        trial_put_in(&trial, HOST_A, HOST_B, HOST_B);
        trial_run(&trial, &rig);
    }
}

/* ---- Bad offsets ---- */

static uint8_t *mark_in(const struct trial *trial, uint8_t *bytes, uint64_t position)
{
    return bytes + line_at(trial_line(trial, MARKS, 0), position);
}

static uint64_t wild_offset(const struct trial *trial, uint64_t position, uint64_t random)
{
    const uint64_t right = trial->bounds[position], length = trial->length;
    const uint64_t values[] = {right - 1,
                               right + 1,
                               length + 1,
                               0,
                               length,
                               random % (length + 1),
                               UINT64_MAX,
                               INT32_MAX,
                               INT64_MAX,
                               1ULL << 63,
                               right + (1ULL << 32),
                               random};
    return values[(random >> 20) % COUNT_OF(values)];
}

/* What the daemon should say of the image's offsets. False if nothing is wrong with them. */
static bool describe_first_bad_offset(const struct trial *trial, const struct rig *rig, char *text,
                                      size_t size)
{
    long double previous = 0, length = trial->length;
    for (uint64_t i = 0; i <= trial->segments; i++) {
        struct value offset = value_read(mark_in(trial, rig->image, i), trial->views[MARKS].type);
        if (offset.re < previous || offset.re > (i == 0 ? 0 : length) ||
            (i == trial->segments && offset.re != length))
            return snprintf(text, size, "offsets[%" PRIu64 "] is %s,", i, value_text(offset).text) > 0;
        previous = offset.re;
    }
    return false;
}

/* Spoils a few offsets from `first` on. */
static void check_bad_offsets(struct trial *trial, const struct rig *rig, uint64_t first)
{
    char words[160];
    trial_set_up(trial, rig);
    do {
        uint64_t position = one_in(4) ? first : trial->segments;
        if (one_in(2))
            position = first + test_random_below(trial->segments + 1 - first);
        uint64_t value = wild_offset(trial, position, test_random());
        memcpy(mark_in(trial, rig->image, position), &value, trial->views[MARKS].size);
    } while (one_in(2) || !describe_first_bad_offset(trial, rig, words, sizeof words));

    trial_run_refused(trial, rig, words);
    trial_excuse(trial, rig, TOTALS);
    trial_check_other_bytes(trial, rig);
}

static void check_refusals(const struct daemon *daemon)
{
    struct rig rig = rig_create(daemon, 64 * MIB);
    for (uint64_t i = 0; i < by_engine(200, 40, 200); i++) {
        struct trial trial =
            sum_draw(BY_OFFSETS, one_in(4) ? test_random_below(3) : test_random_below(30000));
        check_bad_offsets(&trial, &rig, 0);
    }
    /* However late in the job it would be reached. */
    struct trial trial = sum_draw_as(BY_OFFSETS, 20011, SCAND_SCAN, false);
    cut_with_many_empties(&trial);
    trial_put_in(&trial, HOST_A, HOST_B, HOST_B);
    check_bad_offsets(&trial, &rig, trial.segments - 50);
}

TEST(the_first_bad_offset_is_named_and_the_scan_is_not_written)
{
    check_refusals(daemon_shared());
}

TEST(the_first_bad_offset_is_named_when_offsets_are_bounced)
{
    check_refusals(bouncing_daemon());
}

/* ---- A client that rewrites its offsets, marks or groups during a job ---- */

struct meddler {
    const struct trial *trial;
    const struct rig *rig;
    unsigned short random_state[3];
    atomic_bool should_stop;
};

static uint64_t meddler_random(struct meddler *meddler)
{
    uint64_t high = (uint32_t)jrand48(meddler->random_state);
    return high << 32 | (uint32_t)jrand48(meddler->random_state);
}

static void meddler_pause(struct meddler *meddler)
{
    long longest_ns = 1000L << meddler_random(meddler) % (test_is_simulated() ? 15 : 9);
    nanosleep(&(struct timespec){.tv_nsec = (long)(meddler_random(meddler) % (uint64_t)longest_ns)}, NULL);
}

static uint64_t draw_mark(const struct trial *trial, uint64_t position, uint64_t random)
{
    if (trial->cut == CUT_GROUPS) /* mostly another group, since a bad key ends the job at once */
        return random % 4096 ? (random >> 12) % trial->segments : random >> 12;
    return trial->cut == CUT_OFFSETS ? wild_offset(trial, position, random) : random % 3;
}

/* Spoils a range and mends it again, so that offsets which were right when checked are wrong when used. */
static void *meddle(void *argument)
{
    struct meddler *meddler = argument;
    const struct trial *trial = meddler->trial;
    const struct view *marks = &trial->views[MARKS];
    uint8_t *bytes = rig_bytes(meddler->rig, marks->place);
    while (!meddler->should_stop) {
        uint64_t first = meddler_random(meddler) % marks->length;
        uint64_t end = first + 1 + meddler_random(meddler) % (marks->length - first);
        for (uint64_t i = first; i < end; i++) {
            uint64_t value = draw_mark(trial, i, meddler_random(meddler));
            memcpy(mark_in(trial, bytes, i), &value, marks->size);
        }
        meddler_pause(meddler);
        for (uint64_t i = first; i < end; i++)
            memcpy(mark_in(trial, bytes, i), mark_in(trial, meddler->rig->image, i), marks->size);
        meddler_pause(meddler);
    }
    return NULL;
}

/* Returns how many of the jobs showed that they were meddled with. */
static uint64_t run_meddled_with(struct trial *trial, const struct rig *rig)
{
    scand_result honest, result;
    trial_set_up(trial, rig);
    trial_load(trial, rig);
    scand_job job = trial_job(trial, rig);
    scand_run(rig->client, &job, &honest, NULL);

    struct meddler meddler = {.trial = trial, .rig = rig};
    test_random_bytes(meddler.random_state, sizeof meddler.random_state);
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, meddle, &meddler) == 0);
    uint64_t spoiled = 0;
    for (uint64_t i = 0; i < by_engine(50, 6, 50); i++) {
        int status = scand_run(rig->client, &job, &result, NULL);
        if (!CHECK(status == 0 || status == SCAND_ERR_INVALID, "%s", result.error.message))
            break;
        spoiled += status != honest.error.code || result.segments != honest.segments;
    }
    meddler.should_stop = true;
    pthread_join(thread, NULL);

    trial_fetch(trial, rig);
    trial_excuse(trial, rig, OUT);
    trial_excuse(trial, rig, TOTALS);
    trial_excuse(trial, rig, RUN_KEYS);
    trial_check_other_bytes(trial, rig);
    return spoiled;
}

static void check_meddling(const struct daemon *daemon, unsigned form)
{
    struct rig rig = rig_create(daemon, 16 * MIB);
    uint64_t spoiled = 0;
    for (uint64_t i = 0; i < by_engine(6, 4, 6) || (spoiled == 0 && i < 100); i++) {
        struct trial trial = sum_draw(form, by_engine(150000, 30000, 150000));
        trial.views[MARKS].place = HOST_A;
        spoiled += run_meddled_with(&trial, &rig);
        trial_run(&trial, &rig);
    }
    CHECK(spoiled > 0, "no job saw the meddling");
}

TEST(a_client_that_rewrites_its_offsets_or_keys_spoils_only_its_own_result)
{
    check_meddling(daemon_shared(), BY_OFFSETS);
    check_meddling(daemon_shared(), BY_MARKS);
}

TEST(a_client_that_rewrites_its_groups_spoils_only_its_own_result)
{
    check_meddling(daemon_shared(), BY_GROUPS | GROUP_JOB);
}

TEST(a_client_that_rewrites_bounced_offsets_or_keys_spoils_only_its_own_result)
{
    const struct daemon *daemon = bouncing_daemon();
    check_meddling(daemon, BY_OFFSETS);
    check_meddling(daemon, BY_MARKS);
}
