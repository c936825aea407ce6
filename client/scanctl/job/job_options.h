/* The command line of scan and reduce, checked as far as it can be without the input. */
#ifndef SCANCTL_JOB_OPTIONS_H
#define SCANCTL_JOB_OPTIONS_H

#include "client/scanctl/array/array.h"
#include "client/scanctl/support/subcommand.h"
#include "client/scanctl/text/text_options.h"

enum cut_by { BY_NOTHING, BY_LENGTH, BY_OFFSETS, BY_HEADS, BY_KEYS };

/* Strings point into the arguments. What was not given is 0, except that `input` and `output` are "-". */
struct job_options {
    uint32_t kind, flags, engine; /* as in scand_job */
    const scand_op *op;           /* built in; sum if there is an op_file, which overrides it */
    const char *op_file;
    struct job_types types;
    const char *input, *output, *totals, *init, *socket;
    uint32_t format, out_format; /* enum file_format, of the input and of the output */
    bool verbose;

    struct table_options table;
    const char *table_option; /* the name of one of those that was given */

    bool flattens, has_axis; /* --axis all, and --axis K */
    int32_t axis;            /* negative counts from the end */

    enum cut_by cut;
    const char *cut_option; /* its name, such as "--keys" */
    uint64_t segment_length;
    const char *marks; /* the file of offsets, heads or keys */
    uint32_t marks_type;
    struct key_spelling spelling;
};

extern const struct option_spec job_option_specs[];

/* Returns 0, or EXIT_USAGE once the reason is on standard error. */
int job_options_parse(struct arguments *arguments, struct job_options *options);

#endif
