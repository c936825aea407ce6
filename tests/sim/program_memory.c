/* A program's own memory. An allocation is a memfd, which tests find in /proc by the name "sim-loan". Its
 * address faults, as GPU memory's would, and only the simulator knows a second mapping. Its IPC handle names
 * the descriptor, which the daemon opens through /proc. */
#include <cuda.h>
#include <cudaTypedefs.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/util.h"
#include "tests/sim/program.h"

enum kind { PLAIN, POOLED, MANAGED, MAPPED, REGISTERED, IMPORTED };

struct range {
    enum kind kind;
    CUdeviceptr address;
    char *bytes;
    size_t size;
    uint64_t id;
    int fd;
    CUcontext context;
    LIST_ENTRY(range) link;
};

struct ipc_handle {
    char magic[8];
    int pid, fd;
    ino_t inode;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, range) ranges;

static void add(struct range range)
{
    static uint64_t last_id;
    struct range *copy = malloc(sizeof range);
    pthread_mutex_lock(&lock);
    *copy = range;
    copy->id = ++last_id;
    copy->context = range.kind == MAPPED ? NULL : current_context();
    LIST_INSERT_HEAD(&ranges, copy, link);
    pthread_mutex_unlock(&lock);
}

/* Its size is 0 if there is none. */
static struct range look_up(CUdeviceptr address, bool removes)
{
    pthread_mutex_lock(&lock);
    struct range *range = LIST_FIRST(&ranges);
    while (range && address - range->address >= range->size)
        range = LIST_NEXT(range, link);
    struct range found = range ? *range : (struct range){0};
    if (range && removes) {
        LIST_REMOVE(range, link);
        free(range);
    }
    pthread_mutex_unlock(&lock);
    return found;
}

void *program_bytes(CUdeviceptr address)
{
    struct range range = look_up(address, false);
    return range.size ? range.bytes + (address - range.address) : (void *)address;
}

void program_note_mapping(CUdeviceptr address, size_t size)
{
    if (size)
        add((struct range){MAPPED, address, (char *)address, .size = size});
    else
        look_up(address, true);
}

/* ---- Allocating ---- */

