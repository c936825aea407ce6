#include "client/scanctl/io/binary.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "client/scanctl/binary/npy.h"
#include "client/scanctl/binary/signature.h"
#include "client/scanctl/support/progress.h"
#include "client/scanctl/support/report.h"
#include "client/scanctl/support/spool.h"
#include "common/util.h"

/* ---- Lengths ---- */

static bool is_at_end(FILE *file)
{
    int next = getc(file);
    return next == EOF || ungetc(next, file) == EOF;
}

static int check_length(const struct input *input, uint64_t found, scand_error *err)
{
    uint64_t expected = layout_size(&input->stored);
    if (found < expected)
        return fail(err, SCAND_ERR_INVALID,
                    "the file is cut off: it should have %" PRIu64 " bytes of data, and has %" PRIu64,
                    expected, found);
    if (found > expected)
        return fail(err, SCAND_ERR_INVALID,
                    "the file is too long: more follows the array's %" PRIu64
                    " bytes; save one array to a file",
                    expected);
    return 0;
}

static int set_raw_length(struct input *input, uint64_t size, scand_error *err)
{
    const struct element *element = input->stored.element;
    char text[ELEMENT_TEXT_MAX];
    if (size % element->size) /* NOLINT(clang-analyzer-core.DivideZero): only a .npy record can be empty */
        return fail(
            err, SCAND_ERR_INVALID,
            "%" PRIu64
            " bytes are not a whole number of %s, which take %u each: the file is cut off, or %s is wrong",
            size, element_text(element, text), element->size,
            text_is_for_operator(&input->options) ? "its layout" : input->options.type_option);
    input->layout.extents[0] = input->whole.extents[0] = input->stored.extents[0] = size / element->size;
    input->length_is_open = false;
    return 0;
}

/* The data has turned out to be `size` bytes long. */
static int take_length(struct input *input, uint64_t size, scand_error *err)
{
    return input->length_is_open ? set_raw_length(input, size, err) : check_length(input, size, err);
}

/* Call it with the file positioned at the data. Only a regular file knows its length, and one in /proc
 * reports 0. */
static int measure(struct input *input, scand_error *err)
{
    struct stat status;
    input->start = ftello(input->file);
    input->can_seek = input->start >= 0 && fstat(fileno(input->file), &status) == 0 &&
                      S_ISREG(status.st_mode) && status.st_size > 0 && status.st_size >= input->start;
    return input->can_seek ? take_length(input, (uint64_t)(status.st_size - input->start), err) : 0;
}

/* ---- Opening ---- */

static int choose_npy_element(struct input *input, scand_error *err)
{
    const struct text_options *options = &input->options;
    uint32_t type = input->dtype->type;
    if (text_is_for_operator(options))
        return conversion_plan(&input->conversion, &input->whole, options->element, err);
    if (!type && options->is_moved && !options->element)
        return 0;
    if (!type && options->is_moved)
        return fail(err, SCAND_ERR_INVALID, "it is a structured array: leave out %s, which does not convert",
                    options->type_option);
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
    input->format = FORMAT_NPY;
    int status = npy_read_header(input->file, &input->stored, &input->dtype, err);
    input->whole = input->stored;
    if (status == 0)
        status = choose_npy_element(input, err);
    return status < 0 ? status : measure(input, err);
}

static int open_raw(struct input *input, scand_error *err)
{
    if (!input->options.element)
        return fail(err, SCAND_ERR_INVALID, "a raw file does not say what it holds; give %s",
                    input->options.type_option);
    input->whole = input->stored = layout_vector(input->options.element, 0);
    input->length_is_open = !is_at_end(input->file);
    return measure(input, err);
}

int binary_open(struct input *input, scand_error *err)
{
    unsigned char first[NPY_MAGIC_SIZE];
    size_t size = fread(first, 1, sizeof first, input->file);
    if (ferror(input->file))
        return cannot_read(err);
    if (size == NPY_MAGIC_SIZE && memcmp(first, NPY_MAGIC, size) == 0)
        return open_npy(input, err);
    const char *other = input->format == FORMAT_RAW ? NULL : signature_explain(first, size);
    if (other)
        return fail(err, SCAND_ERR_INVALID, "it is %s", other);
    if (input->format == FORMAT_NPY)
        return fail(err, SCAND_ERR_INVALID, "it is cut off, or not a .npy file: NumPy's magic is missing");
    while (size > 0) /* C promises to take back one byte; glibc and musl take these */
        if (ungetc(first[--size], input->file) == EOF)
            return cannot_read(err);
    return input->format == FORMAT_RAW ? open_raw(input, err) : 0;
}

