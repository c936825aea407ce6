#include "daemon/engine/cpu/user.h"

#include <string.h>

#include "common/copy.h"
#include "common/operator/operations.h"
#include "common/util.h"
#include "daemon/engine/cpu/copies.h"

/* ---- The room: the loops' part, and then ours ---- */

static uint8_t *our_room(struct context context)
{
    return (uint8_t *)context.room + context.user->row_offsets[0];
}

/* A tile of accumulators, or else a row of each role. */
static size_t our_room_size(const struct user_monoid *user)
{
    size_t rows = 0;
    for (enum user_role role = 0; role < USER_ROLES; role++)
        rows += evaluator_row_size(user->evaluator, role);
    return max_u64(rows, divide_up(user->tile_length * user->monoid.size, CACHE_LINE) * CACHE_LINE);
}

/* ---- Single values ---- */

static void put_identity(struct context context, void *accumulator)
{
    if (!context.user->op->has_identity)
        atomic_store_explicit(&context.user->missed_identity, true, memory_order_relaxed);
    evaluator_run_one(context.user->evaluator, USER_IDENTITY, accumulator, NULL, NULL, context.room);
}

static void append(struct context context, void *accumulator, bool has_value, const void *later)
{
    if (has_value)
        evaluator_run_one(context.user->evaluator, USER_COMBINE, accumulator, accumulator, later,
                          context.room);
    else
        memcpy(accumulator, later, context.user->monoid.size);
}

static const void *value_of(const scand_carry *carry)
{
    return carry->has_value ? carry->accumulator : NULL;
}

/* ---- Lines ---- */

static struct user_lines lines_of(struct records in, struct records out, size_t length, bool exclusive)
{
    return exclusive ? (struct user_lines){in, .exclusive = out, .length = length}
                     : (struct user_lines){in, .inclusive = out, .length = length};
}

static struct records packed(struct context context, const void *first, size_t i)
{
    size_t size = context.user->monoid.size;
    return (struct records){(uint8_t *)first + i * size, (int64_t)size, 0};
}

static void fold(struct context context, const void *in, size_t count, scand_carry *running)
{
    scand_carry total;
    struct user_lines scan = {packed(context, in, 0), .length = count};
    struct lone_line line = {.total = total.accumulator, .upcoming = packed(context, in, count).data};
    user_loop_along(context, &scan, &line);
    append(context, running->accumulator, running->has_value, total.accumulator);
    running->has_value = 1;
}

static void scan(struct context context, const struct stretch *span, scand_carry *running)
{
    scand_carry total;
    struct user_lines scan =
        lines_of(packed(context, span->in, 0), packed(context, span->out, 0), span->count, span->exclusive);
    struct lone_line line = {.init = value_of(running),
                             .total = total.accumulator,
                             .last = running->accumulator,
                             .upcoming = span->upcoming};
    user_loop_along(context, &scan, &line);
    running->has_value = 1;
    if (span->total) {
        append(context, span->total->accumulator, span->total->has_value, total.accumulator);
        span->total->has_value = 1;
    }
}

/* ---- Segments: one scan of them all, from which the totals are picked ---- */

static void pick_totals(struct context context, const struct segment_list *list, const uint8_t *inclusive)
{
    scand_carry empty = *list->init;
    bool has_empty = false;
    for (size_t j = 0; j < list->count; j++)
        has_empty |= list->bounds[j] == list->bounds[j + 1];
    if (has_empty && !empty.has_value)
        put_identity(context, empty.accumulator);
    copy_totals(inclusive, list->bounds, empty.accumulator, list->totals, context.user->monoid.size,
                list->count);
}

static void segments(struct context context, const struct segment_list *list)
{
    size_t first = list->bounds[0];
    struct records out = list->out ? packed(context, list->out, first) : (struct records){0};
    struct user_lines scan =
        lines_of(packed(context, list->in, first), out, list->bounds[list->count] - first, list->exclusive);
    struct lone_line line = {list->bounds, list->count, value_of(list->init),
                             .upcoming = packed(context, list->upcoming, first).data};
    if (list->totals && (!list->out || list->exclusive))
        scan.inclusive = packed(context, our_room(context), 0);
    if (scan.length > 0)
        user_loop_along(context, &scan, &line);
    if (list->totals)
        pick_totals(context, list, scan.inclusive.data);
}

