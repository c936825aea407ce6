/* SCAND_EXACT, bit for bit against true sums. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/fold/types.h"
#include "common/util.h"
#include "tests/e2e/exact_reference.h"
#include "tests/e2e/scanctl.h"

enum { MOST = 1 << 16, MOST_SEGMENTS = 600, POISON = 0x5a };

static uint32_t below(uint64_t limit)
{
    return (uint32_t)test_random_below(limit);
}

static void run(scand_client *client, scand_job job)
{
    scand_result result = {0};
    job.engine = test_engine();
    job.flags |= SCAND_EXACT;
    REQUIRE_OK(scand_run(client, &job, &result, NULL), result.error);
}

static bool is_same(double a, double b)
{
    return f64_to_bits(a) == f64_to_bits(b) || (isnan(a) && isnan(b));
}

/* ---- Numbers. Here a complex one is two. ---- */

static uint32_t part_type(uint32_t type)
{
    return type == SCAND_C64 ? SCAND_F32 : type == SCAND_C128 ? SCAND_F64 : type;
}

static double get(const void *array, uint32_t type, size_t i)
{
    double x;
    type_convert(part_type(type), (const char *)array + i * scand_type_size(part_type(type)), SCAND_F64, &x);
    return x;
}

/* Of up to so many bits, the first of which is worth from 2^least to 2^(least + spread). */
static double draw_number(int bits, int least, uint32_t spread)
{
    double mantissa = (double)((test_random() | 1ULL << 63) >> (64 - bits));
    return ldexp(below(2) ? mantissa : -mantissa, least + (int)below(spread + 1) - (bits - 1));
}

/* Few bits make ties, and echoes cancel. A third of the arrays lie at an end of their type's range. */
static void draw_numbers(void *array, uint32_t type, size_t count, double *init)
{
    static const double oddities[] = {INFINITY, -INFINITY, NAN};
    static const uint32_t spreads[] = {0, 3, 20, 40, 60, 99, 300};
    type = part_type(type);
    int lowest = type == SCAND_F64 ? -1074 : type == SCAND_F16 ? -24 : -149;
    int highest = type == SCAND_F64 ? 1023 : type == SCAND_F16 ? 15 : 127;
    uint32_t range = (uint32_t)(highest - lowest), place = below(6);
    uint32_t spread = (uint32_t)min_u64(spreads[below(COUNT_OF(spreads))], type == SCAND_F64 ? 99 : range);
    int least = place == 0   ? lowest
                : place == 1 ? highest - (int)spread
                             : lowest + (int)below(range - spread + 1);
    int bits = below(2) ? 53 : 1 + (int)below(4);
    bool echoes = below(2), has_oddities = !below(6), is_positive = !below(4), ends_odd = below(2);
    size_t zeros = below(4) ? 0 : below(count + 1);
    for (size_t i = 0; i < count; i++) {
        double x = is_positive ? fabs(draw_number(bits, least, spread)) : draw_number(bits, least, spread);
        if (i < zeros)
            x = ends_odd || below(zeros) ? -0.0 : 0.0;
        else if (has_oddities && below(count) < 2)
            x = oddities[below(3)];
        else if (echoes && i % 8 >= 4 && below(64))
            x = -get(array, type, i - 4);
        type_convert(SCAND_F64, &x, type, (char *)array + i * scand_type_size(type));
    }
    for (size_t i = 0; i < (size_t)2 * MOST_SEGMENTS; i++)
        init[i] = draw_number(type == SCAND_F64 ? bits : 1, least, spread);
}

/* ---- Random jobs ---- */

enum shape { WHOLE, BY_LENGTH, BY_OFFSETS, BY_KEYS, BY_GROUPS, COLUMNS, GATHERED, SHAPE_LIMIT };

struct trial {
    scand_job job;
    size_t count, segments, parts;
    c128 in[MOST], out[MOST], totals[MOST_SEGMENTS];
    double inits[2 * MOST_SEGMENTS];
    uint32_t segment_of[MOST], index[MOST], offsets[MOST_SEGMENTS + 1];
    struct true_sum sums[MOST_SEGMENTS];
};

