/* The thread pool, and the event count that it waits on. A wake-up that is lost hangs. */
#include "daemon/thread_pool.h"

#include "common/util.h"
#include "daemon/event_count.h"
#include "tests/support/daemon.h"
#include "tests/support/process.h"
#include "tests/support/test.h"

struct gate {
    struct work work;
    struct event_count entries, opening, exits;
};

static void pass_gate(struct work *work)
{
    struct gate *gate = CONTAINER_OF(work, struct gate, work);
    event_count_signal(&gate->entries);
    event_count_await(&gate->opening, 1, 0);
    event_count_signal(&gate->exits);
}

TEST(a_pool_grows_to_its_limit_gives_back_what_has_not_begun_and_shrinks_to_one_thread)
{
    enum { MOST = 20, CALLS = 50 };
    struct thread_pool *pool;
    struct gate gate = {.work.run = pass_gate};
    REQUIRE(thread_pool_create("test", MOST, 0, &pool, NULL) == 0);
    int usual = process_thread_count(getpid());
    thread_pool_add(pool, &gate.work, CALLS);
    event_count_await(&gate.entries, MOST, 0);
    usleep(10000);
    CHECK(thread_pool_withdraw(pool, &gate.work) == CALLS - MOST,
          "more calls began than there may be threads");
    event_count_signal(&gate.opening);
    event_count_await(&gate.exits, MOST, 0);

    /* A trickle of work must not keep them all. */
    uint32_t exits = MOST;
    for (uint64_t end = now_ns() + 20000000000; process_thread_count(getpid()) > usual + 1 && now_ns() < end;
         usleep(5000)) {
        thread_pool_add(pool, &gate.work, 1);
        event_count_await(&gate.exits, ++exits, 0);
    }
    CHECK(process_thread_count(getpid()) <= usual + 1, "a trickle keeps the threads of a burst");
    CHECK_SOON(process_thread_count(getpid()) <= usual, "an idle pool keeps more than one thread");
    thread_pool_destroy(pool);
}

TEST(no_wake_up_is_lost_whether_a_thread_spins_or_sleeps)
{
    struct thread_pool *pool;
    struct gate gate = {.work.run = pass_gate};
    event_count_signal(&gate.opening);
    REQUIRE(thread_pool_create("test", 4, 5000, &pool, NULL) == 0);
    uint32_t calls = 0;
    for (int i = 0; i < 3000; i++) {
        unsigned more = 1 + (unsigned)test_random_below(4);
        thread_pool_add(pool, &gate.work, more);
        calls += more - (test_random_below(4) ? 0 : thread_pool_withdraw(pool, &gate.work));
        event_count_await(&gate.exits, calls, test_random_below(10000));
    }
    thread_pool_destroy(pool);
    CHECK(event_count_read(&gate.entries) == calls, "%u calls were made of %u",
          event_count_read(&gate.entries), calls);
}

TEST(a_wait_for_an_event_that_never_comes_ends_at_its_deadline)
{
    struct event_count event = {0};
    uint64_t deadline = now_ns() + 2000000;
    event_count_wait(&event, 0, 1000, deadline);
    CHECK(now_ns() >= deadline && event_count_read(&event) == 0, "it returned early");
}
