/* Starts a set of worker processes, gives them orders, and ends them. */
#include "tests/bench/workers.h"

#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { DEADLINE_SECONDS = 20 };

static void dismiss(struct worker_set *set)
{
    for (unsigned i = 0; i < set->count; i++) {
        close(set->workers[i].socket);
        waitpid(set->workers[i].pid, NULL, 0);
    }
}

static void give_up(struct worker_set *set)
{
    set->has_failed = true;
    for (unsigned i = 0; i < set->count; i++) {
        kill(set->workers[i].pid, SIGKILL);
        set->workers[i].report = (struct report){0};
    }
    dismiss(set);
}

static bool hear(struct worker_process *worker, uint64_t given_ns, struct report *report)
{
    int left_ms = DEADLINE_SECONDS * 1000 - (int)((now_ns() - given_ns) / MILLISECOND);
    if (poll(&(struct pollfd){worker->socket, .events = POLLIN}, 1, left_ms > 0 ? left_ms : 0) != 1)
        fault("a worker did not answer within %d s", DEADLINE_SECONDS);
    else if (recv(worker->socket, report, sizeof *report, 0) != sizeof *report)
        fault("a worker has ended");
    else if (report->faults)
        fault_count += report->faults; /* it has printed them */
    else
        return true;
    return false;
}

static void command(struct worker_set *set, unsigned who, enum verb verb, uint64_t duration_ns)
{
    struct order order = {verb, .given_ns = now_ns(), .duration_ns = duration_ns};
    for (unsigned i = 0; i < set->count && !set->has_failed; i++) {
        order.role = set->workers[i].role;
        if (who >> i & 1)
            send(set->workers[i].socket, &order, sizeof order, MSG_NOSIGNAL);
    }
    for (unsigned i = 0; i < set->count && !set->has_failed; i++) {
        struct worker_process *worker = &set->workers[i];
        struct report *report = verb == OPEN || verb == WORK ? &worker->report : &(struct report){0};
        if (who >> i & 1 && !hear(worker, order.given_ns, report))
            give_up(set);
    }
}

static struct worker_process spawn(struct role role)
{
    struct worker_process worker = {.role = role};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        die("cannot make a socket for a worker: %m");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    char *arguments[] = {"bench", WORKER_ARGUMENT, NULL};
    if (posix_spawn(&worker.pid, beside_us("bench"), &actions, NULL, arguments, environ) != 0)
        die("cannot start a worker");
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    worker.socket = ends[0];
    return worker;
}

void workers_add(struct worker_set *set, unsigned count, struct role role)
{
    while (count-- > 0)
        set->workers[set->count++] = spawn(role);
}

double workers_open(struct worker_set *set)
{
    command(set, EVERYONE, REST, 0); /* an answer shows that the process is up */
    command(set, EVERYONE, OPEN, 0);
    double slowest = 0;
    for (unsigned i = 0; i < set->count; i++)
        if (set->workers[i].report.done_ns > slowest)
            slowest = set->workers[i].report.done_ns;
    return slowest;
}

double workers_work(struct worker_set *set, unsigned who, uint64_t duration_ns)
{
    command(set, who, WORK, duration_ns);
    command(set, who, REST, 0);
    double rate = 0;
    for (unsigned i = 0; i < set->count; i++)
        rate += who >> i & 1 ? set->workers[i].report.rate : 0;
    return rate;
}

void workers_load(struct worker_set *set, unsigned who)
{
    command(set, who, WORK, MILLISECOND);
}

void workers_rest(struct worker_set *set, unsigned who)
{
    command(set, who, REST, 0);
}

void workers_warm_up(struct worker_set *set, unsigned who)
{
    char check[1024];
    snprintf(check, sizeof check, "'%s' status | grep -q ' [1-9][0-9]* building'",
             beside_us("../bin/scanctl"));
    for (int quiet = 0; quiet < 2; quiet = system(check) ? quiet + 1 : 0) /* NOLINT: it is our own */
        workers_work(set, who, 50 * MILLISECOND);
}

void workers_end(struct worker_set *set)
{
    command(set, EVERYONE, CHECK, 0);
    if (!set->has_failed)
        dismiss(set);
}
