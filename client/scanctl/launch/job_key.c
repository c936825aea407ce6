/* Which commands of `scanctl run --shared` belong together. */
#include <glob.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/scanctl/launch/shared_daemons.h"
#include "common/hash.h"
#include "common/util.h"

/* Launchers nest, so the key includes every variable that is set. Each Slurm step counts as a job, since
 * Slurm kills a step's processes when it ends. */
static const char *const job_variables[] = {
    "SLURM_JOB_ID", "SLURM_STEP_ID", "PBS_JOBID",      "LSB_JOBID",
    "FLUX_JOB_ID",  "PALS_APID",     "PMIX_NAMESPACE", "PMIX_SERVER_TMPDIR",
};

static void add_text(uint64_t *key, const char *text)
{
    *key = text ? hash_more(*key, text, strlen(text) + 1) : hash_more(*key, "\xff", 1);
}

static bool add_variable(uint64_t *key, const char *name)
{
    const char *value = getenv(name);
    add_text(key, value);
    return value && *value;
}

/* MPICH's launcher names no job, but each rank has a socket to its process on this node. 0 without one. */
static pid_t pmi_launcher(void)
{
    const char *fd = getenv("PMI_FD");
    struct ucred peer = {0};
    if (fd)
        getsockopt((int)strtol(fd, NULL, 10), SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer.pid;
}

static void add_job(uint64_t *key)
{
    if (add_variable(key, "SCAND_JOB"))
        return;
    bool is_named = false;
    for (size_t i = 0; i < COUNT_OF(job_variables); i++)
        is_named |= add_variable(key, job_variables[i]);
    pid_t launcher = pmi_launcher();
    if (!launcher && !is_named)
        launcher = getppid();
    *key = hash_more(*key, &launcher, sizeof launcher);
}

/* Slurm may confine each rank to a GPU of its own, and call every one of them 0. */
static void add_visible_gpus(uint64_t *key)
{
    add_variable(key, "CUDA_VISIBLE_DEVICES");
    glob_t devices;
    if (glob("/dev/nvidia[0-9]*", 0, NULL, &devices) != 0)
        return;
    for (size_t i = 0; i < devices.gl_pathc; i++)
        if (access(devices.gl_pathv[i], R_OK | W_OK) == 0)
            add_text(key, devices.gl_pathv[i]);
    globfree(&devices);
}

uint64_t job_key(const char *socket_path, const char *const *options)
{
    uint64_t key = HASH_START;
    add_job(&key);
    add_visible_gpus(&key);
    add_text(&key, socket_path);
    for (; *options; options++)
        add_text(&key, *options);
    return key;
}