/* ---- Columns. The lanes go to whichever a block has enough of: columns, slabs or rows. ---- */

/* A column, and others `apart` from it. */
static struct records column_at(const struct block *block, const void *rows, int64_t pitch, size_t slab,
                                size_t offset, int64_t apart)
{
    uint8_t *top = rows ? (uint8_t *)rows + (int64_t)(slab * block->rows) * pitch + offset : NULL;
    return (struct records){top, pitch, apart};
}

static void continue_column(struct context context, const struct user_lines *scan, void *running,
                            bool has_value)
{
    scand_carry total;
    struct lone_line line = {.init = has_value ? running : NULL, .total = total.accumulator, .last = running};
    user_loop_along(context, scan, &line);
    if (!scan->inclusive.data && !scan->exclusive.data)
        append(context, running, has_value, total.accumulator);
}

static void columns(struct context context, const struct block *block)
{
    enum { ROWS_WORTH_A_LANE = 16 }; /* sharing out rows takes two passes, and a scan of totals between */
    size_t size = context.user->monoid.size;
    bool by_slabs = block->slabs > block->width && block->width < LANE_BLOCK;
    size_t lines = by_slabs ? block->slabs : block->width;
    bool by_rows = !block->is_strip && lines < LANE_BLOCK / 2 && block->rows / ROWS_WORTH_A_LANE > lines;
    int64_t rows = (int64_t)block->rows, in_apart = by_slabs ? rows * block->in_pitch : (int64_t)size,
            out_apart = by_slabs ? rows * block->out_pitch : (int64_t)size;

    for (size_t slab = 0; slab < (by_rows || !by_slabs ? block->slabs : 1); slab++)
        for (size_t i = 0; i < (by_rows || by_slabs ? block->width : 1); i++) {
            struct user_lines scan =
                lines_of(column_at(block, block->in, block->in_pitch, slab, i * size, in_apart),
                         column_at(block, block->out, block->out_pitch, slab, i * size, out_apart),
                         block->rows, block->exclusive);
            struct records running = packed(context, block->running, slab * block->width + i);
            running.apart = (int64_t)(by_slabs ? block->width * size : size);
            if (by_rows)
                continue_column(context, &scan, running.data, block->has_value);
            else
                user_loop_across(context, &scan, lines, running, block->has_value);
        }
}

/* ---- Load, store and keep ---- */

static void *row_for(struct context context, enum user_role role)
{
    return (uint8_t *)context.room + context.user->row_offsets[role];
}

/* The evaluator visits memory in bursts, between which the hardware prefetcher stops. */
ALWAYS_INLINE void fetch_next_row(const uint8_t *array, size_t first, size_t size)
{
    for (size_t at = (first + LANES) * size, end = at + LANES * size; at < end; at += CACHE_LINE)
        __builtin_prefetch(array + at + FETCHED_AHEAD / 2);
}

static void gather_records(struct context context, enum user_role role, void *row, const uint8_t *records,
                           size_t first, uint32_t lanes)
{
    size_t size = user_op_type(context.user->op, role)->size;
    if (role == USER_IN)
        fetch_next_row(records, first, size);
    evaluator_gather(context.user->evaluator, role, row, records + first * size, (ptrdiff_t)size, lanes);
}

static void scatter_records(struct context context, enum user_role role, const void *row, uint8_t *records,
                            size_t first, uint32_t lanes)
{
    size_t size = user_op_type(context.user->op, role)->size;
    if (role == USER_OUT)
        fetch_next_row(records, first, size);
    evaluator_scatter(context.user->evaluator, role, row, records + first * size, (ptrdiff_t)size, lanes);
}

static void list_indexes(const struct indexes *indexes, size_t first, uint32_t lanes, uint64_t *row)
{
    if (indexes->each)
        memcpy(row, indexes->each + first, lanes * sizeof *row);
    else
        for (size_t i = 0, index = indexes->first + first * (uint64_t)indexes->step; i < lanes;
             i++, index += (uint64_t)indexes->step)
            row[i] = index;
}

