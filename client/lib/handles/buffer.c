/* Buffers. Any thread. */
#include "client/lib/handles/buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "client/lib/transport/shared_memory.h"
#include "common/error.h"

/* ---- Host memory ---- */

static _Atomic uint64_t kept_descriptor_count;

/* A copy with a number past the soft limit, which is raised for that moment; or -1. It stays good, and takes
 * none of the numbers that the program can have. */
static int copy_past_the_limit(int fd)
{
    int copy = -1;
    struct rlimit limit;
    process_lock();
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < limit.rlim_max &&
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max}) == 0) {
        copy = fcntl(fd, F_DUPFD_CLOEXEC, (int)limit.rlim_cur);
        setrlimit(RLIMIT_NOFILE, &limit);
    }
    process_unlock();
    return copy;
}

/* Only its descriptor can show the same pages to another daemon. But the program needs descriptors too, and
 * may have any number of buffers, so they get only a quarter of its own. Takes `fd`, and may return -1. */
static int keep_descriptor(int fd)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    if (++kept_descriptor_count <= limit.rlim_cur / 4)
        return fd;
    int copy = copy_past_the_limit(fd);
    close(fd);
    kept_descriptor_count -= copy < 0;
    return copy;
}

/* ---- Buffers ---- */

static void release_buffer(struct client_handle *handle)
{
    scand_buffer *buffer = (scand_buffer *)handle;
    if (buffer->address)
        registry_remove(buffer);
    if (buffer->data)
        munmap(buffer->data, buffer->size + 1);
    if (buffer->fd >= 0) {
        close(buffer->fd);
        kept_descriptor_count--;
    }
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
    struct question question = {WIRE__REQUEST__INIT, &creation.id, .fd = fd};
    question.request.create_buffer = &creation;
    return channel_ask(&buffer->handle.client->channel, &question, err);
}

static const char *restore_buffer(struct client_handle *handle)
{
    scand_buffer *buffer = (scand_buffer *)handle;
    if (!buffer->data)
        return "a device buffer ends with its connection";
    if (buffer->fd < 0)
        return "this process had too many host buffers to keep a descriptor for it (ulimit -Hn)";
    return buffer_register(buffer, SCAND_HOST, buffer->fd, NULL, NULL) < 0 ? "the new daemon refused it"
                                                                           : NULL;
}

static int register_host_buffer(scand_buffer *buffer, scand_error *err)
{
    void *data;
    int fd = shared_memory_create("scand", buffer->size, &data, err);
    if (fd < 0)
        return fd;
    buffer->data = data;
    int status = registry_add(buffer, (uintptr_t)buffer->data, err);
    if (status == 0)
        status = buffer_register(buffer, SCAND_HOST, fd, NULL, err);
    buffer->fd = keep_descriptor(fd);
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
    buffer->fd = -1;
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
