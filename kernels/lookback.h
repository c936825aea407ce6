/* Ordered look-back: how a tile learns the fold of all tiles before it, in the same pass that scans them.
 *
 * Tiles come in groups of 32. A tile folds the totals of those before it in its group, in a tree that
 * depends on nothing but its place there, and a group's last tile publishes what they all come to. For the
 * groups before its own, a tile reads states as far back as the nearest prefix, and then folds forwards from
 * there. Whichever prefix it meets, the result is the left-to-right fold of their totals. So timing cannot
 * change a bit, and one trip to the L2 cache reaches back over a thousand tiles. */
#ifndef SCAND_KERNELS_LOOKBACK_H
#define SCAND_KERNELS_LOOKBACK_H

#include "tile_states.h"
#include "warp.h"

/* Groups' states follow the tiles'. Every tile polls them, so they lie far apart, in different slices of
 * the L2 cache. One of the gaps holds what the line starts from. */
enum { START_SLOT = LAUNCH_MAX_TILES + 8 };

INLINE u32 group_slot(u32 group)
{
    return LAUNCH_MAX_TILES + group * 16;
}

/* For lane i, the state of the group i + 1 before this one; beyond group 0, that of group 0 again. */
INLINE struct snapshot load_groups(const struct tile_states *states, u32 group)
{
    return state_load(states, group_slot(lane_index() < group ? group - 1 - lane_index() : 0));
}

/* The fold of all groups before this one, which is not group 0. `seen` is a first snapshot of them. */
INLINE part_t fold_of_groups(const struct tile_states *states, u32 group, struct snapshot seen)
{
    u32 prefixes;
    for (;; seen = load_groups(states, group)) {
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

/* Gives lane i the fold of the group's tiles 0 to i, as far as this tile, whose total is given. With
 * `heads_suffice` it does not wait for tiles that a later head shuts out. */
INLINE part_t scan_of_group(const struct tile_states *states, u32 tile, part_t total, bool heads_suffice)
{
    u32 place = tile % GROUP_TILES;
    struct snapshot seen = {lane_index() < place ? STATE_SILENT : STATE_TOTAL, total};
    for (;;) {
        if (seen.state == STATE_SILENT)
            seen = state_load(states, tile - place + lane_index());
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
    part_t after_tile; /* likewise, and for a group's last tile */
};

/* Publishes the tile's states. One whole warp must call it, for every tile. */
INLINE struct prefixes look_back(const struct tile_states *states, struct link link)
{
    u32 group = link.tile / GROUP_TILES, place = link.tile % GROUP_TILES;
    bool is_leader = lane_index() == 0, ends_group = place == GROUP_TILES - 1;
    struct prefixes found = {nothing(), link.total};
    if (is_leader && !ends_group)
        state_publish(states, link.tile, STATE_TOTAL, link.total);
    if (!link.needs_prefix && !ends_group)
        return found;
    if (states->tiles == 1) {
        struct prefixes alone = {link.start, extend(link.start, link.total)};
        return alone;
    }

    struct snapshot groups = load_groups(states, group);
    part_t scan = scan_of_group(states, link.tile, link.total, link.heads_suffice);
    part_t group_total = warp_share(scan, place);
    if (place > 0)
        found.before_tile = just(warp_share(scan, place - 1));
    bool total_is_prefix = link.heads_suffice && part_has_head(group_total);
    if (is_leader && ends_group && (group > 0 || total_is_prefix))
        state_publish(states, group_slot(group), total_is_prefix ? STATE_PREFIX : STATE_TOTAL, group_total);

    maybe earlier = link.start;
    if (group > 0 && !(link.heads_suffice && part_has_head(found.before_tile.value)))
        earlier = just(fold_of_groups(states, group, groups));
    found.before_tile = join(earlier, found.before_tile);
    found.after_tile = extend(earlier, group_total);
    if (is_leader && ends_group && !total_is_prefix)
        state_publish(states, group_slot(group), STATE_PREFIX, found.after_tile);
    return found;
}

#endif
