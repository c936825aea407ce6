/* An operator as the CPU engine sees it: loops over packed arrays. They keep no state, so any thread may call
 * them. A running fold is a scand_carry, which has room for any accumulator and may have no value yet. */
#ifndef SCAND_CPU_LOOPS_H
#define SCAND_CPU_LOOPS_H

#include "daemon/engine/step.h"

/* For a loop that its callers specialise, by constant arguments or by their instruction set. */
#define ALWAYS_INLINE __attribute__((always_inline)) static inline

/* Without a branch: the compiler has to have both ready. */
ALWAYS_INLINE void *choose(bool condition, const void *yes, const void *no)
{
    __asm__("" : "+r"(yes), "+r"(no));
    void *chosen = (void *)(condition ? yes : no);
    __asm__("" : "+r"(chosen));
    return chosen;
}

/* What a user's operator needs to run. The built-in loops ignore it. */
struct context {
    struct user_monoid *user;
    void *room; /* workspace, private to the call */
};
#define NO_CONTEXT __attribute__((unused)) struct context context

/* One call's worth of a scan. `out` may be exactly `in`. */
struct stretch {
    const void *in;
    void *out;
    size_t count;
    bool exclusive;     /* if there is nothing to go on from, out[0] is left for the caller to write */
    scand_carry *total; /* NULL, or without a value, to receive that of `in`: see scan_folds_too */

    /* Float sums are nested, to be monotonic: a result is start + (running + the span's own sum). */
    const scand_carry *start;

    /* Hints, which change no result. */
    bool bypasses_cache;  /* nobody will read `out` soon */
    const void *upcoming; /* as many bytes as `in` has, to be fetched meanwhile */
};

/* Whole segments, each of which starts from `init`. No two of the arrays overlap. */
struct segment_list {
    const void *in;
    void *out;    /* NULL for a reduce. Where an exclusive scan has no value, it gets the identity */
    void *totals; /* one result for each segment; a scan may have NULL */
    const uint32_t *bounds; /* segment j is from in[bounds[j]] up to in[bounds[j + 1]], and may be empty */
    size_t count;           /* of segments */
    const scand_carry *init;
    const void *starts; /* NULL, or in its place an accumulator for each segment: only a built-in monoid's own
                           loops */
    bool exclusive;

    /* Hints: the first two as in struct stretch, then as many marks or offsets as these have, or NULL. */
    bool bypasses_cache;
    const void *upcoming;
    const u8 *upcoming_marks;
};

enum { FLAGGED_GROUP = 64 }; /* elements */

/* Whole groups of a scan that starts afresh at each head. `out` may be exactly `in`. */
struct flagged_groups {
    const void *in;
    void *out;
    const u8 *heads; /* 1 or 0 for each element */
    size_t count;    /* of elements */
    u64 flip;        /* bits that are inverted on the way in and on the way out */
    u64 empty;       /* the init, or without one the identity */
    u64 latest;      /* what one call leaves for the next */
    bool has_init, exclusive;

    /* Hints: the first two as in struct stretch, and then a mark for each element, to be fetched too. */
    bool bypasses_cache;
    const void *upcoming;
    const u8 *upcoming_marks;
    size_t mark_size; /* 0: none */
};

/* A reduce of segments that all have one length, of at most half a vector. It may read FLAGGED_GROUP
 * elements past them, and write that many totals more. */
struct equal_segments {
    const void *in;
    void *totals;
    size_t count, length;
    u64 flip; /* as in struct flagged_groups */
    u64 init;
    bool has_init;
    const void *upcoming; /* a hint, as in struct stretch */
};

/* Slabs of rows, each column of which is folded from top to bottom. `out` may be exactly `in`. */
struct block {
    const void *in;
    void *out;                   /* as in struct segment_list */
    int64_t in_pitch, out_pitch; /* bytes from a row to the next, within a slab or between two */
    size_t slabs, rows, width;   /* none is 0 */
    void *running;               /* a row of accumulators for each slab, packed, to be continued */
    bool has_value;              /* whether those have values to begin with */
    void *own; /* NULL, or for a float scan of one slab that has values, room for a row of its own sums. Each
                * result is then `running` + such a sum */
    bool exclusive;
    bool is_strip; /* its shape may depend on the number of threads, so each column must be folded in order */
};

/* Packed rows, taken in order: out[i] is later[i] where afresh[i], and elsewhere earlier[i] combined with it.
 */
struct row_pairs {
    const void *earlier, *later;
    void *out; /* may be exactly `later`, or if there is one row, `earlier` */
    const u8 *afresh;
    size_t rows, width;
    bool scans; /* whether `earlier` moves down too, a row above `out`. Otherwise one row serves for all */
};

/* Values that are each folded into the entry of a table that their digit names. Those of a popular digit
 * would wait for each other's stores, so they take turns at a few spare entries, which join the table's at
 * the end. */
struct tally {
    const void *in;
    const u32 *digits;
    size_t count;
    void *table;
    u32 popular[2]; /* any of the digits */

    /* Hints: the next batch's keys and elements, to be fetched meanwhile, and the bytes in one of each. */
    const uint8_t *upcoming[2];
    size_t upcoming_sizes[2];
};

/* A strip that is cut into blocks at multiples of this many rows has the same bits, down to a NaN's. */
enum { BLOCK_ROW_GROUP = 4 };

/* In elements: such a group of rows of the narrowest strip. Only a costly operator of a user's has a shorter
 * tile. */
