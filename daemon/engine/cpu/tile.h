/* A tile: a stretch of the sequence that fits a core's cache, with the segments that end in it. Any thread.
 *
 *     | head | whole segments ... | tail |
 *
 * The head ends the segment that earlier tiles began, and the tail begins one that a later tile ends. Either
 * may be empty. A tile in which nothing ends is all tail. */
#ifndef SCAND_CPU_TILE_H
#define SCAND_CPU_TILE_H

#include "daemon/engine/cpu/pipeline.h"

struct tile {
    struct scratch *scratch;

    /* Set by cuts_find. A segment ends in the tile that has its last element. */
    uint64_t number, first; /* counted in the order of the scan */
    size_t count;           /* up to tile_length; 0 if the tile has only empty segments */
    const uint32_t *ends;   /* from `first`; they never fall or pass `count`, whatever the client does */
    size_t end_count;
    const void *marks; /* BY_MARKS: those of its elements, packed */
    uint64_t segment;  /* BY_OFFSETS: the number of the head's segment */
    bool is_spoiled;   /* BY_OFFSETS: they made no sense, and the tile is left empty */

    const void *values;
    uint64_t lead; /* how many tiles on this thread's next one is, for the loops to fetch meanwhile */
};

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

#endif
