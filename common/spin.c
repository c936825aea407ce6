#include "common/spin.h"

#include <sched.h>

#include "common/util.h"

/* A thread that computes keeps a core that it is offered for milliseconds, whereas a sleeper that is woken
 * takes the core back at once. So after such a loss, spinning rests for long enough to make the next one
 * rare. */
enum { CROWDED_NS = 1000 * 1000, REST_NS = 50 * 1000 * 1000 };

bool spin_until(uint64_t deadline)
{
    static _Thread_local uint64_t rests_until;
    uint64_t before = now_ns();
    if (before >= deadline || before < rests_until)
        return false;
    sched_yield();
    uint64_t after = now_ns();
    if (after - before > CROWDED_NS)
        rests_until = after + REST_NS;
    return true;
}
