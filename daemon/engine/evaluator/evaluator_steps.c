/* From a routine to the steps that run it: a vector loop for each operation, and a column for each value. */
#include <stdlib.h>

#include "daemon/engine/evaluator/evaluator_parts.h"

struct placement {
    struct column column;
    bool is_placed;
    uint32_t last_reader;
    struct placement *next_free;
};

/* A column of scratch is used again as soon as its value is dead, the latest first, to stay in the cache. */
struct allocator {
    struct placement *free[2]; /* narrow and wide */
    uint32_t size;
};

static struct placement **free_list(struct allocator *allocator, uint32_t type)
{
    return &allocator->free[type_info(type)->size == 8];
}

static struct column allocate_column(struct allocator *allocator, uint32_t type)
{
    struct placement **list = free_list(allocator, type), *dead = *list;
    if (dead) {
        *list = dead->next_free;
        return dead->column;
    }
    allocator->size += column_size(type);
    return (struct column){AREA_SCRATCH, allocator->size - column_size(type)};
}

static void release_operands(struct allocator *allocator, const struct routine *routine, uint32_t reader,
                             struct placement *placements)
{
    const struct instruction *instruction = &routine->instructions[reader];
    for (uint32_t i = 0; i < operation_infos[instruction->operation].operand_count; i++) {
        struct placement *operand = &placements[instruction->operands[i]];
        if (operand->column.area != AREA_SCRATCH || operand->last_reader != reader)
            continue;
        struct placement **list =
            free_list(allocator, routine->instructions[instruction->operands[i]].result_type);
        operand->last_reader = 0; /* it may be two of the operands */
        operand->next_free = *list;
        *list = operand;
    }
}

/* Inputs are read where they lie, and results are computed where they belong. */
static void place_ends(const struct evaluator *evaluator, enum user_function function, bool has_leaves_apart,
                       struct placement *placements)
{
    const struct routine *routine = &evaluator->op->routines[function];
    const struct row_layout *parameter = &evaluator->rows[roles[function].parameter];
    uint32_t leaf_count = parameter->type->leaf_count;
    for (uint32_t i = 0; i < routine->length; i++) {
        const struct instruction *instruction = &routine->instructions[i];
        uint32_t number = instruction->immediate.u32;
        if (instruction->operation == DO_input && has_leaves_apart && number < leaf_count)
            placements[i] = (struct placement){.column = {AREA_LEAVES + number, 0}, .is_placed = true};
        else if (instruction->operation == DO_input)
            placements[i] = (struct placement){.column = {number < leaf_count ? AREA_FIRST : AREA_SECOND,
                                                          parameter->columns[number % leaf_count]},
                                               .is_placed = true};
        for (uint32_t k = 0; k < operation_infos[instruction->operation].operand_count; k++)
            placements[instruction->operands[k]].last_reader = i;
    }
    for (uint32_t i = 0; i < routine->result_count; i++)
        if (!placements[routine->results[i]].is_placed)
            placements[routine->results[i]] = (struct placement){
                .column = {AREA_RESULT, evaluator->rows[roles[function].result].columns[i]},
                .is_placed = true};
}

static struct lane_step step_for(const struct evaluator *evaluator, const struct routine *routine, uint32_t i,
                                 const struct placement *placements)
{
    const struct instruction *instruction = &routine->instructions[i];
    struct lane_step step = {.loop = evaluator->loops->operations[instruction->operation][instruction->type],
                             .result = placements[i].column};
    uint32_t count = operation_infos[instruction->operation].operand_count;
    struct column immediate = {AREA_IMMEDIATES,
                               (uint32_t)(i * sizeof *instruction + offsetof(struct instruction, immediate))};
    for (uint32_t k = 0; k < 3; k++) /* a loop reads three operands, however many it uses */
        step.operands[k] = count ? placements[instruction->operands[k < count ? k : 0]].column : immediate;
    return step;
}

bool evaluator_write_program(struct evaluator *evaluator, enum user_function function, bool has_leaves_apart,
                             struct lane_program *program)
{
    const struct routine *routine = &evaluator->op->routines[function];
    program->steps = calloc(routine->length + routine->result_count, sizeof *program->steps);
    struct placement *placements = program->steps ? calloc(routine->length, sizeof *placements) : NULL;
    if (!placements)
        return false;
    place_ends(evaluator, function, has_leaves_apart, placements);

    struct allocator allocator = {0};
    for (uint32_t i = 0; i < routine->length; i++) {
        if (routine->instructions[i].operation == DO_input)
            continue;
        if (!placements[i].is_placed)
            placements[i].column = allocate_column(&allocator, routine->instructions[i].result_type);
        program->steps[program->step_count++] = step_for(evaluator, routine, i, placements);
        release_operands(&allocator, routine, i, placements);
    }
    for (uint32_t i = 0; i < routine->result_count; i++) {
        struct column from = placements[routine->results[i]].column;
        struct column to = {AREA_RESULT, evaluator->rows[roles[function].result].columns[i]};
        uint32_t type = routine->instructions[routine->results[i]].result_type;
        if (from.area != to.area || from.offset != to.offset)
            program->steps[program->step_count++] =
                (struct lane_step){evaluator->loops->operations[DO_copy][type], to, {from, from, from}};
    }
    free(placements);

    size_t one_size = divide_up(routine->length * sizeof(union scalar), ROW_ALIGNMENT) * ROW_ALIGNMENT;
    evaluator->scratch_size = max_u64(evaluator->scratch_size, max_u64(allocator.size, one_size));
    return true;
}
