/* Missing values among integers, which have no NaN for a job to pass over. The input is converted to the
 * accumulator's type, as the job would convert it, and each missing value is replaced by one that changes no
 * result: NaN in a float, and otherwise the operator's identity. */
#include <math.h>
#include <stdlib.h>

#include "client/scanctl/job/computation.h"

/* ---- Positions. An identity could win a tie, so these compare doubles, and have NaN. ---- */

#define LAST_EXACT 0x1p53 /* up to here a double holds every integer, and beyond it every other one */

/* The magnitudes that are beyond that, in order. */
struct large_integers {
    uint64_t *magnitudes;
    size_t count;
};

static int compare_u64(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

static long double value_as(const struct ndarray *array, uint64_t index, uint32_t type)
{
    const struct element *element = array->layout.element;
    _Alignas(TYPE_MAX_SIZE) char value[TYPE_MAX_SIZE];
    type_convert(element->type, (const char *)array->data + index * element->size, type, value);
    return number_value(type, value);
}

/* Maps a large integer to a double by its rank among the large ones, which keeps the order. */
static double to_ordered_double(long double value, const struct large_integers *large)
{
    if (fabsl(value) <= LAST_EXACT)
        return (double)value;
    const uint64_t *found = bsearch(&(uint64_t){(uint64_t)fabsl(value)}, large->magnitudes, large->count,
                                    sizeof *found, compare_u64);
    return copysign(LAST_EXACT + 2 * (double)(found - large->magnitudes + 1), (double)value);
}

/* Stores doubles that are in the same order as the integers are in that type. */
static int convert_keeping_order(const struct ndarray *from, uint32_t type, double *to)
{
    const uint64_t count = layout_count(&from->layout);
    struct large_integers large = {calloc(count, sizeof *large.magnitudes), 0};
    if (!large.magnitudes)
        return complain(EXIT_FAILED, "out of memory for the order of the input's integers");
    for (uint64_t i = 0; i < count; i++) {
        long double magnitude = fabsl(value_as(from, i, type));
        if (magnitude > LAST_EXACT)
            large.magnitudes[large.count++] = (uint64_t)magnitude;
    }
    qsort(large.magnitudes, large.count, sizeof *large.magnitudes, compare_u64);
    for (uint64_t i = 0; i < count; i++)
        to[i] = to_ordered_double(value_as(from, i, type), &large);
    free(large.magnitudes);
    return 0;
}

/* ---- All operators ---- */

/* Gives the job a copy of its input in that type. */
static int convert_values(struct computation *c, uint32_t type)
{
    struct job_array old = c->operands[VALUES];
    const struct ndarray from = operand_array(&old);
    const struct element *element = element_of_type(type);
    c->operands[VALUES].layout.element = element;
    c->operands[VALUES].buffer = NULL;
    if (operands_allocate_sources(c) != 0)
        return EXIT_FAILED;
    char *to = scand_buffer_data(c->operands[VALUES].buffer);
    int status = 0;
    if (c->job.op->rules & OP_POSITIONS && type != c->job.acc_type) {
        status = convert_keeping_order(&from, c->job.acc_type, (double *)to);
        c->job.acc_type = type;
    } else {
        for (uint64_t i = 0, count = layout_count(&from.layout); i < count; i++)
            type_convert(from.layout.element->type, (const char *)from.data + i * from.layout.element->size,
                         type, to + i * element->size);
    }
    scand_buffer_destroy(old.buffer);
    return status;
}

static uint32_t type_for_filling(const scand_job *job)
{
    if (job->op->rules & OP_OF_TRUTH)
        return SCAND_BOOL;
    return job->op->rules & OP_POSITIONS && type_info(job->acc_type)->class < TYPE_FLOAT ? SCAND_F64
                                                                                         : job->acc_type;
}

/* The operator's identity is the result of an empty reduce. */
static int find_fill_value(const struct computation *c, uint32_t type, void *fill)
{
    scand_error err;
    scand_job nothing = {.kind = SCAND_REDUCE,
                         .op = c->job.op,
                         .engine = SCAND_ENGINE_CPU,
                         .rank = 1,
                         .in = scand_array_at(fill, type),
                         .out = scand_array_at(fill, type)};
    if (type_info(type)->class >= TYPE_FLOAT)
        type_convert(SCAND_F64, &(double){NAN}, type, fill);
    else if (scand_run(c->client, &nothing, NULL, &err) < 0)
        return complain(EXIT_FAILED, "%s", err.message);
    return 0;
}

const struct element *missing_unbounded(struct computation *c)
{
    if ((c->job.op != SCAND_MIN && c->job.op != SCAND_MAX) || !computation_chose(c, SCAND_I64))
        return NULL;
    c->unbounded = *element_of_type(SCAND_I64);
    c->unbounded.infinity = c->job.op == SCAND_MIN ? 1 : -1;
    return &c->unbounded;
}

/* The minimum of only missing values would be printed as the largest i64, which looks like a result, and is
 * one if the input has it. */
static void print_identity_as_infinity(struct computation *c)
{
    const bool *is_missing = c->input.missing_mask;
    const bool may_show = c->accumulator->infinity || (is_missing && !c->options.init && !c->options.inits);
    if (!may_show || !missing_unbounded(c))
        return;
    const int64_t *values = scand_buffer_data(c->operands[VALUES].buffer),
                  identity = c->unbounded.infinity > 0 ? INT64_MAX : INT64_MIN;
    for (uint64_t i = 0, count = layout_count(&c->input.layout); i < count; i++)
        if (values[i] == identity && !(is_missing && is_missing[i]))
            return;
    for (enum role role = SCANNED; role <= TOTALS; role++)
        if (c->operands[role].layout.element)
            c->operands[role].layout.element = &c->unbounded;
    c->result = &c->unbounded;
}

int missing_fill(struct computation *c)
{
    print_identity_as_infinity(c);
    if (!c->input.missing_mask)
        return 0;
    _Alignas(TYPE_MAX_SIZE) char fill[TYPE_MAX_SIZE] = {0};
    const uint32_t type = type_for_filling(&c->job), size = type_info(type)->size;
    if (find_fill_value(c, type, fill) != 0 ||
        (type != c->operands[VALUES].layout.element->type && convert_values(c, type) != 0))
        return EXIT_FAILED;
    char *value = scand_buffer_data(c->operands[VALUES].buffer);
    for (uint64_t i = 0, count = layout_count(&c->input.layout); i < count; i++, value += size)
        if (c->input.missing_mask[i])
            memcpy(value, fill, size);
    return 0;
}
