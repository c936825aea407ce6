/* What the daemon tells a service manager, which the test plays. */
#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/util.h"
#include "tests/e2e/patient.h"
#include "tests/e2e/protocol_peer.h"
#include "tests/support/command.h"
#include "tests/support/test.h"

#define WATCHDOG_USEC "80000"

enum { PATIENCE_MS = 20000, SILENCE_MS = 200 };

struct manager {
    int listener, notices;
    struct daemon daemon;
};

/* A name that begins with @ is abstract. */
static int bind_to(const char *name, int type)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int length = snprintf(address.sun_path, sizeof address.sun_path, "%s", name);
    if (*name == '@')
        address.sun_path[0] = 0;
    int fd = socket(AF_UNIX, type | SOCK_CLOEXEC, 0);
    REQUIRE(bind(fd, (struct sockaddr *)&address, offsetof(struct sockaddr_un, sun_path) + length) == 0);
    return fd;
}

static void skip_in_simulator(void)
{
    if (test_is_simulated())
        test_skip("it does not depend on the kernels");
}

/* Opens the sockets. The daemon is not started yet. */
static void open_manager(struct manager *manager, bool is_abstract)
{
    char name[96];
    snprintf(name, sizeof name, "%s%s/notices", is_abstract ? "@" : "", test_folder());
    manager->notices = bind_to(name, SOCK_DGRAM);
    snprintf(manager->daemon.log, sizeof manager->daemon.log, "%s/log", test_folder());
    snprintf(manager->daemon.socket, sizeof manager->daemon.socket, "%s/socket", test_folder());
    manager->listener = bind_to(manager->daemon.socket, SOCK_SEQPACKET);
    REQUIRE(listen(manager->listener, 8) == 0);
}

/* `settings` are more variables, as a shell takes them. */
static void activate(struct manager *manager, bool is_abstract, const char *settings)
{
    char script[512];
    snprintf(script, sizeof script,
             "export LISTEN_PID=$$ LISTEN_FDS=1 NOTIFY_SOCKET=%s$1/notices WATCHDOG_USEC=" WATCHDOG_USEC
             " %s; exec \"$0\" --engine %s 2>$1/log",
             is_abstract ? "@" : "", settings, test_engine() == SCAND_ENGINE_GPU ? "gpu" : "cpu");
    const char *folder = test_folder(), *program = test_build_path("bin/scand");
    manager->daemon.pid = fork();
    REQUIRE(manager->daemon.pid >= 0);
    if (manager->daemon.pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(manager->listener, 3);
        fcntl(3, F_SETFD, 0);
        execl("/bin/sh", "sh", "-c", script, program, folder, NULL);
        _exit(127);
    }
}

/* The next notice, or "" if none comes in time. */
static const char *hear(const struct manager *manager, int timeout_ms)
{
    static char notice[64];
    memset(notice, 0, sizeof notice);
    if (poll(&(struct pollfd){.fd = manager->notices, .events = POLLIN}, 1, timeout_ms) > 0)
        recv(manager->notices, notice, sizeof notice - 1, 0);
    return notice;
}

static void check_hears(const struct manager *manager, const char *want)
{
    const char *got = hear(manager, PATIENCE_MS);
    CHECK(strcmp(got, want) == 0, "wanted %s, got \"%s\": %s", want, got, daemon_log(&manager->daemon));
}

static void stop(struct manager *manager)
{
    kill(manager->daemon.pid, SIGTERM);
    const char *notice;
    do
        notice = hear(manager, PATIENCE_MS);
    while (strcmp(notice, "WATCHDOG=1") == 0);
    CHECK(strcmp(notice, "STOPPING=1") == 0, "got \"%s\"", notice);
    close(manager->notices);
    CHECK(daemon_signal(&manager->daemon, 0) == 0, "%s", daemon_log(&manager->daemon));
    close(manager->listener);
}

TEST(an_activated_daemon_reports_readiness_life_and_stopping)
{
    skip_in_simulator();
    struct manager manager;
    struct peer early;
    open_manager(&manager, false);
    peer_connect(&early, manager.daemon.socket);
    activate(&manager, false, "WATCHDOG_PID=$$");
    check_hears(&manager, "READY=1");
    peer_check_served(manager.daemon.socket);
    for (int i = 0; i < 3; i++)
        check_hears(&manager, "WATCHDOG=1");
    stop(&manager);
    peer_check_farewell(&early, SCAND_ERR_LOST, "stopping");
}

TEST(an_abstract_socket_is_notified_and_another_process_watchdog_is_left_alone)
{
    skip_in_simulator();
    struct manager manager;
    open_manager(&manager, true);
    activate(&manager, true, "WATCHDOG_PID=$PPID");
    check_hears(&manager, "READY=1");
    CHECK(!*hear(&manager, SILENCE_MS), "it fed the watchdog");
    stop(&manager);
    CHECK_REFUSES("NOTIFY_SOCKET=relative scand --engine cpu --log-level error", 1,
                  "NOTIFY_SOCKET must begin");
}

/* ---- Threads that hang ---- */

static bool is_service(pid_t pid, pid_t thread)
{
    char path[64], name[32] = "";
    snprintf(path, sizeof path, "/proc/%d/task/%d/comm", pid, thread);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    bool has_name = read(fd, name, sizeof name - 1) > 0;
    close(fd);
    return has_name && strcmp(name, "scand-io\n") == 0;
}

struct frozen {
    pid_t threads[2048];
    size_t count;
};

