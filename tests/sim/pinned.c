#include "tests/sim/pinned.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>

struct range {
    uintptr_t begin, end;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *ranges; /* a tree */

/* Those that overlap are equal. */
static int compare(const void *first, const void *second)
{
    const struct range *a = first, *b = second;
    return (a->begin >= b->end) - (a->end <= b->begin);
}

static struct range *find(uintptr_t address)
{
    struct range **node = tfind(&(struct range){address, address + 1}, &ranges, compare);
    return node ? *node : NULL;
}

CUresult pinned_add(void *data, size_t size)
{
    struct range *range = data && size ? malloc(sizeof *range) : NULL;
    if (!range)
        return CUDA_ERROR_INVALID_VALUE;
    *range = (struct range){(uintptr_t)data, (uintptr_t)data + size};
    pthread_mutex_lock(&lock);
    struct range **node = tsearch(range, &ranges, compare);
    bool is_new = node && *node == range;
    pthread_mutex_unlock(&lock);
    if (!is_new)
        free(range);
    return is_new ? CUDA_SUCCESS : CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
}

CUresult pinned_remove(void *data)
{
    pthread_mutex_lock(&lock);
    struct range *range = find((uintptr_t)data);
    bool is_found = range && range->begin == (uintptr_t)data && tdelete(range, &ranges, compare);
    pthread_mutex_unlock(&lock);
    if (is_found)
        free(range);
    return is_found ? CUDA_SUCCESS : CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED;
}

bool pinned_is_overrun(CUdeviceptr address, size_t size)
{
    pthread_mutex_lock(&lock);
    const struct range *range = find(address);
    bool is_overrun = range && size > range->end - address;
    pthread_mutex_unlock(&lock);
    return is_overrun;
}
