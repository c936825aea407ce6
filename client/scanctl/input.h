/* An array in a file or a pipe. Opening it tells its layout; reading then fills memory that the caller
 * provides. Messages leave out the file's name, which may be too long for them: the caller adds it. */
#ifndef SCANCTL_INPUT_H
#define SCANCTL_INPUT_H

#include "client/scanctl/text.h"

struct input {
    const char *name; /* for messages */
    enum file_format format;
    struct layout stored; /* in the file */
    struct layout layout; /* as it will be read */

    FILE *file;
    struct text_options options;
    bool big_endian;
    char *held; /* the whole file, if it took that to learn the layout; a NUL follows */
    size_t held_size;
};

/* "-" is standard input. Call input_close whether or not this succeeds. */
int input_open(struct input *input, const char *path, const struct text_options *options, scand_error *err);

/* Makes it a vector of its elements in row-major order. */
void input_flatten(struct input *input);

/* Has a row-major input read as another type, which for a binary file must hold all values of its own. */
void input_convert(struct input *input, uint32_t type);

/* Whether input_read will need layout_size(&input->stored) bytes of its own. */
bool input_needs_a_copy(const struct input *input);

/* Stores layout_size bytes, in this machine's byte order. Once only. */
int input_read(struct input *input, void *data, scand_error *err);

void input_close(struct input *input);

#endif
