/* scanctl run for the ranks of a job: shared daemons, and a daemon for each GPU. Shells stand in for ranks.
 */
#include <stdlib.h>

#include "tests/support/command.h"
#include "tests/support/test.h"

#define SHARED "scanctl run --shared --engine cpu "

/* `rank NAME` starts a rank that notes its socket in NAME.up and scanctl's process in NAME.pid. `finish NAME`
 * lets it end, and prints a sum that it computes first. */
#define PRELUDE                                                                                     \
    "await() { n=0; until eval \"$1\"; do [ $((n += 1)) -lt 2000 ] || exit 9; sleep 0.01; done; };" \
    "rank() { name=$1; shift; mkfifo $name.go; env \"$@\" " SHARED "-- sh -c 'echo $PPID >$0.pid;"  \
    "  echo $SCAND_SOCKET >$0.up; read _ <$0.go; seq 3 | scanctl reduce 2>&1' $name >$name.sum &"   \
    "  await \"[ -s $name.up ]\"; };"                                                               \
    "finish() { echo >$1.go; wait $(cat $1.pid); cat $1.sum; };"                                    \
    "kill_rank() { kill -9 $(cat $1.pid); { wait $(cat $1.pid); } 2>/dev/null; };"                  \
    "daemons() { sort -u *.up | wc -l; }; export SCAND_JOB=$PWD;"

TEST(a_shared_daemon_outlives_the_rank_that_started_it_and_ends_with_the_last)
{
    test_run_once();
    CHECK_PRINTS(PRELUDE "rank a; rank b; finish a; rank c; finish b; finish c; daemons; ls -A tmp",
                 "6 6 6 1");
    CHECK_PRINTS(PRELUDE "rank d; finish d; daemons; ls -A tmp", "6 2");
    CHECK_PRINTS(SHARED "-- sh -c 'exit 42'; echo $?", "42");
}

TEST(ranks_that_are_killed_neither_take_the_shared_daemon_along_nor_keep_it)
{
    test_run_once();
    CHECK_PRINTS(PRELUDE "rank a; rank b; rank c; kill_rank a; echo >a.go; await '[ -s a.sum ]'; finish b;"
                         "kill_rank c; await '[ -z \"$(ls -A tmp)\" ]'; echo >c.go; daemons",
                 "6 1");
}

TEST(ranks_that_come_and_go_at_any_moment_are_all_served)
{
    test_run_once();
    CHECK_PRINTS(PRELUDE "for r in 1 2 3 4; do for i in 1 2 3 4 5 6; do seq 3 | " SHARED
                         "--threads 1 --socket s -- scanctl reduce; sleep 0.00$r; done & done >sums; wait;"
                         "grep -c '^6$' sums; test ! -e s",
                 "24");
}

TEST(ranks_share_only_within_a_job_and_if_they_see_the_same_gpus)
{
    test_run_once();
    CHECK_PRINTS(PRELUDE
                 "unset SCAND_JOB; export SLURM_JOB_ID=$$;"
                 "rank a SLURM_STEP_ID=0 SLURM_LOCALID=0; rank b SLURM_STEP_ID=0 SLURM_LOCALID=1; daemons;"
                 "rank c SLURM_STEP_ID=1; rank d SLURM_STEP_ID=0 SLURM_JOB_ID=1$$; daemons;"
                 "rank e SLURM_STEP_ID=0 PMIX_NAMESPACE=7; daemons;"
                 "rank f SLURM_STEP_ID=0 CUDA_VISIBLE_DEVICES=9; daemons;"
                 "for r in a b c d e f; do finish $r; done; ls -A tmp",
                 "1 3 4 5 6 6 6 6 6 6");
}

TEST(without_a_launcher_the_children_of_one_process_are_a_job)
{
    test_run_once();
    if (getenv("SLURM_JOB_ID"))
        test_skip("this is a Slurm job");
    CHECK_PRINTS(PRELUDE
                 "unset SCAND_JOB; rank a; rank b; daemons; (rank c; finish c); daemons; finish a; finish b",
                 "1 6 2 6 6");
}