static void draw_shape(struct trial *t, enum shape shape)
{
    scand_job *job = &t->job;
    size_t wanted = 1 + below(below(2) ? 5 : MOST_SEGMENTS), length = divide_up(t->count, wanted);
    t->segments = shape == WHOLE || shape == GATHERED ? 1 : divide_up(t->count, length);
    if (shape == COLUMNS)
        t->count -= t->count % t->segments;
    for (size_t i = 0; i < t->count; i++) {
        t->index[i] = shape == GATHERED ? below(t->count) : (uint32_t)i;
        t->segment_of[i] = (uint32_t)(shape == BY_GROUPS                     ? below(t->segments)
                                      : shape == COLUMNS || t->segments == 1 ? i % t->segments
                                                                             : i / length);
    }
    for (size_t j = 0; j <= t->segments; j++)
        t->offsets[j] = (uint32_t)min_u64(j * length, t->count);
    job->extents[0] = t->count;
    if (shape == BY_LENGTH) {
        job->segment_length = length;
    } else if (shape == COLUMNS) {
        job->rank = 2;
        job->extents[0] /= job->extents[1] = t->segments;
    } else if (shape == GATHERED) {
        job->in_index = scand_array_of(t->index);
        job->in_length = t->count;
    } else if (shape != WHOLE) {
        job->segment_count = t->segments;
        *(shape == BY_OFFSETS ? &job->offsets
          : shape == BY_KEYS  ? &job->keys
                              : &job->groups) =
            scand_array_of(shape == BY_OFFSETS ? t->offsets : t->segment_of);
    }
}

static bool check_result(const struct trial *t, const void *array, size_t i, const struct true_sum *sum)
{
    uint32_t type = t->job.out.type;
    double wanted = true_sum_round(sum, t->job.op == SCAND_MEAN ? sum->count : 1, part_type(type));
    return CHECK(is_same(get(array, type, i), wanted),
                 "%s of %zu %s to %s in %zu segments, flags %#x: %s[%zu] is %a, not %a",
                 scand_op_name(t->job.op), t->count, scand_type_name(t->job.in.type), scand_type_name(type),
                 t->segments, t->job.flags, array == t->out ? "out" : "totals", i, get(array, type, i),
                 wanted);
}

static bool judge_part(struct trial *t, size_t part)
{
    const scand_job *job = &t->job;
    bool is_scan = job->kind == SCAND_SCAN, exclusive = job->flags & SCAND_EXCLUSIVE, is_right = true;
    memset(t->sums, 0, t->segments * sizeof *t->sums);
    for (size_t j = 0; j < t->segments && (job->init || job->inits.type); j++)
        true_sum_add(&t->sums[j], t->inits[(job->init ? 0 : j * t->parts) + part]);
    for (size_t k = 0; k < t->count && is_right; k++) {
        size_t i = job->flags & SCAND_REVERSE ? t->count - 1 - k : k, from = t->index[i] * t->parts;
        struct true_sum *sum = &t->sums[t->segment_of[i]];
        if (exclusive)
            is_right = check_result(t, t->out, i * t->parts + part, sum);
        bool is_nan =
            isnan(get(t->in, job->in.type, from)) || isnan(get(t->in, job->in.type, from + t->parts - 1));
        if (!is_nan || !(job->flags & SCAND_SKIP_NAN))
            true_sum_add(sum, get(t->in, job->in.type, from + part));
        if (is_scan && !exclusive)
            is_right = check_result(t, t->out, i * t->parts + part, sum);
    }
    for (size_t j = 0; j < t->segments && is_right; j++)
        is_right = check_result(t, t->totals, j * t->parts + part, &t->sums[j]);
    return is_right;
}

struct choice {
    uint32_t in, out, kind;
    enum shape shape;
    bool is_mean, skips_nan;
    enum { FROM_NOTHING, FROM_INIT, FROM_INITS } start;
};

