/* Arrays of records in scanctl's files: tables, structured .npy and raw bytes. */
#include <stddef.h>
#include <stdlib.h>

#include "client/scanctl/binary/npy.h"
#include "client/scanctl/io/input.h"
#include "client/scanctl/io/output.h"
#include "client/scanctl/job/operator_file.h"
#include "common/util.h"
#include "tests/support/command.h"
#include "tests/support/test.h"

#define ITEM "struct { int16_t id; double value; }"
#define BYTES(text) text, sizeof(text) - 1

struct item {
    int16_t id;
    double value;
};

static struct operator_file user;
static struct layout layout;
static _Alignas(8) unsigned char elements[1024];
static scand_error err;

static const struct element *use_type(const char *type)
{
    char source[1024];
    int size = snprintf(source, sizeof source, "typedef %s T; T combine(T a, T b) { return b; }", type);
    operator_file_close(&user);
    REQUIRE(operator_file_open(&user, command_write_file("op.c", source, (size_t)size)) == 0);
    return user.elements[USER_IN];
}

/* Sets `layout`, `elements` and `err`. */
static int load_path(const char *path)
{
    struct input input;
    err = (scand_error){0};
    memset(elements, 0xa5, sizeof elements);
    int status = input_open(&input, path, &(struct text_options){.element = user.elements[USER_IN]}, &err);
    layout = input.layout;
    if (status == 0 && CHECK(layout_size(&layout) <= sizeof elements, "too many elements"))
        status = input_read(&input, elements, &err);
    input_close(&input);
    return status;
}

static int load(const char *name, const void *bytes, size_t size)
{
    return load_path(command_write_file(name, bytes, size));
}

static int load_npy(const char *descr, const char *order, const char *shape, const void *data, size_t size)
{
    char file[2048] = "\x93NUMPY\1";
    int length = sprintf(file + 10, "{'descr': %s, 'fortran_order': %s, 'shape': %s}", descr, order, shape);
    memcpy(file + 8, &(uint16_t){(uint16_t)length}, 2);
    memcpy(file + 10 + length, data, size);
    return load("a.npy", file, 10 + (size_t)length + size);
}

static bool has_items(const struct item *want, size_t count)
{
    bool same = layout_count(&layout) == count;
    for (size_t i = 0; same && i < count; i++) {
        struct item got;
        memcpy(&got, elements + i * sizeof got, sizeof got);
        same = got.id == want[i].id && got.value == want[i].value;
    }
    return same;
}

TEST(a_table_s_cells_are_read_in_their_fields_types)
{
    static const struct item want[] = {{1, 0.5}, {-2, 3}};
    use_type(ITEM);
    REQUIRE(load("a", BYTES("1,0.5\n-2,3\n")) == 0 && layout.rank == 1 && has_items(want, 2));
    REQUIRE(load("a", BYTES("1.0\t.5")) == 0 && layout.rank == 1 && has_items(want, 1));
    REQUIRE(load("a", BYTES("1 0.5 -2 3")) == 0 && layout.rank == 2 && has_items(want, 2));
    REQUIRE(load("a", BYTES("\xfe\xff\0\x31\0;\0.\0\x35\0\r\0\n")) == 0 && has_items(want, 1));
    REQUIRE(load("a", BYTES("\n")) == 0 && has_items(want, 0));

    static const char *const refused[][2] = {
        {"1,2\n32768,2", "line 2, column 1, field id: '32768' does not fit i16"},
        {"0.5,2", "field id: '0.5' is not a whole number"},
        {"1,1e999", "field value: '1e999' does not fit f64"},
        {"\n1,2,3", "line 2 has 3 cells, but the operator takes {id, value}"},
        {"1\n2\n", "line 1 has 1 cell, but"},
        {"1,2\n3\n", "line 2 has 1 cell, but line 1 has 2"},
        {"1,2\n3,\n", "line 2, column 2, field value: the cell is empty"},
        {"1;1.200", "may mark decimals or thousands"},
    };
    for (size_t i = 0; i < COUNT_OF(refused); i++) {
        load("a", refused[i][0], strlen(refused[i][0]));
        CHECK_ERROR(err, SCAND_ERR_INVALID, refused[i][1]);
    }
}

