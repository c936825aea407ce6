/* Segments by heads or keys, which are loaded beside the tile. How many came before is part of the fold. */
typedef struct SIMT_ALIGNED(WIDEST_ACCESS((int)MARK_SIZE *PACK_ITEMS)) {
    mark_t elements[PACK_ITEMS];
} mark_pack;

struct SIMT_ALIGNED(128) cuts_memory {
    mark_t marks[TILE_ITEMS + FETCH_SLACK / MARK_SIZE]; /* and then the one after the tile's last */
    mark_t before;
    struct fetch fetch;
    u16 ends[TILE_ITEMS]; /* their places, in order */
};

#define cuts_are_bad(...) false
#define cuts_kept(memory) ((const u32 *)(memory)->ends)

INLINE void cuts_open(struct cuts_memory *memory)
{
    fetch_open(&memory->fetch);
}

INLINE void cuts_start(const struct line_job *job, struct cuts_memory *memory, u32 tile)
{
    if (simt_thread() == 0)
        fetch_start(&memory->fetch, (u8 *)memory->marks, &job->cuts.marks, tile_span(job, tile), MARK_SIZE,
                    true);
}

INLINE u64 heads_by_marks(const struct cuts *cuts, const struct cuts_memory *memory)
{
    const mark_t *marks = memory->marks + thread_place();
    mark_t earlier = *(simt_thread() ? marks - 1 : &memory->before);
    u64 heads = 0;
    UNROLL
    for (u32 pack = 0; pack < PACKS; pack++) {
        mark_pack later = ((const mark_pack *)marks)[pack];
        UNROLL
        for (u32 i = 0; i < PACK_ITEMS; i++) {
            if (are_parted(cuts->earlier_mask, cuts->later_mask, earlier, later.elements[i]))
                heads |= 1ULL << (pack * PACK_ITEMS + i);
            earlier = later.elements[i];
        }
    }
    return heads | (u64)are_parted(cuts->earlier_mask, cuts->later_mask, earlier, marks[THREAD_ITEMS])
                       << THREAD_ITEMS;
}

INLINE u64 cuts_heads(const struct line_job *job, struct cuts_memory *memory, struct span tile)
{
    const struct cuts *cuts = &job->cuts;
    fetch_gather(&memory->fetch, (u8 *)memory->marks, &cuts->marks, tile, MARK_SIZE, __alignof__(mark_t));
    u64 neighbour = simt_thread() ? tile.first + tile.end : tile.first - 1;
    if (simt_thread() < 2 && neighbour < job->count)
        *(simt_thread() ? &memory->marks[tile.end] : &memory->before) =
            *(const mark_t *)array_element(&cuts->marks, neighbour);

    u64 heads = periodic_heads(job, tile);
    fetch_finish(&memory->fetch);
    simt_sync_block();
    heads |= heads_by_marks(cuts, memory);
    if (tile.first + tile.end < job->count)
        return heads;

    /* The element that would follow the sequence's last is a head, and there are none after that. */
    u32 left = tile.end - thread_place();
    return tile.end < thread_place() ? 0
           : left > THREAD_ITEMS     ? heads
                                     : (heads & ((1ULL << left) - 1)) | 1ULL << left;
}

INLINE struct ends cuts_ends(const struct line_job *job, const struct cuts_memory *memory, struct span tile,
                             part_t total)
{
    (void)memory, (void)tile;
    struct ends ends = {job->cuts.first, total.ends};
    return ends;
}

INLINE void cuts_note(struct cuts_memory *memory, items_t items, maybe earlier_threads)
{
    u16 *next = memory->ends + earlier_threads.value.ends;
    UNROLL
    for (u32 item = 0; item < THREAD_ITEMS; item += 32)
        for (u32 ends = (u32)(ends_of(items) >> item); ends; ends &= ends - 1)
            *next++ = (u16)(thread_place() + item + simt_lowest_bit(ends));
}

INLINE void cuts_totals(const struct line_job *job, struct cuts_memory *memory,
                        const struct tile_memory *results, struct span tile, struct ends ends)
{
    (void)tile;
    const struct cuts *cuts = &job->cuts;
    u64 room = cuts->limit > ends.first_segment ? cuts->limit - ends.first_segment : 0;
    u32 count = (u32)LEAST((u64)ends.count, room);
    UNROLL_BY(1)
    for (u32 number = simt_thread(); number < count; number += THREADS) {
        u32 place = memory->ends[number];
        sink_total(job, results, ends.first_segment + number, place);
        if (cuts->keys.address)
            *(mark_t *)simt_global(segment_address(&cuts->keys, ends.first_segment + number)) =
                memory->marks[place];
    }
}