static void load_row(struct context context, const struct user_inputs *in, size_t first, uint32_t lanes,
                     const uint64_t *indexes, void *loaded)
{
    const struct evaluator *evaluator = context.user->evaluator;
    void *inputs = row_for(context, USER_IN);
    if (in->records) {
        gather_records(context, USER_IN, inputs, in->records, first, lanes);
        evaluator_run(evaluator, USER_LOAD, loaded, inputs, indexes, lanes, context.room);
        return;
    }
    for (uint32_t i = 0; i < context.user->op->in.leaf_count; i++)
        fetch_next_row(in->leaves[i], first, in->leaf_sizes[i]);
    evaluator_load_leaves(evaluator, loaded, in->leaves, first, indexes, lanes, inputs, context.room);
}

void user_load(struct context context, const struct user_inputs *in, enum user_role role, void *out,
               size_t count, const struct indexes *indexes)
{
    const struct user_type *acc = &context.user->op->acc;
    void *loaded = row_for(context, USER_ACC), *results = row_for(context, role);
    bool are_rows = role == USER_ACC && acc->leaf_count == 1 && acc->size >= sizeof(u32); /* of one column */
    _Alignas(ROW_ALIGNMENT) uint64_t row_of_indexes[LANES] = {0};
    for (size_t first = 0; first < count; first += LANES) {
        uint32_t lanes = (uint32_t)min_u64(LANES, count - first);
        if (context.user->op->load_takes_index)
            list_indexes(indexes, first, lanes, row_of_indexes);
        load_row(context, in, first, lanes, row_of_indexes,
                 are_rows ? (uint8_t *)out + first * acc->size : loaded);
        if (role == USER_OUT)
            evaluator_run(context.user->evaluator, USER_STORE, results, loaded, NULL, lanes, context.room);
        if (!are_rows)
            scatter_records(context, role, results, out, first, lanes);
    }
}

static void load(struct context context, const void *in, void *out, size_t count,
                 const struct indexes *indexes)
{
    user_load(context, &(struct user_inputs){.records = in}, USER_ACC, out, count, indexes);
}

static void store(struct context context, const void *in, void *out, size_t count)
{
    void *accumulators = row_for(context, USER_ACC), *results = row_for(context, USER_OUT);
    for (size_t first = 0; first < count; first += LANES) {
        uint32_t lanes = (uint32_t)min_u64(LANES, count - first);
        gather_records(context, USER_ACC, accumulators, in, first, lanes);
        evaluator_run(context.user->evaluator, USER_STORE, results, accumulators, NULL, lanes, context.room);
        scatter_records(context, USER_OUT, results, out, first, lanes);
    }
}

void user_copy(struct context context, const uint8_t *in, int64_t stride, void *out, size_t count)
{
    void *row = row_for(context, USER_ACC);
    for (size_t first = 0; first < count; first += LANES) {
        uint32_t lanes = (uint32_t)min_u64(LANES, count - first);
        evaluator_gather(context.user->evaluator, USER_ACC, row, in + (int64_t)first * stride, stride, lanes);
        scatter_records(context, USER_ACC, row, out, first, lanes);
    }
}

void user_keep(struct context context, const void *records, u8 *flags, size_t count)
{
    void *inputs = row_for(context, USER_IN);
    _Alignas(ROW_ALIGNMENT) int32_t truths[LANES];
    for (size_t first = 0; first < count; first += LANES) {
        uint32_t lanes = (uint32_t)min_u64(LANES, count - first);
        gather_records(context, USER_IN, inputs, records, first, lanes);
        evaluator_run(context.user->evaluator, USER_KEEP, truths, inputs, NULL, lanes, context.room);
        for (uint32_t i = 0; i < lanes; i++)
            flags[first + i] = (u8)truths[i];
    }
}

/* Whether the function leaves a record's fields as they are, and where they are. */
static bool does_nothing(const scand_op *op, enum user_function function, const struct user_type *other)
{
    const struct user_type *acc = &op->user->acc;
    if (!evaluator_only_copies(op->evaluator, function) || other->size != acc->size)
        return false;
    for (uint32_t i = 0; i < acc->leaf_count; i++)
        if (other->leaves[i].type != acc->leaves[i].type || other->leaves[i].offset != acc->leaves[i].offset)
            return false;
    return true;
}

