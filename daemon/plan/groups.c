/* Groups, by a stable counting sort. For each digit of the keys, the lowest first, it tallies the digits of
 * each chunk, scans that table, and splits the elements to their places. A fold by groups is then one by
 * offsets. Where the groups are few, a tally of the elements themselves leaves only the chunks to be folded.
 */
#include "common/util.h"
#include "daemon/plan/draft.h"

enum {
    MOST_PASSES = 4,
    ELEMENTS_PER_ENTRY = 32, /* of a GPU's table, at the least */
    ENOUGH_CHUNKS = 2048,    /* to keep a GPU busy, so that more elements make longer ones */
    MOST_GRAINS = 4,
};

/* The CPU gives a chunk to one thread, and would have them long, but for wanting enough to go round. */
static uint64_t count_grains(const struct step *fold, uint64_t digits)
{
    enum { FEWEST_PER_ENTRY = 8, MOST_PER_ENTRY = 512, ENOUGH_FOR_THREADS = 32 };
    uint64_t count = fold->line_length;
    if (fold->resource == RESOURCE_CORES)
        return divide_up(
            max_u64(digits * FEWEST_PER_ENTRY, min_u64(digits * MOST_PER_ENTRY, count / ENOUGH_FOR_THREADS)),
            CHUNK_GRAIN);
    return max_u64(divide_up(digits * ELEMENTS_PER_ENTRY, CHUNK_GRAIN),
                   min_u64(count / CHUNK_GRAIN / ENOUGH_CHUNKS, MOST_GRAINS));
}

/* A step over the fold's keys, for one of their digits. */
static struct step step_by_digit(enum step_kind kind, const struct step *fold, uint32_t shift, uint32_t bits)
{
    struct step step = draft_line(kind, fold->line_length, (struct job_types){0});
    uint64_t groups = fold->segments.per_line, mask = (1ULL << bits) - 1;
    uint64_t digits = min_u64((max_u64(groups, 1) - 1) >> shift, mask) + 1;
    uint64_t grains = count_grains(fold, digits);
    step.marks = fold->marks;
    step.segments = (struct segments){CUT_BY_GROUPS,
                                      .period = grains * CHUNK_GRAIN,
                                      .mark_type = fold->segments.mark_type,
                                      .per_line = groups,
                                      .digit_shift = shift,
                                      .digit_mask = (uint32_t)mask,
                                      .digit_count = (uint32_t)digits};
    step.segments.count = digits * step_chunk_count(&step);
    return step;
}

static uint32_t key_bits(const struct step *fold)
{
    return 64 - (uint32_t)__builtin_clzll((max_u64(fold->segments.per_line, 2) - 1));
}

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
    struct step tally = step_by_digit(STEP_TALLY, fold, 0, key_bits(fold));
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

/* ---- Sorting ---- */

struct sort {
    /* What it moves: `records`, or without them the elements' numbers; with a size of 0, only keys. */
    struct operand records;
    uint32_t size, alignment;
    struct operand destination; /* optional */
    bool will_merge;
    uint32_t widest; /* of the records, there and back */

    struct operand spares[2], keys[MOST_PASSES];
    uint32_t spares_taken, pass_count;
    const struct step *splits[MOST_PASSES];
};

/* Room for the records, where they are not now. */
static struct operand take_spare(struct plan *plan, struct sort *sort, uint64_t count, uint32_t size)
{
    struct operand *spare = &sort->spares[sort->spares_taken++ % 2];
    if (!spare->buffer)
        *spare = draft_temporary(plan, count, sort->widest);
    spare->layout.stride = size;
    return *spare;
}

/* Adds the steps that find a split's starts. */
static void count_digits(struct plan *plan, struct step *split)
{
    struct step *tally = draft_add(plan, split);
    tally->kind = STEP_TALLY;
    tally->op = SCAND_COUNT;
    tally->types = (struct job_types){SCAND_U8, SCAND_U64, SCAND_U64};
    tally->totals = split->starts = draft_temporary(plan, split->segments.count + 1, sizeof(uint64_t));
    split->start_type = SCAND_U64;
    draft_add_offsets(plan, split->starts, split->segments.count, split->starts);
}

