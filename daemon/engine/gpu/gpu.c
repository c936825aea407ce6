/* The GPU engine's face: each entry makes the context current on its thread, and hands on to a stream, the
 * kernel pool or the pinning. */
#include "daemon/engine/gpu/gpu.h"

#include <stdlib.h>

#include "common/error.h"
#include "daemon/engine/gpu/batch.h"
#include "daemon/engine/gpu/memory.h"
#include "daemon/engine/gpu/pin.h"
#include "daemon/engine/gpu/slow_calls.h"
#include "daemon/engine/gpu/turns.h"
#include "daemon/engine/gpu/watched_calls.h"

struct gpu {
    struct engine engine;
    struct device device;
    struct kernel_pool *kernels;
    struct stream bus_stream, device_stream, arithmetic_stream;
    struct residents *residents;
    CUstream clearing; /* makes, zeroes and frees buffers */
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

/* Without MPS, a client's kernels before and after its job could not run while a block of ours stays. */
static void make_way_for(struct gpu *gpu, const struct run *run)
{
    if (run->has_context && !gpu->device.has_mps)
        residents_make_way(gpu->residents);
}

static enum readiness gpu_examine(struct engine *engine, struct run *run)
{
    const struct step *step = run->step;
    const struct kernel *kernels[FAMILY_LIMIT] = {0};
    struct kernel_spec spec;
    for (enum family family = 0; family < FAMILY_LIMIT; family++)
        if (step_needs_kernel(step, family, &spec) &&
            !(kernels[family] = kernel_pool_find(gpu_of(engine)->kernels, &spec)))
            return RUN_NEEDS_COMPILING;
    if (kernels[FAMILY_LINE] && batch_admits(kernels[FAMILY_LINE], step))
        run->batch_key = run->kernel = kernels[FAMILY_LINE];
    run->is_brief = run->kernel && batch_is_brief(run->kernel, step);
    run->slots = run->batch_key && step->resource != RESOURCE_ARITHMETIC ? 1 : STREAM_BATCHES;

