/* Compiled kernels on disk, so that a restarted daemon compiles nothing twice. Any thread may use it, and any
 * number of daemons may share the folder. It is disposable: whatever goes wrong is only a miss. */
#ifndef SCAND_GPU_CACHE_H
#define SCAND_GPU_CACHE_H

#include <stdbool.h>
#include <stdint.h>

#include "daemon/engine/gpu/compiler.h"

struct cache {
    int folder; /* -1: there is no cache */
    uint64_t max_bytes;
};

/* Uses `parent`/kernels, making it if need be. Its code will run beside every client's data, so a folder that
 * another user could write to is refused, with a warning. A NULL parent means no cache. */
struct cache cache_open(const char *parent, uint64_t max_bytes);
void cache_close(struct cache *cache);

/* Finds the value stored under exactly this key, if it is undamaged. */
bool cache_get(const struct cache *cache, struct bytes key, struct bytes *value);

/* The entry appears whole or not at all. Those used least recently make room for it. */
void cache_put(const struct cache *cache, struct bytes key, struct bytes value);

#endif
