/* The CPU engine: for machines without a GPU, and for host jobs that do not repay the trip to one. */
#ifndef SCAND_CPU_H
#define SCAND_CPU_H

#include "daemon/engine/engine.h"

/* `threads` counts the one that calls run. Results do not depend on it. */
int cpu_engine_create(unsigned threads, struct engine **out, scand_error *err);

#endif
