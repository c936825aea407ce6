#include "daemon/engine/cpu/loops.h"

#ifdef __x86_64__
#define TARGET __attribute__((target("avx2")))
#define END_LOOPS avx2_end_loops
#include "daemon/engine/cpu/end_loops.h"
#endif
