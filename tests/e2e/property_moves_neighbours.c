/* Moves among other clients' jobs: batched, preempted, cancelled, and rewritten while they run. */
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "tests/e2e/library.h"
#include "tests/e2e/property_moves.h"

static void submit(const struct stage *stage, const scand_job *job)
{
    REQUIRE(scand_submit(stage->rig.client, job, 1, NULL) == 1);
}

/* Puts a move's data in place, and returns its job. */
static const scand_job *prepare(struct move *move, const struct stage *stage, struct move_job *storage)
{
    move_set_up(move, &stage->rig);
    move_load(move, &stage->rig);
    return move_job(move, &stage->rig, storage);
}

/* ---- Many small selects ---- */

enum { CLIENTS = 4, SELECTS = 48, SELECT_ROOM = 700 };

struct small_select {
    int32_t in[SELECT_ROOM], out[SELECT_ROOM], kept_count;
    uint8_t mask[SELECT_ROOM];
    uint32_t count;
};

static scand_job small_select_draw(struct small_select *select)
{
    test_random_bytes(select, sizeof *select);
    select->count = (uint32_t)test_random_below(SELECT_ROOM);
    uint64_t share = test_random_below(257);
    for (size_t i = 0; i < SELECT_ROOM; i++)
        select->mask[i] = select->mask[i] < share;
    memset(select->out, 0xa5, sizeof select->out);
    return (scand_job){.kind = SCAND_SELECT,
                       .engine = test_engine(),
                       .extents = {select->count},
                       .in = scand_array_of(select->in),
                       .mask = scand_array_of(select->mask),
                       .out = scand_array_of(select->out),
                       .room = SELECT_ROOM,
                       .kept_count = scand_array_of(&select->kept_count)};
}

static void small_select_check(const struct small_select *select, const scand_result *result)
{
    int32_t wanted[SELECT_ROOM], kept = 0;
    memset(wanted, 0xa5, sizeof wanted);
    for (uint32_t i = 0; i < select->count; i++)
        if (select->mask[i])
            wanted[kept++] = select->in[i];
    CHECK(result->error.code == 0, "%s", result->error.message);
    CHECK(result->segments == (uint64_t)kept && select->kept_count == kept, "%d are kept, not %ju or %d",
          kept, (uintmax_t)result->segments, select->kept_count);
    REQUIRE(memcmp(select->out, wanted, sizeof wanted) == 0);
}

TEST(small_selects_that_clients_submit_at_once_each_get_their_own_count)
{
    scand_client *clients[CLIENTS];
    struct small_select *selects[CLIENTS];
    static scand_job jobs[CLIENTS][SELECTS];
    for (size_t c = 0; c < CLIENTS; c++) {
        clients[c] = daemon_connect(daemon_shared());
        REQUIRE(selects[c] = scand_alloc(clients[c], SELECTS * sizeof **selects, NULL));
    }
    for (uint64_t round = 0; round < by_engine(10, 2, 20); round++) {
        for (size_t i = 0; i < (size_t)CLIENTS * SELECTS; i++)
            jobs[i % CLIENTS][i / CLIENTS] = small_select_draw(&selects[i % CLIENTS][i / CLIENTS]);
        for (size_t c = 0; c < CLIENTS; c++)
            REQUIRE(scand_submit(clients[c], jobs[c], SELECTS, NULL) == SELECTS);
        for (size_t i = 0; i < (size_t)CLIENTS * SELECTS; i++) {
            scand_result result;
            REQUIRE(scand_reap(clients[i % CLIENTS], &result, 1, -1, NULL) == 1);
            small_select_check(&selects[i % CLIENTS][i / CLIENTS], &result);
        }
    }
}

/* ---- Long moves ---- */

struct recipes {
    const struct recipe *begin;
    size_t count;
};

static const struct recipes traceable = {chosen_recipes, TRACEABLE_RECIPES};

/* One line's elements are tallied or sorted, and many lines' are reached through the order. */
static const struct recipes by_groups = {
    (const struct recipe[]){
        {SCAND_SCAN, BY_GROUPS, {REF_OR, .in = SCAND_U64, .out = SCAND_U64}, .mark_size = 4},
        {SCAND_SCAN,
         BY_GROUPS,
         {REF_OR, .in = SCAND_U64, .out = SCAND_U64},
         .mark_size = 4,
         .shares_cut = true}},
    2};

