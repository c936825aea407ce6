#define TARGET
#define END_LOOPS portable_end_loops
#include "daemon/engine/cpu/end_loops.h"
