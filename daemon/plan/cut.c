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
    segments->counts_runs = request_has_totals(request);
    segments->count = segments->counts_runs ? request->segment_count : 0;
    cut_mask_bits(segments->later_mask, segments->mark_type, request->heads.buffer);
    if (request->keys.buffer)
        cut_mask_bits(segments->earlier_mask, segments->mark_type, false);
}

void cut_step(const struct request *request, const struct operand_table *table, struct step *step)
{
    struct segments *segments = &step->segments;
    uint64_t length = request->segment_length ? request->segment_length : step->line_length;
    segments->period = max_u64(min_u64(length, step->line_length), 1);
    segments->count = table->line_count * table->totals_per_line;
    segments->mark_type = table->cut < ROLE_COUNT ? request->arrays[table->cut].type : 0;

    if (request->offsets.buffer)
        segments->cut = CUT_BY_OFFSETS;
    else if (step->marks.buffer)
        cut_by_marks(request, segments);
    else
        segments->cut = segments->count == 1 || step->width ? CUT_NONE : CUT_BY_PERIOD;
    segments->rebases_positions = cut_shifts_positions(step);
}

bool cut_shifts_positions(const struct step *step)
{
    const struct segments *segments = &step->segments;
    bool cuts_lines =
        segments->cut == CUT_BY_PERIOD ? segments->period < step->line_length : segments->cut != CUT_NONE;
    return cuts_lines && step->op->rules & OP_POSITIONS;
}
