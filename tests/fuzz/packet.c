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
#include "proto/rings.h"
#include "tests/fuzz/fixtures.h"
#include "tests/fuzz/promises.h"
#include "tests/support/turns.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

enum { MOST_ELEMENTS_RUN = 40000, MOST_JOBS_RUN = 2 };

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

static uint64_t read_index(const struct field *field, uint64_t element)
{
    int64_t value;
    type_convert(field->index_type, field->index.buffer->data + operand_offset(&field->index, element),
                 SCAND_I64, &value);
    return (uint64_t)value;
}

/* Of an indexed array, only the elements that its index names. */
__attribute__((no_sanitize("coverage"))) static void restore(const struct elements *array)
{
    const struct operand *operand = &array->operand;
    bool is_packed = !array->indexed && operand->layout.stride == array->size;
    for (uint64_t i = 0, run; i < array->count; i += run) {
        run = min_u64(is_packed ? layout_straight(&operand->layout, i) : 1, array->count - i);
        uint64_t index = array->indexed ? read_index(array->indexed, i) : 0,
                 offset = elements_offset(array, i, index);
        if (!array->indexed || index < array->indexed->length)
            memcpy(operand->buffer->data + offset, fixture_original(operand->buffer) + offset,
                   run * array->size);
    }
}

/* Flips some bits in one mark or one entry of an index, or flips them back, so that any one can be wrong. */
static void flip_bits(const struct elements *arrays, size_t count, uint64_t choice)
{
    const struct elements *array = &arrays[(choice >> 11) % count];
    for (size_t tries = count; array->count == 0 || !(array->is_index || array->number == OPERAND_MARKS);
         tries--) {
        if (tries == 0)
            return;
        array = &arrays[tries - 1];
    }
    uint64_t offset =
        operand_offset(&array->operand, (choice >> 16) % array->count) + (choice >> 8) % array->size;
    array->operand.buffer->data[offset] = fixture_original(array->operand.buffer)[offset] ^= (uint8_t)choice;
}

/* ---- Jobs. What a packet has no field for is chosen by the bits of the job's id. ---- */

static bool is_small_host_job(const struct step *step)
{
    struct step_array arrays[JOB_MAX_ARRAYS];
    for (size_t i = 0, count = step_list_arrays(step, arrays); i < count; i++)
        if (step_element_count(step, arrays[i].number) > MOST_ELEMENTS_RUN ||
            !arrays[i].operand->buffer->data)
            return false;
    return step->kind == STEP_BYTES ||
           max_u64(step->segments.count, step->segments.per_line) <= MOST_ELEMENTS_RUN;
}

/* What an engine might report. */
static struct outcome imagine_outcome(const struct step *step, uint64_t choice)
{
    if (step->kind == STEP_SELECT)
        return (struct outcome){.segments = choice % (step->count + 1)};
    if (step->segments.cut != CUT_BY_MARKS)
        return (struct outcome){.segments = step->segments.count};
    return (struct outcome){.segments =
                                step->segments.counts_runs && step->count ? 1 + choice % step->count : 0};
}

/* Recording a step may add more of them, and a temporary. */
static void take_steps(struct plan *plan, bool runs, uint64_t choice)
{
    struct progress progress = {0};
    scand_error err = {0};
    uint32_t allocated = 0;
    int status = 0;
    while (status == 0 && progress.steps_done < plan->step_count) {
        const struct step *step = &plan->steps[progress.steps_done];
        promises_check(plan, step);
        runs &= !step->segments.repeats; /* the one step of a GPU's plan that the CPU cannot take */
        struct outcome outcome = imagine_outcome(step, choice);
        for (; runs && allocated < plan->temporary_count; allocated++)
            assert(cpu->allocate(cpu, &plan->temporaries[allocated], NULL) == 0);
        if (runs)
            status = run_whole(cpu, step, &outcome, &err);
        if (status == 0)
            status = steps_record(plan, &outcome, &progress, &err);
    }
    if (status != 0)
        check_refusal(status, &err);
    while (allocated > 0)
        cpu->free(cpu, &plan->temporaries[--allocated]);
}

