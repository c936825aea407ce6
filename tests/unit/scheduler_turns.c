/* Batches, pauses, links and cancellation, each caught in the act. A scheduler that is wrong here hangs. */
#include <unistd.h>

#include "common/util.h"
#include "tests/support/test.h"
#include "tests/unit/scheduler_rig.h"

static const char key;

/* A job in place on one byte of the queue's. */
static struct job *job_at(struct rig *rig, struct job *job, int q, uint64_t byte)
{
    struct byte_range range = {&rig->buffers[q][0], byte, byte + 1};
    rig_job(rig, job, range, range);
    return job;
}

static void submit(struct rig *rig, int q, struct job *job)
{
    scheduler_submit(&rig->queues[q], &job->task);
}

static void start_endless(struct rig *rig, struct job *job, int q, bool is_stubborn)
{
    job_at(rig, job, q, 0)->is_endless = true;
    job->is_stubborn = is_stubborn;
    submit(rig, q, job);
    await_flag(&job->has_started);
}

static int code_of(struct rig *rig, struct job *job)
{
    job->is_let_go = true;
    rig_await_done(rig, job);
    return job->task.error.code;
}

static void cancel(struct rig *rig, int q, struct job *job)
{
    scheduler_cancel_jobs(&rig->queues[q], &job->task.id, 1);
}

/* ---- Pokes ---- */

TEST(a_poke_tells_a_long_job_from_a_stuck_one)
{
    struct rig *rig = rig_create();
    struct job job;
    CHECK(scheduler_poke(rig->scheduler) == NO_DEADLINE, "an idle scheduler has a turn");

    start_endless(rig, &job, 0, false);
    uint64_t started = now_ns();
    while (scheduler_poke(rig->scheduler) <= started)
        usleep(100);
    CHECK(code_of(rig, &job) == 0, "the poke harmed the job");

    start_endless(rig, &job, 0, true);
    started = now_ns();
    for (int i = 0; i < 10; i++, usleep(1000))
        CHECK(scheduler_poke(rig->scheduler) <= started, "a job that never pauses seems to be well");
    CHECK(code_of(rig, &job) == 0, "the poke harmed the job");
    CHECK(scheduler_poke(rig->scheduler) == NO_DEADLINE, "a turn is left over");
    rig_destroy(rig);
}

/* ---- Batches ---- */

static void run_two_queues_behind_a_blocker(struct rig *rig, struct job jobs[2][50], bool fails)
{
    struct job blocker;
    start_endless(rig, &blocker, 2, true);
    for (int q = 0; q < 2; q++) {
        for (uint64_t i = 0; i < 50; i++) {
            job_at(rig, &jobs[q][i], q, i % 40)->key = &key;
            jobs[q][i].fails = fails && i == 0;
            submit(rig, q, &jobs[q][i]);
        }
    }
    REQUIRE(code_of(rig, &blocker) == 0 && code_of(rig, &jobs[0][49]) == 0 &&
            code_of(rig, &jobs[1][49]) == 0);
}

TEST(one_batch_takes_the_jobs_of_all_queues_up_to_their_first_conflicts_and_fails_as_a_whole)
{
    static struct job jobs[2][50];
    for (int fails = 0; fails < 2; fails++) {
        struct rig *rig = rig_create();
        run_two_queues_behind_a_blocker(rig, jobs, fails);
        for (size_t i = 0; i < 100; i++) {
            const struct job *job = &jobs[i / 50][i % 50];
            REQUIRE(i % 50 < 40 ? job->batch_size == 80 : job->batch_size <= 20);
            REQUIRE(job->task.error.code == (fails && i % 50 < 40 ? SCAND_ERR_GPU : 0));
        }
        rig_destroy(rig);
    }
}

TEST(a_batch_of_broadcasts_stops_growing_though_they_touch_few_bytes)
{
    struct rig *rig = rig_create();
    struct job blocker, jobs[8];
    start_endless(rig, &blocker, 1, true);
    for (uint64_t i = 0; i < COUNT_OF(jobs); i++) {
        job_at(rig, &jobs[i], 0, i)->key = &key;
        jobs[i].plan.whole.count = GIB;
        submit(rig, 0, &jobs[i]);
    }
    REQUIRE(code_of(rig, &blocker) == 0 && code_of(rig, &jobs[7]) == 0);
    CHECK(jobs[0].batch_size == 2, "the batch has %u jobs", (unsigned)jobs[0].batch_size);
    rig_destroy(rig);
}

TEST(a_job_on_another_resource_overlaps_an_earlier_one_and_is_done_after_it)
{
    struct rig *rig = rig_create();
    struct job first, second;
    start_endless(rig, &first, 0, true);
    job_at(rig, &second, 0, 1)->plan.whole.resource = RESOURCE_BUS;
    submit(rig, 0, &second);
    await_flag(&second.has_started);
    REQUIRE(code_of(rig, &first) == 0 && code_of(rig, &second) == 0 && first.done_at < second.done_at);
    rig_destroy(rig);
}

/* ---- Preemption ---- */

