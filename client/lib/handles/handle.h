/* The life that buffers and operators share. The connection must be held, but for handle_destroy. */
#ifndef SCAND_CLIENT_HANDLE_H
#define SCAND_CLIENT_HANDLE_H

#include "client/lib/connection/client.h"
#include "common/error.h"

/* Gives it a name on the wire. Even if this fails, the handle is fit for client_free_handle. */
int handle_init(struct client_handle *handle, const struct handle_class *class, scand_client *client,
                scand_error *err);

/* Has the daemon destroy its side, if it has one. */
void handle_withdraw(struct client_handle *handle);

/* Destroys both sides, or in the child of a fork just this process's. */
void handle_destroy(struct client_handle *handle);

/* Fails if the present daemon does not have it. `field` stands for it in the message. */
static inline int handle_check_present(const struct client_handle *handle, const char *field,
                                       scand_error *err)
{
    const char *loss = handle->loss;
    return loss ? fail(err, SCAND_ERR_LOST, "%s: the %s was lost: %s", field, handle->class->noun, loss) : 0;
}

#endif
