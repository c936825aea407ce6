/* A tile of a select: it counts what it keeps, looks back for the count before it, and packs from there.
 *
 * A warp takes its part in rows of 32 elements, one for each lane, so a ballot tells each element its rank.
 * A lane's choices are bits in a register. The mask is read once, so no rewriting can make the count wrong.
 */
#include "lookback.h"

enum {
    WARPS = THREADS / WARP_SIZE,
    WORDS = IN_SIZE / sizeof(WORD), /* of an element. Lanes move neighbouring words, whatever its size */
};

struct line_shared {
    struct tile_memory memory;
    u32 warp_counts[WARPS];
    u64 kept_before; /* the tile */
    u32 tile;
};

#define tile_open(...) ((void)0)
#define tile_start(...) ((void)0)

/* Bit i speaks of this lane's element in row i. */
struct choices {
    u32 low, high; /* as in items_t */
};

/* ---- Choosing ---- */

#if BY_MASK
typedef MARK mask_t;
enum { MASK_SIZE = sizeof(mask_t) };

INLINE void tile_prefetch(const struct line_job *job, u32 tile)
{
    source_prefetch(job, tile);
    prefetch(&job->cuts.marks, tile_span(job, tile), MASK_SIZE);
}

INLINE bool is_set(const struct cuts *cuts, mask_t mask)
{
    u32 words[(sizeof mask + 3) / 4] = {0}, bits = 0;
    memcpy(words, &mask, sizeof mask);
    UNROLL
    for (u32 i = 0; i < sizeof words / sizeof *words; i++)
        bits |= words[i] & (u32)(cuts->later_mask[i / 2] >> i % 2 * 32);
    return bits != 0;
}

#define keeps(job, element, mask) is_set(&(job)->cuts, *(const mask_t *)simt_global(mask))
#else
enum { MASK_SIZE = 0 };
#define tile_prefetch source_prefetch
#define keeps(job, element, mask) keep(element)
#endif

INLINE struct choices choices_of(u64 bits)
{
    struct choices choices = {simt_afresh((u32)bits), simt_afresh((u32)(bits >> 32))};
    return choices;
}

INLINE u64 choose(const struct line_job *job, const struct tile_memory *memory, struct span span)
{
    const in_t *elements = (const in_t *)memory->bytes + span.begin + lane_index();
    u64 stride = (u64)job->cuts.marks.layout.stride;
    u64 mask = job->cuts.marks.address + (span.first + span.begin + lane_index()) * stride, bits = 0;
    u32 rows = span.begin < span.end ? lane_share(span.end - span.begin) : 0;
    (void)elements;
    if (span.begin + WARP_ITEMS == span.end && (!BY_MASK || stride == MASK_SIZE)) {
        u32 halves[2] = {0, 0};
        UNROLL
        for (u32 row = 0; row < THREAD_ITEMS; row++)
            if (keeps(job, elements[row * WARP_SIZE], mask + row * WARP_SIZE * MASK_SIZE))
                halves[row / 32] |= 1U << row % 32;
        return (u64)halves[1] << 32 | halves[0];
    }
    UNROLL_BY(8)
    for (u32 row = 0; row < rows; row++, mask += WARP_SIZE * stride)
        bits |= (u64)keeps(job, elements[row * WARP_SIZE], mask) << row;
    return bits;
}

/* ---- Packing. Whole warps call these. ---- */

/* Where a warp's chosen elements go, one after another, and how many have room. */
struct target {
    u64 address;
    i64 stride;
    u32 room;
};

INLINE struct target target_in(const struct array *array, u64 first, u64 limit)
{
    u64 address = array->address + first * (u64)array->layout.stride;
    /* Or the compiler would work that out again for each element. */
    struct target target = {(u64)simt_afresh((u32)(address >> 32)) << 32 | simt_afresh((u32)address),
                            array->layout.stride,
                            array->address && first < limit ? (u32)LEAST(limit - first, (u64)WARP_ITEMS) : 0};
    return target;
}

