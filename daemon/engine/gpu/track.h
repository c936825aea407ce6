/* A track: a stream, with the scratch memory that its launches share. Jobs on the bus have one and jobs on
 * the device another, so neither waits for the other. One thread at a time, with the context current. */
#ifndef SCAND_GPU_TRACK_H
#define SCAND_GPU_TRACK_H

#include <stddef.h>

#include "daemon/engine/gpu/ferry.h"
#include "daemon/engine/gpu/kernel.h"
#include "daemon/engine/gpu/stage.h"

/* While the GPU works on one stage, the host empties and fills the other. */
enum { TRACK_STAGES = 2 };

/* What one slice can hand on to the next. The columns kernel needs some for each line. */
enum { RELAY_WORDS = 1 << 17 };

/* In GPU memory. */
struct track_scratch {
    uint8_t cells[LAUNCH_MAX_CELLS][CELL_BYTES];
    u64 relays[2][RELAY_WORDS]; /* a slice reads one and writes the other */
    u64 directory[LAUNCH_MAX_TILES + 1];
    u64 bad_offset;
    u32 tickets[BATCH_MAX_JOBS];
};

/* In pinned memory. */
struct track_mail {
    struct findings findings;
    struct line_job batch[BATCH_MAX_JOBS];
};

#define TRACK_SCRATCH(track, member) ((track)->scratch + offsetof(struct track_scratch, member))
#define TRACK_MAIL(track, member) ((track)->mail_address + offsetof(struct track_mail, member))

/* What a track knows of the job in hand. A job that yields takes it along. */
struct track_job {
    struct turn *turn;
    bool is_staged, crosses_bus, is_idle;
    bool takes_ferry, is_ferried; /* the job, while it is alone; and the slice in hand */
    uint64_t cargo;               /* see ferry_cargo; 0 once its time says nothing of the bus */
    uint64_t slowness;            /* of its operator, beside one that keeps up with memory */
    uint64_t slice;               /* the number of the one in hand, from 1 */
    uint64_t relay_bytes;         /* that it leaves for the next */
    uint64_t elapsed_ns;          /* in earlier turns */
};

struct track {
    CUstream stream;
    CUevent started, ended;
    CUdeviceptr scratch, mail_address;
    struct track_mail *mail;
    uint64_t epoch;
    struct stage stages[TRACK_STAGES];
    CUevent stage_done[TRACK_STAGES];
    struct ferry *ferry; /* may be NULL */
    struct track_job job;
};

/* Whether or not it succeeds, track_destroy must follow. */
int track_create(struct track *track, struct ferry *ferry, scand_error *err);
void track_destroy(struct track *track);

/* A job is track_start, any number of slices, and however those went, track_finish. */
int track_start(struct track *track, const struct plan *plan, struct turn *turn, scand_error *err);

/* Gives the next slice an empty stage. If the turn is wanted, other jobs use the track first. */
int track_next_slice(struct track *track, struct stage **stage, scand_error *err);

/* About how many bytes that slice should read and write. */
uint64_t track_slice_traffic(const struct track *track);

/* Where it leaves so many bytes for the next to go on from. */
uint64_t track_relay(struct track *track, uint64_t bytes);

/* What the track's next launch needs to link its tiles. */
struct chain track_next_chain(struct track *track, uint32_t tiles);

int track_launch(struct track *track, const struct kernel *kernel, uint32_t blocks, void *job,
                 scand_error *err);
int track_copy(struct track *track, CUdeviceptr to, CUdeviceptr from, uint64_t bytes, scand_error *err);

/* Waits for all that is queued. More may follow. */
int track_wait(struct track *track, scand_error *err);

/* Waits, delivers what is staged and times the job; after a failure, just waits for the GPU to let go. */
int track_finish(struct track *track, int status, uint64_t *elapsed_ns, scand_error *err);

#endif
