/* Runs a move through the daemon, and says all about one that failed. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "tests/e2e/property_moves.h"

/* ---- Jobs ---- */

/* The elements from `start` to `end` of a line, as a job. */
struct piece {
    const struct move *move;
    const struct rig *rig;
    uint64_t start, end;
};

static scand_array array_at(const struct piece *piece, enum slot slot, uint64_t position)
{
    const struct view *view = &piece->move->views[slot];
    if (!move_has(piece->move, slot))
        return (scand_array){0};
    return rig_array(piece->rig, view, move_offset(piece->move, slot, 0, position), view->type);
}

static scand_field_array field_of(const struct piece *piece, enum slot slot)
{
    const struct move *move = piece->move;
    uint64_t start = slot >= SLOT_OUT && move->trial.kind == SCAND_REDUCE ? 0 : piece->start;
    if (!move_indexes(move, slot))
        return (scand_field_array){.array = array_at(piece, slot, start)};
    return (scand_field_array){array_at(piece, slot, 0), array_at(piece, slot + SCAND_MAX_FIELDS, start),
                               move->views[slot].length};
}

static void describe_sides(const struct piece *piece, struct move_job *storage)
{
    const struct move *move = piece->move;
    scand_job *job = &storage->job;
    scand_field_array *in = storage->in_fields, *out = storage->out_fields;
    for (unsigned i = 0; i < SCAND_MAX_FIELDS; i++) {
        in[i] = field_of(piece, SLOT_IN + i);
        out[i] = field_of(piece, SLOT_OUT + i);
        in[i].array.type *= !move->op || i % 2; /* a field's may go unsaid */
    }
    if (move->in.is_split)
        job->in_fields = in, job->in_field_count = move->in.element.field_count;
    else
        job->in = in->array, job->in_index = in->index, job->in_length = in->length;
    if (move->out.is_split)
        job->out_fields = out, job->out_field_count = move->out.element.field_count;
    else
        job->out = out->array, job->out_index = out->index, job->out_length = out->length;
}

static void describe_select(const struct piece *piece, scand_job *job)
{
    job->mask = array_at(piece, SLOT_MARKS, 0);
    job->others = array_at(piece, SLOT_OTHERS, 0);
    job->positions = array_at(piece, SLOT_POSITIONS, 0);
    job->kept_count = array_at(piece, SLOT_KEPT_COUNT, 0);
    job->room =
        move_has(piece->move, SLOT_OUT) || move_has(piece->move, SLOT_POSITIONS) ? piece->move->room : 0;
    job->others_room = move_has(piece->move, SLOT_OTHERS) ? piece->move->views[SLOT_OTHERS].length : 0;
}

static void describe_segments(const struct piece *piece, scand_job *job)
{
    const struct move *move = piece->move;
    enum cut cut = move->trial.cut;
    *(cut == CUT_OFFSETS  ? &job->offsets
      : cut == CUT_HEADS  ? &job->heads
      : cut == CUT_GROUPS ? &job->groups
                          : &job->keys) = array_at(piece, SLOT_MARKS, 0);
    job->segment_length = move->trial.segment_length;
    job->totals = array_at(piece, SLOT_TOTALS, 0);
    job->run_keys = array_at(piece, SLOT_RUN_KEYS, 0);
    job->inits = array_at(piece, SLOT_INITS, 0);
    if (cut == CUT_OFFSETS || cut == CUT_GROUPS)
        job->segment_count = move->trial.segments;
    else if (trial_counts_runs(&move->trial))
        job->segment_count = move->room;
}

