#include "daemon/engine/gpu/bounce.h"

#include <assert.h>
#include <string.h>

#include "common/error.h"
#include "daemon/engine/gpu/pin.h"

enum { ALIGNMENT = 256 };

/* Input, output, marks, totals and keys, each with room for its fields' ends. A job with carries has no
 * marks, no keys and one total. */
#define CPU_BOUNCE_BYTES (5 * (BOUNCE_ARRAY_BYTES + 20 * KIB))
_Static_assert(JOB_MAX_CARRIES * sizeof(scand_carry) < 3 * BOUNCE_ARRAY_BYTES, "the carries fit");

/* Input and output. Whatever else does not fit is passed through. */
#define DMA_BOUNCE_BYTES (2 * (BOUNCE_ARRAY_BYTES + 4 * KIB))

bool operand_needs_bounce(const struct operand *operand)
{
    return operand->buffer && operand->buffer->size > 0 && !operand->buffer->gpu_address;
}

bool operand_allows_dma(const struct operand *operand, uint32_t element_size)
{
    const struct buffer *buffer = operand->buffer;
    return buffer && buffer->data && buffer->gpu_address && operand->layout.wrap_count == 0 &&
           operand->layout.stride == element_size;
}

bool step_needs_bounce(const struct step *step)
{
    struct step_array arrays[JOB_MAX_ARRAYS];
    for (size_t i = 0, count = step_list_arrays(step, arrays); i < count; i++)
        if (operand_needs_bounce(arrays[i].operand))
            return true;
    return false;
}

/* ---- Memory ---- */

int bounce_memory_reserve_pinned(struct bounce_memory *memory, scand_error *err)
{
    int status = memory->pinned ? 0
                                : CUDA(err, MemHostAlloc, (void **)&memory->pinned,
                                       CPU_BOUNCES * CPU_BOUNCE_BYTES, CU_MEMHOSTALLOC_DEVICEMAP);
    if (status == 0 && !memory->pinned_address)
        status = CUDA(err, MemHostGetDevicePointer, &memory->pinned_address, memory->pinned, 0);
    return status;
}

int bounce_memory_reserve_dma(struct bounce_memory *memory)
{
    return memory->dma_address ? 0
                               : CUDA(NULL, MemAlloc, &memory->dma_address, DMA_BOUNCES * DMA_BOUNCE_BYTES);
}

void bounce_memory_release(struct bounce_memory *memory)
{
    if (memory->pinned)
        cuda.MemFreeHost(memory->pinned);
    if (memory->dma_address)
        cuda.MemFree(memory->dma_address);
}

