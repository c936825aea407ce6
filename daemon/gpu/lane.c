#include "daemon/gpu/lane.h"

#include <unistd.h>

/* Waking from a blocking wait costs 16 us, and spinning costs a core: spin while that would be noticed. */
enum { SPIN_NS = 3000000, NAP_US = 50 };

/* Blocks for a job that crosses the bus. With every multiprocessor full, all blocks would load together and
 * then store together; a few fall out of step, and keep both directions busy. */
enum { BUS_BLOCKS = 32 };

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
        status = CUDA(err, MemHostAlloc, (void **)&lane->findings, sizeof *lane->findings,
                      CU_MEMHOSTALLOC_DEVICEMAP);
    if (status == 0) {
        *lane->findings = (struct findings){.has_bad_offset = true}; /* so that the first job clears it */
        status = CUDA(err, MemHostGetDevicePointer, &lane->findings_address, lane->findings, 0);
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
    if (lane->findings)
        cuda.MemFreeHost(lane->findings);
    event_destroy(lane->started);
    event_destroy(lane->ended);
    cuda.StreamDestroy(lane->stream);
}

static int event_wait(CUevent event, scand_error *err)
{
    CUresult result;
    for (uint64_t start = now_ns(); (result = cuda.EventQuery(event)) == CUDA_ERROR_NOT_READY;)
        if (now_ns() - start > SPIN_NS)
            usleep(NAP_US);
    return driver_check(result, "cuEventQuery", err);
}

int lane_start(struct lane *lane, const struct plan *plan, scand_error *err)
{
    const struct operand *operands[] = {PLAN_OPERANDS(plan)};
    lane->crosses_bus = plan->resource == RESOURCE_BUS;
    lane->slice = 0;
    lane->findings->missed_identity = false;
    lane->is_staged = false;
    for (size_t i = 0; i < COUNT_OF(operands) && !plan->is_copy; i++)
        lane->is_staged |= operand_needs_stage(operands[i]);

    int status = 0;
    for (size_t i = 0; status == 0 && lane->is_staged && i < LANE_STAGES; i++)
        status = stage_reserve(&lane->stages[i], err);
    return status < 0 ? status : CUDA(err, EventRecord, lane->started, lane->stream);
}

int lane_next_slice(struct lane *lane, struct stage **stage, scand_error *err)
{
    size_t last = lane->slice % LANE_STAGES, next = ++lane->slice % LANE_STAGES;
    *stage = &lane->stages[next];
    int status = 0;
    if (lane->stages[last].used)
        status = CUDA(err, EventRecord, lane->stage_done[last], lane->stream);
    if (status == 0 && (*stage)->used)
        status = event_wait(lane->stage_done[next], err);
    if (status == 0)
        stage_deliver(*stage);
    return status;
}

struct chain lane_next_chain(struct lane *lane, uint32_t tiles)
{
    return (struct chain){.ticket = LANE_SCRATCH(lane, ticket),
                          .cells = LANE_SCRATCH(lane, cells),
                          .epoch = ++lane->epoch,
                          .tiles = tiles};
}

uint64_t lane_relay(const struct lane *lane)
{
    return lane->slice % 2 ? LANE_SCRATCH(lane, relays[1]) : LANE_SCRATCH(lane, relays[0]);
}

int lane_launch(struct lane *lane, const struct kernel *kernel, uint32_t tiles, void *job, scand_error *err)
{
    uint32_t blocks = lane->crosses_bus && tiles > BUS_BLOCKS ? BUS_BLOCKS : tiles;
    return kernel_launch(kernel, blocks, lane->stream, job, err);
}

int lane_wait(struct lane *lane, scand_error *err)
{
    int status = CUDA(err, EventRecord, lane->ended, lane->stream);
    return status < 0 ? status : event_wait(lane->ended, err);
}

int lane_finish(struct lane *lane, int status, uint64_t *elapsed_ns, scand_error *err)
{
    float milliseconds = 0;
    if (status == 0)
        status = CUDA(err, EventElapsedTime, &milliseconds, lane->started, lane->ended);
    if (status < 0)
        CUDA(NULL, StreamSynchronize, lane->stream);
    for (size_t i = 1; i <= LANE_STAGES; i++) {
        struct stage *stage = &lane->stages[(lane->slice + i) % LANE_STAGES];
        if (status == 0)
            stage_deliver(stage);
        else
            stage_abandon(stage);
    }
    *elapsed_ns = (uint64_t)((double)milliseconds * 1e6);
    return status;
}
