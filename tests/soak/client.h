/* The client processes of the soak test. */
#ifndef SCAND_TEST_CLIENT_H
#define SCAND_TEST_CLIENT_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "scand.h"

enum { RUDE_KINDS = 8, WAIT_STEP_NS = 10 * 1000, WAIT_STEPS = 100 * 1000 };

/* In memory that the test and all its clients share. */
struct board {
    _Atomic bool must_stop;
    _Atomic uint64_t checked_count, lent_count, rude_count;
    uint32_t
        waits[WAIT_STEPS]; /* how many of the polite client's jobs took so many steps; the last, or more */
};

/* Each goes on until it is told to stop. It exits with 0, or says what was wrong and exits with 1. */
_Noreturn void client_run(const char *socket, struct board *board, unsigned seed);
_Noreturn void lender_run(const char *socket, struct board *board, unsigned unused);
_Noreturn void rude_client_run(const char *socket, struct board *board, unsigned kind);
_Noreturn void polite_client_run(const char *socket, struct board *board, unsigned unused);

/* ---- For those ---- */

/* Runs and checks one job on `x`, of a kind beyond a plain scan or reduce. */
void other_kind_run(scand_client *client, const uint32_t *x, uint32_t count);

scand_client *client_connect(const char *socket);
_Noreturn void client_fail(const char *what);
uint32_t below(uint32_t limit);

#define require(condition, what) ((condition) ? (void)0 : client_fail(what))

#endif
