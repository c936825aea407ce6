/* Rounds of a kernel, a scan and a kernel in one stream, on memory from cudaMalloc. The first kernel writes
 * new numbers, and the second checks their sums. Prints four medians, in nanoseconds a round: with
 * scand_enqueue, how long that holds the host, with CUB, and with scand_cumsum. */
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cub/device/device_scan.cuh>
#include <vector>

#include "scand.h"

namespace
{

constexpr unsigned COUNT = 1 << 16, THREADS = 256, ROUNDS = 200, RUNS = 9;

__device__ unsigned wrong_count;

__device__ unsigned number(unsigned i, unsigned round)
{
    return (i + round * COUNT) * 2654435761u >> 7;
}

__global__ void fill(unsigned *x, unsigned round)
{
    unsigned i = blockIdx.x * THREADS + threadIdx.x;
    x[i] = number(i, round);
}

__global__ void check(const unsigned *sums, unsigned round)
{
    unsigned i = blockIdx.x * THREADS + threadIdx.x;
    if (sums[i] - (i ? sums[i - 1] : 0) != number(i, round))
        atomicAdd(&wrong_count, 1);
}

void must(bool succeeded, const char *message)
{
    if (succeeded)
        return;
    fprintf(stderr, "handover: %s\n", message);
    exit(EXIT_FAILURE);
}

void must(cudaError_t status)
{
    must(status == cudaSuccess, cudaGetErrorString(status));
}

double now_ns()
{
    return std::chrono::duration<double, std::nano>(std::chrono::steady_clock::now().time_since_epoch())
        .count();
}

double median(std::vector<double> values)
{
    std::sort(values.begin(), values.end());
    return values[values.size() / 2];
}

void reap_all()
{
    scand_result results[ROUNDS];
    scand_error err;
    for (int count; (count = scand_reap(nullptr, results, ROUNDS, -1, &err)) != 0;) {
        must(count > 0, err.message);
        for (int i = 0; i < count; i++)
            must(results[i].error.code == 0, results[i].error.message);
    }
}

struct timing {
    double round_ns, host_ns;
};

/* The host is held by the launches and the reaping too. */
template <class Scan>
timing measure(cudaStream_t stream, unsigned *x, unsigned *sums, unsigned rounds, Scan scan)
{
    static unsigned round;
    std::vector<double> whole, host;
    for (unsigned run = 0; run < RUNS; run++) {
        double start = now_ns();
        for (unsigned end = round + rounds; round < end; round++) {
            fill<<<COUNT / THREADS, THREADS, 0, stream>>>(x, round);
            scan();
            check<<<COUNT / THREADS, THREADS, 0, stream>>>(sums, round);
        }
        double enqueued = now_ns();
        must(cudaStreamSynchronize(stream));
        double ended = now_ns();
        reap_all();
        whole.push_back((ended - start) / rounds);
        host.push_back((enqueued - start + now_ns() - ended) / rounds);
    }
    unsigned wrong;
    must(cudaMemcpyFromSymbol(&wrong, wrong_count, sizeof wrong));
    must(wrong == 0, "some sums were wrong");
    return {median(whole), median(host)};
}

} // namespace

int main()
{
    unsigned *x, *sums;
    cudaStream_t stream;
    must(cudaMalloc(&x, COUNT * sizeof *x));
    must(cudaMalloc(&sums, COUNT * sizeof *x));
    must(cudaStreamCreate(&stream));

    void *scratch = nullptr;
    size_t scratch_size = 0;
    auto by_cub = [&] { must(cub::DeviceScan::InclusiveSum(scratch, scratch_size, x, sums, COUNT, stream)); };
    by_cub();
    must(cudaMalloc(&scratch, scratch_size));
    timing rival = measure(stream, x, sums, ROUNDS, by_cub);

    scand_error err;
    timing one_line = measure(nullptr, x, sums, ROUNDS / 10,
                              [&] { must(scand_cumsum(x, sums, COUNT, &err) == 0, err.message); });

    scand_job job = {};
    job.in.type = SCAND_U32;
    job.extents[0] = COUNT;
    must(scand_buffer_lend(nullptr, x, COUNT * sizeof *x, &job.in.buffer, &job.in.offset, &err) == 0,
         err.message);
    must(scand_buffer_lend(nullptr, sums, COUNT * sizeof *x, &job.out.buffer, &job.out.offset, &err) == 0,
         err.message);
    timing ours = measure(stream, x, sums, ROUNDS,
                          [&] { must(scand_enqueue(nullptr, &job, stream, &err) == 0, err.message); });
    scand_buffer_destroy(job.in.buffer);
    scand_buffer_destroy(job.out.buffer);
    printf("%.0f %.0f %.0f %.0f\n", ours.round_ns, ours.host_ns, rival.round_ns, one_line.round_ns);
}
