#include "common/deadline.h"

#include <sched.h>

/* A busy thread that is offered a core keeps it for milliseconds, whereas a sleeper that is woken preempts it
 * at once. So a thread that has lost its core by spinning does not spin again for a while. */
enum { LOST_CORE_NS = 1000 * 1000, REST_NS = 50 * 1000 * 1000 };

/* A yield is a system call, in which news goes unseen. So after a run of them that were too quick for another
 * thread to have run, they are spaced out. One is not enough: the kernel may pass over a thread that waits.
 */
enum { UNTAKEN_NS = 1000, UNTAKEN_RUN = 16, YIELD_SPACING_NS = 20 * 1000 };

bool spin_until(uint64_t deadline)
{
    static _Thread_local uint64_t rests_until, yields_at, untaken_count;
    uint64_t before = now_ns();
    if (before >= deadline || before < rests_until)
        return false;
    if (before < yields_at) {
        spin_pause();
        return true;
    }
    sched_yield();
    uint64_t after = now_ns();
    untaken_count = after - before < UNTAKEN_NS ? untaken_count + 1 : 0;
    if (untaken_count >= UNTAKEN_RUN)
        yields_at = after + YIELD_SPACING_NS;
    if (after - before > LOST_CORE_NS)
        rests_until = after + REST_NS;
    return true;
}
