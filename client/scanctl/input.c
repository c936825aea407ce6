#include "client/scanctl/input.h"

#include <stdlib.h>

#include "client/scanctl/binary.h"
#include "client/scanctl/encoding.h"
#include "common/error.h"
#include "common/types.h"
#include "common/util.h"

static int cannot_read(scand_error *err)
{
    return fail(err, SCAND_ERR_SYSTEM, "cannot read: %m");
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
                "it is neither .npy nor UTF-8 text; raw data needs a name that ends in .bin or .raw, or "
                "--format raw%s%s",
                option ? ", and " : "", option ? option : "");
}

static int open_any(struct input *input, scand_error *err)
{
    int status = binary_open(input, err);
    if (status < 0 || input->format != FORMAT_TEXT)
        return status;
    return hold_more(input, err) < 0 ? SCAND_ERR_SYSTEM : open_text(input, err);
}

int input_open(struct input *input, const char *path, const struct text_options *options, scand_error *err)
{
    bool is_standard = strcmp(path, "-") == 0;
    *input = (struct input){.name = is_standard ? "standard input" : path,
                            .file = is_standard ? stdin : fopen(path, "re"),
                            .format = format_chosen(options->format, path),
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

unsigned input_copies(const struct input *input)
{
    return input->format == FORMAT_TEXT ? 0 : binary_copies(input);
}

int input_read(struct input *input, void *data, scand_error *err)
{
    int status;
    if (input->format == FORMAT_TEXT)
        status = text_parse(input->held, &input->options, input->layout.element, data, err);
    else
        status = binary_read_whole(input, data, err);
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
