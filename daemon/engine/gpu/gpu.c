/* The GPU engine's face: each entry makes the context current on its thread, and hands on to a track, the
 * pool or the pinning. */
#include "daemon/engine/gpu/gpu.h"

#include <stdlib.h>

#include "common/error.h"
#include "daemon/engine/gpu/batch.h"
#include "daemon/engine/gpu/columns.h"
#include "daemon/engine/gpu/errands.h"
#include "daemon/engine/gpu/line.h"
#include "daemon/engine/gpu/memory.h"
#include "daemon/engine/gpu/pin.h"
#include "daemon/engine/gpu/pool.h"

struct gpu {
    struct engine engine;
    struct device device;
    struct pool *pool;
    struct track bus_track, device_track;
    struct ferry ferry;
    CUstream clearing; /* zeroes new buffers */
    struct errands errands;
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

static bool gpu_is_compiled(struct engine *engine, const struct plan *plan)
{
    struct kernel_spec spec;
    for (enum family family = 0; family < FAMILY_LIMIT; family++)
        if (plan_needs_kernel(plan, family, &spec) && !pool_find(gpu_of(engine)->pool, &spec))
            return false;
    return true;
}

static bool gpu_is_ready(struct engine *engine, const struct plan *plan)
{
    const struct operand *operands[] = {PLAN_OPERANDS(plan)};
    for (size_t i = 0; i < COUNT_OF(operands); i++)
        if (pin_is_due(operands[i]->buffer))
            return false;
    return gpu_is_compiled(engine, plan);
}

/* Those that the plan does without are NULL. */
static int get_kernels(struct gpu *gpu, const struct plan *plan, const struct kernel *kernels[FAMILY_LIMIT],
                       scand_error *err)
{
    int status = enter(gpu, err);
    struct kernel_spec spec;
    for (enum family family = 0; family < FAMILY_LIMIT; family++) {
        kernels[family] = NULL;
        if (status == 0 && plan_needs_kernel(plan, family, &spec))
            status = pool_get(gpu->pool, &spec, &kernels[family], err);
    }
    return status;
}

static int gpu_compile(struct engine *engine, const struct plan *plan, scand_error *err)
{
    const struct kernel *kernels[FAMILY_LIMIT];
    return get_kernels(gpu_of(engine), plan, kernels, err);
}

static int gpu_prepare(struct engine *engine, const struct plan *plan, scand_error *err)
{
    const struct operand *operands[] = {PLAN_OPERANDS(plan)};
    int status = gpu_compile(engine, plan, err);
    for (size_t i = 0; status == 0 && i < COUNT_OF(operands); i++) {
        if (!pin_is_due(operands[i]->buffer))
            continue;
        struct errand errand;
        errand_begin(&gpu_of(engine)->errands, &errand, operands[i]->buffer->size);
        pin_buffer(operands[i]->buffer);
        errand_end(&errand);
    }
    return status;
}

/* The driver tells host from device by the address, and stages memory that is not pinned by itself. */
static CUdeviceptr unified_address(const struct operand *operand)
{
    const struct buffer *buffer = operand->buffer;
    return (buffer->data ? (uintptr_t)buffer->data : buffer->gpu_address) + operand->offset;
}

static int run_copy(struct track *track, const struct plan *plan, scand_error *err)
{
    int status = 0;
    for (uint64_t at = 0, size; status == 0 && at < plan->count; at += size) {
        struct stage *unused;
        status = track_next_slice(track, &unused, err);
        size = min_u64(plan->count - at, track_slice_traffic(track) / 2);
        if (status == 0)
            status = track_copy(track, unified_address(&plan->out) + at, unified_address(&plan->in) + at,
                                size, err);
    }
    return status;
}

static struct track *track_for(struct gpu *gpu, const struct plan *plan)
{
    return plan->resource == RESOURCE_BUS ? &gpu->bus_track : &gpu->device_track;
}

static int gpu_run(struct engine *engine, const struct plan *plan, struct turn *turn, struct outcome *outcome,
                   scand_error *err)
{
    struct gpu *gpu = gpu_of(engine);
    struct track *track = track_for(gpu, plan);
    const struct kernel *kernels[FAMILY_LIMIT];
    *outcome = (struct outcome){.segments = plan->segments.count};
    int status = get_kernels(gpu, plan, kernels, err);
    if (status < 0)
        return status;

    status = track_start(track, plan, turn, err);
    if (status == 0 && plan->is_copy)
        status = run_copy(track, plan, err);
    else if (status == 0 && plan->width)
        status = columns_on_gpu(track, kernels[FAMILY_COLUMNS], plan, err);
    else if (status == 0)
        status =
            line_on_gpu(track, kernels[FAMILY_LINE], kernels[FAMILY_OFFSETS], plan, &outcome->segments, err);
    status = track_finish(track, status, &outcome->engine_ns, err);
    outcome->missed_identity = track->mail->findings.missed_identity;
    return status;
}

/* ---- Batches. Their key is the line kernel. ---- */

static const void *gpu_batch_key(struct engine *engine, const struct plan *plan)
{
    struct kernel_spec spec;
    const struct kernel *line =
        plan_needs_kernel(plan, FAMILY_LINE, &spec) ? pool_find(gpu_of(engine)->pool, &spec) : NULL;
    return line && batch_admits(line, plan) ? line : NULL;
}

static int gpu_run_batch(struct engine *engine, const struct plan *const *plans, size_t count,
                         struct outcome *outcomes, scand_error *err)
{
    enum { WORTH_A_KERNEL = 3 }; /* jobs, which would otherwise take a launch each */
    struct gpu *gpu = gpu_of(engine);
    struct track *track = track_for(gpu, plans[0]);
    struct kernel_spec spec;
    plan_needs_kernel(plans[0], FAMILY_LINE, &spec);
    const struct kernel *line = pool_find(gpu->pool, &spec);
    spec.family = FAMILY_BATCH;
    const struct kernel *batch = count >= WORTH_A_KERNEL ? pool_wish(gpu->pool, &spec) : NULL;
    int status = enter(gpu, err);
    if (status < 0)
        return status;

