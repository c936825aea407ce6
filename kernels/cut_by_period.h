/* Segments of one length, which arithmetic finds. A line that is not cut has neither heads nor ends. */
struct cuts_memory {
    u8 unused;
};

#define cuts_open(...) ((void)0)
#define cuts_start(...) ((void)0)
#define cuts_note(...) ((void)0)

INLINE u64 cuts_heads(const struct line_job *job, struct cuts_memory *memory, struct span tile,
                      u32 *bulk_loads)
{
    (void)memory, (void)bulk_loads;
    u64 first = tile.first + thread_place();
    return IS_CUT ? every_so_many(first + job->cuts.phase, job->cuts.period) | (first == 0) : 0;
}

INLINE u64 segments_ended_before(const struct line_job *job, u64 element)
{
    return element == job->count ? job->cuts.count : (element + job->cuts.phase) / job->cuts.period;
}

INLINE u32 cuts_end_count(const struct line_job *job, const struct cuts_memory *memory, struct span tile,
                          part_t total)
{
    (void)memory, (void)total;
    return (u32)(segments_ended_before(job, tile.first + tile.end) - segments_ended_before(job, tile.first));
}

INLINE struct end cuts_end(const struct line_job *job, const struct cuts_memory *memory, struct span tile,
                           maybe prefix, u32 number)
{
    (void)memory, (void)prefix;
    u64 segment = (tile.first + job->cuts.phase) / job->cuts.period + number;
    u64 length = (segment + 1) * job->cuts.period - job->cuts.phase - tile.first;
    struct end end = {true, (u32)LEAST(length, (u64)tile.end) - 1, segment};
    return end;
}
