/* Draws what a trial computes: its types, its shape, its segments and which arrays it has. */
#include <stdlib.h>

#include "common/util.h"
#include "tests/e2e/property.h"

enum { MAX_DRAWN_SEGMENTS = 1 << 19, BLOCK_THREADS = 256, WARP_THREADS = 32 };

static uint32_t draw_type(void)
{
    return SCAND_BOOL + (uint32_t)test_random_below(SCAND_C128);
}

uint64_t draw_scale(uint64_t limit)
{
    limit = max_u64(limit, 1);
    return 1 + test_random_below(limit >> test_random_below(64 - (uint64_t)__builtin_clzll(limit)));
}

static uint64_t beside(uint64_t edge)
{
    return edge + test_random_below(3) - 1;
}

/* ---- Mixes ---- */

static unsigned draw_form(unsigned forms)
{
    for (;;) {
        unsigned form = forms & 1U << test_random_below(FORM_COUNT);
        if (form)
            return form;
    }
}

struct mix mix_draw(unsigned forms)
{
    /* Sums have the most paths of their own. */
    enum reference_op op = one_in(4) ? REF_SUM : (enum reference_op)test_random_below(REF_OP_LIMIT);
    for (;;) {
        struct mix mix = {.forms = draw_form(forms), .job.op = op};
        mix.mark_size = mix.forms & WITH_GROUPS ? 1U << test_random_below(4) : value_types[draw_type()].size;
        mix.job.in = draw_type();
        if (mix.forms & (GROUP_SIZES | GROUP_JOB))
            mix.job = (struct reference_job){REF_COUNT, .in = SCAND_U8};
        mix.job.acc = one_in(3) ? draw_type() : 0;
        mix.job.out = one_in(2) ? draw_type() : 0;
        mix.job.skip_nan = one_in(value_type_is_integer(mix.job.in) ? 16 : 3);
        struct reference_job job = mix.job;
        /* No bound on rounding says whether a result is zero. */
        if (reference_resolve(&job) && !(job.op == REF_LOGSUMEXP && job.out == SCAND_BOOL))
            return mix;
    }
}

static bool finds_positions(enum reference_op op)
{
    return op == REF_ARGMIN || op == REF_ARGMAX;
}

void mix_draw_inits(struct mix *mix)
{
    struct reference_job job = mix->job;
    reference_resolve(&job);
    uint32_t type = one_in(2) ? job.out : draw_type();
    if (reference_takes_init(job.op) && mix->forms != GROUP_JOB)
        mix->inits_type = value_converts(type, job.acc) ? type : job.acc;
}

unsigned mix_widest(const struct mix *mix)
{
    struct reference_job job = mix->job;
    reference_resolve(&job);
    uint64_t out_size = mix->forms == LINE_REDUCE ? 0 : value_types[job.out].size;
    uint64_t mark_size = mix->forms & (BY_MARKS | WITH_GROUPS) ? mix->mark_size : 0;
    return (unsigned)max_u64(value_types[job.in].size, max_u64(out_size, mark_size));
}

/* ---- Shapes ---- */

/* Some number of elements that an engine handles as a unit, of at most `limit`. */
static uint64_t draw_unit(const struct mix *mix, uint64_t limit)
{
    for (;;) {
        uint64_t vector = 16 / max_u64(1, mix_widest(mix)), thread = vector * (1 + 2 * test_random_below(7));
        const uint64_t units[] = {vector,
                                  thread,
                                  WARP_THREADS * thread,
                                  BLOCK_THREADS * vector,
                                  BLOCK_THREADS * thread,
                                  BLOCK_THREADS * thread,
                                  mix->forms & WITH_GROUPS ? CHUNK_LENGTH
                                                           : (uint64_t)1 << test_random_below(20),
                                  (uint64_t)1 << test_random_below(10)};
        uint64_t unit = units[test_random_below(COUNT_OF(units))];
        if (unit <= max_u64(limit, 1))
            return unit;
    }
}

uint64_t length_draw(const struct mix *mix, uint64_t limit)
{
    if (one_in(mix->forms & (LINE_SCAN | LINE_REDUCE) ? 10 : 30))
        return test_random_below(3);
    if (one_in(mix->forms & (LINE_SCAN | LINE_REDUCE) ? 6 : 2))
        return test_random_below(limit);
    uint64_t unit = draw_unit(mix, limit);
    return beside(unit * (1 + test_random_below(min_u64(limit / unit, one_in(3) ? 1000 : 3))));
}

