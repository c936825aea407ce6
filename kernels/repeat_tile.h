/* A tile of a repeat: a copy in which each place takes its segment's element. Every segment writes its number
 * at its first place, and the places after that inherit it. */
#include "map.h"
#include "offsets.h"

typedef struct SIMT_ALIGNED(WIDEST_ACCESS(PACK_ITEMS * 2)) {
    u16 numbers[PACK_ITEMS];
} number_pack;

struct line_shared {
    struct tile_memory memory;
    number_pack packs[THREADS * PACKS]; /* for each place, its segment less `first` */
    u64 first, limit;                   /* of the segments that may have a place in the tile */
    u32 tile;
    bool are_bad;
};

enum { MOST_SEGMENTS = 1 << 16 }; /* that a tile can number. With more, nearly all are empty */

#define tile_open(...) ((void)0)

/* The whole vectors among a packed array's elements `first` to `limit` - 1. */
INLINE void prefetch_range(const struct array *array, u64 first, u64 limit, u32 size)
{
    u64 begin = (array->address + first * size + VECTOR_BYTES - 1) / VECTOR_BYTES * VECTOR_BYTES;
    u64 end = (array->address + limit * size) / VECTOR_BYTES * VECTOR_BYTES;
    if (SIMT_HAS_BULK_COPY && array->layout.stride == size && begin < end)
        simt_bulk_prefetch(simt_global(begin), (u32)(end - begin));
}

INLINE void tile_prefetch(const struct line_job *job, u32 tile)
{
    if (tile >= job->states.tiles)
        return;
    const u64 *directory = (const u64 *)simt_global(job->cuts.directory) + tile;
    u64 first = directory[0] >> 1, limit = LEAST(directory[1] >> 1, first + 2 * TILE_ITEMS);
    prefetch_range(&job->cuts.marks, first, limit, job->cuts.has_wide_offsets ? sizeof(u64) : sizeof(u32));
    UNROLL_BY(1)
    for (const struct field_array *field = INPUT_FIELDS(job); field < INPUT_FIELDS(job) + IN_FIELDS; field++)
        if (!field->index.lines.address)
            prefetch_range(&field->array.lines, first, limit, field->size);
}

/* However wrong the directory is, the tiles' ranges lead from the slice's first segment to its last. */
INLINE void tile_start(const struct line_job *job, struct line_shared *shared, u32 tile)
{
    const number_pack zeros = {{0}};
    UNROLL
    for (u32 pack = 0; pack < PACKS; pack++)
        shared->packs[pack * THREADS + simt_thread()] = zeros;
    if (simt_thread() > 0 || tile >= job->states.tiles)
        return;
    const struct cuts *cuts = &job->cuts;
    const u64 *directory = (const u64 *)simt_global(cuts->directory) + tile;
    bool ends_sequence = is_last(job, tile) && job->end == job->count;
    shared->are_bad = *(const u64 *)simt_global(cuts->bad_offset) != NO_BAD_OFFSET;
    shared->first = LEAST(tile ? directory[0] >> 1 : cuts->first, cuts->limit - 1);
    shared->limit = ends_sequence ? cuts->limit : LEAST((directory[1] >> 1) + 1, cuts->limit);
}

/* Warps do not wait for each other's numbers, so a segment also writes at the first place of each. */
INLINE void number_segment(u16 *numbers, struct span tile, u16 number, u64 begin, u64 end)
{
    u32 place = places_before(begin, tile.first), end_place = places_before(end, tile.first);
    UNROLL_BY(1)
    for (; place < end_place; place += WARP_ITEMS - place % WARP_ITEMS)
        numbers[place] = number;
}

