#include "daemon/engine/gpu/pin.h"

#include <inttypes.h>
#include <unistd.h>

#include "common/util.h"
#include "daemon/engine/gpu/driver.h"
#include "daemon/log.h"

enum pin_state { PIN_UNTRIED, PIN_TRIED };

static uint64_t pinned_size(const struct buffer *buffer)
{
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
    return divide_up(buffer->size, page) * page;
}

bool pin_is_due(const struct buffer *buffer)
{
    return buffer && buffer->data && buffer->size > 0 && buffer->pin_state == PIN_UNTRIED &&
           account_check(buffer->account, QUOTA_PINNED, pinned_size(buffer), NULL) == 0;
}

static int register_buffer(struct buffer *buffer, scand_error *err)
{
    CUdeviceptr address;
    int status = CUDA(err, MemHostRegister, buffer->data, pinned_size(buffer), CU_MEMHOSTREGISTER_DEVICEMAP);
    if (status < 0)
        return status;
    status = CUDA(err, MemHostGetDevicePointer, &address, buffer->data, 0);
    if (status == 0)
        buffer->gpu_address = address;
    else
        cuda.MemHostUnregister(buffer->data);
    return status;
}

void pin_buffer(struct buffer *buffer)
{
    if (!pin_is_due(buffer) || account_charge(buffer->account, QUOTA_PINNED, pinned_size(buffer), NULL) < 0)
        return;
    scand_error err;
    bool is_first = atomic_exchange(&buffer->pin_state, PIN_TRIED) == PIN_UNTRIED;
    if (is_first && register_buffer(buffer, &err) == 0)
        return;
    if (is_first)
        log_debug("a buffer of %" PRIu64 " bytes will be staged: %s", buffer->size, err.message);
    account_refund(buffer->account, QUOTA_PINNED, pinned_size(buffer));
}

void unpin_buffer(struct buffer *buffer)
{
    if (!buffer->gpu_address)
        return;
    CUDA(NULL, MemHostUnregister, buffer->data);
    buffer->gpu_address = 0;
    account_refund(buffer->account, QUOTA_PINNED, pinned_size(buffer));
}
