/* A stream: a stream, with the scratch memory that its launches share. Jobs on the bus have one and jobs on
 * the device another, so neither waits for the other. One thread at a time, with the context current. */
#ifndef SCAND_GPU_STREAM_H
#define SCAND_GPU_STREAM_H

#include <stddef.h>

#include "daemon/engine/gpu/bounce.h"
#include "daemon/engine/gpu/ferry.h"
#include "daemon/engine/gpu/kernel.h"

/* While the GPU works on one bounce buffer, the host empties and fills the other. */
enum { STREAM_BOUNCES = 2 };

/* What one slice can hand on to the next. The columns kernel needs some for each line. */
enum { RELAY_WORDS = 1 << 17 };

/* In GPU memory. */
struct stream_scratch {
    uint8_t cells[LAUNCH_MAX_CELLS][CELL_BYTES];
    u64 relays[2][RELAY_WORDS]; /* a slice reads one and writes the other */
    u64 directory[LAUNCH_MAX_TILES + 1];
    u64 bad_offset;
    u32 tickets[BATCH_MAX_JOBS];
};

/* In pinned memory. */
struct stream_params {
    struct device_status device_status;
    struct line_job batch[BATCH_MAX_JOBS];
};

#define STREAM_SCRATCH(stream, member) ((stream)->scratch + offsetof(struct stream_scratch, member))
#define STREAM_PARAMS(stream, member) ((stream)->params_address + offsetof(struct stream_params, member))

/* What a stream knows of the job in hand. A job that yields takes it along. */
struct stream_job {
    struct turn *turn;
    bool bounces, crosses_bus, is_idle;
    bool takes_ferry, is_ferried; /* the job, while it is alone; and the slice in hand */
    uint64_t cargo;               /* see ferry_cargo; 0 once its time says nothing of the bus */
    uint64_t slowness;            /* of its operator, beside one that keeps up with memory */
    uint64_t slice;               /* the number of the one in hand, from 1 */
    uint64_t relay_bytes;         /* that it leaves for the next */
    uint64_t elapsed_ns;          /* in earlier turns */
};

struct stream {
    CUstream handle;
    CUevent started, ended;
    CUdeviceptr scratch, params_address;
    struct stream_params *params;
    uint64_t epoch;
    struct bounce bounces[STREAM_BOUNCES];
    CUevent bounce_done[STREAM_BOUNCES];
    struct ferry *ferry; /* may be NULL */
    struct stream_job job;
};

/* Whether or not it succeeds, stream_destroy must follow. */
int stream_create(struct stream *stream, struct ferry *ferry, scand_error *err);
void stream_destroy(struct stream *stream);

/* A job is stream_start, any number of slices, and however those went, stream_finish. */
int stream_start(struct stream *stream, const struct step *step, struct turn *turn, scand_error *err);

/* Gives the next slice an empty bounce buffer. If the turn is wanted, other jobs use the stream first. */
int stream_next_slice(struct stream *stream, struct bounce **bounce, scand_error *err);

/* About how many bytes that slice should read and write. */
uint64_t stream_slice_traffic(const struct stream *stream);

/* Where it leaves so many bytes for the next to go on from. */
uint64_t stream_relay(struct stream *stream, uint64_t bytes);

/* What the stream's next launch needs to link its tiles. */
struct tile_states stream_next_states(struct stream *stream, uint32_t tiles);

int stream_launch(struct stream *stream, const struct kernel *kernel, uint32_t blocks, void *job,
                  scand_error *err);
int stream_copy(struct stream *stream, CUdeviceptr to, CUdeviceptr from, uint64_t bytes, scand_error *err);

/* Waits for all that is queued. More may follow. */
int stream_wait(struct stream *stream, scand_error *err);

/* Waits, delivers what is staged and times the job; after a failure, just waits for the GPU to let go. */
int stream_finish(struct stream *stream, int status, uint64_t *elapsed_ns, scand_error *err);

#endif
