/* A tile of a repeat: a copy in which each place takes its segment's element. Every segment writes its number
 * at its first place, and the places after that inherit it. */
#include "map.h"
#include "offsets.h"

typedef struct SIMT_ALIGNED(WIDEST_ACCESS(PACK_ITEMS * 2)) {
    u16 numbers[PACK_ITEMS];
} number_pack;

struct line_shared {
    struct tile_memory memory;
    number_pack packs[THREADS * PACKS];    /* for each place, its segment less `first` */
    u64 first, limit;                      /* of the segments that may have a place in the tile */
    u32 warp_numbers[THREADS / WARP_SIZE]; /* the greatest in each */
    u32 tile;
    bool are_bad;
};

enum { MOST_SEGMENTS = 1 << 16 }; /* that a tile can number. With more, nearly all are empty */

#define tile_open(...) ((void)0)

INLINE void tile_prefetch(const struct line_job *job, u32 tile)
{
    if (tile >= job->states.tiles)
        return;
    const u64 *directory = (const u64 *)simt_global(job->cuts.directory) + tile;
    u64 first = directory[0] >> 1, limit = directory[1] >> 1;
    if (limit - first > TILE_ITEMS / 2) /* so many would be evicted before their time */
        return;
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

/* For offsets of type T; returns whether any of this thread's may be bad. Tiny segments leave time for only a
 * few instructions each. The first segment's number is there already, and the others begin near the tile. */
#define DEFINE_NUMBERING(T)                                                                            \
    INLINE bool number_by_##T(const struct cuts *cuts, struct line_shared *shared, u32 origin, T most) \
    {                                                                                                  \
        enum { BATCH = 48 / sizeof(T) }; /* loads in flight together, twice over */                    \
        u64 step = (u64)cuts->marks.layout.stride;                                                     \
        u64 at = cuts->marks.address + (shared->first + simt_thread()) * step;                         \
        u32 count = (u32)(shared->limit - shared->first);                                              \
        bool has_doubts = false;                                                                       \
        UNROLL_BY(1)                                                                                   \
        for (u32 base = simt_thread(); base < count; base += BATCH * THREADS) {                        \
            T begins[BATCH] = {0}, ends[BATCH] = {0};                                                  \
            UNROLL                                                                                     \
            for (u32 i = 0; i < BATCH; i++, at += THREADS * step) {                                    \
                if (base + i * THREADS < count) {                                                      \
                    begins[i] = *(const T *)simt_global(at);                                           \
                    ends[i] = *(const T *)simt_global(at + step);                                      \
                }                                                                                      \
            }                                                                                          \
            UNROLL                                                                                     \
            for (u32 i = 0; i < BATCH; i++) {                                                          \
                u32 place = (u32)begins[i] - origin;                                                   \
                has_doubts |= (begins[i] > ends[i]) | (ends[i] > most);                                \
                if (begins[i] < ends[i] && place < TILE_ITEMS && base + i > 0)                         \
                    ((u16 *)shared->packs)[place] = (u16)(base + i * THREADS);                         \
            }                                                                                          \
        }                                                                                              \
        return has_doubts;                                                                             \
    }
DEFINE_NUMBERING(u32)
DEFINE_NUMBERING(u64)

/* It checks the offsets on the way, which saves a pass over them. */
INLINE void number_segments(const struct line_job *job, struct line_shared *shared, struct span tile)
{
    const struct cuts *cuts = &job->cuts;
    bool has_doubts = cuts->has_wide_offsets
                          ? number_by_u64(cuts, shared, (u32)tile.first, job->count)
                          : number_by_u32(cuts, shared, (u32)tile.first, most_narrow_offset(job));
    u64 first = shared->first;
    u32 count = (u32)(shared->limit - first);
    UNROLL_BY(1)
    for (u32 number = simt_thread(); has_doubts && number < count; number += THREADS)
        check_segment(job, first + number);
    if (simt_thread() == 0 && first == 0)
        check_segment(job, 0);
    if (simt_thread() == 0 && shared->limit == job->cuts.count)
        check_segment(job, shared->limit - 1);
}

/* Numbers rise, so each place wants the greatest so far. Every thread must call it. */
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
    u32 owners = simt_ballot(ALL_LANES, own != 0), earlier = owners & ((1U << lane_index()) - 1);
    u32 nearest = simt_shuffle(ALL_LANES, own, simt_highest_bit(earlier | 1)), number = earlier ? nearest : 0;
    if (lane_index() == simt_highest_bit(owners | 1))
        shared->warp_numbers[warp_index()] = own;
    simt_sync_block();
    for (u32 warp = 0; warp < warp_index(); warp++)
        number = GREATEST(number, shared->warp_numbers[warp]);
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
INLINE void put_number(struct line_shared *shared, u32 place, u64 segment)
{
    *(u64 *)(shared->memory.bytes + slot_offset(place, IN_BYTES)) = segment;
}

INLINE void gather_by_numbers(const struct line_job *job, struct line_shared *shared, struct span span)
{
    const u16 *numbers = (const u16 *)shared->packs;
    struct fields_form form = input_form(GATHER_NUMBERED);
    u32 place = span.begin + lane_index();
    UNROLL_BY(1)
    for (u32 i = 0; i < IN_FIELDS && place < span.end; i++) {
        struct field_walk walk = lane_walk(form, &INPUT_FIELDS(job)[i], &shared->memory, shared->first, 1,
                                           place, lane_share(span.end - span.begin));
        walk.numbers = numbers + place;
        field_move(form, &INPUT_FIELDS(job)[i], &walk, THREAD_ITEMS);
    }
    UNROLL_BY(4)
    for (; !HAS_INPUT && place < span.end; place += WARP_SIZE)
        put_number(shared, place, shared->first + numbers[place]);
}

/* Each place looks its segment up, so that no run of empty ones can hold up a tile. The host checks them. */
INLINE void gather_by_search(const struct line_job *job, struct line_shared *shared, struct span span)
{
    if (simt_thread() == 0)
        ((struct device_status *)simt_global(job->cuts.device_status))->has_dense_tile = true;
    UNROLL_BY(1)
    for (u32 place = span.begin + lane_index(); place < span.end; place += WARP_SIZE) {
        u64 segment = segment_holding(job, shared->first, shared->limit - 1, span.first + place);
        if (!HAS_INPUT)
            put_number(shared, place, segment);
        UNROLL_BY(1)
        for (u32 i = 0; i < IN_FIELDS; i++) {
            struct field_walk walk =
                lane_walk(input_form(GATHER), &INPUT_FIELDS(job)[i], &shared->memory, segment, 0, place, 1);
            field_move(input_form(GATHER), &INPUT_FIELDS(job)[i], &walk, 1);
        }
    }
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
    source_finish(&shared->memory);
    map_to_output(job, &shared->memory, span);
}
