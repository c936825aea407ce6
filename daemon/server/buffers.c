#include "daemon/server/buffers.h"

#include <inttypes.h>

#include "common/error.h"
#include "common/util.h"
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

static const struct engines *engines_of(const struct record *record)
{
    return &CONTAINER_OF(record->handle.table, struct buffer_table, handles)->engines;
}

/* ---- Memory; as blocking work ---- */

static struct engine *device_engine(const struct record *record)
{
    const struct engines *engines = engines_of(record);
    return engines->gpu ? engines->gpu : engines->cpu;
}

static void free_on_device(struct record *record)
{
    buffer_free(&record->buffer, device_engine(record), QUOTA_DEVICE);
}

static void free_on_host(struct record *record)
{
    const struct engines *engines = engines_of(record);
    if (engines->gpu)
        engines->gpu->forget(engines->gpu, &record->buffer);
    mapping_destroy(&record->buffer);
}

/* Blocking work runs in order, so what a client has just destroyed is refunded before this is charged. */
int buffer_fill(struct handle *handle, int fd, scand_error *err)
{
    struct record *record = record_of(handle);
    int status = account_charge(handle->table->account, QUOTA_BUFFERS, 1, err);
    if (status < 0)
        return status;
    status = record->is_host ? mapping_create(fd, &record->buffer, err)
                             : buffer_allocate(&record->buffer, device_engine(record), QUOTA_DEVICE, err);
    handle->is_filled = status >= 0;
    if (status < 0)
        account_refund(handle->table->account, QUOTA_BUFFERS, 1);
    return status;
}

static void empty_buffer(struct handle *handle)
{
    struct record *record = record_of(handle);
    (record->is_host ? free_on_host : free_on_device)(record);
    account_refund(handle->table->account, QUOTA_BUFFERS, 1);
}

/* ---- The table ---- */

struct buffer_table buffer_table_make(struct engines engines, struct account *account,
                                      struct task_queue *blocking)
{
    static const struct handle_kind kind = {"a buffer", sizeof(struct record), empty_buffer};
    return (struct buffer_table){{.kind = &kind, .account = account, .blocking = blocking}, engines};
}

int buffer_table_add(struct buffer_table *table, uint64_t id, uint32_t where, uint64_t size,
                     struct handle **out, scand_error *err)
{
    if (where != SCAND_HOST && where != SCAND_DEVICE && where != SCAND_MAPPABLE)
        return fail(err, SCAND_ERR_INVALID, "a buffer's `where` is %" PRIu32 ": neither host nor device",
                    where);
    int status = handle_add(&table->handles, id, out, err);
    if (status < 0)
        return status;
    struct record *record = record_of(*out);
    record->is_host = where == SCAND_HOST;
    record->buffer = (struct buffer){
        .size = size, .is_mappable = where == SCAND_MAPPABLE, .account = table->handles.account};
    return 0;
}

struct buffer *buffer_table_find(struct buffer_table *table, uint64_t id)
{
    struct handle *handle = handle_find(&table->handles, id);
    return handle ? &record_of(handle)->buffer : NULL;
}

void buffer_release(struct buffer *buffer)
{
    handle_release(&CONTAINER_OF(buffer, struct record, buffer)->handle);
}
