/* A job as either end checks it: a scand_job or a wire Job, with its buffers looked up and nothing else
 * checked. It points into the one that it was made from. */
#ifndef SCAND_REQUEST_H
#define SCAND_REQUEST_H

#include "common/fold/types.h"
#include "common/job/roles.h"

/* X(type, name) for the numbers that have one name and meaning in scand_job, on the wire and here. */
#define JOB_NUMBERS(X)          \
    X(uint32_t, kind)           \
    X(uint32_t, flags)          \
    X(uint32_t, acc_type)       \
    X(uint32_t, engine)         \
    X(uint32_t, axis)           \
    X(uint32_t, init_type)      \
    X(uint32_t, carry_count)    \
    X(uint64_t, first_index)    \
    X(uint64_t, segment_length) \
    X(uint64_t, segment_count)  \
    X(uint64_t, in_length)      \
    X(uint64_t, out_length)     \
    X(uint64_t, record_size)    \
    X(uint64_t, room)           \
    X(uint64_t, others_room)

struct request_array {
    void *buffer; /* that end's own struct, or ADDRESS_SPACE; NULL if the array is absent */
    uint64_t buffer_size, offset;
    uint32_t type;
    bool is_staged;      /* the daemon will see a copy, so this need not be aligned */
    size_t stride_count; /* 0: packed */
    const int64_t *strides;
};

struct request_field {
    struct request_array array, index;
    uint64_t length;
};

/* For whoever makes a request to keep its fields in. It need not be cleared. */
struct request_fields {
    struct request_field lists[SIDE_COUNT][SCAND_MAX_FIELDS];
};

/* The buffer of an array whose offset is an address. */
#define ADDRESS_SPACE ((void *)UINTPTR_MAX)

#define NUMBER_MEMBER(type, name) type name;
#define ARRAY_MEMBER(role, field, ...) struct request_array field;
struct request {
    JOB_NUMBERS(NUMBER_MEMBER)
    uint32_t op;
    const scand_op *user_op; /* NULL: `op` is the number of a built-in one */
    size_t rank;
    const uint64_t *extents;

    bool has_init;
    const void *init;
    size_t init_size;

    uint32_t field_counts[SIDE_COUNT];   /* up to SCAND_MAX_FIELDS */
    const struct request_fields *fields; /* NULL only if both are 0 */

    union {
        struct request_array arrays[ROLE_COUNT];
        struct {
            JOB_ROLES(ARRAY_MEMBER)
        };
    };
};

static inline const scand_op *request_op(const struct request *request)
{
    return request->user_op ? request->user_op : op_numbered(request->op);
}

/* Of a role's list; 0 if it has just its named array, or none. */
static inline uint32_t request_field_count(const struct request *request, enum job_role role)
{
    return role_side(role) < SIDE_COUNT ? request->field_counts[role_side(role)] : 0;
}

static inline const struct request_array *request_operand(const struct request *request, enum job_role role,
                                                          uint32_t field)
{
    if (!request_field_count(request, role))
        return &request->arrays[role];
    const struct request_field *member = &request->fields->lists[role_side(role)][field];
    return role_is_index(role) ? &member->index : &member->array;
}

/* For an array of ROLE_IN or ROLE_OUT that has an index. */
static inline uint64_t request_length(const struct request *request, enum job_role role, uint32_t field)
{
    if (request_field_count(request, role))
        return request->fields->lists[role_side(role)][field].length;
    return role == ROLE_IN ? request->in_length : request->out_length;
}

/* Whether it has an input or an output, in either form. */
static inline bool request_has(const struct request *request, enum job_role role)
{
    return request_operand(request, role, 0)->buffer;
}

static inline bool request_folds(const struct request *request)
{
    return request->kind <= SCAND_REDUCE;
}

static inline bool request_has_totals(const struct request *request)
{
    return request->kind == SCAND_REDUCE || request->totals.buffer;
}

/* Whether its segments must be numbered, to find their places in an array. */
static inline bool request_numbers_segments(const struct request *request)
{
    return request_has_totals(request) || request->inits.buffer;
}

#endif
