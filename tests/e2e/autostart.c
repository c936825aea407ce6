/* The daemon that libscand starts when none answers. Each test's programs have folders of their own. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "tests/e2e/library.h"
#include "tests/support/command.h"
#include "tests/support/process.h"

/* `daemons` lists the test's scand processes by their environment, and `supervisor` is the parent of one. */
#define FUNCTIONS                                                                                \
    "export SCAND_AUTOSTART=1;"                                                                  \
    "daemons() { grep -lsz \"^NOTIFY_SOCKET=$TMPDIR/\" /proc/[0-9]*/environ | cut -d / -f 3; };" \
    "supervisor() { cut -d ' ' -f 4 /proc/$(daemons)/stat; };"
/* Not by find, which complains of a folder that goes while it looks. */
#define AWAIT_THE_END AWAIT("[ -z \"$(daemons; ls -A -I '*.log' tmp; ls -A run)\" ]")

/* Runs `program` in a child that has the surroundings of this test's scripts, and waits for its daemons to
 * end. */
static void run_program(void (*program)(void))
{
    test_run_once();
    daemon_require_no_system();
    CHECK_PRINTS("true", ""); /* makes the folders */
    pid_t child = child_fork();
    if (child == 0) {
        char folder[PATH_MAX];
        snprintf(folder, sizeof folder, "%s/tmp", test_folder());
        setenv("TMPDIR", folder, 1);
        snprintf(folder, sizeof folder, "%s/run", test_folder());
        setenv("XDG_RUNTIME_DIR", folder, 1);
        unsetenv("SCAND_SOCKET");
        unsetenv("SCAND_AUTOSTART");
        program();
        child_exit();
    }
    child_join(child);
    CHECK_PRINTS(FUNCTIONS AWAIT_THE_END, "");
}

static void check_a_sum(scand_client *client)
{
    int32_t x[64], sums[64];
    test_random_bytes(x, sizeof x);
    memset(sums, 0x5a, sizeof sums);
    scand_error err = {0};
    CHECK(scand_scan_array(client, SCAND_SUM, x, SCAND_I32, sums, SCAND_I32, 64, &err) == 0 &&
              is_running_sum(x, sums, 64),
          "%s", err.message);
}

static scand_client *connect_anew(void)
{
    scand_client *client = NULL;
    scand_error err;
    CHECK(scand_connect(NULL, &client, &err) == 0, "%s", err.message);
    return client;
}

static volatile sig_atomic_t signal_count;

static void count_signal(int signal)
{
    (void)signal;
    signal_count++;
}

static void look_for_disturbance(void)
{
    int ends[2] = {-1, -1};
    CHECK(pipe2(ends, O_NONBLOCK) == 0 && chdir(test_folder()) == 0, "%m");
    signal(SIGCHLD, count_signal);
    umask(0777);
    int descriptors = process_descriptor_count(getpid());

    scand_client *client = connect_anew();
    check_a_sum(client);
    sigset_t blocked;
    sigprocmask(SIG_SETMASK, NULL, &blocked);
    CHECK(sigisemptyset(&blocked) && umask(022) == 0777, "the mask of signals or of modes has changed");
    CHECK(signal(SIGCHLD, SIG_DFL) == count_signal && signal_count == 0, "SIGCHLD");
    CHECK(waitpid(-1, NULL, WNOHANG | __WALL) < 0 && errno == ECHILD, "the program has a child");
    close(ends[1]);
    CHECK(read(ends[0], &(char){0}, 1) == 0, "the program's pipe is held open");
    CHECK_PRINTS(
        FUNCTIONS
        "for p in $(daemons) $(supervisor); do readlink /proc/$p/cwd /proc/$p/fd/[01];"
        "readlink /proc/$p/fd/2 | grep -o '/log$'; done; cut -d ' ' -f 6 /proc/$(daemons)/stat >session;"
        "supervisor | cmp - session",
        "/ /dev/null /dev/null /log / /dev/null /dev/null /log");
    scand_disconnect(client);
    CHECK(process_descriptor_count(getpid()) == descriptors - 1, "a descriptor is left");
    CHECK_PRINTS(FUNCTIONS AWAIT_THE_END "ls -A tmp", "");
}

TEST(autostart_does_not_disturb_the_program_and_leaves_nothing)
{
    run_program(look_for_disturbance);
}

