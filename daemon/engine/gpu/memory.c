/* cuMemAlloc and cuMemFree hold the driver's lock, while one waits for pages to be scrubbed and the other for
 * every running kernel. So a small buffer comes from the stream's pool, and any other is mapped by hand.
 *
 * A mappable buffer is an allocation of its own, in whole granules. A client that has mapped it sees all of
 * them and cannot be made to let go, so all are zeroed, and the memory is never used for another buffer. */
#include "daemon/engine/gpu/memory.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "common/error.h"
#include "common/util.h"
#include "daemon/engine/gpu/slow_calls.h"
#include "kernels/launch.h"

#define EXPORT_TYPE CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR

#define PIECE GIB /* zeroing it fills the GPU for 0.4 ms */
#define LARGEST_POOLED MIB
#define POOL_KEPT (64 * MIB)

static bool is_mapped_by_hand(const struct device *device, const struct buffer *buffer)
{
    return buffer->is_mappable || (device->manages_memory && buffer->size > LARGEST_POOLED);
}

/* ---- Mapped by hand: a range of addresses, with an allocation for each piece ---- */

/* Only a whole allocation can be exported. */
static uint64_t piece_size(const struct buffer *buffer, uint64_t at)
{
    return min_u64(buffer->gpu_size - at, buffer->is_mappable ? UINT64_MAX : PIECE);
}

static int check_support(const struct device *device, scand_error *err)
{
    int is_supported;
    int status = CUDA(err, DeviceGetAttribute, &is_supported,
                      CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED, device->handle);
    if (status == 0 && !is_supported)
        return fail(err, SCAND_ERR_GPU, "%s cannot share memory between processes", device->name);
    return status;
}

