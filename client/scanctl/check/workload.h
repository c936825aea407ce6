/* The jobs of scanctl bench: sums of random i32, timed as a client sees them, and checked. */
#ifndef SCANCTL_WORKLOAD_H
#define SCANCTL_WORKLOAD_H

#include <stdbool.h>
#include <stdint.h>

#include "scand.h"

/* Small jobs have 16 KiB each, and a batch of them must fit. */
enum { WORKLOAD_SMALL_COUNT = 4096, WORKLOAD_BATCH = 64 };
enum { WORKLOAD_SEGMENT_LENGTH = 1000, WORKLOAD_COLUMNS = 1024 };

/* Each buffer has `count` inputs, room for as many outputs, and the offsets of segments. */
struct bench_buffers {
    scand_client *client;
    uint64_t count;
    scand_buffer *host, *device; /* `device` may be NULL */
};

/* Call bench_buffers_destroy either way. */
int bench_buffers_create(struct bench_buffers *buffers, scand_client *client, uint64_t count,
                         bool with_device, scand_error *err);
void bench_buffers_destroy(struct bench_buffers *buffers);

struct workload {
    uint32_t kind;
    enum { WORKLOAD_WHOLE, WORKLOAD_SEGMENTS, WORKLOAD_AXIS, WORKLOAD_SMALL } shape;
    unsigned in_flight; /* of small jobs */
};

struct workload_result {
    double ns;      /* for each job: the mean, after a warm-up */
    uint64_t bytes; /* that each must read and write */
};

/* A wrong result is an error. */
int workload_run(const struct workload *workload, const struct bench_buffers *buffers, uint32_t engine,
                 bool on_device, struct workload_result *result, scand_error *err);

#endif
