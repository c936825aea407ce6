/* Numbers to text. printf has no shortest form, and searching with it takes microseconds a value, so floats
 * go by Giulietti's Schubfach method, which serves all four widths alike. */
#include "client/scanctl/array/number.h"

#include <stdlib.h>

#include "common/fold/types.h"

typedef unsigned __int128 u128;

enum { LOWEST_POWER = -292, HIGHEST_POWER = 324 };

/* The first 128 bits of 10^power, plus one. They are those of 5^power, here worked out in fixed point. */
static u128 compute_power_of_ten(int power)
{
    enum { LIMBS = 28 };
    uint64_t limbs[LIMBS] = {[LIMBS / 2] = 1}; /* the least significant first */
    for (int n = 0; n < power; n++) {
        u128 carry = 0;
        for (int i = 0; i < LIMBS; i++, carry >>= 64)
            limbs[i] = (uint64_t)(carry += (u128)limbs[i] * 5);
    }
    for (int n = 0; n > power; n--) {
        u128 rest = 0;
        for (int i = LIMBS - 1; i >= 0; i--, rest %= 5)
            limbs[i] = (uint64_t)((rest = rest << 64 | limbs[i]) / 5);
    }
    int top = LIMBS - 1;
    while (!limbs[top])
        top--;
    int shift = __builtin_clzll(limbs[top]);
    return (((u128)limbs[top] << 64 | limbs[top - 1]) << shift | (u128)limbs[top - 2] << shift >> 64) + 1;
}

static u128 power_of_ten(int power)
{
    static u128 known[HIGHEST_POWER - LOWEST_POWER + 1];
    u128 *entry = &known[power - LOWEST_POWER];
    if (!*entry)
        *entry = compute_power_of_ten(power);
    return *entry;
}

/* x * scale / 2^128, with the last bit set if that is not whole: comparing it with an even number is exact.
 */
static uint64_t scale_to_odd(uint64_t x, u128 scale)
{
    u128 product = (scale >> 64) * x + ((u128)(uint64_t)scale * x >> 64);
    return (uint64_t)(product >> 64) | ((uint64_t)product > 1);
}

struct decimal_float {
    uint64_t value;
    int exponent; /* of ten */
};

/* The shortest decimal that rounds to significand * 2^exponent, and of those the nearest; it may end in
 * zeros. At a power of two the float below is `nearer_below`: half as far as the one above. */
static inline struct decimal_float shortest(uint64_t significand, int exponent, bool nearer_below)
{
    /* The unit is the greatest power of ten that is no wider than the interval that rounds to our float.
     * The constants are log10(2), log10(4/3) and log2(10), in fixed point. */
    int unit = (exponent * 1262611 - (nearer_below ? 524031 : 0)) >> 22;
    int shift = exponent + (-unit * 1741647 >> 19) + 1;
    u128 scale = power_of_ten(-unit);

    /* In quarter units. Ties round to even, so the ends of the interval belong to an even significand. */
    uint64_t odd = significand & 1;
    uint64_t low = scale_to_odd((4 * significand - 2 + nearer_below) << shift, scale) + odd;
    uint64_t exact = scale_to_odd(4 * significand << shift, scale);
    uint64_t high = scale_to_odd((4 * significand + 2) << shift, scale) - odd;

    /* The interval holds at most one multiple of ten units, and at least one of a unit. */
    uint64_t units = exact / 4, tens = high / 40;
    if (units >= 10 && 40 * tens >= low)
        return (struct decimal_float){tens, unit + 1};
    bool nearer_up = exact % 4 + units % 2 > 2;
    bool up = 4 * units < low || (nearer_up && 4 * units + 4 <= high);
    return (struct decimal_float){units + up, unit};
}

/* The eight digits of a value below 10^8, one in each byte and the first in the lowest. It is split in halves
 * three times, all parts at once; the constants divide by 100 and by 10. */
static inline uint64_t spread_digits(uint64_t value)
{
    uint64_t fours = value / 10000 | value % 10000 << 32;
    uint64_t hundreds = fours * 10486 >> 20 & 0x0000007f0000007f, twos = hundreds | (fours - 100 * hundreds)
                                                                                        << 16;
    uint64_t tens = twos * 103 >> 10 & 0x000f000f000f000f;
    return tens | (twos - 10 * tens) << 8;
}

/* The last `count` of them. Here and below, copies are of a fixed size, which is quickest, and may run past
 * the text's end. */
static inline char *put_eight(char *text, uint64_t value, int count)
{
    memcpy(text, &(uint64_t){(spread_digits(value) | 0x3030303030303030) >> 8 * (8 - count)}, 8);
    return text + count;
}

/* Counts digits with branches, which are predicted, so that the next number's position does not wait for this
 * one. */
