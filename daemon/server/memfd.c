#include "daemon/server/memfd.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "common/error.h"
#include "common/util.h"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* Linux 5.14 */
#endif

/* Populating and unmapping hold the lock on the address space. Other threads need it now and then, and one
 * that pins waits for it with the driver's lock in hand. */
#define STEP (4 * MIB)

/* Sets *allocated to the bytes of memory that the file holds. */
static int check_memfd(int fd, uint64_t size, uint64_t *allocated, scand_error *err)
{
    int seals = fcntl(fd, F_GET_SEALS);
    if (seals < 0)
        return fail(err, SCAND_ERR_INVALID, "a host buffer's descriptor is not a memfd");
    if (!(seals & F_SEAL_SHRINK))
        return fail(err, SCAND_ERR_INVALID, "a host buffer's memfd must be sealed with F_SEAL_SHRINK");

    /* The size is read only now, when it can no longer shrink. */
    struct stat file;
    struct statfs filesystem;
    if (fstat(fd, &file) < 0 || fstatfs(fd, &filesystem) < 0)
        return fail(err, SCAND_ERR_SYSTEM, "cannot examine a host buffer's memfd: %m");
    if (filesystem.f_type != TMPFS_MAGIC)
        return fail(err, SCAND_ERR_INVALID, "a host buffer's memfd must be made without MFD_HUGETLB");
    if ((uint64_t)file.st_size < size)
        return fail(err, SCAND_ERR_INVALID, "a host buffer of %" PRIu64 " bytes has a memfd of only %jd",
                    size, (intmax_t)file.st_size);
    *allocated = (uint64_t)file.st_blocks * 512;
    return 0;
}

static int check_holes(int fd, uint64_t size, uint64_t allocated, scand_error *err)
{
    if (allocated < size || holes_find(fd, size))
        return fail(err, SCAND_ERR_INVALID,
                    "a host buffer's memfd has holes in its first %" PRIu64 " bytes: fallocate them first",
                    size);
    return 0;
}

/* An empty buffer has an address too. */
static size_t mapped_size(uint64_t size)
{
    return max_u64(size, 1);
}

/* Fills the page tables in bulk, which spares the first job a fault for each page. */
static int populate(const struct mapping *mapping, scand_error *err)
{
    for (uint64_t done = 0; done < mapping->size; done += STEP) {
        size_t size = min_u64(mapping->size - done, STEP);
        if (madvise((char *)mapping->data + done, size, MADV_POPULATE_WRITE) == 0)
            continue;
        if (errno != ENOMEM && errno != EFAULT)
            break; /* this kernel cannot, so faults will do it */
        return fail(err, SCAND_ERR_NO_MEMORY, "no memory behind a host buffer of %" PRIu64 " bytes: %m",
                    mapping->size);
    }
    return 0;
}

void memfd_unmap(struct account *account, struct mapping *mapping)
{
    holes_unwatch(mapping);
    for (uint64_t done = 0, size = mapped_size(mapping->size); done < size; done += STEP)
        munmap((char *)mapping->data + done, min_u64(size - done, STEP));
    mapping->data = NULL;
    account_refund(account, QUOTA_MAPPED, mapping->size);
}

int memfd_map(int fd, struct account *account, struct mapping *mapping, scand_error *err)
{
    uint64_t allocated, size = mapping->size;
    int status = check_memfd(fd, size, &allocated, err);
    if (status == 0) /* first, or the client would be told to allocate what it may not map */
        status = account_check(account, QUOTA_MAPPED, size, err);
    if (status == 0)
        status = check_holes(fd, size, allocated, err);
    if (status == 0)
        status = account_charge(account, QUOTA_MAPPED, size, err);
    if (status < 0)
        return status;

    void *data = mmap(NULL, mapped_size(size), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (data == MAP_FAILED) {
        status = fail(err, errno == ENOMEM ? SCAND_ERR_NO_MEMORY : SCAND_ERR_INVALID,
                      "cannot map a host buffer of %" PRIu64 " bytes for reading and writing: %m", size);
        account_refund(account, QUOTA_MAPPED, size);
        return status;
    }
    mapping->data = data;
    holes_watch(mapping);
    if ((status = populate(mapping, err)) < 0)
        memfd_unmap(account, mapping);
    return status;
}
