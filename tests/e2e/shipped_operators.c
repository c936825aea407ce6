/* The operators in examples/operators and in the manual, in every form of job. Each is compared with a serial
 * loop that computes what it claims to, and shares no code with it. */
#include <glob.h>
#include <math.h>

#include "tests/e2e/operators.h"

enum { MOST_FIELDS = 4 };

/* An input, an accumulator or an output: its fields in order. */
typedef struct {
    double field[MOST_FIELDS];
} record;

/* A serial loop's variables. */
struct loop {
    size_t count; /* of the samples so far */
    record result;
    long double sum, sum_of_squares;
};

struct shipped {
    const char *file;
    record (*draw)(void);
    void (*add)(struct loop *loop, record x); /* any sample but the first */
    record of_nothing;
    record init, sample_of_init; /* starting from the one is like having seen the other */
};

/* ---- What each claims ---- */

static double draw_between(double low, double high)
{
    return low + (high - low) * (double)test_random_below(1 << 30) / (1 << 30);
}

static record draw_number(void)
{
    return (record){{draw_between(50, 150)}};
}

static record draw_number_or_gap(void)
{
    return test_random_below(3) ? (record){{NAN}} : draw_number();
}

static void add_to_fill(struct loop *loop, record x)
{
    if (!isnan(x.field[0]))
        loop->result = x;
}

static record draw_item(void)
{
    return (record){{floor(draw_between(-99, 99)), floor(draw_between(-200, 200))}};
}

static void add_to_least(struct loop *loop, record x)
{
    enum { ID, VALUE };
    const double *least = loop->result.field;
    if (x.field[VALUE] < least[VALUE] || (x.field[VALUE] == least[VALUE] && x.field[ID] < least[ID]))
        loop->result = x;
}

/* Rotations and reflections do not commute, and their products stay in range. */
static record draw_matrix(void)
{
    double angle = draw_between(0, 2 * M_PI), sign = test_random_below(2) ? 1 : -1;
    return (record){{cos(angle), -sin(angle), sign * sin(angle), sign * cos(angle)}};
}

static void add_to_product(struct loop *loop, record x)
{
    record product = {0};
    for (size_t row = 0; row < 2; row++)
        for (size_t column = 0; column < 2; column++)
            for (size_t k = 0; k < 2; k++)
                product.field[2 * row + column] += loop->result.field[2 * row + k] * x.field[2 * k + column];
    loop->result = product;
}

static void add_to_average(struct loop *loop, record x)
{
    loop->result.field[0] = 0.75 * loop->result.field[0] + 0.25 * x.field[0];
}

static void add_to_moments(struct loop *loop, record x)
{
    loop->sum += x.field[0];
    loop->sum_of_squares += (long double)x.field[0] * x.field[0];
    long double mean = loop->sum / loop->count;
    loop->result = (record){{(double)mean, (double)(loop->sum_of_squares / loop->count - mean * mean)}};
}

static record draw_map(void)
{
    return (record){{test_random_below(2) ? 1 : -1, draw_between(-1, 1)}};
}

/* The slope, and where the maps so far take 0. */
static void add_to_maps(struct loop *loop, record x)
{
    loop->result.field[0] *= x.field[0];
    loop->result.field[1] = x.field[0] * loop->result.field[1] + x.field[1];
}

#define EXAMPLE(name) "examples/operators/" name ".c"

static const struct shipped shipped[] = {
    {EXAMPLE("forward_fill"), draw_number_or_gap, add_to_fill, {{NAN}}, {{7}}, {{7}}},
    {EXAMPLE("least"), draw_item, add_to_least, {{INT32_MAX, INT32_MAX}}, {{3, -150}}, {{3, -150}}},
    {EXAMPLE("matrix_product"), draw_matrix, add_to_product, {{1, 0, 0, 1}}, {{1, 2, 3, 4}}, {{1, 2, 3, 4}}},
    {EXAMPLE("mean_variance"), draw_number, add_to_moments, {{NAN, NAN}}, {{1, 7, 0}}, {{7}}},
    {EXAMPLE("moving_average"), draw_number, add_to_average, {{NAN}}, {{0, 0, 7}}, {{7}}},
    {"docs/python.md", draw_map, add_to_maps, {{1, 0}}, {{2, 3}}, {{2, 3}}},
};

