/* A tile of a built-in operator's reduce, cut by a length or by offsets. Nothing is scanned, and no element
 * is tested for a head.
 *
 * Crews of lanes take turns at the segments that end in the tile, and fold each as a stretch. Only the first
 * needs anything of earlier tiles. */
#include "carry.h"
#include "offsets.h"
#include "sink.h"
#include "stretch.h"

/* With more segments than this, nearly all are empty, and the pass over the offsets sees to those. */
enum { MOST_ENDS = 4 * TILE_ITEMS };

struct line_shared {
    struct tile_memory memory;
    struct tile_folds folds;
    u64 first, limit; /* of the segments that end in the tile */
    u32 tile;
    bool starts_segment;
};

#define tile_open(...) ((void)0)
#define tile_prefetch(...) ((void)0)

/* An element's index is its number in the sequence. */
INLINE struct numbering tile_numbering(struct span tile)
{
    struct numbering numbering = {tile.first, 1};
    return numbering;
}

/* ---- One segment ---- */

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

/* The places of a segment that a turn is for. There are none if it has nothing to do. */
struct turn {
    u64 segment;
    u32 begin, end;
};

/* The turns that a tile has, for segments `first` to `limit` - 1. */
struct turns {
    u64 first, limit;
    u32 count;
    bool is_dense;
};

/* Only the first member's places count: another might have read other offsets. */
INLINE maybe fold_turn(const struct line_shared *shared, struct span tile, struct turn turn, struct crew crew)
{
    if (crew.size > 1) {
        u32 places = simt_shuffle(ALL_LANES, turn.end << 16 | turn.begin, lane_index() - crew.member);
        turn.begin = places & 0xffff, turn.end = places >> 16;
    }
    return stretch_fold(&shared->memory, &shared->folds, turn.begin, turn.end, tile_numbering(tile), crew);
}

/* The first warp has the look-back, and so comes last. */
INLINE struct team turn_takers(void)
{
    struct team team = {(simt_thread() + THREADS - WARP_SIZE) % THREADS, THREADS};
    return team;
}

/* For a segment that lies within the tile, and may be empty. */
INLINE void reduce_alone(const struct line_job *job, const struct line_shared *shared, struct span tile,
                         struct turn turn)
{
    struct crew alone = {0, 1, 0, 1};
    sink_segment(job, turn.segment, tile.first + turn.begin, fold_turn(shared, tile, turn, alone));
}

/* ---- Finding them. Turns are for all but the one that goes on from earlier tiles. ---- */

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

/* They check their offsets on the way: however wrong the directory is, the tiles' ranges lead from the
 * slice's first segment to its last. In a dense tile it is the places that have turns, and each looks its
 * segment up, so that no run of empty ones can hold it up. */
INLINE struct turns turns_of(const struct line_job *job, const struct line_shared *shared, struct span tile)
{
    const struct cuts *cuts = &job->cuts;
    u64 first = cuts->checks_by_tile && tile.first == job->origin ? cuts->first : shared->first;
    u64 limit = cuts->checks_by_tile && tile.first + tile.end == job->count ? cuts->limit : shared->limit;
    bool is_dense = limit - first > MOST_ENDS;
    if (is_dense && simt_thread() == 0)
        ((struct device_status *)simt_global(cuts->device_status))->has_dense_tile = true;
    struct turns turns = {first, limit, is_dense ? (u32)TILE_ITEMS : (u32)(limit - first), is_dense};
    return turns;
}

INLINE struct turn turn_numbered(const struct line_job *job, const struct line_shared *shared,
                                 struct span tile, struct turns turns, u32 number)
{
    struct turn turn = {turns.first + number, 0, 0};
    if (turns.is_dense) {
        if (number <= tile.begin || number >= tile.end || shared->first == shared->limit)
            return turn;
        turn.segment = segment_holding(job, shared->first, shared->limit - 1, tile.first + number);
        if (segment_begin(job, turn.segment) != tile.first + number)
            return turn;
    }
    check_segment(job, turn.segment);
    if (turn.segment != shared->first) {
        turn.begin = place_of(tile, segment_begin(job, turn.segment));
        turn.end = GREATEST(place_of(tile, segment_begin(job, turn.segment + 1)), turn.begin);
    }
    return turn;
}

enum { FLIGHT = 4, SKIP = 0xffff };

/* For the walk's segment and the next few, but no further on than `left`: the places of its beginning and
 * its end in one word, or SKIP unless it lies well inside the tile. */
#define DEFINE_PLACE_SEGMENTS(T)                                                                            \
    INLINE void place_segments_##T(const struct line_job *job, struct span tile, struct offsets_walk *walk, \
                                   u32 left, u32 *places)                                                   \
    {                                                                                                       \
        bool fits = sizeof(T) == sizeof(u64) || tile.first + tile.end <= most_narrow_offset(job);           \
        UNROLL                                                                                              \
        for (u32 i = 0; i < FLIGHT; i++) {                                                                  \
            T first = (T)(tile.first - walk->base), begin = *(const T *)simt_global(walk->address) - first; \
            T end = *(const T *)simt_global(walk->address + (u64)job->cuts.marks.layout.stride) - first;    \
            bool is_inside = fits & (begin <= end) & (end < tile.end) & ((u32)begin > tile.begin);          \
            places[i] = is_inside ? (u32)end << 16 | (u32)begin : (u32)SKIP;                                \
            offsets_go_on(job, walk, (i + 1) * THREADS <= left);                                            \
        }                                                                                                   \
    }
