#include "client/lib/transport/shared_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "common/error.h"
#include "common/util.h"

/* Past either limit the kernel would answer with a fatal signal. */
static int check_host_size(uint64_t size, scand_error *err)
{
    struct sysinfo machine;
    uint64_t memory = SIZE_MAX - 1;
    if (sysinfo(&machine) == 0)
        memory = min_u64(memory, ((uint64_t)machine.totalram + machine.totalswap) * machine.mem_unit);
    if (size > memory)
        return fail(err, SCAND_ERR_NO_MEMORY,
                    "a host buffer of %" PRIu64 " bytes is larger than this machine's memory, %" PRIu64
                    " bytes",
                    size, memory);
    struct rlimit file_size;
    if (getrlimit(RLIMIT_FSIZE, &file_size) == 0 && size > file_size.rlim_cur)
        return fail(err, SCAND_ERR_NO_MEMORY,
                    "a host buffer of %" PRIu64
                    " bytes is past the limit on a file's size (ulimit -f), %" PRIu64 " bytes",
                    size, (uint64_t)file_size.rlim_cur);
    return 0;
}

/* In steps, since a signal undoes a whole call: under a profiler's timer a long one would never end. */
static int allocate_pages(int fd, uint64_t size)
{
    for (uint64_t done = 0; done < size;) {
        uint64_t step = min_u64(size - done, 2 * MIB);
        if (fallocate(fd, 0, (off_t)done, (off_t)step) == 0)
            done += step;
        else if (errno != EINTR)
            return -1;
    }
    return 0;
}

static int fail_to_make(uint64_t size, scand_error *err)
{
    return fail(err, errno == ENOMEM || errno == ENOSPC ? SCAND_ERR_NO_MEMORY : SCAND_ERR_SYSTEM,
                "cannot make a host buffer of %" PRIu64 " bytes: %m", size);
}

int shared_memory_open(const char *name, uint64_t size, scand_error *err)
{
    int status = check_host_size(size, err);
    if (status < 0)
        return status;
    int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd >= 0 && ftruncate(fd, (off_t)size) == 0 &&
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0)
        return fd;
    status = fail_to_make(size, err);
    if (fd >= 0)
        close(fd);
    return status;
}

int shared_memory_map(int fd, uint64_t size, void **out, scand_error *err)
{
    void *data = allocate_pages(fd, size) == 0
                     ? mmap(NULL, size + 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, fd, 0)
                     : MAP_FAILED;
    if (data == MAP_FAILED)
        return fail_to_make(size, err);
    *out = data;
    return 0;
}
