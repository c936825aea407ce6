/* For the tests of scanctl scan and reduce. */
#ifndef SCAND_TEST_SCANCTL_H
#define SCAND_TEST_SCANCTL_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/support/command.h"
#include "tests/support/daemon.h"
#include "tests/support/test.h"

/* Scripts then say $SCAN and $REDUCE for those commands on the daemon and the engine under test. */
static inline void use_shared_daemon(void)
{
    static const char *const commands[][2] = {{"SCAN", "scan"}, {"REDUCE", "reduce"}};
    for (int i = 0; i < 2; i++) {
        char line[256];
        snprintf(line, sizeof line, "scanctl %s --socket %s --engine %s", commands[i][1],
                 daemon_shared()->socket, test_engine() == SCAND_ENGINE_GPU ? "gpu" : "cpu");
        setenv(commands[i][0], line, 1);
    }
}

static inline void use_real_engine(void)
{
    if (test_is_simulated())
        test_skip("it would compile many kernels, and is about scanctl");
    use_shared_daemon();
}

#endif
