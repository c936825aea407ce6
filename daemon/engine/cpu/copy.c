#include "daemon/engine/cpu/copy.h"

#include <string.h>

#include "common/util.h"
#include "daemon/engine/cpu/pipeline.h"

#ifdef __x86_64__
#include <emmintrin.h>
#endif

enum { PIECE = 512 << 10, FETCHED_AHEAD = 4096 };

struct copy {
    const uint8_t *in;
    uint8_t *out;
    bool bypasses_cache;
};

/* memcpy bypasses the cache only in a call that is too long for a piece. */
static void stream(const uint8_t *in, uint8_t *out, size_t size)
{
    size_t done = 0;
#ifdef __x86_64__
    done = min_u64(size, -(uintptr_t)out % CACHE_LINE);
    memcpy(out, in, done);
    for (; size - done >= CACHE_LINE; done += CACHE_LINE) {
        __builtin_prefetch(in + done + FETCHED_AHEAD, 0, 2);
#pragma GCC unroll 4
        for (size_t i = 0; i < CACHE_LINE; i += sizeof(__m128i))
            _mm_stream_si128((void *)(out + done + i), _mm_loadu_si128((const void *)(in + done + i)));
    }
    _mm_sfence();
#endif
    memcpy(out + done, in + done, size - done);
}

static void copy_piece(void *argument, void *scratch, uint64_t first, size_t size)
{
    (void)scratch;
    const struct copy *copy = argument;
    if (copy->bypasses_cache)
        stream(copy->in + first, copy->out + first, size);
    else
        memcpy(copy->out + first, copy->in + first, size);
}

int copy_on_cores(const void *in, void *out, uint64_t size, struct shift *shift)
{
    struct copy copy = {in, out, size >= LEAST_BYTES_TO_BYPASS_CACHE};
    return in == out ? 0 : shift_run_pieces(shift, size / PIECE, size, PIECE, copy_piece, &copy);
}
