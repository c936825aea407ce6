#include "daemon/engine/cpu/shift.h"

#include "common/util.h"

/* A job keeps its turn for this long, so that busy clients do not spend their time handing over. */
enum { SLICE_NS = 1000000 };

void shift_start(struct shift *shift, struct crew *crew, struct turn *turn, scand_error *err)
{
    *shift = (struct shift){.crew = crew, .turn = turn, .err = err, .slice_start = now_ns()};
}

uint64_t shift_ns(const struct shift *shift)
{
    return shift->earlier_ns + (now_ns() - shift->slice_start);
}

static int yield(struct shift *shift)
{
    shift->earlier_ns = shift_ns(shift);
    int status = shift->turn->yield(shift->turn, shift->err);
    shift->slice_start = now_ns();
    shift->has_halted = false;
    return status;
}

int shift_run(struct shift *shift, uint64_t useful, uint64_t ticket_count, crew_task *task, void *argument)
{
    atomic_store_explicit(&shift->tickets, 0, memory_order_relaxed);
    shift->ticket_count = ticket_count;
    for (;;) {
        crew_run(shift->crew, crew_threads_for(shift->crew, useful), task, argument);
        if (!shift->has_halted)
            return 0;
        int status = yield(shift);
        if (status < 0)
            return status;
    }
}

bool shift_halts(struct shift *shift)
{
    if (!shift->turn || !atomic_load_explicit(&shift->turn->is_wanted, memory_order_relaxed) ||
        now_ns() - shift->slice_start < SLICE_NS)
        return false;
    shift->has_halted = true;
    return true;
}

uint64_t shift_take_ticket(struct shift *shift)
{
    if (atomic_load_explicit(&shift->tickets, memory_order_relaxed) >= shift->ticket_count ||
        shift_halts(shift))
        return shift->ticket_count;
    return atomic_fetch_add_explicit(&shift->tickets, 1, memory_order_relaxed);
}

/* ---- Pieces that need nothing of each other ---- */

struct pieces {
    struct shift *shift;
    uint64_t count;
    size_t length;
    shift_piece *piece;
    void *argument;
};

static void run_pieces(void *argument, void *scratch)
{
    const struct pieces *pieces = argument;
    for (uint64_t first; (first = shift_take_ticket(pieces->shift) * pieces->length) < pieces->count;)
        pieces->piece(pieces->argument, scratch, first, min_u64(pieces->length, pieces->count - first));
}

int shift_run_pieces(struct shift *shift, uint64_t useful, uint64_t count, size_t length, shift_piece *piece,
                     void *argument)
{
    struct pieces pieces = {shift, count, length, piece, argument};
    return count ? shift_run(shift, useful, divide_up(count, length), run_pieces, &pieces) : 0;
}
