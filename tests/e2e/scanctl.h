/* For the tests of scanctl scan, reduce, select, take and repeat. */
#ifndef SCAND_TEST_SCANCTL_H
#define SCAND_TEST_SCANCTL_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/util.h"
#include "tests/support/command.h"
#include "tests/support/daemon.h"
#include "tests/support/test.h"

/* Scripts then say $SCAN, $REDUCE and so on for those commands on the daemon and the engine under test. */
static inline void use_shared_daemon(void)
{
    static const char *const commands[][2] = {
        {"SCAN", "scan"}, {"REDUCE", "reduce"}, {"SELECT", "select"}, {"TAKE", "take"}, {"REPEAT", "repeat"}};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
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

/* `descr` is a code such as <i4, or a list of members. */
static inline void write_npy(const char *name, const char *descr, bool fortran, const char *shape,
                             const void *data, size_t size)
{
    enum { HEADER = 128 };
    char dictionary[HEADER], *file = malloc(HEADER + 1 + size);
    const char *quote = *descr == '[' ? "" : "'";
    snprintf(dictionary, sizeof dictionary, "{'descr': %s%s%s, 'fortran_order': %s, 'shape': %s, }", quote,
             descr, quote, fortran ? "True" : "False", shape);
    sprintf(file, "\x93NUMPY%c%c%c%c%-117.117s\n", 1, 0, HEADER - 10, 0, dictionary);
    memcpy(file + HEADER, data, size);
    command_write_file(name, file, HEADER + size);
    free(file);
}

#define WRITE_NPY(name, descr, fortran, shape, type, ...) \
    write_npy(name, descr, fortran, shape, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))

static inline void check_file(const char *name, const int64_t *want, size_t count)
{
    int64_t *got = malloc((count + 1) * sizeof *got);
    size_t size = command_read_file(name, got, (count + 1) * sizeof *got);
    CHECK(size == count * sizeof *got && memcmp(got, want, size) == 0, "%s is wrong", name);
    free(got);
}

#endif
