/* A stable counting sort by a fold's groups. For each digit of the keys, the lowest first, it tallies the
 * digits of each chunk, scans that table, and splits the elements to their places. */
#ifndef SCAND_PLAN_SORT_H
#define SCAND_PLAN_SORT_H

#include "daemon/plan/draft.h"

enum { MOST_PASSES = 4 };

struct sort {
    /* What it moves: `records`, or without them the elements' numbers; with a size of 0, only keys. */
    struct operand records;
    uint32_t size, alignment;
    struct operand destination; /* optional */
    bool will_merge;
    uint32_t widest; /* of the records, there and back */

    struct operand rooms[2], keys[MOST_PASSES];
    uint32_t rooms_taken, pass_count;
    const struct step *splits[MOST_PASSES];
};

/* A step over the fold's keys, for one of their digits. */
struct step sort_step(enum step_kind kind, const struct step *fold, uint32_t shift, uint32_t bits,
                      uint32_t record_size);

uint32_t sort_key_bits(const struct step *fold);

/* Room for the records, where they are not now. */
struct operand sort_next_room(struct plan *plan, struct sort *sort, uint64_t count, uint32_t size);

/* Leaves the records sorted, and the fold cut by the groups' offsets among them. The last pass moves least,
 * and so has the widest digit. */
void sort_add(struct plan *plan, struct sort *sort, struct step *fold);

#endif
