#include "daemon/operator/lanes.h"

#ifdef __x86_64__
#define TARGET __attribute__((target("avx2,fma")))
#define LOOPS avx2_lane_loops
#include "daemon/operator/lane_loops.h"
#endif
