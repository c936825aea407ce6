/* What libscand does for selects, repeats, indexed arrays and fields: lists on the wire, copies of ordinary
 * memory, and the one-line calls. */
#include <sys/mman.h>

#include "client/lib/blocking/staging.h"
#include "common/job/job.h"
#include "common/job/request.h"
#include "tests/e2e/library.h"
#include "tests/e2e/operators.h"

#define STRIDE(...) ((const int64_t[]){__VA_ARGS__})

enum { COUNT = 1000, POISON = 0x5a5a5a5a };

static scand_array strided(const void *first, uint32_t type, const int64_t *strides)
{
    scand_array array = scand_array_at(first, type);
    array.strides = strides;
    return array;
}

static void draw_permutation(int32_t *order, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t other = test_random_below(i + 1);
        order[i] = other == i ? 0 : order[other];
        order[other] = (int32_t)i;
    }
}

/* Returns how many are not zero. */
static size_t draw_mask(uint8_t *mask, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        kept += (mask[i] = (uint8_t)test_random_below(3)) != 0;
    return kept;
}

/* ---- Lists on the wire ---- */

enum { MANY_JOBS = 150 };

static void submit_all(scand_client *client, const scand_job *jobs, size_t count)
{
    scand_error err = {0};
    CHECK(scand_submit(client, jobs, (int)count, &err) == (int)count, "%s", err.message);
}

/* A stride that is never taken can have the longest encoding. */
#define IDLE INT64_MIN, INT64_MIN, INT64_MIN, INT64_MIN, INT64_MIN, INT64_MIN, INT64_MIN

TEST(a_burst_of_jobs_with_the_longest_lists_all_run_with_the_lists_as_they_were_submitted)
{
    enum { FIELDS = SCAND_MAX_FIELDS, LENGTH = 5 };
    static scand_field_array lists[MANY_JOBS][SIDE_COUNT][FIELDS];
    static scand_job jobs[MANY_JOBS];
    scand_client *client = connect_for_copies();
    scand_op *op = op_from(client, "typedef struct { int x[16]; } wide; wide load(wide w) { return w; }");
    int32_t(*in)[LENGTH] = shared_bytes(client, FIELDS * sizeof *in);
    int32_t(*out)[FIELDS][LENGTH] = shared_bytes(client, MANY_JOBS * sizeof *out);
    int32_t(*orders)[LENGTH] = shared_bytes(client, (FIELDS + 1) * sizeof *orders);
    for (size_t f = 0; f <= FIELDS; f++)
        draw_permutation(orders[f], LENGTH);
    const int64_t strides[] = {IDLE, sizeof(int32_t)};
    for (size_t j = 0; j < MANY_JOBS; j++) {
        for (size_t f = 0; f < FIELDS; f++) {
            lists[j][SIDE_IN][f] = (scand_field_array){strided(in[(f + j) % FIELDS], 0, strides),
                                                       strided(orders[f], SCAND_I32, &strides[7]), LENGTH};
            lists[j][SIDE_OUT][f] = (scand_field_array){
                strided(out[j][f], 0, strides), strided(orders[f + 1], SCAND_I32, &strides[7]), LENGTH};
        }
        jobs[j] = (scand_job){.kind = SCAND_COPY,
                              .op = op,
                              .extents = {1, 1, 1, 1, 1, 1, 1, LENGTH},
                              .rank = 8,
                              .axis = 7,
                              .engine = test_engine(),
                              .in_fields = lists[j][SIDE_IN],
                              .in_field_count = FIELDS,
                              .out_fields = lists[j][SIDE_OUT],
                              .out_field_count = FIELDS};
    }
    daemon_freeze(daemon_shared()); /* so that most wait in the library */
    submit_all(client, jobs, MANY_JOBS);
    memset(lists, 0xff, sizeof lists);
    kill(daemon_shared()->pid, SIGCONT);

    size_t wrong = 0;
    for (size_t j = 0; j < MANY_JOBS; j++) {
        scand_result result;
        REQUIRE(scand_reap(client, &result, 1, -1, NULL) == 1);
        REQUIRE_OK(result.error.code, result.error);
        for (size_t f = 0; f < FIELDS; f++)
            for (size_t i = 0; i < LENGTH; i++)
                wrong += out[j][f][orders[f + 1][i]] != in[(f + j) % FIELDS][orders[f][i]];
    }
    CHECK(wrong == 0, "%zu elements are wrong", wrong);
}

