/* A gate orders a job with a client's CUDA stream. It is two words in a host buffer: the stream writes a
 * number to the first when it gets to the job, and then waits for that number in the second.
 *
 * Numbers rise with each use of a gate, and wrap. Neither end trusts the other's word with more than the time
 * at which a job starts. */
#ifndef SCAND_GATE_H
#define SCAND_GATE_H

#include <stdalign.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "common/util.h"

struct gate {
    alignas(CACHE_LINE) _Atomic uint32_t arrived;
    alignas(CACHE_LINE) _Atomic uint32_t released;
};

/* One use of a gate. All zeros is none. */
struct gate_ticket {
    struct gate *gate;
    uint32_t number;
};

/* The comparison of cuStreamWaitValue32. */
static inline bool gate_word_reaches(uint32_t word, uint32_t number)
{
    return (int32_t)(word - number) >= 0;
}

static inline bool gate_has_arrival(struct gate_ticket ticket)
{
    return !ticket.gate || gate_word_reaches(ticket.gate->arrived, ticket.number);
}

/* Lets the stream go on. Both ends do, and the later must not undo the gate's next use. */
static inline void gate_release(struct gate_ticket ticket)
{
    uint32_t word = ticket.gate ? ticket.gate->released : ticket.number;
    if (!gate_word_reaches(word, ticket.number))
        atomic_compare_exchange_strong(&ticket.gate->released, &word, ticket.number);
}

#endif
