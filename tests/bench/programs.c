/* Rows that are each a program, which times both sides and checks their results: handover.cu, tensor.py and
 * calls.py. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/bench/bench.h"

/* Reads the first so many numbers that the command prints. They stay 0 after a fault. */
static void read_figures(const char *command, double *figures, size_t count)
{
    char text[256] = "", *rest = text;
    FILE *output = popen(command, "re"); /* NOLINT(cert-env33-c): the commands are our own */
    if (!output)
        die("cannot run %s: %m", command);
    size_t size = fread(text, 1, sizeof text - 1, output);
    if (pclose(output) != 0 || size == 0) {
        fault("this failed: %s", command);
        return;
    }
    for (size_t i = 0; i < count; i++)
        figures[i] = strtod(rest, &rest);
}

static void print_time(const char *name, const char *job, double ns, double at_most_us, double rival_ns)
{
    struct figure figure = {name, .unit = "us", .value = ns / 1e3, .at_most = at_most_us};
    snprintf(figure.job, sizeof figure.job, "%s", job);
    if (rival_ns != 0)
        snprintf(figure.note, sizeof figure.note, "with CUB: %.1f us", rival_ns / 1e3);
    print_figure(&figure);
}

void bench_handover(const char *name)
{
    bool under_mps = strcmp(name, "J1") == 0;
    const char *obstacle = !gpu_name                                              ? "there is no GPU"
                           : access(beside_us("handover"), X_OK) < 0              ? "it needs nvcc"
                           : under_mps && !shell_finds("nvidia-cuda-mps-control") ? "MPS is not installed"
                                                                                  : NULL;
    if (obstacle) {
        print_skipped(name, obstacle);
        return;
    }
    char command[5 * PATH_MAX] = "";
    if (under_mps)
        snprintf(command, sizeof command, "'%s' run --mps -- ", beside_us("../bin/scanctl"));
    sprintf(strchr(command, 0), "'%s' 16", beside_us("handover"));
    enum { ROUND, HOST, RIVAL, ONE_LINE, FIGURE_COUNT };
    double ns[FIGURE_COUNT] = {0};
    read_figures(command, ns, FIGURE_COUNT);
    print_time(name, under_mps ? "kernel, scan, kernel: MPS" : "kernel, scan, kernel", ns[ROUND],
               under_mps ? 30 : 320, ns[RIVAL]);
    print_time(name, "the host is held", ns[HOST], under_mps ? 0 : 15, 0);
    print_time(name, "the same by scand_cumsum", ns[ONE_LINE], 0, 0);
}

void bench_tensor(const char *name)
{
    struct row row = {name, "cumsum(tensor, 0), 8192^2", .target.speed_up = 4};
    if (!gpu_name || !library_is_there(PYTORCH, &row)) {
        print_skipped(name, gpu_name ? "it needs PyTorch" : "there is no GPU");
        return;
    }
    double ns[2] = {0};
    read_figures(python_command("tests/bench/tensor.py", "8192"), ns, COUNT_OF(ns));
    row.ours_ns = ns[0];
    row.rival_ns = ns[1];
    print_row(&row);
}

void bench_python_calls(const char *name)
{
    struct row rows[] = {{name, "Python's cumsum of 1,000 f64", .target.speed_up = 1.0 / 3},
                         {name, "Python's sum of 10^7 f64", .target.speed_up = 1}};
    if (!library_is_there(NUMPY, &rows[0]) || !library_is_there(NUMPY, &rows[1])) {
        print_skipped(name, "it needs NumPy");
        return;
    }
    double ns[2 * COUNT_OF(rows)] = {0};
    read_figures(python_command("tests/bench/calls.py", ""), ns, COUNT_OF(ns));
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        rows[i].ours_ns = ns[2 * i];
        rows[i].rival_ns = ns[2 * i + 1];
        print_row(&rows[i]);
    }
}
