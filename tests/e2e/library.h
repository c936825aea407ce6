/* What the tests of libscand share. */
#ifndef SCAND_TEST_LIBRARY_H
#define SCAND_TEST_LIBRARY_H

#include <CUnit/TestRun.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/lib/connection/client.h"
#include "common/util.h"
#include "tests/support/daemon.h"
#include "tests/support/test.h"

static inline bool is_readable(int fd, int timeout_ms)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_ms) == 1;
}

static inline scand_client *connect_for_copies(void)
{
    if (test_is_simulated())
        test_skip("its kernels take long to compile, and the copies are the library's work");
    return daemon_connect(daemon_shared());
}

/* Random numbers in a host buffer, which goes with its client. They serve as poison too. */
static inline int32_t *random_ints(scand_client *client, size_t count)
{
    scand_error err;
    int32_t *x = scand_alloc(client, count * sizeof *x, &err);
    REQUIRE_OK(x ? 0 : -1, err);
    test_random_bytes(x, count * sizeof *x);
    return x;
}

static inline scand_job sum_job(uint64_t tag, const int32_t *x, int32_t *y, size_t count)
{
    return (scand_job){.tag = tag,
                       .in = scand_array_at(x, SCAND_I32),
                       .out = scand_array_at(y, SCAND_I32),
                       .extents = {count},
                       .engine = test_engine()};
}

static inline bool is_running_sum(const int32_t *x, const int32_t *y, size_t count)
{
    uint32_t sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += (uint32_t)x[i];
        if ((uint32_t)y[i] != sum)
            return false;
    }
    return true;
}

static inline uint64_t ms_since(uint64_t start_ns)
{
    return (now_ns() - start_ns) / 1000000;
}

/* Until SIGCONT. */
static inline void daemon_freeze(const struct daemon *daemon)
{
    kill(daemon->pid, SIGSTOP);
    waitpid(daemon->pid, NULL, WUNTRACED);
}

/* Submits long jobs, which will fail, until a frozen daemon's ring has no room for the last. Returns how
 * many. */
static inline int fill_ring(scand_client *client, uint64_t tag)
{
    scand_job job = {.tag = tag, .rank = SCAND_MAX_RANK};
    for (size_t i = 0; i < SCAND_MAX_RANK; i++)
        job.extents[i] = UINT64_MAX;
    job.first_index = job.segment_length = job.segment_count = job.in_length = job.out_length = INT64_MAX;
    job.room = job.others_room = job.record_size = INT64_MAX;
    int count = 0;
    while (!client->channel.is_full && scand_submit(client, &job, 1, NULL) == 1)
        count++;
    CHECK(client->channel.is_full, "the ring has room after %d jobs", count);
    return count;
}

/* A child ends with child_exit, and its parent calls child_join. */
static inline pid_t child_fork(void)
{
    pid_t pid = fork();
    REQUIRE(pid >= 0);
    if (pid == 0)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    return pid;
}

static inline _Noreturn void child_exit(void)
{
    _exit(CU_get_number_of_failures() > 0);
}

static inline void child_join(pid_t pid)
{
    int status = -1;
    waitpid(pid, &status, 0);
    CHECK(status == 0, "the child ended with status %#x", (unsigned)status);
}

#endif
