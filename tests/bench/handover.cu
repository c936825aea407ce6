/* Rounds of a kernel, a scan and a kernel in one stream, on memory from cudaMalloc. The first kernel writes
 * new numbers, and the second checks their sums. Prints four medians, in nanoseconds a round: with
 * scand_enqueue, how long that holds the host, with CUB, and with scand_cumsum.
 * Usage: handover POWER..., for a line on 2^POWER elements each */
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cub/device/device_scan.cuh>
#include <vector>

#include "scand.h"

namespace
{

constexpr unsigned THREADS = 256, MOST_ROUNDS = 200, RUNS = 9;

__device__ unsigned wrong_count;

__device__ unsigned number(unsigned i, unsigned round)
{
    return (i + round * gridDim.x * THREADS) * 2654435761u >> 7;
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
    scand_result results[MOST_ROUNDS];
    scand_error err;
    for (int count; (count = scand_reap(nullptr, results, MOST_ROUNDS, -1, &err)) != 0;) {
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
timing measure(cudaStream_t stream, unsigned *x, unsigned *sums, unsigned count, unsigned rounds, Scan scan)
{
    static unsigned round;
    std::vector<double> whole, host;
    for (unsigned run = 0; run < RUNS; run++) {
        double start = now_ns();
        for (unsigned end = round + rounds; round < end; round++) {
            fill<<<count / THREADS, THREADS, 0, stream>>>(x, round);
            scan();
            check<<<count / THREADS, THREADS, 0, stream>>>(sums, round);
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

void compare(unsigned count)
{
    unsigned rounds = std::clamp((1u << 28) / count, 4u, MOST_ROUNDS);
    unsigned *x, *sums;
    cudaStream_t stream;
    must(cudaMalloc(&x, count * sizeof *x));
    must(cudaMalloc(&sums, count * sizeof *x));
    must(cudaStreamCreate(&stream));

    void *scratch = nullptr;
    size_t scratch_size = 0;
    auto by_cub = [&] { must(cub::DeviceScan::InclusiveSum(scratch, scratch_size, x, sums, count, stream)); };
    by_cub();
    must(cudaMalloc(&scratch, scratch_size));
    timing rival = measure(stream, x, sums, count, rounds, by_cub);

    scand_error err;
    timing one_line = measure(nullptr, x, sums, count, (rounds + 9) / 10,
                              [&] { must(scand_cumsum(x, sums, count, &err) == 0, err.message); });

    scand_job job = {};
    job.in.type = SCAND_U32;
    job.extents[0] = count;
    must(scand_buffer_lend(nullptr, x, count * sizeof *x, &job.in.buffer, &job.in.offset, &err) == 0,
         err.message);
    must(scand_buffer_lend(nullptr, sums, count * sizeof *x, &job.out.buffer, &job.out.offset, &err) == 0,
         err.message);
    timing ours = measure(stream, x, sums, count, rounds,
                          [&] { must(scand_enqueue(nullptr, &job, stream, &err) == 0, err.message); });
    scand_buffer_destroy(job.in.buffer);
    scand_buffer_destroy(job.out.buffer);
    for (void *memory : {scratch, (void *)x, (void *)sums})
        must(cudaFree(memory));
    printf("%.0f %.0f %.0f %.0f\n", ours.round_ns, ours.host_ns, rival.round_ns, one_line.round_ns);
}

} // namespace

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        long power = strtol(argv[i], nullptr, 10);
        must(power >= 8 && power <= 31, "a power is from 8 to 31");
        compare(1u << power);
    }
}
