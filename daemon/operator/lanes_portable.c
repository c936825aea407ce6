#define TARGET
#define LOOPS portable_lane_loops
#include "daemon/operator/lane_loops.h"
