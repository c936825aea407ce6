/* The main function of every test program. Arguments select tests by words in their names or their files',
 * and each word must match some test. --list prints the tests, and runs none.
 *
 * Workers take the tests in turn. Each is a process, with a shared daemon of its own, so a test that crashes
 * or hangs fails by name, and the rest still run. $SCAND_TEST_JOBS sets how many workers there are, and
 * $SCAND_TEST_TIMEOUT the seconds that a test may take. */
#include "tests/support/runner.h"

#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/util.h"
#include "tests/support/daemon.h"
#include "tests/support/test.h"

/* On a real GPU a property test may wait for two hundred compiles, one after another. */
enum { DEFAULT_TIMEOUT = 300, GPU_TIMEOUT = 900 };
enum { MOST_JOBS_BY_DEFAULT = 4, MAX_JOBS = 64 };

static struct test tests[1024];
static size_t test_count;
static unsigned timeout;

/* In memory that all the processes share. */
static struct board {
    atomic_size_t next_test;
    atomic_uint verdict_counts[TEST_VERDICT_LIMIT];
    struct worker {
        pid_t pid;
        const struct test *test; /* NULL between tests */
    } workers[MAX_JOBS];
} * board;

void test_register(const char *file, const char *name, void (*function)(void))
{
    if (test_count == COUNT_OF(tests))
        abort();
    tests[test_count++] = (struct test){file, name, function};
}

static bool matches(const struct test *test, const char *word)
{
    return strstr(test->name, word) || strstr(test->file, word);
}

static void require_match(const char *word)
{
    for (size_t i = 0; i < test_count; i++)
        if (matches(&tests[i], word))
            return;
    fprintf(stderr, "No test matches \"%s\".\n", word);
    exit(2);
}

static bool is_selected(const struct test *test, char **words)
{
    for (char **word = words; *word; word++)
        if (matches(test, *word))
            return true;
    return !*words;
}

static void select_tests(char **words)
{
    for (char **word = words; *word; word++)
        require_match(*word);
    size_t kept = 0;
    for (size_t i = 0; i < test_count; i++)
        if (is_selected(&tests[i], words))
            tests[kept++] = tests[i];
    test_count = kept;
}

static _Noreturn void work(struct worker *worker)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (size_t i; (i = board->next_test++) < test_count;) {
        worker->test = &tests[i];
        alarm(timeout);
        board->verdict_counts[test_run(worker->test)]++;
        worker->test = NULL;
    }
    alarm(timeout);
    exit(!daemon_stop_shared());
}

static void hire(struct worker *worker)
{
    *worker = (struct worker){0};
    if (board->next_test >= test_count)
        return;
    pid_t pid = fork();
    if (pid == 0)
        work(worker);
    if (pid < 0) {
        perror("cannot start a worker");
        exit(1);
    }
    worker->pid = pid;
}

/* A leak shows here too, since the sanitizer looks for them at exit. */
static void judge_end(const struct worker *worker, int status)
{
    if (status == 0 && !worker->test)
        return;
    const char *name = worker->test ? worker->test->name : "a worker, after its last test";
    if (WIFEXITED(status))
        printf("FAIL  %s: exited with status %d\n", name, WEXITSTATUS(status));
    else if (WTERMSIG(status) == SIGALRM)
        printf("FAIL  %s: still running after %u s\n", name, timeout);
    else
        printf("FAIL  %s: %s\n", name, strsignal(WTERMSIG(status)));
    board->verdict_counts[TEST_FAILED]++;
}

static void run_all(size_t jobs)
{
    for (size_t i = 0; i < jobs; i++)
        hire(&board->workers[i]);
    int status;
    for (pid_t pid; (pid = wait(&status)) > 0;) {
        for (struct worker *worker = board->workers; worker < board->workers + jobs; worker++) {
            if (worker->pid == pid) {
                judge_end(worker, status);
                hire(worker);
            }
        }
    }
}

static unsigned setting(const char *name, unsigned otherwise, unsigned most)
{
    const char *text = getenv(name);
    if (!text || !*text)
        return otherwise;
    char *end;
    unsigned long value = strtoul(text, &end, 10);
    if (*end || value < 1 || value > most) {
        fprintf(stderr, "%s is \"%s\", not a number from 1 to %u\n", name, text, most);
        exit(2);
    }
    return (unsigned)value;
}

/* Two for each core, since many tests wait. */
static unsigned default_jobs(void)
{
    cpu_set_t cores;
    int count = 2 * (sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1);
    return count < MOST_JOBS_BY_DEFAULT ? (unsigned)count : MOST_JOBS_BY_DEFAULT;
}

int main(int argc, char **argv)
{
    if (argc == 2 && strcmp(argv[1], "--list") == 0) {
        for (size_t i = 0; i < test_count; i++)
            printf("%s %s\n", tests[i].file, tests[i].name);
        return 0;
    }
    setenv("SCAND_AUTOSTART", "0", 1); /* its own tests turn it on again, in folders of their own */
    setvbuf(stdout, NULL, _IOLBF, 0);
    timeout = setting("SCAND_TEST_TIMEOUT", test_has_real_gpu() ? GPU_TIMEOUT : DEFAULT_TIMEOUT, 1000000);
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (board == MAP_FAILED) {
        perror("cannot share memory with the workers");
        return 1;
    }
    select_tests(argv + 1);
    run_all(setting("SCAND_TEST_JOBS", default_jobs(), MAX_JOBS));
    printf("%u passed, %u failed, %u skipped\n", board->verdict_counts[TEST_PASSED],
           board->verdict_counts[TEST_FAILED], board->verdict_counts[TEST_SKIPPED]);
    return board->verdict_counts[TEST_FAILED] > 0;
}
