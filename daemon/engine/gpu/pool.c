#include "daemon/engine/gpu/pool.h"

#include <pthread.h>
#include <stdlib.h>

#include "common/error.h"
#include "common/util.h"
#include "daemon/engine/gpu/cache.h"
#include "daemon/log.h"

#define CACHE_MAX_BYTES (128 * MIB) /* about a thousand kernels */

struct entry {
    struct entry *next;
    struct kernel_spec spec;
    enum { ABSENT, BUILDING, READY } state; /* a failed build is tried again by the next to ask */
    bool is_requested, was_requested;       /* a background compile is granted or fails only once */
    struct kernel kernel;
};

struct pool {
    CUcontext context;
    struct compiler *compiler;
    struct cache cache;
    _Atomic uint64_t compiled_count, from_disk_count;

    pthread_mutex_t lock;
    pthread_cond_t changed; /* a build has ended, a background compile is made, or the pool is closing */
    struct entry *entries;

    pthread_t builder; /* builds what is wished for */
    bool has_builder, is_closing;
};

static int build(struct pool *pool, const struct kernel_spec *spec, struct kernel *kernel, scand_error *err)
{
    uint64_t start = now_ns();
    struct program program;
    struct bytes key = {0}, cubin = {0};
    int status = program_write(spec, &program, err);
    if (status == 0)
        status = compiler_key(pool->compiler, program.text, &key, err);
    bool was_cached = status == 0 && cache_get(&pool->cache, key, &cubin);
    if (status == 0 && !was_cached)
        status = compiler_compile(pool->compiler, program.text, &cubin, err);
    if (status == 0)
        status = kernel_load(cubin.data, program.kernel, kernel, err);
    if (status == 0 && !was_cached)
        cache_put(&pool->cache, key, cubin);
    if (status == 0)
        atomic_fetch_add(was_cached ? &pool->from_disk_count : &pool->compiled_count, 1);
    if (status == 0)
        log_debug("%s %s in %.0f ms", was_cached ? "loaded" : "compiled", program.title,
                  (double)(now_ns() - start) / 1e6);
    free(program.text);
    free(key.data);
    free(cubin.data);
    return status;
}

/* Moves it to the front, so that one client's thousands of idle kernels do not slow another's jobs. */
static struct entry *find_entry(struct pool *pool, const struct kernel_spec *spec)
{
    struct entry **link = &pool->entries, *entry;
    while ((entry = *link) && !kernel_spec_equal(&entry->spec, spec))
        link = &entry->next;
    if (entry && link != &pool->entries) {
        *link = entry->next;
        entry->next = pool->entries;
        pool->entries = entry;
    }
    return entry;
}

const struct kernel *pool_find(struct pool *pool, const struct kernel_spec *spec)
{
    pthread_mutex_lock(&pool->lock);
    const struct entry *entry = find_entry(pool, spec);
    const struct kernel *kernel = entry && entry->state == READY ? &entry->kernel : NULL;
    pthread_mutex_unlock(&pool->lock);
    return kernel;
}

struct kernel_counts pool_count(struct pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    struct kernel_counts counts = {.compiled = pool->compiled_count, .from_disk = pool->from_disk_count};
    for (const struct entry *entry = pool->entries; entry; entry = entry->next) {
        counts.ready += entry->state == READY;
        counts.building += entry->state == BUILDING;
    }
    pthread_mutex_unlock(&pool->lock);
    return counts;
}

/* ---- These hold the lock ---- */

/* NULL if memory ran out. */
static struct entry *entry_for(struct pool *pool, const struct kernel_spec *spec)
{
    struct entry *entry = find_entry(pool, spec);
    if (!entry && (entry = malloc(sizeof *entry))) {
        *entry = (struct entry){.next = pool->entries, .spec = *spec, .state = ABSENT};
        pool->entries = entry;
    }
    return entry;
}

/* Drops the lock meanwhile. */
static int build_entry(struct pool *pool, struct entry *entry, scand_error *err)
{
    entry->state = BUILDING;
    entry->is_requested = false;
    pthread_mutex_unlock(&pool->lock);
    int status = CUDA(err, CtxSetCurrent, pool->context);
    if (status == 0)
        status = build(pool, &entry->spec, &entry->kernel, err);
    pthread_mutex_lock(&pool->lock);
    entry->state = status == 0 ? READY : ABSENT;
    pthread_cond_broadcast(&pool->changed);
    return status;
}

