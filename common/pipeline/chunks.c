#include "common/pipeline/chunks.h"

#include <string.h>

#include "common/job/job.h"
#include "common/util.h"

void chunk_plan_complete(struct chunk_plan *plan, const scand_job *job, struct job_types types)
{
    plan->cuts_lines = plan->line_length > plan->capacity;
    plan->suspends = plan->cuts_lines && !(job->flags & SCAND_EXACT) &&
                     op_sums_floats(job->op ? job->op : SCAND_SUM, types.acc);
    uint64_t grain = plan->cuts_lines ? 1 : plan->line_length;
    if (plan->suspends)
        grain = CHUNK_GRAIN_BYTES / max_u64(scand_type_size(types.in), scand_type_size(types.out));
    plan->capacity = max_u64(plan->capacity / grain, 1) * grain;
    plan->goes_backwards = plan->cuts_lines && plan->count > plan->capacity && job->flags & SCAND_REVERSE;
}

struct job_chunk chunk_at(const struct chunk_plan *plan, uint64_t number)
{
    /* Chunks of whole lines follow each other as the pieces of one line would. */
    uint64_t span = plan->cuts_lines ? plan->line_length : ONE_LINE, pieces = divide_up(span, plan->capacity);
    uint64_t start = number / pieces * span, behind = number % pieces * plan->capacity, count = plan->count;
    if (start + behind >= count)
        return (struct job_chunk){.number = number};
    uint64_t ahead = min_u64(span, count - start) - behind, length = min_u64(ahead, plan->capacity);
    return (struct job_chunk){.number = number,
                              .first = start + (plan->goes_backwards ? ahead - length : behind),
                              .length = length,
                              .first_line = (start + behind) / plan->line_length,
                              .starts_line = !plan->cuts_lines || behind == 0,
                              .ends_line = !plan->cuts_lines || length == ahead};
}

static void join_piece(const struct chunk_plan *plan, const struct job_chunk *chunk, scand_buffer *carries,
                       scand_job *job)
{
    job->segment_length = 0;
    job->first_index += chunk->first % plan->line_length;
    if (!chunk->starts_line) {
        job->init = NULL;
        job->init_type = 0;
        job->carries = (scand_array){carries, .offset = (chunk->number - 1) % 2 * sizeof(scand_carry)};
        job->carry_count = 1;
        job->flags |= plan->suspends ? JOB_RESUMES : 0;
    }
    if (!chunk->ends_line) {
        job->carry_out = (scand_array){carries, .offset = chunk->number % 2 * sizeof(scand_carry)};
        job->flags |= plan->suspends ? JOB_SUSPENDS : 0;
    }
}

void chunk_shape_job(const struct chunk_plan *plan, const struct job_chunk *chunk, scand_buffer *carries,
                     scand_job *job)
{
    job->rank = 1;
    job->axis = 0;
    memset(job->extents, 0, sizeof job->extents);
    job->extents[0] = chunk->length;
    if (job->kind == SCAND_COPY) {
        job->first_index += job->op ? chunk->first : 0; /* for its load */
    } else if (plan->cuts_lines) {
        join_piece(plan, chunk, carries, job);
    } else if (!job->segment_length) {
        job->rank = 2;
        job->axis = 1;
        job->extents[0] = chunk->length / plan->line_length;
        job->extents[1] = plan->line_length;
    }
}