static void try_job(scand_client *client, struct choice c, size_t most)
{
    static struct trial trial;
    struct trial *t = &trial;
    t->count = 1 + below(most);
    t->parts = c.in == part_type(c.in) ? 1 : 2;
    scand_job *job = &t->job;
    *job = (scand_job){.op = c.is_mean ? SCAND_MEAN : SCAND_SUM,
                       .kind = c.kind,
                       .flags = (below(4) ? 0 : SCAND_REVERSE) | (c.skips_nan ? SCAND_SKIP_NAN : 0) |
                                (c.kind == SCAND_SCAN && below(2) ? SCAND_EXCLUSIVE : 0),
                       .in = scand_array_at(t->in, c.in),
                       .out = scand_array_at(t->out, c.out)};
    *(c.kind == SCAND_SCAN ? &job->totals : &job->out) = scand_array_at(t->totals, c.out);
    draw_shape(t, c.shape);
    draw_numbers(t->in, c.in, t->count * t->parts, t->inits);
    uint32_t widest = t->parts == 1 ? SCAND_F64 : SCAND_C128;
    if (c.start == FROM_INIT) {
        job->init = t->inits;
        job->init_type = widest;
    } else if (c.start == FROM_INITS) {
        job->inits = scand_array_at(t->inits, widest);
    }
    memset(t->out, POISON, t->count * sizeof *t->out);
    memset(t->totals, POISON, sizeof t->totals);
    run(client, *job);
    for (size_t part = 0; part < t->parts; part++)
        if (!CHECK(judge_part(t, part), "of shape %d, with start %d", c.shape, c.start))
            test_abandon();
}

static struct choice draw_choice(void)
{
    struct choice c = {below(2) ? SCAND_F16 + below(6) : SCAND_F32 + below(2), .kind = !below(3),
                       .shape = below(3) ? below(SHAPE_LIMIT) : WHOLE, .is_mean = !below(5),
                       .skips_nan = !below(8)};
    c.out = below(3) ? c.in : c.in >= SCAND_C64 ? SCAND_C64 + below(2) : SCAND_F16 + below(4);
    c.start = c.is_mean || below(2) ? FROM_NOTHING : FROM_INIT + below(2);
    return c;
}

TEST(each_exact_result_is_the_true_one_rounded_once)
{
    static const struct choice for_few_kernels[] = {
        {SCAND_F64, SCAND_F64, SCAND_SCAN, WHOLE, .start = FROM_INIT},
        {SCAND_F32, SCAND_F32, SCAND_SCAN, BY_KEYS, .skips_nan = true},
        {SCAND_BF16, SCAND_F16, SCAND_SCAN, COLUMNS, .start = FROM_INIT},
        {SCAND_C128, SCAND_C64, SCAND_REDUCE, BY_OFFSETS, .is_mean = true}};
    scand_client *client = daemon_connect(daemon_shared());
    bool is_thorough = test_engine() == SCAND_ENGINE_CPU || getenv("SCAND_TEST_LARGE");
    for (size_t i = 0; i < 4 * COUNT_OF(for_few_kernels); i++)
        try_job(client, for_few_kernels[i / 4], 12000);
    for (int i = 0; is_thorough && i < (test_engine() == SCAND_ENGINE_CPU ? 600 : 20); i++)
        try_job(client, draw_choice(), i % 50 == 0 ? MOST : i % 2 ? 3000 : 300);
}

/* ---- Past the promised range, where bits are dropped ---- */

/* Scans in pieces that are joined by a carry, and returns that. */
static scand_carry scan_in_pieces(scand_client *client, const double *in, double *out, size_t count,
                                  size_t longest)
{
    scand_carry carry = {0};
    for (size_t done = 0, length; done < count; done += length) {
        length = longest >= count ? count : min_u64(1 + below(longest), count - done);
        run(client, (scand_job){.in = scand_array_of(in + done),
                                .out = scand_array_of(out + done),
                                .extents = {length},
                                .carries = scand_array_at(&carry, 0),
                                .carry_count = 1,
                                .carry_out = scand_array_at(&carry, 0)});
    }
    return carry;
}

