/* A part: the fold of a stretch of elements, which is what the collectives and the look-back combine.
 *
 * On a whole line it is just an accumulator. On one that IS_CUT it is the fold since the stretch's last head,
 * and a part with a head forgets all before it. That operator associates too, so segments cost the
 * collectives no code. */
#ifndef SCAND_KERNELS_PART_H
#define SCAND_KERNELS_PART_H

#include "array.h"

#ifndef lift_start /* see builtin.h */
typedef in_t element_t;
typedef acc_t start_t, saved_t;
#define lift_start(x) (x)
#define restored(saved) (saved)
#define as_saved(acc) (acc)
#endif

#if SELECTS
typedef u32 part_t; /* how many are kept */
#define part_of(acc) ((void)(acc), 0U)
#define part_combine(earlier, later) ((earlier) + (later))
#define part_has_head(part) false
#elif IS_CUT
/* NVRTC would carry padding in a register for each byte. So flags are words, and none follows them, unless
 * parts are too wide to be kept in registers. */
#pragma pack(push)
#if !IS_EXACT
#pragma pack(4)
#endif
typedef struct {
    acc_t acc;
#if POSITIONS
    u64 origin; /* what to take off positions in the last segment */
#endif
#if BY_MARKS
    u32 ends;   /* how many segments end in the stretch */
#endif
    u32 has_head;
} part_t;
#pragma pack(pop)

INLINE part_t part_of(acc_t acc)
{
    part_t part;
    memset(&part, 0, sizeof part);
    part.acc = acc;
    return part;
}

INLINE part_t part_combine(part_t earlier, part_t later)
{
    if (!later.has_head) {
#if IS_ARITHMETIC
        if (sizeof(acc_t) == 8) /* or it would always add, and then select each half: thrice the work */
            simt_keep_branch();
#endif
        later.acc = combine(earlier.acc, later.acc);
#if POSITIONS
        later.origin = earlier.origin;
#endif
    }
#if BY_MARKS
    later.ends += earlier.ends;
#endif
    later.has_head = later.has_head || earlier.has_head;
    return later;
}

#if POSITIONS
#define part_store(part) store_position((part).acc, (part).origin)
#else
#define part_store(part) store((part).acc)
#endif
#define part_acc(part) ((part).acc)
#define part_has_head(part) ((part).has_head != 0)
#else
typedef acc_t part_t;
#define part_of(acc) (acc)
#define part_combine combine
#define part_store store
#define part_acc(part) (part)
#define part_has_head(part) ((void)(part), false)
#endif

/* A part that may have nothing in it yet. Kernels never fold in an identity in place of nothing: an operator
 * need not have one, and 0 + -0 is not -0. */
typedef struct {
    part_t value; /* the identity, when there is none */
    u32 has_value;
} maybe;

INLINE maybe nothing(void)
{
    maybe none = {part_of(identity()), false};
    return none;
}

INLINE maybe just(part_t value)
{
    maybe some = {value, true};
    return some;
}

INLINE part_t extend(maybe earlier, part_t later)
{
    return earlier.has_value ? part_combine(earlier.value, later) : later;
}

INLINE maybe join(maybe earlier, maybe later)
{
    return later.has_value ? just(extend(earlier, later.value)) : earlier;
}

/* That of an init or a carry. */
INLINE acc_t acc_of_words(const u64 *words)
{
    saved_t saved;
    memcpy(&saved, words, sizeof saved);
    return restored(saved);
}

/* That of the line or segment whose total has this number. */
INLINE acc_t init_value(const struct init *init, u64 total)
{
    return HAS_STARTS ? lift_start(*(const start_t *)vector_element(init->starts, total))
                      : acc_of_words(init->words);
}

/* For a result that has nothing to go on. */
INLINE void take_identity(const struct line_job *job)
{
    if (!HAS_IDENTITY)
        ((struct device_status *)simt_global(job->cuts.device_status))->missed_identity = true;
}

/* What a line or a segment starts from. Stored, it is the total of an empty one. */
INLINE maybe start_from(const struct init *init, u64 total)
{
    return init->is_given ? just(part_of(init_value(init, total))) : nothing();
}

#endif
