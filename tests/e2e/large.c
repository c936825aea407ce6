/* Jobs of gigabytes, run only when $SCAND_TEST_LARGE is set. Fresh memory is what takes the time, so scans
 * are in place, and an element is a hash of its index, which a check can compute again. */
#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "common/util.h"
#include "tests/support/daemon.h"
#include "tests/support/test.h"

#define PAST_32_BITS (((uint64_t)1 << 32) + 5)
#define PEAK_INDEX (PAST_32_BITS - 2)

enum { PARTS = 64 };

/* What one thread fills and checks. */
struct part {
    const struct line *line;
    uint64_t begin, end;
    uint64_t sum, sum_before;
    uint64_t first_wrong; /* `end` if none is */
};

/* Elements of u8, u64 or f32 in a host buffer. */
struct line {
    scand_client *client;
    scand_buffer *host;
    uint32_t type;
    uint64_t count, seed, sum;
    uint64_t width, segment_length; /* of u8 alone: how many columns there are, and where sums start afresh */
    struct part parts[PARTS];
};

/* ---- Data ---- */

/* An f32 is a positive integer of up to 35 bits, so that 2^28 of them have an exact sum in 64 bits. */
static inline uint64_t element_at(uint32_t type, uint64_t seed, uint64_t index)
{
    uint64_t hash = (seed + index) * 0x9e3779b97f4a7c15;
    hash = (hash ^ hash >> 32) * 0xbf58476d1ce4e5b9;
    if (type == SCAND_U8)
        return index == PEAK_INDEX ? UINT8_MAX : 1 + (hash >> 57);
    return type == SCAND_F32 ? (hash >> 40 | 1) << (hash >> 32 & 0xff) % 12 : hash;
}

static inline bool is_within_an_ulp(float found, uint64_t exact)
{
    /* An integer's ulp is 1 from 2^23 to 2^24, and below that the sum must be exact. */
    uint64_t ulp = ((uint64_t)1 << (63 - __builtin_clzll(exact))) >> 23;
    return fabsl((long double)found - (long double)exact) <= (long double)ulp;
}

static void *fill_part(void *argument)
{
    struct part *part = argument;
    void *data = scand_buffer_data(part->line->host);
    uint32_t type = part->line->type;
    uint64_t seed = part->line->seed, sum = 0;
    for (uint64_t i = part->begin, end = part->end; i < end; i++) {
        uint64_t element = element_at(type, seed, i);
        sum += element;
        if (type == SCAND_U8)
            ((uint8_t *)data)[i] = (uint8_t)element;
        else if (type == SCAND_F32)
            ((float *)data)[i] = (float)element;
        else
            ((uint64_t *)data)[i] = element;
    }
    part->sum = sum;
    return NULL;
}

/* If each output is the one before it in its column plus its own element, then all are right. */
static void *check_part_of_bytes(void *argument)
{
    struct part *part = argument;
    const uint8_t *data = scand_buffer_data(part->line->host);
    const uint64_t seed = part->line->seed, width = part->line->width, length = part->line->segment_length;
    uint64_t i = part->begin;
    for (uint64_t position = i % length; i < part->end; i++) {
        if (data[i] != (uint8_t)((position < width ? 0 : data[i - width]) + element_at(SCAND_U8, seed, i)))
            break;
        position = position + 1 == length ? 0 : position + 1;
    }
    part->first_wrong = i;
    return NULL;
}

static void *check_part(void *argument)
{
    struct part *part = argument;
    const void *data = scand_buffer_data(part->line->host);
    uint32_t type = part->line->type;
    uint64_t seed = part->line->seed, sum = part->sum_before, i = part->begin;
    for (; i < part->end; i++) {
        sum += element_at(type, seed, i);
        if (type == SCAND_F32 ? !is_within_an_ulp(((const float *)data)[i], sum)
                              : ((const uint64_t *)data)[i] != sum)
            break;
    }
    part->first_wrong = i;
    return NULL;
}

static void for_each_part(struct line *line, void *(*work)(void *))
{
    pthread_t threads[PARTS];
    size_t started = 0;
    while (started < PARTS && pthread_create(&threads[started], NULL, work, &line->parts[started]) == 0)
        started++;
    for (size_t i = 0; i < started; i++)
        pthread_join(threads[i], NULL);
    REQUIRE(started == PARTS);
}

