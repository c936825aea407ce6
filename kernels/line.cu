/* The line kernel on one job, which is its argument. */
#include "line.h"

struct line_argument {
    struct line_job job;
    FIELD_LIST
};

INLINE void run_argument(const struct line_argument *argument, struct line_shared *shared)
{
    run_line(&argument->job, shared, true);
}

SIMT_KERNEL(line, run_argument, struct line_argument, struct line_shared, THREADS, TILE_ITEMS, STATE_CELLS)
