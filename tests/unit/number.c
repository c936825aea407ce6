#include "client/scanctl/array/number.h"

#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/fold/types.h"
#include "common/util.h"
#include "tests/support/test.h"

static int parse(const char *text, uint32_t type, void *value, scand_error *err)
{
    return number_parse(text, strchr(text, 0), type, value, err);
}

static const char *format(uint32_t type, const void *value)
{
    static char text[NUMBER_TEXT_MAX + 1];
    *number_format(type, value, text) = 0;
    return text;
}

/* The reference reader. Through a double it is exact for the few digits that 16-bit floats have. */
static bool libc_reads_as(const char *text, uint32_t type, uint64_t bits)
{
    uint64_t read = 0;
    type_convert(SCAND_F64, &(double){type == SCAND_F32 ? strtof(text, NULL) : strtod(text, NULL)}, type,
                 &read);
    return read == bits;
}

/* Tries ever more digits: the nearest decimal, and then its two neighbours. */
static long double shortest_by_search(uint32_t type, uint64_t bits, double x)
{
    static const int directions[] = {FE_TONEAREST, FE_DOWNWARD, FE_UPWARD};
    for (int places = 0;; places++) {
        for (size_t i = 0; i < COUNT_OF(directions); i++) {
            char text[400];
            fesetround(directions[i]);
            snprintf(text, sizeof text, "%.*e", places, x);
            fesetround(FE_TONEAREST);
            if (libc_reads_as(text, type, bits))
                return strtold(text, NULL);
        }
    }
}

static void require_shortest(uint32_t type, uint64_t bits)
{
    double x;
    type_convert(type, &bits, SCAND_F64, &x);
    if (!isfinite(x))
        return;
    const char *text = format(type, &bits);
    uint64_t read = 0;
    long double want = shortest_by_search(type, bits, x);
    if (strtold(text, NULL) == want && parse(text, type, &read, NULL) == 0 && read == bits)
        return test_passed();
    test_failed(__FILE__, __LINE__, "%s %a prints as %s, not %.17Lg, or reads back wrong",
                scand_type_name(type), x, text, want);
    test_abandon();
}

TEST(every_16_bit_float_prints_in_the_fewest_digits_that_read_back)
{
    for (uint64_t bits = 0; bits <= 0x8100; bits++) {
        require_shortest(SCAND_F16, bits);
        require_shortest(SCAND_BF16, bits);
    }
}

TEST(wide_floats_print_in_the_fewest_digits_that_read_back)
{
    for (uint64_t exponent = 1; exponent < 2048; exponent++) {
        for (int step = -1; step <= 1; step++) {
            require_shortest(SCAND_F64, (exponent << 52) + step);
            require_shortest(SCAND_F32, (uint32_t)((exponent << 23) + step));
        }
    }
    for (uint64_t i = 0; i < 3000; i++) {
        double everyday = (double)test_random_below(1000000) / pow(10, (double)test_random_below(40) - 20);
        require_shortest(SCAND_F64, i);
        require_shortest(SCAND_F64, test_random());
        require_shortest(SCAND_F64, f64_to_bits(everyday));
        require_shortest(SCAND_F32, i);
        require_shortest(SCAND_F32, (uint32_t)test_random());
        require_shortest(SCAND_F32, f32_to_bits((float)everyday));
    }
}

TEST(integers_print_as_printf_does_and_read_back)
{
    for (int i = 0; i < 20000; i++) {
        uint32_t type = SCAND_I8 + (uint32_t)test_random_below(8);
        int unused = 64 - 8 * (int)scand_type_size(type);
        uint64_t bits = test_random() >> test_random_below(64), read = 0;
        bits = (i % 2 ? bits : ~bits) << unused >> unused;
        char want[32];
        if (type <= SCAND_I64)
            sprintf(want, "%lld", (long long)(bits << unused) >> unused);
        else
            sprintf(want, "%llu", (unsigned long long)bits);
        REQUIRE(strcmp(format(type, &bits), want) == 0);
        REQUIRE(parse(want, type, &read, NULL) == 0 && read == bits);
    }
}

TEST(random_decimals_read_as_libc_reads_them)
{
    for (int i = 0; i < 50000; i++) {
        char text[80];
        sprintf(text, "%s%d.%0*llue%d", i % 2 ? "-" : "", (int)test_random_below(1000),
                (int)test_random_below(9), (unsigned long long)(test_random() >> test_random_below(64)),
                (int)test_random_below(70) - 45);
        uint64_t wide = 0, narrow = 0;
        REQUIRE(parse(text, SCAND_F64, &wide, NULL) == 0 && libc_reads_as(text, SCAND_F64, wide));
        REQUIRE(parse(text, SCAND_F32, &narrow, NULL) == 0 && libc_reads_as(text, SCAND_F32, narrow));
    }
}

