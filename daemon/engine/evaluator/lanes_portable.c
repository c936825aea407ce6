#define TARGET
#define LOOPS portable_lane_loops
#include "daemon/engine/evaluator/lane_loops.h"
