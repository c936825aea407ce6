/* The daemon's status, and scanctl's status and doctor. */
#include "tests/e2e/accounts.h"
#include "tests/e2e/library.h"
#include "tests/e2e/rudeness.h"
#include "tests/support/command.h"

/* Scripts then name it as $AT. */
static struct daemon *use(struct daemon *daemon)
{
    char option[96];
    snprintf(option, sizeof option, "--socket=%s", daemon->socket);
    setenv("AT", option, 1);
    return daemon;
}

/* Checks the exit status, and that the output has each of the texts. */
#define CHECK_SHOWS(script, status, ...) check_shows(script, status, (const char *[]){__VA_ARGS__, NULL})

static void check_shows(const char *script, int status, const char *const *texts)
{
    const struct command *command = command_run(script);
    CHECK(command->status == status, "%s exits with %d: %s", script, command->status, command->err);
    for (; *texts; texts++)
        CHECK(strstr(command->out, *texts), "%s lacks \"%s\":\n%s", script, *texts, command->out);
}

/* A client of that name, with a buffer of 4000 bytes, five jobs that ran and one that was refused. */
static void open_busy_peer(struct peer *peer, const struct daemon *daemon, const char *name)
{
    char own_name[16];
    prctl(PR_GET_NAME, own_name);
    prctl(PR_SET_NAME, name);
    peer_open(peer, daemon->socket);
    prctl(PR_SET_NAME, own_name);

    struct peer_buffer buffer = peer_buffer_create(peer, 1, 1000);
    peer_send_scans(peer, &buffer, 0, 5);
    peer_check_results(peer, 0, 5);
    peer_buffer_check(&buffer, 5);
    struct peer_job job;
    peer_job_init(&job, 5, 2, 1);
    peer_send_job(peer, &job);
    REQUIRE(peer_result(peer).error.code == SCAND_ERR_INVALID);
}

TEST(each_format_of_the_status_has_the_figures_and_keeps_a_clients_name_as_text)
{
    skip_unless_on_cpu();
    struct daemon *daemon = use(daemon_start("--user-map-limit", "3M", "--device-limit", "none", NULL));
    struct peer peer;
    open_busy_peer(&peer, daemon, "a\"\\\n\033\xff}\xc3\xa9");
    CHECK_SHOWS("scanctl status $AT", 0, "cpu: 5 jobs in ", "no GPU: scand was started with --engine cpu\n",
                "jobs: 6 ended, 1 of them failed\n", "for a user            1024      3.0 MiB ", "  3.9 KiB ",
                "  a\"\\\\x0a\\x1b\\xff}");
    CHECK_SHOWS("scanctl status --json $AT", 0, "\"jobs\": {\"ended\": 6, \"failed\": 1}",
                "\"name\": \"a\\\"\\\\\\\\x0a\\\\x1b\\\\xff}", "\"connections\": 1, \"mapped_bytes\": 4000,",
                "\"device_bytes\": {\"used\": 0, \"limit\": null,", "\"user_limit\": 3145728,");
    CHECK_SHOWS("scanctl status $AT --prometheus", 0, "\nscand_engine_jobs_total{engine=\"cpu\"} 5\n",
                "\nscand_used{quota=\"mapped_bytes\"} 4000\n", ",name=\"a\\\"\\\\\\\\x0a\\\\x1b\\\\xff}",
                "\nscand_limit{quota=\"mapped_bytes\",scope=\"user\"} 3145728\n",
                "\nscand_job_latency_seconds_bucket{le=\"+Inf\"} 6\n");
    close(peer.socket);
}

TEST(the_status_in_json_is_read_by_another_parser)
{
    skip_unless_on_cpu();
    if (command_run("python3 -c 'import json'")->status != 0)
        test_skip("it needs Python");
    struct peer peer;
    open_busy_peer(&peer, use(daemon_start(NULL)), "\",\\\n\xff");
    CHECK_SHOWS("scanctl status --json $AT | python3 -c 'import json, sys; "
                "print(*(c[\"name\"] for c in json.load(sys.stdin)[\"clients\"] if c[\"buffers\"]))'",
                0, "\",\\\\x0a\\xff\n");
    close(peer.socket);
}

TEST(the_jobs_of_a_client_that_has_left_stay_in_the_status_with_their_latency)
{
    skip_unless_on_cpu();
    struct daemon *daemon = daemon_start(NULL);
    struct peer peer, watcher;
    uint64_t start = now_ns();
    open_busy_peer(&peer, daemon, "busy");
    uint64_t elapsed = now_ns() - start;
    close(peer.socket);
    peer_open(&watcher, daemon->socket);
    CHECK_SOON(peer_sees_used(&watcher, "connections") == 1, "it has not left");

    const Wire__Status *status = peer_status(&watcher);
    const Wire__Latency *latency = status->latency;
    uint64_t count = 0, least = 0, most = 0;
    for (size_t i = 0; i < latency->n_counts; i++) {
        count += latency->counts[i];
        least += latency->counts[i] * (i ? latency->bounds_ns[i - 1] : 0);
        most += latency->counts[i] * (i < latency->n_bounds_ns ? latency->bounds_ns[i] : elapsed);
    }
    CHECK(count == 6 && status->engines[0]->jobs == 5 && status->failed_jobs == 1, "jobs are miscounted");
    CHECK(least < latency->sum_ns && latency->sum_ns <= min_u64(most, 6 * elapsed), "a latency is wrong");
    close(watcher.socket);
}

