/* The CPU engine: for machines without a GPU, and for host jobs that do not repay the trip to one. */
#ifndef SCAND_CPU_H
#define SCAND_CPU_H

#include "daemon/engine/engine.h"

/* So many threads work at once. Results do not depend on their number. */
int cpu_engine_create(unsigned threads, struct engine **out, scand_error *err);

#endif
