#include "daemon/engine/gpu/batch.h"

#include "daemon/engine/gpu/job.h"
#include "daemon/engine/gpu/line.h"

/* So many blocks fill the GPU twice over; jobs that would have more take their tiles in turn. */
enum { MOST_BLOCKS = 1024 };

_Static_assert(BATCH_MAX_JOBS <= LAUNCH_MAX_TILES / CONVOY_TILES, "the jobs' tiles have cells of their own");

bool batch_admits(const struct kernel *line, const struct plan *plan)
{
    if (plan_needs_stage(plan))
        return false;
    bool may_miss_identity = plan->carry_count && plan->op->user && !plan->op->user->has_identity;
    /* A batch does not yield, so no job of it may be slow either. One warp folds the carries. */
    uint64_t work = (plan->count + (uint64_t)plan->carry_count * line->shape.threads) * slowness_of(plan->op);
    return work <= (uint64_t)CONVOY_TILES * line->shape.tile_items && plan->segments.cut != CUT_BY_OFFSETS &&
           !plan->segments.counts_runs && !may_miss_identity;
}

int batch_on_gpu(struct track *track, const struct kernel *line, const struct kernel *batch,
                 const struct plan *const *plans, size_t count, scand_error *err)
{
    struct batch_job table = {.table = TRACK_MAIL(track, batch)};
    int status = 0;
    for (size_t i = 0; status == 0 && i < count; i++) {
        struct line_job *job = &track->mail->batch[i];
        line_job_of_whole(track, line, plans[i], job);
        job->chain = track_next_chain(track, (uint32_t)max_u64(1, divide_up(job->count, job->tile_items)));
        job->chain.ticket += i * sizeof(u32);
        job->chain.cells += i * CONVOY_TILES * line->shape.state_cells * CELL_BYTES;
        job->chain.blocks = (uint32_t)min_u64(job->chain.blocks, divide_up(MOST_BLOCKS, count));
        table.job_blocks = (uint32_t)max_u64(table.job_blocks, job->chain.blocks);
        if (!batch)
            status = track_launch(track, line, job->chain.blocks, job, err);
    }
    return batch ? track_launch(track, batch, (uint32_t)count * table.job_blocks, &table, err) : status;
}
