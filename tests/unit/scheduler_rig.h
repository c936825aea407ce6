/* A scheduler on a fake engine, whose jobs hash the bytes that they read into the bytes that they write. */
#ifndef SCAND_TEST_SCHEDULER_RIG_H
#define SCAND_TEST_SCHEDULER_RIG_H

#include <semaphore.h>

#include "daemon/sched/scheduler.h"

enum { RIG_QUEUES = 4, RIG_BUFFERS = 2, RIG_BYTES = 1024, RIG_SLOTS = 3 };

/* Set up by rig_job. The test may then change the first group of fields, and the plan's resource. */
struct job {
    const void *key;
    unsigned slices;  /* it can pause after each */
    bool is_endless;  /* it has slices until it is cancelled or let go */
    bool is_stubborn; /* it never pauses */
    unsigned slots;   /* 0: all of them */
    bool fails, needs_preparing;
    bool is_slow_to_prepare; /* until it is let go */
    bool needs_compiling;    /* which lasts until then too */
    /* Any but the first make it brief, and say what becomes of it on its owner's thread. */
    enum { NOT_HERE, IS_DECLINED, IS_LEFT_BEHIND, RUNS_HERE, HERE_LIMIT } here;

    struct task task;
    struct plan plan;
    struct rig *rig;
    atomic_bool is_compiling, is_compiled, is_preparing, is_prepared, has_started, is_let_go;
    unsigned slices_done;
    bool is_here, was_here;
    uint64_t hash;       /* of what it read */
    size_t batch_size;   /* 0 if it ran alone */
    unsigned done_count; /* how often it has been handed back */
    uint64_t done_at;    /* how many were before it */
};

struct rig {
    struct engine engine;
    struct scheduler *scheduler;
    struct inbox inbox;
    struct tenant tenant;
    struct task_queue queues[RIG_QUEUES];
    struct buffer buffers[RIG_QUEUES][RIG_BUFFERS];
    uint8_t bytes[RIG_QUEUES][RIG_BUFFERS][RIG_BYTES];
    sem_t has_news;
    uint64_t job_count, done_count;
    atomic_uint slots_taken[RESOURCE_LIMIT];
    atomic_uint pause_count, overlap_count, cursor_count, fault_count;
};

struct rig *rig_create(void);

/* Checks that the scheduler kept the engine's rules. Every job must be done. */
void rig_destroy(struct rig *rig);

/* Makes a job for the device that reads and writes those bytes. */
void rig_job(struct rig *rig, struct job *job, struct byte_range read, struct byte_range written);

/* What the engine does for a job. */
uint64_t rig_read(const struct job *job);
void rig_write(const struct job *job, uint64_t hash);

/* As scheduler_start, but a brief job may run here. */
void rig_start(struct task_queue *queue);

void rig_await_done(struct rig *rig, const struct job *job);
void await_flag(const atomic_bool *flag);

#endif
