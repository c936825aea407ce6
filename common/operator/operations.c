#include "common/operator/operations.h"

#define INFO(name, operands, cost, ...) [DO_##name] = {#name, operands, COST_##cost},
const struct operation_info operation_infos[OPERATION_LIMIT] = {
    [DO_constant] = {"constant", 0, 0}, [DO_input] = {"input", 0, 0}, OPERATIONS(INFO)};

#define DEFINE_APPLY(name, T, Result, First, expression)                                     \
    static union scalar apply_##name##_##T(union scalar x, union scalar y, union scalar z) { \
        First a = x.First;                                                                   \
        __attribute__((unused)) T b = y.T, c = z.T;                                          \
        union scalar result = {0};                                                           \
        result.Result = (expression);                                                        \
        return result;                                                                       \
    }
DEFINITIONS(DEFINE_APPLY)

#define DEFINITION(name, T, Result, First, expression) \
    [DO_##name][TYPE_OF_##T] = {apply_##name##_##T, #expression, TYPE_OF_##Result, TYPE_OF_##First},
const struct definition operation_definitions[OPERATION_LIMIT][TYPE_LIMIT] = {DEFINITIONS(DEFINITION)};
