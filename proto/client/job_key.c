/* Which processes share a supervisor. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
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
    pid_t launcher = pmi ? peer_of((int)strtol(pmi, NULL, 10)).pid : 0;
    if (!launcher && !is_named && kind == LAUNCH_SHARED)
        launcher = getppid();
    *key = hash_more(*key, &launcher, sizeof launcher);
    int fd = launcher || is_named ? -1 : open("/proc/self/cgroup", O_RDONLY | O_CLOEXEC);
    char groups[4096] = "";
    if (fd >= 0 && read(fd, groups, sizeof groups - 1) > 0)
        add_text(key, groups);
    if (fd >= 0)
        close(fd);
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
    uint64_t devices = gpu_device_mask();
    uint64_t key = hash_more(HASH_START, &devices, sizeof devices);
    unsigned gpu = launch->kind == LAUNCH_AUTOSTART ? gpu_for_local_rank(&(unsigned){0}) : 0;
    key = hash_more(key, &gpu, sizeof gpu);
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
