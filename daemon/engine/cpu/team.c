#include "daemon/engine/cpu/team.h"

#include <stdlib.h>
#include <string.h>

#include "common/error.h"

/* ---- Scratch. A thread keeps its own from job to job, and frees it when it ends. ---- */

static pthread_key_t scratch_key;

static void create_scratch_key(void)
{
    pthread_key_create(&scratch_key, free);
}

/* NULL if memory is short. */
static void *own_scratch(size_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static _Thread_local size_t own_size;
    pthread_once(&once, create_scratch_key);
    void *scratch = pthread_getspecific(scratch_key);
    if (size <= own_size)
        return scratch;
    void *larger = aligned_alloc(CACHE_LINE, size);
    if (!larger || pthread_setspecific(scratch_key, larger) != 0) {
        free(larger);
        return NULL;
    }
    free(scratch);
    own_size = size;
    return larger;
}

/* ---- Turns and loops ---- */

int team_begin_turn(struct team *team, scand_error *err)
{
    team->turn_start = now_ns();
    team->has_halted = false;
    team->parking = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    team->scratch = own_scratch(team->scratch_size);
    return team->scratch ? 0
                         : fail(err, SCAND_ERR_NO_MEMORY,
                                "no memory for the %zu bytes that each thread needs", team->scratch_size);
}

static void help(struct work *work)
{
    struct team *team = CONTAINER_OF(work, struct team, work);
    void *scratch = own_scratch(team->scratch_size);
    if (scratch) /* without it, the other threads do its share */
        team->task(team->argument, scratch);
    event_count_signal(&team->returns);
}

int team_run(struct team *team, uint64_t threads, uint64_t ticket_count, team_task *task, void *argument)
{
    unsigned helpers = (unsigned)max_u64(1, min_u64(threads, team->run->slots)) - 1;
    uint32_t returns = event_count_read(&team->returns);
    team->task = task;
    team->argument = argument;
    team->ticket_count = ticket_count;
    team->work.run = help;
    if (helpers)
        thread_pool_add(team->helpers, &team->work, helpers);
    task(argument, team->scratch);
    if (helpers)
        helpers -= thread_pool_withdraw(team->helpers, &team->work);
    event_count_await(&team->returns, returns + helpers, TEAM_SPIN_NS);

    if (team->has_halted)
        return RUN_PAUSED;
    atomic_store_explicit(&team->tickets, 0, memory_order_relaxed);
    return RUN_DONE;
}

static bool team_halts(struct team *team)
{
    enum { SLICE_NS = 1000 * 1000 }; /* the shortest turn, or busy clients would only preempt each other */
    uint64_t pause_at = atomic_load_explicit(&team->run->pause_at, memory_order_relaxed);
    if (pause_at == NO_DEADLINE || now_ns() < max_u64(pause_at, team->turn_start + SLICE_NS))
        return false;
    team->has_halted = true;
    return true;
}

uint64_t team_take_ticket(struct team *team)
{
    if (atomic_load_explicit(&team->tickets, memory_order_relaxed) >= team->ticket_count || team_halts(team))
        return team->ticket_count;
    return atomic_fetch_add_explicit(&team->tickets, 1, memory_order_relaxed);
}

/* ---- Long tickets ---- */

struct parked {
    struct parked *next;
    struct place place;
    size_t size;
    uint8_t state[];
};

static struct parked *unpark(struct team *team)
{
    pthread_mutex_lock(&team->parking);
    struct parked *parked = team->parked;
    if (parked)
        team->parked = parked->next;
    pthread_mutex_unlock(&team->parking);
    return parked;
}

bool team_take_place(struct team *team, struct place *place, void *state)
{
    struct parked *parked = unpark(team);
    *place = parked ? parked->place : (struct place){.ticket = team_take_ticket(team)};
    if (parked)
        memcpy(state, parked->state, parked->size);
    free(parked);
    return place->ticket < team->ticket_count;
}

bool team_parks(struct team *team, struct place place, const void *state, size_t size)
{
    struct parked *parked = team_halts(team) ? malloc(sizeof *parked + size) : NULL;
    if (!parked) /* if memory is short, the thread keeps its ticket */
        return false;
    pthread_mutex_lock(&team->parking);
    *parked = (struct parked){team->parked, place, size};
    memcpy(parked->state, state, size);
    team->parked = parked;
    pthread_mutex_unlock(&team->parking);
    return true;
}

void team_discard(struct team *team)
{
    while (team->parked)
        free(unpark(team));
}

/* ---- Pieces that need nothing of each other ---- */

struct pieces {
    struct team *team;
    uint64_t count;
    size_t length;
    team_piece *piece;
    void *argument;
};

static void run_pieces(void *argument, void *scratch)
{
    const struct pieces *pieces = argument;
    for (uint64_t first; (first = team_take_ticket(pieces->team) * pieces->length) < pieces->count;)
        pieces->piece(pieces->argument, scratch, first, min_u64(pieces->length, pieces->count - first));
}

int team_for(struct team *team, uint64_t threads, uint64_t count, size_t length, team_piece *piece,
             void *argument)
{
    struct pieces pieces = {team, count, length, piece, argument};
    return count ? team_run(team, threads, divide_up(count, length), run_pieces, &pieces) : RUN_DONE;
}

/* ---- The hand-off. The thread with the tile that all were waiting for also takes the steps of the tiles
 * queued behind it, so a thread that falls asleep while it waits holds up nobody. ---- */

/* It lives on its thread's stack. */
struct waiter {
    uint64_t number;
    void *tile;
    struct waiter *next;
    struct event_count served;
};

void handoff_init(struct handoff *handoff, handoff_step *step, void *job)
{
    *handoff = (struct handoff){.lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP, .step = step, .job = job};
}

void handoff_pass(struct handoff *handoff, uint64_t number, void *tile)
{
    struct waiter waiter = {.number = number, .tile = tile};
    pthread_mutex_lock(&handoff->lock);
    struct waiter **link = &handoff->waiters;
    while (*link && (*link)->number < number)
        link = &(*link)->next;
    waiter.next = *link;
    *link = &waiter;

    for (; handoff->waiters && handoff->waiters->number == handoff->stepped; handoff->stepped++) {
        struct waiter *first = handoff->waiters;
        handoff->waiters = first->next;
        handoff->step(handoff->job, first->tile);
        event_count_signal(&first->served);
    }
    pthread_mutex_unlock(&handoff->lock);
    /* NOLINTNEXTLINE(clang-analyzer-core.StackAddressEscape): served means unlinked */
    event_count_await(&waiter.served, 1, TEAM_SPIN_NS);
}
