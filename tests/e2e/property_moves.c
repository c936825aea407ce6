/* Random copies, selects, repeats, gathers and scatters against the reference. $SCAND_TEST_SEED draws others.
 */
#include "tests/e2e/property_moves.h"

#include <string.h>

enum { MAX_RECIPES = 4000 };

struct menu {
    struct recipe recipes[MAX_RECIPES];
    size_t count;
};

/* The chosen recipes, and `drawn` more, compiled. Good until the next call. */
static const struct menu *menu_draw(const struct daemon *daemon, size_t drawn)
{
    static struct menu menu;
    memcpy(menu.recipes, chosen_recipes, chosen_recipe_count * sizeof *chosen_recipes);
    for (menu.count = chosen_recipe_count; drawn > 0 && menu.count < MAX_RECIPES; drawn--)
        menu.recipes[menu.count++] = recipe_draw();
    recipes_compile(daemon, menu.recipes, menu.count);
    return &menu;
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

static void run_moves(const struct menu *menu, const struct stage *stage, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct recipe *recipe = &menu->recipes[i % menu->count];
        run_one(recipe, recipe_draw_length(recipe, draw_size_limit()), stage);
    }
}

/* Each is a recipe further on, and has from `bytes` to an eighth more in its widest array. */
static void run_long_moves(const struct menu *menu, const struct stage *stage, uint64_t bytes, size_t count)
{
    for (size_t i = test_random_below(menu->count); count > 0; i++, count--) {
        const struct recipe *recipe = &menu->recipes[i % menu->count];
        run_one(recipe, bytes / recipe_widest(recipe) + recipe_draw_length(recipe, bytes / 8), stage);
    }
}

TEST(random_moves_match_the_reference)
{
    struct stage stage = stage_create(daemon_shared(), 32 * MIB);
    const struct menu *menu = menu_draw(daemon_shared(), by_engine(MAX_RECIPES, 0, 60));
    run_moves(menu, &stage, by_engine(2500, 400, 1500));
}

/* Past the 32 tiles that a block looks back at in one go, and past a slice. */
TEST(long_random_moves_match_the_reference)
{
    struct stage stage = stage_create(daemon_shared(), 12 * SLICE_BYTES);
    const struct menu *menu = menu_draw(daemon_shared(), 0);
    run_long_moves(menu, &stage, 33 * (52 * KIB), menu->count);
    run_long_moves(menu, &stage, SLICE_BYTES, by_engine(2, 0, 6));
}

TEST(random_moves_match_the_reference_when_nothing_may_be_pinned)
{
    if (test_engine() == SCAND_ENGINE_CPU)
        test_skip("only the GPU engine pins");
    struct daemon *daemon = daemon_start("--pin-limit", "0", NULL);
    struct stage stage = stage_create(daemon, 12 * SLICE_BYTES);
    const struct menu *menu = menu_draw(daemon, 0);
    stage.is_unpinned = true;
    run_moves(menu, &stage, 3 * menu->count);
    stage.places = ON_HOST;
    stage.indexed_places = ON_DEVICE;
    run_moves(menu, &stage, by_engine(0, 150, 300));
    run_long_moves(menu, &stage, SLICE_BYTES, by_engine(0, 4, menu->count));
}

TEST(random_moves_with_arrays_in_ordinary_memory_match_the_reference)
{
    if (test_is_simulated())
        test_skip("its kernels take long to compile, and the copies are the library's work");
    static _Alignas(256) uint8_t ordinary[6 * SLICE_BYTES];
    struct stage stage = stage_create(daemon_shared(), sizeof ordinary);
    const struct menu *menu = menu_draw(daemon_shared(), by_engine(MAX_RECIPES, 0, 0));
    stage.rig.ordinary = ordinary;
    stage.places = stage.indexed_places = IN_BUFFERS | 1 << ORDINARY;
    run_moves(menu, &stage, 300);
    stage.places = stage.indexed_places = 1 << ORDINARY;
    run_moves(menu, &stage, 300);
    run_long_moves(menu, &stage, 2 * MIB, 4);
}
