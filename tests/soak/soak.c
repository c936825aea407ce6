/* Many clients, some rude and some killed at random, for $SOAK_SECONDS. The first third fills the daemon's
 * pools and caches; what it holds once idle must then stay level. */
#include <inttypes.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "tests/e2e/library.h"
#include "tests/soak/client.h"
#include "tests/support/process.h"

enum { CLIENTS = 32, KILL_EVERY_US = 50 * 1000, SETTLE_MS = 10 * 1000, STOP_SECONDS = 120 };

/* A later peak of load may leave a few more threads, with their stacks and heaps. */
enum { SPARE_MAPPINGS = 64, SPARE_KIB = 32 * 1024 };

struct usage {
    int descriptors, mappings, client_mappings;
    long resident_kib;
};

static FILE *open_proc(pid_t pid, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    FILE *file = fopen(path, "re");
    REQUIRE(file);
    return file;
}

static struct usage measure(pid_t pid)
{
    struct usage usage = {.descriptors = process_descriptor_count(pid)};
    char line[1024];
    FILE *file = open_proc(pid, "maps");
    for (; fgets(line, sizeof line, file); usage.mappings++)
        usage.client_mappings += strstr(line, "memfd:scand") != NULL;
    fclose(file);
    usage.resident_kib = process_resident_kib(pid);
    return usage;
}

static bool is_within(struct usage usage, struct usage limit)
{
    return usage.descriptors <= limit.descriptors && usage.mappings <= limit.mappings &&
           usage.client_mappings <= limit.client_mappings && usage.resident_kib <= limit.resident_kib;
}

/* The daemon frees things some time after their client has gone. */
static struct usage settle(pid_t pid, struct usage limit)
{
    struct usage usage = measure(pid);
    for (uint64_t start_ns = now_ns(); !is_within(usage, limit) && ms_since(start_ns) < SETTLE_MS;
         usleep(50000))
        usage = measure(pid);
    printf("the idle daemon has %d descriptors, %d mappings (%d of clients) and %ld KiB\n", usage.descriptors,
           usage.mappings, usage.client_mappings, usage.resident_kib);
    CHECK(is_within(usage, limit),
          "it has grown past %d descriptors, %d mappings or %ld KiB, or maps a client", limit.descriptors,
          limit.mappings, limit.resident_kib);
    return usage;
}

/* There are more clients than cores. The rest are niced, so that the polite one's waits are the daemon's
 * doing, and not that of their loops. */
static pid_t start(void (*run)(const char *, struct board *, unsigned), const struct daemon *daemon,
                   struct board *board, unsigned argument)
{
    pid_t pid = child_fork();
    if (pid == 0 && run != polite_client_run)
        setpriority(PRIO_PROCESS, 0, 15);
    if (pid == 0)
        run(daemon->socket, board, argument);
    return pid;
}

static pid_t start_client(const struct daemon *daemon, struct board *board)
{
    return start(client_run, daemon, board, (unsigned)test_random());
}

/* No more than so long was the wait of that part of the polite client's jobs. */
static double wait_ms(const struct board *board, uint64_t count, double part)
{
    size_t steps = 0;
    for (uint64_t seen = 0; (double)seen < part * (double)count; steps++)
        seen += board->waits[steps];
    return (double)steps * WAIT_STEP_NS / 1e6;
}

static void report_waits(const struct board *board)
{
    uint64_t count = 0;
    for (size_t i = 0; i < WAIT_STEPS; i++)
        count += board->waits[i];
    CHECK(count > 0, "the polite client ended no job");
    printf("a polite client's %" PRIu64 " jobs: median %.2f ms, 99th percentile %.2f ms, longest %.2f ms%s\n",
           count, wait_ms(board, count, 0.5), wait_ms(board, count, 0.99), wait_ms(board, count, 1),
           board->waits[WAIT_STEPS - 1] ? " or more" : "");
}

/* One that found a fault has exited before its turn to be killed. */
static bool kill_client(pid_t pid)
{
    int status = 0;
    kill(pid, SIGKILL);
    waitpid(pid, &status, 0);
    return CHECK(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL, "a client ended with status %#x",
                 (unsigned)status);
}

/* Half of the clients are never killed, so that a lost result cannot die with the one who waits for it. */
static void run_clients(const struct daemon *daemon, struct board *board, uint64_t ms)
{
    pid_t clients[CLIENTS + RUDE_KINDS + 2];
    memset(board, 0, sizeof *board);
    alarm((unsigned)(ms / 1000) + STOP_SECONDS);
    clients[CLIENTS + RUDE_KINDS + 1] = start(lender_run, daemon, board, 0);
    if (test_engine() ==
        SCAND_ENGINE_GPU) /* its context takes memory that no limit of the daemon's reserves */
        CHECK_SOON(board->lent_count > 0, "the lender does not start");
    for (int i = 0; i < CLIENTS; i++)
        clients[i] = start_client(daemon, board);
    for (unsigned kind = 0; kind < RUDE_KINDS; kind++)
        clients[CLIENTS + kind] = start(rude_client_run, daemon, board, kind);
    clients[CLIENTS + RUDE_KINDS] = start(polite_client_run, daemon, board, 0);
    int kills = 0;
    bool is_well = true;
    for (uint64_t start_ns = now_ns(); is_well && ms_since(start_ns) < ms; kills++) {
        usleep(KILL_EVERY_US);
        pid_t *victim = &clients[test_random_below(CLIENTS / 2)];
        is_well = kill_client(*victim);
        *victim = start_client(daemon, board);
    }
    board->must_stop = true;
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        child_join(clients[i]);
    printf("%" PRIu64 " results were checked, and %" PRIu64
           " more in streams; %d clients were killed, and %" PRIu64 " rude things done\n",
           (uint64_t)board->checked_count, (uint64_t)board->lent_count, kills, (uint64_t)board->rude_count);
    report_waits(board);
    CHECK(board->checked_count > 0, "no job ended");
}

TEST(clients_that_come_and_die_get_right_results_and_leave_nothing)
{
    const char *seconds = getenv("SOAK_SECONDS");
    long ms = 1000 * strtol(seconds ? seconds : "300", NULL, 10);
    REQUIRE(ms > 0);
    struct board *board =
        mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(board != MAP_FAILED);
    /* What a hoarder leaves of the simulator's small GPU is too little for so many. */
    struct daemon *daemon =
        test_is_simulated() ? daemon_start("--client-device-limit", "80%", NULL) : daemon_start(NULL);

    /* A GPU's driver may open more files as it warms up. */
    int descriptors = test_engine() == SCAND_ENGINE_CPU ? process_descriptor_count(daemon->pid) : INT_MAX;
    run_clients(daemon, board, (uint64_t)ms / 3);
    struct usage limit = settle(daemon->pid, (struct usage){descriptors, INT_MAX, 0, LONG_MAX});
    limit.mappings += SPARE_MAPPINGS;
    limit.resident_kib += SPARE_KIB;
    run_clients(daemon, board, (uint64_t)ms * 2 / 3);
    settle(daemon->pid, limit);
    munmap(board, sizeof *board);
}