/* ---- The monoid ---- */

uint32_t user_sum_type(const struct user_op *op)
{
    const struct routine *combine = &op->routines[USER_COMBINE], *identity = &op->routines[USER_IDENTITY];
    const struct instruction *sum = &combine->instructions[combine->results[0]],
                             *zero = &identity->instructions[identity->results[0]];
    uint32_t type = op->acc.leaves->type;
    bool adds = combine->length == 3 && sum->operation == DO_add && sum->type == type &&
                combine->instructions[0].operation == DO_input &&
                combine->instructions[1].operation == DO_input && sum->operands[0] != sum->operands[1];
    bool starts_at_zero = op->has_identity && zero->operation == DO_constant && zero->immediate.u64 == 0;
    return op->acc.leaf_count == 1 && adds && starts_at_zero ? type : 0;
}

/* The instruction of that number; or its operand, if it only widens an f32. */
static const struct instruction *before_widening(const struct routine *routine, uint32_t number)
{
    const struct instruction *instruction = &routine->instructions[number];
    bool widens = instruction->operation == DO_to_f64 && instruction->type == SCAND_F32;
    return widens ? &routine->instructions[instruction->operands[0]] : instruction;
}

enum dot_kind user_dot_kind(const struct user_op *op, uint32_t leaves[2])
{
    const struct routine *load = &op->routines[USER_LOAD];
    const struct instruction *product = before_widening(load, load->results[0]);
    if (op->acc.leaves->type != SCAND_F64 || product->operation != DO_mul)
        return DOT_NONE;
    for (size_t i = 0; i < 2; i++) {
        const struct instruction *factor = before_widening(load, product->operands[i]);
        if (factor->operation != DO_input || factor->immediate.u32 >= op->in.leaf_count)
            return DOT_NONE;
        leaves[i] = factor->immediate.u32;
    }
    uint32_t type = op->in.leaves[leaves[0]].type;
    if (type != op->in.leaves[leaves[1]].type)
        return DOT_NONE;
    if (type == SCAND_F32)
        return product->type == SCAND_F32 ? DOT_F32_IN_F32 : DOT_F32_IN_F64;
    return type == SCAND_F64 ? DOT_F64_IN_F64 : DOT_NONE;
}

/* A job can halt only between tiles, so one should take about a millisecond at most. A short one fills few
 * lanes (user_loops.c), which saves only the time of calls. */
static size_t affordable_tile(const scand_op *op, bool selects)
{
    enum { COST_OF_A_TILE = 1 << 21 };
    uint64_t cost = 1, call_cost = 1;
    for (enum user_function function = 0; function < USER_FUNCTIONS; function++) {
        if ((function == USER_KEEP) != selects)
            continue;
        cost += op->user->routines[function].cost;
        call_cost += evaluator_call_cost(op->evaluator, function);
    }
    uint64_t for_calls = COST_OF_A_TILE / call_cost;
    return for_calls < SHORT_TILE ? max_u64(1, for_calls) : max_u64(SHORT_TILE, COST_OF_A_TILE / cost);
}

void user_monoid_init(struct user_monoid *user, const struct step *step, size_t longest_tile)
{
    const scand_op *op = step->op;
    *user = (struct user_monoid){
        .monoid = {.size = op->user->acc.size,
                   .identity = put_identity,
                   .loops = {fold, scan, segments, columns, .scan_folds_too = true},
                   .combine_rows = user_combine_rows,
                   .lift = does_nothing(op, USER_LOAD, &op->user->in) ? NULL : load,
                   .lower = does_nothing(op, USER_STORE, &op->user->out) ? NULL : store},
        .op = op->user,
        .evaluator = op->evaluator,
        .tile_length = min_u64(longest_tile, affordable_tile(op, step->kind == STEP_SELECT)),
    };
    size_t offset = user_loops_room_size(user);
    user->room_size = offset + our_room_size(user);
    for (enum user_role role = 0; role < USER_ROLES; role++) {
        user->row_offsets[role] = offset;
        offset += evaluator_row_size(op->evaluator, role);
    }
}
