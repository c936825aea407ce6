/* What the collective calls compute, against a serial loop over the whole array. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/util.h"
#include "tests/mpi/rig.h"

enum { LONG = 100000, SHORT = 3000, MAX_SIZE = 128 };

/* An operator as the serial loop sees it. An accumulator starts with its output. */
struct model {
    const scand_op *op;
    uint32_t in_type, out_type;
    size_t in_size, out_size;
    void (*draw)(void *element);
    void (*load)(const void *element, int64_t index, void *acc);
    void (*combine)(void *left, const void *right);
    const void *identity; /* NULL if there is none */
    bool takes_init;
};

struct trial {
    uint32_t kind, flags;
    enum { ON_HOST, ON_DEVICE, ONE_LINE, PLACE_LIMIT } place;
    struct cut cut;
    uint64_t first_index;
    const void *init;
};

static void serial(const struct model *model, const struct trial *t, const char *in, char *out, void *total)
{
    _Alignas(16) char acc[MAX_SIZE] = {0}, value[MAX_SIZE] = {0};
    const void *start = t->init ? t->init : model->identity;
    bool has_value = t->init;
    if (start)
        memcpy(acc, start, model->out_size);
    for (size_t step = 0; step < t->cut.length; step++, has_value = true) {
        size_t i = t->flags & SCAND_REVERSE ? t->cut.length - 1 - step : step;
        memcpy(out + i * model->out_size, acc, model->out_size);
        model->load(in + i * model->in_size, (int64_t)(t->first_index + i), has_value ? value : acc);
        if (has_value)
            model->combine(acc, value);
        if (!(t->flags & SCAND_EXCLUSIVE))
            memcpy(out + i * model->out_size, acc, model->out_size);
    }
    memcpy(total, acc, model->out_size);
}

/* The total follows this rank's results. An empty part is given as NULL. */
static void run_one_line(const struct model *model, const struct trial *t, const char *in, char *out)
{
    scand_error err;
    size_t count = t->cut.count;
    char *total = out + count * model->out_size;
    if (t->kind == SCAND_REDUCE)
        CHECK_OK(scand_mpi_reduce_array(MPI_COMM_WORLD, NULL, model->op, t->flags, count ? in : NULL,
                                        model->in_type, total, model->out_type, count, &err),
                 err);
    else
        CHECK_OK(scand_mpi_scan_array(MPI_COMM_WORLD, NULL, model->op, t->flags, count ? in : NULL,
                                      model->in_type, count ? out : NULL, model->out_type, count, total,
                                      &err),
                 err);
}

static void run_job(const struct model *model, const struct trial *t, const char *in, char *out)
{
    size_t count = t->cut.count, in_bytes = count * model->in_size, out_bytes = (count + 1) * model->out_size;
    scand_job job = {.tag = 7,
                     .op = model->op,
                     .kind = t->kind,
                     .flags = t->flags,
                     .extents = {count},
                     .init = t->init,
                     .first_index = t->first_index,
                     .engine = engine};
    job.in =
        t->place == ON_DEVICE ? upload(in, in_bytes, model->in_type) : scand_array_at(in, model->in_type);
    scand_array results = job.out = t->place == ON_DEVICE ? upload(out, out_bytes, model->out_type)
                                                          : scand_array_at(out, model->out_type);
    scand_array total = {results.buffer, count * model->out_size, .type = results.type};
    if (t->place == ON_HOST && rank % 2)
        job.engine = SCAND_ENGINE_CPU; /* carries pass between the engines */
    if (count == 0)
        job.in.buffer = job.out.buffer = NULL;
    *(t->kind == SCAND_REDUCE ? &job.out : &job.totals) = total;

    scand_error err;
    scand_result result;
    CHECK_OK(scand_mpi_run(MPI_COMM_WORLD, NULL, &job, &result, &err), err);
    CHECK(result.tag == 7 && result.engine == (count ? job.engine : 0), "the engine is %u", result.engine);
    if (t->place == ON_DEVICE)
        download(results, out, out_bytes);
}

