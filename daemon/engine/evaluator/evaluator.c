/* Makes an evaluator, and moves records through it. */
#include <stdlib.h>

#include "common/error.h"
#include "daemon/engine/evaluator/evaluator_parts.h"

/* ---- Rows ---- */

/* `row` starts as zeros. */
static void lay_out_row(struct row_layout *row, const struct user_type *type)
{
    const struct user_leaf *leaves = type->leaves;
    uint32_t bytes = 0;
    row->type = type;
    for (uint32_t i = 0; i < type->leaf_count; i++) {
        uint32_t size = type_info(leaves[i].type)->size;
        row->sizes[i] = (uint8_t)size;
        row->columns[i] = row->size;
        row->size += column_size(leaves[i].type);
        bytes += size;
        if (i > 0 && size >= 4 && leaves[i].offset == leaves[i - 1].offset + size &&
            row->moves[i - 1] == leaves[i - 1].type && type_info(leaves[i - 1].type)->size == size)
            row->moves[i - 1] = size == 4 ? MOVE_PAIR : MOVE_WIDE_PAIR;
        else
            row->moves[i] = (uint8_t)leaves[i].type;
    }
    row->has_padding = bytes < type->size;
}

size_t evaluator_row_size(const struct evaluator *evaluator, enum user_role role)
{
    return evaluator->rows[role].size;
}

void evaluator_gather(const struct evaluator *evaluator, enum user_role role, void *row, const void *records,
                      ptrdiff_t stride, uint32_t count)
{
    const struct row_layout *layout = &evaluator->rows[role];
    for (uint32_t i = 0; i < layout->type->leaf_count; i++)
        if (layout->moves[i])
            evaluator->loops->gathers[layout->moves[i]](
                (char *)row + layout->columns[i], (const char *)records + layout->type->leaves[i].offset,
                stride, count);
}

/* Each gap between leaves is written as zeros of the widths that alignment leaves. */
static void scatter_padding(const struct evaluator *evaluator, const struct user_type *type, char *records,
                            ptrdiff_t stride, uint32_t count)
{
    static const uint32_t zeros[LANES];
    for (uint32_t i = 0; i < type->leaf_count; i++) {
        uint32_t offset = type->leaves[i].offset + type_info(type->leaves[i].type)->size;
        uint32_t end = i + 1 < type->leaf_count ? type->leaves[i + 1].offset : type->size;
        for (uint32_t piece; offset < end; offset += type_info(piece)->size) {
            piece = padding_type(offset);
            evaluator->loops->scatters[piece](zeros, records + offset, stride, count);
        }
    }
}

void evaluator_scatter(const struct evaluator *evaluator, enum user_role role, const void *row, void *records,
                       ptrdiff_t stride, uint32_t count)
{
    const struct row_layout *layout = &evaluator->rows[role];
    for (uint32_t i = 0; i < layout->type->leaf_count; i++)
        if (layout->moves[i])
            evaluator->loops->scatters[layout->moves[i]]((const char *)row + layout->columns[i],
                                                         (char *)records + layout->type->leaves[i].offset,
                                                         stride, count);
    if (layout->has_padding)
        scatter_padding(evaluator, layout->type, records, stride, count);
}

void evaluator_select(const struct evaluator *evaluator, void *result, const int32_t conditions[LANES],
                      const void *yes, const void *no, uint32_t count)
{
    const struct row_layout *layout = &evaluator->rows[USER_ACC];
    for (uint32_t i = 0; i < layout->type->leaf_count; i++) {
        uint32_t offset = layout->columns[i];
        evaluator->loops->operations[DO_select][promoted_type(layout->type->leaves[i].type)](
            (char *)result + offset, conditions, (const char *)yes + offset, (const char *)no + offset,
            count);
    }
}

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

static bool divides_integers(const struct routine *routine)
{
    for (const struct instruction *i = routine->instructions; i < routine->instructions + routine->length;
         i++)
        if ((i->operation == DO_div || i->operation == DO_rem) && type_info(i->type)->class != TYPE_FLOAT)
            return true;
    return false;
}

/* A looping one takes a turn for each bit of the exponents' difference, and the data may be chosen for that.
 */
