/* What the library does with answers that a real daemon gives rarely or never. A child plays the daemon. */
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "client/lib/blocking/staging.h"
#include "proto/packet.h"
#include "proto/scand.pb-c.h"
#include "tests/e2e/library.h"
#include "tests/support/process.h"

static struct sockaddr_un address = {.sun_family = AF_UNIX};
static int peer;

/* ---- The child's side ---- */

/* NULL once the client has gone. */
static const Wire__Request *next_request(void)
{
    static struct packet packet;
    poll(&(struct pollfd){.fd = peer, .events = POLLIN}, 1, -1);
    int status = packet_receive(peer, &wire__request__descriptor, &packet, NULL);
    return status == PACKET_DONE ? (const Wire__Request *)packet.message : NULL;
}

static void reply(Wire__Welcome *welcome, Wire__Result *result, Wire__Error *farewell)
{
    Wire__Reply message = WIRE__REPLY__INIT;
    message.welcome = welcome;
    message.n_results = result != NULL;
    message.results = &result;
    message.farewell = farewell;
    CHECK(packet_send(peer, &message.base, -1, NULL) == PACKET_DONE, "cannot reply");
}

static void welcome(uint32_t version, uint32_t max_in_flight)
{
    Wire__Welcome message = WIRE__WELCOME__INIT;
    message.version = version;
    message.max_in_flight = max_in_flight;
    CHECK(next_request(), "no hello");
    reply(&message, NULL, NULL);
}

static void succeed(uint64_t id)
{
    Wire__Result message = WIRE__RESULT__INIT;
    message.id = id;
    message.has_engine = true;
    message.engine = SCAND_ENGINE_GPU;
    reply(NULL, &message, NULL);
}

static void say_farewell(void)
{
    Wire__Error message = WIRE__ERROR__INIT;
    message.code = SCAND_ERR_LIMIT;
    message.message = "closed for 100%s of the day";
    reply(NULL, NULL, &message);
}

/* The client always finds the backlog full, and has to wait its turn. */
static pid_t play_daemon(void (*script)(void))
{
    snprintf(address.sun_path, sizeof address.sun_path, "%s/socket", test_folder());
    unlink(address.sun_path);
    int listener = socket(AF_UNIX, SOCK_SEQPACKET, 0), earlier = socket(AF_UNIX, SOCK_SEQPACKET, 0);
    REQUIRE(bind(listener, (struct sockaddr *)&address, sizeof address) == 0 && listen(listener, 0) == 0);
    REQUIRE(connect(earlier, (struct sockaddr *)&address, sizeof address) == 0);
    pid_t child = child_fork();
    if (child == 0) {
        usleep(20000);
        close(accept(listener, NULL, NULL));
        peer = accept(listener, NULL, NULL);
        script();
        child_exit();
    }
    close(listener);
    close(earlier);
    return child;
}

/* ---- Tests ---- */

static scand_client *connect_to_child(void)
{
    scand_error err;
    scand_client *client;
    REQUIRE_OK(scand_connect(address.sun_path, &client, &err), err);
    return client;
}

static void speak_version_99(void)
{
    welcome(99, 8);
}

static void hang_up(void)
{
}

static void check_refusal(void (*script)(void), int code, const char *words)
{
    scand_error err;
    scand_client *client;
    pid_t child = play_daemon(script);
    REQUIRE(scand_connect(address.sun_path, &client, &err) == code);
    CHECK_ERROR(err, code, words);
    CHECK_ERROR(err, code, address.sun_path);
    child_join(child);
}

TEST(a_failed_handshake_says_why_and_where)
{
    check_refusal(say_farewell, SCAND_ERR_LIMIT, "closed for 100%s of the day");
    check_refusal(speak_version_99, SCAND_ERR_PROTOCOL, "protocol 99");
    check_refusal(hang_up, SCAND_ERR_NO_DAEMON, "closed the connection");
}

static void take_a_buffer_without_pages(void)
{
    welcome(PROTOCOL_VERSION, 8);
    const Wire__CreateBuffer *creation = next_request()->create_buffer;
    uint64_t buffer = creation->buffer;
    succeed(creation->id);
    const Wire__Request *request = next_request();
    CHECK(request && request->n_destroy_buffers == 1 && request->destroy_buffers[0] == buffer, "it is kept");
}

TEST(a_buffer_that_the_daemon_took_but_that_cannot_be_mapped_is_destroyed)
{
    scand_error err = {0};
    pid_t child = play_daemon(take_a_buffer_without_pages);
    scand_client *client = connect_to_child();
    struct rlimit usual;
    getrlimit(RLIMIT_AS, &usual);
    setrlimit(RLIMIT_AS,
              &(struct rlimit){(rlim_t)process_virtual_kib(getpid()) * KIB + 8 * MIB, usual.rlim_max});
    scand_alloc(client, 16 * MIB, &err);
    setrlimit(RLIMIT_AS, &usual);
    CHECK_ERROR(err, SCAND_ERR_NO_MEMORY, "cannot make a host buffer");
    scand_disconnect(client);
    child_join(child);
}

static void answer_one_job_and_leave(void)
{
    welcome(PROTOCOL_VERSION, 8);
    succeed(next_request()->jobs[0]->id);
    say_farewell();
}