static void fill(struct line *line)
{
    line->seed = test_random();
    for (uint64_t i = 0; i < PARTS; i++)
        line->parts[i] = (struct part){
            .line = line, .begin = line->count * i / PARTS, .end = line->count * (i + 1) / PARTS};
    for_each_part(line, fill_part);
    line->sum = 0;
    for (size_t i = 0; i < PARTS; i++) {
        line->parts[i].sum_before = line->sum;
        line->sum += line->parts[i].sum;
    }
}

static void check_scanned(struct line *line, const char *where)
{
    for_each_part(line, line->type == SCAND_U8 ? check_part_of_bytes : check_part);
    for (const struct part *part = line->parts; part < line->parts + PARTS; part++)
        if (!CHECK(part->first_wrong == part->end, "%s: element %" PRIu64 " of the scan is wrong", where,
                   part->first_wrong))
            return;
}

/* ---- Jobs ---- */

static void skip_unless_asked(void)
{
    if (!getenv("SCAND_TEST_LARGE"))
        test_skip("it takes gigabytes; set SCAND_TEST_LARGE=1");
}

static scand_buffer *buffer_for(const struct line *line, uint32_t where)
{
    scand_buffer *buffer;
    scand_error err;
    uint64_t size = line->count * scand_type_size(line->type);
    REQUIRE_OK(scand_buffer_create(line->client, where, size, &buffer, &err), err);
    return buffer;
}

static struct line line_create(const struct daemon *daemon, uint32_t type, uint64_t count)
{
    struct line line = {
        .client = daemon_connect(daemon), .type = type, .count = count, .width = 1, .segment_length = count};
    line.host = buffer_for(&line, SCAND_HOST);
    return line;
}

static void run(const struct line *line, scand_job job)
{
    scand_error err;
    scand_result result;
    job.in.type = line->type;
    job.extents[0] = job.rank == 2 ? line->count / job.extents[1] : line->count;
    REQUIRE_OK(scand_run(line->client, &job, &result, &err), err);
    CHECK(!job.engine || result.engine == job.engine, "the job ran on engine %u", result.engine);
}

static void copy(const struct line *line, scand_buffer *to, scand_buffer *from)
{
    if (to != from)
        run(line, (scand_job){.kind = SCAND_COPY, .in.buffer = from, .out.buffer = to});
}

static void scan(const struct line *line, scand_buffer *buffer, uint32_t engine)
{
    run(line, (scand_job){.in.buffer = buffer, .out.buffer = buffer, .engine = engine});
}

static uint64_t reduce(const struct line *line, scand_job job, uint32_t out_type)
{
    uint64_t *out = scand_alloc(line->client, sizeof *out, NULL);
    REQUIRE(out);
    *out = test_random();
    job.kind = SCAND_REDUCE;
    job.out = scand_array_at(out, out_type);
    run(line, job);
    return *out;
}

static void check_bytes_in(struct line *line, scand_buffer *buffer, uint32_t engine, const char *where)
{
    fill(line);
    copy(line, buffer, line->host);
    scand_job job = {.in.buffer = buffer, .engine = engine};
    uint64_t sum = reduce(line, job, SCAND_U64);
    CHECK(sum == line->sum, "%s: the sum is %" PRIu64 ", not %" PRIu64, where, sum, line->sum);
    job.op = SCAND_ARGMAX;
    uint64_t peak = reduce(line, job, SCAND_I64);
    CHECK(peak == PEAK_INDEX, "%s: argmax is %" PRIu64 ", not %" PRIu64, where, peak, PEAK_INDEX);
    scan(line, buffer, engine);
    copy(line, line->host, buffer);
    check_scanned(line, where);
}

TEST(scan_reduce_and_argmax_count_past_32_bits)
{
    skip_unless_asked();
    struct line line = line_create(daemon_shared(), SCAND_U8, PAST_32_BITS);
    check_bytes_in(&line, line.host, test_engine(), "host buffer");
    check_bytes_in(&line, buffer_for(&line, SCAND_DEVICE), test_engine(), "device buffer");
    if (test_engine() != SCAND_ENGINE_CPU)
        check_bytes_in(&line, line.host, SCAND_ENGINE_CPU, "cpu engine");
}

static void check_scan_on_device(struct line *line, scand_buffer *device, scand_job job, const char *what)
{
    fill(line);
    copy(line, device, line->host);
    job.in.buffer = job.out.buffer = device;
    job.engine = test_engine();
    run(line, job);
    copy(line, line->host, device);
    check_scanned(line, what);
}

