/* One file being compiled: its text, the memory and work spent on it, and the way out. The first error jumps
 * to `escape`; all memory belongs to the source, so nothing on the way needs to clean up. */
#ifndef SCAND_OPERATOR_SOURCE_H
#define SCAND_OPERATOR_SOURCE_H

#include <setjmp.h>

#include "scand.h"

struct source {
    const char *file_name;
    const char *text, *end;
    const char *reached; /* where a limit that no one token breaks is reported */
    uint64_t hash_seed;  /* unknown to the client, which therefore cannot make our tables collide */
    uint64_t steps;
    struct source_chunk *chunks;
    scand_error error;
    jmp_buf escape;
};

_Noreturn void source_fail(struct source *source, int code, const char *at, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
_Noreturn void source_fail_for_memory(struct source *source);

/* Counts work that the size of the text does not bound, in steps of some tens of nanoseconds. */
void source_spend(struct source *source, uint64_t steps);

/* Zeros that last until source_release. They count as work. */
void *source_allocate(struct source *source, size_t count, size_t size);
void *source_copy(struct source *source, const void *items, size_t count, size_t size);
void source_release(struct source *source);

static inline uint64_t hash_mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15;
    return hash ^ hash >> 32;
}

#endif
