/* A connection's buffers, and the memory behind them. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "daemon/server/call.h"

struct record {
    struct handle handle;
    struct buffer buffer;
    bool is_host;
    struct buffer_loan loan;
};

static struct record *record_of(struct handle *handle)
{
    return CONTAINER_OF(handle, struct record, handle);
}

/* ---- A client's memfd, mapped so that nothing the client does to it can make an access fault ---- */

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

/* Whether [begin, end), which reads as zeros, lacks pages. Seeking cannot tell a hole from a page that is
 * allocated and unwritten, but only a hole makes the file grow when it is allocated. That is then undone. */
static bool lacks_pages(int fd, off_t begin, off_t end)
{
    for (off_t size; begin < end; begin += size) {
        size = (off_t)min_u64((uint64_t)(end - begin), POPULATE_STEP);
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
static bool has_holes(int fd, uint64_t size)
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

/* Whoever first touches a hole pays for its page, and that must not be the daemon. */
static int check_holes(int fd, uint64_t size, uint64_t allocated, scand_error *err)
{
    if (allocated < size || has_holes(fd, size))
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

static int map_shared(int fd, uint64_t size, void **out, scand_error *err)
{
    void *data = mmap(NULL, mapped_size(size), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (data == MAP_FAILED)
        return fail(err, errno == ENOMEM ? SCAND_ERR_NO_MEMORY : SCAND_ERR_INVALID,
                    "cannot map a host buffer of %" PRIu64 " bytes for reading and writing: %m", size);
    *out = data;
    return 0;
}

int memfd_map(int fd, uint64_t size, void **out, scand_error *err)
{
    uint64_t allocated;
    int status = check_memfd(fd, size, &allocated, err);
    if (status == 0)
        status = check_holes(fd, size, allocated, err);
    return status < 0 ? status : map_shared(fd, size, out, err);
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

static void mapping_destroy(struct buffer *buffer)
{
    munmap(buffer->data, mapped_size(buffer->size));
    buffer->data = NULL;
    account_refund(buffer->account, QUOTA_MAPPED, buffer->size);
}

/* Maps and charges the first buffer->size bytes of `fd`, which stays the caller's. */
static int mapping_create(int fd, struct buffer *buffer, scand_error *err)
{
    uint64_t allocated;
    int status = check_memfd(fd, buffer->size, &allocated, err);
    if (status == 0) /* first, or the client would be told to allocate what it may not map */
        status = account_check(buffer->account, QUOTA_MAPPED, buffer->size, err);
    if (status == 0)
        status = check_holes(fd, buffer->size, allocated, err);
    if (status == 0)
        status = account_charge(buffer->account, QUOTA_MAPPED, buffer->size, err);
    if (status < 0)
        return status;

    void *data = NULL;
    if ((status = map_shared(fd, buffer->size, &data, err)) < 0) {
        account_refund(buffer->account, QUOTA_MAPPED, buffer->size);
        return status;
    }
    buffer->data = data;
    status = populate(buffer, err);
    if (status < 0)
        mapping_destroy(buffer);
    return status;
}

/* ---- Filling and emptying, as blocking work ---- */

static struct engine *device_engine(const struct engines *engines)
{
    return engines->gpu ? engines->gpu : engines->cpu;
}

static int fill_buffer(struct call *creation, scand_error *err)
{
    struct record *record = record_of(creation->handle);
    if (record->is_host)
        return mapping_create(creation->fd, &record->buffer, err);
    struct engine *engine = device_engine(&creation->connection->io_thread->engines);
    if (record->buffer.is_lent)
        return engine->import(engine, &record->buffer, &record->loan, err);
    return buffer_allocate(&record->buffer, engine, QUOTA_DEVICE, err);
}

static void empty_buffer(struct handle *handle)
{
    struct record *record = record_of(handle);
    const struct engines *engines = &handle->table->connection->io_thread->engines;
    if (record->is_host) {
        if (engines->gpu)
            engines->gpu->forget(engines->gpu, &record->buffer);
        mapping_destroy(&record->buffer);
    } else if (record->buffer.is_lent) {
        engines->gpu->free(engines->gpu, &record->buffer);
    } else {
        buffer_free(&record->buffer, device_engine(engines), QUOTA_DEVICE);
    }
}

const struct handle_kind buffer_kind = {"a buffer", sizeof(struct record), QUOTA_BUFFERS, fill_buffer,
                                        empty_buffer};

/* ---- The I/O thread ---- */

static int check_creation(const Wire__CreateBuffer *creation, int fd, scand_error *err)
{
    uint32_t where = creation->where;
    if (decode_check_fields(&creation->base, err) < 0)
        return SCAND_ERR_PROTOCOL;
    if (where == SCAND_HOST && fd < 0)
        return fail(err, SCAND_ERR_INVALID,
                    "a host buffer came without a descriptor: "
                    "none was sent, or the daemon has too many open");
    if (where != SCAND_HOST && fd >= 0)
        return fail(err, SCAND_ERR_INVALID, "a device buffer takes no descriptor");
    if (where != SCAND_HOST && where != SCAND_DEVICE && where != SCAND_MAPPABLE)
        return fail(err, SCAND_ERR_INVALID, "a buffer's `where` is %" PRIu32 ": neither host nor device",
                    where);
    return 0;
}

/* CUDA promises nothing if a lender frees its memory early, or dies. That risk is not laid on other users. */
static int check_loan(const struct connection *connection, const Wire__CreateBuffer *creation,
                      scand_error *err)
{
    const struct io_thread *io_thread = connection->io_thread;
    const Wire__Loan *loan = creation->loan;
    struct buffer_loan *known;
    if (decode_check_fields(&loan->base, err) < 0)
        return SCAND_ERR_PROTOCOL;
    if (creation->where != SCAND_DEVICE || loan->ipc_handle.len != sizeof known->ipc_handle ||
        loan->gpu_uuid.len != sizeof known->gpu_uuid)
        return fail(err, SCAND_ERR_INVALID,
                    "a loan is a device buffer with an IPC handle of %zu bytes and a UUID of %zu",
                    sizeof known->ipc_handle, sizeof known->gpu_uuid);
    if (!io_thread->engines.gpu)
        return fail(err, SCAND_ERR_NO_GPU, "cannot take GPU memory: the daemon has no GPU: %s",
                    io_thread->settings.why_no_gpu);
    if (connection->client.uid != geteuid())
        return fail(err, SCAND_ERR_UNTRUSTED,
                    "the daemon is user %u's, and takes no GPU memory of user %u's: allocate with "
                    "scand_device_alloc (in Python, scand.torch_allocator or scand.cupy_allocator), or start "
                    "your own daemon with scanctl run",
                    geteuid(), connection->client.uid);
    return 0;
}

void buffer_creation_accept(struct call *call, const Wire__CreateBuffer *creation, int fd)
{
    call->fd = fd;
    const Wire__Loan *loan = creation->loan;
    if (check_creation(creation, fd, &call->task.error) == 0 &&
        (!loan || check_loan(call->connection, creation, &call->task.error) == 0) &&
        handle_add(&call->connection->buffers, creation->buffer, call) == 0) {
        struct record *record = record_of(call->handle);
        record->is_host = creation->where == SCAND_HOST;
        record->buffer = (struct buffer){.size = creation->size,
                                         .is_mappable = creation->where == SCAND_MAPPABLE,
                                         .is_lent = loan,
                                         .account = &call->connection->client.account};
        if (loan) {
            memcpy(record->loan.ipc_handle, loan->ipc_handle.data, loan->ipc_handle.len);
            memcpy(record->loan.gpu_uuid, loan->gpu_uuid.data, loan->gpu_uuid.len);
        }
    }
    handle_fill(call);
}

void buffer_recall_accept(struct call *call, const Wire__RecallBuffer *recall)
{
    scand_error *err = &call->task.error;
    if (decode_check_fields(&recall->base, err) == 0 &&
        handle_remove(&call->connection->buffers, recall->buffer, call))
        return;
    if (!err->code)
        error_set(err, SCAND_ERR_INVALID, "this connection has no buffer %" PRIu64, recall->buffer);
    handle_fill(call); /* it has none, so this only answers */
}

struct buffer *buffer_find(struct handle_table *table, uint64_t id)
{
    struct handle *handle = handle_find(table, id);
    return handle ? &record_of(handle)->buffer : NULL;
}

void buffer_release(struct buffer *buffer)
{
    handle_release(&CONTAINER_OF(buffer, struct record, buffer)->handle);
}
