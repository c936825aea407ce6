/* Jobs by groups. A sort makes a fold by groups into one by offsets. Where the groups are few, a tally of the
 * elements themselves leaves only the chunks to be folded. */
#include "common/util.h"
#include "daemon/plan/sort.h"

/* A true bool may be any byte but 0, so those keys are converted. */
static void stage_keys(struct plan *plan, struct step *fold)
{
    if (fold->segments.mark_type != SCAND_BOOL) {
        stage_operand(plan, fold, OPERAND_MARKS);
        return;
    }
    struct step copy = draft_line(STEP_COPY, fold->line_length, (struct job_types){SCAND_BOOL, 0, SCAND_U8});
    copy.in = fold->marks;
    copy.out = fold->marks = draft_temporary(plan, copy.count, sizeof(uint8_t));
    fold->segments.mark_type = SCAND_U8;
    draft_add(plan, &copy);
}

/* ---- Straight to the totals ---- */

/* The GPU's threads fold into a table in any order, by atomics. Those that cannot add or soon find nothing to
 * change would fight over a popular group. */
static bool suits_atomics(const struct step *fold)
{
    enum { MOST_TABLE_BYTES = 256 * 1024 }; /* the keys are read once for each 64 KiB */
    const struct type_info *acc = type_info(fold->types.acc);
    bool is_counting = fold->op->rules & OP_OF_TRUTH;
    enum fold kind = fold->op->fold;
    return (kind == FOLD_sum ? acc->class <= TYPE_SIGNED : kind != FOLD_bit_xor) &&
           fold->segments.per_line *
                   (is_counting ? sizeof(uint32_t) : max_u64(acc->size, sizeof(uint32_t))) <=
               MOST_TABLE_BYTES;
}

static bool can_tally(const struct plan *plan, const struct step *fold)
{
    enum { MOST_GROUPS = 1 << 16 }; /* but the CPU takes a table that is no larger than a sort */
    enum fold kind = fold->op->fold;
    bool folds_numbers =
        !fold->op->user && (kind == FOLD_sum || kind == FOLD_min || kind == FOLD_max ||
                            kind == FOLD_bit_and || kind == FOLD_bit_or || kind == FOLD_bit_xor);
    uint64_t groups = fold->segments.per_line;
    if (!folds_numbers || fold->out.buffer || plan->line_count != 1 || groups == 0)
        return false;
    return plan->whole.resource == RESOURCE_CORES ? groups <= max_u64(MOST_GROUPS, 2 * fold->count)
                                                  : groups <= MOST_GROUPS && suits_atomics(fold);
}

static void tally_first(struct plan *plan, struct step *fold)
{
    struct step tally = sort_step(STEP_TALLY, fold, 0, sort_key_bits(fold), 0);
    tally.op = fold->op;
    tally.types = (struct job_types){fold->types.in, fold->types.acc, fold->types.acc};
    tally.skip_nan = fold->skip_nan;
    tally.in = fold->in;
    tally.totals = draft_temporary(plan, tally.segments.count, step_out_size(&tally));
    if (plan->whole.resource == RESOURCE_CORES) {
        int64_t size = step_out_size(&tally);
        tally.totals.layout =
            (struct layout){size * tally.segments.digit_count, 1, {{step_chunk_count(&tally), size}}};
    }
    draft_add(plan, &tally);

    fold->op = fold->op->fold == FOLD_sum ? SCAND_SUM : fold->op;
    fold->types.in = fold->types.acc;
    fold->skip_nan = false;
    fold->in = tally.totals;
    fold->marks = (struct operand){0};
    fold->count = tally.segments.count;
    fold->line_length = step_chunk_count(&tally);
    fold->segments = (struct segments){CUT_BY_PERIOD, .period = fold->line_length,
                                       .count = fold->segments.count, .per_line = 1};
}

/* ---- The group job ---- */

