#include "client/lib/blocking/packing.h"

#include <string.h>

/* The dimensions that lead anywhere, by the length of their strides. Returns how many there are. */
static uint32_t sort_dimensions(const struct view *view, uint32_t order[SCAND_MAX_RANK])
{
    uint32_t count = 0;
    for (uint32_t d = view->shape.rank; d-- > 0;) {
        if (view->strides[d] == 0)
            continue;
        uint32_t place = count++;
        for (; place > 0 && magnitude(view->strides[order[place - 1]]) > magnitude(view->strides[d]); place--)
            order[place] = order[place - 1];
        order[place] = d;
    }
    return count;
}

bool packing_plan(const struct view *view, struct packing *packing)
{
    uint64_t element_size = view_has_bytes(view) ? view->element_size : 0;
    *packing = (struct packing){.size = element_size, .run_size = element_size};
    uint32_t order[SCAND_MAX_RANK], count = sort_dimensions(view, order);
    for (uint32_t i = 0; i < count; i++) {
        uint64_t extent = view->shape.extents[order[i]], stride = packing->size;
        int64_t original = view->strides[order[i]];
        if (__builtin_mul_overflow(stride, extent, &packing->size) || packing->size > INT64_MAX)
            return false;
        packing->strides[order[i]] = original < 0 ? -(int64_t)stride : (int64_t)stride;
        packing->first += original < 0 ? packing->size - stride : 0;

        if (packing->step_count == 0 && magnitude(original) == stride) {
            packing->run_size = packing->size;
        } else {
            packing->steps[packing->step_count].count = extent;
            packing->steps[packing->step_count++].stride = magnitude(original);
        }
    }
    return true;
}

void packing_move(const struct packing *packing, uint8_t *original, uint8_t *copy, enum direction direction)
{
    uint64_t taken[SCAND_MAX_RANK] = {0}, at = 0;
    for (uint64_t done = 0; done < packing->size; done += packing->run_size) {
        if (direction == INTO_COPY)
            memcpy(copy + done, original + at, packing->run_size);
        else
            memcpy(original + at, copy + done, packing->run_size);

        for (uint32_t i = 0; i < packing->step_count; i++) {
            at += packing->steps[i].stride;
            if (++taken[i] < packing->steps[i].count)
                break;
            at -= taken[i] * packing->steps[i].stride;
            taken[i] = 0;
        }
    }
}
