#include "daemon/sched/claims.h"

#include "common/util.h"

static uint64_t last_conflict(const struct claim_ring *ring, struct byte_range range, uint64_t after)
{
    uint64_t oldest = ring->count - min_u64(ring->count, CLAIM_RING_SIZE);
    for (uint64_t i = ring->count; i-- > oldest;) {
        const struct claim *claim = &ring->latest[i % CLAIM_RING_SIZE];
        if (claim->job <= after)
            break;
        if (claim->range.buffer == range.buffer && claim->range.begin < range.end &&
            range.begin < claim->range.end)
            return claim->job;
    }
    return after;
}

uint64_t claims_add(struct claims *claims, const struct footprint *footprint, uint64_t job, uint64_t after)
{
    for (uint32_t i = 0; i < footprint->count; i++) {
        after = last_conflict(&claims->writes, footprint->ranges[i], after);
        if (i >= footprint->read_count)
            after = last_conflict(&claims->reads, footprint->ranges[i], after);
    }
    for (uint32_t i = 0; i < footprint->count; i++) {
        struct claim_ring *ring = i < footprint->read_count ? &claims->reads : &claims->writes;
        struct claim *slot = &ring->latest[ring->count++ % CLAIM_RING_SIZE];
        after = max_u64(after, slot->job);
        *slot = (struct claim){footprint->ranges[i], job};
    }
    return after;
}
