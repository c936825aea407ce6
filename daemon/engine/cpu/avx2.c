/* The vector loops on AVX2: sums.h and flagged_lanes.h say what each name is for. */
#include "daemon/engine/cpu/loops.h"

#ifdef __x86_64__
#include <immintrin.h>
#include <string.h>

#define VECTOR_BYTES 32
#define TARGET __attribute__((target("avx2")))
#define LOOPS avx2_loops
#define DOT_LOOPS avx2_dot_loops
#define FLAGGED_LOOPS avx2_flagged_loops

#define widen_u8_u32(in) _mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)(in)))
#define widen_u16_u32(in) _mm256_cvtepu16_epi32(_mm_loadu_si128((const void *)(in)))
#define widen_u8_u64(in) _mm256_cvtepu8_epi64(load_4_bytes(in))
#define widen_i32_u64(in) _mm256_cvtepi32_epi64(_mm_loadu_si128((const void *)(in)))
#define widen_f32_f64(in) _mm256_cvtps_pd(_mm_loadu_ps(in))
#define widen_products(a, b) _mm256_cvtps_pd(_mm_loadu_ps(a) * _mm_loadu_ps(b))
#define store_u32_u8(out, v) \
    _mm_storel_epi64((void *)(out), _mm_packus_epi16(packed((__m256i)((v)&0xff)), (__m128i){0}))
#define store_u32_u16(out, v) _mm_storeu_si128((void *)(out), packed((__m256i)((v)&0xffff)))
#define store_f64_f32(out, v) _mm_storeu_ps(out, _mm256_cvtpd_ps(v))
#define stream(out, v) _mm256_stream_si256((void *)(out), (__m256i)(v))
#define stream_f64_f32(out, v) _mm_stream_ps(out, _mm256_cvtpd_ps(v))
#define stream_end() _mm_sfence()

/* A blend goes by each lane's top bit. */
#define TO_TOP(word, at, ...) (u32_everywhere(*(word)) << ((u32_vector){__VA_ARGS__} - (u32)(at)))
#define chosen_u32(word, at, a, b) \
    _mm256_blendv_ps((__m256)(b), (__m256)(a), (__m256)TO_TOP(word, at, 31, 30, 29, 28, 27, 26, 25, 24))
#define chosen_u64(word, at, a, b) \
    _mm256_blendv_pd((__m256d)(b), (__m256d)(a), (__m256d)TO_TOP(word, at, 31, 31, 30, 30, 29, 29, 28, 28))
#define chosen_f64 chosen_u64
#define picked_u32(a, b, sources) picked((__m256)(a), (__m256)(b), (__m256i)(sources))
#define picked_u64(a, b, sources) \
    picked((__m256)(a), (__m256)(b), (__m256i)((sources) << 1 | (sources) << 33 | 1ULL << 32))
#define any_set(v) !_mm256_testz_si256((__m256i)(v), (__m256i)(v))
#define greater_u32(a, b) _mm256_max_epu32((__m256i)(a), (__m256i)(b))
#define greater_u64(a, b) _mm256_blendv_pd((__m256d)(b), (__m256d)(a), (__m256d)((a) > (b)))

TARGET static inline __m128i packed(__m256i v)
{
    return _mm_packus_epi32(_mm256_castsi256_si128(v), _mm256_extracti128_si256(v, 1));
}

TARGET static inline __m256 picked(__m256 a, __m256 b, __m256i sources)
{
    return _mm256_blendv_ps(_mm256_permutevar8x32_ps(a, sources), _mm256_permutevar8x32_ps(b, sources),
                            (__m256)_mm256_slli_epi32(sources, 28));
}

static inline __m128i load_4_bytes(const void *in)
{
    int bytes;
    memcpy(&bytes, in, sizeof bytes);
    return _mm_cvtsi32_si128(bytes);
}

#include "daemon/engine/cpu/flagged_lanes.h"
#include "daemon/engine/cpu/sums.h"
#endif
