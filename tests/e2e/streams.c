/* Jobs in a program's own CUDA streams. */
#include <poll.h>

#include "common/gate.h"
#include "tests/e2e/own_context.h"
#include "tests/e2e/protocol_peer.h"
#include "tests/support/command.h"

enum { COUNT = 3001, SIZE = COUNT * sizeof(int32_t) };

/* A scan from one lent array to another, which has run in the stream once. */
struct scene {
    scand_client *client;
    void *stream;
    int32_t *x, *source, *in, *out, *copy; /* all but the first on the GPU; `source` holds x */
    scand_job job;
    stream_hold_ms hold;
};

static scand_error reap_one(scand_client *client)
{
    scand_result result = {0};
    REQUIRE(scand_reap(client, &result, 1, -1, NULL) == 1);
    CHECK(result.error.code || (result.engine_ns > 0 && result.engine_ns < 60e9), "the job was not timed");
    return result.error;
}

static void enqueue(const struct scene *scene, const scand_job *job)
{
    scand_error err;
    REQUIRE_OK(scand_enqueue(scene->client, job, scene->stream, &err), err);
}

static void set_scene(struct scene *scene, scand_client *client)
{
    make_context();
    int32_t *x = random_ints(client, COUNT), *noise = random_ints(client, COUNT);
    *scene = (struct scene){client,
                            own_stream(),
                            x,
                            own_ints(x, COUNT),
                            own_ints(noise, COUNT),
                            own_ints(noise, COUNT),
                            .copy = own_ints(noise, COUNT)};
    scene->job = (scand_job){.in = lend_ints(client, scene->in, COUNT),
                             .out = lend_ints(client, scene->out, COUNT),
                             .extents = {COUNT}};
    enqueue(scene, &scene->job);
    REQUIRE(reap_one(client).code == 0);
    stream_await(scene->stream);
}

static void hold(struct scene *scene)
{
    scene->hold = UNTIL_TOLD;
    stream_hold(scene->stream, &scene->hold);
}

/* The job, between a copy that it needs and one that needs it. */
static void enqueue_round(struct scene *scene)
{
    stream_copy(scene->stream, scene->in, scene->source, SIZE);
    enqueue(scene, &scene->job);
    stream_copy(scene->stream, scene->copy, scene->out, SIZE);
}

static void check_round(struct scene *scene)
{
    int32_t y[COUNT];
    stream_await(scene->stream);
    own_copy(y, scene->copy, SIZE);
    CHECK(is_running_sum(scene->x, y, COUNT), "the job was out of its stream's order");
}

GPU_TEST(a_job_in_a_stream_waits_for_it_and_holds_up_no_other_client, daemon_shared())
{
    struct scene scene, other;
    set_scene(&scene, daemon_connect(it));
    set_scene(&other, daemon_connect(it));
    hold(&scene);
    enqueue_round(&scene);
    enqueue_round(&other);
    check_round(&other);
    CHECK(scand_reap(scene.client, &(scand_result){0}, 1, 20, NULL) == 0, "the job did not wait");

    scene.hold = 0;
    check_round(&scene);
    CHECK(poll(&(struct pollfd){scand_fd(scene.client), POLLIN, 0}, 1, 60000) == 1, "scand_fd stayed quiet");
    CHECK(reap_one(scene.client).code == 0, "the job failed");
}

GPU_TEST(a_job_in_a_stream_may_be_on_host_buffers_and_the_cpu, daemon_shared())
{
    struct scene scene;
    set_scene(&scene, daemon_connect(it));
    int32_t *x = random_ints(scene.client, COUNT), *y = random_ints(scene.client, COUNT);
    scand_job job = sum_job(0, x, y, COUNT);
    job.engine = SCAND_ENGINE_CPU;
    hold(&scene);
    enqueue(&scene, &job);
    CHECK(scand_reap(scene.client, &(scand_result){0}, 1, 20, NULL) == 0, "the job did not wait");
    test_random_bytes(x, SIZE);
    scene.hold = 0;
    stream_await(scene.stream);
    CHECK(is_running_sum(x, y, COUNT), "the stream went on too soon");
}

