/* The GPU engine's face: each entry makes the context current on its thread, and hands on to a stream, the
 * pool or the pinning. */
#include "daemon/engine/gpu/gpu.h"

#include <stdlib.h>

#include "common/error.h"
#include "daemon/engine/gpu/batch.h"
#include "daemon/engine/gpu/columns.h"
#include "daemon/engine/gpu/line.h"
#include "daemon/engine/gpu/memory.h"
#include "daemon/engine/gpu/pin.h"
#include "daemon/engine/gpu/pool.h"
#include "daemon/engine/gpu/watched_calls.h"

struct gpu {
    struct engine engine;
    struct device device;
    struct pool *pool;
    struct stream bus_stream, device_stream;
    struct ferry ferry;
    CUstream clearing; /* zeroes new buffers */
    struct watched_calls watched_calls;
};

static struct gpu *gpu_of(struct engine *engine)
{
    return CONTAINER_OF(engine, struct gpu, engine);
}

static int enter(struct gpu *gpu, scand_error *err)
{
    return CUDA(err, CtxSetCurrent, gpu->device.context);
}

/* Nobody can be told that a release failed, or will ask again: so this tries twice, and the release goes
 * ahead whatever comes of it. */
static void enter_to_release(struct gpu *gpu)
{
    if (enter(gpu, NULL) < 0)
        enter(gpu, NULL);
}

/* ---- Jobs ---- */

static bool gpu_is_compiled(struct engine *engine, const struct step *step)
{
    struct kernel_spec spec;
    for (enum family family = 0; family < FAMILY_LIMIT; family++)
        if (step_needs_kernel(step, family, &spec) && !pool_find(gpu_of(engine)->pool, &spec))
            return false;
    return true;
}

static bool gpu_is_ready(struct engine *engine, const struct step *step)
{
    for (size_t i = 0; i < OPERAND_LIMIT; i++)
        if (pin_is_due(step->operands[i].buffer))
            return false;
    return gpu_is_compiled(engine, step);
}

/* Those that the step does without are NULL. */
static int get_kernels(struct gpu *gpu, const struct step *step, const struct kernel *kernels[FAMILY_LIMIT],
                       scand_error *err)
{
    int status = enter(gpu, err);
    struct kernel_spec spec;
    for (enum family family = 0; family < FAMILY_LIMIT; family++) {
        kernels[family] = NULL;
        if (status == 0 && step_needs_kernel(step, family, &spec))
            status = pool_get(gpu->pool, &spec, &kernels[family], err);
    }
    return status;
}

static int gpu_compile(struct engine *engine, const struct step *step, scand_error *err)
{
    const struct kernel *kernels[FAMILY_LIMIT];
    return get_kernels(gpu_of(engine), step, kernels, err);
}

static int gpu_prepare(struct engine *engine, const struct step *step, scand_error *err)
{
    int status = gpu_compile(engine, step, err);
    for (size_t i = 0; status == 0 && i < OPERAND_LIMIT; i++) {
        if (!pin_is_due(step->operands[i].buffer))
            continue;
        struct watched_call watched_call;
        watched_call_begin(&gpu_of(engine)->watched_calls, &watched_call, step->operands[i].buffer->size);
        pin_buffer(step->operands[i].buffer);
        watched_call_end(&watched_call);
    }
    return status;
}

/* The driver tells host from device by the address, and bounce buffers memory that is not pinned by itself.
 */
static CUdeviceptr unified_address(const struct operand *operand)
{
    const struct buffer *buffer = operand->buffer;
    return (buffer->data ? (uintptr_t)buffer->data : buffer->gpu_address) + operand->offset;
}

static int run_copy(struct stream *stream, const struct step *step, scand_error *err)
{
    int status = 0;
    for (uint64_t at = 0, size; status == 0 && at < step->count; at += size) {
        struct bounce *unused;
        status = stream_next_slice(stream, &unused, err);
        size = min_u64(step->count - at, stream_slice_traffic(stream) / 2);
        if (status == 0)
            status = stream_copy(stream, unified_address(&step->out) + at, unified_address(&step->in) + at,
                                 size, err);
    }
    return status;
}

