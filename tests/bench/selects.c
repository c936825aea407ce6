/* Selects, partitions and repeats. In each, an element is written some number of times, in order. */
#include "tests/bench/moves.h"

static inline bool is_kept(const struct move *move, uint64_t i)
{
    return (random_at(i) & 0xffff) * 100 >> 16 < (uint64_t)move->detail;
}

/* The top bit tells which are kept, so one test serves for every percentage. */
static inline uint32_t word_at(const struct move *move, uint64_t i, uint32_t word, bool kept)
{
    return (uint32_t)(random_at(i * move->words + word) >> 33) | (uint32_t)!kept << 31;
}

/* ---- Selects ---- */

static void count_kept(const struct part *part)
{
    struct move *move = part->context;
    uint64_t kept = 0;
    for (uint64_t i = part->begin; i < part->end; i++)
        kept += is_kept(move, i);
    move->starts[part->number] = kept;
}

static void lay_out_select(struct move *move, uint64_t size)
{
    uint64_t element_size = move->words * sizeof(uint32_t);
    move->count = size / move->words;
    move_count_up(move, count_kept);
    move_add_input(move, move->count * element_size);
    if (move->kind != &select_by_test)
        move_add_input(move, move->count);
    move_add_output(move, (move->kind == &partition_by_mask ? move->count : move->total) * element_size);
}

static void fill_select(const struct part *part)
{
    const struct move_pass *pass = part->context;
    const struct move move = *pass->move; /* a copy, which the stores cannot change */
    uint32_t *words = (uint32_t *)pass->region;
    uint8_t *mask = pass->region + move.input_at[1];
    for (uint64_t i = part->begin, end = part->end; i < end; i++) {
        bool kept = is_kept(&move, i);
        for (uint32_t word = 0; word < move.words; word++)
            words[i * move.words + word] = word_at(&move, i, word, kept);
        if (move.input_count > 1)
            mask[i] = kept;
    }
}

/* Half of the branches on what is kept would be mispredicted, so the two checks have none. */
static void check_select(const struct part *part)
{
    struct move_pass *pass = part->context;
    const struct move *move = pass->move;
    const uint32_t *out = (const uint32_t *)pass->region;
    uint64_t at = move->starts[part->number], mistakes = 0;
    for (uint64_t i = part->begin; i < part->end && at < move->total; i++) {
        bool kept = is_kept(move, i);
        for (uint32_t word = 0; word < move->words; word++)
            mistakes += kept & (out[at * move->words + word] != word_at(move, i, word, kept));
        at += kept;
    }
    pass->mistakes += mistakes;
}

static void check_partition(const struct part *part)
{
    struct move_pass *pass = part->context;
    const struct move *move = pass->move;
    uint64_t at = move->starts[part->number], mistakes = 0;
    for (uint64_t i = part->begin; i < part->end; i++) {
        bool kept = is_kept(move, i);
        uint64_t others = i - at;
        uint64_t places[] = {pass->latitude == AS_CUB_DOES ? move->count - 1 - others : move->total + others,
                             at};
        mistakes += ((const uint32_t *)pass->region)[places[kept]] != word_at(move, i, 0, kept);
        at += kept;
    }
    pass->mistakes += mistakes;
}

static scand_job select_job(const struct move *move, const scand_array inputs[])
{
    scand_job job = {.kind = SCAND_SELECT, .in = inputs[0], .extents = {move->count}, .room = move->count};
    if (move->words == 1)
        job.in.type = SCAND_U32;
    else
        job.record_size = move->words * sizeof(uint32_t);
    if (move->kind != &select_by_test) {
        job.mask = inputs[1];
        job.mask.type = SCAND_U8;
    }
    if (move->kind == &partition_by_mask) {
        job.room = move->total;
        job.others_room = move->count - move->total;
    }
    return job;
}

static const char keep_source[] = "bool keep(uint32_t x) { return x < 0x80000000; }";

const struct move_kind select_by_test = {"select_by_test", keep_source,  lay_out_select,
                                         fill_select,      check_select, select_job};
const struct move_kind select_by_mask = {"select",    NULL,         lay_out_select,
                                         fill_select, check_select, select_job};
const struct move_kind partition_by_mask = {"partition",     NULL,      lay_out_select, fill_select,
                                            check_partition, select_job};

/* ---- Repeats ---- */

static inline uint64_t copies_of(const struct move *move, uint64_t i)
{
    if (move->detail == POWER_LAW)
        return (uint64_t)(move->power_law_offsets[i + 1] - move->power_law_offsets[i]);
    return move->detail == ZERO_TO_TWO ? (random_at(i) & 0xffffff) * 3 >> 24 : (uint64_t)move->detail;
}

static void count_copies(const struct part *part)
{
    struct move *move = part->context;
    uint64_t copies = 0;
    for (uint64_t i = part->begin; i < part->end; i++)
        copies += copies_of(move, i);
    move->starts[part->number] = copies;
}

static void lay_out_repeat(struct move *move, uint64_t size)
{
    if (move->detail == POWER_LAW) {
        struct lines lines = power_law_lines(size);
        move->count = lines.count;
        move->power_law_offsets = lines.offsets;
    } else if (move->detail == ZERO_TO_TWO) {
        move->count = size - size / 256; /* so that no array is longer than `size` */
    } else {
        move->count = size / (uint64_t)move->detail;
    }
    move_count_up(move, count_copies);
    move_add_input(move, move->count * sizeof(uint32_t));
    move_add_input(move, (move->count + 1) * sizeof(int32_t));
    move_add_output(move, move->total * sizeof(uint32_t));
}

static void fill_repeat(const struct part *part)
{
    const struct move_pass *pass = part->context;
    const struct move *move = pass->move;
    int32_t *offsets = (int32_t *)(pass->region + move->input_at[1]);
    uint64_t at = move->starts[part->number];
    if (part->begin == 0)
        offsets[0] = 0;
    for (uint64_t i = part->begin; i < part->end; i++) {
        ((uint32_t *)pass->region)[i] = word_at(move, i, 0, true);
        offsets[i + 1] = (int32_t)(at += copies_of(move, i));
    }
}

static void check_repeat(const struct part *part)
{
    struct move_pass *pass = part->context;
    const uint32_t *out = (const uint32_t *)pass->region + pass->move->starts[part->number];
    uint64_t mistakes = 0;
    for (uint64_t i = part->begin; i < part->end; i++) {
        uint32_t wanted = word_at(pass->move, i, 0, true);
        for (uint64_t left = copies_of(pass->move, i); left > 0; left--)
            mistakes += *out++ != wanted;
    }
    pass->mistakes += mistakes;
}

static scand_job repeat_job(const struct move *move, const scand_array inputs[])
{
    scand_job job = {.kind = SCAND_REPEAT,
                     .in = inputs[0],
                     .offsets = inputs[1],
                     .segment_count = move->count,
                     .extents = {move->total}};
    job.in.type = SCAND_U32;
    job.offsets.type = SCAND_I32;
    return job;
}

const struct move_kind repeat_by_offsets = {"repeat",    NULL,         lay_out_repeat,
                                            fill_repeat, check_repeat, repeat_job};
