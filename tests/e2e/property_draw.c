/* Draws the shape of a trial: all but its data. */
#include <stdlib.h>

#include "common/util.h"
#include "tests/e2e/property.h"
#include "tests/support/test.h"

enum { MARGIN = 256 };

static bool one_in(uint64_t n)
{
    return test_random_below(n) == 0;
}

static uint32_t draw_type(void)
{
    return SCAND_BOOL + (uint32_t)test_random_below(SCAND_C128);
}

struct mix mix_draw(void)
{
    /* Sums have the most paths of their own. */
    enum reference_op op = one_in(4) ? REF_SUM : (enum reference_op)test_random_below(REF_OP_LIMIT);
    for (;;) {
        struct mix mix = {one_in(3) ? SCAND_REDUCE : SCAND_SCAN, {.op = op, .in = draw_type()}};
        mix.job.acc = one_in(3) ? draw_type() : 0;
        mix.job.out = one_in(2) ? draw_type() : 0;
        mix.job.skip_nan = one_in(value_type_is_integer(mix.job.in) ? 16 : 3);
        struct reference_job job = mix.job;
        /* No bound on rounding says whether a result is zero. */
        if (reference_resolve(&job) && !(op == REF_LOGSUMEXP && job.out == SCAND_BOOL))
            return mix;
    }
}

/* Some number of elements that an engine handles as a unit. */
static uint64_t draw_unit(const struct mix *mix)
{
    struct reference_job job = mix->job;
    reference_resolve(&job);
    unsigned out_size = mix->kind == SCAND_SCAN ? value_types[job.out].size : 0;
    uint64_t vector = 16 / max_u64(value_types[job.in].size, out_size);
    uint64_t thread = vector * (1 + 2 * test_random_below(9));
    switch (test_random_below(8)) {
    case 0:
        return one_in(2) ? vector : thread;
    case 1:
        return 32 * thread;
    case 2:
    case 3:
        return (uint64_t)1 << test_random_below(20);
    default:
        return 256 * thread;
    }
}

uint64_t length_draw(const struct mix *mix, uint64_t limit)
{
    if (one_in(10))
        return test_random_below(3);
    if (one_in(6))
        return test_random_below(limit);
    uint64_t unit = draw_unit(mix);
    while (unit > limit)
        unit = draw_unit(mix);
    uint64_t units = 1 + test_random_below(min_u64(limit / unit, one_in(3) ? 1000 : 3));
    return units * unit + test_random_below(3) - 1;
}

static int compare_cuts(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

static void draw_pieces(struct trial *trial)
{
    trial->joint = !one_in(4) ? JOINT_NONE : one_in(2) ? JOINT_CHAINED : JOINT_GATHERED;
    trial->pieces = trial->joint == JOINT_NONE ? 1 : 2 + (unsigned)test_random_below(MAX_PIECES - 1);
    for (unsigned i = 1; i < trial->pieces; i++)
        trial->cuts[i] = one_in(4)   ? trial->cuts[i - 1]
                         : one_in(8) ? trial->count
                                     : test_random_below(trial->count + 1);
    trial->cuts[trial->pieces] = trial->count;
    qsort(trial->cuts, trial->pieces + 1, sizeof *trial->cuts, compare_cuts);
}

static int64_t draw_stride(uint32_t type, bool may_be_zero)
{
    const struct value_type *info = &value_types[type];
    if (!one_in(4))
        return info->size;
    if (may_be_zero && one_in(5))
        return 0;
    int64_t stride = info->size + info->alignment * (int64_t)test_random_below(4);
    return one_in(2) ? stride : -stride;
}

/* Puts `count` elements after what the layout has so far, with a margin on either side. */
static struct view lay_out(struct trial *trial, enum place place, uint64_t count, int64_t stride,
                           unsigned size, unsigned alignment)
{
    uint64_t start =
        (trial->size / MARGIN + 2) * MARGIN + (one_in(2) ? 0 : alignment * test_random_below(33));
    uint64_t span = count ? (count - 1) * (uint64_t)llabs(stride) : 0;
    trial->size = start + span + size + MARGIN;
    return (struct view){place, stride < 0 ? start + span : start, stride};
}

static enum place draw_place(enum place usual)
{
    return one_in(4) ? (enum place)test_random_below(PLACE_LIMIT) : usual;
}

static void draw_layout(struct trial *trial)
{
    const struct value_type *in = &value_types[trial->job.in], *out = &value_types[trial->job.out];
    bool is_scan = trial->mix.kind == SCAND_SCAN, in_place = is_scan && in->size == out->size && one_in(3);
    enum place usual = one_in(2) ? HOST_A : DEVICE;
    /* The exact data is spread thin so as to stay exact; one element repeated would not be. */
    bool may_repeat = !in_place && trial->data != DATA_EXACT_TERMS && trial->data != DATA_EXACT_FACTORS;
    uint32_t stricter = in_place && out->alignment > in->alignment ? trial->job.out : trial->job.in;

    trial->size = 0;
    trial->in = lay_out(trial, draw_place(usual), trial->count, draw_stride(stricter, may_repeat), in->size,
                        value_types[stricter].alignment);
    trial->out = trial->in;
    if (is_scan && !in_place)
        trial->out = lay_out(trial, draw_place(usual), trial->count, draw_stride(trial->job.out, false),
                             out->size, out->alignment);
    trial->totals =
        lay_out(trial, draw_place(usual), trial->pieces, 2 * (int64_t)out->size, out->size, out->alignment);
    trial->carries =
        lay_out(trial, draw_place(usual), trial->pieces, sizeof(scand_carry), sizeof(scand_carry), 8);
}

struct trial trial_draw(const struct mix *mix, uint64_t count, uint64_t room)
{
    struct trial trial = {.mix = *mix, .job = mix->job, .count = count};
    REQUIRE(reference_resolve(&trial.job));
    trial.flags |= mix->kind == SCAND_SCAN && one_in(3) ? SCAND_EXCLUSIVE : 0;
    trial.flags |= one_in(4) ? SCAND_REVERSE : 0;
    trial.has_totals = mix->kind == SCAND_REDUCE || one_in(2);
    if (trial.job.op == REF_ARGMIN || trial.job.op == REF_ARGMAX)
        trial.first_index = one_in(2) ? 0 : ((uint64_t)1 << test_random_below(41)) - test_random_below(2);
    else
        trial.has_init = one_in(3);

    trial_choose_data(&trial);
    draw_pieces(&trial);
    do
        draw_layout(&trial);
    while (trial.size > room);
    return trial;
}