/* For each of them, the result of one sample is that sample, with a variance of 0. */
static void loop_add(const struct shipped *subject, struct loop *loop, record x)
{
    if (loop->count++)
        subject->add(loop, x);
    else
        *loop = (struct loop){1, x, x.field[0], (long double)x.field[0] * x.field[0]};
}

/* ---- Jobs ---- */

enum form { WHOLE, IN_PIECES, BY_LENGTH, BY_OFFSETS, BY_HEADS, BY_KEYS, ROWS, COLUMNS, FORM_LIMIT };

static const char *const form_names[FORM_LIMIT] = {"whole",    "in pieces", "by length", "by offsets",
                                                   "by heads", "by keys",   "rows",      "columns"};

/* One operator on one input, cut in one way. */
struct trial {
    const struct shipped *shipped;
    scand_client *client;
    const scand_layout *layouts[3];
    enum form form;
    size_t length, segment_count;
    record *samples;
    uint64_t *starts; /* of each segment or line, as if they lay end to end, and then the length */
    scand_job job;
    uint8_t *in, *out, *totals;
};

enum { LINE_COUNT = 5 };

static void write_record(const scand_layout *layout, uint8_t *to, record x)
{
    for (uint32_t i = 0; i < layout->field_count; i++) {
        if (layout->fields[i].type == SCAND_I32)
            memcpy(to + layout->fields[i].offset, &(int32_t){(int32_t)x.field[i]}, sizeof(int32_t));
        else
            memcpy(to + layout->fields[i].offset, &x.field[i], sizeof(double));
    }
}

static bool check_record(const struct trial *t, const uint8_t *array, size_t index, record want)
{
    const scand_layout *layout = t->layouts[SCAND_OP_OUTPUT];
    for (uint32_t i = 0; i < layout->field_count; i++) {
        const void *field = array + index * layout->size + layout->fields[i].offset;
        bool is_integer = layout->fields[i].type == SCAND_I32;
        double got = is_integer ? *(const int32_t *)field : *(const double *)field, wanted = want.field[i];
        double tolerance = is_integer ? 0 : 1e-10 * (1 + fabs(wanted));
        if (isnan(wanted) ? isnan(got) : fabs(got - wanted) <= tolerance)
            continue;
        return CHECK(false, "%s, %s, kind %u, flags %#x, %s init: field %u of %s[%zu] is %.17g, not %.17g",
                     t->shipped->file, form_names[t->form], t->job.kind, t->job.flags,
                     t->job.init ? "with" : "no", i, array == t->out ? "out" : "totals", index, got, wanted);
    }
    return true;
}

/* Where the element lies that is `i`th when the lines are end to end. */
static size_t place_of(const struct trial *t, size_t i)
{
    size_t rows = t->job.extents[0];
    return t->form == COLUMNS ? i % rows * LINE_COUNT + i / rows : i;
}

static bool check_segment(const struct trial *t, size_t segment)
{
    struct loop loop = {.result = t->shipped->of_nothing};
    if (t->job.init)
        loop_add(t->shipped, &loop, t->shipped->sample_of_init);
    size_t start = t->starts[segment], end = t->starts[segment + 1];
    for (size_t done = 0; done < end - start; done++) {
        size_t i = place_of(t, t->job.flags & SCAND_REVERSE ? end - 1 - done : start + done);
        record before = loop.result;
        loop_add(t->shipped, &loop, t->samples[i]);
        if (t->job.kind == SCAND_SCAN &&
            !check_record(t, t->out, i, t->job.flags & SCAND_EXCLUSIVE ? before : loop.result))
            return false;
    }
    return check_record(t, t->totals, segment, loop.result);
}

