#include "tests/support/reference.h"

#include <math.h>

#define NO_POSITION UINT64_MAX

const char *const reference_op_names[] = {"sum", "prod", "min",   "max",    "and",    "or",        "xor",
                                          "any", "all",  "count", "argmin", "argmax", "logsumexp", "mean"};

static bool finds_position(enum reference_op op)
{
    return op == REF_ARGMIN || op == REF_ARGMAX;
}

bool reference_takes_init(enum reference_op op)
{
    return !finds_position(op) && op != REF_MEAN;
}

/* ---- Types ---- */

static uint32_t default_out(const struct reference_job *job)
{
    if (job->op == REF_ANY || job->op == REF_ALL)
        return SCAND_BOOL;
    if (job->op == REF_COUNT || finds_position(job->op))
        return SCAND_I64;
    return (job->op == REF_LOGSUMEXP || job->op == REF_MEAN) && value_type_is_integer(job->in) ? SCAND_F64
                                                                                               : job->in;
}

static bool is_short_float(uint32_t type)
{
    return type == SCAND_F16 || type == SCAND_BF16;
}

static uint32_t default_acc(const struct reference_job *job)
{
    if (job->op == REF_ANY || job->op == REF_ALL)
        return SCAND_BOOL;
    if (finds_position(job->op))
        return job->in;
    if (job->op == REF_COUNT && !value_type_is_integer(job->out))
        return value_type_is_complex(job->out) ? SCAND_C128 : SCAND_F64;
    if (job->op == REF_MEAN)
        return value_type_is_complex(job->in) ? SCAND_C128 : SCAND_F64;
    bool widens = job->op == REF_SUM || job->op == REF_PROD || job->op == REF_LOGSUMEXP;
    bool converts_last = value_types[job->in].class == VALUE_FLOAT && job->out != SCAND_BOOL;
    if (!widens || (value_type_is_integer(job->out) && !converts_last))
        return job->out;
    if (is_short_float(job->in) && is_short_float(job->out))
        return SCAND_F32;
    return value_type_is_complex(job->out) ? SCAND_C128 : SCAND_F64;
}

static bool accumulates_in(enum reference_op op, uint32_t type)
{
    switch (op) {
    case REF_SUM:
    case REF_PROD:
    case REF_COUNT:
        return true;
    case REF_AND:
    case REF_OR:
    case REF_XOR:
        return value_type_is_integer(type);
    case REF_ANY:
    case REF_ALL:
        return type == SCAND_BOOL;
    case REF_LOGSUMEXP:
        return value_types[type].class == VALUE_FLOAT;
    case REF_MEAN:
        return !value_type_is_integer(type);
    default:
        return !value_type_is_complex(type);
    }
}

bool reference_resolve(struct reference_job *job)
{
    if (!job->out)
        job->out = default_out(job);
    if (!job->acc || job->op == REF_ANY || job->op == REF_ALL) /* these two take bool, whatever is asked */
        job->acc = default_acc(job);
    return accumulates_in(job->op, job->acc) && (job->op == REF_COUNT || value_converts(job->in, job->acc)) &&
           value_converts(job->acc, job->out);
}

/* ---- Operators ---- */

static struct value identity(const struct reference_job *job)
{
    switch (job->op) {
    case REF_PROD:
    case REF_ALL:
        return value_of_real(1, job->acc);
    case REF_AND:
        return value_of_bits(UINT64_MAX, job->acc);
    case REF_MIN:
        return value_of_real(INFINITY, job->acc);
    case REF_MAX:
    case REF_LOGSUMEXP:
        return value_of_real(job->acc == SCAND_BOOL ? 0 : -INFINITY, job->acc);
    default:
        return value_of_real(0, job->acc);
    }
}

static uint64_t combine_bits(enum reference_op op, uint64_t a, uint64_t b)
{
    switch (op) {
    case REF_PROD:
        return a * b;
    case REF_AND:
    case REF_ALL:
        return a & b;
    case REF_OR:
    case REF_ANY:
        return a | b;
    case REF_XOR:
        return a ^ b;
    default:
        return a + b;
    }
}

static struct value extreme(enum reference_op op, struct value a, struct value b)
{
    if (isnan(a.re) || isnan(b.re))
        return isnan(a.re) ? a : b;
    bool a_is_less = a.re < b.re || (a.re == b.re && signbit(a.re));
    return a_is_less == (op == REF_MIN) ? a : b;
}

static long double log_of_sum(long double a, long double b)
{
    if (isnan(a) || isnan(b))
        return NAN;
    long double high = a > b ? a : b, low = a > b ? b : a;
    return isinf(high) || isinf(low) ? high : high + log1p(exp((double)(low - high)));
}

