/* Draws a trial's values, so that the right answer is sharp and keeps changing along the array. */
#include <math.h>

#include "common/util.h"
#include "tests/e2e/property.h"
#include "tests/support/test.h"

/* What the values of one trial have in common. */
struct source {
    const struct trial *trial;
    long double level;  /* a ramp's slope, the value between sparse ones, or the middle of rounding ones */
    uint64_t magnitude; /* of exact terms */
    uint64_t budget;    /* how many more exact terms may be other than 0, or factors other than units */
    uint64_t rarity;    /* one value in so many is out of the ordinary */
};

static bool one_in(uint64_t n)
{
    return test_random_below(n) == 0;
}

static long double uniform(void)
{
    return (long double)(int64_t)test_random() * 0x1p-63L;
}

static long double with_any_sign(long double x, uint32_t type)
{
    return value_types[type].class != VALUE_UNSIGNED && one_in(2) ? -x : x;
}

static struct value make(long double re, long double im, uint32_t type)
{
    return value_convert((struct value){SCAND_C128, re, value_type_is_complex(type) ? im : 0}, type);
}

static bool spends_budget(struct source *source)
{
    if (source->budget == 0 || !one_in(source->rarity))
        return false;
    source->budget--;
    return true;
}

static struct value draw_bits(uint32_t type)
{
    uint64_t bytes[2] = {test_random(), test_random()};
    return value_read(bytes, type);
}

static struct value draw_exact_term(struct source *source, uint32_t type)
{
    if (!spends_budget(source))
        return make(0, 0, type);
    long double re = with_any_sign(test_random_below(source->magnitude + 1), type);
    return make(re, with_any_sign(test_random_below(source->magnitude + 1), type), type);
}

static struct value draw_exact_factor(struct source *source, uint32_t type)
{
    static const long double sizes[] = {2, 3, 0.5};
    if (!spends_budget(source)) {
        long double unit = with_any_sign(1, type);
        return value_type_is_complex(type) && one_in(2) ? make(0, unit, type) : make(unit, 0, type);
    }
    long double size = sizes[test_random_below(value_type_is_integer(type) ? 2 : 3)];
    return make(size, size == 3 ? 0 : with_any_sign(size, type), type);
}

/* A bit of difference from the level, which and, or, any and all take a long time to run out of. */
static struct value draw_sparse(const struct source *source, uint32_t type)
{
    uint64_t bits = (uint64_t)(int64_t)source->level;
    if (one_in(source->rarity))
        bits =
            one_in(4) ? !bits : bits ^ (uint64_t)1 << test_random_below((uint64_t)value_types[type].digits);
    return value_of_bits(bits, type);
}

static struct value draw_value(struct source *source, uint64_t index, uint32_t type)
{
    switch (source->trial->data) {
    case DATA_BITS:
        return draw_bits(type);
    case DATA_TIES:
        return make(with_any_sign(test_random_below(source->magnitude + 1), type), one_in(4), type);
    case DATA_RAMP:
        return make(source->level * ((long double)index + 8 * uniform()) +
                        (source->level < 0 ? -source->level * (long double)source->trial->count : 0),
                    0, type);
    case DATA_SPARSE:
        return draw_sparse(source, type);
    case DATA_ODD:
        return value_of_bits((value_type_is_integer(type) ? test_random() : test_random_below(100)) | 1,
                             type);
    case DATA_EXACT_TERMS:
        return draw_exact_term(source, type);
    case DATA_EXACT_FACTORS:
        return draw_exact_factor(source, type);
    default: {
        long double re = source->level + 8 * uniform();
        return make(re, 8 * uniform(), type);
    }
    }
}

static struct source source_draw(const struct trial *trial)
{
    static const long double middles[] = {0, 0, 8, 900, -900}; /* exp(900) overflows f64 */
    const int in_digits = value_types[trial->job.in].digits, digits = value_types[trial->job.acc].digits;
    const uint64_t count = trial->count + 1;
    struct source source = {trial, .magnitude = test_random_below(4),
                            .rarity = 1 + (count >> test_random_below(6))};

    if (trial->data == DATA_RAMP) {
        source.level = with_any_sign(ldexpl(1, in_digits) / count, SCAND_F64);
    } else if (trial->data == DATA_SPARSE) {
        source.level = (int)test_random_below(3) - 1;
    } else if (trial->data == DATA_ROUNDING) {
        source.level = middles[test_random_below(digits > 24 ? COUNT_OF(middles) : 3)];
    } else if (trial->data == DATA_EXACT_TERMS) {
        /* Integers whose sizes add up to at most 2^digits, half of that being left for init. */
        uint64_t half = (uint64_t)1 << (digits - 1);
        source.magnitude = (uint64_t)1 << test_random_below((uint64_t)in_digits);
        while (source.magnitude > 1 && source.magnitude > half / count)
            source.magnitude /= 2;
        source.budget = half / source.magnitude;
        source.rarity = divide_up(count, source.budget);
    } else if (trial->data == DATA_EXACT_FACTORS) {
        /* None takes up more than 2 bits, of the significand or of the range. One more is left for init. */
        source.budget = (uint64_t)digits / 2 - 1;
        source.rarity = divide_up(count, source.budget);
    }
    return source;
}

