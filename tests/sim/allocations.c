/* Lets a test fail any allocation of the simulated daemon, through the page of faults.h. The linker sends the
 * daemon's calls here, for each name that tests.mk finds in a WRAP. */
#include <errno.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>
#include <uv.h>

#include "tests/sim/faults.h"

static struct faults *faults;

__attribute__((constructor)) static void find_faults(void)
{
    faults = faults_map(getenv("SCAND_SIM_FAULTS"));
}

#define WRAP(name, failure, parameters, ...)                    \
    __typeof__(name) __real_##name;                             \
    __typeof__(failure) __wrap_##name parameters                \
    {                                                           \
        if (!faults_strike(faults, FAULT_IN_ALLOCATION, #name)) \
            return __real_##name(__VA_ARGS__);                  \
        errno = ENOMEM;                                         \
        return failure;                                         \
    }

WRAP(malloc, NULL, (size_t size), size)
WRAP(calloc, NULL, (size_t count, size_t size), count, size)
WRAP(realloc, NULL, (void *memory, size_t size), memory, size)
WRAP(aligned_alloc, NULL, (size_t alignment, size_t size), alignment, size)
WRAP(mmap, MAP_FAILED, (void *at, size_t size, int access, int flags, int fd, off_t offset), at, size, access,
     flags, fd, offset)
WRAP(open_memstream, NULL, (char **text, size_t *size), text, size)
WRAP(tsearch, NULL, (const void *key, void **root, int (*compare)(const void *, const void *)), key, root,
     compare)
WRAP(pthread_create, EAGAIN,
     (pthread_t * thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument), thread,
     attributes, run, argument)

/* libuv aborts if it cannot grow its table of descriptors. */
__attribute__((constructor)) static void spare_libuvs_realloc(void)
{
    uv_replace_allocator(malloc, __real_realloc, calloc, free);
}
