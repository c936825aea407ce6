/* An allocation is a memfd whose last granule starts as garbage, and its handle is a descriptor of it. A
 * mapping is out of reach until its access is set. If it is shareable, tests find both in /proc by the name
 * "sim-gpu". */
#include "tests/sim/shareable.h"

#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/util.h"
#include "tests/sim/program.h"

#define GRANULE (2 * MIB)
#define LARGEST (4 * GIB)
#define BY_DESCRIPTOR CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR

static CUresult valid_if(bool condition)
{
    return condition ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static bool is_our_device(CUmemLocation location)
{
    return location.type == CU_MEM_LOCATION_TYPE_DEVICE && location.id == 0;
}

static bool is_known(const CUmemAllocationProp *properties)
{
    return properties->type == CU_MEM_ALLOCATION_TYPE_PINNED && is_our_device(properties->location) &&
           !(properties->requestedHandleTypes & ~BY_DESCRIPTOR);
}

static void *reserve(CUdeviceptr address, size_t size)
{
    return mmap((void *)address, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | (address ? MAP_FIXED : 0), -1,
                0);
}

CUresult MemGetAllocationGranularity(size_t *granule, const CUmemAllocationProp *properties,
                                     CUmemAllocationGranularity_flags option)
{
    (void)option;
    *granule = GRANULE;
    return valid_if(is_known(properties));
}

CUresult MemCreate(CUmemGenericAllocationHandle *handle, size_t size, const CUmemAllocationProp *properties,
                   unsigned long long flags)
{
    if (size == 0 || size % GRANULE || flags || !is_known(properties))
        return CUDA_ERROR_INVALID_VALUE;
    int fd = size <= LARGEST
                 ? memfd_create(properties->requestedHandleTypes ? "sim-gpu" : "sim-piece", MFD_CLOEXEC)
                 : -1;
    if (fd < 0)
        return CUDA_ERROR_OUT_OF_MEMORY;
    *handle = fd;
    char garbage[64 * KIB];
    memset(garbage, 0xcd, sizeof garbage);
    for (size_t at = size - GRANULE; at < size; at += sizeof garbage)
        if (pwrite(fd, garbage, sizeof garbage, (off_t)at) < 0)
            return CUDA_ERROR_OUT_OF_MEMORY;
    return CUDA_SUCCESS;
}

CUresult MemRelease(CUmemGenericAllocationHandle handle)
{
    return valid_if(close((int)handle) == 0);
}

CUresult MemExportToShareableHandle(void *fd, CUmemGenericAllocationHandle handle,
                                    CUmemAllocationHandleType type, unsigned long long flags)
{
    return valid_if(type == BY_DESCRIPTOR && !flags && (*(int *)fd = dup((int)handle)) >= 0);
}

CUresult MemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *fd,
                                      CUmemAllocationHandleType type)
{
    int copy = type == BY_DESCRIPTOR ? fcntl((int)(intptr_t)fd, F_DUPFD_CLOEXEC, 0) : -1;
    *handle = copy;
    return valid_if(copy >= 0);
}

CUresult MemAddressReserve(CUdeviceptr *address, size_t size, size_t alignment, CUdeviceptr hint,
                           unsigned long long flags)
{
    (void)hint;
    if (flags || alignment & (alignment - 1))
        return CUDA_ERROR_INVALID_VALUE;
    void *range = reserve(0, size);
    *address = (uintptr_t)range;
    return range == MAP_FAILED ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
}

CUresult MemAddressFree(CUdeviceptr address, size_t size)
{
    return valid_if(munmap((void *)address, size) == 0);
}

/* The real driver, too, maps an allocation only whole. */
CUresult MemMap(CUdeviceptr address, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                unsigned long long flags)
{
    return valid_if(!offset && !flags && (off_t)size == lseek((int)handle, 0, SEEK_END) &&
                    mmap((void *)address, size, PROT_NONE, MAP_SHARED | MAP_FIXED, (int)handle, 0) !=
                        MAP_FAILED);
}

CUresult MemUnmap(CUdeviceptr address, size_t size)
{
    program_note_mapping(address, 0);
    return valid_if(reserve(address, size) != MAP_FAILED);
}

CUresult MemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc *access, size_t count)
{
    program_note_mapping(address, size);
    return valid_if(count == 1 && is_our_device(access->location) &&
                    access->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE &&
                    mprotect((void *)address, size, PROT_READ | PROT_WRITE) == 0);
}
