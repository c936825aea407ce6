/* The CUDA driver, opened at run time so that the daemon starts on machines without one. */
#ifndef SCAND_GPU_DRIVER_H
#define SCAND_GPU_DRIVER_H

#include <cuda.h>
#include <cudaTypedefs.h>
#include <stdbool.h>

#include "scand.h"

/* X(name less "cu", the version whose signature we call). Asking for CUDA_VERSION instead would get newer
 * signatures under the old names. */
#define DRIVER_FUNCTIONS(X)               \
    X(Init, 2000)                         \
    X(DriverGetVersion, 2020)             \
    X(GetErrorString, 6000)               \
    X(DeviceGet, 2000)                    \
    X(DeviceGetCount, 2000)               \
    X(DeviceGetName, 2000)                \
    X(DeviceGetUuid, 11040)               \
    X(DeviceTotalMem, 3020)               \
    X(DeviceGetAttribute, 2000)           \
    X(DevicePrimaryCtxRetain, 7000)       \
    X(DevicePrimaryCtxRelease, 11000)     \
    X(CtxSetCurrent, 4000)                \
    X(MemAlloc, 3020)                     \
    X(MemFree, 3020)                      \
    X(DeviceGetDefaultMemPool, 11020)     \
    X(MemPoolSetAttribute, 11020)         \
    X(MemAllocAsync, 11020)               \
    X(MemFreeAsync, 11020)                \
    X(MemGetAllocationGranularity, 10020) \
    X(MemCreate, 10020)                   \
    X(MemRelease, 10020)                  \
    X(MemAddressReserve, 10020)           \
    X(MemAddressFree, 10020)              \
    X(MemMap, 10020)                      \
    X(MemUnmap, 10020)                    \
    X(MemSetAccess, 10020)                \
    X(MemExportToShareableHandle, 10020)  \
    X(IpcOpenMemHandle, 11000)            \
    X(IpcCloseMemHandle, 4010)            \
    X(MemGetAddressRange, 3020)           \
    X(MemHostAlloc, 2020)                 \
    X(MemFreeHost, 2000)                  \
    X(MemHostRegister, 6050)              \
    X(MemHostUnregister, 4000)            \
    X(MemHostGetDevicePointer, 3020)      \
    X(MemcpyAsync, 4000)                  \
    X(MemcpyDtoH, 3020)                   \
    X(MemsetD8Async, 3020)                \
    X(StreamCreate, 2000)                 \
    X(StreamCreateWithPriority, 5050)     \
    X(StreamDestroy, 4000)                \
    X(StreamQuery, 2000)                  \
    X(StreamSynchronize, 2000)            \
    X(StreamWaitEvent, 3020)              \
    X(EventCreate, 2000)                  \
    X(EventDestroy, 4000)                 \
    X(EventRecord, 2000)                  \
    X(EventQuery, 2000)                   \
    X(EventElapsedTime, 2000)             \
    X(ModuleLoadData, 2000)               \
    X(ModuleUnload, 2000)                 \
    X(ModuleGetFunction, 2000)            \
    X(ModuleGetGlobal, 3020)              \
    X(FuncSetAttribute, 9000)             \
    X(LaunchKernel, 4000)

#define DRIVER_MEMBER(name, version) PFN_cu##name##_v##version name;
extern struct driver {
    DRIVER_FUNCTIONS(DRIVER_MEMBER)
} cuda;

/* The GPU that the daemon owns. */
struct device {
    CUdevice handle;
    CUcontext context;
    char name[128];
    size_t memory;    /* bytes */
    int architecture; /* 90 for sm_90 */
    int driver_version;
    bool has_mps;        /* so its kernels run beside those of other processes */
    bool manages_memory; /* it has pools, and maps by hand. Some virtual GPUs do neither */
    bool pins_in_place;  /* kernels reach pinned memory at the host's addresses */
};

/* Loads the driver and makes the device's context current. SCAND_ERR_NO_GPU says why it could not. */
int device_open(int ordinal, struct device *device, scand_error *err);
void device_close(struct device *device);

/* Calls cuda.name(...). Returns 0, or a SCAND_ERR_ code with a message that names the call. */
#define CUDA(err, name, ...) driver_check(cuda.name(__VA_ARGS__), "cu" #name, err)
int driver_check(CUresult result, const char *call, scand_error *err);

/* Whether a call has met one of the errors after which a process cannot use CUDA again. */
bool driver_is_broken(void);

#endif
