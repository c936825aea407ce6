/* The ferry: a second way across the bus for a long scan. Rather than have the kernel read and write host
 * memory, the copy engines carry each slice to a berth in GPU memory and back, while the kernel works on
 * another in place. Which way is faster depends on the host and its other tenants, so the ferry times both
 * and takes the better. The bits are the same. It belongs to one stream. */
#ifndef SCAND_GPU_FERRY_H
#define SCAND_GPU_FERRY_H

#include "common/util.h"
#include "daemon/engine/engine.h"
#include "daemon/engine/gpu/driver.h"

/* One loading, one in the kernel, one unloading, and slack for when a direction falls behind. */
enum { FERRY_BERTHS = 5 };
#define FERRY_SLICE_BYTES (8 * MIB)

/* What each way has lately done. Starts as zeros. */
struct crossings {
    uint64_t count;
    double direct_ns_per_byte, ferried_ns_per_byte;
};

struct ferry {
    CUstream up, down;
    CUdeviceptr berths;
    CUevent step_done[FERRY_BERTHS]; /* the latest of a berth's loading, kernel and unloading */
    uint64_t trips;
    struct crossings crossings;
};

/* Whether or not it succeeds, ferry_destroy must follow. */
int ferry_create(struct ferry *ferry, scand_error *err);
void ferry_destroy(struct ferry *ferry);

/* The bytes that the step would send each way; 0 if it cannot go by ferry. */
uint64_t ferry_cargo(const struct step *step);

/* Whether a cargo should go by ferry; and afterwards, how long it took, if it had the bus to itself. */
bool crossings_favour_ferry(const struct crossings *crossings, uint64_t cargo);
void crossings_note(struct crossings *crossings, bool was_ferried, uint64_t cargo, uint64_t elapsed_ns);

/* Loads bytes `begin` to `end` - 1 of an operand into the next berth, once that is free. What follows in
 * `stream` finds them at those offsets from *origin. */
int ferry_load(struct ferry *ferry, CUstream stream, const struct operand *from, uint64_t begin, uint64_t end,
               uint64_t *origin, scand_error *err);

/* Takes them back, after what is now in `stream`. */
int ferry_unload(struct ferry *ferry, CUstream stream, const struct operand *to, uint64_t begin, uint64_t end,
                 uint64_t origin, scand_error *err);

/* Makes `stream` wait for the last unloading. */
int ferry_join(struct ferry *ferry, CUstream stream, scand_error *err);

/* After a failure: waits until no copy touches a client's bytes. */
void ferry_halt(struct ferry *ferry);

#endif
