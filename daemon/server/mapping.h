/* A client's memfd, mapped into the daemon so that nothing the client does to it can make an access fault.
 * Both functions may block for long: any thread but an I/O thread. */
#ifndef SCAND_MAPPING_H
#define SCAND_MAPPING_H

#include "daemon/engine/engine.h"

/* Maps the first buffer->size bytes of `fd`, which stays the caller's, and sets buffer->data. They are
 * charged to buffer->account. */
int mapping_create(int fd, struct buffer *buffer, scand_error *err);
void mapping_destroy(struct buffer *buffer);

#endif
