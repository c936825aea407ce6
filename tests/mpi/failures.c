/* When one rank fails, or the ranks disagree, all return the same error, and the next call works. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tests/mpi/rig.h"

enum { COUNT = 1000, BYTES = COUNT * sizeof(int64_t) };

#define CHECK_BLAMES(status, err, code, culprit, words) \
    check_blames(__LINE__, status, &(err), code, culprit, words)

static void check_blames(int line, int status, const scand_error *err, int code, int culprit,
                         const char *words)
{
    char prefix[32];
    int length = snprintf(prefix, sizeof prefix, "rank %d: ", culprit);
    if (status != code || err->code != code || strncmp(err->message, prefix, length) != 0 ||
        !strstr(err->message, words))
        test_fail(__FILE__, line, "wanted %d \"%s...%s\", got %d \"%s\"", code, prefix, words, status,
                  status ? err->message : "");
}

static scand_job good_job(void)
{
    static const int64_t init = 5;
    return (scand_job){.in = scand_array_at(memset(shared_memory(BYTES), 0, BYTES), SCAND_I64),
                       .out = scand_array_at(shared_memory(BYTES), SCAND_I64),
                       .extents = {COUNT},
                       .init = &init,
                       .engine = engine};
}

static void check_next_call_works(void)
{
    scand_error err;
    int64_t one = 1, count = 0;
    CHECK_OK(scand_mpi_scan_array(MPI_COMM_WORLD, NULL, NULL, 0, &one, SCAND_I64, &count, 0, 1, NULL, &err),
             err);
    CHECK(count == rank + 1, "the next call gave %d", (int)count);
}

/* The culprit makes that change to a good job. No rank's output may be written. */
#define CHECK_REFUSED(culprit, change, words)                                                                \
    do {                                                                                                     \
        scand_error err;                                                                                     \
        scand_job job = good;                                                                                \
        if (rank == (culprit))                                                                               \
            (change);                                                                                        \
        CHECK_BLAMES(scand_mpi_run(MPI_COMM_WORLD, NULL, &job, NULL, &err), err, SCAND_ERR_INVALID, culprit, \
                     words);                                                                                 \
        CHECK(is_poison(scand_buffer_data(good.out.buffer), BYTES), "the output was written");               \
    } while (0)

TEST(ranks_that_disagree_are_told_on_what)
{
    scand_job good = good_job();
    scand_array spare = scand_array_at(shared_memory(sizeof(scand_carry)), 0);
    const int64_t other_init = 6;
    CHECK_REFUSED(1, job.op = SCAND_MAX, "op is another");
    CHECK_REFUSED(2, job.kind = SCAND_REDUCE, "a reduce here, but a scan on rank 0");
    CHECK_REFUSED(3, job.flags = SCAND_REVERSE, "reverse is given here");
    CHECK_REFUSED(1, job.in.type = SCAND_I32, "the input's type is i32 here, but i64 on rank 0");
    CHECK_REFUSED(2, job.out.type = SCAND_U64, "the output's type is u64");
    CHECK_REFUSED(3, job.acc_type = SCAND_U64, "the accumulator's type is u64 here, but the default");
    CHECK_REFUSED(1, job.first_index = 9, "first_index is 9");
    CHECK_REFUSED(2, job.totals = spare, "totals are asked for here");
    CHECK_REFUSED(3, job.carry_out = spare, "carry_out is given here");
    CHECK_REFUSED(1, job.init = &other_init, "init");
    CHECK_REFUSED(ranks - 1, job.init = NULL, "init");
    check_next_call_works();
}

TEST(a_bad_job_on_one_rank_fails_on_all)
{
    scand_job good = good_job();
    CHECK_REFUSED(0, job.in.type = 99, "no type 99");
    CHECK_REFUSED(1, job.extents[0]++, "in");
    CHECK_REFUSED(2, job.in.buffer = NULL, "no buffer");
    CHECK_REFUSED(3, job.segment_length = 10, "segments");
    CHECK_REFUSED(0, job.axis = 1, "one dimension");
    CHECK_REFUSED(1, job.kind = SCAND_COPY, "a scan or a reduce");
    CHECK_REFUSED(2, job.flags = SCAND_LINKED, "cannot have 0x800");

    scand_error err;
    CHECK_BLAMES(scand_mpi_run(MPI_COMM_WORLD, NULL, rank == 2 ? NULL : &good, NULL, &err), err,
                 SCAND_ERR_INVALID, 2, "job is NULL");
    good.out.offset = rank >= 3 ? sizeof(int64_t) : 0; /* which only the second pass finds */
    CHECK_BLAMES(scand_mpi_run(MPI_COMM_WORLD, NULL, &good, NULL, &err), err, SCAND_ERR_INVALID, 3, "out");
    int64_t one = 1, sum;
    CHECK_BLAMES(scand_mpi_reduce_array(MPI_COMM_WORLD, NULL, NULL, 0, &one, SCAND_I64,
                                        rank == 1 ? NULL : &sum, 0, 1, &err),
                 err, SCAND_ERR_INVALID, 1, "out is NULL");
    check_next_call_works();
}

