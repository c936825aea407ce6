/* scand_run and the one-line calls, on shared and on ordinary memory. */
#include <math.h>
#include <pthread.h>

#include "client/lib/blocking/staging.h"
#include "common/copy.h"
#include "tests/e2e/library.h"

#define CHUNK ((size_t)STAGING_CHUNK_BYTES / sizeof(int32_t))
#define SMALL_CHUNK ((size_t)STAGING_SMALL_CHUNK_BYTES / sizeof(int32_t))
#define MOST ((PIPELINE_MAX_HELPERS * STAGING_CHUNKS_PER_HELPER + PIPELINE_MAX_DEPTH) * CHUNK + 3)

/* Ordinary memory. */
static int32_t own_in[MOST + 1], own_out[MOST + 1];
static int64_t own_positions[2 * CHUNK];

/* Enough to go round the ring with every helper, where the engine is quick. */
static size_t longest(void)
{
    return test_is_simulated() ? CHUNK + 3 : MOST;
}

static void check_scan(scand_client *client, const int32_t *x, int32_t *in, int32_t *out, size_t count)
{
    scand_error err;
    memset(out, 0x5a, (count + 1) * sizeof *out);
    memcpy(in, x, count * sizeof *x);
    REQUIRE_OK(scand_scan_array(client, NULL, in, SCAND_I32, out, SCAND_I32, count, &err), err);
    CHECK(is_running_sum(x, out, count), "wrong sums of %zu elements", count);
    CHECK(out[count] == 0x5a5a5a5a, "a scan of %zu elements wrote past them", count);
    CHECK(in == out || memcmp(in, x, count * sizeof *x) == 0, "the input of %zu elements changed", count);
}

TEST(a_scan_is_right_around_the_chunks_edges_whichever_side_is_staged)
{
    scand_client *client = daemon_connect(daemon_shared());
    int32_t *x = random_ints(client, longest());
    int32_t *shared_in = random_ints(client, longest() + 2) + 1,
            *shared_out = random_ints(client, longest() + 1);
    int32_t *pairs[][2] = {{own_in, own_out},    {own_in, own_in},        {own_in, shared_out},
                           {shared_in, own_out}, {shared_in, shared_out}, {shared_in, shared_in}};
    size_t counts[] = {0,
                       1,
                       65,
                       CHUNK - 1,
                       CHUNK,
                       CHUNK + 1,
                       3 * SMALL_CHUNK,
                       3 * SMALL_CHUNK + 1,
                       PIPELINE_MAX_DEPTH * CHUNK + 1,
                       MOST};
    for (size_t i = 0; i < COUNT_OF(counts) && counts[i] <= longest(); i++)
        for (size_t k = 0; k < COUNT_OF(pairs); k++)
            check_scan(client, x, pairs[k][0], pairs[k][1], counts[i]);
}

TEST(a_reduce_is_right_around_the_chunks_edges)
{
    scand_error err;
    scand_client *client = daemon_connect(daemon_shared());
    int32_t *shared = random_ints(client, longest()), *shared_out = random_ints(client, 2);
    memcpy(own_in, shared, longest() * sizeof *shared);
    size_t counts[] = {0, 1, CHUNK, CHUNK + 1, longest()};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        uint32_t sum = 0;
        for (size_t k = 0; k < counts[i]; k++)
            sum += (uint32_t)shared[k];
        for (int sides = 0; sides < 4; sides++) {
            int32_t *in = sides & 1 ? shared : own_in, *out = sides & 2 ? shared_out : own_out;
            out[0] = out[1] = -1;
            REQUIRE_OK(scand_reduce_array(client, SCAND_SUM, in, SCAND_I32, out, 0, counts[i], &err), err);
            CHECK((uint32_t)out[0] == sum && out[1] == -1, "%zu elements, sides %d", counts[i], sides);
        }
    }
}

TEST(argmax_counts_on_across_chunks)
{
    scand_error err;
    scand_client *client = daemon_connect(daemon_shared());
    size_t count = test_is_simulated() ? CHUNK + 100 : COUNT_OF(own_positions);
    for (size_t i = 0; i < count; i++)
        own_in[i] = (int32_t)(i / 64 + test_random_below(50)); /* rising, with ties */
    memset(own_positions, 0x5a, sizeof own_positions);
    int64_t best = 0, reduced = -2;
    REQUIRE_OK(scand_scan_array(client, SCAND_ARGMAX, own_in, SCAND_I32, own_positions, 0, count, &err), err);
    REQUIRE_OK(scand_reduce_array(client, SCAND_ARGMAX, own_in, SCAND_I32, &reduced, 0, count, &err), err);
    size_t wrong = 0;
    for (size_t i = 0; i < count; i++) {
        best = own_in[i] > own_in[best] ? (int64_t)i : best;
        wrong += own_positions[i] != best;
    }
    CHECK(wrong == 0 && reduced == best, "%zu wrong positions; reduced to %lld", wrong, (long long)reduced);
}

