#include "client/scanctl/binary/npy.h"

#include <stdlib.h>
#include <unistd.h>

#include "client/scanctl/io/input.h"
#include "client/scanctl/io/output.h"
#include "common/fold/types.h"
#include "common/util.h"
#include "tests/support/command.h"
#include "tests/support/test.h"

#define HEADER(descr, shape) "{'descr': " descr ", 'fortran_order': False, 'shape': " shape ", }  \n"

static unsigned char file[1024], elements[8192];
static struct layout layout;
static scand_error err;

/* Fills `file` and returns its size. The data's bytes count up from 1. */
static size_t make_file(int version, const char *header, size_t data_size)
{
    size_t size =
        (size_t)sprintf((char *)file, "\x93NUMPY%c%c%c%c%c%c", version, 0, (int)strlen(header), 0, 0, 0);
    size -= version == 1 ? 2 : 0;
    size += (size_t)sprintf((char *)file + size, "%s", header);
    for (size_t i = 1; i <= data_size; i++)
        file[size++] = (unsigned char)i;
    return size;
}

/* Sets `layout`, `err` and, if they fit, `elements`. */
static int load_path(const char *path, uint32_t type)
{
    struct input input;
    err = (scand_error){0};
    memset(elements, 0xa5, sizeof elements);
    int status =
        input_open(&input, path,
                   &(struct text_options){.element = element_of_type(type), .type_option = "--type"}, &err);
    layout = input.layout;
    if (status == 0 && layout_size(&layout) <= sizeof elements)
        status = input_read(&input, elements, &err);
    input_close(&input);
    return status;
}

static int load(size_t size)
{
    return load_path(command_write_file("a.npy", file, size), 0);
}

static int load_from_pipe(size_t size)
{
    int ends[2];
    char path[32];
    REQUIRE(pipe(ends) == 0 && write(ends[1], file, size) == (ssize_t)size);
    close(ends[1]);
    sprintf(path, "/dev/fd/%d", ends[0]);
    int status = load_path(path, 0);
    close(ends[0]);
    return status;
}

TEST(npy_headers_of_every_version_and_writer_are_read)
{
    static const char *const headers[] = {
        HEADER("'<i2'", "(3,)"),
        HEADER("u'<i2'", "(3L,)"),
        "{\"shape\":(3,),\"fortran_order\":True,\"descr\":\"=i2\"}",
    };
    for (int version = 1; version <= 3; version++) {
        for (size_t i = 0; i < COUNT_OF(headers); i++) {
            size_t size = make_file(version, headers[i], 6);
            REQUIRE_OK(i % 2 ? load(size) : load_from_pipe(size), err);
            REQUIRE(layout.element->type == SCAND_I16 && layout.rank == 1 && layout.extents[0] == 3);
            REQUIRE(layout.column_major == (i == 2) && memcmp(elements, "\1\2\3\4\5\6\xa5", 7) == 0);
        }
    }
}