static struct move long_move_draw(const struct recipe *recipe, const struct stage *stage, uint64_t bytes)
{
    for (;;) {
        struct move move = move_draw(recipe, bytes / recipe_widest(recipe), stage);
        if (move.trial.lines * move.trial.length > 0 && move_has(&move, SLOT_OUT))
            return move;
    }
}

/* Runs small jobs until the stage's own has ended. */
static scand_result pester(const struct stage *stage, const struct stage *neighbour,
                           struct small_select *select)
{
    scand_result result;
    while (scand_reap(stage->rig.client, &result, 1, 0, NULL) == 0) {
        scand_job job = small_select_draw(select);
        scand_run(neighbour->rig.client, &job, &result, NULL);
        small_select_check(select, &result);
    }
    return result;
}

static void check_preemption(struct recipes recipes)
{
    /* With a thread to themselves, small jobs preempt nothing. A job on the GPU pauses between slices, and
     * bounced ones are the shortest. */
    const struct daemon *daemon = test_engine() == SCAND_ENGINE_CPU ? daemon_start("--threads", "1", NULL)
                                  : test_is_simulated()             ? daemon_start("--pin-limit", "0", NULL)
                                                                    : daemon_shared();
    struct stage stage = stage_create(daemon, 16 * SLICE_BYTES), neighbour = stage_create(daemon, 0);
    struct small_select *select = scand_alloc(neighbour.rig.client, sizeof *select, NULL);
    REQUIRE(select);
    recipes_compile(daemon, recipes.begin, recipes.count);
    stage.places = ON_HOST;
    stage.indexed_places = test_is_simulated() ? ON_DEVICE : ON_HOST;
    for (const struct recipe *recipe = recipes.begin; recipe < recipes.begin + recipes.count; recipe++) {
        struct move move =
            long_move_draw(recipe, &stage, by_engine(3 * MIB, 2 * SLICE_BYTES + MIB, 4 * SLICE_BYTES));
        struct move_job storage;
        submit(&stage, prepare(&move, &stage, &storage));
        scand_result result = pester(&stage, &neighbour, select);
        move_judge(&move, &stage.rig, &result);
    }
}

TEST(long_moves_are_right_when_small_jobs_preempt_them)
{
    test_skip_if_thinned();
    check_preemption(traceable);
}

TEST(long_folds_by_groups_are_right_when_small_jobs_preempt_them)
{
    test_skip_if_thinned();
    check_preemption(by_groups);
}

static void check_cancellation(struct recipes recipes)
{
    enum { JOBS = 1000 };
    struct stage stage = stage_create(daemon_shared(), 8 * SLICE_BYTES);
    stage.places = ON_HOST; /* on the device, they could all end before the cancel */
    recipes_compile(daemon_shared(), recipes.begin, recipes.count);
    for (const struct recipe *recipe = recipes.begin; recipe < recipes.begin + recipes.count; recipe++) {
        struct move move = long_move_draw(recipe, &stage, by_engine(2 * MIB, 256 * KIB, SLICE_BYTES));
        struct move_job storage;
        const scand_job *job = prepare(&move, &stage, &storage);
        for (int i = 0; i < JOBS; i++)
            submit(&stage, job);

        /* Once one has ended, the next is under way. */
        scand_result result;
        REQUIRE(scand_reap(stage.rig.client, &result, 1, -1, NULL) == 1 && result.error.code == 0);
        REQUIRE(scand_cancel(stage.rig.client, job->tag, NULL) > 0);
        while (scand_reap(stage.rig.client, &result, 1, -1, NULL) == 1)
            CHECK(result.error.code == 0 || result.error.code == SCAND_ERR_CANCELLED, "%s",
                  result.error.message);
        CHECK_ERROR(result.error, SCAND_ERR_CANCELLED, "was cancelled");
        move_check_other_bytes(&move, &stage.rig);

        move_load(&move, &stage.rig);
        scand_run(stage.rig.client, job, &result, NULL);
        move_judge(&move, &stage.rig, &result);
    }
}

TEST(long_moves_can_be_cancelled_and_run_again)
{
    check_cancellation(traceable);
}

TEST(long_folds_by_groups_can_be_cancelled_and_run_again)
{
    check_cancellation(by_groups);
}

/* ---- A client that rewrites its indices, mask, offsets or groups during a job ---- */

