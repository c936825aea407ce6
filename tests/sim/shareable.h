/* The driver's calls for memory that processes share. */
#ifndef SCAND_SIM_SHAREABLE_H
#define SCAND_SIM_SHAREABLE_H

#include <cuda.h>

#pragma GCC visibility push(hidden)
CUresult MemGetAllocationGranularity(size_t *granule, const CUmemAllocationProp *properties,
                                     CUmemAllocationGranularity_flags option);
CUresult MemCreate(CUmemGenericAllocationHandle *handle, size_t size, const CUmemAllocationProp *properties,
                   unsigned long long flags);
CUresult MemRelease(CUmemGenericAllocationHandle handle);
CUresult MemExportToShareableHandle(void *fd, CUmemGenericAllocationHandle handle,
                                    CUmemAllocationHandleType type, unsigned long long flags);
CUresult MemImportFromShareableHandle(CUmemGenericAllocationHandle *handle, void *fd,
                                      CUmemAllocationHandleType type);
CUresult MemAddressReserve(CUdeviceptr *address, size_t size, size_t alignment, CUdeviceptr hint,
                           unsigned long long flags);
CUresult MemAddressFree(CUdeviceptr address, size_t size);
CUresult MemMap(CUdeviceptr address, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                unsigned long long flags);
CUresult MemUnmap(CUdeviceptr address, size_t size);
CUresult MemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc *access, size_t count);
#pragma GCC visibility pop

#endif
