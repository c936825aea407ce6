/* A libFuzzer target. A .npy file is either refused with a reason, or gives the same elements from a file and
 * from a pipe, whole and in pieces; and those of a plain array are the ones that its bytes spell.
 *
 * An input that starts with a brace is a header, and gets a preamble and data to suit. Any other is all that
 * follows the magic. */
#undef NDEBUG
#include "client/scanctl/binary/npy.h"

#include <assert.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client/scanctl/io/binary.h"
#include "common/util.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

enum { DATA_MAX = 4096, FILE_MAX = 3 * DATA_MAX, POISON = 0xa5 }; /* a file fits in a pipe */

static uint8_t file[FILE_MAX];
static size_t file_size;

/* As an operator takes. */
static const struct element record = {
    .size = 16,
    .field_count = 2,
    .fields = (struct element_field[]){{SCAND_I32, 0, .path = "id"}, {SCAND_F64, 8, .path = "v"}}};

static int read_header(void *bytes, size_t size, struct layout *layout, struct element **dtype)
{
    FILE *stream = fmemopen((char *)bytes + NPY_MAGIC_SIZE, size - NPY_MAGIC_SIZE, "r");
    int status = npy_read_header(stream, layout, dtype, NULL);
    fclose(stream);
    return status;
}

static void make_file(const uint8_t *bytes, size_t size)
{
    bool is_header = size > 0 && *bytes == '{';
    uint8_t *end = mempcpy(file, NPY_MAGIC, NPY_MAGIC_SIZE);
    if (is_header)
        end = mempcpy(end, (uint8_t[]){1, 0, (uint8_t)size, (uint8_t)(size >> 8)}, 4);
    file_size = (size_t)((uint8_t *)mempcpy(end, bytes, size) - file);
    struct layout layout;
    struct element *dtype = NULL;
    if (is_header && read_header(file, file_size, &layout, &dtype) == 0 && layout_size(&layout) <= DATA_MAX)
        for (size_t i = 0; i < layout_size(&layout); i++)
            file[file_size++] = (uint8_t)(bytes[i % size] + i / size);
    free(dtype);
}

static FILE *open_file(bool as_pipe)
{
    int ends[2];
    if (as_pipe)
        assert(pipe(ends) == 0);
    else
        ends[1] = dup(ends[0] = memfd_create("npy", 0));
    assert(write(ends[1], file, file_size) == (ssize_t)file_size);
    close(ends[1]);
    lseek(ends[0], 0, SEEK_SET);
    return fdopen(ends[0], "r");
}

static void check_layout(const struct layout *layout)
{
    const struct element *element = layout->element;
    uint64_t end = 0, size = element->size;
    assert(layout->rank <= SCAND_MAX_RANK);
    for (uint32_t i = 0; i < layout->rank; i++)
        assert(!__builtin_mul_overflow(size, layout->extents[i], &size) && size <= INT64_MAX);
    for (const struct element_field *field = element->fields; field < element->fields + element->field_count;
         field++) {
        assert(field->offset >= end && memchr(field->path, 0, sizeof field->path));
        end = field->offset + (field->type ? type_info(field->type)->size : 0);
    }
    assert(end <= element->size);
}

static void check_header_survives(const struct layout *layout)
{
    char *bytes;
    size_t size;
    FILE *stream = open_memstream(&bytes, &size);
    assert(npy_write_header(stream, layout) && fclose(stream) == 0 && size % 64 == 0);
    struct layout again;
    struct element *dtype = NULL;
    assert(read_header(bytes, size, &again, &dtype) == 0 && layout_same_shape(&again, layout));
    assert(again.column_major == layout->column_major && dtype->type == layout->element->type);
    free(dtype);
    free(bytes);
}

/* `rows` should hold a plain array's elements, little-endian and in row-major order. */
static void check_elements(const struct layout *stored, const uint8_t *rows)
{
    const struct element *element = stored->element;
    const uint8_t *data = file + file_size - layout_size(stored);
    uint32_t part = element->size / (type_info(element->type)->class == TYPE_COMPLEX ? 2 : 1);
    uint32_t flip = element->fields->big_endian ? part - 1 : 0;
    for (uint64_t i = 0; i < layout_count(stored); i++) {
        uint64_t place = stored->column_major ? 0 : i, rest = i;
        for (uint32_t axis = stored->rank; stored->column_major && axis-- > 0; rest /= stored->extents[axis])
            place = place * stored->extents[axis] + rest % stored->extents[axis];
        for (uint32_t byte = 0; byte < element->size; byte++)
            assert(rows[i * element->size + byte] == data[place * element->size + (byte ^ flip)]);
    }
}

static int read_in_pieces(struct input *input, uint8_t *data, scand_error *err)
{
    uint64_t count = layout_count(&input->layout), piece = 1 + file_size % 7;
    void *scratch = malloc(min_u64(piece, count) * binary_stored_size(input));
    int status = 0;
    for (uint64_t first = 0; status == 0 && first < count; first += piece)
        status = binary_read_piece(input, first, min_u64(piece, count - first),
                                   data + first * input->layout.element->size, scratch, err);
    free(scratch);
    return status;
}

/* Returns the elements in row-major order, or NULL if the file is refused. */
static uint8_t *load(const struct element *wanted, bool as_pipe, size_t *size)
{
    struct input input = {.file = open_file(as_pipe), .format = FORMAT_NPY, .options.element = wanted};
    scand_error err = {0};
    uint8_t *data = NULL;
    int status = binary_open(&input, &err);
    if (status == 0)
        check_layout(&input.stored);
    if (status == 0 && layout_size(&input.stored) > file_size) {
        assert(as_pipe); /* a file's length is checked as it is opened */
    } else if (status == 0) {
        input.layout = layout_vector(input.whole.element, layout_count(&input.whole));
        *size = layout_size(&input.layout);
        data = memset(malloc(*size), POISON + as_pipe, *size);
        status = as_pipe && *size > 0 && binary_is_in_order(&input) ? read_in_pieces(&input, data, &err)
                                                                    : binary_read_whole(&input, data, &err);
    }
    if (status < 0) {
        assert(err.code == status && *err.message);
        free(data);
        data = NULL;
    }
    if (data && !wanted) {
        check_elements(&input.stored, data);
        check_header_survives(&input.stored);
    }
    fclose(input.file);
    free(input.dtype);
    return data;
}

static void compare_file_with_pipe(const struct element *wanted)
{
    size_t sizes[2];
    uint8_t *from_file = load(wanted, false, &sizes[0]), *from_pipe = load(wanted, true, &sizes[1]);
    assert(!from_file == !from_pipe);
    assert(!from_file || sizes[0] == sizes[1]);
    for (size_t i = 0; from_file && i < sizes[0]; i++) {
        bool is_padding = wanted && i % record.size / sizeof(int32_t) == 1;
        assert(is_padding || from_file[i] == from_pipe[i]);
    }
    free(from_file);
    free(from_pipe);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (size > DATA_MAX)
        return -1;
    make_file(bytes, size);
    compare_file_with_pipe(NULL);
    compare_file_with_pipe(&record);
    return 0;
}