/* Stretches of like magnitudes, half of which cancel, so that what was dropped shows. */
static void draw_far_apart(double *x, size_t count)
{
    int centre = (int)below(1200) - 800;
    for (size_t i = 0, length; i < count; i += length) {
        length = min_u64(2 + 2 * (size_t)below(400), count - i) & ~(size_t)1;
        int least = centre + (int)below(330), bits = 1 + (int)below(53);
        uint32_t spread = below(4) ? below(30) : 250;
        for (size_t k = i; k < i + length; k++)
            x[k] = k % 2 && least > centre + 100 ? -x[k - 1] : draw_number(bits, least, spread);
    }
}

TEST(numbers_too_far_apart_have_one_sum_in_any_order_and_any_pieces)
{
    enum { COUNT = 4000 };
    static double x[COUNT], whole[COUNT], pieces[COUNT];
    scand_client *client = daemon_connect(daemon_shared());
    for (int round = 0; round < (test_is_simulated() ? 2 : 60); round++) {
        draw_far_apart(x, COUNT);
        scand_carry first = scan_in_pieces(client, x, whole, COUNT, COUNT);
        scand_carry second = scan_in_pieces(client, x, pieces, COUNT, 900);
        exact_f64 serial = exact_sum_f64_identity();
        for (size_t i = 0; i < COUNT; i++) {
            serial = exact_f64_add(serial, exact_f64_of(x[i]));
            REQUIRE(is_same(whole[i], exact_sum_f64_lower(serial)) && is_same(whole[i], pieces[i]));
        }
        for (size_t i = COUNT; i > 1; i--) {
            size_t other = below(i);
            double moved = x[other];
            x[other] = x[i - 1];
            x[i - 1] = moved;
        }
        scand_carry shuffled = scan_in_pieces(client, x, pieces, COUNT, 900);
        CHECK(is_same(whole[COUNT - 1], pieces[COUNT - 1]), "%a became %a", whole[COUNT - 1],
              pieces[COUNT - 1]);
        CHECK(!memcmp(&first, &second, sizeof first) && !memcmp(&first, &shuffled, sizeof first),
              "the carries differ");
    }
}

/* Each segment starts with a pair that cancels, and goes on with numbers that reach below the lowest bin. */
TEST(bits_are_dropped_alike_at_every_exponent)
{
    enum { LENGTH = 8, COUNT = LENGTH * 2098 };
    static double x[COUNT], out[COUNT];
    for (int i = 0; i < COUNT; i++) {
        int exponent = i / LENGTH - 1074, k = i % LENGTH;
        x[i] = k == 1 ? -x[i - 1] : k ? draw_number(53, exponent - 280, 80) : draw_number(53, exponent, 0);
    }
    run(daemon_connect(daemon_shared()), (scand_job){.in = scand_array_of(x),
                                                     .out = scand_array_of(out),
                                                     .extents = {COUNT},
                                                     .segment_length = LENGTH});
    exact_f64 serial = exact_sum_f64_identity();
    for (int i = 0; i < COUNT; i++) {
        serial = i % LENGTH ? exact_f64_add(serial, exact_f64_of(x[i])) : exact_f64_of(x[i]);
        REQUIRE(is_same(out[i], exact_sum_f64_lower(serial)));
    }
    double totals[COUNT / LENGTH];
    run(daemon_connect(daemon_shared()), (scand_job){.kind = SCAND_REDUCE,
                                                     .in = scand_array_of(x),
                                                     .out = scand_array_of(totals),
                                                     .extents = {COUNT},
                                                     .segment_length = LENGTH});
    for (int j = 0; j < COUNT / LENGTH; j++)
        REQUIRE(is_same(totals[j], out[j * LENGTH + LENGTH - 1]));
}

/* ---- The rest ---- */

