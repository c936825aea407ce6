/* A connection's buffers, and the memory behind them. */
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "daemon/server/call.h"

struct record {
    struct handle handle;
    struct buffer buffer;
    bool is_host;
    struct mapping mapping; /* a host buffer's */
    struct buffer_loan loan;
};

static struct record *record_of(struct handle *handle)
{
    return CONTAINER_OF(handle, struct record, handle);
}

/* ---- Filling and emptying, as blocking work ---- */

static struct engine *device_engine(const struct engines *engines)
{
    return engines->gpu ? engines->gpu : engines->cpu;
}

static int map_buffer(const struct call *creation, struct record *record, scand_error *err)
{
    record->mapping = (struct mapping){.size = record->buffer.size, &creation->connection->has_met_hole};
    int status = memfd_map(creation->fd, record->buffer.account, &record->mapping, err);
    record->buffer.data = record->mapping.data;
    return status;
}

static int fill_buffer(struct call *creation, scand_error *err)
{
    struct record *record = record_of(creation->handle);
    if (record->is_host)
        return map_buffer(creation, record, err);
    struct engine *engine = device_engine(&creation->connection->io_thread->engines);
    if (record->buffer.is_lent)
        return engine->import(engine, &record->buffer, &record->loan, err);
    return buffer_allocate(&record->buffer, engine, QUOTA_DEVICE, err);
}

static void empty_buffer(struct handle *handle)
{
    struct record *record = record_of(handle);
    const struct engines *engines = &handle->table->connection->io_thread->engines;
    if (record->is_host) {
        if (engines->gpu)
            engines->gpu->forget(engines->gpu, &record->buffer);
        memfd_unmap(record->buffer.account, &record->mapping);
    } else if (record->buffer.is_lent) {
        engines->gpu->free(engines->gpu, &record->buffer);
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

/* CUDA promises nothing if a lender frees its memory early, or dies. That risk is not laid on other users. */
static int check_loan(const struct connection *connection, const Wire__CreateBuffer *creation,
                      scand_error *err)
{
    const struct io_thread *io_thread = connection->io_thread;
    const Wire__Loan *loan = creation->loan;
    struct buffer_loan *known;
    if (decode_check_fields(&loan->base, err) < 0)
        return SCAND_ERR_PROTOCOL;
    if (creation->where != SCAND_DEVICE || loan->ipc_handle.len != sizeof known->ipc_handle ||
        loan->gpu_uuid.len != sizeof known->gpu_uuid)
        return fail(err, SCAND_ERR_INVALID,
                    "a loan is a device buffer with an IPC handle of %zu bytes and a UUID of %zu",
                    sizeof known->ipc_handle, sizeof known->gpu_uuid);
    if (!io_thread->engines.gpu)
        return fail(err, SCAND_ERR_NO_GPU, "cannot take GPU memory: the daemon has no GPU: %s",
                    io_thread->settings.why_no_gpu);
    if (connection->client.uid != geteuid())
        return fail(err, SCAND_ERR_UNTRUSTED,
                    "the daemon is user %u's, and takes no GPU memory of user %u's: allocate with "
                    "scand_device_alloc (in Python, scand.torch_allocator or scand.cupy_allocator), or start "
                    "your own daemon with scanctl run",
                    geteuid(), connection->client.uid);
    return 0;
}

void buffer_creation_accept(struct call *call, const Wire__CreateBuffer *creation, int fd)
{
    call->fd = fd;
    const Wire__Loan *loan = creation->loan;
    if (check_creation(creation, fd, &call->task.error) == 0 &&
        (!loan || check_loan(call->connection, creation, &call->task.error) == 0) &&
        handle_add(&call->connection->buffers, creation->buffer, call) == 0) {
        struct record *record = record_of(call->handle);
        record->is_host = creation->where == SCAND_HOST;
        record->buffer = (struct buffer){.size = creation->size,
                                         .is_mappable = creation->where == SCAND_MAPPABLE,
                                         .is_lent = loan,
                                         .account = &call->connection->client.account};
        if (loan) {
            memcpy(record->loan.ipc_handle, loan->ipc_handle.data, loan->ipc_handle.len);
            memcpy(record->loan.gpu_uuid, loan->gpu_uuid.data, loan->gpu_uuid.len);
        }
    }
    handle_fill(call);
}

void buffer_recall_accept(struct call *call, const Wire__RecallBuffer *recall)
{
    scand_error *err = &call->task.error;
    if (decode_check_fields(&recall->base, err) == 0 &&
        handle_remove(&call->connection->buffers, recall->buffer, call))
        return;
    if (!err->code)
        error_set(err, SCAND_ERR_INVALID, "this connection has no buffer %" PRIu64, recall->buffer);
    handle_fill(call); /* it has none, so this only answers */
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
