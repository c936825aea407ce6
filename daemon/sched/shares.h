/* Whose turn it is at one resource: that of the client who has used it least.
 *
 * A client with one small job in flight is away during each round trip, and would get one job for each slice
 * of a neighbour's. So the resource stays idle for a moment while such a client is expected back, and that
 * time counts as the client's use.
 *
 * Only arithmetic: the caller brings the lock and the time, in nanoseconds. */
#ifndef SCAND_SHARES_H
#define SCAND_SHARES_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

/* One client's. It is away, waiting or served. Start from zeros; one that is away may be freed. */
struct share {
    uint64_t used;               /* on the resource's clock */
    uint64_t served_at, turn_ns; /* when its last turn began, and how long it took */
    uint64_t visit_ns;           /* of all its turns since it joined */
    bool has_met_another;        /* as it joined */
    uint64_t gap_ns;             /* how long it tends to be away */
    uint64_t left_at, idle_then; /* when it went away, and the resource's idle_ns by then */
    TAILQ_ENTRY(share) link;
};

TAILQ_HEAD(share_list, share);

struct shares {
    struct share_list waiting; /* the least used first */
    struct share_list served;  /* the earliest first */
    uint64_t clock;            /* the use of a client who has had just its due */

    /* Until then, short jobs are taken to keep coming while others run, since one has lately. A client with a
     * backlog does not count: it gains more from long turns than it loses by waiting for them. */
    uint64_t shared_until;

    const struct share *expected; /* only ever compared; NULL if nobody is */
    struct share expected_copy;
    uint64_t idle_ns, idle_since; /* spent on expecting clients; idle_since is 0 unless that is so now */
};

void shares_init(struct shares *shares);

/* From away to waiting, and back without a turn. */
void shares_join(struct shares *shares, struct share *share, uint64_t now);
void shares_withdraw(struct shares *shares, struct share *share);

/* Who should have the free resource. If nobody: ask again after a join, or at *retry_at. */
struct share *shares_due(struct shares *shares, uint64_t now, uint64_t *retry_at);

/* From waiting to served. Turns may overlap, and others may ride along with the one that leads a batch. */
void shares_serve(struct shares *shares, struct share *share, uint64_t now);
bool shares_may_ride(const struct share *share, const struct share *leader);

/* From served to waiting or away, with `ns` as its part of the turn. */
void shares_charge(struct shares *shares, struct share *share, uint64_t ns, bool has_more, uint64_t now);

#endif
