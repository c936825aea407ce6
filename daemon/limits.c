#include "daemon/limits.h"

#include <inttypes.h>
#include <unistd.h>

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

struct limits limits_default(void)
{
    uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    return (struct limits){
        .most =
            {
                [QUOTA_CONNECTIONS] = {NO_LIMIT, 1024, 4096},
                [QUOTA_MAPPED] = {memory, memory, memory},
                [QUOTA_PINNED] = {NO_LIMIT, NO_LIMIT, memory / 2},
                [QUOTA_DEVICE] = {NO_LIMIT, NO_LIMIT, NO_LIMIT},
                [QUOTA_BUFFERS] = {16384, 32768, 49152}, /* Linux gives a process 65530 mappings */
                [QUOTA_OPERATORS] = {256, 8192, 32768},
                [QUOTA_JOBS] = {1024, 1 << 19, 1 << 20},
            },
        .hello_seconds = 30,
    };
}

static uint64_t limit_of(const struct account *account, enum quota quota)
{
    return account->limits->most[quota][account->scope];
}

static bool fits(uint64_t amount, uint64_t used, uint64_t limit)
{
    return limit == NO_LIMIT || amount <= limit - used;
}

bool account_has_room(const struct account *account, enum quota quota, uint64_t amount)
{
    while (account && fits(amount, account->used[quota], limit_of(account, quota)))
        account = account->parent;
    return !account;
}

static int charge_one(struct account *account, enum quota quota, uint64_t amount, scand_error *err)
{
    static const char *const holders[SCOPE_COUNT] = {"this connection", "this user", "the daemon"};
    uint64_t used = account->used[quota], limit = limit_of(account, quota);
    while (fits(amount, used, limit))
        if (atomic_compare_exchange_weak(&account->used[quota], &used, used + amount))
            return 0;
    return fail(err, SCAND_ERR_LIMIT,
                "scand's %s is %" PRIu64 " %s, and %s has %" PRIu64 ": there is no room for %" PRIu64 " more",
                quotas[quota].flags[account->scope], limit, quotas[quota].unit, holders[account->scope], used,
                amount);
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
