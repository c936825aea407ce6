/* What a scand_buffer is. */
#ifndef SCAND_BUFFER_H
#define SCAND_BUFFER_H

#include "client/lib/handles/handle.h"

struct scand_buffer {
    struct client_handle handle;
    uint64_t size;
    uint8_t *data; /* NULL for a device buffer. data + size is mapped too, so it is no other buffer's */
    int fd;        /* a host buffer's memfd, kept for the next daemon; or -1 */
    struct gpu_mapping *_Atomic mapping; /* NULL until scand_buffer_map */
    SLIST_ENTRY(scand_buffer) pool_link;
};

static inline bool buffer_is_on_gpu(const scand_buffer *buffer)
{
    return !buffer->data && buffer->handle.client->gpu_name;
}

int registry_add(scand_buffer *buffer, scand_error *err);
void registry_remove(scand_buffer *buffer); /* it need not have been added */

/* Destroys the buffers that the client keeps for borrowers, and says whether there were any. */
bool buffer_pool_drain(scand_client *client);

/* NULL is ignored. The child of a fork has no use of CUDA, so an inherited one is only forgotten. */
void gpu_mapping_destroy(struct gpu_mapping *mapping, bool is_inherited);

#endif
