/* Call 1 fails, then call 2, and so on until none is hit: first the driver's calls, and then allocations. */
#include "proto/client/status.h"
#include "tests/e2e/patient.h"
#include "tests/e2e/protocol_peer.h"

#define COUNT ((size_t)500)
enum { BATCH_JOBS = 6, OUT_OF_RESOURCES = 701, ILLEGAL_ADDRESS = 700 };

/* ---- Scenes. Each returns its first error, and checks whatever is said to have succeeded. ---- */

struct scene {
    const struct daemon *daemon;
    scand_client *client;
    uint32_t engine;
    scand_error err;
};
typedef int scene_function(struct scene *scene);

static int32_t *try_random_ints(struct scene *scene, size_t count)
{
    int32_t *x = scand_alloc(scene->client, count * sizeof *x, &scene->err);
    if (x)
        test_random_bytes(x, count * sizeof *x);
    return x;
}

/* Submits the jobs at once, and checks that each is answered once, in order. */
static int run_jobs(struct scene *scene, scand_job *jobs, int count, scand_result *results)
{
    for (int i = 0; i < count; i++) {
        jobs[i].tag = (uint64_t)i;
        jobs[i].engine = jobs[i].kind == SCAND_COPY ? SCAND_ENGINE_AUTO : scene->engine;
        results[i].error.code = SCAND_ERR_LOST;
    }
    int taken = scand_submit(scene->client, jobs, count, &scene->err), status = 0;
    if (taken < 0)
        return taken;
    REQUIRE(taken == count);
    for (int i = 0; i < count; i++) {
        REQUIRE(scand_reap(scene->client, &results[i], 1, 60000, NULL) == 1 && results[i].tag == (uint64_t)i);
        if (status == 0 && (status = results[i].error.code) < 0)
            scene->err = results[i].error;
    }
    REQUIRE(scand_reap(scene->client, &(scand_result){0}, 1, 0, NULL) <= 0);
    return status;
}

/* `x` may be NULL, after a failure. */
static int sum_pieces(struct scene *scene, const scand_op *op, int pieces, size_t count, int32_t *x)
{
    if (!x)
        return scene->err.code;
    int32_t *y = x + pieces * count;
    scand_job jobs[BATCH_JOBS];
    scand_result results[BATCH_JOBS];
    for (int i = 0; i < pieces; i++) {
        jobs[i] = sum_job(0, x + i * count, y + i * count, count);
        if ((jobs[i].op = op))
            jobs[i].in.type = jobs[i].out.type = 0;
    }
    int status = run_jobs(scene, jobs, pieces, results);
    for (int i = 0; i < pieces; i++)
        CHECK(results[i].error.code || is_running_sum(x + i * count, y + i * count, count), "a wrong sum");
    return status;
}

static int a_pinned_job(struct scene *scene)
{
    return sum_pieces(scene, NULL, 1, COUNT, try_random_ints(scene, 2 * COUNT));
}

static int a_bounced_job(struct scene *scene)
{
    return sum_pieces(scene, NULL, 1, COUNT, try_random_ints(scene, BOUNCED_COUNT));
}

/* One job pins the buffer, so that the others are all ready at once. */
static int a_batch(struct scene *scene)
{
    int32_t *x = try_random_ints(scene, 2 * COUNT * BATCH_JOBS);
    int status = sum_pieces(scene, NULL, 1, COUNT, x);
    return status < 0 ? status : sum_pieces(scene, NULL, BATCH_JOBS, COUNT, x);
}

static int a_job_for_every_core(struct scene *scene)
{
    const size_t count = 1 << 18;
    return sum_pieces(scene, NULL, 1, count, try_random_ints(scene, 2 * count));
}

static int an_operator(struct scene *scene)
{
    static const char source[] = "unsigned combine(unsigned a, unsigned b) { return a + b; }";
    scand_op *op;
    int status = scand_op_create(scene->client, "op.c", source, strlen(source), &op, &scene->err);
    return status < 0 ? status : sum_pieces(scene, op, 1, COUNT, try_random_ints(scene, 2 * COUNT));
}

static int sum_on_device(struct scene *scene, uint32_t where)
{
    scand_array device = {.type = SCAND_I32};
    int32_t *x = try_random_ints(scene, 2 * COUNT);
    if (!x || scand_buffer_create(scene->client, where, COUNT * sizeof *x, &device.buffer, &scene->err) < 0)
        return scene->err.code;
    scand_array in = scand_array_at(x, SCAND_I32), out = scand_array_at(x + COUNT, SCAND_I32);
    scand_job jobs[] = {
        {.kind = SCAND_COPY, .in = in, .out = device, .extents = {COUNT}},
        {.flags = SCAND_LINKED, .in = device, .out = device, .extents = {COUNT}},
        {.kind = SCAND_COPY, .flags = SCAND_LINKED, .in = device, .out = out, .extents = {COUNT}}};
    scand_result results[COUNT_OF(jobs)];
    int status = run_jobs(scene, jobs, COUNT_OF(jobs), results);
    CHECK(status < 0 || is_running_sum(x, x + COUNT, COUNT), "a wrong sum");
    return status;
}

