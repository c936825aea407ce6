/* Exact sums at the edges of the engines' fast paths, against common/fold/exact.h an element at a time. That
 * defines the results beyond the promised range too, and exact.c holds it to the true sums. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/fold/types.h"
#include "common/util.h"
#include "tests/e2e/scanctl.h"

enum { USUAL = 1 << 16, LONGEST_USUAL_LINE = 20000, MOST = 1200000, POISON = 0x5a };

static int below(uint64_t limit)
{
    return (int)test_random_below(limit);
}

static int between(int least, int most)
{
    return least + below((uint64_t)(most - least) + 1);
}

/* ---- A line is stretches of numbers, each of a kind that tempts a fast path to go wrong ---- */

static int digits_of(bool is_f32)
{
    return is_f32 ? 24 : 53;
}

/* Its leading bit is worth 2^exponent, and its last is set. */
static double draw_number(int digits, int exponent)
{
    return ldexp((double)((test_random() | 1ULL << 63) >> (64 - digits) | 1), exponent - (digits - 1));
}

/* Near where a bin, the fast paths' range or the type's own ends. */
static int draw_exponent(bool is_f32)
{
    int bin_edge = BIN_BITS * (is_f32 ? between(-1, 1) : between(-10, 10)) - BIN_BIAS % BIN_BITS + BIN_BITS;
    switch (below(8)) {
    case 0:
        return is_f32 ? between(-149, -120) : between(-1074, -1000);
    case 1:
        return is_f32 ? between(118, 127) : between(1014, 1023);
    case 2:
        return is_f32 ? 0 : (below(2) ? 720 : -668) + between(-8, 8);
    case 3:
    case 4:
        return bin_edge + between(-8, digits_of(is_f32));
    default:
        return bin_edge - below(BIN_BITS);
    }
}

/* Near where sums stop fitting one double, two doubles or two bins. */
static int draw_spread(int digits)
{
    const int places[] = {digits, 53 - 6, 53 - 3, 106 - 12, 106 - 6, BIN_BITS + below(BIN_BITS), below(300)};
    return abs(places[below(COUNT_OF(places))] + between(-4, 4) - digits);
}

static void draw_stretch(double *x, int count, int digits, int top)
{
    int spread = below(3) ? draw_spread(digits) : below(12), kind = below(8), bits = between(1, 4);
    double sign = below(2) ? 1 : -1;
    bool cancels = !below(3);
    for (int i = 0; i < count; i++) {
        if (cancels && i % 2)
            x[i] = -x[i - 1];
        else if (kind == 0)
            x[i] = below(40) ? sign * 0.0 : -sign * 0.0;
        else if (kind <= 3) /* as large as sums can get, and with bits as low */
            x[i] = sign * (below(12) ? ldexp(2 - draw_number(digits - 5, -5), top)
                                     : draw_number(digits, top - spread));
        else
            x[i] = (below(2) ? 1 : -1) * draw_number(kind == 4 ? bits : digits, top - between(0, spread));
    }
}

/* Each result lies on a tie, or beside one by far less than two doubles can show. */
static void draw_ties(double *x, int count, int digits, int top)
{
    double sign = below(2) ? 1 : -1;
    for (int i = 0; i < count; i++)
        x[i] = i == 0   ? sign * ldexp(1.5, top)
               : i == 1 ? ldexp(1, top - digits)
               : i == 2 ? ldexp(between(-1, 1), top - between(digits + 1, 180))
               : i < 70 ? 0
                        : ldexp(between(-99, 99), top - digits + 1);
}

static void draw_line(double *x, int count, bool is_f32, int centre)
{
    static const double oddities[] = {INFINITY, -INFINITY, NAN};
    int digits = digits_of(is_f32), highest = is_f32 ? 127 : 1023;
    for (int done = 0, length; done < count; done += length) {
        int top = below(3) ? centre : centre + between(-220, 220);
        top = top < highest ? top : highest;
        length = (int)min_u64((uint64_t)between(1, 260), (uint64_t)(count - done));
        if (done == 0 && !below(5)) {
            draw_ties(x, length, digits, top);
        } else if (done > 0 && below(2)) { /* what is left once the large ones cancel shows every fault */
            double least = ldexp(1, centre - below(60));
            length = (int)min_u64((uint64_t)done, (uint64_t)(count - done));
            for (int i = 0; i < length; i++)
                x[done + i] = fabs(x[i]) > least ? -x[i] : -0.0;
        } else {
            draw_stretch(x + done, length, digits, top);
        }
    }
    for (int left = below(8) ? 0 : between(1, 3); left > 0; left--)
        x[below((uint64_t)count)] = oddities[below(3)];
    for (int i = 0, nans = below(12) ? 0 : below(100); i < nans && i < count; i++)
        x[i] = NAN;
}

