/* A stand-in for libcuda.so.1, with the simulated GPU behind it.
 *
 * Device memory comes from malloc, so AddressSanitizer guards it, and starts as garbage. A stream's work is
 * done only when someone waits for it, so reading a result too early shows; but see StreamCreateWithPriority.
 * SCAND_SIM_FAIL=cuName:code makes
 * every call of that function fail, and SCAND_SIM_UUID makes the GPU another.
 * SCAND_SIM_GPUS=N pretends to have N, and obeys CUDA_VISIBLE_DEVICES.
 * SCAND_SIM_EXCLUSIVE has it report exclusive-process mode, and SCAND_SIM_VIRTUAL no pools and no pinning in
 * place. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/util.h"
#include "daemon/engine/gpu/driver.h"
#include "tests/sim/intercept.h"
#include "tests/sim/machine.h"
#include "tests/sim/pinned.h"
#include "tests/sim/program.h"
#include "tests/sim/shareable.h"

enum { DEFAULT_SHARED_BYTES = 48 * 1024, MAX_SHARED_BYTES = 64 * 1024 /* as on sm_75 */ };
#define MEMORY_BYTES (4 * GIB)
#define GARBAGE_BYTES MIB /* of each allocation: touching all of a large one takes long */

struct CUevent_st {
    CUstream stream; /* of its latest record, or NULL */
    uint64_t place;  /* it has happened once the stream has done so many works */
    uint64_t time_ns;
};

struct work {
    struct work *next;
    enum { LAUNCH, COPY, FILL, EVENT, WAIT } kind;
    struct sim_launch launch;
    void *to;
    const void *from;
    size_t size;
    int byte;
    CUevent event;
    struct CUevent_st awaited;
    _Alignas(16) char job[];
};

struct CUstream_st {
    struct work *first, **last;
    uint64_t queued_count, done_count;
    bool runs_by_itself;
    atomic_uint thread_count; /* that are running it */
};

