/* The vector loops on AVX-512, of which they need only the foundation: sums.h says what each name is for. */
#include "daemon/engine/cpu/loops.h"

#ifdef __x86_64__
#include <immintrin.h>

#define VECTOR_BYTES 64
#define TARGET __attribute__((target("avx512f")))
#define LOOPS avx512_loops

#define widen_u8_u32(in) _mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)(in)))
#define widen_u8_u64(in) _mm512_cvtepu8_epi64(_mm_loadl_epi64((const void *)(in)))
#define widen_i32_u64(in) _mm512_cvtepi32_epi64(_mm256_loadu_si256((const void *)(in)))
#define widen_f32_f64(in) _mm512_cvtps_pd(_mm256_loadu_ps(in))
#define store_f64_f32(out, v) _mm256_storeu_ps(out, _mm512_cvtpd_ps(v))
#define stream(out, v) _mm512_stream_si512((void *)(out), (__m512i)(v))
#define stream_f64_f32(out, v) _mm256_stream_ps(out, _mm512_cvtpd_ps(v))
#define stream_end() _mm_sfence()

#include "daemon/engine/cpu/sums.h"
#endif