TEST(users_operators_must_be_the_same_and_have_a_value_to_start_from)
{
    static const char *const sources[] = {"long combine(long a, long b) { return a; }",
                                          "long combine(long a, long b) { return b; }"};
    scand_error err;
    scand_op *ops[2] = {0};
    for (int i = 0; i < 2; i++)
        CHECK_OK(scand_op_create(NULL, "pick.c", sources[i], strlen(sources[i]), &ops[i], &err), err);
    scand_job good = good_job();
    good.op = ops[0];
    CHECK_REFUSED(2, job.op = ops[1], "op is another");
    good.init = NULL;
    good.flags = SCAND_EXCLUSIVE;
    CHECK_REFUSED(0, (void)0, "identity");
    scand_op_destroy(ops[0]);
    scand_op_destroy(ops[1]);
}

/* Connects to a daemon of this rank's own, and ends that. The shell lives as long as the pipe. */
static scand_client *connect_and_lose(void)
{
    char path[64], command[160];
    snprintf(path, sizeof path, "/tmp/scand-mpi-test-%d", getpid());
    snprintf(command, sizeof command, "scanctl run --engine cpu --socket %s -- cat", path);
    FILE *pipe = popen(command, "we");
    scand_client *client = NULL;
    for (int i = 0; pipe && i < 2000 && scand_connect(path, &client, NULL) < 0; i++)
        usleep(10000);
    CHECK(pipe && pclose(pipe) == 0 && client, "cannot run %s", command);
    return client;
}

TEST(a_rank_whose_daemon_is_gone_fails_them_all)
{
    scand_error err;
    scand_client *client = rank == 2 ? connect_and_lose() : NULL;
    int64_t one = 1, *out = own_memory(sizeof *out);
    CHECK_BLAMES(
        scand_mpi_scan_array(MPI_COMM_WORLD, client, NULL, 0, &one, SCAND_I64, out, 0, 1, NULL, &err), err,
        SCAND_ERR_LOST, 2, "lost");
    CHECK(is_poison(out, sizeof *out), "the output was written");
    scand_disconnect(client);
    check_next_call_works();
}

TEST(a_communicator_without_an_order_is_refused)
{
    scand_error err;
    scand_job job = good_job();
    MPI_Comm half, both;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - rank % 2, 0, &both);
    CHECK(scand_mpi_run(both, NULL, &job, NULL, &err) == SCAND_ERR_INVALID &&
              strstr(err.message, "intercomm"),
          "an intercommunicator was taken");
    CHECK(scand_mpi_run(MPI_COMM_NULL, NULL, &job, NULL, NULL) == SCAND_ERR_INVALID,
          "MPI_COMM_NULL was taken");
    MPI_Comm_free(&both);
    MPI_Comm_free(&half);
}

TEST(jobs_and_results_may_be_older_or_newer_than_the_library)
{
    scand_error err;
    struct {
        scand_job job;
        uint64_t newer;
    } longer = {good_job(), rank == 1};
    CHECK_BLAMES(scand_mpi_run_sized(MPI_COMM_WORLD, NULL, &longer.job, sizeof longer, NULL, 0, &err), err,
                 SCAND_ERR_INVALID, 1, "knows only the first");

    longer.newer = 0;
    longer.job.tag = 3;
    longer.job.segment_length = rank % 2; /* past the end of the short job */
    size_t job_size = rank % 2 ? offsetof(scand_job, segment_length) : sizeof longer;
    scand_result *result = own_memory(sizeof *result);
    CHECK_OK(
        scand_mpi_run_sized(MPI_COMM_WORLD, NULL, &longer.job, job_size, result, sizeof result->tag, &err),
        err);
    CHECK(result->tag == 3 && is_poison(&result->segments, sizeof *result - sizeof result->tag),
          "a wrong result");
}
