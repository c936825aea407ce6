/* What an engine must do: run steps, and give them memory.
 *
 * Running never blocks. A turn begins with submit, and is polled until it ends. An engine works in slices,
 * and a turn may end between two, with the run paused: all that is left of it is then a cursor, and no thread
 * or resource waits for the next turn. */
#ifndef SCAND_ENGINE_H
#define SCAND_ENGINE_H

#include "daemon/engine/evaluator/evaluator.h"
#include "daemon/engine/spares.h"
#include "daemon/engine/step.h"
#include "daemon/event_count.h"
#include "daemon/thread_pool.h"

/* A step on its way through an engine. Start from zeros and the step. */
struct run {
    const struct step *step;
    bool is_in_stream; /* of its client's, which waits for it */
    unsigned hint;     /* what the engine has left here in the same client's last run, if that is known */

    /* Set by examine. */
    bool has_context;      /* its client is known to have a CUDA context */
    unsigned slots;        /* how many of its resource's a turn takes; with none, it preempts nobody */
    const void *batch_key; /* runs with the same can share a turn, and get the bits that they would apart */
    bool is_brief;         /* it takes less time than to hand it to another thread, so run_here may have it */

    /* Set for each turn. */
    struct run *next;          /* in its batch. None of a batch may write what another touches */
    bool is_shared;            /* short jobs may be waiting, or about to, and must not be held up */
    _Atomic uint64_t pause_at; /* no slice but the turn's first starts after this. Any thread may lower it */

    /* The engine's. */
    void *cursor; /* how far it has come; NULL before its first turn and after its last */
    const void *kernel;
    struct resident *resident;
    uint64_t active_at; /* when a poll last found something to do */
    struct outcome outcome;
};

enum readiness { RUN_READY, RUN_NEEDS_PREPARING, RUN_NEEDS_COMPILING };
enum run_state { RUN_DONE, RUN_BUSY, RUN_PAUSED };

enum {
    BATCH_MAX_JOBS = 1024,
    MAX_COMPILES = 8, /* at once. One can take a core for a minute, and a gigabyte */
};

struct kernel_counts {
    uint64_t ready, building;     /* now */
    uint64_t compiled, from_disk; /* so far */
};

/* For each resource, one thread submits and polls. Any thread may call the rest, and those from `compile` on
 * may block, but for count_kernels, due_ns and is_broken. */
struct engine {
    const char *description; /* "NVIDIA H100 80GB HBM3", "16 threads, AVX-512" */
    enum evaluator_isa isa;  /* the CPU engine's: what to make users' evaluators with */
    uint64_t room;           /* the GPU engine's: the bytes that it can spare for device buffers */

    unsigned slots;                /* of each of its resources: turns may overlap while theirs fit */
    struct event_count *news;      /* signalled when a poll is worth while; NULL if only polling tells */
    struct thread_pool *compilers; /* where to call compile; NULL if no step needs that */

    struct spares spares;

    enum readiness (*examine)(struct engine *engine, struct run *run);

    /* Begins a turn of a run that is ready or prepared, with its batch. Returns what poll does. */
    int (*submit)(struct engine *engine, struct run *run, scand_error *err);

    /* Returns a run_state, or fails. Unless it is RUN_BUSY, the run's bytes are no longer being touched. A
     * batch never pauses, succeeds or fails as a whole, and shares out its time. */
    int (*poll)(struct engine *engine, struct run *run, scand_error *err);

    /* Begins a brief run without a slot, and returns what poll does; that is then for the caller's thread to
     * call. A run that is paused either way has not begun, and needs a turn after all. This may change what
     * examine has set for that turn. */
    int (*run_here)(struct engine *engine, struct run *run, scand_error *err);

    /* Ends a paused run. */
    void (*discard)(struct engine *engine, struct run *run);

    /* What examine may ask for: a step's kernels, and then that its buffers be pinned if they can. Both are
     * NULL if every run is ready. */
    int (*compile)(struct engine *engine, const struct step *step, scand_error *err);
    int (*prepare)(struct engine *engine, const struct step *step, scand_error *err);

    /* Gives a buffer that has its size that many zeros, and frees them. */
    int (*allocate)(struct engine *engine, struct buffer *buffer, scand_error *err);
    void (*free)(struct engine *engine, struct buffer *buffer);

    void (*destroy)(struct engine *engine);

    /* ---- The rest is the GPU engine's alone. ---- */

    /* Opens a new descriptor of a mappable buffer, which the caller closes. */
    int (*export)(struct engine *engine, const struct buffer *buffer, struct buffer_export *out,
                  scand_error *err);

    /* Gives a lent buffer that has its size a client's allocation, until `free`. Nothing is charged. */
    int (*import)(struct engine *engine, struct buffer *buffer, const struct buffer_loan *loan,
                  scand_error *err);

    /* Lets go of a host buffer that is about to be unmapped. */
    void (*forget)(struct engine *engine, struct buffer *buffer);

    /* Drops what it keeps for a user's operator, which no job has any more and which is about to be freed. */
    void (*forget_op)(struct engine *engine, const scand_op *op);

    struct kernel_counts (*count_kernels)(struct engine *engine);

    /* By when the oldest brief run, or call that is pinning, allocating or releasing memory, should have
     * ended, by now_ns; NO_DEADLINE if there is none. */
    uint64_t (*due_ns)(struct engine *engine);

    /* Whether the engine has failed in a way that only a new process mends. */
    bool (*is_broken)(struct engine *engine);
};

#endif
