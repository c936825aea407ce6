/* Draws a trial's values, so that the right answer is sharp and keeps changing along the array. */
#include <math.h>
#include <string.h>

#include "common/util.h"
#include "tests/e2e/property.h"

/* What the values of one trial have in common. */
struct source {
    const struct trial *trial;
    long double level;  /* a ramp's slope, the value between sparse ones, or the middle of rounding ones */
    uint64_t magnitude; /* of exact terms */
    uint64_t
        budget; /* how many more exact terms of a line may be other than 0, or factors other than units */
    uint64_t rarity;       /* one value in so many is out of the ordinary */
    int exponent, heading; /* of the product of far factors so far, and where it is going */
};

/* ---- Values ---- */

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

/* Powers of two, whose product goes back and forth across the range of f64. */
static struct value draw_far_factor(struct source *source, uint32_t type)
{
    enum { TURN = 800 };
    const struct reference_job *job = &source->trial->job;
    int most = (int)min_u64((uint64_t)value_types[job->in].max_exponent,
                            (uint64_t)value_types[job->acc].max_exponent) -
               2;
    if (source->exponent * source->heading > TURN)
        source->heading = -source->heading;
    int exponent = spends_budget(source) ? source->heading * (int)test_random_below((uint64_t)most + 1) : 0;
    source->exponent += exponent;
    return make(with_any_sign(ldexpl(1, exponent), type), 0, type);
}

/* In f64, a spike and the one that cancels it make a sum's last bits show in a narrower output too. */
static struct value draw_plateau(const struct source *source, uint64_t index, uint32_t type)
{
    bool has_spikes = source->magnitude % 2 && value_types[source->trial->job.acc].digits > 24 &&
                      value_types[type].max_exponent > 40;
    if (has_spikes && (index % 61 == 3 || index % 61 == 58))
        return make(index % 61 == 3 ? 0x1p38L : -0x1p38L, 0, type);
    if (one_in(2))
        return make(0, 0, type);
    long double re = source->level + uniform();
    return make(re, uniform(), type);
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
                        (source->level < 0 ? -source->level * (long double)source->trial->length : 0),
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
    case DATA_FAR_FACTORS:
        return draw_far_factor(source, type);
    case DATA_PLATEAUS:
        return draw_plateau(source, index, type);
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
    const uint64_t count = trial->length + 1;
    const uint64_t usual_segment =
        trial->lines * trial->length / max_u64(1, max_u64(trial->lines, trial->segments));
    struct source source = {trial, .magnitude = test_random_below(4),
                            .rarity = 1 + (usual_segment >> test_random_below(6))};

