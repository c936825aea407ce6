#include "daemon/engine/gpu/track.h"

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

int track_create(struct track *track, struct ferry *ferry, scand_error *err)
{
    *track = (struct track){.ferry = ferry};
    int status = CUDA(err, StreamCreate, &track->stream, CU_STREAM_NON_BLOCKING);
    if (status == 0)
        status = CUDA(err, EventCreate, &track->started, CU_EVENT_DEFAULT);
    if (status == 0)
        status = CUDA(err, EventCreate, &track->ended, CU_EVENT_DEFAULT);
    for (size_t i = 0; status == 0 && i < TRACK_STAGES; i++)
        status = CUDA(err, EventCreate, &track->stage_done[i], CU_EVENT_DISABLE_TIMING);
    if (status == 0)
        status =
            CUDA(err, MemHostAlloc, (void **)&track->mail, sizeof *track->mail, CU_MEMHOSTALLOC_DEVICEMAP);
    if (status == 0) {
        /* So that the first job with offsets resets the scratch's bad_offset, for which 0 is a position. */
        track->mail->findings = (struct findings){.has_bad_offset = true};
        status = CUDA(err, MemHostGetDevicePointer, &track->mail_address, track->mail, 0);
    }
    if (status == 0)
        status = CUDA(err, MemAlloc, &track->scratch, sizeof(struct track_scratch));
    if (status == 0)
        status = CUDA(err, MemsetD8Async, track->scratch, 0, sizeof(struct track_scratch), track->stream);
    return status;
}

void track_destroy(struct track *track)
{
    if (!track->stream)
        return;
    cuda.StreamSynchronize(track->stream);
    for (size_t i = 0; i < TRACK_STAGES; i++) {
        stage_release(&track->stages[i]);
        event_destroy(track->stage_done[i]);
    }
    if (track->scratch)
        cuda.MemFree(track->scratch);
    if (track->mail)
        cuda.MemFreeHost(track->mail);
    event_destroy(track->started);
    event_destroy(track->ended);
    cuda.StreamDestroy(track->stream);
}

/* ---- Queueing and waiting ---- */

struct chain track_next_chain(struct track *track, uint32_t tiles)
{
    return (struct chain){.ticket = TRACK_SCRATCH(track, tickets),
                          .cells = TRACK_SCRATCH(track, cells),
                          .epoch = ++track->epoch,
                          .tiles = tiles,
                          .blocks = track->job.crosses_bus && !track->job.is_ferried
                                        ? (uint32_t)min_u64(tiles, BUS_BLOCKS * track->job.slowness)
                                        : tiles};
}

int track_launch(struct track *track, const struct kernel *kernel, uint32_t blocks, void *job,
                 scand_error *err)
{
    track->job.is_idle = false;
    return kernel_launch(kernel, blocks, track->stream, job, err);
}

int track_copy(struct track *track, CUdeviceptr to, CUdeviceptr from, uint64_t bytes, scand_error *err)
{
    track->job.is_idle = false;
    return bytes ? CUDA(err, MemcpyAsync, to, from, bytes, track->stream) : 0;
}

int track_wait(struct track *track, scand_error *err)
{
    if (track->job.is_idle)
        return 0;
    int status = track->job.takes_ferry ? ferry_join(track->ferry, track->stream, err) : 0;
    if (status == 0)
        status = CUDA(err, EventRecord, track->ended, track->stream);
    if (status == 0)
        status = event_wait(track->ended, err);
    track->job.is_idle = status == 0;
    return status;
}

/* ---- A job ---- */

static int start_clock(struct track *track, scand_error *err)
{
    track->job.is_idle = false;
    return CUDA(err, EventRecord, track->started, track->stream);
}

int track_start(struct track *track, const struct plan *plan, struct turn *turn, scand_error *err)
{
    track->job = (struct track_job){.turn = turn,
                                    .is_staged = !plan->is_copy && plan_needs_stage(plan),
                                    .crosses_bus = plan->resource == RESOURCE_BUS,
                                    .slowness = plan->is_copy ? 1 : slowness_of(plan->op)};
    track->mail->findings.missed_identity = false;
    track->job.cargo = track->ferry ? ferry_cargo(plan) : 0;
    track->job.takes_ferry =
        track->job.cargo && crossings_favour_ferry(&track->ferry->crossings, track->job.cargo);

    int status = 0;
    for (size_t i = 0; status == 0 && track->job.is_staged && i < TRACK_STAGES; i++)
        status = stage_reserve(&track->stages[i], err);
    return status < 0 ? status : start_clock(track, err);
}

