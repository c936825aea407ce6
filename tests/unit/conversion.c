/* type_convert, whose code both engines share, against the reference. */
#include <math.h>
#include <string.h>

#include "common/fold/types.h"
#include "tests/support/reference.h"
#include "tests/support/test.h"

static void require_same(uint32_t from, const void *bytes, uint32_t to)
{
    uint8_t out[1 + TYPE_MAX_SIZE + 1];
    memset(out, 0xa5, sizeof out);
    type_convert(from, bytes, to, out + 1);

    struct value value = value_read(bytes, from), wanted = value_convert(value, to);
    if (value_is_at(wanted, out + 1) && out[0] == 0xa5 && out[1 + value_types[to].size] == 0xa5)
        return;
    test_failed(__FILE__, __LINE__, "%s %s as %s: wanted %s and no byte beside it, got %s",
                value_types[from].name, value_text(value).text, value_types[to].name, value_text(wanted).text,
                value_text(value_read(out + 1, to)).text);
    test_abandon();
}

static void require_same_as_every_type(uint32_t from, const void *bytes)
{
    for (uint32_t to = SCAND_BOOL; to <= SCAND_C128; to++)
        if (value_converts(from, to))
            require_same(from, bytes, to);
}

/* x as a `from`, and the two values on either side of it. */
static void require_same_around(long double x, uint32_t from, uint32_t to)
{
    uint64_t bits[2] = {0};
    value_write(value_of_real(x, from), bits);
    bits[0] -= 2;
    for (int i = 0; i < 5; i++, bits[0]++)
        require_same(from, bits, to);
}

TEST(the_reference_knows_the_short_floats)
{
    static const struct {
        uint32_t type;
        uint16_t bits;
        long double from;
    } known[] = {
        {SCAND_F16, 0x3c00, 1},         {SCAND_F16, 0xc000, -2},          {SCAND_F16, 0x7bff, 65519},
        {SCAND_F16, 0x7c00, 65520},     {SCAND_F16, 0x0001, 0x1p-24},     {SCAND_F16, 0x0000, 0x1p-25},
        {SCAND_F16, 0x0400, 0x1p-14},   {SCAND_F16, 0x3555, 1.0L / 3},    {SCAND_F16, 0x6800, 2049},
        {SCAND_F16, 0x6802, 2051},      {SCAND_F16, 0x8000, -0.0},        {SCAND_BF16, 0x3f80, 1},
        {SCAND_BF16, 0x4049, 3.14159},  {SCAND_BF16, 0x7f7f, 0x1.fep127}, {SCAND_BF16, 0xff80, -0x1.ffp127},
        {SCAND_BF16, 0x0001, 0x1p-133}, {SCAND_BF16, 0x4380, 257},        {SCAND_BF16, 0x4382, 259},
    };
    for (size_t i = 0; i < sizeof known / sizeof *known; i++) {
        struct value value = value_of_real(known[i].from, known[i].type);
        uint16_t bits;
        value_write(value, &bits);
        CHECK(bits == known[i].bits && value_is_at(value, &bits), "%Lg became %#x", known[i].from, bits);
    }
}

TEST(only_complex_to_real_is_no_conversion)
{
    for (uint32_t from = SCAND_BOOL; from <= SCAND_C128; from++)
        for (uint32_t to = SCAND_BOOL; to <= SCAND_C128; to++)
            CHECK(type_converts(from, to) == value_converts(from, to), "from %u to %u", from, to);
}

TEST(every_value_of_8_or_16_bits_converts_to_every_type)
{
    for (uint32_t from = SCAND_BOOL; from <= SCAND_C128; from++)
        for (uint32_t bits = 0; value_types[from].size <= 2 && bits >> 8 * value_types[from].size == 0;
             bits++)
            require_same_as_every_type(from, &bits);
}

TEST(random_values_convert_between_all_types)
{
    for (uint32_t from = SCAND_BOOL; from <= SCAND_C128; from++) {
        for (int i = 0; i < 3000; i++) {
            uint8_t bytes[TYPE_MAX_SIZE];
            test_random_bytes(bytes, sizeof bytes);
            require_same_as_every_type(from, bytes);
            /* Random bits are mostly huge or tiny: these are of the sizes that integers have. */
            value_write(value_of_real(ldexpl((int64_t)test_random(), 4 - (int)test_random_below(72)), from),
                        bytes);
            require_same_as_every_type(from, bytes);
        }
    }
}

/* The powers of two are the integers' limits, and half a last place above one lies each float's first tie. */
TEST(limits_saturate_or_wrap_and_large_integers_are_rounded_once)
{
    static const long double factors[] = {1, 1 + 0x1p-8L, 1 + 0x1p-11L, 1 + 0x1p-24L, 1 + 0x1p-53L, INFINITY};
    for (uint32_t from = SCAND_BOOL; from <= SCAND_C128; from++)
        for (uint32_t to = SCAND_BOOL; to <= SCAND_C128; to++)
            for (int power = -1; power <= 65 && value_converts(from, to); power++)
                for (size_t i = 0; i < sizeof factors / sizeof *factors; i++) {
                    require_same_around(ldexpl(factors[i], power), from, to);
                    require_same_around(-ldexpl(factors[i], power), from, to);
                }
}

/* Going by way of f32 would round twice, and fail just beside a tie. */
TEST(every_tie_between_short_floats_goes_to_the_even_one)
{
    static const uint32_t sources[] = {SCAND_F32, SCAND_F64, SCAND_I32, SCAND_I64, SCAND_U32, SCAND_U64};
    for (uint32_t to = SCAND_F16; to <= SCAND_BF16; to++) {
        for (uint16_t bits = 0; isfinite(value_read(&bits, to).re); bits++) {
            long double next = value_read(&(uint16_t){(uint16_t)(bits + 1)}, to).re;
            long double tie =
                (value_read(&bits, to).re + fminl(next, ldexpl(1, value_types[to].max_exponent))) / 2;
            for (size_t i = 0; i < sizeof sources / sizeof *sources; i++) {
                require_same_around(tie, sources[i], to);
                require_same_around(-tie, sources[i], to);
            }
        }
    }
}