int binary_spool(struct input *input, uint64_t most_bytes, scand_error *err)
{
    char block[64 * KIB];
    uint64_t expected = input->length_is_open ? UINT64_MAX : layout_size(&input->stored), size = 0;
    FILE *spool;
    int status = spool_open(expected, &spool, err);
    if (status < 0)
        return status;
    for (size_t got; status == 0 && size <= expected && (got = fread(block, 1, sizeof block, input->file));) {
        size += got;
        progress_advance(got);
        if (size > most_bytes)
            status = fail(err, SCAND_ERR_NO_MEMORY,
                          "it is longer than the %.1f GiB of memory that is free, and this job does not "
                          "stream; split the input",
                          (double)most_bytes / (double)GIB);
        else if (fwrite(block, 1, got, spool) != got)
            status = spool_failed(err);
    }
    if (status == 0 && fseeko(spool, 0, SEEK_SET) < 0)
        status = spool_failed(err);
    if (status == 0)
        status = ferror(input->file) ? cannot_read(err) : take_length(input, size, err);
    if (input->file != stdin)
        fclose(input->file);
    input->file = spool;
    input->start = 0;
    input->can_seek = true;
    return status;
}

/* ---- Reading ---- */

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

static void swap_big_endian_fields(const struct element *element, char *data, uint64_t count)
{
    for (const struct element_field *field = element->fields; field < element->fields + element->field_count;
         field++) {
        if (!field->big_endian)
            continue;
        const struct type_info *info = type_info(field->type);
        uint32_t width = info->class == TYPE_COMPLEX ? info->size / 2 : info->size;
        for (char *at = data + field->offset; at < data + field->offset + info->size; at += width) {
            if (width == 2) /* constants, so that each loop is compiled for its width */
                swap_bytes(at, 2, element->size, count);
            else if (width == 4)
                swap_bytes(at, 4, element->size, count);
            else if (width == 8)
                swap_bytes(at, 8, element->size, count);
        }
    }
}

/* Checks whether the data ends at `end`, where a full read stopped. This settles a pipe's length before its
 * last bytes are used, so that a short input fails before any result is written. */
static int check_for_end(struct input *input, uint64_t end, scand_error *err)
{
    if (input->can_seek || (!input->length_is_open && end < layout_size(&input->stored)))
        return 0;
    if (is_at_end(input->file))
        return take_length(input, end, err);
    return input->length_is_open ? 0 : check_length(input, end + 1, err);
}

/* Reads `*size` bytes of the data from `offset` on, in this machine's byte order; fewer if that is the end of
 * an open length. */
static int read_stored(struct input *input, uint64_t offset, uint64_t *size, char *data, scand_error *err)
{
    if (input->can_seek && fseeko(input->file, input->start + (off_t)offset, SEEK_SET) < 0)
        return cannot_read(err);
    uint64_t got = *size ? fread(data, 1, *size, input->file) : 0;
    int status =
        got < *size ? take_length(input, offset + got, err) : check_for_end(input, offset + got, err);
    if (ferror(input->file))
        return cannot_read(err);
    if (status < 0)
        return status;
    *size = got;
    if (got > 0)
        swap_big_endian_fields(input->stored.element, data, got / input->stored.element->size);
    return 0;
}

bool binary_is_in_order(const struct input *input)
{
    return layout_is_row_major(&input->layout) == layout_is_row_major(&input->stored);
}

unsigned binary_copies(const struct input *input)
{
    return input->format == FORMAT_TEXT
               ? 0
               : 0U + !binary_is_in_order(input) + conversion_is_needed(&input->conversion);
}

uint32_t binary_stored_size(const struct input *input)
{
    return input->conversion.to ? input->conversion.from_size : input->layout.element->size;
}

int binary_read_piece(struct input *input, uint64_t first, uint64_t count, void *data, void *scratch,
                      scand_error *err)
{
    bool converts = conversion_is_needed(&input->conversion);
    uint64_t each = binary_stored_size(input), size = count * each;
    int status = read_stored(input, first * each, &size, converts ? scratch : data, err);
    return status < 0 || !converts
               ? status
               : conversion_run(&input->conversion, scratch, data, first, size / each, err);
}

/* Reads, reorders and converts as needed. The last of those steps writes to `data`. */
int binary_read_whole(struct input *input, void *data, scand_error *err)
{
    uint64_t size = layout_size(&input->stored);
    if (binary_copies(input) == 0)
        return read_stored(input, 0, &size, data, err);
    bool converts = conversion_is_needed(&input->conversion), reorders = !binary_is_in_order(input);
    char *copy = calloc(binary_copies(input), max_u64(size, 1));
    if (!copy)
        return fail(err, SCAND_ERR_NO_MEMORY, "out of memory for a copy of its %" PRIu64 " bytes", size);
    char *ordered = !reorders ? copy : converts ? copy + size : data;
    int status = read_stored(input, 0, &size, copy, err);
    if (status == 0 && reorders)
        array_copy_row_major(&(struct ndarray){input->stored, copy}, ordered);
    if (status == 0 && converts)
        status = conversion_run(&input->conversion, ordered, data, 0, layout_count(&input->layout), err);
    free(copy);
    return status;
}
