/* The life that buffers and operators share. Any thread. */
#ifndef SCAND_CLIENT_HANDLE_H
#define SCAND_CLIENT_HANDLE_H

#include "client/lib/connection/client.h"
#include "common/error.h"

/* Holds the client's connection, and makes a handle of zeros with a name on the wire. Unless this fails,
 * handle_finish must follow. */
int handle_begin(const struct handle_class *class, scand_client *client, struct client_handle **out,
                 scand_error *err);

/* Keeps the handle, or destroys it if `status` is negative, and lets go of the connection.
 */
void handle_finish(struct client_handle *handle, int status);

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
