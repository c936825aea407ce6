/* Buffers. Any thread. */
#include "client/lib/handles/buffer.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client/lib/transport/shared_memory.h"
#include "common/error.h"

static void release_buffer(struct client_handle *handle)
{
    scand_buffer *buffer = (scand_buffer *)handle;
    if (buffer->address)
        registry_remove(buffer);
    vault_drop(&buffer->file); /* first, since freeing the pages is slow and this may hold a lock */
    if (buffer->data)
        munmap(buffer->data, buffer->size + 1);
    gpu_mapping_destroy(buffer->mapping, handle->client->is_inherited);
}

int buffer_register(scand_buffer *buffer, uint32_t where, int fd, Wire__Loan *loan, scand_error *err)
{
    int status =
        where == SCAND_HOST ? 0 : client_settle_gpu(buffer->handle.client, err); /* for buffer_is_on_gpu */
    if (status < 0)
        return status;
    Wire__CreateBuffer creation = WIRE__CREATE_BUFFER__INIT;
    creation.buffer = buffer->handle.name;
    creation.where = where;
    creation.size = buffer->size;
    creation.loan = loan;
    struct question question = {WIRE__REQUEST__INIT, &creation.id, .fd = fd, .uses_gpu_memory = loan};
    question.request.create_buffer = &creation;
    return channel_ask(&buffer->handle.client->channel, &question, err);
}

static const char *restore_buffer(struct client_handle *handle)
{
    scand_buffer *buffer = (scand_buffer *)handle;
    if (!buffer->data)
        return "a device buffer ends with its connection";
    int fd = vault_reopen(&buffer->file);
    if (fd < 0)
        return "this process could keep no descriptor for it (ulimit -n)";
    int status = buffer_register(buffer, SCAND_HOST, fd, NULL, NULL);
    close(fd);
    return status < 0 ? "the new daemon refused it" : NULL;
}

/* Pages take long to get, and too many get the process killed. So a large buffer is first offered without
 * them: the daemon looks at its limits before it looks for holes. */
static int ask_for_room(scand_buffer *buffer, int fd, scand_error *err)
{
    if (buffer->size < 16 * MIB)
        return 0;
    scand_error refusal;
    int status = buffer_register(buffer, SCAND_HOST, fd, NULL, &refusal);
    if (status == 0) /* a sandbox may show no holes. The daemon has it then, even if it fails here */
        buffer->handle.loss = NULL;
    return status == 0 || status == SCAND_ERR_INVALID ? 0 : fail(err, status, "%s", refusal.message);
}

static int register_host_buffer(scand_buffer *buffer, scand_error *err)
{
    int fd = shared_memory_open("scand", buffer->size, err);
    if (fd < 0)
        return fd;
    void *data = NULL;
    int status = ask_for_room(buffer, fd, err);
    if (status == 0)
        status = shared_memory_map(fd, buffer->size, &data, err);
    buffer->data = data;
    if (status == 0)
        status = registry_add(buffer, (uintptr_t)buffer->data, err);
    if (status == 0 && buffer->handle.loss)
        status = buffer_register(buffer, SCAND_HOST, fd, NULL, err);
    buffer->file = vault_keep(fd);
    return status;
}

static int make_buffer(scand_client *client, uint32_t where, uint64_t size, scand_buffer **out,
                       scand_error *err)
{
    static const struct handle_class class = {"buffer", sizeof **out, CALL_DESTROY_BUFFER, restore_buffer,
                                              release_buffer};
    struct client_handle *handle;
    int status = handle_begin(&class, client, &handle, err);
    if (status < 0)
        return status;
    scand_buffer *buffer = (scand_buffer *)handle;
    buffer->size = size;
    status = where == SCAND_HOST ? register_host_buffer(buffer, err)
                                 : buffer_register(buffer, where, -1, NULL, err);
    if (status >= 0)
        *out = buffer;
    handle_finish(handle, status);
    return status;
}

int scand_buffer_create(scand_client *client, uint32_t where, uint64_t size, scand_buffer **out,
                        scand_error *err)
{
    if (!out)
        return fail(err, SCAND_ERR_INVALID, "out is NULL: there is nowhere to put the buffer");
    int status = client_resolve(&client, err);
    if (status < 0)
        return status;
    scand_error cause;
    status = make_buffer(client, where, size, out, &cause);
    if ((status == SCAND_ERR_LIMIT || status == SCAND_ERR_NO_MEMORY) && buffer_pool_drain(client))
        status = make_buffer(client, where, size, out, &cause);
    return status < 0 ? fail(err, status, "%s", cause.message) : 0;
}

void scand_buffer_destroy(scand_buffer *buffer)
{
    if (buffer && buffer_is_lent(buffer) && !buffer->handle.client->is_inherited)
        loan_destroy(buffer);
    else if (buffer && !buffer_drop_extra_share(buffer))
        handle_destroy(&buffer->handle);
}

void *scand_buffer_data(scand_buffer *buffer)
{
    return buffer ? buffer->data : NULL;
}

uint64_t scand_buffer_size(const scand_buffer *buffer)
{
    return buffer ? buffer->size : 0;
}

void *scand_alloc(scand_client *client, size_t size, scand_error *err)
{
    scand_buffer *buffer;
    return scand_buffer_create(client, SCAND_HOST, size, &buffer, err) < 0 ? NULL : buffer->data;
}