static CUresult allocate(enum kind kind, CUdeviceptr *address, size_t size)
{
    if (!current_context())
        return CUDA_ERROR_INVALID_CONTEXT;
    int fd = memfd_create("sim-loan", MFD_CLOEXEC);
    char *bytes = fd < 0 || ftruncate(fd, (off_t)size) < 0
                      ? MAP_FAILED
                      : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (bytes == MAP_FAILED) {
        close(fd);
        return size ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_INVALID_VALUE;
    }
    memset(bytes, 0xcd, min_u64(size, MIB));
    *address = (uintptr_t)(kind == MANAGED ? bytes
                                           : mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    add((struct range){kind, *address, bytes, size, .fd = fd});
    return CUDA_SUCCESS;
}

static CUresult MemAlloc(CUdeviceptr *address, size_t size)
{
    return allocate(PLAIN, address, size);
}

static CUresult MemAllocManaged(CUdeviceptr *address, size_t size, unsigned flags)
{
    (void)flags;
    return allocate(MANAGED, address, size);
}

static CUresult MemAllocAsync(CUdeviceptr *address, size_t size, CUstream stream)
{
    (void)stream;
    return allocate(POOLED, address, size);
}

static CUresult MemFree(CUdeviceptr address)
{
    program_synchronize();
    struct range range = look_up(address, true);
    if (range.address != address || range.kind > MANAGED)
        return CUDA_ERROR_INVALID_VALUE;
    munmap(range.bytes, range.size);
    if (range.kind != MANAGED)
        munmap((void *)address, range.size);
    close(range.fd);
    return CUDA_SUCCESS;
}

static CUresult MemHostRegister(void *data, size_t size, unsigned flags)
{
    (void)flags;
    if (look_up((uintptr_t)data, false).size)
        return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    add((struct range){REGISTERED, (uintptr_t)data, data, .size = size});
    return CUDA_SUCCESS;
}

static CUresult MemHostUnregister(void *data)
{
    return look_up((uintptr_t)data, true).size ? CUDA_SUCCESS : CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
}

static CUresult PointerGetAttributes(unsigned count, CUpointer_attribute *names, void **values,
                                     CUdeviceptr address)
{
    struct range range = look_up(address, false);
    for (unsigned i = 0; range.size && i < count; i++) {
        switch (names[i]) {
#define ANSWER(name, type, value)     \
    case CU_POINTER_ATTRIBUTE_##name: \
        *(type *)values[i] = value;   \
        break
            ANSWER(CONTEXT, CUcontext, range.context);
            ANSWER(MEMORY_TYPE, unsigned,
                   range.kind == REGISTERED ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
            ANSWER(DEVICE_POINTER, CUdeviceptr, address);
            ANSWER(BUFFER_ID, uint64_t, range.id);
            ANSWER(IS_MANAGED, unsigned, range.kind == MANAGED);
            ANSWER(DEVICE_ORDINAL, int, 0);
            ANSWER(IS_LEGACY_CUDA_IPC_CAPABLE, unsigned, range.kind == PLAIN);
            ANSWER(RANGE_START_ADDR, CUdeviceptr, range.address);
            ANSWER(RANGE_SIZE, size_t, range.size);
        default:
            return CUDA_ERROR_NOT_SUPPORTED;
        }
    }
    return CUDA_SUCCESS;
}

/* ---- IPC ---- */

static CUresult IpcGetMemHandle(CUipcMemHandle *handle, CUdeviceptr address)
{
    struct range range = look_up(address, false);
    struct stat file;
    if (!current_context())
        return CUDA_ERROR_INVALID_CONTEXT;
    if (!range.size || range.kind != PLAIN || fstat(range.fd, &file) < 0)
        return CUDA_ERROR_INVALID_VALUE;
    *handle = (CUipcMemHandle){0};
    memcpy(handle, &(struct ipc_handle){"sim-ipc", getpid(), range.fd, file.st_ino},
           sizeof(struct ipc_handle));
    return CUDA_SUCCESS;
}

CUresult IpcOpenMemHandle(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags)
{
    struct ipc_handle ipc;
    memcpy(&ipc, &handle, sizeof ipc);
    if (flags != CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS || memcmp(ipc.magic, "sim-ipc", sizeof ipc.magic) != 0)
        return CUDA_ERROR_INVALID_VALUE;
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", ipc.pid, ipc.fd);
    int fd = open(path, O_RDWR | O_CLOEXEC);
    struct stat file;
    char *bytes = fd >= 0 && fstat(fd, &file) == 0 && file.st_ino == ipc.inode
                      ? mmap(NULL, (size_t)file.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
                      : MAP_FAILED;
    close(fd);
    if (bytes == MAP_FAILED)
        return CUDA_ERROR_INVALID_VALUE;
    add((struct range){IMPORTED, *address = (uintptr_t)bytes, bytes, .size = (size_t)file.st_size});
    return CUDA_SUCCESS;
}

CUresult IpcCloseMemHandle(CUdeviceptr address)
{
    struct range range = look_up(address, true);
    return range.kind == IMPORTED && munmap(range.bytes, range.size) == 0 ? CUDA_SUCCESS
                                                                          : CUDA_ERROR_INVALID_VALUE;
}

CUresult MemGetAddressRange(CUdeviceptr *base, size_t *size, CUdeviceptr address)
{
    struct range range = look_up(address, false);
    *base = range.address;
    *size = range.size;
    return range.size ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

void *program_memory_function(const char *symbol, int version)
{
    OFFER_IF_ASKED(MemAlloc, 3020);
    OFFER_IF_ASKED(MemAllocManaged, 6000);
    OFFER_IF_ASKED(MemAllocAsync, 11020);
    OFFER_IF_ASKED(MemFree, 3020);
    OFFER_IF_ASKED(MemHostRegister, 6050);
    OFFER_IF_ASKED(MemHostUnregister, 4000);
    OFFER_IF_ASKED(PointerGetAttributes, 7000);
    OFFER_IF_ASKED(IpcGetMemHandle, 4010);
    return NULL;
}
