/* Sums and products wrap in a type that the user named. But i64 is only our default for integers in text, so
 * there a result that does not fit is an error.
 *
 * If the input is large enough for that, the job runs again in f64. A result that has wrapped is off by a
 * multiple of 2^64, which is far more than the estimate's rounding. So only what is written counts, whatever
 * the axis, the segments and the direction, and a sum may pass out of range on its way. */
#include <math.h>

#include "client/scanctl/job/computation.h"

static uint64_t magnitude(int64_t value)
{
    return value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
}

static int64_t init_of(const struct computation *c)
{
    int64_t init;
    memcpy(&init, c->init, sizeof init);
    return init;
}

int overflow_predict(struct computation *c)
{
    if (!computation_chose_i64(c) || (c->job.op != SCAND_SUM && c->job.op != SCAND_PROD))
        return 0;
    const int64_t *values = scand_buffer_data(c->operands[VALUES].buffer);
    uint64_t count = layout_count(&c->input.layout), bound = magnitude(init_of(c));
    for (uint64_t i = 0; i < count; i++)
        bound |= magnitude(values[i]);
    c->may_overflow = bound > (c->job.op == SCAND_SUM ? INT64_MAX / (count + 1) : 1);
    return 0;
}

static int refuse(const struct computation *c, double estimate)
{
    const char *what = c->job.op == SCAND_SUM ? "sum" : "product";
    if (isinf(estimate))
        return complain(EXIT_FAILED, "%s: a %s does not fit i64, nor any other --type", c->input.name, what);
    return complain(EXIT_FAILED,
                    "%s: a %s of about %.3g does not fit i64; give --type f64, which rounds to 16 digits",
                    c->input.name, what, estimate);
}

static int compare(const struct computation *c, const struct job_array *results, scand_buffer *estimates)
{
    const int64_t *exact = scand_buffer_data(results->buffer);
    const double *estimate = scand_buffer_data(estimates);
    for (uint64_t i = 0, count = layout_count(&results->layout); i < count; i++)
        if (fabs(estimate[i] - (double)exact[i]) >= 0x1p63)
            return refuse(c, estimate[i]);
    return 0;
}

/* Both types have eight bytes, so an array keeps its strides. */
static int redirect(const struct computation *c, scand_array *array, scand_error *err)
{
    if (!array->buffer)
        return 0;
    array->type = SCAND_F64;
    return scand_buffer_create(c->client, SCAND_HOST, scand_buffer_size(array->buffer), &array->buffer, err);
}

int overflow_check(struct computation *c)
{
    if (!c->may_overflow)
        return 0;
    scand_error err;
    const double init = (double)init_of(c);
    scand_job job = c->job;
    job.acc_type = SCAND_F64;
    job.init = job.init ? &init : NULL;
    if (redirect(c, &job.out, &err) < 0 || redirect(c, &job.totals, &err) < 0 ||
        scand_run(c->client, &job, NULL, &err) < 0)
        return file_failed(c->input.name, &err);
    if (compare(c, &c->operands[job.kind == SCAND_SCAN ? SCANNED : TOTALS], job.out.buffer) != 0)
        return EXIT_FAILED;
    return job.totals.buffer ? compare(c, &c->operands[TOTALS], job.totals.buffer) : 0;
}