static uint32_t cost_of_calls(const struct routine *routine)
{
    uint32_t sum = 0;
    for (const struct instruction *i = routine->instructions; i < routine->instructions + routine->length;
         i++) {
        uint32_t cost = operation_infos[i->operation].cost;
        sum += cost == COST_LOOPING ? 10 * cost : cost == COST_APPROXIMATE ? cost : 0;
    }
    return sum;
}

int evaluator_create(const struct user_op *op, enum evaluator_isa isa, struct evaluator **out,
                     scand_error *err)
{
    static struct user_leaf truth_leaf = {.type = SCAND_BOOL};
    static const struct user_type truth = {.size = 1, .alignment = 1, .leaf_count = 1, .leaves = &truth_leaf};
    struct evaluator *evaluator = calloc(1, sizeof *evaluator);
    if (!evaluator)
        goto no_memory;
    evaluator->op = op;
    evaluator->loops = choose_loops(isa);
    for (enum user_role role = 0; role < USER_ROLES; role++)
        lay_out_row(&evaluator->rows[role], user_op_type(op, role));
    lay_out_row(&evaluator->rows[ROW_OF_TRUTHS], &truth);
    for (enum user_function function = 0; function < USER_FUNCTIONS; function++)
        if (!evaluator_write_program(evaluator, function, false, &evaluator->programs[function]))
            goto no_memory;
    if (!evaluator_write_program(evaluator, USER_LOAD, true, &evaluator->load_of_leaves))
        goto no_memory;
    for (enum user_function function = 0; function < USER_FUNCTIONS; function++)
        evaluator->call_costs[function] = cost_of_calls(&op->routines[function]);
    evaluator->load_divides = divides_integers(&op->routines[USER_LOAD]);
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
    free(evaluator->load_of_leaves.steps);
    free(evaluator);
}

size_t evaluator_footprint(const struct evaluator *evaluator)
{
    size_t steps = evaluator->load_of_leaves.step_count;
    for (int i = 0; i < USER_FUNCTIONS; i++)
        steps += evaluator->programs[i].step_count;
    return sizeof *evaluator + steps * sizeof(struct lane_step);
}

uint32_t evaluator_call_cost(const struct evaluator *evaluator, enum user_function function)
{
    return evaluator->call_costs[function];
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

static void run_program(const struct lane_program *program, char *const *areas, uint32_t count)
{
#define ADDRESS(column) (areas[(column).area] + (column).offset)
    for (const struct lane_step *step = program->steps, *end = step + program->step_count; step < end; step++)
        step->loop(ADDRESS(step->result), ADDRESS(step->operands[0]), ADDRESS(step->operands[1]),
                   ADDRESS(step->operands[2]), count);
#undef ADDRESS
}

void evaluator_run(const struct evaluator *evaluator, enum user_function function, void *result,
                   const void *first, const void *second, uint32_t count, void *scratch)
{
    char *const areas[] = {(char *)first, (char *)second, result, scratch,
                           (char *)evaluator->op->routines[function].instructions};
    run_program(&evaluator->programs[function], areas, count);
}

void evaluator_load_leaves(const struct evaluator *evaluator, void *result,
                           const void *const leaves[SCAND_MAX_FIELDS], size_t first, const void *indices,
                           uint32_t count, void *row, void *scratch)
{
    const struct row_layout *layout = &evaluator->rows[USER_IN];
    char *areas[AREA_LEAVES + SCAND_MAX_FIELDS];
    areas[AREA_SECOND] = (char *)indices;
    areas[AREA_RESULT] = result;
    areas[AREA_SCRATCH] = scratch;
    areas[AREA_IMMEDIATES] = (char *)evaluator->op->routines[USER_LOAD].instructions;
    bool may_stay = count % LANE_BLOCK == 0 && !evaluator->load_divides;
    for (uint32_t i = 0; i < layout->type->leaf_count; i++) {
        uint32_t type = layout->type->leaves[i].type, size = layout->sizes[i];
        char *array = (char *)leaves[i] + first * size;
        bool stays = may_stay && size >= sizeof(u32); /* such an array is a column already */
        areas[AREA_LEAVES + i] = stays ? array : (char *)row + layout->columns[i];
        if (!stays)
            evaluator->loops->gathers[type](areas[AREA_LEAVES + i], array, size, count);
    }
    run_program(&evaluator->load_of_leaves, areas, count);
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
