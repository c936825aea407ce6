/* A libFuzzer target. Any packet is refused with a reason, or each of its jobs is, or makes plans that keep
 * the promises of daemon/engine/step.h. The CPU engine runs the small ones, and may touch nothing outside a
 * job's footprint and change nothing but the elements of its outputs. */
#undef NDEBUG
#include "proto/packet.h"

#include <assert.h>
#include <sanitizer/asan_interface.h>
#include <string.h>
#include <sys/socket.h>

#include "common/util.h"
#include "daemon/engine/cpu/cpu.h"
#include "daemon/plan/steps.h"
#include "daemon/server/decode.h"
#include "tests/fuzz/fixtures.h"
#include "tests/fuzz/promises.h"
#include "tests/support/turns.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

enum { MOST_ELEMENTS_RUN = 40000, MOST_JOBS_RUN = 2, MOST_STEPS = 3 };

static struct engine *cpu;
static int sockets[2];

static void check_refusal(int status, const scand_error *err)
{
    assert(status == err->code && err->message[0] && strlen(err->message) < sizeof err->message - 1);
    for (const char *c = err->message; *c; c++)
        assert(*c >= ' ' && *c < 0x7f);
}

/* ---- Memory ---- */

static void open_footprint(const struct footprint *footprint)
{
    for (const struct byte_range *r = footprint->ranges; r < footprint->ranges + footprint->count; r++)
        ASAN_UNPOISON_MEMORY_REGION(r->buffer->data + r->begin, r->end - r->begin);
}

static void close_footprint(const struct footprint *footprint)
{
    const struct byte_range *end = footprint->ranges + footprint->count;
    for (const struct byte_range *r = footprint->ranges; r < end; r++) {
        uint64_t begin = r->begin / 8 * 8; /* AddressSanitizer opened the whole word */
        assert(memcmp(r->buffer->data + begin, fixture_original(r->buffer) + begin, r->end - begin) == 0);
    }
    for (const struct byte_range *r = footprint->ranges; r < end; r++)
        ASAN_POISON_MEMORY_REGION(r->buffer->data + r->begin / 8 * 8, r->end - r->begin / 8 * 8);
}

__attribute__((no_sanitize("coverage"))) static void restore(struct elements elements)
{
    const struct operand *operand = &elements.operand;
    for (uint64_t i = 0, run; i < elements.count; i += run) {
        run = operand->layout.stride == elements.size ? layout_straight(&operand->layout, i) : 1;
        run = min_u64(run, elements.count - i);
        uint64_t offset = operand_offset(operand, i);
        memcpy(operand->buffer->data + offset, fixture_original(operand->buffer) + offset,
               run * elements.size);
    }
}

/* Flips some bits in one mark, or flips them back, so that offsets can be wrong in any one place. */
static void flip_mark(const struct step *step, uint64_t choice)
{
    struct elements marks = elements_of(step, MARKS);
    if (marks.count == 0)
        return;
    uint64_t offset =
        operand_offset(&marks.operand, (choice >> 16) % marks.count) + (choice >> 8) % marks.size;
    marks.operand.buffer->data[offset] = fixture_original(marks.operand.buffer)[offset] ^= (uint8_t)choice;
}

/* ---- Jobs. What a packet has no field for is chosen by the bits of the job's id. ---- */

static bool is_small_host_job(const struct step *step)
{
    for (enum role role = IN; role < ROLE_LIMIT; role++) {
        struct elements elements = elements_of(step, role);
        if (elements.count > MOST_ELEMENTS_RUN || (elements.operand.buffer && !elements.operand.buffer->data))
            return false;
    }
    return step->kind == STEP_BYTES || step->segments.count <= MOST_ELEMENTS_RUN;
}

/* What an engine might report. */
static struct outcome imagine_outcome(const struct step *step, uint64_t choice)
{
    if (step->segments.cut != CUT_BY_MARKS)
        return (struct outcome){.segments = step->segments.count};
    return (struct outcome){.segments =
                                step->segments.counts_runs && step->count ? 1 + choice % step->count : 0};
}

static void take_steps(struct plan *plan, bool runs, uint64_t choice)
{
    struct progress progress = {0};
    scand_error err = {0};
    int status = 0;
    assert(plan->step_count <= MOST_STEPS);
    while (status == 0 && progress.steps_done < plan->step_count) {
        const struct step *step = &plan->steps[progress.steps_done];
        promises_check(plan, step);
        struct outcome outcome = imagine_outcome(step, choice);
        if (runs)
            status = run_whole(cpu, step, &outcome, &err);
        if (status == 0)
            status = steps_record(plan, &outcome, &progress, &err);
    }
    if (status != 0)
        check_refusal(status, &err);
}

static void run_on_cpu(struct plan *plan, uint64_t choice)
{
    for (uint32_t i = 0; i < plan->temporary_count; i++)
        assert(cpu->allocate(cpu, &plan->temporaries[i], NULL) == 0);
    open_footprint(&plan->footprint);
    flip_mark(&plan->whole, choice);
    take_steps(plan, true, choice);
    for (enum role role = OUT; role < ROLE_LIMIT; role++)
        restore(elements_of(&plan->whole, role));
    flip_mark(&plan->whole, choice);
    close_footprint(&plan->footprint);
    for (uint32_t i = 0; i < plan->temporary_count; i++)
        cpu->free(cpu, &plan->temporaries[i]);
}

static void try_job(const Wire__Job *job, bool may_run)
{
    static const struct plan_settings daemons[] = {{.cpu_threads = 16},
                                                   {.cpu_threads = 1, .prefers_gpu = true},
                                                   {.cpu_threads = 2, .why_no_gpu = "none"}};
    const struct plan_settings *settings = &daemons[job->id % COUNT_OF(daemons)];

    struct request request;
    struct request_fields fields;
    struct held_buffers held = {0};
    struct plan plan;
    scand_error err = {0};
    int status = decode_job(job, NULL, &request, &fields, &held, &err);
    request.user_op = fixture_operator(job->operator_id);
    /* Without a GPU there is no such memory. */
    for (size_t i = 0; i < held.count; i++)
        if (!held.buffers[i]->data && settings->why_no_gpu)
            settings = daemons;
    if (status == 0)
        status = plan_make(&request, settings, &plan, &err);

    if (status != 0) {
        check_refusal(status, &err);
        return;
    }
    if (may_run && is_small_host_job(&plan.whole))
        run_on_cpu(&plan, job->id);
    else
        take_steps(&plan, false, job->id);
    plan_destroy(&plan);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    fixtures_create();
    assert(cpu_engine_create(1, &cpu, NULL) == 0);
    assert(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets) == 0);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static struct packet packet;
    scand_error err = {0};
    size = min_u64(size, PACKET_MAX_BYTES + 1);
    assert(send(sockets[0], bytes, size, 0) == (ssize_t)size);
    int status = packet_receive(sockets[1], &wire__request__descriptor, &packet, &err);
    assert(packet.arena_used <= sizeof packet.arena);
    if (status != PACKET_DONE) {
        check_refusal(status, &err);
        return 0;
    }
    const Wire__Request *request = (const Wire__Request *)packet.message;
    for (size_t i = 0; i < request->n_jobs; i++)
        try_job(request->jobs[i], i < MOST_JOBS_RUN);
    return 0;
}
