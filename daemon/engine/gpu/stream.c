#include "daemon/engine/gpu/stream.h"

#include "daemon/engine/gpu/job.h"

/* Blocks for a job that crosses the bus. With every multiprocessor full, all blocks would load together and
 * then store together; a few fall out of step, and keep both directions busy. */
enum { BUS_BLOCKS = 10 };

/* Bytes read and written by a slice of a millisecond, or less on the bus. The GPU is part idle as each slice
 * ends, so with no short job to make way for, they are longer. */
#define DEVICE_SLICE (3 * GIB)
#define BUS_SLICE (32 * MIB)
enum { LONE_SLICE_FACTOR = 8 };

_Static_assert(sizeof(struct carry) == sizeof(scand_carry), "kernels read clients' carries");

int stream_create(struct stream *stream, scand_error *err)
{
    *stream = (struct stream){0};
    CUstream *streams[] = {&stream->handle, &stream->uploads, &stream->downloads};
    int status = 0;
    for (size_t i = 0; status == 0 && i < COUNT_OF(streams); i++)
        status = CUDA(err, StreamCreate, streams[i], CU_STREAM_NON_BLOCKING);
    if (status == 0)
        status = CUDA(err, EventCreate, &stream->handover, CU_EVENT_DISABLE_TIMING);
    for (struct stream_slot *slot = stream->slots; status == 0 && slot < stream->slots + STREAM_SLOTS; slot++)
        if ((status = CUDA(err, EventCreate, &slot->started, CU_EVENT_DEFAULT)) == 0 &&
            (status = CUDA(err, EventCreate, &slot->ended, CU_EVENT_DEFAULT)) == 0)
            status = CUDA(err, EventCreate, &slot->ended_untimed, CU_EVENT_DISABLE_TIMING);
    if (status == 0)
        status = CUDA(err, MemHostAlloc, (void **)&stream->params, sizeof *stream->params,
                      CU_MEMHOSTALLOC_DEVICEMAP);
    if (status == 0) {
        /* So that the first jobs to need them reset the scratch's bad_offset and bad_indices, for which 0 is
         * a position. */
        stream->params->device_status = (struct device_status){.has_bad_offset = true, .has_bad_index = true};
        status = CUDA(err, MemHostGetDevicePointer, &stream->params_address, stream->params, 0);
    }
    if (status == 0)
        status = CUDA(err, MemAlloc, &stream->scratch, sizeof(struct stream_scratch));
    if (status == 0)
        status = CUDA(err, MemsetD8Async, stream->scratch, 0, sizeof(struct stream_scratch), stream->handle);
    return status;
}

static void destroy_event(CUevent event)
{
    if (event)
        cuda.EventDestroy(event);
}

void stream_destroy(struct stream *stream)
{
    CUstream streams[] = {stream->handle, stream->uploads, stream->downloads};
    for (size_t i = 0; i < COUNT_OF(streams) && streams[i]; i++) {
        cuda.StreamSynchronize(streams[i]);
        cuda.StreamDestroy(streams[i]);
    }
    destroy_event(stream->handover);
    for (size_t i = 0; i < STREAM_SLOTS; i++) {
        destroy_event(stream->slots[i].started);
        destroy_event(stream->slots[i].ended);
        destroy_event(stream->slots[i].ended_untimed);
    }
    bounce_memory_release(&stream->bounce_memory);
    if (stream->scratch)
        cuda.MemFree(stream->scratch);
    if (stream->params)
        cuda.MemFreeHost(stream->params);
}

static struct stream_slot *slot_of(struct stream *stream, uint64_t slice)
{
    return &stream->slots[slice % STREAM_SLOTS];
}

static CUevent end_of(const struct stream_slot *slot)
{
    return slot->turn_started ? slot->ended : slot->ended_untimed;
}

/* ---- Launching ---- */

int stream_begin_turn(struct stream *stream, const struct run *run, bool bounces, scand_error *err)
{
    const struct step *step = run->step;
    /* Turns of one slice would overlap nothing. If the GPU is too full for DMA, there is the other way. */
    bool uses_dma = !run->is_shared && !bounces && bus_has_choice(step) &&
                    bus_favours_dma(&stream->bus_rates, step->count * step_in_size(step)) &&
                    bounce_memory_reserve_dma(&stream->bounce_memory) == 0;
    /* The GPU's timestamps cost 5 us, for which a client's stream would stand still. */
    bool is_timed = !run->is_in_stream || !run->batch_key;
    stream->turn = (struct stream_turn){run,
                                        bounces,
                                        uses_dma,
                                        step_has_fields(step) || step->kind == STEP_REPEAT,
                                        step->kind == STEP_BYTES ? 1 : slowness_of(step->op),
                                        stream->launched_count,
                                        is_timed ? slot_of(stream, stream->launched_count)->started : NULL};
    int status = bounces ? bounce_memory_reserve_pinned(&stream->bounce_memory, err) : 0;
    return status < 0 || !is_timed ? status : CUDA(err, EventRecord, stream->turn.started, stream->handle);
}

void stream_begin_slice(struct stream *stream)
{
    const struct stream_turn *turn = &stream->turn;
    enum bounce_mode mode = turn->uses_dma ? BOUNCE_BY_DMA : turn->bounces ? BOUNCE_BY_CPU : BOUNCE_NOTHING;
    bounce_begin(stream_bounce(stream), &stream->bounce_memory, mode, stream->launched_count);
}

