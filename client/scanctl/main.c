/* scanctl: scans and reductions of files, from a shell. This file picks the command. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "client/scanctl/launch/launch.h"
#include "client/scanctl/support/report.h"
#include "client/scanctl/support/subcommand.h"
#include "scand.h"

extern const struct subcommand scan_command, reduce_command, select_command, take_command, repeat_command,
    op_command, run_command, status_command, bench_command, doctor_command;

static const struct subcommand *const commands[] = {
    &scan_command, &reduce_command, &select_command, &take_command,  &repeat_command,
    &op_command,   &run_command,    &status_command, &bench_command, &doctor_command,
    NULL};

static bool has_option(char **arguments, const char *option)
{
    for (; *arguments && strcmp(*arguments, "--") != 0; arguments++)
        if (strcmp(*arguments, option) == 0)
            return true;
    return false;
}

static int refuse_command(const char *word)
{
    struct suggestion suggestion = {.typed = word + strspn(word, "-")};
    for (const struct subcommand *const *command = commands; *command; command++)
        consider_with_synonyms(&suggestion, (*command)->name);
    suggestion_consider(&suggestion, "help");
    bool means_option = suggestion_consider(&suggestion, "version");
    if (suggestion.nearest)
        return complain(EXIT_USAGE, "there is no command '%s'; did you mean %s%s?", word,
                        means_option ? "--" : "", suggestion.nearest);
    return complain(EXIT_USAGE,
                    "there is no command '%s'; start with one, such as scan or reduce, or see scanctl --help",
                    word);
}

static const struct subcommand *find_command(const char *name)
{
    const struct subcommand *const *command = commands;
    while (*command && strcmp((*command)->name, name) != 0)
        command++;
    return *command;
}

static bool means_help(const char *word)
{
    return strcmp(word, "help") == 0 || strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

/* `topic` may be NULL. */
static int help(const char *topic)
{
    if (!topic || means_help(topic))
        help_print_overview(commands);
    else if (find_command(topic))
        help_print_command(find_command(topic));
    else
        return refuse_command(topic);
    return flush_output();
}

/* Opens /dev/null in place of a closed standard descriptor, in a mode that still fails. Otherwise one of our
 * files would take its number, and receive our messages. */
static void reserve_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

int main(int argc, char **argv)
{
    reserve_standard_descriptors();
    if (argc < 2)
        return complain(EXIT_USAGE, "give a command, such as scan or reduce; see scanctl --help");
    if (strcmp(argv[1], "supervise") == 0)
        return supervise(argv + 2);
    if (has_option(argv + 1, "--version")) {
        puts("scanctl " SCAND_VERSION);
        return flush_output();
    }
    if (means_help(argv[1]))
        return help(argv[2]);
    if (has_option(argv + 2, "--help") || has_option(argv + 2, "-h"))
        return help(argv[1]);
    const struct subcommand *command = find_command(argv[1]);
    if (!command)
        return refuse_command(argv[1]);
    return command->run(&(struct arguments){command->name, command->options, .next = argv + 2});
}
