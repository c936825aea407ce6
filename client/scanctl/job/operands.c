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

static void lay_out_segments(struct computation *c, uint64_t count)
{
    c->operands[TOTALS].layout = layout_vector(c->result, count);
    if (c->options.cut == BY_KEYS && c->job.kind == SCAND_REDUCE && c->totals.format == FORMAT_TEXT)
        c->operands[RUN_KEYS].layout = layout_vector(c->marks.layout.element, count);
}

static void lay_out_totals(struct computation *c)
{
    uint64_t count = layout_count(&c->input.layout);
    switch (c->options.cut) {
    default:
        c->operands[TOTALS].layout = layout_for(c, &c->totals);
        c->operands[TOTALS].layout.extents[c->job.axis] = 1;
        break;
    case BY_LENGTH:
        lay_out_segments(c, divide_up(count, c->options.segment_length));
        break;
    case BY_OFFSETS:
        lay_out_segments(c, layout_count(&c->marks.layout) - 1);
        break;
    case BY_HEADS:
    case BY_KEYS:
        lay_out_segments(c, min_u64(count, RUNS_AT_FIRST));
        break;
    }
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
                    job_options_move(&c->options)
                        ? ""
                        : ". Only a binary vector, "
                          "or the last axis of a C-order array, streams, and not by offsets, heads or keys");
}

void operands_lay_out(struct computation *c)
{
    c->operands[VALUES].layout = c->input.layout;
    c->operands[MARKS].layout = c->marks.layout;
    if (c->scanned.name)
        c->operands[SCANNED].layout = layout_for(c, &c->scanned);
    if (c->totals.name)
        lay_out_totals(c);
}

struct layout operands_totals_layout(const struct computation *c)
{
    const struct layout *layout = &c->operands[TOTALS].layout;
    return c->options.cut == BY_NOTHING ? layout_without_axis(layout, c->job.axis) : *layout;
}

int operands_plan(struct computation *c)
{
    if (!job_options_move(&c->options))
        operands_lay_out(c);
    return check_memory(c);
}

static scand_array array_for_job(struct job_array *operand)
{
    if (!operand->layout.element)
        return (scand_array){0};
    layout_strides(&operand->layout, operand->strides);
    return (scand_array){.buffer = operand->buffer,
                         .strides = layout_is_row_major(&operand->layout) ? NULL : operand->strides,
                         .type = operand->layout.element->type};
}

static void give_to_job(struct computation *c)
{
    scand_job *job = &c->job;
    scand_array *marks[] = {[BY_OFFSETS] = &job->offsets, [BY_HEADS] = &job->heads, [BY_KEYS] = &job->keys};
    job->in = array_for_job(&c->operands[VALUES]);
    job->out = array_for_job(&c->operands[job->kind == SCAND_SCAN ? SCANNED : TOTALS]);
    job->run_keys = array_for_job(&c->operands[RUN_KEYS]);
    if (job->kind == SCAND_SCAN)
        job->totals = array_for_job(&c->operands[TOTALS]);
    if (c->marks.name)
        *marks[c->options.cut] = array_for_job(&c->operands[MARKS]);
    if (c->options.cut == BY_OFFSETS)
        job->segment_count = layout_count(&c->marks.layout) - 1;
    if (computation_counts_runs(c))
        job->segment_count = layout_count(&c->operands[TOTALS].layout);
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

int operands_fit_runs(struct computation *c, uint64_t count)
{
    lay_out_segments(c, count);
    if (count <= c->job.segment_count)
        return 0;
    for (enum role role = TOTALS; role <= RUN_KEYS; role++) {
        scand_buffer_destroy(c->operands[role].buffer);
        c->operands[role].buffer = NULL;
    }
    return check_memory(c) != 0 ? EXIT_FAILED : operands_allocate(c);
}