static inline char *put_leading(char *text, uint64_t value)
{
    int count = 1;
    if (value < 10)
        return *text = (char)('0' + value), text + 1;
    for (uint64_t power = 10; value >= power; power *= 10)
        count++;
    return put_eight(text, value, count);
}

static inline char *put_unsigned(char *text, uint64_t value)
{
    const uint64_t eight = 100000000, high = value / eight;
    if (!high)
        return put_leading(text, value);
    text =
        high < eight ? put_leading(text, high) : put_eight(put_leading(text, high / eight), high % eight, 8);
    return put_eight(text, value % eight, 8);
}

static char *put_signed(char *text, int64_t value)
{
    *text = '-';
    return put_unsigned(text + (value < 0), value < 0 ? 0 - (uint64_t)value : (uint64_t)value);
}

static char *put_zeros(char *text, int count)
{
    return (char *)memset(text, '0', (size_t)count) + count;
}

/* Puts a point after the first `whole` of the digits in [text, end), unless those are all. */
static char *insert_point(char *text, char *end, int whole)
{
    if (text + whole == end)
        return end;
    char fraction[16]; /* a float has 17 digits at most */
    memcpy(fraction, text + whole, sizeof fraction);
    memcpy(text + whole + 1, fraction, sizeof fraction);
    text[whole] = '.';
    return end + 1;
}

/* Like Python, we use an exponent below 1e-4 and from 1e16 on. */
static char *put_digits(char *text, struct decimal_float digits)
{
    for (; digits.value % 10000 == 0; digits.value /= 10000)
        digits.exponent += 4;
    for (; digits.value % 10 == 0; digits.value /= 10)
        digits.exponent++;
    char *end = put_unsigned(text, digits.value);
    int whole = (int)(end - text) + digits.exponent;
    if (whole < -3 || whole > 16) {
        end = mempcpy(insert_point(text, end, 1), whole > 0 ? "e+" : "e-", 2);
        return put_unsigned(put_zeros(end, abs(whole - 1) < 10), (uint64_t)abs(whole - 1));
    }
    if (digits.exponent >= 0)
        return put_zeros(end, digits.exponent);
    if (whole > 0)
        return insert_point(text, end, whole);
    return put_unsigned(put_zeros(mempcpy(text, "0.", 2), -whole), digits.value);
}

__attribute__((always_inline)) static inline char *put_float(char *text, uint32_t type, const void *value,
                                                             bool with_plus)
{
    static const struct {
        int fraction, exponent;
    } widths[] = {
        [SCAND_F16] = {10, 5}, [SCAND_BF16] = {7, 8}, [SCAND_F32] = {23, 8}, [SCAND_F64] = {52, 11}};
    int fraction_bits = widths[type].fraction, all_ones = (1 << widths[type].exponent) - 1;
    uint64_t bits = 0, leading_one = (uint64_t)1 << fraction_bits;
    memcpy(&bits, value, (size_t)(1 + fraction_bits + widths[type].exponent) / 8);
    uint64_t fraction = bits % leading_one;
    int biased = (int)(bits >> fraction_bits) & all_ones;

    bool is_nan = biased == all_ones && fraction;
    bool negative = !is_nan && bits >> fraction_bits >> widths[type].exponent;
    if (negative || with_plus)
        *text++ = negative ? '-' : '+';
    if (biased == all_ones)
        return mempcpy(text, is_nan ? "nan" : "inf", 3);
    if (!biased && !fraction)
        return put_zeros(text, 1);
    int exponent = (biased ? biased : 1) - all_ones / 2 - fraction_bits;
    return put_digits(
        text, shortest(biased ? leading_one + fraction : fraction, exponent, !fraction && biased > 1));
}

static char *put_any(char *text, uint32_t type, const void *value)
{
    const struct type_info *info = type_info(type);
    if (info->class == TYPE_FLOAT)
        return put_float(text, type, value, false);
    if (info->class == TYPE_COMPLEX) {
        for (size_t part = 0; part < 2; part++)
            text = put_float(text, type == SCAND_C64 ? SCAND_F32 : SCAND_F64,
                             (const char *)value + part * info->size / 2, part);
        return mempcpy(text, "j", 1);
    }
    uint64_t bits;
    type_convert(type, value, SCAND_U64, &bits);
    return info->class == TYPE_SIGNED ? put_signed(text, (int64_t)bits) : put_unsigned(text, bits);
}

/* The two types that text is read as get code of their own. */
char *number_format(uint32_t type, const void *value, char *text)
{
    int64_t integer;
    if (type == SCAND_F64)
        return put_float(text, SCAND_F64, value, false);
    if (type != SCAND_I64)
        return put_any(text, type, value);
    memcpy(&integer, value, sizeof integer);
    return put_signed(text, integer);
}
