#include "daemon/engine/gpu/residents.h"

#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "daemon/engine/gpu/line.h"

enum {
    MAILBOXES = 32,              /* their blocks take 6% of an H100 from the jobs that have turns */
    MAKE_WAY_NS = 1000 * 1000,   /* a few switches of context */
    OVERDUE_NS = 5 * 1000 * 1000 /* a block does not answer once its context has failed */
};

struct resident {
    _Alignas(128) atomic_bool is_taken; /* only its taker changes the rest */
    _Atomic(const void *) kernel;       /* the line kernel whose jobs its block takes */
    _Atomic uint64_t posted_at;         /* 0 without a job */
    _Atomic(CUstream) stream;           /* made for the first launch */
    uint64_t queried_at;
    uint32_t number; /* of the latest job */
    struct mailbox *mailbox;
};

struct residents {
    CUcontext context;
    CUdeviceptr mailboxes_address;
    struct mailbox *mailboxes;
    atomic_uint recall_count;
    _Atomic uint64_t makes_way_until;
    struct resident all[MAILBOXES];
};

/* ---- Mailboxes ---- */

/* The header that kernels share cannot say that it is atomic. */
static _Atomic u64 *word(const u64 *member)
{
    return (_Atomic u64 *)member;
}

static bool has_left(const struct resident *resident)
{
    return *word(&resident->mailbox->has_left);
}

static bool takes_mail(const struct resident *resident, const void *kernel)
{
    return resident->kernel == kernel && !has_left(resident) && !*word(&resident->mailbox->mail[MUST_LEAVE]);
}

static bool suits(const struct resident *resident, const void *kernel)
{
    return kernel ? takes_mail(resident, kernel) : has_left(resident);
}

/* One whose block waits for that kernel's jobs or, given NULL, one without a block. A client that keeps to
 * one mailbox keeps it in its thread's cache, and has the least to change in it. */
static struct resident *take(struct residents *residents, const void *kernel, unsigned *hint)
{
    for (unsigned i = 0; i < MAILBOXES; i++) {
        unsigned place = (*hint + i) % MAILBOXES;
        struct resident *resident = &residents->all[place];
        if (resident->is_taken || !suits(resident, kernel) || atomic_exchange(&resident->is_taken, true))
            continue;
        if (suits(resident, kernel)) {
            *hint = place;
            return resident;
        }
        resident->is_taken = false;
    }
    return NULL;
}

static CUdeviceptr address_of(const struct residents *residents, const void *member)
{
    return residents->mailboxes_address + (size_t)((const char *)member - (const char *)residents->mailboxes);
}

/* A select's count comes back in the device status. */
static bool writes_host(const struct step *step)
{
    for (const struct operand *array = &step->out; array < step->operands + OPERAND_LIMIT; array++)
        if (array->buffer && array->buffer->data)
            return true;
    return step->kind == STEP_SELECT;
}

static void begin_job(struct residents *residents, struct resident *resident, struct run *run,
                      struct line_job *job)
{
    line_job_of_whole(run->kernel, run->step, job);
    job->states = (struct tile_states){.tiles = 1, .blocks = 1};
    job->writes_host = writes_host(run->step);
    job->cuts.device_status = address_of(residents, &resident->mailbox->device_status);
    resident->number++;
    resident->queried_at = run->active_at = now_ns();
    atomic_store_explicit(&resident->posted_at, run->active_at, memory_order_relaxed);
    run->resident = resident;
}

static int end_job(struct run *run, int state)
{
    atomic_store_explicit(&run->resident->posted_at, 0, memory_order_relaxed);
    atomic_store_explicit(&run->resident->is_taken, false, memory_order_release);
    run->resident = NULL;
    return state;
}

