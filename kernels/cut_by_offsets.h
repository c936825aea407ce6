/* Segments by offsets. offsets.cu has found which end in each tile, and for a scan it has checked them. */
struct cuts_memory {
    u32 heads[TILE_ITEMS / 32 + 3]; /* a bit for each place, and slack for reading three words at once */
    u64 first, count;               /* of the segments that end in the tile */
    bool starts_segment, are_bad;
};

#define cuts_open(...) ((void)0)
#define cuts_note(...) ((void)0)
#define cuts_kept(memory) ((memory)->heads)
#define cuts_are_bad(memory) ((memory)->are_bad)

INLINE void cuts_start(const struct line_job *job, struct cuts_memory *memory, u32 tile)
{
    UNROLL
    for (u32 i = 0; i < sizeof memory->heads / sizeof(u32); i += THREADS)
        if (i + simt_thread() < sizeof memory->heads / sizeof(u32))
            memory->heads[i + simt_thread()] = 0;
    if (simt_thread() > 0 || tile >= job->states.tiles)
        return;
    const u64 *directory = (const u64 *)simt_global(job->cuts.directory) + tile;
    u64 entry = directory[0], first = entry >> 1, limit = directory[1] >> 1;
    memory->are_bad = *(const u64 *)simt_global(job->cuts.bad_offset) != NO_BAD_OFFSET;
    memory->first = first;
    memory->count = limit > first ? limit - first : 0;
    /* A slice with no prefix starts a segment whatever the offsets say, or garbage could get into a result.
     */
    memory->starts_segment =
        entry & 1 || (!job->prefix_in && tile == (job->begin - job->origin) / TILE_ITEMS);
}

/* With far more segments than places, nearly all are empty. It is then the places that are numbered, and each
 * looks its segment up, so that no run of empty ones can hold up a tile. */
INLINE bool is_dense(const struct cuts_memory *memory)
{
    return memory->count > 2 * TILE_ITEMS;
}

INLINE u32 ends_to_try(const struct cuts_memory *memory)
{
    return is_dense(memory) ? (u32)TILE_ITEMS : (u32)memory->count;
}

/* The place before the one where a segment begins. Within a tile, an offset's low half is enough. */
INLINE u32 place_before(const struct line_job *job, struct span tile, u64 address, u64 base)
{
    bool is_mirrored = job->cuts.is_mirrored;
    u32 offset = *(const u32 *)simt_global(address) + (u32)base;
    return offset * (is_mirrored ? ~0U : 1) + (u32)((is_mirrored ? job->count : 0) - tile.first - 1);
}

/* A segment that may end in the tile, with the places before its first element and of its last. */
struct end {
    u64 segment;
    u32 before, last;
};

INLINE struct end end_of(const struct line_job *job, struct span tile, u64 segment, struct offsets_walk walk)
{
    struct end end = {segment, place_before(job, tile, walk.address, walk.base),
                      place_before(job, tile, walk.address + (u64)job->cuts.marks.layout.stride, walk.base)};
    return end;
}

enum visit { SET_HEAD, WRITE_TOTAL };

/* Whether a tile's empty segments get their totals with the others. An exact one takes too much code. */
enum { VISITS_EMPTY = !IS_EXACT };

/* The first is not empty, but may be a multiple of 2^32 long. */
INLINE void visit_end(enum visit visit, const struct line_job *job, struct cuts_memory *memory,
                      const struct tile_memory *results, struct span tile, struct end end, bool is_first)
{
    if (end.last - tile.begin >= tile.end - tile.begin)
        return;
    if (visit == SET_HEAD)
        simt_set_bits(&memory->heads[(end.last + 1) / 32], 1U << (end.last + 1) % 32);
    else if (end.before != end.last || is_first)
        sink_total(job, results, end.segment, end.last);
    else if (VISITS_EMPTY)
        write_empty_total(job, end.segment);
}

