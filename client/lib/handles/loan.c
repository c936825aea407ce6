/* The program's own GPU allocations, lent to the daemon by CUDA IPC.
 *
 * The daemon tells jobs' bytes apart by their buffers, so a client has one buffer for each allocation,
 * however often it is lent. One that is on its way to or from the daemon is waited for. Any thread. */
#include <inttypes.h>
#include <search.h>

#include "client/lib/connection/recovery.h"
#include "client/lib/handles/buffer.h"
#include "client/lib/handles/driver.h"
#include "common/error.h"

struct loan {
    scand_buffer buffer;
    uint64_t allocation; /* the driver's id */
    uint8_t ipc_handle[64], gpu_uuid[16];
    bool is_in_transit;
};

static struct loan *loan_of(struct client_handle *handle)
{
    return (struct loan *)handle;
}

/* ---- The client's tree of them, under its channel's lock ---- */

static int compare_loans(const void *left, const void *right)
{
    uint64_t a = ((const struct loan *)left)->allocation, b = ((const struct loan *)right)->allocation;
    return (a > b) - (a < b);
}

/* Returns the loan of that allocation, with one more share in it. That is `fresh`, in transit, if there was
 * none; or NULL if there is no memory for that. */
static struct loan *share_or_add(scand_client *client, struct loan *fresh)
{
    struct channel *channel = &client->channel;
    struct loan **node;
    channel_lock(channel);
    while ((node = tsearch(fresh, &client->loans, compare_loans)) && (*node)->is_in_transit)
        pthread_cond_wait(&channel->changed, &channel->lock);
    struct loan *loan = node ? *node : NULL;
    fresh->is_in_transit = loan == fresh;
    if (loan && loan != fresh)
        loan->buffer.extra_shares++;
    channel_unlock(channel);
    return loan;
}

static void end_transit(struct loan *loan, bool stays)
{
    scand_client *client = loan->buffer.handle.client;
    channel_lock(&client->channel);
    loan->is_in_transit = false;
    if (!stays)
        tdelete(loan, &client->loans, compare_loans);
    pthread_cond_broadcast(&client->channel.changed);
    channel_unlock(&client->channel);
}

/* ---- The daemon's side ---- */

static int register_loan(struct loan *loan, scand_error *err)
{
    Wire__Loan message = WIRE__LOAN__INIT;
    message.ipc_handle = (ProtobufCBinaryData){sizeof loan->ipc_handle, loan->ipc_handle};
    message.gpu_uuid = (ProtobufCBinaryData){sizeof loan->gpu_uuid, loan->gpu_uuid};
    return buffer_register(&loan->buffer, SCAND_DEVICE, -1, &message, err);
}

static const char *restore_loan(struct client_handle *handle)
{
    return register_loan(loan_of(handle), NULL) < 0 ? "the new daemon refused it" : NULL;
}

/* A daemon that is lost has let go too. */
static void recall(struct client_handle *handle)
{
    Wire__RecallBuffer message = WIRE__RECALL_BUFFER__INIT;
    message.buffer = handle->name;
    struct question question = {WIRE__REQUEST__INIT, &message.id, .fd = -1};
    question.request.recall_buffer = &message;
    connection_hold(handle->client);
    if (!handle->loss)
        channel_ask(&handle->client->channel, &question, NULL);
    end_transit(loan_of(handle), false);
    scand_client *client = handle->client;
    client_free_handle(handle);
    connection_release(client);
}

/* ---- Life ---- */

static void end_with_client(struct client_handle *handle)
{
    if (handle->client->is_inherited)
        return;
    channel_hang_up(&handle->client->channel);
    end_transit(loan_of(handle), false);
}

static const struct handle_class loan_class = {"buffer", sizeof(struct loan), CALL_DESTROY_BUFFER,
                                               .restore = restore_loan};

bool buffer_is_lent(const scand_buffer *buffer)
{
    return buffer->handle.class == &loan_class;
}

void loan_destroy(scand_buffer *buffer)
{
    struct channel *channel = &buffer->handle.client->channel;
    channel_lock(channel);
    bool is_last = loan_of(&buffer->handle)->is_in_transit = !buffer_drop_extra_share(buffer);
    channel_unlock(channel);
    if (is_last)
        recall(&buffer->handle);
}

