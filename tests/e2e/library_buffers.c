/* Host and device buffers, and finding them by address. */
#include <sys/resource.h>

#include "tests/e2e/library.h"

static void copy(scand_client *client, scand_array in, scand_array out, uint64_t bytes)
{
    scand_error err;
    scand_job job = {.kind = SCAND_COPY, .in = in, .out = out, .extents = {bytes}};
    REQUIRE_OK(scand_run(client, &job, NULL, &err), err);
}

TEST(buffers_start_as_zeros_and_copy_jobs_fill_and_read_them)
{
    enum { COUNT = 5003, SIZE = COUNT * 4 };
    static const char zeros[SIZE];
    scand_error err;
    scand_client *client = daemon_connect(daemon_shared());
    int32_t *x = random_ints(client, COUNT), *y = random_ints(client, COUNT);

    /* Twice each, since the second may get the memory that the first dirtied. */
    for (uint32_t round = 0; round < 4; round++) {
        uint32_t where = round < 2 ? SCAND_HOST : SCAND_DEVICE;
        scand_array array = {0};
        REQUIRE_OK(scand_buffer_create(client, where, SIZE, &array.buffer, &err), err);
        void *data = scand_buffer_data(array.buffer);
        REQUIRE(scand_buffer_size(array.buffer) == SIZE);
        REQUIRE(where == SCAND_DEVICE ? !data : data && (uintptr_t)data % 4096 == 0);
        copy(client, array, scand_array_at(y, 0), SIZE);
        REQUIRE(memcmp(y, zeros, SIZE) == 0);
        copy(client, scand_array_at(x, 0), array, SIZE);
        copy(client, array, scand_array_at(y, 0), SIZE);
        REQUIRE(memcmp(x, y, SIZE) == 0);
        scand_buffer_destroy(array.buffer);
    }
}

/* A reverse scan starts with a whole tile at the buffer's end, which the GPU loads in aligned vectors. The
 * simulator's sanitizer sees any byte beyond the allocation. */
TEST(a_device_buffer_that_ends_inside_a_vector_is_not_read_past_its_allocation)
{
    enum { COUNT = 40001 };
    scand_error err;
    scand_client *client = daemon_connect(daemon_shared());
    int32_t *x = random_ints(client, COUNT), *sums = random_ints(client, COUNT);
    scand_array device = {.type = SCAND_I32};
    REQUIRE_OK(scand_buffer_create(client, SCAND_DEVICE, COUNT * sizeof *x, &device.buffer, &err), err);
    copy(client, scand_array_at(x, 0), (scand_array){.buffer = device.buffer}, COUNT * sizeof *x);
    scand_job scan = {.flags = SCAND_REVERSE, .in = device, .out = scand_array_of(sums), .extents = {COUNT}};
    REQUIRE_OK(scand_run(client, &scan, NULL, &err), err);
    uint32_t sum = 0;
    for (size_t i = COUNT; i-- > 0;)
        REQUIRE((uint32_t)sums[i] == (sum += (uint32_t)x[i]));
    scand_buffer_destroy(device.buffer);
}

TEST(a_buffer_may_be_empty)
{
    scand_error err;
    scand_client *client = daemon_connect(daemon_shared());
    scand_array device = {0};
    REQUIRE_OK(scand_buffer_create(client, SCAND_DEVICE, 0, &device.buffer, &err), err);
    void *first = scand_alloc(client, 0, &err), *second = scand_alloc(client, 0, &err);
    REQUIRE(first && second && first != second);
    copy(client, scand_array_at(first, 0), device, 0);
    scand_free(first);
    REQUIRE(!scand_array_at(first, 0).buffer && scand_array_at(second, 0).buffer);
}

TEST(a_submitted_job_outlives_its_buffer)
{
    enum { COUNT = 100000 };
    scand_error err;
    scand_result result;
    scand_client *client = daemon_connect(daemon_shared());
    int32_t *x = random_ints(client, COUNT), *y = random_ints(client, COUNT),
            *doomed = random_ints(client, COUNT);
    scand_job job = sum_job(0, memcpy(doomed, x, COUNT * sizeof *x), y, COUNT);
    REQUIRE(scand_submit(client, &job, 1, &err) == 1);
    scand_free(doomed);
    REQUIRE(scand_reap(client, &result, 1, -1, &err) == 1);
    REQUIRE_OK(result.error.code, result.error);
    REQUIRE(is_running_sum(x, y, COUNT));
}

TEST(a_pointer_leads_to_its_buffer_for_as_long_as_that_lives)
{
    enum { BUFFERS = 300 };
    scand_error err;
    scand_client *client;
    REQUIRE_OK(scand_connect(daemon_shared()->socket, &client, &err), err);
    scand_buffer *buffers[BUFFERS];
    char *data[BUFFERS];
    for (int i = 0; i < BUFFERS; i++) {
        REQUIRE_OK(scand_buffer_create(client, SCAND_HOST, 2048 * test_random_below(5), &buffers[i], &err),
                   err);
        data[i] = scand_buffer_data(buffers[i]);
    }
    for (int i = 0; i < BUFFERS; i++) {
        uint64_t size = scand_buffer_size(buffers[i]);
        for (uint64_t halves = 0; halves <= 2; halves++) {
            scand_array array = scand_array_at(data[i] + size * halves / 2, SCAND_U16);
            REQUIRE(array.buffer == buffers[i] && array.offset == size * halves / 2);
            REQUIRE(array.type == SCAND_U16 && !array.strides);
        }
        REQUIRE(!scand_array_at(data[i] + size + 1, 0).buffer);
        if (i % 2)
            scand_free(data[i]);
        REQUIRE(scand_array_at(data[i], 0).buffer == (i % 2 ? NULL : buffers[i]));
    }
    scand_disconnect(client);
    for (int i = 0; i < BUFFERS; i++)
        REQUIRE(!scand_array_at(data[i], 0).buffer);
    REQUIRE(!scand_array_at(NULL, 0).buffer && !scand_array_at(&err, 0).buffer);
    scand_free(NULL);
    scand_buffer_destroy(NULL);
    scand_disconnect(NULL);
}

TEST(an_impossible_buffer_is_refused_at_once)
{
    scand_error err;
    scand_buffer *buffer;
    scand_client *client = daemon_connect(daemon_shared());
    REQUIRE(!scand_alloc(client, (size_t)1 << 50, &err));
    CHECK_ERROR(err, SCAND_ERR_NO_MEMORY, "1125899906842624 bytes");
    REQUIRE(scand_buffer_create(client, SCAND_HOST, UINT64_MAX, &buffer, &err) == SCAND_ERR_NO_MEMORY);
    REQUIRE(scand_buffer_create(client, 7, 8, &buffer, &err) < 0);
    CHECK_ERROR(err, SCAND_ERR_INVALID, "7");

    struct rlimit before;
    REQUIRE(getrlimit(RLIMIT_FSIZE, &before) == 0);
    REQUIRE(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, before.rlim_max}) == 0);
    void *data = scand_alloc(client, 4097, &err);
    setrlimit(RLIMIT_FSIZE, &before);
    REQUIRE(!data);
    CHECK_ERROR(err, SCAND_ERR_NO_MEMORY, "ulimit -f");
    REQUIRE(scand_alloc(client, 4097, &err));
}