TEST(a_float_sum_is_not_rounded_between_chunks)
{
    static float x[CHUNK + 1];
    scand_error err;
    x[0] = 0x1p24F;
    x[1] = x[CHUNK] = 1; /* an f32 carry would lose both */
    float sum = 0;
    scand_client *client = daemon_connect(daemon_shared());
    REQUIRE_OK(scand_reduce_array(client, NULL, x, SCAND_F32, &sum, 0, COUNT_OF(x), &err), err);
    CHECK(sum == 0x1p24F + 2, "the sum is %.1f", sum);
}

TEST(cumsum_takes_its_types_from_the_pointers)
{
    REQUIRE(SCAND_TYPE_OF((const unsigned short *)0) == SCAND_U16 && SCAND_TYPE_OF((bool *)0) == SCAND_BOOL);
    REQUIRE(SCAND_TYPE_OF((long long *)0) == SCAND_I64 && SCAND_TYPE_OF((double *)0) == SCAND_F64);
    const char *socket = daemon_shared()->socket;
    pid_t child = child_fork();
    if (child == 0) {
        static char mask[CHUNK + 7];
        for (size_t i = 0; i < sizeof mask; i++)
            own_in[i] = mask[i] = (char)test_random_below(2);
        memset(own_out, 0x5a, sizeof own_out);
        setenv("SCAND_SOCKET", socket, 1);
        scand_error err;
        CHECK(scand_cumsum(mask, own_out, sizeof mask, &err) == 0, "%s", err.message);
        CHECK(is_running_sum(own_in, own_out, sizeof mask), "a mask of char counts wrongly into int");
        child_exit();
    }
    child_join(child);
}

TEST(another_clients_buffer_is_ordinary_memory)
{
    scand_client *client = daemon_connect(daemon_shared()), *other = daemon_connect(daemon_shared());
    check_scan(client, random_ints(client, 99), random_ints(other, 99), random_ints(other, 100), 99);
}

TEST(a_bad_one_line_call_is_refused_before_it_writes)
{
    scand_error err;
    scand_client *client = daemon_connect(daemon_shared());
    int32_t *shared = random_ints(client, CHUNK + 1);
    memset(own_in, 1, (CHUNK + 3) * sizeof *own_in);
    const struct {
        const void *in;
        void *out;
        uint32_t in_type, out_type;
        uint64_t count;
        const char *words;
    } cases[] = {
        {own_in + CHUNK + 1, own_in, SCAND_I32, SCAND_I32, CHUNK + 2, "overlaps"},
        {own_in, own_in + 1, SCAND_I32, SCAND_I32, 2, "overlaps"},
        {own_in, own_in, SCAND_I32, SCAND_I64, 2, "overlaps"},
        {shared, shared + 1, SCAND_I32, SCAND_I32, 2, "overlaps"},
        {shared, own_in, SCAND_I32, SCAND_I32, CHUNK + 2, "outside its buffer"},
        {own_out, own_in, SCAND_I32, SCAND_I32, UINT64_MAX / 4 + 2, "overflows 64 bits"},
        {NULL, own_in, SCAND_I32, SCAND_I32, 1, "in is NULL"},
        {own_out, own_in, 99, SCAND_I32, 1, "no type 99"},
        {(char *)shared + 1, own_in, SCAND_I32, SCAND_I64, CHUNK, "align"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        REQUIRE(scand_scan_array(client, NULL, cases[i].in, cases[i].in_type, cases[i].out, cases[i].out_type,
                                 cases[i].count, &err) == SCAND_ERR_INVALID);
        CHECK_ERROR(err, SCAND_ERR_INVALID, cases[i].words);
        REQUIRE(own_in[0] == 0x01010101 && own_in[1] == 0x01010101);
    }
    REQUIRE(scand_reduce_array(client, NULL, own_in, SCAND_I32, own_in + 3, 0, 4, &err) == SCAND_ERR_INVALID);
    REQUIRE_OK(scand_scan_array(client, NULL, NULL, SCAND_I32, NULL, 0, 0, &err), err);
    check_scan(client, shared, own_in, own_out, 10);
}

/* The daemon is frozen, so the library alone can have found each fault. */
TEST(a_staged_job_gets_the_daemons_checks_before_anything_is_copied)
{
    struct daemon *daemon = daemon_start(NULL);
    scand_client *client = daemon_connect(daemon);
    scand_array spare = scand_array_of(own_positions), within = scand_array_at(own_positions + 1, 0);
    const struct {
        scand_job job;
        const char *words;
    } cases[] = {
        {{.axis = 1}, "no axis 1"},
        {{.heads = spare, .keys = spare}, "heads and keys: a job's lines are cut in one way"},
        {{.offsets = scand_array_at(own_positions, SCAND_F64)}, "offsets.type is f64"},
        {{.kind = SCAND_REDUCE, .totals = spare}, "totals: a reduce takes none"},
        {{.totals = spare}, "is not the output's type"},
        {{.keys = scand_array_of(own_out)}, "overlaps keys"},
        {{.carries = spare, .carry_count = 1, .carry_out = within}, "overlaps carries"},
    };
    daemon_freeze(daemon);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        scand_error err = {0};
        scand_job job = cases[i].job;
        job.in = scand_array_of(own_in);
        job.out = scand_array_of(own_out);
        job.extents[0] = 4;
        scand_run(client, &job, NULL, &err);
        CHECK_ERROR(err, SCAND_ERR_INVALID, cases[i].words);
    }
    kill(daemon->pid, SIGCONT);
}

