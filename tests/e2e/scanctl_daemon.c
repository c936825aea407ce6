/* How scanctl finds a daemon, and the private ones that it starts. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/command.h"
#include "tests/support/daemon.h"
#include "tests/support/test.h"

#define RUN "scanctl run --engine cpu "

/* A copy of scanctl whose scand notes its process id and arguments, and then becomes the real one. */
#define MAKE_SPY                                                                                \
    "mkdir spy; cp \"$(command -v scanctl)\" spy; "                                             \
    "printf '#!/bin/sh\\necho $$ >pid; echo \"$*\" >arguments; exec scand \"$@\"' >spy/scand; " \
    "chmod +x spy/scand; "

TEST(scanctl_prefers_the_flag_then_the_variable_then_the_users_socket)
{
    test_run_once();
    setenv("SHARED", daemon_shared()->socket, 1);
    CHECK_PRINTS("seq 3 | SCAND_SOCKET=absent scanctl reduce --socket $SHARED", "6");
    CHECK_PRINTS("mkdir run/scand; ln -s $SHARED run/scand/scand.sock;"
                 "seq 3 | scanctl reduce --verbose 2>log; ! grep private log",
                 "6");
    CHECK_REFUSES("seq 3 | SCAND_SOCKET=absent scanctl reduce", 3, "absent");
    CHECK_REFUSES("seq 3 | scanctl reduce --socket absent", 3, "absent");
}

TEST(scanctl_starts_a_private_daemon_on_the_engine_asked_for_and_removes_it)
{
    daemon_require_no_system();
    bool gpu = test_engine() == SCAND_ENGINE_GPU;
    setenv("ENGINE", gpu ? "gpu" : "auto", 1);
    CHECK_PRINTS(MAKE_SPY
                 "seq 3 | spy/scanctl scan --engine $ENGINE; cat arguments; find tmp run -mindepth 1;"
                 "test ! -e /proc/$(cat pid)",
                 gpu ? "1 3 6 --log-level warning --engine gpu" : "1 3 6 --log-level warning --engine cpu");
}

TEST(a_private_daemon_starts_in_odd_surroundings)
{
    test_run_once();
    daemon_require_no_system();
    CHECK_PRINTS("seq 3 | TMPDIR=/no/such/folder scanctl reduce", "6");
    CHECK_PRINTS("d=$PWD/$(printf %0120d 0); mkdir $d; seq 3 | TMPDIR=$d scanctl reduce", "6");
    CHECK_PRINTS("seq 3 >in; scanctl reduce in -o out <&- >&- 2>&-; cat out", "6");
    CHECK_PRINTS("mkdir alone; cp \"$(command -v scanctl)\" alone; alone/scanctl reduce in", "6");
}

TEST(a_daemon_that_cannot_start_gives_its_reason)
{
    test_run_once();
    CHECK_REFUSES("scanctl run --no-such-option -- echo ran", 2, "--no-such-option");
    CHECK_REFUSES("mkdir b; cp \"$(command -v scanctl)\" b; PATH=/absent b/scanctl run -- true", 3,
                  "cannot start scand");
    CHECK_REFUSES(
        "printf '#!/bin/sh\\necho no luck >&2; exit 1' >b/scand; chmod +x b/scand; b/scanctl run -- true", 3,
        "no luck");
    CHECK_REFUSES("printf '#!/bin/sh\\nkill -9 $$' >b/scand; b/scanctl run -- true", 3, "Killed");
    CHECK_PRINTS("ls -A tmp", "");
}

TEST(run_serves_its_command_and_exits_with_its_status)
{
    test_run_once();
    CHECK_PRINTS("seq 3 | " RUN "-- sh -c 'test -S $SCAND_SOCKET && scanctl reduce'; ls -A tmp", "6");
    CHECK_PRINTS(RUN "-- sh -c 'exit 42'; echo $?", "42");
    CHECK_PRINTS(RUN "-- sh -c 'kill -9 $$'; echo $?", "137");
    CHECK_PRINTS(RUN "-- printf '%s\\n' --help", "--help");
    CHECK_PRINTS(RUN "--log-level info -- true 2>log; test -s log", "");
    CHECK_REFUSES(RUN "-- no-such-command", 127, "no-such-command");
    CHECK_REFUSES(RUN "-- ./tmp", 126, "./tmp");
    CHECK_REFUSES(RUN "true", 2, "after --");
}

