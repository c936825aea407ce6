/* Random jobs whose lines share one cut, and jobs with an init for each line or segment, against the
 * reference. Whether lines lie side by side or one after another follows from the strides that are drawn. */
#include "common/util.h"
#include "tests/e2e/property.h"

#define SHARED .shares_cut = true

static struct menu *menu_draw(const struct mix *mixes, size_t count, unsigned forms, size_t drawn,
                              bool has_inits)
{
    struct menu *menu = menu_of(mixes, count);
    while (drawn-- > 0 && menu->count < MAX_MIXES) {
        struct mix *mix = &menu->mixes[menu->count++];
        *mix = mix_draw(forms);
        mix->shares_cut = mix->forms & (WITH_CUTS | BY_GROUPS | GROUP_SIZES) && (!has_inits || one_in(2));
        if (has_inits)
            mix_draw_inits(mix);
    }
    return menu;
}

static const struct mix cut_mixes[] = {
    {WITH_CUTS, {REF_SUM, .in = SCAND_I64}, .mark_size = 8, SHARED},
    {BY_OFFSETS, {REF_SUM, .in = SCAND_F32}, SHARED},
    {BY_MARKS, {REF_ARGMAX, .in = SCAND_F32}, .mark_size = 1, SHARED},
};

TEST(random_cut_lines_match_the_reference)
{
    menu_run(menu_draw(cut_mixes, COUNT_OF(cut_mixes), WITH_CUTS, by_engine(350, 0, 12), false),
             daemon_shared(), by_engine(350, 100, 600));
}

TEST(random_cut_lines_match_the_reference_by_groups)
{
    static const struct mix mixes[] = {
        {BY_GROUPS, {REF_SUM, .in = SCAND_I64}, .mark_size = 4, SHARED},
        {BY_GROUPS, {REF_ARGMAX, .in = SCAND_F32}, .mark_size = 4, SHARED},
    };
    menu_run(menu_draw(mixes, COUNT_OF(mixes), BY_GROUPS | GROUP_SIZES, by_engine(100, 0, 8), false),
             daemon_shared(), by_engine(100, 40, 300));
}

TEST(random_cut_lines_match_the_reference_when_nothing_may_be_pinned)
{
    if (test_engine() == SCAND_ENGINE_CPU)
        test_skip("only the GPU engine pins");
    menu_run(menu_of(cut_mixes, COUNT_OF(cut_mixes)), daemon_start("--pin-limit", "0", NULL),
             by_engine(0, 40, 300));
}

/* Past a tile group of columns, several threads of the CPU, and on a GPU a slice. */
TEST(random_cut_lines_may_be_long)
{
    test_skip_if_thinned();
    const struct menu *menu = menu_of(cut_mixes, COUNT_OF(cut_mixes));
    struct rig rig = rig_create(daemon_shared(), 16 * SLICE_BYTES);
    menu_compile(menu, daemon_shared());
    for (size_t i = test_random_below(menu->count), left = by_engine(2, 2, 20); left > 0; i++, left--) {
        const struct mix *mix = &menu->mixes[i % menu->count];
        uint64_t bytes = by_engine(2 * MIB, MIB, SLICE_BYTES) + test_random_below(MIB);
        struct trial trial = trial_draw(mix, bytes / mix_widest(mix));
        trial_run(&trial, &rig);
    }
}

/* The GPU gives each of so many to one thread, as if they lay side by side. */
TEST(very_many_short_lines_in_device_memory_match_the_reference)
{
    const struct menu *menu = menu_of(cut_mixes, COUNT_OF(cut_mixes));
    struct rig rig = rig_create(daemon_shared(), 32 * MIB);
    for (size_t left = by_engine(1, 1, 10) * menu->count; left > 0;) {
        struct trial trial = trial_draw(&menu->mixes[left % menu->count], 16);
        if (trial.length < 2 || trial.length > (trial.kind == SCAND_SCAN ? 7 : 3))
            continue;
        trial_reshape(&trial, 2, 1, (uint64_t[]){(1 << 16) + test_random_below(1000), trial.length});
        if (trial.segments > 8) /* so many lines' totals might not fit */
            continue;
        trial.is_plain = true;
        trial_put_in(&trial, DEVICE, DEVICE, DEVICE);
        trial_run(&trial, &rig);
        left--;
    }
}

TEST(random_inits_start_each_line_and_segment)
{
    static const struct mix mixes[] = {
        {LINE_SCAN | ALONG_AXIS | BY_MARKS | BY_GROUPS,
         {REF_SUM, .in = SCAND_I64},
         .mark_size = 4,
         .inits_type = SCAND_I64},
        {BY_OFFSETS, {REF_SUM, .in = SCAND_F32}, SHARED, .inits_type = SCAND_F32},
    };
    menu_run(
        menu_draw(mixes, COUNT_OF(mixes), EVERY_FORM | BY_GROUPS | GROUP_SIZES, by_engine(350, 0, 12), true),
        daemon_shared(), by_engine(350, 80, 600));
}
