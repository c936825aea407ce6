#include "daemon/gpu/lane.h"

#include <stddef.h>
#include <unistd.h>

/* Waking from a blocking wait costs 16 us, and spinning costs a core: spin while that would be noticed. */
enum { SPIN_NS = 3000000, NAP_US = 50 };

/* In GPU memory. */
struct scratch {
    uint8_t cells[LAUNCH_MAX_TILES][ACC_MAX_WORDS][CELL_BYTES];
    struct carry relays[2];
    u32 ticket;
};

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
        status = CUDA(err, MemAlloc, &lane->scratch, sizeof(struct scratch));
    if (status == 0)
        status = CUDA(err, MemsetD8Async, lane->scratch, 0, sizeof(struct scratch), lane->stream);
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
    event_destroy(lane->started);
    event_destroy(lane->ended);
    cuda.StreamDestroy(lane->stream);
}

struct chain lane_next_chain(struct lane *lane, uint32_t tiles)
{
    return (struct chain){.ticket = lane->scratch + offsetof(struct scratch, ticket),
                          .cells = lane->scratch + offsetof(struct scratch, cells),
                          .epoch = ++lane->epoch,
                          .tiles = tiles};
}

uint64_t lane_relay(const struct lane *lane, uint64_t slice)
{
    return lane->scratch + offsetof(struct scratch, relays) + slice % 2 * sizeof(struct carry);
}

int event_wait(CUevent event, scand_error *err)
{
    CUresult result;
    for (uint64_t start = now_ns(); (result = cuda.EventQuery(event)) == CUDA_ERROR_NOT_READY;)
        if (now_ns() - start > SPIN_NS)
            usleep(NAP_US);
    return driver_check(result, "cuEventQuery", err);
}

int lane_start(struct lane *lane, scand_error *err)
{
    return CUDA(err, EventRecord, lane->started, lane->stream);
}

int lane_finish(struct lane *lane, int status, uint64_t *elapsed_ns, scand_error *err)
{
    float milliseconds = 0;
    if (status == 0)
        status = CUDA(err, EventRecord, lane->ended, lane->stream);
    if (status == 0)
        status = event_wait(lane->ended, err);
    if (status == 0)
        status = CUDA(err, EventElapsedTime, &milliseconds, lane->started, lane->ended);
    if (status < 0)
        CUDA(NULL, StreamSynchronize, lane->stream);
    *elapsed_ns = (uint64_t)((double)milliseconds * 1e6);
    return status;
}