enum { SHORT_TILE = 1024 };

/* How these group operands depends on counts and bounds alone. */
struct loops {
    /* Both continue `running` over one element or more. A scan leaves its last inclusive result there. */
    void (*fold)(struct context context, const void *in, size_t count, scand_carry *running);
    void (*scan)(struct context context, const struct stretch *span, scand_carry *running);

    void (*segments)(struct context context, const struct segment_list *list);
    void (*columns)(struct context context, const struct block *block);

    /* A float sum's other fold: the span's own sum, grouped as scan groups it. `total` has no value yet. */
    void (*fold_nested)(struct context context, const void *in, size_t count, scand_carry *total);
    bool scan_folds_too; /* whether scan fills span.total, as fold_nested or else fold would */
};

/* The index of value i is each[i], or without that first + i * step. */
struct indexes {
    uint64_t first;
    int64_t step;
    const uint64_t *each;
};

/* A fold of common/fold/folds.h on one type, or a user's operator. */
struct monoid {
    size_t size;                                                 /* of an accumulator */
    bool is_exact;                                               /* every grouping gives the same bits */
    void (*identity)(struct context context, void *accumulator); /* only to be called if it is needed */
    struct loops loops;                                          /* from accumulators to accumulators */
    void (*combine_rows)(struct context context, const struct row_pairs *pairs);
    void (*tally)(const struct tally *tally); /* a user's operator has none */

    /* From values to accumulators, and from those to results. NULL where the three are the same thing. */
    void (*lift)(struct context context, const void *in, void *out, size_t count,
                 const struct indexes *indexes);
    void (*lower)(struct context context, const void *in, void *out, size_t count);
};

/* The fold must be defined on the type. */
const struct monoid *monoid_of(enum fold fold, uint32_t type);

/* Loops that stand in for a monoid's own on one instruction set, and convert as they go. */
struct vector_loops {
    enum fold fold;
    struct job_types types; /* an unsigned accumulator serves for the signed one too */
    struct loops loops;
};

/* Each list ends in zeros. Loops that do more of the converting come first. x86-64 only. */
extern const struct vector_loops avx2_loops[], avx512_loops[];

/* Loops over short segments, for the folds that take an instruction or two. These lists end in zeros too. */
struct flagged_loop {
    enum fold fold;
    struct job_types types;
    unsigned lanes;
    void (*scan)(struct flagged_groups *groups);
    void (*reduce)(const struct equal_segments *segments);
};

extern const struct flagged_loop avx2_flagged_loops[], avx512_flagged_loops[];

/* Continues a sum in f64 over the products of two packed arrays, grouped as the sum's own fold would. */
typedef void dot_loop(const void *a, const void *b, size_t count, scand_carry *running);

/* By the type of the factors, and then that in which they are multiplied. */
enum dot_kind { DOT_NONE, DOT_F32_IN_F32, DOT_F32_IN_F64, DOT_F64_IN_F64, DOT_KINDS };
extern dot_loop *const avx2_dot_loops[DOT_KINDS], *const avx512_dot_loops[DOT_KINDS];

/* These also lift and lower as they go, and have no `columns`. */
extern const struct vector_loops avx2_exact_loops[];

/* Loops over marks and offsets, which find where segments end, and over keys. They are half the work on short
 * segments. */
struct end_loops {
    /* Compares count + 1 marks of `size` bytes, and returns how many ends lie between them. The period puts
     * its first at `periodic`. It may write 8 ends more. */
    size_t (*list_marks)(const struct segments *segments, const void *marks, size_t size, size_t count,
                         uint64_t periodic, u32 *ends);

    /* Makes each of `count` flags 1 if a segment ends between that mark and the one `distance` on, or else 0.
     */
    void (*flag_marks)(const struct segments *segments, const void *marks, size_t size, size_t distance,
                       size_t count, u8 *flags);

    /* Makes each of `count` flags 1 if that mark has any of `bits`, or else 0. */
    void (*flag_mask)(const uint64_t bits[2], const void *marks, size_t size, size_t count, u8 *flags);

    /* Lists the end of each element whose flag is 1, and returns how many. It may write 8 ends more, and
     * clears 64 flags past the last. */
    size_t (*list_flags)(u8 *flags, size_t count, u32 *ends);

    /* From 32 bits. It fetches those that follow them. */
    void (*widen_offsets)(const u32 *offsets, bool are_signed, u64 *wide, size_t count);

    /* Makes each end (offset ^ flip) + bias. Returns false unless they are all below 2^31 and never fall. */
    bool (*list_offsets)(const u64 *offsets, u64 flip, u64 bias, u32 *ends, size_t count);

    /* Returns 0 if each of `upper` is `gap` more than its `lower`. The sign bit is set if any is negative, or
     * less than that. */
    u64 (*compare_gaps)(const u64 *lower, const u64 *upper, u64 gap, size_t count);

    /* Lists the digits of keys of 4 or 8 bytes, which are below digit_count whatever the keys are. Returns
     * whether those are all in range. */
    bool (*list_digits)(const struct segments *segments, const void *keys, size_t size, size_t count,
                        u32 *digits);
};

extern const struct end_loops portable_end_loops, avx2_end_loops; /* the second is x86-64 only */

/* What an instruction set has to offer. All but the first may be NULL. */
struct isa_loops {
    const struct end_loops *ends;
    const struct vector_loops *vectors, *exact;
    const struct flagged_loop *flagged;
    dot_loop *const *dots;
};

#endif