static int a_device_buffer(struct scene *scene)
{
    return sum_on_device(scene, SCAND_DEVICE);
}

static int a_mappable_buffer(struct scene *scene)
{
    return sum_on_device(scene, SCAND_MAPPABLE);
}

static int an_export(struct scene *scene)
{
    struct peer peer;
    peer_open(&peer, scene->daemon->socket);
    scene->err = peer_create(&peer, 1, SCAND_MAPPABLE, 1, -1);
    if (scene->err.code == 0) {
        Wire__ExportBuffer export = WIRE__EXPORT_BUFFER__INIT;
        export.buffer = 1;
        Wire__Request request = WIRE__REQUEST__INIT;
        request.export_buffer = &export;
        peer_send(&peer, &request, -1);
        scene->err = peer_result(&peer).error;
    }
    close(peer.socket);
    return scene->err.code;
}

static int offsets(struct scene *scene)
{
    int32_t *x = try_random_ints(scene, 2 * COUNT + 3);
    if (!x)
        return scene->err.code;
    int32_t *y = x + COUNT, *bounds = y + COUNT, cut = (int32_t)test_random_below(COUNT);
    memcpy(bounds, (int32_t[]){0, cut, COUNT}, 3 * sizeof *bounds);
    scand_job job = sum_job(0, x, y, COUNT);
    job.offsets = scand_array_at(bounds, SCAND_I32);
    job.segment_count = 2;
    int status = run_jobs(scene, &job, 1, &(scand_result){0});
    CHECK(status < 0 || (is_running_sum(x, y, cut) && is_running_sum(x + cut, y + cut, COUNT - cut)),
          "a wrong sum");
    return status;
}

static int a_status(struct scene *scene)
{
    const Wire__Status *status;
    return status_fetch(scene->daemon->socket, &status, &scene->err);
}

/* Returns the scene's error. */
static scand_error play(scene_function *function, const struct daemon *daemon)
{
    struct scene scene = {.daemon = daemon};
    int status = scand_connect(daemon->socket, &scene.client, &scene.err);
    if (status == 0) {
        scene.engine = scand_gpu_name(scene.client) ? SCAND_ENGINE_GPU : SCAND_ENGINE_CPU;
        status = function(&scene);
        scand_disconnect(scene.client);
    }
    return status < 0 ? scene.err : (scand_error){0};
}

/* ---- Failing each call ---- */

/* A kernel that fails to load is not cached, and would be compiled for every turn. */
static void warm_the_cache(scene_function *function)
{
    scand_error err = play(function, daemon_shared());
    REQUIRE_OK(err.code, err);
}

/* Whether the fault has struck. If it has not, it no longer will. */
static bool disarm(struct faults *faults, enum fault_kind kind)
{
    return atomic_exchange(&faults->countdown[kind], 0) <= 0;
}

static bool names_the_cause(const scand_error *err, enum fault_kind kind, const struct faults *faults)
{
    if (kind == FAULT_IN_DRIVER)
        return err->code == SCAND_ERR_GPU && strstr(err->message, faults->failed_call);
    return strstr(err->message, "memory") || strstr(err->message, "thread");
}

/* Returns how many calls the scene made. */
static long fail_each_call(const struct patient *patient, enum fault_kind kind, scene_function *function)
{
    for (long turn = 1;; turn++) {
        patient->faults->countdown[kind] = turn;
        scand_error err = play(function, patient->daemon);
        patient_await_rest(patient, patient->faults->failed_call); /* freeing makes calls too */
        if (!disarm(patient->faults, kind)) {
            REQUIRE_OK(err.code, err);
            return turn - 1;
        }
        const char *call = patient->faults->failed_call;
        CHECK(err.code == 0 || names_the_cause(&err, kind, patient->faults),
              "call %ld, %s, gave error %d: %s", turn, call, err.code, err.message);
        patient_check_recovered(patient, call);
    }
}

/* The batch's kernel is built in the background, once a batch has wished for it. */
static bool batch_shares_a_launch(const struct patient *patient)
{
    long before = patient->faults->launches;
    scand_error err = play(a_batch, patient->daemon);
    REQUIRE_OK(err.code, err);
    return patient->faults->launches - before == 2;
}

