/* Runs a user's operator on the CPU: on one value, or on up to LANES independent values at a time.
 *
 * A *row* holds one record in each lane, as a column for each leaf, so every operation is one vector loop.
 * Rows and scratch are the caller's, aligned to ROW_ALIGNMENT. An evaluator never changes, so threads may
 * share it, each with its own scratch. Nothing here fails or allocates after evaluator_create.
 * daemon/engine/cpu/user_loops.c builds scans on it. */
#ifndef SCAND_OPERATOR_EVALUATOR_H
#define SCAND_OPERATOR_EVALUATOR_H

#include "common/operator/operator.h"

enum {
    LANES = 128,
    LANE_BLOCK = 32, /* work is done in whole blocks, so lanes past a count may be read, and overwritten */
    ROW_ALIGNMENT = 64,
};

/* The most that may be used; the processor may have less. Results do not depend on it, but for which NaN. */
enum evaluator_isa { EVALUATOR_PORTABLE, EVALUATOR_AVX2, EVALUATOR_AVX512 };

struct evaluator;

/* `op` must outlive it. */
int evaluator_create(const struct user_op *op, enum evaluator_isa isa, struct evaluator **out,
                     scand_error *err);
void evaluator_destroy(struct evaluator *evaluator);

/* The bytes of memory that it takes, beside its operator's. */
size_t evaluator_footprint(const struct evaluator *evaluator);

/* The cost of a function's calls of the C library. Each lane pays that, where a block's lanes share the rest.
 */
uint32_t evaluator_call_cost(const struct evaluator *evaluator, enum user_function function);

/* In bytes, and multiples of ROW_ALIGNMENT. */
size_t evaluator_scratch_size(const struct evaluator *evaluator);
size_t evaluator_row_size(const struct evaluator *evaluator, enum user_role role);

/* Moves the records at `records + lane * stride`, of any alignment, into or out of a row's first `count`
 * lanes, and touches no other record. A stride of 0 gathers one record into every lane. Gathering makes a
 * bool 0 or 1, and scattering writes padding as zero. */
void evaluator_gather(const struct evaluator *evaluator, enum user_role role, void *row, const void *records,
                      ptrdiff_t stride, uint32_t count);
void evaluator_scatter(const struct evaluator *evaluator, enum user_role role, const void *row, void *records,
                       ptrdiff_t stride, uint32_t count);

/* result = function(first, second) in each of `count` lanes. All three are rows, and the result overlaps
 * neither argument, except that load's `second` is an int64_t[LANES] of indices, and keep's result an
 * int32_t[LANES] of 0 or 1. An argument that the function lacks may be NULL, as may the indices unless
 * op->load_takes_index. */
void evaluator_run(const struct evaluator *evaluator, enum user_function function, void *result,
                   const void *first, const void *second, uint32_t count, void *scratch);

/* Runs load on elements that come as a packed array for each leaf, from element `first` on. It may use `row`,
 * which is one of inputs. Another process may be writing the arrays. */
void evaluator_load_leaves(const struct evaluator *evaluator, void *result,
                           const void *const leaves[SCAND_MAX_FIELDS], size_t first, const void *indices,
                           uint32_t count, void *row, void *scratch);

/* result = conditions[lane] ? yes : no, for rows of accumulators: how a segment starts afresh in some lanes.
 * The result overlaps neither. */
void evaluator_select(const struct evaluator *evaluator, void *result, const int32_t conditions[LANES],
                      const void *yes, const void *no, uint32_t count);

/* The same function on plain records, of any alignment; load's `second` points to one int64_t. The result may
 * be an argument, and its padding is written as zero. */
void evaluator_run_one(const struct evaluator *evaluator, enum user_function function, void *result,
                       const void *first, const void *second, void *scratch);

/* Whether load or store does nothing, so that a row of its argument is already a row of its result. */
bool evaluator_only_copies(const struct evaluator *evaluator, enum user_function function);

#endif
