#include "proto/client/local_rank.h"

#include <ctype.h>
#include <glob.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/util.h"

/* The innermost launcher first: the ranks that mpirun starts in a Slurm job inherit one SLURM_LOCALID. */
static const char *const variables[] = {
    "SCAND_LOCAL_RANK",           "LOCAL_RANK",      /* torchrun */
    "OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", /* MPICH, Intel MPI */
    "MV2_COMM_WORLD_LOCAL_RANK",  "PALS_LOCAL_RANKID", "FLUX_TASK_LOCAL_ID", "SLURM_LOCALID",
};

static unsigned long local_rank(void)
{
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *value = secure_getenv(variables[i]);
        if (value && isdigit((unsigned char)*value))
            return strtoul(value, NULL, 10);
    }
    return 0;
}

void nth_socket(const char *first, unsigned long index, char path[PATH_MAX])
{
    if (index == 0)
        snprintf(path, PATH_MAX, "%s", first);
    else
        snprintf(path, PATH_MAX, "%s.%lu", first, index);
}

static bool has_nth_socket(const char *first, unsigned long index)
{
    char path[PATH_MAX];
    struct stat file;
    nth_socket(first, index, path);
    return stat(path, &file) == 0 && S_ISSOCK(file.st_mode);
}

void socket_for_local_rank(const char *first, char path[PATH_MAX])
{
    unsigned long rank = local_rank(), count = 1;
    while (count <= rank && has_nth_socket(first, count))
        count++;
    nth_socket(first, rank % count, path);
}

struct local_gpus local_gpus(void)
{
    uint64_t mask = 0;
    glob_t devices = {0};
    glob("/dev/nvidia[0-9]*", GLOB_NOSORT, NULL, &devices);
    for (size_t i = 0; i < devices.gl_pathc; i++)
        if (access(devices.gl_pathv[i], R_OK | W_OK) == 0)
            mask |= UINT64_C(1) << strtoul(devices.gl_pathv[i] + strlen("/dev/nvidia"), NULL, 10) % 64;
    globfree(&devices);
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    unsigned count = visible || !mask ? 1 : (unsigned)__builtin_popcountll(mask);
    for (; visible && *visible; visible++)
        count += visible[0] == ',' && isalnum((unsigned char)visible[1]);
    return (struct local_gpus){mask, count, (unsigned)(local_rank() % count)};
}
