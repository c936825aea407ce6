/* A lane: a stream, with the scratch memory that its launches share. Jobs on the bus have one and jobs on the
 * device another, so neither waits for the other. One thread at a time, with the context current. */
#ifndef SCAND_GPU_LANE_H
#define SCAND_GPU_LANE_H

#include "daemon/gpu/driver.h"
#include "daemon/gpu/stage.h"

/* While the GPU works on one stage, the host empties and fills the other. */
enum { LANE_STAGES = 2 };

struct lane {
    CUstream stream;
    CUevent started, ended;
    CUdeviceptr scratch;
    uint64_t epoch;
    struct stage stages[LANE_STAGES];
    CUevent stage_done[LANE_STAGES];
};

/* Whether or not it succeeds, lane_destroy must follow. */
int lane_create(struct lane *lane, scand_error *err);
void lane_destroy(struct lane *lane);

/* What the lane's next launch needs to link its tiles. */
struct chain lane_next_chain(struct lane *lane, uint32_t tiles);

/* Where a slice leaves its carry for the next. */
uint64_t lane_relay(const struct lane *lane, uint64_t slice);

/* Bracket a job's work, and time it. lane_finish waits for all that was queued, even if `status` is a
 * failure, which it then returns. */
int lane_start(struct lane *lane, scand_error *err);
int lane_finish(struct lane *lane, int status, uint64_t *elapsed_ns, scand_error *err);

int event_wait(CUevent event, scand_error *err);

#endif
