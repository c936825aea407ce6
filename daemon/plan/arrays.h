/* All the arrays of a scan or a reduce: their shapes, and that they can be read and written at once. */
#ifndef SCAND_ARRAYS_H
#define SCAND_ARRAYS_H

#include "daemon/plan/view.h"

/* By what they are to an engine, so a reduce's `out` is ARRAY_TOTALS. Inputs come first. */
enum array {
    ARRAY_IN,
    ARRAY_MARKS,
    ARRAY_CARRIES,
    ARRAY_OUT,
    ARRAY_TOTALS,
    ARRAY_RUN_KEYS,
    ARRAY_CARRY_OUT,
    ARRAY_LIMIT,
};

struct arrays {
    struct shape shape; /* the input's */
    uint32_t axis;
    uint64_t count, line_count;
    uint64_t totals_per_line; /* by heads or keys, how many there is room for */
    struct view views[ARRAY_LIMIT];
};

struct shape request_shape(const struct request *request);

/* The request must have passed fields_check_fold. */
int arrays_make(const struct request *request, const struct job_types *types, struct arrays *arrays,
                scand_error *err);

#endif
