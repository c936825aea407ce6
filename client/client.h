/* What a scand_client is. */
#ifndef SCAND_CLIENT_H
#define SCAND_CLIENT_H

#include <stdatomic.h>

#include "client/channel.h"

struct scand_client {
    struct channel channel;
    char *gpu_name;    /* NULL without a GPU */
    bool is_inherited; /* through fork. Its channel must not be touched, not even the lock */
    _Atomic uint64_t last_buffer_name, last_op_id;

    LIST_ENTRY(scand_client) link;          /* client.c's */
    LIST_HEAD(, scand_buffer) buffers;      /* registry.c's */
    LIST_HEAD(, op_handle) ops;             /* operator.c's */
    SLIST_HEAD(, scand_buffer) spare_rings; /* staging.c's, under the channel's lock */
};

/* Replaces NULL with the default connection, and refuses a client that this process did not open. */
int client_resolve(scand_client **client, scand_error *err);

#endif
