#include "daemon/engine/step.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/error.h"

_Static_assert(offsetof(struct step, carry_out) == offsetof(struct step, operands[OPERAND_LIMIT - 1]),
               "each operand has a name");

uint32_t step_element_size(const struct step *step, enum operand_number number)
{
    if (step->is_copy)
        return 1;
    if (number == OPERAND_MARKS || number == OPERAND_RUN_KEYS)
        return (uint32_t)scand_type_size(step->segments.mark_type);
    if (number == OPERAND_CARRIES || number == OPERAND_CARRY_OUT)
        return sizeof(scand_carry);
    return number == OPERAND_IN ? step_in_size(step) : step_out_size(step);
}

uint64_t step_element_count(const struct step *step, enum operand_number number)
{
    if (number == OPERAND_MARKS && step->segments.cut == CUT_BY_OFFSETS)
        return step->segments.count + 1;
    if (number == OPERAND_TOTALS || number == OPERAND_RUN_KEYS)
        return step->segments.count;
    return number == OPERAND_CARRIES ? step->carry_count : number == OPERAND_CARRY_OUT ? 1 : step->count;
}

int fail_at_offset(const struct step *step, uint64_t position, uint64_t value, scand_error *err)
{
    bool is_negative = type_info(step->segments.mark_type)->class == TYPE_SIGNED && (int64_t)value < 0;
    char found[64];
    snprintf(found, sizeof found, "offsets[%" PRIu64 "] is %s%" PRIu64, position, is_negative ? "-" : "",
             is_negative ? 0 - value : value);
    if (position == step->segments.count && value != step->count)
        return fail(err, SCAND_ERR_INVALID,
                    "%s, but for a segment count of %" PRIu64
                    " it is the last, and must be the length, %" PRIu64,
                    found, step->segments.count, step->count);
    return fail(err, SCAND_ERR_INVALID, "%s, but offsets must run from 0 to %" PRIu64 " and never decrease",
                found, step->count);
}
