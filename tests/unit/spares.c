/* Spares, on the CPU engine, whose memory a test can look into. */
#include "daemon/engine/cpu/cpu.h"
#include "tests/support/test.h"

enum { SIZE = 1 << 16, MARK = 0x5a };

struct rig {
    struct engine *cpu;
    struct thread_pool *threads;
    struct limits limits;
};

static void rig_open(struct rig *rig)
{
    rig->limits = limits_default();
    limits_settle(&rig->limits, 0);
    REQUIRE(cpu_engine_create(1, &rig->cpu, NULL) == 0);
    REQUIRE(thread_pool_create("test", 1, 0, &rig->threads, NULL) == 0);
}

static void rig_close(struct rig *rig)
{
    spares_drop(rig->cpu);
    thread_pool_destroy(rig->threads);
    rig->cpu->destroy(rig->cpu);
}

/* Takes a temporary and leaves it marked. Returns whether it came so. */
static bool finds_mark(struct rig *rig, struct account *account)
{
    struct buffer buffer = {.size = SIZE, .account = account};
    REQUIRE(spares_take(rig->cpu, &buffer, QUOTA_MAPPED) ||
            buffer_allocate(&buffer, rig->cpu, QUOTA_MAPPED, NULL) == 0);
    REQUIRE(account->used[QUOTA_MAPPED] == SIZE);
    bool is_marked = buffer.data[0] == MARK;
    buffer.data[0] = MARK;
    if (!spares_leave(rig->cpu, &buffer, QUOTA_MAPPED, rig->threads))
        buffer_free(&buffer, rig->cpu, QUOTA_MAPPED);
    REQUIRE(account->used[QUOTA_MAPPED] == 0);
    return is_marked;
}

TEST(a_spare_returns_to_its_account_and_to_no_other_at_the_same_address)
{
    struct rig rig;
    rig_open(&rig);
    struct account account = {&rig.limits, .scope = SCOPE_DAEMON};
    bool has_returned = false;
    REQUIRE(!finds_mark(&rig, &account));
    for (int i = 0; i < 100 && !has_returned; i++) /* a spare lasts only a moment */
        has_returned = finds_mark(&rig, &account);
    CHECK(has_returned, "each temporary was a new one");
    account = (struct account){&rig.limits, .scope = SCOPE_DAEMON};
    CHECK(!finds_mark(&rig, &account), "a new client was given the last one's bytes");
    rig_close(&rig);
}

TEST(a_spare_that_nobody_takes_is_freed)
{
    struct rig rig;
    rig_open(&rig);
    struct account account = {&rig.limits, .scope = SCOPE_DAEMON};
    finds_mark(&rig, &account);
    for (unsigned count = 1; count > 0; usleep(1000)) {
        pthread_mutex_lock(&rig.cpu->spares.lock);
        count = rig.cpu->spares.count;
        pthread_mutex_unlock(&rig.cpu->spares.lock);
    }
    CHECK(!finds_mark(&rig, &account), "its bytes are still there");
    rig_close(&rig);
}
