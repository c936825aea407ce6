/* Segments by heads or keys, which are loaded beside the tile. How many came before is part of the fold. */
typedef struct SIMT_ALIGNED(GROUP_ITEMS *MARK_SIZE) {
    mark_t elements[GROUP_ITEMS];
} mark_group;

struct SIMT_ALIGNED(128) cuts_memory {
    mark_t marks[TILE_ITEMS + 1]; /* and the one after the tile's last */
    mark_t before;
    simt_arrival arrival;

    /* For each thread: its items that end a segment, and how many the threads before it have. */
    u64 ends[THREADS];
    u16 earlier_ends[THREADS];
};

INLINE void cuts_open(struct cuts_memory *memory)
{
    simt_arrival_init(&memory->arrival);
}

INLINE void cuts_start(const struct line_job *job, struct cuts_memory *memory, u32 tile)
{
    if (simt_thread() == 0)
        fetch_start(&memory->arrival, (u8 *)memory->marks, &job->cuts.marks, tile_span(job, tile), MARK_SIZE);
}

INLINE bool are_parted(const struct cuts *cuts, mark_t earlier, mark_t later)
{
    enum { WORDS = (MARK_SIZE + 3) / 4 };
    u32 a[WORDS] = {0}, b[WORDS] = {0}, differences = 0;
    memcpy(a, &earlier, sizeof earlier);
    memcpy(b, &later, sizeof later);
    UNROLL
    for (u32 i = 0; i < WORDS; i++)
        differences |= (a[i] & (u32)(cuts->earlier_mask[i / 2] >> i % 2 * 32)) ^
                       (b[i] & (u32)(cuts->later_mask[i / 2] >> i % 2 * 32));
    return differences != 0;
}

INLINE u64 heads_by_marks(const struct cuts *cuts, const struct cuts_memory *memory)
{
    const mark_t *marks = memory->marks + thread_place();
    mark_t earlier = *(simt_thread() ? marks - 1 : &memory->before);
    u64 heads = 0;
    UNROLL
    for (u32 group = 0; group < GROUPS; group++) {
        mark_group later = ((const mark_group *)marks)[group];
        UNROLL
        for (u32 i = 0; i < GROUP_ITEMS; i++) {
            if (are_parted(cuts, earlier, later.elements[i]))
                heads |= 1ULL << (group * GROUP_ITEMS + i);
            earlier = later.elements[i];
        }
    }
    return heads | (u64)are_parted(cuts, earlier, marks[THREAD_ITEMS]) << THREAD_ITEMS;
}

INLINE u64 cuts_heads(const struct line_job *job, struct cuts_memory *memory, struct span tile,
                      u32 *bulk_loads)
{
    const struct cuts *cuts = &job->cuts;
    u64 neighbour = simt_thread() ? tile.first + tile.end : tile.first - 1;
    if (simt_thread() < 2 && neighbour < job->count)
        *(simt_thread() ? &memory->marks[tile.end] : &memory->before) =
            *(const mark_t *)array_element(&cuts->marks, neighbour);

    /* The sequence's first element is a head, and so is the one that would follow its last. */
    u64 first = tile.first + thread_place();
    u64 heads = every_so_many(first + cuts->phase, cuts->period) | (first == 0);
    fetch_finish(&memory->arrival, bulk_loads, (u8 *)memory->marks, &cuts->marks, tile, MARK_SIZE,
                 __alignof__(mark_t));
    simt_sync_block();
    heads |= heads_by_marks(cuts, memory);
    if (first > job->count)
        return 0;
    u64 left = job->count - first;
    return left <= THREAD_ITEMS ? (heads & ((1ULL << left) - 1)) | 1ULL << left : heads;
}

INLINE void cuts_note(struct cuts_memory *memory, items_t items, maybe earlier_threads)
{
    memory->ends[simt_thread()] = ends_of(items);
    memory->earlier_ends[simt_thread()] = (u16)earlier_threads.value.ends;
}

#define cuts_end_count(job, memory, tile, total) ((total).ends)

INLINE struct end cuts_end(const struct line_job *job, const struct cuts_memory *memory, struct span tile,
                           maybe prefix, u32 number)
{
    (void)tile;
    u32 owner = 0;
    UNROLL
    for (u32 step = 256; step > 0; step /= 2)
        if (owner + step < THREADS && memory->earlier_ends[owner + step] <= number)
            owner += step;

    /* The same search again, among the owner's bits. */
    u64 ends = memory->ends[owner];
    u32 rank = number - memory->earlier_ends[owner], item = 0;
    UNROLL
    for (u32 step = THREAD_ITEMS > 32 ? 32 : 16; step > 0; step /= 2) {
        u32 passed = simt_count_bits((u32)(ends >> item) & first_lanes(step));
        if (passed <= rank) {
            rank -= passed;
            item += step;
        }
    }
    u64 segment = job->cuts.first + prefix.value.ends + number;
    struct end end = {segment < job->cuts.limit, owner * THREAD_ITEMS + item, segment};
    return end;
}
