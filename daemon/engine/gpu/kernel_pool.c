#include "daemon/engine/gpu/kernel_pool.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "common/hash.h"
#include "common/util.h"
#include "daemon/engine/gpu/cache.h"
#include "daemon/engine/gpu/compile_process.h"
#include "daemon/log.h"

#define CACHE_MAX_BYTES (128 * MIB) /* about a thousand kernels */

enum { BUCKETS = 4096 };

struct pool_entry {
    struct kernel_spec spec;
    enum { ABSENT, REQUESTED, BUILDING, READY } state; /* a failed build leaves it absent */
    uint64_t backoff_ns, retry_at;                     /* for builds in the background */
    unsigned miss_count;
    struct kernel kernel;
    LIST_ENTRY(pool_entry) link, request_link;
};

LIST_HEAD(entry_list, pool_entry);

struct kernel_pool {
    CUcontext context;
    struct compiler *compiler;
    struct compile_target target;
    const struct compile_limits *limits; /* may be NULL */
    struct cache cache;
    _Atomic uint64_t compiled_count, from_disk_count;
    struct thread_pool *compilers;
    struct work background;
    struct residents *residents;

    /* For each bucket, a ready kernel of a built-in operator. Those stay, so most jobs need no lock. */
    _Atomic(const struct pool_entry *) shortcuts[BUCKETS];

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t built;
    uint64_t ready_count, building_count;
    struct entry_list requests; /* the latest first */
    bool is_working;            /* on those */
    struct entry_list buckets[BUCKETS];
};

static int load(struct kernel_pool *pool, const void *cubin, const char *name, struct kernel *kernel,
                scand_error *err)
{
    residents_recall(pool->residents);
    int status = kernel_load(cubin, name, kernel, err);
    residents_readmit(pool->residents);
    return status;
}

