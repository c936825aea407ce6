#include "client/scanctl/text.h"

#include <stdlib.h>

#include "common/types.h"
#include "common/util.h"
#include "tests/support/test.h"

/* Reads into memory of exactly the measured size, which the caller frees. NULL on failure. */
static void *read_list(const char *text, struct text_options options, struct layout *layout, scand_error *err)
{
    if (text_measure(text, &options, layout, err) < 0)
        return NULL;
    void *data = memset(malloc(layout_size(layout)), 0xa5, layout_size(layout));
    if (text_parse(text, &options, layout, data, err) == 0)
        return data;
    free(data);
    return NULL;
}

static void check_list(const char *text, struct text_options options, uint32_t type, const void *want,
                       size_t size)
{
    struct layout layout;
    scand_error err = {0};
    void *data = read_list(text, options, &layout, &err);
    CHECK(data && layout.type == type && layout_size(&layout) == size && memcmp(data, want, size) == 0,
          "\"%.80s\" is misread. %s", text, err.message);
    free(data);
}

TEST(a_list_reads_the_same_however_it_was_saved)
{
    static const char *const texts[] = {
        "1 -2 30",
        "1\n-2\n30\n",
        "1,-2,30\n",
        "1;-2;30",
        "1\t-2\t30\r\n",
        " 1,  -2 ,\t30, ",
        "1\r-2\r30\r",
        "\t1   -2  30 \n\n",
        "1,\n-2,\n30,\n",
        "\n\n1\r\n\r\n  -2\r\n;;\r\n+30",
        "\357\273\2771\n-2\n30",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        check_list(texts[i], (struct text_options){0}, SCAND_I64, (int64_t[]){1, -2, 30}, 24);
    check_list(" \n\n", (struct text_options){0}, SCAND_I64, "", 0);
}

TEST(one_number_that_is_no_integer_makes_the_list_f64)
{
    check_list("-0 100000000000000000000 2.0", (struct text_options){0}, SCAND_F64, (double[]){-0.0, 1e20, 2},
               24);
    check_list("1 inf", (struct text_options){0}, SCAND_F64, (double[]){1, INFINITY}, 16);
}

TEST(an_empty_cell_is_nan_when_asked)
{
    check_list("1,,3", (struct text_options){.empty_is_nan = true}, SCAND_F64, (double[]){1, NAN, 3}, 24);
}

TEST(text_that_could_be_misread_is_refused_with_its_line)
{
    static const char *const cases[][2] = {
        {"1 2\n3 4\n", "line 1 has several cells"},
        {"1\n\n2,5\n", "line 3 has several cells"},
        {"1,5;2,5", "line 1: '1,5' is not a number"},
        {"1,5 2,5", "'5 2' is not a number"},
        {"1 000\t2 000", "'1 000' is not a number"},
        {"mass\n1\n", "line 1: 'mass' is not a number"},
        {"1\r\n\r\n#N/A\r\n", "line 3: '#N/A' is not a number"},
        {"1,,3", "line 1: cell 2 is empty"},
        {"1\t\t3", "line 1: cell 2 is empty"},
        {"1\n9223372036854775808\n", "line 2: '9223372036854775808' does not fit i64"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct layout layout;
        scand_error err = {0};
        free(read_list(cases[i][0], (struct text_options){0}, &layout, &err));
        CHECK_ERROR(err, SCAND_ERR_INVALID, cases[i][1]);
    }
}

TEST(lists_of_every_type_survive_writing_and_reading)
{
    static unsigned char values[10000 * TYPE_MAX_SIZE];
    for (uint32_t type = 1; type < TYPE_LIMIT; type++) {
        struct layout layout = {.type = type, .rank = 1, .extents = {5000 + test_random_below(5000)}};
        /* Text keeps neither a NaN's bits nor a bool's, and without this bit of its exponent no float is NaN.
         */
        unsigned mask = type == SCAND_BOOL ? 1 : type >= SCAND_F16 ? 0xbf : 0xff;
        for (size_t i = 0; i < sizeof values; i++)
            values[i] = test_random() & mask;
        char *text;
        size_t length;
        FILE *file = open_memstream(&text, &length);
        CHECK(text_write(file, &layout, values), "cannot write");
        fclose(file);
        check_list(text, (struct text_options){.type = type}, type, values, layout_size(&layout));
        free(text);
    }
}
