#include "daemon/engine/evaluator/evaluator_parts.h"

#ifdef __x86_64__
#define TARGET __attribute__((target("avx2,fma")))
#define LOOPS avx2_lane_loops
#include "daemon/engine/evaluator/lane_loops.h"
#endif
