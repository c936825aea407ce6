/* Finds the daemon and shakes hands with it. Any thread; blocks. */
#ifndef SCAND_DIAL_H
#define SCAND_DIAL_H

#include "proto/packet.h"
#include "proto/scand.pb-c.h"

/* Returns the socket, and leaves in `packet` a Reply with a sound Welcome. `path` is scand_connect's. */
int dial(const char *path, struct packet *packet, scand_error *err);

#endif
