#include "client/scanctl/io/binary.h"
#include "client/scanctl/job/computation.h"
#include "client/scanctl/support/memory.h"
#include "common/util.h"

/* Room for a run at every element could take many times the input's memory. With more runs than this, the job
 * says how many there are, and runs again. */
enum { RUNS_AT_FIRST = 1 << 16 };

/* The input's shape. Its order too, where the file can say so; text and raw files are always row-major. */
static struct layout layout_for(const struct computation *c, const struct output *output)
{
    struct layout layout = c->input.layout;
    layout.element = c->result;
    layout.column_major &= output->format == FORMAT_NPY;
    return layout;
}

static uint64_t segment_count(const struct computation *c)
{
    switch (c->options.cut) {
    case BY_NOTHING:
        return 1;
    case BY_LENGTH:
        return divide_up(computation_line_length(c), c->options.segment_length);
    case BY_OFFSETS:
        return layout_count(&c->marks.layout) - 1;
    default:
        return c->segments;
    }
}

struct layout operands_for_each_segment(const struct computation *c, const struct element *element)
{
    struct layout layout = c->input.layout;
    layout.element = element, layout.column_major = false;
    layout.rank = layout.rank || !c->options.cut ? layout.rank : 1;
    layout.extents[c->job.axis] = segment_count(c);
    return layout;
}

static void lay_out_totals(struct computation *c)
{
    struct job_array *totals = &c->operands[TOTALS];
    totals->layout = operands_for_each_segment(c, c->result);
    totals->layout.column_major = layout_for(c, &c->totals).column_major;
    totals->is_by_key =
        c->totals.format == FORMAT_TEXT &&
        (c->options.cut == BY_GROUPS || (c->options.cut == BY_KEYS && c->job.kind == SCAND_REDUCE));
    if (totals->is_by_key || c->options.cut == BY_GROUPS)
        c->operands[RUN_KEYS].layout = layout_vector(c->marks.layout.element, c->segments);
}

/* A job that may have to run again must keep its input. */
static bool works_in_place(const struct computation *c)
{
    const struct layout *in = &c->operands[VALUES].layout, *out = &c->operands[SCANNED].layout;
    return out->element && in->element->size == out->element->size &&
           layout_is_row_major(in) == layout_is_row_major(out) && !computation_counts_runs(c) &&
           !c->may_overflow;
}

/* It uses a double, since the size of a result may overflow layout_size. */
static double bytes_of(const struct layout *layout)
{
    double bytes = layout->element ? layout->element->size : 0;
    for (uint32_t i = 0; i < layout->rank; i++)
        bytes *= (double)layout->extents[i];
    return bytes;
}

static double bytes_available(double needed)
{
    return needed < (double)MIB ? needed : (double)memory_available();
}

double operands_bytes(const struct computation *c)
{
    double bytes = 0;
    for (enum role role = 0; role < ROLE_LIMIT; role++)
        bytes += bytes_of(&c->operands[role].layout);
    return bytes;
}

static int check_memory(const struct computation *c)
{
    double needed = operands_bytes(c) - (works_in_place(c) ? bytes_of(&c->operands[SCANNED].layout) : 0);
    needed += binary_copies(&c->input) * bytes_of(&c->input.stored);
    needed += binary_copies(&c->marks) * bytes_of(&c->marks.stored);
    double available = bytes_available(needed);
    if (needed <= available)
        return 0;
    return complain(EXIT_FAILED, "%s: the job needs %.1f GiB of memory, and %.1f is free; split the input%s",
                    c->input.name, needed / (double)GIB, available / (double)GIB,
                    job_options_move(&c->options) ? ""
                                                  : ". Only a binary vector, "
                                                    "or the last axis of a C-order array, streams, and not "
                                                    "with --inits, offsets, heads, keys or groups");
}

void operands_lay_out(struct computation *c)
{
    c->operands[VALUES].layout = c->input.layout;
    c->operands[MARKS].layout = c->marks.layout;
    if (c->options.cut == BY_GROUPS) {
        c->operands[MARKS].layout.extents[0] += computation_init_keys(c);
        c->operands[GROUPS].layout =
            layout_vector(element_of_type(SCAND_U32), c->operands[MARKS].layout.extents[0]);
    }
    if (computation_counts_runs(c) && !c->inits.name)
        c->segments = min_u64(computation_line_length(c), RUNS_AT_FIRST);
    if (c->inits.name) {
        c->operands[INITS].layout = operands_for_each_segment(c, c->accumulator);
        c->operands[INITS].layout.column_major = c->inits.layout.column_major;
        c->operands[INITS].is_by_key = c->options.cut == BY_GROUPS;
    }
    if (c->scanned.name)
        c->operands[SCANNED].layout = layout_for(c, &c->scanned);
    if (c->totals.name)
        lay_out_totals(c);
}

struct layout operands_totals_layout(const struct computation *c)
{
    const struct layout *layout = &c->operands[TOTALS].layout;
    if (c->operands[TOTALS].is_by_key)
        return layout_with_axis_first(layout, c->job.axis);
    return c->options.cut == BY_NOTHING ? layout_without_axis(layout, c->job.axis) : *layout;
}

