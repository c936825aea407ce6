/* For tests that play a program with a CUDA context of its own, on the real driver or the simulated one. */
#ifndef SCAND_TEST_OWN_CONTEXT_H
#define SCAND_TEST_OWN_CONTEXT_H

#include <dlfcn.h>
#include <stdatomic.h>

#include "tests/e2e/library.h"
#include "tests/support/process.h"

static inline void *driver(const char *name, int version)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW), *function = NULL;
    REQUIRE(library);
    int (*find)(const char *, void **, int, uint64_t, void *) = dlsym(library, "cuGetProcAddress_v2");
    REQUIRE(find && find(name, &function, version, 0, NULL) == 0 && function);
    return function;
}

/* Calls one of the driver's functions, all of whose arguments are integers or pointers. It must succeed. */
#define DRIVE(name, version, ...) REQUIRE(((int (*)())driver(name, version))(__VA_ARGS__) == 0)

static inline void set_context(void *context)
{
    DRIVE("cuCtxSetCurrent", 4000, context);
}

static inline void make_context(void)
{
    void *context;
    DRIVE("cuInit", 2000, 0);
    DRIVE("cuDevicePrimaryCtxRetain", 7000, &context, 0);
    set_context(context);
}

static inline void *own_alloc(size_t size)
{
    void *data;
    DRIVE("cuMemAlloc", 3020, &data, size);
    return data;
}

static inline void *own_stream(void)
{
    void *stream;
    DRIVE("cuStreamCreate", 2000, &stream, 1);
    return stream;
}

static inline void stream_copy(void *stream, void *to, const void *from, size_t size)
{
    DRIVE("cuMemcpyAsync", 4000, to, from, size, stream);
}

static inline void stream_await(void *stream)
{
    DRIVE("cuStreamSynchronize", 2000, stream);
}

static inline bool stream_is_idle(void *stream)
{
    return ((int (*)(void *))driver("cuStreamQuery", 2000))(stream) == 0;
}

/* A stream that is held stands still for so many more milliseconds. */
typedef atomic_long stream_hold_ms;
enum { UNTIL_TOLD = 1 << 30 };

static inline void stand_still(void *hold)
{
    while ((*(stream_hold_ms *)hold)-- > 0)
        usleep(1000);
}

static inline void stream_hold(void *stream, stream_hold_ms *hold)
{
    DRIVE("cuLaunchHostFunc", 10000, stream, stand_still, hold);
}

/* In either direction. */
static inline void own_copy(void *to, const void *from, size_t size)
{
    void *stream = own_stream();
    stream_copy(stream, to, from, size);
    stream_await(stream);
    DRIVE("cuStreamDestroy", 4000, stream);
}

/* A copy of the numbers in the program's own GPU memory. */
static inline int32_t *own_ints(const int32_t *x, size_t count)
{
    int32_t *copy = own_alloc(count * sizeof *x);
    own_copy(copy, x, count * sizeof *x);
    return copy;
}

/* The array's buffer must be destroyed. */
static inline scand_array lend_ints(scand_client *client, const int32_t *x, size_t count)
{
    scand_error err;
    scand_array array = {.type = SCAND_I32};
    REQUIRE_OK(scand_buffer_lend(client, x, count * sizeof *x, &array.buffer, &array.offset, &err), err);
    return array;
}

/* How many of the simulator's lent allocations the daemon has open; 0 on a real GPU. */
static inline int loans_held(const struct daemon *daemon)
{
    return process_mapping_count(daemon->pid, "sim-loan");
}

static inline void require_gpu(void)
{
    if (test_engine() != SCAND_ENGINE_GPU)
        test_skip("it needs a GPU");
}

/* A real driver keeps descriptors and threads for good, which would spoil the later tests of this process. */
static inline void in_child(void (*test)(struct daemon *), struct daemon *daemon)
{
    test_folder(); /* so that this process removes it */
    pid_t child = child_fork();
    if (child == 0) {
        test(daemon);
        child_exit();
    }
    child_join(child);
}

#define GPU_TEST(name, where)             \
    static void name##_(struct daemon *); \
    TEST(name)                            \
    {                                     \
        require_gpu();                    \
        in_child(name##_, where);         \
    }                                     \
    static void name##_(struct daemon *it)

#endif
