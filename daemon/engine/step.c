#include "daemon/engine/step.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/error.h"

_Static_assert(offsetof(struct step, carry_out) == offsetof(struct step, operands[OPERAND_LIMIT - 1]),
               "each operand has a name");

uint32_t step_element_size(const struct step *step, enum operand_number number)
{
    if (step->kind == STEP_BYTES)
        return 1;
    switch (number) {
    case OPERAND_IN:
        return step_in_size(step);
    case OPERAND_MARKS:
        return (uint32_t)scand_type_size(step->segments.mark_type);
    case OPERAND_RUN_KEYS:
        return (uint32_t)scand_type_size(step->kind == STEP_SPLIT ? SCAND_U32 : step->segments.mark_type);
    case OPERAND_TOTALS:
        return step->kind == STEP_SPLIT ? (uint32_t)scand_type_size(step->start_type) : step_out_size(step);
    case OPERAND_STARTS:
        return step->op->user ? step->op->user->acc.size : (uint32_t)scand_type_size(step->start_type);
    case OPERAND_CARRIES:
    case OPERAND_CARRY_OUT:
        return sizeof(scand_carry);
    case OPERAND_POSITIONS:
        return (uint32_t)scand_type_size(step->position_type);
    case OPERAND_KEPT_COUNT:
        return (uint32_t)scand_type_size(step->kept_count_type);
    default:
        return step_out_size(step);
    }
}

static uint64_t count_marks(const struct step *step)
{
    const struct segments *segments = &step->segments;
    return segments->cut == CUT_BY_OFFSETS
               ? (step->width || segments->repeats ? segments->per_line : segments->count) + 1
           : segments->cut == CUT_BY_GROUPS ? step->line_length
                                            : step->count;
}

uint64_t step_element_count(const struct step *step, enum operand_number number)
{
    const struct segments *segments = &step->segments;
    switch (number) {
    case OPERAND_IN:
        return step->kind == STEP_REPEAT ? segments->count : step->count;
    case OPERAND_MARKS:
        return count_marks(step);
    case OPERAND_STARTS:
    case OPERAND_TOTALS:
        if (number == OPERAND_TOTALS && step->kind == STEP_SPLIT)
            return segments->per_line + 1;
        return segments->count * (step->width && segments->cut != CUT_NONE ? segments->per_line : 1);
    case OPERAND_RUN_KEYS:
    case OPERAND_POSITIONS:
        return segments->cut == CUT_BY_GROUPS ? step->count : segments->count;
    case OPERAND_CARRIES:
        return step->carry_count;
    case OPERAND_OUT:
        return step->kind == STEP_SELECT ? step->segments.count : step->count;
    case OPERAND_OTHERS:
        return step->others_room;
    case OPERAND_KEPT_COUNT:
    case OPERAND_CARRY_OUT:
        return 1;
    case OPERAND_LIMIT:
        break;
    }
    return 0;
}

size_t step_list_arrays(const struct step *step, struct step_array list[JOB_MAX_ARRAYS])
{
    struct step_array *next = list;
    for (enum operand_number number = 0; number < OPERAND_LIMIT; number++) {
        const struct operand *operand = &step->operands[number];
        bool is_written = number >= OPERAND_OUT;
        if (operand->buffer && operand->field_count == 0)
            *next++ =
                (struct step_array){operand, number, step_element_size(step, number), is_written, false};
        for (uint32_t i = 0; i < operand->field_count; i++) {
            const struct field *field = &operand->fields[i];
            *next++ =
                (struct step_array){&field->array, number, field->size, is_written, field->index.buffer};
            if (field->index.buffer)
                *next++ = (struct step_array){&field->index, number, type_info(field->index_type)->size,
                                              false, false};
        }
    }
    return (size_t)(next - list);
}

struct decimal {
    char text[sizeof "-18446744073709551615"];
};

/* The value has been widened with its sign. */
static struct decimal decimal_of(uint32_t type, uint64_t value)
{
    struct decimal decimal;
    bool is_negative = type_info(type)->class == TYPE_SIGNED && (int64_t)value < 0;
    snprintf(decimal.text, sizeof decimal.text, "%s%" PRIu64, is_negative ? "-" : "",
             is_negative ? 0 - value : value);
    return decimal;
}

int fail_at_index(const struct field *field, uint64_t element, uint64_t value, scand_error *err)
{
    int64_t bytes = (int64_t)(operand_offset(&field->index, element) - field->index_offset);
    return fail(err, SCAND_ERR_INVALID,
                "%s[%" PRId64 "] is %s, but the array has %" PRIu64 " element%s along the axis%s",
                field->index_name, field->index_pitch ? bytes / field->index_pitch : 0,
                decimal_of(field->index_type, value).text, field->length, field->length == 1 ? "" : "s",
                field->length ? "" : ": its length is 0");
}

int fail_at_key(const struct step *step, uint64_t element, uint64_t value, scand_error *err)
{
    return fail(err, SCAND_ERR_INVALID,
                "groups[%" PRIu64 "] is %s, but must be 0 or more, and below the number of groups, %" PRIu64,
                element, decimal_of(step->segments.mark_type, value).text, step->segments.per_line);
}

int fail_for_pinning(const struct buffer *buffer, scand_error *err)
{
    return fail(
        err, SCAND_ERR_LIMIT,
        "an indexed array lies in a host buffer of %" PRIu64
        " bytes that cannot be pinned (see --pin-limit): copy it to a device buffer, or use the cpu engine",
        buffer->size);
}

int fail_at_offset(const struct step *step, uint64_t position, uint64_t value, scand_error *err)
{
    char found[64];
    snprintf(found, sizeof found, "offsets[%" PRIu64 "] is %s", position,
             decimal_of(step->segments.mark_type, value).text);
    if (position == step->segments.count && value != step->count)
        return fail(err, SCAND_ERR_INVALID,
                    "%s, but for a segment count of %" PRIu64
                    " it is the last, and must be the length, %" PRIu64,
                    found, step->segments.count, step->count);
    return fail(err, SCAND_ERR_INVALID, "%s, but offsets must run from 0 to %" PRIu64 " and never decrease",
                found, step->count);
}
