/* Finding the daemon, losing it, and fork. The default connection lasts as long as its process, so only
 * children use it. */
#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "tests/e2e/library.h"
#include "tests/support/process.h"

static void check_default_connection(void)
{
    scand_error err = {0};
    int32_t x[100], y[100] = {0};
    test_random_bytes(x, sizeof x);
    CHECK(scand_cumsum(x, y, 100, &err) == 0 && is_running_sum(x, y, 100), "wrong sums: %s", err.message);
}

TEST(a_failure_to_connect_names_the_path)
{
    scand_error err;
    scand_client *client = NULL;
    char path[120];
    snprintf(path, sizeof path, "%s/%0*d", test_folder(), 106 - (int)strlen(test_folder()), 0);
    REQUIRE(strlen(path) == 107 && scand_connect(path, &client, &err) == SCAND_ERR_NO_DAEMON);
    CHECK_ERROR(err, SCAND_ERR_NO_DAEMON, path);

    REQUIRE(symlink(daemon_shared()->socket, path) == 0);
    memcpy(path + 107, "0", 2);
    REQUIRE(scand_connect(path, &client, &err) < 0 && !client);
    CHECK_ERROR(err, SCAND_ERR_INVALID, "107 bytes, not 108");
    CHECK_ERROR(err, SCAND_ERR_INVALID, path);
    path[107] = 0;
    REQUIRE_OK(scand_connect(path, &client, &err), err);
    CHECK((scand_gpu_name(client) != NULL) == (test_engine() == SCAND_ENGINE_GPU), "the GPU's name");
    scand_disconnect(client);
}

TEST(the_default_socket_is_the_variable_and_then_the_users)
{
    char folder[64], user_socket[96], absent[96];
    snprintf(folder, sizeof folder, "%s/scand", test_folder());
    snprintf(user_socket, sizeof user_socket, "%s/scand.sock", folder);
    snprintf(absent, sizeof absent, "%s/absent", folder);
    REQUIRE(mkdir(folder, 0700) == 0 && symlink(daemon_shared()->socket, user_socket) == 0);

    pid_t child = child_fork();
    if (child == 0) {
        scand_error err;
        setenv("XDG_RUNTIME_DIR", test_folder(), 1);
        setenv("SCAND_SOCKET", absent, 1);
        CHECK(!scand_alloc(NULL, 8, &err), "there is no daemon");
        CHECK_ERROR(err, SCAND_ERR_NO_DAEMON, absent);
        CHECK(scand_fd(NULL) == SCAND_ERR_NO_DAEMON && !scand_gpu_name(NULL), "there is no daemon");
        unsetenv("SCAND_SOCKET");
        check_default_connection();
        child_exit();
    }
    child_join(child);
}

/* A socket that takes connections and never answers. */
static int listen_in_silence(struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    snprintf(address->sun_path, sizeof address->sun_path, "%s/silent", test_folder());
    int listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0);
    REQUIRE(bind(listener, (struct sockaddr *)address, sizeof *address) == 0 && listen(listener, 4) == 0);
    return listener;
}

TEST(submitting_and_cancelling_do_not_make_the_default_connection)
{
    struct sockaddr_un address;
    int listener = listen_in_silence(&address);
    pid_t child = child_fork();
    if (child == 0) {
        scand_error err;
        setenv("SCAND_SOCKET", address.sun_path, 1);
        CHECK(scand_cancel(NULL, 1, &err) == 0 && scand_submit(NULL, NULL, 0, &err) == 0, "%s", err.message);
        CHECK(scand_submit(NULL, &(scand_job){0}, 1, &err) < 0, "the job was taken");
        CHECK_ERROR(err, SCAND_ERR_INVALID, "no default connection yet");
        child_exit();
    }
    child_join(child);
    CHECK(accept(listener, NULL, NULL) < 0, "it connected");
    close(listener);
}

static void *connect_in_vain(void *path)
{
    scand_client *client;
    return scand_connect(path, &client, NULL) == SCAND_ERR_NO_DAEMON ? path : NULL;
}

TEST(a_fork_during_the_handshake_leaves_the_child_no_socket)
{
    struct sockaddr_un address;
    int listener = listen_in_silence(&address), descriptors = process_descriptor_count(getpid());
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, connect_in_vain, address.sun_path) == 0);
    CHECK(poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, 60000) == 1, "nobody connected");
    pid_t child = child_fork();
    if (child == 0) {
        CHECK(process_descriptor_count(getpid()) == descriptors, "the child has the socket");
        child_exit();
    }
    child_join(child);
    close(accept(listener, NULL, NULL));
    void *has_failed;
    pthread_join(thread, &has_failed);
    close(listener);
    REQUIRE(has_failed);
}

