/* The evaluator's inner loops, one set for each instruction set. */
#ifndef SCAND_OPERATOR_LANES_H
#define SCAND_OPERATOR_LANES_H

#include "common/operator/operations.h"
#include "daemon/engine/evaluator/evaluator.h"

/* One operation on columns, in whole blocks of lanes. */
typedef void lane_loop(void *result, const void *a, const void *b, const void *c, size_t blocks);

typedef void lane_gather(void *column, const char *records, ptrdiff_t stride, size_t count);
typedef void lane_scatter(const void *column, char *records, ptrdiff_t stride, size_t count);

/* What moves between a record and columns: a leaf, by its SCAND_ type, or two adjacent leaves of 4 bytes. */
enum { MOVE_PAIR = TYPE_LIMIT, MOVE_LIMIT };

struct lane_loops {
    lane_loop *operations[OPERATION_LIMIT][TYPE_LIMIT]; /* a constant's `a` is one union scalar */
    lane_gather *gathers[MOVE_LIMIT];
    lane_scatter *scatters[MOVE_LIMIT];
};

extern const struct lane_loops portable_lane_loops, avx2_lane_loops, avx512_lane_loops;

#endif