/* Of the jobs that fail here, only `too_long` gets as far as the daemon. */
TEST(a_cancelled_job_counts_for_the_time_that_it_ran)
{
    skip_unless_on_cpu();
    struct daemon *daemon = daemon_start(NULL);
    struct peer watcher;
    peer_open(&watcher, daemon->socket);
    uint64_t engine_ns = 0;
    for (int tries = 0; tries < 100 && engine_ns == 0; tries++) { /* it may be cancelled before it starts */
        scand_client *client;
        REQUIRE(scand_connect(daemon->socket, &client, NULL) == 0);
        endless_job_start(client, SCAND_SUM, SCAND_ENGINE_CPU);
        usleep(20000);
        endless_jobs_end(&client, 1);
        engine_ns = peer_status(&watcher)->engines[0]->busy_ns;
    }
    CHECK(engine_ns > 0, "the engine's time is not counted");
    close(watcher.socket);
}

TEST(the_daemon_counts_only_jobs_that_a_user_submitted)
{
    skip_unless_on_cpu();
    struct daemon *daemon = daemon_start(NULL);
    scand_client *client = daemon_connect(daemon);
    int32_t *x = random_ints(client, 8), *y = random_ints(client, 8), own[9] = {0};
    scand_job good = sum_job(0, x, y, 8), linked = good, too_long = sum_job(0, x, y, 9), bad = {.rank = 9};
    linked.flags = SCAND_LINKED;
    scand_job jobs[] = {good, bad, linked, linked, good, linked, too_long, bad, bad, good};
    const int codes[COUNT_OF(jobs)] = {[1] = SCAND_ERR_INVALID, SCAND_ERR_CANCELLED, SCAND_ERR_CANCELLED,
                                       [6] = SCAND_ERR_INVALID, SCAND_ERR_INVALID,   SCAND_ERR_INVALID};
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        jobs[i].tag = i;
    REQUIRE(scand_submit(client, jobs, COUNT_OF(jobs), NULL) == COUNT_OF(jobs));
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        scand_result result;
        REQUIRE(scand_reap(client, &result, 1, -1, NULL) == 1);
        CHECK(result.tag == i && result.error.code == codes[i], "%zu: %s", i, result.error.message);
    }
    REQUIRE(scand_run(client, &bad, NULL, NULL) == SCAND_ERR_INVALID);
    REQUIRE(scand_scan_array(client, NULL, own, SCAND_I32, own + 1, 0, 8, NULL) == SCAND_ERR_INVALID);
    REQUIRE(scand_run(client, &linked, NULL, NULL) == SCAND_ERR_CANCELLED);
    use(daemon);
    CHECK_SHOWS("scanctl status $AT", 0, "jobs: 5 ended, 1 of them failed\n");

    daemon_signal(daemon, SIGKILL);
    daemon_restart(daemon);
    REQUIRE(scand_reconnect(client, NULL) == 0);
    REQUIRE(scand_run(client, &linked, NULL, NULL) == SCAND_ERR_CANCELLED);
    REQUIRE(scand_run(client, &good, NULL, NULL) == 0 && scand_run(client, &linked, NULL, NULL) == 0);
    CHECK_SHOWS("scanctl status $AT", 0, "jobs: 2 ended, 0 of them failed\n");
}

TEST(only_root_sees_other_users_in_the_status)
{
    skip_unless_on_cpu();
    skip_unless_users_can_change();
    struct daemon *daemon = daemon_start(NULL);
    struct peer root, alice, bob;
    peer_open(&root, daemon->socket);
    peer_as(ALICE, peer_open, &alice, daemon);
    peer_as(BOB, peer_open, &bob, daemon);
    CHECK_SOON(peer_sees_used(&alice, "connections") == 3, "the totals are not everyone's");

    const Wire__Status *status = peer_status(&alice);
    REQUIRE(status->n_users == 1 && status->n_clients == 1);
    CHECK(status->users[0]->uid == ALICE && status->clients[0]->uid == ALICE, "she sees another");
    status = peer_status(&root);
    CHECK(status->n_users == 3 && status->n_clients == 3, "root sees %zu users", status->n_users);
    close(root.socket);
    close(alice.socket);
    close(bob.socket);
}

