/* What a scand_buffer is. */
#ifndef SCAND_BUFFER_H
#define SCAND_BUFFER_H

#include "client/lib/handles/handle.h"
#include "client/lib/handles/vault.h"

struct scand_buffer {
    struct client_handle handle;
    uint64_t size;
    uint8_t *data; /* NULL for a device buffer. data + size is mapped too, so it is no other buffer's */
    struct kept_file file;               /* a host buffer's memfd, for the next daemon */
    struct gpu_mapping *_Atomic mapping; /* NULL until scand_buffer_map */
    uint64_t address;                    /* of `data` or of that mapping, once it is in the registry */
    _Atomic uint64_t extra_shares;       /* from scand_buffer_lend: so many destroys will leave it be */
    uint64_t pooled_ns;                  /* when it was last returned */
    SLIST_ENTRY(scand_buffer) pool_link;
};

static inline bool buffer_is_on_gpu(const scand_buffer *buffer)
{
    return !buffer->data && buffer->handle.client->gpu_name;
}

/* Whether there was one to drop. */
static inline bool buffer_drop_extra_share(scand_buffer *buffer)
{
    uint64_t shares = buffer->extra_shares;
    while (shares > 0 && !atomic_compare_exchange_weak(&buffer->extra_shares, &shares, shares - 1))
        continue;
    return shares > 0;
}

/* Has the daemon create its side. `fd` may be -1, and `loan` NULL. */
int buffer_register(scand_buffer *buffer, uint32_t where, int fd, Wire__Loan *loan, scand_error *err);

int registry_add(scand_buffer *buffer, uint64_t address, scand_error *err); /* it may be there already */
void registry_remove(scand_buffer *buffer);                                 /* it need not have been added */
scand_buffer *registry_find(uint64_t address);

bool buffer_is_lent(const scand_buffer *buffer);

/* Drops a share. After the last it waits until the daemon has let go. */
void loan_destroy(scand_buffer *buffer);

/* Destroys the buffers that the client keeps for borrowers, and says whether there were any. */
bool buffer_pool_drain(scand_client *client);

/* NULL is ignored. The child of a fork has no use of CUDA, so an inherited one is only forgotten. */
void gpu_mapping_destroy(struct gpu_mapping *mapping, bool is_inherited);

/* The one that it was made in, which the driver does not record. */
void *gpu_mapping_context(const struct gpu_mapping *mapping);

#endif
