/* A libFuzzer target. Any bytes are either refused with a place and a reason, or make an operator whose lanes
 * agree with its single values. */
#undef NDEBUG
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/fold/types.h"
#include "daemon/engine/evaluator/evaluator.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void *new_row(size_t size)
{
    return memset(aligned_alloc(ROW_ALIGNMENT, size), 0xa5, size);
}

static bool is_nan(uint32_t type, const void *value)
{
    double number;
    type_convert(type, value, SCAND_F64, &number);
    return isnan(number);
}

static void compare(const struct user_op *op, const struct evaluator *evaluator, enum user_function function,
                    const uint8_t *record)
{
    enum user_role from = function == USER_LOAD ? USER_IN : USER_ACC,
                   to = function == USER_STORE ? USER_OUT : USER_ACC;
    _Alignas(ROW_ALIGNMENT) int64_t indices[LANES] = {5};
    uint8_t one[USER_OP_MAX_SIZE], lane[USER_OP_MAX_SIZE];
    void *scratch = new_row(evaluator_scratch_size(evaluator)),
         *result = new_row(evaluator_row_size(evaluator, to));
    void *first = new_row(evaluator_row_size(evaluator, from)),
         *second = new_row(evaluator_row_size(evaluator, from));
    evaluator_gather(evaluator, from, first, record, 0, 1);
    evaluator_gather(evaluator, from, second, record + 1, 0, 1);
    evaluator_run(evaluator, function, result, first, function == USER_LOAD ? indices : second, 1, scratch);
    evaluator_scatter(evaluator, to, result, lane, 0, 1);
    evaluator_run_one(evaluator, function, one, record, function == USER_LOAD ? (void *)indices : record + 1,
                      scratch);

    /* Which NaN an operation gives is open, and copysign can show it. */
    const struct user_type *type = user_op_type(op, to);
    for (const struct user_leaf *leaf = type->leaves; leaf < type->leaves + type->leaf_count; leaf++)
        assert(memcmp(one + leaf->offset, lane + leaf->offset, type_info(leaf->type)->size) == 0 ||
               (is_nan(leaf->type, one + leaf->offset) && is_nan(leaf->type, lane + leaf->offset)) ||
               strstr(op->text, "copysign"));
    free(scratch);
    free(result);
    free(first);
    free(second);
}

static void compare_keep(const struct user_op *op, const struct evaluator *evaluator, const uint8_t *record)
{
    _Alignas(ROW_ALIGNMENT) int32_t truths[LANES];
    uint8_t one;
    void *scratch = new_row(evaluator_scratch_size(evaluator)),
         *row = new_row(evaluator_row_size(evaluator, USER_IN));
    evaluator_gather(evaluator, USER_IN, row, record, 0, 1);
    evaluator_run(evaluator, USER_KEEP, truths, row, NULL, 1, scratch);
    evaluator_run_one(evaluator, USER_KEEP, &one, record, NULL, scratch);
    assert(one <= 1 && (truths[0] == one || strstr(op->text, "copysign") || strstr(op->text, "signbit")));
    free(scratch);
    free(row);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    scand_error err;
    struct user_op *op;
    if (user_op_create("op.c", (const char *)bytes, size, &op, &err) < 0) {
        int place = 0;
        sscanf(err.message, "op.c:%*u:%*u: %n", &place);
        assert(place > 0 && err.message[place] && strlen(err.message) < sizeof err.message - 1);
        for (const char *c = err.message; *c; c++)
            assert(*c >= ' ' && *c < 0x7f);
        return 0;
    }
    uint8_t record[USER_OP_MAX_SIZE + 1];
    for (size_t i = 0; i < sizeof record; i++)
        record[i] = (uint8_t)(bytes[i % size] * 37);
    struct evaluator *evaluator;
    assert(evaluator_create(op, EVALUATOR_PORTABLE, &evaluator, &err) == 0);
    for (enum user_function function = 0; function < USER_KEEP; function++)
        compare(op, evaluator, function, record);
    compare_keep(op, evaluator, record);
    evaluator_destroy(evaluator);
    user_op_destroy(op);
    return 0;
}