/* Set in every byte of the neighbour's elements, and in none of the meddler's. */
enum { NEIGHBOURS_BIT = 0x80 };

/* A process and not a thread, since a failure unmaps the test's buffers. */
static pid_t meddler;

static void pause_briefly(void)
{
    struct timespec pause =
        timespec_of(test_random_below((uint64_t)1000 << test_random_below(by_engine(9, 15, 9))));
    nanosleep(&pause, NULL);
}

static void mend(const struct move *move, const struct rig *rig, enum slot slot, uint64_t first, uint64_t end)
{
    for (uint64_t i = first; i < end; i++) {
        uint64_t offset = move_offset(move, slot, 0, i);
        memcpy(rig_bytes(rig, move->views[slot].place) + offset, rig->image + offset, move->views[slot].size);
    }
}

/* Spoils a range and mends it again, so that what was right when it was checked is wrong when it is used. */
static void meddle(const struct move *move, const struct rig *rig, enum slot slot)
{
    const struct view *view = &move->views[slot];
    uint64_t limit = slot != SLOT_MARKS                 ? view[-SCAND_MAX_FIELDS].length
                     : move->trial.kind == SCAND_SELECT ? 2
                     : move->trial.cut == CUT_GROUPS    ? move->trial.segments
                                                        : move->trial.length + 1;
    uint64_t first = one_in(2) ? 0 : test_random_below(view->length);
    uint64_t end = one_in(2) ? view->length : first + draw_scale(view->length - first);
    enum { ZEROS, IN_RANGE, WILD, STYLES } style = test_random_below(STYLES);
    for (uint64_t i = first; i < end; i++) {
        uint64_t value = style == ZEROS      ? 0
                         : style == IN_RANGE ? test_random_below(limit)
                                             : wild_index(limit, view->size);
        memcpy(rig_bytes(rig, view->place) + move_offset(move, slot, 0, i), &value, view->size);
    }
    pause_briefly();
    mend(move, rig, slot, first, end);
    pause_briefly();
}

static void meddler_stop(void)
{
    if (meddler > 0 && kill(meddler, SIGKILL) == 0)
        waitpid(meddler, NULL, 0);
    meddler = 0;
}

static void meddler_start(const struct move *move, const struct rig *rig, enum slot slot)
{
    meddler_stop(); /* that of a test that failed */
    REQUIRE((meddler = fork()) >= 0);
    if (meddler > 0)
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (;;)
        meddle(move, rig, slot);
}

static void check_no_neighbours_bytes(const struct move *move, const struct rig *rig, enum slot slot)
{
    const struct view *view = &move->views[slot];
    const uint8_t *bytes = rig_bytes(rig, view->place);
    for (uint64_t line = 0; line < move_line_count(move, slot); line++)
        for (uint64_t i = 0; i < view->length * view->size; i++)
            if (bytes[move_offset(move, slot, line, i / view->size) + i % view->size] & NEIGHBOURS_BIT)
                move_fail(move, "element %ju of %s has a byte that is not the client's",
                          (uintmax_t)(i / view->size), move_array_name(move, slot));
}

struct meddling {
    struct stage stage, neighbour;
    uint64_t spoiled; /* how many jobs showed that they were meddled with */
};

/* The neighbour runs the same kernels, so it leaves its bytes wherever the meddler's job might pick them up.
 * One of those runs beside it, and one just after. */
static void run_beside_neighbour(struct meddling *meddling, const struct move *move, const scand_job *job,
                                 const scand_result *honest)
{
    struct move next_door = move_draw(&move->recipe, move->trial.length / 4, &meddling->neighbour);
    next_door.set_bits = NEIGHBOURS_BIT;
    submit(&meddling->stage, job);
    move_run(&next_door, &meddling->neighbour);
    submit(&meddling->stage, job);

    scand_result result;
    while (scand_reap(meddling->stage.rig.client, &result, 1, -1, NULL) == 1) {
        CHECK(result.error.code == 0 || result.error.code == SCAND_ERR_INVALID, "%s", result.error.message);
        meddling->spoiled += result.error.code != honest->error.code || result.segments != honest->segments;
    }
}

