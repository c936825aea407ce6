#include "daemon/engine/gpu/turns.h"

#include <stdlib.h>

#include "common/error.h"
#include "daemon/engine/gpu/batch.h"
#include "daemon/engine/gpu/columns.h"
#include "daemon/engine/gpu/fields.h"
#include "daemon/engine/gpu/groups.h"
#include "daemon/engine/gpu/job.h"
#include "daemon/engine/gpu/line.h"
#include "daemon/engine/gpu/pin.h"

struct gpu_cursor {
    enum { FORM_BYTES, FORM_COLUMNS, FORM_GROUPS, FORM_LINE } form;
    union {
        uint64_t copied;
        struct columns_cursor columns;
        struct groups_cursor groups;
        struct line_cursor line;
    };
    bool bounces;        /* as the job began: a buffer may be pinned meanwhile */
    uint64_t turn_begin; /* a line's element */
    struct slice_prefix prefix;
    void *saved_prefix;
};

/* ---- The four forms ---- */

/* The driver tells host from device by the address, and bounces memory that is not pinned by itself. */
static CUdeviceptr unified_address(const struct operand *operand, uint64_t at)
{
    const struct buffer *buffer = operand->buffer;
    return (buffer->data ? (uintptr_t)buffer->data : buffer->gpu_address) + operand->offset + at;
}

static int copy_bytes(struct stream *stream, const struct step *step, uint64_t *copied, scand_error *err)
{
    const struct operand *in = &step->in, *out = &step->out;
    uint64_t at = *copied, size = min_u64(step->count - at, stream_slice_traffic(stream) / 2);
    if (size == 0)
        return 0;
    size = min_u64(size,
                   min_u64(pin_reach(in->buffer, in->offset + at), pin_reach(out->buffer, out->offset + at)));
    *copied += size;
    return CUDA(err, MemcpyAsync, unified_address(out, at), unified_address(in, at), size, stream->handle);
}

static int launch_slice(struct stream *stream, const struct run *run, scand_error *err)
{
    struct gpu_cursor *cursor = run->cursor;
    stream_begin_slice(stream);
    int status = cursor->form == FORM_BYTES     ? copy_bytes(stream, run->step, &cursor->copied, err)
                 : cursor->form == FORM_COLUMNS ? columns_launch_slice(&cursor->columns, err)
                 : cursor->form == FORM_GROUPS  ? groups_launch_slice(&cursor->groups, err)
                                                : line_launch_slice(&cursor->line, err);
    return status < 0 ? status : stream_end_slice(stream, err);
}

static bool has_slices_left(const struct run *run)
{
    const struct gpu_cursor *cursor = run->cursor;
    return cursor->form == FORM_BYTES     ? cursor->copied < run->step->count
           : cursor->form == FORM_COLUMNS ? !columns_are_done(&cursor->columns)
           : cursor->form == FORM_GROUPS  ? cursor->groups.job.limit < cursor->groups.job.chunk_count
                                          : !cursor->line.is_done;
}

static bool needs_status(const struct gpu_cursor *cursor)
{
    return cursor && cursor->form == FORM_LINE && line_needs_status(&cursor->line);
}

/* ---- Cursors. All that a job needs is allocated before it writes. ---- */

static const struct kernel *kernel_for(struct kernel_pool *kernels, const struct step *step,
                                       enum family family)
{
    struct kernel_spec spec;
    return step_needs_kernel(step, family, &spec) ? kernel_pool_find(kernels, &spec) : NULL;
}

static int create_cursor(struct stream *stream, struct kernel_pool *kernels, struct run *run,
                         scand_error *err)
{
    const struct step *step = run->step;
    if (fields_check_reach(step, err) < 0)
        return SCAND_ERR_LIMIT;
    struct gpu_cursor *cursor = run->cursor = calloc(1, sizeof *cursor);
    if (cursor) {
        cursor->form = step->kind == STEP_BYTES              ? FORM_BYTES
                       : step_has_columns(step)              ? FORM_COLUMNS
                       : step->segments.cut == CUT_BY_GROUPS ? FORM_GROUPS
                                                             : FORM_LINE;
        cursor->bounces = step->kind != STEP_BYTES && step_needs_bounce(step);
        size_t prefix_size = 0;
        if (cursor->form == FORM_COLUMNS)
            prefix_size =
                columns_start(&cursor->columns, stream, step, kernel_for(kernels, step, FAMILY_COLUMNS));
        else if (cursor->form == FORM_GROUPS)
            groups_start(&cursor->groups, stream, step, kernel_for(kernels, step, FAMILY_GROUPS));
        else if (cursor->form == FORM_LINE)
            prefix_size = line_start(&cursor->line, stream, step, kernel_for(kernels, step, FAMILY_LINE),
                                     kernel_for(kernels, step, FAMILY_OFFSETS), cursor->bounces);
        cursor->saved_prefix = malloc(max_u64(prefix_size, 1));
    }
    return cursor && cursor->saved_prefix
               ? 0
               : fail(err, SCAND_ERR_NO_MEMORY, "the daemon is out of memory for a job's cursor");
}

