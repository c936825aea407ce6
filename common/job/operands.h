/* A job's operands: a row for each array that it has, with the bytes that the array covers. */
#ifndef SCAND_OPERANDS_H
#define SCAND_OPERANDS_H

#include "common/job/request.h"
#include "common/job/view.h"

/* Of elements, lines or segments. Only a stride of 0 can get here, since no buffer is this large. */
#define JOB_MAX_ELEMENTS ((uint64_t)1 << 40)

/* A user's operator has one for each of SCAND_OP_INPUT, SCAND_OP_ACCUMULATOR and SCAND_OP_OUTPUT. */
struct element_type {
    uint32_t size, alignment;
    uint32_t number; /* its type, if it is just one number; otherwise 0 */
    uint32_t field_count;
    uint8_t field_types[SCAND_MAX_FIELDS]; /* of the first so many */
};

struct operand_row {
    enum job_role role;
    uint32_t field;
    bool is_indexed; /* if so, the view has its `length` along the axis */
    struct view view;
};

struct operand_table {
    struct job_types types; /* zeros with a user's operator, or with records */
    enum job_role cut;      /* of the array that cuts the lines, or ROLE_COUNT */
    struct shape shape;     /* the job's extents */
    uint64_t count, line_count;
    uint64_t totals_per_line; /* by heads or keys, how many there is room for */
    size_t row_count;
    struct operand_row rows[JOB_MAX_ARRAYS]; /* in the order of their roles, and then of their fields */
};

#define FOR_EACH_ROW(row, table) \
    for (const struct operand_row *row = (table)->rows; row < (table)->rows + (table)->row_count; row++)

/* The view of an array that the job has; of the first, if there is one for each field. */
static inline const struct view *operands_view(const struct operand_table *table, enum job_role role)
{
    const struct operand_row *row = table->rows;
    while (row->role != role)
        row++;
    return &row->view;
}

/* Whether a line may have other than one segment. */
static inline bool operands_are_cut(const struct operand_table *table)
{
    return table->cut < ROLE_COUNT || table->totals_per_line != 1;
}

/* How many elements an array of that role has along the axis, or picks there by its index. */
uint64_t operands_extent(const struct request *request, const struct operand_table *table,
                         enum job_role role);

/* For the array of that name. */
int check_index_type(const char *name, uint32_t type, scand_error *err);

/* The second half of request_validate, for a table that has its types and its cut. */
int operands_make(const struct request *request, const struct element_type *user_types,
                  struct operand_table *table, scand_error *err);

#endif
