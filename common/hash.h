/* FNV-1a. It tells things apart and notices damage, but does not resist a search for collisions. */
#ifndef SCAND_HASH_H
#define SCAND_HASH_H

#include <stddef.h>
#include <stdint.h>

#define HASH_START 0xcbf29ce484222325

static inline uint64_t hash_more(uint64_t hash, const void *data, size_t size)
{
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)data)[i]) * 0x100000001b3;
    return hash;
}

#endif
