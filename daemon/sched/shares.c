#include "daemon/sched/shares.h"

#include "common/util.h"

enum {
    PATIENCE_NS = 250 * 1000,    /* the longest round trip that is waited for */
    CREDIT_NS = 4 * 1000 * 1000, /* how much unused time a client or a user can save up: a few slices */
    SHORT_VISIT_NS = 10 * 1000 * 1000,
    LATELY_NS = 250 * 1000 * 1000,
};

void shares_init(struct shares *shares)
{
    *shares = (struct shares){.clock = CREDIT_NS};
    TAILQ_INIT(&shares->waiting);
    TAILQ_INIT(&shares->served);
}

void user_share_init(struct user_share *user, uint64_t id)
{
    *user = (struct user_share){.id = id, .clock = CREDIT_NS};
    TAILQ_INIT(&user->waiting);
    TAILQ_INIT(&user->served);
}

/* ---- The order ---- */

static bool has_had_more(const struct share *a, const struct share *b)
{
    return a->user->id == b->user->id ? a->used > b->used : a->user->used > b->user->used;
}

/* Whether a turn of `other` would hold up `share` both unfairly and by much of its round trip. */
static bool holds_up(const struct share *other, const struct share *share)
{
    return has_had_more(other, share) && 3 * other->turn_ns > 2 * (share->turn_ns + share->gap_ns);
}

/* Behind all that have used no more. */
#define INSERT_BY_USE(list, list_type, item)                   \
    do {                                                       \
        __typeof__(item) before = TAILQ_LAST(list, list_type); \
        while (before && before->used > (item)->used)          \
            before = TAILQ_PREV(before, list_type, link);      \
        if (before)                                            \
            TAILQ_INSERT_AFTER(list, before, item, link);      \
        else                                                   \
            TAILQ_INSERT_HEAD(list, item, link);               \
    } while (0)

static void insert_user(struct shares *shares, struct user_share *user)
{
    INSERT_BY_USE(&shares->waiting, user_share_list, user);
}

static void insert(struct shares *shares, struct share *share)
{
    if (TAILQ_EMPTY(&share->user->waiting))
        insert_user(shares, share->user);
    INSERT_BY_USE(&share->user->waiting, share_list, share);
}

void shares_withdraw(struct shares *shares, struct share *share)
{
    TAILQ_REMOVE(&share->user->waiting, share, link);
    if (TAILQ_EMPTY(&share->user->waiting))
        TAILQ_REMOVE(&shares->waiting, share->user, link);
}

static void add_use(struct shares *shares, struct user_share *user, uint64_t ns)
{
    user->used += ns;
    if (TAILQ_EMPTY(&user->waiting))
        return;
    TAILQ_REMOVE(&shares->waiting, user, link);
    insert_user(shares, user);
}

static struct share *first_of(const struct user_share *user)
{
    return user ? TAILQ_FIRST(&user->waiting) : NULL;
}

struct share *shares_first(const struct shares *shares)
{
    return first_of(TAILQ_FIRST(&shares->waiting));
}

struct share *shares_next(const struct share *share)
{
    return TAILQ_NEXT(share, link) ? TAILQ_NEXT(share, link) : first_of(TAILQ_NEXT(share->user, link));
}

/* ---- Time ---- */

static bool do_others_wait(const struct shares *shares, const struct user_share *user)
{
    const struct user_share *first = TAILQ_FIRST(&shares->waiting);
    return first && (first != user || TAILQ_NEXT(first, link));
}

/* Time that nobody else wanted is not held against the one who had it, and time that nobody wanted is saved
 * up by all. Otherwise only newcomers would have any, and a burst of them would spend it while the rest wait.
 */
