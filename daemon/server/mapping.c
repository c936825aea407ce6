#include "daemon/server/mapping.h"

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

/* Populating holds the lock on the address space, which other threads need now and then. */
#define POPULATE_STEP (4 * MIB)

/* Sets *allocated to the bytes of memory that the file holds. */
static int check_memfd(int fd, uint64_t size, uint64_t *allocated, scand_error *err)
{
    int seals = fcntl(fd, F_GET_SEALS);
    if (seals < 0)
        return fail(err, SCAND_ERR_INVALID, "a host buffer's descriptor is not a memfd");
    if (!(seals & F_SEAL_SHRINK))
        return fail(err, SCAND_ERR_INVALID, "a host buffer's memfd must be sealed with F_SEAL_SHRINK");

    /* Only now that it cannot shrink is the size worth reading. */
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

/* Whoever first touches a hole pays for its page, and that must not be the daemon. The limits come first, or
 * the client would be told to allocate what it may not map. */
static int check_holes(const struct buffer *buffer, uint64_t allocated, scand_error *err)
{
    int status = account_check(buffer->account, QUOTA_MAPPED, buffer->size, err);
    if (status == 0 && allocated < buffer->size / 2)
        return fail(err, SCAND_ERR_INVALID,
                    "a host buffer's memfd is mostly holes: %" PRIu64 " of its %" PRIu64
                    " bytes are allocated; fallocate it first",
                    allocated, buffer->size);
    return status;
}

/* Fills the page tables in bulk, which spares the first job a fault for each page. */
static int populate(const struct buffer *buffer, scand_error *err)
{
    for (uint64_t done = 0; done < buffer->size; done += POPULATE_STEP) {
        size_t size = min_u64(buffer->size - done, POPULATE_STEP);
        if (madvise(buffer->data + done, size, MADV_POPULATE_WRITE) == 0)
            continue;
        if (errno != ENOMEM && errno != EFAULT)
            break; /* this kernel cannot, so faults will do it */
        return fail(err, SCAND_ERR_NO_MEMORY, "no memory behind a host buffer of %" PRIu64 " bytes: %m",
                    buffer->size);
    }
    return 0;
}

/* An empty buffer has an address too. */
static size_t mapped_size(const struct buffer *buffer)
{
    return max_u64(buffer->size, 1);
}

int mapping_create(int fd, struct buffer *buffer, scand_error *err)
{
    uint64_t allocated;
    int status = check_memfd(fd, buffer->size, &allocated, err);
    if (status == 0)
        status = check_holes(buffer, allocated, err);
    if (status == 0)
        status = account_charge(buffer->account, QUOTA_MAPPED, buffer->size, err);
    if (status < 0)
        return status;

    void *data = mmap(NULL, mapped_size(buffer), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (data == MAP_FAILED) {
        account_refund(buffer->account, QUOTA_MAPPED, buffer->size);
        status = errno == ENOMEM ? SCAND_ERR_NO_MEMORY : SCAND_ERR_INVALID;
        return fail(err, status, "cannot map a host buffer of %" PRIu64 " bytes for reading and writing: %m",
                    buffer->size);
    }
    buffer->data = data;
    if (allocated >= buffer->size)
        status = populate(buffer, err);
    if (status < 0)
        mapping_destroy(buffer);
    return status;
}

void mapping_destroy(struct buffer *buffer)
{
    munmap(buffer->data, mapped_size(buffer));
    buffer->data = NULL;
    account_refund(buffer->account, QUOTA_MAPPED, buffer->size);
}
