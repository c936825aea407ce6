/* Which way a long scan of pinned memory crosses the bus: by the kernel's own reads and writes, or by DMA
 * through bounce buffers. That depends on the host and its other tenants, so both are timed, and the faster
 * is taken. The bits are the same. */
#ifndef SCAND_GPU_BUS_H
#define SCAND_GPU_BUS_H

#include "daemon/engine/gpu/bounce.h"

/* What each way has lately done. Starts as zeros. */
struct bus_rates {
    uint64_t count;
    double direct_ns_per_byte, dma_ns_per_byte;
};

/* Whether the step could go either way. Those that could ask the same of the bus, so one's time foretells
 * another's. */
bool bus_has_choice(const struct step *step);

/* Whether so many bytes each way should go by DMA; and afterwards, how long those of a turn took. */
bool bus_favours_dma(const struct bus_rates *rates, uint64_t bytes);
void bus_note(struct bus_rates *rates, bool used_dma, uint64_t bytes, uint64_t elapsed_ns);

#endif
