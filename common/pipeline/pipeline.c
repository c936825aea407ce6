#include "common/pipeline/pipeline.h"

#include <pthread.h>

#include "common/util.h"

#define IN_A_STEP STAGE_COUNT

struct pipeline_state {
    struct chunk_pipeline *pipeline;
    pthread_mutex_t lock; /* guards all below, and is not held during a step */
    pthread_cond_t changed;
    uint64_t next[STAGE_COUNT];                      /* the chunk that each stage takes next */
    bool is_closed[STAGE_COUNT];                     /* it is serial, and has a chunk */
    enum pipeline_stage awaited[PIPELINE_MAX_DEPTH]; /* by each slot; or IN_A_STEP */
    bool has_failed;
};

/* Returns false if the stage is not ready for its next chunk. */
static bool take_step(struct pipeline_state *state, enum pipeline_stage stage)
{
    struct chunk_pipeline *pipeline = state->pipeline;
    struct job_chunk chunk = chunk_at(&pipeline->plan, state->next[stage]);
    enum pipeline_stage *awaited = &state->awaited[chunk.number % pipeline->depth];
    if (*awaited != stage || state->is_closed[stage] || chunk.length == 0)
        return false;
    state->next[stage]++;
    state->is_closed[stage] = pipeline->stages[stage].is_serial;
    *awaited = IN_A_STEP;

    pthread_mutex_unlock(&state->lock);
    int status = pipeline->stages[stage].step(pipeline, &chunk);
    pthread_mutex_lock(&state->lock);

    state->has_failed |= status < 0;
    state->is_closed[stage] = false;
    *awaited = (stage + 1) % STAGE_COUNT;
    pthread_cond_broadcast(&state->changed);
    return true;
}

/* Running comes first, to keep the daemon busy, and writing last, since it may have to wait for the daemon.
 */
static void *work(void *argument)
{
    struct pipeline_state *state = argument;
    pthread_mutex_lock(&state->lock);
    while (!state->has_failed && chunk_at(&state->pipeline->plan, state->next[STAGE_WRITE]).length > 0)
        if (!take_step(state, STAGE_RUN) && !take_step(state, STAGE_READ) && !take_step(state, STAGE_WRITE))
            pthread_cond_wait(&state->changed, &state->lock);
    pthread_mutex_unlock(&state->lock);
    return NULL;
}

bool pipeline_run(struct chunk_pipeline *pipeline)
{
    struct pipeline_state state = {pipeline, PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    pthread_t helpers[PIPELINE_MAX_HELPERS];
    size_t count = 0;
    sigset_t before;
    pthread_sigmask(SIG_BLOCK, pipeline->blocked_signals, &before);
    while (count < min_u64(pipeline->helper_count, PIPELINE_MAX_HELPERS) &&
           pthread_create(&helpers[count], NULL, work, &state) == 0)
        count++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);

    work(&state);
    while (count > 0)
        pthread_join(helpers[--count], NULL);
    pthread_cond_destroy(&state.changed);
    pthread_mutex_destroy(&state.lock);
    return !state.has_failed;
}
