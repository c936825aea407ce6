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

/* For bytes that will not, so that what they replace need not be fetched. The first is for those that have
 * just been written. */
void copy_out_of_cache(const uint8_t *in, uint8_t *out, size_t size);
void copy_past_cache(const uint8_t *in, uint8_t *out, size_t size);

#endif