TEST(run_listens_where_it_is_told_unless_the_place_is_taken)
{
    test_run_once();
    CHECK_PRINTS("seq 3 | " RUN "--socket s -- sh -c 'stat -c %a s; cd tmp; scanctl reduce'; test ! -e s",
                 "600 6");
    CHECK_REFUSES(RUN "--socket=s -- " RUN "--socket s -- true", 3, "already listening");
    CHECK_REFUSES("echo mine >file; " RUN "--socket file -- true", 3, "is not a socket");
    CHECK_PRINTS("cat file", "mine");
}

TEST(run_forwards_signals_and_serves_until_the_command_ends)
{
    test_run_once();
    CHECK_PRINTS(RUN "-- sh -c 'trap \"seq 3 | scanctl reduce; exit 5\" TERM; kill $PPID; " AWAIT(
                     "false") "'; echo $?",
                 "6 5");
}

/* Kills the spy's daemon, and waits until it is dead. */
#define KILL_DAEMON "p=$(cat pid); kill -9 $p; while [ -e /proc/$p ]; do sleep 0.01; done; "

TEST(run_replaces_a_dead_daemon_while_connections_wait)
{
    test_run_once();
    CHECK_PRINTS(MAKE_SPY
                 "export SCAND_JOB=$PWD; for how in '' --shared; do"
                 " spy/scanctl run $how --engine cpu --threads 1 -- sh -c '" KILL_DAEMON
                 "seq 3 | scanctl reduce; " KILL_DAEMON "seq 4 | scanctl reduce' 2>log;"
                 " cat arguments; grep -c 'Killed; starting another' log; test ! -e /proc/$(cat pid) || exit;"
                 "done; ls -A tmp",
                 "6 10 --log-level warning --engine cpu --threads 1 2 "
                 "6 10 --log-level warning --engine cpu --threads 1 2");
}

TEST(run_replaces_a_hung_daemon_whose_clients_get_errors)
{
    test_run_once();
    CHECK_PRINTS(MAKE_SPY "SCAND_WATCHDOG=2 spy/" RUN "-- sh -c '"
                          "{ head -c 40M /dev/zero; kill -STOP $(cat pid); head -c 40M /dev/zero; } |"
                          " scanctl reduce --format raw --type i32; echo $?; seq 3 | scanctl reduce' 2>log;"
                          "grep -q 'no sign of life for 2 s' log",
                 "1 6");
    CHECK_REFUSES("SCAND_WATCHDOG=soon " RUN "-- true", 3, "SCAND_WATCHDOG");
}

TEST(a_daemon_whose_folder_is_cleaned_away_is_not_taken_for_hung)
{
    test_run_once();
    CHECK_PRINTS("SCAND_WATCHDOG=2 " RUN "--log-level error --socket s --"
                 " sh -c 'rm -r tmp/*; sleep 4; seq 3 | scanctl reduce'",
                 "6");
}

/* Sets $job to scanctl run and all that is below it. */
#define FIND_JOB \
    BELOW        \
    "job=$(below $!);"

TEST(a_job_that_is_suspended_for_longer_than_the_watchdog_keeps_its_daemon)
{
    test_run_once();
    CHECK_PRINTS("mkfifo up go; SCAND_WATCHDOG=4 " RUN
                 "-- sh -c 'echo >up; read _ <go; seq 3 | scanctl reduce' &"
                 "read _ <up;" FIND_JOB "kill -STOP $job; sleep 4.5; kill -CONT $job; echo >go; wait",
                 "6");
}

