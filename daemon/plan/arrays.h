/* All the arrays of a scan or a reduce: their shapes, and that they can be read and written at once. */
#ifndef SCAND_ARRAYS_H
#define SCAND_ARRAYS_H

#include "common/job/view.h"
#include "daemon/plan/plan.h"

struct element {
    uint32_t size, alignment;
};

static inline struct element element_of(uint32_t type)
{
    return (struct element){type_info(type)->size, type_info(type)->alignment};
}

/* Checks that elements of that shape at `array` are aligned and inside its buffer. An absent array passes,
 * and its view has no buffer. */
int view_make(const char *name, const struct request_array *array, const struct shape *shape,
              struct element element, struct view *view, scand_error *err);

/* By what they are to an engine, so a reduce's `out` is OPERAND_TOTALS. */
struct arrays {
    struct shape shape; /* the input's */
    uint32_t axis;
    uint64_t count, line_count;
    uint64_t totals_per_line; /* by heads or keys, how many there is room for */
    struct view views[OPERAND_LIMIT];
};

struct shape request_shape(const struct request *request);

/* The request must have passed fields_check_fold. */
int arrays_make(const struct request *request, const struct job_types *types, struct arrays *arrays,
                scand_error *err);

#endif
