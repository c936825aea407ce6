/* Which engine runs a job. The choice rests on the request and the daemon's settings, never on load or
 * timing, because the engines' last bits may differ and a request must give the same bits each time. Only a
 * daemon that prefers the GPU makes an exception, for an indexed array that it cannot pin. */
#include <inttypes.h>

#include "common/error.h"
#include "common/util.h"
#include "daemon/plan/passes.h"

/* ---- What a job moves ---- */

struct traffic {
    bool uses_gpu_memory;
    bool streams_host_memory; /* more than a single total, or carries */
    bool indexes_host_memory;
    const struct buffer *unreachable; /* one that is indexed, and so cannot go through bounce buffers */
    double read, written;             /* bytes */
    double bus_read, bus_written;
};

/* Across the bus, an array with gaps or wraps is taken to cost this many packed ones. A guess. */
enum { SCATTER_PENALTY = 8 };

static bool can_be_pinned(const struct buffer *buffer)
{
    return !buffer->data || buffer->gpu_address ||
           account_check(buffer->account, QUOTA_PINNED, buffer->size, NULL) == 0;
}

static void add_traffic(struct traffic *traffic, const struct step_array *array, uint64_t count)
{
    const struct operand *operand = array->operand;
    bool is_stream = array->number <= OPERAND_MARKS || array->number == OPERAND_OUT ||
                     (array->number > OPERAND_CARRIES && count > 1);
    traffic->uses_gpu_memory |= !operand->buffer->data;
    traffic->streams_host_memory |= operand->buffer->data && is_stream;
    traffic->indexes_host_memory |= operand->buffer->data && array->is_indexed;
    if (array->is_indexed && !can_be_pinned(operand->buffer))
        traffic->unreachable = operand->buffer;
    bool is_packed = operand->layout.wrap_count == 0 && magnitude(operand->layout.stride) == array->size;
    double bytes = (double)(count * array->size);
    *(array->is_written ? &traffic->written : &traffic->read) += bytes;
    *(array->is_written ? &traffic->bus_written : &traffic->bus_read) +=
        is_packed ? bytes : bytes * SCATTER_PENALTY;
}

static struct traffic traffic_of(const struct step *step)
{
    struct traffic traffic = {0};
    struct step_array arrays[JOB_MAX_ARRAYS];
    for (size_t i = 0, count = step_list_arrays(step, arrays); i < count; i++)
        add_traffic(&traffic, &arrays[i], step_element_count(step, arrays[i].number));
    /* A monotonic reduce must round as the scan of its elements would, so it goes where that would. */
    if (!step->out.buffer && step_is_monotonic(step))
        add_traffic(&traffic, &(struct step_array){&step->in, OPERAND_OUT, step_out_size(step), true, false},
                    step->count);
    return traffic;
}

/* ---- How long a job on host buffers takes, in nanoseconds. Fitted to a Xeon and an H100. ---- */

static double larger(double a, double b)
{
    return a > b ? a : b;
}

/* The evaluator loads each element and combines it; a scan combines it again, and stores it. */
static double ns_per_record_on_one_core(const struct step *step)
{
    const double moving = 1.2, per_addition = 0.05;
    const struct routine *routines = step->op->user->routines;
    double cost = routines[USER_LOAD].cost + routines[USER_COMBINE].cost;
    if (step->kind == STEP_FOLD && step->out.buffer)
        cost += routines[USER_COMBINE].cost + routines[USER_STORE].cost;
    return moving + cost * per_addition;
}

static double ns_per_element_on_one_core(const struct step *step)
{
    if (step->op->user)
        return ns_per_record_on_one_core(step);
    if (step->kind != STEP_FOLD)
        return 0.3;
    enum fold fold = step->op->fold;
    bool is_integer = type_info(step->types.acc)->class <= TYPE_SIGNED && !(step->op->rules & OP_POSITIONS);
    return fold == FOLD_logsumexp ? 60 : fold == FOLD_sum || is_integer ? 0.3 : 1.5;
}

