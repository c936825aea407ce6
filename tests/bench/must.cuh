#ifndef SCAND_BENCH_MUST_CUH
#define SCAND_BENCH_MUST_CUH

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

#endif
