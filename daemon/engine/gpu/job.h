/* The parts of a step that every kernel is told in the same way. */
#ifndef SCAND_GPU_JOB_H
#define SCAND_GPU_JOB_H

#include <string.h>

#include "common/job/view.h"
#include "daemon/engine/gpu/bounce.h"

/* For an operand that lies in the GPU's memory, if it is there at all. */
static inline struct vector vector_of(const struct operand *operand)
{
    return (struct vector){operand->buffer ? operand->buffer->gpu_address + operand->offset : 0,
                           operand->layout.stride};
}

static inline struct init init_of(const struct step *step)
{
    struct init init = {.is_given = step->has_init || step->starts.buffer,
                        .starts = vector_of(&step->starts)};
    if (step->has_init)
        memcpy(init.words, step->init, sizeof init.words);
    return init;
}

/* Of one of the step's offsets, heads or keys; 0 if it has none. */
static inline uint32_t mark_size(const struct step *step)
{
    return step->marks.buffer ? type_info(step->segments.mark_type)->size : 0;
}

/* How many times longer it takes than an operator that keeps up with memory. */
static inline uint64_t slowness_of(const scand_op *op)
{
    enum { FREE_OPERATIONS = 16, LOGSUMEXP_OPERATIONS = 64, EXACT_OPERATIONS = 256 };
    uint64_t operations = op->fold == FOLD_logsumexp ? LOGSUMEXP_OPERATIONS
                          : op->rules & OP_EXACT     ? EXACT_OPERATIONS
                                                     : 0;
    for (enum user_function function = 0; op->user && function < USER_FUNCTIONS; function++)
        operations += op->user->routines[function].cost;
    return max_u64(1, operations / FREE_OPERATIONS);
}

/* Far enough ahead to hide the memory's latency, and near enough that the traffic between evicts nothing. */
#define PREFETCH_TRAFFIC (5 * MIB)

/* The bytes that stream in and out for each element. */
static inline uint64_t element_traffic(const struct step *step)
{
    return step_in_size(step) + (step->out.buffer ? step_out_size(step) : 0) +
           (step->segments.cut != CUT_BY_OFFSETS ? mark_size(step) : 0);
}

/* The same, for how long it takes. An index or a stride may fetch a whole sector for each element, and more
 * to write one; and no cache holds an element that is broadcast from the host. */
static inline uint64_t element_cost(const struct step *step)
{
    enum { SECTOR_COST = 64 };
    uint64_t cost = element_traffic(step);
    struct step_array arrays[JOB_MAX_ARRAYS];
    for (size_t i = 0, count = step_list_arrays(step, arrays); i < count; i++) {
        const struct step_array *array = &arrays[i];
        uint64_t stride = magnitude(array->operand->layout.stride);
        if (array->is_indexed)
            cost += SECTOR_COST;
        else if (array->number == OPERAND_IN || array->number == OPERAND_OUT ||
                 array->number == OPERAND_MARKS)
            cost +=
                max_u64(stride || !array->operand->buffer->data ? min_u64(stride, SECTOR_COST) : SECTOR_COST,
                        array->size) -
                array->size;
    }
    return cost;
}

/* An absent operand is not read: its cache lines are in the core that planned the job. */
static inline struct window window_of(const struct operand *operand, uint32_t size, uint64_t begin,
                                      uint64_t end)
{
    struct window window = {.element_size = size, .begin = begin, .end = end};
    if (operand->buffer)
        window.operand = *operand;
    return window;
}

/* The room that each of an operand's elements takes on a bounce buffer. */
static inline uint64_t bounced_size(const struct operand *operand, uint32_t size)
{
    if (!operand->fields)
        return operand_needs_bounce(operand) ? size : 0;
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < operand->field_count; i++) {
        const struct field *field = &operand->fields[i];
        bytes += operand_needs_bounce(&field->array) ? field->size : 0;
        bytes += operand_needs_bounce(&field->index) ? scand_type_size(field->index_type) : 0;
    }
    return bytes;
}

/* The line kernel takes a copy's elements as one sequence, whatever its width. */
static inline bool step_has_columns(const struct step *step)
{
    return step->kind == STEP_FOLD && step->width;
}

/* One element, wherever it lies, widened with its sign. Without such an operand it is 0. */
static inline int operand_read_integer(const struct operand *operand, uint32_t type, uint64_t element,
                                       uint64_t *value, scand_error *err)
{
    const struct buffer *buffer = operand->buffer;
    uint64_t at = operand_offset(operand, element), bits = 0;
    *value = 0;
    if (!buffer)
        return 0;
    int status = 0;
    if (buffer->data)
        memcpy(&bits, buffer->data + at, scand_type_size(type));
    else
        status = CUDA(err, MemcpyDtoH, &bits, buffer->gpu_address + at, scand_type_size(type));
    type_convert(type, &bits, SCAND_U64, value);
    return status;
}

#endif