INLINE WORD *target_word(struct target target, u32 rank, u32 word)
{
    return (WORD *)simt_global(target.address + rank * (u64)target.stride) + word;
}

INLINE u32 rank_in_row(u32 row_choices, u32 column)
{
    return simt_count_bits(row_choices & ((1U << column) - 1));
}

/* Packs the chosen elements at the start of `words`, where none moves past one that is yet to be read. The
 * rest go straight to `others`, unless that is NULL. */
INLINE void pack_words(WORD *words, struct choices choices, const struct target *others)
{
    enum { BATCH = 4, STEPS = THREAD_ITEMS * WORDS, UNROLLED = STEPS <= 64 ? 16 : 1 };
    u32 count = 0;
    UNROLL_BY(UNROLLED)
    for (u32 first = 0; first < STEPS; first += BATCH) {
        WORD held[BATCH];
        UNROLL
        for (u32 i = 0; i < BATCH; i++) {
            held[i] = words[LEAST(first + i, STEPS - 1) * WARP_SIZE + lane_index()];
            hold_in_registers(&held[i], sizeof held[i]);
        }
        simt_sync_warp(ALL_LANES);
        UNROLL
        for (u32 i = 0, step = first; i < BATCH && step < STEPS; i++, step++) {
            u32 row = step / WORDS, in_row = step % WORDS * WARP_SIZE + lane_index(), column = in_row / WORDS;
            u32 row_choices = simt_ballot_bits(row < 32 ? choices.low : choices.high, 1U << row % 32);
            u32 rank = count + rank_in_row(row_choices, column), other_rank = row * WARP_SIZE + column - rank;
            bool is_kept = row_choices & 1U << column;
            if (is_kept)
                words[rank * WORDS + in_row % WORDS] = held[i];
            WORD *other = others ? target_word(*others, other_rank, in_row % WORDS) : 0;
            if (others && !is_kept & (other_rank < others->room))
                *other = held[i];
            count += step % WORDS == WORDS - 1 ? simt_count_bits(row_choices) : 0;
        }
    }
}

/* Stores what has been packed, in whole cache lines where the target has no gaps. */
INLINE void store_words(const WORD *words, u32 count, struct target target)
{
    enum { BATCH = sizeof(WORD) < VECTOR_BYTES ? 8 : 4, LAST = WARP_ITEMS * WORDS - 1 };
    u32 skew = (u32)(target.address / sizeof(WORD) % WARP_SIZE), end = LEAST(count, target.room) * WORDS;
    UNROLL_BY(1)
    for (u32 first = 0; first < end + skew; first += BATCH * WARP_SIZE) {
        WORD held[BATCH];
        UNROLL
        for (u32 i = 0, word = first + lane_index() - skew; i < BATCH; i++, word += WARP_SIZE)
            held[i] = words[LEAST(word, (u32)LAST)];
        UNROLL
        for (u32 i = 0, word = first + lane_index() - skew; i < BATCH; i++, word += WARP_SIZE)
            if (word < end)
                *target_word(target, word / WORDS, word % WORDS) = held[i];
    }
}

INLINE void store_number(void *place, u64 number, bool is_wide)
{
    if (is_wide)
        *(u64 *)place = number;
    else
        *(u32 *)place = (u32)number;
}

INLINE void store_positions(const struct line_job *job, u64 chosen, struct span span, struct target target)
{
    u64 position = job->first_index + span.first + span.begin + lane_index();
    UNROLL_BY(4)
    for (u32 row = 0, count = 0; row < THREAD_ITEMS; row++, position += WARP_SIZE, chosen >>= 1) {
        u32 row_choices = simt_ballot(ALL_LANES, chosen & 1),
            rank = count + rank_in_row(row_choices, lane_index());
        if (chosen & 1 && rank < target.room)
            store_number(target_word(target, rank, 0), position, job->has_wide_positions);
        count += simt_count_bits(row_choices);
    }
}

