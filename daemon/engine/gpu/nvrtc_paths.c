#include "daemon/engine/gpu/nvrtc_paths.h"

#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Adds the matches of folder/pattern/name. The folder may be NULL, and is no pattern. */
static void add(glob_t *paths, const char *folder, const char *pattern, const char *name)
{
    if (!folder || !*folder || strlen(folder) >= PATH_MAX)
        return;
    char whole[3 * PATH_MAX], *end = whole;
    for (; *folder; *end++ = *folder++)
        if (strchr("*?[\\", *folder))
            *end++ = '\\';
    snprintf(end, PATH_MAX, "%s/%s", pattern, name);
    glob(whole, paths->gl_pathv ? GLOB_APPEND : 0, NULL, paths);
}

glob_t nvrtc_paths(const char *name, const char *toolkit)
{
    glob_t paths = {0};
    char program[PATH_MAX] = "", listed[4 * PATH_MAX];
    const char *prefix =
        readlink("/proc/self/exe", program, sizeof program - 1) > 0 ? dirname(dirname(program)) : NULL;

    /* Wheels that were installed with ours: in an environment, or by pip's --target. */
    add(&paths, prefix, "/lib*/python3*/*-packages/nvidia/*/lib", name);
    add(&paths, prefix, "/nvidia/*/lib", name);
    glob(name, GLOB_NOCHECK | (paths.gl_pathv ? GLOB_APPEND : 0), NULL, &paths); /* the loader's path */

    const char *variable = getenv("SCAND_NVRTC_PATH");
    snprintf(listed, sizeof listed, "%s", variable ? variable : "");
    for (char *rest = listed; rest;)
        add(&paths, strsep(&rest, ":"), "", name);
    add(&paths, prefix, "/lib", name);
    add(&paths, getenv("CONDA_PREFIX"), "/lib", name);
    add(&paths, getenv("CUDA_HOME"), "/lib64", name);
    add(&paths, toolkit, "/lib64", name);
    add(&paths, "/usr/local/cuda", "/lib64", name);
    return paths;
}