/* Mostly a few elements, and now and then more than a tile. Only offsets can make an empty one. */
static size_t draw_segment_length(const struct trial *t)
{
    switch (t->form) {
    case WHOLE:
    case IN_PIECES:
        return t->length;
    case BY_LENGTH:
        return t->job.segment_length;
    case ROWS:
    case COLUMNS:
        return t->length / LINE_COUNT;
    default:
        return (t->form != BY_OFFSETS) + test_random_below(test_random_below(100) ? 6 : t->length / 3);
    }
}

static void cut(struct trial *t)
{
    int32_t *marks = random_ints(t->client, t->length);
    t->starts = shared_bytes(t->client, 2 * t->length * sizeof *t->starts);
    t->job.segment_length = t->form == BY_LENGTH ? 2 + test_random_below(40) : 0;
    for (size_t i = t->starts[0] = 0; i < t->length;) {
        size_t start = i, end = min_u64(start + draw_segment_length(t), t->length);
        for (; i < end; i++)
            marks[i] = t->form == BY_KEYS ? (int32_t)t->segment_count : i == start;
        t->starts[++t->segment_count] = end;
    }
    if (t->form == BY_OFFSETS)
        t->job.offsets = scand_array_of(t->starts);
    if (t->form == BY_HEADS || t->form == BY_KEYS)
        *(t->form == BY_HEADS ? &t->job.heads : &t->job.keys) = scand_array_of(marks);
    if (t->job.offsets.buffer || t->job.heads.buffer || t->job.keys.buffer)
        t->job.segment_count = t->segment_count;
    t->job.rank = t->form == ROWS || t->form == COLUMNS ? 2 : 1;
    t->job.axis = t->form == ROWS;
    t->job.extents[0] = t->job.extents[1] = t->job.rank == 2 ? LINE_COUNT : 0;
    t->job.extents[t->job.axis] = t->length / (t->job.rank == 2 ? LINE_COUNT : 1);
}

/* As a stream is scanned: one carry joins the pieces, and only the first has init. */
static void run_in_pieces(const struct trial *t)
{
    enum { PIECES = 3 };
    scand_carry carry = {0};
    scand_error err;
    for (size_t done = 0; done < PIECES; done++) {
        size_t piece = t->job.flags & SCAND_REVERSE ? PIECES - 1 - done : done;
        scand_job job = t->job;
        job.first_index = piece * t->length / PIECES;
        job.extents[0] = (piece + 1) * t->length / PIECES - job.first_index;
        job.in.offset += job.first_index * t->layouts[SCAND_OP_INPUT]->size;
        if (job.kind == SCAND_SCAN)
            job.out.offset += job.first_index * t->layouts[SCAND_OP_OUTPUT]->size;
        job.init = done ? NULL : job.init;
        job.carries = job.carry_out = scand_array_at(&carry, 0);
        job.carry_count = 1;
        REQUIRE_OK(scand_run(t->client, &job, NULL, &err), err);
    }
}

static void check_job(struct trial *t, uint32_t kind, uint32_t flags)
{
    size_t size = t->layouts[SCAND_OP_OUTPUT]->size;
    memset(t->out, 0x55, t->length * size);
    memset(t->totals, 0x55, t->segment_count * size);
    t->job.kind = kind;
    t->job.flags = flags;
    t->job.out = scand_array_at(kind == SCAND_SCAN ? t->out : t->totals, 0);
    t->job.totals = kind == SCAND_SCAN ? scand_array_at(t->totals, 0) : (scand_array){0};
    scand_error err;
    if (t->form == IN_PIECES)
        run_in_pieces(t);
    else
        REQUIRE_OK(scand_run(t->client, &t->job, NULL, &err), err);
    for (size_t segment = 0; segment < t->segment_count && check_segment(t, segment);)
        segment++;
}

