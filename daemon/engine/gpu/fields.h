/* The host's side of kernels/fields.h: operands that have an array for each field, or an index. */
#ifndef SCAND_GPU_FIELDS_H
#define SCAND_GPU_FIELDS_H

#include "daemon/engine/gpu/stream.h"

/* Fails if an indexed array is out of the GPU's reach. It cannot be bounced, since a slice may want any part.
 */
int fields_check_reach(const struct step *step, scand_error *err);

/* For each turn of a step that has fields, or keys to check. */
int fields_begin_turn(struct stream *stream, scand_error *err);

/* As bounce_input and bounce_output, for an operand that may have fields. Those go in the stream's list. */
struct rows fields_place(struct stream *stream, struct window window, enum bounce_direction direction);

/* Where in that list the input's begin. */
struct field_array *fields_of_input(struct stream *stream);

/* fields_place for a repeat's input, which its kernel takes as fields in any case. */
void fields_place_gathered(struct stream *stream, struct window window);

/* Once a slice has ended: fails if an index is bad. */
int fields_take_status(struct stream *stream, const struct step *step, scand_error *err);

#endif
