#include "daemon/gpu/line.h"

#include <string.h>

/* Blocks for a job that crosses the bus. With every multiprocessor full, all blocks would load together and
 * then store together; a few fall out of step, and keep both directions busy. */
#ifndef BUS_BLOCKS
#define BUS_BLOCKS 32
#endif
#ifndef DEVICE_BLOCKS
#define DEVICE_BLOCKS LAUNCH_MAX_TILES
#endif

struct run {
    struct lane *lane;
    const struct kernel *kernel;
    const struct plan *plan;
    bool is_staged;
    uint64_t slice_items, slice_count;
};

static uint64_t slice_items(const struct plan *plan, uint64_t tile_items)
{
    uint64_t widest = max_u64(operand_needs_stage(&plan->in) ? type_info(plan->types.in)->size : 0,
                              operand_needs_stage(&plan->out) ? type_info(plan->types.out)->size : 0);
    return tile_items * (widest ? STAGE_ARRAY_BYTES / widest / tile_items : LAUNCH_MAX_TILES);
}

static struct stage *stage_of(const struct run *run, uint64_t slice)
{
    return &run->lane->stages[slice % LANE_STAGES];
}

static void start_from_plan(const struct plan *plan, struct stage *stage, struct line_job *job)
{
    job->has_init = plan->has_init;
    memcpy(job->init, plan->init, sizeof plan->init);
    job->carry_count = plan->carry_count;
    job->carries =
        stage_input(stage, (struct window){plan->carries, 0, plan->carry_count, sizeof(scand_carry)}).address;
}

static int launch_slice(const struct run *run, uint64_t slice, scand_error *err)
{
    const struct plan *plan = run->plan;
    struct stage *stage = stage_of(run, slice);
    uint32_t in_size = type_info(plan->types.in)->size, out_size = type_info(plan->types.out)->size;
    uint64_t first = slice * run->slice_items, count = min_u64(plan->count - first, run->slice_items);
    uint32_t tiles = (uint32_t)max_u64(1, divide_up(count, run->kernel->shape.tile_items));

    struct line_job job = {
        .chain = lane_next_chain(run->lane, tiles),
        .count = count,
        .first_index = plan->first_index + first * (uint64_t)plan->index_step,
        .index_step = plan->index_step,
        .exclusive = plan->exclusive,
        .carries = lane_relay(run->lane, slice - 1),
        .carry_count = 1,
        .carry_out = lane_relay(run->lane, slice),
    };
    job.in = stage_input(stage, (struct window){plan->in, first, count, in_size});
    job.out = stage_output(stage, (struct window){plan->out, first, count, out_size});
    if (slice == 0)
        start_from_plan(plan, stage, &job);
    if (slice == run->slice_count - 1) {
        job.total = stage_output(stage, (struct window){plan->totals, 0, 1, out_size}).address;
        job.carry_out =
            stage_output(stage, (struct window){plan->carry_out, 0, 1, sizeof(scand_carry)}).address;
    }

    uint32_t blocks = (uint32_t)min_u64(tiles, plan->resource == RESOURCE_BUS ? BUS_BLOCKS : DEVICE_BLOCKS);
    int status = kernel_launch(run->kernel, blocks, run->lane->stream, &job, err);
    if (status == 0 && run->is_staged)
        status = CUDA(err, EventRecord, run->lane->stage_done[slice % LANE_STAGES], run->lane->stream);
    return status;
}

static int deliver_slice(const struct run *run, uint64_t slice, scand_error *err)
{
    int status = run->is_staged ? event_wait(run->lane->stage_done[slice % LANE_STAGES], err) : 0;
    if (status == 0)
        stage_deliver(stage_of(run, slice));
    return status;
}

/* A slice is delivered while the next one runs. */
static int run_slices(const struct run *run, scand_error *err)
{
    int status = 0;
    for (uint64_t slice = 0; status == 0 && slice <= run->slice_count; slice++) {
        if (slice < run->slice_count)
            status = launch_slice(run, slice, err);
        if (status == 0 && slice > 0)
            status = deliver_slice(run, slice - 1, err);
    }
    return status;
}

int line_on_gpu(struct lane *lane, const struct kernel *kernel, const struct plan *plan,
                struct outcome *outcome, scand_error *err)
{
    struct run run = {.lane = lane, .kernel = kernel, .plan = plan};
    run.is_staged = operand_needs_stage(&plan->in) || operand_needs_stage(&plan->out) ||
                    operand_needs_stage(&plan->totals) || operand_needs_stage(&plan->carries) ||
                    operand_needs_stage(&plan->carry_out);
    run.slice_items = slice_items(plan, kernel->shape.tile_items);
    run.slice_count = max_u64(1, divide_up(plan->count, run.slice_items));

    int status = 0;
    for (size_t i = 0; status == 0 && run.is_staged && i < LANE_STAGES; i++)
        status = stage_reserve(&lane->stages[i], err);
    if (status == 0)
        status = lane_start(lane, err);
    if (status == 0)
        status = run_slices(&run, err);
    status = lane_finish(lane, status, &outcome->engine_ns, err);
    for (size_t i = 0; i < LANE_STAGES; i++)
        stage_abandon(&lane->stages[i]);
    outcome->segments = 1;
    return status;
}
