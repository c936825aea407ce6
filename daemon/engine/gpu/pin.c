#include "daemon/engine/gpu/pin.h"

#include <inttypes.h>
#include <unistd.h>

#include "common/util.h"
#include "daemon/engine/gpu/slow_calls.h"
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

/* A host buffer's gpu_size is that of its pieces. */
static void unregister_pieces(const struct buffer *buffer, uint64_t end)
{
    drain_begin();
    for (uint64_t at = 0; at < end; at += buffer->gpu_size) {
        slow_call_begin();
        CUDA(NULL, MemHostUnregister, buffer->data + at);
        slow_call_end();
    }
    drain_end();
}

/* To kernels the pieces are one array only if they keep their addresses. */
static int register_pieces(const struct device *device, struct buffer *buffer, scand_error *err)
{
    uint64_t size = pinned_size(buffer), done = 0;
    buffer->gpu_size = device->pins_in_place ? PIN_PIECE : size;
    int status = 0;
    while (status == 0 && done < size) {
        uint64_t piece = min_u64(size - done, buffer->gpu_size);
        slow_call_begin();
        status = CUDA(err, MemHostRegister, buffer->data + done, piece, CU_MEMHOSTREGISTER_DEVICEMAP);
        slow_call_end();
        done += status == 0 ? piece : 0;
    }
    CUdeviceptr address;
    if (status == 0 && (status = CUDA(err, MemHostGetDevicePointer, &address, buffer->data, 0)) == 0)
        buffer->gpu_address = address;
    else
        unregister_pieces(buffer, done);
    return status;
}

void pin_buffer(const struct device *device, struct buffer *buffer)
{
    if (!pin_is_due(buffer) || account_charge(buffer->account, QUOTA_PINNED, pinned_size(buffer), NULL) < 0)
        return;
    scand_error err;
    bool is_first = atomic_exchange(&buffer->pin_state, PIN_TRIED) == PIN_UNTRIED;
    if (is_first && register_pieces(device, buffer, &err) == 0)
        return;
    if (is_first)
        log_debug("a buffer of %" PRIu64 " bytes will be staged: %s", buffer->size, err.message);
    account_refund(buffer->account, QUOTA_PINNED, pinned_size(buffer));
}

void unpin_buffer(struct buffer *buffer)
{
    if (!buffer->gpu_address)
        return;
    unregister_pieces(buffer, pinned_size(buffer));
    buffer->gpu_address = 0;
    account_refund(buffer->account, QUOTA_PINNED, pinned_size(buffer));
}
