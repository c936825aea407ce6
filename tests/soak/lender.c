/* A client with a CUDA context of its own. Each round lends its memory anew, and scans it into a mappable
 * buffer in its stream. */
#include "tests/e2e/own_context.h"
#include "tests/soak/client.h"

enum { MOST = 100 * 1000, PATIENCE_MS = 60 * 1000 };

static void run_round(scand_client *client, void *stream, int32_t *own)
{
    static int32_t x[MOST], y[MOST];
    size_t count = 1 + below(MOST), size = count * sizeof *x;
    test_random_bytes(x, size);
    scand_error err;
    int32_t *mapped = scand_device_alloc(client, size, &err);
    require(mapped, err.message);
    scand_job job = {
        .in = lend_ints(client, own, count), .out = lend_ints(client, mapped, count), .extents = {count}};

    stream_copy(stream, own, x, size);
    require(scand_enqueue(client, &job, stream, &err) == 0, err.message);
    stream_copy(stream, y, mapped, size);
    stream_await(stream);
    scand_result result;
    require(scand_reap(client, &result, 1, PATIENCE_MS, &err) == 1, "a result in a stream was lost");
    require(result.error.code == 0, result.error.message);
    require(is_running_sum(x, y, count), "a wrong result in a stream");

    scand_buffer_destroy(job.in.buffer);
    scand_buffer_destroy(job.out.buffer);
    scand_free(mapped);
}

void lender_run(const char *socket, struct board *board, unsigned unused)
{
    (void)unused;
    if (test_engine() != SCAND_ENGINE_GPU)
        child_exit();
    scand_client *client = client_connect(socket);
    make_context();
    void *stream = own_stream(), *own = own_alloc(MOST * sizeof(int32_t));
    for (; !board->must_stop; board->lent_count++)
        run_round(client, stream, own);
    scand_disconnect(client);
    child_exit();
}
