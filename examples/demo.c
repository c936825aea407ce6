/* Several processes scan through one daemon, and check what they get against a plain loop.
 *
 *     ./demo
 */
#include <scand.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PROCESSES = 4, COUNT = 1 << 20 };

static int is_running_sum(const int32_t *x, const int32_t *y)
{
    int32_t sum = 0;
    for (int i = 0; i < COUNT; i++) {
        sum += x[i];
        if (y[i] != sum)
            return 0;
    }
    return 1;
}

/* Upload, scan, download. A real program would keep its data on the device for many jobs. */
static int scan_on_device(const int32_t *x, int32_t *y, scand_result *scan, scand_error *err)
{
    scand_array device = {.type = SCAND_I32};
    if (scand_buffer_create(NULL, SCAND_DEVICE, COUNT * sizeof *x, &device.buffer, err) < 0)
        return err->code;
    scand_job jobs[] = {
        {.kind = SCAND_COPY, .in = scand_array_at(x, SCAND_I32), .out = device, .extents = {COUNT}},
        {.kind = SCAND_SCAN, .in = device, .out = device, .extents = {COUNT}},
        {.kind = SCAND_COPY, .in = device, .out = scand_array_at(y, SCAND_I32), .extents = {COUNT}},
    };
    int status = 0;
    for (int i = 0; i < 3 && status == 0; i++)
        status = scand_run(NULL, &jobs[i], jobs[i].kind == SCAND_SCAN ? scan : NULL, err);
    scand_buffer_destroy(device.buffer);
    return status;
}

static int complain(int process, const char *message)
{
    fprintf(stderr, "process %d: %s\n", process, message);
    return EXIT_FAILURE;
}

static int demonstrate(int process)
{
    /* Memory from scand_alloc is shared with the daemon. Any other would work too, but be copied. */
    scand_error err;
    int32_t *x = scand_alloc(NULL, 2 * sizeof *x * COUNT, &err);
    if (!x)
        return complain(process, err.message);
    int32_t *y = x + COUNT;
    for (int i = 0; i < COUNT; i++)
        x[i] = i % (100 + process) - 40;

    if (scand_cumsum(x, y, COUNT, &err) < 0)
        return complain(process, err.message);
    if (!is_running_sum(x, y))
        return complain(process, "the one-line call gave a wrong result");

    memset(y, 0, COUNT * sizeof *y);
    scand_result scan;
    if (scan_on_device(x, y, &scan, &err) < 0)
        return complain(process, err.message);
    if (!is_running_sum(x, y))
        return complain(process, "the scan in a device buffer gave a wrong result");

    int on_gpu = scan.engine == SCAND_ENGINE_GPU;
    printf("process %d: %d running sums are right, up to %d; the %s engine%s%s took %.0f us\n", process,
           COUNT, y[COUNT - 1], on_gpu ? "gpu" : "cpu", on_gpu ? " on " : "",
           on_gpu ? scand_gpu_name(NULL) : "", (double)scan.engine_ns / 1e3);
    scand_free(x);
    return EXIT_SUCCESS;
}

int main(void)
{
    for (int process = 0; process < PROCESSES; process++) {
        pid_t pid = fork();
        if (pid == 0)
            return demonstrate(process);
        if (pid < 0)
            perror("fork");
    }
    int succeeded = 0;
    for (int status; wait(&status) > 0;)
        succeeded += status == 0;
    printf("%d of %d processes got the right results\n", succeeded, PROCESSES);
    return succeeded == PROCESSES ? EXIT_SUCCESS : EXIT_FAILURE;
}
