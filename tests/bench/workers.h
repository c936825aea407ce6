/* Rows of many processes. Each is this program again, as a worker that plays one role and takes orders on its
 * standard input. Every order has a deadline, past which all the workers are killed and their row has failed.
 */
#ifndef SCAND_BENCH_WORKERS_H
#define SCAND_BENCH_WORKERS_H

#include <sys/types.h>

#include "tests/bench/bench.h"

#define MILLISECOND ((uint64_t)1000000)
#define SMALL_JOB (16 * KIB)

enum { MAX_WORKERS = 16, MAX_DEPTH = 256, MIXED_VARIANTS = 8 };

enum role_kind {
    CLIENT,      /* has i32 scanned by the daemon */
    OWN_CONTEXT, /* launches a trivial kernel from a CUDA context of its own */
    ECHO,        /* trades packets with a child, on a blocking socket */
};

struct role {
    enum role_kind kind;
    unsigned depth;    /* jobs in flight */
    uint64_t pause_ns; /* between jobs */

    uint64_t size; /* of a client's job, in bytes */
    uint32_t where, engine;
    unsigned variant; /* of MIXED_VARIANTS; 0 is a sum of i32 */

    char mps_folder[32]; /* empty: the context is not under MPS */
};

enum verb {
    OPEN,  /* get ready, and do the first jobs */
    WORK,  /* report after `duration_ns`, but keep up the load on the others until told to REST */
    REST,  /* wait for the jobs in flight */
    CHECK, /* check the results, and exit */
};

struct order {
    enum verb verb;
    struct role role;
    uint64_t given_ns, duration_ns;
};

struct report {
    unsigned faults;
    double done_ns; /* since the order was given */
    double rate;    /* jobs a second */
    double median_ns,
        worst_ns; /* of a round trip, with one job in flight. The worst is the 99th percentile */
};

/* ---- worker.c, client.c ---- */

struct actor {
    void (*open)(const struct role *role);
    unsigned (*step)(const struct role *role); /* waits for at least one job, and returns how many ended */
    void (*rest)(const struct role *role);     /* optional */
    void (*check)(const struct role *role);    /* optional */
};

extern const struct actor client_actor;

_Noreturn void worker_main(void);

/* ---- workers.c ---- */

/* Once it has failed, calls on it do nothing, and its reports are zeros. */
struct worker_set {
    unsigned count;
    bool has_failed;
    struct worker_process {
        struct role role;
        struct report report; /* on OPEN, and then on the last WORK */
        pid_t pid;
        int socket;
    } workers[MAX_WORKERS];
};

#define EVERYONE (~0u)

void workers_add(struct worker_set *set, unsigned count, struct role role);

/* Opens all the workers at once. Returns how long the slowest took to its first result. */
double workers_open(struct worker_set *set);

/* Runs the workers whose bits are set in `who`. Returns their jobs a second, in all. */
double workers_work(struct worker_set *set, unsigned who, uint64_t duration_ns);

/* Has them work, untimed, until they are told to rest. */
void workers_load(struct worker_set *set, unsigned who);
void workers_rest(struct worker_set *set, unsigned who);

/* Runs them until the daemon has built the kernels that it builds for such a load in the background. */
void workers_warm_up(struct worker_set *set, unsigned who);

void workers_end(struct worker_set *set);

/* ---- contexts.c: processes with their own CUDA contexts ---- */

enum { DEEP = 64 };

struct context_figures {
    const char *name;
    const char *absence; /* why there are no figures, or NULL */
    double start_ns, bytes_each;
    double rate, deep_rate; /* with one kernel in flight each, and with DEEP */
};

/* Of MAX_WORKERS processes, measured at the first call. */
const struct context_figures *context_figures(bool under_mps);

/* NULL if it is not built. */
const struct rival_context *rival_context(void);

/* By all processes; 0 if we cannot tell. */
double gpu_bytes_used(void);

#endif
