#include "daemon/engine/gpu/bounce.h"

#include <assert.h>
#include <string.h>

#include "daemon/engine/gpu/driver.h"

enum { ALIGNMENT = 256 };

/* Input, output, marks, totals and keys, each with a page for its ends. A job with carries has no marks, no
 * keys and one total. */
#define BOUNCE_BYTES (5 * (BOUNCE_ARRAY_BYTES + 4 * KIB))
_Static_assert(STEP_MAX_CARRIES * sizeof(scand_carry) < 3 * BOUNCE_ARRAY_BYTES, "the carries fit");

bool operand_needs_bounce(const struct operand *operand)
{
    return operand->buffer && operand->buffer->size > 0 && !operand->buffer->gpu_address;
}

bool step_needs_bounce(const struct step *step)
{
    for (size_t i = 0; i < OPERAND_LIMIT; i++)
        if (operand_needs_bounce(&step->operands[i]))
            return true;
    return false;
}

int bounce_reserve(struct bounce *bounce, scand_error *err)
{
    if (bounce->data)
        return 0;
    void *data;
    CUdeviceptr address;
    int status = CUDA(err, MemHostAlloc, &data, BOUNCE_BYTES, CU_MEMHOSTALLOC_DEVICEMAP);
    if (status < 0)
        return status;
    status = CUDA(err, MemHostGetDevicePointer, &address, data, 0);
    if (status == 0)
        *bounce = (struct bounce){.data = data, .gpu_address = address};
    else
        cuda.MemFreeHost(data);
    return status;
}

void bounce_release(struct bounce *bounce)
{
    if (bounce->data)
        cuda.MemFreeHost(bounce->data);
    *bounce = (struct bounce){0};
}

/* ---- Copying ---- */

static inline void copy_each(uint8_t *to, int64_t to_stride, const uint8_t *from, int64_t from_stride,
                             uint64_t count, size_t size)
{
    for (int64_t i = 0; i < (int64_t)count; i++)
        memcpy(to + i * to_stride, from + i * from_stride, size);
}

static void copy_strided(uint8_t *to, int64_t to_stride, const uint8_t *from, int64_t from_stride,
                         uint64_t count, size_t size)
{
    if (to_stride == from_stride)
        memcpy(to, from, count * size);
    else if (size == 4) /* a constant size makes each memcpy one instruction */
        copy_each(to, to_stride, from, from_stride, count, 4);
    else if (size == 8)
        copy_each(to, to_stride, from, from_stride, count, 8);
    else
        copy_each(to, to_stride, from, from_stride, count, size);
}

static uint64_t row_bytes(const struct window *window)
{
    return (window->end - window->begin) * window->element_size;
}

enum direction { TO_BOUNCE, FROM_BOUNCE };

static void copy_window(const struct window *window, uint8_t *staged, enum direction direction)
{
    const struct operand *operand = &window->operand;
    uint32_t size = window->element_size;
    for (uint64_t at = window->begin, count; at < window->end; at += count, staged += count * size) {
        count = min_u64(layout_straight(&operand->layout, at), window->end - at);
        uint64_t offset = operand_offset(operand, at) + window->first_row * (uint64_t)window->pitch;
        for (uint64_t row = 0; row <= window->more_rows; row++, offset += (uint64_t)window->pitch) {
            uint8_t *home = operand->buffer->data + offset, *packed = staged + row * row_bytes(window);
            if (direction == TO_BOUNCE)
                copy_strided(packed, size, home, operand->layout.stride, count, size);
            else
                copy_strided(home, operand->layout.stride, packed, size, count, size);
        }
    }
}

/* ---- A slice's arrays ---- */

/* Finds the window a place that the GPU can reach. Sets *staged to that place if it is on the bounce buffer.
 */
static struct rows place(struct bounce *bounce, const struct window *window, uint8_t **staged)
{
    const struct operand *operand = &window->operand;
    *staged = NULL;
    if (!operand->buffer || window->begin >= window->end)
        return (struct rows){0};
    if (!operand_needs_bounce(operand))
        return (struct rows){.lines = {operand->buffer->gpu_address + operand->offset, operand->layout},
                             .pitch = window->pitch};

    uint64_t start = bounce->used, pitch = row_bytes(window);
    uint64_t skipped = window->begin * window->element_size + window->first_row * pitch;
    if (bounce->gpu_address + start == skipped) /* to a kernel, an array at 0 is none */
        start += ALIGNMENT;
    bounce->used = start + divide_up((window->more_rows + 1) * pitch, ALIGNMENT) * ALIGNMENT;
    assert(bounce->data && bounce->used <= BOUNCE_BYTES);
    *staged = bounce->data + start;
    uint64_t origin = bounce->gpu_address + start - skipped;
    return (struct rows){.lines = {origin, {.stride = window->element_size}}, .pitch = (int64_t)pitch};
}

struct rows bounce_input(struct bounce *bounce, struct window window)
{
    uint8_t *staged;
    struct rows rows = place(bounce, &window, &staged);
    if (staged)
        copy_window(&window, staged, TO_BOUNCE);
    return rows;
}

struct rows bounce_output(struct bounce *bounce, struct window window)
{
    uint8_t *staged;
    struct rows rows = place(bounce, &window, &staged);
    if (!staged)
        return rows;
    /* Rewritten offsets can make a kernel leave gaps, which must not show another client's bytes. */
    if (window.is_open_ended)
        memset(staged, 0, row_bytes(&window));
    assert(bounce->output_count < COUNT_OF(bounce->outputs));
    bounce->outputs[bounce->output_count].window = window;
    bounce->outputs[bounce->output_count++].data = staged;
    return rows;
}

void bounce_trim(struct bounce *bounce, uint64_t end)
{
    for (size_t i = 0; i < bounce->output_count; i++) {
        struct window *window = &bounce->outputs[i].window;
        if (window->is_open_ended)
            window->end = min_u64(window->end, end);
    }
}

void bounce_deliver(struct bounce *bounce)
{
    for (size_t i = 0; i < bounce->output_count; i++)
        copy_window(&bounce->outputs[i].window, bounce->outputs[i].data, FROM_BOUNCE);
    bounce_abandon(bounce);
}

void bounce_abandon(struct bounce *bounce)
{
    bounce->used = bounce->output_count = 0;
}
