/* A job's threads for one turn: the one that leads it, and helpers from the pool for each parallel loop. A
 * loop's work is handed out by tickets, each for well under a millisecond. To pause, the tickets stop and the
 * threads finish those that they hold. The same call in the next turn goes on from there, perhaps on other
 * threads, so a task keeps nothing in scratch between two calls. */
#ifndef SCAND_CPU_TEAM_H
#define SCAND_CPU_TEAM_H

#include <pthread.h>

#include "common/util.h"
#include "daemon/engine/engine.h"

enum {
    ALL_THREADS = INT32_MAX,
    TEAM_SPIN_NS = 100 * 1000, /* before one of its threads sleeps */
};

/* `scratch` belongs to the thread that runs the task, and is aligned to a cache line. */
typedef void team_task(void *argument, void *scratch);

/* Start from zeros and the first three. */
struct team {
    struct thread_pool *helpers;
    struct run *run;     /* has a slot for each thread */
    size_t scratch_size; /* whole cache lines */

    uint64_t turn_start;
    void *scratch; /* the leader's */

    /* The current loop. */
    team_task *task;
    void *argument;
    uint64_t ticket_count;
    struct work work;
    struct event_count returns;
    atomic_bool has_halted;
    pthread_mutex_t parking; /* guards the next */
    struct parked *parked;
    _Alignas(CACHE_LINE) _Atomic uint64_t tickets;
};

/* The leader calls it first. */
int team_begin_turn(struct team *team, scand_error *err);

/* Calls `task` here, and on up to `threads` - 1 helpers, and returns RUN_DONE or RUN_PAUSED when all those
 * calls have. Nobody waits for a helper that is late, so one call must be able to do all the work. */
int team_run(struct team *team, uint64_t threads, uint64_t ticket_count, team_task *task, void *argument);

/* For a task: the lowest ticket that nobody has had; or, if there is none for now, at least their count. */
uint64_t team_take_ticket(struct team *team);

/* A ticket may be far longer than a turn. A thread that must halt then parks it, for any other to go on with.
 */
struct place {
    uint64_t ticket, position; /* the second is 0 at first */
};

/* Takes a parked ticket, whose bytes go back to `state`, or else a new one. False if there is none for now.
 */
bool team_take_place(struct team *team, struct place *place, void *state);

/* Whether the task must return now. If so, its place and its state have been saved. */
bool team_parks(struct team *team, struct place place, const void *state, size_t size);

/* For a job that is paused and will not go on. */
void team_discard(struct team *team);

/* Work on items from `first` on. */
typedef void team_piece(void *argument, void *scratch, uint64_t first, size_t count);

/* A parallel for over `count` items, `length` to a piece. On one thread, they come in order. */
int team_for(struct team *team, uint64_t threads, uint64_t count, size_t length, team_piece *piece,
             void *argument);

/* ---- The hand-off. Threads work on numbered tiles at once, but for one step that is taken in the tiles'
 * order: trading a total for a prefix. So a prefix is always the left-to-right fold of the totals before it,
 * and the number of threads cannot change the bits. ---- */

/* Called for one tile at a time, on any of the threads. */
typedef void handoff_step(void *job, void *tile);

struct handoff {
    _Alignas(CACHE_LINE) pthread_mutex_t lock; /* guards the rest */
    struct waiter *waiters;                    /* in the order of their tiles */
    uint64_t stepped;                          /* how many tiles have had their step */
    handoff_step *step;
    void *job;
};

void handoff_init(struct handoff *handoff, handoff_step *step, void *job);

/* Returns once the step has been taken for all earlier tiles, and then for this one. */
void handoff_pass(struct handoff *handoff, uint64_t number, void *tile);

#endif
