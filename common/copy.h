/* Copies that are pieces of a much longer one. The C library goes by each piece's size, and so chooses badly.
 */
#ifndef SCAND_COPY_H
#define SCAND_COPY_H

#include <stddef.h>
#include <stdint.h>

enum {
    LEAST_BYTES_TO_BYPASS_CACHE = 16 << 20, /* a smaller output may still be there when it is read */
    FETCHED_AHEAD = 4096,                   /* bytes; the hardware prefetcher stops at the end of each page */
};

/* For bytes that will be read at once. */
void copy_into_cache(const uint8_t *in, uint8_t *out, size_t size);

/* For bytes that will not, so that what they replace need not be fetched. */
void copy_past_cache(const uint8_t *in, uint8_t *out, size_t size);

struct copy {
    const uint8_t *in;
    uint8_t *out;
    size_t size;
};

/* Takes bytes out of the cache as it brings others in, so that the reads of memory and the writes overlap.
 * Those coming may take the place of those leaving, unless they are more. */
void copy_exchange(struct copy leaving, struct copy coming);

#endif
