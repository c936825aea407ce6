#include "daemon/engine/cpu/turns.h"

#include <stdlib.h>

#include "common/error.h"
#include "daemon/engine/cpu/columns.h"
#include "daemon/engine/cpu/groups.h"
#include "daemon/engine/cpu/line.h"
#include "daemon/engine/cpu/move.h"

struct cpu_cursor {
    struct team team;
    const struct isa_loops *isa;
    struct pipeline pipeline;      /* STEP_BYTES has none */
    struct offset_spacing spacing; /* its pipeline is NULL until the first turn */
    struct step by_period;         /* takes the place of a step whose offsets are evenly spaced */
    bool has_started;
    scand_error err;

    /* For a turn that the pool leads. */
    struct work work;
    struct event_count *news;
    bool is_in_pool;
    atomic_int state;

    union {
        struct line line;
        struct columns columns;
        struct move move;
        struct groups groups;
    };
};

static struct cpu_engine *cpu_of(struct engine *engine)
{
    return CONTAINER_OF(engine, struct cpu_engine, engine);
}

/* The bytes that a plain operator would get through in the same time. An offset counts as an element. */
static uint64_t weight_of(const struct step *step, const struct pipeline *pipeline)
{
    if (step->kind == STEP_BYTES)
        return step->count;
    uint64_t ends = step->segments.cut == CUT_BY_OFFSETS || step->segments.cut == CUT_BY_GROUPS
                        ? step->segments.count
                        : 0;
    return (step->count + ends) * (TILE_BYTES / pipeline->tile_length);
}

/* Whatever its elements weigh. To find that out would take much of a small job's time. */
static bool is_surely_small(const struct step *step)
{
    return step->kind != STEP_BYTES && !step->op->user &&
           step->count + step->segments.count < 2 * JOB_BYTES_PER_THREAD / ELEMENT_MAX_SIZE;
}

static bool has_slow_elements(const struct step *step)
{
    return step->op->rules & OP_EXACT || step->op->fold == FOLD_logsumexp;
}

/* Where an output's index repeats, two threads would mix the words of their elements. */
static bool needs_one_writer(const struct step *step)
{
    if (step->out.field_count + step->totals.field_count != 1)
        return false;
    uint32_t alignment = step->record_size ? step->record_alignment
                         : step->op->user  ? step->op->user->out.alignment
                                           : type_info(step->types.out)->alignment;
    return step_out_size(step) > min_u64(alignment, sizeof(uint64_t));
}

enum readiness cpu_examine(struct engine *engine, struct run *run)
{
    enum { BRIEF_ELEMENTS = 8192 };
    struct pipeline pipeline;
    bool is_small = is_surely_small(run->step);
    run->slots = 1;
    run->is_brief = is_small && !has_slow_elements(run->step) &&
                    run->step->count + run->step->segments.count <= BRIEF_ELEMENTS;
    if (is_small)
        return RUN_READY;
    if (run->step->kind != STEP_BYTES)
        pipeline_init(&pipeline, run->step, cpu_of(engine)->loops);
    uint64_t most = needs_one_writer(run->step) ? 1 : engine->slots;
    run->slots = (unsigned)max_u64(1, min_u64(weight_of(run->step, &pipeline) / JOB_BYTES_PER_THREAD, most));
    return RUN_READY;
}

/* ---- Leading a turn ---- */

static void copy_piece(void *argument, void *scratch, uint64_t first, size_t size)
{
    (void)scratch;
    const struct step *step = argument;
    const uint8_t *in = operand_start(&step->in);
    uint8_t *out = operand_start(&step->out);
    if (in != out && step->count >= LEAST_BYTES_TO_BYPASS_CACHE)
        copy_past_cache(in + first, out + first, size);
    else if (in != out)
        memcpy(out + first, in + first, size);
}

static bool has_groups(const struct step *step)
{
    return step->segments.cut == CUT_BY_GROUPS;
}

/* A job whose offsets only spell out a period need not read them again. Returns as team_run. */
static int replace_even_offsets(struct cpu_cursor *cursor)
{
    struct offset_spacing *spacing = &cursor->spacing;
    if (!spacing->pipeline)
        offsets_guess_spacing(spacing, &cursor->pipeline);
    int state = offsets_check_spacing(spacing, &cursor->team);
    if (state != RUN_DONE || !spacing->is_even)
        return state;
    struct step *step = &cursor->by_period;
    *step = *cursor->pipeline.step;
    step->segments.cut = CUT_BY_PERIOD;
    step->segments.period = spacing->period;
    step->segments.phase = spacing->phase;
    pipeline_init(&cursor->pipeline, step, *cursor->isa);
    return RUN_DONE;
}

static void start(struct cpu_cursor *cursor)
{
    struct pipeline *pipeline = &cursor->pipeline;
    const struct step *step = pipeline->step;
    cursor->has_started = true;
    if (has_groups(step)) {
        groups_init(&cursor->groups, pipeline, &cursor->team);
    } else if (step->kind != STEP_FOLD) {
        move_init(&cursor->move, pipeline, &cursor->team);
    } else {
        pipeline_read_init(pipeline, cursor->team.scratch);
        if (step->width)
            columns_init(&cursor->columns, pipeline, &cursor->team);
        else
            line_init(&cursor->line, pipeline, &cursor->team);
    }
}

