/* The process's host buffers by address, for scand_array_at. Any thread. */
#include <search.h>

#include "client/lib/handles/buffer.h"
#include "common/job/job.h"

static void *by_address; /* a balanced tree, under the process's lock */

/* Ranges that meet are equal, and a range includes its end. No two buffers meet. */
static int compare_ranges(const void *left, const void *right)
{
    const scand_buffer *a = left, *b = right;
    if ((uintptr_t)a->data + a->size < (uintptr_t)b->data)
        return -1;
    return (uintptr_t)b->data + b->size < (uintptr_t)a->data;
}

int registry_add(scand_buffer *buffer, scand_error *err)
{
    process_lock();
    bool is_added = tsearch(buffer, &by_address, compare_ranges);
    process_unlock();
    return is_added ? 0 : fail(err, SCAND_ERR_NO_MEMORY, "out of memory for the buffer's handle");
}

void registry_remove(scand_buffer *buffer)
{
    process_lock();
    tdelete(buffer, &by_address, compare_ranges);
    process_unlock();
}

scand_array scand_array_at(const void *data, uint32_t type)
{
    scand_array array = {.offset = (uintptr_t)data, .type = type, .reserved = ARRAY_AT_ADDRESS};
    process_lock();
    scand_buffer **found = tfind(&(scand_buffer){.data = (uint8_t *)data}, &by_address, compare_ranges);
    if (found)
        array = (scand_array){*found, array.offset - (uintptr_t)(*found)->data, .type = type};
    process_unlock();
    return array;
}
