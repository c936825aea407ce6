#include <stdlib.h>

#include "common/error.h"
#include "daemon/engine/evaluator/evaluator_parts.h"

/* ---- Making one ---- */

static const struct lane_loops *choose_loops(enum evaluator_isa isa)
{
#ifdef __x86_64__
    if (isa >= EVALUATOR_AVX512 && __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw"))
        return &avx512_lane_loops;
    if (isa >= EVALUATOR_AVX2 && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return &avx2_lane_loops;
#endif
    (void)isa;
    return &portable_lane_loops;
}

int evaluator_create(const struct user_op *op, enum evaluator_isa isa, struct evaluator **out,
                     scand_error *err)
{
    struct evaluator *evaluator = calloc(1, sizeof *evaluator);
    if (!evaluator)
        goto no_memory;
    evaluator->op = op;
    evaluator->loops = choose_loops(isa);
    for (enum user_role role = 0; role < USER_ROLES; role++)
        evaluator_lay_out_row(&evaluator->rows[role], user_op_type(op, role));
    for (enum user_function function = 0; function < USER_FUNCTIONS; function++)
        if (!evaluator_write_program(evaluator, function))
            goto no_memory;
    *out = evaluator;
    return 0;
no_memory:
    evaluator_destroy(evaluator);
    return fail(err, SCAND_ERR_NO_MEMORY, "out of memory for an operator's evaluator");
}

void evaluator_destroy(struct evaluator *evaluator)
{
    if (!evaluator)
        return;
    for (int i = 0; i < USER_FUNCTIONS; i++)
        free(evaluator->programs[i].steps);
    free(evaluator);
}

size_t evaluator_scratch_size(const struct evaluator *evaluator)
{
    return evaluator->scratch_size;
}

bool evaluator_only_copies(const struct evaluator *evaluator, enum user_function function)
{
    const struct routine *routine = &evaluator->op->routines[function];
    if (routine->result_count != evaluator->rows[roles[function].parameter].type->leaf_count)
        return false;
    for (uint32_t i = 0; i < routine->result_count; i++) {
        const struct instruction *result = &routine->instructions[routine->results[i]];
        if (result->operation != DO_input || result->immediate.u32 != i)
            return false;
    }
    return true;
}

/* ---- Running ---- */

void evaluator_run(const struct evaluator *evaluator, enum user_function function, void *result,
                   const void *first, const void *second, uint32_t count, void *scratch)
{
    char *const areas[AREAS] = {(char *)first, (char *)second, result, scratch,
                                (char *)evaluator->op->routines[function].instructions};
    const struct lane_program *program = &evaluator->programs[function];
    size_t blocks = blocks_of(count);
#define ADDRESS(column) (areas[(column).area] + (column).offset)
    for (const struct lane_step *step = program->steps, *end = step + program->step_count; step < end; step++)
        step->loop(ADDRESS(step->result), ADDRESS(step->operands[0]), ADDRESS(step->operands[1]),
                   ADDRESS(step->operands[2]), blocks);
#undef ADDRESS
}

static union scalar read_input(const struct evaluator *evaluator, enum user_function function,
                               uint32_t number, const char *first, const char *second)
{
    static const struct user_leaf index = {.type = SCAND_I64};
    const struct user_type *type = evaluator->rows[roles[function].parameter].type;
    bool is_first = number < type->leaf_count;
    const struct user_leaf *leaf = is_first                ? &type->leaves[number]
                                   : function == USER_LOAD ? &index
                                                           : &type->leaves[number - type->leaf_count];
    union scalar value = {0};
    portable_lane_loops.gathers[leaf->type](&value, (is_first ? first : second) + leaf->offset, 0, 1);
    return value;
}

void evaluator_run_one(const struct evaluator *evaluator, enum user_function function, void *result,
                       const void *first, const void *second, void *scratch)
{
    const struct routine *routine = &evaluator->op->routines[function];
    union scalar *values = scratch;
    for (uint32_t i = 0; i < routine->length; i++) {
        const struct instruction *instruction = &routine->instructions[i];
        const uint32_t *operands = instruction->operands;
        if (instruction->operation == DO_constant)
            values[i] = instruction->immediate;
        else if (instruction->operation == DO_input)
            values[i] = read_input(evaluator, function, instruction->immediate.u32, first, second);
        else
            values[i] = operation_definitions[instruction->operation][instruction->type].apply(
                values[operands[0]], values[operands[1]], values[operands[2]]);
    }
    const struct row_layout *layout = &evaluator->rows[roles[function].result];
    if (layout->has_padding)
        memset(result, 0, layout->type->size);
    for (uint32_t i = 0; i < routine->result_count; i++) {
        const struct user_leaf *leaf = &layout->type->leaves[i];
        portable_lane_loops.scatters[leaf->type](&values[routine->results[i]], (char *)result + leaf->offset,
                                                 0, 1);
    }
}
