/* Which way long scans cross the bus, on made-up hosts. It needs no driver. */
#include "daemon/engine/gpu/ferry.h"
#include "tests/support/test.h"

enum { JOBS = 160 };

/* Returns how many of the jobs went by ferry. Rates are in bytes a nanosecond. */
static unsigned cross(struct crossings *crossings, uint64_t cargo, uint64_t direct_rate, uint64_t ferry_rate)
{
    unsigned ferried = 0;
    for (int i = 0; i < JOBS; i++) {
        bool takes_ferry = crossings_favour_ferry(crossings, cargo);
        crossings_note(crossings, takes_ferry, cargo,
                       takes_ferry ? (cargo + FERRY_SLICE_BYTES) / ferry_rate : cargo / direct_rate);
        ferried += takes_ferry;
    }
    return ferried;
}

TEST(most_jobs_take_the_faster_way_even_when_that_changes)
{
    struct crossings crossings = {0};
    unsigned ferried = cross(&crossings, GIB, 37, 43);
    CHECK(ferried > JOBS * 9 / 10, "only %u took the faster ferry", ferried);
    ferried = cross(&crossings, GIB, 48, 43);
    CHECK(ferried < JOBS / 5, "%u kept to the ferry once the direct way was faster", ferried);
}

TEST(a_short_job_does_not_repay_a_slightly_faster_ferry)
{
    struct crossings crossings = {0};
    cross(&crossings, GIB, 37, 43);
    unsigned ferried = cross(&crossings, 48 * MIB, 37, 43);
    CHECK(ferried < JOBS / 10, "%u took the ferry", ferried);
}
