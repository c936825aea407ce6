/* What the tests of the plan share. Planning never looks inside a buffer, so these have only a size. */
#ifndef SCAND_TEST_PLAN_RIG_H
#define SCAND_TEST_PLAN_RIG_H

#include "common/util.h"
#include "daemon/plan/plan.h"
#include "daemon/plan/steps.h"
#include "tests/support/test.h"

static const struct plan_settings without_gpu = {.why_no_gpu = "a test", .cpu_threads = 1};

/* A packed array, in one of several buffers that are large enough for anything. */
static inline struct request_array host_array(unsigned which, uint32_t type)
{
    static uint8_t byte;
    static struct buffer buffers[8];
    buffers[which].size = 1024 * GIB;
    buffers[which].data = &byte;
    return (struct request_array){&buffers[which], buffers[which].size, .offset = GIB, .type = type};
}

/* The last arguments are the extents. */
#define SCAN_OF(type, along, ...)                                    \
    ((struct request){.axis = along,                                 \
                      .rank = COUNT_OF(((uint64_t[]){__VA_ARGS__})), \
                      .extents = (uint64_t[]){__VA_ARGS__},          \
                      .in = host_array(0, type),                     \
                      .out = host_array(1, 0)})

#define SET_STRIDES(array, ...) \
    ((array).strides = (int64_t[]){__VA_ARGS__}, (array).stride_count = COUNT_OF(((int64_t[]){__VA_ARGS__})))

static inline uint32_t op_number(const char *name)
{
    return scand_op_named(name)->number;
}

/* Good until the next call. */
static inline struct plan *plan_with(const struct plan_settings *settings, const struct request *request)
{
    static struct plan plan;
    scand_error err;
    plan_destroy(&plan);
    REQUIRE_OK(plan_make(request, settings, &plan, &err), err);
    return &plan;
}

#endif
