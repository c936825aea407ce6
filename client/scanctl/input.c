#include "client/scanctl/input.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "client/scanctl/npy.h"
#include "common/error.h"
#include "common/types.h"
#include "common/util.h"

static int cannot_read(scand_error *err)
{
    return fail(err, SCAND_ERR_SYSTEM, "cannot read: %m");
}

/* Negative if only reading can tell, as with a pipe. */
static int64_t bytes_left(FILE *file)
{
    struct stat status;
    off_t position = ftello(file);
    if (position < 0 || fstat(fileno(file), &status) < 0 || !S_ISREG(status.st_mode))
        return -1;
    return status.st_size - position;
}

/* Appends up to `size` bytes of the file to those held. */
static int hold(struct input *input, size_t size, scand_error *err)
{
    char *held = realloc(input->held, input->held_size + size + 1);
    if (!held)
        return fail(err, SCAND_ERR_NO_MEMORY, "out of memory after %zu bytes", input->held_size);
    input->held = held;
    input->held_size += fread(held + input->held_size, 1, size, input->file);
    held[input->held_size] = 0;
    return ferror(input->file) ? cannot_read(err) : 0;
}

static int hold_more(struct input *input, scand_error *err)
{
    return hold(input, max_u64(input->held_size, 64 * KIB), err);
}

static void drop_held(struct input *input)
{
    free(input->held);
    input->held = NULL;
}

static int check_length(const struct input *input, uint64_t found, scand_error *err)
{
    uint64_t promised = layout_size(&input->stored);
    if (found < promised)
        return fail(err, SCAND_ERR_INVALID,
                    "the file is cut off: it should have %" PRIu64 " bytes of data, and has %" PRIu64,
                    promised, found);
    if (found > promised)
        return fail(err, SCAND_ERR_INVALID,
                    "the file is too long: more follows the array's %" PRIu64
                    " bytes; save one array to a file",
                    promised);
    return 0;
}

static int open_npy(struct input *input, scand_error *err)
{
    drop_held(input);
    int status = npy_read_header(input->file, &input->stored, &input->big_endian, err);
    if (status < 0)
        return status;
    if (input->options.type && input->options.type != input->stored.type)
        return fail(err, SCAND_ERR_INVALID,
                    "it holds %s, not %s: leave out %s, which is for text and raw files and does not convert",
                    scand_type_name(input->stored.type), scand_type_name(input->options.type),
                    input->options.type_option);
    int64_t left = bytes_left(input->file);
    return left < 0 ? 0 : check_length(input, (uint64_t)left, err);
}

static int open_raw(struct input *input, scand_error *err)
{
    uint32_t type = input->options.type;
    if (!type)
        return fail(err, SCAND_ERR_INVALID, "a raw file does not say what it holds; give %s",
                    input->options.type_option);
    int64_t left = bytes_left(input->file);
    while (left < 0 && !feof(input->file))
        if (hold_more(input, err) < 0)
            return SCAND_ERR_SYSTEM;
    uint64_t size = input->held_size + (left < 0 ? 0 : (uint64_t)left);
    if (size % scand_type_size(type))
        return fail(err, SCAND_ERR_INVALID,
                    "%" PRIu64 " bytes are not a whole number of %s: the file is cut off, or %s is wrong",
                    size, scand_type_name(type), input->options.type_option);
    input->stored = layout_vector(type, size / scand_type_size(type));
    return 0;
}

static int open_text(struct input *input, scand_error *err)
{
    if (strncmp(input->held, "\xff\xfe", 2) == 0 || strncmp(input->held, "\xfe\xff", 2) == 0)
        return fail(err, SCAND_ERR_INVALID, "UTF-16 text is not supported; save it as UTF-8");
    for (size_t checked = 0; !memchr(input->held + checked, 0, input->held_size - checked);) {
        if (feof(input->file))
            return text_measure(input->held, &input->options, &input->stored, err);
        checked = input->held_size;
        if (hold_more(input, err) < 0)
            return SCAND_ERR_SYSTEM;
    }
    return fail(err, SCAND_ERR_INVALID,
                "it is neither .npy nor UTF-8 text; raw data needs a name that ends in .bin or .raw, and %s",
                input->options.type_option);
}

