/* The process's host buffers by address, for scand_array_at. Any thread. */
#ifndef SCAND_REGISTRY_H
#define SCAND_REGISTRY_H

#include "scand.h"

int registry_add(scand_buffer *buffer, scand_error *err);

/* It need not have been added. */
void registry_remove(scand_buffer *buffer);

#endif
