/* The bytes that a queue's latest jobs read and write, to tell which of them a new job must wait for.
 * Jobs are numbered from 1. Two buffers are never taken to share memory. No locks: one thread uses it. */
#ifndef SCAND_CLAIMS_H
#define SCAND_CLAIMS_H

#include "daemon/plan/plan.h"

/* A job waits for any whose claim it pushes out, so this bounds how many of a queue's jobs overlap. */
enum { CLAIM_RING_SIZE = 128 };

/* Start from zeros. */
struct claims {
    struct claim_ring {
        uint64_t count; /* ever added */
        struct claim {
            struct byte_range range;
            uint64_t job;
            /* It ends a row of so many claims that ascend through one buffer, from that byte on. */
            uint64_t row_length, row_begin;
        } latest[CLAIM_RING_SIZE];
    } reads, writes;
};

/* Adds the claims of `job`, and returns the last job that must end before it starts, or `after` if that is
 * later. Jobs must start in order. */
uint64_t claims_add(struct claims *claims, const struct footprint *footprint, uint64_t job, uint64_t after);

#endif