    if (trial->data == DATA_RAMP) {
        source.level = with_any_sign(ldexpl(1, in_digits) / count, SCAND_F64);
    } else if (trial->data == DATA_SPARSE) {
        source.level = (int)test_random_below(3) - 1;
    } else if (trial->data == DATA_FAR_FACTORS) {
        source.budget = UINT64_MAX;
        source.rarity = (uint64_t)1 << test_random_below(7);
        source.heading = one_in(2) ? 1 : -1;
    } else if (trial->data == DATA_PLATEAUS) {
        source.level = digits > 11 ? (int)test_random_below(3) - 1 : 0;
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
    bool is_arithmetic =
        job->op == REF_SUM || job->op == REF_PROD || job->op == REF_LOGSUMEXP || job->op == REF_MEAN;
    if (value_type_is_integer(job->acc) || !is_arithmetic) {
        static const enum data best[REF_OP_LIMIT] = {
            [REF_SUM] = DATA_BITS,   [REF_PROD] = DATA_ODD,    [REF_MIN] = DATA_RAMP,
            [REF_MAX] = DATA_RAMP,   [REF_AND] = DATA_SPARSE,  [REF_OR] = DATA_SPARSE,
            [REF_XOR] = DATA_BITS,   [REF_ANY] = DATA_SPARSE,  [REF_ALL] = DATA_SPARSE,
            [REF_COUNT] = DATA_TIES, [REF_ARGMIN] = DATA_RAMP, [REF_ARGMAX] = DATA_RAMP};
        return one_in(2) ? best[job->op] : (enum data)test_random_below(DATA_ODD + 1);
    }
    if (job->op == REF_PROD)
        return !value_type_is_integer(job->in) && one_in(2) ? DATA_FAR_FACTORS : DATA_EXACT_FACTORS;
    if (job->op == REF_LOGSUMEXP)
        return DATA_ROUNDING;
    return job->out == SCAND_BOOL || one_in(2) ? DATA_EXACT_TERMS : one_in(3) ? DATA_ROUNDING : DATA_PLATEAUS;
}

static bool counts_in_floats(const struct reference_job *job)
{
    return job->op == REF_COUNT && !value_type_is_integer(job->acc);
}

uint64_t trial_choose_data(struct trial *trial)
{
    const int digits = value_types[trial->job.acc].digits;
    trial->data = draw_data(&trial->job);
    /* See draw_init. */
    if (trial->data == DATA_FAR_FACTORS && trial->mix.inits_type && trial->mix.inits_type != trial->job.acc)
        trial->data = DATA_EXACT_FACTORS;
    if (trial->data >= DATA_ROUNDING)
        return (uint64_t)4 << (digits / 2);
    return counts_in_floats(&trial->job) ? (uint64_t)1 << (digits - 1) : UINT64_MAX;
}

static struct value draw_start(struct source source, uint32_t type)
{
    source.rarity = 1;
    return counts_in_floats(&source.trial->job)
               ? make(test_random_below(100), 0, type)
               : draw_value(&source, test_random_below(source.trial->length + 1), type);
}

static void draw_init(struct trial *trial)
{
    const struct reference_job *job = &trial->job;
    uint32_t type = SCAND_BOOL + (uint32_t)test_random_below(SCAND_C128);
    /* A far factor would be infinite in a narrow type, which in a complex product has no one answer. */
    bool is_converted = value_converts(type, job->acc) && trial->data != DATA_FAR_FACTORS && one_in(2);
    trial->init_type = type = is_converted ? type : job->acc;
    trial->names_init_type = is_converted || (job->acc != trial->mix.job.acc && job->acc != job->out);
    value_write(draw_start(source_draw(trial), type), trial->init);
}

static void write_inits(const struct trial *trial, uint8_t *image)
{
    const struct view *inits = &trial->views[INITS];
    struct source source = source_draw(trial);
    for (uint64_t number = 0; number < trial->lines; number++) {
        struct line line = trial_line(trial, INITS, number);
        for (uint64_t i = 0; i < inits->length; i++)
            value_write(draw_start(source, inits->type), image + line_at(line, i));
    }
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

INLINES_ALL static void write_line(struct source source, uint64_t nan_rarity, struct line line,
                                   uint8_t *image)
{
    const uint32_t type = source.trial->job.in;
    for (uint64_t i = 0; i < source.trial->length; i++) {
        uint8_t *element = image + line_at(line, i);
        value_write(nan_rarity && one_in(nan_rarity) ? make(NAN, 0, type) : draw_value(&source, i, type),
                    element);
        if (type == SCAND_BOOL && *element)
            *element = (uint8_t)(1 + test_random_below(255));
    }
}

static void write_input(const struct trial *trial, uint8_t *image)
{
    struct source source = source_draw(trial);
    bool has_nans = trial->job.skip_nan && !value_type_is_integer(trial->job.in);
    uint64_t nan_rarity = has_nans ? 1 << test_random_below(8) : 0;
    for (uint64_t i = 0; i < trial->lines; i++)
        write_line(source, nan_rarity, trial_line(trial, IN, i), image);
    if (trial->lines * trial->length == 0 || !one_in(3))
        return;

    struct value special;
    for (uint64_t left = 1 + test_random_below(4 + (trial->lines + trial->segments) / 8); left > 0; left--) {
        struct line line = trial_line(trial, IN, draw_index(trial->lines));
        if (draw_special(trial, &special))
            value_write(special, image + line_at(line, draw_index(trial->length)));
    }
}

/* ---- Offsets and marks ---- */

static void write_offsets(const struct trial *trial, uint8_t *image)
{
    struct line line = trial_line(trial, MARKS, 0);
    for (uint64_t i = 0; i <= trial->segments; i++)
        memcpy(image + line_at(line, i), &trial->bounds[i], trial->views[MARKS].size);
}

static void write_groups(const struct trial *trial, uint8_t *image)
{
    struct line line = trial_line(trial, MARKS, 0);
    for (uint64_t i = 0; i < trial->length; i++)
        memcpy(image + line_at(line, i), &(uint64_t){trial->keys[i]}, trial->views[MARKS].size);
}

static void flip_a_bit(uint8_t *mark, const struct view *marks)
{
    /* The top bit of a part is a float's sign. */
    uint64_t part_bits = 8 * (uint64_t)marks->alignment;
    uint64_t bit = test_random_below(8 * (uint64_t)marks->size) | (one_in(4) ? part_bits - 1 : 0);
    mark[bit / 8] ^= (uint8_t)(1 << bit % 8);
}

static void write_zero(uint8_t *mark, const struct view *marks)
{
    memset(mark, 0, marks->size);
    for (unsigned end = marks->alignment; !value_type_is_integer(marks->type) && end <= marks->size;
         end += marks->alignment)
        mark[end - 1] = test_random() & 0x80;
}

/* A head that starts a segment may have just one bit, which for an integer may be a float's sign. */
static void draw_head(uint8_t *head, const struct view *marks, bool starts)
{
    write_zero(head, marks);
    if (starts && one_in(4))
        value_write(make(value_type_is_integer(marks->type) ? 1 : NAN, 0, marks->type), head);
    while (starts && value_convert(value_read(head, marks->type), SCAND_BOOL).re == 0)
        flip_a_bit(head, marks);
}

/* Adjacent keys may differ in just one bit, and so be equal as numbers; and a run may be of NaNs. */
static void change_key(uint8_t *key, const struct view *marks)
{
    uint8_t old[16];
    memcpy(old, key, marks->size);
    if (one_in(4))
        write_zero(key, marks);
    else if (one_in(4))
        value_write(make(NAN, 0, marks->type), key);
    else if (one_in(4))
        test_random_bytes(key, marks->size);
    if (memcmp(old, key, marks->size) == 0)
        flip_a_bit(key, marks);
}

/* A line's first mark may say that it starts a segment or not. */
static void write_marks(const struct trial *trial, uint8_t *image)
{
    const struct view *marks = &trial->views[MARKS];
    const uint64_t *bound = trial->bounds + one_in(2);
    uint8_t mark[16] = {0};
    for (uint64_t number = 0; number < trial_bounded_lines(trial); number++) {
        struct line line = trial_line(trial, MARKS, number);
        for (uint64_t i = 0; i < trial->length; i++) {
            bool starts = *bound == number * trial->length + i;
            bound += starts;
            if (trial->cut == CUT_HEADS)
                draw_head(mark, marks, starts);
            else if (starts)
                change_key(mark, marks);
            memcpy(image + line_at(line, i), mark, marks->size);
        }
    }
}

void trial_write_data(struct trial *trial, uint8_t *image)
{
    draw_init(trial);
    if (trial_has(trial, IN))
        write_input(trial, image);
    if (trial_has(trial, INITS))
        write_inits(trial, image);
    if (trial->cut == CUT_OFFSETS)
        write_offsets(trial, image);
    else if (trial->cut == CUT_GROUPS)
        write_groups(trial, image);
    else if (trial_has_runs(trial))
        write_marks(trial, image);
}
