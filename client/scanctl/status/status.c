/* scanctl status, and what its formats have in common. */
#include "client/scanctl/status/status.h"

#include <stdio.h>
#include <string.h>

#include "client/scanctl/support/report.h"
#include "client/scanctl/support/subcommand.h"
#include "client/scanctl/support/utf8.h"
#include "common/util.h"

enum { MAX_TEXT = 1024 }; /* bytes; no daemon sends so many */

static void print_escaped(const char *text, const char *backslashed)
{
    char cut[MAX_TEXT], printable[4 * MAX_TEXT];
    snprintf(cut, sizeof cut, "%s", text ? text : "");
    utf8_make_printable(cut, printable);
    for (const char *at = printable; *at; at++) {
        if (strchr(backslashed, *at))
            putchar('\\');
        putchar(*at);
    }
}

void print_text(const char *text)
{
    print_escaped(text, "");
}

void print_quoted(const char *text)
{
    putchar('"');
    print_escaped(text, "\\\"");
    putchar('"');
}

uint64_t latency_job_count(const Wire__Latency *latency)
{
    uint64_t count = 0;
    for (size_t i = 0; i < latency->n_counts; i++)
        count += latency->counts[i];
    return count;
}

uint64_t latency_percentile_ns(const Wire__Latency *latency, unsigned percent)
{
    uint64_t wanted = max_u64(divide_up(latency_job_count(latency) * percent, 100), 1), seen = 0;
    for (size_t i = 0; i < latency->n_bounds_ns; i++) {
        seen += latency->counts[i];
        if (seen >= wanted)
            return latency->bounds_ns[i];
    }
    return UNLIMITED;
}

enum { JSON, PROMETHEUS, SOCKET, OPTION_LIMIT };

static const struct option_spec status_option_specs[OPTION_LIMIT + 1] = {
    [JSON] = {"--json", .help = "print one JSON object"},
    [PROMETHEUS] = {"--prometheus", .help = "print Prometheus's text format"},
    [SOCKET] = {"--socket", "PATH", SOCKET_HELP},
};

static int scanctl_status(struct arguments *arguments)
{
    const char *const *given = arguments->given;
    if (!subcommand_parse(arguments))
        return EXIT_USAGE;
    if (given[JSON] && given[PROMETHEUS])
        return complain(EXIT_USAGE, "--json and --prometheus each pick the format; give one");
    void (*print)(const Wire__Status *) = given[JSON]         ? status_print_json
                                          : given[PROMETHEUS] ? status_print_prometheus
                                                              : status_print_table;

    const Wire__Status *status;
    scand_error err;
    int code = status_fetch(given[SOCKET], &status, &err);
    if (code == 0)
        print(status);
    if (code < 0)
        return complain(code == SCAND_ERR_NO_DAEMON ? EXIT_NO_DAEMON : EXIT_FAILED, "%s", err.message);
    return flush_output();
}

const struct subcommand status_command = {
    .name = "status",
    .run = scanctl_status,
    .options = status_option_specs,
    .usage = "[OPTION]...",
    .summary = "the daemon's engines, jobs, limits and clients",
    .about = "Shows the daemon's engines, kernels, jobs, latency, limits and clients. It never starts a "
             "daemon.\n",
    .examples = "scanctl status\n"
                "scanctl status --json\n"
                "scanctl status --prometheus >scand.prom\n"};