TEST(a_job_on_any_memory_takes_its_flags_init_and_carries_across_chunks)
{
    if (test_is_simulated())
        test_skip("its chunks take long, and are the library's work");
    scand_error err;
    scand_client *client = daemon_connect(daemon_shared());
    size_t count = 3 * CHUNK + 3;
    int32_t total = -1, init = 77;
    scand_carry carry = {0};
    test_random_bytes(own_in, count * sizeof *own_in);
    scand_job job = {.flags = SCAND_EXCLUSIVE | SCAND_REVERSE,
                     .in = scand_array_of(own_in),
                     .out = scand_array_of(own_out),
                     .extents = {count},
                     .init = &init,
                     .totals = scand_array_of(&total),
                     .carry_count = 1};
    job.carries = job.carry_out = scand_array_at(&carry, 0);

    uint32_t sum = 0;
    for (int round = 0; round < 2; round++) {
        memset(own_out, 0x5a, count * sizeof *own_out);
        REQUIRE_OK(scand_run(client, &job, NULL, &err), err);
        size_t wrong = 0;
        sum += (uint32_t)init;
        for (size_t i = count; i-- > 0; sum += (uint32_t)own_in[i])
            wrong += (uint32_t)own_out[i] != sum;
        CHECK(wrong == 0 && (uint32_t)total == sum, "%zu results are wrong in round %d", wrong, round);
    }
}

/* Of unsigned integers, in the machine's order of bytes, which is little-endian. */
static size_t count_wrong_sums(const scand_job *job, const uint8_t *in, const uint8_t *out)
{
    size_t in_size = scand_type_size(job->in.type), out_size = scand_type_size(job->out.type), wrong = 0;
    uint64_t sum = 0;
    for (size_t step = 0, count = job->extents[0]; step < count; step++) {
        size_t i = job->flags & SCAND_REVERSE ? count - 1 - step : step;
        uint64_t x = 0;
        memcpy(&x, in + i * in_size, in_size);
        sum += x;
        wrong += memcmp(&sum, out + i * out_size, out_size) != 0;
    }
    return wrong;
}

TEST(a_scan_too_long_for_the_cache_may_widen_narrow_or_go_backwards)
{
    static const uint32_t cases[][3] = {{SCAND_U8, SCAND_U64, 0},
                                        {SCAND_U64, SCAND_U32, 0},
                                        {SCAND_U32, SCAND_U64, SCAND_REVERSE},
                                        {SCAND_U64, SCAND_U64, SCAND_REVERSE}};
    static uint64_t out[LEAST_BYTES_TO_BYPASS_CACHE / sizeof(uint64_t) + 77], in[2 * COUNT_OF(out)];
    if (test_is_simulated())
        test_skip("its chunks take long, and are the library's work");
    scand_client *client = daemon_connect(daemon_shared());
    test_random_bytes(in, sizeof in);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        size_t out_size = scand_type_size(cases[i][1]), count = (sizeof out - sizeof *out) / out_size;
        scand_job job = {.flags = cases[i][2],
                         .in = scand_array_at(in, cases[i][0]),
                         .out = scand_array_at(out, cases[i][1]),
                         .extents = {count}};
        scand_error err;
        memset(out, 0x5a, sizeof out);
        REQUIRE_OK(scand_run(client, &job, NULL, &err), err);
        CHECK(count_wrong_sums(&job, (uint8_t *)in, (uint8_t *)out) == 0, "case %zu is wrong", i);
        CHECK(out[COUNT_OF(out) - 1] == 0x5a5a5a5a5a5a5a5a, "case %zu wrote too far", i);
    }
}

