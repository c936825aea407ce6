/* The help, on standard output. completion/scanctl.bash reads its lists of commands, options and choices. */
#include <stdio.h>
#include <string.h>

#include "client/scanctl/support/subcommand.h"

enum { WIDTH = 80, HELP_COLUMN = 24 };

static const struct option_spec help_option = {"--help", .help = "print this", .letter = 'h'};

/* Continues a line at `column`, which is at or past `indent`, and ends with a newline. */
static void print_wrapped(const char *text, int column, int indent)
{
    for (bool starts_line = true; *text;) {
        int length = (int)strcspn(text, " \n");
        if (!starts_line && column + 1 + length > WIDTH) {
            column = printf("\n%*s", indent, "") - 1;
            starts_line = true;
        }
        column += printf("%s%.*s", starts_line ? "" : " ", length, text);
        text += length;
        starts_line = *text == '\n';
        if (*text && *++text && starts_line)
            column = printf("\n%*s", indent, "") - 1;
    }
    putchar('\n');
}

static void print_option(const struct option_spec *option)
{
    int column = printf("  ");
    if (option->letter)
        column += printf("-%c, ", option->letter);
    column += printf("%s%s%s  ", option->name, option->value ? " " : "", option->value ? option->value : "");
    if (column < HELP_COLUMN)
        column += printf("%*s", HELP_COLUMN - column, "");
    print_wrapped(option->help, column, HELP_COLUMN);
}

static void print_options(const struct subcommand *command)
{
    printf("\nOptions:\n");
    print_option(&help_option);
    const char *heading = NULL; /* it waits for one of this command's options */
    for (const struct option_spec *option = command->options; option->name; option++) {
        heading = option->heading ? option->heading : heading;
        if (!option_is_for(option, command->name))
            continue;
        if (heading)
            printf("\n%s:\n", heading);
        heading = NULL;
        print_option(option);
    }
}

static bool is_first_with_its_choices(const struct subcommand *command, const struct option_spec *option)
{
    const struct option_spec *first = command->options;
    while (first <= option && (first->choices != option->choices || !option_is_for(first, command->name)))
        first++;
    return first == option;
}

static void print_choices(const struct subcommand *command)
{
    const char *gap = "\n";
    char list[CHOICES_TEXT_MAX];
    for (const struct option_spec *option = command->options; option->name; option++) {
        if (!option->choices || !is_first_with_its_choices(command, option))
            continue;
        printf("%s%s is one of: %s\n", gap, option->value, choices_join(option->choices, " ", list));
        gap = "";
    }
}

static void print_examples(const char *lines)
{
    printf("\nExamples:\n");
    for (const char *end; (end = strchr(lines, '\n')); lines = end + 1)
        printf("  %.*s\n", (int)(end - lines), lines);
}

void help_print_command(const struct subcommand *command)
{
    printf("Usage: scanctl %s %s\n", command->name, command->usage);
    print_wrapped(command->about, 0, 0);
    print_options(command);
    print_choices(command);
    print_examples(command->examples);
}

void help_print_overview(const struct subcommand *const *commands)
{
    printf("Usage: scanctl COMMAND [ARGUMENT]...\n"
           "Scans and reductions of files, on a GPU or on the CPU, through the scand daemon.\n"
           "\nCommands:\n");
    for (; *commands; commands++)
        printf("  %-8s%s\n", (*commands)->name, (*commands)->summary);
    printf("  %-8s%s\n", "help", "a command's options and examples");
    printf("\nOptions:\n");
    print_option(&help_option);
    print_option(&(struct option_spec){"--version", .help = "print the version"});
    print_examples("seq 5 | scanctl scan                         # prints 1 3 6 10 15\n"
                   "seq 100 | scanctl reduce                     # prints 5050\n"
                   "scanctl scan values.npy -o sums.npy\n"
                   "scanctl run -- ./solver\n"
                   "scanctl help scan\n");
    printf("\nExit status: 0 done, 1 bad input or a failed job, 2 bad usage, 3 no daemon.\n");
}
