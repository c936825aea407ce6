/* The daemon's rival: processes that each have a CUDA context, time-sliced by the driver or joined by MPS. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/bench/workers.h"

const struct rival_context *rival_context(void)
{
    static const struct rival_context *rival;
    void *library = rival ? NULL : dlopen(beside_us("rival-context.so"), RTLD_NOW | RTLD_LOCAL);
    if (library)
        rival = dlsym(library, "rival_context_interface");
    return rival;
}

double gpu_bytes_used(void)
{
    return gpu_name && rival_context() ? (double)rival_context()->bytes_used() : 0;
}

static void measure_workers(struct role role, struct context_figures *figures)
{
    struct worker_set set = {0};
    double bytes_before = gpu_bytes_used();
    workers_add(&set, MAX_WORKERS, role);
    figures->start_ns = workers_open(&set);
    figures->bytes_each = (gpu_bytes_used() - bytes_before) / MAX_WORKERS;
    figures->rate = workers_work(&set, EVERYONE, 400 * MILLISECOND);
    for (unsigned i = 0; i < set.count; i++)
        set.workers[i].role.depth = DEEP;
    figures->deep_rate = workers_work(&set, EVERYONE, 400 * MILLISECOND);
    workers_end(&set);
    if (set.has_failed)
        figures->absence = "failed";
}

/* ---- MPS, with its pipes in a folder of our own, so that no other program on the machine notices ---- */

#define MPS_CONTROL "timeout 5 nvidia-cuda-mps-control"

/* Good until the next call. */
static const char *in_folder(const char *folder, const char *script)
{
    static char command[512];
    snprintf(command, sizeof command,
             "export CUDA_MPS_PIPE_DIRECTORY=%s CUDA_MPS_LOG_DIRECTORY=%s; exec >/dev/null 2>&1; %s", folder,
             folder, script);
    return command;
}

static bool succeeds(const char *folder, const char *script)
{
    return system(in_folder(folder, script)) == 0; /* NOLINT: the scripts are our own */
}

/* The first client starts the server, which we do not hold against the rest. If there is none even then, a
 * client runs without MPS and does not say so. */
static bool starts_server(struct role role)
{
    unsigned faults = fault_count;
    struct worker_set first = {0};
    workers_add(&first, 1, role);
    workers_open(&first);
    bool has_server = succeeds(role.mps_folder, "echo get_server_list | " MPS_CONTROL " | grep '^[0-9]'");
    workers_end(&first);
    return has_server && fault_count == faults;
}

static void measure_under_mps(struct role role, struct context_figures *figures)
{
    strcpy(role.mps_folder, "/tmp/scand-mps-XXXXXX");
    if (!mkdtemp(role.mps_folder))
        die("cannot make %s: %m", role.mps_folder);

    /* It cleans up when its input ends, so even if we are killed. */
    const char *cleanup =
        "trap '' INT TERM; cat; echo quit | " MPS_CONTROL "; rm -r \"$CUDA_MPS_PIPE_DIRECTORY\"";
    FILE *janitor = popen(in_folder(role.mps_folder, cleanup), "we"); /* NOLINT */
    if (!janitor)
        die("cannot start a shell: %m");
    if (!succeeds(role.mps_folder, "command -v nvidia-cuda-mps-control"))
        figures->absence = "not installed";
    else if (!succeeds(role.mps_folder, MPS_CONTROL " -d") || !starts_server(role))
        figures->absence = "did not start";
    else
        measure_workers(role, figures);
    pclose(janitor);
}

const struct context_figures *context_figures(bool under_mps)
{
    static struct context_figures both[2];
    struct context_figures *figures = &both[under_mps];
    if (figures->name)
        return figures;
    figures->name = under_mps ? "MPS" : "own contexts";
    struct role role = {OWN_CONTEXT, .depth = 1};
    if (!gpu_name)
        figures->absence = "no GPU";
    else if (skips_contexts)
        figures->absence = "not asked for";
    else if (!rival_context())
        figures->absence = "not built";
    else
        (under_mps ? measure_under_mps : measure_workers)(role, figures);
    return figures;
}
