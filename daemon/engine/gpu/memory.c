/* A mappable buffer is an allocation of its own, in whole granules. A client that has mapped it sees all of
 * them and cannot be made to let go, so all are zeroed, and the memory is never used for another buffer. */
#include "daemon/engine/gpu/memory.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "common/error.h"
#include "common/util.h"

#define EXPORT_TYPE CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR

static int check_support(const struct device *device, scand_error *err)
{
    int is_supported;
    int status = CUDA(err, DeviceGetAttribute, &is_supported,
                      CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED, device->handle);
    if (status == 0 && !is_supported)
        return fail(err, SCAND_ERR_GPU, "%s cannot share memory between processes", device->name);
    return status;
}

static int allocate_mappable(const struct device *device, struct buffer *buffer, scand_error *err)
{
    CUmemLocation location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device->handle};
    CUmemAllocationProp properties = {
        .type = CU_MEM_ALLOCATION_TYPE_PINNED, .requestedHandleTypes = EXPORT_TYPE, .location = location};
    size_t granule;
    int status = check_support(device, err);
    if (status == 0)
        status =
            CUDA(err, MemGetAllocationGranularity, &granule, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
    if (status != 0)
        return status;
    uint64_t size;
    if (__builtin_mul_overflow(divide_up(buffer->gpu_size, granule), granule, &size))
        return fail(err, SCAND_ERR_NO_MEMORY, "no GPU has so much memory");

    CUmemGenericAllocationHandle handle;
    CUdeviceptr address;
    if ((status = CUDA(err, MemCreate, &handle, size, &properties, 0)) < 0)
        return status;
    if ((status = CUDA(err, MemAddressReserve, &address, size, granule, 0, 0)) < 0)
        goto release;
    if ((status = CUDA(err, MemMap, address, size, 0, handle, 0)) < 0)
        goto free_address;
    CUmemAccessDesc access = {location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    if ((status = CUDA(err, MemSetAccess, address, size, &access, 1)) < 0)
        goto unmap;
    buffer->gpu_address = address;
    buffer->gpu_size = size;
    buffer->gpu_handle = handle;
    return 0;

unmap:
    cuda.MemUnmap(address, size);
free_address:
    cuda.MemAddressFree(address, size);
release:
    cuda.MemRelease(handle);
    return status;
}

static int allocate_plain(struct buffer *buffer, scand_error *err)
{
    CUdeviceptr address;
    int status = CUDA(err, MemAlloc, &address, buffer->gpu_size);
    if (status == 0)
        buffer->gpu_address = address;
    return status;
}

int memory_allocate(const struct device *device, CUstream stream, struct buffer *buffer, scand_error *err)
{
    buffer->gpu_size = max_u64(buffer->size, 1); /* the driver refuses 0 */
    scand_error cause;
    int status =
        buffer->is_mappable ? allocate_mappable(device, buffer, &cause) : allocate_plain(buffer, &cause);
    if (status == 0)
        status = CUDA(&cause, MemsetD8Async, buffer->gpu_address, 0, buffer->gpu_size, stream);
    if (status == 0)
        status = CUDA(&cause, StreamSynchronize, stream);
    if (status == 0)
        return 0;
    if (buffer->gpu_address)
        memory_free(buffer);
    return fail(err, status, "cannot make a device buffer of %" PRIu64 " bytes: %s", buffer->size,
                cause.message);
}

void memory_free(struct buffer *buffer)
{
    if (buffer->is_mappable) {
        CUDA(NULL, MemUnmap, buffer->gpu_address, buffer->gpu_size);
        CUDA(NULL, MemAddressFree, buffer->gpu_address, buffer->gpu_size);
        CUDA(NULL, MemRelease, buffer->gpu_handle);
    } else if (buffer->is_lent) {
        CUDA(NULL, IpcCloseMemHandle, buffer->gpu_address);
    } else {
        CUDA(NULL, MemFree, buffer->gpu_address);
    }
    buffer->gpu_address = 0;
}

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
    if ((status = CUDA(&cause, IpcOpenMemHandle, &address, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS)) < 0)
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
        memory_free(buffer);
    return status;
}
