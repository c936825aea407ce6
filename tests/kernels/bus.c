/* Which way long scans cross the bus, on made-up hosts. It needs no driver. */
#include "daemon/engine/gpu/bus.h"
#include "tests/support/test.h"

enum { JOBS = 160 };

/* Returns how many of the jobs went by DMA. Rates are in bytes a nanosecond. */
static unsigned cross(struct bus_rates *rates, uint64_t bytes, uint64_t direct_rate, uint64_t dma_rate)
{
    unsigned by_dma = 0;
    for (int i = 0; i < JOBS; i++) {
        bool uses_dma = bus_favours_dma(rates, bytes);
        bus_note(rates, uses_dma, bytes,
                 uses_dma ? (bytes + BOUNCE_ARRAY_BYTES) / dma_rate : bytes / direct_rate);
        by_dma += uses_dma;
    }
    return by_dma;
}

TEST(most_jobs_take_the_faster_way_even_when_that_changes)
{
    struct bus_rates rates = {0};
    unsigned by_dma = cross(&rates, GIB, 37, 43);
    CHECK(by_dma > JOBS * 9 / 10, "only %u took DMA, which was faster", by_dma);
    by_dma = cross(&rates, GIB, 48, 43);
    CHECK(by_dma < JOBS / 5, "%u kept to DMA once the direct way was faster", by_dma);
}

TEST(a_short_job_does_not_repay_slightly_faster_dma)
{
    struct bus_rates rates = {0};
    cross(&rates, GIB, 37, 43);
    unsigned by_dma = cross(&rates, 48 * MIB, 37, 43);
    CHECK(by_dma < JOBS / 10, "%u took DMA", by_dma);
}