struct CUmod_st {
    void *library;
    struct CUfunc_st {
        const struct sim_kernel *kernel;
        unsigned shared_limit;
    } function;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* streams, events and the machine */
static _Thread_local CUcontext current;
static CUresult injected_failure;

#define NEEDS_CONTEXT() \
    if (!current)       \
    return CUDA_ERROR_INVALID_CONTEXT

/* ---- The device ---- */

static CUresult Init(unsigned flags)
{
    return flags ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

static CUresult DriverGetVersion(int *version)
{
    *version = 13000;
    return CUDA_SUCCESS;
}

static CUresult GetErrorString(CUresult error, const char **text)
{
    *text = error == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory" : "simulated failure";
    return CUDA_SUCCESS;
}

/* The machine's number for the GPU that CUDA calls `ordinal`, or -1. */
static int physical_gpu(int ordinal)
{
    const char *installed = getenv("SCAND_SIM_GPUS"), *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (!installed)
        return ordinal == 0 ? 0 : -1;
    int count = atoi(installed), gpu = ordinal, length;
    for (int i = 0; visible && i <= ordinal; i++, visible += length + (visible[length] == ','))
        if (sscanf(visible, "%d%n", &gpu, &length) != 1 || gpu < 0 || gpu >= count)
            return -1;
    return gpu < count ? gpu : -1;
}

static CUresult DeviceGetCount(int *count)
{
    for (*count = 0; physical_gpu(*count) >= 0;)
        ++*count;
    return CUDA_SUCCESS;
}

static CUresult DeviceGet(CUdevice *device, int ordinal)
{
    *device = physical_gpu(ordinal);
    return *device >= 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

static CUresult DeviceGetName(char *name, int size, CUdevice device)
{
    snprintf(name, (size_t)size, "Simulated GPU %d", device);
    return CUDA_SUCCESS;
}

static CUresult DeviceTotalMem(size_t *bytes, CUdevice device)
{
    (void)device;
    *bytes = MEMORY_BYTES;
    return CUDA_SUCCESS;
}

static CUresult DeviceGetUuid(CUuuid *uuid, CUdevice device)
{
    const char *other = getenv("SCAND_SIM_UUID");
    *uuid = (CUuuid){0};
    snprintf(uuid->bytes, sizeof uuid->bytes, "%s", other ? other : "simulated GPU");
    return device == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

static CUresult DeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    (void)device;
    if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_MODE && getenv("SCAND_SIM_EXCLUSIVE")) {
        *value = CU_COMPUTEMODE_EXCLUSIVE_PROCESS;
        return CUDA_SUCCESS;
    }
    if (attribute == CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED ||
        attribute == CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED ||
        attribute == CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM) {
        *value = !getenv("SCAND_SIM_VIRTUAL");
        return CUDA_SUCCESS;
    }
    *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 9
             : attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT
                 ? 2
                 : attribute == CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED;
    return CUDA_SUCCESS;
}

static CUresult DevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    (void)device;
    *context = (CUcontext)&lock;
    return CUDA_SUCCESS;
}

static CUresult DevicePrimaryCtxRelease(CUdevice device)
{
    (void)device;
    return CUDA_SUCCESS;
}

static CUresult CtxSetCurrent(CUcontext context)
{
    current = context;
    return CUDA_SUCCESS;
}

CUcontext current_context(void)
{
    return current;
}

static CUresult CtxGetCurrent(CUcontext *context)
{
    *context = current;
    return CUDA_SUCCESS;
}

static CUresult CtxGetDevice(CUdevice *device)
{
    NEEDS_CONTEXT();
    *device = 0;
    return CUDA_SUCCESS;
}

/* ---- Streams and events ---- */

static CUresult enqueue(CUstream stream, struct work work, const void *job, size_t job_size)
{
    NEEDS_CONTEXT();
    struct work *queued = malloc(sizeof work + job_size);
    if (!queued)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *queued = work;
    if (job)
        queued->launch.job = memcpy(queued->job, job, job_size);
    pthread_mutex_lock(&lock);
    *stream->last = queued;
    stream->last = &queued->next;
    stream->queued_count++;
    if (work.event)
        *work.event = (struct CUevent_st){.stream = stream, .place = stream->queued_count};
    pthread_mutex_unlock(&lock);
    return CUDA_SUCCESS;
}

/* Pages that are given back, whether shared or private, come again as zeros, if they are ever used. */
static void fill(char *to, int byte, size_t size)
{
    size_t page = (size_t)getpagesize(), head = min_u64(size, -(uintptr_t)to % page);
    size_t whole = (size - head) / page * page;
    if (byte != 0 ||
        (madvise(to + head, whole, MADV_REMOVE) < 0 && madvise(to + head, whole, MADV_DONTNEED) < 0))
        whole = 0;
    memset(to, byte, head);
    memset(to + head + whole, byte, size - head - whole);
}

static bool is_pending(const struct CUevent_st *event)
{
    return event->stream && event->stream->done_count < event->place;
}

/* Or, if that is a wait, the next work of the stream that it waits for. */
static void do_next(CUstream stream)
{
    while (stream->first->kind == WAIT && is_pending(&stream->first->awaited))
        stream = stream->first->awaited.stream;
    struct work *work = stream->first;
    stream->done_count++;
    if (!(stream->first = work->next))
        stream->last = &stream->first;
    if (work->kind == LAUNCH)
        sim_run(&work->launch);
    else if (work->kind == COPY)
        memcpy(work->to, work->from, work->size);
    else if (work->kind == FILL)
        fill(work->to, work->byte, work->size);
    else if (work->kind == EVENT)
        work->event->time_ns = now_ns();
    free(work);
}

static CUresult StreamCreate(CUstream *stream, unsigned flags)
{
    (void)flags;
    NEEDS_CONTEXT();
    if (!(*stream = calloc(1, sizeof **stream)))
        return CUDA_ERROR_OUT_OF_MEMORY;
    (*stream)->last = &(*stream)->first;
    return CUDA_SUCCESS;
}

/* Those with a priority are for kernels that talk to the host, for which nobody waits. */
static CUresult StreamCreateWithPriority(CUstream *stream, unsigned flags, int priority)
{
    CUresult result = StreamCreate(stream, flags);
    if (result == CUDA_SUCCESS)
        (*stream)->runs_by_itself = priority < 0;
    return result;
}

static CUresult StreamQuery(CUstream stream)
{
    return stream->thread_count > 0 ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

static CUresult StreamSynchronize(CUstream stream)
{
    pthread_mutex_lock(&lock);
    while (stream->first)
        do_next(stream);
    pthread_mutex_unlock(&lock);
    return CUDA_SUCCESS;
}

static CUresult StreamDestroy(CUstream stream)
{
    StreamSynchronize(stream);
    while (stream->thread_count > 0)
        usleep(100);
    free(stream);
    return CUDA_SUCCESS;
}

static void *run_stream(void *argument)
{
    CUstream stream = argument;
    intercept_kernel_start();
    StreamSynchronize(stream);
    intercept_kernel_end();
    stream->thread_count--;
    return NULL;
}

static CUresult set_running(CUstream stream)
{
    pthread_t thread;
    stream->thread_count++;
    if (pthread_create(&thread, NULL, run_stream, stream) == 0)
        pthread_detach(thread);
    else
        run_stream(stream);
    return CUDA_SUCCESS;
}

static CUresult EventCreate(CUevent *event, unsigned flags)
{
    (void)flags;
    NEEDS_CONTEXT();
    return (*event = calloc(1, sizeof **event)) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static CUresult EventDestroy(CUevent event)
{
    free(event);
    return CUDA_SUCCESS;
}

static CUresult EventRecord(CUevent event, CUstream stream)
{
    return enqueue(stream, (struct work){.kind = EVENT, .event = event}, NULL, 0);
}

static CUresult StreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    return flags ? CUDA_ERROR_INVALID_VALUE
                 : enqueue(stream, (struct work){.kind = WAIT, .awaited = *event}, NULL, 0);
}

/* Each query lets the stream take one step. */
static CUresult EventQuery(CUevent event)
{
    pthread_mutex_lock(&lock);
    if (is_pending(event))
        do_next(event->stream);
    CUresult result = is_pending(event) ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
    pthread_mutex_unlock(&lock);
    return result;
}

static CUresult EventElapsedTime(float *milliseconds, CUevent start, CUevent end)
{
    *milliseconds = (float)(end->time_ns - start->time_ns) / 1e6F;
    return is_pending(start) || is_pending(end) ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

/* ---- Memory ---- */

static CUresult MemHostAlloc(void **data, size_t size, unsigned flags)
{
    (void)flags;
    NEEDS_CONTEXT();
    if (size == 0)
        return CUDA_ERROR_INVALID_VALUE;
    if (size > MEMORY_BYTES || posix_memalign(data, 256, size) != 0)
        return CUDA_ERROR_OUT_OF_MEMORY;
    memset(*data, 0xcd, min_u64(size, GARBAGE_BYTES));
    return CUDA_SUCCESS;
}

static CUresult MemFreeHost(void *data)
{
    NEEDS_CONTEXT();
    free(data);
    return CUDA_SUCCESS;
}

static CUresult MemAlloc(CUdeviceptr *address, size_t size)
{
    void *data = NULL;
    CUresult result = MemHostAlloc(&data, size, 0);
    *address = (uintptr_t)data;
    return result;
}

static CUresult MemFree(CUdeviceptr address)
{
    return MemFreeHost((void *)address);
}

static CUresult DeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device)
{
    (void)device;
    *pool = (CUmemoryPool)&lock;
    return getenv("SCAND_SIM_VIRTUAL") ? CUDA_ERROR_NOT_SUPPORTED : CUDA_SUCCESS;
}

static CUresult MemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    return pool && attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD && value ? CUDA_SUCCESS
                                                                           : CUDA_ERROR_INVALID_VALUE;
}

static CUresult MemAllocAsync(CUdeviceptr *address, size_t size, CUstream stream)
{
    return stream && !getenv("SCAND_SIM_VIRTUAL") ? MemAlloc(address, size) : CUDA_ERROR_NOT_SUPPORTED;
}

static CUresult MemFreeAsync(CUdeviceptr address, CUstream stream)
{
    return stream ? MemFree(address) : CUDA_ERROR_NOT_SUPPORTED;
}

static CUresult MemHostRegister(void *data, size_t size, unsigned flags)
{
    (void)flags;
    NEEDS_CONTEXT();
    return pinned_add(data, size);
}

static CUresult MemHostUnregister(void *data)
{
    NEEDS_CONTEXT();
    return pinned_remove(data);
}

static CUresult MemHostGetDevicePointer(CUdeviceptr *address, void *data, unsigned flags)
{
    (void)flags;
    *address = (uintptr_t)data;
    return CUDA_SUCCESS;
}

static CUresult MemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)
{
    if (pinned_is_overrun(to, size) || pinned_is_overrun(from, size))
        return CUDA_ERROR_INVALID_VALUE;
    return enqueue(stream, (struct work){.kind = COPY, .to = (void *)to, .from = (void *)from, .size = size},
                   NULL, 0);
}

