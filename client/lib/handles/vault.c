/* A file passes between two tables by being opened again through /proc. */
#include "client/lib/handles/vault.h"

#include <errno.h>
#include <fcntl.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "client/lib/connection/client.h"
#include "common/thread.h"

#ifndef SYS_close_range
#define SYS_close_range 436 /* Linux 5.9 */
#endif
enum { UNSHARE_TABLE = 2 /* CLOSE_RANGE_UNSHARE */, PATH_BYTES = 64 };

/* A thread's folder in /proc, which may count in another namespace than gettid does. */
struct thread_name {
    char text[PATH_BYTES / 2];
};

/* Guarded by the process's lock, which whoever asks something of its thread holds until the answer. */
struct vault {
    pid_t process; /* the child of a fork has neither the thread nor its table */
    pthread_t thread;
    struct thread_name name;
    uint64_t count;
    sem_t is_asked, has_answered;
    enum { OPEN, CLOSE, END } request;
    char path[PATH_BYTES]; /* to open */
    int fd;                /* to close, or the answer */
    LIST_ENTRY(vault) link;
};

static LIST_HEAD(, vault) vaults;
static _Atomic uint64_t unvaulted_count;

static struct thread_name own_name(void)
{
    struct thread_name name = {0};
    return readlink("/proc/thread-self", name.text, sizeof name.text - 1) < 0 ? (struct thread_name){0}
                                                                              : name;
}

static void write_path(char path[PATH_BYTES], struct thread_name thread, int fd)
{
    snprintf(path, PATH_BYTES, "/proc/%s/fd/%d", thread.text, fd);
}

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) < 0 && errno == EINTR)
        continue;
}

/* ---- A vault's thread ---- */

/* It makes bare system calls, since tools that wrap open and close know only one table. */
static void *serve(void *argument)
{
    struct vault *vault = argument;
    vault->name = own_name();
    vault->fd = (int)syscall(SYS_close_range, 0, ~0U, UNSHARE_TABLE);
    for (;;) {
        sem_post(&vault->has_answered);
        await(&vault->is_asked);
        if (vault->request == END)
            return NULL;
        vault->fd =
            (int)(vault->request == OPEN ? syscall(SYS_openat, AT_FDCWD, vault->path, O_RDWR | O_CLOEXEC)
                                         : syscall(SYS_close, vault->fd));
    }
}

/* ---- These hold the process's lock ---- */

static int ask(struct vault *vault)
{
    sem_post(&vault->is_asked);
    await(&vault->has_answered);
    return vault->fd;
}

static void vault_end_if_empty(struct vault *vault)
{
    if (vault->count > 0)
        return;
    vault->request = END;
    sem_post(&vault->is_asked);
    pthread_join(vault->thread, NULL);
    LIST_REMOVE(vault, link);
    free(vault);
}

static struct vault *vault_create(void)
{
    struct vault *vault = calloc(1, sizeof *vault);
    if (!vault)
        return NULL;
    vault->process = getpid();
    sem_init(&vault->is_asked, 0, 0);
    sem_init(&vault->has_answered, 0, 0);
    if (thread_start(&vault->thread, serve, vault) != 0) {
        free(vault);
        return NULL;
    }
    LIST_INSERT_HEAD(&vaults, vault, link);
    await(&vault->has_answered);
    if (vault->fd == 0)
        return vault;
    vault_end_if_empty(vault);
    return NULL;
}

static struct kept_file deposit(int fd, uint64_t room)
{
    struct vault *vault = LIST_FIRST(&vaults);
    for (pid_t process = getpid(); vault && (vault->count >= room || vault->process != process);)
        vault = LIST_NEXT(vault, link);
    if (!vault && !(vault = vault_create()))
        return (struct kept_file){0};
    vault->request = OPEN;
    write_path(vault->path, own_name(), fd);
    int copy = ask(vault);
    vault->count += copy >= 0;
    vault_end_if_empty(vault);
    return copy < 0 ? (struct kept_file){0} : (struct kept_file){true, copy, vault};
}

/* ---- Files ---- */

struct kept_file vault_keep(int fd)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    if (++unvaulted_count <= limit.rlim_cur / 4)
        return (struct kept_file){true, fd, NULL};
    unvaulted_count--;
    process_lock();
    struct kept_file file = deposit(fd, limit.rlim_cur);
    process_unlock();
    close(fd);
    return file;
}

int vault_reopen(const struct kept_file *file)
{
    if (!file->vault)
        return file->is_kept ? fcntl(file->fd, F_DUPFD_CLOEXEC, 0) : -1;
    char path[PATH_BYTES];
    write_path(path, file->vault->name, file->fd);
    return open(path, O_RDWR | O_CLOEXEC);
}

void vault_drop(const struct kept_file *file)
{
    struct vault *vault = file->vault;
    if (file->is_kept && !vault) {
        close(file->fd);
        unvaulted_count--;
    } else if (vault && vault->process == getpid()) {
        process_lock();
        vault->request = CLOSE;
        vault->fd = file->fd;
        ask(vault);
        vault->count--;
        vault_end_if_empty(vault);
        process_unlock();
    }
}