GPU_TEST(jobs_in_two_streams_use_every_gate_again, daemon_shared())
{
    enum { SHORT = 5, ROUNDS = 1200 };
    struct scene scene;
    set_scene(&scene, daemon_connect(it));
    void *streams[] = {scene.stream, own_stream()};
    int32_t *numbers = random_ints(scene.client, (size_t)2 * SHORT);
    uint32_t wanted[2][SHORT];
    memcpy(wanted, numbers, sizeof wanted);
    for (int round = 0; round < ROUNDS; round++) {
        size_t side = test_random_below(2);
        scand_job job = sum_job(0, numbers + side * SHORT, numbers + side * SHORT, SHORT);
        job.engine = test_is_simulated() ? SCAND_ENGINE_CPU : SCAND_ENGINE_GPU;
        scene.stream = streams[side];
        enqueue(&scene, &job);
        for (int i = 1; i < SHORT; i++)
            wanted[side][i] += wanted[side][i - 1];
        if (round >= 100)
            REQUIRE(reap_one(scene.client).code == 0);
    }
    DRIVE("cuCtxSynchronize", 2000, 0);
    CHECK(memcmp(numbers, wanted, sizeof wanted) == 0, "the sums are wrong");
}

GPU_TEST(a_job_that_fails_or_is_cancelled_releases_its_stream, daemon_shared())
{
    struct scene scene;
    set_scene(&scene, daemon_connect(it));
    scand_job bad = scene.job, linked = scene.job;
    bad.offsets = scand_array_at(scene.x, SCAND_I32); /* random ones */
    bad.segment_count = 9;
    linked.flags = SCAND_LINKED;
    enqueue(&scene, &bad);
    enqueue(&scene, &linked);
    stream_await(scene.stream);
    scand_error err = reap_one(scene.client);
    CHECK_ERROR(err, SCAND_ERR_INVALID, "offsets");
    err = reap_one(scene.client);
    CHECK_ERROR(err, SCAND_ERR_CANCELLED, "linked");

    REQUIRE(scand_submit(scene.client, &(scand_job){.rank = 99}, 1, NULL) == 1);
    enqueue(&scene, &linked); /* which the daemon never hears of */
    stream_await(scene.stream);
    REQUIRE(reap_one(scene.client).code == SCAND_ERR_INVALID);
    REQUIRE(reap_one(scene.client).code == SCAND_ERR_CANCELLED);

    hold(&scene);
    enqueue(&scene, &scene.job);
    REQUIRE(scand_cancel(scene.client, 0, NULL) == 1);
    err = reap_one(scene.client);
    CHECK_ERROR(err, SCAND_ERR_CANCELLED, "cancelled");
    scene.hold = 0;
    enqueue_round(&scene);
    check_round(&scene);
}

GPU_TEST(a_killed_daemon_leaves_no_stream_waiting_and_the_next_gets_the_loans, NULL)
{
    it = daemon_start(NULL);
    struct scene scene;
    set_scene(&scene, daemon_connect(it));
    daemon_freeze(it);
    for (int i = 0; i < 3; i++)
        enqueue_round(&scene);
    usleep(30000);
    CHECK(!stream_is_idle(scene.stream), "the stream did not wait");
    daemon_signal(it, SIGKILL);
    stream_await(scene.stream);
    for (int i = 0; i < 3; i++)
        CHECK(reap_one(scene.client).code == SCAND_ERR_LOST, "job %d was not lost", i);

    daemon_restart(it);
    enqueue_round(&scene);
    check_round(&scene);
    daemon_end_test();
}

static long watcher_count(void)
{
    char command[64];
    snprintf(command, sizeof command, "cat /proc/%d/task/*/comm | grep -c scand-streams", getpid());
    return strtol(command_run(command)->out, NULL, 10);
}