/* Every number has its longest encoding. */
static scand_job largest_job(scand_array array, size_t array_count, const scand_field_array *list)
{
    static const uint8_t init[ELEMENT_MAX_SIZE];
    scand_job job = {.rank = SCAND_MAX_RANK, .init = init};
    memset(job.extents, 0xff, sizeof job.extents);
#define SET_LARGEST(type, name) job.name = (type)-1;
    JOB_NUMBERS(SET_LARGEST)
    job.init_type = 0;
    job.flags &= ~(uint32_t)SCAND_LINKED;
    for (enum job_role role = 0; array_count > 0 && role < ROLE_COUNT; role++) {
        if (role_is_index(role) && array_count < ROLE_COUNT - role)
            continue; /* it has only one stride */
        *job_array(&job, role) = array;
        array_count--;
    }
    job.in_fields = job.out_fields = list;
    job.in_field_count = job.out_field_count = list ? SCAND_MAX_FIELDS : 0;
    return job;
}

TEST(a_burst_of_the_largest_jobs_that_can_be_said_fails_job_by_job)
{
    static scand_job jobs[MANY_JOBS];
    scand_client *client = daemon_connect(daemon_shared());
    scand_op *op =
        op_from(client, "typedef struct { double x[16]; } wide; wide combine(wide a, wide b) { return a; }");
    scand_array array = strided(random_ints(client, 1), UINT32_MAX, STRIDE(IDLE, INT64_MIN));
    array.offset = UINT64_MAX;
    scand_field_array list[SCAND_MAX_FIELDS];
    for (size_t f = 0; f < SCAND_MAX_FIELDS; f++)
        list[f] = (scand_field_array){array, array, UINT64_MAX};

    for (size_t count = 1; count <= ROLE_COUNT + 1; count++) {
        for (size_t j = 0; j < MANY_JOBS; j++) {
            jobs[j] = largest_job(array, count, count > ROLE_COUNT ? list : NULL);
            jobs[j].op = op;
        }
        submit_all(client, jobs, MANY_JOBS);
        for (size_t j = 0; j < MANY_JOBS; j++) {
            scand_result result;
            REQUIRE(scand_reap(client, &result, 1, -1, NULL) == 1);
            REQUIRE(CHECK_ERROR(result.error, SCAND_ERR_INVALID, "there is no kind of job"));
        }
    }
}

/* ---- Ordinary memory ---- */

TEST(fields_may_interleave_be_indexed_be_constant_and_lie_in_any_memory)
{
    struct __attribute__((packed)) row {
        char tag;
        int32_t a, other, h;
    } rows[COUNT], before[COUNT];
    int32_t table[7], which[COUNT], scale = 3;
    scand_client *client = connect_for_copies();
    scand_op *op = op_from(client, "typedef struct { unsigned a, b, scale; } term;\n"
                                   "typedef struct { unsigned a, h; } map;\n"
                                   "map load(term t) { return (map){t.a, t.b * t.scale}; }\n"
                                   "map combine(map f, map g) { return (map){f.a * g.a, f.h * g.a + g.h}; }");
    int32_t *shared_which = random_ints(client, COUNT);
    test_random_bytes(before, sizeof before);
    test_random_bytes(table, sizeof table);
    for (size_t i = 0; i < COUNT; i++)
        shared_which[i] = which[i] = (int32_t)test_random_below(COUNT_OF(table));

    for (int is_shared = 0; is_shared < 2; is_shared++) {
        memcpy(rows, before, sizeof rows);
        const int64_t row_size = sizeof *rows;
        const scand_field_array fields[] = {
            {.array = strided(table, 0, NULL),
             scand_array_of(is_shared ? shared_which : which),
             COUNT_OF(table)},
            {.array = strided((char *)rows + offsetof(struct row, a), 0, &row_size)},
            {.array = strided((char *)rows + offsetof(struct row, h), 0, &row_size)},
        };
        scand_field_array in[] = {fields[1], fields[0], {.array = strided(&scale, 0, STRIDE(0))}};
        scand_job job = {.op = op,
                         .extents = {COUNT},
                         .engine = test_engine(),
                         .in_fields = in,
                         .in_field_count = 3,
                         .out_fields = &fields[1],
                         .out_field_count = 2};
        scand_error err;
        REQUIRE_OK(scand_run(client, &job, NULL, &err), err);
        CHECK(memcmp(&in[1], &fields[0], sizeof *in) == 0, "the caller's list has changed");

        size_t wrong = 0;
        for (uint32_t i = 0, a = 1, h = 0; i < COUNT; i++) {
            a *= (uint32_t)before[i].a;
            h = h * (uint32_t)before[i].a + (uint32_t)table[which[i]] * 3;
            wrong += (uint32_t)rows[i].a != a || (uint32_t)rows[i].h != h || rows[i].tag != before[i].tag ||
                     rows[i].other != before[i].other;
        }
        CHECK(wrong == 0, "%zu rows are wrong", wrong);
    }
}

