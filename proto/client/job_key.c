/* Which processes share a supervisor. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/hash.h"
#include "common/util.h"
#include "proto/client/launch.h"
#include "proto/client/local_rank.h"

/* Launchers nest, so the key includes every variable that is set. Each Slurm step counts as a job, since
 * Slurm kills a step's processes when it ends. */
static const char *const job_variables[] = {
    "SLURM_JOB_ID", "SLURM_STEP_ID", "PBS_JOBID",      "LSB_JOBID",
    "FLUX_JOB_ID",  "PALS_APID",     "PMIX_NAMESPACE", "PMIX_SERVER_TMPDIR",
};

static const char *const surroundings[] = {"CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER",
                                           "CUDA_MPS_PIPE_DIRECTORY", "XDG_RUNTIME_DIR"};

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

/* Outside a job, processes that start a daemon by themselves share it if they share a control group, such as
 * a service's or a login's, since it is charged to that and ends with it. */
static void add_job(uint64_t *key, enum launch_kind kind)
{
    if (add_variable(key, "SCAND_JOB"))
        return;
    bool is_named = false;
    for (size_t i = 0; i < COUNT_OF(job_variables); i++)
        is_named |= add_variable(key, job_variables[i]);
    const char *pmi = getenv("PMI_FD"); /* MPICH names no job, but each rank has a socket to its launcher */
    pid_t launcher = pmi ? socket_peer((int)strtol(pmi, NULL, 10)).pid : 0;
    if (!launcher && !is_named && kind == LAUNCH_SHARED)
        launcher = getppid();
    *key = hash_more(*key, &launcher, sizeof launcher);
    FILE *groups = launcher || is_named ? NULL : fopen("/proc/self/cgroup", "re");
    for (char line[512]; groups && fgets(line, sizeof line, groups);)
        add_text(key, line);
    if (groups)
        fclose(groups);
}

/* Containers may share abstract addresses, but have different files of the same name. */
static void add_file(uint64_t *key, const char *path)
{
    struct stat file = {0};
    if (*path == '/')
        stat(path, &file);
    *key = hash_more(*key, (uint64_t[]){file.st_dev, file.st_ino}, 2 * sizeof(uint64_t));
}

uint64_t job_key(const struct launch *launch, const char *program)
{
    /* Slurm may confine each rank to a GPU of its own, and call every one of them 0. */
    struct local_gpus gpus = local_gpus();
    uint64_t key = hash_more(HASH_START, &gpus.mask, sizeof gpus.mask);
    key = hash_more(key, &gpus.own, launch->kind == LAUNCH_AUTOSTART ? sizeof gpus.own : 0);
    add_job(&key, launch->kind);
    for (size_t i = 0; i < COUNT_OF(surroundings); i++)
        add_variable(&key, surroundings[i]);
    add_file(&key, program);
    add_file(&key, launch_parent_folder());
    add_text(&key, launch->has_mps ? SCAND_VERSION " mps" : SCAND_VERSION);
    add_text(&key, launch->socket_path);
    for (const char *const *option = launch->options; *option; option++)
        add_text(&key, *option);
    return key;
}
