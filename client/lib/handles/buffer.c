/* Buffers. A host buffer's pages are allocated here, so that they are charged to this process and a lack of
 * them is an error now rather than a signal in the daemon later. Any thread. */
#include "client/lib/handles/buffer.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "client/lib/connection/client.h"
#include "client/lib/connection/recovery.h"
#include "client/lib/handles/mapping.h"
#include "client/lib/handles/registry.h"
#include "common/error.h"

/* ---- Host memory ---- */

/* Past either limit the kernel would answer with a fatal signal. */
static int check_host_size(uint64_t size, scand_error *err)
{
    struct sysinfo machine;
    uint64_t memory = SIZE_MAX - 1;
    if (sysinfo(&machine) == 0)
        memory = min_u64(memory, ((uint64_t)machine.totalram + machine.totalswap) * machine.mem_unit);
    if (size > memory)
        return fail(err, SCAND_ERR_NO_MEMORY,
                    "a host buffer of %" PRIu64 " bytes is larger than this machine's memory, %" PRIu64
                    " bytes",
                    size, memory);
    struct rlimit file_size;
    if (getrlimit(RLIMIT_FSIZE, &file_size) == 0 && size > file_size.rlim_cur)
        return fail(err, SCAND_ERR_NO_MEMORY,
                    "a host buffer of %" PRIu64
                    " bytes is past the limit on a file's size (ulimit -f), %" PRIu64 " bytes",
                    size, (uint64_t)file_size.rlim_cur);
    return 0;
}

/* In steps, since a signal undoes a whole call: under a profiler's timer a long one would never end. */
static int allocate_pages(int fd, uint64_t size)
{
    for (uint64_t done = 0; done < size;) {
        uint64_t step = min_u64(size - done, 2 * MIB);
        if (fallocate(fd, 0, (off_t)done, (off_t)step) == 0)
            done += step;
        else if (errno != EINTR)
            return -1;
    }
    return 0;
}

/* Gives the buffer its data, and returns the sealed memfd behind it. */
static int map_host_memory(scand_buffer *buffer, scand_error *err)
{
    int status = check_host_size(buffer->size, err);
    if (status < 0)
        return status;
    void *data = MAP_FAILED;
    int fd = memfd_create("scand", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd >= 0 && ftruncate(fd, (off_t)buffer->size) == 0 && allocate_pages(fd, buffer->size) == 0 &&
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        data = mmap(NULL, buffer->size + 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0);
    if (data != MAP_FAILED) {
        buffer->data = data;
        return fd;
    }
    status = errno == ENOMEM || errno == ENOSPC ? SCAND_ERR_NO_MEMORY : SCAND_ERR_SYSTEM;
    error_set(err, status, "cannot make a host buffer of %" PRIu64 " bytes: %m", buffer->size);
    if (fd >= 0)
        close(fd);
    return status;
}

static _Atomic uint64_t kept_descriptor_count;

/* Only its descriptor can show the same pages to another daemon. But the program needs descriptors too, and
 * may have any number of buffers, so past a quarter of its limit this closes `fd` and returns -1. */
static int keep_descriptor(int fd)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    if (++kept_descriptor_count <= limit.rlim_cur / 4)
        return fd;
    kept_descriptor_count--;
    close(fd);
    return -1;
}

/* ---- Buffers ---- */

static void free_buffer(scand_buffer *buffer)
{
    if (buffer->data)
        munmap(buffer->data, buffer->size + 1);
    if (buffer->fd >= 0) {
        close(buffer->fd);
        kept_descriptor_count--;
    }
    gpu_mapping_destroy(buffer->mapping, buffer->client->is_inherited);
    free(buffer->call);
    free(buffer);
}

