/* scand: reads its options, listens, starts the engines, and serves until it is stopped. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "common/error.h"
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

    /* Each client takes a descriptor, and the usual soft limit is only there for the sake of select. */
    struct rlimit descriptors;
    if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0) {
        descriptors.rlim_cur = descriptors.rlim_max;
        setrlimit(RLIMIT_NOFILE, &descriptors);
    }
}

static int start_gpu(const struct options *options, struct engine **out, scand_error *err)
{
    if (options->engine == SCAND_ENGINE_CPU)
        return fail(err, SCAND_ERR_NO_GPU, "scand was started with --engine cpu");
    struct gpu_settings settings = {.ordinal = options->gpu,
                                    .cache_dir = *options->cache_dir ? options->cache_dir : NULL,
                                    .compile_limits = &options->limits.compile};
    return gpu_engine_create(&settings, out, err);
}

/* CUDA's error 100 says that this process was given none of the machine's GPUs, which is no fault. */
static bool has_gpu_in_vain(const scand_error *why)
{
    return gpu_count() > 0 ||
           (access("/dev/nvidiactl", F_OK) == 0 && !strstr(why->message, "CUDA error 100"));
}

static int serve(const struct options *options, struct listener *listener, scand_error *err)
{
    struct engines engines = {0};
    scand_error no_gpu;
    bool has_gpu = start_gpu(options, &engines.gpu, &no_gpu) >= 0;
    struct plan_settings settings = {.why_no_gpu = has_gpu ? NULL : no_gpu.message,
                                     .prefers_gpu = options->engine == SCAND_ENGINE_GPU,
                                     .cpu_threads = options->threads};
    if (has_gpu)
        log_info("owns GPU %d: %s", options->gpu, engines.gpu->description);
    else if (settings.prefers_gpu)
        return fail(err, SCAND_ERR_NO_GPU, "--engine gpu, but there is no GPU: %s", no_gpu.message);
    else if (options->engine != SCAND_ENGINE_CPU && has_gpu_in_vain(&no_gpu))
        log_warning("no GPU: %s; this machine has one, but jobs will run on the CPU", no_gpu.message);
    else
        log_info("no GPU: %s", no_gpu.message);

    int status = cpu_engine_create(options->threads, &engines.cpu, err);
    if (status >= 0) {
        const char *path = listener->address.sun_path;
        log_info("CPU engine: %s", engines.cpu->description);
        log_info("listening at %s", *path ? path : "an abstract address");
        struct limits limits = options->limits;
        limits_settle(&limits, has_gpu ? engines.gpu->room : 0);
        status = server_run(listener, engines, &settings, &limits, err);
        engines.cpu->destroy(engines.cpu);
    }
    if (has_gpu)
        engines.gpu->destroy(engines.gpu);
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