TEST(a_small_job_gets_by_several_endless_ones_and_a_slow_compile)
{
    struct rig *rig = rig_create();
    struct job endless[2], compiling, small;
    start_endless(rig, &endless[0], 0, false);
    start_endless(rig, &endless[1], 1, false);
    job_at(rig, &compiling, 2, 0)->needs_preparing = true;
    compiling.is_slow_to_prepare = true;
    submit(rig, 2, &compiling);
    for (int i = 0; i < 20; i++) {
        job_at(rig, &small, 3, 0)->key = i % 2 ? &key : NULL;
        small.needs_preparing = i % 3 == 0;
        submit(rig, 3, &small);
        REQUIRE(code_of(rig, &small) == 0);
    }
    REQUIRE(code_of(rig, &endless[0]) == 0 && code_of(rig, &endless[1]) == 0 &&
            code_of(rig, &compiling) == 0);
    rig_destroy(rig);
}

TEST(a_thousand_paused_jobs_hold_up_neither_a_small_one_nor_their_own_cancelling)
{
    enum { COUNT = 1000 };
    static struct task_queue queues[COUNT];
    static struct job jobs[COUNT], small;
    struct rig *rig = rig_create();
    for (int i = 0; i < COUNT; i++) {
        scheduler_open_queue(&rig->inbox, &rig->tenant, &queues[i]);
        job_at(rig, &jobs[i], 0, i)->is_endless = true;
        scheduler_submit(&queues[i], &jobs[i].task);
        await_flag(&jobs[i].has_started);
    }
    submit(rig, 1, job_at(rig, &small, 1, 0));
    REQUIRE(code_of(rig, &small) == 0);
    for (int i = 0; i < COUNT; i++) {
        scheduler_cancel_jobs(&queues[i], &jobs[i].task.id, 1);
        rig_await_done(rig, &jobs[i]);
        REQUIRE(jobs[i].task.error.code == SCAND_ERR_CANCELLED);
    }
    rig_destroy(rig);
}

TEST(turns_overlap_while_their_slots_fit_and_a_wide_one_is_not_overtaken)
{
    struct rig *rig = rig_create();
    struct job narrow[2], wide, late;
    for (int q = 0; q < 2; q++) {
        job_at(rig, &narrow[q], q, 0)->slots = 1;
        narrow[q].is_endless = narrow[q].is_stubborn = true;
        submit(rig, q, &narrow[q]);
        await_flag(&narrow[q].has_started);
    }
    submit(rig, 2, job_at(rig, &wide, 2, 0));
    job_at(rig, &late, 3, 0)->slots = 1;
    submit(rig, 3, &late);
    usleep(10000);
    CHECK(!wide.has_started && !late.has_started, "a job started out of turn");
    REQUIRE(code_of(rig, &narrow[0]) == 0 && code_of(rig, &narrow[1]) == 0 && code_of(rig, &late) == 0);
    REQUIRE(code_of(rig, &wide) == 0 && wide.done_at < late.done_at);
    rig_destroy(rig);
}

TEST(compiles_past_the_limit_take_turns_and_hold_up_no_other_job)
{
    enum { COUNT = MAX_COMPILES + 2 };
    struct rig *rig = rig_create();
    struct task_queue queues[COUNT];
    struct job jobs[COUNT], *next = &jobs[MAX_COMPILES], *last = next + 1, small;
    for (int i = 0; i < COUNT; i++) {
        scheduler_open_queue(&rig->inbox, &rig->tenant, &queues[i]);
        job_at(rig, &jobs[i], 0, i)->needs_compiling = true;
        jobs[i].needs_preparing = true;
        scheduler_submit(&queues[i], &jobs[i].task);
    }
    for (int i = 0; i < MAX_COMPILES; i++)
        await_flag(&jobs[i].is_compiling);
    job_at(rig, &small, 1, 0)->needs_preparing = true;
    submit(rig, 1, &small);
    REQUIRE(code_of(rig, &small) == 0);
    usleep(10000);
    CHECK(!next->is_compiling && !last->is_compiling, "there are too many compiles");

    scheduler_cancel_jobs(&queues[COUNT - 1], &last->task.id, 1);
    CHECK(code_of(rig, last) == SCAND_ERR_CANCELLED, "one that waits is not cancelled at once");
    for (int i = 0; i < COUNT - 1; i++)
        CHECK(code_of(rig, &jobs[i]) == 0 && jobs[i].is_prepared, "job %d was not seen through", i);
    rig_destroy(rig);
}

