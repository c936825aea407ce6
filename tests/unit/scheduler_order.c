/* Jobs behave as if in order, however they are overlapped, batched, linked and cancelled. */
#include <string.h>

#include "tests/unit/plan_rig.h"
#include "tests/unit/scheduler_rig.h"

/* ---- Which jobs conflict ---- */

TEST(a_plans_footprint_spans_each_array_and_tells_reads_from_writes)
{
    struct request request = SCAN_OF(SCAND_I32, 0, 100);
    SET_STRIDES(request.in, -8);
    request.keys = host_array(2, SCAND_I16);
    request.totals = host_array(3, 0);
    request.segment_count = 5;
    struct footprint footprint = plan_with(&without_gpu, &request)->footprint;
    const struct byte_range expected[] = {{request.in.buffer, GIB - 792, GIB + 4},
                                          {request.keys.buffer, GIB, GIB + 200},
                                          {request.out.buffer, GIB, GIB + 400},
                                          {request.totals.buffer, GIB, GIB + 20}};
    REQUIRE(footprint.count == 4 && footprint.read_count == 2);
    REQUIRE(memcmp(footprint.ranges, expected, sizeof expected) == 0);

    request = SCAN_OF(SCAND_I32, 0, 100);
    request.kind = SCAND_COPY;
    footprint = plan_with(&without_gpu, &request)->footprint;
    REQUIRE(footprint.count == 2 && footprint.read_count == 1);
    REQUIRE(memcmp(&footprint.ranges[1], &expected[2], sizeof *expected) == 0);
}

static bool overlap(struct byte_range a, struct byte_range b)
{
    return a.buffer == b.buffer && a.begin < b.end && b.begin < a.end;
}

/* Mostly just after the one before, as a client's slots are. */
static struct byte_range draw_range(const struct buffer *buffers, struct byte_range before, uint64_t size)
{
    if (!before.buffer || before.end + 8 > size || test_random_below(8) == 0)
        before =
            (struct byte_range){&buffers[test_random_below(RIG_BUFFERS)], .end = test_random_below(size - 8)};
    uint64_t begin = before.end + test_random_below(4);
    return (struct byte_range){before.buffer, begin, begin + 1 + test_random_below(4)};
}

TEST(a_job_waits_for_just_the_last_that_it_conflicts_with_or_whose_claim_it_displaces)
{
    enum { JOBS = 5000 };
    static struct claims claims;
    static struct byte_range reads[JOBS], writes[JOBS];
    struct buffer buffers[RIG_BUFFERS];
    for (uint64_t job = 1; job < JOBS; job++) {
        reads[job] = draw_range(buffers, reads[job - 1], 4096);
        writes[job] = draw_range(buffers, writes[job - 1], 4096);
        uint64_t expected = job - 1;
        while (expected > 0 && expected + CLAIM_RING_SIZE > job && !overlap(reads[job], writes[expected]) &&
               !overlap(writes[job], writes[expected]) && !overlap(writes[job], reads[expected]))
            expected--;
        REQUIRE(claims_add(&claims, &(struct footprint){2, 1, {reads[job], writes[job]}}, job, 0) ==
                expected);
    }
}

/* ---- Everything at once ---- */

enum { JOBS = 1500 };

struct trial {
    struct job jobs[JOBS];
    bool is_cancelled[JOBS];
    size_t count;
};

static void draw_job(struct rig *rig, int q, struct trial *trial)
{
    static const char keys[2];
    static const struct footprint none;
    struct job *job = &trial->jobs[trial->count++];
    const struct byte_range *last = (trial->count > 1 ? &job[-1].plan.footprint : &none)->ranges;
    rig_job(rig, job, draw_range(rig->buffers[q], last[0], RIG_BYTES),
            draw_range(rig->buffers[q], last[1], RIG_BYTES));
    job->plan.whole.resource = test_random_below(4) ? RESOURCE_DEVICE : test_random_below(RESOURCE_LIMIT);
    job->key = test_random_below(8) ? &keys[test_random_below(4) == 0] : NULL;
    job->slices = test_random_below(4);
    job->slots = test_random_below(RIG_SLOTS);
    job->here = test_random_below(HERE_LIMIT);
    job->fails = !job->key && test_random_below(4) == 0;
    job->needs_preparing = test_random_below(32) == 0;
    job->task.is_linked = test_random_below(16) == 0;
    if (test_random_below(64) == 0)
        job->task.error = (scand_error){SCAND_ERR_INVALID, "it was refused"};
    scheduler_add(&rig->queues[q], &job->task);
}

