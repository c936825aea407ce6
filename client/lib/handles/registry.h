/* Every buffer of the process: by client, and host buffers by address too, for scand_array_at. Any thread. */
#ifndef SCAND_REGISTRY_H
#define SCAND_REGISTRY_H

#include <stdbool.h>

#include "scand.h"

/* False if there is no memory for it. */
bool registry_add(scand_buffer *buffer);
void registry_remove(scand_buffer *buffer);

/* Held across fork, so that the child finds the registry whole. */
void registry_lock(void);
void registry_unlock(void);

#endif