static void advance_clocks(struct shares *shares, struct user_share *user, uint64_t now)
{
    if (TAILQ_EMPTY(&shares->served) && TAILQ_EMPTY(&shares->waiting))
        shares->clock += now - shares->advanced_at;
    if (TAILQ_EMPTY(&user->served) && TAILQ_EMPTY(&user->waiting))
        user->clock += now - user->advanced_at;
    shares->advanced_at = user->advanced_at = now;

    const struct share *earliest = TAILQ_FIRST(&shares->served);
    if (earliest && !do_others_wait(shares, earliest->user))
        shares->clock = max_u64(shares->clock, earliest->user->used + (now - earliest->served_at));
    earliest = TAILQ_FIRST(&user->served);
    if (earliest && TAILQ_EMPTY(&user->waiting))
        user->clock = max_u64(user->clock, earliest->used + (now - earliest->served_at));
}

static void stop_idling(struct shares *shares, uint64_t now)
{
    if (shares->idle_since)
        shares->idle_ns += now - shares->idle_since;
    shares->idle_since = 0;
}

/* ---- Coming, turns and going ---- */

void shares_join(struct shares *shares, struct share *share, uint64_t now)
{
    struct user_share *user = share->user;
    stop_idling(shares, now);
    advance_clocks(shares, user, now);
    share->has_met_another = !TAILQ_EMPTY(&shares->served) || !TAILQ_EMPTY(&shares->waiting);
    share->visit_ns = 0;

    /* Capped, so that one late return does not end the expecting. */
    uint64_t gap = min_u64(now - share->left_at, 2ULL * PATIENCE_NS);
    share->gap_ns = share->left_at ? (3 * share->gap_ns + gap) / 4 : gap;
    uint64_t idle_ns = min_u64(shares->idle_ns - share->idle_then, PATIENCE_NS);
    share->used = max_u64(share->used + idle_ns, user->clock - CREDIT_NS);
    if (shares->expected == share) {
        shares->expected = NULL;
        add_use(shares, user, idle_ns);
    }
    if (TAILQ_EMPTY(&user->waiting) && TAILQ_EMPTY(&user->served))
        user->used = max_u64(user->used, shares->clock - CREDIT_NS);
    insert(shares, share);
}

static bool is_expecting(const struct shares *shares, uint64_t now)
{
    return shares->expected && now < shares->expected_copy.left_at + PATIENCE_NS;
}

struct share *shares_due(struct shares *shares, uint64_t now, uint64_t *retry_at)
{
    stop_idling(shares, now);
    struct share *first = shares_first(shares);
    *retry_at = NO_DEADLINE;
    if (!first || !is_expecting(shares, now) || !holds_up(first, &shares->expected_copy))
        return first;
    shares->idle_since = now;
    *retry_at = shares->expected_copy.left_at + PATIENCE_NS;
    return NULL;
}

void shares_serve(struct shares *shares, struct share *share, uint64_t now)
{
    struct user_share *user = share->user;
    stop_idling(shares, now);
    shares_withdraw(shares, share);
    TAILQ_INSERT_TAIL(&user->served, share, link);
    TAILQ_INSERT_TAIL(&shares->served, share, served_link);
    share->served_at = now;
    user->clock = max_u64(user->clock, min_u64(share->used, TAILQ_FIRST(&user->served)->used));
    shares->clock = max_u64(shares->clock, min_u64(user->used, TAILQ_FIRST(&shares->served)->user->used));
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
        (!is_expecting(shares, now) || has_had_more(&shares->expected_copy, share))) {
        shares->expected = share;
        shares->expected_copy = *share;
        shares->expected_copy.user = &shares->expected_user;
        shares->expected_user = (struct user_share){share->user->id, .used = share->user->used};
    }
}

void shares_charge(struct shares *shares, struct share *share, uint64_t ns, bool has_more, uint64_t now)
{
    advance_clocks(shares, share->user, now);
    TAILQ_REMOVE(&share->user->served, share, link);
    TAILQ_REMOVE(&shares->served, share, served_link);
    add_use(shares, share->user, ns);
    share->used += ns;
    share->visit_ns += ns;
    share->turn_ns = ns;
    if (has_more)
        insert(shares, share);
    else
        leave(shares, share, now);
}
