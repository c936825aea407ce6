/* Small GPU jobs that come one after another go to resident blocks, which may leave at any moment. */
#include <math.h>
#include <pthread.h>

#include "tests/e2e/accounts.h"
#include "tests/e2e/patient.h"

enum { MOST_ELEMENTS = 4096, COMMON_KERNELS = 4 };

static void require_gpu_engine(void)
{
    if (test_engine() != SCAND_ENGINE_GPU)
        test_skip("it needs the GPU engine");
}

static void run(scand_client *client, scand_job job)
{
    scand_error err;
    REQUIRE_OK(scand_run(client, &job, NULL, &err), err);
}

static uint64_t ready_kernels(const struct daemon *daemon)
{
    struct peer peer;
    peer_open(&peer, daemon->socket);
    uint64_t count = peer_status(&peer)->kernels->ready;
    close(peer.socket);
    return count;
}

/* Repeats the job until its daemon, which is new, has built the kernel for resident blocks too. */
static void settle_in(const struct daemon *daemon, scand_client *client, scand_job job, uint64_t kernels)
{
    for (int i = 0; i < 40; i++)
        run(client, job);
    for (uint64_t start = now_ns(); ready_kernels(daemon) < kernels; usleep(10000))
        REQUIRE(ms_since(start) < 200000);
}

/* ---- Bits ---- */

enum { JOBS = 12, ROOM = MOST_ELEMENTS + 8 };

/* Some differ from the one before in a few words, and some in more than mail has room for. */
static void draw_jobs(scand_job *jobs, scand_buffer *in, scand_buffer *out)
{
    static const double init = 0.1;
    for (uint64_t i = 0; i < JOBS; i++) {
        uint64_t count = 1 + test_random_below(MOST_ELEMENTS);
        jobs[i] = (scand_job){.in = {in, sizeof(double) * test_random_below(4), .type = SCAND_F64},
                              .out = {out, sizeof(double) * (i * ROOM + test_random_below(4))},
                              .extents = {count},
                              .engine = SCAND_ENGINE_GPU};
        if (i % 4 == 3) {
            jobs[i].flags = SCAND_EXCLUSIVE | SCAND_REVERSE;
            jobs[i].init = &init;
        }
    }
}

static void copy(scand_client *client, scand_buffer *to, scand_buffer *from)
{
    run(client,
        (scand_job){
            .kind = SCAND_COPY, .in.buffer = from, .out.buffer = to, .extents = {scand_buffer_size(from)}});
}

enum route { ONE_BY_ONE, ALL_AT_ONCE };

/* Leaves the results in `mirror`. */
static void run_jobs(scand_client *client, const scand_job *jobs, enum route route, scand_buffer *mirror)
{
    memset(scand_buffer_data(mirror), 0xff, scand_buffer_size(mirror));
    copy(client, jobs->out.buffer, mirror);
    for (int i = 0; route == ONE_BY_ONE && i < JOBS; i++)
        run(client, jobs[i]);
    REQUIRE(route == ONE_BY_ONE || scand_submit(client, jobs, JOBS, NULL) == JOBS);
    scand_result result;
    for (int i = 0; route == ALL_AT_ONCE && i < JOBS; i++)
        REQUIRE(scand_reap(client, &result, 1, -1, NULL) == 1 && result.error.code == 0);
    copy(client, mirror, jobs->out.buffer);
}

