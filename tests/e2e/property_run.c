/* Runs a trial through the daemon and judges every byte of the places that it uses. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "tests/e2e/property.h"
#include "tests/support/test.h"

/* ---- Reporting ---- */

static void print_view(const char *name, const struct view *view)
{
    static const char *const places[] = {"host buffer A", "host buffer B", "the device buffer"};
    printf("  %-7s in %s at %" PRIu64 ", stride %" PRId64 "\n", name, places[view->place], view->offset,
           view->stride);
}

static void print_trial(const struct trial *trial, const struct rig *rig)
{
    static const char *const data[] = {"bits", "ties",        "ramp",          "sparse",
                                       "odd",  "exact terms", "exact factors", "rounding"};
    static const char *const joints[] = {"one job", "chained", "gathered"};
    const struct reference_job *job = &trial->job;
    printf("%s%s%s%s %s of %" PRIu64 " %s, in %s%s, into %s%s\n",
           trial->flags & SCAND_EXCLUSIVE ? "exclusive " : "", trial->flags & SCAND_REVERSE ? "reverse " : "",
           job->skip_nan ? "skip-nan " : "", reference_op_names[job->op],
           trial->mix.kind == SCAND_SCAN ? "scan" : "reduce", trial->count, value_types[job->in].name,
           value_types[job->acc].name, trial->mix.job.acc ? "" : " (default)", value_types[job->out].name,
           trial->mix.job.out ? "" : " (default)");
    if (trial->has_init)
        printf("  init    %s %s%s\n", value_types[trial->init.type].name, value_text(trial->init).text,
               trial->names_init_type ? "" : " (default type)");
    print_view("in", &trial->in);
    if (trial->mix.kind == SCAND_SCAN)
        print_view("out", &trial->out);
    if (trial->has_totals)
        print_view("totals", &trial->totals);
    if (trial->joint != JOINT_NONE)
        print_view("carries", &trial->carries);
    printf("  first index %" PRIu64 "; %s, cut at", trial->first_index, joints[trial->joint]);
    for (unsigned i = 0; i <= trial->pieces; i++)
        printf(" %" PRIu64, trial->cuts[i]);
    printf("\n  data (%s):", data[trial->data]);
    for (uint64_t i = 0; i < trial->count && i < 12; i++)
        printf(" %s", value_text(value_read(rig->image + view_offset(&trial->in, i), job->in)).text);
    printf(trial->count > 12 ? " ...\n" : "\n");
}

__attribute__((format(printf, 3, 4))) _Noreturn static void
fail_trial(const struct trial *trial, const struct rig *rig, const char *format, ...)
{
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    print_trial(trial, rig);
    test_failed(__FILE__, __LINE__, "%s", message);
    test_abandon();
}

/* ---- Places ---- */

struct rig rig_create(const struct daemon *daemon, uint64_t room)
{
    struct rig rig = {.client = daemon_connect(daemon), .room = room};
    scand_error err;
    for (enum place place = 0; place < PLACE_LIMIT; place++)
        REQUIRE_OK(scand_buffer_create(rig.client, place == DEVICE ? SCAND_DEVICE : SCAND_HOST, room,
                                       &rig.buffers[place], &err),
                   err);
    REQUIRE_OK(scand_buffer_create(rig.client, SCAND_HOST, room, &rig.mirror, &err), err);
    REQUIRE(rig.image = scand_alloc(rig.client, room, NULL));
    return rig;
}

static uint8_t *bytes_of(const struct rig *rig, enum place place)
{
    return scand_buffer_data(place == DEVICE ? rig->mirror : rig->buffers[place]);
}

static bool uses(const struct trial *trial, enum place place)
{
    return trial->in.place == place || trial->out.place == place || trial->totals.place == place ||
           trial->carries.place == place;
}

static void copy(const struct rig *rig, scand_buffer *to, scand_buffer *from, uint64_t size)
{
    scand_job job = {.kind = SCAND_COPY, .in.buffer = from, .out.buffer = to, .extents = {size}};
    scand_error err;
    REQUIRE_OK(scand_run(rig->client, &job, NULL, &err), err);
}

