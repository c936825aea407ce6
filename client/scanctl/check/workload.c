#include "client/scanctl/check/workload.h"

#include <string.h>

#include "common/error.h"
#include "common/util.h"

enum { WARM_UP_NS = 10000000, MEASURING_NS = 60000000, POISON = 0xa5 };

/* ---- Buffers ---- */

static uint64_t outputs_at(const struct bench_buffers *buffers)
{
    return buffers->count * sizeof(uint32_t);
}

static uint64_t offsets_at(const struct bench_buffers *buffers)
{
    return 2 * outputs_at(buffers);
}

static void *host_at(const struct bench_buffers *buffers, uint64_t offset)
{
    return (char *)scand_buffer_data(buffers->host) + offset;
}

/* Copies to the same offset in the other buffer. */
static int copy_range(const struct bench_buffers *buffers, scand_buffer *to, scand_buffer *from, uint64_t at,
                      uint64_t size, scand_error *err)
{
    scand_job job = {
        .kind = SCAND_COPY, .in = {from, .offset = at}, .out = {to, .offset = at}, .extents = {size}};
    return to == from ? 0 : scand_run(buffers->client, &job, NULL, err);
}

int bench_buffers_create(struct bench_buffers *buffers, scand_client *client, uint64_t count,
                         bool with_device, scand_error *err)
{
    *buffers = (struct bench_buffers){client, .count = count};
    uint64_t segments = divide_up(count, WORKLOAD_SEGMENT_LENGTH);
    uint64_t size = offsets_at(buffers) + (segments + 1) * sizeof(uint64_t);
    int status = with_device ? scand_buffer_create(client, SCAND_DEVICE, size, &buffers->device, err) : 0;
    if (status == 0)
        status = scand_buffer_create(client, SCAND_HOST, size, &buffers->host, err);
    if (status < 0)
        return status;

    uint32_t *inputs = host_at(buffers, 0);
    uint64_t *offsets = host_at(buffers, offsets_at(buffers));
    for (uint64_t i = 0, state = 1; i < count; i++) {
        state = state * 6364136223846793005 + 1442695040888963407;
        inputs[i] = (uint32_t)(state >> 32);
    }
    for (uint64_t i = 0; i <= segments; i++)
        offsets[i] = min_u64(i * WORKLOAD_SEGMENT_LENGTH, count);
    return with_device ? copy_range(buffers, buffers->device, buffers->host, 0, size, err) : 0;
}

void bench_buffers_destroy(struct bench_buffers *buffers)
{
    scand_buffer_destroy(buffers->host);
    scand_buffer_destroy(buffers->device);
    *buffers = (struct bench_buffers){0};
}

/* ---- Jobs, and their right answers ---- */

/* The jobs that are in flight together. They see the inputs as rows of `columns`, and sum down each column,
 * restarting after every `run` rows. */
struct bench_batch {
    scand_job jobs[WORKLOAD_BATCH];
    unsigned job_count;
    uint64_t rows, columns, run;
    uint64_t out_count;
    uint64_t bytes_each; /* that a job reads and writes */
};

static void batch_describe(struct bench_batch *batch, const struct workload *workload,
                           const struct bench_buffers *buffers, scand_buffer *buffer, uint32_t engine)
{
    scand_job job = {.kind = workload->kind,
                     .engine = engine,
                     .in = {buffer, .type = SCAND_I32},
                     .out = {buffer, outputs_at(buffers), .type = SCAND_I32},
                     .extents = {buffers->count}};
    *batch =
        (struct bench_batch){.job_count = 1, .rows = buffers->count, .columns = 1, .run = buffers->count};
    switch (workload->shape) {
    case WORKLOAD_WHOLE:
        break;
    case WORKLOAD_SEGMENTS:
        batch->run = WORKLOAD_SEGMENT_LENGTH;
        job.offsets = (scand_array){buffer, offsets_at(buffers), .type = SCAND_I64};
        job.segment_count = divide_up(buffers->count, batch->run);
        break;
    case WORKLOAD_AXIS:
        job.rank = 2;
        job.extents[0] = batch->run = batch->rows = buffers->count / WORKLOAD_COLUMNS;
        job.extents[1] = batch->columns = WORKLOAD_COLUMNS;
        break;
    case WORKLOAD_SMALL:
        job.extents[0] = batch->run = WORKLOAD_SMALL_COUNT;
        batch->job_count = workload->in_flight;
        batch->rows = batch->run * batch->job_count;
        break;
    }
    uint64_t in_count = job.extents[0] * batch->columns;
    uint64_t out_count = job.kind == SCAND_REDUCE ? divide_up(in_count, batch->run) : in_count;
    batch->out_count = out_count * batch->job_count;
    batch->bytes_each = (in_count + out_count) * sizeof(uint32_t) + job.segment_count * sizeof(uint64_t);
    for (unsigned i = 0; i < batch->job_count; i++) {
        batch->jobs[i] = job;
        job.in.offset += batch->run * sizeof(uint32_t);
        job.out.offset += batch->run * sizeof(uint32_t);
    }
}

