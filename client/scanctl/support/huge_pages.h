/* Asks for transparent huge pages, which saves page faults in a large allocation that is about to be
 * filled. */
#ifndef SCANCTL_HUGE_PAGES_H
#define SCANCTL_HUGE_PAGES_H

#include <sys/mman.h>

#include "common/util.h"

static inline void prefer_huge_pages(void *start, size_t size)
{
    const size_t huge = 2 * MIB, skipped = -(uintptr_t)start % huge;
    if (start && size >= skipped + huge)
        madvise((char *)start + skipped, (size - skipped) / huge * huge, MADV_HUGEPAGE);
}

#endif
