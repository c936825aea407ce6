/* GPU memory that any daemon can work on, since it is the daemon's own: a mappable buffer, mapped. Any
 * thread. */
#include "client/lib/handles/buffer.h"
#include "client/lib/handles/driver.h"

void *scand_device_alloc(scand_client *client, size_t size, scand_error *err)
{
    scand_buffer *buffer;
    void *data = NULL;
    if (scand_buffer_create(client, SCAND_MAPPABLE, size, &buffer, err) == 0 &&
        scand_buffer_map(buffer, &data, err) < 0)
        scand_buffer_destroy(buffer);
    return data;
}

static void await_context(void *context)
{
    const struct cu *cu = cu_if_loaded();
    void *previous = cu_enter(cu, context);
    cu->CtxSynchronize();
    cu->CtxSetCurrent(previous);
}

void scand_free(void *data)
{
    scand_buffer *buffer = registry_find((uintptr_t)data);
    if (!buffer || buffer->address != (uintptr_t)data)
        return;
    if (!buffer->data && !buffer->handle.client->is_inherited)
        await_context(gpu_mapping_context(buffer->mapping));
    scand_buffer_destroy(buffer);
}

/* scand_buffer_map would take the thread's context, and PyTorch has made that the device's. */
void *scand_torch_alloc(size_t size, int device, void *stream)
{
    (void)device, (void)stream;
    return scand_device_alloc(NULL, size, NULL);
}

void scand_torch_free(void *data, size_t size, int device, void *stream)
{
    (void)size, (void)device, (void)stream;
    scand_free(data);
}