static uint64_t draw_extent(uint64_t limit)
{
    uint64_t extent = draw_scale(limit);
    if (one_in(3))
        extent = beside((uint64_t)1 << (63 - __builtin_clzll(extent)));
    return max_u64(1, extent);
}

static void set_shape(struct trial *trial, unsigned rank, unsigned axis, const uint64_t *extents)
{
    trial->rank = rank;
    trial->axis = axis;
    trial->length = extents[axis];
    trial->lines = 1;
    for (unsigned i = 0; i < rank; i++) {
        trial->extents[i] = extents[i];
        trial->lines *= i == axis ? 1 : extents[i];
    }
}

/* Shares `count` out among the dimensions. One takes all that the others leave, which is often most. */
static void draw_shape(struct trial *trial, unsigned rank, uint64_t count, uint64_t longest)
{
    uint64_t extents[SCAND_MAX_RANK] = {0};
    unsigned axis = (unsigned)test_random_below(rank), last = (unsigned)test_random_below(rank);
    bool is_even = rank > 3 && !one_in(4);
    for (unsigned i = 1; i < rank; i++) {
        uint64_t *extent = &extents[(last + i) % rank];
        *extent = draw_extent(is_even ? min_u64(count, 6) : count);
        count = divide_up(count, *extent);
    }
    extents[last] = count;
    if (rank > 1 && one_in(30))
        extents[test_random_below(rank)] = 0;
    extents[axis] = min_u64(extents[axis], longest);
    set_shape(trial, rank, axis, extents);
}

static unsigned draw_rank(const struct mix *mix)
{
    if (!mix->shares_cut && mix->forms != ALONG_AXIS &&
        !(mix->forms == BY_MARKS && !mix->inits_type && one_in(3)))
        return 1;
    return 2 + (unsigned)test_random_below(one_in(2) ? 2 : SCAND_MAX_RANK - 1);
}

/* ---- Segments ---- */

/* How the lengths of segments vary. */
struct spread {
    enum { SPREAD_UNIFORM, SPREAD_SKEWED, SPREAD_TO_EDGES, SPREAD_LIMIT } law;
    uint64_t scale;
};

static struct spread spread_draw(const struct trial *trial, uint64_t count)
{
    struct spread spread = {.law = test_random_below(SPREAD_LIMIT)};
    if (spread.law == SPREAD_TO_EDGES)
        spread.scale = draw_unit(&trial->mix, count);
    else
        spread.scale = one_in(4) ? 1 + test_random_below(4) : draw_scale(2 * count);
    return spread;
}

/* At or after `bound`. */
static uint64_t draw_next_bound(struct spread spread, uint64_t bound)
{
    if (spread.law == SPREAD_UNIFORM)
        return bound + test_random_below(spread.scale + 1);
    if (spread.law == SPREAD_SKEWED)
        return bound + draw_scale(one_in(8) ? spread.scale : min_u64(spread.scale, 4));
    uint64_t edge = (bound / spread.scale + (one_in(4) ? draw_scale(8) : 1)) * spread.scale;
    return beside(edge);
}

/* Edges are counted from the first element scanned. */
static void mirror_bounds(struct trial *trial, uint64_t count)
{
    for (uint64_t i = 0, j = trial->segments; i <= trial->segments / 2; i++, j--) {
        uint64_t first = trial->bounds[i], last = trial->bounds[j];
        trial->bounds[i] = count - last;
        trial->bounds[j] = count - first;
    }
}

static void draw_bounds(struct trial *trial)
{
    static uint64_t bounds[MAX_SEGMENTS + 1];
    const uint64_t count = trial_bounded_lines(trial) * trial->length;
    const bool has_empties = trial->cut == CUT_OFFSETS && !one_in(3);
    uint64_t segments = 0,
             empties_left = has_empties ? draw_scale(count + 30000 / trial_spanned_lines(trial)) : 0;
    uint64_t next_change = 0;
    struct spread spread = {0};

    for (uint64_t bound = bounds[0] = 0;; bounds[++segments] = bound) {
        if (empties_left && one_in(bound == 0 || bound == count ? 3 : 1 + segments / 4)) {
            uint64_t empties = draw_scale(empties_left);
            empties_left -= empties;
            while (empties-- > 0 && segments < MAX_DRAWN_SEGMENTS)
                bounds[++segments] = bound;
        }
        if (bound == count)
            break;
        if (bound >= next_change) {
            spread = spread_draw(trial, count);
            next_change = one_in(2) ? count : bound + test_random_below(count);
        }
        bound = max_u64(draw_next_bound(spread, bound), bound + !has_empties);
        bound = segments < MAX_DRAWN_SEGMENTS ? min_u64(bound, count) : count;
    }
    trial->bounds = bounds;
    trial->segments = segments;
    if (trial->flags & SCAND_REVERSE)
        mirror_bounds(trial, count);
}

