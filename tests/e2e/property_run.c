/* Runs a trial through the daemon. */
#include <string.h>

#include "tests/e2e/property.h"

/* ---- Places ---- */

struct rig rig_create(const struct daemon *daemon, uint64_t room)
{
    struct rig rig = {.client = daemon_connect(daemon), .room = room};
    scand_error err;
    for (enum place place = 0; place < ORDINARY; place++)
        REQUIRE_OK(scand_buffer_create(rig.client, place == DEVICE ? SCAND_DEVICE : SCAND_HOST, room,
                                       &rig.buffers[place], &err),
                   err);
    REQUIRE_OK(scand_buffer_create(rig.client, SCAND_HOST, room, &rig.mirror, &err), err);
    REQUIRE(rig.image = scand_alloc(rig.client, room, NULL));
    return rig;
}

uint8_t *rig_bytes(const struct rig *rig, enum place place)
{
    if (place == ORDINARY)
        return rig->ordinary;
    return scand_buffer_data(place == DEVICE ? rig->mirror : rig->buffers[place]);
}

scand_array rig_array(const struct rig *rig, const struct view *view, uint64_t offset, uint32_t type)
{
    scand_array array = view->place == ORDINARY
                            ? scand_array_at(rig->ordinary + offset, type)
                            : (scand_array){rig->buffers[view->place], offset, .type = type};
    array.strides = view->omits_strides ? NULL : view->strides;
    return array;
}

static unsigned places_of(const struct trial *trial)
{
    unsigned places = 0;
    for (enum role role = 0; role < ROLE_LIMIT; role++)
        places |= (unsigned)trial_has(trial, role) << trial->views[role].place;
    return places;
}

bool trial_uses(const struct trial *trial, enum place place)
{
    return places_of(trial) >> place & 1;
}

static void copy(const struct rig *rig, scand_buffer *to, scand_buffer *from, uint64_t size)
{
    scand_job job = {.kind = SCAND_COPY, .in.buffer = from, .out.buffer = to, .extents = {size}};
    scand_error err;
    REQUIRE_OK(scand_run(rig->client, &job, NULL, &err), err);
}

void rig_load(const struct rig *rig, unsigned places, uint64_t size)
{
    for (enum place place = 0; place < PLACE_LIMIT; place++)
        if (places >> place & 1)
            memcpy(rig_bytes(rig, place), rig->image, size);
    if (places >> DEVICE & 1)
        copy(rig, rig->buffers[DEVICE], rig->mirror, size);
}

void rig_fetch(const struct rig *rig, unsigned places, uint64_t size)
{
    if (places >> DEVICE & 1)
        copy(rig, rig->mirror, rig->buffers[DEVICE], size);
}

void trial_set_up(struct trial *trial, const struct rig *rig)
{
    trial_lay_out(trial, rig->room);
    test_random_bytes(rig->image, trial->size);
    trial_write_data(trial, rig->image);
    if (trial->joint == JOINT_CHAINED)
        memset(rig->image + trial->views[CARRIES].offset, 0, sizeof(scand_carry));
}

void trial_load(const struct trial *trial, const struct rig *rig)
{
    rig_load(rig, places_of(trial), trial->size);
}

void trial_fetch(const struct trial *trial, const struct rig *rig)
{
    rig_fetch(rig, places_of(trial), trial->size);
}

/* ---- Jobs ---- */

scand_job mix_job(const struct mix *mix)
{
    return (scand_job){.op = scand_op_named(reference_op_names[mix->job.op]),
                       .in.type = mix->job.in,
                       .out.type = mix->job.out,
                       .acc_type = mix->job.acc,
                       .flags = mix->job.skip_nan ? SCAND_SKIP_NAN : 0,
                       .engine = test_engine()};
}

/* The array from a position along the axis on, or none if the trial has none. */
static scand_array array_at(const struct trial *trial, const struct rig *rig, enum role role,
                            uint64_t position, uint32_t type)
{
    if (!trial_has(trial, role))
        return (scand_array){0};
    return rig_array(rig, &trial->views[role], line_at(trial_line(trial, role, 0), position), type);
}

static void describe_segments(const struct trial *trial, const struct rig *rig, scand_job *job)
{
    scand_array marks = array_at(trial, rig, MARKS, 0, trial->views[MARKS].type);
    job->segment_length = trial->segment_length;
    if (trial->cut == CUT_OFFSETS)
        job->offsets = marks;
    else if (trial->cut == CUT_HEADS)
        job->heads = marks;
    else if (trial->cut == CUT_KEYS)
        job->keys = marks;
    else if (trial->cut == CUT_GROUPS)
        job->groups = marks;
    if (trial->cut == CUT_OFFSETS || trial->cut == CUT_GROUPS || trial_counts_runs(trial))
        job->segment_count = trial->views[INITS].length;
    job->run_keys = array_at(trial, rig, RUN_KEYS, 0, 0);
    job->inits = array_at(trial, rig, INITS, 0, trial->views[INITS].type);
}

static scand_job group_job(const struct trial *trial, const struct rig *rig)
{
    scand_job job = {.kind = SCAND_GROUP,
                     .engine = test_engine(),
                     .extents = {trial->length},
                     .order = array_at(trial, rig, OUT, 0, trial->views[OUT].type),
                     .group_offsets = array_at(trial, rig, TOTALS, 0, trial->views[TOTALS].type)};
    describe_segments(trial, rig, &job);
    return job;
}

