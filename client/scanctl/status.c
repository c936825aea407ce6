/* scanctl status, and what its formats have in common. */
#include "client/scanctl/status.h"

#include <stdio.h>
#include <string.h>

#include "client/scanctl/commands.h"
#include "client/scanctl/report.h"
#include "common/util.h"

enum { MAX_TEXT = 1024 }; /* bytes; no daemon sends so many */

static void print_escaped(const char *text, const char *backslashed)
{
    char cut[MAX_TEXT], printable[4 * MAX_TEXT];
    snprintf(cut, sizeof cut, "%s", text ? text : "");
    make_printable(cut, printable);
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

bool take_socket_option(char ***arguments, const char **path)
{
    static const char joined[] = "--socket=";
    char **words = *arguments;
    if (words[0] && strncmp(words[0], joined, strlen(joined)) == 0) {
        *path = words[0] + strlen(joined);
        *arguments += 1;
    } else if (words[0] && words[1] && strcmp(words[0], "--socket") == 0) {
        *path = words[1];
        *arguments += 2;
    }
    return *arguments != words;
}

int scanctl_status(char **arguments)
{
    void (*print)(const Wire__Status *) = NULL;
    const char *path = NULL;
    while (*arguments) {
        if (take_socket_option(&arguments, &path))
            continue;
        bool is_json = strcmp(*arguments, "--json") == 0;
        if (print || (!is_json && strcmp(*arguments, "--prometheus") != 0))
            return complain(EXIT_USAGE,
                            "status takes --socket PATH and one of --json and --prometheus, not '%s'",
                            *arguments);
        print = is_json ? status_print_json : status_print_prometheus;
        arguments++;
    }

    scand_client *client = NULL;
    const Wire__Status *status;
    scand_error err;
    int code = scand_connect(path, &client, &err);
    if (code == 0)
        code = status_fetch(client, &status, &err);
    if (code == 0)
        (print ? print : status_print_table)(status);
    scand_disconnect(client);
    if (code < 0)
        return complain(code == SCAND_ERR_NO_DAEMON ? EXIT_NO_DAEMON : EXIT_FAILED, "%s", err.message);
    return flush_output();
}
