/* The driver as a client program sees it, and the daemon's end of that program's IPC handles. */
#ifndef SCAND_SIM_PROGRAM_H
#define SCAND_SIM_PROGRAM_H

#include <cuda.h>

#pragma GCC visibility push(hidden)
/* What a program gets for that name in place of the daemon's function, or NULL. */
void *program_memory_function(const char *symbol, int version);
void *program_stream_function(const char *symbol, int version);

/* The calling thread's context, or NULL. */
CUcontext current_context(void);

/* Where the simulator can touch the bytes at a program's address. */
void *program_bytes(CUdeviceptr address);
CUresult program_synchronize(void);

/* Tells the program's side of a cuMemMap, or with a size of 0 of its end. */
void program_note_mapping(CUdeviceptr address, size_t size);

CUresult IpcOpenMemHandle(CUdeviceptr *address, CUipcMemHandle handle, unsigned flags);
CUresult IpcCloseMemHandle(CUdeviceptr address);
CUresult MemGetAddressRange(CUdeviceptr *base, size_t *size, CUdeviceptr address);
#pragma GCC visibility pop

#define OFFER_IF_ASKED(name, its_version)                            \
    if (strcmp(symbol, "cu" #name) == 0 && version == (its_version)) \
        return (void *)(PFN_cu##name##_v##its_version)               \
        {                                                            \
            name                                                     \
        }

#endif
