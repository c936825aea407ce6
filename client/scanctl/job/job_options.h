/* The command line of scan, reduce, select, take and repeat, checked as far as it can be without the input.
 */
#ifndef SCANCTL_JOB_OPTIONS_H
#define SCANCTL_JOB_OPTIONS_H

#include "client/scanctl/array/array.h"
#include "client/scanctl/support/subcommand.h"
#include "client/scanctl/text/text_options.h"

/* What cuts the input into segments, or chooses among its elements. */
enum cut_by { BY_NOTHING, BY_LENGTH, BY_OFFSETS, BY_HEADS, BY_KEYS, BY_GROUPS, BY_MASK, BY_INDEX };

/* Strings point into the arguments. What was not given is 0, except that `input` and `output` are "-".
 * The positions of a mask need no input. */
struct job_options {
    const char *command;
    uint32_t kind, flags, engine; /* as in scand_job; a take is a copy */
    const scand_op *op;           /* built in; sum if there is an op_file, which overrides it */
    const char *op_file;
    struct job_types types;
    const char *input, *output, *totals, *init, *inits, *socket;
    uint32_t format, out_format; /* enum file_format, of the input and of the output */
    bool verbose, wants_positions;

    struct table_options table;
    const char *table_option;  /* the name of one of those that was given */
    const char *number_option; /* and of one that says how to read numbers */

    bool flattens, has_axis; /* --axis all, and --axis K */
    int32_t axis;            /* negative counts from the end */

    enum cut_by cut;
    const char *cut_option; /* its name, such as "--keys" */
    uint64_t segment_length;
    const char *marks; /* the file of offsets, heads, keys, groups, the mask or the index */
    uint32_t marks_type;
    const char *marks_type_option;
    struct key_spelling spelling;
};

/* Whether elements only move, and nothing is folded. */
static inline bool job_options_move(const struct job_options *options)
{
    return options->kind != SCAND_SCAN && options->kind != SCAND_REDUCE;
}

/* Returns 0, or EXIT_USAGE once the reason is on standard error. */
int job_options_parse(struct arguments *arguments, struct job_options *options);

#endif
