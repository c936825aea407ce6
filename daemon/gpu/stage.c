#include "daemon/gpu/stage.h"

#include <assert.h>
#include <string.h>

#include "daemon/gpu/driver.h"

enum { ALIGNMENT = 256 };

/* An input, an output, the carries, and a page for a total, a carry and the gaps between them. */
#define STAGE_BYTES (2 * STAGE_ARRAY_BYTES + PLAN_MAX_CARRIES * sizeof(scand_carry) + 4 * KIB)

bool operand_needs_stage(const struct operand *operand)
{
    return operand->buffer && operand->buffer->size > 0 && !operand->buffer->gpu_address;
}

int stage_reserve(struct stage *stage, scand_error *err)
{
    if (stage->data)
        return 0;
    void *data;
    CUdeviceptr address;
    int status = CUDA(err, MemHostAlloc, &data, STAGE_BYTES, CU_MEMHOSTALLOC_DEVICEMAP);
    if (status < 0)
        return status;
    status = CUDA(err, MemHostGetDevicePointer, &address, data, 0);
    if (status == 0)
        *stage = (struct stage){.data = data, .gpu_address = address};
    else
        cuda.MemFreeHost(data);
    return status;
}

void stage_release(struct stage *stage)
{
    if (stage->data)
        cuda.MemFreeHost(stage->data);
    *stage = (struct stage){0};
}

static uint64_t window_offset(const struct window *window)
{
    return window->operand.offset + window->first * (uint64_t)window->operand.layout.stride;
}

static inline void copy_each(uint8_t *to, int64_t to_stride, const uint8_t *from, int64_t from_stride,
                             uint64_t count, size_t size)
{
    for (int64_t i = 0; i < (int64_t)count; i++)
        memcpy(to + i * to_stride, from + i * from_stride, size);
}

static void copy_strided(uint8_t *to, int64_t to_stride, const uint8_t *from, int64_t from_stride,
                         const struct window *window)
{
    size_t size = window->element_size;
    if (to_stride == from_stride)
        memcpy(to, from, window->count * size);
    else if (size == 4) /* a constant size makes each memcpy one instruction */
        copy_each(to, to_stride, from, from_stride, window->count, 4);
    else if (size == 8)
        copy_each(to, to_stride, from, from_stride, window->count, 8);
    else
        copy_each(to, to_stride, from, from_stride, window->count, size);
}

/* Finds the window a place that the GPU can reach. Sets *staged to that place if it is on the stage. */
static struct strided place(struct stage *stage, const struct window *window, uint8_t **staged)
{
    *staged = NULL;
    if (!window->operand.buffer || window->count == 0)
        return (struct strided){0, 0};
    if (!operand_needs_stage(&window->operand))
        return (struct strided){window->operand.buffer->gpu_address + window_offset(window),
                                window->operand.layout.stride};

    uint64_t start = stage->used;
    stage->used += divide_up(window->count * window->element_size, ALIGNMENT) * ALIGNMENT;
    assert(stage->data && stage->used <= STAGE_BYTES);
    *staged = stage->data + start;
    return (struct strided){stage->gpu_address + start, window->element_size};
}

struct strided stage_input(struct stage *stage, struct window window)
{
    uint8_t *staged;
    struct strided array = place(stage, &window, &staged);
    if (staged)
        copy_strided(staged, array.stride, window.operand.buffer->data + window_offset(&window),
                     window.operand.layout.stride, &window);
    return array;
}

struct strided stage_output(struct stage *stage, struct window window)
{
    uint8_t *staged;
    struct strided array = place(stage, &window, &staged);
    if (staged) {
        assert(stage->output_count < COUNT_OF(stage->outputs));
        stage->outputs[stage->output_count].window = window;
        stage->outputs[stage->output_count++].data = staged;
    }
    return array;
}

void stage_deliver(struct stage *stage)
{
    for (size_t i = 0; i < stage->output_count; i++) {
        const struct window *window = &stage->outputs[i].window;
        copy_strided(window->operand.buffer->data + window_offset(window), window->operand.layout.stride,
                     stage->outputs[i].data, window->element_size, window);
    }
    stage_abandon(stage);
}

void stage_abandon(struct stage *stage)
{
    stage->used = stage->output_count = 0;
}
