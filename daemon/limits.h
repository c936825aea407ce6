/* What clients may hold, and the accounts that hold them to it. A connection's account lies within its
 * user's, and that within the daemon's. Any thread; nothing here takes a lock. */
#ifndef SCAND_LIMITS_H
#define SCAND_LIMITS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <unistd.h>

#include "scand.h"

enum quota {
    QUOTA_CONNECTIONS,
    QUOTA_MAPPED,
    QUOTA_PINNED,
    QUOTA_DEVICE,
    QUOTA_BUFFERS,
    QUOTA_OPERATORS,
    QUOTA_JOBS,
    QUOTA_COUNT,
};

enum scope { SCOPE_CLIENT, SCOPE_USER, SCOPE_DAEMON, SCOPE_COUNT };

#define NO_LIMIT UINT64_MAX

struct quota_info {
    const char *name; /* in a status */
    const char *unit; /* in a refusal */
    bool is_bytes;
    uint64_t least;                 /* the smallest limit allowed */
    const char *flags[SCOPE_COUNT]; /* NULL where there is no such limit */
};

extern const struct quota_info quotas[QUOTA_COUNT];

/* What one compile of a kernel may take. */
struct compile_limits {
    unsigned seconds; /* of a core */
    uint64_t bytes;
};

struct limits {
    uint64_t most[QUOTA_COUNT][SCOPE_COUNT];

    /* Unless it is 0, a user or a connection may have only so much of what the others leave of the wider
     * limit. No fixed number would do: whatever the others hold, something must stay for the next. */
    uint8_t percent[QUOTA_COUNT][SCOPE_COUNT];

    unsigned hello_seconds;
    struct compile_limits compile;
};

static inline uint64_t physical_memory(void)
{
    return (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
}

/* Some defaults follow from the flags and the GPU, so limits_settle must come before any use. */
struct limits limits_default(void);

/* `gpu_room` is the GPU engine's `room`, or 0 if there is none. */
void limits_settle(struct limits *limits, uint64_t gpu_room);

/* These replace whatever the limit was. A percentage is for a user or a connection. */
void limits_set_number(struct limits *limits, enum quota quota, enum scope scope, uint64_t most);
void limits_set_percent(struct limits *limits, enum quota quota, enum scope scope, uint8_t percent);

/* What a holder may have if no other has any. */
uint64_t limits_ceiling(const struct limits *limits, enum quota quota, enum scope scope);

struct account {
    const struct limits *limits;
    enum scope scope;
    struct account *parent; /* NULL for the daemon's */
    _Atomic uint64_t used[QUOTA_COUNT];
    _Atomic uint64_t serial; /* unlike its address, never another's; 0 until it leaves a spare */
};

/* Charges the account and all those above it, or none of them. The refusal names the flag. */
int account_charge(struct account *account, enum quota quota, uint64_t amount, scand_error *err);
void account_refund(struct account *account, enum quota quota, uint64_t amount);

/* What account_charge would answer just now. */
int account_check(const struct account *account, enum quota quota, uint64_t amount, scand_error *err);

#endif