/* A job that waits for arithmetic may. */
static bool crosses_bus_directly(const struct stream *stream)
{
    return stream->turn.run->step->resource != RESOURCE_DEVICE && !stream->turn.uses_dma;
}

uint64_t stream_slice_traffic(const struct stream *stream)
{
    const struct stream_turn *turn = &stream->turn;
    if (turn->uses_dma)
        return 2 * BOUNCE_ARRAY_BYTES;
    uint64_t traffic =
        min_u64(crosses_bus_directly(stream) ? BUS_SLICE : DEVICE_SLICE, DEVICE_SLICE / turn->slowness);
    return turn->run->is_shared ? traffic : traffic * LONE_SLICE_FACTOR;
}

uint64_t stream_next_prefix(struct stream *stream, uint64_t size)
{
    CUdeviceptr first = STREAM_SCRATCH(stream, prefixes[0]), second = STREAM_SCRATCH(stream, prefixes[1]);
    stream->prefix = (struct slice_prefix){stream->prefix.address == first ? second : first, size};
    return stream->prefix.address;
}

struct tile_states stream_next_states(struct stream *stream, uint32_t tiles)
{
    uint64_t most_blocks = crosses_bus_directly(stream) ? BUS_BLOCKS * stream->turn.slowness : tiles;
    return (struct tile_states){.ticket = STREAM_SCRATCH(stream, tickets),
                                .cells = STREAM_SCRATCH(stream, cells),
                                .epoch = ++stream->epoch,
                                .tiles = tiles,
                                .blocks = (uint32_t)min_u64(tiles, most_blocks)};
}

/* A wait holds on to the record before it, so one event serves for all. */
static int hand_over(struct stream *stream, CUstream from, CUstream to, scand_error *err)
{
    int status = CUDA(err, EventRecord, stream->handover, from);
    return status < 0 ? status : CUDA(err, StreamWaitEvent, to, stream->handover, 0);
}

int stream_launch(struct stream *stream, const struct kernel *kernel, uint32_t blocks, void *job,
                  size_t job_size, scand_error *err)
{
    if (stream->turn.has_fields)
        job = memcpy((char *)&stream->argument + sizeof stream->argument.room - job_size, job, job_size);
    int status = bounce_transfer(stream_bounce(stream), TO_BOUNCE, stream->uploads, err);
    if (status == 0 && stream->turn.uses_dma)
        status = hand_over(stream, stream->uploads, stream->handle, err);
    return status < 0 ? status : kernel_launch(kernel, blocks, stream->handle, job, err);
}

int stream_end_slice(struct stream *stream, scand_error *err)
{
    struct stream_slot *slot = slot_of(stream, stream->launched_count);
    slot->run = stream->turn.run;
    slot->turn_started = stream->turn.started;
    slot->launched_at = now_ns();
    bool uses_dma = stream->turn.uses_dma;
    int status = uses_dma ? hand_over(stream, stream->handle, stream->downloads, err) : 0;
    if (status == 0 && uses_dma)
        status = bounce_transfer(&slot->bounce, FROM_BOUNCE, stream->downloads, err);
    if (status == 0)
        status = CUDA(err, EventRecord, end_of(slot), uses_dma ? stream->downloads : stream->handle);
    stream->launched_count += status == 0;
    return status;
}

/* ---- Retiring ---- */

unsigned stream_count_slices(const struct stream *stream, const struct run *run)
{
    unsigned count = 0;
    for (uint64_t slice = stream->retired_count; slice < stream->launched_count; slice++)
        count += stream->slots[slice % STREAM_SLOTS].run == run;
    return count;
}

static bool is_oldest(struct stream *stream, const struct run *run)
{
    return stream->retired_count < stream->launched_count &&
           slot_of(stream, stream->retired_count)->run == run;
}

int stream_query(struct stream *stream, const struct run *run, struct bounce **bounce, scand_error *err)
{
    struct stream_slot *slot = slot_of(stream, stream->retired_count);
    CUresult result = is_oldest(stream, run) ? cuda.EventQuery(end_of(slot)) : CUDA_ERROR_NOT_READY;
    *bounce = result == CUDA_SUCCESS ? &slot->bounce : NULL;
    return result == CUDA_ERROR_NOT_READY ? 0 : driver_check(result, "cuEventQuery", err);
}

void stream_retire(struct stream *stream)
{
    bounce_transfer(&slot_of(stream, stream->retired_count++)->bounce, FROM_BOUNCE, NULL, NULL);
}

int stream_time_turn(struct stream *stream, uint64_t *elapsed_ns, scand_error *err)
{
    const struct stream_slot *slot = slot_of(stream, stream->retired_count - 1);
    if (!slot->turn_started) {
        *elapsed_ns = now_ns() - slot->launched_at;
        return 0;
    }
    float milliseconds = 0;
    int status = CUDA(err, EventElapsedTime, &milliseconds, slot->turn_started, slot->ended);
    *elapsed_ns = (uint64_t)((double)milliseconds * 1e6);
    return status;
}

void stream_halt(struct stream *stream, const struct run *run)
{
    CUDA(NULL, StreamSynchronize, stream->uploads);
    CUDA(NULL, StreamSynchronize, stream->handle);
    CUDA(NULL, StreamSynchronize, stream->downloads);
    while (is_oldest(stream, run))
        stream->retired_count++;
}
