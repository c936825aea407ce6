#include "daemon/engine/cpu/flagged.h"

#include <string.h>

/* ---- Choosing a loop ---- */

/* By measurement. A sum's own loops give each segment its own vectors, and do better once those are well
 * filled, or for a reduce once they have few lanes to waste. Four lanes do better than scalar code only while
 * that mispredicts. */
static size_t mean_length_for(const struct pipeline *pipeline, size_t lanes)
{
    if (pipeline->loops == &pipeline->monoid->loops)
        return lanes > 4 ? LONG_SEGMENT : 16;
    if (pipeline->out.data)
        return lanes * lanes / 4;
    return lanes > 8 ? 4 : 0;
}

static struct flagged_choice choice_of(const struct pipeline *pipeline, const struct flagged_loop *loop,
                                       uint64_t flip)
{
    const struct segments *segments = &pipeline->step->segments;
    bool reduces_equal =
        !pipeline->out.data && segments->cut == CUT_BY_PERIOD && segments->period <= loop->lanes / 2;
    return (struct flagged_choice){reduces_equal ? LONG_SEGMENT : mean_length_for(pipeline, loop->lanes),
                                   loop, flip, reduces_equal};
}

/* The loops know only unsigned integers, `max` and `or`. Flipping bits makes the others of those. */
struct flagged_choice flagged_choose(const struct pipeline *pipeline, const struct flagged_loop *loops)
{
    static const uint32_t unsigned_types[] = {
        [1] = SCAND_U8, [2] = SCAND_U16, [4] = SCAND_U32, [8] = SCAND_U64};
    uint32_t acc = pipeline->step->types.acc;
    enum fold fold = pipeline->step->op->fold;
    const struct type_info *info = type_info(acc);
    if (info->class > TYPE_FLOAT || (acc == SCAND_BOOL && fold == FOLD_sum))
        return (struct flagged_choice){0};

    bool is_float = info->class == TYPE_FLOAT;
    uint64_t sign = 1ULL << (8 * info->size - 1), flip = 0;
    if (fold == FOLD_min || fold == FOLD_bit_and) {
        flip = is_float ? sign : 2 * sign - 1;
        fold = fold == FOLD_min ? FOLD_max : FOLD_bit_or;
    }
    if (fold == FOLD_max && info->class == TYPE_SIGNED)
        flip ^= sign;

    uint32_t type = is_float ? acc : unsigned_types[info->size];
    uint32_t in = pipeline->loops_in == acc ? type : pipeline->loops_in,
             out = pipeline->loops_out == acc ? type : pipeline->loops_out;
    for (; loops->scan; loops++)
        if (loops->fold == fold && loops->types.in == in && loops->types.acc == type &&
            loops->types.out == out)
            return choice_of(pipeline, loops, flip);
    return (struct flagged_choice){0};
}

/* ---- Scanning ---- */

static void flag_heads(const struct pipeline *pipeline, const struct tile *tile,
                       const struct segment_list *list)
{
    bool has_offsets = pipeline->step->segments.cut == CUT_BY_OFFSETS;
    if (tile->is_abridged && !has_offsets)
        return; /* cuts_find has */
    u8 *heads = memset(tile->scratch->heads, 0, tile->count);
    if (has_offsets) {
        offsets_flag_heads(pipeline, tile, list->upcoming_marks);
        return;
    }
    const uint32_t *bounds = list->bounds;
#pragma GCC unroll 8
    for (size_t j = 0, count = list->count; j < count; j++)
        heads[bounds[j]] = 1;
}

/* Elements that begin `skew` into a group and do not fill it go by way of a copy. */
static void scan_part(const struct pipeline *pipeline, struct flagged_groups *groups, size_t skew)
{
    uint64_t in[FLAGGED_GROUP] = {0}, out[FLAGGED_GROUP];
    u8 heads[FLAGGED_GROUP] = {0};
    struct flagged_groups part = *groups;
    memcpy((u8 *)in + skew * pipeline->value_size, groups->in, groups->count * pipeline->value_size);
    memcpy(heads + skew, groups->heads, groups->count);
    part.in = in;
    part.out = out;
    part.heads = heads;
    part.count = FLAGGED_GROUP;
    part.bypasses_cache = false;
    pipeline->flagged.loop->scan(&part);
    memcpy(groups->out, (u8 *)out + skew * pipeline->result_size, groups->count * pipeline->result_size);
    groups->latest = part.latest;
}

