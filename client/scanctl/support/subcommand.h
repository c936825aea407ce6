/* One of scanctl's commands, and what the help says of it. Each is defined beside its code, and listed in
 * main.c. */
#ifndef SCANCTL_SUBCOMMAND_H
#define SCANCTL_SUBCOMMAND_H

#include "client/scanctl/support/arguments.h"

struct subcommand {
    const char *name;
    int (*run)(char **arguments); /* those after the name, up to a NULL; returns the exit status */
    const struct option_spec *options;
    const char *usage;    /* what follows the name */
    const char *summary;  /* for the list of commands */
    const char *about;    /* lines, each wrapped when it is printed */
    const char *examples; /* the tests run them, and check the output where the comment begins "prints" */
};

#define SOCKET_HELP "the daemon (default: $SCAND_SOCKET, the user's, or the system's)"
#define SOCKET_OR_PRIVATE_HELP \
    "the daemon (default: $SCAND_SOCKET, the user's, the system's, or a private one)"

#endif
