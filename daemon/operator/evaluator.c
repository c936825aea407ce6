#include "daemon/operator/evaluator.h"

#include <stdlib.h>

#include "common/error.h"
#include "common/util.h"
#include "daemon/operator/lanes.h"

/* Where a column lies. An immediate is no column, but lies among the routine's instructions. */
enum area { AREA_FIRST, AREA_SECOND, AREA_RESULT, AREA_SCRATCH, AREA_IMMEDIATES, AREAS };

struct column {
    uint32_t area, offset;
};

struct step {
    lane_loop *loop;
    struct column result, operands[3];
};

struct program {
    struct step *steps;
    uint32_t step_count;
};

struct row_layout {
    const struct user_type *type;
    uint32_t size;
    bool has_padding;
    uint32_t columns[USER_OP_MAX_SIZE]; /* each leaf's offset in a row */
    uint8_t moves[USER_OP_MAX_SIZE];    /* 0 for the second leaf of a pair */
};

struct evaluator {
    const struct user_op *op;
    const struct lane_loops *loops;
    struct row_layout rows[USER_ROLES];
    struct program programs[USER_FUNCTIONS];
    size_t scratch_size;
};

static const struct {
    enum user_role parameter, result;
} roles[USER_FUNCTIONS] = {
    [USER_COMBINE] = {USER_ACC, USER_ACC},
    [USER_IDENTITY] = {USER_ACC, USER_ACC},
    [USER_LOAD] = {USER_IN, USER_ACC},
    [USER_STORE] = {USER_ACC, USER_OUT},
};

static uint32_t column_size(uint32_t type)
{
    return LANES * type_info(promoted_type(type))->size;
}

static size_t blocks_of(uint32_t count)
{
    return divide_up(count, LANE_BLOCK);
}

/* ---- Rows ---- */

static void lay_out_row(struct row_layout *row, const struct user_type *type)
{
    const struct user_leaf *leaves = type->leaves;
    uint32_t bytes = 0;
    row->type = type;
    for (uint32_t i = 0; i < type->leaf_count; i++) {
        uint32_t size = type_info(leaves[i].type)->size;
        row->columns[i] = row->size;
        row->size += column_size(leaves[i].type);
        bytes += size;
        if (i > 0 && size == 4 && leaves[i].offset == leaves[i - 1].offset + 4 &&
            row->moves[i - 1] == leaves[i - 1].type && type_info(leaves[i - 1].type)->size == 4)
            row->moves[i - 1] = MOVE_PAIR;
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
            blocks_of(count));
    }
}

/* ---- Giving each value a column ---- */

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
static void place_ends(const struct evaluator *evaluator, enum user_function function,
                       struct placement *placements)
{
    const struct routine *routine = &evaluator->op->routines[function];
    const struct row_layout *parameter = &evaluator->rows[roles[function].parameter];
    uint32_t leaf_count = user_op_type(evaluator->op, roles[function].parameter)->leaf_count;
    for (uint32_t i = 0; i < routine->length; i++) {
        const struct instruction *instruction = &routine->instructions[i];
        uint32_t number = instruction->immediate.u32;
        if (instruction->operation == DO_input)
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

static struct step step_for(const struct evaluator *evaluator, const struct routine *routine, uint32_t i,
                            const struct placement *placements)
{
    const struct instruction *instruction = &routine->instructions[i];
    struct step step = {.loop = evaluator->loops->operations[instruction->operation][instruction->type],
                        .result = placements[i].column};
    uint32_t count = operation_infos[instruction->operation].operand_count;
    struct column immediate = {AREA_IMMEDIATES,
                               (uint32_t)(i * sizeof *instruction + offsetof(struct instruction, immediate))};
    for (uint32_t k = 0; k < 3; k++) /* a loop reads three operands, however many it uses */
        step.operands[k] = count ? placements[instruction->operands[k < count ? k : 0]].column : immediate;
    return step;
}

static bool write_program(struct evaluator *evaluator, enum user_function function)
{
    const struct routine *routine = &evaluator->op->routines[function];
    struct program *program = &evaluator->programs[function];
    program->steps = calloc(routine->length + routine->result_count, sizeof *program->steps);
    struct placement *placements = program->steps ? calloc(routine->length, sizeof *placements) : NULL;
    if (!placements)
        return false;
    place_ends(evaluator, function, placements);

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
                (struct step){evaluator->loops->operations[DO_copy][type], to, {from, from, from}};
    }
    free(placements);

    size_t one_size = divide_up(routine->length * sizeof(union scalar), ROW_ALIGNMENT) * ROW_ALIGNMENT;
    evaluator->scratch_size = max_u64(evaluator->scratch_size, max_u64(allocator.size, one_size));
    return true;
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

int evaluator_create(const struct user_op *op, enum evaluator_isa isa, struct evaluator **out,
                     scand_error *err)
{
    struct evaluator *evaluator = calloc(1, sizeof *evaluator);
    if (!evaluator)
        goto no_memory;
    evaluator->op = op;
    evaluator->loops = choose_loops(isa);
    for (enum user_role role = 0; role < USER_ROLES; role++)
        lay_out_row(&evaluator->rows[role], user_op_type(op, role));
    for (enum user_function function = 0; function < USER_FUNCTIONS; function++)
        if (!write_program(evaluator, function))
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
    const struct program *program = &evaluator->programs[function];
    size_t blocks = blocks_of(count);
#define ADDRESS(column) (areas[(column).area] + (column).offset)
    for (const struct step *step = program->steps, *end = step + program->step_count; step < end; step++)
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
