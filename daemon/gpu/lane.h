/* A lane: a stream, with the scratch memory that its launches share. Jobs on the bus have one and jobs on the
 * device another, so neither waits for the other. One thread at a time, with the context current. */
#ifndef SCAND_GPU_LANE_H
#define SCAND_GPU_LANE_H

#include <stddef.h>

#include "daemon/gpu/kernel.h"
#include "daemon/gpu/stage.h"

/* While the GPU works on one stage, the host empties and fills the other. */
enum { LANE_STAGES = 2 };

/* What one slice can hand on to the next. The columns kernel needs some for each line. */
enum { RELAY_WORDS = 1 << 17 };

/* In GPU memory. */
struct lane_scratch {
    uint8_t cells[LAUNCH_MAX_CELLS][CELL_BYTES];
    u64 relays[2][RELAY_WORDS]; /* a slice reads one and writes the other */
    u64 directory[LAUNCH_MAX_TILES + 1];

    u64 bad_offset;
    u32 ticket;
};

#define LANE_SCRATCH(lane, member) ((lane)->scratch + offsetof(struct lane_scratch, member))

struct lane {
    CUstream stream;
    CUevent started, ended;
    CUdeviceptr scratch;
    struct findings *findings; /* pinned */
    CUdeviceptr findings_address;
    uint64_t epoch;
    struct stage stages[LANE_STAGES];
    CUevent stage_done[LANE_STAGES];

    /* Of the job in hand. */
    bool is_staged, crosses_bus;
    uint64_t slice; /* the number of the one in hand, from 1 */
};

/* Whether or not it succeeds, lane_destroy must follow. */
int lane_create(struct lane *lane, scand_error *err);
void lane_destroy(struct lane *lane);

/* A job is lane_start, any number of slices, lane_wait, and however those went, lane_finish. */
int lane_start(struct lane *lane, const struct plan *plan, scand_error *err);

/* Gives the next slice an empty stage, once the slice that had it last is delivered. */
int lane_next_slice(struct lane *lane, struct stage **stage, scand_error *err);

/* What the lane's next launch needs to link its tiles. */
struct chain lane_next_chain(struct lane *lane, uint32_t tiles);

/* Where the slice in hand leaves what the next goes on from. */
uint64_t lane_relay(const struct lane *lane);

/* Launches a kernel whose blocks take those tiles by ticket. */
int lane_launch(struct lane *lane, const struct kernel *kernel, uint32_t tiles, void *job, scand_error *err);

/* Waits for all that is queued. More may follow.  */
int lane_wait(struct lane *lane, scand_error *err);

/* Delivers what is staged and times the job; or if `status` is a failure, waits until the GPU has let go. */
int lane_finish(struct lane *lane, int status, uint64_t *elapsed_ns, scand_error *err);

#endif
