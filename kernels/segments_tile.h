/* A tile of a built-in operator's reduce, cut by a length or by offsets. Nothing is scanned, and no element
 * is tested for a head.
 *
 * Each thread folds its own items, a chunk, whatever segments they are in. Then threads take turns at the
 * segments that end in the tile: a short one is folded from its elements, and a long one from its two ends
 * and the chunks between. Only the first needs anything of earlier tiles. */
#include "carry.h"
#include "offsets.h"
#include "packs.h"
#include "sink.h"

enum {
    BUNDLE_CHUNKS = 16, /* whose fold is kept too */
    FEW_ITEMS = 9,
    /* With more segments than this, nearly all are empty, and the pass over the offsets sees to those. */
    MOST_ENDS = 4 * TILE_ITEMS,
};

struct line_shared {
    struct tile_memory memory;
    partial_t chunks[THREADS], bundles[THREADS / BUNDLE_CHUNKS];
    u64 first, limit; /* of the segments that end in the tile */
    u32 tile;
    bool starts_segment;
};

#define tile_open(...) ((void)0)
#define tile_prefetch source_prefetch

/* ---- Folding a stretch of places. An element's index is its number in the sequence. ---- */

INLINE struct numbering tile_numbering(struct span tile)
{
    struct numbering numbering = {tile.first, 1};
    return numbering;
}

/* Every thread calls it, and a block barrier must follow. */
INLINE void fold_chunks(struct line_shared *shared, struct numbering numbering)
{
    partial_t fold = shared->chunks[simt_thread()] =
        thread_partial(&shared->memory, thread_place(), numbering);
    UNROLL
    for (u32 half = 1; half < BUNDLE_CHUNKS; half *= 2) {
        partial_t other = fold;
        warp_take_bytes(&other, sizeof other, lane_index() ^ half, WARP_SIZE);
        fold = partial_combine(fold, other, numbering);
    }
    if (simt_thread() % BUNDLE_CHUNKS == 0)
        shared->bundles[simt_thread() / BUNDLE_CHUNKS] = fold;
}

INLINE partial_t fold_singly(const in_t *elements, partial_t fold, u32 begin, u32 end,
                             struct numbering numbering)
{
    enum { TOGETHER = IS_COSTLY ? 1 : LEAST(PACK_ITEMS, 4) };
    UNROLL_BY(1)
    for (; begin < end; begin += TOGETHER) {
        partial_t items[TOGETHER];
        UNROLL
        for (u32 i = 0; i < TOGETHER; i++) /* what lies past the end is in shared memory too */
            items[i] = partial_of(elements[begin + i], begin + i, numbering);
        UNROLL
        for (u32 i = 0; i < TOGETHER; i++)
            if (i == 0 || begin + i < end)
                fold = partial_combine(fold, items[i], numbering);
    }
    return fold;
}

/* At least one. */
INLINE partial_t fold_elements(const struct tile_memory *memory, u32 begin, u32 end,
                               struct numbering numbering)
{
    const in_t *elements = (const in_t *)memory->bytes;
    const in_pack *packs = (const in_pack *)memory->bytes;
    u32 first = begin / PACK_ITEMS + 1, limit = end / PACK_ITEMS;
    if (BY_OFFSETS && end - begin <= FEW_ITEMS) /* lanes would go different ways */
        limit = 0;
    partial_t fold;
    if (begin % PACK_ITEMS == 0 && first <= limit)
        fold = pack_partial(elements_at((const u8 *)&packs[first - 1]), begin, numbering);
    else
        fold = fold_singly(elements, partial_of(elements[begin], begin, numbering), begin + 1,
                           first < limit ? first * PACK_ITEMS : end, numbering);
    if (first >= limit && (begin % PACK_ITEMS || first > limit))
        return fold;

    /* Lanes whose segments are a power of two long would all meet in a bank, so half start a step late. */
    UNROLL_BY(1)
    for (u32 pack = first - (first < limit ? (first ^ lane_index()) % 2 : 0); pack < limit; pack++)
        if (pack >= simt_afresh(first))
            fold = partial_combine(
                fold, pack_partial(elements_at((const u8 *)&packs[pack]), pack * PACK_ITEMS, numbering),
                numbering);
    return fold_singly(elements, fold, limit * PACK_ITEMS, end, numbering);
}

INLINE bool is_short(u64 length)
{
    return length < 2 * THREAD_ITEMS;
}

