/* scand: reads its options, listens, starts the engines, and serves until it is stopped. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/error.h"
#include "common/util.h"
#include "daemon/engine/cpu/cpu.h"
#include "daemon/engine/gpu/gpu.h"
#include "daemon/options.h"
#include "daemon/server/server.h"

enum { EXIT_USAGE = 2 };

static void prepare_process(void)
{
    server_block_signals();
    signal(SIGPIPE, SIG_IGN); /* whoever reads the log may go away */
    signal(SIGUSR1, SIG_IGN); /* Slurm may ask every process of a job for a checkpoint */
    signal(SIGUSR2, SIG_IGN);

    /* Were one of these closed, a client's socket could take its number, and receive the log. */
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
    socket_allow_many();
}

/* CUDA's error 100 says that this process was given none of the machine's GPUs, which is no fault. */
static bool has_gpu_in_vain(const scand_error *why)
{
    return gpu_count() > 0 ||
           (access("/dev/nvidiactl", F_OK) == 0 && !strstr(why->message, "CUDA error 100"));
}

struct own_gpu {
    struct gpu_starter starter;
    const struct options *options;
    struct engine *engine; /* NULL until it has started */
};

static int start_gpu(struct gpu_starter *starter, struct engine **out, scand_error *err)
{
    struct own_gpu *gpu = CONTAINER_OF(starter, struct own_gpu, starter);
    const struct options *options = gpu->options;
    struct gpu_settings settings = {.ordinal = options->gpu,
                                    .cache_dir = *options->cache_dir ? options->cache_dir : NULL,
                                    .compile_limits = &options->limits.compile};
    int status = options->engine == SCAND_ENGINE_CPU
                     ? fail(err, SCAND_ERR_NO_GPU, "scand was started with --engine cpu")
                     : gpu_engine_create(&settings, &gpu->engine, err);
    *out = gpu->engine;
    if (status >= 0)
        log_info("owns GPU %d: %s", options->gpu, gpu->engine->description);
    else if (options->engine == SCAND_ENGINE_AUTO && has_gpu_in_vain(err))
        log_warning("no GPU: %s; this machine has one, but jobs will run on the CPU", err->message);
    else if (options->engine != SCAND_ENGINE_GPU)
        log_info("no GPU: %s", err->message);
    return status;
}

static int serve(const struct options *options, struct listener *listener, scand_error *err)
{
    struct own_gpu gpu = {{start_gpu}, .options = options};
    bool is_lazy = options->is_gpu_lazy && options->engine == SCAND_ENGINE_AUTO;
    scand_error no_gpu = {.message = "CUDA is not started until a job or a buffer needs it"};
    if (!is_lazy && start_gpu(&gpu.starter, &gpu.engine, &no_gpu) < 0 && options->engine == SCAND_ENGINE_GPU)
        return fail(err, SCAND_ERR_NO_GPU, "--engine gpu, but there is no GPU: %s", no_gpu.message);
    struct engines engines = {.gpu = gpu.engine};
    struct plan_settings settings = {.why_no_gpu = gpu.engine ? NULL : no_gpu.message,
                                     .prefers_gpu = options->engine == SCAND_ENGINE_GPU,
                                     .cpu_threads = options->threads};

    int status = cpu_engine_create(options->threads, &engines.cpu, err);
    if (status >= 0) {
        const char *path = listener->address.sun_path;
        log_info("CPU engine: %s", engines.cpu->description);
        log_info("listening at %s", *path ? path : "an abstract address");
        status =
            server_run(listener, engines, &settings, &options->limits, is_lazy ? &gpu.starter : NULL, err);
        engines.cpu->destroy(engines.cpu);
    }
    if (gpu.engine)
        gpu.engine->destroy(gpu.engine);
    return status;
}

static int list_gpus(const struct options *options)
{
    int count = options->engine == SCAND_ENGINE_CPU ? 0 : gpu_count();
    char name[128];
    for (int gpu = 0; gpu < count; gpu++)
        if ((!options->names_gpu || gpu == options->gpu) && gpu_describe(gpu, name, sizeof name))
            printf("%d: %s\n", gpu, name);
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv)
{
    if (argc > 0 && strcmp(argv[0], GPU_COMPILE_NAME) == 0)
        gpu_compile_main();
    struct options options;
    scand_error err;
    if (options_parse(argv + (argc > 0), &options, &err) < 0) {
        log_error("%s; see scand --help", err.message);
        return EXIT_USAGE;
    }
    if (options.action == ACTION_LIST_GPUS)
        return list_gpus(&options);
    if (options.action != ACTION_SERVE) {
        fputs(options.action == ACTION_HELP ? options_help : "scand " SCAND_VERSION "\n", stdout);
        return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    log_set_level(options.log_level);
    prepare_process();

    /* CUDA takes seconds to start. Clients that come meanwhile wait in the socket's backlog. */
    struct listener listener;
    int status = listener_open(options.socket, &listener, &err);
    if (status >= 0)
        status = serve(&options, &listener, &err);
    listener_close(&listener);
    if (status < 0)
        log_error("%s", err.message);
    return status < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
