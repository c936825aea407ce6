/* Exact sums of f64 on AVX2, a block at a time. Whatever these loops cannot vouch for goes an element at a
 * time through common/fold/exact.h, so they have its bits, down to a carry's. */
#include "daemon/engine/cpu/loops.h"

#ifdef __x86_64__
#include <immintrin.h>
#include <stdlib.h>

#include "common/util.h"

#define VECTOR_BYTES 32
#define TARGET __attribute__((target("avx2")))
#define stream(out, v) _mm256_stream_si256((void *)(out), (__m256i)(v))
#include "daemon/engine/cpu/lanes.h"

enum {
    BLOCK_BITS = 8,
    BLOCK = 1 << BLOCK_BITS,
    STRIDE = 8,               /* two vectors */
    LIMB_BITS = BIN_BITS / 2, /* the sum of BLOCK / STRIDE limbs fits an f64 */
    FEW = 4,                  /* elements, which are not worth a block */
    MOST_EXPONENT = 720,      /* of either sign, so that every scale below is a normal number */
};

/* A copy, since the output may be the input, and the client may be rewriting that. */
struct exact_block {
    f64_vector values[BLOCK / LANES(f64)]; /* filled up with -0 */
    size_t count, vectors;
    int exponent; /* of the largest */
    exact_f64 sum;
};

_Static_assert(MOST_EXPONENT + EXACT_BINS * BIN_BITS <= 1022, "the lowest bin has a normal unit");

static f64 power_of_2(int exponent)
{
    return f64_from_bits((u64)(exponent + 1023) << 52);
}

TARGET static inline bool any_bits(u64_vector v)
{
    return !_mm256_testz_si256((__m256i)v, (__m256i)v);
}

/* ---- A block's sum ---- */

/* Takes the multiples of 2^exponent off each value, and returns how many they were. */
TARGET static inline i64 take_limb(const f64_vector *values, f64_vector *rests, size_t vectors, int exponent,
                                   bool *has_rest)
{
    f64 unit = power_of_2(exponent), inverse = power_of_2(-exponent);
    f64_vector sums[2] = {{0}, {0}};
    u64_vector left = {0};
    for (size_t i = 0; i < vectors; i += 2)
        UNROLL
    for (size_t k = 0; k < 2; k++) {
        f64_vector limb = _mm256_round_pd(values[i + k] * inverse, _MM_FROUND_TO_ZERO | _MM_FROUND_NO_EXC);
        sums[k] += limb;
        left |= (u64_vector)(rests[i + k] = values[i + k] - limb * unit);
    }
    *has_rest = any_bits(left);
    i64 total = 0;
    for (size_t lane = 0; lane < LANES(f64); lane++)
        total += (i64)sums[0][lane] + (i64)sums[1][lane];
    return total;
}

TARGET static void sum_limbs(struct exact_block *block)
{
    f64_vector rests[COUNT_OF(block->values)];
    const f64_vector *values = block->values;
    int place = block->exponent + BIN_BIAS, base = place / BIN_BITS - 2;
    block->sum = (exact_f64){.base = (u8)base, .seen = SAW_NUMBER};
    bool has_rest = true;
    /* Subnormal numbers lie below the lowest bin, and Intel's cores take a hundred times as long to multiply
     * them. */
    unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
    for (int limb = place / LIMB_BITS; has_rest && limb >= 2 * base; limb--, values = rests) {
        i64 total = take_limb(values, rests, block->vectors, limb * LIMB_BITS - BIN_BIAS, &has_rest);
        exact_bin part = limb % 2 ? bin_shifted(total, LIMB_BITS) : bin_of(total);
        exact_put(&block->sum, limb / 2 - base, bin_add(exact_get(&block->sum, limb / 2 - base), part));
    }
    _mm_setcsr(mode);
}

/* Returns whether it has found the sum too. */
TARGET static bool block_load(struct exact_block *block, const f64 *in, size_t count)
{
    f64 *values = memcpy(block->values, in, count * sizeof *in);
    block->count = count;
    if (count < FEW)
        return false;
    for (; count % STRIDE; count++)
        values[count] = -0.0;
    block->vectors = count / LANES(f64);

    const u64 sign = 1ULL << 63;
    u64_vector largest = {0}, unlike_minus_zero = {0}; /* only the upper halves of `largest` count */
    for (size_t i = 0; i < block->vectors; i++) {
        u64_vector bits = (u64_vector)block->values[i];
        largest = (u64_vector)_mm256_max_epi32((__m256i)largest, (__m256i)(bits & ~sign));
        unlike_minus_zero |= bits ^ sign;
    }
    if (!any_bits(unlike_minus_zero << 1)) {
        block->exponent = -MOST_EXPONENT;
        block->sum = exact_f64_of(any_bits(unlike_minus_zero) ? 0.0 : -0.0);
        return true;
    }
    block->exponent =
        (int)(max_u64(max_u64(largest[0], largest[1]), max_u64(largest[2], largest[3])) >> 52) - 1023;
    if (abs(block->exponent) > MOST_EXPONENT)
        return false;
    sum_limbs(block);
    return true;
}

