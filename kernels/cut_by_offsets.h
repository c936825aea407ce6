/* Segments by offsets. offsets.cu has found which of them end in each tile. */
#include "offsets.h"

struct cuts_memory {
    u32 heads[TILE_ITEMS / 32 + 3]; /* a bit for each place, and slack for reading three words at once */
    u64 first, limit;               /* segments `first` to `limit` - 1 end in the tile */
};

#define cuts_open(...) ((void)0)
#define cuts_note(...) ((void)0)

INLINE void cuts_start(const struct line_job *job, struct cuts_memory *memory, u32 tile)
{
    for (u32 i = simt_thread(); i < sizeof memory->heads / sizeof(u32); i += THREADS)
        memory->heads[i] = 0;
    if (simt_thread() == 0 && tile < job->chain.tiles) {
        const u64 *directory = (const u64 *)simt_global(job->cuts.directory) + tile;
        u64 first = directory[0], limit = directory[1];
        memory->first = first;
        memory->limit = GREATEST(first, limit);
    }
}

/* With more segments than places, most are empty. It is then the places that are numbered, and each looks its
 * segment up, so that no run of empty ones can hold up a tile. */
INLINE bool is_crowded(const struct cuts_memory *memory)
{
    return memory->limit - memory->first > TILE_ITEMS;
}

INLINE u32 ends_to_try(const struct cuts_memory *memory)
{
    return is_crowded(memory) ? (u32)TILE_ITEMS : (u32)(memory->limit - memory->first);
}

#define cuts_end_count(job, memory, tile, total) ends_to_try(memory)

INLINE struct end end_of_segment(const struct line_job *job, struct span tile, u64 segment)
{
    u64 place = segment_begin(job, segment + 1) - 1 - tile.first;
    struct end end = {place >= tile.begin && place < tile.end, (u32)place, segment};
    return end;
}

INLINE u64 segment_at(const struct line_job *job, const struct cuts_memory *memory, struct span tile,
                      u32 place)
{
    return segment_holding(job, memory->first, memory->limit - 1, tile.first + place);
}

INLINE void set_head(struct cuts_memory *memory, u32 place)
{
    simt_set_bits(&memory->heads[place / 32], 1U << place % 32);
}

INLINE void set_head_after(struct cuts_memory *memory, struct end end)
{
    if (end.exists)
        set_head(memory, end.place + 1);
}

INLINE void set_heads(const struct line_job *job, struct cuts_memory *memory, struct span tile)
{
    enum { BATCH = 7 }; /* loads in flight together */
    u32 count = ends_to_try(memory);
    u64 first = memory->first;
    if (is_crowded(memory)) {
        UNROLL_BY(1)
        for (u32 place = simt_thread(); place < count; place += THREADS)
            set_head_after(memory, end_of_segment(job, tile, segment_at(job, memory, tile, place)));
        return;
    }
    UNROLL_BY(1)
    for (u32 number = simt_thread(); number < count; number += BATCH * THREADS) {
        struct end ends[BATCH];
        UNROLL
        for (u32 i = 0; i < BATCH; i++)
            ends[i] = end_of_segment(job, tile, first + LEAST(number + i * THREADS, count - 1));
        UNROLL
        for (u32 i = 0; i < BATCH; i++)
            if (number + i * THREADS < count)
                set_head_after(memory, ends[i]);
    }
}

INLINE u64 cuts_heads(const struct line_job *job, struct cuts_memory *memory, struct span tile,
                      u32 *bulk_loads)
{
    (void)bulk_loads;
    /* A slice with no carry starts a segment whatever the offsets say, or garbage could get into a result. */
    u64 begin = tile.first + tile.begin;
    if (simt_thread() == THREADS - 1 &&
        ((begin == job->begin && !job->carry_count) || segment_begin(job, memory->first) == begin))
        set_head(memory, tile.begin);
    set_heads(job, memory, tile);
    simt_sync_block();

    const u32 *words = memory->heads + thread_place() / 32;
    u32 shift = thread_place() % 32;
    return ((u64)words[1] << 32 | words[0]) >> shift | (u64)words[2] << 32 << (32 - shift);
}

/* An empty segment's total is written already. */
INLINE struct end cuts_end(const struct line_job *job, const struct cuts_memory *memory, struct span tile,
                           maybe prefix, u32 number)
{
    (void)prefix;
    u64 segment = is_crowded(memory) ? segment_at(job, memory, tile, number) : memory->first + number;
    u64 begin = segment_begin(job, segment);
    struct end end = end_of_segment(job, tile, segment);
    end.exists &= begin <= tile.first + end.place;
    return end;
}
