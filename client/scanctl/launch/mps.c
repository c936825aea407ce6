/* An MPS server of a job's own. Its pipes are in a private folder, so no other program is drawn in. */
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

/* The control daemon must not hold the job's output, or die of a request for a checkpoint. */
static const char start_script[] =
    "trap '' USR1 USR2; log=$CUDA_MPS_LOG_DIRECTORY/start.log;"
    "nvidia-cuda-mps-control -d </dev/null >\"$log\" 2>&1 || { head -n 1 \"$log\" >&2; exit 1; }";

int mps_start(const char *folder, FILE **janitor, scand_error *err)
{
    if (setenv("CUDA_MPS_PIPE_DIRECTORY", folder, 1) < 0 || setenv("CUDA_MPS_LOG_DIRECTORY", folder, 1) < 0 ||
        !(*janitor = popen(janitor_script, "we"))) /* NOLINT(cert-env33-c): the scripts are constants */
        return fail(err, SCAND_ERR_SYSTEM, "cannot start MPS: %m");
    if (system(start_script) != 0) /* NOLINT(cert-env33-c) */
        return fail(err, SCAND_ERR_SYSTEM, "cannot start MPS: the driver's nvidia-cuda-mps-control failed");
    mps_join(folder);
    return 0;
}

/* The server has applied CUDA_VISIBLE_DEVICES already, and numbers those GPUs from 0. */
void mps_join(const char *folder)
{
    setenv("CUDA_MPS_PIPE_DIRECTORY", folder, 1);
    unsetenv("CUDA_VISIBLE_DEVICES");
}
