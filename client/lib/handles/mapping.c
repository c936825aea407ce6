/* scand_buffer_map. Any thread. */
#include <endian.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/lib/connection/recovery.h"
#include "client/lib/handles/buffer.h"
#include "client/lib/handles/driver.h"
#include "common/error.h"
#include "common/util.h"

enum { CU_HANDLE_IS_DESCRIPTOR = 1, CU_LOCATION_IS_DEVICE = 1, CU_READ_AND_WRITE = 3 };

/* Addresses after a mapping that stay unused, so that its end is no other buffer's start. */
#define MARGIN (2 * MIB)

struct gpu_mapping {
    struct cu cu;
    int fd; /* from the daemon, and closed once it is mapped */
    uint64_t size;
    uint8_t gpu_uuid[16];
    uint64_t address;
    void *context;
};

/* Returns 1 or 0. Processes number GPUs differently, so only the UUID can tell. */
static int is_daemons_gpu(const struct gpu_mapping *mapping, int device, scand_error *err)
{
    uint8_t uuid[sizeof mapping->gpu_uuid];
    int status = CU(&mapping->cu, err, DeviceGetUuid, uuid, device);
    return status < 0 ? status : memcmp(uuid, mapping->gpu_uuid, sizeof uuid) == 0;
}

/* As much of the daemon's GPU's UUID as tells it apart in nvidia-smi -L. */
static uint32_t uuid_start(const struct gpu_mapping *mapping)
{
    uint32_t start;
    memcpy(&start, mapping->gpu_uuid, sizeof start);
    return be32toh(start);
}

static int find_daemons_gpu(const struct gpu_mapping *mapping, scand_error *err)
{
    const struct cu *cu = &mapping->cu;
    int count = 0, status = CU(cu, err, Init, 0);
    if (status == 0)
        status = CU(cu, err, DeviceGetCount, &count);
    for (int ordinal = 0, device; status == 0 && ordinal < count; ordinal++)
        if ((status = CU(cu, err, DeviceGet, &device, ordinal)) == 0 &&
            (status = is_daemons_gpu(mapping, device, err)) == 1)
            return device;
    if (status < 0)
        return status;
    return fail(err, SCAND_ERR_INVALID,
                "this process cannot see the buffer's GPU, whose UUID starts %08" PRIx32
                ": see CUDA_VISIBLE_DEVICES",
                uuid_start(mapping));
}

/* As CUDA's runtime does on first use. The context is never released, since the program may go on with it. */
static int enter_primary_context(const struct gpu_mapping *mapping, scand_error *err)
{
    int device = find_daemons_gpu(mapping, err);
    if (device < 0)
        return device;
    void *context;
    int status = CU(&mapping->cu, err, DevicePrimaryCtxRetain, &context, device);
    if (status == 0)
        status = CU(&mapping->cu, err, CtxSetCurrent, context);
    return status < 0 ? status : device;
}

/* Sees that the thread has a context on the daemon's GPU, and returns its device. */
static int ensure_context(const struct gpu_mapping *mapping, scand_error *err)
{
    int device;
    if (mapping->cu.CtxGetDevice(&device) != 0)
        return enter_primary_context(mapping, err);
    int status = is_daemons_gpu(mapping, device, err);
    if (status == 0)
        return fail(err, SCAND_ERR_INVALID,
                    "this thread's CUDA context is on device %d, and the buffer is on another: the GPU whose "
                    "UUID starts %08" PRIx32,
                    device, uuid_start(mapping));
    return status < 0 ? status : device;
}

static int map_memory(struct gpu_mapping *mapping, int device, scand_error *err)
{
    const struct cu *cu = &mapping->cu;
    uint64_t size = mapping->size, handle, address;
    int status = CU(cu, err, MemImportFromShareableHandle, &handle, (void *)(intptr_t)mapping->fd,
                    CU_HANDLE_IS_DESCRIPTOR);
    if (status < 0)
        return status;
    if ((status = CU(cu, err, MemAddressReserve, &address, size + MARGIN, 0, 0, 0)) < 0)
        goto release;
    if ((status = CU(cu, err, MemMap, address, size, 0, handle, 0)) < 0)
        goto free_address;
    struct cu_access access = {CU_LOCATION_IS_DEVICE, device, CU_READ_AND_WRITE};
    if ((status = CU(cu, err, MemSetAccess, address, size, &access, 1)) == 0) {
        mapping->address = address;
        cu->CtxGetCurrent(&mapping->context);
        goto release; /* the mapping keeps the memory alive */
    }
    cu->MemUnmap(address, size);
free_address:
    cu->MemAddressFree(address, size + MARGIN);
release:
    cu->MemRelease(handle);
    return status;
}

