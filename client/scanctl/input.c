#include "client/scanctl/input.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "client/scanctl/encoding.h"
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

static int hold_all(struct input *input, scand_error *err)
{
    while (!feof(input->file))
        if (hold_more(input, err) < 0)
            return SCAND_ERR_SYSTEM;
    return 0;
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

static int choose_npy_element(struct input *input, scand_error *err)
{
    const struct text_options *options = &input->options;
    uint32_t type = input->dtype->type;
    if (text_is_for_operator(options))
        return conversion_plan(&input->conversion, &input->whole, options->element, err);
    if (!type)
        return fail(
            err, SCAND_ERR_INVALID,
            "it is a structured array, which only an --op-file takes as its input; save one field by itself");
    if (options->element && options->element->type != type)
        return fail(err, SCAND_ERR_INVALID,
                    "it holds %s, not %s: leave out %s, which is for text and raw files and does not convert",
                    scand_type_name(type), scand_type_name(options->element->type), options->type_option);
    input->whole.element = element_of_type(type);
    return 0;
}

static int open_npy(struct input *input, scand_error *err)
{
    drop_held(input);
    int status = npy_read_header(input->file, &input->stored, &input->dtype, err);
    input->whole = input->stored;
    if (status == 0)
        status = choose_npy_element(input, err);
    int64_t left = bytes_left(input->file);
    return status < 0 || left < 0 ? status : check_length(input, (uint64_t)left, err);
}

static int open_raw(struct input *input, scand_error *err)
{
    const struct element *element = input->options.element;
    char text[ELEMENT_TEXT_MAX];
    if (!element)
        return fail(err, SCAND_ERR_INVALID, "a raw file does not say what it holds; give %s",
                    input->options.type_option);
    int64_t left = bytes_left(input->file);
    if (left < 0 && hold_all(input, err) < 0)
        return SCAND_ERR_SYSTEM;
    uint64_t size = input->held_size + (left < 0 ? 0 : (uint64_t)left);
    if (size % element->size)
        return fail(
            err, SCAND_ERR_INVALID,
            "%" PRIu64
            " bytes are not a whole number of %s, which take %u each: the file is cut off, or %s is wrong",
            size, element_text(element, text), element->size,
            text_is_for_operator(&input->options) ? "its layout" : input->options.type_option);
    input->whole = input->stored = layout_vector(element, size / element->size);
    return 0;
}

static int measure_text(struct input *input, scand_error *err)
{
    int status = text_measure(input->held, &input->options, &input->stored, err);
    input->whole = input->stored;
    return status;
}

static int open_text(struct input *input, scand_error *err)
{
    if (encoding_is_utf16(input->held) &&
        (hold_all(input, err) < 0 || encoding_from_utf16(&input->held, &input->held_size, err) < 0))
        return SCAND_ERR_INVALID;
    for (size_t checked = 0; !memchr(input->held + checked, 0, input->held_size - checked);) {
        if (feof(input->file))
            return measure_text(input, err);
        checked = input->held_size;
        if (hold_more(input, err) < 0)
            return SCAND_ERR_SYSTEM;
    }
    const char *option = input->options.type_option;
    return fail(err, SCAND_ERR_INVALID,
                "it is neither .npy nor UTF-8 text; raw data needs a name that ends in .bin or .raw%s%s",
                option ? ", and " : "", option ? option : "");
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
    input->layout = input->whole;
    return status;
}

void input_flatten(struct input *input)
{
    input->layout = layout_vector(input->layout.element, layout_count(&input->layout));
}

void input_convert(struct input *input, uint32_t type)
{
    conversion_plan(&input->conversion, &input->layout, element_of_type(type), NULL);
    input->options.type_option = NULL; /* it no longer decides */
}

static bool is_reordered(const struct input *input)
{
    return layout_is_row_major(&input->layout) != layout_is_row_major(&input->stored);
}

unsigned input_copies(const struct input *input)
{
    return input->format == FORMAT_TEXT ? 0U
                                        : 0U + is_reordered(input) + conversion_is_needed(&input->conversion);
}

/* Reverses `width` bytes at every `stride`. */
static inline void swap_bytes(char *at, uint32_t width, uint32_t stride, uint64_t count)
{
    for (; count > 0; count--, at += stride) {
        uint64_t bits = 0;
        memcpy(&bits, at, width);
        bits = __builtin_bswap64(bits) >> (64 - 8 * width);
        memcpy(at, &bits, width);
    }
}

static void swap_big_endian_fields(const struct layout *layout, char *data)
{
    const struct element *element = layout->element;
    for (const struct field *field = element->fields; field < element->fields + element->field_count;
         field++) {
        if (!field->big_endian)
            continue;
        const struct type_info *info = type_info(field->type);
        uint32_t width = info->class == TYPE_COMPLEX ? info->size / 2 : info->size;
        for (char *at = data + field->offset; at < data + field->offset + info->size; at += width) {
            if (width == 2) /* constants, so that each loop is compiled for its width */
                swap_bytes(at, 2, element->size, layout_count(layout));
            else if (width == 4)
                swap_bytes(at, 4, element->size, layout_count(layout));
            else if (width == 8)
                swap_bytes(at, 8, element->size, layout_count(layout));
        }
    }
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
    if (status == 0 && size > 0)
        swap_big_endian_fields(&input->stored, data);
    return status;
}

/* Reads, reorders and converts, the last of those into `data`. */
static int read_by_copies(struct input *input, void *data, scand_error *err)
{
    uint64_t size = layout_size(&input->stored);
    bool converts = conversion_is_needed(&input->conversion);
    char *copy = calloc(input_copies(input), max_u64(size, 1));
    if (!copy)
        return fail(err, SCAND_ERR_NO_MEMORY, "out of memory for a copy of its %" PRIu64 " bytes", size);
    char *ordered = !is_reordered(input) ? copy : converts ? copy + size : data;
    int status = read_binary(input, copy, err);
    if (status == 0 && is_reordered(input))
        array_copy_row_major(&(struct array){input->stored, copy}, ordered);
    if (status == 0 && converts)
        status = conversion_run(&input->conversion, ordered, data, layout_count(&input->layout), err);
    free(copy);
    return status;
}

int input_read(struct input *input, void *data, scand_error *err)
{
    int status;
    if (input->format == FORMAT_TEXT)
        status = text_parse(input->held, &input->options, input->layout.element, data, err);
    else
        status = input_copies(input) ? read_by_copies(input, data, err) : read_binary(input, data, err);
    drop_held(input);
    return status;
}

void input_close(struct input *input)
{
    drop_held(input);
    if (input->file && input->file != stdin)
        fclose(input->file);
    input->file = NULL;
    free(input->dtype);
    input->dtype = NULL;
}
