#include "daemon/plan/sort.h"

#include "common/util.h"

/* ---- Chunks ---- */

/* The CPU gives a chunk to one thread, and would have them long, but for wanting enough to go round. */
static uint64_t cpu_chunk(uint64_t count, uint64_t digits)
{
    enum { SHORTEST = 12288, FEWEST_PER_ENTRY = 8, MOST_PER_ENTRY = 512, ENOUGH_FOR_THREADS = 32 };
    return max_u64(max_u64(SHORTEST, digits * FEWEST_PER_ENTRY),
                   min_u64(digits * MOST_PER_ENTRY, count / ENOUGH_FOR_THREADS));
}

/* The table must weigh little beside the keys. More elements make longer chunks, once those keep a GPU busy.
 */
static uint64_t gpu_tally_chunk(uint64_t count, uint64_t digits)
{
    enum { ELEMENTS_PER_ENTRY = 32, ENOUGH_CHUNKS = 2048, LONG_ENOUGH = 49152 };
    return max_u64(digits * ELEMENTS_PER_ENTRY, min_u64(count / ENOUGH_CHUNKS, LONG_ENOUGH));
}

/* One tile of kernels/split.cu. Neighbours in the sorted array are then written at about the same time, and
 * the L2 cache can put its sectors together. With eight tiles a pass took twice as long. */
static uint64_t gpu_split_chunk(uint32_t record_size)
{
    return record_size <= sizeof(uint32_t) ? 6144 : 4096;
}

struct step sort_step(enum step_kind kind, const struct step *fold, uint32_t shift, uint32_t bits,
                      uint32_t record_size)
{
    struct step step = draft_line(kind, fold->line_length, (struct job_types){0});
    uint64_t groups = fold->segments.per_line, mask = (1ULL << bits) - 1;
    uint64_t digits = min_u64((max_u64(groups, 1) - 1) >> shift, mask) + 1;
    uint64_t chunk = fold->resource == RESOURCE_CORES ? cpu_chunk(step.count, digits)
                     : kind == STEP_TALLY             ? gpu_tally_chunk(step.count, digits)
                                                      : gpu_split_chunk(record_size);
    step.marks = fold->marks;
    step.segments = (struct segments){CUT_BY_GROUPS,
                                      .period = divide_up(chunk, CHUNK_GRAIN) * CHUNK_GRAIN,
                                      .mark_type = fold->segments.mark_type,
                                      .per_line = groups,
                                      .digit_shift = shift,
                                      .digit_mask = (uint32_t)mask,
                                      .digit_count = (uint32_t)digits};
    step.segments.count = digits * step_chunk_count(&step);
    return step;
}

uint32_t sort_key_bits(const struct step *fold)
{
    return 64 - (uint32_t)__builtin_clzll((max_u64(fold->segments.per_line, 2) - 1));
}

/* ---- The parts of a pass ---- */

struct operand sort_next_room(struct plan *plan, struct sort *sort, uint64_t count, uint32_t size)
{
    struct operand *room = &sort->rooms[sort->rooms_taken++ % 2];
    if (!room->buffer)
        *room = draft_temporary(plan, count, sort->widest);
    room->layout.stride = size;
    return *room;
}

/* Adds the steps that find a split's starts. */
static void count_digits(struct plan *plan, struct step *split)
{
    uint32_t type = plan->whole.resource == RESOURCE_CORES ? SCAND_U64 : draft_count_type(split->count);
    struct step *tally = draft_add(plan, split);
    tally->kind = STEP_TALLY;
    tally->op = SCAND_COUNT;
    tally->types = (struct job_types){SCAND_U8, type, type};
    tally->totals = split->starts = draft_temporary(plan, split->segments.count + 1, type_info(type)->size);
    split->start_type = type;
    draft_add_offsets(plan, type, split->starts, split->segments.count, split->starts);
}

/* To that place, or if it is absent to the next room. */
static void move_records(struct plan *plan, struct sort *sort, struct step *split, struct operand to)
{
    split->record_size = (uint32_t)max_u64(sort->size, 1);
    split->record_alignment = sort->size ? sort->alignment : 1;
    if (sort->size == 0)
        return;
    split->in = sort->records;
    split->out = sort->records = to.buffer ? to : sort_next_room(plan, sort, split->count, sort->size);
}

/* Leaves the fold cut by the keys as the split has sorted them. */
static void move_keys(struct plan *plan, struct sort *sort, struct step *fold, struct step *split,
                      uint32_t pass, uint32_t stride)
{
    sort->keys[pass] =
        pass >= 2 && !sort->will_merge ? sort->keys[pass - 2] : draft_temporary(plan, split->count, stride);
    fold->marks = split->run_keys = sort->keys[pass];
    fold->segments.mark_type = SCAND_U32;
}

