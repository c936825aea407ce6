/* A connection's buffers, and the memory behind them. */
#include <inttypes.h>

#include "daemon/server/call.h"
#include "daemon/server/mapping.h"

struct record {
    struct handle handle;
    struct buffer buffer;
    bool is_host;
};

static struct record *record_of(struct handle *handle)
{
    return CONTAINER_OF(handle, struct record, handle);
}

/* ---- Blocking work ---- */

static struct engine *device_engine(const struct engines *engines)
{
    return engines->gpu ? engines->gpu : engines->cpu;
}

static int fill_buffer(struct call *creation, scand_error *err)
{
    struct record *record = record_of(creation->handle);
    if (record->is_host)
        return mapping_create(creation->fd, &record->buffer, err);
    return buffer_allocate(&record->buffer, device_engine(&creation->connection->io_thread->engines),
                           QUOTA_DEVICE, err);
}

static void empty_buffer(struct handle *handle)
{
    struct record *record = record_of(handle);
    const struct engines *engines = &handle->table->connection->io_thread->engines;
    if (record->is_host) {
        if (engines->gpu)
            engines->gpu->forget(engines->gpu, &record->buffer);
        mapping_destroy(&record->buffer);
    } else {
        buffer_free(&record->buffer, device_engine(engines), QUOTA_DEVICE);
    }
}

const struct handle_kind buffer_kind = {"a buffer", sizeof(struct record), QUOTA_BUFFERS, fill_buffer,
                                        empty_buffer};

/* ---- The I/O thread ---- */

static int check_creation(const Wire__CreateBuffer *creation, int fd, scand_error *err)
{
    uint32_t where = creation->where;
    if (decode_check_fields(&creation->base, err) < 0)
        return SCAND_ERR_PROTOCOL;
    if (where == SCAND_HOST && fd < 0)
        return fail(err, SCAND_ERR_INVALID,
                    "a host buffer came without a descriptor: "
                    "none was sent, or the daemon has too many open");
    if (where != SCAND_HOST && fd >= 0)
        return fail(err, SCAND_ERR_INVALID, "a device buffer takes no descriptor");
    if (where != SCAND_HOST && where != SCAND_DEVICE && where != SCAND_MAPPABLE)
        return fail(err, SCAND_ERR_INVALID, "a buffer's `where` is %" PRIu32 ": neither host nor device",
                    where);
    return 0;
}

void buffer_creation_accept(struct call *call, const Wire__CreateBuffer *creation, int fd)
{
    call->fd = fd;
    if (check_creation(creation, fd, &call->task.error) == 0 &&
        handle_add(&call->connection->buffers, creation->buffer, call) == 0) {
        struct record *record = record_of(call->handle);
        record->is_host = creation->where == SCAND_HOST;
        record->buffer = (struct buffer){.size = creation->size,
                                         .is_mappable = creation->where == SCAND_MAPPABLE,
                                         .account = &call->connection->client.account};
    }
    handle_fill(call);
}

struct buffer *buffer_find(struct handle_table *table, uint64_t id)
{
    struct handle *handle = handle_find(table, id);
    return handle ? &record_of(handle)->buffer : NULL;
}

void buffer_release(struct buffer *buffer)
{
    handle_release(&CONTAINER_OF(buffer, struct record, buffer)->handle);
}
