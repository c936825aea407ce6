/* Gathers the multiples of 3 or 5 without a byte of the arrays leaving the GPU. One kernel of ours marks
 * them in a daemon's buffer, the daemon scans the marks into places, and another of ours fills those places.
 *
 *     nvcc -Ibuild/include examples/zero_copy.cu build/lib/libscand.a -o zero_copy
 *     ./zero_copy
 */
#include <scand.h>

#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 10000000, THREADS = 256, BLOCKS = (COUNT + THREADS - 1) / THREADS };

__host__ __device__ static bool is_wanted(int number)
{
    return number % 3 == 0 || number % 5 == 0;
}

__global__ static void mark(int *marks)
{
    int number = blockIdx.x * THREADS + threadIdx.x;
    if (number < COUNT)
        marks[number] = is_wanted(number);
}

__global__ static void gather(const int *places, int *gathered)
{
    int number = blockIdx.x * THREADS + threadIdx.x;
    if (number < COUNT && is_wanted(number))
        gathered[places[number]] = number;
}

static void must(bool succeeded, const char *message)
{
    if (succeeded)
        return;
    fprintf(stderr, "zero_copy: %s\n", message);
    exit(EXIT_FAILURE);
}

static void must(cudaError_t status)
{
    must(status == cudaSuccess, cudaGetErrorString(status));
}

static void check(const int *gathered)
{
    static int copy[COUNT];
    must(cudaMemcpy(copy, gathered, sizeof copy, cudaMemcpyDeviceToHost));
    int found = 0;
    for (int number = 0; number < COUNT; number++)
        if (is_wanted(number))
            must(copy[found++] == number, "a number is out of place");
    printf("gathered %d of %d numbers\n", found, COUNT);
}

int main()
{
    must(cudaSetDevice(0)); /* the daemon's GPU; this gives the thread its context */
    int *gathered;
    must(cudaMalloc(&gathered, COUNT * sizeof(int)));
    must(cudaMemset(gathered, 0xff, COUNT * sizeof(int)));

    scand_error err;
    scand_buffer *buffer;
    void *shared;
    must(scand_buffer_create(NULL, SCAND_MAPPABLE, COUNT * sizeof(int), &buffer, &err) == 0, err.message);
    must(scand_buffer_map(buffer, &shared, &err) == 0, err.message);

    mark<<<BLOCKS, THREADS>>>((int *)shared);
    must(cudaGetLastError());
    must(cudaDeviceSynchronize()); /* the daemon knows nothing of our streams */

    scand_job job = {};
    job.flags = SCAND_EXCLUSIVE;
    job.in.buffer = buffer;
    job.in.type = SCAND_I32;
    job.out = job.in;
    job.extents[0] = COUNT;
    must(scand_run(NULL, &job, NULL, &err) == 0, err.message);

    /* The result has come, so the scan is complete, and any stream may read it. */
    gather<<<BLOCKS, THREADS>>>((const int *)shared, gathered);
    must(cudaGetLastError());
    must(cudaDeviceSynchronize()); /* destroying the buffer unmaps it */
    scand_buffer_destroy(buffer);

    check(gathered);
    must(cudaFree(gathered));
    return EXIT_SUCCESS;
}
