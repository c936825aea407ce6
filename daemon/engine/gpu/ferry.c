#include "daemon/engine/gpu/ferry.h"

#include "daemon/engine/gpu/job.h"
#include "daemon/log.h"

enum { ALIGNMENT = 256 };
#define BERTH_BYTES (FERRY_SLICE_BYTES + ALIGNMENT)

int ferry_create(struct ferry *ferry, scand_error *err)
{
    *ferry = (struct ferry){0};
    int status = CUDA(err, StreamCreate, &ferry->up, CU_STREAM_NON_BLOCKING);
    if (status == 0)
        status = CUDA(err, StreamCreate, &ferry->down, CU_STREAM_NON_BLOCKING);
    for (size_t i = 0; status == 0 && i < FERRY_BERTHS; i++)
        status = CUDA(err, EventCreate, &ferry->step_done[i], CU_EVENT_DISABLE_TIMING);
    return status < 0 ? status : CUDA(err, MemAlloc, &ferry->berths, FERRY_BERTHS * BERTH_BYTES);
}

void ferry_destroy(struct ferry *ferry)
{
    if (ferry->berths)
        cuda.MemFree(ferry->berths);
    for (size_t i = 0; i < FERRY_BERTHS; i++)
        event_destroy(ferry->step_done[i]);
    if (ferry->up)
        cuda.StreamDestroy(ferry->up);
    if (ferry->down)
        cuda.StreamDestroy(ferry->down);
}

/* ---- Which way ---- */

static bool is_pinned_vector(const struct operand *operand, uint32_t element_size)
{
    const struct buffer *buffer = operand->buffer;
    return buffer && buffer->data && buffer->gpu_address && operand->layout.wrap_count == 0 &&
           operand->layout.stride == element_size;
}

/* Only jobs that are alike in what they ask of the bus, so that one's time foretells another's. */
uint64_t ferry_cargo(const struct step *step)
{
    if (step->is_copy || step->width || step->marks.buffer ||
        (step->totals.buffer && step->segments.cut != CUT_NONE))
        return 0;
    uint32_t size = step_in_size(step);
    bool is_plain = step->count * size > FERRY_BERTHS * FERRY_SLICE_BYTES && size == step_out_size(step) &&
                    is_pinned_vector(&step->in, size) && is_pinned_vector(&step->out, size) &&
                    !step_needs_bounce(step) && slowness_of(step->op) == 1;
    return is_plain ? step->count * size : 0;
}

/* The first slice's loading and the last one's unloading overlap nothing. */
static double ferried_bytes(uint64_t cargo)
{
    return (double)(cargo + FERRY_SLICE_BYTES);
}

bool crossings_favour_ferry(const struct crossings *crossings, uint64_t cargo)
{
    enum { FIRST_TRIALS = 4, RETRIAL_PERIOD = 16 };
    if (crossings->count < FIRST_TRIALS)
        return crossings->count % 2;
    bool is_faster =
        crossings->ferried_ns_per_byte * ferried_bytes(cargo) < crossings->direct_ns_per_byte * (double)cargo;
    return crossings->count % RETRIAL_PERIOD ? is_faster : !is_faster;
}

void crossings_note(struct crossings *crossings, bool was_ferried, uint64_t cargo, uint64_t elapsed_ns)
{
    log_debug("a scan crossed the bus %s at %.1f GB/s", was_ferried ? "by ferry" : "directly",
              (double)cargo / (double)elapsed_ns);
    crossings->count++;
    if (was_ferried)
        crossings->ferried_ns_per_byte = (double)elapsed_ns / ferried_bytes(cargo);
    else
        crossings->direct_ns_per_byte = (double)elapsed_ns / (double)cargo;
}

/* ---- A trip ---- */

static CUdeviceptr host_address(const struct operand *operand, uint64_t at)
{
    return (uintptr_t)operand->buffer->data + operand->offset + at;
}

/* A wait holds on to the record before it, so one event serves all of a berth's steps. */
static int hand_over(CUevent event, CUstream from, CUstream to, scand_error *err)
{
    int status = CUDA(err, EventRecord, event, from);
    return status < 0 ? status : CUDA(err, StreamWaitEvent, to, event, 0);
}

int ferry_load(struct ferry *ferry, CUstream stream, const struct operand *from, uint64_t begin, uint64_t end,
               uint64_t *origin, scand_error *err)
{
    uint64_t berth = ++ferry->trips % FERRY_BERTHS;
    *origin = ferry->berths + berth * BERTH_BYTES - begin;
    if (*origin == 0) /* to a kernel, an array at 0 is none */
        *origin = ALIGNMENT;
    int status = event_wait(ferry->step_done[berth], err);
    if (status == 0)
        status = CUDA(err, MemcpyAsync, *origin + begin, host_address(from, begin), end - begin, ferry->up);
    return status < 0 ? status : hand_over(ferry->step_done[berth], ferry->up, stream, err);
}

int ferry_unload(struct ferry *ferry, CUstream stream, const struct operand *to, uint64_t begin, uint64_t end,
                 uint64_t origin, scand_error *err)
{
    CUevent step_done = ferry->step_done[ferry->trips % FERRY_BERTHS];
    int status = hand_over(step_done, stream, ferry->down, err);
    if (status == 0)
        status = CUDA(err, MemcpyAsync, host_address(to, begin), origin + begin, end - begin, ferry->down);
    return status < 0 ? status : CUDA(err, EventRecord, step_done, ferry->down);
}

int ferry_join(struct ferry *ferry, CUstream stream, scand_error *err)
{
    return CUDA(err, StreamWaitEvent, stream, ferry->step_done[ferry->trips % FERRY_BERTHS], 0);
}

void ferry_halt(struct ferry *ferry)
{
    CUDA(NULL, StreamSynchronize, ferry->up);
    CUDA(NULL, StreamSynchronize, ferry->down);
}
