#include "daemon/gpu/lane.h"

#include <stdlib.h>
#include <unistd.h>

#include "daemon/gpu/job.h"

/* Waking from a blocking wait costs 16 us, and spinning costs a core: spin while that would be noticed. */
enum { SPIN_NS = 3000000, NAP_US = 50 };

/* Blocks for a job that crosses the bus. With every multiprocessor full, all blocks would load together and
 * then store together; a few fall out of step, and keep both directions busy. */
enum { BUS_BLOCKS = 16 };

/* Bytes read and written by a slice of a millisecond, or less on the bus. Each slice ends with the GPU idle
 * for a moment, so with nobody to make way for, they are longer. */
#define DEVICE_SLICE (3 * GIB)
#define BUS_SLICE (32 * MIB)
enum { LONE_SLICE_FACTOR = 16 };

_Static_assert(sizeof(struct carry) == sizeof(scand_carry), "kernels read clients' carries");

int lane_create(struct lane *lane, scand_error *err)
{
    *lane = (struct lane){0};
    int status = CUDA(err, StreamCreate, &lane->stream, CU_STREAM_NON_BLOCKING);
    if (status == 0)
        status = CUDA(err, EventCreate, &lane->started, CU_EVENT_DEFAULT);
    if (status == 0)
        status = CUDA(err, EventCreate, &lane->ended, CU_EVENT_DEFAULT);
    for (size_t i = 0; status == 0 && i < LANE_STAGES; i++)
        status = CUDA(err, EventCreate, &lane->stage_done[i], CU_EVENT_DISABLE_TIMING);
    if (status == 0)
        status = CUDA(err, MemHostAlloc, (void **)&lane->mail, sizeof *lane->mail, CU_MEMHOSTALLOC_DEVICEMAP);
    if (status == 0) {
        /* So that the first job with offsets resets the scratch's bad_offset, for which 0 is a position. */
        lane->mail->findings = (struct findings){.has_bad_offset = true};
        status = CUDA(err, MemHostGetDevicePointer, &lane->mail_address, lane->mail, 0);
    }
    if (status == 0)
        status = CUDA(err, MemAlloc, &lane->scratch, sizeof(struct lane_scratch));
    if (status == 0)
        status = CUDA(err, MemsetD8Async, lane->scratch, 0, sizeof(struct lane_scratch), lane->stream);
    return status;
}

static void event_destroy(CUevent event)
{
    if (event)
        cuda.EventDestroy(event);
}

void lane_destroy(struct lane *lane)
{
    if (!lane->stream)
        return;
    cuda.StreamSynchronize(lane->stream);
    for (size_t i = 0; i < LANE_STAGES; i++) {
        stage_release(&lane->stages[i]);
        event_destroy(lane->stage_done[i]);
    }
    if (lane->scratch)
        cuda.MemFree(lane->scratch);
    if (lane->mail)
        cuda.MemFreeHost(lane->mail);
    event_destroy(lane->started);
    event_destroy(lane->ended);
    cuda.StreamDestroy(lane->stream);
}

/* ---- Queueing and waiting ---- */

struct chain lane_next_chain(struct lane *lane, uint32_t tiles)
{
    return (struct chain){
        .ticket = LANE_SCRATCH(lane, tickets),
        .cells = LANE_SCRATCH(lane, cells),
        .epoch = ++lane->epoch,
        .tiles = tiles,
        .blocks = lane->job.crosses_bus ? (uint32_t)min_u64(tiles, BUS_BLOCKS * lane->job.slowness) : tiles};
}

int lane_launch(struct lane *lane, const struct kernel *kernel, uint32_t blocks, void *job, scand_error *err)
{
    lane->job.is_idle = false;
    return kernel_launch(kernel, blocks, lane->stream, job, err);
}

int lane_copy(struct lane *lane, CUdeviceptr to, CUdeviceptr from, uint64_t bytes, scand_error *err)
{
    lane->job.is_idle = false;
    return bytes ? CUDA(err, MemcpyAsync, to, from, bytes, lane->stream) : 0;
}

static int event_wait(CUevent event, scand_error *err)
{
    CUresult result;
    for (uint64_t start = now_ns(); (result = cuda.EventQuery(event)) == CUDA_ERROR_NOT_READY;)
        if (now_ns() - start > SPIN_NS)
            usleep(NAP_US);
    return driver_check(result, "cuEventQuery", err);
}

int lane_wait(struct lane *lane, scand_error *err)
{
    if (lane->job.is_idle)
        return 0;
    int status = CUDA(err, EventRecord, lane->ended, lane->stream);
    if (status == 0)
        status = event_wait(lane->ended, err);
    lane->job.is_idle = status == 0;
    return status;
}