/* The same in integers, for any values: each adds its digits to three of all the words that an f64 can reach.
 */
static void sum_words(struct exact_block *block)
{
    enum {
        WORD_BITS = 32,
        BIN_WORDS = BIN_BITS / WORD_BITS,
        WORDS = (BIN_BIAS + 1024) / BIN_BITS * BIN_WORDS + 3
    };
    i64 words[WORDS] = {0};
    u32 top = 0;
    block->sum = exact_sum_f64_identity();
    for (size_t i = 0; i < block->count; i++) {
        f64 x = block->values[i / LANES(f64)][i % LANES(f64)];
        u64 bits = f64_to_bits(x);
        u32 exponent = (u32)(bits >> 52) & 0x7ff;
        if (exponent == 0x7ff || bits << 1 == 0) {
            block->sum.seen |= exact_f64_of(x).seen;
            continue;
        }
        u32 last = exponent + (exponent == 0) + BIN_BIAS - 1023 - 52, up = last % WORD_BITS;
        u64 digits = (bits & 0xfffffffffffffULL) | (u64)(exponent > 0) << 52,
            upper = digits >> (WORD_BITS - up);
        i64 sign = (i64)bits >> 63 | 1, *word = words + last / WORD_BITS;
        word[0] += sign * (u32)(digits << up);
        word[1] += sign * (u32)upper;
        word[2] += sign * (i64)(upper >> WORD_BITS);
        top = last + 52 > top ? last + 52 : top;
    }
    if (top == 0)
        return;
    block->sum.seen |= SAW_NUMBER;
    block->sum.base = (u8)(top / BIN_BITS - 2);
    for (int k = 0; k < EXACT_BINS; k++) {
        const i64 *word = words + (size_t)(block->sum.base + k) * BIN_WORDS;
        exact_put(&block->sum, k,
                  bin_add(bin_add(bin_of(word[0]), bin_shifted(word[1], WORD_BITS)),
                          bin_make(0, (u64)word[2], (u64)(word[2] >> 63))));
    }
}

/* ---- A block's results. Each number is split at a grid so coarse that the upper parts add without rounding.
 * If the lower parts do too, the two sums are the true one. If not, they bracket it, and it is all but
 * certain that both ends round alike. ---- */

enum {
    LOWER_BITS =
        52 - BLOCK_BITS, /* from the grid of the upper parts to that on which the lower ones are exact */
    DOUBT_BITS = 34,     /* from the first to a bound on the lower parts' errors, and on what the bins drop */
};

struct split_sum {
    f64 upper, lower; /* of what came before the block */
    f64 rounder;      /* adding this rounds to the grid */
    f64 doubt;
};

/* The bits by which lower parts miss their own grid. */
TARGET static inline u64_vector off_the_grid(f64_vector x, f64 rounder)
{
    f64 finer = rounder * power_of_2(-LOWER_BITS);
    f64_vector lower = x - ((x + rounder) - rounder);
    return (u64_vector)(lower - ((lower + finer) - finer)) << 1;
}

TARGET static bool split(const exact_f64 *before, const struct exact_block *block, struct split_sum *out)
{
    exact_digits digits = exact_leading(before);
    int exponent = digits.first ? digits.exponent : -MOST_EXPONENT;
    int top = 3 + (exponent > block->exponent + BLOCK_BITS ? exponent : block->exponent + BLOCK_BITS);
    bool drops_a_bin = before->base && block->sum.base > before->base;
    bool drops_much = top - 52 - LOWER_BITS < before->base * BIN_BITS - BIN_BIAS;
    bool starts_at_minus_zero = before->seen != SAW_NUMBER && f64_to_bits(block->values[0][0]) == 1ULL << 63;
    if (abs(exponent) > MOST_EXPONENT || before->seen & SAW_NAN || drops_a_bin || drops_much ||
        starts_at_minus_zero)
        return false;

    f64 scale = digits.is_negative ? -power_of_2(exponent) : power_of_2(exponent),
        rounder = 1.5 * power_of_2(top);
    f64 first = (f64)(i64)(digits.first >> 11) * 0x1p-52 * scale;
    f64 second = (f64)(i64)((digits.first & 0x7ff) << 42 | digits.second >> 22) * 0x1p-105 * scale;
    u64_vector misses = off_the_grid((f64_vector){first, second}, rounder) | digits.second << 42;
    for (size_t i = 0; i < block->vectors; i++)
        misses |= off_the_grid(block->values[i], rounder);
    f64 upper = (first + rounder) - rounder;
    *out = (struct split_sum){upper, (first - upper) + second, rounder,
                              any_bits(misses) ? power_of_2(top - 52 - DOUBT_BITS) : 0};
    return true;
}

TARGET ALWAYS_INLINE u64_vector rounded(f64_vector upper, f64_vector lower, bool to_odd)
{
    f64_vector nearest = upper + lower, error = lower - (nearest - upper);
    u64_vector bits = (u64_vector)nearest, is_inexact = (u64_vector)(error != 0) >> 63;
    return to_odd ? (bits - (is_inexact & (bits ^ (u64_vector)error) >> 63)) | is_inexact : bits;
}

