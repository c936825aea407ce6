/* Clients that die at a chosen moment, churn, or look for what others left behind. */
#include <poll.h>

#include "tests/e2e/patient.h"
#include "tests/e2e/protocol_peer.h"

#define COUNT ((size_t)1000)

/* ---- Dying ---- */

enum progress { CONNECTED, BUFFER_ASKED_FOR, JOB_SENT, RESULT_UNREAD };

static void go_as_far_as(enum progress goal, const struct daemon *daemon, bool freezes_daemon)
{
    scand_client *client = daemon_connect(daemon);
    if (goal == CONNECTED)
        return;
    scand_buffer *device;
    REQUIRE(scand_buffer_create(client, SCAND_DEVICE, MIB, &device, NULL) == 0);
    if (goal == BUFFER_ASKED_FOR)
        return;
    int32_t *x = random_ints(client, COUNT);
    scand_job job = sum_job(0, x, x, COUNT);
    job.out = (scand_array){.buffer = device};
    if (freezes_daemon)
        kill(daemon->pid, SIGSTOP);
    REQUIRE(scand_submit(client, &job, 1, NULL) == 1);
    if (goal == RESULT_UNREAD)
        REQUIRE(poll(&(struct pollfd){scand_fd(client), POLLIN, 0}, 1, 60000) == 1);
}

TEST(a_client_may_be_killed_at_any_stage_of_a_job)
{
    static const struct {
        const char *name;
        enum progress goal;
        const char *driver_call; /* the daemon is held in it while the client dies */
    } stages[] = {
        {"a death on connecting", CONNECTED, NULL},
        {"a death while a buffer is made", BUFFER_ASKED_FOR, "cuMemAllocAsync"},
        {"a death before the job is read", JOB_SENT, NULL},
        {"a death while the job is prepared", JOB_SENT, "cuMemHostRegister"},
        {"a death while the job runs", JOB_SENT, "cuEventQuery"},
        {"a death with the result unread", RESULT_UNREAD, NULL},
    };
    require_simulator();
    struct patient patient = patient_start(NULL);
    struct faults *faults = patient.faults;
    for (size_t i = 0; i < COUNT_OF(stages); i++) {
        const char *call = stages[i].driver_call;
        snprintf(faults->stalled_call, sizeof faults->stalled_call, "%s", call ? call : "");
        faults->has_stalled = false;
        faults->stalls = true;
        pid_t child = child_fork();
        if (child == 0) {
            go_as_far_as(stages[i].goal, patient.daemon, stages[i].goal == JOB_SENT && !call);
            for (raise(call ? 0 : SIGKILL);;)
                pause();
        }
        if (call) {
            CHECK_SOON(faults->has_stalled, "the daemon never called %s", call);
            kill(child, SIGKILL);
        }
        int status;
        CHECK(waitpid(child, &status, 0) == child && WIFSIGNALED(status), "%s failed", stages[i].name);
        kill(patient.daemon->pid, SIGCONT);
        usleep(20000); /* for the daemon to see the death */
        faults->stalls = false;
        patient_check_recovered(&patient, stages[i].name);
    }
    patient_stop(&patient);
}

/* ---- Buffers ---- */

TEST(ten_thousand_buffers_come_and_go)
{
    if (test_engine() != SCAND_ENGINE_GPU)
        test_skip("the simulator's run checks the memory too");
    struct patient patient = patient_start(NULL);
    scand_client *client = daemon_connect(patient.daemon);
    for (int i = 0; i < 10000; i++) {
        scand_buffer *buffer;
        scand_error err;
        uint32_t where = i % 500 == 0 ? SCAND_MAPPABLE : i % 2 ? SCAND_HOST : SCAND_DEVICE;
        REQUIRE_OK(scand_buffer_create(client, where, test_random_below(4096), &buffer, &err), err);
        scand_buffer_destroy(buffer);
    }
    patient.at_rest.descriptors++;    /* the client stays, so its leaving frees nothing */
    patient.at_rest.memfd_mappings++; /* its rings */
    patient_check_recovered(&patient, "10,000 buffers");
    patient_stop(&patient);
}

TEST(a_hugetlb_memfd_is_refused_and_closed)
{
    int fd = memfd_create("huge", MFD_CLOEXEC | MFD_ALLOW_SEALING | MFD_HUGETLB);
    if (fd < 0)
        test_skip("this kernel has no hugetlb memfds");
    REQUIRE(fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0);
    struct patient patient = patient_start(NULL);
    struct peer peer;
    peer_open(&peer, patient.daemon->socket);
    scand_error err = peer_create(&peer, 1, SCAND_HOST, 0, fd);
    CHECK_ERROR(err, SCAND_ERR_INVALID, "MFD_HUGETLB");
    close(peer.socket);
    patient_check_recovered(&patient, "a hugetlb memfd");
    patient_stop(&patient);
}

