/* The pipeline's steps read a file, run a job and write files. Each blocks, and takes one chunk at a time, so
 * there is a thread for each. */
#include "client/scanctl/job/stream.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "client/scanctl/io/binary.h"
#include "client/scanctl/support/progress.h"
#include "client/scanctl/support/report.h"
#include "common/pipeline/pipeline.h"
#include "common/util.h"

enum {
    DEPTH = 4,
    CHUNK_ELEMENTS = 1 << 20, /* enough for the daemon to share among its threads */
    CHUNK_BYTES = 8 * MIB,    /* in each of a chunk's arrays, of which there are four at most */
    PAGE = 4096,
    PIPE_BYTES = MIB,
};

/* ---- Chunks ---- */

static uint64_t element_count(const struct input *input)
{
    return input->length_is_open ? UINT64_MAX : layout_count(&input->layout);
}

static void plan_chunks(const struct computation *c, struct chunk_plan *plan)
{
    const struct layout *layout = &c->input.layout;
    uint64_t line_length = c->options.segment_length;
    if (!line_length)
        line_length = layout->rank > 1 && layout->extents[c->job.axis] < layout_count(layout)
                          ? layout->extents[c->job.axis]
                          : ONE_LINE;
    uint64_t widest = max_u64(binary_stored_size(&c->input), max_u64(layout->element->size, c->result->size));
    *plan = (struct chunk_plan){element_count(&c->input), line_length,
                                .capacity = min_u64(CHUNK_ELEMENTS, CHUNK_BYTES / widest)};
    chunk_plan_complete(plan, &c->job,
                        (struct job_types){layout->element->type, c->job.acc_type, c->result->type});
}

bool stream_suits(const struct computation *c)
{
    const struct input *input = &c->input;
    if (input->format == FORMAT_TEXT || element_count(input) == 0 || !binary_is_in_order(input) ||
        !layout_is_row_major(&input->layout) || c->options.inits ||
        (c->options.cut && input->layout.rank > 1))
        return false;
    for (uint32_t axis = c->job.axis + 1; axis < input->layout.rank; axis++)
        if (input->layout.extents[axis] > 1)
            return false;
    /* The index runs on across segments, and a job of segments takes no first_index. */
    return c->options.cut == BY_NOTHING ||
           (c->options.cut == BY_LENGTH && !(c->user.op && c->user.op->load_takes_index));
}

/* ---- Preparing the files ---- */

/* As after 1<>FILE, where results would overwrite what has yet to be read. */
static bool writes_into_input(const struct computation *c, const struct output *output)
{
    return output->name && !*output->target && c->input.can_seek && output_is_file(output, c->options.input);
}

int stream_prepare(struct computation *c)
{
    scand_error err;
    struct chunk_plan plan;
    plan_chunks(c, &plan);
    if (((plan.goes_backwards && !c->input.can_seek) || writes_into_input(c, &c->scanned) ||
         writes_into_input(c, &c->totals)) &&
        binary_spool(&c->input, UINT64_MAX, &err) < 0)
        return file_failed(c->input.name, &err);
    plan_chunks(c, &plan); /* a spooled input has a length */
    operands_lay_out(c);

    unsigned length = c->input.can_seek ? SINK_SURE_LENGTH : c->input.length_is_open ? SINK_OPEN_LENGTH : 0;
    struct layout totals = operands_totals_layout(c);
    bool may_mingle = c->scanned.name && !*c->scanned.target && !*c->totals.target;
    if (c->scanned.name && sink_open(&c->scanned_sink, &c->scanned, &c->operands[SCANNED].layout,
                                     length | (plan.goes_backwards ? SINK_ANY_ORDER : 0), &err) < 0)
        return file_failed(c->scanned.name, &err);
    if (c->totals.name &&
        sink_open(&c->totals_sink, &c->totals, &totals,
                  (c->options.cut ? length : 0) | (may_mingle ? SINK_HOLD_BACK : 0), &err) < 0)
        return file_failed(c->totals.name, &err);
    return 0;
}

/* ---- The three stages ---- */

struct file_stream {
    struct chunk_pipeline pipeline;
    struct computation *c;
    scand_buffer *buffers[DEPTH]; /* each is made when it is first needed, and starts with room for carries */
    uint64_t buffer_size, offsets[ROLE_LIMIT];
    void *unconverted; /* room for a chunk as the file has it, if that differs */
    atomic_bool has_failed;
};

static struct file_stream *stream_of(struct chunk_pipeline *pipeline)
{
    return CONTAINER_OF(pipeline, struct file_stream, pipeline);
}

/* Only the first failure is told. `name` is that of the file at fault, or NULL. */
static int fail_stream(struct file_stream *stream, const char *name, const scand_error *err)
{
    if (!atomic_exchange(&stream->has_failed, true))
        report("%s%s%s", name ? name : "", name ? ": " : "", err->message);
    return -1;
}

static scand_array array_of(const struct file_stream *stream, const struct job_chunk *chunk, enum role role)
{
    return (scand_array){stream->buffers[chunk->number % DEPTH], stream->offsets[role],
                         .type = stream->c->operands[role].layout.element->type};
}

static char *data_of(const struct file_stream *stream, const struct job_chunk *chunk, enum role role)
{
    return (char *)scand_buffer_data(stream->buffers[chunk->number % DEPTH]) + stream->offsets[role];
}

