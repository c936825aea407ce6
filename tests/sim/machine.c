/* Built without sanitizers, which cannot follow a change of stack; the kernels that it runs have them. */
#include "tests/sim/machine.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

enum {
    LANES = 32,
    MAX_THREADS = 1024,
    MAX_RESIDENT = 12,
    MAX_ARRIVALS = 17,
    STACK_BYTES = 256 * 1024,
    POLLS_OF_A_SPIN = 4 * LANES, /* by one warp, with no news in between */
    TURNS_OF_A_HANG = 20000000,
};

struct fiber {
    void *context[5]; /* for __builtin_setjmp, which unlike swapcontext makes no system call */
    bool has_stack;
    unsigned word, source, result; /* of the collective that it is in */
};

struct warp {
    uint32_t runnable, arrived;
    uint32_t lanes; /* of the collective that `arrived` wait in */
    enum sim_collective kind;
    uint64_t polls, news; /* how often it has polled since that news */
};

/* The bulk loads that one arrival counts. */
struct loads {
    const void *arrival;
    unsigned issued, landed;
    void *to;
    const void *from;
    unsigned bytes;
};

struct block {
    void *shared; /* NULL: the slot is free */
    unsigned number, live, at_barrier;
    unsigned nap;        /* how many turns it will miss */
    bool votes, verdict; /* at the barrier that is filling, and at the last one */
    struct loads loads[MAX_ARRIVALS];
    struct warp warps[MAX_THREADS / LANES];
    struct fiber fibers[MAX_THREADS];
};

static struct sim_machine machine;
static const struct sim_launch *launch;
static struct block resident[MAX_RESIDENT], *block;
static void *scheduler[5];
static uint64_t random_state;
static uint64_t news, turns_without_news; /* news is whatever a poll may be waiting for */

/* A warp's turn: each of its lanes runs once, if it can, in a shuffled order. */
static struct {
    unsigned warp, lane, stride, lanes_left;
} turn;

static unsigned random_below(unsigned limit)
{
    random_state = random_state * 6364136223846793005 + 1442695040888963407;
    return (unsigned)((random_state >> 32) * limit >> 32);
}

static void require(int condition, const char *otherwise)
{
    if (condition)
        return;
    fprintf(stderr, "simulated GPU: %s\n", otherwise);
    abort();
}

/* ---- Fibers ---- */

/* Callers must assume that these change every register and variable, whatever their bodies seem to say. */
#if __has_attribute(noipa)
#define OPAQUE __attribute__((noipa))
#else
#define OPAQUE __attribute__((noinline))
#endif

static void fiber_main(void);

OPAQUE static void enter_new_stack(void)
{
    static ucontext_t context;
    getcontext(&context);
    /* Staggered, or the tops of all stacks would fight for the same few lines of the cache. */
    context.uc_stack.ss_size = STACK_BYTES - machine.thread % LANES * 128;
    context.uc_stack.ss_sp = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    require(context.uc_stack.ss_sp != MAP_FAILED, "no memory for a thread's stack");
    makecontext(&context, fiber_main, 0);
    setcontext(&context);
}

/* Goes to the turn's next lane, or after the last to the scheduler. */
OPAQUE static void run_next_lane(void)
{
    while (turn.lanes_left > 0) {
        turn.lanes_left--;
        turn.lane = (turn.lane + turn.stride) % LANES;
        if (!(block->warps[turn.warp].runnable >> turn.lane & 1))
            continue;
        machine.thread = turn.warp * LANES + turn.lane;
        struct fiber *fiber = &block->fibers[machine.thread];
        if (fiber->has_stack)
            __builtin_longjmp(fiber->context, 1);
        fiber->has_stack = true;
        enter_new_stack();
    }
    __builtin_longjmp(scheduler, 1);
}

/* __builtin_setjmp may not share a function with __builtin_longjmp. */
OPAQUE static void leave(void **context)
{
    if (!__builtin_setjmp(context))
        run_next_lane();
}

static void yield(void)
{
    leave(block->fibers[machine.thread].context);
}

static void suspend(void)
{
    block->warps[machine.thread / LANES].runnable &= ~(1U << machine.thread % LANES);
    yield();
}

/* A fiber outlives its thread, and runs the same thread of the slot's next block. */
static void fiber_main(void)
{
    for (;;) {
        launch->kernel->run(launch->job, block->shared);
        block->live--;
        turns_without_news = 0;
        suspend();
    }
}

/* ---- What threads ask for ---- */

static void wake_all_threads(void)
{
    for (unsigned first = 0; first < launch->threads; first += LANES)
        block->warps[first / LANES].runnable =
            launch->threads - first < LANES ? (1U << (launch->threads - first)) - 1 : ~0U;
}

static bool sync_block(bool vote)
{
    block->votes |= vote;
    if (++block->at_barrier < launch->threads) {
        suspend();
        return block->verdict;
    }
    block->verdict = block->votes;
    block->votes = false;
    block->at_barrier = 0;
    wake_all_threads();
    yield();
    return block->verdict;
}

static void complete_collective(struct warp *warp, struct fiber *lanes)
{
    unsigned ballot = 0;
    for (unsigned lane = 0; lane < LANES; lane++)
        ballot |= (warp->lanes >> lane & 1 && lanes[lane].word) ? 1U << lane : 0;
    for (unsigned lane = 0; lane < LANES; lane++) {
        if (!(warp->lanes >> lane & 1))
            continue;
        unsigned source = warp->kind == SIM_SHUFFLE ? lanes[lane].source % LANES : lane;
        require((warp->lanes >> source & 1) != 0, "a shuffle reads a lane outside its mask");
        lanes[lane].result = warp->kind == SIM_BALLOT ? ballot : lanes[source].word;
    }
    warp->runnable |= warp->lanes;
    warp->arrived = 0;
}