TEST(segments_and_columns_count_past_32_bits)
{
    enum { SEGMENTS = 7, WIDTH = 3 };
    _Static_assert(PAST_32_BITS % WIDTH == 0, "rows are whole");
    skip_unless_asked();
    struct line line = line_create(daemon_shared(), SCAND_U8, PAST_32_BITS);
    /* Without a GPU, a device buffer would only be a second copy. */
    scand_buffer *device = test_engine() == SCAND_ENGINE_CPU ? line.host : buffer_for(&line, SCAND_DEVICE);

    line.segment_length = (PAST_32_BITS - 3) / (SEGMENTS - 1); /* so that the last starts past 2^32 */
    check_scan_on_device(&line, device, (scand_job){.segment_length = line.segment_length}, "by length");

    uint64_t *offsets = scand_alloc(line.client, (SEGMENTS + 1) * sizeof *offsets, NULL);
    REQUIRE(offsets);
    for (uint64_t i = 0; i <= SEGMENTS; i++)
        offsets[i] = min_u64(i * line.segment_length, line.count);
    scand_job job = {.offsets = scand_array_at(offsets, SCAND_U64), .segment_count = SEGMENTS};
    check_scan_on_device(&line, device, job, "by offsets");

    line.segment_length = line.count;
    line.width = WIDTH;
    check_scan_on_device(&line, device, (scand_job){.rank = 2, .extents[1] = WIDTH}, "columns");
}

/* ---- Only with thousands of tiles does a block of the GPU's take several loads at a time. ---- */

enum { WIDTH_OF_MANY = 1001, ROWS_OF_MANY = 999983, MOST_SEGMENTS = 4096 };

typedef int64_t row_of_totals[WIDTH_OF_MANY];

static void reduce_rows(uint8_t (*rows)[WIDTH_OF_MANY], int64_t count, int64_t *sums, int64_t *peaks)
{
    for (size_t i = 0; i < WIDTH_OF_MANY; i++)
        sums[i] = 0, peaks[i] = count ? 0 : -1;
    for (int64_t row = 0; row < count; row++) {
        for (size_t i = 0; i < WIDTH_OF_MANY; i++) {
            sums[i] += rows[row][i];
            peaks[i] = rows[row][i] > rows[peaks[i]][i] ? row : peaks[i];
        }
    }
}

static void check_many_columns(const struct line *line, scand_job job, const int64_t *offsets,
                               size_t segments)
{
    static row_of_totals sums[MOST_SEGMENTS], peaks[MOST_SEGMENTS];
    uint8_t(*rows)[WIDTH_OF_MANY] = scand_buffer_data(line->host);
    for (size_t i = 0; i < segments; i++)
        reduce_rows(rows + offsets[i], offsets[i + 1] - offsets[i], sums[i], peaks[i]);
    size_t size = segments * sizeof(row_of_totals);
    void *totals = scand_alloc(line->client, size, NULL);
    REQUIRE(totals);
    job.out = scand_array_at(memset(totals, 0xa5, size), SCAND_I64);
    run(line, job);
    CHECK(memcmp(totals, sums, size) == 0, "a sum of %zu segments is wrong", segments);
    job.op = SCAND_ARGMAX;
    run(line, job);
    CHECK(memcmp(totals, peaks, size) == 0, "a position in %zu segments is wrong", segments);
}

TEST(many_long_columns_are_reduced_whole_and_in_segments)
{
    skip_unless_asked();
    struct line line = line_create(daemon_shared(), SCAND_U8, (uint64_t)WIDTH_OF_MANY * ROWS_OF_MANY);
    uint8_t *bytes = scand_buffer_data(line.host);
    for (uint64_t i = 0, random = test_random(); i < line.count; i++) {
        random = random * 6364136223846793005 + 1;
        bytes[i] = random >> 46 ? (uint8_t)(random >> 57) : UINT8_MAX;
    }
    scand_buffer *device = buffer_for(&line, SCAND_DEVICE);
    copy(&line, device, line.host);
    scand_job job = {.kind = SCAND_REDUCE, .rank = 2, .extents[1] = WIDTH_OF_MANY, .in.buffer = device};
    check_many_columns(&line, job, (int64_t[]){0, ROWS_OF_MANY}, 1);

    /* From empty ones to those of several tiles. */
    int64_t *offsets = scand_alloc(line.client, (MOST_SEGMENTS + 1) * sizeof *offsets, NULL);
    REQUIRE(offsets);
    size_t count = 0;
    for (uint64_t row = 0; row < ROWS_OF_MANY && count < MOST_SEGMENTS;
         row += test_random_below(1U << test_random_below(16)))
        offsets[count++] = (int64_t)row;
    offsets[count] = ROWS_OF_MANY;
    job.offsets = scand_array_at(offsets, SCAND_I64);
    job.segment_count = count;
    check_many_columns(&line, job, offsets, count);
}

