#include "daemon/engine/gpu/stream.h"

#include <stdlib.h>

#include "daemon/engine/gpu/job.h"

/* Blocks for a job that crosses the bus. With every multiprocessor full, all blocks would load together and
 * then store together; a few fall out of step, and keep both directions busy. */
enum { BUS_BLOCKS = 10 };

/* Bytes read and written by a slice of a millisecond, or less on the bus. Each slice ends with the GPU idle
 * for a moment, so with nobody to make way for, they are longer. */
#define DEVICE_SLICE (3 * GIB)
#define BUS_SLICE (32 * MIB)
enum { LONE_SLICE_FACTOR = 16 };

_Static_assert(sizeof(struct carry) == sizeof(scand_carry), "kernels read clients' carries");

int stream_create(struct stream *stream, struct ferry *ferry, scand_error *err)
{
    *stream = (struct stream){.ferry = ferry};
    int status = CUDA(err, StreamCreate, &stream->handle, CU_STREAM_NON_BLOCKING);
    if (status == 0)
        status = CUDA(err, EventCreate, &stream->started, CU_EVENT_DEFAULT);
    if (status == 0)
        status = CUDA(err, EventCreate, &stream->ended, CU_EVENT_DEFAULT);
    for (size_t i = 0; status == 0 && i < STREAM_BOUNCES; i++)
        status = CUDA(err, EventCreate, &stream->bounce_done[i], CU_EVENT_DISABLE_TIMING);
    if (status == 0)
        status = CUDA(err, MemHostAlloc, (void **)&stream->params, sizeof *stream->params,
                      CU_MEMHOSTALLOC_DEVICEMAP);
    if (status == 0) {
        /* So that the first job with offsets resets the scratch's bad_offset, for which 0 is a position. */
        stream->params->device_status = (struct device_status){.has_bad_offset = true};
        status = CUDA(err, MemHostGetDevicePointer, &stream->params_address, stream->params, 0);
    }
    if (status == 0)
        status = CUDA(err, MemAlloc, &stream->scratch, sizeof(struct stream_scratch));
    if (status == 0)
        status = CUDA(err, MemsetD8Async, stream->scratch, 0, sizeof(struct stream_scratch), stream->handle);
    return status;
}

void stream_destroy(struct stream *stream)
{
    if (!stream->handle)
        return;
    cuda.StreamSynchronize(stream->handle);
    for (size_t i = 0; i < STREAM_BOUNCES; i++) {
        bounce_release(&stream->bounces[i]);
        event_destroy(stream->bounce_done[i]);
    }
    if (stream->scratch)
        cuda.MemFree(stream->scratch);
    if (stream->params)
        cuda.MemFreeHost(stream->params);
    event_destroy(stream->started);
    event_destroy(stream->ended);
    cuda.StreamDestroy(stream->handle);
}

/* ---- Queueing and waiting ---- */

struct tile_states stream_next_states(struct stream *stream, uint32_t tiles)
{
    return (struct tile_states){.ticket = STREAM_SCRATCH(stream, tickets),
                                .cells = STREAM_SCRATCH(stream, cells),
                                .epoch = ++stream->epoch,
                                .tiles = tiles,
                                .blocks = stream->job.crosses_bus && !stream->job.is_ferried
                                              ? (uint32_t)min_u64(tiles, BUS_BLOCKS * stream->job.slowness)
                                              : tiles};
}

int stream_launch(struct stream *stream, const struct kernel *kernel, uint32_t blocks, void *job,
                  scand_error *err)
{
    stream->job.is_idle = false;
    return kernel_launch(kernel, blocks, stream->handle, job, err);
}

int stream_copy(struct stream *stream, CUdeviceptr to, CUdeviceptr from, uint64_t bytes, scand_error *err)
{
    stream->job.is_idle = false;
    return bytes ? CUDA(err, MemcpyAsync, to, from, bytes, stream->handle) : 0;
}

int stream_wait(struct stream *stream, scand_error *err)
{
    if (stream->job.is_idle)
        return 0;
    int status = stream->job.takes_ferry ? ferry_join(stream->ferry, stream->handle, err) : 0;
    if (status == 0)
        status = CUDA(err, EventRecord, stream->ended, stream->handle);
    if (status == 0)
        status = event_wait(stream->ended, err);
    stream->job.is_idle = status == 0;
    return status;
}

/* ---- A job ---- */

static int start_clock(struct stream *stream, scand_error *err)
{
    stream->job.is_idle = false;
    return CUDA(err, EventRecord, stream->started, stream->handle);
}

