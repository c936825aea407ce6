/* The warp scan, the block scan and the look-back, each called directly. */
#include <stdio.h>
#include <stdlib.h>

#include "daemon/engine/gpu/compiler.h"
#include "daemon/engine/gpu/kernel.h"
#include "daemon/engine/gpu/stream.h"
#include "tests/kernels/probe.h"
#include "tests/kernels/serial.h"

bool test_counts_descriptors = false;

#define AFFINE(type) "#define IN " #type "\n#include \"builtin.h\"\n"
#define PLAIN_SUM                                 \
    "#include \"common/fold/elements.h\"\n"       \
    "typedef u32 in_t, acc_t;\n"                  \
    "INLINE acc_t identity(void) { return 0; }\n" \
    "INLINE acc_t combine(acc_t earlier, acc_t later) { return earlier + later; }\n"

/* In pinned memory, which the kernel and the test both reach. */
struct memory {
    u8 items[64 * 1024], aggregates[16 * 1024], prefix[16];
};

struct probe {
    struct device device;
    struct stream stream;
    struct kernel kernel;
    struct memory *memory;
    CUdeviceptr address;
};

static void probe_open(struct probe *probe, const char *name, const char *op, u32 threads, u32 packs,
                       u32 pack_items)
{
    char program[1024];
    snprintf(program, sizeof program,
             "#define PROBE probe_%s\n#define THREADS %u\n#define PACKS %u\n#define PACK_ITEMS %u\n"
             "#include \"simt.h\"\n%s#include \"probes.cu\"\n",
             name, threads, packs, pack_items, op);
    scand_error err;
    struct compiler *compiler;
    struct bytes cubin;
    REQUIRE_OK(device_open(0, &probe->device, &err), err);
    REQUIRE_OK(compiler_create(probe->device.driver_version, probe->device.architecture, &compiler, &err),
               err);
    REQUIRE_OK(compiler_compile(compiler, program, &cubin, &err), err);
    REQUIRE_OK(kernel_load(cubin.data, "probe", &probe->kernel, &err), err);
    REQUIRE_OK(stream_create(&probe->stream, &err), err);
    REQUIRE_OK(
        CUDA(&err, MemHostAlloc, (void **)&probe->memory, sizeof *probe->memory, CU_MEMHOSTALLOC_DEVICEMAP),
        err);
    REQUIRE_OK(CUDA(&err, MemHostGetDevicePointer, &probe->address, probe->memory, 0), err);
    free(cubin.data);
    compiler_destroy(compiler);
}

/* The context stays retained, since making one on a real GPU takes a second. */
static void probe_close(struct probe *probe)
{
    cuda.MemFreeHost(probe->memory);
    stream_destroy(&probe->stream);
    kernel_unload(&probe->kernel);
    CUcontext retained;
    cuda.DevicePrimaryCtxRetain(&retained, probe->device.handle);
    device_close(&probe->device);
}

static void probe_run(struct probe *probe, u32 blocks, struct probe_job job)
{
    scand_error err;
    memset(probe->memory->aggregates, 0xee, sizeof probe->memory->aggregates);
    probe->stream.turn.run = &(struct run){.step = &(struct step){.resource = RESOURCE_DEVICE}};
    job.states = stream_next_states(&probe->stream, blocks);
    job.items = probe->address + offsetof(struct memory, items);
    job.aggregates = probe->address + offsetof(struct memory, aggregates);
    REQUIRE_OK(kernel_launch(&probe->kernel, blocks, probe->stream.handle, &job, &err), err);
    REQUIRE_OK(CUDA(&err, StreamSynchronize, probe->stream.handle), err);
}

TEST(four_threads_of_four_items_scan_one_to_sixteen)
{
    static const u32 expected[] = {0, 1, 3, 6, 10, 15, 21, 28, 36, 45, 55, 66, 78, 91, 105, 120};
    static const u32 aggregates[] = {136, 136, 136, 136};
    struct probe probe;
    probe_open(&probe, "block", PLAIN_SUM, 4, 1, 4);
    for (u32 i = 0; i < 16; i++)
        memcpy(probe.memory->items + i * sizeof i, &(u32){i + 1}, sizeof i);
    probe_run(&probe, 1, (struct probe_job){.exclusive = true});
    CHECK(memcmp(probe.memory->items, expected, sizeof expected) == 0, "the scan is wrong");
    CHECK(memcmp(probe.memory->aggregates, aggregates, sizeof aggregates) == 0, "an aggregate is wrong");
    probe_close(&probe);
}