static int read_chunk(struct chunk_pipeline *pipeline, const struct job_chunk *chunk)
{
    struct file_stream *stream = stream_of(pipeline);
    struct input *input = &stream->c->input;
    scand_buffer **buffer = &stream->buffers[chunk->number % DEPTH];
    scand_error err;
    if ((!*buffer &&
         scand_buffer_create(stream->c->client, SCAND_HOST, stream->buffer_size, buffer, &err) < 0) ||
        binary_read_piece(input, chunk->first, chunk->length, data_of(stream, chunk, VALUES),
                          stream->unconverted, &err) < 0)
        return fail_stream(stream, input->name, &err);
    pipeline->plan.count = element_count(input); /* its end may now be known */
    return 0;
}

static int run_chunk(struct chunk_pipeline *pipeline, const struct job_chunk *chunk)
{
    struct file_stream *stream = stream_of(pipeline);
    struct computation *c = stream->c;
    scand_job job = c->job;
    chunk_shape_job(&pipeline->plan, chunk, stream->buffers[0], &job);
    job.in = array_of(stream, chunk, VALUES);
    job.out = array_of(stream, chunk, job.kind == SCAND_SCAN ? SCANNED : TOTALS);
    if (job.kind == SCAND_SCAN && c->totals.name && chunk->ends_line)
        job.totals = array_of(stream, chunk, TOTALS);

    scand_result result;
    if (scand_run(c->client, &job, &result, NULL) < 0)
        return fail_stream(stream, NULL, &result.error);
    c->job.engine = c->outcome.engine = result.engine; /* whichever `auto` chose first does the rest */
    c->outcome.engine_ns += result.engine_ns;
    return 0;
}

static int write_chunk(struct chunk_pipeline *pipeline, const struct job_chunk *chunk)
{
    struct file_stream *stream = stream_of(pipeline);
    struct computation *c = stream->c;
    uint64_t lines = divide_up(chunk->length, pipeline->plan.line_length);
    scand_error err;
    if (c->scanned.name &&
        sink_put(&c->scanned_sink, chunk->first, chunk->length, data_of(stream, chunk, SCANNED), &err) < 0)
        return fail_stream(stream, c->scanned.name, &err);
    if (c->totals.name && chunk->ends_line &&
        sink_put(&c->totals_sink, chunk->first_line, lines, data_of(stream, chunk, TOTALS), &err) < 0)
        return fail_stream(stream, c->totals.name, &err);
    progress_advance(chunk->length * binary_stored_size(&c->input));
    return 0;
}

/* ---- Running ---- */

/* Returns where in a slot's buffer the array starts. */
static uint64_t make_room(struct file_stream *stream, uint64_t count, const struct element *element)
{
    uint64_t offset = stream->buffer_size;
    stream->buffer_size += divide_up(count * element->size, PAGE) * PAGE;
    return offset;
}

static void lay_out_buffers(struct file_stream *stream, uint64_t length)
{
    const struct computation *c = stream->c;
    const struct element *value = c->input.layout.element;
    stream->buffer_size = PAGE;
    stream->offsets[SCANNED] = stream->offsets[VALUES] = make_room(stream, length, value);
    if (c->scanned.name && c->result->size != value->size)
        stream->offsets[SCANNED] = make_room(stream, length, c->result);
    if (c->totals.name)
        stream->offsets[TOTALS] =
            make_room(stream, divide_up(length, stream->pipeline.plan.line_length), c->result);
}

/* The usual 64 KiB would wake both ends a hundred times for each chunk. Whatever is no pipe refuses. */
static void widen_pipe(FILE *file)
{
    if (file && fcntl(fileno(file), F_GETPIPE_SZ) < PIPE_BYTES)
        fcntl(fileno(file), F_SETPIPE_SZ, PIPE_BYTES);
}

static int finish_outputs(struct computation *c)
{
    scand_error err;
    operands_lay_out(c); /* an open length is known by now */
    struct layout totals = operands_totals_layout(c);
    if (c->scanned.name && sink_finish(&c->scanned_sink, &c->operands[SCANNED].layout, &err) < 0)
        return file_failed(c->scanned.name, &err);
    if (c->totals.name && sink_finish(&c->totals_sink, &totals, &err) < 0)
        return file_failed(c->totals.name, &err);
    return 0;
}

int stream_run(struct computation *c)
{
    struct file_stream stream = {
        {.depth = DEPTH, .stages = {{read_chunk, true}, {run_chunk, true}, {write_chunk, true}}}, .c = c};
    struct chunk_plan *plan = &stream.pipeline.plan;
    plan_chunks(c, plan);
    uint64_t longest = min_u64(plan->capacity, plan->count);
    lay_out_buffers(&stream, longest);
    if (conversion_is_needed(&c->input.conversion) &&
        !(stream.unconverted = malloc(longest * binary_stored_size(&c->input))))
        return complain(EXIT_FAILED, "%s: out of memory", c->input.name);
    if (plan->count > plan->capacity) {
        stream.pipeline.helper_count = STAGE_COUNT - 1;
        widen_pipe(c->input.file);
        widen_pipe(c->scanned.file);
    }
    progress_phase(c->job.kind == SCAND_SCAN ? "scanning" : "reducing", layout_size(&c->input.stored));
    bool has_succeeded = pipeline_run(&stream.pipeline);
    free(stream.unconverted);
    return has_succeeded ? finish_outputs(c) : EXIT_FAILED;
}