/* At least one. */
INLINE acc_t fold_places(const struct line_shared *shared, u32 begin, u32 end, struct numbering numbering)
{
    u32 chunk = begin / THREAD_ITEMS + 1, limit = end / THREAD_ITEMS;
    bool has_chunks = !is_short(end - begin);
    partial_t fold =
        has_chunks && begin % THREAD_ITEMS == 0
            ? shared->chunks[chunk - 1]
            : fold_elements(&shared->memory, begin, has_chunks ? chunk * THREAD_ITEMS : end, numbering);
    if (has_chunks) {
        UNROLL_BY(1)
        while (chunk < limit) {
            bool is_bundle = chunk % BUNDLE_CHUNKS == 0 && chunk + BUNDLE_CHUNKS <= limit;
            fold = partial_combine(
                fold, *(is_bundle ? &shared->bundles[chunk / BUNDLE_CHUNKS] : &shared->chunks[chunk]),
                numbering);
            chunk += is_bundle ? BUNDLE_CHUNKS : 1;
        }
        if (end % THREAD_ITEMS)
            fold = partial_combine(fold, fold_elements(&shared->memory, limit * THREAD_ITEMS, end, numbering),
                                   numbering);
    }
    return partial_lift(fold, end - begin, numbering);
}

/* ---- Segments ---- */

/* The element at which one begins. */
INLINE u64 begin_of(const struct line_job *job, u64 segment)
{
    if (BY_OFFSETS)
        return segment_begin(job, segment);
    return segment ? segment * job->cuts.period - job->cuts.phase : 0;
}

/* The nearest in the span, whatever the offsets are. */
INLINE u32 place_of(struct span tile, u64 element)
{
    return GREATEST(LEAST(places_before(element, tile.first), tile.end), tile.begin);
}

/* `fold` is of all its elements, from that one on. */
INLINE void sink_segment(const struct line_job *job, u64 segment, u64 begin, maybe fold)
{
    fold.value.has_head = false;
    part_t total = HAS_INIT ? join(start_from(&job->init, segment), fold).value : fold.value;
#if POSITIONS
    total.origin = begin;
#else
    (void)begin;
#endif
    total_store(OUTPUT_FIELDS(job), segment_address(&job->totals, segment), segment, part_store(total));
}

/* One that lies within the tile. */
INLINE void reduce_segment(const struct line_job *job, const struct line_shared *shared, struct span tile,
                           u64 segment, u32 begin, u32 end)
{
    sink_segment(job, segment, tile.first + begin,
                 begin < end ? just(part_of(fold_places(shared, begin, end, tile_numbering(tile))))
                             : nothing());
}

/* The first warp has the look-back, and so the last of these turns. */
INLINE u32 thread_turn(void)
{
    return (simt_thread() + THREADS - WARP_SIZE) % THREADS;
}

#if BY_OFFSETS
INLINE void tile_start(const struct line_job *job, struct line_shared *shared, u32 tile)
{
    if (simt_thread() > 0 || tile >= job->states.tiles)
        return;
    const u64 *directory = (const u64 *)simt_global(job->cuts.directory) + tile;
    shared->first = directory[0] >> 1;
    shared->limit = GREATEST(directory[1] >> 1, shared->first);
    shared->starts_segment = directory[0] & 1;
    if (!HAS_LINES && shared->limit - shared->first <= MOST_ENDS)
        prefetch_range(&job->cuts.marks, shared->first, shared->limit + 1,
                       job->cuts.has_wide_offsets ? sizeof(u64) : sizeof(u32));
}

/* Only places have turns, and each looks its segment up, so no run of empty ones can hold up a tile. */
INLINE bool find_segment(const struct line_job *job, const struct line_shared *shared, struct span tile,
                         u32 place, u64 *segment)
{
    if (place <= tile.begin || place >= tile.end || shared->first == shared->limit)
        return false;
    *segment = segment_holding(job, shared->first, shared->limit - 1, tile.first + place);
    return segment_begin(job, *segment) == tile.first + place;
}

enum { FLIGHT = 4, SKIP = 0xffff };

/* For this segment and a thread's next few, but no further on than `left`: the places of its beginning and
 * its end in one word, or SKIP unless it lies well inside the tile. */
#define DEFINE_PLACE_SEGMENTS(T)                                                                        \
    INLINE void place_segments_##T(const struct line_job *job, struct span tile, u64 segment, u32 left, \
                                   u32 *places)                                                         \
    {                                                                                                   \
        struct offsets_window window = offsets_from(job, segment);                                      \
        bool fits = sizeof(T) == sizeof(u64) || tile.first + tile.end <= most_narrow_offset(job);       \
        UNROLL                                                                                          \
        for (u32 i = 0; i < FLIGHT; i++) {                                                              \
            struct offsets_window own = offsets_after(job, window, LEAST(i * THREADS, left));           \
            T first = (T)(tile.first - own.base), begin = *(const T *)simt_global(own.address) - first; \
            T end = *(const T *)simt_global(own.address + (u64)job->cuts.marks.layout.stride) - first;  \
            bool is_inside = fits & (begin <= end) & (end < tile.end) & ((u32)begin > tile.begin);      \
            places[i] = is_inside ? (u32)end << 16 | (u32)begin : (u32)SKIP;                            \
        }                                                                                               \
    }
DEFINE_PLACE_SEGMENTS(u32)
DEFINE_PLACE_SEGMENTS(u64)

/* All but the one that goes on from earlier tiles. It checks their offsets on the way: however wrong the
 * directory is, the tiles' ranges lead from the slice's first segment to its last. */