static enum data draw_data(const struct reference_job *job)
{
    bool is_arithmetic = job->op == REF_SUM || job->op == REF_PROD || job->op == REF_LOGSUMEXP;
    if (value_type_is_integer(job->acc) || !is_arithmetic) {
        static const enum data best[REF_OP_LIMIT] = {
            [REF_SUM] = DATA_BITS,   [REF_PROD] = DATA_ODD,    [REF_MIN] = DATA_RAMP,
            [REF_MAX] = DATA_RAMP,   [REF_AND] = DATA_SPARSE,  [REF_OR] = DATA_SPARSE,
            [REF_XOR] = DATA_BITS,   [REF_ANY] = DATA_SPARSE,  [REF_ALL] = DATA_SPARSE,
            [REF_COUNT] = DATA_TIES, [REF_ARGMIN] = DATA_RAMP, [REF_ARGMAX] = DATA_RAMP};
        return one_in(2) ? best[job->op] : (enum data)test_random_below(DATA_ODD + 1);
    }
    if (job->op == REF_PROD)
        return DATA_EXACT_FACTORS;
    return job->op == REF_LOGSUMEXP || (job->out != SCAND_BOOL && one_in(3)) ? DATA_ROUNDING
                                                                             : DATA_EXACT_TERMS;
}

void trial_choose_data(struct trial *trial)
{
    const struct reference_job *job = &trial->job;
    const int digits = value_types[job->acc].digits;
    bool counts_in_floats = job->op == REF_COUNT && !value_type_is_integer(job->acc);
    trial->data = draw_data(job);
    if (trial->data == DATA_ROUNDING)
        trial->count = min_u64(trial->count, (uint64_t)4 << (digits / 2));
    if (counts_in_floats)
        trial->count = min_u64(trial->count, (uint64_t)1 << (digits - 1));

    uint32_t type = SCAND_BOOL + (uint32_t)test_random_below(SCAND_C128);
    trial->names_init_type = value_converts(type, job->acc) && one_in(2);
    type = trial->names_init_type ? type : job->acc;
    struct source source = source_draw(trial);
    source.rarity = 1;
    trial->init = counts_in_floats ? make(test_random_below(100), 0, type)
                                   : draw_value(&source, test_random_below(trial->count + 1), type);
}

/* False if this trial could not be judged with one. Infinities, NaN and zeros act alike in any order, but not
 * in complex products; limits would overflow. An integer's infinities are its limits. */
static bool draw_special(const struct trial *trial, struct value *special)
{
    static const long double values[] = {NAN, -0.0L, 0, INFINITY, -INFINITY, -NAN};
    const uint32_t type = trial->job.in;
    const struct value_type *info = &value_types[type];
    bool never_rounds = trial->data < DATA_EXACT_TERMS;
    bool is_complex_product = trial->job.op == REF_PROD && value_type_is_complex(trial->job.acc);

    long double x = values[test_random_below(is_complex_product ? 3 : COUNT_OF(values))];
    if (never_rounds && !value_type_is_integer(type) && one_in(4))
        x = with_any_sign(one_in(2) ? ldexpl(1 - ldexpl(1, -info->digits), info->max_exponent)
                                    : ldexpl(1, 3 - info->max_exponent - info->digits),
                          type);
    *special = one_in(2) ? make(x, 0, type) : make(value_type_is_complex(type) ? 0 : x, x, type);
    return never_rounds || !value_type_is_integer(type);
}

/* Often one of the ends. */
static uint64_t draw_index(uint64_t count)
{
    return one_in(4) ? (count - 1) * test_random_below(2) : test_random_below(count);
}

void trial_write_input(const struct trial *trial, uint8_t *image)
{
    const uint32_t type = trial->job.in;
    struct source source = source_draw(trial);
    uint64_t nan_rarity = trial->job.skip_nan && !value_type_is_integer(type) ? 1 << test_random_below(8) : 0;
    for (uint64_t i = 0; i < trial->count; i++) {
        uint8_t *element = image + view_offset(&trial->in, i);
        value_write(nan_rarity && one_in(nan_rarity) ? make(NAN, 0, type) : draw_value(&source, i, type),
                    element);
        if (type == SCAND_BOOL && *element)
            *element = (uint8_t)(1 + test_random_below(255));
    }

    struct value special;
    for (uint64_t left = trial->count && one_in(3) ? 1 + test_random_below(4) : 0; left > 0; left--)
        if (draw_special(trial, &special))
            value_write(special, image + view_offset(&trial->in, draw_index(trial->count)));
}
