#include "tests/support/test.h"

#include <CUnit/TestRun.h>
#include <ftw.h>
#include <libgen.h>
#include <limits.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/util.h"
#include "tests/support/daemon.h"
#include "tests/support/process.h"
#include "tests/support/runner.h"

static const struct test *running;
static jmp_buf end_of_test;
static pid_t test_process;
static const char *skip_reason;
static char folder[PATH_MAX];
static uint64_t random_state;

/* ---- Checks ---- */

void test_passed(void)
{
    CU_PASS();
}

void test_failed(const char *file, int line, const char *format, ...)
{
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    printf("%s:%d: %s\n", file, line, message);
    CU_assertImplementation(CU_FALSE, (unsigned)line, message, file, "", CU_FALSE);
}

bool test_check_error(const char *file, int line, const scand_error *err, int code, const char *words)
{
    bool matches = err->code == code && strstr(err->message, words);
    if (matches)
        test_passed();
    else
        test_failed(file, line, "wanted error %d with \"%s\", got %d: %s", code, words, err->code,
                    err->message);
    return matches;
}

void test_abandon(void)
{
    if (getpid() != test_process)
        _exit(1); /* a child of the test */
    longjmp(end_of_test, 1);
}

void test_skip(const char *reason)
{
    skip_reason = reason;
    test_abandon();
}

/* ---- Surroundings ---- */

static bool engine_is(const char *name)
{
    const char *chosen = getenv("SCAND_TEST_ENGINE");
    return chosen && strcmp(chosen, name) == 0;
}

bool test_is_simulated(void)
{
    return engine_is("sim");
}

bool test_has_real_gpu(void)
{
    return engine_is("gpu");
}

uint64_t thinned(uint64_t count)
{
    const char *divisor = getenv("SCAND_TEST_THIN");
    return divisor ? divide_up(count, max_u64(strtoull(divisor, NULL, 10), 1)) : count;
}

void test_skip_if_thinned(void)
{
    if (test_is_simulated() && getenv("SCAND_TEST_THIN"))
        test_skip("it takes long in the simulator; set THOROUGH=1");
}

uint32_t test_engine(void)
{
    return test_has_real_gpu() || test_is_simulated() ? SCAND_ENGINE_GPU : SCAND_ENGINE_CPU;
}

void test_run_once(void)
{
    if (test_engine() != SCAND_ENGINE_CPU)
        test_skip("it does not depend on the engine");
}

void test_require_simulator(void)
{
    if (!test_is_simulated())
        test_skip("it needs the simulator");
}

const char *test_build_path(const char *name)
{
    static char path[2 * PATH_MAX];
    char self[PATH_MAX] = "";
    REQUIRE(readlink("/proc/self/exe", self, sizeof self - 1) > 0);
    bool has_own = test_is_simulated() && strncmp(name, "bin", 3) == 0;
    snprintf(path, sizeof path, "%s/%s%s", dirname(dirname(self)), has_own ? "sim/" : "", name);
    return path;
}

const char *test_folder(void)
{
    if (!*folder) {
        snprintf(folder, sizeof folder, "/tmp/scand-test-XXXXXX");
        REQUIRE(mkdtemp(folder));
    }
    return folder;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *position)
{
    (void)status, (void)kind, (void)position;
    return remove(path);
}

static void remove_folder(void)
{
    if (*folder)
        nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    *folder = 0;
}

/* ---- Random numbers: SplitMix64 ---- */

uint64_t test_random(void)
{
    uint64_t x = random_state += 0x9e3779b97f4a7c15;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
}

uint64_t test_random_below(uint64_t limit)
{
    return test_random() % limit;
}

void test_random_bytes(void *bytes, size_t size)
{
    for (size_t done = 0; done < size; done += sizeof(uint64_t))
        memcpy((char *)bytes + done, &(uint64_t){test_random()}, min_u64(size - done, sizeof(uint64_t)));
}

static void seed_random(const char *name)
{
    const char *seed = getenv("SCAND_TEST_SEED");
    random_state = seed ? strtoull(seed, NULL, 0) : 0;
    for (; *name; name++)
        random_state = test_random() + (uint8_t)*name;
}

/* ---- Running ---- */

/* CUDA keeps its descriptors for the life of the process, so a program that opens it makes this false. */
__attribute__((weak)) bool test_counts_descriptors = true;

static void run_current(void)
{
    int descriptors = process_descriptor_count(getpid());
    seed_random(running->name);
    test_process = getpid();
    if (!setjmp(end_of_test))
        running->function();
    daemon_end_test();
    remove_folder();
    int leaked = process_descriptor_count(getpid()) - descriptors;
    if (test_counts_descriptors && CU_get_number_of_failures() == 0)
        CHECK(leaked <= 0, "%d descriptors were left open", leaked);
}

static enum test_verdict run_with_cunit(const struct test *test)
{
    running = test;
    skip_reason = NULL;
    if (CU_initialize_registry() != CUE_SUCCESS)
        return TEST_FAILED;
    CU_pSuite suite = CU_add_suite(test->file, NULL, NULL);
    bool ran = CU_run_test(suite, CU_add_test(suite, test->name, run_current)) == CUE_SUCCESS;
    bool passed = ran && CU_get_number_of_failures() == 0;
    CU_cleanup_registry();
    return !passed ? TEST_FAILED : skip_reason ? TEST_SKIPPED : TEST_PASSED;
}

enum test_verdict test_run(const struct test *test)
{
    uint64_t start = now_ns();
    enum test_verdict verdict = run_with_cunit(test);
    double seconds = (double)(now_ns() - start) / 1e9;
    if (verdict == TEST_FAILED)
        printf("FAIL  %s\n", test->name);
    else if (verdict == TEST_SKIPPED)
        printf("skip  %s: %s\n", test->name, skip_reason);
    else
        printf(seconds < 1 ? "ok    %s\n" : "ok    %s (%.0f s)\n", test->name, seconds);
    fflush(stdout);
    return verdict;
}
