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
    size_t tile_length;          /* the most elements that a call of the loops may have */
    size_t room_size;            /* what a context's room must hold, in whole cache lines */
    atomic_bool missed_identity; /* the identity was asked for, and the operator has none */
};

/* Its tiles have at most `longest_tile` elements, and fewer if the operator is slow. */
void user_monoid_init(struct user_monoid *user, const scand_op *op, size_t longest_tile);

#endif
