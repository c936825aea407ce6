/* The bits of a float result depend on the data and the engine, and on nothing else. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/hash.h"
#include "common/util.h"
#include "tests/support/daemon.h"
#include "tests/support/test.h"

enum { WIDEST_VECTOR = 64, FEW_SHAPES = 3 };

/* Terms repeat their pattern every CYCLE elements of a line, and segments are whole cycles. */
enum { CYCLE = 14, SEGMENT_LENGTH = CYCLE * 1499 };

enum cut { UNCUT, BY_LENGTH, BY_OFFSETS, BY_HEADS };

static const struct shape {
    const char *name;
    uint32_t type;
    enum cut cut;
    uint64_t width; /* how many columns there are */
} shapes[] = {
    {"an f64 line", SCAND_F64, UNCUT, 1},
    {"f32 segments by offsets", SCAND_F32, BY_OFFSETS, 1},
    {"a few f32 columns", SCAND_F32, UNCUT, 3},
    /* The simulator is too slow to bounce these too. */
    {"an f32 line", SCAND_F32, UNCUT, 1},
    {"f32 segments by length", SCAND_F32, BY_LENGTH, 1},
    {"f32 segments by heads", SCAND_F32, BY_HEADS, 1},
    {"many f32 columns", SCAND_F32, UNCUT, 260},
};

/* An array to scan, and the bits of its first scan. */
struct sample {
    const struct shape *shape;
    uint32_t type;
    uint64_t count, size;
    char *input, *want;
};

/* Where a sample is scanned. On the host, buffers are their own mirrors. */
struct place {
    scand_client *client;
    scand_buffer *in, *out, *marks, *in_mirror, *out_mirror, *marks_mirror;
};

static scand_buffer *buffer_create(scand_client *client, uint32_t where, uint64_t size)
{
    scand_buffer *buffer;
    scand_error err;
    REQUIRE_OK(scand_buffer_create(client, where, size, &buffer, &err), err);
    return buffer;
}

static struct place place_create(const struct daemon *daemon, uint32_t where, uint64_t size)
{
    struct place place = {.client = daemon_connect(daemon)};
    size += WIDEST_VECTOR;
    place.in = place.in_mirror = buffer_create(place.client, SCAND_HOST, size);
    place.out = place.out_mirror = buffer_create(place.client, SCAND_HOST, size);
    place.marks = place.marks_mirror = buffer_create(place.client, SCAND_HOST, size);
    if (where == SCAND_DEVICE) {
        place.marks = buffer_create(place.client, where, size);
        place.in = buffer_create(place.client, where, size);
        place.out = buffer_create(place.client, where, size);
    }
    return place;
}

static void run(scand_client *client, scand_job job)
{
    scand_error err;
    job.engine = test_engine();
    REQUIRE_OK(scand_run(client, &job, NULL, &err), err);
}

static void copy(scand_client *client, scand_buffer *to, scand_buffer *from)
{
    scand_job job = {.kind = SCAND_COPY, .in.buffer = from, .out.buffer = to};
    job.extents[0] = scand_buffer_size(from);
    if (to != from)
        run(client, job);
}

static void cut(const struct sample *sample, const struct place *place, scand_job *job)
{
    uint32_t *marks = scand_buffer_data(place->marks_mirror);
    const scand_array array = {.buffer = place->marks, .type = SCAND_U32};
    if (sample->shape->cut == BY_LENGTH) {
        job->segment_length = SEGMENT_LENGTH;
    } else if (sample->shape->cut == BY_OFFSETS) {
        job->offsets = array;
        job->segment_count = divide_up(sample->count, SEGMENT_LENGTH);
        for (uint64_t i = 0; i <= job->segment_count; i++)
            marks[i] = (uint32_t)min_u64(i * SEGMENT_LENGTH, sample->count);
    } else if (sample->shape->cut == BY_HEADS) {
        job->heads = array;
        for (uint64_t i = 0; i < sample->count; i++)
            marks[i] = i % SEGMENT_LENGTH == 0;
    }
    if (job->offsets.buffer || job->heads.buffer)
        copy(place->client, place->marks, place->marks_mirror);
}