static void check_form(const struct shipped *subject, scand_client *client, const scand_op *op,
                       enum form form, bool has_init)
{
    struct trial t = {subject, client, .form = form, .job = {.op = op, .engine = test_engine()}};
    for (uint32_t role = SCAND_OP_INPUT; role <= SCAND_OP_OUTPUT; role++)
        t.layouts[role] = scand_op_layout(op, role);
    t.length = LINE_COUNT * ((test_is_simulated() ? 1500 : 15000) + test_random_below(100));
    cut(&t);
    t.samples = shared_bytes(client, t.length * sizeof(record));
    t.in = shared_bytes(client, t.length * t.layouts[SCAND_OP_INPUT]->size);
    t.out = shared_bytes(client, t.length * t.layouts[SCAND_OP_OUTPUT]->size);
    t.totals = shared_bytes(client, t.segment_count * t.layouts[SCAND_OP_OUTPUT]->size);
    for (size_t i = 0; i < t.length; i++) {
        t.samples[i] = subject->draw();
        write_record(t.layouts[SCAND_OP_INPUT], t.in + i * t.layouts[SCAND_OP_INPUT]->size, t.samples[i]);
    }
    t.job.in = scand_array_at(t.in, 0);
    uint8_t init[sizeof(record)];
    write_record(t.layouts[SCAND_OP_ACCUMULATOR], init, subject->init);
    t.job.init = has_init ? init : NULL;

    for (uint32_t direction = 0; direction <= SCAND_REVERSE; direction += SCAND_REVERSE) {
        check_job(&t, SCAND_SCAN, direction);
        check_job(&t, SCAND_SCAN, direction | SCAND_EXCLUSIVE);
        check_job(&t, SCAND_REDUCE, direction);
    }
}

/* The file, or the operator that a page gives to Python, without the prompts. Free it. */
static char *source_of(const struct shipped *subject)
{
    static const char opening[] = "Operator(\"\"\"";
    char *text = read_source_file(subject->file), *start = strstr(text, opening);
    if (!start)
        return text;
    memset(text, ' ', (size_t)(start - text) + strlen(opening));
    *strstr(text, "\"\"\"") = 0;
    for (char *prompt; (prompt = strstr(text, "\n..."));)
        memset(prompt + 1, ' ', 3);
    return text;
}

static void check_every_form(size_t first, size_t end)
{
    for (size_t i = first; i < end; i++) {
        scand_client *client = daemon_connect(daemon_shared());
        char *source = source_of(&shipped[i]);
        const scand_op *op = op_from(client, source);
        free(source);
        for (enum form form = 0; form < FORM_LIMIT; form++)
            for (int has_init = 0; has_init < 2; has_init++)
                check_form(&shipped[i], client, op, form, has_init);
    }
}

/* In halves, since one connection compiles its kernels one at a time. */
TEST(the_first_shipped_operators_are_right_in_every_form_of_job)
{
    test_skip_if_thinned();
    check_every_form(0, COUNT_OF(shipped) / 2);
}

TEST(the_other_shipped_operators_are_right_in_every_form_of_job)
{
    test_skip_if_thinned();
    check_every_form(COUNT_OF(shipped) / 2, COUNT_OF(shipped));
}

TEST(every_example_operator_is_tested_and_is_in_the_manual_as_it_is)
{
    glob_t files;
    REQUIRE(glob(SOURCE_FOLDER "/" EXAMPLE("*"), 0, NULL, &files) == 0);
    char *manual = read_source_file("docs/operators.md");
    for (size_t i = 0; i < files.gl_pathc; i++) {
        const char *file = files.gl_pathv[i] + sizeof SOURCE_FOLDER;
        CHECK(i < COUNT_OF(shipped) && strcmp(shipped[i].file, file) == 0, "%s has no reference", file);
        char *source = read_source_file(file);
        CHECK(strstr(manual, strstr(source, "*/\n") + 3), "docs/operators.md does not show %s", file);
        free(source);
    }
    free(manual);
    globfree(&files);
}
