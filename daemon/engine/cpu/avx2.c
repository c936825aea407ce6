/* The vector loops on AVX2: sums.h says what each name is for. */
#include "daemon/engine/cpu/loops.h"

#ifdef __x86_64__
#include <immintrin.h>
#include <string.h>

#define VECTOR_BYTES 32
#define TARGET __attribute__((target("avx2")))
#define LOOPS avx2_loops

#define widen_u8_u32(in) _mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)(in)))
#define widen_u8_u64(in) _mm256_cvtepu8_epi64(load_4_bytes(in))
#define widen_i32_u64(in) _mm256_cvtepi32_epi64(_mm_loadu_si128((const void *)(in)))
#define widen_f32_f64(in) _mm256_cvtps_pd(_mm_loadu_ps(in))
#define store_f64_f32(out, v) _mm_storeu_ps(out, _mm256_cvtpd_ps(v))
#define stream(out, v) _mm256_stream_si256((void *)(out), (__m256i)(v))
#define stream_f64_f32(out, v) _mm_stream_ps(out, _mm256_cvtpd_ps(v))
#define stream_end() _mm_sfence()

static inline __m128i load_4_bytes(const void *in)
{
    int bytes;
    memcpy(&bytes, in, sizeof bytes);
    return _mm_cvtsi32_si128(bytes);
}

#include "daemon/engine/cpu/sums.h"
#endif
