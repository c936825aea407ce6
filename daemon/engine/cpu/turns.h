/* The CPU engine's turns. A slot is a thread. The thread that polls leads a turn itself, unless that could
 * keep it from starting another beside it; then a thread of the pool does. */
#ifndef SCAND_CPU_TURNS_H
#define SCAND_CPU_TURNS_H

#include "daemon/engine/cpu/pipeline.h"

struct cpu_engine {
    struct engine engine;
    struct cpu_cursor *_Atomic spare_cursor; /* an aligned allocation is slow beside a small job */
    struct isa_loops loops;
    struct thread_pool *threads;
    struct event_count news;
    unsigned turn_count; /* in flight */
    char description[48];
};

enum readiness cpu_examine(struct engine *engine, struct run *run);
int cpu_submit(struct engine *engine, struct run *run, scand_error *err);
int cpu_poll(struct engine *engine, struct run *run, scand_error *err);
int cpu_run_here(struct engine *engine, struct run *run, scand_error *err);
void cpu_discard(struct engine *engine, struct run *run);

#endif
