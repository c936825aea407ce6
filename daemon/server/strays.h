/* Descriptors that a client has sent, and that the daemon has no use for. */
#ifndef SCAND_STRAYS_H
#define SCAND_STRAYS_H

#include "proto/packet.h"

/* Blocking work, for as long as the client likes: closing a lingering socket waits for its peer. */
void strays_close(const struct descriptors *strays);

#endif
