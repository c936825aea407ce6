/* What libscand does for groups, cuts along an axis and inits: copies of ordinary memory, and the one-line
 * calls. */
#include "client/lib/blocking/staging.h"
#include "tests/e2e/library.h"

enum { POISON = 0x5a5a5a5a, LONG_COUNT = STAGING_CHUNK_BYTES / sizeof(int32_t) * 3 / 2 };

static int32_t *draw(size_t count, uint64_t bound)
{
    int32_t *x = calloc(count + 1, sizeof *x);
    REQUIRE(x);
    for (size_t i = 0; i < count; i++)
        x[i] = (int32_t)test_random_below(bound);
    return x;
}

static scand_array strided(const int32_t *first, const int64_t *strides)
{
    scand_array array = scand_array_of(first);
    array.strides = strides;
    return array;
}

static uint64_t run(scand_client *client, scand_job job)
{
    scand_result result = {0};
    job.engine = test_engine();
    REQUIRE_OK(scand_run(client, &job, &result, NULL), result.error);
    return result.segments;
}

/* ---- Every cut along either axis ---- */

enum { SIDE = 12, GAP = 2 };
enum way { BY_OFFSETS, BY_HEADS, BY_KEYS, BY_GROUPS, WAY_COUNT };

/* Vectors have gaps, so that one which was given a matrix's strides would be wrong. */
struct vector {
    int32_t at[SIDE + 1][GAP];
};

struct matrix {
    int32_t at[SIDE][SIDE];
};

struct trial {
    scand_job job;
    uint32_t length, lines, segments, segment_of[SIDE];
    int64_t mark_strides[2];
    struct {
        struct vector marks, run_keys;
        struct matrix in, out, totals, inits;
    } memory;
};

static int32_t *element(const struct trial *t, struct matrix *matrix, uint32_t line, uint32_t place)
{
    return t->job.axis == 1 ? &matrix->at[line][place] : &matrix->at[place][line];
}

static scand_array array_of(const struct matrix *matrix)
{
    static const int64_t strides[] = {sizeof matrix->at[0], sizeof(int32_t)};
    return strided(matrix->at[0], strides);
}

static void draw_segments(struct trial *t, enum way way)
{
    struct vector *marks = &t->memory.marks;
    marks->at[0][0] = 0;
    t->segments = way == BY_GROUPS ? 1 + (uint32_t)test_random_below(SIDE) : 0;
    for (uint32_t i = 0; i < t->length; i++) {
        bool is_head = i == 0 || test_random_below(3) == 0;
        t->segments += is_head && way != BY_GROUPS;
        t->segment_of[i] = way == BY_GROUPS ? (uint32_t)test_random_below(t->segments) : t->segments - 1;
        if (way == BY_OFFSETS)
            marks->at[t->segments][0] = (int32_t)i + 1;
        else
            marks->at[i][0] = way == BY_HEADS ? is_head : (int32_t)t->segment_of[i];
    }
}

static void draw_cut(struct trial *t, enum way way)
{
    static const int64_t gap[] = {GAP * sizeof(int32_t)};
    draw_segments(t, way);
    t->mark_strides[t->job.axis] = gap[0];
    bool has_runs = way == BY_HEADS || way == BY_KEYS;
    scand_array *fields[] = {&t->job.offsets, &t->job.heads, &t->job.keys, &t->job.groups};
    *fields[way] = strided(t->memory.marks.at[0], has_runs ? t->mark_strides : gap);
    t->job.segment_count = t->segments + (has_runs ? test_random_below(SIDE - t->segments + 1) : 0);
    if (way == BY_KEYS)
        t->job.run_keys = strided(t->memory.run_keys.at[0], gap);
}