int track_finish(struct track *track, int status, uint64_t *elapsed_ns, scand_error *err)
{
    float milliseconds = 0;
    if (status == 0)
        status = track_wait(track, err);
    if (status == 0)
        status = CUDA(err, EventElapsedTime, &milliseconds, track->started, track->ended);
    if (status < 0)
        CUDA(NULL, StreamSynchronize, track->stream);
    if (status < 0 && track->job.takes_ferry)
        ferry_halt(track->ferry);
    for (size_t i = 1; i <= TRACK_STAGES; i++) {
        struct stage *stage = &track->stages[(track->job.slice + i) % TRACK_STAGES];
        if (status == 0)
            stage_deliver(stage);
        else
            stage_abandon(stage);
    }
    *elapsed_ns = track->job.elapsed_ns + (uint64_t)((double)milliseconds * 1e6);
    if (status == 0 && track->job.cargo)
        crossings_note(&track->ferry->crossings, track->job.takes_ferry, track->job.cargo, *elapsed_ns);
    return status;
}

/* ---- Its slices ---- */

static bool is_shared(const struct track_job *job)
{
    return job->turn && job->turn->is_shared;
}

uint64_t track_slice_traffic(const struct track *track)
{
    const struct track_job *job = &track->job;
    if (job->is_ferried)
        return 2 * FERRY_SLICE_BYTES;
    uint64_t traffic = min_u64(job->crosses_bus ? BUS_SLICE : DEVICE_SLICE, DEVICE_SLICE / job->slowness);
    return is_shared(job) ? traffic : traffic * LONE_SLICE_FACTOR;
}

static uint64_t relay_address(const struct track *track)
{
    return track->job.slice % 2 ? TRACK_SCRATCH(track, relays[1]) : TRACK_SCRATCH(track, relays[0]);
}

uint64_t track_relay(struct track *track, uint64_t bytes)
{
    track->job.relay_bytes = bytes;
    return relay_address(track);
}

/* Lets other jobs use the track. All that this one has left on it is the relay, which waits on the host. */
static int step_aside(struct track *track, scand_error *err)
{
    void *relay = malloc(max_u64(track->job.relay_bytes, 1));
    if (!relay)
        return 0; /* the others wait for another slice */
    track->job.cargo = 0;
    int status = track_copy(track, (uintptr_t)relay, relay_address(track), track->job.relay_bytes, err);
    status = track_finish(track, status, &track->job.elapsed_ns, err);
    if (status == 0) {
        struct track_job job = track->job;
        bool missed_identity = track->mail->findings.missed_identity;
        status = job.turn->yield(job.turn, err);
        track->job = job;
        track->mail->findings.missed_identity = missed_identity;
    }
    if (status == 0)
        status = start_clock(track, err);
    if (status == 0)
        status = track_copy(track, relay_address(track), (uintptr_t)relay, track->job.relay_bytes, err);
    int copied = CUDA(status == 0 ? err : NULL, StreamSynchronize, track->stream);
    free(relay);
    return status < 0 ? status : copied;
}

int track_next_slice(struct track *track, struct stage **stage, scand_error *err)
{
    struct track_job *job = &track->job;
    size_t last = job->slice % TRACK_STAGES, next = (job->slice + 1) % TRACK_STAGES;
    *stage = &track->stages[next];

    /* Slices must not pile up ahead of another's job. A staged one may run while the host fills the next,
     * and a ferried one waits for its berth. */
    int status = 0;
    if (track->stages[last].used)
        status = CUDA(err, EventRecord, track->stage_done[last], track->stream);
    else if (job->slice > 0 && !job->is_ferried)
        status = track_wait(track, err);
    if (status == 0 && (*stage)->used)
        status = event_wait(track->stage_done[next], err);
    if (status == 0)
        stage_deliver(*stage);
    if (status == 0 && job->slice > 0 && job->turn && job->turn->is_wanted)
        status = step_aside(track, err);

    /* A turn of one slice would overlap nothing. */
    if (is_shared(job))
        job->cargo = 0;
    job->is_ferried = job->takes_ferry && !is_shared(job);
    job->slice++;
    job->relay_bytes = 0;
    return status;
}