/* Makes the last job the same as this one, and lists the changes, as far as there is room. */
static void update_job(struct line_job *last, const struct line_job *job, struct change *changes)
{
    size_t count = 0;
    for (size_t at = 0; at < sizeof *job; at += sizeof(uint64_t)) {
        uint32_t was[2], is[2];
        memcpy(was, (const char *)last + at, sizeof was);
        memcpy(is, (const char *)job + at, sizeof is);
        if (memcmp(was, is, sizeof is) == 0)
            continue;
        memcpy((char *)last + at, is, sizeof is);
        for (size_t i = 0; i < COUNT_OF(is); i++)
            if (was[i] != is[i] && count++ < MAIL_CHANGES)
                changes[count - 1] = (struct change){is[i], .place = (u16)(at / sizeof *is + i)};
    }
    if (count > MAIL_CHANGES)
        changes[0].place = EVERY_PLACE;
}

static void send_mail(struct resident *resident, struct change *changes)
{
    for (size_t i = 0; i < MAIL_CHANGES; i++) {
        uint64_t bits;
        changes[i].number = (u16)resident->number;
        memcpy(&bits, &changes[i], sizeof bits);
        atomic_store_explicit(word(&resident->mailbox->mail[i]), bits, memory_order_release);
    }
}

bool residents_post(struct residents *residents, struct run *run)
{
    struct resident *resident = take(residents, run->kernel, &run->hint);
    if (!resident)
        return false;
    struct line_job job;
    struct change changes[MAIL_CHANGES] = {0}; /* the job's first word is always 0 */
    _Static_assert(offsetof(struct line_job, states.ticket) == 0, "which a job of one tile does not take");
    begin_job(residents, resident, run, &job);
    update_job(&resident->mailbox->job, &job, changes);
    send_mail(resident, changes);
    return true;
}

/* ---- Blocks ---- */

static bool may_stay(const struct residents *residents)
{
    return residents->recall_count == 0 && now_ns() >= residents->makes_way_until;
}

bool residents_have_room(struct residents *residents)
{
    for (const struct resident *resident = residents->all; resident < residents->all + MAILBOXES; resident++)
        if (has_left(resident))
            return may_stay(residents);
    return false;
}

/* Its blocks go before those of a large job that are waiting for room. */
static int make_stream(struct resident *resident, scand_error *err)
{
    enum { HIGHEST_PRIORITY = -100 }; /* the driver clamps it */
    CUstream stream;
    int status = CUDA(err, StreamCreateWithPriority, &stream, CU_STREAM_NON_BLOCKING, HIGHEST_PRIORITY);
    if (status == 0)
        resident->stream = stream;
    return status;
}

int residents_launch(struct residents *residents, const struct kernel *twin, struct run *run,
                     scand_error *err)
{
    struct resident *resident = take(residents, NULL, &run->hint);
    if (!resident)
        return RUN_PAUSED;
    struct mailbox *mailbox = resident->mailbox;
    begin_job(residents, resident, run, &mailbox->job);
    resident->kernel = run->kernel;
    /* In this order, since a recall does the same the other way round. */
    *word(&mailbox->mail[MUST_LEAVE]) = false;
    if (!may_stay(residents))
        *word(&mailbox->mail[MUST_LEAVE]) = true;
    send_mail(resident,
              (struct change[MAIL_CHANGES]){0}); /* in place of old mail, whose number may come again */

    struct batch_job job = {address_of(residents, &mailbox->job), address_of(residents, mailbox), 1,
                            resident->number};
    *word(&mailbox->has_left) = false;
    int status = resident->stream ? 0 : make_stream(resident, err);
    if (status == 0 && (status = kernel_launch(twin, 1, resident->stream, &job, err)) == 0)
        return RUN_BUSY;
    *word(&mailbox->has_left) = true;
    return end_job(run, status);
}

