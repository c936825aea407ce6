/* An array in a file or a pipe. Opening it tells its layout; reading then fills memory that the caller
 * provides. Messages leave out the file's name, which may be too long for them: the caller adds it. */
#ifndef SCANCTL_INPUT_H
#define SCANCTL_INPUT_H

#include "client/scanctl/array/conversion.h"
#include "client/scanctl/text/cell_texts.h"
#include "client/scanctl/text/keys.h"
#include "client/scanctl/text/text.h"

struct input {
    const char *name; /* for messages */
    enum file_format format;
    struct layout stored; /* in the file */
    struct layout whole;  /* of the elements that the job takes, before any flattening */
    struct layout layout; /* as it will be read */

    FILE *file;
    off_t start;         /* of a binary file's data, if it can seek */
    bool can_seek;       /* binary only */
    bool length_is_open; /* raw data from a pipe: the layouts are empty until binary.c finds its end */
    struct text_options options;
    struct element *dtype; /* what a .npy file holds */
    struct conversion conversion;
    char *text; /* the whole of a text file; a NUL follows */
    size_t text_size;
    bool was_converted;    /* from another encoding */
    struct table table;    /* of text */
    bool *missing_mask;    /* once text is read as integers: which elements are missing; NULL if none */
    bool runs_along_rows;  /* of its table; the caller's to set before reading */
    struct text_keys keys; /* if the elements are text keys */
    const struct table *table_with_keys; /* its own, or that of the input whose key column this is */
    bool keeps_text;                     /* after reading; the caller's to set */

    /* After input_pass_through. */
    struct cell_texts cells;        /* the elements, if text stays text */
    struct layout numbers;          /* the layout from before */
    struct conversion for_operator; /* from a binary file's elements to those */
};

/* "-" is standard input. An operator's element is the layout's, whatever the file holds. Call input_close
 * whether or not this succeeds. */
int input_open(struct input *input, const char *path, const struct text_options *options, scand_error *err);

/* For text, after a change to the table options that it was opened with. */
int input_measure_again(struct input *input, scand_error *err);

/* Has text, or a .npy file that is being converted, read as another type of plain numbers. */
void input_retype(struct input *input, const struct element *element);

/* A table's columns of keys, as an input with a key for each of its rows or elements. It takes over the text,
 * so read it after the table. */
void input_open_key_column(struct input *keys, struct input *table, bool for_each_element);

/* Makes it a vector of its elements in row-major order. */
void input_flatten(struct input *input);

/* Makes an input of plain, real numbers convert to another type as it is read. */
void input_convert(struct input *input, uint32_t type);

/* Makes it give the file's own elements, and not their conversion for an operator, which must be a vector.
 * Text that stays text gives its cells, and a header that is wanted as one more row. Returns whether the
 * operator's elements now differ from these. */
bool input_pass_through(struct input *input, bool with_header);

/* Stores layout_size bytes, in this machine's byte order. Once only. */
int input_read(struct input *input, void *data, scand_error *err);

/* The same, and if input_pass_through said that they differ, stores the operator's elements in `tested`. */
int input_read_and_convert(struct input *input, void *data, void *tested, scand_error *err);

/* Returns `text`, holding where an element is in the file, such as "line 3" or "element 2". */
const char *input_place(const struct input *input, uint64_t position, char text[PLACE_TEXT_MAX]);

void input_close(struct input *input);

#endif
