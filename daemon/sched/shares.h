/* Whose turn it is at one resource: that of the user who has used it least, and of that user's clients, the
 * one who has used it least. So more connections get a user no more time.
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

/* One client's. It is away, waiting or served. Start from zeros and `user`; one that is away may be freed. */
struct share {
    struct user_share *user;
    uint64_t used;               /* on its user's clock */
    uint64_t served_at, turn_ns; /* when its last turn began, and how long it took */
    uint64_t visit_ns;           /* of all its turns since it joined */
    bool has_met_another;        /* as it joined */
    uint64_t gap_ns;             /* how long it tends to be away */
    uint64_t left_at, idle_then; /* when it went away, and the resource's idle_ns by then */
    TAILQ_ENTRY(share) link;     /* among its user's waiting or served */
    TAILQ_ENTRY(share) served_link;
};

TAILQ_HEAD(share_list, share);

/* One user's. It may be freed once all its clients are away. */
struct user_share {
    uint64_t id;
    uint64_t used;             /* on the resource's clock */
    uint64_t clock;            /* the use of a client of this user's who has had just its due */
    uint64_t advanced_at;      /* when that clock was */
    struct share_list waiting; /* the least used first */
    struct share_list served;  /* the earliest first */
    TAILQ_ENTRY(user_share) link;
};

struct shares {
    TAILQ_HEAD(user_share_list, user_share) waiting; /* users with a waiting client; the least used first */
    struct share_list served;                        /* of all users; the earliest first */
    uint64_t clock;                                  /* the use of a user who has had just their due */
    uint64_t advanced_at;                            /* when that clock was */

    /* Until then, short jobs are taken to keep coming while others run, since one has lately. A client with a
     * backlog does not count: it gains more from long turns than it loses by waiting for them. */
    uint64_t shared_until;

    const struct share *expected; /* only ever compared; NULL if nobody is */
    struct share expected_copy;
    struct user_share expected_user; /* the copy's: only an id and a use */
    uint64_t idle_ns, idle_since;    /* spent on expecting clients; idle_since is 0 unless that is so now */
};

void shares_init(struct shares *shares);

/* No two users of a resource have the same id. */
void user_share_init(struct user_share *user, uint64_t id);

/* The waiting clients, from the one who is owed most; NULL after the last. */
struct share *shares_first(const struct shares *shares);
struct share *shares_next(const struct share *share);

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
