/* A job whose lines lie end to end, cut into chunks that are each a job. A chunk is a number of whole lines,
 * or a piece of a long one, which a carry joins to the piece before. Its bounds depend on the job alone, and
 * so do the result's bits. A segment of a fixed length counts as a line. */
#ifndef SCAND_CHUNKS_H
#define SCAND_CHUNKS_H

#include "common/fold/types.h"

#define ONE_LINE UINT64_MAX /* a line_length: the only line, however long */

/* The caller gives the first three, and chunk_plan_complete does the rest. */
struct chunk_plan {
    _Atomic uint64_t count; /* of elements. UINT64_MAX will do until the last chunk has been read */
    uint64_t line_length;
    uint64_t capacity; /* elements in a full chunk */
    bool cuts_lines, goes_backwards;
    bool suspends; /* between pieces: see JOB_SUSPENDS */
};

struct job_chunk {
    uint64_t number;
    uint64_t first, length; /* elements. Past the last chunk there are none */
    uint64_t first_line;
    bool starts_line, ends_line;
};

/* Rounds the capacity to whole lines, or to pieces that give a float sum the bits of a single job. Of
 * `types`, only an accumulator of 0 is needed for a copy or a user's operator. */
void chunk_plan_complete(struct chunk_plan *plan, const scand_job *job, struct job_types types);

/* Lines come in their order in memory, and the pieces of each in the order of the scan. */
struct job_chunk chunk_at(const struct chunk_plan *plan, uint64_t number);

/* Turns a copy of the whole job into the chunk's, but for where its elements and results lie. Pieces write
 * two carries by turns, at the start of `carries`. */
void chunk_shape_job(const struct chunk_plan *plan, const struct job_chunk *chunk, scand_buffer *carries,
                     scand_job *job);

#endif