static void draw_trial(struct trial *t, enum way way)
{
    *t = (struct trial){.job = {.kind = test_random_below(2) ? SCAND_SCAN : SCAND_REDUCE,
                                .rank = 2,
                                .axis = (uint32_t)test_random_below(2)},
                        .length = 1 + (uint32_t)test_random_below(SIDE),
                        .lines = 1 + (uint32_t)test_random_below(SIDE)};
    test_random_bytes(&t->memory, sizeof t->memory);
    t->job.extents[t->job.axis] = t->length;
    t->job.extents[1 - t->job.axis] = t->lines;
    t->job.in = array_of(&t->memory.in);
    t->job.out = array_of(t->job.kind == SCAND_SCAN ? &t->memory.out : &t->memory.totals);
    if (t->job.kind == SCAND_SCAN)
        t->job.totals = array_of(&t->memory.totals);
    if (test_random_below(3))
        t->job.inits = array_of(test_random_below(2) ? &t->memory.inits : &t->memory.totals);
    draw_cut(t, way);
}

/* Does the job by plain loops. */
static void work_out(struct trial *t, bool inits_are_totals)
{
    for (uint32_t line = 0; line < t->lines; line++) {
        for (uint32_t j = 0; j < t->segments && !inits_are_totals; j++)
            *element(t, &t->memory.totals, line, j) =
                t->job.inits.type ? *element(t, &t->memory.inits, line, j) : 0;
        for (uint32_t i = 0; i < t->length; i++) {
            int32_t *total = element(t, &t->memory.totals, line, t->segment_of[i]);
            *total = (int32_t)((uint32_t)*total + (uint32_t)*element(t, &t->memory.in, line, i));
            if (t->job.kind == SCAND_SCAN)
                *element(t, &t->memory.out, line, i) = *total;
        }
    }
    for (uint32_t j = 0; j < t->segments && t->job.run_keys.type; j++)
        t->memory.run_keys.at[j][0] = (int32_t)j;
}

TEST(every_cut_along_an_axis_of_ordinary_memory_writes_its_results_and_nothing_else)
{
    scand_client *client = connect_for_copies();
    for (unsigned number = 0; number < 400; number++) {
        struct trial got, want;
        draw_trial(&got, number % WAY_COUNT);
        want = got;
        work_out(&want, got.job.inits.offset == (uintptr_t)&got.memory.totals);
        CHECK(run(client, got.job) == want.segments, "trial %u has another number of segments", number);
        CHECK(memcmp(&got.memory, &want.memory, sizeof got.memory) == 0, "trial %u is wrong", number);
    }
}

TEST(a_job_with_a_bad_group_leaves_ordinary_memory_as_it_was)
{
    int32_t in[] = {1, 2, 4}, groups[] = {0, 2, 1}, totals[] = {10, 20};
    scand_job job = {.kind = SCAND_REDUCE,
                     .extents = {3},
                     .in = scand_array_of(in),
                     .groups = scand_array_of(groups),
                     .segment_count = 2,
                     .inits = scand_array_of(totals),
                     .out = scand_array_of(totals),
                     .engine = test_engine()};
    scand_error err = {0};
    scand_run(connect_for_copies(), &job, NULL, &err);
    CHECK_ERROR(err, SCAND_ERR_INVALID, "groups[1] is 2");
    CHECK(totals[0] == 10 && totals[1] == 20, "the totals are %d and %d", totals[0], totals[1]);
}

TEST(a_count_by_groups_needs_no_input_even_with_an_init)
{
    int8_t groups[] = {2, 0, 2};
    int64_t init = 10, sizes[] = {POISON, POISON, POISON};
    run(connect_for_copies(), (scand_job){.kind = SCAND_REDUCE,
                                          .op = SCAND_COUNT,
                                          .extents = {3},
                                          .groups = scand_array_of(groups),
                                          .segment_count = 3,
                                          .init = &init,
                                          .out = scand_array_of(sizes)});
    CHECK(sizes[0] == 11 && sizes[1] == 10 && sizes[2] == 12, "the sizes are wrong");
}

/* ---- Vectors that are long enough for chunks ---- */