/* An allocation lasts as long as its mapping, so the handle is kept only to export it. */
static int map_piece(const CUmemAllocationProp *properties, struct buffer *buffer, uint64_t at,
                     scand_error *err)
{
    CUdeviceptr address = buffer->gpu_address + at;
    uint64_t size = piece_size(buffer, at);
    CUmemAccessDesc access = {properties->location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle handle;
    int status = CUDA(err, MemCreate, &handle, size, properties, 0);
    if (status < 0)
        return status;
    if ((status = CUDA(err, MemMap, address, size, 0, handle, 0)) == 0 &&
        (status = CUDA(err, MemSetAccess, address, size, &access, 1)) < 0)
        cuda.MemUnmap(address, size);
    if (status == 0 && buffer->is_mappable)
        buffer->gpu_handle = handle;
    else
        CUDA(NULL, MemRelease, handle);
    return status;
}

/* Those before `end`, and then the range. */
static void unmap_pieces(struct buffer *buffer, uint64_t end)
{
    for (uint64_t at = 0; at < end; at += piece_size(buffer, at)) {
        slow_call_begin();
        CUDA(NULL, MemUnmap, buffer->gpu_address + at, piece_size(buffer, at));
        if (buffer->is_mappable)
            CUDA(NULL, MemRelease, buffer->gpu_handle);
        slow_call_end();
    }
    CUDA(NULL, MemAddressFree, buffer->gpu_address, buffer->gpu_size);
    buffer->gpu_address = 0;
}

static int map_pieces(const struct device *device, struct buffer *buffer, scand_error *err)
{
    if (buffer->size > device->memory)
        return fail(err, SCAND_ERR_NO_MEMORY, "the GPU has only %zu", device->memory);
    CUmemAllocationProp properties = {
        .type = CU_MEM_ALLOCATION_TYPE_PINNED,
        .requestedHandleTypes = buffer->is_mappable ? EXPORT_TYPE : 0,
        .location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device->handle}};
    size_t granule;
    int status = buffer->is_mappable ? check_support(device, err) : 0;
    if (status == 0)
        status =
            CUDA(err, MemGetAllocationGranularity, &granule, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
    if (status != 0)
        return status;
    CUdeviceptr address;
    buffer->gpu_size = divide_up(max_u64(buffer->size, 1), granule) * granule;
    if ((status = CUDA(err, MemAddressReserve, &address, buffer->gpu_size, granule, 0, 0)) != 0)
        return status;
    buffer->gpu_address = address;
    for (uint64_t at = 0; status == 0 && at < buffer->gpu_size; at += piece_size(buffer, at)) {
        slow_call_begin();
        status = map_piece(&properties, buffer, at, err);
        slow_call_end();
        if (status < 0)
            unmap_pieces(buffer, at);
    }
    return status;
}

/* ---- Any buffer ---- */

/* Otherwise a lone small buffer would grow and shrink the pool, which takes three times as long. */
int memory_prepare(const struct device *device, scand_error *err)
{
    CUmemoryPool pool;
    if (!device->manages_memory)
        return 0;
    int status = CUDA(err, DeviceGetDefaultMemPool, &pool, device->handle);
    return status != 0 ? status
                       : CUDA(err, MemPoolSetAttribute, pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
                              &(cuuint64_t){POOL_KEPT});
}

static int allocate_whole(const struct device *device, CUstream stream, struct buffer *buffer,
                          scand_error *err)
{
    CUdeviceptr address;
    /* The driver refuses 0, and a bulk load reads the whole of a vector that an array ends in. */
    uint64_t size = divide_up(max_u64(buffer->size, 1), VECTOR_BYTES) * VECTOR_BYTES;
    buffer->gpu_size = buffer->size;
    int status = device->manages_memory ? CUDA(err, MemAllocAsync, &address, size, stream)
                                        : CUDA(err, MemAlloc, &address, size);
    if (status == 0)
        buffer->gpu_address = address;
    return status;
}

/* Others' kernels start between the pieces. */
static int zero(CUstream stream, const struct buffer *buffer, scand_error *err)
{
    int status = 0;
    for (uint64_t at = 0; status == 0 && at < buffer->gpu_size; at += PIECE) {
        status = CUDA(err, MemsetD8Async, buffer->gpu_address + at, 0, min_u64(buffer->gpu_size - at, PIECE),
                      stream);
        if (status == 0)
            status = CUDA(err, StreamSynchronize, stream);
    }
    return status;
}

int memory_allocate(const struct device *device, CUstream stream, struct buffer *buffer, scand_error *err)
{
    scand_error cause;
    int status = is_mapped_by_hand(device, buffer) ? map_pieces(device, buffer, &cause)
                                                   : allocate_whole(device, stream, buffer, &cause);
    if (status == 0 && (status = zero(stream, buffer, &cause)) < 0)
        memory_free(device, stream, buffer);
    return status == 0 ? 0
                       : fail(err, status, "cannot make a device buffer of %" PRIu64 " bytes: %s",
                              buffer->size, cause.message);
}

static void free_by_draining(const struct buffer *buffer)
{
    drain_begin();
    slow_call_begin();
    if (buffer->is_lent)
        CUDA(NULL, IpcCloseMemHandle, buffer->gpu_address);
    else
        CUDA(NULL, MemFree, buffer->gpu_address);
    slow_call_end();
    drain_end();
}

void memory_free(const struct device *device, CUstream stream, struct buffer *buffer)
{
    if (!buffer->is_lent && is_mapped_by_hand(device, buffer)) {
        unmap_pieces(buffer, buffer->gpu_size);
    } else if (!buffer->is_lent && device->manages_memory) {
        CUDA(NULL, MemFreeAsync, buffer->gpu_address, stream);
        CUDA(NULL, StreamSynchronize, stream); /* at which the pool gives back what it need not keep */
    } else {
        free_by_draining(buffer);
    }
    buffer->gpu_address = 0;
}

/* ---- Between processes ---- */

int memory_export(const struct device *device, const struct buffer *buffer, struct buffer_export *out,
                  scand_error *err)
{
    _Static_assert(sizeof out->gpu_uuid == sizeof(CUuuid), "a UUID");
    int fd;
    int status = CUDA(err, DeviceGetUuid, (CUuuid *)out->gpu_uuid, device->handle);
    if (status == 0)
        status = CUDA(err, MemExportToShareableHandle, &fd, buffer->gpu_handle, EXPORT_TYPE, 0);
    if (status != 0)
        return status;
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    out->fd = fd;
    out->size = buffer->gpu_size;
    return 0;
}

/* The driver would open memory on a peer GPU too, and jobs would then crawl. */
static int check_gpu(const struct device *device, const struct buffer_loan *loan, scand_error *err)
{
    uint8_t own[sizeof loan->gpu_uuid];
    int status = CUDA(err, DeviceGetUuid, (CUuuid *)own, device->handle);
    if (status < 0 || memcmp(own, loan->gpu_uuid, sizeof own) == 0)
        return status;
    return fail(
        err, SCAND_ERR_INVALID,
        "the memory is on another GPU than the daemon's, whose UUID starts %02x%02x%02x%02x (nvidia-smi "
        "-L): allocate it there, or connect to the daemon of its own GPU",
        own[0], own[1], own[2], own[3]);
}

int memory_import(const struct device *device, struct buffer *buffer, const struct buffer_loan *loan,
                  scand_error *err)
{
    int status = check_gpu(device, loan, err);
    if (status < 0)
        return status;
    CUipcMemHandle handle;
    _Static_assert(sizeof handle == sizeof loan->ipc_handle, "an IPC handle");
    memcpy(&handle, loan->ipc_handle, sizeof handle);
    CUdeviceptr address, base;
    scand_error cause;
    slow_call_begin();
    status = CUDA(&cause, IpcOpenMemHandle, &address, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS);
    slow_call_end();
    if (status < 0)
        return fail(err, status,
                    "the daemon cannot open the memory's IPC handle: %s. Lend what is still allocated, from "
                    "the daemon's container, or use scand_device_alloc",
                    cause.message);

    buffer->gpu_address = address;
    size_t size;
    status = CUDA(err, MemGetAddressRange, &base, &size, address);
    if (status == 0 && buffer->size > base + size - address)
        status = fail(err, SCAND_ERR_INVALID,
                      "%" PRIu64 " bytes were lent, but the allocation has only %llu: lend no more than that",
                      buffer->size, base + size - address);
    if (status < 0)
        memory_free(device, NULL, buffer);
    return status;
}