TEST(big_endian_npy_is_swapped_part_by_part)
{
    static const char *const cases[][2] = {
        {HEADER("'>u1'", "(8,)"), "\1\2\3\4\5\6\7\10"},
        {HEADER("'>f2'", "(4,)"), "\2\1\4\3\6\5\10\7"},
        {HEADER("'>c8'", "(1,)"), "\4\3\2\1\10\7\6\5"},
        {HEADER("'>f8'", "()"), "\10\7\6\5\4\3\2\1"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        REQUIRE_OK(load(make_file(1, cases[i][0], 8)), err);
        CHECK(memcmp(elements, cases[i][1], 8) == 0, "%s is misread", cases[i][0]);
    }
}

TEST(npy_that_we_cannot_read_is_refused_by_name)
{
    static const char *const cases[][2] = {
        {HEADER("'|O'", "(1,)"), "pickled"},
        {HEADER("[('a', '<i4')]", "(1,)"), "structured"},
        {HEADER("'<U1'", "(1,)"), "'<U1'"},
        {HEADER("'<f16'", "(1,)"), "'<f16'"},
        {HEADER("'<i4'", "(-1,)"), "damaged at \"-1"},
        {HEADER("'<i4'", "(1 1)"), "damaged"},
        {HEADER("'<i4'", "(1,), 'shape': (1,)"), "damaged"},
        {HEADER("'<i4'", "(1,)") "x", "damaged"},
        {HEADER("'<i4'", "(4611686018427387905,)"), "overflows"},
        {HEADER("'|u1'", "(4294967296, 4294967296)"), "overflows"},
        {HEADER("'|u1'", "(99999999999999999999999,)"), "overflows"},
        {HEADER("'<i4'", "(1,1,1,1,1,1,1,1,1)"), "more than 8 dimensions"},
        {"{'descr': '<i4', 'fortran_order': False}", "lacks"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        load(make_file(1, cases[i][0], 4));
        CHECK_ERROR(err, SCAND_ERR_INVALID, cases[i][1]);
    }
    load(make_file(4, HEADER("'<i4'", "(1,)"), 4));
    CHECK_ERROR(err, SCAND_ERR_INVALID, "version 4.0");
}

TEST(npy_of_any_other_length_than_its_own_is_refused)
{
    size_t whole = make_file(2, HEADER("'<i4'", "(3,)"), 13) - 1;
    for (size_t size = NPY_MAGIC_SIZE; size <= whole + 1; size += size + 1 == whole ? 2 : 1) {
        load(size);
        CHECK_ERROR(err, SCAND_ERR_INVALID, size < whole ? "cut off" : "too long");
        load_from_pipe(size);
        CHECK_ERROR(err, SCAND_ERR_INVALID, size < whole ? "cut off" : "too long");
    }
}

TEST(npy_with_a_damaged_byte_is_refused_or_keeps_its_data)
{
    for (int i = 0; i < 2000; i++) {
        size_t size = make_file(1 + i % 3, HEADER("'|u1'", "(2, 3)"), 6);
        file[NPY_MAGIC_SIZE + test_random_below(size - 6 - NPY_MAGIC_SIZE)] = (unsigned char)test_random();
        if (load_from_pipe(size) == 0)
            REQUIRE(layout_size(&layout) == 6 && memcmp(elements, "\1\2\3\4\5\6", 6) == 0);
    }
}

TEST(npy_and_raw_files_may_have_more_than_2_to_the_32_elements)
{
    size_t size = make_file(1, HEADER("'|u1'", "(4294967301,)"), 0);
    const char *path = command_write_file("big.npy", file, size);
    REQUIRE(truncate(path, (off_t)size + 4294967301) == 0);
    REQUIRE(load_path(path, 0) == 0 && layout_count(&layout) == 4294967301);
    path = command_write_file("big.bin", "", 0);
    REQUIRE(truncate(path, 2 * 4294967301) == 0);
    REQUIRE(load_path(path, SCAND_F16) == 0 && layout_count(&layout) == 4294967301);
}

TEST(arrays_of_every_type_and_shape_survive_npy)
{
    for (int i = 0; i < 200; i++) {
        struct layout want = {.element = element_of_type(1 + i % (TYPE_LIMIT - 1)),
                              .rank = test_random_below(5),
                              .column_major = i % 2};
        if (want.element->type == SCAND_BF16)
            continue;
        for (uint32_t axis = 0; axis < want.rank; axis++)
            want.extents[axis] = test_random_below(5);
        unsigned char data[sizeof elements];
        test_random_bytes(data, sizeof data);

        struct output output;
        const char *path = command_write_file("a.npy", "old", 3);
        REQUIRE_OK(output_open(&output, path, FORMAT_BY_NAME, want.element, &err), err);
        REQUIRE(output_write(&output, &(struct ndarray){want, data}, NULL, &err) == 0 &&
                output_commit(&output, &err) == 0);
        output_close(&output);

        REQUIRE_OK(load_path(path, 0), err);
        REQUIRE(layout.element->type == want.element->type && layout.rank == want.rank &&
                layout.column_major == want.column_major);
        REQUIRE(memcmp(layout.extents, want.extents, sizeof want.extents) == 0);
        REQUIRE(memcmp(elements, data, layout_size(&want)) == 0);
        REQUIRE((command_read_file("a.npy", data, sizeof data) - layout_size(&want)) % 64 == 0);
    }
}