static CUresult MemcpyDtoH(void *to, CUdeviceptr from, size_t size)
{
    NEEDS_CONTEXT();
    memcpy(to, (void *)from, size);
    return CUDA_SUCCESS;
}

static CUresult MemsetD8Async(CUdeviceptr to, unsigned char byte, size_t size, CUstream stream)
{
    return enqueue(stream, (struct work){.kind = FILL, .to = (void *)to, .byte = byte, .size = size}, NULL,
                   0);
}

/* ---- Kernels ---- */

static CUresult ModuleLoadData(CUmodule *module, const void *image)
{
    NEEDS_CONTEXT();
    size_t size;
    memcpy(&size, image, sizeof size);
    char path[] = "/tmp/scand-sim-XXXXXX";
    int fd = mkstemp(path);
    if (fd < 0)
        return CUDA_ERROR_OPERATING_SYSTEM;
    bool written = write(fd, (const char *)image + sizeof size, size) == (ssize_t)size;
    close(fd);
    void *library = written ? dlopen(path, RTLD_NOW) : NULL;
    unlink(path);
    if (!library)
        return CUDA_ERROR_INVALID_IMAGE;
    if (!(*module = calloc(1, sizeof **module)))
        return CUDA_ERROR_OUT_OF_MEMORY;
    (*module)->library = library;
    return CUDA_SUCCESS;
}

