/* One of scanctl's commands, and what the help says of it. main.c lists them. */
#ifndef SCANCTL_SUBCOMMAND_H
#define SCANCTL_SUBCOMMAND_H

#include "common/cli/arguments.h"

struct subcommand {
    const char *name;
    int (*run)(struct arguments *arguments); /* returns the exit status */
    const struct option_spec *options; /* they drive the parser and the help, and that drives completion */
    const char *usage;                 /* what follows the name */
    const char *summary;               /* for the list of commands */
    const char *about;                 /* lines, each wrapped when it is printed */
    const char *examples; /* the tests run them, and check the output where the comment begins "prints" */
};

#define SOCKET_HELP "the daemon (default: $SCAND_SOCKET, the user's, or the system's)"
#define SOCKET_OR_PRIVATE_HELP \
    "the daemon (default: $SCAND_SOCKET, the user's, the system's, or a private one)"

/* `commands` ends with a NULL. */
void help_print_overview(const struct subcommand *const *commands);
void help_print_command(const struct subcommand *command);

/* As suggestion_consider, but a synonym of the name counts as an exact match. An option's name has no
 * dashes. */
bool consider_with_synonyms(struct suggestion *suggestion, const char *name);

/* The functions below give the reason for a refusal on standard error. */

/* As arguments_next, but an unknown option is ARGUMENT_BAD too. */
int subcommand_next_argument(struct arguments *arguments, const char **value);

/* For a command without operands: fills `given`, or returns false. */
bool subcommand_parse(struct arguments *arguments);

/* If the option was given, stores the number of the choice that it names, or returns false. */
bool subcommand_choose(const struct arguments *arguments, int option, uint32_t *chosen);

#endif
