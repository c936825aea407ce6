#include "daemon/limits.h"

#include <inttypes.h>

#include "common/error.h"
#include "common/util.h"

#define FLAGS(word) "--client-" word "-limit", "--user-" word "-limit", "--" word "-limit"

const struct quota_info quotas[QUOTA_COUNT] = {
    [QUOTA_CONNECTIONS] =
        {"connections", "connections", false, 1, {NULL, "--user-connection-limit", "--connection-limit"}},
    [QUOTA_MAPPED] = {"mapped_bytes", "bytes", true, 0, {FLAGS("map")}},
    [QUOTA_PINNED] = {"pinned_bytes", "bytes", true, 0, {FLAGS("pin")}},
    [QUOTA_DEVICE] = {"device_bytes", "bytes", true, 0, {FLAGS("device")}},
    [QUOTA_BUFFERS] = {"buffers", "buffers", false, 0, {FLAGS("buffer")}},
    [QUOTA_OPERATORS] = {"operators", "operators", false, 0, {FLAGS("operator")}},
    [QUOTA_JOBS] = {"jobs", "jobs in flight", false, 1, {FLAGS("job")}},
};

#define UNSETTLED (NO_LIMIT - 1)

struct limits limits_default(void)
{
    uint64_t memory = physical_memory();
    return (struct limits){
        .most =
            {
                [QUOTA_CONNECTIONS] = {NO_LIMIT, 1024, 4096},
                [QUOTA_MAPPED] = {UNSETTLED, UNSETTLED, memory},
                [QUOTA_PINNED] = {UNSETTLED, UNSETTLED, memory / 2},
                [QUOTA_DEVICE] = {UNSETTLED, UNSETTLED, UNSETTLED},
                [QUOTA_BUFFERS] = {16384, 32768, 49152}, /* Linux gives a process 65530 mappings */
                [QUOTA_OPERATORS] = {256, 8192, 32768},
                [QUOTA_JOBS] = {1024, 1 << 19, 1 << 20},
            },
        .percent = {[QUOTA_MAPPED] = {99, 99}, [QUOTA_PINNED] = {99, 99}, [QUOTA_DEVICE] = {99, 99}},
        .hello_seconds = 30,
        .compile = {.seconds = 60, .bytes = GIB},
    };
}

void limits_set_number(struct limits *limits, enum quota quota, enum scope scope, uint64_t most)
{
    limits->most[quota][scope] = most;
    limits->percent[quota][scope] = 0;
}

void limits_set_percent(struct limits *limits, enum quota quota, enum scope scope, uint8_t percent)
{
    limits->most[quota][scope] = UNSETTLED;
    limits->percent[quota][scope] = percent;
}

void limits_settle(struct limits *limits, uint64_t gpu_room)
{
    uint64_t *device = &limits->most[QUOTA_DEVICE][SCOPE_DAEMON];
    if (*device == UNSETTLED)
        *device = gpu_room ? gpu_room : physical_memory();
    for (enum quota quota = 0; quota < QUOTA_COUNT; quota++)
        for (int scope = SCOPE_USER; scope >= SCOPE_CLIENT; scope--)
            if (limits->most[quota][scope] == UNSETTLED)
                limits->most[quota][scope] = limits->most[quota][scope + 1];
}

static uint64_t part_of(uint64_t whole, uint8_t percent)
{
    return whole == NO_LIMIT ? whole : whole / 100 * percent + whole % 100 * percent / 100;
}

uint64_t limits_ceiling(const struct limits *limits, enum quota quota, enum scope scope)
{
    uint8_t percent = limits->percent[quota][scope];
    return percent ? part_of(limits_ceiling(limits, quota, scope + 1), percent) : limits->most[quota][scope];
}

/* ---- Accounts ---- */

static const char *const holders[SCOPE_COUNT] = {"this connection", "this user", "the daemon"};

/* A limit that is no tighter than its parent's is ignored, so that a refusal names the flag to raise. */
static uint64_t limit_of(const struct account *account, enum quota quota)
{
    const uint64_t *most = &account->limits->most[quota][account->scope];
    return account->parent && most[0] >= most[1] ? NO_LIMIT : most[0];
}

static int check_one(const struct account *account, enum quota quota, uint64_t used, uint64_t amount,
                     scand_error *err)
{
    uint64_t limit = limit_of(account, quota);
    if (limit == NO_LIMIT || amount <= limit - used)
        return 0;
    return fail(err, SCAND_ERR_LIMIT,
                "scand's %s is %" PRIu64 " %s, and %s has %" PRIu64 ": there is no room for %" PRIu64 " more",
                quotas[quota].flags[account->scope], limit, quotas[quota].unit, holders[account->scope], used,
                amount);
}

/* Checks the percentages, from the widest down. Sets *room to how much more the account could take. */
static int check_parts(const struct account *account, enum quota quota, uint64_t amount, uint64_t *room,
                       scand_error *err)
{
    *room = NO_LIMIT;
    if (!account)
        return 0;
    int status = check_parts(account->parent, quota, amount, room, err);
    uint8_t percent = account->limits->percent[quota][account->scope];
    uint64_t used = account->used[quota], limit = limit_of(account, quota);
    if (percent && *room != NO_LIMIT)
        limit = part_of(*room + used, percent);
    if (limit != NO_LIMIT)
        *room = min_u64(*room, limit - min_u64(used, limit));
    if (status < 0 || !percent || amount <= *room)
        return status;
    return fail(err, SCAND_ERR_LIMIT,
                "scand's %s is %u%% of what the others leave, or %" PRIu64 " %s, and %s has %" PRIu64
                ": there is no room for %" PRIu64 " more",
                quotas[quota].flags[account->scope], percent, limit, quotas[quota].unit,
                holders[account->scope], used, amount);
}

int account_check(const struct account *account, enum quota quota, uint64_t amount, scand_error *err)
{
    int status = 0;
    for (const struct account *payer = account; payer && status == 0; payer = payer->parent)
        status = check_one(payer, quota, payer->used[quota], amount, err);
    uint64_t room;
    return status < 0 ? status : check_parts(account, quota, amount, &room, err);
}

static int charge_one(struct account *account, enum quota quota, uint64_t amount, scand_error *err)
{
    uint64_t used = account->used[quota];
    int status;
    do
        status = check_one(account, quota, used, amount, err);
    while (status == 0 && !atomic_compare_exchange_weak(&account->used[quota], &used, used + amount));
    return status;
}

static void refund_below(struct account *account, const struct account *end, enum quota quota,
                         uint64_t amount)
{
    for (; account != end; account = account->parent)
        account->used[quota] -= amount;
}

/* Numbers hold exactly. Two charges at once may each be allowed the same part of what is left. */
int account_charge(struct account *account, enum quota quota, uint64_t amount, scand_error *err)
{
    int status = account_check(account, quota, amount, err);
    for (struct account *payer = account; payer && status == 0; payer = payer->parent)
        if ((status = charge_one(payer, quota, amount, err)) < 0)
            refund_below(account, payer, quota, amount);
    return status;
}

void account_refund(struct account *account, enum quota quota, uint64_t amount)
{
    refund_below(account, NULL, quota, amount);
}
