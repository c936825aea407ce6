/* A daemon to which a test does harm, and which must recover. Only a simulated one heeds its `faults`; and
 * LeakSanitizer checks that one's heap when it stops. */
#ifndef SCAND_TEST_PATIENT_H
#define SCAND_TEST_PATIENT_H

#include "tests/e2e/library.h"
#include "tests/sim/faults.h"

/* So many int32_t are past a patient's limit for pinning, and go through its bounce buffers. */
enum { BOUNCED_COUNT = 70000 };

struct patient {
    struct daemon *daemon;
    struct faults *faults;
    struct holdings {
        long descriptors, memfd_mappings, in_driver;
    } at_rest;
};

/* Maps a copy, which daemons heed if they start before SCAND_SIM_FAULTS is unset. */
struct faults *faults_offer(const struct faults *faults);

/* Takes the value of --engine, or NULL for the engine under test. */
struct patient patient_start(const char *engine);

/* With faults from the outset, and the `status` of daemon_try_start. It has no `at_rest`. */
struct patient patient_try_start(const char *engine, const struct faults *faults, int *status);

/* Stops the daemon, if it still runs, which must then exit with status 0. */
void patient_stop(struct patient *patient);

/* Waits until it holds no more than it did at its start, or ends the test, naming what this came `after`. */
void patient_await_rest(const struct patient *patient, const char *after);

/* The same, once it has served a new client correctly. */
void patient_check_recovered(const struct patient *patient, const char *after);

static inline void require_simulator(void)
{
    test_require_simulator();
}

#endif
