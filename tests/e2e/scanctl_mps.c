/* scanctl run --mps, with a script in the place of NVIDIA's control daemon. */
#include "tests/support/command.h"
#include "tests/support/test.h"

#define RUN "scanctl run --mps --engine cpu "

/* Like the real one, it goes on in the background, and ends a little after it is told to quit. */
static void mock_mps(void)
{
    static const char script[] = "#!/bin/sh\n"
                                 "pid_file=$CUDA_MPS_PIPE_DIRECTORY/nvidia-cuda-mps-control.pid\n"
                                 "if [ \"$1\" = -d ]; then\n"
                                 "    echo \"start $CUDA_VISIBLE_DEVICES\" >>\"$NOTES/events\"\n"
                                 "    echo \"$CUDA_MPS_PIPE_DIRECTORY\" >\"$NOTES/folder\"\n"
                                 "    : >\"$CUDA_MPS_PIPE_DIRECTORY/control\"\n"
                                 "    sleep 60 & echo $! | tee \"$NOTES/pid\" >\"$pid_file\"\n"
                                 "else\n"
                                 "    read -r order _; echo \"$order\" >>\"$NOTES/events\"\n"
                                 "    read -r pid <\"$pid_file\"; { sleep 0.2; kill -9 \"$pid\"; } &\n"
                                 "fi\n";
    test_run_once();
    command_write_file("nvidia-cuda-mps-control", script, sizeof script - 1);
}

#define WITH_MOCK "chmod +x nvidia-cuda-mps-control; export NOTES=$PWD PATH=$PWD:$PATH; "
#define NOTHING_IS_LEFT "! grep -qs '^State:.[^Z]' /proc/$(cat pid)/status && test ! -e $(cat folder)"

TEST(mps_serves_the_daemon_and_the_command_and_is_gone_when_run_returns)
{
    mock_mps();
    CHECK_PRINTS(WITH_MOCK
                 "mkdir spy; cp \"$(command -v scanctl)\" spy;"
                 "printf '#!/bin/sh\\necho $CUDA_MPS_PIPE_DIRECTORY >daemon; exec scand \"$@\"' >spy/scand;"
                 "chmod +x spy/scand; CUDA_VISIBLE_DEVICES=2,0 spy/" RUN
                 "-- sh -c 'echo $CUDA_MPS_PIPE_DIRECTORY >command; echo ${CUDA_VISIBLE_DEVICES-unset};"
                 "seq 3 | scanctl reduce; exit 7'; echo $?; cat events;"
                 "cmp folder daemon && cmp folder command && " NOTHING_IS_LEFT,
                 "unset 6 7 start 2,0 quit");
}

TEST(mps_ends_even_if_run_is_killed)
{
    mock_mps();
    CHECK_PRINTS(WITH_MOCK "{ " RUN "-- sh -c 'kill -9 $PPID'; } 2>log; echo $?;" AWAIT(NOTHING_IS_LEFT),
                 "137");
}

TEST(the_command_does_not_run_without_the_mps_that_was_asked_for)
{
    mock_mps();
    CHECK_PRINTS(WITH_MOCK
                 "printf '#!/bin/sh\\necho no luck; exit 1' >nvidia-cuda-mps-control;" RUN
                 "-- echo ran 2>log; echo $?; grep -c -e 'no luck' -e 'cannot start MPS' log; ls -A tmp",
                 "3 2");
}

TEST(ranks_that_share_daemons_share_one_mps_server)
{
    mock_mps();
    CHECK_PRINTS(WITH_MOCK "mkfifo go; export SCAND_JOB=$PWD;" RUN "--shared -- "
                           "sh -c 'echo $CUDA_MPS_PIPE_DIRECTORY >first;"
                           "echo >up; read _ <go' & " AWAIT("[ -s up ]") RUN
                 "--shared -- sh -c '"
                 "echo $CUDA_MPS_PIPE_DIRECTORY >second'; echo >go; wait; cat events;"
                 "cmp folder first && cmp folder second && " NOTHING_IS_LEFT,
                 "start  quit");
}

TEST(the_doctor_explains_mps_and_exclusive_process_mode)
{
    mock_mps();
    CHECK_PRINTS(WITH_MOCK
                 "printf '#!/bin/sh\\necho $MODE' >nvidia-smi; chmod +x nvidia-smi;"
                 "export CUDA_MPS_PIPE_DIRECTORY=$PWD/none; for MODE in Default Exclusive_Process; do"
                 " export MODE; for how in '' --mps; do scanctl run $how --engine cpu -- scanctl doctor |"
                 " grep -o -e 'MPS is o[nf]*' -e '^problem.*exclusive-process'; done; done",
                 "MPS is off MPS is on problem  a GPU is in exclusive-process MPS is on");
}
