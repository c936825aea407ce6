/* The bits of a float result depend on the data and the engine, and on nothing else. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "common/util.h"
#include "tests/support/daemon.h"
#include "tests/support/test.h"

enum { WIDEST_VECTOR = 64 };

/* An array to scan, and the bits of its first scan. */
struct sample {
    uint32_t type;
    uint64_t count, size;
    char *input, *want;
};

/* Where a sample is scanned. On the host, `in` and `out` are their own mirrors. */
struct place {
    scand_client *client;
    scand_buffer *in, *out, *in_mirror, *out_mirror;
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
    if (where == SCAND_DEVICE) {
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

static const char *scan(const struct sample *sample, const struct place *place, uint64_t in_offset,
                        uint64_t out_offset)
{
    char *in = scand_buffer_data(place->in_mirror), *out = scand_buffer_data(place->out_mirror);
    memcpy(in + in_offset, sample->input, sample->size);
    memset(out + out_offset, 0xff, sample->size);
    copy(place->client, place->in, place->in_mirror);
    copy(place->client, place->out, place->out_mirror);
    run(place->client, (scand_job){.in = {.buffer = place->in, .offset = in_offset, .type = sample->type},
                                   .out = {.buffer = place->out, .offset = out_offset},
                                   .extents = {sample->count}});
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
    double huge = 0;
    for (uint64_t i = 0; i < sample->count; i++) {
        double term = ldexp((double)(int64_t)test_random(), -63);
        if (i % 14 == 3)
            term = huge = ldexp(term, 40);
        else if (i % 14 == 8)
            term = -huge;
        if (sample->type == SCAND_F32)
            ((float *)sample->input)[i] = (float)term;
        else
            ((double *)sample->input)[i] = term;
    }
}

/* Equal bits prove something only if the scan is a sum, and if another order gives other bits. */
static void check_is_sensitive(const struct sample *sample)
{
    double serial = 0;
    uint64_t far = 0, different = 0;
    for (uint64_t i = 0; i < sample->count; i++) {
        serial += element_of(sample, sample->input, i);
        double found = element_of(sample, sample->want, i);
        far += !(fabs(found - serial) <= 1e-3 * sqrt((double)i + 100) + 1e-6 * fabs(serial));
        different += found != (sample->type == SCAND_F32 ? (float)serial : serial);
    }
    CHECK(far == 0, "%" PRIu64 " outputs are far from a serial sum's", far);
    CHECK(different > sample->count / 4, "only %" PRIu64 " outputs show the order of additions", different);
}

static struct sample sample_create(uint32_t type, uint64_t size)
{
    struct sample sample = {.type = type, .count = size / scand_type_size(type) - 3};
    sample.size = sample.count * scand_type_size(type);
    struct place place = place_create(daemon_shared(), SCAND_HOST, sample.size);
    REQUIRE(sample.input = scand_alloc(place.client, sample.size, NULL));
    REQUIRE(sample.want = scand_alloc(place.client, sample.size, NULL));
    draw_input(&sample);
    memcpy(sample.want, scan(&sample, &place, 0, 0), sample.size);
    check_is_sensitive(&sample);
    return sample;
}

static bool gives_same_bits(const struct sample *sample, const struct place *place, uint64_t in_offset,
                            uint64_t out_offset)
{
    return CHECK(memcmp(scan(sample, place, in_offset, out_offset), sample->want, sample->size) == 0,
                 "%s from offset %" PRIu64 " to offset %" PRIu64 " of a %s buffer gives other bits",
                 scand_type_name(sample->type), in_offset, out_offset,
                 place->in == place->in_mirror ? "host" : "device");
}

TEST(a_float_scan_gives_the_same_bits_on_every_run)
{
    uint64_t size = test_engine() == SCAND_ENGINE_CPU ? 2 * MIB : test_is_simulated() ? MIB : 16 * MIB;
    for (uint32_t type = SCAND_F32; type <= SCAND_F64; type++) {
        struct sample sample = sample_create(type, size);
        struct place place = place_create(daemon_shared(), SCAND_DEVICE, size);
        for (int i = 0; i < (test_is_simulated() ? 5 : 100); i++)
            if (!gives_same_bits(&sample, &place, 0, 0))
                break;
    }
}

TEST(a_float_scan_gives_the_same_bits_at_every_alignment)
{
    uint64_t size = test_is_simulated() ? 128 * KIB : MIB;
    for (uint32_t type = SCAND_F32; type <= SCAND_F64; type++) {
        struct sample sample = sample_create(type, size);
        for (uint32_t where = SCAND_HOST; where <= SCAND_DEVICE; where++) {
            struct place place = place_create(daemon_shared(), where, size);
            uint64_t step = scand_type_size(type), limit = test_is_simulated() ? 16 : WIDEST_VECTOR;
            for (uint64_t offset = step; offset < limit; offset += step) {
                gives_same_bits(&sample, &place, offset, offset);
                gives_same_bits(&sample, &place, offset, 0);
                gives_same_bits(&sample, &place, 0, offset);
            }
        }
    }
}

TEST(a_float_scan_gives_the_same_bits_pinned_staged_and_on_the_device)
{
    if (test_engine() == SCAND_ENGINE_CPU)
        test_skip("only the GPU engine pins");
    /* Staged, this is several slices. */
    uint64_t size = test_is_simulated() ? 17 * MIB : 50 * MIB;
    struct place staged = place_create(daemon_start("--pin-limit", "0", NULL), SCAND_HOST, size);
    struct place device = place_create(daemon_shared(), SCAND_DEVICE, size);
    for (uint32_t type = SCAND_F32; type <= SCAND_F64; type++) {
        struct sample pinned = sample_create(type, size);
        gives_same_bits(&pinned, &staged, 0, 0);
        gives_same_bits(&pinned, &device, 0, 0);
    }
}

/* Of two NaNs min keeps the earlier, which makes it a built-in operator that does not commute. */
TEST(min_keeps_the_first_of_several_nans)
{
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
        if (!CHECK(y[i] == x[min_u64(i, FIRST)], "element %u of the scan is %#x", i, y[i]))
            break;

    job.kind = SCAND_REDUCE;
    run(client, job);
    CHECK(y[0] == x[FIRST], "the reduction is %#x, not %#x", y[0], x[FIRST]);
}
