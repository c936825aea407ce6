/* A stand-in for NVRTC. It compiles the real kernel source for the CPU, under sanitizers and with this
 * folder's simt.h. The "cubin" is a shared library, after a size_t that gives its length. */
#include <dlfcn.h>
#include <nvrtc.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "daemon/engine/gpu/sources.h"

extern const struct source_file sim_sources[];

struct _nvrtcProgram {
    char folder[32];
};

static FILE *open_in(nvrtcProgram program, const char *name, const char *mode)
{
    char path[256];
    snprintf(path, sizeof path, "%s/%s", program->folder, name);
    return fopen(path, mode);
}

static bool write_file(nvrtcProgram program, const char *name, const char *text)
{
    FILE *file = open_in(program, name, "we");
    return file && ((fputs(text, file) >= 0) & (fclose(file) == 0));
}

static size_t file_size(nvrtcProgram program, const char *name)
{
    char path[256];
    struct stat status;
    snprintf(path, sizeof path, "%s/%s", program->folder, name);
    return stat(path, &status) == 0 ? (size_t)status.st_size : 0;
}

static nvrtcResult read_file(nvrtcProgram program, const char *name, char *bytes)
{
    size_t size = file_size(program, name);
    FILE *file = open_in(program, name, "re");
    return file && ((fread(bytes, 1, size, file) == size) & (fclose(file) == 0)) ? NVRTC_SUCCESS
                                                                                 : NVRTC_ERROR_INTERNAL_ERROR;
}

static bool run_shell(nvrtcProgram program, const char *command)
{
    char line[1024];
    snprintf(line, sizeof line, "cd %s && %s", program->folder, command);
    return system(line) == 0;
}

nvrtcResult nvrtcVersion(int *major, int *minor)
{
    *major = 13;
    *minor = 0;
    return NVRTC_SUCCESS;
}

/* A copy of this library in a folder named "old" does not know the simulated GPU. */
static bool is_old(void)
{
    Dl_info own;
    return dladdr((void *)is_old, &own) && strstr(own.dli_fname, "/old/libnvrtc");
}

nvrtcResult nvrtcGetNumSupportedArchs(int *numArchs)
{
    *numArchs = is_old() ? 1 : 2;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int *supportedArchs)
{
    supportedArchs[0] = 75;
    supportedArchs[1] = 90;
    return NVRTC_SUCCESS;
}

const char *nvrtcGetErrorString(nvrtcResult result)
{
    return result == NVRTC_ERROR_COMPILATION ? "the C compiler failed" : "the simulated NVRTC failed";
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *prog, const char *src, const char *name, int numHeaders,
                               const char *const *headers, const char *const *includeNames)
{
    (void)name;
    nvrtcProgram program = *prog = malloc(sizeof *program);
    if (!program)
        return NVRTC_ERROR_OUT_OF_MEMORY;
    *program = (struct _nvrtcProgram){"/tmp/scand-sim-XXXXXX"};
    bool written = mkdtemp(program->folder) && run_shell(program, "mkdir -p common/fold common/job") &&
                   write_file(program, "program.c", src);
    for (int i = 0; i < numHeaders; i++)
        written = written && write_file(program, includeNames[i], headers[i]);
    for (const struct source_file *source = sim_sources; source->name; source++)
        written = written && write_file(program, source->name, source->text);
    return written ? NVRTC_SUCCESS : NVRTC_ERROR_PROGRAM_CREATION_FAILURE;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *prog)
{
    run_shell(*prog, "rm -r \"$PWD\"");
    free(*prog);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram prog, int numOptions, const char *const *options)
{
    (void)numOptions, (void)options;
    if (is_old())
        return NVRTC_ERROR_INVALID_OPTION;
    while (getenv("SCAND_SIM_ENDLESS_COMPILE")) /* the C compiler's time is another process's */
        continue;
    /* Compiling takes far longer than running. Hence -Og, none of the checks of pointers that ASan or a fault
     * would repeat, and no libraries to search: the process that loads the kernel has them. */
    bool compiled =
        run_shell(prog, SIM_CC " -std=c11 -Og -g1 -pipe -shared -fPIC -fno-strict-aliasing -ffp-contract=off "
                               "-fno-sanitize-recover=all "
                               "-fno-sanitize=null,nonnull-attribute,object-size,pointer-overflow "
                               "-Werror=implicit-function-declaration -nostdlib -I. "
                               "-o kernel.so program.c -lgcc 2>log");
    return compiled ? NVRTC_SUCCESS : NVRTC_ERROR_COMPILATION;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram prog, size_t *logSizeRet)
{
    *logSizeRet = file_size(prog, "log") + 1;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram prog, char *log)
{
    log[file_size(prog, "log")] = 0;
    return read_file(prog, "log", log);
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram prog, size_t *cubinSizeRet)
{
    *cubinSizeRet = sizeof(size_t) + file_size(prog, "kernel.so");
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram prog, char *cubin)
{
    memcpy(cubin, &(size_t){file_size(prog, "kernel.so")}, sizeof(size_t));
    return read_file(prog, "kernel.so", cubin + sizeof(size_t));
}
