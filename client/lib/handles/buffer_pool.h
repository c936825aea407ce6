/* The host buffers that a client keeps for scand_buffer_borrow. Any thread. */
#ifndef SCAND_BUFFER_POOL_H
#define SCAND_BUFFER_POOL_H

#include <stdbool.h>

#include "scand.h"

/* Destroys them, and says whether there were any. */
bool buffer_pool_drain(scand_client *client);

#endif