TEST(a_structured_array_s_fields_are_found_by_name_or_else_by_position)
{
    static const struct {
        const char *descr, *data;
        size_t size;
    } cases[] = {
        {"[('id', '<i2'), ('', '|V6'), ('value', '<f8')]", BYTES("\2\1______\0\0\0\0\0\0\x08\x40")},
        {"[('id', '>i2'), ('', '|V6'), ('value', '>f8')]", BYTES("\1\2______\x40\x08\0\0\0\0\0\0")},
        {"[('id', '>i4'), ('value', '<f2')]", BYTES("\0\0\1\2\0\x42")},
        {"[('value', '|u1'), ('id', '<u2')]", BYTES("\3\2\1")},
        {"[('Value', '|u1'), ('ID', '<u2')]", BYTES("\3\2\1")},
        {"[('f0', '<u2'), ('f1', '|u1')]", BYTES("\2\1\3")},
        {"[('pair', '<u2', (2,))]", BYTES("\2\1\3\0")},
        {"[(('a title', 'value'), '|i1'), (\"it's\", '<U1'), ('day', '<M8[D]'), ('id', '<i2')]",
         BYTES("\3____________\2\1")},
    };
    use_type(ITEM);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        CHECK(load_npy(cases[i].descr, "False", "(1,)", cases[i].data, cases[i].size) == 0 &&
                  has_items(&(struct item){258, 3}, 1),
              "%s is misread. %s", cases[i].descr, err.message);
}

TEST(a_plain_array_gives_its_last_axes_to_the_fields)
{
    static const struct item want[] = {{1, 2}, {3, 4}, {5, 6}};
    use_type(ITEM);
    REQUIRE(load_npy("'|u1'", "False", "(3, 2)", BYTES("\1\2\3\4\5\6")) == 0 && has_items(want, 3));
    REQUIRE(load_npy("'|u1'", "True", "(3, 2)", BYTES("\1\3\5\2\4\6")) == 0 && has_items(want, 3));
    use_type("struct { uint8_t m[2][2]; }");
    REQUIRE(load_npy("'|u1'", "True", "(2, 2, 2)", BYTES("\1\5\3\7\2\6\4\10")) == 0 && layout.rank == 1);
    REQUIRE(memcmp(elements, BYTES("\1\2\3\4\5\6\7\10\xa5")) == 0);
    use_type("float");
    REQUIRE(load_npy("'>i2'", "False", "(1, 2)", BYTES("\1\0\xff\xff")) == 0 && layout.rank == 2);
    float got[2];
    memcpy(got, elements, sizeof got);
    REQUIRE(got[0] == 256 && got[1] == -1);
}

