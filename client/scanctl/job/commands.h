/* The commands scan, reduce, select, take and repeat, which share one table of options. */
#ifndef SCANCTL_JOB_COMMANDS_H
#define SCANCTL_JOB_COMMANDS_H

#include "client/scanctl/support/subcommand.h"

/* In the order of the help. */
enum option {
    MASK,
    MASK_TYPE,
    INDEX,
    INDEX_TYPE,
    OP,
    OP_FILE,
    POSITIONS,
    FILL,
    INIT,
    INITS,
    EXCLUSIVE,
    REVERSE,
    SKIP_NAN,
    EXACT,
    ACC_TYPE,
    TYPE,
    FORMAT,
    AXIS,
    COLUMN, /* from here to ENCODING, they are for tables */
    TEST_COLUMN,
    SEPARATOR,
    DECIMAL,
    UNIT,
    MISSING,
    HEADER,
    FOOTER,
    RAGGED,
    ENCODING,
    OUTPUT,
    OUT_FORMAT,
    OUT_TYPE,
    APPEND,
    VERBATIM,
    TOTALS,
    SEGMENT_LENGTH,
    OFFSETS,
    HEADS,
    KEYS,
    KEY_COLUMN,
    GROUPS,
    GROUP_COLUMN,
    SEGMENTS_TYPE,
    IGNORE_CASE,
    ENGINE,
    SOCKET,
    VERBOSE,
    OPTION_LIMIT
};

_Static_assert((int)OPTION_LIMIT <= OPTIONS_MAX, "the parser notes which options were given");

extern const struct option_spec job_option_specs[OPTION_LIMIT + 1];

#endif