static const char *scan(const struct sample *sample, const struct place *place, uint64_t in_offset,
                        uint64_t out_offset)
{
    char *in = scand_buffer_data(place->in_mirror), *out = scand_buffer_data(place->out_mirror);
    memcpy(in + in_offset, sample->input, sample->size);
    memset(out + out_offset, 0xff, sample->size);
    copy(place->client, place->in, place->in_mirror);
    copy(place->client, place->out, place->out_mirror);
    const uint64_t width = sample->shape->width;
    scand_job job = {.in = {.buffer = place->in, .offset = in_offset, .type = sample->type},
                     .out = {.buffer = place->out, .offset = out_offset},
                     .rank = width > 1 ? 2 : 1,
                     .extents = {sample->count / width, width > 1 ? width : 0}};
    cut(sample, place, &job);
    run(place->client, job);
    copy(place->client, place->out_mirror, place->out);
    return out + out_offset;
}

static double element_of(const struct sample *sample, const char *array, uint64_t index)
{
    return sample->type == SCAND_F32 ? ((const float *)array)[index] : ((const double *)array)[index];
}

/* Each huge term is soon taken away again. What it rounded off the sum shows even in an f32 that was
 * accumulated in f64, and depends on the order of the additions. */
static void draw_input(struct sample *sample)
{
    const uint64_t width = sample->shape->width;
    for (uint64_t i = 0; i < sample->count; i++) {
        double term = ldexp((double)(int64_t)test_random(), -63);
        if (i / width % CYCLE == 3)
            term = ldexp(term, 40);
        else if (i / width % CYCLE == 8)
            term = -element_of(sample, sample->input, i - 5 * width);
        if (sample->type == SCAND_F32)
            ((float *)sample->input)[i] = (float)term;
        else
            ((double *)sample->input)[i] = term;
    }
}

/* Equal bits prove something only if the scan is a sum, and if another order gives other bits. An engine
 * may well add up a column in serial order, so for columns that is not asked. */
static void check_is_sensitive(const struct sample *sample)
{
    const struct shape *shape = sample->shape;
    uint64_t far = 0, different = 0;
    for (uint64_t column = 0; column < shape->width; column++) {
        double serial = 0;
        for (uint64_t i = column; i < sample->count; i += shape->width) {
            if (shape->cut != UNCUT && i % SEGMENT_LENGTH == 0)
                serial = 0;
            serial += element_of(sample, sample->input, i);
            double found = element_of(sample, sample->want, i);
            far += !(fabs(found - serial) <= 1e-3 * sqrt((double)i + 100) + 1e-6 * fabs(serial));
            different += found != (sample->type == SCAND_F32 ? (float)serial : serial);
        }
    }
    CHECK(far == 0, "%s: %" PRIu64 " outputs are far from a serial sum's", shape->name, far);
    if (shape->width == 1)
        CHECK(different > sample->count / 4, "%s: only %" PRIu64 " outputs show the order of additions",
              shape->name, different);
}

static struct sample sample_create(const struct shape *shape, const struct place *host)
{
    struct sample sample = {.shape = shape, .type = shape->type};
    uint64_t element_size = scand_type_size(shape->type), size = scand_buffer_size(host->in) - WIDEST_VECTOR;
    sample.count = (size / element_size - 3) / shape->width * shape->width;
    sample.size = sample.count * element_size;
    REQUIRE(sample.input = scand_alloc(host->client, sample.size, NULL));
    REQUIRE(sample.want = scand_alloc(host->client, sample.size, NULL));
    draw_input(&sample);
    memcpy(sample.want, scan(&sample, host, 0, 0), sample.size);
    check_is_sensitive(&sample);
    return sample;
}

static void sample_destroy(struct sample *sample)
{
    scand_free(sample->input);
    scand_free(sample->want);
}

static bool gives_same_bits(const struct sample *sample, const struct place *place, uint64_t in_offset,
                            uint64_t out_offset)
{
    return CHECK(memcmp(scan(sample, place, in_offset, out_offset), sample->want, sample->size) == 0,
                 "%s from offset %" PRIu64 " to offset %" PRIu64 " of a %s buffer gives other bits",
                 sample->shape->name, in_offset, out_offset,
                 place->in == place->in_mirror ? "host" : "device");
}

TEST(a_float_scan_gives_the_same_bits_on_every_run)
{
    uint64_t size = test_engine() == SCAND_ENGINE_CPU ? 2 * MIB : test_is_simulated() ? MIB : 16 * MIB;
    struct place host = place_create(daemon_shared(), SCAND_HOST, size);
    struct place device = place_create(daemon_shared(), SCAND_DEVICE, size);
    for (const struct shape *shape = shapes; shape < shapes + COUNT_OF(shapes); shape++) {
        struct sample sample = sample_create(shape, &host);
        for (int i = 0; i < (test_is_simulated() ? 3 : 100); i++)
            if (!gives_same_bits(&sample, &device, 0, 0))
                break;
        sample_destroy(&sample);
    }
}

