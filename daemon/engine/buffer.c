#include "daemon/engine/buffer.h"

#include "daemon/engine/engine.h"

/* What a device buffer takes beside its size, which shows only once it is allocated. */
struct surcharge {
    enum quota quota;
    uint64_t bytes;
};

/* Without a GPU it is the daemon's own memory, so it counts as mapped too. A large or mappable one has whole
 * granules to itself, which must not come for free. */
static struct surcharge surcharge_of(const struct buffer *buffer, enum quota quota)
{
    if (buffer->data)
        return (struct surcharge){QUOTA_MAPPED, quota == QUOTA_MAPPED ? 0 : buffer->size};
    return (struct surcharge){QUOTA_DEVICE, buffer->gpu_size - buffer->size};
}

int buffer_allocate(struct buffer *buffer, struct engine *engine, enum quota quota, scand_error *err)
{
    int status = account_charge(buffer->account, quota, buffer->size, err);
    if (status < 0)
        return status;
    spares_drop(engine);
    status = engine->allocate(engine, buffer, err);
    if (status >= 0) {
        struct surcharge surcharge = surcharge_of(buffer, quota);
        if ((status = account_charge(buffer->account, surcharge.quota, surcharge.bytes, err)) < 0)
            engine->free(engine, buffer);
    }
    if (status < 0)
        account_refund(buffer->account, quota, buffer->size);
    return status;
}

void buffer_free(struct buffer *buffer, struct engine *engine, enum quota quota)
{
    struct surcharge surcharge = surcharge_of(buffer, quota);
    engine->free(engine, buffer);
    account_refund(buffer->account, surcharge.quota, surcharge.bytes);
    account_refund(buffer->account, quota, buffer->size);
}
