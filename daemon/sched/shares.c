#include "daemon/sched/shares.h"

#include "common/util.h"

enum {
    PATIENCE_NS = 250 * 1000,    /* the longest round trip that is waited for */
    CREDIT_NS = 4 * 1000 * 1000, /* how much unused time a client can save up: a few slices */
    SHORT_VISIT_NS = 10 * 1000 * 1000,
    LATELY_NS = 250 * 1000 * 1000,
};

void shares_init(struct shares *shares)
{
    *shares = (struct shares){.clock = CREDIT_NS};
    TAILQ_INIT(&shares->waiting);
    TAILQ_INIT(&shares->served);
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

/* Time that nobody else wanted is not held against the one who had it. */
static void advance_clock(struct shares *shares, uint64_t now)
{
    const struct share *earliest = TAILQ_FIRST(&shares->served);
    if (earliest && TAILQ_EMPTY(&shares->waiting))
        shares->clock = max_u64(shares->clock, earliest->used + (now - earliest->served_at));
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
    share->has_met_another = !TAILQ_EMPTY(&shares->served) || !TAILQ_EMPTY(&shares->waiting);
    share->visit_ns = 0;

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
    stop_idling(shares, now);
    TAILQ_REMOVE(&shares->waiting, share, link);
    TAILQ_INSERT_TAIL(&shares->served, share, link);
    share->served_at = now;
    shares->clock = max_u64(shares->clock, min_u64(share->used, TAILQ_FIRST(&shares->served)->used));
}

bool shares_may_ride(const struct share *share, const struct share *leader)
{
    return !holds_up(share, leader);
}

static void leave(struct shares *shares, struct share *share, uint64_t now)
{
    if (share->has_met_another && share->visit_ns < SHORT_VISIT_NS)
        shares->shared_until = now + LATELY_NS;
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
    TAILQ_REMOVE(&shares->served, share, link);
    share->used += ns;
    share->visit_ns += ns;
    share->turn_ns = ns;
    if (has_more)
        insert(shares, share);
    else
        leave(shares, share, now);
}