static bool batch_is_right(const struct bench_batch *batch, const uint32_t *in, const uint32_t *out)
{
    uint32_t kind = batch->jobs->kind, differences = 0, sums[WORKLOAD_COLUMNS];
    if (kind == SCAND_COPY)
        return memcmp(in, out, batch->out_count * sizeof *out) == 0;
    for (uint64_t first = 0; first < batch->rows; first += batch->run) {
        memset(sums, 0, batch->columns * sizeof *sums);
        uint64_t count = min_u64(batch->run, batch->rows - first) * batch->columns;
        for (uint64_t i = 0, column = 0; i < count;
             i++, column = column + 1 < batch->columns ? column + 1 : 0) {
            sums[column] += *in++;
            if (kind == SCAND_SCAN || i >= count - batch->columns)
                differences |= sums[column] ^ *out++;
        }
    }
    return differences == 0;
}

/* ---- Timing ---- */

static int batch_run(const struct bench_batch *batch, scand_client *client, scand_error *err)
{
    static scand_result results[WORKLOAD_BATCH];
    for (int sent = 0, done = 0, count = (int)batch->job_count; done < count;) {
        int taken = sent < count ? scand_submit(client, batch->jobs + sent, count - sent, err) : 0;
        int reaped = taken < 0 ? taken : scand_reap(client, results, WORKLOAD_BATCH, -1, err);
        if (reaped < 0)
            return reaped;
        for (int i = 0; i < reaped; i++)
            if (results[i].error.code)
                return fail(err, results[i].error.code, "%s", results[i].error.message);
        sent += taken;
        done += reaped;
    }
    return 0;
}

static int batch_repeat(const struct bench_batch *batch, scand_client *client, uint64_t for_ns,
                        double *job_ns, scand_error *err)
{
    uint64_t start = now_ns(), spent = 0, jobs = 0;
    for (; spent < for_ns; spent = now_ns() - start, jobs += batch->job_count) {
        int status = batch_run(batch, client, err);
        if (status < 0)
            return status;
    }
    *job_ns = (double)spent / (double)jobs;
    return 0;
}

int workload_run(const struct workload *workload, const struct bench_buffers *buffers, uint32_t engine,
                 bool on_device, struct workload_result *result, scand_error *err)
{
    scand_buffer *buffer = on_device ? buffers->device : buffers->host;
    struct bench_batch batch;
    batch_describe(&batch, workload, buffers, buffer, engine);
    uint64_t at = outputs_at(buffers), out_size = batch.out_count * sizeof(uint32_t);
    result->bytes = batch.bytes_each;

    /* The warm-up may compile a kernel or pin the buffer. The output is then poisoned, so that the timed runs
     * are the ones checked. */
    int status = batch_repeat(&batch, buffers->client, WARM_UP_NS, &result->ns, err);
    memset(host_at(buffers, at), POISON, out_size);
    if (status == 0)
        status = copy_range(buffers, buffer, buffers->host, at, out_size, err);
    if (status == 0)
        status = batch_repeat(&batch, buffers->client, MEASURING_NS, &result->ns, err);
    if (status == 0)
        status = copy_range(buffers, buffers->host, buffer, at, out_size, err);
    if (status == 0 && !batch_is_right(&batch, host_at(buffers, 0), host_at(buffers, at)))
        return fail(err, SCAND_ERR_INVALID, "the result is wrong");
    return status;
}
