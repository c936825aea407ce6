/* Runs trials of many mixes. */
#include "common/util.h"
#include "tests/e2e/property.h"

enum { CONNECTIONS = 12 };

struct menu *menu_of(const struct mix *mixes, size_t count)
{
    static struct menu menu;
    menu.count = 0;
    for (const struct mix *mix = mixes; mix < mixes + count; mix++) {
        for (unsigned form = 1; form <= mix->forms; form *= 2) {
            menu.mixes[menu.count] = *mix;
            menu.mixes[menu.count].forms = form;
            menu.count += !!(mix->forms & form);
        }
    }
    return &menu;
}

void menu_thin(struct menu *menu)
{
    for (size_t kept = thinned(menu->count); menu->count > kept; menu->count--)
        menu->mixes[test_random_below(menu->count)] = menu->mixes[menu->count - 1];
}

static bool has_many_kernels(const struct mix *mix)
{
    return mix->forms & (ALONG_AXIS | WITH_GROUPS) || mix->shares_cut;
}

/* These jobs have no data, so some of them fail. */
void menu_compile(const struct menu *menu, const struct daemon *daemon)
{
    enum { COUNT = 500, MANY_TRIES = 8 };
    if (test_engine() == SCAND_ENGINE_CPU)
        return;
    struct rig rigs[CONNECTIONS];
    for (size_t i = 0; i < CONNECTIONS; i++)
        rigs[i] = rig_create(daemon, 4 * MIB);
    scand_result result;
    for (size_t i = 0; i < menu->count; i++) {
        const struct rig *rig = &rigs[i % CONNECTIONS];
        for (int tries = has_many_kernels(&menu->mixes[i]) ? MANY_TRIES : 1; tries > 0; tries--) {
            struct trial trial = trial_draw(&menu->mixes[i], COUNT);
            trial_set_up(&trial, rig);
            scand_job job = trial_job(&trial, rig);
            while (scand_submit(rig->client, &job, 1, NULL) == 0)
                scand_reap(rig->client, &result, 1, -1, NULL);
        }
    }
    for (size_t i = 0; i < CONNECTIONS; i++)
        while (scand_reap(rigs[i].client, &result, 1, -1, NULL) == 1)
            CHECK(result.error.code == 0 || result.error.code == SCAND_ERR_INVALID, "%s",
                  result.error.message);
}

/* Most trials are short, so that there can be many. In bytes of the widest array. */
static uint64_t draw_size_limit(void)
{
    if (one_in(16))
        return by_engine(MIB, 512 * KIB, 4 * MIB);
    return by_engine(16 * KIB, 128 * KIB, 160 * KIB);
}

void menu_run(struct menu *menu, const struct daemon *daemon, size_t trials)
{
    menu_thin(menu);
    menu_compile(menu, daemon);
    struct rig rig = rig_create(daemon, 32 * MIB);
    trials = thinned(trials);
    for (size_t i = 0; trials > 0; i++) {
        const struct mix *mix = &menu->mixes[i % menu->count];
        /* There is less to vary in a single line. */
        if (i >= menu->count && mix->forms & (LINE_SCAN | LINE_REDUCE) && !one_in(3))
            continue;
        struct trial trial = trial_draw(mix, length_draw(mix, draw_size_limit() / mix_widest(mix)));
        trial_run(&trial, &rig);
        trials--;
    }
}
