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
    u32 tickets[BATCH_MAX_JOBS];
};

/* In pinned memory. */
struct lane_mail {
    struct findings findings;
    struct line_job batch[BATCH_MAX_JOBS];
};

#define LANE_SCRATCH(lane, member) ((lane)->scratch + offsetof(struct lane_scratch, member))
#define LANE_MAIL(lane, member) ((lane)->mail_address + offsetof(struct lane_mail, member))

/* What a lane knows of the job in hand. A job that yields takes it along. */
struct lane_job {
    struct turn *turn;
    bool is_staged, crosses_bus, is_idle;
    uint64_t slowness;    /* of its operator, beside one that keeps up with memory */
    uint64_t slice;       /* the number of the one in hand, from 1 */
    uint64_t relay_bytes; /* that it leaves for the next */
    uint64_t elapsed_ns;  /* in earlier turns */
};

struct lane {
    CUstream stream;
    CUevent started, ended;
    CUdeviceptr scratch, mail_address;
    struct lane_mail *mail;
    uint64_t epoch;
    struct stage stages[LANE_STAGES];
    CUevent stage_done[LANE_STAGES];
    struct lane_job job;
};

/* Whether or not it succeeds, lane_destroy must follow. */
int lane_create(struct lane *lane, scand_error *err);
void lane_destroy(struct lane *lane);

/* A job is lane_start, any number of slices, and however those went, lane_finish. */
int lane_start(struct lane *lane, const struct plan *plan, struct turn *turn, scand_error *err);

/* Gives the next slice an empty stage. If the turn is wanted, other jobs use the lane first. */
int lane_next_slice(struct lane *lane, struct stage **stage, scand_error *err);

/* About how many bytes that slice should read and write. */
uint64_t lane_slice_traffic(const struct lane *lane);

/* Where it leaves so many bytes for the next to go on from. */
uint64_t lane_relay(struct lane *lane, uint64_t bytes);

/* What the lane's next launch needs to link its tiles. */
struct chain lane_next_chain(struct lane *lane, uint32_t tiles);

int lane_launch(struct lane *lane, const struct kernel *kernel, uint32_t blocks, void *job, scand_error *err);
int lane_copy(struct lane *lane, CUdeviceptr to, CUdeviceptr from, uint64_t bytes, scand_error *err);

/* Waits for all that is queued. More may follow. */
int lane_wait(struct lane *lane, scand_error *err);

/* Waits, delivers what is staged and times the job; after a failure, just waits for the GPU to let go. */
int lane_finish(struct lane *lane, int status, uint64_t *elapsed_ns, scand_error *err);

#endif