TEST(a_shared_daemon_keeps_neither_the_output_nor_the_core_of_its_first_rank)
{
    test_run_once();
    CHECK_PRINTS(PRELUDE "mkfifo go; { " SHARED
                         "-- sh -c 'echo >first; read _ <go' 7>&1 | cat; echo >ended; } &"
                         "await '[ -s first ]'; rank b; echo >go; await '[ -s ended ]'; finish b",
                 "6");
    CHECK_PRINTS(
        "mkdir spy; cp \"$(command -v scanctl)\" spy; printf '#!/bin/sh\\nnproc >cores; exec scand \"$@\"'"
        ">spy/scand; chmod +x spy/scand; core=$(taskset -pc $$ | sed 's/.*[ ,-]//');"
        "taskset -c $core spy/" SHARED "-- nproc; [ $(cat cores) -ge $(nproc) ]",
        "1");
}

TEST(every_rank_fails_if_the_shared_daemon_cannot_start)
{
    test_run_once();
    CHECK_REFUSES(SHARED "--no-such-option -- echo ran", 2, "--no-such-option");
    CHECK_PRINTS(PRELUDE
                 "mkdir b; cp \"$(command -v scanctl)\" b; printf '#!/bin/sh\\nsleep 0.1; echo no luck >&2;"
                 "exit 1' >b/scand; chmod +x b/scand;"
                 "for r in 1 2 3; do { b/" SHARED "-- echo ran 2>$r.log; echo $?; } & done; wait;"
                 "grep -l -e 'no luck' -e 'did not start' *.log | wc -l; ls -A tmp",
                 "3 3 3 3");
}

/* ---- Several GPUs. `gpu VARIABLE=VALUE...` prints which one a rank with those variables gets. ---- */

static void pretend_three_gpus(void)
{
    test_require_simulator();
    static const char script[] =
        "gpu() { seq 3 | env \"$@\" scanctl scan --engine gpu --verbose 2>&1 >/dev/null |"
        "  sed -n 's/.*Simulated GPU \\([0-9]*\\).*/\\1/p'; }; eval \"$1\"";
    command_write_file("ranks", script, sizeof script - 1);
}

#define THREE_GPUS "unset CUDA_VISIBLE_DEVICES SLURM_LOCALID; export SCAND_SIM_GPUS=3;"

TEST(each_gpu_gets_a_daemon_and_a_rank_picks_by_its_local_rank)
{
    pretend_three_gpus();
    CHECK_PRINTS(THREE_GPUS
                 "scanctl run -- sh ranks 'gpu; for r in 1 2 3 4; do gpu SLURM_LOCALID=$r; done;"
                 "gpu SLURM_LOCALID=0 OMPI_COMM_WORLD_LOCAL_RANK=2; gpu SLURM_LOCALID=0 MPI_LOCALRANKID=1;"
                 "gpu SCAND_LOCAL_RANK=2 MPI_LOCALRANKID=1'; find tmp -type s",
                 "0 1 2 0 1 2 1 2");
}

TEST(only_the_gpus_that_a_job_may_use_get_daemons)
{
    pretend_three_gpus();
    CHECK_PRINTS(THREE_GPUS "CUDA_VISIBLE_DEVICES=2,0 scanctl run --shared --"
                            " sh ranks 'for r in 0 1 2; do gpu SLURM_LOCALID=$r; done'; find tmp -type s",
                 "2 0 2");
    CHECK_PRINTS(THREE_GPUS "scanctl run --gpu 1 -- sh ranks 'gpu; gpu SLURM_LOCALID=1'", "1 1");
    CHECK_PRINTS(THREE_GPUS "scand --list-gpus --gpu 2; scand --list-gpus --engine cpu",
                 "2: Simulated GPU 2");
}