/* The job's own arrays. All its lines share their offsets and the keys of their runs. */
static size_t list_job(const struct plan *plan, struct elements *arrays)
{
    const struct segments *segments = &plan->whole.segments;
    size_t count = elements_list(&plan->whole, arrays);
    for (struct elements *array = arrays; array < arrays + count; array++) {
        if (array->number == OPERAND_RUN_KEYS)
            array->count = segments->per_line;
        if (array->number == OPERAND_MARKS && segments->cut == CUT_BY_OFFSETS &&
            plan->whole.kind == STEP_FOLD)
            array->count = segments->per_line + 1;
    }
    return count;
}

static void run_on_cpu(struct plan *plan, uint64_t choice)
{
    static struct elements arrays[JOB_MAX_ARRAYS];
    size_t count = list_job(plan, arrays);
    assert(count > 0);
    open_footprint(&plan->footprint);
    flip_bits(arrays, count, choice);
    take_steps(plan, true, choice);
    for (size_t i = 0; i < count; i++)
        if (arrays[i].is_written)
            restore(&arrays[i]);
    flip_bits(arrays, count, choice);
    close_footprint(&plan->footprint);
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

/* ---- The ring ---- */

static struct ring_memory shared;

/* The daemon's end of a ring in which the bytes lie just before its wrap, and that of its places. */
__attribute__((no_sanitize("coverage"))) static struct rings ring_with(const uint8_t *bytes, size_t size,
                                                                       uint32_t gap)
{
    uint32_t start = 0U - (uint32_t)(size / 2) - gap;
    for (size_t i = 0; i < size; i++)
        shared.bytes[RING_OF_REQUESTS][(start + gap + i) % RING_BYTES] = bytes[i];
    shared.headers[RING_OF_REQUESTS].written = start + gap + (uint32_t)size;
    return (struct rings){&shared, RING_OF_REPLIES, .read = start};
}

/* As one entry, the bytes fare as they do on the socket. */
static void check_as_entry(const uint8_t *bytes, size_t size, bool is_sound, struct packet *packet)
{
    uint32_t length = (uint32_t)size;
    struct rings rings = ring_with(bytes, size, sizeof length);
    for (uint32_t i = 0; i < sizeof length; i++)
        shared.bytes[RING_OF_REQUESTS][(rings.read + i) % RING_BYTES] = ((uint8_t *)&length)[i];
    assert((rings_receive(&rings, &wire__request__descriptor, packet, NULL) == PACKET_DONE) == is_sound);
    assert(!is_sound || (memcmp(packet->bytes, bytes, size) == 0 && !rings_have_packet(&rings)));
}

/* As a ring's whole contents, with the last byte as an error in its place, they end in a refusal or in
 * nothing. */
static void check_as_ring(const uint8_t *bytes, size_t size, struct packet *packet)
{
    struct rings rings = ring_with(bytes, size, 0);
    uint32_t start = rings.read;
    if (size > 0)
        shared.headers[RING_OF_REQUESTS].written += (uint32_t)(bytes[size - 1] & 7) << (bytes[size - 1] >> 3);
    scand_error err = {0};
    int status;
    while ((status = rings_receive(&rings, &wire__request__descriptor, packet, &err)) == PACKET_DONE)
        assert(rings.read - start <= RING_BYTES);
    if (status != PACKET_WOULD_BLOCK)
        check_refusal(status, &err);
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
    check_as_ring(bytes, size, &packet);
    check_as_entry(bytes, size, status == PACKET_DONE, &packet);
    if (status != PACKET_DONE) {
        check_refusal(status, &err);
        return 0;
    }
    const Wire__Request *request = (const Wire__Request *)packet.message;
    for (size_t i = 0; i < request->n_jobs; i++)
        try_job(request->jobs[i], i < MOST_JOBS_RUN);
    return 0;
}