/* The driver is not asked during a recall, when it may keep its callers waiting. */
static int query(struct residents *residents, struct resident *resident, scand_error *err)
{
    if (residents->recall_count > 0)
        return 0;
    CUresult result = cuda.CtxSetCurrent(residents->context);
    const char *call = result == CUDA_SUCCESS ? "cuStreamQuery" : "cuCtxSetCurrent";
    if (result == CUDA_SUCCESS)
        result = cuda.StreamQuery(resident->stream);
    if (result == CUDA_SUCCESS || result == CUDA_ERROR_NOT_READY)
        return 0;
    *word(&resident->mailbox->mail[MUST_LEAVE]) = true;
    cuda.StreamSynchronize(resident->stream);
    *word(&resident->mailbox->has_left) = true;
    return driver_check(result, call, err);
}

int residents_poll(struct residents *residents, struct run *run, scand_error *err)
{
    struct resident *resident = run->resident;
    const struct mailbox *mailbox = resident->mailbox;
    bool is_gone = has_left(resident); /* first, since a block answers before it leaves */
    uint64_t now = now_ns();
    if (*word(&mailbox->answered) == resident->number) {
        run->outcome = (struct outcome){
            .engine_ns = now - resident->posted_at,
            .segments = run->step->kind == STEP_SELECT ? mailbox->device_status.segments_ended : 0};
        return end_job(run, RUN_DONE);
    }
    if (is_gone)
        return end_job(run, RUN_PAUSED);
    if (now < resident->queried_at + OVERDUE_NS)
        return RUN_BUSY;
    resident->queried_at = now;
    int status = query(residents, resident, err);
    return status < 0 ? end_job(run, status) : RUN_BUSY;
}

uint64_t residents_busy_since(struct residents *residents)
{
    uint64_t oldest = NO_DEADLINE;
    for (size_t i = 0; i < MAILBOXES; i++) {
        uint64_t posted_at = residents->all[i].posted_at;
        oldest = posted_at ? min_u64(oldest, posted_at) : oldest;
    }
    return oldest;
}

/* ---- Sending them away ---- */

static void dismiss(struct residents *residents)
{
    for (size_t i = 0; i < MAILBOXES; i++)
        *word(&residents->mailboxes[i].mail[MUST_LEAVE]) = true;
}

void residents_recall(struct residents *residents)
{
    residents->recall_count++;
    dismiss(residents);
}

void residents_readmit(struct residents *residents)
{
    residents->recall_count--;
}

void residents_make_way(struct residents *residents)
{
    uint64_t now = now_ns();
    if (atomic_exchange(&residents->makes_way_until, now + MAKE_WAY_NS) <= now)
        dismiss(residents);
}

void residents_await(struct residents *residents)
{
    for (size_t i = 0; i < MAILBOXES; i++)
        if (residents->all[i].stream)
            CUDA(NULL, StreamSynchronize, residents->all[i].stream);
}

/* ---- Life ---- */

int residents_create(const struct device *device, struct residents **out, scand_error *err)
{
    struct residents *residents = aligned_alloc(_Alignof(struct residents), sizeof *residents);
    if (!residents)
        return fail(err, SCAND_ERR_NO_MEMORY, "out of memory for the GPU's mailboxes");
    *residents = (struct residents){.context = device->context};
    int status = CUDA(err, MemHostAlloc, (void **)&residents->mailboxes, sizeof(struct mailbox[MAILBOXES]),
                      CU_MEMHOSTALLOC_DEVICEMAP);
    if (status < 0) {
        free(residents);
        return status;
    }
    for (size_t i = 0; i < MAILBOXES; i++) {
        residents->mailboxes[i] = (struct mailbox){.has_left = true};
        residents->all[i].mailbox = &residents->mailboxes[i];
    }
    status = CUDA(err, MemHostGetDevicePointer, &residents->mailboxes_address, residents->mailboxes, 0);
    if (status == 0)
        *out = residents;
    else
        residents_destroy(residents);
    return status;
}

void residents_destroy(struct residents *residents)
{
    residents_recall(residents);
    residents_await(residents);
    for (size_t i = 0; i < MAILBOXES; i++)
        if (residents->all[i].stream)
            cuda.StreamDestroy(residents->all[i].stream);
    cuda.MemFreeHost(residents->mailboxes);
    free(residents);
}
