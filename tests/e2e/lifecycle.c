/* How the daemon starts and stops, and what it does to the path of its socket. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/util.h"
#include "tests/e2e/protocol_peer.h"
#include "tests/support/command.h"
#include "tests/support/test.h"

/* Starts scand with `flags`, waits until it listens, stops it, and prints its log. */
#define START_AND_STOP(flags)                                                                    \
    "scand " flags " 2>log & until grep -qs listening log || ! kill -0 $!; do sleep 0.01; done;" \
    "kill $! && wait $! && cat log && rm log"

static void check_logs(const char *script, const char *words)
{
    const struct command *got = command_run(script);
    CHECK(got->status == 0 && strstr(got->out, words), "wanted \"%s\"; got status %d and: %s%s", words,
          got->status, got->out, got->err);
}

/* Listens at "socket" in the test's folder. */
static int listen_here(struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    snprintf(address->sun_path, sizeof address->sun_path, "%s/socket", test_folder());
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    REQUIRE(bind(fd, (struct sockaddr *)address, sizeof *address) == 0 && listen(fd, 8) == 0);
    return fd;
}

TEST(sigterm_finishes_the_jobs_in_flight_and_removes_the_socket)
{
    struct daemon *daemon = daemon_start(NULL);
    struct peer peer, idle, silent;
    peer_connect(&silent, daemon->socket);
    peer_open(&idle, daemon->socket);
    peer_open(&peer, daemon->socket);
    struct peer_buffer buffer = peer_buffer_create(&peer, 1, peer_slow_count() / 4);

    /* While it is stopped, so that the signal finds more packets unread than one turn of its loop takes. */
    REQUIRE(kill(daemon->pid, SIGSTOP) == 0 && waitpid(daemon->pid, NULL, WUNTRACED) == daemon->pid);
    for (uint64_t id = 0; id < 20; id++)
        peer_send_scans(&peer, &buffer, id, 1);
    kill(daemon->pid, SIGTERM);
    int status = daemon_signal(daemon, SIGCONT);
    CHECK(status == 0, "status %#x: %s", status, daemon_log(daemon));
    CHECK(access(daemon->socket, F_OK) < 0, "the socket is still there");

    peer_check_results(&peer, 0, 20);
    peer_buffer_check(&buffer, 20);
    peer_check_farewell(&peer, SCAND_ERR_LOST, "stopping");
    peer_check_farewell(&idle, SCAND_ERR_LOST, "stopping");
    peer_check_farewell(&silent, SCAND_ERR_LOST, "stopping");
}

TEST(a_second_signal_cancels_the_jobs_and_leaves_a_client_that_never_reads)
{
    struct daemon *daemon = daemon_start(NULL);
    struct peer peer, deaf;
    peer_open(&deaf, daemon->socket);
    peer_flood(&deaf);
    peer_open(&peer, daemon->socket);
    struct peer_buffer buffer = peer_buffer_create(&peer, 1, peer_slow_count());
    struct peer_buffer last = peer_buffer_create(&peer, 2, 100);
    /* Once beforehand, since compiling can take longer than the daemon then waits. */
    peer_send_scans(&peer, &last, 0, 1);
    peer_check_results(&peer, 0, 1);
    peer_send_scans(&peer, &buffer, 0, peer.max_in_flight - 1);
    peer_send_scans(&peer, &last, peer.max_in_flight - 1, 1);
    kill(daemon->pid, SIGINT);
    kill(daemon->pid, SIGTERM);

    unsigned ran = 0;
    for (uint64_t id = 0; id < peer.max_in_flight; id++) {
        struct peer_result result = peer_result(&peer);
        REQUIRE(result.id == id);
        if (result.error.code == 0)
            REQUIRE(ran++ == id);
        else
            CHECK_ERROR(result.error, SCAND_ERR_LOST, "stopping");
    }
    CHECK(ran < peer.max_in_flight, "every job ran");
    peer_check_farewell(&peer, SCAND_ERR_LOST, "stopping");
    peer_buffer_check(&last, 1);
    peer_buffer_free(&buffer); /* a job may have stopped half way through it */
    int status = daemon_signal(daemon, 0);
    CHECK(status == 0, "status %#x: %s", status, daemon_log(daemon));
    close(deaf.socket);
}

TEST(a_stale_socket_is_replaced)
{
    struct sockaddr_un address;
    close(listen_here(&address));
    check_logs(START_AND_STOP("--engine cpu --socket socket"), "listening at socket");
    CHECK(access(address.sun_path, F_OK) < 0, "the socket is still there");
}