static int register_buffer(scand_buffer *buffer, uint32_t where, int fd, scand_error *err)
{
    struct channel_call *call = buffer->call;
    *call = (struct channel_call){.kind = CALL_CREATE, .buffer = {WIRE__CREATE_BUFFER__INIT, fd}};
    call->buffer.message.buffer = buffer->name;
    call->buffer.message.where = where;
    call->buffer.message.size = buffer->size;
    channel_start(&buffer->client->channel, call);
    return channel_finish(&buffer->client->channel, call, err);
}

static int create_in_daemon(scand_buffer *buffer, uint32_t where, scand_error *err)
{
    if (where != SCAND_HOST)
        return register_buffer(buffer, where, -1, err);
    int fd = map_host_memory(buffer, err);
    if (fd < 0)
        return fd;
    int status = register_buffer(buffer, where, fd, err);
    buffer->fd = keep_descriptor(fd);
    return status;
}

static void destroy_in_daemon(scand_buffer *buffer)
{
    if (buffer->loss)
        return;
    buffer->call->kind = CALL_DESTROY;
    channel_tell(&buffer->client->channel, buffer->call);
    buffer->call = NULL; /* now the channel's */
}

void buffer_restore(scand_buffer *buffer)
{
    if (!buffer->data)
        buffer->loss = "a device buffer ends with its connection";
    else if (buffer->fd < 0)
        buffer->loss = "this process had too many host buffers to keep a descriptor for it (ulimit -n)";
    else if (register_buffer(buffer, SCAND_HOST, buffer->fd, NULL) < 0)
        buffer->loss = "the new daemon refused it";
    else
        buffer->loss = NULL;
}

int buffer_check_present(const scand_buffer *buffer, const char *name, scand_error *err)
{
    const char *loss = buffer->loss;
    return loss ? fail(err, SCAND_ERR_LOST, "%s: the buffer was lost: %s", name, loss) : 0;
}

static int make_buffer(scand_client *client, uint32_t where, uint64_t size, scand_buffer **out,
                       scand_error *err)
{
    scand_buffer *buffer = malloc(sizeof *buffer);
    if (!buffer)
        return fail(err, SCAND_ERR_NO_MEMORY, "out of memory for a buffer's handle");
    *buffer = (scand_buffer){.client = client,
                             .name = ++client->last_buffer_name,
                             .size = size,
                             .fd = -1,
                             .call = malloc(sizeof(struct channel_call))};

    int status = buffer->call ? create_in_daemon(buffer, where, err)
                              : fail(err, SCAND_ERR_NO_MEMORY, "out of memory for a buffer's handle");
    if (status >= 0 && !registry_add(buffer)) {
        destroy_in_daemon(buffer);
        status = fail(err, SCAND_ERR_NO_MEMORY, "out of memory for a buffer's handle");
    }
    if (status < 0)
        free_buffer(buffer);
    else
        *out = buffer;
    return status;
}

static int try_to_create(scand_client *client, uint32_t where, uint64_t size, scand_buffer **out,
                         scand_error *err)
{
    int status = connection_acquire(client, err);
    if (status < 0)
        return status;
    status = make_buffer(client, where, size, out, err);
    connection_release(client);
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
    status = try_to_create(client, where, size, out, &cause);
    if ((status == SCAND_ERR_LIMIT || status == SCAND_ERR_NO_MEMORY) && buffer_pool_drain(client))
        status = try_to_create(client, where, size, out, &cause);
    return status < 0 ? fail(err, status, "%s", cause.message) : 0;
}

void buffer_free_locally(scand_buffer *buffer)
{
    registry_remove(buffer);
    free_buffer(buffer);
}

void scand_buffer_destroy(scand_buffer *buffer)
{
    if (!buffer)
        return;
    scand_client *client = buffer->client;
    if (client->is_inherited) {
        buffer_free_locally(buffer);
        return;
    }
    connection_hold(client);
    destroy_in_daemon(buffer);
    buffer_free_locally(buffer);
    connection_release(client);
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

void scand_free(void *data)
{
    scand_array array = scand_array_at(data, 0);
    if (array.offset == 0)
        scand_buffer_destroy(array.buffer);
}