TEST(a_sparse_memfd_of_a_tebibyte_is_refused_by_the_limit_and_closed)
{
    struct patient patient = patient_start(NULL);
    struct peer peer;
    peer_open(&peer, patient.daemon->socket);
    scand_error err = peer_create(&peer, 1, SCAND_HOST, 1024 * GIB, peer_memfd(1024 * GIB, 0, F_SEAL_SHRINK));
    bool could_fit = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize() >= 1024 * GIB;
    CHECK_ERROR(err, could_fit ? SCAND_ERR_INVALID : SCAND_ERR_LIMIT, could_fit ? "holes" : "--map-limit");
    close(peer.socket);
    patient_check_recovered(&patient, "a sparse memfd");
    patient_stop(&patient);
}

/* ---- Another's bytes ---- */

enum { SECRET = 0x5ec2e75a };

static int32_t *filled_ints(scand_client *client, int32_t value)
{
    int32_t *x = random_ints(client, BOUNCED_COUNT);
    for (size_t i = 0; i < BOUNCED_COUNT; i++)
        x[i] = value;
    return x;
}

static size_t count_of(int32_t value, const int32_t *x)
{
    size_t count = 0;
    for (size_t i = 0; i < BOUNCED_COUNT; i++)
        count += x[i] == value;
    return count;
}

static void copy(scand_client *client, scand_array from, scand_array to)
{
    scand_error err;
    scand_job job = {.kind = SCAND_COPY, .in = from, .out = to, .extents = {BOUNCED_COUNT}};
    REQUIRE_OK(scand_run(client, &job, NULL, &err), err);
}

static scand_array device_ints(scand_client *client, uint32_t where)
{
    scand_error err;
    scand_array array = {.type = SCAND_I32};
    REQUIRE_OK(scand_buffer_create(client, where, BOUNCED_COUNT * sizeof(int32_t), &array.buffer, &err), err);
    return array;
}

TEST(a_device_buffer_never_shows_its_last_owners_bytes)
{
    scand_client *owner = daemon_connect(daemon_shared()), *next = daemon_connect(daemon_shared());
    int32_t *secrets = filled_ints(owner, SECRET);
    for (int round = 0; round < 6; round++) {
        uint32_t where = round % 2 ? SCAND_MAPPABLE : SCAND_DEVICE;
        scand_array theirs = device_ints(owner, where);
        copy(owner, scand_array_at(secrets, SCAND_I32), theirs);
        scand_buffer_destroy(theirs.buffer);
        device_ints(owner, SCAND_DEVICE); /* answered once the other is freed */

        int32_t *seen = filled_ints(next, -1);
        copy(next, device_ints(next, where), scand_array_at(seen, SCAND_I32));
        CHECK(count_of(0, seen) == BOUNCED_COUNT, "a new buffer is not all zeros");
    }
}

/* Each job leaves some of its output unwritten, where the bounce buffer still holds the job before. */
TEST(a_bounce_buffer_never_shows_its_last_users_bytes)
{
    if (test_engine() != SCAND_ENGINE_GPU)
        test_skip("only the GPU engine has bounce buffers");
    struct patient patient = patient_start(NULL);
    scand_client *owner = daemon_connect(patient.daemon), *next = daemon_connect(patient.daemon);
    scand_job secret = sum_job(0, filled_ints(owner, SECRET), filled_ints(owner, 0), 8 * COUNT);

    int32_t *x = filled_ints(next, 0), *y = filled_ints(next, 0), *bounds = filled_ints(next, 0);
    memcpy(bounds, (int32_t[]){0, COUNT / 2, COUNT / 4, COUNT}, 4 * sizeof *bounds);
    scand_job carry = sum_job(0, x, y, COUNT), bad_offsets = carry, few_runs = carry;
    carry.carry_out = scand_array_at(y + COUNT, 0);
    bad_offsets.offsets = scand_array_at(bounds, SCAND_I32);
    bad_offsets.segment_count = 3;
    few_runs.keys = scand_array_at(x, SCAND_I32);
    few_runs.totals = scand_array_at(y + COUNT, SCAND_I32);
    few_runs.run_keys = scand_array_at(y + 2 * COUNT, SCAND_I32);
    few_runs.segment_count = COUNT;

    const scand_job *jobs[] = {&carry, &bad_offsets, &few_runs};
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        scand_error err = {0};
        REQUIRE_OK(scand_run(owner, &secret, NULL, &err), err);
        int status = scand_run(next, jobs[i], NULL, &err);
        CHECK(status == (jobs[i] == &bad_offsets ? SCAND_ERR_INVALID : 0), "job %zu: %s", i, err.message);
        CHECK(count_of(SECRET, y) == 0, "job %zu was shown %zu secrets", i, count_of(SECRET, y));
    }
    patient_stop(&patient);
}
