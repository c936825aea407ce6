#include "common/copy.h"

#include <stdbool.h>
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

static inline void stream(const uint8_t *in, uint8_t *out, size_t size, bool fetches)
{
    size_t done = 0;
#ifdef __x86_64__
    done = min_u64(size, -(uintptr_t)out % CACHE_LINE);
    memcpy(out, in, done);
    for (; size - done >= CACHE_LINE; done += CACHE_LINE) {
        if (fetches)
            __builtin_prefetch(in + done + FETCHED_AHEAD, 0, 2);
#pragma GCC unroll 4
        for (size_t i = 0; i < CACHE_LINE; i += sizeof(__m128i))
            _mm_stream_si128((void *)(out + done + i), _mm_loadu_si128((const void *)(in + done + i)));
    }
    _mm_sfence();
#else
    (void)fetches;
#endif
    memcpy(out + done, in + done, size - done);
}

void copy_out_of_cache(const uint8_t *in, uint8_t *out, size_t size)
{
    stream(in, out, size, false);
}

void copy_past_cache(const uint8_t *in, uint8_t *out, size_t size)
{
    stream(in, out, size, true);
}