/* Leaves the fold cut by the split's keys. */
static void add_split(struct plan *plan, struct sort *sort, struct step *fold, struct step *split,
                      uint32_t pass)
{
    bool is_last = pass + 1 == sort->pass_count;
    if (sort->size) {
        split->record_size = sort->size;
        split->record_alignment = sort->alignment;
        split->in = sort->records;
        split->out = sort->records = is_last && sort->destination.buffer
                                         ? sort->destination
                                         : take_spare(plan, sort, split->count, sort->size);
    } else {
        split->record_size = split->record_alignment = 1;
    }
    if (sort->pass_count > 1) {
        sort->keys[pass] = pass >= 2 && !sort->will_merge
                               ? sort->keys[pass - 2]
                               : draft_temporary(plan, split->count, sizeof(uint32_t));
        fold->marks = split->run_keys = sort->keys[pass];
        fold->segments.mark_type = SCAND_U32;
    }
    if (split->out.buffer || split->run_keys.buffer)
        sort->splits[pass] = draft_add(plan, split);
}

static void find_bounds(struct plan *plan, struct step *fold)
{
    uint32_t type = fold->line_length <= UINT32_MAX ? SCAND_U32 : SCAND_U64;
    struct step bounds = step_by_digit(STEP_BOUNDS, fold, 0, 0);
    bounds.record_size = bounds.record_alignment = type_info(type)->size;
    bounds.segments.count = fold->segments.per_line + 1;
    fold->marks = bounds.totals = draft_temporary(plan, bounds.segments.count, bounds.record_size);
    fold->segments.mark_type = type;
    draft_add(plan, &bounds);
}

/* Leaves the records sorted, and the fold cut by the groups' offsets among them. */
static void add_sort(struct plan *plan, struct sort *sort, struct step *fold)
{
    uint32_t most_bits = plan->whole.resource == RESOURCE_CORES ? CPU_DIGIT_BITS : GPU_DIGIT_BITS;
    sort->pass_count = (uint32_t)divide_up(key_bits(fold), most_bits);
    uint32_t bits = (uint32_t)divide_up(key_bits(fold), sort->pass_count);
    struct step split;
    for (uint32_t pass = 0; pass == 0 || pass < sort->pass_count; pass++) {
        split = step_by_digit(STEP_SPLIT, fold, pass * bits, bits);
        count_digits(plan, &split);
        add_split(plan, sort, fold, &split, pass);
    }
    if (!fold->totals.buffer && fold->kind == STEP_GROUP)
        return; /* nobody wants the offsets */
    if (sort->pass_count > 1) {
        find_bounds(plan, fold);
    } else { /* a digit is a group, which begins with its first chunk */
        fold->marks = split.starts;
        fold->marks.layout.stride *= (int64_t)step_chunk_count(&split);
        fold->segments.mark_type = SCAND_U64;
    }
    fold->segments.cut = CUT_BY_OFFSETS;
}

void groups_add_job(struct plan *plan)
{
    struct step job = plan->whole;
    stage_keys(plan, &job);
    stage_operand(plan, &job, OPERAND_POSITIONS);
    uint32_t size = job.positions.buffer ? step_element_size(&job, OPERAND_POSITIONS) : 0;
    add_sort(plan,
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
        size == sort->size ? fold->in : take_spare(plan, sort, fold->count, size);
    struct step merges[MOST_PASSES];
    for (uint32_t pass = sort->pass_count; pass-- > 0;) {
        struct step *merge = &merges[pass];
        *merge = *sort->splits[pass];
        merge->kind = STEP_MERGE;
        merge->record_size = size;
        merge->record_alignment = stage_alignment(fold, OPERAND_OUT);
        merge->run_keys = (struct operand){0};
        merge->in = from;
        merge->out = from = pass == 0 ? home : take_spare(plan, sort, fold->count, size);
    }
    for (uint32_t pass = 0; pass < sort->pass_count; pass++)
        draft_defer(plan, &merges[pass]);
}

static void sort_elements(struct plan *plan, struct step *fold)
{
    struct sort sort = {fold->in, fold->in.buffer ? step_in_size(fold) : 0, stage_alignment(fold, OPERAND_IN),
                        .will_merge = fold->out.buffer};
    sort.widest = (uint32_t)max_u64(sort.size, sort.will_merge ? step_out_size(fold) : 0);
    add_sort(plan, &sort, fold);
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
    uint32_t size = fold->line_length <= UINT32_MAX ? sizeof(uint32_t) : sizeof(uint64_t);
    struct sort order = {.size = size, .alignment = size, .widest = size};
    add_sort(plan, &order, fold);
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