TEST(a_request_for_a_checkpoint_reaches_the_command_once_and_spares_the_daemon)
{
    test_run_once();
    /* scanctl passes signals on in order, so a second USR would have come by the time that ALRM does. */
    static const char command[] =
        "trap 'echo 1 >>heard' USR1; trap 'echo 2 >>heard' USR2; trap 'over=1' ALRM;"
        "echo >up;"
        "until [ $over ]; do sleep 0.01; done 2>/dev/null; seq 3 | scanctl reduce";
    command_write_file("command", command, sizeof command - 1);
    CHECK_PRINTS("mkfifo up; for whom in job run; do : >heard; " RUN "-- sh command & read _ <up;" FIND_JOB
                 "run=$!; eval targets=\\$$whom; for k in 1 2; do kill -USR$k $targets 2>/dev/null; " AWAIT(
                     "grep -q $k heard") "done; kill -ALRM $run; wait; cat heard; done",
                 "6 1 2 6 1 2");
}

TEST(the_folder_of_a_supervisor_that_was_killed_goes_when_another_starts)
{
    test_run_once();
    CHECK_PRINTS(MAKE_SPY
                 "spy/" RUN "-- sh -c 'kill -9 $(cut -d \" \" -f 4 /proc/$(cat pid)/stat)';"
                 "touch -d '1 hour ago' tmp/*; ls tmp | wc -l;" AWAIT(RUN "-- true; [ -z \"$(ls tmp)\" ]") RUN
                 "-- sh -c 'touch -d \"1 hour ago\" tmp/*; " RUN "-- true; seq 3 | scanctl reduce'",
                 "1 6");
}

TEST(run_pauses_longer_for_each_daemon_that_dies_young_and_still_ends_with_its_command)
{
    test_run_once();
    CHECK_PRINTS(MAKE_SPY
                 "spy/scanctl run --engine cpu -- sh -c '"
                 "printf \"#!/bin/sh\\ndate +%%s%%3N >>starts; exit 1\" >spy/scand; " KILL_DAEMON AWAIT(
                     "grep -q 0.8 log") "exit 7' 2>log; echo $?; grep -o '[0-9.]* s$' log | head -n 4;"
                                        "{ read a; read b; } <starts; test $((b - a)) -ge 200 && ls -A tmp",
                 "7 0.1 s 0.2 s 0.4 s 0.8 s");
}

TEST(run_replaces_a_daemon_that_meets_a_sticky_gpu_error)
{
    test_require_simulator();
    CHECK_PRINTS(
        "SCAND_SIM_FAIL=cuLaunchKernel:700 scanctl run -- sh -c '"
        "seq 3 | scanctl scan --engine gpu; echo $?; " AWAIT(
            "grep -q \"status 1; starting another\" log") "seq 3 | scanctl reduce --engine cpu' 2>log",
        "1 6");
}

TEST(ctrl_c_reaches_the_command_and_not_the_daemon)
{
    test_run_once();
    static const char script[] = "trap 'seq 3 | scanctl reduce >sum; exit 5' INT; echo; " AWAIT("false");
    const char *folder = test_folder(), *programs = test_build_path("bin");
    int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (terminal < 0)
        test_skip("this machine has no pseudo-terminals");
    REQUIRE(grantpt(terminal) == 0 && unlockpt(terminal) == 0);
    pid_t pid = fork();
    if (pid == 0) {
        signal(SIGINT, SIG_DFL);
        setsid();
        if (dup2(open(ptsname(terminal), O_RDWR), STDOUT_FILENO) >= 0 && chdir(folder) == 0)
            execl("/bin/sh", "sh", "-c", "PATH=$0:$PATH; exec " RUN "-- sh -c \"$1\"", programs, script,
                  NULL);
        _exit(127);
    }
    int status = 0;
    CHECK(read(terminal, &(char){0}, 1) == 1 && write(terminal, "\3", 1) == 1, "the command did not start");
    waitpid(pid, &status, 0);
    close(terminal);
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 5, "the status is %#x", status);
    CHECK_PRINTS("cat sum", "6");
}

TEST(sigkill_leaves_neither_a_daemon_nor_files)
{
    test_run_once();
    CHECK_PRINTS(MAKE_SPY "{ spy/scanctl run --engine cpu -- sh -c 'kill -9 $PPID'; } 2>log; echo $?", "137");
    CHECK_PRINTS(AWAIT("! grep -qs '^State:.[^Z]' /proc/$(cat pid)/status"), "");
    CHECK_PRINTS(AWAIT("[ -z \"$(ls -A tmp)\" ]"), "");
}
