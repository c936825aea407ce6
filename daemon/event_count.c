#include "daemon/event_count.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/deadline.h"
#include "common/util.h"

enum { HAS_SLEEPERS = 1 };

void event_count_signal(struct event_count *event)
{
    uint32_t word = event->word;
    while (!atomic_compare_exchange_weak(&event->word, &word, (word | HAS_SLEEPERS) + 1))
        continue;
    if (word & HAS_SLEEPERS) /* if the word is freed by now, this is at worst another's spurious wake-up */
        syscall(SYS_futex, &event->word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

void event_count_wait(struct event_count *event, uint32_t seen, uint64_t spin_ns, uint64_t deadline)
{
    enum { PAUSES = 64 }; /* as long as a system call takes */
    for (int i = 0; i < PAUSES && event_count_read(event) == seen; i++)
        spin_pause();
    if (event_count_read(event) != seen)
        return;
    uint64_t spin_end = min_u64(now_ns() + spin_ns, deadline);
    while (event_count_read(event) == seen && spin_until(spin_end))
        continue;

    struct timespec until = timespec_of(deadline);
    while (event_count_read(event) == seen && now_ns() < deadline) {
        atomic_fetch_or(&event->word, HAS_SLEEPERS);
        syscall(SYS_futex, &event->word, FUTEX_WAIT_BITSET_PRIVATE, seen << 1 | HAS_SLEEPERS,
                deadline == NO_DEADLINE ? NULL : &until, NULL, FUTEX_BITSET_MATCH_ANY);
    }
}

void event_count_await(struct event_count *event, uint32_t count, uint64_t spin_ns)
{
    for (uint32_t seen; (seen = event_count_read(event)) != count << 1 >> 1;)
        event_count_wait(event, seen, spin_ns, NO_DEADLINE);
}
