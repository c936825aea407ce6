#include "daemon/limits.h"

#include <inttypes.h>

#include "common/error.h"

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
        .hello_seconds = 30,
    };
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

/* A limit that is no tighter than its parent's is ignored, so that a refusal names the flag to raise. */
static uint64_t limit_of(const struct account *account, enum quota quota)
{
    const uint64_t *most = &account->limits->most[quota][account->scope];
    return account->parent && most[0] >= most[1] ? NO_LIMIT : most[0];
}

static int check_one(const struct account *account, enum quota quota, uint64_t used, uint64_t amount,
                     scand_error *err)
{
    static const char *const holders[SCOPE_COUNT] = {"this connection", "this user", "the daemon"};
    uint64_t limit = limit_of(account, quota);
    if (limit == NO_LIMIT || amount <= limit - used)
        return 0;
    return fail(err, SCAND_ERR_LIMIT,
                "scand's %s is %" PRIu64 " %s, and %s has %" PRIu64 ": there is no room for %" PRIu64 " more",
                quotas[quota].flags[account->scope], limit, quotas[quota].unit, holders[account->scope], used,
                amount);
}

int account_check(const struct account *account, enum quota quota, uint64_t amount, scand_error *err)
{
    int status = 0;
    for (; account && status == 0; account = account->parent)
        status = check_one(account, quota, account->used[quota], amount, err);
    return status;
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

int account_charge(struct account *account, enum quota quota, uint64_t amount, scand_error *err)
{
    for (struct account *payer = account; payer; payer = payer->parent) {
        int status = charge_one(payer, quota, amount, err);
        if (status < 0) {
            refund_below(account, payer, quota, amount);
            return status;
        }
    }
    return 0;
}

void account_refund(struct account *account, enum quota quota, uint64_t amount)
{
    refund_below(account, NULL, quota, amount);
}
