/* How a float sum is kept from stepping against its input.
 *
 * A piece (a tile, or a thread's items) would not end at the next one's prefix by itself, since that was
 * rounded in another order. But the prefixes are monotonic: each is nested, as start + (groups + (tiles +
 * ...)), and every level is summed from left to right or by Sklansky's network, which nests in the same way.
 * So a piece takes the next prefix as its end, and clamps the results on the way that would overshoot it. */
#ifndef SCAND_KERNELS_MONOTONIC_H
#define SCAND_KERNELS_MONOTONIC_H

#include "part.h"

struct piece {
    maybe prefix;
#if IS_MONOTONIC
    acc_t total, end; /* its own sum, and the next piece's prefix */
    u32 clamps;
#endif
};

#if IS_MONOTONIC
/* With a head in the piece, the prefix's segment ends there, and has no later piece to agree with. */
INLINE struct piece piece_of(maybe prefix, part_t total, part_t end)
{
    struct piece piece = {prefix, part_acc(total), part_acc(end), !part_has_head(total)};
    return piece;
}

INLINE acc_t piece_clamp(const struct piece *piece, acc_t own, acc_t sum)
{
    return piece->clamps ? clamp_sum(sum, own, piece->total, piece->end) : sum;
}

/* The result at the place where the piece's own fold is `own`. */
INLINE part_t piece_result(const struct piece *piece, part_t own)
{
    part_t result = extend(piece->prefix, own);
    part_acc(result) = piece_clamp(piece, part_acc(own), part_acc(result));
    return result;
}

/* The same for a thread's items, whose results go straight to the output. If that is narrower than the
 * accumulator, it seldom shows any need to clamp. */
enum { SELDOM_CLAMPS = sizeof(out_t) < sizeof(acc_t) };

INLINE struct piece items_piece(maybe prefix, part_t total, part_t end)
{
    struct piece piece = piece_of(prefix, total, end);
    if (SELDOM_CLAMPS) {
        out_t outputs[2] = {part_store(extend(prefix, total)), part_store(end)};
        u64 bits[2] = {0, 0};
        memcpy(&bits[0], &outputs[0], sizeof(out_t) < sizeof(u64) ? sizeof(out_t) : sizeof(u64));
        memcpy(&bits[1], &outputs[1], sizeof(out_t) < sizeof(u64) ? sizeof(out_t) : sizeof(u64));
        piece.clamps = piece.clamps && bits[0] != bits[1];
    }
    return piece;
}

/* A scan through a thread's items. A result is base + running, and the prefix is in one of the two. */
struct cursor {
    struct piece piece;
    acc_t base;
    part_t running, result;
};

INLINE struct cursor cursor_start(struct piece piece, bool has_head)
{
    acc_t prefix = piece.prefix.has_value ? part_acc(piece.prefix.value) : neutral();
    struct cursor cursor = {piece, has_head ? neutral() : prefix, part_of(has_head ? prefix : neutral()),
                            piece.prefix.value};
    return cursor;
}

/* `may_clamp` is a constant, and false only if the piece does not. */
INLINE void cursor_step(struct cursor *cursor, part_t item, bool may_clamp)
{
    cursor->running = part_combine(cursor->running, item);
    acc_t own = part_acc(cursor->running), sum = combine(cursor->base, own);
    cursor->result = part_of(may_clamp ? piece_clamp(&cursor->piece, own, sum) : sum);
}

#define piece_clamps(piece) (piece).clamps
#else
struct cursor {
    part_t result;
};
#define cursor_step(cursor, item, may_clamp) \
    ((void)(may_clamp), (cursor)->result = part_combine((cursor)->result, item))
#define piece_clamps(piece) false
#endif

#endif
