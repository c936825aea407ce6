/* The plain loop that the kernel tests compare with. */
#ifndef SCAND_TEST_SERIAL_H
#define SCAND_TEST_SERIAL_H

#include "common/fold/elements.h"

#include "tests/kernels/affine.h"
#include "tests/support/test.h"

struct running {
    bool has_value;
    u8 value[16];
};

static inline struct running running_start(void)
{
    struct running running = {false, {0}};
    memset(running.value, AFFINE_IDENTITY_BYTE, sizeof running.value);
    return running;
}

static inline void running_add(struct running *running, const void *element, u32 size)
{
    if (running->has_value)
        affine_compose(running->value, running->value, element, size);
    else
        memcpy(running->value, element, size);
    running->has_value = true;
}

/* Scans `count` elements in place, going on from `running`. */
static inline void serial_scan(struct running *running, u8 *elements, size_t count, u32 size, bool exclusive)
{
    for (u8 *element = elements; element < elements + count * size; element += size) {
        struct running before = *running;
        running_add(running, element, size);
        memcpy(element, exclusive ? before.value : running->value, size);
    }
}

static inline void random_maps(void *elements, size_t count, u32 size)
{
    test_random_bytes(elements, count * size);
    for (size_t i = 0; i < count; i++)
        ((u8 *)elements)[i * size] |= 1;
}

#endif
