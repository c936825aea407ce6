/* What both libraries know of a caller's scand_job and scand_result. */
#ifndef SCAND_COMMON_JOB_H
#define SCAND_COMMON_JOB_H

#include <stdbool.h>

#include "scand.h"

/* In an array's `reserved`: it has no buffer, and its offset is an address. Without such a mark, an array
 * whose buffer was forgotten would be a wild pointer instead of an error. */
enum { ARRAY_AT_ADDRESS = 1 };

/* Flags with which libscand runs a float sum in chunks, and gets the bits of a single job. A job that
 * suspends leaves in its carry the line's start and the sum since then, apart. One that resumes has just that
 * carry, which is not its carry_out, and no init. Each chunk but the last has a multiple of CHUNK_GRAIN_BYTES
 * in the wider of its two vectors, which is a whole number of either engine's largest pieces. */
enum { JOB_RESUMES = 1 << 16, JOB_SUSPENDS = 1 << 17, CHUNK_GRAIN_BYTES = 13 << 17 };

/* The CPU engine gives a plain job a thread for each so many bytes of its wider vector. */
enum { JOB_BYTES_PER_THREAD = 512 << 10 };

#define JOB_MAX_GROUPS ((uint64_t)1 << 31)

/* One thread folds a job's carries, while the others wait. */
enum { JOB_MAX_CARRIES = 1 << 16 };

static inline bool array_is_at_address(const scand_array *array)
{
    return !array->buffer && array->reserved == ARRAY_AT_ADDRESS;
}

static inline void *pointer_to(uint64_t address)
{
    return (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr) */
}

static inline bool array_is_given(const scand_array *array)
{
    return array->buffer || array_is_at_address(array);
}

static inline const char *job_kind_name(uint32_t kind)
{
    static const char *const names[] = {"scan", "reduce", "copy", "select", "repeat", "group job"};
    return names[kind];
}

/* `size` is that of a caller's scand_job or scand_result, and `name` stands for it in the message. */
int check_struct_size(const char *name, size_t size, scand_error *err);

/* Writes exactly `size` bytes. */
void result_store(const scand_result *result, void *to, size_t size);

/* Reads a job of `size` bytes, as the caller's compiler laid it out. `known` is filled even on failure. */
int job_read(const void *job, size_t size, scand_job *known, scand_error *err);

/* Refuses all but what can be done in pieces that carries join: a scan or a reduce of one line that is not
 * cut, from one array to one, without an index. `user` is for the message, as in "a job across ranks". */
int job_check_divisible(const scand_job *job, const char *user, scand_error *err);

#endif