/* ---- A job ---- */

static int start_clock(struct lane *lane, scand_error *err)
{
    lane->job.is_idle = false;
    return CUDA(err, EventRecord, lane->started, lane->stream);
}

int lane_start(struct lane *lane, const struct plan *plan, struct turn *turn, scand_error *err)
{
    const struct operand *operands[] = {PLAN_OPERANDS(plan)};
    lane->job = (struct lane_job){.turn = turn,
                                  .crosses_bus = plan->resource == RESOURCE_BUS,
                                  .slowness = plan->is_copy ? 1 : slowness_of(plan->op)};
    lane->mail->findings.missed_identity = false;
    for (size_t i = 0; i < COUNT_OF(operands) && !plan->is_copy; i++)
        lane->job.is_staged |= operand_needs_stage(operands[i]);

    int status = 0;
    for (size_t i = 0; status == 0 && lane->job.is_staged && i < LANE_STAGES; i++)
        status = stage_reserve(&lane->stages[i], err);
    return status < 0 ? status : start_clock(lane, err);
}

int lane_finish(struct lane *lane, int status, uint64_t *elapsed_ns, scand_error *err)
{
    float milliseconds = 0;
    if (status == 0)
        status = lane_wait(lane, err);
    if (status == 0)
        status = CUDA(err, EventElapsedTime, &milliseconds, lane->started, lane->ended);
    if (status < 0)
        CUDA(NULL, StreamSynchronize, lane->stream);
    for (size_t i = 1; i <= LANE_STAGES; i++) {
        struct stage *stage = &lane->stages[(lane->job.slice + i) % LANE_STAGES];
        if (status == 0)
            stage_deliver(stage);
        else
            stage_abandon(stage);
    }
    *elapsed_ns = lane->job.elapsed_ns + (uint64_t)((double)milliseconds * 1e6);
    return status;
}

/* ---- Its slices ---- */

uint64_t lane_slice_traffic(const struct lane *lane)
{
    const struct lane_job *job = &lane->job;
    uint64_t traffic = min_u64(job->crosses_bus ? BUS_SLICE : DEVICE_SLICE, DEVICE_SLICE / job->slowness);
    return job->turn && job->turn->is_shared ? traffic : traffic * LONE_SLICE_FACTOR;
}

static uint64_t relay_address(const struct lane *lane)
{
    return lane->job.slice % 2 ? LANE_SCRATCH(lane, relays[1]) : LANE_SCRATCH(lane, relays[0]);
}

uint64_t lane_relay(struct lane *lane, uint64_t bytes)
{
    lane->job.relay_bytes = bytes;
    return relay_address(lane);
}

/* Lets other jobs use the lane. All that this one has left on it is the relay, which waits on the host. */
static int step_aside(struct lane *lane, scand_error *err)
{
    void *relay = malloc(max_u64(lane->job.relay_bytes, 1));
    if (!relay)
        return 0; /* the others wait for another slice */
    int status = lane_copy(lane, (uintptr_t)relay, relay_address(lane), lane->job.relay_bytes, err);
    status = lane_finish(lane, status, &lane->job.elapsed_ns, err);
    if (status == 0) {
        struct lane_job job = lane->job;
        bool missed_identity = lane->mail->findings.missed_identity;
        status = job.turn->yield(job.turn, err);
        lane->job = job;
        lane->mail->findings.missed_identity = missed_identity;
    }
    if (status == 0)
        status = start_clock(lane, err);
    if (status == 0)
        status = lane_copy(lane, relay_address(lane), (uintptr_t)relay, lane->job.relay_bytes, err);
    int copied = CUDA(status == 0 ? err : NULL, StreamSynchronize, lane->stream);
    free(relay);
    return status < 0 ? status : copied;
}

int lane_next_slice(struct lane *lane, struct stage **stage, scand_error *err)
{
    struct lane_job *job = &lane->job;
    size_t last = job->slice % LANE_STAGES, next = (job->slice + 1) % LANE_STAGES;
    *stage = &lane->stages[next];

    /* Slices must not pile up ahead of another's job. A staged one may run while the host fills the next. */
    int status = 0;
    if (lane->stages[last].used)
        status = CUDA(err, EventRecord, lane->stage_done[last], lane->stream);
    else if (job->slice > 0)
        status = lane_wait(lane, err);
    if (status == 0 && (*stage)->used)
        status = event_wait(lane->stage_done[next], err);
    if (status == 0)
        stage_deliver(*stage);
    if (status == 0 && job->slice > 0 && job->turn && job->turn->is_wanted)
        status = step_aside(lane, err);
    job->slice++;
    job->relay_bytes = 0;
    return status;
}