INLINE void reduce_segments(const struct line_job *job, const struct line_shared *shared, struct span tile)
{
    const struct cuts *cuts = &job->cuts;
    u64 first = cuts->checks_by_tile && tile.first == job->origin ? cuts->first : shared->first;
    u64 limit = cuts->checks_by_tile && tile.first + tile.end == job->count ? cuts->limit : shared->limit;
    bool is_dense = limit - first > MOST_ENDS;
    if (is_dense && simt_thread() == 0)
        ((struct device_status *)simt_global(cuts->device_status))->has_dense_tile = true;
    u32 count = is_dense ? (u32)TILE_ITEMS : (u32)(limit - first), flight = is_dense ? 1 : FLIGHT;
    UNROLL_BY(1)
    for (u32 turn = thread_turn(); turn < count; turn += flight * THREADS) {
        u64 segment = first + turn;
        if (is_dense && !find_segment(job, shared, tile, turn, &segment))
            continue;
        u32 places[FLIGHT], left = (u32)LEAST(limit - 1 - segment, (u64)FLIGHT * THREADS);
        if (HAS_LINES || cuts->has_wide_offsets)
            place_segments_u64(job, tile, segment, left, places);
        else
            place_segments_u32(job, tile, segment, left, places);
        UNROLL_BY(1)
        for (u32 i = 0; i < flight && segment < limit; i++, segment += THREADS) {
            u32 begin = places[0] & 0xffff, end = places[0] >> 16;
            UNROLL
            for (u32 k = 1; k < FLIGHT; k++)
                places[k - 1] = places[k];
            if (begin == SKIP || segment == 0 || segment == cuts->count - 1) {
                check_segment(job, segment);
                begin = place_of(tile, segment_begin(job, segment));
                end = place_of(tile, segment_begin(job, segment + 1));
                if (begin >= end)
                    continue;
            }
            if (segment != shared->first)
                reduce_segment(job, shared, tile, segment, begin, end);
        }
    }
}
#else
INLINE void tile_start(const struct line_job *job, struct line_shared *shared, u32 tile)
{
    if (simt_thread() > 0)
        return;
    const struct cuts *cuts = &job->cuts;
    struct span span = tile_span(job, tile);
    u64 end = span.first + span.end;
    shared->first = (span.first + cuts->phase) / cuts->period;
    shared->limit = end == job->count ? cuts->count : (end + cuts->phase) / cuts->period;
    shared->starts_segment = begin_of(job, shared->first) == span.first;
}

/* All but the first. */
INLINE void reduce_segments(const struct line_job *job, const struct line_shared *shared, struct span tile)
{
    u64 second = shared->first + 1;
    u32 count = (u32)(GREATEST(shared->limit, second) - second),
        start = place_of(tile, begin_of(job, second));
    u32 period = (u32)LEAST(job->cuts.period, (u64)TILE_ITEMS);
    UNROLL_BY(1)
    for (u32 turn = thread_turn(); turn < count; turn += THREADS) {
        u32 begin = start + turn * period;
        reduce_segment(job, shared, tile, second + turn, begin, LEAST(begin + period, tile.end));
    }
}
#endif

/* Publishes what follows the tile's last end, and reduces its first segment. The first warp calls it. */
INLINE void link_tile(const struct line_job *job, const struct line_shared *shared, u32 number,
                      struct span tile)
{
    bool has_end = shared->first < shared->limit;
    u64 first_begin = has_end ? begin_of(job, shared->first) : 0;
    u32 cut = has_end ? place_of(tile, begin_of(job, lane_index() ? shared->limit : shared->first + 1))
                      : tile.begin;
    u32 begin = lane_index() ? cut : tile.begin, end = lane_index() ? tile.end : cut;
    part_t piece = nothing().value;
    if (lane_index() < 2 && begin < end)
        piece = part_of(fold_places(shared, begin, end, tile_numbering(tile)));

    part_t total = warp_share(piece, 1);
    total.has_head = has_end || shared->starts_segment;
    struct link link = {number, total, has_end && !shared->starts_segment, true,
                        origin_of(job, number).groups};
    struct prefixes found = look_back(&job->states, link);
    if (lane_index() > 0)
        return;
    if (has_end)
        sink_segment(job, shared->first, first_begin,
                     just(link.needs_prefix ? extend(found.before_tile, piece) : piece));
    if (is_last(job, number) && job->prefix_out)
        *(part_t *)simt_global(job->prefix_out) = found.after_tile;
}

INLINE void run_tile(const struct line_job *job, struct line_shared *shared, u32 tile)
{
    struct span span = tile_span(job, tile);
    source_gather(job, &shared->memory, span);
    source_finish(&shared->memory);
    if (BY_OFFSETS || !is_short(job->cuts.period))
        fold_chunks(shared, tile_numbering(span));
    simt_sync_block();
    if (warp_index() == 0)
        link_tile(job, shared, tile, span);
    reduce_segments(job, shared, span);
}
