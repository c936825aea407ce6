/* Tests on CUnit. TEST(a_promise_in_words) { ... } defines one; each file is a suite. A test that leaves more
 * descriptors open than it found fails. runner.c says how tests are selected and run. */
#ifndef SCAND_TEST_H
#define SCAND_TEST_H

#include <CUnit/CUnit.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

#include "scand.h"

#define TEST(name)                                                 \
    static void name(void);                                        \
    __attribute__((constructor)) static void register_##name(void) \
    {                                                              \
        test_register(__FILE__, #name, name);                      \
    }                                                              \
    static void name(void)

/* Fails the test, with a message in printf's manner, and goes on. Its value is the condition. */
#define CHECK(condition, ...) \
    ((condition) ? (test_passed(), true) : (test_failed(__FILE__, __LINE__, __VA_ARGS__), false))

/* Polls until the condition holds, and fails the test if it never does. */
#define CHECK_SOON(condition, ...)                                     \
    do {                                                               \
        for (int tries_ = 0; tries_ < 20000 && !(condition); tries_++) \
            usleep(1000);                                              \
        CHECK(condition, __VA_ARGS__);                                 \
    } while (0)

/* Ends the test if the condition is false. */
#define REQUIRE(condition) (CHECK(condition, "%s", #condition) ? (void)0 : test_abandon())

/* Ends the test, showing the message in the scand_error `err`, if the call returns a negative code. */
#define REQUIRE_OK(call, err) (CHECK((call) >= 0, "%s: %s", #call, (err).message) ? (void)0 : test_abandon())

/* Checks that the scand_error `err` has this code, and these words in its message. */
#define CHECK_ERROR(err, code, words) test_check_error(__FILE__, __LINE__, &(err), code, words)

/* Ends the test, which is reported as skipped. CI fails unless .ci/expected-skips has the reason. */
_Noreturn void test_skip(const char *reason);

/* These skip a test that would only repeat itself on another engine, and one that needs the simulator. */
void test_run_once(void);
void test_require_simulator(void);

/* The engine under test, from $SCAND_TEST_ENGINE: cpu (the default), gpu, or sim for the simulated one. */
uint32_t test_engine(void);
bool test_is_simulated(void);
bool test_has_real_gpu(void);

/* How many of so many kernels, or long jobs, to draw: one in $SCAND_TEST_THIN, and by default all. */
uint64_t thinned(uint64_t count);

/* For the simulator's longest tests, which a thinned run leaves out. */
void test_skip_if_thinned(void);

/* A file of the build that this program is part of, such as "bin/scand". Good until the next call. */
const char *test_build_path(const char *name);

/* An empty folder for this test, removed when it ends. */
const char *test_folder(void);

/* Random numbers. Each test starts from its name and $SCAND_TEST_SEED, so a failure repeats. */
uint64_t test_random(void);
uint64_t test_random_below(uint64_t limit);
void test_random_bytes(void *bytes, size_t size);

static inline bool one_in(uint64_t chances)
{
    return test_random_below(chances) == 0;
}

void test_register(const char *file, const char *name, void (*function)(void));
void test_passed(void);
void test_failed(const char *file, int line, const char *format, ...) __attribute__((format(printf, 3, 4)));
_Noreturn void test_abandon(void);
bool test_check_error(const char *file, int line, const scand_error *err, int code, const char *words);

#endif
