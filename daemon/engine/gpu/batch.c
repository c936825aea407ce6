#include "daemon/engine/gpu/batch.h"

#include "daemon/engine/gpu/job.h"
#include "daemon/engine/gpu/line.h"

/* So many blocks fill the GPU twice over; jobs that would have more take their tiles in turn. */
enum { MOST_BLOCKS = 1024 };

_Static_assert(BATCH_MAX_JOBS <= LAUNCH_MAX_TILES / GROUP_TILES, "the jobs' tiles have cells of their own");

/* In elements. One warp folds the carries. */
static uint64_t work_of(const struct kernel *line, const struct step *step)
{
    return step->count + (uint64_t)step->carry_count * line->shape.threads;
}

/* A batch cannot pause, so no job of it may be slow either. */
bool batch_admits(const struct kernel *line, const struct step *step)
{
    if (step_has_fields(step) || step_needs_bounce(step))
        return false;
    bool may_miss_identity = step->carry_count && step->op->user && !step->op->user->has_identity;
    return work_of(line, step) * slowness_of(step->op) <= (uint64_t)GROUP_TILES * line->shape.tile_items &&
           step->segments.cut != CUT_BY_OFFSETS && !step->segments.counts_runs && !may_miss_identity;
}

/* A block works on a whole tile, however few elements that has. */
bool batch_is_brief(const struct kernel *line, const struct step *step)
{
    enum { SLOWEST = 4 };
    return work_of(line, step) <= line->shape.tile_items && slowness_of(step->op) <= SLOWEST;
}

static struct kernel_spec twin_of(const struct step *step)
{
    struct kernel_spec spec;
    step_needs_kernel(step, FAMILY_LINE, &spec);
    spec.family = FAMILY_BATCH;
    return spec;
}

const struct kernel *batch_find_twin(struct kernel_pool *kernels, const struct step *step)
{
    struct kernel_spec spec = twin_of(step);
    return kernel_pool_find(kernels, &spec);
}

const struct kernel *batch_request_twin(struct kernel_pool *kernels, const struct step *step, size_t count)
{
    enum { MANY = 3, PATIENCE = 32 };
    struct kernel_spec spec = twin_of(step);
    return kernel_pool_request(kernels, &spec, count < MANY ? PATIENCE : 0);
}

static size_t count_runs(const struct run *run)
{
    size_t count = 1;
    while ((run = run->next))
        count++;
    return count;
}

/* In the stream's tables, of its slice of that number. */
static size_t first_entry(uint64_t slice)
{
    return slice % STREAM_BATCHES * BATCH_MAX_JOBS;
}

/* A step lies in the cache of the core that planned it, and waiting for it is most of a batch's cost here. So
 * this fetches what line_job_of_whole reads of a plain one; fetching all of it gains little. Unless it is
 * inlined, gcc finds that it has no effect. */
__attribute__((always_inline)) static inline void prefetch_step(const struct step *step)
{
    for (size_t at = 0; at < sizeof(struct operand); at += CACHE_LINE) {
        __builtin_prefetch((const char *)&step->in + at);
        __builtin_prefetch((const char *)&step->out + at);
    }
    for (size_t at = offsetof(struct step, kind); at < offsetof(struct step, init); at += CACHE_LINE)
        __builtin_prefetch((const char *)step + at);
    const void *words[] = {&step->carries, &step->starts, &step->totals, &step->carry_out,
                           &step->carry_count};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        __builtin_prefetch(words[i]);
}

/* Without the `batch` kernel, the jobs are launched one after another. */
static int launch_jobs(struct stream *stream, const struct kernel *batch, const struct run *run, size_t count,
                       scand_error *err)
{
    const struct kernel *line = run->kernel;
    size_t first = first_entry(stream->launched_count);
    struct batch_job table = {.table = STREAM_PARAMS(stream, batches) + first * sizeof(struct line_job)};
    int status = 0;
    for (size_t i = 0; status == 0 && i < count; i++, run = run->next) {
        struct line_job *job = &stream->params->batches[first + i];
        if (i + 1 < count)
            prefetch_step(run->next->step);
        line_job_of_whole(line, run->step, job);
        job->states =
            stream_next_states(stream, (uint32_t)max_u64(1, divide_up(job->count, job->tile_items)));
        job->cuts.device_status =
            STREAM_PARAMS(stream, batch_statuses) + (first + i) * sizeof(struct device_status);
        job->states.ticket += i * sizeof(u32);
        job->states.cells += i * GROUP_TILES * line->shape.state_cells * CELL_BYTES;
        job->states.blocks = (uint32_t)min_u64(job->states.blocks, divide_up(MOST_BLOCKS, count));
        table.job_blocks = (uint32_t)max_u64(table.job_blocks, job->states.blocks);
        if (!batch)
            status = stream_launch(stream, line, job->states.blocks, job, sizeof *job, err);
    }
    return batch ? stream_launch(stream, batch, (uint32_t)count * table.job_blocks, &table, sizeof table, err)
                 : status;
}

int batch_launch(struct stream *stream, struct kernel_pool *kernels, struct run *first, scand_error *err)
{
    size_t count = count_runs(first);
    const struct kernel *batch = count > 1 ? batch_request_twin(kernels, first->step, count) : NULL;
    int status = stream_begin_turn(stream, first, false, err);
    stream_begin_slice(stream);
    if (status == 0)
        status = launch_jobs(stream, batch, first, count, err);
    first->active_at = now_ns();
    return status < 0 ? status : stream_end_slice(stream, err);
}

void batch_settle(const struct stream *stream, struct run *first, uint64_t elapsed_ns)
{
    uint64_t share = divide_up(elapsed_ns, count_runs(first));
    const struct device_status *found =
        &stream->params->batch_statuses[first_entry(stream->retired_count - 1)];
    for (struct run *run = first; run; run = run->next, found++)
        run->outcome = (struct outcome){
            .engine_ns = share, .segments = run->step->kind == STEP_SELECT ? found->segments_ended : 0};
}
