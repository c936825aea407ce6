/* The process's host buffers and mapped buffers, by address. Any thread. */
#include <search.h>

#include "client/lib/handles/buffer.h"
#include "common/job/job.h"

static void *by_address; /* a balanced tree, under the process's lock */

/* Ranges that meet are equal, and a range includes its end. No two buffers meet. */
static int compare_ranges(const void *left, const void *right)
{
    const scand_buffer *a = left, *b = right;
    return a->address + a->size < b->address ? -1 : b->address + b->size < a->address;
}

int registry_add(scand_buffer *buffer, uint64_t address, scand_error *err)
{
    process_lock();
    if (!buffer->address)
        buffer->address = address;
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

static scand_buffer *find(uint64_t address)
{
    scand_buffer **node = tfind(&(scand_buffer){.address = address}, &by_address, compare_ranges);
    return node ? *node : NULL;
}

scand_buffer *registry_find(uint64_t address)
{
    process_lock();
    scand_buffer *found = find(address);
    process_unlock();
    return found;
}

scand_array scand_array_at(const void *data, uint32_t type)
{
    scand_array array = {.offset = (uintptr_t)data, .type = type, .reserved = ARRAY_AT_ADDRESS};
    process_lock();
    scand_buffer *found = find(array.offset);
    if (found && found->data)
        array = (scand_array){found, array.offset - found->address, .type = type};
    process_unlock();
    return array;
}
