/* Random copies, selects, repeats, gathers and scatters against the reference. $SCAND_TEST_SEED draws others.
 */
#include "tests/e2e/property_moves.h"

#include <string.h>

enum { MAX_RECIPES = 4000 };

struct cookbook {
    struct recipe recipes[MAX_RECIPES];
    size_t count;
};

/* Those recipes and `drawn` more, which with `forms` are folds by steps; compiled. Good until the next call.
 */
static const struct cookbook *cookbook_of(const struct daemon *daemon, const struct recipe *recipes,
                                          size_t count, size_t drawn, unsigned forms)
{
    static struct cookbook book;
    memcpy(book.recipes, recipes, count * sizeof *recipes);
    drawn = thinned(drawn);
    for (book.count = count; drawn > 0 && book.count < MAX_RECIPES; drawn--)
        book.recipes[book.count++] = forms ? recipe_draw_by_steps(forms) : recipe_draw();
    recipes_compile(daemon, book.recipes, book.count);
    return &book;
}

static const struct cookbook *cookbook_draw(const struct daemon *daemon, size_t drawn)
{
    return cookbook_of(daemon, chosen_recipes, chosen_recipe_count, drawn, 0);
}

static void run_one(const struct recipe *recipe, uint64_t count, const struct stage *stage)
{
    struct move move = move_draw(recipe, count, stage);
    move.may_be_faulty = true;
    move_run(&move, stage);
}

/* Most moves are short, so that there can be many. In bytes of the widest array. */
static uint64_t draw_size_limit(void)
{
    if (one_in(16))
        return by_engine(512 * KIB, 256 * KIB, 2 * MIB);
    return by_engine(8 * KIB, 64 * KIB, 160 * KIB);
}

static void run_moves(const struct cookbook *book, const struct stage *stage, size_t count)
{
    for (size_t i = 0; i < thinned(count); i++) {
        const struct recipe *recipe = &book->recipes[i % book->count];
        run_one(recipe, recipe_draw_length(recipe, draw_size_limit()), stage);
    }
}

/* Each is a recipe further on, and has from `bytes` to an eighth more in its widest array. */
static void run_long_moves(const struct cookbook *book, const struct stage *stage, uint64_t bytes,
                           size_t count)
{
    for (size_t i = test_random_below(book->count); count > 0; i++, count--) {
        const struct recipe *recipe = &book->recipes[i % book->count];
        run_one(recipe, bytes / recipe_widest(recipe) + recipe_draw_length(recipe, bytes / 8), stage);
    }
}

TEST(random_moves_match_the_reference)
{
    struct stage stage = stage_create(daemon_shared(), 32 * MIB);
    const struct cookbook *book = cookbook_draw(daemon_shared(), by_engine(MAX_RECIPES, 0, 60));
    run_moves(book, &stage, by_engine(2500, 400, 1500));
}

TEST(random_groups_take_indices_fields_and_users_operators)
{
    test_skip_if_thinned();
    static const struct recipe recipes[] = {
        {SCAND_SCAN, BY_GROUPS, {REF_OR, .in = SCAND_U64, .out = SCAND_U64}, .mark_size = 4, BOTH_INDEXED},
        {SCAND_SCAN, BY_GROUPS, PADDED, .mark_size = 4, .in = SPLIT, .has_inits = true},
        {SCAND_SCAN, BY_GROUPS, NARROW, .mark_size = 4, .ignores_index = true},
    };
    struct stage stage = stage_create(daemon_shared(), 32 * MIB);
    run_moves(cookbook_of(daemon_shared(), recipes, COUNT_OF(recipes), by_engine(200, 0, 6), BY_GROUPS),
              &stage, by_engine(200, 30, 300));
}

TEST(random_cut_lines_take_indices_fields_and_users_operators)
{
    test_skip_if_thinned();
    static const struct recipe recipes[] = {
        {SCAND_SCAN, BY_OFFSETS, NARROW, .in = INDEXED, .out = SPLIT, .has_inits = true, .shares_cut = true},
    };
    struct stage stage = stage_create(daemon_shared(), 32 * MIB);
    run_moves(cookbook_of(daemon_shared(), recipes, COUNT_OF(recipes), by_engine(250, 0, 8), WITH_CUTS),
              &stage, by_engine(250, 20, 300));
}

TEST(random_groups_and_cut_lines_may_lie_in_ordinary_memory)
{
    if (test_engine() != SCAND_ENGINE_CPU)
        test_skip("the engine has no part in it");
    static _Alignas(256) uint8_t ordinary[32 * MIB];
    struct stage stage = stage_create(daemon_shared(), sizeof ordinary);
    stage.rig.ordinary = ordinary;
    stage.places = stage.indexed_places = 1 << HOST_A | 1 << ORDINARY;
    run_moves(cookbook_of(daemon_shared(), chosen_recipes, 0, 150, WITH_CUTS | BY_GROUPS), &stage, 150);
}

/* Past the 32 tiles that a block looks back at in one go, and past a slice. */
TEST(long_random_moves_match_the_reference)
{
    struct stage stage = stage_create(daemon_shared(), 12 * SLICE_BYTES);
    const struct cookbook *book = cookbook_draw(daemon_shared(), 0);
    run_long_moves(book, &stage, 33 * (52 * KIB), book->count);
    run_long_moves(book, &stage, SLICE_BYTES, by_engine(2, 0, 6));
}

TEST(random_moves_match_the_reference_when_nothing_may_be_pinned)
{
    if (test_engine() == SCAND_ENGINE_CPU)
        test_skip("only the GPU engine pins");
    struct daemon *daemon = daemon_start("--pin-limit", "0", NULL);
    struct stage stage = stage_create(daemon, 12 * SLICE_BYTES);
    const struct cookbook *book = cookbook_draw(daemon, 0);
    stage.is_unpinned = true;
    run_moves(book, &stage, 3 * book->count);
    stage.places = ON_HOST;
    stage.indexed_places = ON_DEVICE;
    run_moves(book, &stage, by_engine(0, 150, 300));
    run_long_moves(book, &stage, SLICE_BYTES, by_engine(0, 4, book->count));
}

TEST(random_moves_with_arrays_in_ordinary_memory_match_the_reference)
{
    if (test_is_simulated())
        test_skip("its kernels take long to compile, and the copies are the library's work");
    static _Alignas(256) uint8_t ordinary[6 * SLICE_BYTES];
    struct stage stage = stage_create(daemon_shared(), sizeof ordinary);
    const struct cookbook *book = cookbook_draw(daemon_shared(), by_engine(MAX_RECIPES, 0, 0));
    stage.rig.ordinary = ordinary;
    stage.places = stage.indexed_places = IN_BUFFERS | 1 << ORDINARY;
    run_moves(book, &stage, 300);
    stage.places = stage.indexed_places = 1 << ORDINARY;
    run_moves(book, &stage, 300);
    run_long_moves(book, &stage, 2 * MIB, 4);
}
