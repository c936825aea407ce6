/* Clients sharing one resource, in made-up time, so that rates are exact on the busiest machine. */
#include "common/util.h"
#include "daemon/sched/shares.h"
#include "tests/support/test.h"

#define US 1000UL
#define MS (1000 * US)

enum { LAUNCH_NS = 15 * US, SLICE_NS = MS, RUN_NS = 400 * MS, USERS = 3 };

struct client {
    uint64_t work_ns; /* of all that it submits at once */
    uint64_t gap_ns;  /* between the last result and the next jobs; 0 if it always has more waiting */
    bool batches;
    unsigned user;

    struct share share;
    uint64_t returns_at, left_ns, done_ns;
    uint64_t joined_at, longest_wait_ns; /* for the first turn of a visit */
};

static struct client *client_of(struct share *share)
{
    return CONTAINER_OF(share, struct client, share);
}

/* Lets in, in order, those who are back by `now`. Returns when the next will be. */
static uint64_t admit(struct shares *shares, struct client *clients, size_t count, uint64_t now)
{
    for (;;) {
        struct client *next = clients;
        for (size_t i = 1; i < count; i++)
            next = clients[i].returns_at < next->returns_at ? &clients[i] : next;
        if (next->returns_at > now)
            return next->returns_at;
        shares_join(shares, &next->share, next->returns_at);
        next->joined_at = next->returns_at;
        next->returns_at = NO_DEADLINE;
    }
}

static uint64_t next_slice(const struct client *client)
{
    return min_u64(client->left_ns ? client->left_ns : client->work_ns, SLICE_NS);
}

static void end_turn(struct shares *shares, struct client *client, uint64_t ns, uint64_t now)
{
    uint64_t slice = next_slice(client);
    client->left_ns = (client->left_ns ? client->left_ns : client->work_ns) - slice;
    client->done_ns += slice;
    bool has_more = client->left_ns || !client->gap_ns;
    shares_charge(shares, &client->share, ns, has_more, now);
    if (!has_more) /* a round trip varies by a quarter either way */
        client->returns_at = now + client->gap_ns * 3 / 4 + test_random_below(client->gap_ns / 2);
}

/* Returns how long the resource was kept idle on purpose. */
static uint64_t simulate(struct client *clients, size_t count)
{
    struct shares shares;
    shares_init(&shares);
    const uint64_t start = 1000 * MS;
    static struct user_share users[USERS];
    for (unsigned i = 0; i < USERS; i++)
        user_share_init(&users[i], i);
    for (size_t i = 0; i < count; i++) {
        clients[i].share.user = &users[clients[i].user];
        clients[i].returns_at += start;
    }
    for (uint64_t now = start; now < start + RUN_NS;) {
        uint64_t retry_at, next_return = admit(&shares, clients, count, now);
        struct share *due = shares_due(&shares, now, &retry_at);
        if (!due) {
            now = min_u64(retry_at, next_return);
            continue;
        }
        struct client *served[16] = {client_of(due)};
        size_t served_count = 1;
        uint64_t work = next_slice(served[0]);
        if (due->visit_ns == 0)
            served[0]->longest_wait_ns = max_u64(served[0]->longest_wait_ns, now - served[0]->joined_at);
        shares_serve(&shares, due, now);
        for (struct share *share = shares_first(&shares), *next; share; share = next) {
            next = shares_next(share);
            if (served[0]->batches && client_of(share)->batches && shares_may_ride(share, due)) {
                shares_serve(&shares, share, now);
                work += next_slice(served[served_count++] = client_of(share));
            }
        }
        now += LAUNCH_NS + work;
        admit(&shares, clients, count, now);
        for (size_t i = 0; i < served_count; i++)
            end_turn(&shares, served[i], (LAUNCH_NS + work) * next_slice(served[i]) / work, now);
    }
    return shares.idle_ns;
}

static double part_of_lone_rate(struct client fresh, const struct client *shared)
{
    simulate(&fresh, 1);
    return (double)shared->done_ns / (double)fresh.done_ns;
}