static void load_image(const struct trial *trial, const struct rig *rig, uint64_t size)
{
    for (enum place place = 0; place < PLACE_LIMIT; place++)
        if (uses(trial, place))
            memcpy(bytes_of(rig, place), rig->image, size);
    if (uses(trial, DEVICE))
        copy(rig, rig->buffers[DEVICE], rig->mirror, size);
}

/* ---- Running ---- */

scand_job mix_job(const struct mix *mix)
{
    return (scand_job){.op = scand_op_named(reference_op_names[mix->job.op]),
                       .in.type = mix->job.in,
                       .out.type = mix->job.out,
                       .acc_type = mix->job.acc,
                       .kind = mix->kind,
                       .flags = mix->job.skip_nan ? SCAND_SKIP_NAN : 0,
                       .engine = test_engine()};
}

static scand_array array_at(const struct rig *rig, const struct view *view, uint64_t index, uint32_t type)
{
    return (scand_array){
        .buffer = rig->buffers[view->place], .offset = view_offset(view, index), .type = type};
}

/* A piece as a job of its own, without init or carries. */
static scand_job piece_job(const struct trial *trial, const struct rig *rig, unsigned piece)
{
    uint64_t count = trial->cuts[piece + 1] - trial->cuts[piece];
    uint64_t first =
        trial->flags & SCAND_REVERSE ? trial->count - trial->cuts[piece + 1] : trial->cuts[piece];
    scand_job job = mix_job(&trial->mix);
    job.flags |= trial->flags;
    job.extents[0] = count;
    job.first_index = trial->first_index + first;

    job.in = array_at(rig, &trial->in, first, job.in.type);
    job.in.strides = trial->in.stride == value_types[trial->job.in].size ? NULL : &trial->in.stride;
    if (job.kind == SCAND_REDUCE) {
        job.out = array_at(rig, &trial->totals, piece, job.out.type);
        return job;
    }
    job.out = array_at(rig, &trial->out, first, job.out.type);
    job.out.strides = trial->out.stride == value_types[trial->job.out].size ? NULL : &trial->out.stride;
    if (trial->has_totals)
        job.totals = array_at(rig, &trial->totals, piece, 0);
    return job;
}

/* All at once, so that it is the daemon that keeps them in order. */
static void run_jobs(const struct trial *trial, const struct rig *rig, const scand_job *jobs, int count)
{
    scand_error err;
    for (int submitted = 0, reaped = 0; reaped < count; reaped++) {
        int taken =
            submitted < count ? scand_submit(rig->client, jobs + submitted, count - submitted, &err) : 0;
        scand_result result;
        if (taken < 0 || scand_reap(rig->client, &result, 1, -1, &err) < 0)
            fail_trial(trial, rig, "%s", err.message);
        if (result.error.code != 0)
            fail_trial(trial, rig, "%s", result.error.message);
        if (result.engine != test_engine() || result.segments != 1)
            fail_trial(trial, rig, "the result has engine %u and %" PRIu64 " segments", result.engine,
                       result.segments);
        submitted += taken;
    }
}

static void make_own_carries(const struct trial *trial, const struct rig *rig)
{
    scand_job jobs[MAX_PIECES];
    for (unsigned i = 0; i < trial->pieces; i++) {
        jobs[i] = piece_job(trial, rig, i);
        jobs[i].carry_out = array_at(rig, &trial->carries, i, 0);
    }
    run_jobs(trial, rig, jobs, (int)trial->pieces);
    load_image(trial, rig, trial->carries.offset);
}

static void run_pieces(const struct trial *trial, const struct rig *rig)
{
    uint64_t init[2];
    value_write(trial->init, init);
    scand_job jobs[MAX_PIECES];
    for (unsigned i = 0; i < trial->pieces; i++) {
        jobs[i] = piece_job(trial, rig, i);
        if (trial->has_init && (i == 0 || trial->joint == JOINT_GATHERED)) {
            jobs[i].init = init;
            jobs[i].init_type = trial->names_init_type ? trial->init.type : 0;
        }
        jobs[i].carry_count = trial->joint == JOINT_GATHERED ? i : trial->joint == JOINT_CHAINED;
        if (jobs[i].carry_count)
            jobs[i].carries = array_at(rig, &trial->carries, 0, 0);
        if (trial->joint == JOINT_CHAINED)
            jobs[i].carry_out = jobs[i].carries;
    }
    run_jobs(trial, rig, jobs, (int)trial->pieces);
}