    uint64_t elapsed_ns;
    status = track_start(track, plans[0], NULL, err);
    if (status == 0)
        status = batch_on_gpu(track, line, batch, plans, count, err);
    status = track_finish(track, status, &elapsed_ns, err);
    for (size_t i = 0; i < count; i++)
        outcomes[i] =
            (struct outcome){.engine_ns = divide_up(elapsed_ns, count), .segments = plans[i]->segments.count};
    return status;
}

/* ---- Buffers ---- */

static int gpu_allocate(struct engine *engine, uint64_t size, struct buffer *buffer, scand_error *err)
{
    struct gpu *gpu = gpu_of(engine);
    struct errand errand;
    errand_begin(&gpu->errands, &errand, min_u64(size, gpu->device.memory));
    int status = enter(gpu, err);
    if (status == 0)
        status = memory_allocate(&gpu->device, gpu->clearing, size, buffer, err);
    errand_end(&errand);
    return status;
}

static void release(struct gpu *gpu, struct buffer *buffer, void (*how)(struct buffer *buffer))
{
    struct errand errand;
    errand_begin(&gpu->errands, &errand, buffer->size);
    enter_to_release(gpu);
    how(buffer);
    errand_end(&errand);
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
    return errands_due_ns(&gpu_of(engine)->errands);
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
    track_destroy(&gpu->bus_track);
    track_destroy(&gpu->device_track);
    ferry_destroy(&gpu->ferry);
    if (gpu->clearing)
        cuda.StreamDestroy(gpu->clearing);
    device_close(&gpu->device);
    free(gpu);
}

/* The context, the kernels and the tracks need some. Without it a full GPU could load no new kernel. */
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
    gpu->errands = (struct errands){.lock = PTHREAD_MUTEX_INITIALIZER};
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
        status = track_create(&gpu->bus_track, &gpu->ferry, err);
    if (status == 0)
        status = track_create(&gpu->device_track, NULL, err);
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