static struct stream *stream_for(struct gpu *gpu, const struct step *step)
{
    return step->resource == RESOURCE_BUS ? &gpu->bus_stream : &gpu->device_stream;
}

static int gpu_run(struct engine *engine, const struct step *step, struct turn *turn, struct outcome *outcome,
                   scand_error *err)
{
    struct gpu *gpu = gpu_of(engine);
    struct stream *stream = stream_for(gpu, step);
    const struct kernel *kernels[FAMILY_LIMIT];
    *outcome = (struct outcome){.segments = step->segments.count};
    int status = get_kernels(gpu, step, kernels, err);
    if (status < 0)
        return status;

    status = stream_start(stream, step, turn, err);
    if (status == 0 && step->is_copy)
        status = run_copy(stream, step, err);
    else if (status == 0 && step->width)
        status = columns_on_gpu(stream, kernels[FAMILY_COLUMNS], step, err);
    else if (status == 0)
        status =
            line_on_gpu(stream, kernels[FAMILY_LINE], kernels[FAMILY_OFFSETS], step, &outcome->segments, err);
    status = stream_finish(stream, status, &outcome->engine_ns, err);
    outcome->missed_identity = stream->params->device_status.missed_identity;
    return status;
}

/* ---- Batches. Their key is the line kernel. ---- */

static const void *gpu_batch_key(struct engine *engine, const struct step *step)
{
    struct kernel_spec spec;
    const struct kernel *line =
        step_needs_kernel(step, FAMILY_LINE, &spec) ? pool_find(gpu_of(engine)->pool, &spec) : NULL;
    return line && batch_admits(line, step) ? line : NULL;
}

static int gpu_run_batch(struct engine *engine, const struct step *const *steps, size_t count,
                         struct outcome *outcomes, scand_error *err)
{
    enum { WORTH_A_KERNEL = 3 }; /* jobs, which would otherwise take a launch each */
    struct gpu *gpu = gpu_of(engine);
    struct stream *stream = stream_for(gpu, steps[0]);
    struct kernel_spec spec;
    step_needs_kernel(steps[0], FAMILY_LINE, &spec);
    const struct kernel *line = pool_find(gpu->pool, &spec);
    spec.family = FAMILY_BATCH;
    const struct kernel *batch = count >= WORTH_A_KERNEL ? pool_request(gpu->pool, &spec) : NULL;
    int status = enter(gpu, err);
    if (status < 0)
        return status;

    uint64_t elapsed_ns;
    status = stream_start(stream, steps[0], NULL, err);
    if (status == 0)
        status = batch_on_gpu(stream, line, batch, steps, count, err);
    status = stream_finish(stream, status, &elapsed_ns, err);
    for (size_t i = 0; i < count; i++)
        outcomes[i] =
            (struct outcome){.engine_ns = divide_up(elapsed_ns, count), .segments = steps[i]->segments.count};
    return status;
}

/* ---- Buffers ---- */

static int gpu_allocate(struct engine *engine, struct buffer *buffer, scand_error *err)
{
    struct gpu *gpu = gpu_of(engine);
    struct watched_call watched_call;
    watched_call_begin(&gpu->watched_calls, &watched_call, min_u64(buffer->size, gpu->device.memory));
    int status = enter(gpu, err);
    if (status == 0)
        status = memory_allocate(&gpu->device, gpu->clearing, buffer, err);
    watched_call_end(&watched_call);
    return status;
}

static void release(struct gpu *gpu, struct buffer *buffer, void (*how)(struct buffer *buffer))
{
    struct watched_call watched_call;
    watched_call_begin(&gpu->watched_calls, &watched_call, buffer->size);
    enter_to_release(gpu);
    how(buffer);
    watched_call_end(&watched_call);
}