/* It checks the offsets on the way, which saves a pass over them. */
INLINE void number_segments(const struct line_job *job, struct line_shared *shared, struct span tile)
{
    enum { BATCH = 6 }; /* loads in flight together */
    u64 first = shared->first;
    u32 count = (u32)(shared->limit - first);
    bool has_doubts = false;
    UNROLL_BY(1)
    for (u32 base = simt_thread(); base < count; base += BATCH * THREADS) {
        u64 begins[BATCH], ends[BATCH];
        UNROLL
        for (u32 i = 0; i < BATCH; i++) {
            u64 segment = first + LEAST(base + i * THREADS, count - 1);
            begins[i] = offset_written(&job->cuts, segment);
            ends[i] = offset_written(&job->cuts, segment + 1);
        }
        UNROLL
        for (u32 i = 0, number = base; i < BATCH; i++, number += THREADS) {
            has_doubts |= (begins[i] > ends[i]) | (ends[i] > job->count);
            if (number < count)
                number_segment((u16 *)shared->packs, tile, (u16)number, begins[i], ends[i]);
        }
    }
    UNROLL_BY(1)
    for (u32 number = simt_thread(); has_doubts && number < count; number += THREADS)
        check_segment(job, first + number);
    if (simt_thread() == 0 && first == 0)
        check_segment(job, 0);
    if (simt_thread() == 0 && shared->limit == job->cuts.count)
        check_segment(job, shared->limit - 1);
}

/* Numbers rise, so each place wants the greatest so far in its warp. */
INLINE void inherit_numbers(struct line_shared *shared)
{
    number_pack *packs = shared->packs + simt_thread() * PACKS;
    u32 own = 0;
    UNROLL
    for (u32 pack = 0; pack < PACKS; pack++) {
        number_pack some = packs[pack];
        UNROLL
        for (u32 i = 0; i < PACK_ITEMS; i++)
            own = GREATEST(own, (u32)some.numbers[i]);
    }
    u32 earlier = simt_ballot(ALL_LANES, own != 0) & ((1U << lane_index()) - 1);
    u32 number = simt_shuffle(ALL_LANES, own, simt_highest_bit(earlier | 1));
    number = earlier ? number : 0;
    UNROLL
    for (u32 pack = 0; pack < PACKS; pack++) {
        number_pack some = packs[pack];
        UNROLL
        for (u32 i = 0; i < PACK_ITEMS; i++)
            some.numbers[i] = (u16)(number = GREATEST(number, (u32)some.numbers[i]));
        packs[pack] = some;
    }
    simt_sync_warp(ALL_LANES);
}

/* Without an input, the element is the segment's number. */
INLINE void take_segment(const struct line_job *job, struct line_shared *shared, u32 place, u64 segment)
{
    u8 *slot = shared->memory.bytes + slot_offset(place, IN_BYTES);
    if (HAS_INPUT)
        fields_move_one(input_form(GATHER), INPUT_FIELDS(job), segment, slot);
    else
        *(u64 *)slot = segment;
}

INLINE void gather_by_numbers(const struct line_job *job, struct line_shared *shared, struct span span)
{
    const u16 *numbers = (u16 *)shared->packs;
    u32 place = span.begin + lane_index();
    UNROLL_BY(1)
    for (const struct field_array *field = INPUT_FIELDS(job);
         field < INPUT_FIELDS(job) + IN_FIELDS && place < span.end; field++) {
        struct field_walk walk =
            walk_from(field, shared->first, 1, shared->memory.bytes + slot_offset(place, IN_BYTES), LANE_STEP,
                      lane_share(span.end - span.begin));
        walk.numbers = numbers + place;
        field_move(input_form(GATHER_NUMBERED), field, &walk, THREAD_ITEMS);
    }
    UNROLL_BY(4)
    for (; !HAS_INPUT && place < span.end; place += WARP_SIZE)
        take_segment(job, shared, place, shared->first + numbers[place]);
}

/* Each place looks its segment up, so that no run of empty ones can hold up a tile. The host checks them. */
INLINE void gather_by_search(const struct line_job *job, struct line_shared *shared, struct span span)
{
    if (simt_thread() == 0)
        ((struct device_status *)simt_global(job->cuts.device_status))->has_dense_tile = true;
    UNROLL_BY(1)
    for (u32 place = span.begin + lane_index(); place < span.end; place += WARP_SIZE)
        take_segment(job, shared, place,
                     segment_holding(job, shared->first, shared->limit - 1, span.first + place));
}

INLINE void run_tile(const struct line_job *job, struct line_shared *shared, u32 tile)
{
    struct span span = tile_span(job, tile);
    if (shared->are_bad)
        return;
    if (shared->limit - shared->first - 1 < MOST_SEGMENTS) {
        number_segments(job, shared, span);
        simt_sync_block();
        inherit_numbers(shared);
        gather_by_numbers(job, shared, warp_span(span));
    } else {
        gather_by_search(job, shared, warp_span(span));
    }
    source_finish(job, &shared->memory, span);
    map_to_output(job, &shared->memory, span);
}
