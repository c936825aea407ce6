/* What a scand_client is. */
#ifndef SCAND_CLIENT_H
#define SCAND_CLIENT_H

#include <stdatomic.h>

#include "client/lib/transport/channel.h"
#include "client/lib/transport/dial.h"

struct gpu_name {
    struct gpu_name *earlier;
    char text[];
};

struct scand_client {
    struct channel channel;
    struct sockaddr_un address;
    const char *_Atomic gpu_name; /* NULL without a GPU */
    struct gpu_name *gpu_names;   /* of earlier daemons too, since the program may still point to them */
    bool is_inherited;            /* through fork. Its channel must not be touched, not even the lock */
    _Atomic uint64_t last_buffer_name, last_op_id;

    pthread_mutex_t reconnecting; /* recovery.c's */
    pthread_rwlock_t holders;     /* likewise */

    LIST_ENTRY(scand_client) link;     /* client.c's */
    LIST_HEAD(, scand_buffer) buffers; /* registry.c's */
    LIST_HEAD(, op_handle) ops;        /* operator.c's */
    SLIST_HEAD(, scand_buffer) pool;   /* buffer_pool.c's, under the channel's lock */
};

/* scand_connect, with the `for_status` of a Hello. */
int client_open(const char *path, bool for_status, scand_client **out, scand_error *err);

/* Replaces NULL with the default connection, and refuses a client that this process did not open. */
int client_resolve(scand_client **client, scand_error *err);

/* Notes the GPU's name, or NULL, from a daemon's welcome. */
int client_name_gpu(scand_client *client, const char *name, scand_error *err);

#endif