/* A piece as a job of its own, without init or carries. */
static scand_job bare_job(const struct trial *trial, const struct rig *rig, unsigned piece)
{
    scand_job job = mix_job(&trial->mix);
    job.kind = trial->kind;
    job.flags |= trial->flags;
    job.rank = trial->rank > 1 ? trial->rank : trial->length % 2;
    job.axis = trial->axis;
    memcpy(job.extents, trial->extents, trial->rank * sizeof *job.extents);

    uint64_t start = 0;
    if (trial->joint != JOINT_NONE) {
        start = piece_start(trial, piece);
        job.extents[0] = trial->seams[piece + 1] - trial->seams[piece];
    }
    job.first_index = trial->first_index + start;
    if (job.extents[0] == 0) /* a stride past the last element may lie outside the buffer */
        start = 0;
    job.in = array_at(trial, rig, IN, start, job.in.type);
    if (trial->kind == SCAND_SCAN) {
        job.out = array_at(trial, rig, OUT, start, job.out.type);
        job.totals = array_at(trial, rig, TOTALS, piece, 0);
    } else {
        job.out = array_at(trial, rig, TOTALS, piece, job.out.type);
    }
    describe_segments(trial, rig, &job);
    return job;
}

static scand_job piece_job(const struct trial *trial, const struct rig *rig, unsigned piece)
{
    scand_job job = trial->kind == SCAND_GROUP ? group_job(trial, rig) : bare_job(trial, rig, piece);
    if (trial->has_init && (piece == 0 || trial->joint == JOINT_GATHERED)) {
        job.init = trial->init;
        job.init_type = trial->names_init_type ? trial->init_type : 0;
    }
    job.carry_count = trial->joint == JOINT_GATHERED ? piece : trial->joint == JOINT_CHAINED;
    if (job.carry_count)
        job.carries = array_at(trial, rig, CARRIES, 0, 0);
    if (trial->joint == JOINT_CHAINED)
        job.carry_out = job.carries;
    return job;
}

scand_job trial_job(const struct trial *trial, const struct rig *rig)
{
    return piece_job(trial, rig, 0);
}

/* ---- Running ---- */

/* Submits a job for each piece, all at once where scand_submit takes them, so that it is the daemon that
 * keeps them in order. Returns the first result that is a failure, or else the last. */
static scand_result run_pieces(const struct trial *trial, const struct rig *rig, const scand_job *jobs)
{
    scand_error err;
    scand_result result = {0};
    int count = (int)trial->pieces;
    if (trial_uses(trial, ORDINARY)) {
        for (int i = 0; i < count && scand_run(rig->client, &jobs[i], &result, NULL) == 0; i++)
            continue;
        return result;
    }
    for (int submitted = 0, reaped = 0; reaped < count && result.error.code == 0; reaped++) {
        int taken =
            submitted < count ? scand_submit(rig->client, jobs + submitted, count - submitted, &err) : 0;
        if (taken < 0 || scand_reap(rig->client, &result, 1, -1, &err) < 0)
            trial_fail(trial, rig, "%s", err.message);
        submitted += taken;
    }
    return result;
}

static void make_own_carries(const struct trial *trial, const struct rig *rig)
{
    scand_job jobs[MAX_PIECES];
    for (unsigned i = 0; i < trial->pieces; i++) {
        jobs[i] = bare_job(trial, rig, i);
        jobs[i].carry_out = array_at(trial, rig, CARRIES, i, 0);
        /* A reduce must end just where the scan will. */
        if (trial_sums_floats(trial) && trial->kind == SCAND_SCAN && trial_has(trial, TOTALS) && one_in(2)) {
            jobs[i].kind = SCAND_REDUCE;
            jobs[i].flags &= ~(uint32_t)SCAND_EXCLUSIVE;
            jobs[i].out = array_at(trial, rig, TOTALS, i, jobs[i].out.type);
            jobs[i].totals = (scand_array){0};
        }
    }
    scand_result result = run_pieces(trial, rig, jobs);
    if (result.error.code != 0)
        trial_fail(trial, rig, "%s", result.error.message);
    rig_load(rig, places_of(trial), trial->views[CARRIES].offset);
}

static uint64_t run_and_judge(const struct trial *trial, const struct rig *rig)
{
    trial_load(trial, rig);
    if (trial->joint == JOINT_GATHERED)
        make_own_carries(trial, rig);

    scand_job jobs[MAX_PIECES];
    for (unsigned i = 0; i < trial->pieces; i++)
        jobs[i] = piece_job(trial, rig, i);
    scand_result result = run_pieces(trial, rig, jobs);
    if (result.error.code != 0 && result.error.code != SCAND_ERR_INVALID)
        trial_fail(trial, rig, "%s", result.error.message);
    trial_fetch(trial, rig);
    return trial_judge(trial, rig, &result);
}

void trial_run(struct trial *trial, const struct rig *rig)
{
    trial_set_up(trial, rig);
    uint64_t hash = run_and_judge(trial, rig);
    if (!trial_sums_floats(trial) || trial->kind != SCAND_SCAN || trial->data < DATA_ROUNDING)
        return;
    trial->flags ^= SCAND_EXCLUSIVE;
    if (run_and_judge(trial, rig) != hash)
        trial_fail(trial, rig, "the exclusive scan is not the inclusive one shifted");
}

void trial_run_refused(const struct trial *trial, const struct rig *rig, const char *words)
{
    trial_load(trial, rig);
    scand_job job = trial_job(trial, rig);
    scand_error err = {0};
    if (scand_run(rig->client, &job, NULL, &err) != SCAND_ERR_INVALID || !strstr(err.message, words))
        trial_fail(trial, rig, "%s but the job says \"%s\"", words, err.message);
    trial_fetch(trial, rig);
}
