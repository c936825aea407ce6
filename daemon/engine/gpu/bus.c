#include "daemon/engine/gpu/bus.h"

#include "daemon/engine/gpu/job.h"
#include "daemon/log.h"

#define FULL_PIPELINE_BYTES (DMA_BOUNCES * BOUNCE_ARRAY_BYTES)

bool bus_has_choice(const struct step *step)
{
    if (step->kind != STEP_FOLD || step_has_fields(step) || step->width || step->marks.buffer ||
        (step->totals.buffer && step->segments.cut != CUT_NONE))
        return false;
    uint32_t size = step_in_size(step);
    return step->count * size > FULL_PIPELINE_BYTES && size == step_out_size(step) &&
           operand_allows_dma(&step->in, size) && operand_allows_dma(&step->out, size) &&
           !step_needs_bounce(step) && slowness_of(step->op) == 1;
}

/* The first slice's upload and the last one's download overlap nothing. */
static double dma_bytes(uint64_t bytes)
{
    return (double)(bytes + BOUNCE_ARRAY_BYTES);
}

bool bus_favours_dma(const struct bus_rates *rates, uint64_t bytes)
{
    enum { FIRST_TRIALS = 4, RETRIAL_PERIOD = 16 };
    if (rates->count < FIRST_TRIALS)
        return rates->count % 2;
    bool is_faster = rates->dma_ns_per_byte * dma_bytes(bytes) < rates->direct_ns_per_byte * (double)bytes;
    return rates->count % RETRIAL_PERIOD ? is_faster : !is_faster;
}

void bus_note(struct bus_rates *rates, bool used_dma, uint64_t bytes, uint64_t elapsed_ns)
{
    if (bytes <= FULL_PIPELINE_BYTES)
        return;
    log_debug("a scan crossed the bus %s at %.1f GB/s", used_dma ? "by DMA" : "directly",
              (double)bytes / (double)elapsed_ns);
    rates->count++;
    if (used_dma)
        rates->dma_ns_per_byte = (double)elapsed_ns / dma_bytes(bytes);
    else
        rates->direct_ns_per_byte = (double)elapsed_ns / (double)bytes;
}