GPU_TEST(a_disconnect_releases_streams_and_ends_their_thread, daemon_shared())
{
    scand_client *client;
    REQUIRE(scand_connect(it->socket, &client, NULL) == 0);
    struct scene scene;
    set_scene(&scene, client);
    CHECK_SOON(watcher_count() == 1, "there is no thread to begin with");
    scene.hold = 100;
    stream_hold(scene.stream, &scene.hold);
    enqueue_round(&scene);
    scand_disconnect(client);
    CHECK(stream_is_idle(scene.stream), "the stream has yet to get past a gate that is gone");
    CHECK_SOON(watcher_count() == 0, "a thread is left");
}

static void check_refusal(const struct scene *scene, const scand_job *job, int code, const char *words)
{
    scand_error err = {0};
    CHECK(scand_enqueue(scene->client, job, scene->stream, &err) == code, "a wrong status");
    CHECK_ERROR(err, code, words);
}

GPU_TEST(a_job_that_cannot_go_in_a_stream_is_refused_at_once, daemon_start("--client-job-limit", "2", NULL))
{
    struct scene scene = {.client = daemon_connect(it)};
    check_refusal(&scene, &scene.job, SCAND_ERR_INVALID, "has not started CUDA");
    set_scene(&scene, scene.client);
    check_refusal(&scene, NULL, SCAND_ERR_INVALID, "job is NULL");
    scand_job job = scene.job;
    job.extents[0]++;
    check_refusal(&scene, &job, SCAND_ERR_INVALID, "buffer");
    job.in = scand_array_at(scene.in, SCAND_I32);
    check_refusal(&scene, &job, SCAND_ERR_INVALID, "in lies in no buffer");
    set_context(NULL);
    check_refusal(&scene, &scene.job, SCAND_ERR_INVALID, "call cudaSetDevice");
    make_context();

    enqueue_round(&scene);
    enqueue_round(&scene);
    check_refusal(&scene, &scene.job, SCAND_ERR_LIMIT, "2 results are yet to be reaped");
    check_round(&scene);
    REQUIRE(reap_one(scene.client).code == 0);
    REQUIRE(reap_one(scene.client).code == 0);
    DRIVE("cuStreamBeginCapture", 10010, scene.stream, 2 /* relaxed */);
    check_refusal(&scene, &scene.job, SCAND_ERR_INVALID, "being captured");
}

TEST(a_gate_orders_a_job_without_cuda_and_must_lie_in_a_host_buffer)
{
    struct peer peer;
    peer_open(&peer, daemon_shared()->socket);
    struct peer_buffer numbers = peer_buffer_create(&peer, 1, 100), gates = peer_buffer_create(&peer, 2, 70);
    REQUIRE(peer_create(&peer, 3, SCAND_DEVICE, 0, -1).code == 0);
    struct peer_job job;
    peer_job_init(&job, 1, 1, 100);
    Wire__Gate message = WIRE__GATE__INIT;
    job.job.gate = &message;
    const uint64_t places[][2] = {{9, 0}, {3, 0}, {2, 4}, {2, 256}, {2, UINT64_MAX - 127}};
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        message.buffer = places[i][0];
        message.offset = places[i][1];
        peer_send_job(&peer, &job);
        scand_error err = peer_result(&peer).error;
        CHECK_ERROR(err, SCAND_ERR_INVALID, "gate: there is none");
    }

    struct gate *gate = (struct gate *)(void *)gates.data + 1;
    gate->arrived = gate->released = UINT32_MAX; /* so the number wraps, to 0 */
    message.offset = sizeof *gate;
    peer_send_job(&peer, &job);
    CHECK(poll(&(struct pollfd){peer.socket, POLLIN, 0}, 1, 20) == 0 && gate->released != 0,
          "it did not wait");
    gate->arrived = 0;
    peer_check_results(&peer, 1, 1);
    CHECK(gate->released == 0, "the gate was not released");
    peer_buffer_check(&numbers, 1);
    peer_buffer_free(&gates);
    close(peer.socket);
}