    run->has_context = run->is_in_stream;
    enum readiness readiness = RUN_READY;
    struct step_array arrays[JOB_MAX_ARRAYS];
    for (size_t i = 0, count = step_list_arrays(step, arrays); i < count; i++) {
        const struct buffer *buffer = arrays[i].operand->buffer;
        run->has_context |= buffer && (buffer->is_lent || buffer->is_mappable);
        if (pin_is_due(arrays[i].operand->buffer))
            readiness = RUN_NEEDS_PREPARING;
    }
    make_way_for(gpu_of(engine), run);
    return readiness;
}

static int gpu_compile(struct engine *engine, const struct step *step, scand_error *err)
{
    int status = 0;
    struct kernel_spec spec;
    for (enum family family = 0; status == 0 && family < FAMILY_LIMIT; family++)
        if (step_needs_kernel(step, family, &spec))
            status = kernel_pool_build(gpu_of(engine)->kernels, &spec, err);
    return status;
}

static void pin_if_due(struct gpu *gpu, struct buffer *buffer)
{
    if (!pin_is_due(buffer))
        return;
    struct watched_call watched_call;
    watched_call_begin(&gpu->watched_calls, &watched_call, buffer->size);
    pin_buffer(&gpu->device, buffer);
    watched_call_end(&watched_call);
}

/* Indexed arrays come first within the limit, since the rest can be bounced. */
static int gpu_prepare(struct engine *engine, const struct step *step, scand_error *err)
{
    struct step_array arrays[JOB_MAX_ARRAYS];
    size_t count = step_list_arrays(step, arrays);
    int status = enter(gpu_of(engine), err);
    for (int are_indexed = 1; status == 0 && are_indexed >= 0; are_indexed--)
        for (size_t i = 0; i < count; i++)
            if (arrays[i].is_indexed == are_indexed)
                pin_if_due(gpu_of(engine), arrays[i].operand->buffer);
    return status;
}

static struct stream *stream_for(struct engine *engine, const struct run *run)
{
    struct gpu *gpu = gpu_of(engine);
    enum resource resource = run->step->resource;
    return resource == RESOURCE_BUS      ? &gpu->bus_stream
           : resource == RESOURCE_DEVICE ? &gpu->device_stream
                                         : &gpu->arithmetic_stream;
}

/* A run that finds no block has one launched, which takes nothing from a turn that is under way. */
static int gpu_run_here(struct engine *engine, struct run *run, scand_error *err)
{
    (void)err;
    struct gpu *gpu = gpu_of(engine);
    if (residents_post(gpu->residents, run))
        return RUN_BUSY;
    if (residents_have_room(gpu->residents) && batch_find_twin(gpu->kernels, run->step)) {
        run->batch_key = NULL;
        run->slots = 0;
    }
    return RUN_PAUSED;
}

/* One that has just found every block busy must add one, or they would stay too few. */
static int submit_to_resident(struct gpu *gpu, struct run *run, scand_error *err)
{
    if (run->slots > 0 && residents_post(gpu->residents, run))
        return RUN_BUSY;
    const struct kernel *twin = batch_request_twin(gpu->kernels, run->step, 1);
    return twin ? residents_launch(gpu->residents, twin, run, err) : RUN_PAUSED;
}

/* The context stays current for the polls. */
static int submit(struct engine *engine, struct run *run, scand_error *err)
{
    struct gpu *gpu = gpu_of(engine);
    int status = enter(gpu, err);
    if (status < 0) {
        turn_discard(engine, run);
        return status;
    }
    make_way_for(gpu, run);
    int state = run->is_brief && !run->next ? submit_to_resident(gpu, run, err) : RUN_PAUSED;
    return state == RUN_PAUSED && run->slots > 0
               ? turn_submit(stream_for(engine, run), gpu->kernels, run, err)
               : state;
}

/* If the run has one, and its turn is over. Returns the state. */
static int end_long_slice(const struct run *run, int state)
{
    if (state != RUN_BUSY && run->step->resource == RESOURCE_ARITHMETIC)
        long_slice_end();
    return state;
}

/* A turn is one short slice while a drain waits for it, and one long slice of a costly operator. */
static int gpu_submit(struct engine *engine, struct run *run, scand_error *err)
{
    bool is_long = run->step->resource == RESOURCE_ARITHMETIC;
    if (is_long)
        long_slice_begin();
    if (is_long || drain_is_wanted()) {
        run->is_shared = true;
        run->pause_at = 0;
    }
    slow_calls_make_way();
    return end_long_slice(run, submit(engine, run, err));
}

static int gpu_poll(struct engine *engine, struct run *run, scand_error *err)
{
    if (run->resident)
        return residents_poll(gpu_of(engine)->residents, run, err);
    if (drain_is_wanted())
        run->pause_at = 0;
    slow_calls_make_way();
    return end_long_slice(run, turn_poll(stream_for(engine, run), run, err));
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

/* Frees a device buffer, or unpins a host buffer. */
static void gpu_release(struct engine *engine, struct buffer *buffer)
{
    struct gpu *gpu = gpu_of(engine);
    struct watched_call watched_call;
    watched_call_begin(&gpu->watched_calls, &watched_call, buffer->size);
    enter_to_release(gpu);
    if (buffer->data)
        unpin_buffer(buffer);
    else
        memory_free(&gpu->device, gpu->clearing, buffer);
    watched_call_end(&watched_call);
}

static int gpu_export(struct engine *engine, const struct buffer *buffer, struct buffer_export *out,
                      scand_error *err)
{
    int status = enter(gpu_of(engine), err);
    return status < 0 ? status : memory_export(&gpu_of(engine)->device, buffer, out, err);
}

static int gpu_import(struct engine *engine, struct buffer *buffer, const struct buffer_loan *loan,
                      scand_error *err)
{
    struct gpu *gpu = gpu_of(engine);
    struct watched_call watched_call;
    watched_call_begin(&gpu->watched_calls, &watched_call, min_u64(buffer->size, gpu->device.memory));
    int status = enter(gpu, err);
    if (status == 0)
        status = memory_import(&gpu->device, buffer, loan, err);
    watched_call_end(&watched_call);
    return status;
}

static uint64_t gpu_due_ns(struct engine *engine)
{
    struct gpu *gpu = gpu_of(engine);
    return min_u64(watched_calls_due_ns(&gpu->watched_calls), residents_busy_since(gpu->residents));
}

/* ---- Life ---- */

static void gpu_forget_op(struct engine *engine, const scand_op *op)
{
    enter_to_release(gpu_of(engine));
    kernel_pool_forget(gpu_of(engine)->kernels, op);
}

static struct kernel_counts gpu_count_kernels(struct engine *engine)
{
    return kernel_pool_count(gpu_of(engine)->kernels);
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
    thread_pool_destroy(engine->compilers);
    if (gpu->kernels)
        kernel_pool_destroy(gpu->kernels);
    if (gpu->residents)
        residents_destroy(gpu->residents);
    stream_destroy(&gpu->bus_stream);
    stream_destroy(&gpu->device_stream);
    stream_destroy(&gpu->arithmetic_stream);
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
                                  .slots = STREAM_BATCHES,
                                  .examine = gpu_examine,
                                  .submit = gpu_submit,
                                  .poll = gpu_poll,
                                  .run_here = gpu_run_here,
                                  .discard = turn_discard,
                                  .compile = gpu_compile,
                                  .prepare = gpu_prepare,
                                  .allocate = gpu_allocate,
                                  .free = gpu_release,
                                  .export = gpu_export,
                                  .import = gpu_import,
                                  .count_kernels = gpu_count_kernels,
                                  .due_ns = gpu_due_ns,
                                  .forget = gpu_release,
                                  .forget_op = gpu_forget_op,
                                  .is_broken = gpu_is_broken,
                                  .destroy = gpu_destroy};

    status = stream_create(&gpu->bus_stream, err);
    if (status == 0)
        status = stream_create(&gpu->device_stream, err);
    if (status == 0)
        status = stream_create(&gpu->arithmetic_stream, err);
    if (status == 0)
        status = CUDA(err, StreamCreate, &gpu->clearing, CU_STREAM_NON_BLOCKING);
    if (status == 0)
        status = memory_prepare(&gpu->device, err);
    if (status == 0)
        status = residents_create(&gpu->device, &gpu->residents, err);
    gpu->watched_calls.residents = gpu->residents;
    if (status == 0)
        status = thread_pool_create("scand-compile", MAX_COMPILES, 0, &gpu->engine.compilers, err);
    if (status == 0)
        status = kernel_pool_create(&gpu->device, settings, gpu->engine.compilers, gpu->residents,
                                    &gpu->kernels, err);
    if (status == 0)
        *out = &gpu->engine;
    else
        gpu_destroy(&gpu->engine);
    return status;
}
