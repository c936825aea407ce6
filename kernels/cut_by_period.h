/* Segments of one length, which arithmetic finds. A line that is not cut has neither heads nor ends. */
struct cuts_memory {
    u32 heads[KEEPS_HEADS ? TILE_ITEMS / 32 : 1];
};

#define cuts_open(...) ((void)0)
#define cuts_start(...) ((void)0)
#define cuts_note(...) ((void)0)
#define cuts_kept(memory) ((memory)->heads)
#define cuts_are_bad(...) false

/* Each warp finds its own, a word for each lane at a time. */
INLINE void keep_heads(const struct line_job *job, struct cuts_memory *memory, struct span tile)
{
    const struct cuts *cuts = &job->cuts;
    u64 first = tile.first + warp_index() * WARP_ITEMS;
    struct wheel wheel = wheel_of(cuts->period, (first + cuts->phase) % cuts->period, WARP_ITEMS + 1);
    u32 pattern = (u32)every_so_many(0, wheel.length),
        *words = memory->heads + warp_index() * WARP_ITEMS / 32;
    bool starts = (first + cuts->phase) % cuts->period == 0 || first == 0;
    UNROLL_BY(1)
    for (u32 word = lane_index(); word < WARP_ITEMS / 32; word += WARP_SIZE) {
        /* The wheel's next turn after the place before the word's first, or after place 0. */
        u32 place = word * 32,
            next = (wheel_turns(wheel, place - (place > 0)) + 1) * wheel.length - wheel.phase;
        words[word] = (next - place < 32 ? pattern << (next - place) : 0) | (place == 0 && starts);
    }
    simt_sync_warp(ALL_LANES);
}

INLINE u64 cuts_heads(const struct line_job *job, struct cuts_memory *memory, struct span tile)
{
    if (KEEPS_HEADS)
        keep_heads(job, memory, tile);
    return IS_CUT && !KEEPS_HEADS ? periodic_heads(job, tile) : 0;
}

INLINE struct ends cuts_ends(const struct line_job *job, const struct cuts_memory *memory, struct span tile,
                             part_t total)
{
    (void)memory, (void)total;
    const struct cuts *cuts = &job->cuts;
    u64 first = (tile.first + cuts->phase) / cuts->period, end = tile.first + tile.end;
    struct ends ends = {
        first, (u32)((end == job->count ? cuts->count : (end + cuts->phase) / cuts->period) - first)};
    return ends;
}

INLINE void cuts_totals(const struct line_job *job, struct cuts_memory *memory,
                        const struct tile_memory *results, struct span tile, struct ends ends)
{
    (void)memory;
    u64 period = job->cuts.period;
    u64 first_end = (ends.first_segment + 1) * period - job->cuts.phase - tile.first;
    UNROLL_BY(1)
    for (u32 number = simt_thread(); number < ends.count; number += THREADS)
        sink_total(job, results, ends.first_segment + number,
                   (u32)LEAST(first_end + number * period, (u64)tile.end) - 1);
}