static scand_job *describe(const struct piece *piece, struct move_job *storage)
{
    const struct move *move = piece->move;
    const struct trial *trial = &move->trial;
    scand_job *job = &storage->job;
    *job = (scand_job){.op = move->op,
                       .kind = trial->kind,
                       .flags = trial->flags,
                       .engine = test_engine(),
                       .rank = trial->rank,
                       .axis = trial->axis,
                       .first_index = trial->first_index + piece->start,
                       .record_size = move->recipe.record_size};
    memcpy(job->extents, trial->extents, sizeof job->extents);
    job->extents[trial->axis] = piece->end - piece->start;
    if (!move->op && move->recipe.kind == SCAND_SCAN)
        job->op = scand_op_named(reference_op_names[trial->job.op]);
    if (move->recipe.has_init)
        job->init = move->init, job->init_type = trial->job.acc;
    describe_sides(piece, storage);
    (trial->kind == SCAND_SELECT ? describe_select : describe_segments)(piece, job);
    return job;
}

const scand_job *move_job(const struct move *move, const struct rig *rig, struct move_job *storage)
{
    return describe(&(struct piece){move, rig, 0, move->trial.length}, storage);
}

/* ---- Running ---- */

struct stage stage_create(const struct daemon *daemon, uint64_t room)
{
    return (struct stage){rig_create(daemon, room), .places = IN_BUFFERS, .indexed_places = IN_BUFFERS};
}

unsigned move_places(const struct move *move)
{
    unsigned places = 0;
    for (enum slot slot = 0; slot < SLOT_LIMIT; slot++)
        places |= (unsigned)move_has(move, slot) << move->views[slot].place;
    return places;
}

void move_set_up(struct move *move, const struct rig *rig)
{
    move_write_data(move, rig->image);
    if (*move->recipe.in_fields)
        move->op = recipe_create_operator(&move->recipe, rig->client);
}

void move_load(const struct move *move, const struct rig *rig)
{
    rig_load(rig, move_places(move), move->trial.size);
}

/* As one job, or as two that a carry joins. Returns the first result that is a failure, or else the last. */
static scand_result run_on(const struct move *move, const struct rig *rig, uint32_t engine)
{
    bool is_joined = move_has(move, SLOT_CARRY), is_reverse = move->trial.flags & SCAND_REVERSE;
    struct piece pieces[] = {{move, rig, move->seam, move->trial.length}, {move, rig, 0, move->seam}};
    scand_result result = {0};
    for (int i = 0; i <= is_joined && result.error.code == 0; i++) {
        struct move_job storage;
        const struct piece *piece = &pieces[is_joined && i == is_reverse];
        scand_job *job = describe(piece, &storage);
        job->engine = engine;
        job->carries = job->carry_out = array_at(piece, SLOT_CARRY, 0);
        job->carry_count = is_joined;
        if (i > 0)
            job->init = NULL, job->init_type = 0;
        scand_run(rig->client, job, &result, NULL);
    }
    return result;
}

static bool indexes_host_memory(const struct move *move)
{
    for (enum slot slot = 0; slot < SLOT_MARKS; slot++)
        if (move_indexes(move, slot) && move->views[slot].place != DEVICE)
            return true;
    return false;
}

/* An indexed array cannot go through bounce buffers, so such a job is for the CPU engine, or for neither. */
static void run_unreachable(const struct move *move, const struct rig *rig)
{
    scand_result result = run_on(move, rig, SCAND_ENGINE_GPU);
    if (result.error.code != SCAND_ERR_LIMIT || !strstr(result.error.message, "--pin-limit"))
        move_fail(move, "the GPU cannot reach an indexed array, yet: %d %s", result.error.code,
                  result.error.message);
    result = run_on(move, rig, SCAND_ENGINE_AUTO);
    if (move_places(move) & ON_DEVICE ? result.error.code != SCAND_ERR_LIMIT
                                      : result.engine != SCAND_ENGINE_CPU)
        move_fail(move, "with any engine, it got engine %u and: %d %s", result.engine, result.error.code,
                  result.error.message);
    if (result.error.code != SCAND_ERR_LIMIT)
        move_judge(move, rig, &result);
}

void move_run(struct move *move, const struct stage *stage)
{
    move_set_up(move, &stage->rig);
    move_load(move, &stage->rig);
    if (stage->is_unpinned && indexes_host_memory(move)) {
        run_unreachable(move, &stage->rig);
    } else {
        scand_result result = run_on(move, &stage->rig, test_engine());
        move_judge(move, &stage->rig, &result);
    }
    scand_op_destroy(move->op);
}

