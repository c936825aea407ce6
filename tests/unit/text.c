#include "client/scanctl/text/text.h"

#include <stdlib.h>

#include "common/fold/types.h"
#include "common/util.h"
#include "tests/support/test.h"

/* Reads into memory of exactly the measured size, which the caller frees. NULL on failure. */
static void *read_list(const char *text, struct text_options options, struct layout *layout, scand_error *err)
{
    struct table table;
    void *data = NULL;
    if (text_measure(&table, text, &options, layout, err) == 0) {
        data = memset(malloc(layout_size(layout)), 0xa5, layout_size(layout));
        if (values_parse(&table, layout->element, data, NULL, err) < 0)
            free(data), data = NULL;
    }
    text_close(&table);
    return data;
}

static void check_list(const char *text, struct text_options options, uint32_t type, const void *want,
                       size_t size)
{
    struct layout layout;
    scand_error err = {0};
    void *data = read_list(text, options, &layout, &err);
    CHECK(data && layout.element->type == type && layout_size(&layout) == size &&
              memcmp(data, want, size) == 0,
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
        " 1,  -2 ,\t30 ",
        "1\r-2\r30\r",
        "  1   -2  30 \n\n",
        "\n\n1\r\n\r\n  -2\t\r\n;;\r\n+30",
        "\357\273\2771\n-2\n30",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        check_list(texts[i], (struct text_options){0}, SCAND_I64, (int64_t[]){1, -2, 30}, 24);
    check_list(" \n\n", (struct text_options){0}, SCAND_I64, "", 0);
}

TEST(a_table_reads_the_same_however_it_was_saved)
{
    static const char *const texts[] = {
        "1,2,3\n-4,5,6",
        "  1   2 3 \r\n -4 5   6\r\n",
        "1\t2\t3\r-4\t 5 \t6\r",
        ";;\n1; 2; 3\n\n;;\n-4;\t5;6\n ; ;\n",
    };
    const struct layout want = {.rank = 2, .extents = {2, 3}};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct layout layout;
        free(read_list(texts[i], (struct text_options){0}, &layout, NULL));
        CHECK(layout_same_shape(&layout, &want) && !layout.column_major, "\"%s\" has the wrong shape",
              texts[i]);
        check_list(texts[i], (struct text_options){0}, SCAND_I64, (int64_t[]){1, 2, 3, -4, 5, 6}, 48);
    }
}

TEST(one_number_that_is_no_integer_makes_the_list_f64)
{
    check_list("-0 100000000000000000000 2.0", (struct text_options){0}, SCAND_F64, (double[]){-0.0, 1e20, 2},
               24);
    check_list("1 inf", (struct text_options){0}, SCAND_F64, (double[]){1, INFINITY}, 16);
}

TEST(an_empty_cell_is_nan_when_asked)
{
    const struct text_options options = {.empty_is_nan = true};
    check_list(",1,,3.5, ", options, SCAND_F64, (double[]){NAN, 1, NAN, 3.5}, 32);
    check_list("\t1.0\n2\t\n", options, SCAND_F64, (double[]){NAN, 1, 2, NAN}, 32);
}

static char *written(const struct ndarray *array, const struct ndarray *keys)
{
    char *text;
    size_t length;
    FILE *file = open_memstream(&text, &length);
    CHECK(text_write(file, array, keys, 0, layout_count(&array->layout)), "cannot write");
    fclose(file);
    return text;
}

TEST(text_has_a_line_for_each_row_of_the_last_axis_or_each_key)
{
    int8_t values[] = {1, 2, 3, 4, 5, -6};
    char *rows = written(
        &(struct ndarray){{.element = element_of_type(SCAND_I8), .rank = 3, .extents = {3, 1, 2}}, values},
        NULL);
    CHECK(strcmp(rows, "1,2\n3,4\n5,-6\n") == 0, "%s", rows);
    char *pairs =
        written(&(struct ndarray){layout_vector(element_of_type(SCAND_I8), 2), values},
                &(struct ndarray){layout_vector(element_of_type(SCAND_F32), 2), (float[]){0.1F, -7}});
    CHECK(strcmp(pairs, "0.1,1\n-7,2\n") == 0, "%s", pairs);
    free(rows);
    free(pairs);
}

TEST(tables_of_every_type_survive_writing_and_reading)
{
    static unsigned char values[10000 * TYPE_MAX_SIZE];
    for (uint32_t type = 1; type < TYPE_LIMIT; type++) {
        struct layout layout = {.element = element_of_type(type),
                                .rank = 2,
                                .extents = {500 + test_random_below(500), 1 + type % 10}};
        /* Text keeps neither a NaN's bits nor a bool's, and without this bit of its exponent no float is NaN.
         */
        unsigned mask = type == SCAND_BOOL ? 1 : type >= SCAND_F16 ? 0xbf : 0xff;
        for (size_t i = 0; i < sizeof values; i++)
            values[i] = test_random() & mask;
        char *text = written(&(struct ndarray){layout, values}, NULL);
        check_list(text, (struct text_options){.element = element_of_type(type)}, type, values,
                   layout_size(&layout));
        free(text);
    }
}

/* Those next to the middle between two doubles are where a second rounding would show. */
TEST(long_decimals_are_rounded_as_libc_rounds_them)
{
    enum { COUNT = 50000 };
    static char text[COUNT * 32];
    static double want[COUNT];
    char *end = text;
    for (size_t i = 0; i < COUNT; i++) {
        double below = 1 + (double)test_random() / (2 + (double)test_random_below(1000000) * 1e10);
        char *start = end;
        end += sprintf(end, "%.18Lg\n", ((long double)below + nextafter(below, INFINITY)) / 2);
        want[i] = strtod(start, NULL);
    }
    check_list(text, (struct text_options){.element = element_of_type(SCAND_F64)}, SCAND_F64, want,
               sizeof want);
}