static int export_allocation(const struct cu *cu, const struct cu_pointer *pointer, struct loan *loan,
                             scand_error *err)
{
    int device = 0;
    void *previous = cu_enter(cu, pointer->context);
    int status = CU(cu, err, IpcGetMemHandle, loan->ipc_handle, pointer->start);
    cu->CtxSetCurrent(previous);
    if (status == 0)
        status = CU(cu, err, DeviceGet, &device, pointer->device);
    return status < 0 ? status : CU(cu, err, DeviceGetUuid, loan->gpu_uuid, device);
}

static int lend_allocation(scand_client *client, const struct cu *cu, const struct cu_pointer *pointer,
                           scand_buffer **out, scand_error *err)
{
    struct client_handle *handle;
    int status = handle_begin(&loan_class, client, &handle, err);
    if (status < 0)
        return status;
    struct loan *fresh = loan_of(handle);
    fresh->allocation = pointer->id;
    fresh->buffer.size = pointer->size;
    handle->before_disconnect = end_with_client;

    struct loan *loan = share_or_add(client, fresh);
    if (!loan)
        status = fail(err, SCAND_ERR_NO_MEMORY, "out of memory for the buffer's handle");
    if (loan == fresh && (status = export_allocation(cu, pointer, loan, err)) == 0)
        status = register_loan(loan, err);
    bool is_kept = loan == fresh && status == 0;
    if (loan == fresh && !is_kept)
        end_transit(loan, false);
    handle_finish(handle, is_kept ? 0 : -1);
    if (is_kept)
        end_transit(loan, true);
    if (status == 0)
        *out = &loan->buffer;
    return status;
}

/* ---- The call ---- */

static int check_lendable(const struct cu_pointer *pointer, const void *data, scand_error *err)
{
    if (pointer->is_managed)
        return fail(
            err, SCAND_ERR_INVALID,
            "%p is managed memory, which cannot be lent: allocate with cudaMalloc or scand_device_alloc",
            data);
    if (!pointer->is_on_gpu)
        return fail(err, SCAND_ERR_INVALID,
                    "%p is no GPU memory of this process: for host memory, see scand_alloc and scand_run",
                    data);
    if (!pointer->has_ipc_handle)
        return fail(
            err, SCAND_ERR_INVALID,
            "%p is from a memory pool or cuMemMap (cudaMallocAsync, PyTorch's expandable_segments), and "
            "cannot be lent: allocate with cudaMalloc or scand_device_alloc",
            data);
    return 0;
}

static int check_range(const void *data, uint64_t size, uint64_t left, scand_error *err)
{
    if (size <= left)
        return 0;
    return fail(err, SCAND_ERR_INVALID,
                "%" PRIu64 " bytes at %p run past their allocation, which ends after %" PRIu64
                ": check the count, the type and the strides",
                size, data, left);
}

/* The daemon has such memory already. */
static int share_mapped(scand_client *client, scand_buffer *buffer, const void *data, uint64_t size,
                        scand_error *err)
{
    if (buffer->handle.client != client)
        return fail(err, SCAND_ERR_INVALID, "%p lies in a buffer of another client", data);
    int status = check_range(data, size, buffer->address + buffer->size - (uintptr_t)data, err);
    buffer->extra_shares += status == 0;
    return status;
}

int scand_buffer_lend(scand_client *client, const void *data, uint64_t size, scand_buffer **out,
                      uint64_t *offset, scand_error *err)
{
    if (!out || !offset)
        return fail(err, SCAND_ERR_INVALID, "%s is NULL", out ? "offset" : "out");
    int status = client_resolve(&client, err);
    if (status < 0)
        return status;

    scand_buffer *mapped = registry_find((uintptr_t)data);
    if (mapped && !mapped->data) {
        if ((status = share_mapped(client, mapped, data, size, err)) == 0)
            *out = mapped;
        *offset = (uintptr_t)data - mapped->address;
        return status;
    }
    const struct cu *cu = cu_if_loaded();
    struct cu_pointer pointer = cu_describe(cu, (uintptr_t)data);
    *offset = (uintptr_t)data - pointer.start;
    if (check_lendable(&pointer, data, err) < 0 || check_range(data, size, pointer.size - *offset, err) < 0)
        return SCAND_ERR_INVALID;
    return lend_allocation(client, cu, &pointer, out, err);
}