TEST(a_float_scan_gives_the_same_bits_at_every_alignment)
{
    uint64_t size = test_is_simulated() ? 128 * KIB : MIB, limit = test_is_simulated() ? 16 : WIDEST_VECTOR;
    const struct place places[] = {place_create(daemon_shared(), SCAND_HOST, size),
                                   place_create(daemon_shared(), SCAND_DEVICE, size)};
    for (const struct shape *shape = shapes; shape < shapes + COUNT_OF(shapes); shape++) {
        struct sample sample = sample_create(shape, &places[0]);
        uint64_t step = scand_type_size(shape->type);
        for (const struct place *place = places; place < places + COUNT_OF(places); place++) {
            for (uint64_t offset = step; offset < limit; offset += step) {
                gives_same_bits(&sample, place, offset, offset);
                gives_same_bits(&sample, place, offset, 0);
                gives_same_bits(&sample, place, 0, offset);
            }
        }
        sample_destroy(&sample);
    }
}

TEST(a_float_scan_gives_the_same_bits_pinned_bounced_and_on_the_device)
{
    if (test_engine() == SCAND_ENGINE_CPU)
        test_skip("only the GPU engine pins");
    /* Bounced, this is more than one slice. */
    uint64_t size = test_is_simulated() ? 9 * MIB : 26 * MIB;
    struct place pinned = place_create(daemon_shared(), SCAND_HOST, size);
    struct place bounced = place_create(daemon_start("--pin-limit", "0", NULL), SCAND_HOST, size);
    struct place device = place_create(daemon_shared(), SCAND_DEVICE, size);
    size_t count = test_is_simulated() ? FEW_SHAPES : COUNT_OF(shapes);
    for (const struct shape *shape = shapes; shape < shapes + count; shape++) {
        struct sample sample = sample_create(shape, &pinned);
        gives_same_bits(&sample, &bounced, 0, 0);
        gives_same_bits(&sample, &device, 0, 0);
        sample_destroy(&sample);
    }
}

/* ---- By groups: f64 of many sizes, in groups that are few enough to be tallied, and too many ---- */

enum { FEW_GROUPS = 200, MANY_GROUPS = 70000 };

static const struct by_groups {
    uint32_t kind, groups;
} jobs_by_groups[] = {{SCAND_REDUCE, FEW_GROUPS},
                      {SCAND_SCAN, FEW_GROUPS},
                      {SCAND_REDUCE, MANY_GROUPS},
                      {SCAND_SCAN, MANY_GROUPS}};

static uint64_t count_by_groups(const struct place *place)
{
    return scand_buffer_size(place->in) / sizeof(double);
}

/* The same every time. Half the elements are in three groups, so some are long however many there are. */
static void load_groups(const struct place *place, uint32_t groups)
{
    double *x = scand_buffer_data(place->in_mirror);
    uint32_t *keys = scand_buffer_data(place->marks_mirror);
    unsigned short state[3] = {1, 2, 3};
    for (uint64_t i = 0; i < count_by_groups(place); i++) {
        x[i] = ldexp(erand48(state) - 0.5, (int)(nrand48(state) % 30));
        keys[i] = (uint32_t)nrand48(state) % (i % 2 ? groups : 3);
    }
    copy(place->client, place->in, place->in_mirror);
    copy(place->client, place->marks, place->marks_mirror);
}

/* Returns a hash of the output, which the place then has. */
static uint64_t sum_by_groups(const struct place *place, const struct by_groups *job)
{
    uint64_t count = count_by_groups(place),
             size = (job->kind == SCAND_SCAN ? count : job->groups) * sizeof(double);
    void *out = memset(scand_buffer_data(place->out_mirror), 0xff, size);
    copy(place->client, place->out, place->out_mirror);
    run(place->client, (scand_job){.kind = job->kind,
                                   .in = {.buffer = place->in, .type = SCAND_F64},
                                   .out.buffer = place->out,
                                   .groups = {.buffer = place->marks, .type = SCAND_U32},
                                   .segment_count = job->groups,
                                   .extents = {count}});
    copy(place->client, place->out_mirror, place->out);
    return hash_more(HASH_START, out, size);
}

