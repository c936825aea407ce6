/* One run of scanctl scan, reduce, select, take or repeat. compute.c takes it through its steps; sources.c
 * reads its files; operands.c decides the shapes of the job's arrays, and gives them memory, unless stream.c
 * passes them through in chunks; groups.c numbers keys in any order, and inits.c and inits_text.c read
 * --inits; missing.c and overflow.c keep the integers of a text exact. move.c has the steps of the last three
 * commands, and choice.c checks their marks. A step returns 0, or an exit status once it has said why. */
#ifndef SCANCTL_COMPUTATION_H
#define SCANCTL_COMPUTATION_H

#include "client/scanctl/io/input.h"
#include "client/scanctl/io/output.h"
#include "client/scanctl/io/sink.h"
#include "client/scanctl/job/job_options.h"
#include "client/scanctl/job/operator_file.h"
#include "client/scanctl/launch/launch.h"
#include "client/scanctl/support/report.h"

/* The job's arrays. MARKS are offsets, heads, keys, a mask, an index, or what an operator's keep tests, and
 * GROUPS the numbers of such keys. SCANNED are a move's results too, and TOTALS a reduce's. A move gathers
 * its results by POSITIONS. */
enum role { VALUES, MARKS, GROUPS, INITS, SCANNED, POSITIONS, TOTALS, RUN_KEYS, ROLE_LIMIT };

struct job_array {
    struct layout layout; /* with no element if the job does without; a line's one total has an extent of 1 */
    bool is_by_key;       /* it lies as layout_with_axis_first has it, as text has a line for each key */
    scand_buffer *buffer;
    int64_t strides[SCAND_MAX_RANK];
};

/* Where a text of inits has its keys and its values. */
struct inits_columns {
    struct table_options options;
    char numbers[KEY_COLUMNS_MAX + CHOSEN_COLUMNS_MAX]
                [sizeof "#18446744073709551615"]; /* for those to point at */
};

struct computation {
    struct job_options options;
    struct operator_file user; /* all zeros with a built-in operator */
    struct input input, marks, inits;
    struct inits_columns inits_columns;
    struct output scanned, totals;                /* each has a name if it is wanted */
    struct output_sink scanned_sink, totals_sink; /* if the job streams */
    struct membership daemon;
    scand_client *client; /* owns the buffers and the job's operator */
    struct job_array operands[ROLE_LIMIT];
    const struct element *accumulator, *result;
    struct element unbounded; /* i64, if a min or max may see only missing values, or an infinite init */
    bool is_widened;          /* the input's integers are read as f64, for the sake of the inits */
    bool may_overflow;        /* then the job runs twice */
    scand_job job;
    scand_result outcome;   /* of a stream, its engine and all its time */
    uint64_t segments;      /* in a line, by heads, keys or groups; until that is known, the room for them */
    uint64_t length, moved; /* of a move's input and result along the axis, without a header */
    char init[ELEMENT_MAX_SIZE];
};

static inline uint64_t computation_line_length(const struct computation *c)
{
    return c->input.layout.rank ? c->input.layout.extents[c->job.axis] : 1;
}

/* Whether there are totals or inits by heads or keys, whose number only the job can tell. */
static inline bool computation_counts_runs(const struct computation *c)
{
    return (c->options.kind == SCAND_REDUCE || c->options.totals || c->options.inits) &&
           (c->options.cut == BY_HEADS || c->options.cut == BY_KEYS);
}

/* Whether heads or keys may have the input's shape, and so cut each line in its own way. */
static inline bool computation_allows_own_cuts(const struct computation *c)
{
    return c->options.cut != BY_GROUPS && !computation_counts_runs(c);
}

/* The keys at the end of MARKS that are not the input's, but those of --inits. */
static inline uint64_t computation_init_keys(const struct computation *c)
{
    return c->options.cut == BY_GROUPS ? c->inits.table.rows : 0;
}

