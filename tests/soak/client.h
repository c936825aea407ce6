/* One client process of the soak test. */
#ifndef SCAND_TEST_CLIENT_H
#define SCAND_TEST_CLIENT_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* In memory that the test and all its clients share. */
struct board {
    _Atomic bool must_stop;
    _Atomic uint64_t checked_count;
};

/* Runs and checks jobs until it is told to stop. Exits with 0, or says what was wrong and exits with 1. */
_Noreturn void client_run(const char *socket, struct board *board, unsigned seed);

#endif
