#include "daemon/engine/gpu/driver.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>

#include "common/error.h"
#include "common/util.h"
#include "daemon/engine/gpu/gpu.h"
#include "daemon/log.h"

enum { OLDEST_ARCHITECTURE = 75 };

struct driver cuda;
static atomic_bool broken;

/* ---- Errors ---- */

/* Those after which a process cannot use CUDA again. By number, since older toolkits lack names for some. */
static bool is_sticky(int result)
{
    return result == 226 || result == 700 || result == 702 || result == 710 ||
           (result >= 714 && result <= 719) || result == 721 || result == 810 || result == 911;
}

/* Other errors, such as ECC's, may or may not spoil the context. Only giving it some work tells. */
static struct probe {
    CUcontext context;
    CUstream stream;
    _Atomic CUdeviceptr byte; /* 0 while there is no probe */
} probe;

static bool context_works(void)
{
    CUdeviceptr byte = probe.byte;
    CUresult result = byte ? cuda.CtxSetCurrent(probe.context) : CUDA_SUCCESS;
    if (byte && result == CUDA_SUCCESS)
        result = cuda.MemsetD8Async(byte, 0, 1, probe.stream);
    if (byte && result == CUDA_SUCCESS)
        result = cuda.StreamSynchronize(probe.stream);
    return result == CUDA_SUCCESS || result == CUDA_ERROR_OUT_OF_MEMORY;
}

static int probe_open(CUcontext context, scand_error *err)
{
    CUdeviceptr byte;
    probe.context = context;
    int status = CUDA(err, StreamCreate, &probe.stream, CU_STREAM_NON_BLOCKING);
    if (status == 0 && (status = CUDA(err, MemAlloc, &byte, 1)) == 0)
        probe.byte = byte;
    return status;
}

static void probe_close(void)
{
    CUdeviceptr byte = atomic_exchange(&probe.byte, 0);
    if (byte)
        cuda.MemFree(byte);
    if (probe.stream)
        cuda.StreamDestroy(probe.stream);
    probe.stream = NULL;
}

static bool is_hardware_fault(int result)
{
    return result == CUDA_ERROR_ECC_UNCORRECTABLE || result == CUDA_ERROR_NVLINK_UNCORRECTABLE ||
           result == CUDA_ERROR_UNKNOWN;
}

int driver_check(CUresult result, const char *call, scand_error *err)
{
    if (result == CUDA_SUCCESS)
        return 0;
    const char *text = NULL;
    cuda.GetErrorString(result, &text);
    scand_error cause;
    error_set(&cause, result == CUDA_ERROR_OUT_OF_MEMORY ? SCAND_ERR_NO_MEMORY : SCAND_ERR_GPU,
              "%s: %s (CUDA error %d)", call, text ? text : "no description", (int)result);
    if (!broken && cause.code == SCAND_ERR_GPU) {
        if (is_sticky((int)result) || !context_works()) {
            log_error("%s, and the GPU's context no longer works", cause.message);
            broken = true;
        } else if (is_hardware_fault((int)result) && probe.byte) {
            log_warning("%s, but the GPU's context still works", cause.message);
        }
    }
    return fail(err, cause.code, "%s", cause.message);
}

bool driver_is_broken(void)
{
    return broken;
}

/* ---- The driver and the device ---- */

static int driver_load(scand_error *err)
{
    /* Never closed: the driver has threads of its own. */
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library)
        return fail(err, SCAND_ERR_NO_GPU, "no NVIDIA driver: %s", dlerror());
    PFN_cuGetProcAddress_v12000 find = (PFN_cuGetProcAddress_v12000)dlsym(library, "cuGetProcAddress_v2");
    if (!find)
        return fail(err, SCAND_ERR_NO_GPU, "the NVIDIA driver is older than CUDA 12");

#define DRIVER_ROW(name, version) {"cu" #name, version, (void **)&cuda.name},
    const struct {
        const char *name;
        int version;
        void **slot;
    } functions[] = {DRIVER_FUNCTIONS(DRIVER_ROW)};
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
        if (find(functions[i].name, functions[i].slot, functions[i].version,
                 CU_GET_PROC_ADDRESS_LEGACY_STREAM, NULL) != CUDA_SUCCESS ||
            !*functions[i].slot)
            return fail(err, SCAND_ERR_NO_GPU, "the NVIDIA driver lacks %s", functions[i].name);
    return 0;
}

