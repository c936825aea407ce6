/* The arrays that a job may have, one row for each role. Checking, overlap, footprints, staging, encoding and
 * decoding all go by this table, so a new operand is a field of scand_job and of the schema, and a row. */
#ifndef SCAND_ROLES_H
#define SCAND_ROLES_H

#include <stdbool.h>

#include "scand.h"

enum shape_rule {
    EACH_ELEMENT, /* the job's extents */
    EACH_TOTAL,   /* the same, but along the axis one for each segment */
    EACH_RESULT,  /* EACH_TOTAL in a reduce, and otherwise EACH_ELEMENT */
    EACH_BOUND,   /* segment_count + 1 */
    EACH_CARRY,   /* carry_count */
    JUST_ONE,
};

enum type_rule {
    AS_INPUT,
    AS_OUTPUT,
    AS_KEYS,
    ANY_NUMBER, /* of the type that the array names */
    AN_INDEX,   /* likewise, but an integer of 32 or 64 bits */
    A_CARRY,    /* the array's type is ignored */
};

/* The kinds of job that take an array. FOR_PIECES: even one that is done in pieces, which carries join. */
enum {
    FOR_SCAN = 1 << SCAND_SCAN,
    FOR_FOLDS = FOR_SCAN | 1 << SCAND_REDUCE,
    FOR_PIECES = 1 << 15,
    FOR_ALL = FOR_FOLDS | 1 << SCAND_COPY | FOR_PIECES,
};

enum {
    IS_READ = 0,
    IS_WRITTEN = 1 << 0,
    IS_REQUIRED = 1 << 1,
    CUTS_LINES = 1 << 2,
    JOINS_JOBS = 1 << 3,
};

/* X(role, field of scand_job, field on the wire, shape, type, kinds, traits). Those that are read come first.
 */
/* clang-format off */
#define JOB_ROLES(X)                                                                                          \
    X(IN,        in,        input,     EACH_ELEMENT, AS_INPUT,   FOR_ALL,                IS_READ | IS_REQUIRED)    \
    X(OFFSETS,   offsets,   offsets,   EACH_BOUND,   AN_INDEX,   FOR_FOLDS,              IS_READ | CUTS_LINES)     \
    X(HEADS,     heads,     heads,     EACH_ELEMENT, ANY_NUMBER, FOR_FOLDS,              IS_READ | CUTS_LINES)     \
    X(KEYS,      keys,      keys,      EACH_ELEMENT, ANY_NUMBER, FOR_FOLDS,              IS_READ | CUTS_LINES)     \
    X(CARRIES,   carries,   carries,   EACH_CARRY,   A_CARRY,    FOR_FOLDS | FOR_PIECES, IS_READ | JOINS_JOBS)     \
    X(OUT,       out,       output,    EACH_RESULT,  AS_OUTPUT,  FOR_ALL,                IS_WRITTEN | IS_REQUIRED) \
    X(TOTALS,    totals,    totals,    EACH_TOTAL,   AS_OUTPUT,  FOR_SCAN | FOR_PIECES,  IS_WRITTEN)               \
    X(RUN_KEYS,  run_keys,  run_keys,  EACH_TOTAL,   AS_KEYS,    FOR_FOLDS,              IS_WRITTEN)               \
    X(CARRY_OUT, carry_out, carry_out, JUST_ONE,     A_CARRY,    FOR_FOLDS | FOR_PIECES, IS_WRITTEN | JOINS_JOBS)
/* clang-format on */

#define ROLE_ENUMERATOR(role, ...) ROLE_##role,
enum job_role { JOB_ROLES(ROLE_ENUMERATOR) ROLE_COUNT };

#define ROLE_RULES(role, field, wire, ...) {#field, #field ".type", offsetof(scand_job, field), __VA_ARGS__},
static const struct role_rules {
    const char *name, *type_name; /* for messages */
    size_t offset;                /* in scand_job */
    enum shape_rule shape;
    enum type_rule type;
    unsigned kinds, traits;
} role_rules[ROLE_COUNT] = {JOB_ROLES(ROLE_RULES)};

static inline bool role_is_written(enum job_role role)
{
    return role_rules[role].traits & IS_WRITTEN;
}

/* Like strchr, it leaves to the caller whether the job may be changed. */
static inline scand_array *job_array(const scand_job *job, enum job_role role)
{
    return (scand_array *)(void *)((char *)job + role_rules[role].offset);
}

#endif
