#include "daemon/engine/gpu/fields.h"

#include "daemon/engine/gpu/job.h"

int fields_check_reach(const struct step *step, scand_error *err)
{
    struct step_array arrays[JOB_MAX_ARRAYS];
    for (size_t i = 0, count = step_list_arrays(step, arrays); i < count; i++)
        if (arrays[i].is_indexed && operand_needs_bounce(arrays[i].operand))
            return fail_for_pinning(arrays[i].operand->buffer, err);
    return 0;
}

int fields_begin_turn(struct stream *stream, scand_error *err)
{
    _Static_assert(NO_BAD_INDEX == UINT64_MAX, "it is set a byte at a time");
    struct device_status *found = &stream->params->device_status;
    int status = found->has_bad_index ? CUDA(err, MemsetD8Async, STREAM_SCRATCH(stream, bad_indices),
                                             UINT8_MAX, sizeof(u64[STREAM_FIELDS]), stream->handle)
                                      : 0;
    found->has_bad_index = status < 0;
    return status;
}

/* ---- Placing ---- */

static const struct operand *output_of(const struct step *step)
{
    return step->out.fields ? &step->out : &step->totals;
}

/* Lines that lie side by side have the axis as their second dimension, which a window takes as its rows. */
static struct rows place_array(struct stream *stream, struct window window, enum bounce_direction direction)
{
    struct layout *layout = &window.operand.layout;
    if (window.has_rows && window.operand.buffer) {
        window.pitch = layout->wraps[0].stride;
        layout->wraps[0].stride = layout->wraps[1].stride;
        layout->wrap_count--;
        memmove(&layout->wraps[1], &layout->wraps[2], (layout->wrap_count - 1) * sizeof *layout->wraps);
    }
    return (direction == TO_BOUNCE ? bounce_input : bounce_output)(stream_bounce(stream), window);
}

static struct rows place_index(struct stream *stream, const struct field *field, struct window window)
{
    window.operand = field->index;
    window.element_size = (uint32_t)scand_type_size(field->index_type);
    window.ending = ENDS_AS_GIVEN;
    if (window.has_rows) { /* every line has the same */
        window.begin = 0;
        window.end = 1;
    }
    return place_array(stream, window, TO_BOUNCE);
}

static void place_field(struct stream *stream, const struct field *field, size_t number, struct window window,
                        enum bounce_direction direction)
{
    window.operand = field->array;
    window.element_size = field->size;
    stream->argument.fields[number] = (struct field_array){
        .array = place_array(stream, window, direction),
        .index = place_index(stream, field, window),
        .limit =
            min_u64(field->length, field->index_type == SCAND_I32 ? (uint64_t)INT32_MAX + 1 : UINT64_MAX),
        .index_stride = field->index_stride,
        .bad_index = STREAM_SCRATCH(stream, bad_indices) + number * sizeof(u64),
        .device_status = STREAM_PARAMS(stream, device_status),
        .locks = STREAM_SCRATCH(stream, locks),
        .at = field->at,
        .size = field->size,
        .has_wide_index = scand_type_size(field->index_type) == sizeof(u64)};
}

struct field_array *fields_of_input(struct stream *stream)
{
    return stream->argument.fields + output_of(stream->turn.run->step)->field_count;
}

struct rows fields_place(struct stream *stream, struct window window, enum bounce_direction direction)
{
    const struct operand *operand = &window.operand;
    if (!operand->fields)
        return place_array(stream, window, direction);
    size_t first = direction == TO_BOUNCE ? output_of(stream->turn.run->step)->field_count : 0;
    for (uint32_t i = 0; i < operand->field_count; i++)
        place_field(stream, &operand->fields[i], first + i, window, direction);
    return (struct rows){.lines.address = window.begin < window.end};
}

void fields_place_gathered(struct stream *stream, struct window window)
{
    struct field whole = {.array = window.operand, .size = window.element_size};
    if (!window.operand.fields)
        window.operand = (struct operand){.field_count = 1, .fields = &whole};
    fields_place(stream, window, TO_BOUNCE);
}

/* ---- What the kernel found ---- */

static int fail_at_bad_index(struct stream *stream, const struct step *step, scand_error *err)
{
    const struct operand *output = output_of(step);
    u64 elements[STREAM_FIELDS];
    int status = CUDA(err, StreamSynchronize, stream->handle);
    if (status == 0)
        status = CUDA(err, MemcpyDtoH, elements, STREAM_SCRATCH(stream, bad_indices), sizeof elements);
    if (status != 0)
        return status;

    uint32_t lowest = 0;
    for (uint32_t i = 1; i < output->field_count + step->in.field_count; i++)
        lowest = elements[i] <= elements[lowest] ? i : lowest;
    const struct field *field = lowest < output->field_count ? &output->fields[lowest]
                                                             : &step->in.fields[lowest - output->field_count];
    uint64_t element = elements[lowest] * (step_has_columns(step) ? step->width : 1), value;
    status = operand_read_integer(&field->index, field->index_type, element, &value, err);
    return status < 0 ? status : fail_at_index(field, element, value, err);
}

int fields_take_status(struct stream *stream, const struct step *step, scand_error *err)
{
    return stream->params->device_status.has_bad_index ? fail_at_bad_index(stream, step, err) : 0;
}