TEST(each_of_two_busy_clients_keeps_two_fifths_of_its_rate_whatever_their_jobs)
{
    static const struct client kinds[] = {
        {.work_ns = US, .gap_ns = 15 * US, .batches = true},
        {.work_ns = 13 * US, .gap_ns = 40 * US, .batches = true},
        {.work_ns = 60 * US, .batches = true},
        {.work_ns = 500 * US, .gap_ns = 100 * US, .batches = true},
        {.work_ns = 2 * US, .gap_ns = 15 * US},
        {.work_ns = 2 * US},
        {.work_ns = 35 * US, .gap_ns = 20 * US},
        {.work_ns = 35 * US, .gap_ns = 150 * US},
        {.work_ns = 600 * US, .gap_ns = 30 * US},
        {.work_ns = 3500 * US, .gap_ns = 30 * US},
        {.work_ns = 130 * MS, .gap_ns = 100 * US},
        {.work_ns = 130 * MS},
    };
    for (size_t i = 0; i < 2 * COUNT_OF(kinds); i++) {
        size_t a = i / 2;
        for (size_t b = a; b < COUNT_OF(kinds); b++) {
            struct client pair[] = {kinds[a], kinds[b]};
            pair[1].user = i % 2;
            simulate(pair, 2);
            double first = part_of_lone_rate(kinds[a], &pair[0]),
                   second = part_of_lone_rate(kinds[b], &pair[1]);
            CHECK(first >= 0.42 && second >= 0.42, "kinds %zu and %zu of %zu users keep %.2f and %.2f", a, b,
                  1 + i % 2, first, second);
        }
    }
}

TEST(small_clients_alone_are_never_waited_for_and_share_launches)
{
    const struct client kind = {.work_ns = 200, .gap_ns = 30 * US, .batches = true};
    struct client clients[16];
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        clients[i] = kind;
    REQUIRE(simulate(clients, COUNT_OF(clients)) < RUN_NS / 100);
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        CHECK(part_of_lone_rate(kind, &clients[i]) > 0.7, "client %zu", i);
}

TEST(a_client_that_seldom_comes_is_not_waited_for)
{
    struct client pair[] = {{.work_ns = 5 * US, .gap_ns = 2 * MS}, {.work_ns = 100 * MS}};
    REQUIRE(simulate(pair, 2) == 0 && pair[1].done_ns > 0.95 * RUN_NS);
}

TEST(time_that_nobody_else_wanted_is_not_paid_back)
{
    for (unsigned user = 0; user < 2; user++) {
        struct client pair[] = {{.work_ns = 100 * MS},
                                {.work_ns = 100 * MS, .user = user, .returns_at = RUN_NS / 2}};
        simulate(pair, 2);
        double late = (double)pair[1].done_ns / RUN_NS;
        CHECK(late > 0.23 && late < 0.27, "the latecomer had %.2f of the time", late);
    }
}

TEST(users_get_equal_time_however_many_clients_they_have_and_so_do_each_ones_clients)
{
    static const unsigned counts[USERS] = {1, 3, 12};
    struct client clients[16];
    size_t count = 0;
    for (unsigned user = 0; user < USERS; user++)
        for (unsigned i = 0; i < counts[user]; i++)
            clients[count++] = (struct client){.work_ns = (100 + test_random_below(200)) * US, .user = user};
    simulate(clients, count);
    for (size_t i = 0; i < count; i++) {
        double part = (double)clients[i].done_ns / RUN_NS * USERS * counts[clients[i].user];
        CHECK(part > 0.8 && part < 1.05, "client %zu had %.2f of its due", i, part);
    }
}

TEST(a_users_crowd_of_clients_holds_up_another_user_for_only_a_few_slices)
{
    static struct client clients[300];
    for (size_t i = 0; i < COUNT_OF(clients); i++)
        clients[i] = (struct client){.work_ns = 100 * MS, .returns_at = 10 * MS};
    clients[0] = (struct client){.work_ns = 5 * US, .gap_ns = 2 * MS, .user = 1};
    simulate(clients, COUNT_OF(clients));
    CHECK(clients[0].longest_wait_ns < 6 * MS, "it waited %.1f ms", clients[0].longest_wait_ns / 1e6);
}

/* Each of them may have saved up time, but so has it. */
TEST(a_burst_of_long_jobs_holds_up_a_client_that_seldom_comes_for_only_a_slice_each)
{
    enum { BURST = 8 };
    for (unsigned burst_user = 0; burst_user < 2; burst_user++) {
        struct client clients[1 + BURST] = {{.work_ns = 200 * US, .gap_ns = 2 * MS}};
        for (unsigned i = 1; i <= BURST; i++)
            clients[i] = (struct client){
                .work_ns = 100 * MS, .user = burst_user * (1 + i % 2), .returns_at = 100 * MS};
        simulate(clients, COUNT_OF(clients));
        uint64_t slices = burst_user ? 2 : BURST;
        CHECK(clients[0].longest_wait_ns < (slices + 2) * SLICE_NS, "it waited %.1f ms",
              clients[0].longest_wait_ns / 1e6);
    }
}
