#include <cub/device/device_histogram.cuh>
#include <cub/device/device_partition.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_segmented_reduce.cuh>
#include <cub/device/device_select.cuh>
#include <cub/version.cuh>

#define HAS_SEGMENTED_SCAN (CUB_VERSION >= 300300)
#if HAS_SEGMENTED_SCAN
#include <cub/device/device_segmented_scan.cuh>
#endif

#include <algorithm>
#include <utility>

#include "scand.h"
#include "tests/bench/must.cuh"
#include "tests/bench/rival.h"

namespace
{

void *allocate(uint64_t size)
{
    void *device;
    MUST(cudaMalloc(&device, size));
    return device;
}

void pin(void *host, uint64_t size)
{
    MUST(cudaHostRegister(host, size, cudaHostRegisterMapped | cudaHostRegisterPortable));
}

void fill(void *device, int byte, uint64_t size)
{
    timed([&] { MUST(cudaMemsetAsync(device, byte, size)); });
}

uint64_t copy(void *to, const void *from, uint64_t size)
{
    return timed([&] { MUST(cudaMemcpyAsync(to, from, size, cudaMemcpyDefault)); });
}

/* ---- CUB ---- */

/* Times call(storage, size), once its temporary storage is there. */
template <class Call> uint64_t timed_with_storage(Call call)
{
    static void *storage;
    static size_t capacity;
    size_t size = 0;
    MUST(call(nullptr, size));
    if (size > capacity) {
        MUST(cudaFree(storage));
        storage = allocate(capacity = size);
    }
    return timed([&] { MUST(call(storage, size)); });
}

/* CUB accumulates in the type of `In + In`, which is int for bytes. */
template <class In, class Out, class Count> uint64_t scan(const rival_sum *job)
{
    return timed_with_storage([&](void *storage, size_t &size) {
        return cub::DeviceScan::InclusiveSum(storage, size, (In *)job->in, (Out *)job->out,
                                             Count(job->count));
    });
}

template <class T, class Count> uint64_t reduce(const rival_sum *job)
{
    return timed_with_storage([&](void *storage, size_t &size) {
        return cub::DeviceReduce::Sum(storage, size, (T *)job->in, (T *)job->out, Count(job->count));
    });
}

uint64_t sum_by_offsets(const rival_sum *job)
{
    float *in = (float *)job->in, *out = (float *)job->out;
    int64_t *begins = job->offsets, *ends = begins + 1, segments = job->segment_count;
    return timed_with_storage([&](void *storage, size_t &size) {
        if (job->kind == SCAND_REDUCE)
            return cub::DeviceSegmentedReduce::Sum(storage, size, in, out, segments, begins, ends);
#if HAS_SEGMENTED_SCAN
        return cub::DeviceSegmentedScan::InclusiveSegmentedSum(storage, size, in, out, begins, ends,
                                                               segments);
#else
        return cudaErrorNotSupported;
#endif
    });
}

template <class Count> uint64_t scan_by_key(const rival_sum *job)
{
    return timed_with_storage([&](void *storage, size_t &size) {
        return cub::DeviceScan::InclusiveSumByKey(storage, size, job->keys, (float *)job->in,
                                                  (float *)job->out, Count(job->count));
    });
}

template <class Count> uint64_t reduce_by_key(rival_sum *job)
{
    static int32_t *device_runs = (int32_t *)allocate(sizeof *device_runs);
    fill(device_runs, 0, sizeof *device_runs);
    uint64_t ns = timed_with_storage([&](void *storage, size_t &size) {
        return cub::DeviceReduce::ReduceByKey(storage, size, job->keys, job->run_keys, (float *)job->in,
                                              (float *)job->out, device_runs, cuda::std::plus<float>{},
                                              Count(job->count));
    });
    int32_t runs;
    MUST(cudaMemcpy(&runs, device_runs, sizeof runs, cudaMemcpyDeviceToHost));
    job->segment_count = runs;
    return ns;
}

template <class Count> uint64_t sum_counted_in(rival_sum *job)
{
    if (job->keys)
        return job->kind == SCAND_REDUCE ? reduce_by_key<Count>(job) : scan_by_key<Count>(job);
    if (job->kind == SCAND_REDUCE && job->in_type == SCAND_F32)
        return reduce<float, Count>(job);
    switch (job->kind == SCAND_SCAN ? job->in_type : 0) {
    case SCAND_U8:
        return scan<uint8_t, int32_t, Count>(job);
    case SCAND_I32:
        return scan<int32_t, int32_t, Count>(job);
    case SCAND_I64:
        return scan<int64_t, int64_t, Count>(job);
    case SCAND_F32:
        return scan<float, float, Count>(job);
    case SCAND_F64:
        return scan<double, double, Count>(job);
    }
    must(cudaErrorNotSupported, "a sum of that kind and type");
    return 0;
}

uint64_t sum(rival_sum *job)
{
    if (job->offsets)
        return sum_by_offsets(job);
    return job->wide_count ? sum_counted_in<int64_t>(job) : sum_counted_in<int32_t>(job);
}

/* Aligned, as a user who wants speed would have it, so that an item is one load. */
struct alignas(8) item {
    int32_t id, value;
};

struct lesser_item {
    __device__ item operator()(item a, item b) const
    {
        if (a.value != b.value)
            return a.value < b.value ? a : b;
        return a.id < b.id ? a : b;
    }
};

template <class Count> uint64_t scan_items(const rival_sum *job)
{
    return timed_with_storage([&](void *storage, size_t &size) {
        return cub::DeviceScan::InclusiveScan(storage, size, (item *)job->in, (item *)job->out, lesser_item{},
                                              Count(job->count));
    });
}

uint64_t least(rival_sum *job)
{
    return job->wide_count ? scan_items<int64_t>(job) : scan_items<int32_t>(job);
}

/* Likewise aligned, so that a record is two loads. */
struct alignas(16) record {
    uint32_t words[8];
};

struct top_bit_is_clear {
    __device__ bool operator()(uint32_t x) const
    {
        return x < 0x80000000;
    }
};

cudaError_t select_with(void *storage, size_t &size, const rival_select *job, int32_t *kept)
{
    uint32_t *in = (uint32_t *)job->in, *out = (uint32_t *)job->out;
    uint8_t *mask = (uint8_t *)job->mask;
    int64_t count = job->count;
    if (!mask)
        return cub::DeviceSelect::If(storage, size, in, out, kept, count, top_bit_is_clear{});
    if (job->has_records)
        return cub::DeviceSelect::Flagged(storage, size, (record *)in, mask, (record *)out, kept, count);
    if (!job->partitions)
        return cub::DeviceSelect::Flagged(storage, size, in, mask, out, kept, count);
    if (job->wide_count)
        return cub::DevicePartition::Flagged(storage, size, in, mask, out, kept, count);
    return cub::DevicePartition::Flagged(storage, size, in, mask, out, kept, int32_t(count));
}

uint64_t select_some(rival_select *job)
{
    static int32_t *device_kept = (int32_t *)allocate(sizeof *device_kept);
    fill(device_kept, 0, sizeof *device_kept);
    uint64_t ns = timed_with_storage(
        [&](void *storage, size_t &size) { return select_with(storage, size, job, device_kept); });
    int32_t kept;
    MUST(cudaMemcpy(&kept, device_kept, sizeof kept, cudaMemcpyDeviceToHost));
    job->kept = kept;
    return ns;
}

/* ---- Groups ---- */

__global__ void add_atomically(float *sums, const uint32_t *keys, const float *values, size_t count)
{
    for (size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        atomicAdd(sums + keys[i], values[i]);
}

uint64_t group(rival_groups *job)
{
    const uint32_t *keys = (const uint32_t *)job->keys;
    uint32_t *out = (uint32_t *)job->out;
    int count = int(job->count);
    if (job->way == ATOMIC_SUMS)
        return timed([&] {
            MUST(cudaMemsetAsync(out, 0, job->groups * sizeof(float)));
            add_atomically<<<4096, 256>>>((float *)out, keys, (const float *)job->values, count);
        });
    return timed_with_storage([&](void *storage, size_t &size) {
        if (job->way == HISTOGRAM)
            return cub::DeviceHistogram::HistogramEven(storage, size, keys, out, int(job->groups + 1), 0U,
                                                       job->groups, count);
        return cub::DeviceRadixSort::SortPairs(storage, size, keys, out + count,
                                               (const uint32_t *)job->values, out, count, 0,
                                               __builtin_ctz(job->groups));
    });
}

/* ---- The bus ---- */

__global__ void copy_vectors(uint4 *to, const uint4 *from, size_t count)
{
    for (size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        to[i] = from[i];
}

uint64_t trip_by_kernel(const rival_trip *trip, unsigned blocks)
{
    void *in, *out;
    MUST(cudaHostGetDevicePointer(&in, (void *)trip->in, 0));
    MUST(cudaHostGetDevicePointer(&out, trip->out, 0));
    return timed(
        [&] { copy_vectors<<<blocks, 256>>>((uint4 *)out, (uint4 *)in, trip->size / sizeof(uint4)); });
}

uint64_t trip(rival_trip *trip)
{
    if (trip->way == BUS_SMALL_KERNEL || trip->way == BUS_LARGE_KERNEL)
        return trip_by_kernel(trip, trip->way == BUS_SMALL_KERNEL ? 64 : 512);

    static cudaStream_t streams[3];
    for (cudaStream_t &stream : streams)
        if (!stream)
            MUST(cudaStreamCreate(&stream));

    std::swap(trip->device[0], trip->device[1]);
    const char *in = (const char *)trip->in;
    char *out = (char *)trip->out, *device = (char *)trip->device[0];
    if (trip->way == BUS_TWO_COPIES)
        return timed([&] {
            MUST(cudaMemcpyAsync(device, in, trip->size, cudaMemcpyHostToDevice, streams[0]));
            MUST(cudaMemcpyAsync(out, trip->device[1], trip->size, cudaMemcpyDeviceToHost, streams[1]));
        });

    const uint64_t chunk = 16 << 20;
    return timed([&] {
        for (uint64_t at = 0; at < trip->size; at += chunk) {
            uint64_t size = std::min(chunk, trip->size - at);
            cudaStream_t stream = streams[at / chunk % 3];
            MUST(cudaMemcpyAsync(device + at, in + at, size, cudaMemcpyHostToDevice, stream));
            MUST(cudaMemcpyAsync(out + at, device + at, size, cudaMemcpyDeviceToHost, stream));
        }
    });
}

} // namespace

extern "C" __attribute__((visibility("default"))) const rival rival_interface = {
    CUB_VERSION, HAS_SEGMENTED_SCAN, allocate, pin, fill, copy, sum, least, select_some, group, trip,
};