TEST(a_child_gets_a_default_connection_of_its_own)
{
    const char *socket = daemon_shared()->socket;
    pid_t child = child_fork();
    if (child == 0) {
        setenv("SCAND_SOCKET", socket, 1);
        check_default_connection();
        scand_result result;
        CHECK(scand_submit(NULL, &(scand_job){.tag = 3}, 1, NULL) == 1, "submit");
        pid_t grandchild = fork();
        check_default_connection();
        CHECK(scand_reap(NULL, &result, 1, -1, NULL) == (grandchild != 0), "the result is the parent's");
        if (grandchild != 0)
            child_join(grandchild);
        child_exit();
    }
    child_join(child);
}

static void use_inherited_handles(scand_client *client, const scand_job *job, int32_t *x, int32_t *y)
{
    scand_error err;
    scand_result result;
    CHECK(scand_submit(client, job, 1, &err) == SCAND_ERR_INVALID, "submit");
    CHECK_ERROR(err, SCAND_ERR_INVALID, "fork");
    CHECK(scand_reap(client, &result, 1, -1, &err) == SCAND_ERR_INVALID, "reap");
    CHECK(scand_run(client, job, &result, &err) == SCAND_ERR_INVALID, "run");
    CHECK(scand_fd(client) == SCAND_ERR_INVALID && !scand_alloc(client, 8, &err), "fd and alloc");

    /* Their memory is still memory. */
    int32_t sums[8] = {0};
    CHECK(scand_cumsum(x, sums, 8, &err) == 0 && is_running_sum(x, sums, 8), "%s", err.message);
    scand_free(y);
    scand_disconnect(client);
}

TEST(inherited_handles_give_errors_and_leave_the_parent_alone)
{
    scand_error err;
    scand_result result;
    struct daemon *daemon = daemon_shared();
    scand_client *client = daemon_connect(daemon);
    int32_t *x = random_ints(client, 8), *y = random_ints(client, 16);
    scand_job job = sum_job(7, x, y, 8);
    int fd = scand_fd(client);
    REQUIRE(scand_submit(client, &job, 1, &err) == 1);

    int descriptors = process_descriptor_count(getpid());
    pid_t child = child_fork();
    if (child == 0) {
        CHECK(process_descriptor_count(getpid()) <= descriptors - 3, "the child keeps the connection open");
        setenv("SCAND_SOCKET", daemon->socket, 1);
        use_inherited_handles(client, &job, x, y);
        child_exit();
    }
    child_join(child);
    REQUIRE(poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 60000) == 1);
    REQUIRE(scand_reap(client, &result, 1, -1, &err) == 1 && result.tag == 7 && result.error.code == 0);
    job = sum_job(8, x, y + 8, 8);
    REQUIRE_OK(scand_run(client, &job, NULL, &err), err);
    REQUIRE(is_running_sum(x, y, 8) && is_running_sum(x, y + 8, 8));
}

TEST(when_the_daemon_is_killed_each_job_ends_once_and_then_calls_fail)
{
    enum { JOBS = 500, COUNT = 1 << 20 };
    static int32_t own[COUNT];
    scand_error err;
    scand_result result;
    struct daemon *daemon = daemon_start(NULL);
    scand_client *client = daemon_connect(daemon), *idle = daemon_connect(daemon);
    scand_client *staging = daemon_connect(daemon);
    REQUIRE_OK(scand_scan_array(staging, NULL, own, SCAND_I32, own, 0, COUNT, &err), err);
    int32_t *x = random_ints(client, 8), *y = random_ints(client, 8), first = x[0];

    daemon_freeze(daemon);
    scand_job job = sum_job(0, x, y, 8);
    for (; job.tag < JOBS; job.tag++)
        CHECK(scand_submit(client, &job, 1, &err) == 1, "job %d was not taken", (int)job.tag);
    daemon_signal(daemon, SIGKILL);

    for (uint64_t tag = 0; tag < JOBS; tag++) {
        REQUIRE(scand_reap(client, &result, 1, -1, &err) == 1 && result.tag == tag);
        REQUIRE(result.error.code == SCAND_ERR_LOST);
    }
    REQUIRE(scand_reap(client, &result, 1, -1, &err) == SCAND_ERR_LOST);
    REQUIRE(scand_submit(client, &job, 1, &err) == SCAND_ERR_LOST);
    REQUIRE(scand_run(client, &job, &result, &err) == SCAND_ERR_LOST && result.tag == JOBS);
    REQUIRE(!scand_alloc(client, 8, &err) && x[0] == first);
    CHECK_ERROR(err, SCAND_ERR_LOST, "connection");
    scand_free(x);

    REQUIRE(poll(&(struct pollfd){.fd = scand_fd(idle), .events = POLLIN}, 1, 10000) == 1);
    REQUIRE(scand_reap(idle, &result, 1, 0, &err) == SCAND_ERR_LOST);
    REQUIRE(scand_scan_array(staging, NULL, own, SCAND_I32, own, 0, COUNT, &err) == SCAND_ERR_LOST);
}