TEST(the_next_compile_is_that_of_the_user_who_has_the_fewest)
{
    enum { COUNT = 2 * MAX_COMPILES + 1, LAST = COUNT - 1 };
    static struct task_queue queues[COUNT];
    static struct job jobs[COUNT];
    struct rig *rig = rig_create();
    struct tenant other;
    scheduler_open_tenant(&other, 1);
    for (int i = 0; i < COUNT; i++) {
        scheduler_open_queue(&rig->inbox, i == LAST ? &other : &rig->tenant, &queues[i]);
        job_at(rig, &jobs[i], 0, i)->needs_compiling = true;
        scheduler_submit(&queues[i], &jobs[i].task);
        if (i < MAX_COMPILES)
            await_flag(&jobs[i].is_compiling);
    }
    jobs[0].is_let_go = true;
    CHECK_SOON(jobs[LAST].is_compiling || jobs[MAX_COMPILES].is_compiling, "no compile followed");
    CHECK(jobs[LAST].is_compiling, "the other user waits behind all of the first one's compiles");
    for (int i = 0; i < COUNT; i++)
        jobs[i].is_let_go = true;
    for (int i = 0; i < COUNT; i++)
        REQUIRE(code_of(rig, &jobs[i]) == 0);
    rig_destroy(rig);
}

TEST(a_job_that_has_its_resource_to_itself_is_not_asked_to_pause)
{
    struct rig *rig = rig_create();
    struct job jobs[2];
    for (int i = 0; i < 2; i++) {
        job_at(rig, &jobs[i], 0, i)->slices = 10;
        submit(rig, 0, &jobs[i]);
    }
    REQUIRE(code_of(rig, &jobs[1]) == 0 && rig->pause_count == 0);
    rig_destroy(rig);
}

/* ---- Cancelling ---- */

TEST(a_job_is_cancelled_behind_a_conflict_and_while_it_waits_for_its_resource)
{
    struct rig *rig = rig_create();
    struct job running, blocked, spared, waiting;
    start_endless(rig, &running, 0, true);
    submit(rig, 0, job_at(rig, &blocked, 0, 0));
    submit(rig, 0, job_at(rig, &spared, 0, 0));
    submit(rig, 1, job_at(rig, &waiting, 1, 0));
    cancel(rig, 0, &blocked);
    cancel(rig, 1, &spared); /* another queue's id */
    cancel(rig, 1, &waiting);
    REQUIRE(code_of(rig, &waiting) == SCAND_ERR_CANCELLED && !waiting.has_started);

    cancel(rig, 0, &running); /* which ends before it pauses */
    REQUIRE(code_of(rig, &running) == 0 && code_of(rig, &spared) == 0);
    REQUIRE(code_of(rig, &blocked) == SCAND_ERR_CANCELLED && !blocked.has_started);
    rig_destroy(rig);
}

TEST(a_job_is_cancelled_while_it_is_prepared_and_is_done_only_after_that)
{
    struct rig *rig = rig_create();
    struct job jobs[2];
    for (int i = 0; i < 2; i++) {
        job_at(rig, &jobs[i], 0, i)->needs_preparing = true;
        jobs[i].is_slow_to_prepare = true;
        submit(rig, 0, &jobs[i]);
    }
    await_flag(&jobs[0].is_preparing);
    cancel(rig, 0, &jobs[0]);
    cancel(rig, 0, &jobs[1]);
    scheduler_collect(&rig->inbox);
    REQUIRE(rig->done_count == 0);
    REQUIRE(code_of(rig, &jobs[0]) == SCAND_ERR_CANCELLED && !jobs[0].has_started);
    REQUIRE(code_of(rig, &jobs[1]) == SCAND_ERR_CANCELLED && !jobs[1].is_preparing);
    rig_destroy(rig);
}

TEST(a_job_is_cancelled_after_it_has_paused_and_while_it_runs)
{
    struct rig *rig = rig_create();
    struct job paused, other, running, later;
    start_endless(rig, &paused, 0, false);
    start_endless(rig, &other, 1, true);
    cancel(rig, 0, &paused);
    rig_await_done(rig, &paused); /* without a turn */
    REQUIRE(code_of(rig, &other) == 0);
    CHECK_ERROR(paused.task.error, SCAND_ERR_CANCELLED, "was cancelled");

    start_endless(rig, &running, 0, false);
    scheduler_cancel(&rig->queues[0], &(scand_error){SCAND_ERR_LOST, "the client has gone"});
    submit(rig, 0, job_at(rig, &later, 0, 1));
    rig_await_done(rig, &later);
    CHECK_ERROR(running.task.error, SCAND_ERR_LOST, "has gone");
    CHECK_ERROR(later.task.error, SCAND_ERR_LOST, "has gone");
    rig_destroy(rig);
}

TEST(a_failure_cancels_the_chain_linked_to_it_even_after_its_result_and_no_more)
{
    struct rig *rig = rig_create();
    struct job jobs[5];
    const int codes[] = {SCAND_ERR_GPU, SCAND_ERR_CANCELLED, SCAND_ERR_CANCELLED, 0, 0};
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        job_at(rig, &jobs[i], 0, i)->fails = i == 0;
        jobs[i].task.is_linked = i != 3;
        submit(rig, 0, &jobs[i]);
        CHECK(code_of(rig, &jobs[i]) == codes[i], "job %zu: %s", i, jobs[i].task.error.message);
    }
    CHECK_ERROR(jobs[2].task.error, SCAND_ERR_CANCELLED, "linked");
    rig_destroy(rig);
}