void groups_add_job(struct plan *plan)
{
    struct step job = plan->whole;
    stage_keys(plan, &job);
    stage_operand(plan, &job, OPERAND_POSITIONS);
    uint32_t size = job.positions.buffer ? step_element_size(&job, OPERAND_POSITIONS) : 0;
    sort_add(plan,
             &(struct sort){.size = size, .alignment = size, .destination = job.positions, .widest = size},
             &job);
    if (!job.totals.buffer)
        return;
    struct step copy = draft_line(STEP_COPY, job.segments.count,
                                  (struct job_types){job.segments.mark_type, 0, job.types.out});
    copy.in = job.marks;
    copy.out = job.totals;
    draft_add(plan, &copy);
}

/* ---- Folds. Small elements go with their keys, and a scan's results come back the same way. ---- */

static void merge_results(struct plan *plan, struct sort *sort, struct step *fold)
{
    uint32_t size = step_out_size(fold);
    struct operand home = fold->out;
    struct operand from = fold->out =
        size == sort->size ? fold->in : sort_next_room(plan, sort, fold->count, size);
    struct step merges[MOST_PASSES];
    for (uint32_t pass = sort->pass_count; pass-- > 0;) {
        struct step *merge = &merges[pass];
        *merge = *sort->splits[pass];
        merge->kind = STEP_MERGE;
        merge->record_size = size;
        merge->record_alignment = stage_alignment(fold, OPERAND_OUT);
        merge->run_keys = merge->totals = (struct operand){0};
        merge->in = from;
        merge->out = from = pass == 0 ? home : sort_next_room(plan, sort, fold->count, size);
    }
    for (uint32_t pass = 0; pass < sort->pass_count; pass++)
        draft_defer(plan, &merges[pass]);
}

static void sort_elements(struct plan *plan, struct step *fold)
{
    struct sort sort = {fold->in, fold->in.buffer ? step_in_size(fold) : 0, stage_alignment(fold, OPERAND_IN),
                        .will_merge = fold->out.buffer};
    sort.widest = (uint32_t)max_u64(sort.size, sort.will_merge ? step_out_size(fold) : 0);
    sort_add(plan, &sort, fold);
    fold->in = sort.records;
    if (sort.will_merge)
        merge_results(plan, &sort, fold);
}

/* ---- Anything else stays where it is, and is reached through the order. ---- */

static void index_by(struct plan *plan, struct step *fold, enum operand_number number,
                     const struct sort *order)
{
    struct operand *operand = &fold->operands[number];
    if (!operand->buffer)
        return;
    draft_give_fields(plan, fold, number);
    for (struct field *field = operand->fields; field < operand->fields + operand->field_count; field++) {
        i64 *stride = draft_axis_stride(fold, &field->array);
        field->index = draft_broadcast(fold, order->records);
        field->index_type = order->size == sizeof(uint32_t) ? SCAND_U32 : SCAND_U64;
        field->index_name = "order";
        field->length = fold->line_length;
        field->index_stride = *stride;
        *stride = 0;
    }
}

static bool uses_positions(const scand_op *op)
{
    return op->user ? op->user->load_takes_index : op->rules & OP_POSITIONS;
}

static void sort_positions(struct plan *plan, struct step *fold)
{
    uint32_t size = type_info(draft_count_type(fold->line_length))->size;
    struct sort order = {.size = size, .alignment = size, .widest = size};
    sort_add(plan, &order, fold);
    index_by(plan, fold, OPERAND_IN, &order);
    index_by(plan, fold, OPERAND_OUT, &order);
    fold->index_is_position = uses_positions(fold->op);
}

static bool has_small_elements(const struct plan *plan, const struct step *fold)
{
    return plan->line_count == 1 && !fold->in.fields && !fold->out.fields && !uses_positions(fold->op) &&
           step_in_size(fold) <= MAX_SPLIT_SIZE &&
           (!fold->out.buffer || step_out_size(fold) <= MAX_SPLIT_SIZE);
}

void groups_simplify(struct plan *plan, struct step *fold)
{
    stage_keys(plan, fold);
    stage_operand(plan, fold, OPERAND_IN);
    stage_operand(plan, fold, OPERAND_OUT);
    (can_tally(plan, fold)            ? tally_first
     : has_small_elements(plan, fold) ? sort_elements
                                      : sort_positions)(plan, fold);
}