/* These jobs have no data, so some of them fail. */
void recipes_compile(const struct daemon *daemon, const struct recipe *recipes, size_t count)
{
    enum { CONNECTIONS = 12, TRIES = 6, COUNT = 500 };
    if (test_engine() == SCAND_ENGINE_CPU)
        return;
    struct stage stages[CONNECTIONS];
    for (size_t i = 0; i < CONNECTIONS; i++) {
        stages[i] = stage_create(daemon, 4 * MIB);
        stages[i].places = stages[i].indexed_places = ON_DEVICE;
    }
    for (size_t i = 0; i < count * TRIES; i++) {
        const struct stage *stage = &stages[i / TRIES % CONNECTIONS];
        struct move move = move_draw(&recipes[i / TRIES], COUNT, stage);
        struct move_job storage;
        move_set_up(&move, &stage->rig);
        REQUIRE(scand_submit(stage->rig.client, move_job(&move, &stage->rig, &storage), 1, NULL) == 1);
    }
    scand_result result;
    for (size_t i = 0; i < CONNECTIONS; i++)
        while (scand_reap(stages[i].rig.client, &result, 1, -1, NULL) == 1)
            CHECK(result.error.code == 0 || result.error.code == SCAND_ERR_INVALID, "%s",
                  result.error.message);
}

/* ---- Reporting ---- */

const char *move_array_name(const struct move *move, enum slot slot)
{
    static const char *const names[] = {"marks",  "inits",     "totals",     "run_keys",
                                        "others", "positions", "kept_count", "carry"};
    static char name[32];
    if (slot >= SLOT_MARKS)
        return names[slot - SLOT_MARKS];
    const char *side = slot < SLOT_OUT ? "in" : "out";
    if ((slot < SLOT_OUT ? &move->in : &move->out)->is_split)
        snprintf(name, sizeof name, "%s_fields[%u]%s", side, slot % SCAND_MAX_FIELDS,
                 slot_is_index(slot) ? ".index" : "");
    else
        snprintf(name, sizeof name, "%s%s", side, slot_is_index(slot) ? "_index" : "");
    return name;
}

static void print_fields(const char *label, const uint8_t *types)
{
    printf(" %s {", label);
    for (; *types; types++)
        printf(types[1] ? "%s, " : "%s", value_types[*types].name);
    printf("}");
}

static void print_job(const struct move *move)
{
    static const char *const kinds[] = {"scan", "reduce", "copy", "select", "repeat"};
    const struct trial *trial = &move->trial;
    printf("%s%s%s", trial->flags & SCAND_EXCLUSIVE ? "exclusive " : "",
           trial->flags & SCAND_REVERSE ? "reverse " : "", kinds[trial->kind]);
    if (*move->recipe.in_fields) {
        print_fields("by a user's operator from", move->recipe.in_fields);
        print_fields("to", move->recipe.out_fields);
    } else if (move->recipe.kind == SCAND_SCAN) {
        printf(" by %s", reference_op_names[trial->job.op]);
    }
    printf("%s, first index %" PRIu64 ", room %" PRIu64 "%s\n", move->recipe.has_init ? ", with init" : "",
           trial->first_index, move->room, move->collides ? ", where an output's index may repeat" : "");
    if (move_has(move, SLOT_CARRY))
        printf("  in two pieces that meet at %" PRIu64 "\n", move->seam);
}

void move_fail(const struct move *move, const char *format, ...)
{
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    struct trial shape = move->trial;
    shape.joint = JOINT_NONE;
    print_job(move);
    trial_print_shape(&shape);
    for (enum slot slot = 0; slot < SLOT_LIMIT; slot++)
        if (move_has(move, slot))
            view_print(&shape, &move->views[slot], move_array_name(move, slot));
    test_failed(__FILE__, __LINE__, "%s", message);
    test_abandon();
}
