#include "common/deadline.h"

#include <sched.h>

/* A busy thread that is offered a core keeps it for milliseconds, whereas a sleeper that is woken preempts it
 * at once. So a thread that has lost its core by spinning does not spin again for a while. */
enum { LOST_CORE_NS = 1000 * 1000, REST_NS = 50 * 1000 * 1000 };

bool spin_until(uint64_t deadline)
{
    static _Thread_local uint64_t rests_until;
    uint64_t before = now_ns();
    if (before >= deadline || before < rests_until)
        return false;
    sched_yield();
    uint64_t after = now_ns();
    if (after - before > LOST_CORE_NS)
        rests_until = after + REST_NS;
    return true;
}
