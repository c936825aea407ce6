#include "common/copy.h"

#include <string.h>

#include "common/util.h"

#ifdef __x86_64__
#include <emmintrin.h>
#endif

/* On AMD's processors, glibc's memcpy takes half as long again once it outgrows a core's own cache. */
void copy_into_cache(const uint8_t *in, uint8_t *out, size_t size)
{
    enum { PIECE = 128 << 10 };
    for (size_t done = 0; done < size; done += PIECE)
        memcpy(out + done, in + done, min_u64(PIECE, size - done));
}

#ifdef __x86_64__
/* `out` is aligned. */
static inline void stream_line(const uint8_t *in, uint8_t *out)
{
#pragma GCC unroll 4
    for (size_t i = 0; i < CACHE_LINE; i += sizeof(__m128i))
        _mm_stream_si128((void *)(out + i), _mm_loadu_si128((const void *)(in + i)));
}

/* Returns how many bytes came before the first whole line of `out`. */
static size_t stream_begin(const uint8_t *in, uint8_t *out, size_t size)
{
    size_t head = min_u64(size, -(uintptr_t)out % CACHE_LINE);
    memcpy(out, in, head);
    return head;
}

static void stream_finish(const uint8_t *in, uint8_t *out, size_t size)
{
    _mm_sfence();
    memcpy(out, in, size);
}

void copy_past_cache(const uint8_t *in, uint8_t *out, size_t size)
{
    size_t done = stream_begin(in, out, size);
    for (; size - done >= CACHE_LINE; done += CACHE_LINE) {
        __builtin_prefetch(in + done + FETCHED_AHEAD, 0, 2);
        stream_line(in + done, out + done);
    }
    stream_finish(in + done, out + done, size - done);
}

void copy_exchange(struct copy leaving, struct copy coming)
{
    size_t left = stream_begin(leaving.in, leaving.out, leaving.size), come = 0, owed = 0;
    for (; leaving.size - left >= CACHE_LINE; left += CACHE_LINE) {
        stream_line(leaving.in + left, leaving.out + left);
        for (owed += coming.size; owed >= leaving.size; owed -= leaving.size, come += CACHE_LINE) {
            __builtin_prefetch(coming.in + come + FETCHED_AHEAD, 0, 2);
            memcpy(coming.out + come, coming.in + come, CACHE_LINE);
        }
    }
    stream_finish(leaving.in + left, leaving.out + left, leaving.size - left);
    if (come < coming.size)
        memcpy(coming.out + come, coming.in + come, coming.size - come);
}
#else
void copy_past_cache(const uint8_t *in, uint8_t *out, size_t size)
{
    memcpy(out, in, size);
}

void copy_exchange(struct copy leaving, struct copy coming)
{
    memcpy(leaving.out, leaving.in, leaving.size);
    copy_into_cache(coming.in, coming.out, coming.size);
}
#endif
