/* One run of scanctl scan, reduce, select, take or repeat. compute.c takes it through its steps; sources.c
 * reads its files; operands.c decides the shapes of the job's arrays, and gives them memory, unless stream.c
 * passes them through in chunks; missing.c and overflow.c keep the integers of a text exact. move.c has the
 * steps of the last three commands, and choice.c checks their marks. A step returns 0, or an exit status once
 * it has said why. */
#ifndef SCANCTL_COMPUTATION_H
#define SCANCTL_COMPUTATION_H

#include "client/scanctl/io/input.h"
#include "client/scanctl/io/output.h"
#include "client/scanctl/io/sink.h"
#include "client/scanctl/job/job_options.h"
#include "client/scanctl/job/operator_file.h"
#include "client/scanctl/launch/private_daemon.h"
#include "client/scanctl/support/report.h"

/* The job's arrays. MARKS are offsets, heads, keys, a mask, an index, or what an operator's keep tests.
 * SCANNED are a move's results too, and TOTALS a reduce's. A move gathers its results by POSITIONS. */
enum role { VALUES, MARKS, SCANNED, POSITIONS, TOTALS, RUN_KEYS, ROLE_LIMIT };

struct job_array {
    struct layout layout; /* with no element if the job does without; a line's one total has an extent of 1 */
    scand_buffer *buffer;
    int64_t strides[SCAND_MAX_RANK];
};

struct computation {
    struct job_options options;
    struct operator_file user; /* all zeros with a built-in operator */
    struct input input, marks;
    struct output scanned, totals;                /* each has a name if it is wanted */
    struct output_sink scanned_sink, totals_sink; /* if the job streams */
    struct membership daemon;
    scand_client *client; /* owns the buffers and the job's operator */
    struct job_array operands[ROLE_LIMIT];
    const struct element *result;
    struct element unbounded; /* the result's, if a min or max may see only missing values */
    bool may_overflow;        /* then the job runs twice */
    scand_job job;
    scand_result outcome;   /* of a stream, its engine and all its time */
    uint64_t length, moved; /* of a move's input and result along the axis, without a header */
    char init[ELEMENT_MAX_SIZE];
};

/* Whether there are totals by heads or keys, whose number only the job can tell. */
static inline bool computation_counts_runs(const struct computation *c)
{
    return c->totals.name && (c->options.cut == BY_HEADS || c->options.cut == BY_KEYS);
}

/* Whether the input is i64 only because its text holds integers, and no type was named. */
static inline bool computation_chose_i64(const struct computation *c)
{
    const struct job_types *named = &c->options.types;
    return c->input.format == FORMAT_TEXT && !c->user.op && !named->in && !named->acc && !named->out &&
           c->input.layout.element->type == SCAND_I64;
}

static inline struct ndarray operand_array(const struct job_array *operand)
{
    return (struct ndarray){operand->layout, operand->buffer ? scand_buffer_data(operand->buffer) : NULL};
}

static inline int file_failed(const char *name, const scand_error *err)
{
    return complain(EXIT_FAILED, "%s: %s", name, err->message);
}

int sources_open_input(struct computation *c);

/* These two need the whole input, so they are not for a stream. The first learns its length, and opens the
 * marks. */
int sources_measure(struct computation *c);
int sources_read(struct computation *c);

/* Warns of totals among the data, of keys that differ only in case, and of a key that starts several runs. */
int sources_warn(struct computation *c);

/* These two may change the layout that an input will be read in. */
int shape_choose_axis(const struct job_options *options, struct input *input, uint32_t *axis);

/* Makes offsets or an index a vector of integers that a job takes. `what` names them. */
int shape_fit_integers(struct input *marks, const char *what);

/* Compares shapes without their extents of 1, which text cannot show and which do not change the order. */
bool shapes_match(const struct layout *a, const struct layout *b);

/* Call it after shape_choose_axis. Heads and keys then have the input's extents. */
int shape_fit_marks(const struct job_options *options, const struct input *input, struct input *marks);

/* Call it after shape_choose_axis, in place of shape_fit_marks. Sets `length`. */
int choice_fit(struct computation *c);

/* Once they are read: refuses a bad index or bad offsets, and otherwise sets `moved` from them. */
int choice_check(struct computation *c);

/* Makes the job, in place of describe_job. */
int move_describe(struct computation *c);

/* Once the sources are read: learns the result's size, gives it a buffer, and runs the jobs that fill it. */
int move_run(struct computation *c);

/* Once the outputs are open: refuses one that would destroy more than the job's input. */
int overwrite_check(struct computation *c);

void operands_lay_out(struct computation *c);

/* As they are written: without the axis that a line's one total does not need. */
struct layout operands_totals_layout(const struct computation *c);

/* Lays them out, and refuses a job that is too large for the machine. Needs no daemon. */
int operands_plan(struct computation *c);

/* Gives buffers to the input and the marks, unless they have them. */
int operands_allocate_sources(struct computation *c);

/* Gives buffers to a move's result and positions, which are laid out, unless they are too large. */
int operands_allocate_moved(struct computation *c);

/* Gives buffers to the rest, and the job its arrays. */
int operands_allocate(struct computation *c);

/* Makes the totals and their keys `count` long. If they had less room, they get new buffers. */
int operands_fit_runs(struct computation *c, uint64_t count);

/* What the job reads and writes. */
double operands_bytes(const struct computation *c);

/* Once the input is read: makes the job pass over the missing values among integers. */
int missing_fill(struct computation *c);

/* Before the results get their buffers: sets `may_overflow`. */
int overflow_predict(struct computation *c);

/* After the job: refuses a result that has wrapped in a type that nobody named. */
int overflow_check(struct computation *c);

#endif