static int build(struct kernel_pool *pool, const struct kernel_spec *spec, struct kernel *kernel,
                 scand_error *err)
{
    uint64_t start = now_ns();
    struct program program;
    struct bytes key = {0}, cubin = {0};
    int status = program_write(spec, &program, err);
    if (status == 0)
        status = compiler_key(pool->compiler, program.text, &key, err);
    bool was_cached = status == 0 && cache_get(&pool->cache, key, &cubin);
    if (status == 0 && !was_cached)
        status = pool->limits ? compile_in_child(pool->target, pool->limits, program.text, &cubin, err)
                              : compiler_compile(pool->compiler, program.text, &cubin, err);
    if (status == 0)
        status = load(pool, cubin.data, program.kernel, kernel, err);
    if (status == 0 && !was_cached)
        cache_put(&pool->cache, key, cubin);
    if (status == 0 && spec->op->kernel_bytes)
        *spec->op->kernel_bytes += cubin.size;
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

/* ---- These hold the lock ---- */

static struct entry_list *bucket_of(struct kernel_pool *pool, const struct kernel_spec *spec)
{
    return &pool->buckets[hash_more(HASH_START, spec, KERNEL_KEY_BYTES) % BUCKETS];
}

static struct pool_entry *find_entry(struct entry_list *bucket, const struct kernel_spec *spec)
{
    struct pool_entry *entry = LIST_FIRST(bucket);
    while (entry && memcmp(&entry->spec, spec, KERNEL_KEY_BYTES) != 0)
        entry = LIST_NEXT(entry, link);
    return entry;
}

/* NULL if memory ran out. */
static struct pool_entry *entry_for(struct kernel_pool *pool, const struct kernel_spec *spec)
{
    struct entry_list *bucket = bucket_of(pool, spec);
    struct pool_entry *entry = find_entry(bucket, spec);
    if (!entry && (entry = malloc(sizeof *entry))) {
        *entry = (struct pool_entry){.spec = *spec, .state = ABSENT};
        LIST_INSERT_HEAD(bucket, entry, link);
    }
    return entry;
}

static const struct kernel *kernel_of(const struct pool_entry *entry)
{
    return entry && entry->state == READY ? &entry->kernel : NULL;
}

/* Drops the lock meanwhile. */
static int build_entry(struct kernel_pool *pool, struct pool_entry *entry, scand_error *err)
{
    if (entry->state == REQUESTED)
        LIST_REMOVE(entry, request_link);
    entry->state = BUILDING;
    pool->building_count++;
    pthread_mutex_unlock(&pool->lock);
    int status = CUDA(err, CtxSetCurrent, pool->context);
    if (status == 0)
        status = build(pool, &entry->spec, &entry->kernel, err);
    pthread_mutex_lock(&pool->lock);
    entry->state = status == 0 ? READY : ABSENT;
    pool->building_count--;
    pool->ready_count += status == 0;
    pthread_cond_broadcast(&pool->built);
    return status;
}

static void work_on_requests(struct kernel_pool *pool)
{
    pool->is_working = !LIST_EMPTY(&pool->requests);
    thread_pool_add(pool->compilers, &pool->background, pool->is_working);
}

/* ---- Asking ---- */

const struct kernel *kernel_pool_find(struct kernel_pool *pool, const struct kernel_spec *spec)
{
    struct entry_list *bucket = bucket_of(pool, spec);
    const struct pool_entry *entry = pool->shortcuts[bucket - pool->buckets];
    if (entry && memcmp(&entry->spec, spec, KERNEL_KEY_BYTES) == 0)
        return &entry->kernel;
    pthread_mutex_lock(&pool->lock);
    entry = find_entry(bucket, spec);
    const struct kernel *kernel = kernel_of(entry);
    if (kernel && !spec->op->user)
        pool->shortcuts[bucket - pool->buckets] = entry;
    pthread_mutex_unlock(&pool->lock);
    return kernel;
}

int kernel_pool_build(struct kernel_pool *pool, const struct kernel_spec *spec, scand_error *err)
{
    pthread_mutex_lock(&pool->lock);
    struct pool_entry *entry = entry_for(pool, spec);
    int status = entry ? 0 : fail(err, SCAND_ERR_NO_MEMORY, "out of memory for a kernel");
    while (entry && entry->state == BUILDING)
        pthread_cond_wait(&pool->built, &pool->lock);
    if (entry && entry->state != READY)
        status = build_entry(pool, entry, err);
    pthread_mutex_unlock(&pool->lock);
    return status;
}

const struct kernel *kernel_pool_request(struct kernel_pool *pool, const struct kernel_spec *spec,
                                         unsigned patience)
{
    pthread_mutex_lock(&pool->lock);
    struct pool_entry *entry = entry_for(pool, spec);
    const struct kernel *kernel = kernel_of(entry);
    if (entry && entry->state == ABSENT && entry->miss_count++ >= patience && now_ns() >= entry->retry_at) {
        entry->state = REQUESTED;
        LIST_INSERT_HEAD(&pool->requests, entry, request_link);
        if (!pool->is_working)
            work_on_requests(pool);
    }
    pthread_mutex_unlock(&pool->lock);
    return kernel;
}

/* The cause of a failure may pass, as a full GPU does. If it lasts, the tries grow ever rarer. */
static void build_a_request(struct work *work)
{
    struct kernel_pool *pool = CONTAINER_OF(work, struct kernel_pool, background);
    scand_error err;
    pthread_mutex_lock(&pool->lock);
    struct pool_entry *entry = LIST_FIRST(&pool->requests);
    uint64_t start = now_ns();
    if (entry && build_entry(pool, entry, &err) < 0) {
        log_warning("%s", err.message);
        entry->backoff_ns = 2 * (entry->backoff_ns + now_ns() - start);
        entry->retry_at = now_ns() + entry->backoff_ns;
    }
    work_on_requests(pool);
    pthread_mutex_unlock(&pool->lock);
}

struct kernel_counts kernel_pool_count(struct kernel_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    struct kernel_counts counts = {pool->ready_count, pool->building_count, pool->compiled_count,
                                   pool->from_disk_count};
    pthread_mutex_unlock(&pool->lock);
    return counts;
}

/* ---- Life ---- */

static void request_common_kernels(struct kernel_pool *pool)
{
    static const uint32_t types[] = {SCAND_F64, SCAND_F32, SCAND_I64, SCAND_I32};
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        struct kernel_spec spec = {.op = SCAND_SUM, .types = {.in = types[i]}, .writes_scan = true};
        job_types_resolve(spec.op, &spec.types, NULL);
        spec.is_monotonic = op_sums_floats(spec.op, spec.types.acc);
        kernel_pool_request(pool, &spec, 0);
    }
}

