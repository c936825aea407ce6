/* How much memory is free. Allocating too much shared memory does not fail but wakes the OOM killer, so we
 * check first. */
#ifndef SCANCTL_MEMORY_H
#define SCANCTL_MEMORY_H

#include <stdint.h>
#include <sys/mman.h>

#include "common/util.h"

/* The bytes that this process can still get: the machine's available memory, or what is left of its cgroup's
 * limit if that is less. */
uint64_t memory_available(void);

/* The same, with /proc and /sys looked for under `root`. */
uint64_t memory_available_under(const char *root);

/* Asks for transparent huge pages, which saves page faults in a large allocation that is about to be filled.
 */
static inline void prefer_huge_pages(void *start, size_t size)
{
    const size_t huge = 2 * MIB, skipped = -(uintptr_t)start % huge;
    if (start && size >= skipped + huge)
        madvise((char *)start + skipped, (size - skipped) / huge * huge, MADV_HUGEPAGE);
}

#endif
