/* What the evaluator's files share: lane_loops.h has its inner loops, compiled once for each instruction set,
 * and evaluator_steps.c turns a routine into a list of those. */
#ifndef SCAND_OPERATOR_EVALUATOR_PARTS_H
#define SCAND_OPERATOR_EVALUATOR_PARTS_H

#include "common/operator/operations.h"
#include "common/util.h"
#include "daemon/engine/evaluator/evaluator.h"

/* One operation on columns, in `count` lanes and perhaps the rest of their last block. */
typedef void lane_loop(void *result, const void *a, const void *b, const void *c, size_t count);

typedef void lane_gather(void *column, const char *records, ptrdiff_t stride, size_t count);
typedef void lane_scatter(const void *column, char *records, ptrdiff_t stride, size_t count);

/* What moves between a record and columns: a leaf, by its SCAND_ type, or two adjacent leaves of 4 bytes
 * or 8. */
enum { MOVE_PAIR = TYPE_LIMIT, MOVE_WIDE_PAIR, MOVE_LIMIT };

struct lane_loops {
    lane_loop *operations[OPERATION_LIMIT][TYPE_LIMIT]; /* a constant's `a` is one union scalar */
    lane_gather *gathers[MOVE_LIMIT];
    lane_scatter *scatters[MOVE_LIMIT];
};

extern const struct lane_loops portable_lane_loops, avx2_lane_loops, avx512_lane_loops;

/* Where a column lies. An immediate is no column, but lies among the routine's instructions. An input's leaf
 * that comes apart from the others is an area of its own. */
enum area { AREA_FIRST, AREA_SECOND, AREA_RESULT, AREA_SCRATCH, AREA_IMMEDIATES, AREA_LEAVES };

struct column {
    uint32_t area, offset;
};

struct lane_step {
    lane_loop *loop;
    struct column result, operands[3];
};

struct lane_program {
    struct lane_step *steps;
    uint32_t step_count;
};

struct row_layout {
    const struct user_type *type;
    uint32_t size;
    bool has_padding;
    uint32_t columns[USER_OP_MAX_SIZE]; /* each leaf's offset in a row */
    uint8_t sizes[USER_OP_MAX_SIZE];    /* of each in a record */
    uint8_t moves[USER_OP_MAX_SIZE];    /* 0 for the second leaf of a pair */
};

/* Rows go by their roles, and then comes that of keep's result. */
enum { ROW_OF_TRUTHS = USER_ROLES, ROW_KINDS };

struct evaluator {
    const struct user_op *op;
    const struct lane_loops *loops;
    struct row_layout rows[ROW_KINDS];
    struct lane_program programs[USER_FUNCTIONS], load_of_leaves;
    bool load_divides; /* a loop may read a divisor again after testing it, so it must not be a client's */
    size_t scratch_size;
    uint32_t call_costs[USER_FUNCTIONS];
};

static const struct {
    uint32_t parameter, result;
} roles[USER_FUNCTIONS] = {
    [USER_COMBINE] = {USER_ACC, USER_ACC},  [USER_IDENTITY] = {USER_ACC, USER_ACC},
    [USER_LOAD] = {USER_IN, USER_ACC},      [USER_STORE] = {USER_ACC, USER_OUT},
    [USER_KEEP] = {USER_IN, ROW_OF_TRUTHS},
};

static inline uint32_t column_size(uint32_t type)
{
    return LANES * type_info(promoted_type(type))->size;
}

/* Needs the rows laid out. False if memory ran out. */
bool evaluator_write_program(struct evaluator *evaluator, enum user_function function, bool has_leaves_apart,
                             struct lane_program *program);

#endif