void turn_discard(struct engine *engine, struct run *run)
{
    (void)engine;
    struct gpu_cursor *cursor = run->cursor;
    if (cursor)
        free(cursor->saved_prefix);
    free(cursor);
    run->cursor = NULL;
}

/* ---- Slices in flight ---- */

/* A slice that is queued holds up whoever comes next, so a shared stream has one. */
static unsigned depth_of(const struct stream *stream, const struct run *run)
{
    if (needs_status(run->cursor))
        return 1;
    return stream->turn.uses_dma ? DMA_BOUNCES : stream->turn.bounces ? CPU_BOUNCES : run->is_shared ? 1 : 2;
}

static bool may_go_on(const struct stream *stream, const struct run *run)
{
    const struct gpu_cursor *cursor = run->cursor;
    return stream->launched_count == stream->turn.first_slice ||
           (has_slices_left(run) &&
            (now_ns() < run->pause_at || (needs_status(cursor) && !line_may_pause(&cursor->line))));
}

static int launch_slices(struct stream *stream, struct run *run, scand_error *err)
{
    int status = 0;
    while (status == 0 && stream_count_slices(stream, run) < depth_of(stream, run) &&
           may_go_on(stream, run)) {
        status = launch_slice(stream, run, err);
        run->active_at = now_ns();
    }
    return status;
}

static int retire_slices(struct stream *stream, struct run *run, scand_error *err)
{
    struct gpu_cursor *cursor = run->cursor;
    struct bounce *bounce;
    int status;
    while ((status = stream_query(stream, run, &bounce, err)) == 0 && bounce) {
        if (needs_status(cursor) && (status = line_take_status(&cursor->line, bounce, err)) < 0)
            break;
        if (step_has_fields(run->step) && (status = fields_take_status(stream, run->step, err)) < 0)
            break;
        if (run->step->kind == STEP_TALLY && (status = groups_take_status(&cursor->groups, err)) < 0)
            break;
        stream_retire(stream);
        run->active_at = now_ns();
    }
    return status;
}

/* ---- Turns ---- */

static int resume_cursor(struct stream *stream, struct run *run, scand_error *err)
{
    struct gpu_cursor *cursor = run->cursor;
    cursor->turn_begin = cursor->form == FORM_LINE ? cursor->line.job.begin : 0;
    stream->params->device_status.missed_identity = false;
    stream->prefix = cursor->prefix;
    int status = stream_begin_turn(stream, run, cursor->bounces, err);
    if (status == 0 && (step_has_fields(run->step) || run->step->kind == STEP_TALLY))
        status = fields_begin_turn(stream, err);
    if (status == 0 && cursor->prefix.size)
        status = CUDA(err, MemcpyAsync, cursor->prefix.address, (uintptr_t)cursor->saved_prefix,
                      cursor->prefix.size, stream->handle);
    return status < 0 ? status : launch_slices(stream, run, err);
}

static int settle_cursor(struct stream *stream, struct run *run, uint64_t elapsed_ns, scand_error *err)
{
    const struct step *step = run->step;
    struct gpu_cursor *cursor = run->cursor;
    run->outcome.engine_ns += elapsed_ns;
    run->outcome.missed_identity |= stream->params->device_status.missed_identity;
    run->outcome.segments = cursor->form == FORM_LINE ? cursor->line.job.cuts.first : 0;
    if (!run->is_shared && bus_has_choice(step))
        bus_note(&stream->bus_rates, stream->turn.uses_dma,
                 (cursor->line.job.begin - cursor->turn_begin) * step_in_size(step), elapsed_ns);
    if (!has_slices_left(run))
        return RUN_DONE;

    cursor->prefix = stream->prefix;
    int status = cursor->prefix.size ? CUDA(err, MemcpyDtoH, cursor->saved_prefix, cursor->prefix.address,
                                            cursor->prefix.size)
                                     : 0;
    return status < 0 ? status : RUN_PAUSED;
}

/* A run that is over, either way, keeps nothing. */
static int conclude(struct stream *stream, struct run *run, int state)
{
    if (state < 0)
        stream_halt(stream, run);
    if (state <= RUN_DONE)
        turn_discard(NULL, run);
    return state;
}

int turn_submit(struct stream *stream, struct kernel_pool *kernels, struct run *run, scand_error *err)
{
    int status = run->cursor || run->batch_key ? 0 : create_cursor(stream, kernels, run, err);
    if (status == 0)
        status = run->batch_key ? batch_launch(stream, kernels, run, err) : resume_cursor(stream, run, err);
    return conclude(stream, run, status < 0 ? status : RUN_BUSY);
}

int turn_poll(struct stream *stream, struct run *run, scand_error *err)
{
    int state = retire_slices(stream, run, err);
    if (state == 0 && !run->batch_key)
        state = launch_slices(stream, run, err);
    if (state == 0 && stream_count_slices(stream, run) > 0)
        return RUN_BUSY;

    uint64_t elapsed_ns;
    if (state == 0)
        state = stream_time_turn(stream, &elapsed_ns, err);
    if (state == 0 && run->batch_key)
        batch_settle(stream, run, elapsed_ns);
    else if (state == 0)
        state = settle_cursor(stream, run, elapsed_ns, err);
    return conclude(stream, run, state);
}
