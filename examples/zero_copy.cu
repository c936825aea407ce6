/* Gathers the multiples of 3 or 5 without a byte of the arrays leaving the GPU, and without a wait. In one
 * stream, a kernel of ours marks them, the daemon scans the marks into places, and another fills those
 * places.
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
    int *marks, *gathered;
    cudaStream_t stream;
    must(cudaMalloc(&marks, COUNT * sizeof(int)));
    must(cudaMalloc(&gathered, COUNT * sizeof(int)));
    must(cudaStreamCreate(&stream));
    must(cudaMemsetAsync(gathered, 0xff, COUNT * sizeof(int), stream));

    scand_error err;
    scand_job job = {};
    must(scand_buffer_lend(NULL, marks, COUNT * sizeof(int), &job.in.buffer, &job.in.offset, &err) == 0,
         err.message);
    job.in.type = SCAND_I32;
    job.out = job.in;
    job.extents[0] = COUNT;
    job.flags = SCAND_EXCLUSIVE;

    mark<<<BLOCKS, THREADS, 0, stream>>>(marks);
    must(scand_enqueue(NULL, &job, stream, &err) == 0, err.message);
    gather<<<BLOCKS, THREADS, 0, stream>>>(marks, gathered);
    must(cudaGetLastError());

    /* The stream goes on even if the job fails, so its result must be looked at. */
    scand_result result;
    must(scand_reap(NULL, &result, 1, -1, &err) == 1, err.message);
    must(result.error.code == 0, result.error.message);
    must(cudaStreamSynchronize(stream));
    check(gathered);

    scand_buffer_destroy(job.in.buffer); /* before the memory is freed */
    must(cudaFree(marks));
    must(cudaFree(gathered));
    return EXIT_SUCCESS;
}