DEFINE_PLACE_SEGMENTS(u32)
DEFINE_PLACE_SEGMENTS(u64)

/* Short segments leave time for few instructions each, so most are not looked at closely. */
INLINE void reduce_by_lanes(const struct line_job *job, const struct line_shared *shared, struct span tile,
                            struct turns turns)
{
    u32 number = turn_takers().member;
    if (number >= turns.count)
        return;
    struct offsets_walk walk = offsets_from(job, turns.first + number);
    UNROLL_BY(1)
    while (number < turns.count) {
        u32 places[FLIGHT], left = turns.count - 1 - number;
        if (HAS_LINES || job->cuts.has_wide_offsets)
            place_segments_u64(job, tile, &walk, left, places);
        else
            place_segments_u32(job, tile, &walk, left, places);
        UNROLL_BY(1)
        for (u32 i = 0; i < FLIGHT && number < turns.count; i++, number += THREADS) {
            struct turn turn = {turns.first + number, places[0] & 0xffff, places[0] >> 16};
            UNROLL
            for (u32 k = 1; k < FLIGHT; k++)
                places[k - 1] = places[k];
            if (turn.begin == SKIP || turn.segment == shared->first || turn.segment == 0 ||
                turn.segment == job->cuts.count - 1) {
                turn = turn_numbered(job, shared, tile, turns, number);
                if (turn.begin == turn.end)
                    continue;
            }
            reduce_alone(job, shared, tile, turn);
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

INLINE struct turns turns_of(const struct line_job *job, const struct line_shared *shared, struct span tile)
{
    (void)job, (void)tile;
    u64 first = shared->first + 1, limit = GREATEST(shared->limit, first);
    struct turns turns = {first, limit, (u32)(limit - first), false};
    return turns;
}

INLINE struct turn turn_numbered(const struct line_job *job, const struct line_shared *shared,
                                 struct span tile, struct turns turns, u32 number)
{
    (void)shared;
    u32 period = (u32)LEAST(job->cuts.period, (u64)TILE_ITEMS);
    u32 begin = place_of(tile, begin_of(job, turns.first)) + number * period;
    struct turn turn = {turns.first + number, begin, LEAST(begin + period, tile.end)};
    return turn;
}

INLINE void reduce_by_lanes(const struct line_job *job, const struct line_shared *shared, struct span tile,
                            struct turns turns)
{
    UNROLL_BY(1)
    for (u32 number = turn_takers().member; number < turns.count; number += THREADS)
        reduce_alone(job, shared, tile, turn_numbered(job, shared, tile, turns, number));
}
#endif

/* ---- The tile ---- */

/* As many lanes as keep all busy, were its segments like the job's; by offsets, where a turn takes long to
 * find and they may be many more, a third. Half a warp is the most, for link_tile. */
INLINE struct crew segment_crew(const struct line_job *job, struct team team)
{
    u32 lanes = job->cuts.mean_length / ((BY_OFFSETS ? 3 : 1) * THREAD_ITEMS);
    return crew_within(GREATEST(LEAST(lanes, WARP_SIZE / 2), 1), team);
}

INLINE void reduce_by_crews(const struct line_job *job, const struct line_shared *shared, struct span tile,
                            struct turns turns, struct crew crew)
{
    UNROLL_BY(1)
    for (u32 number = crew.number; simt_ballot(ALL_LANES, number < turns.count); number += crew.count) {
        struct turn turn = {0, 0, 0};
        if (crew.member == 0 && number < turns.count)
            turn = turn_numbered(job, shared, tile, turns, number);
        maybe fold = fold_turn(shared, tile, turn, crew);
        if (turn.begin < turn.end)
            sink_segment(job, turn.segment, tile.first + turn.begin, fold);
    }
}

/* Publishes what follows the tile's last end, and reduces its first segment. The first warp calls it, and has
 * a crew for each. */
INLINE void link_tile(const struct line_job *job, const struct line_shared *shared, u32 number,
                      struct span tile)
{
    bool has_end = shared->first < shared->limit;
    u64 first_begin = has_end ? begin_of(job, shared->first) : 0;
    struct crew crew = segment_crew(job, warp_team());
    u32 cut =
        has_end ? place_of(tile, begin_of(job, crew.number ? shared->limit : shared->first + 1)) : tile.begin;
    struct turn turn = {0, crew.number ? cut : tile.begin, crew.number == 1 ? tile.end : cut};
    part_t piece = fold_turn(shared, tile, turn, crew).value;

    part_t total = warp_share(piece, crew.size);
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
    struct crew crew = segment_crew(job, turn_takers());
    if (BY_OFFSETS || !is_short(job->cuts.period, crew))
        fold_chunks(&shared->folds, &shared->memory, tile_numbering(span));
    simt_sync_block();
    if (warp_index() == 0)
        link_tile(job, shared, tile, span);
    struct turns turns = turns_of(job, shared, span);
    if (crew.size > 1 || turns.is_dense)
        reduce_by_crews(job, shared, span, turns, crew);
    else
        reduce_by_lanes(job, shared, span, turns);
}
