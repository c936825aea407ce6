#include <string.h>

#include "common/util.h"
#include "daemon/plan/passes.h"

void cut_mask_bits(uint64_t mask[2], uint32_t type, bool is_head)
{
    const struct type_info *info = type_info(type);
    uint8_t *bytes = memset(mask, 0xff, info->size);
    if (is_head && info->class >= TYPE_FLOAT)
        bytes[info->size - 1] = 0x7f;
    if (is_head && info->class == TYPE_COMPLEX)
        bytes[info->size / 2 - 1] = 0x7f;
}

static void cut_by_marks(const struct request *request, struct segments *segments)
{
    segments->cut = CUT_BY_MARKS;
    segments->counts_runs = request_numbers_segments(request);
    segments->per_line = segments->counts_runs ? request->segment_count : 0;
    cut_mask_bits(segments->later_mask, segments->mark_type, request->heads.buffer);
    if (request->keys.buffer)
        cut_mask_bits(segments->earlier_mask, segments->mark_type, false);
}

void cut_step(const struct request *request, const struct operand_table *table, struct step *step)
{
    struct segments *segments = &step->segments;
    uint64_t length = request->segment_length ? request->segment_length : step->line_length;
    segments->period = max_u64(min_u64(length, step->line_length), 1);
    segments->per_line = table->totals_per_line;
    segments->mark_type = table->cut < ROLE_COUNT ? request->arrays[table->cut].type : 0;

    bool has_whole_lines = step->width || (table->line_count == 1 && !step->starts.buffer);
    if (table->line_count == 0) {
        step->marks = step->starts = step->run_keys = (struct operand){0};
        segments->cut = CUT_BY_PERIOD;
    } else if (request->offsets.buffer || request->groups.buffer) {
        segments->cut = request->offsets.buffer ? CUT_BY_OFFSETS : CUT_BY_GROUPS;
    } else if (step->marks.buffer) {
        cut_by_marks(request, segments);
    } else {
        segments->cut = segments->per_line == 1 && has_whole_lines ? CUT_NONE : CUT_BY_PERIOD;
    }
    segments->count = table->line_count * (step->width ? 1 : segments->per_line);
    segments->rebases_positions = cut_shifts_positions(step);
}

bool cut_shifts_positions(const struct step *step)
{
    const struct segments *segments = &step->segments;
    bool cuts_lines =
        segments->cut == CUT_BY_PERIOD ? segments->period < step->line_length : segments->cut != CUT_NONE;
    return cuts_lines && step->op->rules & OP_POSITIONS && !step->index_is_position;
}