/* Twice, since what is set up on first use shifts the later calls' numbers once it has succeeded. */
static void fail_each_call_of(const char *engine, enum fault_kind kind, scene_function *const *scenes)
{
    struct patient patient = patient_start(engine);
    patient.faults->cuda_error = OUT_OF_RESOURCES;
    for (; *scenes; scenes++) {
        bool has_shared = *scenes != a_batch || strcmp(engine, "gpu") != 0;
        CHECK_SOON(has_shared || (has_shared = batch_shares_a_launch(&patient)), "a batch shares no launch");
        for (int pass = 0; pass < 2; pass++) {
            long calls = fail_each_call(&patient, kind, *scenes);
            CHECK(calls > 0, "a scene made no call");
        }
    }
    patient_stop(&patient);
}

TEST(any_call_of_the_driver_may_fail)
{
    require_simulator();
    warm_the_cache(offsets);
    fail_each_call_of("gpu", FAULT_IN_DRIVER,
                      (scene_function *[]){a_pinned_job, a_bounced_job, a_device_buffer, a_mappable_buffer,
                                           an_export, offsets, a_batch, NULL});
}

TEST(any_allocation_for_the_cpu_engine_may_fail)
{
    require_simulator();
    fail_each_call_of("cpu", FAULT_IN_ALLOCATION,
                      (scene_function *[]){a_batch, a_job_for_every_core, a_device_buffer, offsets,
                                           an_operator, a_status, NULL});
}

TEST(any_allocation_for_the_gpu_engine_may_fail)
{
    require_simulator();
    warm_the_cache(an_operator);
    fail_each_call_of("gpu", FAULT_IN_ALLOCATION,
                      (scene_function *[]){a_batch, a_bounced_job, a_device_buffer, a_mappable_buffer,
                                           offsets, an_operator, NULL});
}

static void check_exited_with_1(const struct patient *patient, int status, const char *words)
{
    const char *log = daemon_log(patient->daemon);
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 1 && strstr(log, words) && !strstr(log, "Sanitizer"),
          "after %s failed, the daemon ended with status %#x:\n%s", patient->faults->failed_call,
          (unsigned)status, log);
}

/* Returns how many calls were failed. */
static long fail_each_call_of_the_start(const char *engine, enum fault_kind kind)
{
    for (long turn = 1;; turn++) {
        struct faults faults = {.cuda_error = OUT_OF_RESOURCES};
        faults.countdown[kind] = turn;
        int status;
        struct patient patient = patient_try_start(engine, &faults, &status);
        bool has_started = patient.daemon->pid != 0;
        bool has_struck = disarm(patient.faults, kind);
        if (!has_started) {
            check_exited_with_1(&patient, status,
                                kind == FAULT_IN_DRIVER ? patient.faults->failed_call : "error");
            CHECK(patient.faults->driver_holdings == 0, "%s left memory behind", patient.faults->failed_call);
        }
        patient_stop(&patient);
        if (!has_struck ||
            (has_started && strcmp(engine, "gpu") == 0)) /* the rest load kernels, as jobs do */
            return turn - 1;
    }
}

TEST(any_call_of_the_driver_or_allocation_may_fail_at_the_start)
{
    require_simulator();
    CHECK(fail_each_call_of_the_start("gpu", FAULT_IN_DRIVER) >= 20, "too few calls were fatal");
    CHECK(fail_each_call_of_the_start("cpu", FAULT_IN_ALLOCATION) >= 5, "too few allocations were failed");
    CHECK(fail_each_call_of_the_start("gpu", FAULT_IN_ALLOCATION) >= 3, "too few were failed with a GPU");
}

TEST(a_sticky_error_in_any_call_of_a_job_ends_the_daemon_with_1)
{
    require_simulator();
    for (long turn = 1, has_struck = true; has_struck; turn++) {
        struct patient patient = patient_start("gpu");
        patient_check_recovered(&patient, "starting"); /* which loads the kernel */
        patient.faults->cuda_error = ILLEGAL_ADDRESS;
        patient.faults->is_sticky = true;
        patient.faults->countdown[FAULT_IN_DRIVER] = turn;
        scand_error err = play(a_pinned_job, patient.daemon);
        if ((has_struck = disarm(patient.faults, FAULT_IN_DRIVER))) {
            CHECK(play(a_pinned_job, patient.daemon).code < 0, "a job ran on a spoilt GPU");
            check_exited_with_1(&patient, daemon_signal(patient.daemon, 0), "must be restarted");
        } else {
            CHECK(err.code == 0 && turn > 1, "call %ld: %s", turn, err.message);
        }
        patient_stop(&patient);
    }
}
