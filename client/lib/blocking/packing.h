/* A copy of an array without its gaps. Dimensions keep their order in memory and their direction, so a dense
 * array of any layout moves in one piece, and the daemon sees it in the layout that it has. */
#ifndef SCAND_PACKING_H
#define SCAND_PACKING_H

#include "common/job/view.h"

struct packing {
    uint64_t size;
    uint64_t first; /* bytes from the copy's start to the first element */
    int64_t strides[SCAND_MAX_RANK];

    /* The original is runs of adjacent bytes, found by these steps, the shortest first. */
    uint64_t run_size;
    uint32_t step_count;
    struct {
        uint64_t count, stride;
    } steps[SCAND_MAX_RANK];
};

/* False if the copy would have 2^63 bytes or more. */
bool packing_plan(const struct view *view, struct packing *packing);

enum direction { INTO_COPY, OUT_OF_COPY };

/* `original` is the array's lowest byte. */
void packing_move(const struct packing *packing, uint8_t *original, uint8_t *copy, enum direction direction);

#endif
