/* Reading an input that is a .npy or raw file, whole or in pieces. */
#ifndef SCANCTL_BINARY_H
#define SCANCTL_BINARY_H

#include "client/scanctl/io/input.h"

/* Looks at the file's first bytes, and opens it if it is .npy or raw. Otherwise its format is text, and none
 * of it has been consumed. A file of a well-known kind that is neither is refused by name. */
int binary_open(struct input *input, scand_error *err);

/* How many times layout_size(&input->stored) bytes input_read will need of its own; none for text. */
unsigned binary_copies(const struct input *input);

/* As input_read. The length must be known. */
int binary_read_whole(struct input *input, void *data, scand_error *err);

/* Moves the rest of the input to a spool, after which it can seek and its length is known. */
int binary_spool(struct input *input, uint64_t most_bytes, scand_error *err);

/* Whether the elements lie in the file in the order in which they are to be read. */
bool binary_is_in_order(const struct input *input);

/* The bytes that the file has for each element of the input's layout. */
uint32_t binary_stored_size(const struct input *input);

/* Reads `count` elements of an input that is in order, from element `first` on. If it cannot seek, they must
 * be the next. If its length is open, there may be fewer; it is known once the last has been read.
 * `scratch` has room for them as they are stored, if they need conversion. */
int binary_read_piece(struct input *input, uint64_t first, uint64_t count, void *data, void *scratch,
                      scand_error *err);

#endif
