/* The arrays that a job may have, one row for each role. Checking, overlap, footprints, staging, encoding and
 * decoding all go by this table, so a new operand is a field of scand_job and of the schema, and a row. */
#ifndef SCAND_ROLES_H
#define SCAND_ROLES_H

#include <stdbool.h>

#include "scand.h"

enum shape_rule {
    EACH_ELEMENT, /* the job's extents */
    EACH_TOTAL,   /* the same, but along the axis one for each segment */
    EACH_SOURCE,  /* EACH_TOTAL in a repeat, and otherwise EACH_ELEMENT */
    EACH_RESULT,  /* EACH_TOTAL in a reduce, EACH_KEPT in a select, and otherwise EACH_ELEMENT */
    EACH_PLACE,   /* the extent along the axis. From here on they are 1-D in any job */
    EACH_RUN,     /* segment_count */
    EACH_KEPT,    /* room */
    EACH_OTHER,   /* others_room */
    EACH_BOUND,   /* segment_count + 1 */
    EACH_CARRY,   /* carry_count */
    JUST_ONE,
};

enum type_rule {
    AS_INPUT,
    AS_OUTPUT,
    AS_KEYS,
    AN_INIT,    /* a user's accumulator, or else as the next */
    ANY_NUMBER, /* of the type that the array names */
    AN_INTEGER, /* likewise, but no float */
    AN_INDEX,   /* likewise, but of 32 or 64 bits */
    A_CARRY,    /* the array's type is ignored */
};

/* The kinds of job that take an array. FOR_PIECES: even one that is done in pieces, which carries join. */
enum {
    FOR_SCAN = 1 << SCAND_SCAN,
    FOR_FOLDS = FOR_SCAN | 1 << SCAND_REDUCE,
    FOR_SELECT = 1 << SCAND_SELECT,
    FOR_REPEAT = 1 << SCAND_REPEAT,
    FOR_GROUP = 1 << SCAND_GROUP,
    FOR_ALL = FOR_FOLDS | 1 << SCAND_COPY | FOR_SELECT | FOR_REPEAT, /* that have elements */
    FOR_PIECES = 1 << 15,
};

enum {
    IS_READ = 0,
    IS_WRITTEN = 1 << 0,
    CUTS_LINES = 1 << 1,
    JOINS_JOBS = 1 << 2,
    INDEXES = 1 << 3, /* the role before it. It has that one's extent along the axis, and no other */
};

/* X(role, field of scand_job, field on the wire, shape, type, kinds, traits). */
/* clang-format off */
#define JOB_ROLES(X)                                                                                                          \
    X(IN,            in,            input,         EACH_SOURCE,  AS_INPUT,   FOR_ALL | FOR_PIECES,   IS_READ)                 \
    X(IN_INDEX,      in_index,      input_index,   EACH_SOURCE,  AN_INDEX,   FOR_ALL,                IS_READ | INDEXES)       \
    X(OFFSETS,       offsets,       offsets,       EACH_BOUND,   AN_INDEX,   FOR_FOLDS | FOR_REPEAT, IS_READ | CUTS_LINES)    \
    X(HEADS,         heads,         heads,         EACH_ELEMENT, ANY_NUMBER, FOR_FOLDS,              IS_READ | CUTS_LINES)    \
    X(KEYS,          keys,          keys,          EACH_ELEMENT, ANY_NUMBER, FOR_FOLDS,              IS_READ | CUTS_LINES)    \
    X(GROUPS,        groups,        groups,        EACH_PLACE,   AN_INTEGER, FOR_FOLDS | FOR_GROUP,  IS_READ | CUTS_LINES)    \
    X(MASK,          mask,          mask,          EACH_ELEMENT, ANY_NUMBER, FOR_SELECT,             IS_READ)                 \
    X(INITS,         inits,         inits,         EACH_TOTAL,   AN_INIT,    FOR_FOLDS,              IS_READ)                 \
    X(CARRIES,       carries,       carries,       EACH_CARRY,   A_CARRY,    FOR_FOLDS | FOR_PIECES, IS_READ | JOINS_JOBS)    \
    X(OUT,           out,           output,        EACH_RESULT,  AS_OUTPUT,  FOR_ALL | FOR_PIECES,   IS_WRITTEN)              \
    X(OUT_INDEX,     out_index,     output_index,  EACH_RESULT,  AN_INDEX,   FOR_ALL,                IS_READ | INDEXES)       \
    X(TOTALS,        totals,        totals,        EACH_TOTAL,   AS_OUTPUT,  FOR_SCAN | FOR_PIECES,  IS_WRITTEN)              \
    X(RUN_KEYS,      run_keys,      run_keys,      EACH_RUN,     AS_KEYS,    FOR_FOLDS,              IS_WRITTEN)              \
    X(OTHERS,        others,        others,        EACH_OTHER,   AS_OUTPUT,  FOR_SELECT,             IS_WRITTEN)              \
    X(POSITIONS,     positions,     positions,     EACH_KEPT,    AN_INDEX,   FOR_SELECT,             IS_WRITTEN)              \
    X(KEPT_COUNT,    kept_count,    kept_count,    JUST_ONE,     AN_INDEX,   FOR_SELECT,             IS_WRITTEN)              \
    X(ORDER,         order,         order,         EACH_PLACE,   AN_INDEX,   FOR_GROUP,              IS_WRITTEN)              \
    X(GROUP_OFFSETS, group_offsets, group_offsets, EACH_BOUND,   AN_INDEX,   FOR_GROUP,              IS_WRITTEN)              \
    X(CARRY_OUT,     carry_out,     carry_out,     JUST_ONE,     A_CARRY,    FOR_FOLDS | FOR_PIECES, IS_WRITTEN | JOINS_JOBS)
