#include "daemon/engine/gpu/compiler.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <limits.h>
#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "common/error.h"
#include "common/hash.h"
#include "common/util.h"
#include "daemon/engine/gpu/nvrtc_paths.h"
#include "daemon/engine/gpu/sources.h"

/* 12.3 is the first with 16-byte atomic loads and stores. */
enum { OLDEST_VERSION = 12030, NEWEST_MAJOR = 13, MAX_SOURCES = 128 };

#define NVRTC_FUNCTIONS(X)  \
    X(Version)              \
    X(GetErrorString)       \
    X(GetNumSupportedArchs) \
    X(GetSupportedArchs)    \
    X(CreateProgram)        \
    X(DestroyProgram)       \
    X(CompileProgram)       \
    X(GetProgramLogSize)    \
    X(GetProgramLog)        \
    X(GetCUBINSize)         \
    X(GetCUBIN)

struct compiler {
#define NVRTC_MEMBER(name) __typeof__(nvrtc##name) *name;
    NVRTC_FUNCTIONS(NVRTC_MEMBER)

    /* nvrtcVersion does not tell one build from another; the library's file does. */
    char build[PATH_MAX + 64];
    char architecture[32];
    const char *options[5];
    int option_count;
    const char *source_names[MAX_SOURCES], *source_texts[MAX_SOURCES];
    int source_count;
    uint64_t sources_hash; /* They are ours, so a hash will do. In a key they would outweigh the kernel. */
};

/* The first of that name that loads. Never closed. */
static void *open_library(const char *name)
{
    void *library = NULL;
    glob_t paths = nvrtc_paths(name, CUDA_HOME);
    for (size_t i = 0; !library && i < paths.gl_pathc; i++)
        library = dlopen(paths.gl_pathv[i], RTLD_NOW);
    globfree(&paths);
    return library;
}