TEST(a_job_in_chunks_may_leave_its_carry_on_the_device)
{
    scand_error err;
    scand_client *client =
        daemon_connect(daemon_start("--engine", test_engine() == SCAND_ENGINE_CPU ? "cpu" : "auto", NULL));
    scand_array carry = {0};
    REQUIRE_OK(scand_buffer_create(client, SCAND_DEVICE, sizeof(scand_carry), &carry.buffer, &err), err);
    int32_t total = -1;
    for (size_t i = 0; i <= CHUNK; i++)
        own_in[i] = 3;
    scand_job job = {.kind = SCAND_REDUCE,
                     .in = scand_array_of(own_in),
                     .out = scand_array_of(&total),
                     .extents = {CHUNK + 1},
                     .carry_out = carry};
    REQUIRE_OK(scand_run(client, &job, NULL, &err), err);
    job.extents[0] = job.carry_count = 1;
    job.carries = carry;
    REQUIRE_OK(scand_run(client, &job, NULL, &err), err);
    CHECK(total == 3 * (CHUNK + 2), "the total is %d", total);
}

TEST(a_copy_job_takes_ordinary_memory_to_the_device_and_back)
{
    scand_error err;
    scand_client *client = daemon_connect(daemon_shared());
    scand_array device = {.type = SCAND_I32};
    REQUIRE_OK(scand_buffer_create(client, SCAND_DEVICE, sizeof own_in, &device.buffer, &err), err);
    size_t counts[] = {1, CHUNK, longest()};
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        size_t size = counts[i] * sizeof *own_in;
        test_random_bytes(own_in, size);
        memset(own_out, 0x5a, size + sizeof *own_out);
        scand_job up = {
            .kind = SCAND_COPY, .in = scand_array_of(own_in), .out = device, .extents = {counts[i]}};
        scand_job down = {
            .kind = SCAND_COPY, .in = device, .out = scand_array_of(own_out), .extents = {counts[i]}};
        REQUIRE_OK(scand_run(client, &up, NULL, &err), err);
        REQUIRE_OK(scand_run(client, &down, NULL, &err), err);
        CHECK(memcmp(own_in, own_out, size) == 0 && own_out[counts[i]] == 0x5a5a5a5a, "%zu elements",
              counts[i]);
    }
}

TEST(a_job_that_the_library_refuses_cancels_the_one_linked_to_it)
{
    scand_error err;
    scand_client *client = daemon_connect(daemon_shared());
    scand_job good = sum_job(1, own_in, own_out, 4), overlapping = sum_job(2, own_in, own_in + 1, 4);
    good.flags = SCAND_LINKED;
    REQUIRE_OK(scand_run(client, &good, NULL, &err), err);
    REQUIRE(scand_run(client, &overlapping, NULL, &err) == SCAND_ERR_INVALID);
    own_out[0] = own_in[0] + 1;
    REQUIRE(scand_run(client, &good, NULL, &err) == SCAND_ERR_CANCELLED && own_out[0] != own_in[0]);
}

struct runner {
    scand_client *client;
    scand_job job;
    int status;
};

static void *run_job(void *argument)
{
    struct runner *runner = argument;
    runner->status = scand_run(runner->client, &runner->job, NULL, NULL);
    return NULL;
}

/* The daemon is frozen, so each run waits for a buffer to copy into, or with its first chunks in flight. */
TEST(a_run_is_cancelled_as_one_job_even_while_it_copies)
{
    struct daemon *daemon = daemon_start(NULL);
    size_t counts[] = {100, MOST, MOST};
    scand_client *client = daemon_connect(daemon);
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        struct runner runner = {client, .job = sum_job(9, own_in, own_out, counts[i])};
        own_out[counts[i] - 1] = own_in[0] = -7;
        pthread_t thread;
        daemon_freeze(daemon);
        REQUIRE(pthread_create(&thread, NULL, run_job, &runner) == 0);
        usleep(50000);
        int found = 0;
        for (uint64_t start = now_ns(); found == 0 && ms_since(start) < 5000;)
            found = scand_cancel(client, 9, NULL);
        kill(daemon->pid, SIGCONT);
        pthread_join(thread, NULL);
        CHECK(found == 1 && runner.status == SCAND_ERR_CANCELLED && own_out[counts[i] - 1] == -7,
              "run %zu: found %d, status %d", i, found, runner.status);

        scand_job linked = sum_job(1, own_in, own_out, 4);
        linked.flags = SCAND_LINKED;
        REQUIRE(scand_run(client, &linked, NULL, NULL) == SCAND_ERR_CANCELLED);
        REQUIRE(scand_cancel(client, 9, NULL) == 0);
    }
}