/* Groups count from the job's first element, so that they are aligned if the output is. */
static void scan(const struct pipeline *pipeline, const struct tile *tile, const struct segment_list *list)
{
    scand_carry identity;
    pipeline->monoid->identity(context_of(pipeline, tile->scratch), identity.accumulator);
    struct flagged_groups groups = {.flip = pipeline->flagged.flip,
                                    .has_init = list->init->has_value,
                                    .exclusive = list->exclusive,
                                    .bypasses_cache = list->bypasses_cache,
                                    .mark_size =
                                        tile->marks && list->upcoming_marks ? pipeline->marks.size : 0};
    memcpy(&groups.empty, (groups.has_init ? list->init : &identity)->accumulator, pipeline->monoid->size);

    for (size_t i = list->bounds[0], end = list->bounds[list->count]; i < end; i += groups.count) {
        size_t skew = (tile->first + i) % FLAGGED_GROUP, whole = skew ? 0 : (end - i) / FLAGGED_GROUP;
        groups.in = value_at(pipeline, list->in, i);
        groups.out = result_at(pipeline, list->out, i);
        groups.heads = tile->scratch->heads + i;
        groups.upcoming = value_at(pipeline, list->upcoming, i);
        groups.upcoming_marks = groups.mark_size ? list->upcoming_marks + i * groups.mark_size : NULL;
        groups.count = whole ? whole * FLAGGED_GROUP : min_u64(FLAGGED_GROUP - skew, end - i);
        if (whole)
            pipeline->flagged.loop->scan(&groups);
        else
            scan_part(pipeline, &groups, skew);
    }
}

/* ---- Totals ---- */

static void write_totals(const struct pipeline *pipeline, const struct tile *tile,
                         const struct segment_list *list)
{
    struct segment_list inclusive = *list;
    inclusive.out = tile->scratch->prefixes;
    inclusive.exclusive = inclusive.bypasses_cache = false;
    scan(pipeline, tile, &inclusive);
    scand_carry empty;
    pipeline_put_result(pipeline, tile->scratch, list->init, empty.accumulator);
    copy_totals(result_at(pipeline, inclusive.out, list->bounds[0]), list->bounds, empty.accumulator,
                list->totals, pipeline->result_size, list->count);
}

/* The loop overruns, and a job's last segment may be short, so the last few go one at a time. */
static void reduce_equal(const struct pipeline *pipeline, const struct tile *tile,
                         const struct segment_list *list)
{
    size_t few = min_u64(list->count, FLAGGED_GROUP);
    struct equal_segments equal = {.in = value_at(pipeline, list->in, list->bounds[0]),
                                   .totals = list->totals,
                                   .count = list->count - few,
                                   .length = pipeline->step->segments.period,
                                   .flip = pipeline->flagged.flip,
                                   .has_init = list->init->has_value,
                                   .upcoming = value_at(pipeline, list->upcoming, list->bounds[0])};
    memcpy(&equal.init, list->init->accumulator, pipeline->monoid->size);
    pipeline->flagged.loop->reduce(&equal);

    uint32_t bounds[FLAGGED_GROUP + 1];
    for (size_t j = 0; j < few; j++)
        bounds[j] = (uint32_t)(list->bounds[0] + (equal.count + j) * equal.length);
    bounds[few] = list->bounds[list->count];
    struct segment_list rest = *list;
    rest.totals = result_at(pipeline, list->totals, equal.count);
    rest.bounds = bounds;
    rest.count = few;
    pipeline->loops->segments(context_of(pipeline, tile->scratch), &rest);
}

void flagged_run(const struct pipeline *pipeline, const struct tile *tile, const struct segment_list *list)
{
    if (pipeline->flagged.reduces_equal) {
        reduce_equal(pipeline, tile, list);
        return;
    }
    flag_heads(pipeline, tile, list);
    if (list->totals)
        write_totals(pipeline, tile, list);
    if (list->out)
        scan(pipeline, tile, list);
}
