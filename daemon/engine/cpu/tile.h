/* A tile: a stretch of the sequence that fits a core's cache, with the segments that end in it. Any thread.
 *
 *     | head | whole segments ... | tail |
 *
 * The head ends the segment that earlier tiles began, and the tail begins one that a later tile ends. Either
 * may be empty. A tile in which nothing ends is all tail. */
#ifndef SCAND_CPU_TILE_H
#define SCAND_CPU_TILE_H

#include "daemon/engine/cpu/pipeline.h"

/* Segments this long on average are each worth a call of the scan or fold loop. */
enum { LONG_SEGMENT = 1024 };

struct tile {
    struct scratch *scratch;

    /* Set by cuts_find. A segment ends in the tile that has its last element. */
    uint64_t number, first; /* counted in the order of the scan */
    size_t count;           /* up to tile_length; 0 if the tile has only empty segments */
    const uint32_t *ends;   /* from `first`; they never fall or pass `count`, whatever the client does */
    size_t end_count;
    bool is_abridged;  /* it goes by flags, and only the first and the last of `ends` are there */
    const void *marks; /* BY_MARKS: those of its elements, packed */
    uint64_t segment;  /* BY_OFFSETS and BY_PERIOD: the number of the head's segment */
    bool is_spoiled;   /* BY_OFFSETS: they made no sense, and the tile is left empty */

    const void *values;
    uint64_t lead; /* how many tiles on this thread's next one is, for the loops to fetch meanwhile */
};

static inline size_t tail_start(const struct tile *tile)
{
    return tile->end_count ? tile->ends[tile->end_count - 1] : 0;
}

static inline bool goes_by_flags(const struct pipeline *pipeline, const struct tile *tile)
{
    return tile->end_count > 1 && tile->count < tile->end_count * pipeline->flagged.mean_length;
}

/* What a tile needs to know of those before it: all about the segment that is under way. */
struct prefix {
    uint64_t segment, segment_first;
    scand_carry running;
    const scand_carry *start; /* a nested sum's init and carries, which `running` leaves out */
};

/* Sets tile->values, which are good until the tile is run or its scratch is used for another. */
void tile_load(const struct pipeline *pipeline, struct tile *tile);

/* Gives `total`, which has no value, that of the tail. */
void tile_fold_tail(const struct pipeline *pipeline, const struct tile *tile, scand_carry *total);

/* Moves `prefix` past a tile, given the total of its tail alone. */
void tile_advance(const struct pipeline *pipeline, const struct tile *tile, const scand_carry *tail,
                  struct prefix *prefix);

/* Writes all the tile's outputs, totals and keys. A scan leaves its last inclusive result in `running`.
 * Unless `tail` is NULL it does the work of tile_fold_tail as well, which for a scan may then be free. */
void tile_run(const struct pipeline *pipeline, const struct tile *tile, const struct prefix *before,
              scand_carry *running, scand_carry *tail);

/* ---- cuts.c: where tiles lie and segments end, which is all that the ways of cutting differ in ---- */

uint64_t cuts_count_tiles(const struct pipeline *pipeline);

/* `tile` is this thread's previous one, or else zeros and a scratch. */
void cuts_find(const struct pipeline *pipeline, uint64_t number, struct tile *tile);

/* ---- offsets.c. The client may be rewriting its offsets, so a tile checks its own copy of them. ---- */

/* Whether the first is 0 and the last is the number of elements. */
bool offsets_span_the_input(const struct pipeline *pipeline);

/* Start from zeros and the pipeline. */
struct offset_search {
    const struct pipeline *pipeline;
    atomic_bool has_fallen;   /* some offset is known to be out of place */
    uint64_t position, value; /* of the last offset that the search for it has read */
    bool is_found;
};

/* Two passes, which return as team_run. The first is quick, and sets has_fallen. The second is for after
 * that, and fails at the first offset that is out of place. */
int offsets_check(struct offset_search *search, struct team *team);
int offsets_diagnose(struct offset_search *search, struct team *team, scand_error *err);

/* Evenly spaced offsets cut as a period does: only the first and the last segment may be shorter. */
struct offset_spacing {
    const struct pipeline *pipeline;
    uint64_t period, phase; /* as in struct segments */
    bool is_plausible;      /* the offsets at both ends agree with them */
    atomic_bool is_even;    /* and so do all the others that have been read */
};

/* The first takes any step. The second is a pass, which returns as team_run and settles is_even. */
void offsets_guess_spacing(struct offset_spacing *spacing, const struct pipeline *pipeline);
int offsets_check_spacing(struct offset_spacing *spacing, struct team *team);

/* As cuts_find. If no tile is spoiled or abridged, and each starts in the segment that the last one left off
 * in, then the offsets never fall. */
void offsets_find(const struct pipeline *pipeline, uint64_t number, struct tile *tile);

/* Sets the flag in scratch->heads at each of the tile's ends, and meanwhile fetches as many offsets. */
void offsets_flag_heads(const struct pipeline *pipeline, const struct tile *tile, const u8 *upcoming);

#endif