static int load_functions(struct compiler *compiler, void *library, scand_error *err)
{
#define NVRTC_LOAD(name)                                                               \
    if (!(compiler->name = (__typeof__(compiler->name))dlsym(library, "nvrtc" #name))) \
        return fail(err, SCAND_ERR_NO_GPU, "NVRTC lacks nvrtc" #name);
    NVRTC_FUNCTIONS(NVRTC_LOAD)
    return 0;
}

bool compiler_knows(const struct compiler *compiler, int architecture)
{
    int count = 0, known[64];
    if (compiler->GetNumSupportedArchs(&count) != NVRTC_SUCCESS || count > (int)COUNT_OF(known) ||
        compiler->GetSupportedArchs(known) != NVRTC_SUCCESS)
        return false;
    while (count > 0 && known[count - 1] != architecture)
        count--;
    return count > 0;
}

static int configure(struct compiler *compiler, int architecture, scand_error *err)
{
    int major = 0, minor = 0;
    compiler->Version(&major, &minor);
    int version = 1000 * major + 10 * minor;
    if (version < OLDEST_VERSION)
        return fail(err, SCAND_ERR_NO_GPU, "NVRTC is version %d.%d, and scand needs 12.3 or later", major,
                    minor);

    if (!compiler_knows(compiler, architecture))
        return fail(err, SCAND_ERR_NO_GPU, "NVRTC %d.%d cannot compile for this GPU, which is sm_%d", major,
                    minor, architecture);

    /* NVRTC opens this by its bare name, which works from any folder once it is loaded. */
    char builtins[64];
    snprintf(builtins, sizeof builtins, "libnvrtc-builtins.so.%d.%d", major, minor);
    open_library(builtins);

    Dl_info library;
    struct stat file;
    if (!dladdr((void *)compiler->Version, &library) || stat(library.dli_fname, &file) < 0)
        return fail(err, SCAND_ERR_NO_GPU, "cannot find the file that NVRTC was loaded from");
    snprintf(compiler->build, sizeof compiler->build, "%d %s %lld %lld", version, library.dli_fname,
             (long long)file.st_size, (long long)file.st_mtime);

    compiler->option_count = compiler->source_count = 0;
    compiler->sources_hash = HASH_START;
    snprintf(compiler->architecture, sizeof compiler->architecture, "-arch=sm_%d", architecture);
    compiler->options[compiler->option_count++] = compiler->architecture;
    compiler->options[compiler->option_count++] = "--fmad=false"; /* as on the CPU */
    compiler->options[compiler->option_count++] = "--modify-stack-limit=false";
    compiler->options[compiler->option_count++] = "--disable-warnings"; /* they would crowd out an error */
    if (version >= 12090) /* its own cache would start the driver, and duplicate ours */
        compiler->options[compiler->option_count++] = "--no-cache";

    for (const struct source_file *source = kernel_sources; source->name; source++) {
        if (compiler->source_count == MAX_SOURCES)
            return fail(err, SCAND_ERR_NO_GPU, "this build has more than %d kernel sources", MAX_SOURCES);
        compiler->source_names[compiler->source_count] = source->name;
        compiler->source_texts[compiler->source_count++] = source->text;
        compiler->sources_hash = hash_more(compiler->sources_hash, source->name, strlen(source->name) + 1);
        compiler->sources_hash = hash_more(compiler->sources_hash, source->text, strlen(source->text) + 1);
    }
    return 0;
}

/* Takes the first that will do. If none does, the error says what is wrong with the last that was found. */
static int choose(struct compiler *compiler, int driver_version, int architecture, scand_error *err)
{
    int newest = driver_version / 1000 < NEWEST_MAJOR ? driver_version / 1000 : NEWEST_MAJOR;
    scand_error why;
    error_set(&why, SCAND_ERR_NO_GPU,
              "cannot find libnvrtc.so.%d: install the CUDA Toolkit, or scand's wheel with its extra cu%d",
              newest, newest);
    bool is_found = false;
    for (int major = newest; !is_found && major >= OLDEST_VERSION / 1000; major--) {
        char name[32];
        snprintf(name, sizeof name, "libnvrtc.so.%d", major);
        glob_t paths = nvrtc_paths(name, CUDA_HOME);
        for (size_t i = 0; !is_found && i < paths.gl_pathc; i++) {
            void *library = dlopen(paths.gl_pathv[i], RTLD_NOW);
            is_found = library && load_functions(compiler, library, &why) == 0 &&
                       configure(compiler, architecture, &why) == 0;
        }
        globfree(&paths);
    }
    return is_found ? 0 : fail(err, why.code, "%s", why.message);
}

int compiler_create(int driver_version, int architecture, struct compiler **out, scand_error *err)
{
    struct compiler *compiler = calloc(1, sizeof *compiler);
    if (!compiler)
        return fail(err, SCAND_ERR_NO_MEMORY, "out of memory for the compiler");
    int status = choose(compiler, driver_version, architecture, err);
    if (status == 0)
        *out = compiler;
    else
        free(compiler);
    return status;
}

void compiler_destroy(struct compiler *compiler)
{
    free(compiler);
}

static int fail_with_log(const struct compiler *compiler, nvrtcProgram program, nvrtcResult result,
                         scand_error *err)
{
    size_t size = 0;
    char *log = compiler->GetProgramLogSize(program, &size) == NVRTC_SUCCESS ? calloc(1, size + 1) : NULL;
    if (log)
        compiler->GetProgramLog(program, log);
    error_set(err, SCAND_ERR_GPU, "cannot compile a kernel: %s: %s", compiler->GetErrorString(result),
              log ? log : "");
    free(log);
    return SCAND_ERR_GPU;
}

int compiler_compile(const struct compiler *compiler, const char *program, struct bytes *cubin,
                     scand_error *err)
{
    nvrtcProgram handle = NULL;
    struct bytes image = {0};
    nvrtcResult result = compiler->CreateProgram(&handle, program, "program.cu", compiler->source_count,
                                                 compiler->source_texts, compiler->source_names);
    if (result == NVRTC_SUCCESS)
        result = compiler->CompileProgram(handle, compiler->option_count, compiler->options);
    if (result == NVRTC_SUCCESS)
        result = compiler->GetCUBINSize(handle, &image.size);
    if (result == NVRTC_SUCCESS)
        result = (image.data = malloc(image.size)) ? compiler->GetCUBIN(handle, image.data)
                                                   : NVRTC_ERROR_OUT_OF_MEMORY;

    int status = result == NVRTC_SUCCESS ? 0 : fail_with_log(compiler, handle, result, err);
    if (status == 0)
        *cubin = image;
    else
        free(image.data);
    if (handle)
        compiler->DestroyProgram(&handle);
    return status;
}

int compiler_key(const struct compiler *compiler, const char *program, struct bytes *key, scand_error *err)
{
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    if (stream) {
        fprintf(stream, "%s\n%s\n", compiler->build, program);
        for (int i = 0; i < compiler->option_count; i++)
            fprintf(stream, "%s\n", compiler->options[i]);
        fprintf(stream, "%" PRIx64 "\n", compiler->sources_hash);
    }
    if (!stream || (ferror(stream) | fclose(stream))) {
        free(text);
        return fail(err, SCAND_ERR_NO_MEMORY, "out of memory for a kernel's source");
    }
    *key = (struct bytes){text, size};
    return 0;
}