static void check_runs_of_lines(const struct line *line, const uint32_t *keys, uint64_t length,
                                bool is_reversed)
{
    const uint8_t *results = scand_buffer_data(line->host);
    uint64_t wrong = 0;
    for (uint64_t first = 0; first < line->count; first += length) {
        uint8_t sum = 0;
        for (uint64_t done = 0, last = 0; done < length; done++) {
            uint64_t i = is_reversed ? length - 1 - done : done;
            sum = (uint8_t)((keys[i] == keys[last] ? sum : 0) + element_at(SCAND_U8, line->seed, first + i));
            wrong += results[first + i] != sum;
            last = i;
        }
    }
    CHECK(wrong == 0, "%" PRIu64 " sums are wrong in lines of %" PRIu64, wrong, length);
}

/* On a GPU, so many go by offsets that are made of the keys. */
TEST(very_many_lines_are_scanned_by_the_keys_that_they_share)
{
    skip_unless_asked();
    uint64_t length = 2 + test_random_below(5000), lines = (1 << 27) / length + 1;
    struct line line = line_create(daemon_shared(), SCAND_U8, lines * length);
    uint32_t *keys = scand_alloc(line.client, length * sizeof *keys, NULL);
    REQUIRE(keys);
    for (uint64_t i = 0; i < length; i++)
        keys[i] = i && test_random_below(4) ? keys[i - 1] : (uint32_t)test_random_below(3);
    scand_buffer *buffers[] = {line.host, buffer_for(&line, SCAND_DEVICE)};
    for (unsigned way = 0; way < 4; way++) {
        scand_buffer *buffer = buffers[way / 2];
        scand_job job = {.flags = way % 2 ? SCAND_REVERSE : 0,
                         .rank = 2,
                         .axis = 1,
                         .extents[1] = length,
                         .in.buffer = buffer,
                         .out = {.buffer = buffer, .type = SCAND_U8},
                         .keys = scand_array_at(keys, SCAND_U32),
                         .engine = test_engine()};
        job.keys.strides = (int64_t[]){0, sizeof *keys};
        fill(&line);
        copy(&line, buffer, line.host);
        run(&line, job);
        copy(&line, line.host, buffer);
        check_runs_of_lines(&line, keys, length, way % 2);
    }
}

/* A narrow input is spread out within shared memory, where a race spoils only a few tiles in thousands. */
TEST(a_long_running_count_of_truths_misses_none)
{
    skip_unless_asked();
    struct line line = line_create(daemon_shared(), SCAND_BOOL, (uint64_t)1 << 28);
    uint8_t *truths = scand_buffer_data(line.host);
    uint64_t count = 0;
    for (uint64_t i = 0, seed = test_random(); i < line.count; i++)
        count += truths[i] = element_at(SCAND_U64, seed, i) >> 63;
    scand_buffer *in = buffer_for(&line, SCAND_DEVICE);
    copy(&line, in, line.host);
    scand_buffer *out =
        buffer_for(&(struct line){line.client, .type = SCAND_I64, .count = line.count}, SCAND_DEVICE);
    uint64_t *total = scand_alloc(line.client, sizeof *total, NULL);
    REQUIRE(total);
    *total = test_random();
    run(&line, (scand_job){.op = SCAND_COUNT,
                           .in.buffer = in,
                           .out = {.buffer = out, .type = SCAND_I64},
                           .totals = scand_array_at(total, SCAND_I64),
                           .engine = test_engine()});
    CHECK(*total == count, "the count is %" PRIu64 ", not %" PRIu64, *total, count);
}

TEST(a_host_scan_may_be_far_larger_than_the_pin_limit)
{
    skip_unless_asked();
    struct line line =
        line_create(daemon_start("--pin-limit", "256M", NULL), SCAND_U64, 8 * GIB / sizeof(uint64_t));
    fill(&line);
    scan(&line, line.host, test_engine());
    check_scanned(&line, "host buffer");
}

TEST(a_long_f32_sum_of_positive_numbers_stays_within_an_ulp)
{
    skip_unless_asked();
    struct line line = line_create(daemon_shared(), SCAND_F32, (uint64_t)1 << 28);
    for (uint32_t engine = SCAND_ENGINE_CPU; engine <= test_engine(); engine++) {
        fill(&line);
        scan(&line, line.host, engine);
        check_scanned(&line, engine == SCAND_ENGINE_CPU ? "cpu engine" : "gpu engine");
    }
}