TEST(a_small_job_has_the_same_bits_launched_alone_in_a_batch_and_on_a_resident_block)
{
    require_gpu_engine();
    struct daemon *daemon = daemon_start(NULL);
    scand_client *client = daemon_connect(daemon);
    enum { SIZE = sizeof(double) * JOBS * ROOM };
    scand_buffer *in, *out, *first, *later;
    REQUIRE(scand_buffer_create(client, SCAND_DEVICE, SIZE, &in, NULL) == 0);
    REQUIRE(scand_buffer_create(client, SCAND_DEVICE, SIZE, &out, NULL) == 0);
    REQUIRE(scand_buffer_create(client, SCAND_HOST, SIZE, &first, NULL) == 0);
    REQUIRE(scand_buffer_create(client, SCAND_HOST, SIZE, &later, NULL) == 0);
    double *x = scand_buffer_data(later);
    for (size_t i = 0; i < ROOM; i++)
        x[i] = ldexp((double)(int64_t)test_random(), -(int)test_random_below(40));
    copy(client, in, later);
    scand_job jobs[JOBS];
    draw_jobs(jobs, in, out);

    run_jobs(client, jobs, ONE_BY_ONE, first); /* too few for the other kernel to be built */
    const double *want = (double *)((char *)scand_buffer_data(first) + jobs->out.offset);
    double serial = 0, magnitude = 0;
    for (size_t i = 0; i < jobs->extents[0]; i++) {
        serial += x[jobs->in.offset / sizeof *x + i];
        magnitude += fabs(x[jobs->in.offset / sizeof *x + i]);
        REQUIRE(fabs(want[i] - serial) <= 1e-12 * magnitude);
    }
    settle_in(daemon, client, jobs[0], COMMON_KERNELS + 1);
    for (enum route route = ONE_BY_ONE; route <= ALL_AT_ONCE; route++) {
        run_jobs(client, jobs, route, later);
        CHECK(memcmp(scand_buffer_data(later), scand_buffer_data(first), SIZE) == 0, "route %d", route);
    }
}

/* ---- Coming and going ---- */

struct sender {
    scand_client *client;
    int32_t *x;
    uint64_t seed;
    bool xors;
    unsigned wrong_count;
    pthread_t thread;
};

static uint32_t draw(struct sender *sender, uint32_t limit)
{
    sender->seed = sender->seed * 6364136223846793005 + 1442695040888963407;
    return (uint32_t)((sender->seed >> 32) * limit >> 32);
}

static scand_job job_in_place(const struct sender *sender, size_t count)
{
    scand_job job = sum_job(0, sender->x, sender->x, count);
    job.op = sender->xors ? SCAND_XOR : SCAND_SUM;
    return job;
}

/* In place, so a job that ran twice shows; always there, so stale input does; and some with a second job
 * close behind, which must wait. The gaps are about as long as a block stays. */
static void *send_jobs(void *argument)
{
    struct sender *sender = argument;
    uint32_t want[MOST_ELEMENTS], *x = (uint32_t *)sender->x;
    for (int round = test_is_simulated() ? 25 : 5000; round > 0; round--) {
        size_t count = 1 + draw(sender, MOST_ELEMENTS), scans = 1 + (draw(sender, 4) == 0);
        for (size_t i = 0; i < count; i++)
            want[i] = x[i] = draw(sender, UINT32_MAX);
        scand_job job = job_in_place(sender, count);
        for (size_t i = 0; i < scans; i++)
            sender->wrong_count += scand_submit(sender->client, &job, 1, NULL) != 1;
        for (scand_result result; scans > 0; scans--) {
            for (size_t i = 1; i < count; i++)
                want[i] = sender->xors ? want[i - 1] ^ want[i] : want[i - 1] + want[i];
            sender->wrong_count += scand_reap(sender->client, &result, 1, -1, NULL) != 1 || result.error.code;
        }
        sender->wrong_count += memcmp(want, x, count * sizeof *x) != 0;
        if (draw(sender, 4) == 0)
            usleep(draw(sender, test_is_simulated() ? 10000 : 300));
    }
    return NULL;
}

