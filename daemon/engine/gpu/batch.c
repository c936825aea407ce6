#include "daemon/engine/gpu/batch.h"

#include "daemon/engine/gpu/job.h"
#include "daemon/engine/gpu/line.h"

/* So many blocks fill the GPU twice over; jobs that would have more take their tiles in turn. */
enum { MOST_BLOCKS = 1024 };

_Static_assert(BATCH_MAX_JOBS <= LAUNCH_MAX_TILES / GROUP_TILES, "the jobs' tiles have cells of their own");

bool batch_admits(const struct kernel *line, const struct step *step)
{
    if (step_needs_bounce(step))
        return false;
    bool may_miss_identity = step->carry_count && step->op->user && !step->op->user->has_identity;
    /* A batch does not yield, so no job of it may be slow either. One warp folds the carries. */
    uint64_t work = (step->count + (uint64_t)step->carry_count * line->shape.threads) * slowness_of(step->op);
    return work <= (uint64_t)GROUP_TILES * line->shape.tile_items && step->segments.cut != CUT_BY_OFFSETS &&
           !step->segments.counts_runs && !may_miss_identity;
}

int batch_on_gpu(struct stream *stream, const struct kernel *line, const struct kernel *batch,
                 const struct step *const *steps, size_t count, scand_error *err)
{
    struct batch_job table = {.table = STREAM_PARAMS(stream, batch)};
    int status = 0;
    for (size_t i = 0; status == 0 && i < count; i++) {
        struct line_job *job = &stream->params->batch[i];
        line_job_of_whole(stream, line, steps[i], job);
        job->states =
            stream_next_states(stream, (uint32_t)max_u64(1, divide_up(job->count, job->tile_items)));
        job->states.ticket += i * sizeof(u32);
        job->states.cells += i * GROUP_TILES * line->shape.state_cells * CELL_BYTES;
        job->states.blocks = (uint32_t)min_u64(job->states.blocks, divide_up(MOST_BLOCKS, count));
        table.job_blocks = (uint32_t)max_u64(table.job_blocks, job->states.blocks);
        if (!batch)
            status = stream_launch(stream, line, job->states.blocks, job, err);
    }
    return batch ? stream_launch(stream, batch, (uint32_t)count * table.job_blocks, &table, err) : status;
}
