/* Driving an engine without the scheduler. */
#ifndef SCAND_TEST_TURNS_H
#define SCAND_TEST_TURNS_H

#include <sched.h>

#include "common/util.h"
#include "daemon/engine/engine.h"

/* Makes a run of the step that is ready, and that nobody asks to pause. */
static inline int run_make(struct engine *engine, const struct step *step, struct run *run, scand_error *err)
{
    *run = (struct run){.step = step, .pause_at = NO_DEADLINE};
    int status = engine->examine(engine, run) == RUN_NEEDS_COMPILING ? engine->compile(engine, step, err) : 0;
    if (status == 0 && engine->examine(engine, run) == RUN_NEEDS_PREPARING)
        status = engine->prepare(engine, step, err);
    engine->examine(engine, run);
    return status;
}

static inline int turn_finish(struct engine *engine, struct run *run, int state, scand_error *err)
{
    while (state == RUN_BUSY && (state = engine->poll(engine, run, err)) == RUN_BUSY)
        sched_yield();
    return state;
}

static inline int turn_take(struct engine *engine, struct run *run, scand_error *err)
{
    return turn_finish(engine, run, engine->submit(engine, run, err), err);
}

/* In one turn. `outcome` may be NULL. */
static inline int run_whole(struct engine *engine, const struct step *step, struct outcome *outcome,
                            scand_error *err)
{
    struct run run;
    int state = run_make(engine, step, &run, err);
    if (state == 0)
        state = turn_take(engine, &run, err);
    if (outcome)
        *outcome = run.outcome;
    return state;
}

#endif