TEST(an_array_that_does_not_suit_the_operator_is_refused)
{
    static const struct {
        const char *type, *descr, *shape, *data;
        size_t size;
        const char *words;
    } cases[] = {
        {ITEM, "[('value', '|u1'), ('key', '|u1')]", "(0,)", BYTES(""),
         "holds {value, key}, and the operator takes {id, value}"},
        {ITEM, "[('id', '|u1')]", "(0,)", BYTES(""), "holds {id}"},
        {ITEM, "[]", "(9,)", BYTES(""), "holds {}"},
        {ITEM, "[('id', '|S4'), ('value', '<f8')]", "(0,)", BYTES(""), "'id' is not a real number"},
        {ITEM, "[('id', '<i2'), ('value', '<c8')]", "(0,)", BYTES(""), "'value' is not a real number"},
        {ITEM, "[('id', '<i2'), ('value', '<f8'), ('more', '|O')]", "(0,)", BYTES(""), "pickled"},
        {ITEM, "[('id', '<i2', (99999999999,))]", "(0,)", BYTES(""), "more than 4096 fields"},
        {ITEM, "[('id', '<i2'), ('value' '<f8')]", "(0,)", BYTES(""), "damaged"},
        {ITEM, "'<f8'", "(0, 3)", BYTES(""), "its shape is (0, 3)"},
        {ITEM, "[('id', '<u2'), ('value', '|u1')]", "(2,)", BYTES("\0\0\0\0\x80\0"),
         "element 1, field id: 32768 does not fit the operator's i16"},
        {"struct { int m[2][2]; }", "[('m', '<i4', (3, 3))]", "(0,)", BYTES(""), "names and shapes"},
        {"struct { int m[2][3]; }", "[('m', '<i4', (3, 2))]", "(0,)", BYTES(""), "names and shapes"},
        {"double", "[('a', '<f8'), ('b', '<f8')]", "(0,)", BYTES(""), "one field by itself"},
        {"double", "'<c16'", "(0,)", BYTES(""), "complex"},
        {"uint64_t", "'|i1'", "()", BYTES("\xff"), "-1 does not fit"},
        {"int64_t", "'<f4'", "()", BYTES("\0\0\0\x5f"), "e+18 does not fit"},
        {"int", "'<f2'", "()", BYTES("\0\x38"), "0.5 does not fit"},
        {"bool", "'|u1'", "()", BYTES("\2"), "2 does not fit"},
        {"float", "'<f8'", "()", BYTES("\0\0\0\0\0\0\0\x7f"), "does not fit the operator's f32"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        use_type(cases[i].type);
        load_npy(cases[i].descr, "False", cases[i].shape, cases[i].data, cases[i].size);
        CHECK_ERROR(err, SCAND_ERR_INVALID, cases[i].words);
    }
}

static const char *const nested_types[][2] = {
    {ITEM, "[('id', '<i2'), ('', '|V6'), ('value', '<f8')]"},
    {"struct { float m[2][3]; bool m2; }", "[('m', '<f4', (2,3,)), ('m2', '|b1'), ('', '|V3')]"},
    {"struct { char c; struct { int x[1]; uint8_t y; } p[11], q; long n; }",
     "[('c', '|i1'), ('', '|V3'), ('p', [('x', '<i4', (1,)), ('y', '|u1'), ('', '|V3')], (11,)), "
     "('q', [('x', '<i4', (1,)), ('y', '|u1'), ('', '|V3')]), ('', '|V4'), ('n', '<i8')]"},
};

TEST(a_record_s_dtype_has_its_members_and_its_padding)
{
    for (size_t i = 0; i < COUNT_OF(nested_types); i++) {
        char text[512] = "";
        FILE *file = fmemopen(text, sizeof text, "w");
        dtype_write(file, use_type(nested_types[i][0]));
        fclose(file);
        CHECK(strcmp(text, nested_types[i][1]) == 0, "%s is written %s", nested_types[i][0], text);
    }
}

static void check_round_trip(const char *name, const struct ndarray *array)
{
    const struct element *element = array->layout.element;
    struct output output;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", test_folder(), name);
    REQUIRE(output_open(&output, path, FORMAT_BY_NAME, element, &err) == 0 &&
            output_write(&output, array, NULL, &err) == 0 && output_commit(&output, &err) == 0);
    REQUIRE_OK(load_path(path), err);
    REQUIRE(layout_count(&layout) == layout_count(&array->layout));
    for (size_t at = 0; at < layout_size(&layout); at += element->size)
        for (const struct element_field *field = element->fields;
             field < element->fields + element->field_count; field++)
            CHECK(memcmp(elements + at + field->offset, (char *)array->data + at + field->offset,
                         scand_type_size(field->type)) == 0,
                  "%s in %s has changed", field->path, name);
}

TEST(records_read_back_the_same_from_every_format)
{
    for (size_t i = 0; i < COUNT_OF(nested_types); i++) {
        const struct element *element = use_type(nested_types[i][0]);
        unsigned char data[6 * ELEMENT_MAX_SIZE];
        test_random_bytes(data, sizeof data);
        for (size_t at = 0; at < (size_t)6 * element->size; at += element->size) {
            for (const struct element_field *field = element->fields;
                 field < element->fields + element->field_count; field++) {
                unsigned char *top = data + at + field->offset + scand_type_size(field->type) - 1;
                *top &= field->type == SCAND_BOOL ? 1 : 0xbf; /* no NaNs, whose bits text does not keep */
            }
        }
        struct ndarray array = {{.element = element, .rank = 2, .extents = {2, 3}}, data};
        check_round_trip("a.npy", &array);
        check_round_trip("a.txt", &array);
        check_round_trip("a.bin", &array);
    }
}