static int read_attribute(const struct device *device, CUdevice_attribute attribute, int *value,
                          scand_error *err)
{
    return CUDA(err, DeviceGetAttribute, value, attribute, device->handle);
}

static int device_find(int ordinal, struct device *device, scand_error *err)
{
    int count, major, minor, has_pools, can_map, pins_in_place;
    if (CUDA(err, Init, 0) < 0 || CUDA(err, DeviceGetCount, &count) < 0)
        return -1;
    if (ordinal < 0 || ordinal >= count)
        return fail(err, SCAND_ERR_NO_GPU, "there is no GPU %d: CUDA sees %d, counted from 0", ordinal,
                    count);
    if (CUDA(err, DriverGetVersion, &device->driver_version) < 0 ||
        CUDA(err, DeviceGet, &device->handle, ordinal) < 0 ||
        CUDA(err, DeviceTotalMem, &device->memory, device->handle) < 0 ||
        CUDA(err, DeviceGetName, device->name, sizeof device->name, device->handle) < 0 ||
        read_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major, err) < 0 ||
        read_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor, err) < 0 ||
        read_attribute(device, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, &has_pools, err) < 0 ||
        read_attribute(device, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED, &can_map, err) < 0 ||
        read_attribute(device, CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM, &pins_in_place,
                       err) < 0)
        return -1;
    device->manages_memory = has_pools && can_map;
    device->pins_in_place = pins_in_place;
    device->architecture = 10 * major + minor;
    if (device->architecture < OLDEST_ARCHITECTURE)
        return fail(err, SCAND_ERR_NO_GPU, "%s is sm_%d, and scand needs sm_%d or later", device->name,
                    device->architecture, OLDEST_ARCHITECTURE);
    return 0;
}

int gpu_count(void)
{
    int count;
    return driver_load(NULL) < 0 || CUDA(NULL, Init, 0) < 0 || CUDA(NULL, DeviceGetCount, &count) < 0 ? 0
                                                                                                      : count;
}

bool gpu_describe(int ordinal, char *name, size_t size)
{
    struct device device;
    return driver_load(NULL) == 0 && device_find(ordinal, &device, NULL) == 0 &&
           snprintf(name, size, "%s", device.name) >= 0;
}

static int find_mps(struct device *device, scand_error *err)
{
    enum { MPS_ENABLED = 133, SINCE = 12030 };
    int is_enabled = 0, status = 0;
    if (device->driver_version >= SINCE)
        status = read_attribute(device, (CUdevice_attribute)MPS_ENABLED, &is_enabled, err);
    device->has_mps = is_enabled;
    return status;
}

/* Under MPS the server is the one process, and serves any number. */
static int retain_context(struct device *device, scand_error *err)
{
    static const char advice[] = "To share it with a program that uses CUDA, use scanctl run --mps";
    int mode;
    if (read_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, &mode, err) != 0 ||
        find_mps(device, err) != 0)
        return SCAND_ERR_GPU;
    if (mode != CU_COMPUTEMODE_EXCLUSIVE_PROCESS || device->has_mps)
        return CUDA(err, DevicePrimaryCtxRetain, &device->context, device->handle);
    log_warning("%s is in exclusive-process mode: scand is about to take it from every other process. %s",
                device->name, advice);
    scand_error cause;
    int status = CUDA(&cause, DevicePrimaryCtxRetain, &device->context, device->handle);
    return status == 0 ? 0
                       : fail(err, status, "%s; the GPU is in exclusive-process mode, and may be taken. %s",
                              cause.message, advice);
}

int device_open(int ordinal, struct device *device, scand_error *err)
{
    *device = (struct device){0};
    scand_error cause;
    if (driver_load(&cause) == 0 && device_find(ordinal, device, &cause) == 0 &&
        retain_context(device, &cause) == 0 && CUDA(&cause, CtxSetCurrent, device->context) == 0 &&
        probe_open(device->context, &cause) == 0)
        return 0;
    device_close(device);
    return fail(err, SCAND_ERR_NO_GPU, "%s", cause.message);
}

void device_close(struct device *device)
{
    probe_close();
    if (device->context)
        cuda.DevicePrimaryCtxRelease(device->handle);
    device->context = NULL;
}
