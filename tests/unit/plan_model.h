/* An engine that is no more than daemon/engine/engine.h read aloud, for sum, argmin and latest on i64. It
 * knows no groups, starts or numbered marks. */
#ifndef SCAND_TEST_PLAN_MODEL_H
#define SCAND_TEST_PLAN_MODEL_H

#include "daemon/engine/engine.h"

/* Starts as zeros. */
struct model_fold {
    bool has_value;
    int64_t sum, least, position;
};

/* Folds in one element, and writes a scan's result to `out`, which may be NULL. */
void model_append(const scand_op *op, struct model_fold *fold, int64_t x, int64_t position, bool exclusive,
                  int64_t *out);
int64_t model_result(const scand_op *op, const struct model_fold *fold);

/* Ends the test if the step breaks a promise of engine.h. Offsets must be good. */
struct outcome model_run(const struct step *step);

#endif