static void start_many(void)
{
    enum { COUNT = 64 };
    int start[2] = {-1, -1}, done[2] = {-1, -1}, end[2] = {-1, -1};
    CHECK(pipe(start) == 0 && pipe(done) == 0 && pipe(end) == 0, "%m");
    pid_t children[COUNT];
    for (int i = 0; i < COUNT; i++) {
        if ((children[i] = child_fork()) == 0) {
            close(start[1]), close(end[1]);
            CHECK(read(start[0], &(char){0}, 1) == 0, "%m");
            check_a_sum(NULL);
            close(done[1]);
            CHECK(read(end[0], &(char){0}, 1) == 0, "%m");
            child_exit();
        }
    }
    close(done[1]), close(start[1]);
    CHECK(read(done[0], &(char){0}, 1) == 0, "%m");
    CHECK_PRINTS(FUNCTIONS
                 "daemons | wc -l; scanctl status --json | grep -o '\"connections\": 6[0-9]' | uniq",
                 "1 \"connections\": 65");
    close(end[1]);
    for (int i = 0; i < COUNT; i++)
        child_join(children[i]);
}

TEST(autostart_gives_processes_that_start_together_one_daemon)
{
    run_program(start_many);
}

static void connect_as_several_jobs(void)
{
    static const char *const steps[][3] = {
        {"SLURM_JOB_ID", "1", "1"},    {"SCAND_LOCAL_RANK", "5", "1"},       {"SLURM_JOB_ID", "2", "2"},
        {"SLURM_JOB_ID", "1", "2"},    {"CUDA_VISIBLE_DEVICES", "7,8", "3"}, {"SCAND_LOCAL_RANK", "3", "3"},
        {"SCAND_LOCAL_RANK", "4", "4"}};
    scand_client *clients[COUNT_OF(steps)];
    setenv("CUDA_VISIBLE_DEVICES", "7", 1);
    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        setenv(steps[i][0], steps[i][1], 1);
        check_a_sum(clients[i] = connect_anew());
        CHECK_PRINTS(FUNCTIONS "daemons | wc -l", steps[i][2]);
    }
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        scand_disconnect(clients[i]);
}

TEST(autostart_gives_each_job_and_each_gpu_a_daemon)
{
    run_program(connect_as_several_jobs);
}

#define KILL(whom) \
    FUNCTIONS "d=$(daemons); kill -9 " whom "; " AWAIT("! grep -qs '^State:.[^Z]' /proc/$d/task/*/status")

static void lose_daemons(void)
{
    check_a_sum(NULL);
    CHECK_PRINTS(KILL("$d"), "");
    check_a_sum(NULL);
    CHECK_PRINTS(FUNCTIONS "scanctl doctor | grep -A 1 'daemon logs to' | grep -o 'Killed.*'",
                 "Killed; starting another in 0.1 s");
    CHECK_PRINTS(KILL("$(supervisor)") "rm -r tmp/*", "");
    check_a_sum(NULL);
    CHECK_PRINTS(KILL("$d"), "");
    check_a_sum(NULL);
    CHECK_PRINTS("rm tmp/*/socket", ""); /* as a cleaner of /tmp might */
    scand_client *client = connect_anew();
    check_a_sum(client);
    scand_disconnect(client);
}

TEST(autostart_replaces_a_daemon_that_dies_and_the_doctor_finds_its_log)
{
    run_program(lose_daemons);
    CHECK_PRINTS(FUNCTIONS
                 "scanctl doctor | grep -o -e 'starts its own' -e 'left the log' -e Killed;" AWAIT_THE_END,
                 "starts its own left the log Killed");
}

static void ask_for_none(void)
{
    scand_client *client;
    scand_error err;
    char absent[PATH_MAX];
    snprintf(absent, sizeof absent, "%s/absent", test_folder());
    CHECK(scand_connect(absent, &client, &err) == SCAND_ERR_NO_DAEMON, "a path");
    setenv("SCAND_SOCKET", absent, 1);
    CHECK(scand_connect(NULL, &client, &err) == SCAND_ERR_NO_DAEMON, "the variable");
    unsetenv("SCAND_SOCKET");
    setenv("SCAND_AUTOSTART", "0", 1);
    CHECK(scand_connect(NULL, &client, &err) == SCAND_ERR_NO_DAEMON, "SCAND_AUTOSTART=0");
    CHECK_REFUSES(FUNCTIONS "scanctl status", 3, "no program has started one");
    CHECK_PRINTS("ls -A tmp", "");
}

TEST(autostart_can_be_turned_off_and_is_not_for_a_named_socket_or_a_status)
{
    run_program(ask_for_none);
}