INLINE void store_kept(const struct line_job *job, struct tile_memory *memory, struct span span, u64 first,
                       u32 count)
{
    struct target target = target_in(&job->out, first, job->cuts.limit);
    simt_sync_warp(ALL_LANES);
    if (!OUT_FIELDS) {
        store_words((const WORD *)memory->bytes + span.begin * WORDS, count, target);
        return;
    }
    struct fields_form form = OUTPUT_FORM(in_t);
    struct span packed = {first - span.begin, span.begin, span.begin + LEAST(count, target.room)};
    fields_move_span(form, OUTPUT_FIELDS(job), memory, packed);
}

/* ---- A tile ---- */

INLINE u32 count_of_warps(const struct line_shared *shared, u32 warps)
{
    u32 count = 0;
    UNROLL
    for (u32 warp = 0; warp < WARPS; warp++)
        count += warp < warps ? shared->warp_counts[warp] : 0;
    return count;
}

/* The first warp calls it. */
INLINE void link_tile(const struct line_job *job, struct line_shared *shared, u32 tile)
{
    struct link link = {tile, count_of_warps(shared, WARPS), true, false, nothing()};
    struct prefixes found = look_back(&job->states, link);
    if (lane_index() > 0)
        return;
    shared->kept_before = job->cuts.first + found.before_tile.value;
    if (!is_last(job, tile))
        return;
    u64 count = job->cuts.first + found.after_tile;
    ((struct device_status *)simt_global(job->cuts.device_status))->segments_ended = count;
    if (job->kept_count)
        store_number(simt_global(job->kept_count), count, job->has_wide_count);
}

/* Fields leave an element's padding as they find it, and that may be another client's. */
INLINE void clear_slots(struct tile_memory *memory)
{
    UNROLL
    for (u32 pack = 0; pack < PACKS; pack++)
        memset((in_pack *)thread_slot(memory, pack), 0, sizeof(in_pack));
    simt_sync_warp(ALL_LANES);
}

/* A tile counts only once it has all its elements, so no later one can overwrite them first. */
INLINE void run_tile(const struct line_job *job, struct line_shared *shared, u32 tile)
{
    struct tile_memory *memory = &shared->memory;
    struct span whole = tile_span(job, tile), span = warp_span(whole);
    if (IN_FIELDS > 1)
        clear_slots(memory);
    source_gather(job, memory, whole);
    u64 chosen = BY_MASK ? choose(job, memory, span) : 0;
    source_finish(memory);
    chosen = BY_MASK ? chosen : choose(job, memory, span);
    u32 count = warp_share(warp_scan(simt_count_bits(chosen), WARP_SIZE), WARP_SIZE - 1);
    if (lane_index() == 0)
        shared->warp_counts[warp_index()] = count;
    simt_sync_block();

    /* Packing overwrites the others. Where nobody wants them, it fills the wait for the look-back. */
    WORD *words = (WORD *)memory->bytes + span.begin * WORDS;
    bool stores_kept = HAS_INPUT && job->out.address;
    bool ends_group = tile % GROUP_TILES == GROUP_TILES - 1; /* so that many wait for its look-back */
    bool packs_early = stores_kept && !job->others.address && !(warp_index() == 0 && ends_group);
    if (simt_thread() == 0 && !ends_group)
        state_publish(&job->states, tile, STATE_TOTAL, count_of_warps(shared, WARPS));
    if (packs_early)
        pack_words(words, choices_of(chosen), 0);
    if (warp_index() == 0)
        link_tile(job, shared, tile);
    simt_sync_block();

    u64 first = shared->kept_before + count_of_warps(shared, warp_index());
    u64 first_other = span.first + span.begin - first,
        other_count = GREATEST(span.end, span.begin) - span.begin - count;
    struct target others =
        target_in(&job->others, first_other, LEAST(job->others_room, first_other + other_count));
    if (HAS_INPUT && others.room)
        pack_words(words, choices_of(chosen), &others);
    else if (stores_kept && !packs_early)
        pack_words(words, choices_of(chosen), 0);
    if (stores_kept)
        store_kept(job, memory, span, first, count);
    if (job->cuts.positions.address)
        store_positions(job, chosen, span, target_in(&job->cuts.positions, first, job->cuts.limit));
}
