/* A task offers seats. A helper takes one, runs the task and reports back; when the caller has finished its
 * own share it takes back the seats that are left, and waits for a report for each of the others. */
#include "daemon/engine/cpu/crew.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>

#include "common/util.h"

enum { SPINS = 64, YIELDING_NS = 100000 };

struct member {
    struct crew *crew;
    void *scratch;
    pthread_t thread;
};

struct crew {
    sem_t seats, reports;
    crew_task *task; /* NULL tells a helper to end */
    void *argument;

    size_t scratch_size;
    unsigned limit, started;
    struct member members[]; /* the first is the caller */
};

static void relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

void crew_await(sem_t *semaphore)
{
    for (int spin = 0; spin < SPINS; spin++, relax())
        if (sem_trywait(semaphore) == 0)
            return;
    for (uint64_t end = now_ns() + YIELDING_NS; now_ns() < end; sched_yield())
        if (sem_trywait(semaphore) == 0)
            return;
    while (sem_wait(semaphore) < 0)
        continue; /* a signal */
}

static void *help(void *argument)
{
    struct member *member = argument;
    struct crew *crew = member->crew;
    pthread_setname_np(pthread_self(), "scand-cpu");
    for (;;) {
        crew_await(&crew->seats);
        if (!crew->task)
            return NULL;
        crew->task(crew->argument, member->scratch);
        sem_post(&crew->reports);
    }
}

/* The new thread takes no signals. */
static bool start_thread(struct member *member)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int status = pthread_create(&member->thread, NULL, help, member);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status == 0;
}

static bool add_member(struct crew *crew)
{
    struct member *member = &crew->members[crew->started];
    *member = (struct member){.crew = crew, .scratch = aligned_alloc(CACHE_LINE, crew->scratch_size)};
    if (!member->scratch || (crew->started > 0 && !start_thread(member))) {
        free(member->scratch);
        return false;
    }
    crew->started++;
    return true;
}

struct crew *crew_create(unsigned threads, size_t scratch_size)
{
    struct crew *crew = malloc(sizeof *crew + threads * sizeof *crew->members);
    if (!crew)
        return NULL;
    *crew = (struct crew){.scratch_size = scratch_size, .limit = threads};
    sem_init(&crew->seats, 0, 0);
    sem_init(&crew->reports, 0, 0);
    if (!add_member(crew)) {
        crew_destroy(crew);
        return NULL;
    }
    return crew;
}

void crew_destroy(struct crew *crew)
{
    crew->task = NULL;
    for (unsigned i = 1; i < crew->started; i++)
        sem_post(&crew->seats);
    for (unsigned i = 1; i < crew->started; i++)
        pthread_join(crew->members[i].thread, NULL);
    for (unsigned i = 0; i < crew->started; i++)
        free(crew->members[i].scratch);
    sem_destroy(&crew->seats);
    sem_destroy(&crew->reports);
    free(crew);
}

bool crew_reserve(struct crew *crew, size_t scratch_size)
{
    if (scratch_size <= crew->scratch_size)
        return true;
    for (unsigned i = 0; i < crew->started; i++) {
        void *larger = aligned_alloc(CACHE_LINE, scratch_size);
        if (!larger)
            return false;
        free(crew->members[i].scratch);
        crew->members[i].scratch = larger;
    }
    crew->scratch_size = scratch_size;
    return true;
}

void *crew_scratch(const struct crew *crew)
{
    return crew->members[0].scratch;
}

unsigned crew_threads_for(const struct crew *crew, uint64_t useful)
{
    return (unsigned)max_u64(1, min_u64(useful, crew->limit));
}

void crew_run(struct crew *crew, unsigned threads, crew_task *task, void *argument)
{
    crew->task = task;
    crew->argument = argument;

    /* If a thread cannot be started, the others do its share. */
    unsigned seats = 0;
    for (; seats + 1 < threads && (seats + 1 < crew->started || add_member(crew)); seats++)
        sem_post(&crew->seats);

    task(argument, crew->members[0].scratch);

    while (seats > 0 && sem_trywait(&crew->seats) == 0)
        seats--;
    for (; seats > 0; seats--)
        crew_await(&crew->reports);
}