void bounce_begin(struct bounce *bounce, const struct bounce_memory *memory, enum bounce_mode mode,
                  uint64_t slice)
{
    bounce->mode = mode;
    bounce->has_overflowed = false;
    bounce->used = bounce->transfers[TO_BOUNCE].count = bounce->transfers[FROM_BOUNCE].count = 0;
    if (mode == BOUNCE_BY_CPU) {
        bounce->data = memory->pinned + slice % CPU_BOUNCES * CPU_BOUNCE_BYTES;
        bounce->gpu_address = memory->pinned_address + slice % CPU_BOUNCES * CPU_BOUNCE_BYTES;
    } else {
        bounce->gpu_address = memory->dma_address + slice % DMA_BOUNCES * DMA_BOUNCE_BYTES;
    }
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

static void copy_window(const struct window *window, uint8_t *bounced, enum bounce_direction direction)
{
    const struct operand *operand = &window->operand;
    uint32_t size = window->element_size;
    for (uint64_t at = window->begin, count; at < window->end; at += count, bounced += count * size) {
        count = min_u64(layout_straight(&operand->layout, at), window->end - at);
        uint64_t offset = operand_offset(operand, at) + window->first_row * (uint64_t)window->pitch;
        for (uint64_t row = 0; row <= window->more_rows; row++, offset += (uint64_t)window->pitch) {
            uint8_t *home = operand->buffer->data + offset, *packed = bounced + row * row_bytes(window);
            if (direction == TO_BOUNCE)
                copy_strided(packed, size, home, operand->layout.stride, count, size);
            else
                copy_strided(home, operand->layout.stride, packed, size, count, size);
        }
    }
}

static int dma_window(const struct window *window, CUdeviceptr bounced, enum bounce_direction direction,
                      CUstream stream, scand_error *err)
{
    const struct buffer *buffer = window->operand.buffer;
    uint64_t offset = operand_offset(&window->operand, window->begin);
    int status = 0;
    for (uint64_t at = 0, size; status == 0 && at < row_bytes(window); at += size) {
        CUdeviceptr home = (uintptr_t)buffer->data + offset + at;
        size = min_u64(row_bytes(window) - at, pin_reach(buffer, offset + at));
        status = direction == TO_BOUNCE ? CUDA(err, MemcpyAsync, bounced + at, home, size, stream)
                                        : CUDA(err, MemcpyAsync, home, bounced + at, size, stream);
    }
    return status;
}

int bounce_transfer(struct bounce *bounce, enum bounce_direction direction, CUstream stream, scand_error *err)
{
    struct transfer_list *transfers = &bounce->transfers[direction];
    if (bounce->has_overflowed)
        return fail(err, SCAND_ERR_LIMIT,
                    "the job's indices are too many for a bounce buffer, and cannot be pinned (see "
                    "--pin-limit): copy them to a device buffer, or use the cpu engine");
    int status = 0;
    for (const struct transfer *next = transfers->list;
         status == 0 && next < transfers->list + transfers->count; next++) {
        if (bounce->mode == BOUNCE_BY_DMA)
            status = dma_window(&next->window, bounce->gpu_address + next->at, direction, stream, err);
        else
            copy_window(&next->window, bounce->data + next->at, direction);
    }
    transfers->count = 0;
    return status;
}

/* ---- A slice's arrays ---- */

static bool is_bounced(const struct bounce *bounce, const struct window *window)
{
    if (bounce->mode != BOUNCE_BY_DMA)
        return operand_needs_bounce(&window->operand);
    return operand_allows_dma(&window->operand, window->element_size) &&
           bounce->used + ALIGNMENT + row_bytes(window) <= DMA_BOUNCE_BYTES;
}

/* Finds the window a place that the GPU can reach. */
static struct rows place(struct bounce *bounce, const struct window *window, enum bounce_direction direction)
{
    const struct operand *operand = &window->operand;
    if (!operand->buffer || window->begin >= window->end)
        return (struct rows){0};
    if (!is_bounced(bounce, window))
        return (struct rows){.lines = {operand->buffer->gpu_address + operand->offset, operand->layout},
                             .pitch = window->pitch};

    uint64_t at = bounce->used, pitch = row_bytes(window);
    uint64_t skipped = window->begin * window->element_size + window->first_row * pitch;
    if (bounce->gpu_address + at == skipped) /* to a kernel, an array at 0 is none */
        at += ALIGNMENT;
    bounce->used = at + divide_up((window->more_rows + 1) * pitch, ALIGNMENT) * ALIGNMENT;
    struct transfer_list *transfers = &bounce->transfers[direction];
    assert(bounce->mode && transfers->count < COUNT_OF(transfers->list));
    bounce->has_overflowed = bounce->used > CPU_BOUNCE_BYTES;
    transfers->list[transfers->count++] = (struct transfer){*window, at};
    /* Rewritten offsets can make a kernel leave gaps, which must not show another client's bytes. */
    if (window->ending != ENDS_AS_GIVEN && !bounce->has_overflowed)
        memset(bounce->data + at, 0, pitch);
    return (struct rows){.lines = {bounce->gpu_address + at - skipped, {.stride = window->element_size}},
                         .pitch = (int64_t)pitch};
}

struct rows bounce_input(struct bounce *bounce, struct window window)
{
    return place(bounce, &window, TO_BOUNCE);
}

struct rows bounce_output(struct bounce *bounce, struct window window)
{
    return place(bounce, &window, FROM_BOUNCE);
}

void bounce_trim(struct bounce *bounce, enum window_ending ending, uint64_t end)
{
    struct transfer_list *outputs = &bounce->transfers[FROM_BOUNCE];
    for (struct transfer *output = outputs->list; output < outputs->list + outputs->count; output++)
        if (output->window.ending == ending)
            output->window.end = min_u64(output->window.end, end);
}