TEST(a_scatter_of_rows_of_unaligned_records_leaves_the_other_rows_alone)
{
    enum { SIZE = 7, WIDTH = 3, ROWS = 40, LENGTH = 100 };
    uint8_t in[1 + ROWS * WIDTH * SIZE], out[3 + LENGTH * WIDTH * SIZE], want[sizeof out];
    int32_t order[LENGTH];
    scand_client *client = connect_for_copies();
    test_random_bytes(in, sizeof in);
    test_random_bytes(out, sizeof out);
    draw_permutation(order, LENGTH);
    memcpy(want, out, sizeof out);
    for (size_t i = 0; i < ROWS; i++)
        memcpy(want + 3 + (size_t)order[LENGTH - 1 - 2 * i] * WIDTH * SIZE, in + 1 + i * WIDTH * SIZE,
               (size_t)WIDTH * SIZE);

    scand_job job = {.kind = SCAND_COPY,
                     .rank = 2,
                     .extents = {ROWS, WIDTH},
                     .record_size = SIZE,
                     .engine = test_engine(),
                     .in = scand_array_at(in + 1, 0),
                     .out = scand_array_at(out + 3, 0),
                     .out_length = LENGTH,
                     .out_index = strided(&order[LENGTH - 1], SCAND_I32, STRIDE(-8))};
    scand_error err;
    REQUIRE_OK(scand_run(client, &job, NULL, &err), err);
    CHECK(memcmp(out, want, sizeof out) == 0, "the output is wrong");

    test_random_bytes(in, sizeof in);
    order[LENGTH - 1 - 2 * 17] = -123;
    scand_run(client, &job, NULL, &err);
    CHECK_ERROR(err, SCAND_ERR_INVALID, "out_index[17] is -123");
    CHECK(memcmp(out, want, sizeof out) == 0, "a job that failed was copied back");
}

