/* The line kernel for small jobs: on a table of them, or as a resident block that takes one after another
 * from its mailbox. Each job has blocks and tile states of its own, and runs just as it would alone. */
#include "line.h"

enum mail { MAIL_NONE, MAIL_OF_CHANGES, MAIL_OF_WHOLE_JOB };

struct batch_shared {
    struct line_shared line;
    struct line_job job;
    enum mail mail;
    u64 ends_at; /* a resident block's life */
};

/* Waits for the mail of that number, and makes its changes to the job. The first warp calls it. */
INLINE enum mail await_mail(const struct mailbox *mailbox, struct batch_shared *shared, u32 number)
{
    u64 now = simt_clock_ns(), until = LEAST(now + RESIDENT_IDLE_NS, shared->ends_at);
    bool has_change = lane_index() < MAIL_CHANGES;
    for (; !simt_ballot(ALL_LANES, now > until); now = simt_clock_ns()) {
        u64 word = lane_index() <= MUST_LEAVE ? simt_load_from_host(&mailbox->mail[lane_index()]) : 0;
        struct change change;
        memcpy(&change, &word, sizeof change);
        if (!simt_ballot(ALL_LANES, has_change && change.number != (u16)number)) {
            if (has_change && change.place != EVERY_PLACE)
                memcpy((u32 *)&shared->job + change.place, &change.value, sizeof change.value);
            return simt_ballot(ALL_LANES, change.place == EVERY_PLACE) ? MAIL_OF_WHOLE_JOB : MAIL_OF_CHANGES;
        }
        if (simt_ballot(ALL_LANES, !has_change && word))
            break;
    }
    return MAIL_NONE;
}

/* Answers the job that the block has just run, and finds out what comes next. */
INLINE enum mail trade_mail(struct mailbox *mailbox, struct batch_shared *shared, u32 number)
{
    simt_bulk_fence();
    simt_sync_block();
    if (warp_index() == 0) {
        if (lane_index() == 0)
            simt_store_to_host(&mailbox->answered, number, shared->job.writes_host);
        enum mail mail = await_mail(mailbox, shared, number + 1);
        simt_bulk_fence_global();
        if (lane_index() == 0)
            shared->mail = mail;
        if (lane_index() == 0 && mail == MAIL_NONE)
            simt_store_to_host(&mailbox->has_left, true, true);
    }
    simt_sync_block();
    return shared->mail;
}

INLINE void run_batch(const struct batch_job *batch, struct batch_shared *shared)
{
    enum { WORDS = sizeof(struct line_job) / sizeof(u64) };
    const u64 *words = (const u64 *)simt_global(batch->table) + simt_block() / batch->job_blocks * WORDS;
    if (simt_thread() == 0)
        shared->ends_at = simt_clock_ns() + RESIDENT_LIFE_NS;
    enum mail mail = MAIL_OF_WHOLE_JOB;
    for (u32 number = batch->first_number; mail != MAIL_NONE; number++) {
        if (mail == MAIL_OF_WHOLE_JOB) {
            for (u32 i = simt_thread(); i < WORDS; i += THREADS)
                ((u64 *)&shared->job)[i] = words[i];
            simt_sync_block();
        }
        if (simt_block() % batch->job_blocks < shared->job.states.blocks)
            run_line(&shared->job, &shared->line, number == batch->first_number);
        mail = batch->mailbox ? trade_mail((struct mailbox *)simt_global(batch->mailbox), shared, number)
                              : MAIL_NONE;
    }
}

SIMT_KERNEL(batch, run_batch, struct batch_job, struct batch_shared, THREADS, TILE_ITEMS, STATE_CELLS)
