/* What a scand_client is: a channel, and the handles that it must register again or free. */
#ifndef SCAND_CLIENT_H
#define SCAND_CLIENT_H

#include <semaphore.h>
#include <stdatomic.h>

#include "client/lib/transport/channel.h"
#include "proto/client/dial.h"

/* A buffer or an operator, as its connection knows it. It is the first member of either. */
struct client_handle {
    const struct handle_class *class;
    scand_client *client;
    uint64_t name;                /* on the wire; never used twice */
    struct channel_call *destroy; /* made beforehand, so that destroying cannot fail */
    const char *_Atomic loss;     /* NULL, or why the present daemon does not have it */
    LIST_ENTRY(client_handle) link;

    /* Optional. scand_disconnect calls it while the channel is still open, unless that is inherited. */
    void (*before_disconnect)(struct client_handle *handle);
};

struct handle_class {
    const char *noun;
    size_t size;
    enum call_kind destroy_kind;
    const char *(*restore)(struct client_handle *handle); /* with a new daemon; returns its `loss` */
    void (*release)(struct client_handle *handle);        /* what it owns in this process, if anything */
};

struct gpu_name {
    struct gpu_name *earlier;
    char text[];
};

struct scand_client {
    struct channel channel;
    struct dialer dialer;
    const char *_Atomic gpu_name; /* NULL without a GPU */
    _Atomic bool is_gpu_lazy;     /* so that name is not known yet */
    struct gpu_name *gpu_names;   /* of earlier daemons too, since the program may still point to them */
    bool is_inherited;            /* through fork. Its channel must not be touched, not even the lock */
    _Atomic uint64_t last_handle_name;

    pthread_mutex_t reconnecting; /* recovery.c's */
    pthread_rwlock_t holders;     /* likewise */

    LIST_ENTRY(scand_client) link;      /* under the process's lock */
    LIST_HEAD(, client_handle) handles; /* likewise */
    SLIST_HEAD(, scand_buffer) pool;    /* buffer_pool.c's, under the channel's lock */

    /* Likewise: a thread that destroys pooled buffers that have lain idle, for as long as there are any. */
    enum { TRIMMER_NONE, TRIMMER_RUNNING, TRIMMER_ENDED } trimmer_state;
    pthread_t trimmer;
    sem_t is_closing;            /* ends it at once */
    void *loans;                 /* loan.c's, likewise */
    struct gates *_Atomic gates; /* NULL until a job is enqueued in a stream */
};

/* Replaces NULL with the default connection if that has been made, and so never blocks. */
scand_client *client_or_default(scand_client *client);

/* Replaces NULL with the default connection, made if need be. Refuses a client inherited through fork. */
int client_resolve(scand_client **client, scand_error *err);

/* Notes the GPU's name, or NULL, from a daemon's welcome. */
int client_name_gpu(scand_client *client, const Wire__Welcome *welcome, scand_error *err);

/* Has a daemon whose GPU is lazy start it, and notes its name. */
int client_settle_gpu(scand_client *client, scand_error *err);

/* Frees this process's side of a handle, listed or not, without a word to the daemon. */
void client_free_handle(struct client_handle *handle);

/* Guards what belongs to the whole process. It is held across fork, so that the child finds all that whole.
 */
void process_lock(void);
void process_unlock(void);

#endif
