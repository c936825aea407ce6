/* What device.c shares with the other rows on the GPU. */
#ifndef SCAND_BENCH_DEVICE_H
#define SCAND_BENCH_DEVICE_H

#include "tests/bench/bench.h"

/* Each array has GPU_FIXTURE_BYTES. */
struct device_memory {
    scand_client *client;
    uint8_t *host;
    scand_array our_in, our_out;
    uint8_t *rival_in, *rival_out;
    double copy_bytes_per_ns; /* read plus written */
};

/* For one row, which may overwrite it all. */
struct device_memory device_borrow(void);

/* Prints the row, if this machine cannot measure it. */
bool device_is_skipped(const char *name);

struct target device_target(struct target on_h100);

/* With f32 of both signs and many magnitudes, so that their sums are rounded even in f64. */
void fill_unevenly(void *floats, uint64_t count);

/* Good until the next call. */
const char *cub_label(const struct rival *rival);

#endif
