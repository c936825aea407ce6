/* Where an array goes. A regular file is written to a temporary file and renamed when committed, so it
 * appears whole or not at all; a device, a pipe or a descriptor is written directly. As with input, the
 * caller adds the name to messages. */
#ifndef SCANCTL_OUTPUT_H
#define SCANCTL_OUTPUT_H

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "client/scanctl/text/table.h"

static inline bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

struct output {
    const char *name; /* for messages */
    enum file_format format;
    char target[PATH_MAX]; /* the file to replace, by its canonical name; empty if written directly */
    bool needs_fsync;  /* set by the caller: the new file must reach the disk before it replaces the old */
    uint64_t formulas; /* the cells of a table that were changed, so that a spreadsheet does not run them */

    FILE *file;
    char temp[PATH_MAX];       /* the temporary file's name, while it has one */
    struct output *next_named; /* in the list of files that a fatal signal removes */
};

/* "-" is standard output. Call output_close whether or not this succeeds. */
int output_open(struct output *output, const char *path, enum file_format format,
                const struct element *element, scand_error *err);

/* Describes the file that it writes into, or will replace. False if there is none yet. */
bool output_stat(const struct output *output, struct stat *file);

/* Whether that is the file that is read from `path`, which may be "-", or NULL for none. */
bool output_is_file(const struct output *output, const char *path);

bool output_can_seek(const struct output *output);

/* Preallocates `size` bytes, so that a full disk fails early and writing is faster. */
int output_reserve(struct output *output, uint64_t size, scand_error *err);

/* For writing in pieces: any header, and then elements as text_write takes them. These two return false and
 * set errno, which output_failed describes. */
bool output_begin(struct output *output, const struct layout *layout);
bool output_put(struct output *output, const struct ndarray *array, const struct ndarray *keys,
                uint64_t first, uint64_t count);
int output_failed(scand_error *err);

/* Writes the whole array, which only for .npy may be column-major. `keys`, which may be NULL, show only in
 * text. */
int output_write(struct output *output, const struct ndarray *array, const struct ndarray *keys,
                 scand_error *err);

/* Writes the table that the array was computed from, with that in it; see rewrite.h. */
int output_write_table(struct output *output, const struct table *table, const struct ndarray *array,
                       scand_error *err);

int output_commit(struct output *output, scand_error *err);

/* Discards what was not committed. An output of all zeros is ignored. */
void output_close(struct output *output);

#endif