/* As in check_is_sensitive. */
static void check_groups_are_sensitive(const struct place *place, const struct by_groups *job)
{
    static double serial[MANY_GROUPS];
    const double *x = scand_buffer_data(place->in_mirror), *out = scand_buffer_data(place->out_mirror);
    const uint32_t *keys = scand_buffer_data(place->marks_mirror);
    uint64_t far = 0, different = 0, count = count_by_groups(place);
    memset(serial, 0, sizeof serial);
    for (uint64_t i = 0; i < count + job->groups; i++) {
        double wanted = i < count ? (serial[keys[i]] += x[i]) : serial[i - count];
        if ((i < count) != (job->kind == SCAND_SCAN))
            continue;
        double found = out[i < count ? i : i - count];
        far += !(fabs(found - wanted) < 0.01);
        different += found != wanted;
    }
    CHECK(far == 0 && different > 0,
          "kind %u, %u groups: %" PRIu64 " outputs are far from a serial sum's, and %" PRIu64 " differ",
          job->kind, job->groups, far, different);
}

static void check_groups_alike(const struct place *first, const struct place *others, size_t count,
                               int reruns)
{
    for (const struct by_groups *job = jobs_by_groups; job < jobs_by_groups + COUNT_OF(jobs_by_groups);
         job++) {
        load_groups(first, job->groups);
        uint64_t wanted = sum_by_groups(first, job);
        check_groups_are_sensitive(first, job);
        for (const struct place *other = others; other < others + count; other++) {
            load_groups(other, job->groups);
            for (int i = 0; i < reruns; i++)
                if (!CHECK(sum_by_groups(other, job) == wanted,
                           "kind %u, %u groups: run %d in place %td gives other bits", job->kind, job->groups,
                           i, other - others))
                    break;
        }
    }
}

TEST(float_sums_by_groups_give_the_same_bits_on_every_run)
{
    uint64_t size = test_has_real_gpu() ? 8 * MIB : 600 * KIB;
    struct place host = place_create(daemon_shared(), SCAND_HOST, size);
    struct place device = place_create(daemon_shared(), SCAND_DEVICE, size);
    check_groups_alike(&host, &device, 1, test_is_simulated() ? 1 : 100);
}

TEST(float_sums_by_groups_give_the_same_bits_on_any_number_of_threads)
{
    if (test_engine() != SCAND_ENGINE_CPU)
        test_skip("the run on the CPU engine covers it");
    const char *const threads[] = {"1", "2", "7"};
    struct place places[COUNT_OF(threads)];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        places[i] = place_create(daemon_start("--threads", threads[i], NULL), SCAND_HOST, 8 * MIB);
    check_groups_alike(places, places + 1, COUNT_OF(places) - 1, 2);
}

/* ---- Other ways to the same sums ---- */

/* scand_run takes ordinary memory in chunks. */
TEST(a_float_scan_gives_the_same_bits_in_ordinary_and_in_shared_memory)
{
    enum { COUNT = 500003 };
    static double own_in[COUNT], own_out[COUNT];
    scand_client *client = daemon_connect(daemon_shared());
    double *x = scand_alloc(client, 2 * sizeof own_in, NULL), *y = x + COUNT, totals[2];
    REQUIRE(x);
    for (size_t i = 0; i < COUNT; i++)
        x[i] = own_in[i] = ldexp((double)(int64_t)test_random(), -63);
    for (uint32_t flags = 0; flags <= SCAND_REVERSE; flags += SCAND_REVERSE) {
        scand_carry carries[2] = {0};
        for (int side = 0; side < 2; side++)
            run(client, (scand_job){.in = scand_array_of(side ? own_in : x),
                                    .out = scand_array_of(side ? own_out : y),
                                    .totals = scand_array_of(totals + side),
                                    .carry_out = scand_array_at(carries + side, 0),
                                    .extents = {COUNT},
                                    .flags = flags,
                                    .init = flags ? &(double){0.1} : NULL});
        CHECK(memcmp((void *)y, (void *)own_out, sizeof own_out) == 0 && totals[0] == totals[1] &&
                  memcmp(carries, carries + 1, sizeof *carries) == 0,
              "with flags %u the bits differ", flags);
    }
}

