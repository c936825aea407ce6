/* Between runner.c, which shares tests out among processes, and test.c, which runs one. */
#ifndef SCAND_TEST_RUNNER_H
#define SCAND_TEST_RUNNER_H

struct test {
    const char *file, *name;
    void (*function)(void);
};

enum test_verdict { TEST_PASSED, TEST_FAILED, TEST_SKIPPED, TEST_VERDICT_LIMIT };

/* Prints the verdict too. */
enum test_verdict test_run(const struct test *test);

#endif
