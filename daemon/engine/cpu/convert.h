/* Loops that convert elements, whatever the operator. No two arrays of a call may overlap. */
#ifndef SCAND_CPU_CONVERT_H
#define SCAND_CPU_CONVERT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Between packed arrays. From bool to bool, it turns every true byte into 1. */
void convert(uint32_t from, const void *in, uint32_t to, void *out, size_t count);

/* The same between integer types, for values that must not wrap. */
void saturate(uint32_t from, const void *in, uint32_t to, void *out, size_t count);

/* Whether converting one type to the other leaves any bytes as they are. */
bool convert_is_copy(uint32_t from, uint32_t to);

#endif