TEST(the_init_of_a_long_line_enters_it_once)
{
    scand_client *client = connect_for_copies();
    int32_t *x = draw(LONG_COUNT, 100), *y = draw(LONG_COUNT, 100), total = 1000;
    run(client, (scand_job){.extents = {LONG_COUNT},
                            .in = scand_array_of(x),
                            .out = scand_array_of(y),
                            .inits = scand_array_of(&total),
                            .totals = scand_array_of(&total)});
    x[0] += 1000;
    CHECK(is_running_sum(x, y, LONG_COUNT) && total == y[LONG_COUNT - 1], "the total is %d", total);
    free(x);
    free(y);
}

TEST(a_mean_goes_on_from_chunk_to_chunk)
{
    scand_client *client = connect_for_copies();
    int32_t *x = draw(LONG_COUNT, 100);
    double *means = calloc(LONG_COUNT, sizeof *means), whole = 0, sum = 0;
    REQUIRE(means);
    run(client, (scand_job){.op = SCAND_MEAN,
                            .extents = {LONG_COUNT},
                            .in = scand_array_of(x),
                            .out = scand_array_of(means),
                            .totals = scand_array_of(&whole)});
    size_t wrong = 0;
    for (size_t i = 0; i < LONG_COUNT; i++)
        wrong += means[i] != (sum += x[i]) / (double)(i + 1);
    CHECK(wrong == 0 && whole == sum / LONG_COUNT, "%zu are wrong, and the whole mean is %g", wrong, whole);
    free(x);
    free(means);
}

/* ---- The one-line calls ---- */

enum { GROUPS = 300 };

static void check_sums(const int32_t *groups, size_t count)
{
    scand_error err = {0};
    int32_t *x = draw(count, 100), *running = draw(count, 100);
    double sums[GROUPS], want[GROUPS] = {0};
    test_random_bytes(sums, sizeof sums);
    REQUIRE_OK(scand_sum_by_group(x, groups, count, sums, GROUPS, &err), err);
    REQUIRE_OK(scand_cumsum_by_group(x, groups, count, running, GROUPS, &err), err);
    size_t wrong = 0;
    for (size_t i = 0; i < count; i++)
        wrong += running[i] != (want[groups[i]] += x[i]);
    for (size_t j = 0; j < GROUPS; j++)
        wrong += sums[j] != want[j];
    CHECK(wrong == 0, "%zu sums of %zu elements are wrong", wrong, count);
    free(x);
    free(running);
}

static void check_sort_and_sizes(const int32_t *groups, size_t count)
{
    scand_error err = {0};
    int32_t *order = draw(count, 100);
    uint64_t offsets[GROUPS + 1], next[GROUPS];
    unsigned sizes[GROUPS];
    test_random_bytes(offsets, sizeof offsets);
    test_random_bytes(sizes, sizeof sizes);
    REQUIRE_OK(scand_group(groups, count, order, offsets, GROUPS, &err), err);
    REQUIRE_OK(scand_bincount(groups, count, sizes, GROUPS, &err), err);
    memcpy(next, offsets, sizeof next);
    size_t wrong = offsets[0] != 0;
    for (size_t i = 0; i < count; i++)
        wrong += next[groups[i]] >= count || order[next[groups[i]]++] != (int32_t)i;
    for (size_t j = 0; j < GROUPS; j++)
        wrong += next[j] != offsets[j + 1] || sizes[j] != offsets[j + 1] - offsets[j];
    CHECK(wrong == 0, "%zu positions, offsets or sizes of %zu elements are wrong", wrong, count);
    free(order);
}

TEST(the_one_line_calls_on_groups_take_vectors_of_any_length)
{
    connect_for_copies();
    const char *socket = daemon_shared()->socket;
    pid_t child = child_fork();
    if (child == 0) {
        static const size_t counts[] = {0, 1, 1000, LONG_COUNT};
        int32_t *groups = draw(LONG_COUNT, GROUPS);
        setenv("SCAND_SOCKET", socket, 1);
        for (size_t k = 0; k < COUNT_OF(counts); k++) {
            check_sums(groups, counts[k]);
            check_sort_and_sizes(groups, counts[k]);
        }
        child_exit();
    }
    child_join(child);
}
