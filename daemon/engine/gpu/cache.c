/* An entry is a file named for its key's hash. It holds the key, the value, and a hash of both. */
#include "daemon/engine/gpu/cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "common/hash.h"
#include "daemon/log.h"

#define SUFFIX ".kernel"
enum { NAME_SIZE = 64 };

/* A hash need only notice damage: keys are compared whole, and no other user can write here. */
static void name_entry(struct bytes key, char name[NAME_SIZE])
{
    snprintf(name, NAME_SIZE, "%016" PRIx64 SUFFIX, hash_more(HASH_START, key.data, key.size));
}

static int open_folder(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = 0;
        mkdir(path, 0700);
        *slash = '/';
    }
    if (mkdir(path, 0700) < 0 && errno != EEXIST)
        return -1;
    return open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

struct cache cache_open(const char *parent, uint64_t max_bytes)
{
    struct cache cache = {.folder = -1, .max_bytes = max_bytes};
    char path[PATH_MAX];
    struct stat status;
    if (!parent)
        return cache;
    errno = ENAMETOOLONG;
    if (snprintf(path, sizeof path, "%s/kernels", parent) < (int)sizeof path)
        cache.folder = open_folder(path);
    if (cache.folder < 0 || fstat(cache.folder, &status) < 0) {
        log_warning("kernels will not be cached: cannot open %s: %m", path);
        cache_close(&cache);
    } else if (status.st_uid != geteuid() || status.st_mode & (S_IRWXG | S_IRWXO)) {
        log_warning("kernels will not be cached: %s must belong to this user, with mode 700", path);
        cache_close(&cache);
    }
    return cache;
}

void cache_close(struct cache *cache)
{
    if (cache->folder >= 0)
        close(cache->folder);
    cache->folder = -1;
}

static bool read_entry(int fd, struct bytes key, uint64_t max_bytes, struct bytes *value)
{
    struct stat status;
    uint64_t hash;
    if (fstat(fd, &status) < 0 || (size_t)status.st_size <= key.size + sizeof hash ||
        (uint64_t)status.st_size > max_bytes)
        return false;

    size_t size = (size_t)status.st_size - sizeof hash;
    uint8_t *content = malloc(size);
    if (!content || readv(fd, (struct iovec[]){{content, size}, {&hash, sizeof hash}}, 2) != status.st_size ||
        hash != hash_more(HASH_START, content, size) || memcmp(content, key.data, key.size) != 0) {
        free(content);
        return false;
    }
    *value = (struct bytes){memmove(content, content + key.size, size - key.size), size - key.size};
    return true;
}

bool cache_get(const struct cache *cache, struct bytes key, struct bytes *value)
{
    char name[NAME_SIZE];
    name_entry(key, name);
    int fd =
        cache->folder < 0 ? -1 : openat(cache->folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool found = read_entry(fd, key, cache->max_bytes, value);
    if (found)
        futimens(fd, NULL); /* the time of change is the time of use */
    close(fd);
    return found;
}

struct listed {
    const char *name;
    uint64_t size;
    int64_t used_ns;
};

/* Drafts that a killed daemon left behind count too, and so leave in their turn. */
static int is_ours(const struct dirent *entry)
{
    return strstr(entry->d_name, SUFFIX) != NULL;
}

static int newest_first(const void *a, const void *b)
{
    int64_t first = ((const struct listed *)a)->used_ns, second = ((const struct listed *)b)->used_ns;
    return (first < second) - (first > second);
}

static void trim(const struct cache *cache)
{
    struct dirent **entries;
    int count = scandirat(cache->folder, ".", &entries, is_ours, NULL);
    if (count < 0)
        return;
    struct listed *files = calloc((size_t)count + 1, sizeof *files);
    size_t file_count = 0;
    for (int i = 0; files && i < count; i++) {
        struct stat status;
        if (fstatat(cache->folder, entries[i]->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            files[file_count++] =
                (struct listed){entries[i]->d_name, (uint64_t)status.st_size,
                                status.st_mtim.tv_sec * 1000000000 + status.st_mtim.tv_nsec};
    }
    if (files)
        qsort(files, file_count, sizeof *files, newest_first);
    uint64_t bytes = 0;
    for (size_t i = 0; i < file_count; i++)
        if ((bytes += files[i].size) > cache->max_bytes)
            unlinkat(cache->folder, files[i].name, 0);

    free(files);
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
}

void cache_put(const struct cache *cache, struct bytes key, struct bytes value)
{
    if (cache->folder < 0)
        return;
    char name[NAME_SIZE], draft[2 * NAME_SIZE];
    name_entry(key, name);
    snprintf(draft, sizeof draft, "%s.%d", name, gettid());
    int fd = openat(cache->folder, draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);

    /* No fsync: what a power cut tears fails its hash. */
    uint64_t hash = hash_more(hash_more(HASH_START, key.data, key.size), value.data, value.size);
    struct iovec parts[] = {{key.data, key.size}, {value.data, value.size}, {&hash, sizeof hash}};
    errno = fd < 0 ? errno : ENOSPC; /* what a short write means */
    bool written = fd >= 0 && writev(fd, parts, 3) == (ssize_t)(key.size + value.size + sizeof hash);
    if (fd < 0 || close(fd) < 0 || !written || renameat(cache->folder, draft, cache->folder, name) < 0) {
        log_warning("cannot cache a kernel: %m");
        unlinkat(cache->folder, draft, 0);
    }
    trim(cache);
}
