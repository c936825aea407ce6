/* Sums and products wrap in a type that the user named. But i64 is only our default for integers in text, so
 * there a result that does not fit is an error.
 *
 * If the input is large enough for that, the job runs again in f64. A result that has wrapped is off by a
 * multiple of 2^64, which is far more than the estimate's rounding. So only what is written counts, whatever
 * the axis, the segments and the direction, and a sum may pass out of range on its way.
 *
 * Likewise f64 is only our default for a table with a fraction in it. A column of integers beside that must
 * stay exact. */
#include <math.h>

#include "client/scanctl/job/computation.h"
#include "common/job/view.h"

static int64_t init_of(const struct computation *c)
{
    int64_t init;
    memcpy(&init, c->init, sizeof init);
    return init;
}

/* ---- Columns of integers among floats ---- */

static bool may_round_integers(const struct computation *c)
{
    const scand_op *op = c->job.op;
    return computation_chose(c, SCAND_F64) && c->job.rank == 2 && c->job.axis == 0 &&
           (op == SCAND_SUM || op == SCAND_PROD || op == SCAND_MIN || op == SCAND_MAX ||
            op->rules & OP_POSITIONS);
}

/* Refuses such a column if a magnitude in it is too large for a double to be exact, or with `adds` their sum.
 */
static int check_columns(const struct computation *c, enum role role, bool adds)
{
    const struct table *table = &c->input.table;
    const struct ndarray array = operand_array(&c->operands[role]);
    const uint64_t count = array.data ? layout_count(&array.layout) : 0;
    const double *values = array.data;
    for (uint64_t column = 0; count && column < table->column_count; column++) {
        const struct table_column *known = &table->columns[column];
        if (!known->place || !notation_is_whole(known->evidence, known->decimal))
            continue;
        double bound = 0;
        for (uint64_t i = known->place - 1; i < count; i += table->values_per_row)
            bound = isfinite(values[i]) ? fmax(bound, fabs(values[i]) + (adds ? bound : 0)) : bound;
        if (bound >= 0x1p53)
            return complain(EXIT_FAILED,
                            "%s: the integers of column %" PRIu64
                            " are too large to stay exact beside the fractions of "
                            "%s give --type f64, which rounds to 16 digits",
                            c->input.name, column + 1,
                            c->is_widened ? "--inits;" : "another; choose them apart with --column, or");
    }
    return 0;
}

/* ---- Tables of integers ---- */

static uint64_t bound_of(const struct job_array *operand)
{
    const struct ndarray array = operand_array(operand);
    uint64_t bound = 0;
    for (uint64_t i = 0, count = array.data ? layout_count(&array.layout) : 0; i < count; i++)
        bound |= magnitude(((const int64_t *)array.data)[i]);
    return bound;
}

int overflow_predict(struct computation *c)
{
    if (c->is_widened || may_round_integers(c))
        return check_columns(c, VALUES, c->job.op == SCAND_SUM);
    if (!computation_chose(c, SCAND_I64) || (c->job.op != SCAND_SUM && c->job.op != SCAND_PROD))
        return 0;
    const uint64_t bound =
        magnitude(init_of(c)) | bound_of(&c->operands[VALUES]) | bound_of(&c->operands[INITS]);
    c->may_overflow = bound > (c->job.op == SCAND_SUM ? INT64_MAX / (layout_count(&c->input.layout) + 1) : 1);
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
    if (may_round_integers(c) && !(c->job.op->rules & OP_POSITIONS))
        return check_columns(c, SCANNED, false) != 0 ? EXIT_FAILED : check_columns(c, TOTALS, false);
    if (!c->may_overflow)
        return 0;
    scand_error err;
    const double init = (double)init_of(c);
    scand_job job = c->job;
    job.acc_type = SCAND_F64;
    job.flags &= ~(uint32_t)SCAND_EXACT;
    job.init = job.init ? &init : NULL;
    if (redirect(c, &job.out, &err) < 0 || redirect(c, &job.totals, &err) < 0 ||
        scand_run(c->client, &job, NULL, &err) < 0)
        return file_failed(c->input.name, &err);
    if (compare(c, &c->operands[job.kind == SCAND_SCAN ? SCANNED : TOTALS], job.out.buffer) != 0)
        return EXIT_FAILED;
    return job.totals.buffer ? compare(c, &c->operands[TOTALS], job.totals.buffer) : 0;
}
