#include "daemon/plan/route.h"

#include "common/error.h"
#include "common/util.h"

static bool is_in_gpu_memory(const struct operand *operand)
{
    return operand->buffer && !operand->buffer->data;
}

static bool is_in_host_memory(const struct operand *operand)
{
    return operand->buffer && operand->buffer->data;
}

static bool needs_gpu(const struct plan *plan)
{
    return is_in_gpu_memory(&plan->in) || is_in_gpu_memory(&plan->out) || is_in_gpu_memory(&plan->totals) ||
           is_in_gpu_memory(&plan->carries) || is_in_gpu_memory(&plan->carry_out);
}

static bool repays_the_trip(const struct plan *plan, unsigned cpu_threads)
{
    return !plan->is_copy && cpu_threads < 8 && plan->count * type_info(plan->types.in)->size >= 16 * MIB;
}

int route_plan(uint32_t engine, const struct plan_settings *settings, struct plan *plan, scand_error *err)
{
    if (engine == SCAND_ENGINE_GPU && settings->why_no_gpu)
        return fail(err, SCAND_ERR_NO_GPU, "the job asks for the gpu engine, but the daemon has no GPU: %s",
                    settings->why_no_gpu);
    if (engine == SCAND_ENGINE_CPU && needs_gpu(plan))
        return fail(err, SCAND_ERR_INVALID, "engine: the cpu engine cannot reach a buffer in GPU memory");

    bool on_gpu = engine == SCAND_ENGINE_GPU;
    if (engine == SCAND_ENGINE_AUTO && !settings->why_no_gpu)
        on_gpu = settings->prefers_gpu || needs_gpu(plan) || repays_the_trip(plan, settings->cpu_threads);

    if (!on_gpu)
        plan->resource = RESOURCE_CORES;
    else if (is_in_host_memory(&plan->in) || is_in_host_memory(&plan->out))
        plan->resource = RESOURCE_BUS;
    else
        plan->resource = RESOURCE_DEVICE;
    return 0;
}