static CUresult ModuleUnload(CUmodule module)
{
    dlclose(module->library);
    free(module);
    return CUDA_SUCCESS;
}

static CUresult ModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    module->function = (struct CUfunc_st){dlsym(module->library, name), DEFAULT_SHARED_BYTES};
    *function = &module->function;
    return module->function.kernel ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

static CUresult ModuleGetGlobal(CUdeviceptr *address, size_t *size, CUmodule module, const char *name)
{
    *address = (uintptr_t)dlsym(module->library, name);
    return size ? CUDA_ERROR_NOT_SUPPORTED : *address ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

static CUresult FuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value)
{
    if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES || value > MAX_SHARED_BYTES)
        return CUDA_ERROR_INVALID_VALUE;
    function->shared_limit = (unsigned)value;
    return CUDA_SUCCESS;
}

static CUresult LaunchKernel(CUfunction function, unsigned blocks, unsigned blocks_y, unsigned blocks_z,
                             unsigned threads, unsigned threads_y, unsigned threads_z, unsigned shared_bytes,
                             CUstream stream, void **arguments, void **extra)
{
    if (blocks_y * blocks_z * threads_y * threads_z != 1 || extra || shared_bytes > function->shared_limit)
        return CUDA_ERROR_INVALID_VALUE;
    struct work work = {.kind = LAUNCH, .launch = {function->kernel, NULL, blocks, threads, shared_bytes}};
    CUresult result = enqueue(stream, work, arguments[0], function->kernel->job_size);
    return result == CUDA_SUCCESS && stream->runs_by_itself ? set_running(stream) : result;
}

/* ---- The one export ---- */

static CUresult always_fail(void)
{
    return injected_failure;
}

CUresult cuGetProcAddress_v2(const char *symbol, void **pfn, int cudaVersion, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *symbolStatus)
{
    (void)symbolStatus;
    *pfn = NULL;
#define OFFER(name, version)                                       \
    if (strcmp(symbol, "cu" #name) == 0 && cudaVersion == version) \
        *pfn = (void *)(PFN_cu##name##_v##version){name};
    DRIVER_FUNCTIONS(OFFER)
    OFFER(CtxGetDevice, 2000) /* these are for clients */
    OFFER(CtxGetCurrent, 4000)
    OFFER(MemImportFromShareableHandle, 10020)
    bool is_daemon = flags == CU_GET_PROC_ADDRESS_LEGACY_STREAM; /* programs ask with no flag */
    void *own = program_memory_function(symbol, cudaVersion);
    if (is_daemon)
        *pfn = intercept(symbol, *pfn);
    else if (own || (own = program_stream_function(symbol, cudaVersion)))
        *pfn = own;

    const char *failure = getenv("SCAND_SIM_FAIL");
    size_t length = strlen(symbol);
    if (failure && strncmp(failure, symbol, length) == 0 && failure[length] == ':') {
        injected_failure = (CUresult)strtol(failure + length + 1, NULL, 10);
        *pfn = (void *)always_fail;
    }
    return CUDA_SUCCESS;
}