int kernel_pool_create(const struct device *device, const struct gpu_settings *settings,
                       struct thread_pool *compilers, struct residents *residents, struct kernel_pool **out,
                       scand_error *err)
{
    struct kernel_pool *pool = malloc(sizeof *pool);
    if (!pool)
        return fail(err, SCAND_ERR_NO_MEMORY, "out of memory for the kernel pool");
    *pool = (struct kernel_pool){.context = device->context,
                                 .target = {device->driver_version, device->architecture},
                                 .limits = settings->compile_limits,
                                 .compilers = compilers,
                                 .residents = residents,
                                 .background.run = build_a_request,
                                 .lock = PTHREAD_MUTEX_INITIALIZER,
                                 .built = PTHREAD_COND_INITIALIZER};
    int status = compiler_create(device->driver_version, device->architecture, &pool->compiler, err);
    if (status < 0) {
        free(pool);
        return status;
    }
    pool->cache = cache_open(settings->cache_dir, CACHE_MAX_BYTES);
    request_common_kernels(pool);
    *out = pool;
    return 0;
}

static void unload(struct kernel_pool *pool, struct pool_entry *entry)
{
    residents_recall(pool->residents);
    if (entry->spec.family == FAMILY_BATCH)
        residents_await(pool->residents);
    kernel_unload(&entry->kernel);
    residents_readmit(pool->residents);
}

static void free_entries(struct kernel_pool *pool, struct entry_list *entries)
{
    for (struct pool_entry *entry = LIST_FIRST(entries), *next; entry; entry = next) {
        next = LIST_NEXT(entry, link);
        if (entry->state == READY)
            unload(pool, entry);
        free(entry);
    }
}

/* Holds the lock, but to wait for one that is being built in the background. */
static void take_entries(struct kernel_pool *pool, struct entry_list *bucket, const scand_op *op,
                         struct entry_list *taken)
{
    for (struct pool_entry *entry = LIST_FIRST(bucket), *next; entry; entry = next) {
        while (entry->spec.op == op && entry->state == BUILDING)
            pthread_cond_wait(&pool->built, &pool->lock);
        next = LIST_NEXT(entry, link);
        if (entry->spec.op != op)
            continue;
        if (entry->state == REQUESTED)
            LIST_REMOVE(entry, request_link);
        pool->ready_count -= entry->state == READY;
        LIST_REMOVE(entry, link);
        LIST_INSERT_HEAD(taken, entry, link);
    }
}

void kernel_pool_forget(struct kernel_pool *pool, const scand_op *op)
{
    struct entry_list taken = {0};
    pthread_mutex_lock(&pool->lock);
    for (size_t i = 0; i < BUCKETS; i++)
        take_entries(pool, &pool->buckets[i], op, &taken);
    pthread_mutex_unlock(&pool->lock);
    free_entries(pool, &taken);
}

void kernel_pool_destroy(struct kernel_pool *pool)
{
    for (size_t i = 0; i < BUCKETS; i++)
        free_entries(pool, &pool->buckets[i]);
    cache_close(&pool->cache);
    compiler_destroy(pool->compiler);
    free(pool);
}