INLINE void visit_ends(enum visit visit, const struct line_job *job, struct cuts_memory *memory,
                       const struct tile_memory *results, struct span tile)
{
    enum { BATCH = 7 }; /* loads in flight together */
    u32 count = ends_to_try(memory), number = simt_thread();
    u64 first = memory->first;
    if (is_dense(memory)) {
        UNROLL_BY(1)
        for (; number < count; number += THREADS) {
            u64 segment = segment_holding(job, first, first + memory->count - 1, tile.first + number);
            visit_end(visit, job, memory, results, tile,
                      end_of(job, tile, segment, offsets_from(job, segment)), segment == first);
        }
    }
    if (number >= count)
        return;
    struct offsets_walk walk = offsets_from(job, first + number);
    UNROLL_BY(1)
    for (; number + THREADS < count; number += BATCH * THREADS) {
        struct end ends[BATCH];
        UNROLL
        for (u32 i = 0; i < BATCH; i++) {
            ends[i] = end_of(job, tile, first + number + i * THREADS, walk);
            offsets_go_on(job, &walk, number + (i + 1) * THREADS < count);
        }
        UNROLL
        for (u32 i = 0; i < BATCH; i++)
            if (number + i * THREADS < count)
                visit_end(visit, job, memory, results, tile, ends[i], number + i * THREADS == 0);
    }
    if (number < count)
        visit_end(visit, job, memory, results, tile, end_of(job, tile, first + number, walk), number == 0);
}

/* A reduce has no output to protect, and saves a pass over the offsets by checking each tile's here. However
 * wrong the directory is, the tiles' ranges lead from the slice's first segment to its last. */
INLINE void check_tile(const struct line_job *job, const struct cuts_memory *memory, struct span tile)
{
    u64 first = tile.first == job->origin ? job->cuts.first : memory->first;
    u64 limit = tile.first + tile.end == job->count ? job->cuts.limit : memory->first + memory->count;
    /* Empty segments at the sequence's two ends are no tile's. The daemon's own offsets are good. */
    bool seeks_empty = !VISITS_EMPTY || limit - first != memory->count;
    if (limit - first <= 2 * TILE_ITEMS) {
        for (; first < limit && (seeks_empty || !HAS_LINES); first += BLOCK_SEGMENTS)
            check_segments(job, first, (u32)LEAST(limit - first, (u64)BLOCK_SEGMENTS), seeks_empty);
    } else if (simt_thread() == 0) {
        ((struct device_status *)simt_global(job->cuts.device_status))->has_dense_tile = true;
    }
}

INLINE u64 cuts_heads(const struct line_job *job, struct cuts_memory *memory, struct span tile)
{
    if (job->cuts.checks_by_tile)
        check_tile(job, memory, tile);
    u32 begin = tile.begin - thread_place();
    bool has_start = memory->starts_segment && begin < THREAD_ITEMS;
    if (KEEPS_HEADS && has_start)
        simt_set_bits(&memory->heads[tile.begin / 32], 1U << tile.begin % 32);
    u64 heads = has_start && !KEEPS_HEADS ? 1ULL << begin : 0;
    if (memory->count == 0)
        return heads;
    visit_ends(SET_HEAD, job, memory, 0, tile);
    simt_sync_block();

    const u32 *words = memory->heads + thread_place() / 32;
    u32 shift = thread_place() % 32;
    return heads | ((u64)words[1] << 32 | words[0]) >> shift | (u64)words[2] << 32 << (32 - shift);
}

INLINE struct ends cuts_ends(const struct line_job *job, const struct cuts_memory *memory, struct span tile,
                             part_t total)
{
    (void)job, (void)tile, (void)total;
    struct ends ends = {memory->first, ends_to_try(memory)};
    return ends;
}

INLINE void cuts_totals(const struct line_job *job, struct cuts_memory *memory,
                        const struct tile_memory *results, struct span tile, struct ends ends)
{
    (void)ends;
    visit_ends(WRITE_TOTAL, job, memory, results, tile);
}
