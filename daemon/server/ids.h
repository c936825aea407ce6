/* A tsearch tree of things that a client has numbered. Each begins with its uint64_t id. */
#ifndef SCAND_IDS_H
#define SCAND_IDS_H

#include <search.h>
#include <stddef.h>
#include <stdint.h>

static inline int ids_compare(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* NULL if there is none. */
static inline void *ids_find(void *const *tree, uint64_t id)
{
    void **node = tfind(&id, tree, ids_compare);
    return node ? *node : NULL;
}

#endif
