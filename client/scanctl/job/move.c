/* The jobs of select, take and repeat. Elements move as bytes, so nothing converts them. A select or a repeat
 * of the library's moves small records in one line. For anything else it gives positions, and a copy gathers
 * by those, as it does by a take's index. */
#include "client/scanctl/job/computation.h"
#include "client/scanctl/support/progress.h"

int move_describe(struct computation *c)
{
    const struct job_options *options = &c->options;
    struct input *input = &c->input;
    c->job = (scand_job){.kind = options->kind, .engine = options->engine, .axis = c->job.axis};
    c->operands[MARKS].layout = c->marks.layout;
    if (options->wants_positions && !c->user.op) {
        input->name = c->marks.name; /* the input has given its length, and is not read */
        c->result = element_of_type(SCAND_I64);
        return 0;
    }
    input->layout.column_major &= format_chosen(options->out_format, options->output) == FORMAT_NPY;
    if (!options->wants_positions && input_pass_through(input, !options->flattens))
        c->operands[MARKS].layout = input->numbers;
    c->operands[VALUES].layout = input->layout;
    c->result = options->wants_positions ? element_of_type(SCAND_I64) : input->layout.element;
    return 0;
}

/* The input as three dimensions: `lines`, the axis, and the bytes that lie together and move together. */
struct slicing {
    uint64_t lines, size;
    uint64_t header_size; /* the bytes of a first row that stays where it is */
};

static struct slicing slice_input(const struct computation *c)
{
    const struct layout *layout = &c->input.layout;
    struct slicing slicing = {.lines = 1, .size = layout->element->size};
    for (uint32_t i = 0; i < layout->rank; i++)
        if (i != c->job.axis)
            *((i < c->job.axis) != layout->column_major ? &slicing.lines : &slicing.size) *=
                layout->extents[i];
    slicing.header_size = c->input.cells.has_header && c->job.axis == 0 ? slicing.size : 0;
    return slicing;
}

static scand_array integers_or_mask(const struct job_array *operand)
{
    return (scand_array){.buffer = operand->buffer, .type = operand->layout.element->type};
}

static int run(struct computation *c, const scand_job *job)
{
    const uint64_t earlier_ns = c->outcome.engine_ns;
    scand_error err;
    if (scand_run(c->client, job, &c->outcome, &err) < 0)
        return complain(EXIT_FAILED, "%s", err.message);
    c->outcome.engine_ns += earlier_ns;
    return 0;
}

/* A select or a repeat, as yet without an output. */
static scand_job choosing_job(const struct computation *c)
{
    const struct job_array *marks = &c->operands[MARKS];
    scand_job job = c->job;
    job.axis = 0;
    job.extents[0] = job.kind == SCAND_SELECT ? c->length : c->moved;
    if (c->user.op)
        job.in.buffer = marks->buffer ? marks->buffer : c->operands[VALUES].buffer;
    else if (job.kind == SCAND_SELECT)
        job.mask = integers_or_mask(marks);
    else
        job.offsets = integers_or_mask(marks), job.segment_count = c->length;
    job.room = job.kind == SCAND_SELECT ? c->moved : 0;
    return job;
}

static int count_kept(struct computation *c)
{
    const scand_job job = choosing_job(c);
    int status = run(c, &job);
    c->moved = c->outcome.segments;
    return status;
}

static int find_positions(struct computation *c, enum role role)
{
    scand_job job = choosing_job(c);
    *(job.kind == SCAND_SELECT ? &job.positions : &job.out) = integers_or_mask(&c->operands[role]);
    return run(c, &job);
}

/* A copy whose elements are the largest equal parts of a slice that a job takes. */
static scand_job gathering_job(const struct computation *c, const struct slicing *slicing, enum role index)
{
    uint64_t part = ELEMENT_MAX_SIZE;
    while (slicing->size % part)
        part--;
    return (scand_job){.kind = SCAND_COPY,
                       .engine = c->job.engine,
                       .rank = 3,
                       .axis = 1,
                       .extents = {slicing->lines, c->moved, slicing->size / part},
                       .record_size = part,
                       .in_index = integers_or_mask(&c->operands[index]),
                       .in_length = c->length};
}

static int move_elements(struct computation *c)
{
    const struct slicing slicing = slice_input(c);
    const bool is_take = c->job.kind == SCAND_COPY,
               gathers = is_take || c->user.op || slicing.lines > 1 || slicing.size > ELEMENT_MAX_SIZE;
    struct job_array *in = &c->operands[VALUES], *out = &c->operands[SCANNED];
    out->layout = in->layout;
    out->layout.extents[c->job.axis] = c->moved + (slicing.header_size > 0);
    if (gathers && !is_take)
        c->operands[POSITIONS].layout = layout_vector(element_of_type(SCAND_I64), c->moved);
    if (operands_allocate_moved(c) != 0)
        return EXIT_FAILED;
    if (layout_size(&out->layout) == 0)
        return 0;
    if (slicing.header_size)
        memcpy(scand_buffer_data(out->buffer), scand_buffer_data(in->buffer), slicing.header_size);
    if (gathers && !is_take && find_positions(c, POSITIONS) != 0)
        return EXIT_FAILED;
    scand_job job = gathers ? gathering_job(c, &slicing, is_take ? MARKS : POSITIONS) : choosing_job(c);
    job.record_size = gathers ? job.record_size : slicing.size;
    job.in = (scand_array){.buffer = in->buffer, .offset = slicing.header_size};
    job.out = (scand_array){.buffer = out->buffer, .offset = slicing.header_size};
    return run(c, &job);
}

int move_run(struct computation *c)
{
    progress_phase("computing", 0);
    if ((c->job.kind == SCAND_SELECT ? count_kept(c) : choice_check(c)) != 0)
        return EXIT_FAILED;
    if (!c->options.wants_positions)
        return move_elements(c);
    c->operands[SCANNED].layout = layout_vector(c->result, c->moved);
    return operands_allocate_moved(c) != 0 ? EXIT_FAILED : find_positions(c, SCANNED);
}