TEST(each_small_job_runs_once_on_its_newest_input_while_blocks_come_and_go)
{
    require_gpu_engine();
    struct daemon *daemon = daemon_start(NULL);
    struct sender senders[4];
    for (unsigned i = 0; i < COUNT_OF(senders); i++) {
        scand_client *client = daemon_connect(daemon);
        senders[i] =
            (struct sender){client, random_ints(client, MOST_ELEMENTS), test_random(), .xors = i % 2};
        settle_in(daemon, client, job_in_place(&senders[i], 1), COMMON_KERNELS + (i == 0 ? 1 : 3));
    }
    for (struct sender *sender = senders; sender < senders + COUNT_OF(senders); sender++)
        REQUIRE(pthread_create(&sender->thread, NULL, send_jobs, sender) == 0);

    scand_client *neighbour = daemon_connect(daemon);
    for (struct sender *sender = senders; sender < senders + COUNT_OF(senders); sender++) {
        while (pthread_tryjoin_np(sender->thread, NULL) != 0) { /* each of these recalls the blocks */
            scand_buffer *buffer;
            if (CHECK(scand_buffer_create(neighbour, SCAND_DEVICE, KIB, &buffer, NULL) == 0, "no buffer"))
                scand_buffer_destroy(buffer);
            usleep(test_is_simulated() ? 200000 : 10000);
        }
        CHECK(sender->wrong_count == 0, "%u jobs failed or were wrong", sender->wrong_count);
    }
}

/* ---- In the simulator's driver ---- */

static scand_client *connect_settled(const struct patient *patient, scand_job *job)
{
    scand_client *client = daemon_connect(patient->daemon);
    int32_t *x = random_ints(client, 200);
    *job = sum_job(0, x, x + 100, 100);
    settle_in(patient->daemon, client, *job, COMMON_KERNELS + 1);
    return client;
}

/* Whether it ever does depends on the machine's load, but not for long. */
TEST(a_small_job_soon_after_another_needs_no_launch_and_at_rest_no_block_is_left)
{
    require_simulator();
    struct patient patient = patient_start(NULL);
    scand_job job;
    scand_client *client = connect_settled(&patient, &job);
    long launches = -1;
    for (int tries = 0; tries < 1000 && launches != patient.faults->launches; tries++) {
        launches = patient.faults->launches;
        run(client, job);
    }
    CHECK(launches == patient.faults->launches, "every job was launched");
    CHECK_SOON(patient.faults->running_count == 0, "a block stays");
    patient_stop(&patient);
}

TEST(a_kernel_that_failed_to_load_in_the_background_is_tried_again)
{
    require_simulator();
    struct patient patient = patient_start(NULL);
    scand_client *client = daemon_connect(patient.daemon);
    int32_t *x = random_ints(client, 200);
    scand_job job = sum_job(0, x, x + 100, 100);
    CHECK_SOON(ready_kernels(patient.daemon) == COMMON_KERNELS, "the common kernels were not built");
    strcpy(patient.faults->stalled_call, "cuModuleLoadData");
    patient.faults->stalls = true;
    settle_in(patient.daemon, client, job, COMMON_KERNELS);
    CHECK_SOON(patient.faults->has_stalled, "no kernel for resident blocks was built");

    patient.faults->cuda_error = 701;
    patient.faults->countdown[FAULT_IN_DRIVER] = 1;
    patient.faults->stalls = false;
    CHECK_SOON(strstr(daemon_log(patient.daemon), "cuModuleLoadData"), "the failure was not logged");
    CHECK_SOON((run(client, job), ready_kernels(patient.daemon) > COMMON_KERNELS), "it was given up");
    patient_stop(&patient);
}

TEST(a_job_whose_block_never_answers_fails_with_the_context)
{
    require_simulator();
    struct patient patient = patient_start(NULL);
    scand_job job;
    scand_client *client = connect_settled(&patient, &job);
    CHECK_SOON(patient.faults->running_count == 0, "a block stays");
    strcpy(patient.faults->stalled_call, RESIDENT_KERNEL);
    patient.faults->stalls = true;
    REQUIRE(scand_submit(client, &job, 1, NULL) == 1);
    CHECK_SOON(patient.faults->has_stalled, "no block was launched");

    patient.faults->cuda_error = 700;
    patient.faults->is_sticky = true;
    patient.faults->countdown[FAULT_IN_DRIVER] = 1;
    scand_result result;
    REQUIRE(scand_reap(client, &result, 1, 60000, NULL) == 1);
    CHECK_ERROR(result.error, SCAND_ERR_GPU, patient.faults->failed_call);
    patient.faults->stalls = false;
    int status = daemon_signal(patient.daemon, 0);
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 1, "the daemon ended with status %#x",
          (unsigned)status);
    patient_stop(&patient);
}
