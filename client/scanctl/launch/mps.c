/* An MPS server of a job's own. Its pipes are in a private folder, so no other program is drawn in. */
#include <signal.h>
#include <stdlib.h>

#include "client/scanctl/launch/launch.h"
#include "common/error.h"

/* Waits for the end of its input. MPS gives clients that outlive the job 5 s, and is given 10 s itself. */
static const char janitor_script[] =
    "trap '' HUP INT QUIT TERM USR1 USR2; exec >/dev/null 2>&1; cat; folder=$CUDA_MPS_PIPE_DIRECTORY;"
    "read -r pid <\"$folder\"/nvidia-cuda-mps-control.pid;"
    "echo quit -t 5 | timeout -s KILL 10 nvidia-cuda-mps-control;"
    "for _ in $(seq 200); do grep -q '^State:.[^Z]' \"/proc/${pid:-0}/status\" || break; sleep 0.05; done;"
    "rm -rf \"$folder\"";

/* The control daemon must not hold the job's output. */
static const char start_script[] =
    "log=$CUDA_MPS_LOG_DIRECTORY/start.log;"
    "nvidia-cuda-mps-control -d </dev/null >\"$log\" 2>&1 || { head -n 1 \"$log\" >&2; exit 1; }";

int mps_start(const char *folder, FILE **janitor, scand_error *err)
{
    if (setenv("CUDA_MPS_PIPE_DIRECTORY", folder, 1) < 0 || setenv("CUDA_MPS_LOG_DIRECTORY", folder, 1) < 0)
        return fail(err, SCAND_ERR_SYSTEM, "cannot start MPS: %m");
    sigset_t blocked;
    sigprocmask(SIG_SETMASK, &(sigset_t){0}, &blocked); /* the scripts inherit the mask */
    /* NOLINTNEXTLINE(cert-env33-c): they are constants */
    bool has_started = (*janitor = popen(janitor_script, "we")) && system(start_script) == 0;
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    mps_join(folder);
    return has_started ? 0 : fail(err, SCAND_ERR_SYSTEM, "cannot start MPS: nvidia-cuda-mps-control failed");
}

/* The server has applied CUDA_VISIBLE_DEVICES already, and numbers those GPUs from 0. */
void mps_join(const char *folder)
{
    setenv("CUDA_MPS_PIPE_DIRECTORY", folder, 1);
    unsetenv("CUDA_VISIBLE_DEVICES");
}
