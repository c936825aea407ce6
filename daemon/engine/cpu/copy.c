#include "daemon/engine/cpu/copy.h"

#include <string.h>

#include "common/util.h"
#include "daemon/engine/cpu/pipeline.h"

#ifdef __x86_64__
#include <emmintrin.h>
#endif

enum { FETCHED_AHEAD = 4096 };

/* memcpy bypasses the cache only in a call that is too long for a piece. */
static void copy_past_cache(const uint8_t *in, uint8_t *out, size_t size)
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
    const struct step *step = argument;
    const uint8_t *in = operand_start(&step->in);
    uint8_t *out = operand_start(&step->out);
    if (in != out && step->count >= LEAST_BYTES_TO_BYPASS_CACHE)
        copy_past_cache(in + first, out + first, size);
    else if (in != out)
        memcpy(out + first, in + first, size);
}

int copy_advance(const struct step *step, struct team *team)
{
    return team_for(team, ALL_THREADS, step->count, BYTES_PER_THREAD, copy_piece, (void *)step);
}