static int take_export(void *context, const Wire__Result *result, int *fd, scand_error *err)
{
    struct gpu_mapping *mapping = context;
    const Wire__Export *export = result->exported;
    if (!export || export->gpu_uuid.len != sizeof mapping->gpu_uuid)
        return fail(err, SCAND_ERR_PROTOCOL, "cannot map the buffer: the daemon's export is malformed");
    if (*fd < 0)
        return fail(err, SCAND_ERR_SYSTEM, "cannot map the buffer: this process has too many open files");
    mapping->fd = *fd;
    *fd = -1;
    mapping->size = export->size;
    memcpy(mapping->gpu_uuid, export->gpu_uuid.data, sizeof mapping->gpu_uuid);
    return 0;
}

static int fetch_export(struct client_handle *buffer, struct gpu_mapping *mapping, scand_error *err)
{
    Wire__ExportBuffer export = WIRE__EXPORT_BUFFER__INIT;
    export.buffer = buffer->name;
    struct question question = {WIRE__REQUEST__INIT, &export.id, .fd = -1, take_export, mapping};
    question.request.export_buffer = &export;
    int status = connection_acquire(&buffer->client, err);
    if (status < 0)
        return status;
    status = handle_check_present(buffer, "cannot map", err);
    if (status == 0)
        status = channel_ask(&buffer->client->channel, &question, err);
    connection_release(buffer->client);
    return status;
}

static int gpu_mapping_create(scand_buffer *buffer, struct gpu_mapping **out, scand_error *err)
{
    struct gpu_mapping *mapping = calloc(1, sizeof *mapping);
    if (!mapping)
        return fail(err, SCAND_ERR_NO_MEMORY, "out of memory for a buffer's mapping");
    mapping->fd = -1;
    int status = fetch_export(&buffer->handle, mapping, err);
    if (status >= 0)
        status = cu_load(&mapping->cu, err);
    if (status >= 0)
        status = ensure_context(mapping, err);
    if (status >= 0)
        status = map_memory(mapping, status, err);
    if (mapping->fd >= 0)
        close(mapping->fd);
    if (status < 0)
        free(mapping);
    else
        *out = mapping;
    return status;
}

void gpu_mapping_destroy(struct gpu_mapping *mapping, bool is_inherited)
{
    if (mapping && !is_inherited) {
        mapping->cu.MemUnmap(mapping->address, mapping->size);
        mapping->cu.MemAddressFree(mapping->address, mapping->size + MARGIN);
    }
    free(mapping);
}

void *gpu_mapping_context(const struct gpu_mapping *mapping)
{
    return mapping->context;
}

int scand_buffer_map(scand_buffer *buffer, void **out, scand_error *err)
{
    if (!buffer || !out)
        return fail(err, SCAND_ERR_INVALID, "%s is NULL", buffer ? "out" : "buffer");
    int status = client_resolve(&buffer->handle.client, err);
    if (status < 0)
        return status;

    struct gpu_mapping *mapping = buffer->mapping;
    status = mapping ? ensure_context(mapping, err) : gpu_mapping_create(buffer, &mapping, err);
    if (status < 0)
        return status;
    struct gpu_mapping *first = NULL; /* another thread may have been quicker */
    if (!atomic_compare_exchange_strong(&buffer->mapping, &first, mapping) && first != mapping)
        gpu_mapping_destroy(mapping, false);
    if ((status = registry_add(buffer, buffer->mapping->address, err)) == 0)
        *out = (void *)(uintptr_t)buffer->mapping->address;
    return status;
}