TEST(a_live_daemons_socket_and_other_files_are_never_replaced)
{
    struct daemon *daemon = daemon_shared();
    char script[128];
    snprintf(script, sizeof script, "timeout 20 scand --engine cpu --socket %s", daemon->socket);
    CHECK_REFUSES(script, 1, "already listening");
    peer_check_served(daemon->socket);

    CHECK_REFUSES("echo precious >file; timeout 20 scand --engine cpu --socket file", 1, "not a socket");
    CHECK_PRINTS("cat file", "precious");
}

TEST(a_stopping_daemon_leaves_the_socket_of_its_successor)
{
    struct daemon *daemon = daemon_start("--engine", "cpu", NULL);
    struct sockaddr_un address;
    int successor = listen_here(&address);
    REQUIRE(rename(address.sun_path, daemon->socket) == 0);
    CHECK(daemon_signal(daemon, SIGINT) == 0, "%s", daemon_log(daemon));
    CHECK(access(daemon->socket, F_OK) == 0, "the socket has gone");
    close(successor);
}

TEST(an_inherited_socket_is_served_and_left_in_place)
{
    struct sockaddr_un address;
    int listener = listen_here(&address);
    const char *program = test_build_path("bin/scand");
    struct daemon daemon = {.pid = fork()};
    REQUIRE(daemon.pid >= 0);
    if (daemon.pid == 0) {
        char pid[16];
        snprintf(pid, sizeof pid, "%d", getpid());
        setenv("LISTEN_PID", pid, 1);
        setenv("LISTEN_FDS", "1", 1);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(listener, 3);
        fcntl(3, F_SETFD, 0);
        execl(program, program, "--socket", address.sun_path, "--log-level", "error", "--engine",
              test_engine() == SCAND_ENGINE_GPU ? "gpu" : "cpu", NULL);
        _exit(127);
    }
    close(listener);
    peer_check_served(address.sun_path);
    CHECK(daemon_signal(&daemon, SIGTERM) == 0, "it did not stop cleanly");
    CHECK(access(address.sun_path, F_OK) == 0, "the socket has gone");

    CHECK_REFUSES("export LISTEN_PID=$$ LISTEN_FDS=1; exec scand --engine cpu 3</dev/null", 1,
                  "not a listening");
    check_logs("export LISTEN_PID=$$ LISTEN_FDS=1;" START_AND_STOP("--engine cpu"), "scand.sock");
}

TEST(the_socket_comes_from_the_flag_then_the_environment)
{
    check_logs(START_AND_STOP("--engine cpu"), "/run/scand/scand.sock");
    CHECK_PRINTS("ls run", "scand");
    check_logs("export SCAND_SOCKET=named;" START_AND_STOP("--engine cpu"), "listening at named");
    check_logs("export SCAND_SOCKET=named;" START_AND_STOP("--engine cpu --socket flag"),
               "listening at flag");
    CHECK_REFUSES("scand --socket $(printf %0108d 0)", 1, "1 to 107 bytes, not 108");
}

TEST(the_log_says_which_gpu_it_owns_or_why_it_has_none)
{
    const char *log = daemon_log(daemon_shared());
    const char *words = test_engine() == SCAND_ENGINE_GPU
                            ? "scand: owns GPU 0: "
                            : "scand: no GPU: scand was started with --engine cpu";
    CHECK(strstr(log, words), "%s", log);
    CHECK(!*daemon_log(daemon_start("--engine", "cpu", "--log-level", "warning", NULL)), "it logged");
}

TEST(without_its_gpu_auto_goes_on_and_gpu_fails)
{
    check_logs(START_AND_STOP("--gpu 9999 --cache-dir '' --pin-limit 1G"), " no GPU: ");
    CHECK_REFUSES("scand --engine gpu --gpu 9999 --cache-dir '' --socket socket", 1, "there is no GPU: ");
    CHECK_PRINTS("test ! -e socket", "");
}

TEST(bad_usage_exits_with_2_and_names_the_mistake)
{
    CHECK_REFUSES("scand --sokcet x", 2, "unknown option \"--sokcet\"");
    CHECK_REFUSES("scand serve", 2, "unexpected argument \"serve\"");
    CHECK_REFUSES("scand --threads", 2, "--threads needs a value");
    CHECK_REFUSES("scand --threads 0", 2, "from 1 to 1024, not \"0\"");
    CHECK_REFUSES("scand --gpu -1", 2, "not \"-1\"");
    CHECK_REFUSES("scand --engine tpu", 2, "auto|cpu|gpu, not \"tpu\"");
    CHECK_REFUSES("scand --log-level ''", 2, "error|warning|info|debug");
    CHECK_REFUSES("scand --pin-limit 4X", 2, "not \"4X\"");
    CHECK_REFUSES("scand --pin-limit 16777216T", 2, "not \"16777216T\"");
    CHECK_PRINTS("scand --pin-limit 16777215T --version", "scand " SCAND_VERSION);
    CHECK_PRINTS("scand --help | head -n 1", "Usage: scand [OPTION]...");
}
