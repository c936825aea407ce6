#include "client/lib/handles/registry.h"

#include <search.h>

#include "client/lib/connection/client.h"
#include "client/lib/handles/buffer.h"
#include "common/job/job.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *by_address; /* a balanced tree */

void registry_lock(void)
{
    pthread_mutex_lock(&lock);
}

void registry_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

/* Ranges that meet are equal, and a range includes its end. No two buffers meet. */
static int compare_ranges(const void *left, const void *right)
{
    const scand_buffer *a = left, *b = right;
    if ((uintptr_t)a->data + a->size < (uintptr_t)b->data)
        return -1;
    return (uintptr_t)b->data + b->size < (uintptr_t)a->data;
}

bool registry_add(scand_buffer *buffer)
{
    registry_lock();
    bool added = !buffer->data || tsearch(buffer, &by_address, compare_ranges);
    if (added)
        LIST_INSERT_HEAD(&buffer->client->buffers, buffer, link);
    registry_unlock();
    return added;
}

void registry_remove(scand_buffer *buffer)
{
    registry_lock();
    if (buffer->data)
        tdelete(buffer, &by_address, compare_ranges);
    LIST_REMOVE(buffer, link);
    registry_unlock();
}

scand_array scand_array_at(const void *data, uint32_t type)
{
    scand_array array = {.offset = (uintptr_t)data, .type = type, .reserved = ARRAY_AT_ADDRESS};
    registry_lock();
    scand_buffer **found = tfind(&(scand_buffer){.data = (uint8_t *)data}, &by_address, compare_ranges);
    if (found)
        array = (scand_array){*found, array.offset - (uintptr_t)(*found)->data, .type = type};
    registry_unlock();
    return array;
}