/* Whether the input has that type only because of what its text holds, and no type was named. */
static inline bool computation_chose(const struct computation *c, uint32_t type)
{
    const struct job_types *named = &c->options.types;
    return c->input.format == FORMAT_TEXT && !c->user.op && !named->in && !named->acc && !named->out &&
           c->input.layout.element->type == type;
}

static inline struct ndarray operand_array(const struct job_array *operand)
{
    return (struct ndarray){operand->layout, operand->buffer ? scand_buffer_data(operand->buffer) : NULL};
}

static inline int file_failed(const char *name, const scand_error *err)
{
    return complain(EXIT_FAILED, "%s: %s", name, err->message);
}

int input_failed(const struct input *input, const scand_error *err);

int sources_open_input(struct computation *c);

/* For any of the job's files. */
int sources_learn_length(struct input *input);

/* These two need the whole input, so they are not for a stream. The first learns its length, and opens the
 * marks. */
int sources_measure(struct computation *c);
int sources_read(struct computation *c);

/* Warns of totals among the data, of keys that differ only in case, of a key that starts several runs, and of
 * groups in an order that their file does not show. */
int sources_warn(struct computation *c);

/* These two may change the layout that an input will be read in. */
int shape_choose_axis(const struct job_options *options, struct input *input, uint32_t *axis);

/* Makes offsets or an index a vector of integers that a job takes. `what` names them. */
int shape_fit_integers(struct input *marks, const char *what);

/* Compares shapes without their extents of 1, which text cannot show and which do not change the order. */
bool shapes_match(const struct layout *a, const struct layout *b);

/* Call it after shape_choose_axis. Heads and keys then have the input's extents, or are one vector for all
 * lines. */
int shape_fit_marks(struct computation *c);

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

/* Once a table is written, and before it is committed: refuses to change the input's own formulas. */
int overwrite_check_formulas(const struct computation *c);

/* Once the sources and the keys of --inits are read: fills GROUPS, and sets `segments`. */
int groups_number(struct computation *c);

/* Once the job has its arrays: stores each group's key in RUN_KEYS, if those are wanted. */
int groups_list_keys(struct computation *c);

/* Opens --inits. If it is text, finds the columns that have `width` numbers for each segment. */
int inits_text_open(struct computation *c, struct text_options options, uint64_t width);

/* Call these after describe_job, after sources_read, and after groups_number. The first may change the job's
 * types, if none was named. */
int inits_open(struct computation *c);
int inits_read_keys(struct computation *c);
int inits_read(struct computation *c);

void operands_lay_out(struct computation *c);

/* The input's shape, with an element of that type for each segment. */
struct layout operands_for_each_segment(const struct computation *c, const struct element *element);

/* As they are written: without the axis that a line's one total does not need. */
struct layout operands_totals_layout(const struct computation *c);

/* Lays them out, and refuses a job that is too large for the machine. Needs no daemon. */
int operands_plan(struct computation *c);

/* Gives buffers to the input and the marks, unless they have them. */
int operands_allocate_sources(struct computation *c);

/* Gives a buffer to that array, which is laid out, unless it has one. */
int operands_allocate_one(struct computation *c, enum role role);

/* Gives buffers to a move's result and positions, which are laid out, unless they are too large. */
int operands_allocate_moved(struct computation *c);

/* Gives buffers to the rest, and the job its arrays. */
int operands_allocate(struct computation *c);

/* Makes the totals and their keys `count` long. Unless the job `is_done`, they have new buffers, and it must
 * run again. */
int operands_fit_runs(struct computation *c, uint64_t count, bool *is_done);

/* What the job reads and writes. */
double operands_bytes(const struct computation *c);

/* Sets `unbounded`, and returns it, for a min or a max of integers with no type named. Otherwise NULL. */
const struct element *missing_unbounded(struct computation *c);

/* Once the input is read: makes the job pass over the missing values among integers. */
int missing_fill(struct computation *c);

/* Before the results get their buffers: sets `may_overflow`, and refuses integers that would be rounded. */
int overflow_predict(struct computation *c);

/* After the job: refuses a result that has wrapped or been rounded in a type that nobody named. */
int overflow_check(struct computation *c);

#endif