/* clang-format on */

#define ROLE_ENUMERATOR(role, ...) ROLE_##role,
enum job_role { JOB_ROLES(ROLE_ENUMERATOR) ROLE_COUNT };

#define ROLE_RULES(role, field, wire, ...) {#field, offsetof(scand_job, field), __VA_ARGS__},
static const struct role_rules {
    const char *name; /* for messages */
    size_t offset;    /* in scand_job */
    enum shape_rule shape;
    enum type_rule type;
    unsigned kinds, traits;
} role_rules[ROLE_COUNT] = {JOB_ROLES(ROLE_RULES)};

static inline bool role_is_written(enum job_role role)
{
    return role_rules[role].traits & IS_WRITTEN;
}

/* ---- Fields. A job's input may be an array for each of them, each with an index of its own, and so may its
 * output. An array is then known by its role and its field's number, which is otherwise 0. ---- */

enum job_side { SIDE_IN, SIDE_OUT, SIDE_COUNT };

enum {
    JOB_MAX_ARRAYS = ROLE_COUNT + SIDE_COUNT * 2 * (SCAND_MAX_FIELDS - 1),
    JOB_MAX_NAMED = JOB_MAX_ARRAYS + SIDE_COUNT * 2, /* until it is checked, it may have `in` and its list */
};

/* SIDE_COUNT for a role that has no fields. */
static inline enum job_side role_side(enum job_role role)
{
    return role <= ROLE_IN_INDEX                        ? SIDE_IN
           : role == ROLE_OUT || role == ROLE_OUT_INDEX ? SIDE_OUT
                                                        : SIDE_COUNT;
}

static inline bool role_is_index(enum job_role role)
{
    return role_rules[role].traits & INDEXES;
}

/* As in "in_fields[2].index". That of a named array, unless `has_fields`. */
const char *role_name(enum job_role role, bool has_fields, uint32_t field);

/* The job's named array. Like strchr, it leaves to the caller whether the job may be changed. */
static inline scand_array *job_array(const scand_job *job, enum job_role role)
{
    return (scand_array *)(void *)((char *)job + role_rules[role].offset);
}

/* Of a role's list; 0 if it has just its named array, or none. */
static inline uint32_t job_field_count(const scand_job *job, enum job_role role)
{
    enum job_side side = role_side(role);
    return side == SIDE_IN ? job->in_field_count : side == SIDE_OUT ? job->out_field_count : 0;
}

static inline const scand_field_array *job_fields(const scand_job *job, enum job_side side)
{
    return side == SIDE_IN ? job->in_fields : job->out_fields;
}

/* A field's array if the role has a list, and otherwise the named one. As in job_array, const is cast away.
 */
static inline scand_array *job_operand(const scand_job *job, enum job_role role, uint32_t field)
{
    if (!job_field_count(job, role))
        return job_array(job, role);
    scand_field_array *member = (scand_field_array *)&job_fields(job, role_side(role))[field];
    return role_is_index(role) ? &member->index : &member->array;
}

static inline enum job_role side_role(enum job_side side)
{
    return side == SIDE_IN ? ROLE_IN : ROLE_OUT;
}

/* Whether it is 1-D in a job of any rank. */
static inline bool role_is_vector(enum job_role role)
{
    return role_is_index(role) || role_rules[role].shape >= EACH_PLACE;
}

/* How many entries an array's strides have, in a job of that rank. */
static inline size_t role_rank(enum job_role role, size_t rank)
{
    return role_is_vector(role) ? 1 : rank;
}

/* For a list that is about to be read. */
int check_field_count(enum job_side side, size_t count, scand_error *err);

#endif
