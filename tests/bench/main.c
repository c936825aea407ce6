/* scanctl run -- bench [ROW...] [no-contexts]
 * Finds the rivals and the daemon beside itself, and rival.py from the repository's root.
 * A missed target is reported, but is not a failure. */
#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tests/bench/workers.h"

static const struct {
    const char *name;
    void (*run)(const char *name);
} benches[] = {
    {"A1", bench_device_and_bits},
    {"A2", bench_device},
    {"A3", bench_device},
    {"A4", bench_device},
    {"A5", bench_device},
    {"A6", bench_bus},
    {"A7", bench_cores},
    {"A8", bench_one_line},
    {"B1", bench_device},
    {"B2", bench_device},
    {"B3", bench_device},
    {"C1", bench_device},
    {"C2", bench_device},
    {"Bcpu", bench_cpu_segments},
    {"Bshort", bench_short_segments},
    {"Ccpu", bench_cpu_axes},
    {"D1", bench_gpu_operators},
    {"D2", bench_cpu_operator},
    {"Dnew", bench_new_operator},
    {"E1", bench_start},
    {"E2", bench_round_trip},
    {"E3", bench_many},
    {"E4", bench_many_deep},
    {"E5", bench_beside_large},
    {"fair", bench_fairness},
    {"F1", bench_npy},
    {"F2", bench_text},
    {"F3", bench_brief_command},
    {"F4", bench_growth},
    {"G1", bench_device_moves},
    {"G2", bench_device_moves},
    {"G3", bench_device_moves},
    {"G4", bench_device_moves},
    {"G5", bench_device_moves},
    {"G6", bench_cpu_moves},
    {"H1", bench_device_moves},
    {"H1skew", bench_skewed_groups},
    {"H2", bench_device_moves},
    {"H2skew", bench_skewed_groups},
    {"H3", bench_device_moves},
    {"H3skew", bench_skewed_groups},
    {"H3bits", bench_group_bits},
    {"H4", bench_cpu_groups},
    {"H5", bench_device_moves},
    {"H5skew", bench_skewed_groups},
    {"H6", bench_device_moves},
    {"H7", bench_group_growth},
    {"I1", bench_device_round_trip},
    {"I2", bench_many_beside_mps},
    {"I2mixed", bench_many_mixed},
    {"I3", bench_small_host_jobs},
    {"I4", bench_python_calls},
    {"I5", bench_beside_small},
    {"J1", bench_handover},
    {"J2", bench_handover},
    {"J3", bench_tensor},
    {"K1", bench_device},
    {"K1data", bench_exact_data},
    {"K2", bench_exact_shapes},
    {"K2cpu", bench_cpu_exact},
    {"K3", bench_exact_defeated},
    {"K3cpu", bench_cpu_exact_defeated},
    {"L1", bench_random_rows},
    {"L2", bench_random_rows},
    {"L3", bench_random_rows},
    {"examples", bench_examples},
    {"auto", bench_auto},
};

static const char *const rival_files[] = {"rival-toolkit.so", "rival-recent.so"};
const struct rival *rivals[COUNT_OF(rival_files) + 1];
const char *gpu_name;
unsigned fault_count;
bool skips_contexts;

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

void fault(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    printf("     FAULT: ");
    vprintf(format, arguments);
    printf("\n");
    va_end(arguments);
    fault_count++;
}

unsigned core_count(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? (unsigned)CPU_COUNT(&cores) : 1;
}

const char *beside_us(const char *name)
{
    static char path[2 * PATH_MAX];
    char self[PATH_MAX] = "";
    if (readlink("/proc/self/exe", self, sizeof self - 1) < 0)
        die("cannot find this program: %m");
    snprintf(path, sizeof path, "%s/%s", dirname(self), name);
    return path;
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
    char names[8 * COUNT_OF(benches)] = "";
    for (size_t i = 0; i < COUNT_OF(benches); i++) {
        if (strcmp(benches[i].name, name) == 0)
            return i;
        sprintf(strchr(names, 0), " %s", benches[i].name);
    }
    die("there is no row \"%s\"; the rows are%s", name, names);
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (argc == 2 && strcmp(argv[1], WORKER_ARGUMENT) == 0)
        worker_main();
    bool chosen[COUNT_OF(benches)] = {0}, has_choice = false;
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "no-contexts") == 0)
            skips_contexts = true;
        else
            has_choice = chosen[bench_named(argv[i])] = true;
    }

    scand_error err;
    void *probe = scand_alloc(NULL, 1, &err);
    if (!probe)
        die("%s; run this under `scanctl run --`", err.message);
    scand_free(probe);

    uint64_t start = now_ns();
    gpu_name = scand_gpu_name(NULL) ? strdup(scand_gpu_name(NULL)) : NULL;
    printf("GPU: %s\n", gpu_name ? gpu_name : "none");
    print_cpu();
    load_rivals();
    printf("Medians. Share: of the copy rate. Wait: the client's time less the engine's.\n");
    printf("B and C sum f32. B cuts 2^28 into segments of the length shown, and Bcpu 2^26. Bshort has up to "
           "2^24.\n");
    printf("G has about 2^28 elements of 4 bytes, and G6 2^26. We repeat by offsets, rivals by counts.\n");
    printf("H has 2^28 elements and u32 keys on the device. H6 cuts 16384x16384 f32 about every 32.\n");
    print_heading();
    for (size_t i = 0; i < COUNT_OF(benches); i++)
        if (!has_choice || chosen[i])
            benches[i].run(benches[i].name);
    print_summary();
    if (fault_count)
        printf("FAULTS: %u.", fault_count);
    else
        printf("Every result was right.");
    printf(" %.0f s in all.\n", (double)(now_ns() - start) / 1e9);
    return fault_count > 0;
}
