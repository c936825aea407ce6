/* A user's operator as a monoid, whose loops run on the evaluator's lanes. Any thread. */
#ifndef SCAND_CPU_USER_H
#define SCAND_CPU_USER_H

#include "daemon/engine/cpu/loops.h"
#include "daemon/engine/evaluator/evaluator.h"

/* One job's. */
struct user_monoid {
    struct monoid monoid;
    const struct user_op *op;
    const struct evaluator *evaluator;
    size_t tile_length;             /* the most elements that a call of the loops may have */
    size_t room_size;               /* what a context's room must hold, in whole cache lines */
    size_t row_offsets[USER_ROLES]; /* in the room, past the loops' part */
    atomic_bool missed_identity;    /* the identity was asked for, and the operator has none */
};

/* Its tiles have at most `longest_tile` elements, and fewer if the operator is slow. */
void user_monoid_init(struct user_monoid *user, const struct step *step, size_t longest_tile);

/* The accumulator's type, if it is one number, and combine and identity are those of a sum; or else 0. */
uint32_t user_sum_type(const struct user_op *op);

/* What kind of product load gives, if it only multiplies two of the input's leaves into an f64. */
enum dot_kind user_dot_kind(const struct user_op *op, uint32_t leaves[2]);

/* Input elements: packed records, or else a packed array for each leaf. */
struct user_inputs {
    const void *records;
    const void *leaves[SCAND_MAX_FIELDS];
    uint32_t leaf_sizes[SCAND_MAX_FIELDS];
};

/* Takes each element as far as `role`: through load to an accumulator, or also through store to an output.
 * `out` is a scratch buffer, with room for a whole last block of lanes. */
void user_load(struct context context, const struct user_inputs *in, enum user_role role, void *out,
               size_t count, const struct indexes *indexes);

/* Packs a client's accumulators, with zeros for padding, and bools that are 0 or 1. */
void user_copy(struct context context, const uint8_t *in, int64_t stride, void *out, size_t count);

/* Makes each flag what keep says of that record. */
void user_keep(struct context context, const void *records, u8 *flags, size_t count);

/* ---- user_loops.c: folds and scans of records. Each lane takes a line of its own, or else a run of one long
 * line. No identity is ever folded in, and records may have any alignment. ---- */

/* Accumulators, `stride` bytes apart along a line. Where there are several lines, those are `apart`. */
struct records {
    uint8_t *data; /* NULL: there are none */
    int64_t stride, apart;
};

/* Either output may be exactly the input. An exclusive result that has no value is the identity. */
struct user_lines {
    struct records in, inclusive, exclusive;
    size_t length; /* of a line: 1 or more, and at most a tile */
};

/* Continues each of `running`, which need not have values, over one of `lines` lines, in order. */
void user_loop_across(struct context context, const struct user_lines *scan, size_t lines,
                      struct records running, bool has_value);

void user_combine_rows(struct context context, const struct row_pairs *pairs);

struct lone_line {
    /* Segment j starts at element bounds[j] - bounds[0]. Without any, the line is one segment. */
    const uint32_t *bounds;
    size_t segment_count;
    const void *init; /* what each segment starts from, or NULL */

    /* Optional results, for the last segment: the fold of its elements alone, and its last inclusive result,
     * which only a scan with an output gives. The second may be `init`. */
    void *total, *last;

    const void *upcoming; /* NULL, or a hint as in struct stretch */
};

/* How it groups operands depends on the length and the bounds alone. */
void user_loop_along(struct context context, const struct user_lines *scan, const struct lone_line *line);

/* How much of a context's room these use, from its start, in whole cache lines. The evaluator's scratch comes
 * first. */
size_t user_loops_room_size(const struct user_monoid *user);

#endif
