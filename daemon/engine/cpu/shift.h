/* One job's use of the crew. All its work is handed out by tickets, each for well under a millisecond. When
 * the job's turn is wanted the tickets stop, the threads finish those that they hold, and the job yields. It
 * then calls its task afresh, so a task keeps nothing in scratch, or in a thread, between two calls. */
#ifndef SCAND_CPU_SHIFT_H
#define SCAND_CPU_SHIFT_H

#include "daemon/engine/cpu/crew.h"
#include "daemon/engine/engine.h"

struct shift {
    _Alignas(CACHE_LINE) _Atomic uint64_t tickets;
    uint64_t ticket_count;
    atomic_bool has_halted;

    struct crew *crew;
    struct turn *turn; /* may be NULL */
    scand_error *err;
    uint64_t slice_start, earlier_ns; /* the second is the time of the slices before this one */
};

void shift_start(struct shift *shift, struct crew *crew, struct turn *turn, scand_error *err);

/* How long the job has had the crew. */
uint64_t shift_ns(const struct shift *shift);

/* As crew_run, on up to `useful` threads, until the task has had all its tickets. Only a yield fails. */
int shift_run(struct shift *shift, uint64_t useful, uint64_t ticket_count, crew_task *task, void *argument);

/* For a task: the lowest ticket that nobody has had; or, if there is none for now, at least their count. */
uint64_t shift_take_ticket(struct shift *shift);

/* For a task with a long ticket: whether to put its work by and return. If so, it will be called again. */
bool shift_halts(struct shift *shift);

/* Work on items from `first` on. */
typedef void shift_piece(void *argument, void *scratch, uint64_t first, size_t count);

/* Runs `count` items, `length` to a piece. On one thread, they come in order. */
int shift_run_pieces(struct shift *shift, uint64_t useful, uint64_t count, size_t length, shift_piece *piece,
                     void *argument);

#endif
