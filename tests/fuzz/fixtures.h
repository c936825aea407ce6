/* What the fuzzed connection owns: buffers and operators, by the names that its jobs use. */
#ifndef SCAND_FUZZ_FIXTURES_H
#define SCAND_FUZZ_FIXTURES_H

#include "daemon/engine/engine.h"

enum {
    BUFFER_INPUT = 1, /* these five hold noise */
    BUFFER_OUTPUT,
    BUFFER_SPARE,
    BUFFER_LARGE,
    BUFFER_EMPTY,
    BUFFER_OFFSETS_32, /* element j is nth_offset(j) */
    BUFFER_OFFSETS_64,
    BUFFER_RUNS, /* runs of equal bytes, many of them zeros */
    BUFFER_GPU,  /* enormous, with no memory behind it */
    BUFFER_LIMIT,
};

enum {
    OPERATOR_RECORDS = 1, /* from a float to three shorts */
    OPERATOR_NO_IDENTITY,
    OPERATOR_KEEP,        /* of a char and an int. It has no combine */
    OPERATOR_MOST_FIELDS, /* of so many chars */
    OPERATOR_TOO_MANY_FIELDS,
    OPERATOR_LIMIT,
};

/* 0, 0, 0, 0, 1, 1, 2, 3, 4, 5, 6, 7, 9 ...: empty segments, then ever longer ones. */
static inline uint64_t nth_offset(uint64_t j)
{
    return j * j / 16;
}

/* Host buffers start out poisoned for AddressSanitizer. */
void fixtures_create(void);

/* What a host buffer holds between jobs, in memory that is never poisoned. */
uint8_t *fixture_original(const struct buffer *buffer);

/* NULL if there is none. */
const scand_op *fixture_operator(uint64_t id);

#endif
