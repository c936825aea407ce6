#ifndef SCAND_BENCH_MUST_CUH
#define SCAND_BENCH_MUST_CUH

#include <cstdint>
#include <cstdio>
#include <cstdlib>

#define MUST(...) must((__VA_ARGS__), #__VA_ARGS__)

static void must(cudaError_t status, const char *call)
{
    if (status == cudaSuccess)
        return;
    fprintf(stderr, "bench: %s: %s\n", call, cudaGetErrorString(status));
    exit(1);
}

/* The events are on the default stream, so they also enclose the work of every other. */
template <class Work> static uint64_t timed(Work work)
{
    static cudaEvent_t start, end;
    if (!start) {
        MUST(cudaEventCreate(&start));
        MUST(cudaEventCreate(&end));
    }
    MUST(cudaEventRecord(start));
    work();
    MUST(cudaEventRecord(end));
    MUST(cudaEventSynchronize(end));
    MUST(cudaGetLastError());
    float ms;
    MUST(cudaEventElapsedTime(&ms, start, end));
    return uint64_t(ms * 1e6);
}

#endif