int operands_plan(struct computation *c)
{
    if (!job_options_move(&c->options))
        operands_lay_out(c);
    return check_memory(c);
}

static scand_array array_for_job(struct computation *c, enum role role)
{
    struct job_array *operand = &c->operands[role];
    if (!operand->layout.element)
        return (scand_array){0};
    const uint32_t moved = operand->is_by_key ? c->job.axis : 0;
    const struct layout layout = layout_with_axis_first(&operand->layout, moved);
    int64_t *strides = operand->strides;
    layout_strides(&layout, strides);
    const int64_t first = strides[0];
    memmove(strides, strides + 1, moved * sizeof *strides);
    strides[moved] = first;
    return (scand_array){.buffer = operand->buffer,
                         .strides = layout_is_row_major(&layout) && !moved ? NULL : strides,
                         .type = layout.element->type};
}

/* One vector serves all lines, by strides of 0. */
static scand_array heads_or_keys_for_job(struct computation *c)
{
    struct job_array *marks = &c->operands[MARKS];
    scand_array array = array_for_job(c, MARKS);
    if (marks->layout.rank < c->job.rank) {
        memset(marks->strides, 0, sizeof marks->strides);
        marks->strides[c->job.axis] = marks->layout.element->size;
        array.strides = marks->strides;
    }
    return array;
}

static void give_to_job(struct computation *c)
{
    scand_job *job = &c->job;
    const enum cut_by cut = c->options.cut;
    job->in = array_for_job(c, VALUES);
    job->out = array_for_job(c, job->kind == SCAND_SCAN ? SCANNED : TOTALS);
    job->groups = array_for_job(c, GROUPS);
    job->inits = array_for_job(c, INITS);
    if (job->kind == SCAND_SCAN)
        job->totals = array_for_job(c, TOTALS);
    if (cut == BY_OFFSETS)
        job->offsets = array_for_job(c, MARKS);
    if (cut == BY_HEADS || cut == BY_KEYS)
        *(cut == BY_HEADS ? &job->heads : &job->keys) = heads_or_keys_for_job(c);
    if (cut == BY_KEYS)
        job->run_keys = array_for_job(c, RUN_KEYS);
    if (cut == BY_OFFSETS || cut == BY_GROUPS || computation_counts_runs(c))
        job->segment_count = segment_count(c);
}

static int allocate(struct computation *c, enum role first, enum role last)
{
    scand_error err;
    for (struct job_array *operand = &c->operands[first]; operand <= &c->operands[last]; operand++)
        if (!operand->buffer && operand->layout.element &&
            scand_buffer_create(c->client, SCAND_HOST, layout_size(&operand->layout), &operand->buffer,
                                &err) < 0)
            return file_failed(c->input.name, &err);
    return 0;
}

int operands_allocate_sources(struct computation *c)
{
    return allocate(c, VALUES, MARKS);
}

int operands_allocate_one(struct computation *c, enum role role)
{
    return allocate(c, role, role);
}

int operands_allocate_moved(struct computation *c)
{
    double needed = bytes_of(&c->operands[SCANNED].layout) + bytes_of(&c->operands[POSITIONS].layout),
           available = bytes_available(needed);
    if (needed <= available)
        return allocate(c, SCANNED, POSITIONS);
    return complain(EXIT_FAILED,
                    "%s: it makes a result of length %" PRIu64
                    ", which needs %.1f GiB of memory, and %.1f is free",
                    c->marks.name ? c->marks.name : c->user.name, c->moved, needed / (double)GIB,
                    available / (double)GIB);
}

int operands_allocate(struct computation *c)
{
    if (works_in_place(c))
        c->operands[SCANNED].buffer = c->operands[VALUES].buffer;
    if (allocate(c, SCANNED, RUN_KEYS) != 0)
        return EXIT_FAILED;
    give_to_job(c);
    return 0;
}

/* Spare room leaves gaps among the totals, unless the axis has the longest stride. */
static bool have_no_gaps(const struct job_array *totals, uint32_t axis)
{
    const struct layout *layout = &totals->layout;
    bool has_gaps = false;
    for (uint32_t i = 0; i < layout->rank; i++)
        has_gaps |= i != axis && (i < axis) != layout->column_major && layout->extents[i] > 1;
    return totals->is_by_key || !has_gaps;
}

int operands_fit_runs(struct computation *c, uint64_t count, bool *is_done)
{
    *is_done =
        count == c->segments || (count < c->segments && have_no_gaps(&c->operands[TOTALS], c->job.axis));
    c->segments = count;
    lay_out_totals(c);
    if (*is_done)
        return 0;
    for (enum role role = TOTALS; role <= RUN_KEYS; role++) {
        scand_buffer_destroy(c->operands[role].buffer);
        c->operands[role].buffer = NULL;
    }
    return check_memory(c) != 0 ? EXIT_FAILED : operands_allocate(c);
}