/* The GPU takes as long over a short run of each digit as over one twice as long. */
static bool suits_pairs(const struct plan *plan, const struct sort *sort, const struct step *split)
{
    enum { FEWEST_DIGITS = 256 };
    return plan->whole.resource != RESOURCE_CORES && sort->size == sizeof(uint32_t) &&
           split->segments.digit_count >= FEWEST_DIGITS;
}

static void move_pairs(struct plan *plan, struct sort *sort, struct step *fold, struct step *split,
                       uint32_t pass)
{
    move_keys(plan, sort, fold, split, pass, sizeof(uint64_t));
    struct operand records = split->run_keys;
    records.offset += sizeof(uint32_t);
    move_records(plan, sort, split, records);
}

/* ---- Three ways to add the last split, and leave the groups' offsets as the fold's marks ---- */

/* With one pass a digit is a group, which begins with its first chunk. */
static const struct step *split_once(struct plan *plan, struct step *fold, struct step *split)
{
    fold->marks = split->starts;
    fold->marks.layout.stride *= (int64_t)step_chunk_count(split);
    fold->segments.mark_type = split->start_type;
    return split->out.buffer ? draft_add(plan, split) : NULL;
}

static const struct step *split_and_search(struct plan *plan, struct sort *sort, struct step *fold,
                                           struct step *split)
{
    move_keys(plan, sort, fold, split, sort->pass_count - 1, sizeof(uint32_t));
    const struct step *added = draft_add(plan, split);
    uint32_t type = draft_count_type(fold->line_length);
    struct step bounds = sort_step(STEP_BOUNDS, fold, 0, 0, 0);
    bounds.record_size = bounds.record_alignment = type_info(type)->size;
    bounds.segments.count = fold->segments.per_line + 1;
    fold->marks = bounds.totals = draft_temporary(plan, bounds.segments.count, bounds.record_size);
    fold->segments.mark_type = type;
    draft_add(plan, &bounds);
    return added;
}

/* On the GPU, writing the keys too would double the pass's time. Ends start as the maximum of nothing, and a
 * running maximum then gives each empty group the one before. */
static const struct step *split_and_note_ends(struct plan *plan, struct step *fold, struct step *split)
{
    uint32_t type = fold->segments.mark_type = split->start_type;
    uint64_t count = fold->segments.per_line + 1;
    struct step clear = draft_line(STEP_FOLD, 0, (struct job_types){type, type, type});
    struct step spread = draft_line(STEP_FOLD, count, clear.types);
    clear.op = spread.op = SCAND_MAX;
    clear.segments = (struct segments){CUT_BY_PERIOD, .period = 1, .count = count};
    fold->marks = clear.totals = split->totals = spread.in = spread.out =
        draft_temporary(plan, count, type_info(type)->size);
    draft_add(plan, &clear);
    const struct step *added = draft_add(plan, split);
    draft_add(plan, &spread);
    return added;
}

/* ---- The sort ---- */

void sort_add(struct plan *plan, struct sort *sort, struct step *fold)
{
    bool is_on_cpu = plan->whole.resource == RESOURCE_CORES;
    uint32_t most_bits = is_on_cpu ? CPU_DIGIT_BITS : GPU_DIGIT_BITS, bits = sort_key_bits(fold), shift = 0;
    sort->pass_count = (uint32_t)divide_up(bits, most_bits);
    for (uint32_t pass = 0; pass < sort->pass_count; pass++) {
        bool is_last = pass + 1 == sort->pass_count;
        uint32_t width = is_last ? bits - shift
                                 : (uint32_t)max_u64(bits / sort->pass_count,
                                                     divide_up(bits - most_bits, sort->pass_count - 1));
        struct step split = sort_step(STEP_SPLIT, fold, shift, width, sort->widest);
        shift += width;
        count_digits(plan, &split);
        if (is_last) {
            move_records(plan, sort, &split, sort->destination);
        } else if (suits_pairs(plan, sort, &split)) {
            move_pairs(plan, sort, fold, &split, pass);
        } else {
            move_records(plan, sort, &split, (struct operand){0});
            move_keys(plan, sort, fold, &split, pass, sizeof(uint32_t));
        }
        bool finds_offsets = is_last && (fold->kind != STEP_GROUP || fold->totals.buffer);
        sort->splits[pass] = !finds_offsets ? draft_add(plan, &split)
                             : pass == 0    ? split_once(plan, fold, &split)
                             : is_on_cpu    ? split_and_search(plan, sort, fold, &split)
                                            : split_and_note_ends(plan, fold, &split);
    }
    fold->segments.cut = CUT_BY_OFFSETS;
}
