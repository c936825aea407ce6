#include "daemon/sched/claims.h"

#include "common/util.h"

/* Jobs tend to work their way through a buffer, so whole rows of claims can be passed over at once. */
static uint64_t last_conflict(const struct claim_ring *ring, const struct byte_range *range, uint64_t after)
{
    uint64_t oldest = ring->count - min_u64(ring->count, CLAIM_RING_SIZE);
    for (uint64_t left = ring->count; left > oldest;) {
        const struct claim *claim = &ring->latest[(left - 1) % CLAIM_RING_SIZE];
        if (claim->job <= after)
            break;
        bool meets_row = claim->range.buffer == range->buffer && claim->row_begin < range->end &&
                         range->begin < claim->range.end;
        if (meets_row && claim->range.begin < range->end)
            return claim->job;
        left -= meets_row ? 1 : claim->row_length;
    }
    return after;
}

/* Returns the job whose claim made room, or 0. */
static uint64_t push(struct claim_ring *ring, const struct byte_range *range, uint64_t job)
{
    const struct claim *last = &ring->latest[(ring->count - 1) % CLAIM_RING_SIZE];
    struct claim *slot = &ring->latest[ring->count++ % CLAIM_RING_SIZE];
    uint64_t pushed_out = slot->job;
    bool ascends = last->range.buffer == range->buffer && last->range.end <= range->begin;
    *slot = (struct claim){*range, job, ascends ? last->row_length + 1 : 1,
                           ascends ? last->row_begin : range->begin};
    return pushed_out;
}

uint64_t claims_add(struct claims *claims, const struct footprint *footprint, uint64_t job, uint64_t after)
{
    for (uint32_t i = 0; i < footprint->count; i++) {
        after = last_conflict(&claims->writes, &footprint->ranges[i], after);
        if (i >= footprint->read_count)
            after = last_conflict(&claims->reads, &footprint->ranges[i], after);
    }
    for (uint32_t i = 0; i < footprint->count; i++) {
        struct claim_ring *ring = i < footprint->read_count ? &claims->reads : &claims->writes;
        after = max_u64(after, push(ring, &footprint->ranges[i], job));
    }
    return after;
}