TEST(kept_buffers_make_way_for_a_new_one)
{
    scand_error err;
    scand_client *client = daemon_connect(daemon_start("--client-map-limit", "16M", NULL));
    for (int i = 0; i < 20; i++) {
        scand_buffer *spare;
        REQUIRE_OK(scand_buffer_borrow(client, 10 * MIB, &spare, &err), err);
        scand_buffer_return(spare);
        REQUIRE_OK(scand_buffer_create(client, SCAND_HOST, 10 * MIB, &spare, &err), err);
        scand_buffer_destroy(spare);
    }
}

TEST(a_misspelt_operator_a_misplaced_constant_or_too_low_a_rank_is_refused)
{
    scand_client *client = daemon_connect(daemon_shared());
    REQUIRE(!scand_op_name(scand_op_named("maximum")) && strcmp(scand_op_name(SCAND_MAX), "max") == 0);
    const struct {
        scand_job job;
        const char *words;
    } cases[] = {
        {{.op = scand_op_named("maximum")}, "no built-in operator"},
        {{.op = scand_op_named(NULL)}, "no built-in operator"},
        {{.flags = SCAND_REDUCE}, "flag"},
        {{.flags = SCAND_ENGINE_GPU}, "flag"},
        {{.kind = SCAND_EXCLUSIVE}, "kind"},
        {{.engine = SCAND_DEVICE}, "engine"},
        {{.rank = 1, .extents[1] = 2}, "rank is 1, but extents[1] is set"},
        {{.extents[7] = 2}, "rank is 0, but extents[7] is set"},
    };
    int32_t *shared = random_ints(client, 4);
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        scand_error err = {0};
        scand_job job = cases[i / 2].job;
        job.in = job.out = scand_array_of(i % 2 ? shared : own_in);
        job.extents[0] = 4;
        scand_run(client, &job, NULL, &err);
        CHECK_ERROR(err, SCAND_ERR_INVALID, cases[i / 2].words);
    }
}

TEST(a_returned_buffer_is_lent_again_if_it_is_large_enough)
{
    scand_error err;
    scand_client *client = daemon_connect(daemon_shared());
    scand_buffer *first, *second, *again, *large;
    REQUIRE_OK(scand_buffer_borrow(client, 100, &first, &err), err);
    REQUIRE_OK(scand_buffer_borrow(client, 100, &second, &err), err);
    *(char *)scand_buffer_data(first) = 7;
    scand_buffer_return(first);
    REQUIRE_OK(scand_buffer_borrow(client, 200, &again, &err), err);
    CHECK(second != again && *(char *)scand_buffer_data(again) == 7, "it was not kept");
    scand_buffer_return(again);
    REQUIRE_OK(scand_buffer_borrow(client, 13 * MIB, &large, &err), err);
    CHECK(scand_buffer_size(large) >= 13 * MIB, "it is too small");
    scand_buffer_return(second);
    scand_buffer_return(large);
    REQUIRE_OK(scand_buffer_borrow(client, 100, &again, &err), err);
    CHECK(again == second, "a small borrower took the large buffer");
    CHECK(scand_buffer_borrow(client, UINT64_MAX, &large, &err) == SCAND_ERR_NO_MEMORY, "%s", err.message);
}

TEST(a_running_sum_keeps_the_sign_of_a_leading_zero)
{
    double x[] = {-0.0, -0.0, 0.0, 3, -3}, want[] = {-0.0, -0.0, 0.0, 3, 0.0}, y[] = {7, 7, 7, 7, 7};
    scand_job job = {
        .in = scand_array_of(x), .out = scand_array_of(y), .extents = {COUNT_OF(x)}, .engine = test_engine()};
    REQUIRE(scand_run(daemon_connect(daemon_shared()), &job, NULL, NULL) == 0);
    for (size_t i = 0; i < COUNT_OF(x); i++)
        CHECK(y[i] == want[i] && !signbit(y[i]) == !signbit(want[i]), "result %zu is %g", i, y[i]);
}
