/* Segments of one length, which arithmetic finds. A line that is not cut has neither heads nor ends. */
struct cuts_memory {
    u8 unused;
};

#define cuts_open(...) ((void)0)
#define cuts_start(...) ((void)0)
#define cuts_note(...) ((void)0)
#define cuts_are_bad(...) false

INLINE u64 cuts_heads(const struct line_job *job, struct cuts_memory *memory, struct span tile)
{
    (void)memory;
    return IS_CUT ? periodic_heads(job, tile) : 0;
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
