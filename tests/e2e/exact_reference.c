#include "tests/e2e/exact_reference.h"

#include <math.h>

#include "scand.h"

enum { POINT = 1184 }; /* the bit that is worth 1 */

void true_sum_add(struct true_sum *sum, double x)
{
    sum->count++;
    sum->minus_zeros += x == 0 && signbit(x);
    if (!isfinite(x)) {
        sum->not_finite += x;
        return;
    }
    while (x != 0) {
        int limb = (ilogb(x) + POINT) / 32;
        double digit = trunc(ldexp(x, POINT - 32 * limb));
        sum->limbs[limb] += (int64_t)digit;
        x -= ldexp(digit, 32 * limb - POINT);
    }
}

/* Writes sum * sign, and returns false if that is negative. */
static bool settle(const struct true_sum *sum, int sign, uint32_t *digits)
{
    int64_t carry = 0;
    for (int i = 0; i < TRUE_SUM_LIMBS; i++, carry >>= 32)
        digits[i] = (uint32_t)(carry += sign * sum->limbs[i]);
    return carry == 0;
}

static bool bit(const uint32_t *digits, int place)
{
    return digits[place / 32] >> place % 32 & 1;
}

double true_sum_round(const struct true_sum *sum, uint32_t divisor, uint32_t type)
{
    static const struct {
        int precision, least, past_greatest; /* the last two are powers of 2 */
    } formats[] = {[SCAND_F16] = {11, -24, 16},
                   [SCAND_BF16] = {8, -133, 128},
                   [SCAND_F32] = {24, -149, 128},
                   [SCAND_F64] = {53, -1074, 1024}};
    if (sum->not_finite != 0 || divisor == 0)
        return divisor ? sum->not_finite : NAN;
    uint32_t digits[TRUE_SUM_LIMBS];
    int sign = settle(sum, 1, digits) ? 1 : -1;
    settle(sum, sign, digits);
    uint64_t rest = 0;
    int top = -1;
    for (int i = TRUE_SUM_LIMBS; i-- > 0;) {
        rest = rest << 32 | digits[i];
        digits[i] = (uint32_t)(rest / divisor);
        rest %= divisor;
        if (top < 0 && digits[i])
            top = 32 * i + ilogb(digits[i]);
    }
    if (top < 0)
        return sum->count && sum->minus_zeros == sum->count ? -0.0 : 0.0;

    int last = (int)fmax(top + 1 - formats[type].precision, POINT + formats[type].least), half = last - 1;
    uint64_t kept = 0;
    for (int place = top; place >= last; place--)
        kept = 2 * kept + bit(digits, place);
    rest |= digits[half / 32] & ((1U << half % 32) - 1);
    for (int i = 0; i < half / 32; i++)
        rest |= digits[i];
    kept += bit(digits, half) && (rest || kept % 2);
    double magnitude = ldexp((double)kept, last - POINT);
    return sign * (magnitude >= ldexp(1, formats[type].past_greatest) ? INFINITY : magnitude);
}