static void check_trial(const struct model *model, const struct trial *t)
{
    struct cut cut = t->cut;
    char *whole = own_memory(cut.length * model->in_size), *want = own_memory(cut.length * model->out_size);
    char total[MAX_SIZE];
    for (size_t i = 0; i < cut.length; i++)
        model->draw(whole + i * model->in_size);
    serial(model, t, whole, want, total);

    void *(*memory)(size_t) = t->place == ONE_LINE ? own_memory : shared_memory;
    size_t in_bytes = cut.count * model->in_size, out_bytes = cut.count * model->out_size;
    char *in = memcpy(memory(in_bytes), whole + cut.first * model->in_size, in_bytes);
    char *out = memory(out_bytes + 2 * model->out_size);
    (t->place == ONE_LINE ? run_one_line : run_job)(model, t, in, out);

    bool is_right = t->kind == SCAND_REDUCE ? is_poison(out, out_bytes)
                                            : memcmp(out, want + cut.first * model->out_size, out_bytes) == 0;
    bool has_total = memcmp(out + out_bytes, total, model->out_size) == 0;
    CHECK(is_right && has_total && is_poison(out + out_bytes + model->out_size, model->out_size),
          "a wrong %s: kind %u, flags %u, place %d, %s init, %zu elements from %zu of %zu",
          is_right ? "total" : "scan", t->kind, t->flags, t->place, t->init ? "with" : "no", cut.count,
          cut.first, cut.length);
}

/* Every form with every shape. The places take turns. */
static void check_model(const struct model *model, size_t most)
{
    static const uint32_t forms[][2] = {{SCAND_SCAN, 0},
                                        {SCAND_SCAN, SCAND_EXCLUSIVE},
                                        {SCAND_SCAN, SCAND_REVERSE},
                                        {SCAND_SCAN, SCAND_EXCLUSIVE | SCAND_REVERSE},
                                        {SCAND_REDUCE, 0},
                                        {SCAND_REDUCE, SCAND_REVERSE}};
    for (size_t form = 0; form < COUNT_OF(forms); form++) {
        for (enum shape shape = 0; shape < SHAPE_LIMIT; shape++) {
            struct trial t = {forms[form][0], forms[form][1], (form + shape) % PLACE_LIMIT,
                              .cut = cut_draw(shape, most)};
            bool needs_init = !model->identity && (shape == ALL_EMPTY || t.flags & SCAND_EXCLUSIVE);
            if (needs_init && t.place == ONE_LINE)
                t.place = ON_HOST;
            _Alignas(16) char element[MAX_SIZE], init[MAX_SIZE];
            model->draw(element);
            model->load(element, 0, init);
            if (t.place != ONE_LINE && model->takes_init && (needs_init || random_bits() % 2))
                t.init = init;
            if (t.place != ONE_LINE && random_bits() % 2)
                t.first_index = 1ULL << 33;
            check_trial(model, &t);
        }
    }
}

/* ---- Built-in operators ---- */

static void draw_i32(void *element)
{
    *(int32_t *)element = (int32_t)random_bits();
}

static void load_i32(const void *element, int64_t index, void *acc)
{
    (void)index;
    *(int64_t *)acc = *(const int32_t *)element;
}

static void add(void *left, const void *right)
{
    *(int64_t *)left += *(const int64_t *)right;
}

TEST(sums_are_right_on_uneven_and_empty_ranks)
{
    check_model(
        &(struct model){SCAND_SUM, SCAND_I32, SCAND_I64, 4, 8, draw_i32, load_i32, add, &(int64_t){0}, true},
        LONG);
}

struct least {
    int64_t index;
    int32_t value;
};

static void draw_with_ties(void *element)
{
    *(int32_t *)element = (int32_t)(random_bits() % SHORT);
}

static void load_least(const void *element, int64_t index, void *acc)
{
    *(struct least *)acc = (struct least){index, *(const int32_t *)element};
}

static void keep_least(void *left, const void *right)
{
    struct least *a = left, b = *(const struct least *)right;
    if (b.value < a->value || (b.value == a->value && b.index < a->index))
        *a = b;
}

TEST(argmin_gives_the_lowest_position_in_the_whole_array)
{
    check_model(&(struct model){SCAND_ARGMIN, SCAND_I32, SCAND_I64, 4, 8, draw_with_ties, load_least,
                                keep_least, &(int64_t){-1}, false},
                SHORT);
}

/* ---- A user's operator, which neither commutes nor has an identity, on the largest records ---- */

/* The same definitions as code and as text. Seven maps x -> a x + b are composed, and the span is kept. */
#define BOTH(...) __VA_ARGS__ static const char maps_source[] = "#include <stdint.h>\n" #__VA_ARGS__;
/* clang-format off */
BOTH(
    typedef struct { uint64_t a, b; } map;
    typedef struct { map m0, m1, m2, m3, m4, m5, m6; int64_t first, last; } maps;
    static map then(map f, map g) { return (map){g.a * f.a, g.a * f.b + g.b}; }
    static map make(uint64_t x, uint64_t k) { return (map){x * k | 1, x + k}; }
    static maps load(uint64_t x, int64_t index)
    {
        return (maps){make(x, 1), make(x, 3), make(x, 5), make(x, 7), make(x, 9), make(x, 11), make(x, 13), index, index};
    }
    static maps combine(maps f, maps g)
    {
        return (maps){then(f.m0, g.m0), then(f.m1, g.m1), then(f.m2, g.m2), then(f.m3, g.m3), then(f.m4, g.m4),
                      then(f.m5, g.m5), then(f.m6, g.m6), f.first, g.last};
    }
)
/* clang-format on */