/* Runs one after another those that succeeded. */
static void check_against_serial_run(struct rig *rig, int q, const struct trial *trial)
{
    uint8_t bytes[RIG_BUFFERS][RIG_BYTES];
    memcpy(bytes, rig->bytes[q], sizeof bytes);
    memset(rig->bytes[q], 0, sizeof bytes);
    for (size_t i = 0; i < trial->count; i++) {
        const struct job *job = &trial->jobs[i];
        int code = job->task.error.code;
        bool is_cut_off = job->task.is_linked && i > 0 && job[-1].task.error.code;
        REQUIRE(job->done_count == 1 && (i == 0 || job->done_at > job[-1].done_at));
        REQUIRE(!is_cut_off || (code && !job->has_started));
        REQUIRE(code != SCAND_ERR_CANCELLED || is_cut_off || trial->is_cancelled[i]);
        REQUIRE(code != SCAND_ERR_GPU || job->fails);
        if (code)
            continue;
        REQUIRE(job->has_started && !job->fails && job->hash == rig_read(job));
        REQUIRE(!job->batch_size || job->task.progress.outcome.segments == job->task.id);
        rig_write(job, job->hash);
    }
    REQUIRE(memcmp(bytes, rig->bytes[q], sizeof bytes) == 0);
}

TEST(jobs_that_their_owner_runs_keep_their_place_among_those_that_follow)
{
    static struct trial trials[RIG_QUEUES];
    struct rig *rig = rig_create();
    for (int q = 0; trials[q].count < JOBS / 4; q = (int)test_random_below(RIG_QUEUES)) {
        struct trial *trial = &trials[q];
        draw_job(rig, q, trial);
        rig_start(&rig->queues[q]);
        size_t last = trial->count - 1;
        if ((trial->is_cancelled[last] = test_random_below(8) == 0))
            scheduler_cancel_jobs(&rig->queues[q], &trial->jobs[last].task.id, 1);
        if (test_random_below(2))
            rig_await_done(rig, &trial->jobs[last]);
    }
    size_t here_count = 0;
    for (int q = 0; q < RIG_QUEUES; q++) {
        rig_await_done(rig, &trials[q].jobs[trials[q].count - 1]);
        check_against_serial_run(rig, q, &trials[q]);
        for (size_t i = 0; i < trials[q].count; i++)
            here_count += trials[q].jobs[i].was_here;
    }
    CHECK(here_count > 100, "only %zu jobs were begun by their owner", here_count);
    rig_destroy(rig);
}

TEST(random_jobs_on_all_resources_give_what_they_would_one_after_another)
{
    static struct trial trials[RIG_QUEUES];
    struct rig *rig = rig_create();
    for (int q = 0; trials[q].count + 64 <= JOBS; q = (int)test_random_below(RIG_QUEUES)) {
        struct trial *trial = &trials[q];
        for (uint64_t left = 1 + test_random_below(64); left > 0; left--)
            draw_job(rig, q, trial);
        scheduler_start(&rig->queues[q]);
        rig_await_done(rig, &trial->jobs[trial->count - 1 - test_random_below(min_u64(trial->count, 200))]);
        for (int i = 0; i < 4; i++) {
            size_t victim = trial->count - 1 - test_random_below(min_u64(trial->count, 100));
            trial->is_cancelled[victim] = true;
            scheduler_cancel_jobs(&rig->queues[q], &trial->jobs[victim].task.id, 1);
        }
    }
    size_t batched_count = 0;
    for (int q = 0; q < RIG_QUEUES; q++)
        rig_await_done(rig, &trials[q].jobs[trials[q].count - 1]);
    for (int q = 0; q < RIG_QUEUES; q++) {
        check_against_serial_run(rig, q, &trials[q]);
        for (size_t i = 0; i < trials[q].count; i++)
            batched_count += trials[q].jobs[i].batch_size > 1;
    }
    CHECK(batched_count > 100 && rig->pause_count > 10 && rig->overlap_count > 10,
          "only %zu jobs batched, %u paused and %u overlapped", batched_count, rig->pause_count,
          rig->overlap_count);
    rig_destroy(rig);
}
