#include "client/scanctl/check/trial.h"

#include <inttypes.h>

#include "common/error.h"

enum { COUNT = 50000 }; /* several tiles on either engine */

static uint32_t element(uint32_t i)
{
    return (i + 1) * 0x9e3779b9U;
}

static int check_sums(const uint32_t *sums, scand_error *err)
{
    for (uint32_t i = 0, sum = 0; i < COUNT; i++) {
        sum += element(i);
        if (sums[i] != sum)
            return fail(err, SCAND_ERR_SYSTEM, "sum %" PRIu32 " is %" PRIu32 ", and should be %" PRIu32, i,
                        sums[i], sum);
    }
    return 0;
}

int trial_run(scand_client *client, uint32_t engine, scand_error *err)
{
    scand_buffer *buffer;
    int status = scand_buffer_create(client, SCAND_HOST, COUNT * sizeof(uint32_t), &buffer, err);
    if (status < 0)
        return status;
    uint32_t *x = scand_buffer_data(buffer);
    for (uint32_t i = 0; i < COUNT; i++)
        x[i] = element(i);
    scand_array array = {buffer, .type = SCAND_U32};
    status = scand_run(client, &(scand_job){.in = array, .out = array, .extents = {COUNT}, .engine = engine},
                       NULL, err);
    if (status == 0)
        status = check_sums(x, err);
    scand_buffer_destroy(buffer);
    return status;
}
