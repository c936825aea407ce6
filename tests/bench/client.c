/* The role of a client that keeps scans of i32 in flight. Each job in flight has a slot: its own input and
 * output. Huge host jobs share one slot and work in place, since their memory takes seconds to allocate; they
 * are checked by one more run on fresh input. */
#include <inttypes.h>

#include "tests/bench/workers.h"

/* Device buffers are filled and read through a host buffer of at most this size. */
#define WINDOW_BYTES (64 * MIB)

static scand_buffer *buffer, *window;
static uint64_t inputs_size, outputs_at;
static scand_job idle[MAX_DEPTH]; /* the jobs that are not in flight */
static unsigned idle_count, in_flight;

static bool is_in_place(const struct role *role)
{
    return role->where == SCAND_HOST && role->size >= 256 * MIB;
}

/* Each takes i32 or u32, whose bits come out the same. */
static const char *const operators[MIXED_VARIANTS / 2] = {"sum", "xor", "prod", "or"};

static uint32_t combine(unsigned variant, uint32_t a, uint32_t b)
{
    return variant < 2 ? a + b : variant < 4 ? a ^ b : variant < 6 ? a * b : a | b;
}

static const scand_op *op;

static scand_job job_in_slot(const struct role *role, uint64_t slot)
{
    uint64_t at = slot * role->size % inputs_size;
    uint32_t type = role->variant % 2 ? SCAND_U32 : SCAND_I32;
    return (scand_job){.tag = slot,
                       .op = op,
                       .in = {buffer, at, .type = type},
                       .out = {buffer, outputs_at + at, .type = type},
                       .extents = {role->size / sizeof(uint32_t)},
                       .engine = role->engine};
}

/* ---- Data ---- */

/* Some of the elements of all the slots. */
struct stretch {
    uint32_t *values;
    uint64_t first, slot_length;
    unsigned variant;
    uint32_t before; /* the output just before the first */
    _Atomic uint64_t mistakes;
};

static void fill_part(const struct part *part)
{
    const struct stretch *stretch = part->context;
    for (uint64_t i = part->begin; i < part->end; i++)
        stretch->values[i] = (uint32_t)random_at(stretch->first + i);
}

/* Each output is the one before it with the input. A slot's length is a power of two. */
static void check_part(const struct part *part)
{
    struct stretch *stretch = part->context;
    uint64_t mistakes = 0;
    uint32_t before = part->begin ? stretch->values[part->begin - 1] : stretch->before;
    for (uint64_t i = part->begin; i < part->end; before = stretch->values[i++]) {
        uint64_t element = stretch->first + i;
        uint32_t input = (uint32_t)random_at(element);
        bool is_first = (element & (stretch->slot_length - 1)) == 0;
        mistakes += stretch->values[i] != (is_first ? input : combine(stretch->variant, before, input));
    }
    stretch->mistakes += mistakes;
}

static void copy(scand_array to, scand_array from, uint64_t size)
{
    request_run(&(struct request){.job = {.kind = SCAND_COPY, .in = from, .out = to, .extents = {size}}});
}

static uint64_t stretch_size(void)
{
    return window ? scand_buffer_size(window) : inputs_size;
}

static uint32_t *values_at(uint64_t at)
{
    return window ? scand_buffer_data(window) : (uint32_t *)scand_buffer_data(buffer) + at / sizeof(uint32_t);
}

static void upload(uint64_t at)
{
    if (window)
        copy((scand_array){buffer, .offset = at}, (scand_array){.buffer = window}, stretch_size());
}

static void load(void)
{
    uint64_t size = stretch_size();
    for (uint64_t at = 0; at < inputs_size; at += size) {
        struct stretch stretch = {values_at(at), .first = at / sizeof(uint32_t)};
        in_parts(core_count(), size / sizeof(uint32_t), fill_part, &stretch);
        upload(at);
    }
    if (outputs_at > 0)
        poison(values_at(outputs_at), size);
    for (uint64_t at = 0; at < outputs_at; at += size)
        upload(outputs_at + at);
}

static void check(const struct role *role)
{
    if (is_in_place(role)) {
        load();
        request_run(&(struct request){.job = job_in_slot(role, 0)});
    }
    uint64_t size = stretch_size(), count = size / sizeof(uint32_t);
    struct stretch stretch = {values_at(outputs_at), .slot_length = role->size / sizeof(uint32_t),
                              role->variant};
    for (uint64_t at = 0; at < inputs_size; at += size, stretch.first += count) {
        if (window)
            copy((scand_array){.buffer = window}, (scand_array){buffer, .offset = outputs_at + at}, size);
        in_parts(core_count(), count, check_part, &stretch);
        stretch.before = stretch.values[count - 1];
    }
    if (stretch.mistakes)
        fault("scans of %" PRIu64 " bytes are wrong in %" PRIu64 " places", role->size, stretch.mistakes);
}

/* ---- Jobs ---- */

static void open_client(const struct role *role)
{
    op = role->variant < 2 ? NULL : scand_op_named(operators[role->variant / 2]);
    inputs_size = is_in_place(role) ? role->size : role->size * role->depth;
    outputs_at = is_in_place(role) ? 0 : inputs_size;
    scand_error err;
    if (scand_buffer_create(NULL, role->where, outputs_at + inputs_size, &buffer, &err) < 0 ||
        (role->where != SCAND_HOST &&
         scand_buffer_create(NULL, SCAND_HOST, min_u64(inputs_size, WINDOW_BYTES), &window, &err) < 0))
        die("%s", err.message);
    load();
    for (; idle_count < role->depth; idle_count++)
        idle[idle_count] = job_in_slot(role, idle_count);
}

static void submit(void)
{
    scand_error err;
    int taken = scand_submit(NULL, idle, (int)idle_count, &err);
    if (taken < 0)
        die("%s", err.message);
    in_flight += taken;
    idle_count -= taken;
    for (unsigned i = 0; i < idle_count; i++)
        idle[i] = idle[i + taken];
}

static unsigned reap(const struct role *role)
{
    static scand_result results[MAX_DEPTH];
    scand_error err;
    int count = scand_reap(NULL, results, MAX_DEPTH, -1, &err);
    if (count < 0)
        die("%s", err.message);
    for (int i = 0; i < count; i++) {
        if (results[i].error.code || (role->engine && results[i].engine != role->engine))
            die("a job failed, or ran on another engine: %s", results[i].error.message);
        idle[idle_count++] = job_in_slot(role, results[i].tag);
    }
    in_flight -= count;
    return count;
}

static unsigned step(const struct role *role)
{
    submit();
    return reap(role);
}

static void rest(const struct role *role)
{
    while (in_flight > 0)
        reap(role);
}

const struct actor client_actor = {open_client, step, rest, check};
