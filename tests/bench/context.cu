/* The least that a process with its own context can do. It is built apart from rival.cu, so that its start
 * does not pay for loading CUB. */
#include "tests/bench/must.cuh"
#include "tests/bench/rival.h"

namespace
{

__device__ unsigned long long counter;

__global__ void add_one()
{
    counter++;
}

void count_up(unsigned launches)
{
    for (unsigned i = 0; i < launches; i++)
        add_one<<<1, 1>>>();
    MUST(cudaGetLastError());
    MUST(cudaStreamSynchronize(nullptr));
}

uint64_t count()
{
    uint64_t value;
    MUST(cudaMemcpyFromSymbol(&value, counter, sizeof value));
    return value;
}

uint64_t bytes_used()
{
    size_t free, total;
    MUST(cudaMemGetInfo(&free, &total));
    return total - free;
}

} // namespace

extern "C" __attribute__((visibility("default"))) const rival_context rival_context_interface = {
    count_up,
    count,
    bytes_used,
};