static double cpu_ns(const struct step *step, const struct traffic *traffic, unsigned cpu_threads)
{
    const double round_trip = 15e3, per_byte = 0.075, serial_share = 0.1;
    const uint64_t elements_per_thread = 128 * KIB;

    double work = larger((double)step->count * ns_per_element_on_one_core(step),
                         (traffic->read + traffic->written) * per_byte);
    uint64_t threads = max_u64(min_u64(cpu_threads, step->count / elements_per_thread), 1);
    return round_trip + work * (serial_share + (1 - serial_share) / (double)threads);
}

/* Whether this job would have to pin or compile is no part of the request, so each job bears a share. */
static double gpu_ns(const struct traffic *traffic)
{
    const double round_trip = 33e3, per_byte = 0.033; /* in both directions at once */
    const double pinning_per_byte = 0.048, jobs_per_buffer = 10;
    const double compiling = 200e6, jobs_per_kernel = 2000;

    return round_trip + larger(traffic->bus_read, traffic->bus_written) * per_byte +
           (traffic->read + traffic->written) * pinning_per_byte / jobs_per_buffer +
           compiling / jobs_per_kernel;
}

static bool repays_the_trip(const struct step *step, const struct traffic *traffic, unsigned cpu_threads)
{
    return step->kind != STEP_BYTES && step->segments.cut != CUT_BY_GROUPS && !traffic->indexes_host_memory &&
           gpu_ns(traffic) < cpu_ns(step, traffic, cpu_threads);
}

/* One thread of the GPU folds a job's carries, without yielding. This keeps it to about a second. */
static uint64_t most_carries_on_gpu(const struct step *step)
{
    enum { MOST_COST = 1 << 26 };
    return step->carry_count && step->op->user
               ? MOST_COST / max_u64(step->op->user->routines[USER_COMBINE].cost, 1)
               : JOB_MAX_CARRIES;
}

/* Whether one tile, with the carries, takes over about a millisecond. No slice can be shorter than that. */
static bool has_slow_tiles(const struct step *step)
{
    enum { CALLS_IN_A_TILE = 128, MOST_COST = 1 << 18 };
    uint64_t cost = 0;
    for (enum user_function function = 0; step->op->user && function < USER_FUNCTIONS; function++)
        cost += step->op->user->routines[function].cost;
    return cost * (CALLS_IN_A_TILE + step->carry_count) > MOST_COST;
}

static enum resource gpu_resource(const struct step *step, const struct traffic *traffic)
{
    return has_slow_tiles(step)           ? RESOURCE_ARITHMETIC
           : traffic->streams_host_memory ? RESOURCE_BUS
                                          : RESOURCE_DEVICE;
}

int route_step(uint32_t engine, const struct plan_settings *settings, struct step *step, scand_error *err)
{
    if (engine == SCAND_ENGINE_GPU && settings->why_no_gpu)
        return fail(err, SCAND_ERR_NO_GPU, "the job asks for the gpu engine, but the daemon has no GPU: %s",
                    settings->why_no_gpu);
    struct traffic traffic = traffic_of(step);
    if (engine == SCAND_ENGINE_CPU && traffic.uses_gpu_memory)
        return fail(err, SCAND_ERR_INVALID, "engine: the cpu engine cannot reach a buffer in GPU memory");

    bool on_gpu = engine == SCAND_ENGINE_GPU || traffic.uses_gpu_memory;
    bool fits_gpu = step->carry_count <= most_carries_on_gpu(step);
    if (on_gpu && !fits_gpu)
        return fail(err, SCAND_ERR_LIMIT,
                    "carry_count is %" PRIu32 ", but with so costly an operator the GPU takes %" PRIu64
                    " at most: fold them in several jobs, or on the cpu engine",
                    step->carry_count, most_carries_on_gpu(step));
    if (on_gpu && traffic.unreachable)
        return fail_for_pinning(traffic.unreachable, err);
    if (engine == SCAND_ENGINE_AUTO && !settings->why_no_gpu && !on_gpu && fits_gpu && !traffic.unreachable)
        on_gpu = settings->prefers_gpu || repays_the_trip(step, &traffic, settings->cpu_threads);
    step->resource = on_gpu ? gpu_resource(step, &traffic) : RESOURCE_CORES;
    return 0;
}

enum resource route_part(enum resource whole, const struct step *step)
{
    if (whole == RESOURCE_CORES || whole == RESOURCE_DEVICE)
        return whole;
    struct traffic traffic = traffic_of(step);
    return gpu_resource(step, &traffic);
}