static void check_block_scan(struct probe *probe, u32 size, bool has_prefix, bool exclusive)
{
    static u8 expected[sizeof probe->memory->items];
    size_t threads = probe->kernel.shape.threads, count = probe->kernel.shape.tile_items;
    struct running running = running_start(), aggregate = running_start();
    random_maps(expected, count, size);
    memcpy(probe->memory->items, expected, count * size);
    random_maps(probe->memory->prefix, 1, size);
    for (size_t i = 0; i < count; i++)
        running_add(&aggregate, expected + i * size, size);
    if (has_prefix)
        running_add(&running, probe->memory->prefix, size);
    serial_scan(&running, expected, count, size, exclusive);

    u64 prefix = has_prefix ? probe->address + offsetof(struct memory, prefix) : 0;
    probe_run(probe, 1, (struct probe_job){.prefix = prefix, .exclusive = exclusive});
    CHECK(memcmp(probe->memory->items, expected, count * size) == 0, "%zu threads: the scan is wrong",
          threads);
    for (size_t thread = 0; thread < threads; thread++)
        REQUIRE(memcmp(probe->memory->aggregates + thread * size, aggregate.value, size) == 0);
}

TEST(a_block_of_any_size_scans_in_order)
{
    static const struct {
        const char *op;
        u32 size, threads, packs, pack_items;
    } shapes[] = {{AFFINE(u64), 8, 1, 3, 2},
                  {AFFINE(u32), 4, 31, 1, 1},
                  {AFFINE(c128), 16, 33, 2, 3},
                  {AFFINE(u64), 8, 100, 5, 1},
                  {AFFINE(u64), 8, 1000, 1, 2}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        struct probe probe;
        probe_open(&probe, "block", shapes[i].op, shapes[i].threads, shapes[i].packs, shapes[i].pack_items);
        for (unsigned flags = 0; flags < 4; flags++)
            check_block_scan(&probe, shapes[i].size, flags & 1, flags & 2);
        probe_close(&probe);
    }
}

TEST(a_warp_scan_of_every_width_keeps_its_operands_in_order)
{
    struct probe probe;
    probe_open(&probe, "warp", AFFINE(u64), 32, 1, 1);
    for (u32 width = 1; width <= 32; width++) {
        u8 expected[32 * sizeof(u64)];
        random_maps(expected, 32, sizeof(u64));
        memcpy(probe.memory->items, expected, sizeof expected);
        struct running running = running_start();
        serial_scan(&running, expected, width, sizeof(u64), false);
        probe_run(&probe, 1, (struct probe_job){.width = width});
        CHECK(memcmp(probe.memory->items, expected, sizeof expected) == 0, "width %u is wrong", width);
    }
    probe_close(&probe);
}

TEST(a_look_back_folds_earlier_tiles_in_order_however_few_look_back)
{
    enum { TILES = 1100, SIZE = sizeof(c128) };
    static const u32 gaps[] = {1, 31, 32, 33, 1099};
    struct probe probe;
    probe_open(&probe, "lookback", AFFINE(c128), 32, 1, 1);
    for (size_t i = 0; i < COUNT_OF(gaps); i++) {
        static u8 expected[TILES * SIZE];
        random_maps(expected, TILES, SIZE);
        memcpy(probe.memory->items, expected, sizeof expected);
        struct running running = running_start();
        serial_scan(&running, expected, TILES, SIZE, false);
        probe_run(&probe, TILES, (struct probe_job){.width = gaps[i]});
        for (size_t tile = 0; tile < TILES; tile += gaps[i])
            REQUIRE(memcmp(probe.memory->items + tile * SIZE, expected + tile * SIZE, SIZE) == 0);
    }
    probe_close(&probe);
}
