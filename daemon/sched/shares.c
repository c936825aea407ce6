#include "daemon/sched/shares.h"

#include "common/util.h"

enum {
    PATIENCE_NS = 250 * 1000,    /* the longest round trip that is waited for */
    CREDIT_NS = 4 * 1000 * 1000, /* how much unused time a client can save up: a few slices */
    LATELY_NS = 250 * 1000 * 1000,
};

void shares_init(struct shares *shares)
{
    *shares = (struct shares){.clock = CREDIT_NS};
    TAILQ_INIT(&shares->waiting);
}

/* Whether a turn of `other` would hold up `share` both unfairly and by much of its round trip. */
static bool holds_up(const struct share *other, const struct share *share)
{
    return other->used > share->used && 3 * other->turn_ns > 2 * (share->turn_ns + share->gap_ns);
}

static void insert(struct shares *shares, struct share *share)
{
    struct share *before = TAILQ_LAST(&shares->waiting, share_list);
    while (before && before->used > share->used)
        before = TAILQ_PREV(before, share_list, link);
    if (before)
        TAILQ_INSERT_AFTER(&shares->waiting, before, share, link);
    else
        TAILQ_INSERT_HEAD(&shares->waiting, share, link);
}

/* Time that nobody else wanted is not held against the leader. */
static void advance_clock(struct shares *shares, uint64_t now)
{
    if (shares->leader && TAILQ_EMPTY(&shares->waiting))
        shares->clock = max_u64(shares->clock, shares->leader->used + (now - shares->turn_start));
}

static void stop_idling(struct shares *shares, uint64_t now)
{
    if (shares->idle_since)
        shares->idle_ns += now - shares->idle_since;
    shares->idle_since = 0;
}

void shares_join(struct shares *shares, struct share *share, uint64_t now)
{
    stop_idling(shares, now);
    advance_clock(shares, now);
    if (shares->expected == share)
        shares->expected = NULL;
    if (shares->leader || !TAILQ_EMPTY(&shares->waiting))
        shares->shared_until = now + LATELY_NS;

    /* Capped, so that one late return does not end the expecting. */
    uint64_t gap = min_u64(now - share->left_at, 2ULL * PATIENCE_NS);
    share->gap_ns = share->left_at ? (3 * share->gap_ns + gap) / 4 : gap;
    share->used += min_u64(shares->idle_ns - share->idle_then, PATIENCE_NS);
    share->used = max_u64(share->used, shares->clock - CREDIT_NS);
    insert(shares, share);
}

void shares_withdraw(struct shares *shares, struct share *share)
{
    TAILQ_REMOVE(&shares->waiting, share, link);
}

static bool is_expecting(const struct shares *shares, uint64_t now)
{
    return shares->expected && now < shares->expected_copy.left_at + PATIENCE_NS;
}

struct share *shares_due(struct shares *shares, uint64_t now, uint64_t *retry_at)
{
    stop_idling(shares, now);
    struct share *first = TAILQ_FIRST(&shares->waiting);
    *retry_at = NO_DEADLINE;
    if (!first || !is_expecting(shares, now) || !holds_up(first, &shares->expected_copy))
        return first;
    shares->idle_since = now;
    *retry_at = shares->expected_copy.left_at + PATIENCE_NS;
    return NULL;
}

void shares_serve(struct shares *shares, struct share *share, uint64_t now)
{
    if (!shares->leader) {
        shares->clock = max_u64(shares->clock, TAILQ_FIRST(&shares->waiting)->used);
        shares->leader = share;
        shares->turn_start = now;
    }
    TAILQ_REMOVE(&shares->waiting, share, link);
}

bool shares_may_ride(const struct shares *shares, const struct share *share)
{
    return !holds_up(share, shares->leader);
}

static void leave(struct shares *shares, struct share *share, uint64_t now)
{
    share->left_at = now;
    share->idle_then = shares->idle_ns;
    if (share->gap_ns < PATIENCE_NS &&
        (!is_expecting(shares, now) || share->used < shares->expected_copy.used)) {
        shares->expected = share;
        shares->expected_copy = *share;
    }
}

void shares_charge(struct shares *shares, struct share *share, uint64_t ns, bool has_more, uint64_t now)
{
    advance_clock(shares, now);
    shares->leader = NULL;
    share->used += ns;
    share->turn_ns = ns;
    if (has_more)
        insert(shares, share);
    else
        leave(shares, share, now);
}