static int open_any(struct input *input, scand_error *err)
{
    if (hold(input, NPY_MAGIC_SIZE, err) < 0)
        return SCAND_ERR_SYSTEM;
    if (strcmp(input->held, NPY_MAGIC) == 0) {
        input->format = FORMAT_NPY;
        return open_npy(input, err);
    }
    if (input->format == FORMAT_NPY)
        return fail(err, SCAND_ERR_INVALID, "it is cut off, or not a .npy file: NumPy's magic is missing");
    return input->format == FORMAT_RAW ? open_raw(input, err) : open_text(input, err);
}

int input_open(struct input *input, const char *path, const struct text_options *options, scand_error *err)
{
    bool is_standard = strcmp(path, "-") == 0;
    *input = (struct input){.name = is_standard ? "standard input" : path,
                            .file = is_standard ? stdin : fopen(path, "re"),
                            .format = format_of_path(path),
                            .options = *options};
    int status = input->file ? open_any(input, err) : fail(err, SCAND_ERR_SYSTEM, "cannot open: %m");
    input->layout = input->stored;
    return status;
}

void input_flatten(struct input *input)
{
    input->layout = layout_vector(input->layout.type, layout_count(&input->layout));
}

void input_convert(struct input *input, uint32_t type)
{
    input->layout.type = type;
    input->options.type_option = NULL; /* it no longer decides */
}

bool input_needs_a_copy(const struct input *input)
{
    return input->format != FORMAT_TEXT &&
           (input->layout.type != input->stored.type ||
            layout_is_row_major(&input->layout) != layout_is_row_major(&input->stored));
}

static void swap_bytes(const struct layout *layout, void *data)
{
    const struct type_info *info = type_info(layout->type);
    uint64_t width = info->class == TYPE_COMPLEX ? info->size / 2 : info->size;
    uint64_t count = layout_size(layout) / width;
    for (uint64_t i = 0; width == 2 && i < count; i++)
        ((uint16_t *)data)[i] = __builtin_bswap16(((uint16_t *)data)[i]);
    for (uint64_t i = 0; width == 4 && i < count; i++)
        ((uint32_t *)data)[i] = __builtin_bswap32(((uint32_t *)data)[i]);
    for (uint64_t i = 0; width == 8 && i < count; i++)
        ((uint64_t *)data)[i] = __builtin_bswap64(((uint64_t *)data)[i]);
}

static int read_binary(struct input *input, char *data, scand_error *err)
{
    uint64_t size = layout_size(&input->stored), found = input->held ? input->held_size : 0;
    if (found)
        memcpy(data, input->held, found);
    if (found < size)
        found += fread(data + found, 1, size - found, input->file);
    found += getc(input->file) != EOF;
    int status = ferror(input->file) ? cannot_read(err) : check_length(input, found, err);
    if (status == 0 && input->big_endian)
        swap_bytes(&input->stored, data);
    return status;
}

static void convert(const struct array *from, uint32_t type, char *to)
{
    size_t from_size = scand_type_size(from->layout.type), to_size = scand_type_size(type);
    for (uint64_t i = 0, count = layout_count(&from->layout); i < count; i++)
        type_convert(from->layout.type, (const char *)from->data + i * from_size, type, to + i * to_size);
}

static int read_by_a_copy(struct input *input, void *data, scand_error *err)
{
    struct array copy = {input->stored, calloc(1, layout_size(&input->stored))};
    if (!copy.data)
        return fail(err, SCAND_ERR_NO_MEMORY, "out of memory for a copy of its %" PRIu64 " bytes",
                    layout_size(&copy.layout));
    int status = read_binary(input, copy.data, err);
    if (status == 0 && input->layout.type != copy.layout.type)
        convert(&copy, input->layout.type, data);
    else if (status == 0)
        array_copy_row_major(&copy, data);
    free(copy.data);
    return status;
}

int input_read(struct input *input, void *data, scand_error *err)
{
    int status;
    if (input->format == FORMAT_TEXT)
        status = text_parse(input->held, &input->options, input->layout.type, data, err);
    else
        status = input_needs_a_copy(input) ? read_by_a_copy(input, data, err) : read_binary(input, data, err);
    drop_held(input);
    return status;
}

void input_close(struct input *input)
{
    drop_held(input);
    if (input->file && input->file != stdin)
        fclose(input->file);
    input->file = NULL;
}