/* A new daemon sends its first long scans across the bus in either way by turns. */
TEST(a_float_scan_gives_the_same_bits_whichever_way_it_crosses_the_bus)
{
    if (!test_has_real_gpu())
        test_skip("it needs a GPU");
    enum { COUNT = 50000003 };
    const size_t size = COUNT * sizeof(float);
    const scand_job jobs[] = {{.flags = 0},
                              {.flags = SCAND_EXCLUSIVE, .init = &(double){0.1}, .init_type = SCAND_F64},
                              {.segment_length = 999983}};
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        scand_client *client = daemon_connect(daemon_start(NULL));
        float *x = scand_alloc(client, 3 * size, NULL);
        REQUIRE(x);
        float *first = x + COUNT, *again = first + COUNT;
        for (size_t k = 0; k < COUNT; k++)
            x[k] = (float)test_random_below(1 << 24) / 1000;
        for (int run = 0; run < 4; run++) {
            bool in_place = run > 1;
            scand_job job = jobs[i];
            job.engine = SCAND_ENGINE_GPU;
            job.extents[0] = COUNT;
            job.out = scand_array_of(run ? again : first);
            job.in = in_place ? job.out : scand_array_of(x);
            in_place ? memcpy(again, x, size) : memset(run ? again : first, 0xff, size);
            scand_error err;
            REQUIRE_OK(scand_run(client, &job, NULL, &err), err);
            CHECK(!run || memcmp((void *)first, (void *)again, size) == 0, "run %d of job %zu differs", run,
                  i);
        }
    }
}

/* Which of two NaNs their sum keeps depends on the order of an instruction's operands, and a compiler is free
 * to swap those. So a total that is worked out apart from the last output may have other bits. */
TEST(a_total_has_the_bits_of_the_last_output_when_two_nans_meet)
{
    enum { LONGEST = 64, NAN_BITS = 0x7fc00001 };
    const uint32_t other_nan_bits = 0xffc00002;
    scand_client *client = daemon_connect(daemon_shared());
    uint32_t *x = scand_alloc(client, (2 * LONGEST + 1) * sizeof *x, NULL);
    REQUIRE(x);
    uint32_t *y = x + LONGEST, *total = y + LONGEST;
    for (uint64_t count = 2; count <= LONGEST; count++) {
        memset(x, 0, (2 * LONGEST + 1) * sizeof *x);
        x[0] = other_nan_bits;
        x[count - 1] = NAN_BITS;
        run(client, (scand_job){.in = scand_array_at(x, SCAND_F32),
                                .out = scand_array_at(y, SCAND_F32),
                                .totals = scand_array_at(total, SCAND_F32),
                                .extents = {count}});
        if (!CHECK(*total == y[count - 1] && (*total & INT32_MAX) >= 0x7fc00000,
                   "of %" PRIu64 " elements, the total is %#x and the last output %#x", count, *total,
                   y[count - 1]))
            break;
    }
}

/* Of two NaNs min keeps the earlier, which makes it a built-in operator that does not commute. A real GPU has
 * an instruction that gives a NaN of its own. */
TEST(min_keeps_the_first_of_several_nans)
{
    uint32_t bits = test_has_real_gpu() ? 0x7fc00000 : ~0U; /* that count */
    enum { COUNT = 100000, FIRST = 5, QUIET_NAN = 0x7fc00000, ONE = 0x3f800000 };
    scand_client *client = daemon_connect(daemon_shared());
    uint32_t *x = scand_alloc(client, COUNT * sizeof *x, NULL);
    uint32_t *y = scand_alloc(client, COUNT * sizeof *y, NULL);
    REQUIRE(x && y);
    for (uint32_t i = 0; i < COUNT; i++)
        x[i] = i < FIRST ? ONE : QUIET_NAN | (i + COUNT / 2) % COUNT;
    scand_job job = {.op = SCAND_MIN,
                     .in = scand_array_at(x, SCAND_F32),
                     .out = scand_array_at(y, SCAND_F32),
                     .extents = {COUNT}};
    run(client, job);
    for (uint32_t i = 0; i < COUNT; i++)
        if (!CHECK(((y[i] ^ x[min_u64(i, FIRST)]) & bits) == 0, "element %u of the scan is %#x", i, y[i]))
            break;

    job.kind = SCAND_REDUCE;
    run(client, job);
    CHECK(((y[0] ^ x[FIRST]) & bits) == 0, "the reduction is %#x, not %#x", y[0], x[FIRST]);
}