TEST(last_results_and_the_farewell_reach_the_caller_after_a_failed_send)
{
    scand_error err;
    scand_job jobs[] = {{.tag = 0}, {.tag = 1}, {.tag = 2}};
    scand_result results[4];
    pid_t child = play_daemon(answer_one_job_and_leave);
    scand_client *client = connect_to_child();
    REQUIRE(scand_submit(client, jobs, 2, &err) == 2);
    child_join(child);
    REQUIRE(scand_submit(client, jobs + 2, 1, &err) == 1);
    REQUIRE(scand_reap(client, results, 4, -1, &err) == 3 && results[0].error.code == 0);
    CHECK_ERROR(results[1].error, SCAND_ERR_LOST, "closed for 100%s of the day");
    CHECK_ERROR(results[2].error, SCAND_ERR_LOST, "closed for 100%s of the day");
    REQUIRE(scand_submit(client, jobs, 1, &err) < 0);
    CHECK_ERROR(err, SCAND_ERR_LOST, "closed for 100%s of the day");
    scand_disconnect(client);
}

static void answer_twice(void)
{
    welcome(PROTOCOL_VERSION, 8);
    uint64_t id = next_request()->jobs[0]->id;
    succeed(id);
    succeed(id);
    CHECK(!next_request(), "the client stayed");
}

TEST(a_second_answer_to_one_job_ends_the_connection)
{
    scand_job jobs[2] = {0};
    scand_result result;
    pid_t child = play_daemon(answer_twice);
    scand_client *client = connect_to_child();
    REQUIRE(scand_submit(client, jobs, 2, NULL) == 2);
    REQUIRE(scand_reap(client, &result, 1, -1, NULL) == 1 && result.error.code == 0);
    REQUIRE(scand_reap(client, &result, 1, -1, NULL) == 1);
    CHECK_ERROR(result.error, SCAND_ERR_LOST, "never made");
    scand_disconnect(client);
    child_join(child);
}

enum { MAX_IN_FLIGHT = PACKET_USUAL_JOBS + 6 };

static void answer_only_at_the_limit(void)
{
    welcome(PROTOCOL_VERSION, MAX_IN_FLIGHT);
    CHECK(next_request()->n_jobs == PACKET_USUAL_JOBS, "the first packet has too few jobs");
    const Wire__Request *request = next_request();
    CHECK(request->n_jobs == 6, "the second packet has %zu jobs", request->n_jobs);
    CHECK(poll(&(struct pollfd){.fd = peer, .events = POLLIN}, 1, 50) == 0, "a job came past the limit");
    succeed(request->jobs[5]->id);
    succeed(next_request()->jobs[0]->id);
    CHECK(!next_request(), "the client said more");
}

TEST(jobs_share_packets_and_keep_to_the_daemons_limit)
{
    static scand_job jobs[100];
    scand_result result;
    jobs[MAX_IN_FLIGHT - 1].tag = 5;
    pid_t child = play_daemon(answer_only_at_the_limit);
    scand_client *client = connect_to_child();
    REQUIRE(scand_submit(client, jobs, 100, NULL) == MAX_IN_FLIGHT);
    REQUIRE(scand_run(client, jobs, NULL, NULL) == 0);
    REQUIRE(scand_reap(client, &result, 1, 0, NULL) == 1 && result.tag == 5);
    scand_disconnect(client);
    child_join(child);
}

enum { CHUNKS = 2 * PIPELINE_MAX_DEPTH + 1 };

static void choose_the_gpu(void)
{
    welcome(PROTOCOL_VERSION, 2);
    int jobs = 0, calls = 0, buffers = 0;
    for (const Wire__Request *request; (request = next_request());) {
        if (request->create_buffer) {
            CHECK(request->create_buffer->size < (PIPELINE_MAX_DEPTH + 1ULL) * STAGING_CHUNK_BYTES,
                  "the ring's size");
            succeed(request->create_buffer->id);
            buffers++;
        }
        for (size_t i = 0; i < request->n_jobs; i++, jobs++) {
            bool is_first = request->jobs[i]->carry_count == 0;
            uint32_t engine = is_first ? SCAND_ENGINE_AUTO : SCAND_ENGINE_GPU;
            calls += is_first;
            CHECK(request->jobs[i]->engine == engine, "job %d has the wrong engine", jobs);
            succeed(request->jobs[i]->id);
        }
    }
    /* The other buffer is the total's. */
    CHECK(calls == 2 && jobs >= 2 * CHUNKS && buffers == 2, "%d calls, %d jobs and %d buffers", calls, jobs,
          buffers);
}

TEST(staged_calls_reuse_one_bounded_ring_and_each_keeps_to_one_engine)
{
    static uint8_t x[(size_t)CHUNKS * STAGING_CHUNK_BYTES];
    uint8_t total;
    pid_t child = play_daemon(choose_the_gpu);
    scand_client *client = connect_to_child();
    for (int call = 0; call < 2; call++)
        REQUIRE(scand_reduce_array(client, NULL, x, SCAND_U8, &total, 0, sizeof x, NULL) == 0);
    scand_disconnect(client);
    child_join(child);
}