static unsigned warp_collective(enum sim_collective kind, unsigned lanes, unsigned word, unsigned source)
{
    unsigned lane = machine.thread % LANES;
    struct warp *warp = &block->warps[machine.thread / LANES];
    struct fiber *self = &block->fibers[machine.thread];
    require((lanes >> lane & 1) != 0, "a lane is not in its own collective's mask");
    require(!warp->arrived || (warp->lanes == lanes && warp->kind == kind),
            "a warp's lanes are in different collectives");
    warp->lanes = lanes;
    warp->kind = kind;
    warp->arrived |= 1U << lane;
    self->word = word;
    self->source = source;
    if (warp->arrived == lanes) {
        complete_collective(warp, self - lane);
        yield();
    } else {
        suspend();
    }
    return self->result;
}

/* Now and then the block naps, so that others see a state which it would soon have replaced. */
static void publish(void)
{
    if (random_below(32) == 0)
        block->nap = 32;
    news++;
    turns_without_news = 0;
    yield();
}

static void poll(void)
{
    struct warp *warp = &block->warps[turn.warp];
    warp->polls = warp->news == news ? warp->polls + 1 : 0;
    warp->news = news;
    yield();
}

static struct loads *loads_of(const void *arrival)
{
    struct loads *loads = block->loads;
    while (loads->arrival && loads->arrival != arrival)
        require(++loads < block->loads + MAX_ARRIVALS, "a block has too many arrivals");
    loads->arrival = arrival;
    return loads;
}

/* The destination is spoilt at once and filled as late as can be. */
static void bulk_load(const void *arrival, void *shared, const void *global, unsigned bytes)
{
    struct loads *loads = loads_of(arrival);
    require(loads->issued == loads->landed, "a bulk load starts before the last was waited for");
    loads->to = memset(shared, 0xdb, bytes);
    loads->from = global;
    loads->bytes = bytes;
    loads->issued++;
    news++;
}

static void bulk_load_wait(const void *arrival, unsigned number)
{
    struct loads *loads = loads_of(arrival);
    while (loads->issued <= number)
        poll();
    require(loads->issued == number + 1, "a thread waits for a bulk load that a later one has replaced");
    if (loads->landed == number) {
        memcpy(loads->to, loads->from, loads->bytes);
        loads->landed++;
    }
}

/* ---- Taking turns ---- */

static void start_block(unsigned number)
{
    require(posix_memalign(&block->shared, 128, launch->shared_bytes) == 0, "no memory for a block");
    memset(block->shared, (int)(0x80 + random_below(0x80)), launch->shared_bytes);
    block->live = launch->threads;
    block->number = number;
    block->at_barrier = 0;
    memset(block->loads, 0, sizeof block->loads);
    wake_all_threads();
}

/* A warp that seems to spin misses most of its turns, or nearly all time would go to those. */
static bool step_warp(unsigned index)
{
    const struct warp *warp = &block->warps[index];
    require(++turns_without_news < TURNS_OF_A_HANG,
            "the kernel hangs: every block waits for something that none will write");
    if (!warp->runnable || (warp->news == news && warp->polls > POLLS_OF_A_SPIN && random_below(64)))
        return false;
    turn.warp = index;
    turn.lane = random_below(LANES);
    turn.stride = 2 * random_below(LANES / 2) + 1;
    turn.lanes_left = LANES;
    leave(scheduler);
    return true;
}

/* Lets one warp run ahead of the others for a while. */
static void step_block(void)
{
    unsigned warps = (launch->threads + LANES - 1) / LANES, index = random_below(warps);
    for (unsigned tried = 0; !block->warps[index].runnable; index = (index + 1) % warps)
        require(++tried < warps,
                "the kernel hangs: a block's threads wait at different barriers, or have left");
    unsigned steps = 1U << random_below(7);
    while (steps > 0 && !block->nap && step_warp(index))
        steps--;
}

void sim_run(const struct sim_launch *what)
{
    if (!machine.require) {
        const char *seed = getenv("SCAND_TEST_SEED");
        random_state = seed ? strtoull(seed, NULL, 0) : 0;
        machine = (struct sim_machine){0,       0,    0,         sync_block,     warp_collective,
                                       publish, poll, bulk_load, bulk_load_wait, require};
    }
    require(what->blocks > 0 && what->threads > 0 && what->threads <= MAX_THREADS,
            "a launch has a bad shape");
    launch = what;
    machine.block_count = launch->blocks;
    *launch->kernel->machine = &machine;

    unsigned slots = 1 + random_below(MAX_RESIDENT), started = 0, ended = 0;
    slots = slots < launch->blocks ? slots : launch->blocks;
    while (ended < launch->blocks) {
        /* Later slots get fewer turns, so that some blocks lag far behind. */
        block = &resident[random_below(1 + random_below(slots))];
        if (!block->shared && started < launch->blocks)
            start_block(launch->blocks - ++started); /* last first: no order of blocks is promised */
        machine.block = block->number;
        block->nap -= block->nap > 0;
        for (unsigned steps = 1U << random_below(6); steps > 0 && block->live && !block->nap; steps--)
            step_block();
        if (block->shared && !block->live) {
            for (size_t i = 0; i < MAX_ARRIVALS; i++)
                require(block->loads[i].issued == block->loads[i].landed,
                        "a block ends with a bulk load in flight");
            free(block->shared);
            block->shared = NULL;
            ended++;
        }
    }
}