TEST(numbers_are_read_in_any_usual_spelling_and_rounded_once)
{
    static const struct {
        uint32_t type;
        const char *text, *want;
    } cases[] = {
        {SCAND_I8, "-128", "-128"},
        {SCAND_U8, "-0", "0"},
        {SCAND_I32, "+007", "7"},
        {SCAND_I32, "1.200000000000000000000000e+02", "120"},
        {SCAND_I32, "0e999999999999999999999", "0"},
        {SCAND_I64, "-9223372036854775808", "-9223372036854775808"},
        {SCAND_I64, "9007199254740993.0", "9007199254740993"},
        {SCAND_U64, "18446744073709551615", "18446744073709551615"},
        {SCAND_BOOL, "1", "1"},
        {SCAND_F64, "-0", "-0"},
        {SCAND_F64, ".0001", "0.0001"},
        {SCAND_F64, "1E-5", "1e-05"},
        {SCAND_F64, "1e15", "1000000000000000"},
        {SCAND_F64, "15.e15", "1.5e+16"},
        {SCAND_F64, "-Infinity", "-inf"},
        {SCAND_F32, "-NaN", "nan"},
        {SCAND_F32, "16777217", "16777216"},
        {SCAND_F32, "16777217.00000000000000000001", "16777218"},
        {SCAND_F32, "-16777218.99999999999999999999", "-16777218"},
        {SCAND_F16, "2049.00000000000000000001", "2050"},
        {SCAND_F16, "65519.99999999999999999999", "65500"},
        {SCAND_BF16, "257.00000000000000000001", "258"},
        {SCAND_C64, "0.1-2e-7j", "0.1-2e-07j"},
        {SCAND_C128, "(1+2j)", "1+2j"},
        {SCAND_C128, "-3j", "0-3j"},
        {SCAND_C128, "4", "4+0j"},
        {SCAND_C128, "nan-infj", "nan-infj"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char value[TYPE_MAX_SIZE];
        scand_error err;
        REQUIRE_OK(parse(cases[i].text, cases[i].type, value, &err), err);
        const char *got = format(cases[i].type, value);
        CHECK(strcmp(got, cases[i].want) == 0, "%s reads as %s, not %s", cases[i].text, got, cases[i].want);
    }
}

TEST(a_number_that_does_not_fit_is_refused_by_value)
{
    static const struct {
        uint32_t type;
        const char *text;
    } cases[] = {
        {SCAND_I8, "128"},
        {SCAND_I8, "-129"},
        {SCAND_U8, "256"},
        {SCAND_U64, "-1"},
        {SCAND_BOOL, "2"},
        {SCAND_I64, "9223372036854775808"},
        {SCAND_U64, "18446744073709551616"},
        {SCAND_U64, "2e19"},
        {SCAND_I32, "1.5"},
        {SCAND_I32, "1.00000000000000000000001"},
        {SCAND_I32, "nan"},
        {SCAND_I32, "inf"},
        {SCAND_F16, "65520"},
        {SCAND_F32, "1e39"},
        {SCAND_F64, "-1e309"},
        {SCAND_F64, "1+2j"},
        {SCAND_C64, "1+1e39j"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char value[TYPE_MAX_SIZE];
        scand_error err = {0};
        parse(cases[i].text, cases[i].type, value, &err);
        CHECK_ERROR(err, SCAND_ERR_INVALID, cases[i].text);
        CHECK_ERROR(err, SCAND_ERR_INVALID, "does not fit");
    }
}

TEST(what_only_begins_like_a_number_is_refused_in_every_type)
{
    static const char *const texts[] = {"",    "-",    ".",   "e5",  "1e",         "1e+",  "1.2.3",
                                        "--1", "0x10", "1,5", "5%",  "1_000",      "nano", "1+2",
                                        "1+j", "1jj",  "(5",  "(5)", "2024-01-02", "12:30"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        for (uint32_t type = 1; type < TYPE_LIMIT; type++) {
            char value[TYPE_MAX_SIZE];
            scand_error err = {0};
            parse(texts[i], type, value, &err);
            CHECK_ERROR(err, SCAND_ERR_INVALID, "is not a number");
        }
    }
}