static struct value combine(enum reference_op op, struct value a, struct value b)
{
    if (op == REF_MIN || op == REF_MAX)
        return extreme(op, a, b);
    if (value_type_is_integer(a.type))
        return value_of_bits(combine_bits(op, value_bits(a), value_bits(b)), a.type);
    if (op == REF_LOGSUMEXP)
        return (struct value){a.type, log_of_sum(a.re, b.re), 0};
    if (op != REF_PROD)
        return (struct value){a.type, a.re + b.re, a.im + b.im};
    if (!value_type_is_complex(a.type))
        return (struct value){a.type, a.re * b.re, 0};
    return (struct value){a.type, a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

static bool takes_the_lead(const struct reference *fold, long double x, uint64_t position)
{
    long double leader = fold->value.re;
    if (!fold->has_value)
        return true;
    if (x == leader || (isnan(x) && isnan(leader)))
        return position < fold->position;
    return isnan(x) || (fold->job.op == REF_ARGMIN ? x < leader : x > leader);
}

/* ---- Folding ---- */

static void add_term(struct reference *fold, struct value term)
{
    fold->value = fold->has_value ? combine(fold->job.op, fold->value, term) : term;
    fold->has_value = true;
    fold->terms++;

    long double size = (isfinite(term.re) ? fabsl(term.re) : 0) + (isfinite(term.im) ? fabsl(term.im) : 0);
    if (fold->job.op != REF_LOGSUMEXP)
        fold->magnitude += size;
    else if (size > fold->magnitude)
        fold->magnitude = size;
}

/* For min and max an integer saturates, as a float does. */
static struct value accumulator_of(const struct reference_job *job, struct value x)
{
    bool saturates = (job->op == REF_MIN || job->op == REF_MAX) && value_type_is_integer(x.type);
    return saturates ? value_of_real(x.re, job->acc) : value_convert(x, job->acc);
}

void reference_add_init(struct reference *fold, struct value init)
{
    add_term(fold, accumulator_of(&fold->job, init));
}

INLINES_ALL void reference_add(struct reference *fold, const void *element, uint64_t position)
{
    const struct reference_job *job = &fold->job;
    struct value x = value_read(element, job->in);
    bool skipped = job->skip_nan && (isnan(x.re) || isnan(x.im));
    x = accumulator_of(job, job->op == REF_COUNT ? value_convert(x, SCAND_BOOL) : x);

    if (skipped && job->op == REF_MEAN)
        return;
    if (!finds_position(job->op)) {
        add_term(fold, skipped ? identity(job) : x);
    } else if (!skipped && takes_the_lead(fold, x.re, position)) {
        fold->has_value = true;
        fold->value = x;
        fold->position = position;
    }
}

/* Of terms whose sum is `by` more than the fold's. The division rounds to f64. */
static struct value mean_of(const struct reference *fold, long double by)
{
    uint32_t type = value_type_is_complex(fold->job.acc) ? SCAND_C128 : SCAND_F64;
    struct value sum = fold->value;
    double re = (double)(by != 0 ? sum.re + by : sum.re), im = (double)(by != 0 ? sum.im + by : sum.im);
    struct value mean = {type, re / (double)fold->terms, type == SCAND_C128 ? im / (double)fold->terms : 0};
    return value_convert(value_convert(mean, fold->job.acc), fold->job.out);
}

struct value reference_result(const struct reference *fold)
{
    if (finds_position(fold->job.op))
        return value_of_bits(fold->has_value ? fold->position : NO_POSITION, fold->job.out);
    if (fold->job.op == REF_MEAN)
        return mean_of(fold, 0);
    struct value value = fold->has_value ? fold->value : identity(&fold->job);
    if (fold->job.op == REF_PROD) /* which may have left the accumulator's range */
        value = value_convert(value, fold->job.acc);
    return value_convert(value, fold->job.out);
}

/* ---- Judging ---- */

/* Each of the n - 1 combines, in whatever order, rounds a partial result by at most 2^-digits of its size,
 * and neither operator enlarges an error in its operands. A partial sum is at most the sum of the sizes; a
 * partial logsumexp, at most the greatest plus log n. The 4 is for exp and log1p, ours and the engine's, and
 * the 2 for errors upon errors. */
static long double rounding_bound(const struct reference *fold)
{
    long double partial =
        fold->magnitude + (fold->job.op == REF_LOGSUMEXP ? log((double)fold->terms) + 4 : 0);
    int digits = value_types[fold->job.op == REF_MEAN ? SCAND_F64 : fold->job.acc].digits;
    return 2 * (long double)(fold->terms - 1) * partial / (long double)(1ULL << digits);
}

static bool is_between(long double x, long double low, long double high)
{
    return isnan(low) ? isnan(x) : low <= x && x <= high;
}

INLINES_ALL bool reference_accepts(const struct reference *fold, const void *bytes, bool rounds)
{
    if (value_is_at(reference_result(fold), bytes))
        return true;
    /* In a complex product, even an exact one, the order of the factors decides the signs of zeros. */
    bool zeros_vary = fold->zeros_vary || (fold->job.op == REF_PROD && value_type_is_complex(fold->job.acc));
    if (!(rounds || zeros_vary) || !fold->has_value)
        return false;

    /* Converting keeps the order, so the output lies between the converted ends. */
    long double bound = rounds ? rounding_bound(fold) : 0;
    struct value x = rounds ? fold->value : value_convert(fold->value, fold->job.acc),
                 found = value_read(bytes, fold->job.out);
    struct value low = value_convert((struct value){x.type, x.re - bound, x.im - bound}, fold->job.out);
    struct value high = value_convert((struct value){x.type, x.re + bound, x.im + bound}, fold->job.out);
    if (fold->job.op == REF_MEAN)
        low = mean_of(fold, -bound), high = mean_of(fold, bound);
    return is_between(found.re, low.re, high.re) && is_between(found.im, low.im, high.im);
}