TEST(a_long_vector_is_exact_in_chunks_and_on_every_instruction_set)
{
    static const char *const sets[] = {"portable", "avx2", "avx512"};
    size_t count = test_is_simulated() ? 20000 : 1500000;
    double *x = malloc(3 * count * sizeof *x), *out = x + count, *wanted = out + count;
    REQUIRE(x);
    struct true_sum sum = {0};
    for (size_t i = 0; i < count; i++) {
        true_sum_add(&sum, x[i] = draw_number(53, -30, 30));
        wanted[i] = i % 97 ? NAN : true_sum_round(&sum, 1, SCAND_F64);
    }
    for (size_t set = 0; set < (test_engine() == SCAND_ENGINE_CPU ? COUNT_OF(sets) : 1); set++) {
        bool picks = test_engine() == SCAND_ENGINE_CPU && !getenv("SCAND_CPU_ISA");
        if (picks)
            setenv("SCAND_CPU_ISA", sets[set], 1);
        scand_client *client = daemon_connect(picks ? daemon_start("--threads", "3", NULL) : daemon_shared());
        if (picks)
            unsetenv("SCAND_CPU_ISA");
        memset(out, POISON, count * sizeof *out);
        run(client, (scand_job){.in = scand_array_of(x), .out = scand_array_of(out), .extents = {count}});
        size_t wrong = 0;
        for (size_t i = 0; i < count; wanted[i] = out[i], i++)
            wrong += !isnan(wanted[i]) && !is_same(out[i], wanted[i]);
        CHECK(wrong == 0, "%s: %zu results are wrong", sets[set], wrong);
    }
    free(x);
}

TEST(exact_is_refused_by_name_where_a_job_would_still_round)
{
    scand_client *client = daemon_connect(daemon_shared());
    const struct {
        const char *op;
        uint32_t in, acc;
        const char *words;
    } cases[] = {{"prod", SCAND_F32, 0, "exact: prod rounds"},
                 {"logsumexp", SCAND_I32, 0, "exact: logsumexp rounds"},
                 {"sum", SCAND_F32, SCAND_F32, "accumulator of f32 would round"},
                 {"mean", SCAND_I64, 0, "each i64 would be rounded"},
                 {"max", SCAND_F64, 0, NULL},
                 {"prod", SCAND_I64, 0, NULL}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        int64_t in = 7, out = 0;
        scand_error err = {0};
        scand_job job = {.op = scand_op_named(cases[i].op),
                         .flags = SCAND_EXACT,
                         .acc_type = cases[i].acc,
                         .engine = SCAND_ENGINE_CPU,
                         .in = scand_array_at(&in, cases[i].in),
                         .out = scand_array_at(&out, 0),
                         .extents = {1}};
        scand_run(client, &job, NULL, &err);
        if (cases[i].words)
            CHECK_ERROR(err, SCAND_ERR_INVALID, cases[i].words);
        else
            CHECK(out == in, "%s, which does not round: %s", cases[i].op, err.message);
    }
}

TEST(scanctl_sums_exactly_from_a_file_and_from_a_pipe)
{
    enum { COUNT = 1200000 }; /* more than a chunk */
    static double x[COUNT];
    use_real_engine();
    struct true_sum sum = {0};
    for (size_t i = 0; i < COUNT; i++)
        true_sum_add(&sum, x[i] = draw_number(53, -30, 60));
    write_npy("x.npy", "<f8", false, "(1200000,)", x, sizeof x);
    CHECK_PRINTS("$SCAN --exact x.npy -o a.npy && cat x.npy | $SCAN --exact -o b.npy && cmp a.npy b.npy && "
                 "tail -c 8 a.npy >last",
                 "");
    command_read_file("last", x, sizeof x);
    CHECK(is_same(x[0], true_sum_round(&sum, 1, SCAND_F64)), "the last result is %a", x[0]);
    CHECK_PRINTS("echo 1e16 97 -5e15 -5e15 | $REDUCE --exact --op mean", "24.25");
    CHECK_PRINTS("echo 4000000000000000001 4000000000000000001 -7 | $REDUCE --exact", "7999999999999999995");
}