static int advance(struct cpu_cursor *cursor, struct outcome *outcome, scand_error *err)
{
    const struct step *step = cursor->team.run->step;
    const struct pipeline *pipeline = &cursor->pipeline;
    if (step->kind == STEP_BYTES)
        return team_for(&cursor->team, ALL_THREADS, step->count, JOB_BYTES_PER_THREAD, copy_piece,
                        (void *)step);
    if (!cursor->has_started) {
        if (replace_even_offsets(cursor) == RUN_PAUSED)
            return RUN_PAUSED;
        start(cursor);
    }
    int state = has_groups(step)          ? groups_advance(&cursor->groups, err)
                : step->kind != STEP_FOLD ? move_advance(&cursor->move, outcome, err)
                : step->width             ? columns_advance(&cursor->columns)
                                          : line_advance(&cursor->line, outcome, err);
    outcome->missed_identity = pipeline->user && pipeline->user->missed_identity;
    const struct bad_index *bad = &pipeline->bad_index;
    return state == RUN_DONE && bad->field ? fail_at_index(bad->field, bad->element, bad->value, err) : state;
}

static int lead(struct cpu_cursor *cursor)
{
    struct run *run = cursor->team.run;
    int state = team_begin_turn(&cursor->team, &cursor->err);
    if (state == 0)
        state = advance(cursor, &run->outcome, &cursor->err);
    run->outcome.engine_ns += now_ns() - cursor->team.turn_start;
    return state;
}

static void lead_in_pool(struct work *work)
{
    struct cpu_cursor *cursor = CONTAINER_OF(work, struct cpu_cursor, work);
    struct event_count *news = cursor->news;
    cursor->state = lead(cursor); /* the poller may free the cursor once it sees this */
    event_count_signal(news);
}

/* ---- Submitting and polling ---- */

static void init_cursor(struct cpu_cursor *cursor, struct cpu_engine *cpu, struct run *run)
{
    size_t scratch_size =
        run->step->kind == STEP_BYTES ? CACHE_LINE : pipeline_init(&cursor->pipeline, run->step, cpu->loops);
    if (has_groups(run->step))
        scratch_size += groups_room_size(&cursor->pipeline);
    cursor->team = (struct team){cpu->threads, run, .scratch_size = scratch_size};
    cursor->isa = &cpu->loops;
    cursor->spacing.pipeline = NULL;
    cursor->has_started = cursor->is_in_pool = false;
    cursor->work = (struct work){.run = lead_in_pool};
    cursor->news = &cpu->news;
}

static int create_cursor(struct cpu_engine *cpu, struct run *run, scand_error *err)
{
    struct cpu_cursor *cursor = atomic_exchange(&cpu->spare_cursor, NULL);
    if (!cursor)
        cursor = aligned_alloc(_Alignof(struct cpu_cursor), sizeof *cursor);
    if (!cursor)
        return fail(err, SCAND_ERR_NO_MEMORY, "the daemon is out of memory for a job's cursor");
    init_cursor(cursor, cpu, run);
    run->cursor = cursor;
    return 0;
}

int cpu_submit(struct engine *engine, struct run *run, scand_error *err)
{
    int status = run->cursor ? 0 : create_cursor(cpu_of(engine), run, err);
    cpu_of(engine)->turn_count += status == 0;
    return status < 0 ? status : RUN_BUSY;
}

int cpu_run_here(struct engine *engine, struct run *run, scand_error *err)
{
    struct cpu_cursor cursor;
    init_cursor(&cursor, cpu_of(engine), run);
    run->pause_at = NO_DEADLINE;
    int state = lead(&cursor);
    team_discard(&cursor.team);
    return state < 0 ? fail(err, state, "%s", cursor.err.message) : state;
}

void cpu_discard(struct engine *engine, struct run *run)
{
    struct cpu_cursor *cursor = run->cursor;
    team_discard(&cursor->team);
    free(atomic_exchange(&cpu_of(engine)->spare_cursor, cursor));
    run->cursor = NULL;
}

static bool repays_a_thread(const struct cpu_engine *cpu, const struct cpu_cursor *cursor)
{
    enum { HANDOVER_BYTES = 32 << 10 }; /* so many take as long to fold as to hand to another thread */
    const struct run *run = cursor->team.run;
    return (run->is_shared || cpu->turn_count > 1) && run->slots < cpu->engine.slots &&
           weight_of(run->step, &cursor->pipeline) > HANDOVER_BYTES;
}

int cpu_poll(struct engine *engine, struct run *run, scand_error *err)
{
    struct cpu_engine *cpu = cpu_of(engine);
    struct cpu_cursor *cursor = run->cursor;
    if (!cursor->is_in_pool && repays_a_thread(cpu, cursor)) {
        cursor->is_in_pool = true;
        cursor->state = RUN_BUSY;
        thread_pool_add(cpu->threads, &cursor->work, 1);
    }
    int state = cursor->is_in_pool ? cursor->state : lead(cursor);
    if (state == RUN_BUSY)
        return state;
    cursor->is_in_pool = false;
    cpu->turn_count--;
    if (state < 0)
        error_set(err, state, "%s", cursor->err.message);
    if (state != RUN_PAUSED)
        cpu_discard(engine, run);
    return state;
}
