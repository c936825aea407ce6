/* The jobs of scanctl bench: sums of random i32, timed as a client sees them, and checked. */
#ifndef SCANCTL_TRIAL_H
#define SCANCTL_TRIAL_H

#include <stdbool.h>
#include <stdint.h>

#include "scand.h"

/* Small jobs have 16 KiB each, and a batch of them must fit. */
enum { TRIAL_SMALL_COUNT = 4096, TRIAL_BATCH = 64, TRIAL_LEAST_COUNT = TRIAL_SMALL_COUNT * TRIAL_BATCH };
enum { TRIAL_SEGMENT_LENGTH = 1000, TRIAL_COLUMNS = 1024 };

/* Each buffer has `count` inputs, room for as many outputs, and the offsets of segments. */
struct testbed {
    scand_client *client;
    uint64_t count;
    scand_buffer *host, *device; /* `device` may be NULL */
};

/* Call testbed_close either way. */
int testbed_open(struct testbed *testbed, scand_client *client, uint64_t count, bool with_device,
                 scand_error *err);
void testbed_close(struct testbed *testbed);

struct trial {
    uint32_t kind;
    enum { TRIAL_WHOLE, TRIAL_SEGMENTS, TRIAL_AXIS, TRIAL_SMALL } shape;
    unsigned in_flight; /* of small jobs */
};

struct trial_result {
    double ns;      /* for each job: the mean, after a warm-up */
    uint64_t bytes; /* that each must read and write */
};

/* A wrong result is an error. */
int trial_run(const struct trial *trial, const struct testbed *testbed, uint32_t engine, bool on_device,
              struct trial_result *result, scand_error *err);

#endif