/* Ordinary numbers, and here and there some that are not. */
static void draw_long_line(double *x, int count, bool is_f32)
{
    for (int i = 0; i < count; i++)
        x[i] = (below(2) ? 1 : -1) * draw_number(digits_of(is_f32), between(-15, 0));
    for (int at = below(100000); at + 200 < count; at += below(100000))
        draw_stretch(x + at, 200, digits_of(is_f32), 0);
}

/* ---- Jobs ---- */

enum shape { WHOLE, BY_LENGTH, BY_KEYS, COLUMNS };

struct choice {
    uint32_t type, kind;
    enum shape shape;
    bool is_mean, has_inits, skips_nan, is_gathered;
    int length; /* of lines that fill many tiles; or else 0 */
};

struct trial {
    struct choice c;
    int length, lines;
    bool is_exclusive;
    double in[MOST], out[MOST], inits[USUAL]; /* the first two are of the job's type */
    uint32_t numbers[MOST];                   /* keys, or an index */
    scand_carry carry;
};

static void *element(const struct trial *t, double *array, int line, int i)
{
    int at = t->c.shape == COLUMNS ? i * t->lines + line : line * t->length + i;
    return (char *)array + (size_t)at * scand_type_size(t->c.type);
}

static void require_result(const struct trial *t, const void *result, const exact_f64 *sum, uint64_t count,
                           int line, int i)
{
    bool is_f32 = t->c.type == SCAND_F32;
    double wanted = exact_quotient(sum, t->c.is_mean ? count : 1, is_f32), got;
    wanted = is_f32 ? (float)wanted : wanted;
    type_convert(t->c.type, result, SCAND_F64, &got);
    if (!CHECK(f64_to_bits(got) == f64_to_bits(wanted) || (isnan(got) && isnan(wanted)),
               "%s of %s in shape %d: result %d of %d in line %d is %a, not %a",
               t->c.is_mean ? "mean" : "sum", scand_type_name(t->c.type), t->c.shape, i, t->length, line, got,
               wanted))
        test_abandon();
}

static void judge_line(struct trial *t, int line)
{
    exact_f64 sum = t->c.has_inits ? exact_f64_of(t->inits[line]) : exact_sum_f64_identity();
    uint64_t count = 0;
    for (int i = 0; i < t->length; i++) {
        double x;
        type_convert(t->c.type, element(t, t->in, line, i), SCAND_F64, &x);
        if (t->is_exclusive)
            require_result(t, element(t, t->out, line, i), &sum, count, line, i);
        if (!t->c.skips_nan || !isnan(x))
            sum = exact_f64_add(sum, exact_f64_of(x)), count++;
        if (t->c.kind == SCAND_SCAN && !t->is_exclusive)
            require_result(t, element(t, t->out, line, i), &sum, count, line, i);
    }
    if (t->c.kind == SCAND_REDUCE)
        require_result(t, (char *)t->out + (size_t)line * scand_type_size(t->c.type), &sum, count, line, 0);
    if (t->c.shape == WHOLE)
        REQUIRE(!memcmp(t->carry.accumulator, &sum, sizeof sum));
}

static void draw_trial(struct trial *t, struct choice c)
{
    static double x[MOST];
    t->c = c;
    t->length = c.length ? c.length : between(1, below(8) ? (below(4) ? 700 : 30) : LONGEST_USUAL_LINE);
    t->lines = c.shape == WHOLE ? 1 : c.length ? MOST / c.length : (int)min_u64(USUAL / t->length, 300);
    t->is_exclusive = c.kind == SCAND_SCAN && !below(4);
    for (int i = 0; i < t->length * t->lines; i++)
        t->numbers[i] = (uint32_t)(c.is_gathered ? i : i / t->length);
    for (int line = 0, centre = 0; line < t->lines; line++) {
        if (line % 8 == 0) /* or no run with a head in it would take a fast path */
            centre = draw_exponent(c.type == SCAND_F32);
        if (c.length)
            draw_long_line(x, t->length, c.type == SCAND_F32);
        else
            draw_line(x, t->length, c.type == SCAND_F32, centre);
        for (int i = 0; i < t->length; i++)
            type_convert(SCAND_F64, &x[i], c.type, element(t, t->in, line, i));
        t->inits[line] = below(4) ? ldexp(x[below(t->length)], below(2) ? between(-250, 50) : 0) / 3 : -0.0;
    }
}