static void say_hello_for_status(struct peer *peer, const char *socket)
{
    Wire__Hello hello = WIRE__HELLO__INIT;
    hello.version = PROTOCOL_VERSION;
    hello.has_for_status = hello.for_status = true;
    Wire__Request request = WIRE__REQUEST__INIT;
    request.hello = &hello;
    peer_connect(peer, socket);
    packet_send(peer->socket, &request.base, -1, NULL); /* the daemon may have hung up already */
}

static bool takes_the_place(const struct daemon *daemon, scand_client **client)
{
    return *client || scand_connect(daemon->socket, client, NULL) == 0;
}

TEST(at_the_limit_on_connections_an_administrator_gets_the_status_and_nothing_else)
{
    skip_unless_on_cpu();
    struct daemon *daemon = use(daemon_start("--connection-limit", "1", NULL));
    scand_client *client = NULL;
    CHECK_SOON(takes_the_place(daemon, &client), "nobody gets in");
    CHECK_SHOWS("for i in $(seq 20); do scanctl status --json $AT || exit; done", 0, "\"connections\": 1,");
    CHECK_SHOWS("scanctl doctor $AT", 1, "problem  at or near the limit on connections\n");

    struct peer peer;
    say_hello_for_status(&peer, daemon->socket);
    const Wire__Reply *reply = peer_receive(&peer);
    REQUIRE(reply && reply->welcome);
    struct peer_job job;
    peer_job_init(&job, 1, 1, 1);
    peer_send_job(&peer, &job);
    peer_check_farewell(&peer, SCAND_ERR_LIMIT, "--connection-limit is 1");
    scand_disconnect(client);
}

TEST(at_the_limit_on_connections_other_users_get_no_status)
{
    skip_unless_on_cpu();
    skip_unless_users_can_change();
    struct daemon *daemon = daemon_start("--connection-limit", "1", NULL);
    scand_client *client = NULL;
    CHECK_SOON(takes_the_place(daemon, &client), "nobody gets in");
    struct peer alice;
    peer_as(ALICE, say_hello_for_status, &alice, daemon);
    peer_check_farewell(&alice, SCAND_ERR_LIMIT, "--connection-limit is 1");
    scand_disconnect(client);
}

TEST(a_status_of_very_many_clients_lists_some_and_counts_all)
{
    skip_unless_on_cpu();
    enum { COUNT = 600 };
    static int sockets[COUNT];
    struct daemon *daemon = daemon_start(NULL);
    struct peer peer;
    for (size_t i = 0; i < COUNT; i++) {
        peer_open(&peer, daemon->socket);
        sockets[i] = peer.socket;
    }
    CHECK_SOON(peer_sees_used(&peer, "connections") == COUNT, "connections are miscounted");
    CHECK(peer_status(&peer)->n_clients == 512, "the list is not cut at 512");
    for (size_t i = 0; i < COUNT; i++)
        close(sockets[i]);
}

TEST(status_and_doctor_refuse_bad_usage)
{
    skip_unless_on_cpu();
    use(daemon_shared());
    CHECK_REFUSES("scanctl status $AT --json --prometheus", 2, "give one");
    CHECK_REFUSES("scanctl status $AT --socket", 2, "--socket PATH");
    CHECK_REFUSES("scanctl status --socket absent", 3, "absent: No such file");
    CHECK_REFUSES("scanctl status $AT >/dev/full", 1, "cannot write");
    CHECK_REFUSES("scanctl doctor $AT --json", 2, "no option '--json'");
}

TEST(the_doctor_names_each_problem_and_its_remedy)
{
    skip_unless_on_cpu();
    struct daemon *daemon = use(daemon_start("--user-buffer-limit", "1", NULL));
    CHECK_SHOWS("scanctl doctor $AT", 1, "ok       a daemon answers",
                "to do  start scand without --engine cpu", "ok       no limit");
    random_ints(daemon_connect(daemon), 1);
    CHECK_SHOWS("scanctl doctor $AT", 1, "problem  at or near the limit on buffers\n");
    daemon_signal(daemon, SIGKILL);
    CHECK_SHOWS("CUDA_VISIBLE_DEVICES= scanctl doctor $AT", 3, "to do  its daemon has ended",
                "ok       a private daemon starts\nproblem  no GPU: ");
    CHECK_SHOWS("CUDA_VISIBLE_DEVICES= scanctl doctor --socket absent", 3, "absent: No such file",
                "to do  start scand,");
}

TEST(the_doctor_finds_nothing_wrong_with_a_daemon_that_has_its_gpu)
{
    if (test_engine() != SCAND_ENGINE_GPU)
        test_skip("it needs the GPU engine");
    use(daemon_shared());
    CHECK_SHOWS("scanctl doctor $AT", 0, "ok       the GPU is ", "ok       a job on the CPU gives",
                "ok       a job on the GPU gives");
}