static void draw_segments(struct trial *trial, unsigned form)
{
    if (form == BY_LENGTH) {
        trial->cut = CUT_LENGTH;
        trial->segment_length = one_in(30)  ? UINT64_MAX >> test_random_below(40)
                                : one_in(2) ? draw_scale(trial->length)
                                            : max_u64(1, beside(draw_unit(&trial->mix, trial->length)));
        trial->segments = divide_up(trial->length, trial->segment_length);
    } else if (form == BY_OFFSETS || form == BY_MARKS) {
        trial->cut = form == BY_OFFSETS ? CUT_OFFSETS : one_in(2) ? CUT_HEADS : CUT_KEYS;
        draw_bounds(trial);
    } else if (form & WITH_GROUPS) {
        trial->cut = CUT_GROUPS;
    }
}

/* ---- Pieces ---- */

static int compare_seams(const void *a, const void *b)
{
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

static void draw_pieces(struct trial *trial)
{
    trial->joint = one_in(2) ? JOINT_CHAINED : JOINT_GATHERED;
    trial->pieces = 2 + (unsigned)test_random_below(MAX_PIECES - 1);
    for (unsigned i = 1; i < trial->pieces; i++)
        trial->seams[i] = one_in(4)   ? trial->seams[i - 1]
                          : one_in(8) ? trial->length
                                      : test_random_below(trial->length + 1);
    trial->seams[trial->pieces] = trial->length;
    qsort(trial->seams, trial->pieces + 1, sizeof *trial->seams, compare_seams);
}

/* ---- Arrays ---- */

static struct view view_of(uint32_t type)
{
    return (struct view){
        .type = type, .size = value_types[type].size, .alignment = value_types[type].alignment};
}

static uint32_t draw_index_type(void)
{
    static const uint32_t types[] = {SCAND_I32, SCAND_U32, SCAND_I64, SCAND_U64};
    return types[test_random_below(COUNT_OF(types))];
}

static uint32_t draw_mark_type(const struct trial *trial)
{
    if (trial->cut == CUT_OFFSETS)
        return draw_index_type();
    if (trial->cut == CUT_GROUPS && test_is_simulated()) /* each type has kernels of its own */
        return (uint32_t[]){
            [1] = SCAND_U8, [2] = SCAND_I16, [4] = SCAND_I32, [8] = SCAND_U64}[trial->mix.mark_size];
    for (;;) {
        uint32_t type = draw_type();
        if (value_types[type].size == trial->mix.mark_size &&
            (trial->cut != CUT_GROUPS || value_type_is_integer(type)))
            return type;
    }
}

static void fit_views(struct trial *trial)
{
    struct view *views = trial->views;
    views[IN].length = views[OUT].length = trial->length;
    views[MARKS].length = trial->cut == CUT_OFFSETS ? trial->segments + 1 : trial->length;
    views[INITS].length = views[RUN_KEYS].length = trial->cut == UNCUT ? trial->pieces : trial->segments;
    views[TOTALS].length = views[INITS].length + (trial->kind == SCAND_GROUP);
    views[CARRIES].length = trial->pieces;
}

static void draw_outputs(struct trial *trial, bool may_have_totals)
{
    struct view *views = trial->views;
    if (trial->kind == SCAND_GROUP) {
        uint64_t outputs = 1 + test_random_below(3);
        views[OUT] = view_of(outputs & 1 ? draw_index_type() : 0);
        views[TOTALS] = view_of(!(outputs & 2) ? 0 : test_is_simulated() ? SCAND_I32 : draw_index_type());
        return;
    }
    if (trial->kind == SCAND_SCAN)
        views[OUT] = view_of(trial->job.out);
    if (trial->kind == SCAND_REDUCE || (may_have_totals && !one_in(3)))
        views[TOTALS] = view_of(trial->job.out);
}

static void draw_marks(struct trial *trial)
{
    struct view *marks = &trial->views[MARKS];
    *marks = view_of(draw_mark_type(trial));
    if (trial->cut == CUT_KEYS && trial_has(trial, TOTALS) && !one_in(3))
        trial->views[RUN_KEYS] = *marks;
    trial->views[RUN_KEYS].is_flat = true;
    marks->is_flat = !trial_has_runs(trial);
    marks->is_shared = trial_has_runs(trial) && trial->mix.shares_cut;
}

static void draw_views(struct trial *trial, bool may_have_totals)
{
    struct view *views = trial->views;
    if (!(trial->mix.forms & (GROUP_SIZES | GROUP_JOB)))
        views[IN] = view_of(trial->job.in);
    views[INITS] = view_of(trial->mix.inits_type);
    draw_outputs(trial, may_have_totals);
    if (trial->cut >= CUT_OFFSETS)
        draw_marks(trial);
    if (trial->joint != JOINT_NONE)
        views[CARRIES] = (struct view){.size = sizeof(scand_carry), .alignment = 8};
    fit_views(trial);

    if (trial->cut == CUT_GROUPS)
        trial_regroup(trial, groups_draw(trial), (enum key_law)test_random_below(KEY_LAW_LIMIT));
    if (trial_has_runs(trial) && one_in(2)) {
        uint64_t runs = trial->segments;
        views[TOTALS].length = views[RUN_KEYS].length = views[INITS].length =
            runs && one_in(3) ? runs - draw_scale(runs)
                              : runs + draw_scale(1000 / trial_spanned_lines(trial));
    }
    enum place usual = one_in(2) ? HOST_A : DEVICE;
    for (enum role role = 0; role < ROLE_LIMIT; role++)
        views[role].place = one_in(4) ? (enum place)test_random_below(ORDINARY) : usual;
}

/* ---- The whole ---- */

static uint32_t draw_kind(unsigned form, bool may_have_totals)
{
    if (form == GROUP_JOB)
        return SCAND_GROUP;
    if (form & (LINE_REDUCE | GROUP_SIZES))
        return SCAND_REDUCE;
    return form != LINE_SCAN && may_have_totals && one_in(form == BY_GROUPS ? 2 : 3) ? SCAND_REDUCE
                                                                                     : SCAND_SCAN;
}

struct trial trial_draw(const struct mix *mix, uint64_t count)
{
    struct trial trial = {.mix = *mix, .job = mix->job, .pieces = 1};
    REQUIRE(reference_resolve(&trial.job));
    const unsigned form = trial.mix.forms = draw_form(mix->forms);
    const bool may_be_joined = form & (LINE_SCAN | LINE_REDUCE) && !mix->inits_type;

    uint64_t longest = trial_choose_data(&trial);
    draw_shape(&trial, draw_rank(&trial.mix), count, longest);
    bool may_have_totals = form != BY_MARKS || trial.rank == 1 || mix->shares_cut;
    trial.kind = draw_kind(form, may_have_totals);
    trial.flags |= trial.kind == SCAND_SCAN && one_in(3) ? SCAND_EXCLUSIVE : 0;
    bool reverses = mix->direction == EITHER_WAY ? one_in(3) : mix->direction == BACKWARDS;
    trial.flags |= reverses && form != GROUP_JOB ? SCAND_REVERSE : 0;
    trial.has_init = reference_takes_init(trial.job.op) && form != GROUP_JOB && !mix->inits_type && one_in(3);
    if (may_be_joined && finds_positions(trial.job.op) && one_in(2))
        trial.first_index = ((uint64_t)1 << test_random_below(41)) - test_random_below(2);
    if (may_be_joined && one_in(4))
        draw_pieces(&trial);
    draw_segments(&trial, form);
    draw_views(&trial, may_have_totals);
    return trial;
}

void trial_reshape(struct trial *trial, unsigned rank, unsigned axis, const uint64_t *extents)
{
    set_shape(trial, rank, axis, extents);
    fit_views(trial);
}

void trial_recut(struct trial *trial, uint64_t segments)
{
    trial->segments = segments;
    fit_views(trial);
}