static void check_meddling(struct meddling *meddling, struct move *move, enum slot slot)
{
    const struct rig *rig = &meddling->stage.rig;
    struct move_job storage;
    scand_result honest;
    move->clear_bits = NEIGHBOURS_BIT;
    const scand_job *job = prepare(move, &meddling->stage, &storage);
    scand_run(rig->client, job, &honest, NULL);
    move_judge(move, rig, &honest);

    meddler_start(move, rig, slot);
    for (uint64_t i = 0; i < by_engine(8, 4, 8); i++) {
        run_beside_neighbour(meddling, move, job, &honest);
        rig_fetch(rig, move_places(move), move->trial.size);
        check_no_neighbours_bytes(move, rig, SLOT_OUT);
        check_no_neighbours_bytes(move, rig, SLOT_OTHERS);
        check_no_neighbours_bytes(move, rig, SLOT_TOTALS);
    }
    meddler_stop();
    mend(move, rig, slot, 0, move->views[slot].length);
    move_check_other_bytes(move, rig);
}

static void check_meddlers(const struct daemon *daemon, unsigned indexed_places, struct recipes recipes,
                           size_t rounds)
{
    static const enum slot slots[] = {SLOT_MARKS, SLOT_IN_INDEX, SLOT_OUT_INDEX};
    struct meddling meddling = {stage_create(daemon, 16 * MIB), stage_create(daemon, 16 * MIB), 0};
    meddling.stage.places = meddling.neighbour.places = ON_HOST;
    meddling.stage.indexed_places = meddling.neighbour.indexed_places = indexed_places;
    recipes_compile(daemon, recipes.begin, recipes.count);
    for (size_t i = 0; i < recipes.count * COUNT_OF(slots) * rounds; i++) {
        const struct recipe *recipe = &recipes.begin[i % recipes.count];
        enum slot slot = slots[i / recipes.count % COUNT_OF(slots)];
        struct move move = long_move_draw(recipe, &meddling.stage, by_engine(400 * KIB, 100 * KIB, MIB));
        if (move_has(&move, slot) && move.views[slot].length > 0)
            check_meddling(&meddling, &move, slot);
    }
    CHECK(meddling.spoiled > 0, "no job saw the meddling");
}

TEST(a_client_that_rewrites_its_index_mask_or_offsets_spoils_only_its_own_result)
{
    check_meddlers(daemon_shared(), IN_BUFFERS, traceable, by_engine(2, 1, 2));
}

TEST(a_client_that_rewrites_its_groups_sees_none_of_its_neighbours_bytes)
{
    check_meddlers(daemon_shared(), IN_BUFFERS, by_groups, by_engine(4, 2, 12));
}

TEST(a_client_that_rewrites_a_bounced_index_mask_or_offsets_spoils_only_its_own_result)
{
    if (test_engine() == SCAND_ENGINE_CPU)
        test_skip("only the GPU engine has bounce buffers");
    check_meddlers(daemon_start("--pin-limit", "0", NULL), ON_DEVICE, traceable, by_engine(2, 1, 2));
}

/* Neighbouring stretches, of a CPU tile each, go through the same places in opposite directions, so that
 * their threads meet. One place is wanted by all. */
TEST(an_element_that_stays_where_an_index_repeats_is_whole)
{
    enum { WORDS = 32, STRETCH = 1024, PAIR = 2 * STRETCH };
    size_t places = (size_t)STRETCH * (test_is_simulated() ? 4 : 500), count = 2 * places;
    scand_client *client = daemon_connect(daemon_shared());
    int32_t *in = random_ints(client, count * WORDS), *index = random_ints(client, count),
            *out = random_ints(client, places * WORDS);
    for (size_t i = 0; i < count; i++) {
        size_t step = i % PAIR, place = i / PAIR * STRETCH + min_u64(step, PAIR - 1 - step);
        in[i * WORDS] = (int32_t)i;
        index[i] = step % 64 == 0 && step < STRETCH ? 0 : (int32_t)place;
    }
    scand_job job = {.kind = SCAND_COPY,
                     .in = scand_array_at(in, 0),
                     .out = scand_array_at(out, 0),
                     .out_index = scand_array_of(index),
                     .out_length = places,
                     .record_size = WORDS * sizeof *in,
                     .extents = {count},
                     .engine = test_engine()};
    scand_error err;
    REQUIRE_OK(scand_run(client, &job, NULL, &err), err);
    for (size_t place = 0; place < places; place++) {
        size_t from = (size_t)out[place * WORDS];
        REQUIRE(from < count && (size_t)index[from] == place);
        REQUIRE(memcmp(out + place * WORDS, in + from * WORDS, job.record_size) == 0);
    }
}