/* ---- Asking ---- */

int pool_get(struct pool *pool, const struct kernel_spec *spec, const struct kernel **out, scand_error *err)
{
    pthread_mutex_lock(&pool->lock);
    struct entry *entry = entry_for(pool, spec);
    int status = entry ? 0 : fail(err, SCAND_ERR_NO_MEMORY, "out of memory for a kernel");
    while (entry && entry->state == BUILDING)
        pthread_cond_wait(&pool->changed, &pool->lock);
    if (entry && entry->state == ABSENT)
        status = build_entry(pool, entry, err);
    pthread_mutex_unlock(&pool->lock);
    if (status == 0)
        *out = &entry->kernel;
    return status;
}

const struct kernel *pool_request(struct pool *pool, const struct kernel_spec *spec)
{
    pthread_mutex_lock(&pool->lock);
    struct entry *entry = entry_for(pool, spec);
    const struct kernel *kernel = entry && entry->state == READY ? &entry->kernel : NULL;
    if (entry && entry->state == ABSENT && !entry->was_requested) {
        entry->is_requested = entry->was_requested = true;
        pthread_cond_broadcast(&pool->changed);
    }
    pthread_mutex_unlock(&pool->lock);
    return kernel;
}

/* The latest first. */
static void *compile_in_background(void *argument)
{
    struct pool *pool = argument;
    pthread_mutex_lock(&pool->lock);
    while (!pool->is_closing) {
        struct entry *entry = pool->entries;
        while (entry && !entry->is_requested)
            entry = entry->next;
        scand_error err;
        if (!entry)
            pthread_cond_wait(&pool->changed, &pool->lock);
        else if (build_entry(pool, entry, &err) < 0)
            log_warning("%s", err.message);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

/* ---- Life ---- */

static void request_common_kernels(struct pool *pool)
{
    static const uint32_t types[] = {SCAND_F64, SCAND_F32, SCAND_I64, SCAND_I32};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        struct kernel_spec spec = {.op = SCAND_SUM, .types = {.in = types[i]}, .writes_scan = true};
        job_types_resolve(spec.op, &spec.types, NULL);
        spec.is_monotonic = op_sums_floats(spec.op, spec.types.acc);
        pool_request(pool, &spec);
    }
}

int pool_create(const struct device *device, const char *cache_dir, struct pool **out, scand_error *err)
{
    struct pool *pool = malloc(sizeof *pool);
    if (!pool)
        return fail(err, SCAND_ERR_NO_MEMORY, "out of memory for the kernel pool");
    *pool = (struct pool){
        .context = device->context, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    int status = compiler_create(device->driver_version, device->architecture, &pool->compiler, err);
    if (status < 0) {
        free(pool);
        return status;
    }
    pool->cache = cache_open(cache_dir, CACHE_MAX_BYTES);
    request_common_kernels(pool);
    pool->has_builder = pthread_create(&pool->builder, NULL, compile_in_background, pool) == 0;
    *out = pool;
    return 0;
}

static void free_entries(struct entry *entries)
{
    for (struct entry *entry; (entry = entries);) {
        entries = entry->next;
        if (entry->state == READY)
            kernel_unload(&entry->kernel);
        free(entry);
    }
}

void pool_forget(struct pool *pool, const scand_op *op)
{
    struct entry *forgotten = NULL;
    pthread_mutex_lock(&pool->lock);
    for (struct entry **link = &pool->entries, *entry; (entry = *link);) {
        if (entry->spec.op != op) {
            link = &entry->next;
        } else if (entry->state == BUILDING) { /* for a background compile */
            pthread_cond_wait(&pool->changed, &pool->lock);
            link = &pool->entries;
        } else {
            *link = entry->next;
            entry->next = forgotten;
            forgotten = entry;
        }
    }
    pthread_mutex_unlock(&pool->lock);
    free_entries(forgotten);
}

void pool_destroy(struct pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    pool->is_closing = true;
    pthread_cond_broadcast(&pool->changed);
    pthread_mutex_unlock(&pool->lock);
    if (pool->has_builder)
        pthread_join(pool->builder, NULL);
    free_entries(pool->entries);
    cache_close(&pool->cache);
    compiler_destroy(pool->compiler);
    free(pool);
}
