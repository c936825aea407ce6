/* Loops that move elements as they are, whatever their type. No two arrays of a call may overlap. */
#ifndef SCAND_CPU_COPIES_H
#define SCAND_CPU_COPIES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Calls `loop` with the size last, as a constant if it is a common one, so that its memcpy is inlined. */
#define WITH_SIZE(size, loop, ...)          \
    ((size) == 1    ? loop(__VA_ARGS__, 1)  \
     : (size) == 2  ? loop(__VA_ARGS__, 2)  \
     : (size) == 4  ? loop(__VA_ARGS__, 4)  \
     : (size) == 8  ? loop(__VA_ARGS__, 8)  \
     : (size) == 12 ? loop(__VA_ARGS__, 12) \
     : (size) == 16 ? loop(__VA_ARGS__, 16) \
     : (size) == 24 ? loop(__VA_ARGS__, 24) \
     : (size) == 32 ? loop(__VA_ARGS__, 32) \
                    : loop(__VA_ARGS__, size))

/* Copies elements of `size` bytes. Strides are in bytes. */
void copy_strided(const void *in, int64_t in_stride, void *out, int64_t out_stride, size_t size,
                  size_t count);

/* How an index moves elements: each by `stride` bytes times its entry, which is unsigned. */
struct lookup {
    const uint8_t *entries;
    int64_t entry_stride, stride;
    size_t entry_size;
    uint64_t limit;
    bool gathers;     /* from their array to ours, or else the other way */
    uint64_t refused; /* receives the entry that was not below the limit */
};

/* A copy_strided with an index on their side, which stops at an entry that it refuses. Returns how many it
 * has copied. Another process may be writing the entries. */
size_t copy_indexed(struct lookup *lookup, uint8_t *theirs, int64_t their_stride, uint8_t *ours,
                    int64_t our_stride, size_t size, size_t count);

/* Copies the element before each of `ends`, none of which is 0. */
void copy_lasts(const void *in, const uint32_t *ends, void *out, size_t size, size_t count);

/* The same for segments, which start at `in`: the last element of each, or `empty` if it has none. */
void copy_totals(const void *in, const uint32_t *bounds, const void *empty, void *out, size_t size,
                 size_t count);

/* Writes element j from end j - 1, or the start, up to end j. There is at least one. */
void copy_repeating(const void *in, const uint32_t *ends, void *out, size_t size, size_t count);

/* Wherever a flag is set, puts `filler` in `out`, whose elements have `size` bytes. */
void fill_where_flagged(const uint8_t *flags, const void *filler, void *out, size_t size, size_t count);

/* Wherever `tested`, of `type`, holds a NaN, puts `filler` in `out`, whose elements have `size` bytes. */
void fill_where_nan(uint32_t type, const void *tested, const void *filler, void *out, size_t size,
                    size_t count);

#endif
