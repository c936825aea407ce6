/* The vector loops on AVX-512 F and DQ: sums.h and flagged_lanes.h say what each name is for. */
#include "daemon/engine/cpu/loops.h"

#ifdef __x86_64__
#include <immintrin.h>

#define VECTOR_BYTES 64
#define TARGET __attribute__((target("avx512f,avx512dq")))
#define LOOPS avx512_loops
#define DOT_LOOPS avx512_dot_loops
#define FLAGGED_LOOPS avx512_flagged_loops

#define widen_u8_u32(in) _mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)(in)))
#define widen_u16_u32(in) _mm512_cvtepu16_epi32(_mm256_loadu_si256((const void *)(in)))
#define widen_u8_u64(in) _mm512_cvtepu8_epi64(_mm_loadl_epi64((const void *)(in)))
#define widen_i32_u64(in) _mm512_cvtepi32_epi64(_mm256_loadu_si256((const void *)(in)))
#define widen_f32_f64(in) _mm512_cvtps_pd(_mm256_loadu_ps(in))
#define widen_products(a, b) _mm512_cvtps_pd(_mm256_loadu_ps(a) * _mm256_loadu_ps(b))
#define store_u32_u8(out, v) _mm_storeu_si128((void *)(out), _mm512_cvtepi32_epi8((__m512i)(v)))
#define store_u32_u16(out, v) _mm256_storeu_si256((void *)(out), _mm512_cvtepi32_epi16((__m512i)(v)))
#define store_f64_f32(out, v) _mm256_storeu_ps(out, _mm512_cvtpd_ps(v))
#define stream(out, v) _mm512_stream_si512((void *)(out), (__m512i)(v))
#define stream_f64_f32(out, v) _mm256_stream_ps(out, _mm512_cvtpd_ps(v))
#define stream_end() _mm_sfence()

typedef __mmask16 __attribute__((may_alias)) mask_of_16;
#define chosen_u32(word, at, a, b) \
    _mm512_mask_mov_epi32((__m512i)(b), ((const mask_of_16 *)(word))[(at) / 16], (__m512i)(a))
#define chosen_u64(word, at, a, b) \
    _mm512_mask_mov_epi64((__m512i)(b), ((const __mmask8 *)(word))[(at) / 8], (__m512i)(a))
#define chosen_f64(word, at, a, b) _mm512_mask_mov_pd(b, ((const __mmask8 *)(word))[(at) / 8], a)
#define picked_u32(a, b, sources) _mm512_permutex2var_epi32((__m512i)(a), (__m512i)(sources), (__m512i)(b))
#define picked_u64(a, b, sources) _mm512_permutex2var_epi64((__m512i)(a), (__m512i)(sources), (__m512i)(b))
#define any_set(v) _mm512_test_epi32_mask((__m512i)(v), (__m512i)(v))
#define greater_u32(a, b) _mm512_max_epu32((__m512i)(a), (__m512i)(b))
#define greater_u64(a, b) _mm512_max_epu64((__m512i)(a), (__m512i)(b))

#include "daemon/engine/cpu/flagged_lanes.h"
#include "daemon/engine/cpu/sums.h"
#endif