static void try_lines(scand_client *client, struct choice c)
{
    static struct trial trial;
    struct trial *t = &trial;
    draw_trial(t, c);
    scand_job job = {.op = c.is_mean ? SCAND_MEAN : SCAND_SUM,
                     .kind = c.kind,
                     .engine = test_engine(),
                     .flags = SCAND_EXACT | (t->is_exclusive ? SCAND_EXCLUSIVE : 0) |
                              (c.skips_nan ? SCAND_SKIP_NAN : 0),
                     .in = scand_array_at(t->in, c.type),
                     .out = scand_array_at(t->out, c.type),
                     .extents = {(uint64_t)t->length * t->lines},
                     .segment_length = c.shape == BY_LENGTH ? t->length : 0};
    if (c.shape == COLUMNS) {
        job.rank = 2;
        job.extents[0] /= job.extents[1] = t->lines;
    } else if (c.shape == BY_KEYS) {
        job.keys = scand_array_of(t->numbers);
        job.segment_count = t->lines;
    } else if (c.is_gathered) {
        job.in_index = scand_array_of(t->numbers);
        job.in_length = job.extents[0];
    }
    if (c.has_inits)
        job.inits = scand_array_of(t->inits);
    if (c.shape == WHOLE)
        job.carry_out = scand_array_at(&t->carry, 0);
    memset(t->out, POISON, (size_t)t->length * t->lines * sizeof *t->out);
    scand_error err;
    REQUIRE_OK(scand_run(client, &job, NULL, &err), err);
    for (int line = 0; line < t->lines; line++)
        judge_line(t, line);
}

static void try_choices(scand_client *client, const struct choice *choices, size_t count, int rounds)
{
    for (size_t i = 0; i < count; i++)
        for (int round = 0; round < rounds * (test_is_simulated() ? 1 : 4); round++)
            try_lines(client, choices[i]);
}

TEST(exact_fast_paths_leave_the_carry_that_single_additions_would)
{
    static const struct choice choices[] = {{SCAND_F64, SCAND_SCAN, .shape = WHOLE},
                                            {SCAND_F32, SCAND_REDUCE, .shape = WHOLE}};
    try_choices(daemon_connect(daemon_shared()), choices, COUNT_OF(choices), 60);
}

TEST(exact_fast_paths_give_the_results_of_single_additions_in_segments)
{
    static const struct choice choices[] = {
        {SCAND_F64, SCAND_SCAN, BY_LENGTH, .has_inits = true},
        {SCAND_F32, SCAND_SCAN, BY_LENGTH, .skips_nan = true, .is_gathered = true},
        {SCAND_F32, SCAND_REDUCE, BY_LENGTH, .has_inits = true}};
    try_choices(daemon_connect(daemon_shared()), choices, COUNT_OF(choices), 5);
}

TEST(exact_fast_paths_give_the_results_of_single_additions_side_by_side)
{
    static const struct choice choices[] = {
        {SCAND_F64, SCAND_SCAN, COLUMNS, .is_mean = true, .skips_nan = true},
        {SCAND_F32, SCAND_SCAN, COLUMNS, .is_mean = true},
        {SCAND_F64, SCAND_REDUCE, COLUMNS, .has_inits = true}};
    try_choices(daemon_connect(daemon_shared()), choices, COUNT_OF(choices), 5);
}

TEST(exact_fast_paths_go_on_across_many_tiles_and_slices)
{
    static const struct choice choices[] = {
        {SCAND_F64, SCAND_SCAN, WHOLE, .length = MOST},
        {SCAND_F32, SCAND_REDUCE, WHOLE, .length = MOST},
        {SCAND_F64, SCAND_SCAN, BY_LENGTH, .has_inits = true, .length = MOST / 2},
        {SCAND_F32, SCAND_REDUCE, BY_KEYS, .skips_nan = true, .length = 7001},
        {SCAND_F32, SCAND_SCAN, COLUMNS, .is_mean = true, .length = MOST / 8}};
    /* Memory that is not pinned goes in short slices. */
    try_choices(daemon_connect(daemon_start("--pin-limit", "0", NULL)), choices, COUNT_OF(choices), 1);
}