static void draw_u64(void *element)
{
    *(uint64_t *)element = random_bits();
}

static void load_maps(const void *element, int64_t index, void *acc)
{
    *(maps *)acc = load(*(const uint64_t *)element, index);
}

static void combine_maps(void *left, const void *right)
{
    *(maps *)left = combine(*(maps *)left, *(const maps *)right);
}

TEST(an_operator_that_does_not_commute_sees_the_ranks_in_order)
{
    scand_error err;
    scand_op *op = NULL;
    CHECK_OK(scand_op_create(NULL, "maps.c", maps_source, strlen(maps_source), &op, &err), err);
    struct model model = {op, 0, 0, 8, sizeof(maps), draw_u64, load_maps, combine_maps, NULL, true};
    check_model(&model, SHORT);
    /* Long enough for ordinary memory to be copied in several pieces. */
    check_trial(&model,
                &(struct trial){SCAND_SCAN, SCAND_REVERSE, ONE_LINE, .cut = cut_draw(ALTERNATE, LONG)});
    scand_op_destroy(op);
}

/* ---- Floats ---- */

static double draw_double(void)
{
    return (double)(int32_t)random_bits() / 3 * (double)(1 << random_bits() % 20);
}

/* With one element on each rank, only the order of the carries is left to show in the bits. */
TEST(carries_are_folded_from_left_to_right)
{
    for (int round = 0; round < 10; round++) {
        scand_error err;
        double own = 0, want = 0, sum = 0, got = 0, total = 0, reduced = 0;
        for (int r = 0; r < ranks; r++) {
            double x = draw_double();
            sum += x;
            if (r == rank)
                own = x, want = sum;
        }
        CHECK_OK(
            scand_mpi_scan_array(MPI_COMM_WORLD, NULL, NULL, 0, &own, SCAND_F64, &got, 0, 1, &total, &err),
            err);
        CHECK_OK(scand_mpi_reduce_array(MPI_COMM_WORLD, NULL, NULL, 0, &own, SCAND_F64, &reduced, 0, 1, &err),
                 err);
        CHECK(got == want && total == sum && reduced == sum, "%a, %a and %a are not %a and %a", got, total,
              reduced, want, sum);
    }
}

TEST(a_float_total_has_the_bits_of_the_last_result_on_every_rank)
{
    for (int round = 0; round < 4; round++) {
        scand_error err;
        struct cut cut = cut_draw(EMPTY_ENDS, LONG);
        double *whole = shared_memory(cut.length * sizeof *whole), *x = whole + cut.first, total = 0;
        for (size_t i = 0; i < cut.length; i++)
            whole[i] = i % 100 == 7 ? NAN : draw_double();
        bool is_reverse = round % 2;
        CHECK_OK(scand_mpi_scan_array(MPI_COMM_WORLD, NULL, NULL,
                                      SCAND_SKIP_NAN | (is_reverse ? SCAND_REVERSE : 0), x, SCAND_F64, x, 0,
                                      cut.count, &total, &err),
                 err);
        double last = cut.count ? x[is_reverse ? 0 : cut.count - 1] : 0;
        MPI_Bcast(&last, 1, MPI_DOUBLE, is_reverse ? 1 : ranks - 2, MPI_COMM_WORLD);
        CHECK(total == last, "the total is %a, and the last result %a", total, last);
    }
}

/* Each rank's part begins and ends with a zero, and most are long enough to be copied in chunks. */
TEST(a_float_sum_stands_still_at_a_zero_between_ranks)
{
    for (int round = 0; round < 8; round++) {
        scand_error err;
        size_t count = 6 * LONG / (rank == 1 ? 100 : 1);
        double *x = (round & 1 ? shared_memory : own_memory)(count * sizeof *x), ends[MAX_RANKS][2];
        double *y = (round & 2 ? shared_memory : own_memory)(count * sizeof *y);
        for (size_t i = 0; i < 6UL * LONG; i++) /* as many draws on every rank */
            x[i % count] = draw_double() * (rank + 1);
        x[0] = x[count - 1] = 0;
        scand_job job = {.in = scand_array_of(x),
                         .out = scand_array_of(y),
                         .extents = {count},
                         .flags = round & 4 ? SCAND_REVERSE : 0,
                         .init = &(double){0.1},
                         .engine = engine};
        CHECK_OK(scand_mpi_run(MPI_COMM_WORLD, NULL, &job, NULL, &err), err);
        MPI_Allgather((double[]){y[0], y[count - 1]}, 2, MPI_DOUBLE, ends, 2, MPI_DOUBLE, MPI_COMM_WORLD);
        for (int r = 1; r < ranks; r++)
            CHECK(ends[r - 1][1] == ends[r][0], "rank %d ends at %a, and the next at %a", r - 1,
                  ends[r - 1][1], ends[r][0]);
    }
}

