/* What a scand_buffer is. */
#ifndef SCAND_BUFFER_H
#define SCAND_BUFFER_H

#include <stdbool.h>
#include <sys/queue.h>

#include "scand.h"

struct scand_buffer {
    scand_client *client;
    uint64_t name; /* on the wire; never used twice */
    uint64_t size;
    uint8_t *data; /* NULL for a device buffer. data + size is mapped too, so it is no other buffer's */
    struct channel_call *call;           /* made it, and is kept to destroy it, which therefore cannot fail */
    int fd;                              /* a host buffer's memfd, kept for the next daemon; or -1 */
    const char *_Atomic loss;            /* NULL, or why the present daemon does not have it */
    struct gpu_mapping *_Atomic mapping; /* NULL until scand_buffer_map */

    LIST_ENTRY(scand_buffer) link;       /* registry.c's */
    SLIST_ENTRY(scand_buffer) pool_link; /* buffer_pool.c's */
};

/* Registers it with a new daemon, or marks it as lost. */
void buffer_restore(scand_buffer *buffer);

/* Fails if it is so marked. `name` stands for it in the message. */
int buffer_check_present(const scand_buffer *buffer, const char *name, scand_error *err);

/* Frees this process's side of a buffer, without a word to the daemon. */
void buffer_free_locally(scand_buffer *buffer);

/* Destroys the buffers that the client keeps for borrowers, and says whether there were any. */
bool buffer_pool_drain(scand_client *client);

#endif
