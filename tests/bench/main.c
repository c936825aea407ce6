/* scanctl run -- bench [ROW...]
 * Finds the rivals and the daemon beside itself. A missed target is reported, but is not a failure. */
#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/bench/bench.h"

static const struct {
    const char *name;
    void (*run)(const char *name);
} benches[] = {
    {"A1", bench_device}, {"A2", bench_device},   {"A3", bench_device},
    {"A4", bench_device}, {"A5", bench_device},   {"A6", bench_bus},
    {"A7", bench_cores},  {"A8", bench_one_line}, {"auto", bench_auto},
};

static const char *const rival_files[] = {"rival-toolkit.so", "rival-recent.so"};
const struct rival *rivals[COUNT_OF(rival_files) + 1];

void die(const char *format, ...)
{
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fflush(stdout);
    fprintf(stderr, "bench: %s\n", message);
    _exit(1); /* other threads may still be at work */
}

unsigned core_count(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (unsigned)CPU_COUNT(&cores) : 1;
}

/* Good until the next call. */
static const char *beside_us(const char *name)
{
    static char path[2 * PATH_MAX];
    char self[PATH_MAX] = "";
    if (readlink("/proc/self/exe", self, sizeof self - 1) < 0)
        die("cannot find this program: %m");
    snprintf(path, sizeof path, "%s/%s", dirname(self), name);
    return path;
}

/* ---- Daemons ---- */

static struct station *with_memory(struct station *station, uint64_t size)
{
    scand_error err;
    if (!station->memory && !(station->memory = scand_alloc(station->client, size, &err)))
        die("%s", err.message);
    return station;
}

struct station *station_default(void)
{
    static struct station station;
    return with_memory(&station, scand_gpu_name(NULL) ? GPU_STATION_BYTES : HOST_BYTES);
}

/* The daemon ends when we do. */
static scand_client *start_cpu_daemon(unsigned threads)
{
    char folder[] = "/tmp/scand-bench-XXXXXX", socket[64], count[16];
    if (!mkdtemp(folder))
        die("cannot make %s: %m", folder);
    snprintf(socket, sizeof socket, "%s/socket", folder);
    snprintf(count, sizeof count, "%u", threads);
    const char *program = beside_us("../bin/scand");

    pid_t pid = vfork(); /* NOLINT: fork would have to copy the tables of gigabytes of pinned pages */
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL); /* NOLINT */
        execl(program, program, "--socket", socket, "--engine", "cpu", "--threads", count, "--log-level",
              "error", NULL);
        _exit(127);
    }
    scand_client *client;
    while (scand_connect(socket, &client, NULL) < 0) {
        if (pid < 0 || waitpid(pid, NULL, WNOHANG) != 0)
            die("%s did not start", program);
        usleep(2000);
    }
    unlink(socket);
    rmdir(folder);
    return client;
}

struct station *station_with_threads(unsigned threads)
{
    static struct station stations[CPU_SETSIZE + 1];
    struct station *station = &stations[threads];
    if (!station->client)
        station->client = start_cpu_daemon(threads);
    return with_memory(station, HOST_BYTES);
}

/* ---- The machine ---- */

static void load_rivals(void)
{
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(rival_files); i++) {
        void *library = dlopen(beside_us(rival_files[i]), RTLD_NOW | RTLD_LOCAL);
        const struct rival *rival = library ? dlsym(library, "rival_interface") : NULL;
        if (!rival) {
            printf("CUB: left out: %s\n", dlerror());
            continue;
        }
        int version = rival->cub_version;
        printf("CUB: %d.%d.%d (%s)\n", version / 100000, version / 100 % 1000, version % 100, rival_files[i]);
        rivals[count++] = rival;
    }
}

static void print_cpu(void)
{
    char line[256], model[128] = "unknown";
    FILE *file = fopen("/proc/cpuinfo", "re");
    while (file && fgets(line, sizeof line, file) && sscanf(line, "model name : %127[^\n]", model) != 1)
        continue;
    if (file)
        fclose(file);
    printf("CPU: %s, %u cores\n", model, core_count());
}

static size_t bench_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(benches); i++)
        if (strcmp(benches[i].name, name) == 0)
            return i;
    die("there is no row \"%s\": the rows are A1 to A8, and auto", name);
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    bool chosen[COUNT_OF(benches)] = {0};
    for (int i = 1; i < argc; i++)
        chosen[bench_named(argv[i])] = true;

    scand_error err;
    void *probe = scand_alloc(NULL, 1, &err);
    if (!probe)
        die("%s; run this under `scanctl run --`", err.message);
    scand_free(probe);

    uint64_t start = now_ns();
    printf("GPU: %s\n", scand_gpu_name(NULL) ? scand_gpu_name(NULL) : "none");
    print_cpu();
    load_rivals();
    printf("Medians. Share: of the copy rate. Wait: the client's time less the engine's.\n");
    print_heading();
    for (size_t i = 0; i < COUNT_OF(benches); i++)
        if (argc == 1 || chosen[i])
            benches[i].run(benches[i].name);
    printf("\nEvery result was right. %.0f s in all.\n", (double)(now_ns() - start) / 1e9);
    return 0;
}