/* `count` integers of poison, and then memory that faults. */
static int32_t *ints_before_a_hole(size_t count)
{
    enum { HALF = 1 << 16 };
    char *memory = mmap(NULL, (size_t)2 * HALF, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(memory != MAP_FAILED && mprotect(memory, HALF, PROT_READ | PROT_WRITE) == 0);
    return (int32_t *)memset(memory, 0x5a, HALF) + HALF / sizeof(int32_t) - count;
}

TEST(a_select_touches_no_more_of_its_outputs_than_it_writes)
{
    int32_t in[COUNT], positions[2 * COUNT];
    uint8_t mask[COUNT];
    int64_t kept_count = -1;
    scand_client *client = connect_for_copies();
    test_random_bytes(in, sizeof in);
    memset(positions, 0x5a, sizeof positions);
    size_t kept = draw_mask(mask, COUNT);
    int32_t *out = ints_before_a_hole(kept), *others = ints_before_a_hole(COUNT - kept);
    scand_job job = {.kind = SCAND_SELECT,
                     .extents = {COUNT},
                     .room = COUNT,
                     .others_room = COUNT,
                     .engine = test_engine(),
                     .in = scand_array_of(in),
                     .mask = scand_array_of(mask),
                     .out = scand_array_of(out),
                     .others = scand_array_of(others),
                     .positions = strided(&positions[2 * COUNT - 1], SCAND_I32, STRIDE(-8)),
                     .kept_count = scand_array_of(&kept_count)};
    scand_result result;
    REQUIRE_OK(scand_run(client, &job, &result, NULL), result.error);
    REQUIRE(result.segments == kept && kept_count == (int64_t)kept);

    size_t wrong = 0;
    for (size_t i = 0, k = 0; i < COUNT; i++) {
        wrong += mask[i] ? out[k] != in[i] || positions[2 * (COUNT - k) - 1] != (int32_t)i
                         : others[i - k] != in[i];
        wrong += positions[2 * i] != POISON || (i >= kept && positions[2 * (COUNT - i) - 1] != POISON);
        k += mask[i] != 0;
    }
    CHECK(wrong == 0, "%zu elements are wrong", wrong);
}

TEST(a_select_with_too_little_room_gives_the_number_kept_and_other_failures_give_none)
{
    int32_t in[COUNT] = {0}, out[COUNT], kept_count = -1;
    uint8_t mask[COUNT];
    scand_client *client = connect_for_copies();
    size_t kept = draw_mask(mask, COUNT);
    memset(out, 0x5a, sizeof out);
    scand_job job = {.kind = SCAND_SELECT,
                     .extents = {COUNT},
                     .room = kept - 1,
                     .engine = test_engine(),
                     .in = scand_array_of(in),
                     .mask = scand_array_of(mask),
                     .out = scand_array_of(out),
                     .kept_count = scand_array_of(&kept_count)};
    scand_result result;
    REQUIRE(scand_run(client, &job, &result, NULL) < 0);
    CHECK(result.segments == kept && kept_count == (int32_t)kept && out[kept - 1] == POISON, "%d of %zu: %s",
          kept_count, kept, result.error.message);

    kept_count = -1;
    job.flags = SCAND_LINKED;
    REQUIRE(scand_run(client, &job, NULL, NULL) == SCAND_ERR_CANCELLED && kept_count == -1);
}

enum { LONG = STAGING_CHUNK_BYTES / sizeof(int32_t) * 2 + 77 };
static int32_t long_in[LONG], long_out[LONG + 1];

TEST(a_copy_in_chunks_converts_moves_records_and_counts_positions_on)
{
    static double wide[LONG];
    scand_error err;
    scand_client *client = connect_for_copies();
    test_random_bytes(long_in, sizeof long_in);
    memset(wide, 0xff, sizeof wide);
    memset(long_out, 0x5a, sizeof long_out);
    scand_job job = {.kind = SCAND_COPY,
                     .in = scand_array_of(long_in),
                     .out = scand_array_of(wide),
                     .extents = {LONG},
                     .engine = test_engine()};
    REQUIRE_OK(scand_run(client, &job, NULL, &err), err);
    job.op = op_from(client, "int load(int x, long i) { return x ^ (int)i; }");
    job.out = scand_array_of(long_out);
    job.first_index = 5;
    REQUIRE_OK(scand_run(client, &job, NULL, &err), err);
    size_t wrong = 0;
    for (int32_t i = 0; i < LONG; i++)
        wrong += wide[i] != long_in[i] || long_out[i] != (long_in[i] ^ (i + 5));
    CHECK(wrong == 0, "%zu elements are wrong", wrong);

    job = (scand_job){.kind = SCAND_COPY,
                      .in = scand_array_at(long_in, 0),
                      .out = scand_array_at((char *)long_out + 1, 0),
                      .extents = {sizeof long_in / 11},
                      .record_size = 11,
                      .engine = test_engine()};
    REQUIRE_OK(scand_run(client, &job, NULL, &err), err);
    CHECK(memcmp((char *)long_out + 1, long_in, job.extents[0] * 11) == 0, "the records are wrong");
}

TEST(a_long_scan_with_an_index_is_not_cut_into_chunks)
{
    static int32_t order[LONG];
    scand_error err;
    scand_client *client = connect_for_copies();
    test_random_bytes(long_in, sizeof long_in);
    draw_permutation(order, LONG);
    for (int scatters = 0; scatters < 2; scatters++) {
        memset(long_out, 0x5a, sizeof long_out);
        scand_job job = sum_job(0, long_in, long_out, LONG);
        *(scatters ? &job.out_index : &job.in_index) = scand_array_of(order);
        *(scatters ? &job.out_length : &job.in_length) = LONG;
        REQUIRE_OK(scand_run(client, &job, NULL, &err), err);
        size_t wrong = 0;
        for (uint32_t i = 0, sum = 0; i < LONG; i++) {
            sum += (uint32_t)long_in[scatters ? i : (uint32_t)order[i]];
            wrong += (uint32_t)long_out[scatters ? (uint32_t)order[i] : i] != sum;
        }
        CHECK(wrong == 0, "%zu sums are wrong", wrong);
    }
}

TEST(a_job_in_pieces_is_refused_whatever_moves_elements)
{
    const scand_array some = scand_array_of(long_in);
    const scand_field_array list = {.array = some};
    const struct {
        scand_job job;
        const char *words;
    } cases[] = {
        {{.kind = SCAND_SELECT}, "kind is 3"},
        {{.kind = SCAND_REPEAT}, "kind is 4"},
        {{.in_index = some, .in_length = 1}, "in_index: it takes none"},
        {{.out_index = some, .out_length = 1}, "out_index: it takes none"},
        {{.in_length = 1}, "in_length: it takes none"},
        {{.out_length = 1}, "out_length: it takes none"},
        {{.in_fields = &list, .in_field_count = 1}, "in_fields: it takes none"},
        {{.out_fields = &list, .out_field_count = 1}, "out_fields: it takes none"},
        {{.record_size = 1}, "record_size: it takes none"},
        {{.mask = some}, "mask: it takes none"},
        {{.others = some}, "others: it takes none"},
        {{.positions = some}, "positions: it takes none"},
        {{.kept_count = some}, "kept_count: it takes none"},
        {{.room = 1}, "room: it takes none"},
        {{.others_room = 1}, "others_room: it takes none"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        scand_error err = {0};
        job_check_divisible(&cases[i].job, "it", &err);
        CHECK_ERROR(err, SCAND_ERR_INVALID, cases[i].words);
    }
}

/* ---- The one-line calls ---- */

struct particle {
    float place[3];
    uint32_t id;
    int16_t charge, spin;
};

static struct particle given[COUNT], got[3 * COUNT], wanted[3 * COUNT];

static void start_afresh(void)
{
    test_random_bytes(given, sizeof given);
    test_random_bytes(got, sizeof got);
    memcpy(wanted, got, sizeof got);
}

static void check_got(const char *call, bool has_succeeded, const scand_error *err)
{
    CHECK(has_succeeded, "%s: %s", call, err->message);
    CHECK(memcmp((const char *)got, (const char *)wanted, sizeof got) == 0, "%s wrote the wrong bytes", call);
}

static void check_compress(void)
{
    scand_error err = {0};
    uint8_t mask[COUNT];
    int64_t kept = (int64_t)draw_mask(mask, COUNT);
    start_afresh();
    for (size_t i = 0, k = 0; i < COUNT; i++)
        if (mask[i])
            memcpy(&wanted[k++], &given[i], sizeof *given);
    check_got("compress", scand_compress(given, COUNT, mask, got, COUNT_OF(got), &err) == kept, &err);
    check_got("compress", scand_compress(given, COUNT, mask, got, (uint64_t)kept, &err) == kept, &err);
    check_got("compress", scand_compress(given, COUNT, mask, got, (uint64_t)kept - 1, &err) < 0, &err);

    memcpy(got, given, sizeof given);
    memcpy(&wanted[kept], &given[kept], (size_t)(COUNT - kept) * sizeof *given);
    check_got("compress in place", scand_compress(got, COUNT, mask, got, COUNT, &err) == kept, &err);
}

static void check_gather_and_scatter(void)
{
    scand_error err = {0};
    int32_t order[COUNT_OF(got)];
    uint64_t index[2 * COUNT];
    start_afresh();
    for (size_t i = 0; i < COUNT_OF(index); i++)
        memcpy(&wanted[i], &given[index[i] = test_random_below(COUNT)], sizeof *given);
    check_got("gather", scand_gather(given, COUNT, index, got, COUNT_OF(index), &err) == 0, &err);

    start_afresh();
    draw_permutation(order, COUNT_OF(order));
    for (size_t i = 0; i < COUNT; i++)
        memcpy(&wanted[order[i]], &given[i], sizeof *given);
    check_got("scatter", scand_scatter(given, COUNT, order, got, COUNT_OF(got), &err) == 0, &err);

    index[9] = COUNT;
    scand_gather(given, COUNT, index, got, COUNT_OF(index), &err);
    CHECK_ERROR(err, SCAND_ERR_INVALID, "in_index[9] is 1000");
    scand_gather(given, COUNT, (short[]){0}, got, 1, &err);
    CHECK_ERROR(err, SCAND_ERR_INVALID, "in_index.type is i16");
    scand_gather_array(NULL, given, COUNT, index, SCAND_U64, got, 1, 0, &err);
    CHECK_ERROR(err, SCAND_ERR_INVALID, "size is 0");
}

static void check_repeat(void)
{
    scand_error err = {0};
    unsigned offsets[COUNT + 1] = {0};
    start_afresh();
    for (size_t i = 0; i < COUNT; i++) {
        offsets[i + 1] = offsets[i] + (unsigned)test_random_below(4);
        for (size_t k = offsets[i]; k < offsets[i + 1]; k++)
            memcpy(&wanted[k], &given[i], sizeof *given);
    }
    check_got("repeat", scand_repeat(given, COUNT, offsets, got, offsets[COUNT], &err) == 0, &err);
    scand_repeat(given, COUNT, offsets, got, offsets[COUNT] + 1, &err);
    CHECK_ERROR(err, SCAND_ERR_INVALID, "offsets");
}

TEST(the_one_line_moves_take_their_types_and_sizes_from_the_pointers)
{
    if (test_is_simulated())
        test_skip("its kernels take long to compile, and the copies are the library's work");
    const char *socket = daemon_shared()->socket;
    pid_t child = child_fork();
    if (child == 0) {
        setenv("SCAND_SOCKET", socket, 1);
        check_compress();
        check_gather_and_scatter();
        check_repeat();
        child_exit();
    }
    child_join(child);
}
