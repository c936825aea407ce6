/* A partial: the fold of a few neighbouring elements, in less than an accumulator where that will do. They
 * are of one tile, and so fewer than 2^16.
 *
 *     partial_of(x, place, numbering)
 *     partial_combine(earlier, later)
 *     partial_merge(one, other)                 the same, for elements that may lie among each other
 *     partial_move(partial, places)             for elements that lie so much further on
 *     partial_lift(partial, count, numbering)   the accumulator of its `count` elements
 *
 * The host chooses among them by the PARTIAL_ names. */
#ifndef SCAND_KERNELS_PARTIAL_H
#define SCAND_KERNELS_PARTIAL_H

#include "part.h"

#ifndef IS_COSTLY /* whether a combine is too long for loops of them to be unrolled */
#define IS_COSTLY 0
#endif

#ifndef HAS_MANTISSA /* see builtin.h */
#define HAS_MANTISSA 0
#endif

/* The element at a place has the index first + place * step. */
struct numbering {
    u64 first;
    i64 step;
};

INLINE u64 index_at(struct numbering numbering, u32 place)
{
    return numbering.first + place * (u64)numbering.step;
}

INLINE struct numbering numbering_from(struct numbering numbering, u32 place)
{
    numbering.first = index_at(numbering, place);
    return numbering;
}

#if PARTIAL_KEYS
/* An integer of up to 16 bits as a key, above its place. The least wins. */
typedef u32 partial_t;

/* An element and its key differ in these bits. Adding them is the same, and takes no instruction. */
#define KEY_FLIP ((SEEKS_MAX ? 0xffffU : 0U) ^ (CONVERT(i8, IN, -1) < 0 ? 0x8000U : 0U))

INLINE u32 least_key(u32 a, u32 b)
{
    return LEAST(a, b);
}

#define partial_of(x, place, numbering) \
    ((u32)CONVERT(ELEMENT, i32, x) * (SEEKS_MAX ? 0 - 0x10000U : 0x10000U) + ((place) + (KEY_FLIP << 16)))
#define partial_combine(earlier, later) least_key(earlier, later)
#define partial_move(partial, places) ((partial) + (places))
#define partial_lift(partial, count, numbering) \
    load((in_t)((partial) >> 16 ^ KEY_FLIP), index_at(numbering, (partial)&0xffff))
#elif PARTIAL_POSITION
/* The best element, and its place. */
typedef struct {
    COMPARED value;
    u32 place;
} partial_t;

INLINE partial_t partial_of(element_t x, u32 place, struct numbering numbering)
{
    (void)numbering;
    partial_t partial = {CONVERT(ELEMENT, COMPARED, x), place};
    return partial;
}

/* A tie goes to the lower index, and a NaN beats any number. */
INLINE bool later_wins(COMPARED earlier, COMPARED later)
{
    COMPARED a = SEEKS_MAX ? later : earlier, b = SEEKS_MAX ? earlier : later;
    return IS_REVERSED ? (b <= a) | (later != later) : !(a <= b) & (earlier == earlier);
}

INLINE partial_t partial_combine(partial_t earlier, partial_t later)
{
    bool wins = later_wins(earlier.value, later.value);
    partial_t best = {wins ? later.value : earlier.value, wins ? later.place : earlier.place};
    return best;
}

INLINE partial_t partial_merge(partial_t one, partial_t other)
{
    bool is_earlier = one.place < other.place;
    return partial_combine(is_earlier ? one : other, is_earlier ? other : one);
}

INLINE partial_t partial_move(partial_t partial, u32 places)
{
    partial.place += places;
    return partial;
}

#define partial_lift(partial, count, numbering) \
    load(CONVERT(COMPARED, IN, (partial).value), index_at(numbering, (partial).place))

/* A scan by the same comparisons: the best element so far, its result, and the next element's position. */
struct leader {
    COMPARED value;
    out_t result;
    u64 position;
    bool is_vacant;
};

/* See common/fold/folds.h for ranks. `index` is the next element's. */
INLINE struct leader leader_of(part_t prefix, u64 index)
{
    acc_t acc = part_acc(prefix);
    struct leader leader = {(COMPARED)JOIN(WIDE(IN), _of_order)(SEEKS_MAX ? ~acc.rank : acc.rank),
                            part_store(prefix), index, (acc.rank & acc.index) == ~0ULL};
#if IS_CUT
    leader.position -= prefix.origin;
#endif
    return leader;
}

INLINE out_t leader_step(struct leader *leader, element_t x, bool is_head)
{
    COMPARED value = CONVERT(ELEMENT, COMPARED, x);
    bool wins = leader->is_vacant | is_head | later_wins(leader->value, value);
    leader->value = wins ? value : leader->value;
    leader->result = wins ? CONVERT(i64, OUT, (i64)leader->position) : leader->result;
    leader->position += IS_REVERSED ? ~0ULL : 1;
    leader->is_vacant = false;
    return leader->result;
}
#else
#define partial_move(partial, places) (partial)

#if PARTIAL_INTEGER
/* A sum or a mean of integers of up to 16 bits, or a count. */
typedef i32 partial_t;
#define partial_of(x, place, numbering) ((i32)(OF_TRUTH ? CONVERT(ELEMENT, b8, x) : CONVERT(ELEMENT, i32, x)))
#define partial_combine(earlier, later) ((earlier) + (later))
#define sum_of_partial(partial) restored(CONVERT(i32, ACC, partial))
#elif PARTIAL_MEAN
typedef ACC partial_t;
#define partial_of(x, place, numbering) CONVERT(ELEMENT, ACC, x)
#define partial_combine(earlier, later) JOIN(JOIN(sum_, ACC), _combine)(earlier, later)
#define sum_of_partial(partial) (partial)
#else
typedef acc_t partial_t;
#define partial_of(x, place, numbering) load(x, index_at(numbering, place))
#define partial_combine(earlier, later) combine(earlier, later)
#define partial_lift(partial, count, numbering) (partial)
#endif

#if PARTIAL_MEAN
#define partial_lift(partial, count, numbering) \
    JOIN(JOIN(counted_, ACC), _make)(sum_of_partial(partial), count)
#elif PARTIAL_INTEGER
#define partial_lift(partial, count, numbering) sum_of_partial(partial)
#endif
#endif

#if PARTIAL_KEYS || !PARTIAL_POSITION
#define partial_merge partial_combine
#endif

#define HAS_PARTIALS (PARTIAL_POSITION || PARTIAL_INTEGER || PARTIAL_MEAN)

#endif