/* ---- Judging. Each output is checked and then put back as it was, so that what differs at the end is stray.
 * ---- */

static void put_back(const struct rig *rig, const struct view *view, uint64_t index, size_t size)
{
    uint64_t offset = view_offset(view, index);
    memcpy(bytes_of(rig, view->place) + offset, rig->image + offset, size);
}

static const uint8_t *element_of(const struct rig *rig, const struct view *view, uint64_t index)
{
    return bytes_of(rig, view->place) + view_offset(view, index);
}

static void judge_output(const struct trial *trial, const struct rig *rig, const struct view *view,
                         uint64_t index, const struct reference *fold)
{
    const uint8_t *found = element_of(rig, view, index);
    if (!reference_accepts(fold, found, trial->data == DATA_ROUNDING))
        fail_trial(trial, rig, "%s[%" PRIu64 "] is %s (first byte %#x), not %s",
                   view == &trial->out ? "out" : "totals", index,
                   value_text(value_read(found, trial->job.out)).text, *found,
                   value_text(reference_result(fold)).text);
    put_back(rig, view, index, value_types[trial->job.out].size);
}

static uint64_t index_scanned(const struct trial *trial, uint64_t step)
{
    return trial->flags & SCAND_REVERSE ? trial->count - 1 - step : step;
}

static void judge_piece(const struct trial *trial, const struct rig *rig, unsigned piece,
                        struct reference *fold)
{
    bool exclusive = trial->flags & SCAND_EXCLUSIVE, inclusive = trial->mix.kind == SCAND_SCAN && !exclusive;
    uint64_t begin = trial->cuts[piece], end = trial->cuts[piece + 1];
    if (inclusive && trial->has_totals && begin < end &&
        memcmp(element_of(rig, &trial->totals, piece),
               element_of(rig, &trial->out, index_scanned(trial, end - 1)),
               value_types[trial->job.out].size) != 0)
        fail_trial(trial, rig, "totals[%u] and that piece's last output have different bits", piece);

    for (uint64_t step = begin; step < end; step++) {
        uint64_t i = index_scanned(trial, step);
        if (exclusive)
            judge_output(trial, rig, &trial->out, i, fold);
        reference_add(fold, rig->image + view_offset(&trial->in, i), trial->first_index + i);
        if (inclusive)
            judge_output(trial, rig, &trial->out, i, fold);
    }
    if (trial->has_totals)
        judge_output(trial, rig, &trial->totals, piece, fold);
    if (trial->joint == JOINT_GATHERED || (trial->joint == JOINT_CHAINED && piece == 0))
        put_back(rig, &trial->carries, piece, sizeof(scand_carry));
}

static void judge(const struct trial *trial, const struct rig *rig)
{
    struct reference fold = {.job = trial->job};
    if (trial->has_init)
        reference_add_init(&fold, trial->init);
    for (unsigned piece = 0; piece < trial->pieces; piece++)
        judge_piece(trial, rig, piece, &fold);

    for (enum place place = 0; place < PLACE_LIMIT; place++) {
        const uint8_t *bytes = bytes_of(rig, place);
        if (!uses(trial, place) || memcmp(bytes, rig->image, trial->size) == 0)
            continue;
        uint64_t stray = 0;
        while (bytes[stray] == rig->image[stray])
            stray++;
        fail_trial(trial, rig, "byte %" PRIu64 " of place %d is no output's, yet was written", stray, place);
    }
    test_passed();
}

void trial_run(const struct trial *trial, const struct rig *rig)
{
    test_random_bytes(rig->image, trial->size);
    trial_write_input(trial, rig->image);
    if (trial->joint == JOINT_CHAINED)
        memset(rig->image + trial->carries.offset, 0, sizeof(scand_carry));
    load_image(trial, rig, trial->size);

    if (trial->joint == JOINT_GATHERED)
        make_own_carries(trial, rig);
    run_pieces(trial, rig);
    if (uses(trial, DEVICE))
        copy(rig, rig->mirror, rig->buffers[DEVICE], trial->size);
    judge(trial, rig);
}
