#include "daemon/server/holes.h"

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <pthread.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/error.h"
#include "common/util.h"
#include "daemon/log.h"

/* ---- Those that a file comes with ---- */

#define TRIAL_STEP (4 * MIB) /* the most that the daemon pays for meanwhile */

/* Whether [begin, end), which reads as zeros, lacks pages. Seeking cannot tell a hole from a page that is
 * allocated and unwritten, but only a hole makes the file grow when it is allocated. That is then undone. */
static bool lacks_pages(int fd, off_t begin, off_t end)
{
    for (off_t size; begin < end; begin += size) {
        size = (off_t)min_u64((uint64_t)(end - begin), TRIAL_STEP);
        struct stat before, after;
        if (fstat(fd, &before) == 0 && fallocate(fd, FALLOC_FL_KEEP_SIZE, begin, size) == 0 &&
            fstat(fd, &after) == 0 && after.st_blocks <= before.st_blocks)
            continue;
        fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, begin, size);
        return true;
    }
    return false;
}

/* The count of the file's blocks does not say where they are. */
bool holes_find(int fd, uint64_t size)
{
    bool is_found = false;
    off_t position = lseek(fd, 0, SEEK_CUR), begin, end = 0; /* the position is the client's too */
    while (!is_found && (begin = lseek(fd, end, SEEK_HOLE)) >= 0 && (uint64_t)begin < size) {
        end = (off_t)min_u64((uint64_t)lseek(fd, begin, SEEK_DATA), size); /* -1 if no data follows */
        is_found = lacks_pages(fd, begin, end);
    }
    lseek(fd, position, SEEK_SET);
    return is_found;
}

/* ---- Those that are punched later ---- */

#ifndef UFFD_USER_MODE_ONLY
#define UFFD_USER_MODE_ONLY 1 /* Linux 5.11 */
#endif

static int faults = -1; /* the userfaultfd */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, mapping) watched;

static struct uffdio_range range_of(const struct mapping *mapping)
{
    uint64_t page = (uint64_t)sysconf(_SC_PAGESIZE);
    return (struct uffdio_range){(uintptr_t)mapping->data, divide_up(mapping->size, page) * page};
}

/* The zeros are made elsewhere, since a fixed mmap that fails may leave nothing mapped. If they cannot be
 * had, the daemon pays for the pages after all. */
static void replace(const struct mapping *mapping)
{
    struct uffdio_range range = range_of(mapping);
    *mapping->has_met_hole = true;
    void *zeros =
        mmap(NULL, range.len, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (zeros != MAP_FAILED &&
        mremap(zeros, range.len, range.len, MREMAP_MAYMOVE | MREMAP_FIXED, mapping->data) == MAP_FAILED)
        munmap(zeros, range.len);
    ioctl(faults, UFFDIO_UNREGISTER, &range);
    ioctl(faults, UFFDIO_WAKE, &range);
}

/* A fault is read under the lock, so that its address cannot have become another mapping's. */
static void *serve_faults(void *unused)
{
    pthread_setname_np(pthread_self(), "scand-holes");
    for (struct uffd_msg fault;;) {
        poll(&(struct pollfd){faults, POLLIN, 0}, 1, -1);
        pthread_mutex_lock(&lock);
        const struct mapping *mapping = read(faults, &fault, sizeof fault) > 0 ? LIST_FIRST(&watched) : NULL;
        while (mapping && fault.arg.pagefault.address - (uintptr_t)mapping->data >= mapping->size)
            mapping = LIST_NEXT(mapping, link);
        if (mapping)
            replace(mapping);
        pthread_mutex_unlock(&lock);
    }
    return unused;
}

int holes_start(scand_error *err)
{
    faults = (int)syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY);
    if (faults < 0 || ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) < 0) {
        log_debug("holes that clients punch in their buffers will go unnoticed: userfaultfd: %m");
        return 0;
    }
    pthread_t thread;
    int error = pthread_create(&thread, NULL, serve_faults, NULL);
    return error ? fail(err, SCAND_ERR_SYSTEM, "cannot start a thread: %s", strerror(error))
                 : pthread_detach(thread);
}

void holes_watch(struct mapping *mapping)
{
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&watched, mapping, link);
    pthread_mutex_unlock(&lock);
    ioctl(faults, UFFDIO_REGISTER,
          &(struct uffdio_register){range_of(mapping), .mode = UFFDIO_REGISTER_MODE_MISSING});
}

void holes_unwatch(struct mapping *mapping)
{
    pthread_mutex_lock(&lock);
    LIST_REMOVE(mapping, link);
    pthread_mutex_unlock(&lock);
}
