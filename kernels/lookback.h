/* Ordered look-back: how a tile learns the fold of all tiles before it, in the same pass that scans them.
 *
 * Tiles come in convoys of 32. A tile folds the totals of those before it in its convoy, in a tree that
 * depends on nothing but its place there, and a convoy's last tile publishes what they all come to. For the
 * convoys before its own, a tile reads states as far back as the nearest prefix, and then folds forwards from
 * there. Whichever prefix it meets, the result is the left-to-right fold of their totals. So timing cannot
 * change a bit, and one trip to the L2 cache reaches back over a thousand tiles. */
#ifndef SCAND_KERNELS_LOOKBACK_H
#define SCAND_KERNELS_LOOKBACK_H

#include "chain.h"
#include "warp.h"

/* Convoys' states follow the tiles'. Every tile polls them, so they lie far apart, in different slices of
 * the L2 cache. One of the gaps holds what the line starts from. */
enum { START_SLOT = LAUNCH_MAX_TILES + 8 };

INLINE u32 convoy_slot(u32 convoy)
{
    return LAUNCH_MAX_TILES + convoy * 16;
}

/* For lane i, the state of the convoy i + 1 before this one; beyond convoy 0, that of convoy 0 again. */
INLINE struct sighting sight_convoys(const struct chain *chain, u32 convoy)
{
    return state_sight(chain, convoy_slot(lane_index() < convoy ? convoy - 1 - lane_index() : 0));
}

/* The fold of all convoys before this one, which is not convoy 0. `seen` is a first sight of them. */
INLINE part_t fold_of_convoys(const struct chain *chain, u32 convoy, struct sighting seen)
{
    u32 prefixes;
    for (;; seen = sight_convoys(chain, convoy)) {
        prefixes = simt_ballot(ALL_LANES, seen.state == STATE_PREFIX);
        u32 on_the_way = (prefixes - 1) & ~prefixes;
        if (prefixes && !(simt_ballot(ALL_LANES, seen.state == STATE_SILENT) & on_the_way))
            break;
    }
    u32 distance = simt_lowest_bit(prefixes);
    part_t prefix = warp_share(seen.value, distance);
    UNROLL_BY(2)
    for (; distance > 0; distance--)
        prefix = part_combine(prefix, warp_share(seen.value, distance - 1));
    return prefix;
}

/* Gives lane i the fold of the convoy's tiles 0 to i, as far as this tile, whose total is given. With
 * `heads_suffice` it does not wait for tiles that a later head shuts out. */
INLINE part_t scan_of_convoy(const struct chain *chain, u32 tile, part_t total, bool heads_suffice)
{
    u32 place = tile % CONVOY_TILES;
    struct sighting seen = {lane_index() < place ? STATE_SILENT : STATE_TOTAL, total};
    for (;;) {
        if (seen.state == STATE_SILENT)
            seen = state_sight(chain, tile - place + lane_index());
        u32 silent = simt_ballot(ALL_LANES, seen.state == STATE_SILENT);
        u32 heads =
            heads_suffice ? simt_ballot(ALL_LANES, lane_index() < place && part_has_head(seen.value)) : 0;
        /* The greater mask is the one with the later tile. */
        if (silent <= (heads & ~silent))
            return warp_scan(seen.value, WARP_SIZE);
    }
}

struct link {
    u32 tile;
    part_t total;
    bool needs_prefix;
    bool heads_suffice; /* whether nothing before a head matters: no segments are being counted */
    maybe start;        /* of the launch: what an earlier slice came to */
};

struct prefixes {
    maybe before_tile; /* if it was needed */
    part_t after_tile; /* likewise, and for a convoy's last tile */
};

/* Publishes the tile's states. One whole warp must call it, for every tile. */
INLINE struct prefixes look_back(const struct chain *chain, struct link link)
{
    u32 convoy = link.tile / CONVOY_TILES, place = link.tile % CONVOY_TILES;
    bool is_leader = lane_index() == 0, ends_convoy = place == CONVOY_TILES - 1;
    struct prefixes found = {nothing(), link.total};
    if (is_leader && !ends_convoy)
        state_publish(chain, link.tile, STATE_TOTAL, link.total);
    if (!link.needs_prefix && !ends_convoy)
        return found;

    struct sighting convoys = sight_convoys(chain, convoy);
    part_t scan = scan_of_convoy(chain, link.tile, link.total, link.heads_suffice);
    part_t convoy_total = warp_share(scan, place);
    if (place > 0)
        found.before_tile = just(warp_share(scan, place - 1));
    bool total_is_prefix = link.heads_suffice && part_has_head(convoy_total);
    if (is_leader && ends_convoy && (convoy > 0 || total_is_prefix))
        state_publish(chain, convoy_slot(convoy), total_is_prefix ? STATE_PREFIX : STATE_TOTAL, convoy_total);

    maybe earlier = link.start;
    if (convoy > 0 && !(link.heads_suffice && part_has_head(found.before_tile.value)))
        earlier = just(fold_of_convoys(chain, convoy, convoys));
    found.before_tile = join(earlier, found.before_tile);
    found.after_tile = extend(earlier, convoy_total);
    if (is_leader && ends_convoy && !total_is_prefix)
        state_publish(chain, convoy_slot(convoy), STATE_PREFIX, found.after_tile);
    return found;
}

#endif
