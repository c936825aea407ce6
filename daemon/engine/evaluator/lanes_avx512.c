#include "daemon/engine/evaluator/evaluator_parts.h"

#ifdef __x86_64__
#define TARGET __attribute__((target("avx512f,avx512vl,avx512dq,avx512bw,fma")))
#define LOOPS avx512_lane_loops
#include "daemon/engine/evaluator/lane_loops.h"
#endif