/* Returns false if a result is in doubt. */
TARGET ALWAYS_INLINE bool scan_split(const struct exact_block *block, struct split_sum s, bool to_odd,
                                     f64 *results)
{
    f64_vector upper = f64_everywhere(s.upper), lower = f64_everywhere(s.lower);
    u64_vector doubts = {0};
    for (size_t i = 0; i < block->vectors; i++) {
        f64_vector x = block->values[i], high = (x + s.rounder) - s.rounder;
        f64_vector uppers = f64_sums(high), lowers = f64_sums(x - high);
        u64_vector bits = rounded(upper + uppers, (lower + lowers) - s.doubt, to_odd);
        if (s.doubt != 0)
            doubts |= bits ^ rounded(upper + uppers, (lower + lowers) + s.doubt, to_odd);
        memcpy(results + i * LANES(f64), &bits, sizeof bits);
        upper += f64_last(uppers);
        lower += f64_last(lowers);
    }
    return !any_bits(doubts);
}

/* `results` may be NULL. */
__attribute__((flatten)) static void go_singly(const struct exact_block *block, exact_f64 *running,
                                               bool to_odd, f64 *results)
{
    exact_f64 sum = *running;
    for (size_t i = 0; i < block->count; i++) {
        sum = exact_f64_add(sum, exact_f64_of(block->values[i / LANES(f64)][i % LANES(f64)]));
        if (results)
            results[i] = exact_quotient(&sum, 1, to_odd);
    }
    *running = sum;
}

/* Continues `sum`. Without `span.out` it only folds. */
TARGET static void run_blocks(struct stretch span, exact_f64 *sum, bool to_odd)
{
    struct exact_block block;
    f64 before_and_results[1 + BLOCK], *results = span.out ? before_and_results + 1 : NULL;
    if (results && span.exclusive)
        results[-1] = exact_quotient(sum, 1, to_odd);
    for (size_t first = 0; first < span.count; first += BLOCK) {
        struct split_sum s;
        bool is_done = block_load(&block, (const f64 *)span.in + first, min_u64(BLOCK, span.count - first));
        if (!is_done && !results && block.count >= FEW) {
            sum_words(&block);
            is_done = true;
        } else if (is_done && results) {
            is_done = split(sum, &block, &s) &&
                      (to_odd ? scan_split(&block, s, true, results) : scan_split(&block, s, false, results));
        }
        if (is_done)
            *sum = exact_f64_add(*sum, block.sum);
        else
            go_singly(&block, sum, to_odd, results);
        if (results) {
            memcpy((f64 *)span.out + first, results - span.exclusive, block.count * sizeof *results);
            results[-1] = results[block.count - 1];
        }
    }
}

/* ---- The loops ---- */

static exact_f64 sum_in(const scand_carry *carry)
{
    exact_f64 sum = exact_sum_f64_identity();
    if (carry->has_value)
        memcpy(&sum, carry->accumulator, sizeof sum);
    return sum;
}

static void continue_carry(struct stretch span, scand_carry *running, bool to_odd)
{
    exact_f64 sum = sum_in(running);
    run_blocks(span, &sum, to_odd);
    memcpy(running->accumulator, &sum, sizeof sum);
    running->has_value = 1;
}

static void run_segments(const struct segment_list *list, bool to_odd)
{
    for (size_t j = 0; j < list->count; j++) {
        exact_f64 sum = sum_in(list->init);
        size_t first = list->bounds[j];
        run_blocks((struct stretch){(const f64 *)list->in + first,
                                    list->out ? (f64 *)list->out + first : NULL, list->bounds[j + 1] - first,
                                    .exclusive = list->exclusive},
                   &sum, to_odd);
        if (list->totals)
            ((f64 *)list->totals)[j] = exact_quotient(&sum, 1, to_odd);
    }
}

static void fold(NO_CONTEXT, const void *in, size_t count, scand_carry *running)
{
    continue_carry((struct stretch){in, .count = count}, running, false);
}

#define DEFINE_LOOPS(name, to_odd)                                                        \
    static void scan_##name(NO_CONTEXT, const struct stretch *span, scand_carry *running) \
    {                                                                                     \
        continue_carry(*span, running, to_odd);                                           \
    }                                                                                     \
    static void segments_##name(NO_CONTEXT, const struct segment_list *list)              \
    {                                                                                     \
        run_segments(list, to_odd);                                                       \
    }
DEFINE_LOOPS(to_nearest, false)
DEFINE_LOOPS(to_odd, true)

const struct vector_loops avx2_exact_loops[] = {
    {FOLD_exact_sum,
     {SCAND_F64, SCAND_F64, SCAND_F64},
     {fold, scan_to_nearest, .segments = segments_to_nearest}},
    {FOLD_exact_sum_odd, {SCAND_F64, SCAND_F64, SCAND_F64}, {fold, scan_to_odd, .segments = segments_to_odd}},
    {0}};
#endif
