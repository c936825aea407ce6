/* A CUDA stream, with the scratch memory that its launches share, and a ring of slots for the slices in
 * flight. Jobs on the bus have one and jobs on the device another, so neither waits for the other. One
 * thread, with the context current. Only stream_halt and stream_destroy wait for the GPU. */
#ifndef SCAND_GPU_STREAM_H
#define SCAND_GPU_STREAM_H

#include <stddef.h>

#include "daemon/engine/gpu/bus.h"
#include "daemon/engine/gpu/kernel.h"

enum {
    STREAM_SLOTS = DMA_BOUNCES,
    STREAM_BATCHES = 2, /* in flight, so that the next is launched while one runs */
    STREAM_FIELDS = SIDE_COUNT * SCAND_MAX_FIELDS,
    PREFIX_WORDS =
        1 << 17, /* that a slice can leave for the next. The columns kernel has some for each line */
};

/* In GPU memory. */
struct stream_scratch {
    uint8_t cells[LAUNCH_MAX_CELLS][CELL_BYTES];
    u64 prefixes[2][PREFIX_WORDS]; /* a slice reads one and writes the other */
    u64 directory[LAUNCH_MAX_TILES + 1];
    u64 bad_offset, bad_indices[STREAM_FIELDS];
    u64 locks[SCATTER_LOCKS];
    u32 tickets[BATCH_MAX_JOBS];
};

/* In pinned memory. */
struct stream_params {
    struct device_status device_status;
    struct line_job batches[STREAM_BATCHES * BATCH_MAX_JOBS];
    struct device_status batch_statuses[STREAM_BATCHES * BATCH_MAX_JOBS];
};

#define STREAM_SCRATCH(stream, member) ((stream)->scratch + offsetof(struct stream_scratch, member))
#define STREAM_PARAMS(stream, member) ((stream)->params_address + offsetof(struct stream_params, member))

/* What a stream knows of the turn that is launching slices. */
struct stream_turn {
    const struct run *run;
    bool bounces, uses_dma, has_fields;
    uint64_t slowness;    /* of its operator, beside one that keeps up with memory */
    uint64_t first_slice; /* of the stream's */
    CUevent started;      /* NULL if the host's clock times it */
};

/* What the latest slice has left for the next to go on from. */
struct slice_prefix {
    CUdeviceptr address;
    uint64_t size;
};

struct stream_slot {
    const struct run *run;
    CUevent started, ended; /* the first is recorded only for a turn's first slice */
    CUevent ended_untimed;  /* in place of both, if the host's clock times the turn */
    CUevent turn_started;
    uint64_t launched_at;
    struct bounce bounce;
};

struct stream {
    CUstream handle, uploads, downloads; /* the last two are for DMA */
    CUevent handover;                    /* from one of those to the next */
    CUdeviceptr scratch, params_address;
    struct stream_params *params;
    uint64_t epoch;

    struct stream_slot slots[STREAM_SLOTS];
    uint64_t launched_count, retired_count;
    struct bounce_memory bounce_memory;
    struct bus_rates bus_rates;

    struct stream_turn turn;
    struct slice_prefix prefix;

    /* A kernel's argument, if the turn has fields. Its job ends where they begin. */
    struct {
        union {
            struct line_job line;
            struct columns_job columns;
        } room;
        struct field_array fields[STREAM_FIELDS];
    } argument;
};

/* Whether or not it succeeds, stream_destroy must follow. */
int stream_create(struct stream *stream, scand_error *err);
void stream_destroy(struct stream *stream);

/* ---- Launching. A turn has one slice or more, and what is queued between begin and end is a slice. ---- */

int stream_begin_turn(struct stream *stream, const struct run *run, bool bounces, scand_error *err);
void stream_begin_slice(struct stream *stream);
int stream_end_slice(struct stream *stream, scand_error *err);

/* The slice's. */
static inline struct bounce *stream_bounce(struct stream *stream)
{
    return &stream->slots[stream->launched_count % STREAM_SLOTS].bounce;
}

/* About how many bytes it should read and write. */
uint64_t stream_slice_traffic(const struct stream *stream);

/* Where it leaves so many bytes for the next. */
uint64_t stream_next_prefix(struct stream *stream, uint64_t size);

/* What the stream's next launch needs to link its tiles. */
struct tile_states stream_next_states(struct stream *stream, uint32_t tiles);

int stream_launch(struct stream *stream, const struct kernel *kernel, uint32_t blocks, void *job,
                  size_t job_size, scand_error *err);

/* ---- Retiring, in the same order ---- */

/* How many of the slices in flight are the run's. */
unsigned stream_count_slices(const struct stream *stream, const struct run *run);

/* Sets *bounce to that of the oldest slice, if that is the run's and has ended; or else to NULL. */
int stream_query(struct stream *stream, const struct run *run, struct bounce **bounce, scand_error *err);

/* Delivers that slice's outputs, and frees its slot. */
void stream_retire(struct stream *stream);

/* The time of the turn whose last slice has just retired. */
int stream_time_turn(struct stream *stream, uint64_t *elapsed_ns, scand_error *err);

/* After a failure: waits for the GPU to let go, and drops the run's slices. What their bounce buffers hold
 * may be another client's, so nothing is delivered. */
void stream_halt(struct stream *stream, const struct run *run);

#endif