int stream_start(struct stream *stream, const struct step *step, struct turn *turn, scand_error *err)
{
    stream->job = (struct stream_job){.turn = turn,
                                      .bounces = !step->is_copy && step_needs_bounce(step),
                                      .crosses_bus = step->resource == RESOURCE_BUS,
                                      .slowness = step->is_copy ? 1 : slowness_of(step->op)};
    stream->params->device_status.missed_identity = false;
    stream->job.cargo = stream->ferry ? ferry_cargo(step) : 0;
    stream->job.takes_ferry =
        stream->job.cargo && crossings_favour_ferry(&stream->ferry->crossings, stream->job.cargo);

    int status = 0;
    for (size_t i = 0; status == 0 && stream->job.bounces && i < STREAM_BOUNCES; i++)
        status = bounce_reserve(&stream->bounces[i], err);
    return status < 0 ? status : start_clock(stream, err);
}

int stream_finish(struct stream *stream, int status, uint64_t *elapsed_ns, scand_error *err)
{
    float milliseconds = 0;
    if (status == 0)
        status = stream_wait(stream, err);
    if (status == 0)
        status = CUDA(err, EventElapsedTime, &milliseconds, stream->started, stream->ended);
    if (status < 0)
        CUDA(NULL, StreamSynchronize, stream->handle);
    if (status < 0 && stream->job.takes_ferry)
        ferry_halt(stream->ferry);
    for (size_t i = 1; i <= STREAM_BOUNCES; i++) {
        struct bounce *bounce = &stream->bounces[(stream->job.slice + i) % STREAM_BOUNCES];
        if (status == 0)
            bounce_deliver(bounce);
        else
            bounce_abandon(bounce);
    }
    *elapsed_ns = stream->job.elapsed_ns + (uint64_t)((double)milliseconds * 1e6);
    if (status == 0 && stream->job.cargo)
        crossings_note(&stream->ferry->crossings, stream->job.takes_ferry, stream->job.cargo, *elapsed_ns);
    return status;
}

/* ---- Its slices ---- */

static bool is_shared(const struct stream_job *job)
{
    return job->turn && job->turn->is_shared;
}

uint64_t stream_slice_traffic(const struct stream *stream)
{
    const struct stream_job *job = &stream->job;
    if (job->is_ferried)
        return 2 * FERRY_SLICE_BYTES;
    uint64_t traffic = min_u64(job->crosses_bus ? BUS_SLICE : DEVICE_SLICE, DEVICE_SLICE / job->slowness);
    return is_shared(job) ? traffic : traffic * LONE_SLICE_FACTOR;
}

static uint64_t relay_address(const struct stream *stream)
{
    return stream->job.slice % 2 ? STREAM_SCRATCH(stream, relays[1]) : STREAM_SCRATCH(stream, relays[0]);
}

uint64_t stream_relay(struct stream *stream, uint64_t bytes)
{
    stream->job.relay_bytes = bytes;
    return relay_address(stream);
}

/* Lets other jobs use the stream. All that this one has left on it is the relay, which waits on the host. */
static int step_aside(struct stream *stream, scand_error *err)
{
    void *relay = malloc(max_u64(stream->job.relay_bytes, 1));
    if (!relay)
        return 0; /* the others wait for another slice */
    stream->job.cargo = 0;
    int status = stream_copy(stream, (uintptr_t)relay, relay_address(stream), stream->job.relay_bytes, err);
    status = stream_finish(stream, status, &stream->job.elapsed_ns, err);
    if (status == 0) {
        struct stream_job job = stream->job;
        bool missed_identity = stream->params->device_status.missed_identity;
        status = job.turn->yield(job.turn, err);
        stream->job = job;
        stream->params->device_status.missed_identity = missed_identity;
    }
    if (status == 0)
        status = start_clock(stream, err);
    if (status == 0)
        status = stream_copy(stream, relay_address(stream), (uintptr_t)relay, stream->job.relay_bytes, err);
    int copied = CUDA(status == 0 ? err : NULL, StreamSynchronize, stream->handle);
    free(relay);
    return status < 0 ? status : copied;
}

int stream_next_slice(struct stream *stream, struct bounce **bounce, scand_error *err)
{
    struct stream_job *job = &stream->job;
    size_t last = job->slice % STREAM_BOUNCES, next = (job->slice + 1) % STREAM_BOUNCES;
    *bounce = &stream->bounces[next];

    /* Slices must not pile up ahead of another's job. A staged one may run while the host fills the next,
     * and a ferried one waits for its berth. */
    int status = 0;
    if (stream->bounces[last].used)
        status = CUDA(err, EventRecord, stream->bounce_done[last], stream->handle);
    else if (job->slice > 0 && !job->is_ferried)
        status = stream_wait(stream, err);
    if (status == 0 && (*bounce)->used)
        status = event_wait(stream->bounce_done[next], err);
    if (status == 0)
        bounce_deliver(*bounce);
    if (status == 0 && job->slice > 0 && job->turn && job->turn->is_wanted)
        status = step_aside(stream, err);

    /* A turn of one slice would overlap nothing. */
    if (is_shared(job))
        job->cargo = 0;
    job->is_ferried = job->takes_ferry && !is_shared(job);
    job->slice++;
    job->relay_bytes = 0;
    return status;
}