/* ---- Around the call ---- */

TEST(a_stream_of_spread_arrays_goes_on_from_its_carry)
{
    scand_carry *carry = memset(shared_memory(sizeof *carry), 0, sizeof *carry);
    int64_t sum = 0;
    for (enum shape shape = SHAPE_LIMIT; shape-- > 0;) {
        scand_error err;
        struct cut cut = cut_draw(shape, SHORT);
        int64_t *x = shared_memory(2 * cut.count * sizeof *x), *want = own_memory(2 * cut.count * sizeof *x);
        for (size_t i = 0; i < cut.length; i++) {
            int32_t value = (int32_t)random_bits();
            sum += value;
            if (i >= cut.first && i - cut.first < cut.count)
                x[2 * (i - cut.first)] = value, want[2 * (i - cut.first)] = sum;
        }
        scand_job job = {.in = scand_array_at(x, SCAND_I64), .extents = {cut.count}, .carry_count = 1};
        job.in.strides = (int64_t[]){2 * sizeof *x};
        job.out = job.in;
        job.carries = job.carry_out = scand_array_at(carry, 0);
        CHECK_OK(scand_mpi_run(MPI_COMM_WORLD, NULL, &job, NULL, &err), err);
        CHECK(memcmp(x, want, 2 * cut.count * sizeof *x) == 0, "wrong sums in shape %d", shape);
    }
}

/* Rank r has r elements, so a mean of the ranks' means would be wrong. */
TEST(a_mean_weighs_each_rank_by_its_elements)
{
    scand_error err;
    int32_t x[MAX_RANKS];
    double means[MAX_RANKS] = {0}, total = 0, reduced = 0;
    int before = rank * (rank - 1) / 2, length = ranks * (ranks - 1) / 2;
    for (int i = 0; i < rank; i++)
        x[i] = 1 + before + i;
    CHECK_OK(scand_mpi_scan_array(MPI_COMM_WORLD, NULL, SCAND_MEAN, 0, x, SCAND_I32, means, 0, (uint64_t)rank,
                                  &total, &err),
             err);
    CHECK_OK(scand_mpi_reduce_array(MPI_COMM_WORLD, NULL, SCAND_MEAN, 0, x, SCAND_I32, &reduced, 0,
                                    (uint64_t)rank, &err),
             err);
    for (int i = 0; i < rank; i++)
        CHECK(means[i] == (1 + x[i]) / 2.0, "the mean of 1 to %d is not %g", x[i], means[i]);
    CHECK(total == (1 + length) / 2.0 && reduced == total, "the whole mean is %g and %g", total, reduced);
}

TEST(the_order_is_that_of_the_communicator)
{
    scand_error err;
    MPI_Comm backwards;
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &backwards);
    int64_t own = rank + 1, got = 0, alone = 0, want = 0;
    for (int r = rank; r < ranks; r += 2)
        want += r + 1;
    CHECK_OK(scand_mpi_scan_array(backwards, NULL, NULL, 0, &own, SCAND_I64, &got, 0, 1, NULL, &err), err);
    CHECK_OK(scand_mpi_reduce_array(MPI_COMM_SELF, NULL, NULL, 0, &own, SCAND_I64, &alone, 0, 1, &err), err);
    CHECK(got == want && alone == own, "got %d and %d", (int)got, (int)alone);
    MPI_Comm_free(&backwards);
}

/* tests/mpi/run makes the first half of the ranks one job, and the rest another. */
TEST(each_of_the_two_nodes_has_one_daemon)
{
    static char sockets[MAX_RANKS][128];
    char own[sizeof *sockets] = "";
    const char *path = getenv("SCAND_SOCKET");
    snprintf(own, sizeof own, "%s", path ? path : "");
    MPI_Allgather(own, sizeof own, MPI_CHAR, sockets, sizeof own, MPI_CHAR, MPI_COMM_WORLD);
    for (int r = 0; r < ranks; r++)
        CHECK((strcmp(own, sockets[r]) == 0) == ((rank < ranks / 2) == (r < ranks / 2)), "rank %d has %s", r,
              sockets[r]);
}
