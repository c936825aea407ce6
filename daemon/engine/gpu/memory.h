/* The memory behind device buffers. Any thread, with the context current; all of these may block. */
#ifndef SCAND_GPU_MEMORY_H
#define SCAND_GPU_MEMORY_H

#include "daemon/engine/engine.h"
#include "daemon/engine/gpu/driver.h"

int memory_prepare(const struct device *device, scand_error *err);

/* Gives the buffer `size` bytes, and zeroes them on the stream. */
int memory_allocate(const struct device *device, CUstream stream, struct buffer *buffer, scand_error *err);
void memory_free(const struct device *device, CUstream stream, struct buffer *buffer);

int memory_export(const struct device *device, const struct buffer *buffer, struct buffer_export *out,
                  scand_error *err);
int memory_import(const struct device *device, struct buffer *buffer, const struct buffer_loan *loan,
                  scand_error *err);

#endif
