/* A worker process: the timing that all roles share, and the rivals' roles. */
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/bench/workers.h"

/* ---- A context of its own ---- */

static uint64_t launches;

static void open_context(const struct role *role)
{
    if (*role->mps_folder)
        setenv("CUDA_MPS_PIPE_DIRECTORY", role->mps_folder, 1);
}

static unsigned launch(const struct role *role)
{
    rival_context()->count_up(role->depth);
    launches += role->depth;
    return role->depth;
}

static void check_launches(const struct role *role)
{
    (void)role;
    if (rival_context()->count() != launches)
        fault("a process with its own context lost kernels");
}

/* ---- A bare socket ---- */

static int echo_socket;

struct packet {
    uint64_t words[8];
};

static void open_echo(const struct role *role)
{
    (void)role;
    int ends[2];
    pid_t child = socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) < 0 ? -1 : fork();
    if (child < 0)
        die("cannot start an echo: %m");
    close(ends[child == 0]);
    echo_socket = ends[child != 0];
    if (child > 0)
        return;
    for (struct packet packet; recv(echo_socket, &packet, sizeof packet, 0) > 0;)
        send(echo_socket, &packet, sizeof packet, 0);
    _exit(0);
}

static unsigned echo(const struct role *role)
{
    (void)role;
    static struct packet sent;
    struct packet received = {0};
    sent.words[0]++;
    send(echo_socket, &sent, sizeof sent, 0);
    if (recv(echo_socket, &received, sizeof received, 0) < 0 || received.words[0] != sent.words[0])
        die("the echo is wrong");
    return 1;
}

/* ---- Orders ---- */

static const struct actor *const actors[] = {
    [CLIENT] = &client_actor,
    [OWN_CONTEXT] = &(const struct actor){open_context, launch, .check = check_launches},
    [ECHO] = &(const struct actor){open_echo, .step = echo},
};

enum { WARM_UP_NS = 40000000, MAX_SAMPLES = 1 << 17 };

static void answer(const struct order *order, struct report report)
{
    report.faults = fault_count;
    report.done_ns = (double)(now_ns() - order->given_ns);
    send(STDIN_FILENO, &report, sizeof report, 0);
}

static uint64_t work_for(const struct role *role, uint64_t duration_ns, double *samples, size_t *sample_count)
{
    uint64_t jobs = 0;
    for (uint64_t now = now_ns(), end = now + duration_ns; now < end;) {
        if (role->pause_ns) {
            usleep((useconds_t)(role->pause_ns / 1000));
            now = now_ns();
        }
        uint64_t before = now;
        jobs += actors[role->kind]->step(role);
        now = now_ns();
        if (samples && *sample_count < MAX_SAMPLES)
            samples[(*sample_count)++] = (double)(now - before);
    }
    return jobs;
}

/* The time runs from the end of one job to the end of another, so long jobs are counted whole. */
static void work(const struct order *order)
{
    static double samples[MAX_SAMPLES];
    size_t count = 0;
    work_for(&order->role, WARM_UP_NS, NULL, NULL);
    uint64_t start = now_ns(), jobs = work_for(&order->role, order->duration_ns, samples, &count);
    struct report report = {.rate = 1e9 * (double)jobs / (double)(now_ns() - start)};
    if (order->role.depth == 1) {
        report.median_ns = percentile(samples, count, 50);
        report.worst_ns = percentile(samples, count, 99);
    }
    answer(order, report);
    while (poll(&(struct pollfd){STDIN_FILENO, .events = POLLIN}, 1, 0) == 0)
        work_for(&order->role, MILLISECOND, NULL, NULL);
}

void worker_main(void)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (struct order order; recv(STDIN_FILENO, &order, sizeof order, 0) == sizeof order;) {
        const struct actor *actor = actors[order.role.kind];
        if (order.verb == WORK) {
            work(&order);
            continue;
        }
        if (order.verb == OPEN) {
            actor->open(&order.role);
            actor->step(&order.role);
        }
        if (actor->rest)
            actor->rest(&order.role);
        if (order.verb == CHECK && actor->check)
            actor->check(&order.role);
        answer(&order, (struct report){0});
        if (order.verb == CHECK)
            break;
    }
    exit(0);
}
