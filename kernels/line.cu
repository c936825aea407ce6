/* The line kernel on one job, which is its argument. */
#include "line.h"

SIMT_KERNEL(line, run_line, struct line_job, struct line_shared, THREADS, TILE_ITEMS, STATE_CELLS)
