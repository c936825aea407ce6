/* The CUDA driver of the calling program. The library is built without CUDA, so it declares the little that
 * it needs of the driver's interface. Any thread. */
#ifndef SCAND_CLIENT_DRIVER_H
#define SCAND_CLIENT_DRIVER_H

#include <stdbool.h>

#include "scand.h"

struct cu_access {
    int location_type, device, flags;
};

struct cu_memory_operation {
    int operation;
    uint64_t address, value, flags, unused[2];
};

/* X(name less "cu", the version that has this signature, parameters) */
#define CU_FUNCTIONS(X)                                                                                   \
    X(GetErrorString, 6000, (int error, const char **text))                                               \
    X(Init, 2000, (unsigned flags))                                                                       \
    X(DeviceGetCount, 2000, (int *count))                                                                 \
    X(DeviceGet, 2000, (int *device, int ordinal))                                                        \
    X(DevicePrimaryCtxRetain, 7000, (void **context, int device))                                         \
    X(CtxGetCurrent, 4000, (void **context))                                                              \
    X(CtxSetCurrent, 4000, (void *context))                                                               \
    X(CtxGetDevice, 2000, (int *device))                                                                  \
    X(CtxSynchronize, 2000, (void))                                                                       \
    X(DeviceGetUuid, 11040, (uint8_t * uuid, int device))                                                 \
    X(PointerGetAttributes, 7000, (unsigned count, const int *names, void **values, uint64_t address))    \
    X(IpcGetMemHandle, 4010, (uint8_t * handle, uint64_t address))                                        \
    X(MemHostRegister, 6050, (void *data, size_t size, unsigned flags))                                   \
    X(MemHostUnregister, 4000, (void *data))                                                              \
    X(StreamSynchronize, 2000, (void *stream))                                                            \
    X(StreamIsCapturing, 10000, (void *stream, int *status))                                              \
    X(StreamBatchMemOp, 11070, (void *stream, unsigned count, struct cu_memory_operation *, unsigned))    \
    X(MemImportFromShareableHandle, 10020, (uint64_t * handle, void *fd, int type))                       \
    X(MemRelease, 10020, (uint64_t handle))                                                               \
    X(MemAddressReserve, 10020, (uint64_t * address, size_t size, size_t align, uint64_t hint, uint64_t)) \
    X(MemAddressFree, 10020, (uint64_t address, size_t size))                                             \
    X(MemMap, 10020, (uint64_t address, size_t size, size_t offset, uint64_t handle, uint64_t))           \
    X(MemUnmap, 10020, (uint64_t address, size_t size))                                                   \
    X(MemSetAccess, 10020, (uint64_t address, size_t size, const struct cu_access *, size_t count))

#define CU_MEMBER(name, version, parameters) int(*name) parameters; /* NOLINT: they bring parentheses */
struct cu {
    CU_FUNCTIONS(CU_MEMBER)
};

/* Loads the driver, if the program has not. */
int cu_load(struct cu *cu, scand_error *err);

/* NULL unless the program has loaded a driver that will do. Cheap enough to ask for every job. */
const struct cu *cu_if_loaded(void);

/* Calls cu->name(...). Returns 0, or a SCAND_ERR_ code with a message that names the call. */
#define CU(cu, err, name, ...) cu_check(cu, (cu)->name(__VA_ARGS__), "cu" #name, err)
int cu_check(const struct cu *cu, int result, const char *call, scand_error *err);

/* What the driver knows of an address. All zeros for ordinary memory. */
struct cu_pointer {
    void *context;
    uint64_t device_address;
    uint64_t id; /* of its allocation. Addresses are used again after a free, and these never */
    uint64_t start, size;
    int device;
    bool is_on_gpu; /* so the CPU cannot touch it */
    bool is_managed, has_ipc_handle;
};

struct cu_pointer cu_describe(const struct cu *cu, uint64_t address);

/* Makes a context current unless it is NULL, and returns the one to put back with CtxSetCurrent. */
void *cu_enter(const struct cu *cu, void *context);

#endif