static void gpu_free(struct engine *engine, struct buffer *buffer)
{
    release(gpu_of(engine), buffer, memory_free);
}

static void gpu_forget(struct engine *engine, struct buffer *buffer)
{
    release(gpu_of(engine), buffer, unpin_buffer);
}

static int gpu_export(struct engine *engine, const struct buffer *buffer, struct buffer_export *out,
                      scand_error *err)
{
    int status = enter(gpu_of(engine), err);
    return status < 0 ? status : memory_export(&gpu_of(engine)->device, buffer, out, err);
}

static uint64_t gpu_due_ns(struct engine *engine)
{
    return watched_calls_due_ns(&gpu_of(engine)->watched_calls);
}

/* ---- Life ---- */

static void gpu_forget_op(struct engine *engine, const scand_op *op)
{
    enter_to_release(gpu_of(engine));
    pool_forget(gpu_of(engine)->pool, op);
}

static struct kernel_counts gpu_count_kernels(struct engine *engine)
{
    return pool_count(gpu_of(engine)->pool);
}

static bool gpu_is_broken(struct engine *engine)
{
    (void)engine;
    return driver_is_broken();
}

static void gpu_destroy(struct engine *engine)
{
    struct gpu *gpu = gpu_of(engine);
    enter_to_release(gpu);
    if (gpu->pool)
        pool_destroy(gpu->pool);
    stream_destroy(&gpu->bus_stream);
    stream_destroy(&gpu->device_stream);
    ferry_destroy(&gpu->ferry);
    if (gpu->clearing)
        cuda.StreamDestroy(gpu->clearing);
    device_close(&gpu->device);
    free(gpu);
}

/* The context, the kernels and the streams need some. Without it a full GPU could load no new kernel. */
static uint64_t room_on(const struct device *device)
{
    return device->memory - min_u64(GIB, device->memory / 2);
}

int gpu_engine_create(const struct gpu_settings *settings, struct engine **out, scand_error *err)
{
    struct gpu *gpu = calloc(1, sizeof *gpu);
    if (!gpu)
        return fail(err, SCAND_ERR_NO_MEMORY, "out of memory for the GPU engine");
    int status = device_open(settings->ordinal, &gpu->device, err);
    if (status < 0) {
        free(gpu);
        return status;
    }
    gpu->watched_calls = (struct watched_calls){.lock = PTHREAD_MUTEX_INITIALIZER};
    gpu->engine = (struct engine){.description = gpu->device.name,
                                  .room = room_on(&gpu->device),
                                  .is_ready = gpu_is_ready,
                                  .prepare = gpu_prepare,
                                  .is_compiled = gpu_is_compiled,
                                  .compile = gpu_compile,
                                  .run = gpu_run,
                                  .batch_key = gpu_batch_key,
                                  .run_batch = gpu_run_batch,
                                  .allocate = gpu_allocate,
                                  .free = gpu_free,
                                  .export = gpu_export,
                                  .count_kernels = gpu_count_kernels,
                                  .due_ns = gpu_due_ns,
                                  .forget = gpu_forget,
                                  .forget_op = gpu_forget_op,
                                  .is_broken = gpu_is_broken,
                                  .destroy = gpu_destroy};

    status = ferry_create(&gpu->ferry, err);
    if (status == 0)
        status = stream_create(&gpu->bus_stream, &gpu->ferry, err);
    if (status == 0)
        status = stream_create(&gpu->device_stream, NULL, err);
    if (status == 0)
        status = CUDA(err, StreamCreate, &gpu->clearing, CU_STREAM_NON_BLOCKING);
    if (status == 0)
        status = pool_create(&gpu->device, settings->cache_dir, &gpu->pool, err);
    if (status == 0)
        *out = &gpu->engine;
    else
        gpu_destroy(&gpu->engine);
    return status;
}
