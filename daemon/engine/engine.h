/* What an engine must do: run steps, and give them memory. */
#ifndef SCAND_ENGINE_H
#define SCAND_ENGINE_H

#include "daemon/engine/evaluator/evaluator.h"
#include "daemon/engine/step.h"

/* A running job's hold on its resource. An engine works in slices of about a millisecond. Between two, if the
 * turn is wanted, it finishes all that it has in flight and yields. */
struct turn {
    atomic_bool is_wanted; /* another job waits for the resource, or this one is cancelled */
    atomic_bool is_shared; /* others have used it lately. If not, longer slices may be worth their while */

    /* Returns when the turn comes round again. Meanwhile other threads may run other jobs on the resource.
     * After a failure, which is a cancellation, the resource is held again too, and the job must end with
     * that. */
    int (*yield)(struct turn *turn, scand_error *err);
};

enum { BATCH_MAX_JOBS = 1024 };

struct kernel_counts {
    uint64_t ready, building;     /* now */
    uint64_t compiled, from_disk; /* so far */
};

/* Any thread may call these, and all but those named is_, batch_key, count_kernels and due_ns may block. */
struct engine {
    const char *description; /* "NVIDIA H100 80GB HBM3", "16 threads, AVX-512" */
    enum evaluator_isa isa;  /* the CPU engine's: what to make users' evaluators with */
    uint64_t room;           /* the GPU engine's: the bytes that it can spare for device buffers */

    /* Whether run can start at once. If not, prepare must succeed first: it compiles and pins. */
    bool (*is_ready)(struct engine *engine, const struct step *step);
    int (*prepare)(struct engine *engine, const struct step *step, scand_error *err);

    /* Optional, for an engine that compiles: the part of prepare that does, and whether it has been done. */
    bool (*is_compiled)(struct engine *engine, const struct step *step);
    int (*compile)(struct engine *engine, const struct step *step, scand_error *err);

    /* Does the whole job. For each resource, one call at a time has the turn; with a NULL turn it never
     * yields. However it ends, the job's bytes are no longer being touched when it returns. */
    int (*run)(struct engine *engine, const struct step *step, struct turn *turn, struct outcome *outcome,
               scand_error *err);

    /* Small jobs that are ready, and have the same resource and the same key, can run as one, with the same
     * bits as apart. NULL is the key of a job that runs alone or is not ready, and an engine that gives no
     * other needs no run_batch. None of a batch may write what another touches. It does not yield; it
     * succeeds or fails as a whole; each job's time is its share. */
    const void *(*batch_key)(struct engine *engine, const struct step *step);
    int (*run_batch)(struct engine *engine, const struct step *const *steps, size_t count,
                     struct outcome *outcomes, scand_error *err);

    /* Gives a buffer that has its size that many zeros, and frees them. */
    int (*allocate)(struct engine *engine, struct buffer *buffer, scand_error *err);
    void (*free)(struct engine *engine, struct buffer *buffer);

    /* The GPU engine's alone. Opens a new descriptor of a mappable buffer, which the caller closes. */
    int (*export)(struct engine *engine, const struct buffer *buffer, struct buffer_export *out,
                  scand_error *err);

    /* The GPU engine's alone. */
    struct kernel_counts (*count_kernels)(struct engine *engine);

    /* The GPU engine's alone. By when the oldest call that is pinning, allocating or releasing memory should
     * have returned, by now_ns; NO_DEADLINE if there is none. */
    uint64_t (*due_ns)(struct engine *engine);

    /* Lets go of a host buffer that is about to be unmapped. */
    void (*forget)(struct engine *engine, struct buffer *buffer);

    /* Drops what it keeps for a user's operator, which no job has any more and which is about to be freed. */
    void (*forget_op)(struct engine *engine, const scand_op *op);

    /* Whether the engine has failed in a way that only a new process mends. */
    bool (*is_broken)(struct engine *engine);

    void (*destroy)(struct engine *engine);
};

#endif
