/* Rows L1 to L3, which the package random_rows measures. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/bench/bench.h"

/* A line that begins with "figure" has a job, a percentage, its target and a note, between tabs. */
static void print_line(const char *name, char *line)
{
    line[strcspn(line, "\n")] = 0;
    if (strncmp(line, "figure\t", strlen("figure\t")) != 0) {
        printf("     %s\n", line);
        return;
    }
    char *cells[5] = {0};
    for (size_t i = 0; i < COUNT_OF(cells); i++)
        if (!(cells[i] = strsep(&line, "\t")))
            die("random_rows gave a figure of %zu cells", i);
    struct figure figure = {name, .unit = "%", .value = strtod(cells[2], NULL),
                            .at_least = strtod(cells[3], NULL)};
    snprintf(figure.job, sizeof figure.job, "%s", cells[1]);
    snprintf(figure.note, sizeof figure.note, "%s", cells[4]);
    print_figure(&figure);
}

void bench_random_rows(const char *name)
{
    if (!gpu_name || !library_is_there(PYTORCH, &(struct row){0})) {
        print_skipped(name, gpu_name ? "it needs PyTorch" : "there is no GPU");
        return;
    }
    const char *command = python_command("-m random_rows", name);
    char line[512];
    FILE *output = popen(command, "re"); /* NOLINT(cert-env33-c): the command is our own */
    if (!output)
        die("cannot run %s: %m", command);
    while (fgets(line, sizeof line, output))
        print_line(name, line);
    if (pclose(output) != 0) {
        fault("this failed: %s", command);
        print_figure(&(struct figure){name, "the rest", .unit = "%"});
    }
}