/* Halts the service threads, or all the others but the main one, as a debugger would. */
static void freeze(pid_t pid, bool services, struct frozen *frozen)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    DIR *folder = opendir(path);
    REQUIRE(folder);
    frozen->count = 0;
    for (const struct dirent *entry;
         (entry = readdir(folder)) && frozen->count < COUNT_OF(frozen->threads);) {
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        if (thread > 0 && thread != pid && is_service(pid, thread) == services &&
            ptrace(PTRACE_SEIZE, thread, NULL, NULL) == 0) {
            ptrace(PTRACE_INTERRUPT, thread, NULL, NULL);
            waitpid(thread, NULL, __WALL);
            frozen->threads[frozen->count++] = thread;
        }
    }
    closedir(folder);
}

static void check_falls_silent(const struct manager *manager)
{
    int late = 0; /* some were on their way */
    while (late < 30 && *hear(manager, SILENCE_MS))
        late++;
    CHECK(late < 30, "the watchdog is still fed");
}

/* Returns whether threads could be halted at all. */
static bool check_starves_watchdog(const struct manager *manager, bool services)
{
    static struct frozen frozen;
    freeze(manager->daemon.pid, services, &frozen);
    if (frozen.count == 0)
        return false;
    check_falls_silent(manager);
    while (frozen.count > 0)
        ptrace(PTRACE_DETACH, frozen.threads[--frozen.count], NULL, NULL);
    check_hears(manager, "WATCHDOG=1");
    return true;
}

TEST(the_watchdog_starves_while_a_service_or_an_engine_hangs)
{
    skip_in_simulator();
    struct manager manager;
    struct peer peer;
    open_manager(&manager, false);
    activate(&manager, false, "");
    check_hears(&manager, "READY=1");
    check_hears(&manager, "WATCHDOG=1");
    peer_open(&peer, manager.daemon.socket);
    struct peer_buffer buffer = peer_buffer_create(&peer, 1, peer_slow_count());

    bool can_freeze = check_starves_watchdog(&manager, true);
    if (can_freeze) {
        const char *log = daemon_log(&manager.daemon);
        CHECK(strstr(log, "serves connections does not respond"), "%s", log);
        peer_send_scans(&peer, &buffer, 0, peer.max_in_flight);
        peer_check_results(&peer, 0, 1);
        check_starves_watchdog(&manager, false);
    }
    close(peer.socket);
    peer_buffer_free(&buffer);
    stop(&manager);
    if (!can_freeze)
        test_skip("this machine does not let a process trace its child");
}

/* ---- A driver that hangs ---- */

static void stall_in(struct faults *faults, const char *call)
{
    snprintf(faults->stalled_call, sizeof faults->stalled_call, "%s", call);
    faults->has_stalled = false;
    faults->stalls = true;
}

/* Drops the notices that came before the hang. */
static void await_stall(const struct manager *manager, const struct faults *faults)
{
    CHECK_SOON((hear(manager, 0), faults->has_stalled), "the daemon never called %s", faults->stalled_call);
    while (*hear(manager, 0))
        continue;
}

static void check_stall_starves_watchdog(const struct manager *manager, struct faults *faults)
{
    await_stall(manager, faults);
    check_falls_silent(manager);
    faults->stalls = false;
    check_hears(manager, "WATCHDOG=1");
}

static void ask_for_device_buffer(struct peer *peer, uint64_t name, uint64_t size)
{
    Wire__CreateBuffer creation = WIRE__CREATE_BUFFER__INIT;
    creation.buffer = name;
    creation.where = SCAND_DEVICE;
    creation.size = size;
    Wire__Request request = WIRE__REQUEST__INIT;
    request.create_buffer = &creation;
    peer_send(peer, &request, -1);
}

TEST(the_watchdog_starves_while_the_driver_hangs_over_a_buffer_but_allows_for_its_size)
{
    require_simulator();
    struct manager manager;
    struct peer peer;
    struct faults *faults = faults_offer(&(struct faults){0});
    open_manager(&manager, false);
    activate(&manager, false, "");
    unsetenv("SCAND_SIM_FAULTS");
    check_hears(&manager, "READY=1");
    peer_open(&peer, manager.daemon.socket);

    stall_in(faults, "cuMemAllocAsync");
    ask_for_device_buffer(&peer, 1, 100);
    check_stall_starves_watchdog(&manager, faults);
    REQUIRE(peer_result(&peer).error.code == 0);
    const char *log = daemon_log(&manager.daemon);
    CHECK(strstr(log, "driver does not respond"), "%s", log);

    stall_in(faults, "cuMemFreeAsync");
    peer_destroy(&peer, 1);
    check_stall_starves_watchdog(&manager, faults);

    struct peer_buffer buffer = peer_buffer_create(&peer, 2, 100);
    stall_in(faults, "cuMemHostRegister");
    peer_send_scans(&peer, &buffer, 0, 1);
    check_stall_starves_watchdog(&manager, faults);
    peer_check_results(&peer, 0, 1);
    peer_buffer_check(&buffer, 1);

    stall_in(faults, "cuMemCreate");
    ask_for_device_buffer(&peer, 3, 2 * GIB); /* for which it allows half a minute */
    await_stall(&manager, faults);
    for (int i = 0; i < 6; i++)
        check_hears(&manager, "WATCHDOG=1");
    faults->cuda_error = 2; /* out of memory, which spares the simulator the work */
    faults->countdown[FAULT_IN_DRIVER] = 1;
    faults->stalls = false;
    peer_result(&peer);
    close(peer.socket);
    stop(&manager);
    munmap(faults, sizeof *faults);
}
