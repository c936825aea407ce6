/* One cut for many lines. An engine cuts a sequence as a whole, or lines side by side by marks. So the
 * segments of one line are measured, and their lengths become offsets: that line's, which the GPU repeats, or
 * those of all. Side by side, each row is then marked with its segment. */
#include "common/util.h"
#include "daemon/plan/draft.h"
#include "daemon/plan/passes.h"

/* Lines that share their marks would each load them, which leaves a GPU's tile little room for small
 * elements. The job must repay the steps that measure them, and the temporaries must be quick to allocate. */
bool lines_are_better_measured(const struct step *fold)
{
    enum { LEAST_ELEMENTS = 1 << 27, LONGEST_LINE = 1 << 17 };
    const struct segments *segments = &fold->segments;
    if (fold->count < LEAST_ELEMENTS || fold->kind != STEP_FOLD || segments->cut != CUT_BY_MARKS ||
        segments->counts_runs || fold->width || fold->line_length > LONGEST_LINE ||
        fold->resource == RESOURCE_CORES)
        return false;
    const struct layout *marks = &fold->marks.layout;
    for (uint32_t i = 0; i < marks->wrap_count; i++)
        if (marks->wraps[i].stride)
            return false;
    return step_in_size(fold) <= max_u64(type_info(segments->mark_type)->size, sizeof(uint16_t));
}

bool lines_need_lengths(const struct plan *plan, const struct step *fold)
{
    const struct segments *segments = &fold->segments;
    bool has_lines = plan->line_count > 1;
    if (segments->cut == CUT_BY_MARKS)
        return segments->counts_runs && (has_lines || fold->starts.buffer);
    if (segments->cut == CUT_BY_PERIOD)
        return has_lines && (fold->width || fold->line_length % segments->period);
    return segments->cut == CUT_BY_OFFSETS && has_lines && !fold->width;
}

struct operand lines_measure(struct plan *plan, const struct step *fold)
{
    struct step count =
        draft_line(STEP_FOLD, fold->line_length, (struct job_types){SCAND_U8, SCAND_U64, SCAND_U64});
    count.segments = fold->segments;
    count.segments.count = fold->segments.per_line;
    count.segments.rebases_positions = false;
    count.marks = fold->marks;
    if (count.segments.cut == CUT_BY_MARKS) {
        count.segments.count = min_u64(count.segments.count, count.count);
        count.marks.layout = (struct layout){.stride = *draft_axis_stride(fold, &count.marks)};
    }
    count.run_keys = fold->run_keys;
    count.totals = draft_temporary(plan, count.segments.count, sizeof(uint64_t));
    return draft_add(plan, &count)->totals;
}

static void trim_first_wheel(struct operand *array, uint64_t extent)
{
    array->layout.wraps[0].after = extent;
}

static void trim_second_wheel(struct operand *array, uint64_t extent)
{
    array->layout.wraps[1].after = extent;
}

void lines_trim(const struct plan *plan, struct step *fold, uint64_t per_line)
{
    array_change *trim = fold->width ? trim_second_wheel : trim_first_wheel;
    fields_change_arrays(trim, &fold->totals, max_u64(per_line, 1));
    fields_change_arrays(trim, &fold->starts, max_u64(per_line, 1));
    fold->segments.per_line = per_line;
    fold->segments.count = plan->line_count * (fold->width ? 1 : per_line);
}

void lines_cut_by_lengths(struct plan *plan, struct step *fold, struct operand lengths)
{
    uint64_t per_line = fold->segments.per_line;
    bool repeats = !fold->width && fold->line_length < fold->count && per_line > 0 && per_line <= INT32_MAX &&
                   plan->whole.resource != RESOURCE_CORES;
    uint64_t count = fold->width || repeats ? per_line : fold->segments.count;
    lengths.layout = (struct layout){sizeof(uint64_t), per_line < count, {{per_line, 0}}};
    fold->marks = draft_temporary(plan, count + 1, sizeof(uint64_t));
    draft_add_offsets(plan, SCAND_U64, lengths, count, fold->marks);
    fold->run_keys = (struct operand){0};
    fold->segments =
        (struct segments){CUT_BY_OFFSETS,     .period = max_u64(fold->line_length, 1), .mark_type = SCAND_U64,
                          .repeats = repeats, .count = fold->segments.count,           .per_line = per_line};
}

/* Swaps the first two wheels, if the second takes the shorter steps. */
static void follow_memory(struct layout *layout)
{
    const struct wrap *wraps = layout->wraps, rows = wraps[0];
    if (layout->wrap_count < 2 || magnitude(rows.stride) >= magnitude(layout->stride))
        return;
    layout->wraps[0] = (struct wrap){wraps[1].after, layout->stride};
    layout->wraps[1].after = rows.after;
    layout->stride = rows.stride;
}

/* As the totals of lines of no length. */
static void write_empty_totals(struct plan *plan, const struct step *fold)
{
    struct step *fill = draft_add(plan, fold);
    fill->segments =
        (struct segments){CUT_BY_PERIOD, .period = 1, .count = step_element_count(fold, OPERAND_TOTALS)};
    fill->out = fill->marks = (struct operand){0};
    fill->count = fill->line_length = fill->width = 0;
    fill->exclusive = false;
    if (!fold->starts.buffer) /* they are all the same, so any order will do */
        follow_memory(&fill->totals.layout);
}

void lines_number_rows(struct plan *plan, struct step *fold)
{
    struct segments *segments = &fold->segments;
    if (!fold->width || segments->cut != CUT_BY_OFFSETS)
        return;
    uint32_t type = draft_count_type(segments->per_line);
    struct step repeat = draft_line(STEP_REPEAT, fold->line_length, (struct job_types){SCAND_I64, 0, type});
    repeat.segments = (struct segments){CUT_BY_OFFSETS, .period = 1, .mark_type = segments->mark_type,
                                        .count = segments->per_line};
    repeat.marks = fold->marks;
    repeat.out = draft_temporary(plan, fold->line_length, type_info(type)->size);
    draft_add(plan, &repeat);

    if (plan->whole.resource != RESOURCE_CORES) /* no bounce buffer could know which totals a slice has */
        stage_operand(plan, fold, OPERAND_TOTALS);
    enum cut asked = plan->whole.segments.cut;
    if (fold->totals.buffer && (asked == CUT_BY_OFFSETS || asked == CUT_BY_GROUPS))
        write_empty_totals(plan, fold);
    fold->marks = draft_broadcast(fold, repeat.out);
    *segments = (struct segments){CUT_BY_MARKS,         .period = fold->line_length,
                                  .mark_type = type,    .count = segments->count,
                                  .are_numbered = true, .per_line = segments->per_line};
    cut_mask_bits(segments->earlier_mask, type, false);
    cut_mask_bits(segments->later_mask, type, false);
}
